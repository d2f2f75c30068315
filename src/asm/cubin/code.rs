//! The few things that are read from encoded instructions, so that no figure waits for the disassembler.

use crate::support::arch::Arch;

pub const INSTRUCTION_BYTES: usize = 16;
/// R1 is the stack pointer.
const STACK_POINTER: u8 = 1;
const ZERO_REGISTER: u8 = 255;

/// Opcodes, as the low twelve bits of an instruction. The top three of those tell the kinds of its operands.
mod opcode {
    pub const OPERATION: u16 = 0x1ff;
    pub const NOP: u16 = 0x918;
    pub const USETMAXREG: u16 = 0x9c8;
    pub const CALL_BY_OFFSET: u16 = 0x944;
    pub const CALL_BY_REGISTER: u16 = 0x344;
    /// The operations STL and LDL.
    pub const STORE_LOCAL: u16 = 0x187;
    pub const LOAD_LOCAL: u16 = 0x183;
    /// IADD3, IADD and VIADD with a register or a uniform one, and IMAD.IADD.
    pub const ADD_REGISTER: [u16; 6] = [0x210, 0xc10, 0x235, 0xc35, 0xc36, 0x824];
    /// The operations LDS, STS, ATOMS and its CAS, LDSM, STSM, LDGSTS, SYNCS and UBLKCP.
    pub const SHARED_ACCESS: [u16; 9] = [0x184, 0x188, 0x18c, 0x18d, 0x03b, 0x044, 0x1ae, 0x1b2, 0x1ba];
    /// The operations LD, ST, ATOM and its CAS, whose addresses may lie in any memory.
    pub const GENERIC_ACCESS: [u16; 4] = [0x180, 0x185, 0x18a, 0x18b];
}

/// Its first half has its opcode and its main operands.
#[derive(Clone, Copy)]
pub struct Instruction(u64, u64);

/// An access to local memory, with its size in bytes.
pub enum LocalAccess {
    Store(u32),
    Load(u32),
}

pub fn instructions(text: &[u8]) -> impl DoubleEndedIterator<Item = Instruction> + ExactSizeIterator {
    let halves = |word: u128| Instruction(word as u64, (word >> 64) as u64);
    text.as_chunks::<INSTRUCTION_BYTES>().0.iter().map(move |&bytes| halves(u128::from_le_bytes(bytes)))
}

/// A function ends in a branch to itself and then NOPs up to its alignment. The NOPs do not count.
pub fn instruction_count(text: &[u8]) -> u32 {
    instructions(text).rposition(|instruction| instruction.opcode() != opcode::NOP).map_or(0, |last| last as u32 + 1)
}

impl Instruction {
    fn opcode(self) -> u16 {
        self.0 as u16 & 0xfff
    }

    /// Its opcode, whatever the kinds of its operands.
    pub fn operation(self) -> u16 {
        self.opcode() & opcode::OPERATION
    }

    pub fn reads_zero_first(self) -> bool {
        (self.0 >> 24) as u8 == ZERO_REGISTER
    }

    /// The number of registers that a `setmaxnreg` gives its warp.
    pub fn register_limit(self) -> Option<u32> {
        (self.opcode() == opcode::USETMAXREG).then_some((self.0 >> 32) as u32 & 0x3ff)
    }

    /// Where a direct call within one section leads, in bytes from the instruction after it.
    pub fn call_distance(self, arch: Arch) -> Option<i64> {
        if self.opcode() != opcode::CALL_BY_OFFSET {
            return None;
        }
        // The distance is in words. From sm_90 on, its lowest byte lies apart from the rest.
        let (high, low) = (self.0 as i64 >> 34, i64::from((self.0 >> 16) as u8));
        Some(4 * if arch.number >= 90 { (high << 8) | low } else { high })
    }

    /// Whether it calls a function of its own section through a pointer.
    pub fn is_indirect_call(self) -> bool {
        self.opcode() == opcode::CALL_BY_REGISTER
    }

    /// Whether it moves the stack pointer by an amount that is known only at run time.
    pub fn is_alloca(self) -> bool {
        let (destination, first_source) = ((self.0 >> 16) as u8, (self.0 >> 24) as u8);
        destination == STACK_POINTER && first_source == STACK_POINTER && opcode::ADD_REGISTER.contains(&self.opcode())
    }

    pub fn local_access(self) -> Option<LocalAccess> {
        // The sizes are `.U8`, `.S8`, `.U16`, `.S16`, the plain one, `.64` and `.128`.
        let bytes = *[1, 1, 2, 2, 4, 8, 16].get((self.1 >> 9) as usize & 7)?;
        match self.operation() {
            opcode::STORE_LOCAL => Some(LocalAccess::Store(bytes)),
            opcode::LOAD_LOCAL => Some(LocalAccess::Load(bytes)),
            _ => None,
        }
    }

    pub fn may_access_shared(self) -> bool {
        let operation = self.operation();
        opcode::SHARED_ACCESS.contains(&operation) || opcode::GENERIC_ACCESS.contains(&operation)
    }
}
