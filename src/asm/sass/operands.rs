//! What a SASS instruction does with its operands: which it writes, how wide each is, and what else it touches.
//!
//! NVIDIA documents none of this. The tests hold it against the register ranges that nvdisasm prints.

use crate::asm::listing::{
    self, Access, Language, Line, Meaning, Memory, Name, Plain, Register, Role, SideEffect, Transfer,
};
use crate::asm::opcodes::{self, Class};

/// The general registers are the first this many.
pub const GENERAL_REGISTERS: u32 = 256;
pub const STACK_POINTER: Register = Register(1);
/// Each kind of register has a range of numbers as large as that of the general ones.
const FILES: [&str; 5] = ["R", "UR", "P", "UP", "B"];

/// Fills in all that follows from an instruction's text alone.
pub fn interpret(line: &mut Line) {
    line.class = opcodes::class(Language::Sass, line.opcode());
    let opcode = opcodes::per_thread_form(line.opcode());
    let results = results(line, opcode);
    let widths = widths(line, opcode);
    let names = names(line, opcode, results, widths);
    let transfer = match opcode {
        "BRA" | "BRX" | "BRXU" | "JMP" | "JMX" => Transfer::Jump,
        "CALL" => Transfer::Call,
        "RET" => Transfer::Return,
        "EXIT" => Transfer::Exit,
        _ => Transfer::Next,
    };
    let commuting = match opcode {
        "FADD" | "FMUL" | "FFMA" | "DADD" | "DMUL" | "DFMA" | "HADD2" | "HMUL2" | "HFMA2" | "IMAD" => 2,
        "IADD3" => 3,
        _ => 0,
    };
    (line.effect, line.plain) = (effect(line, opcode), plain(line, opcode));
    line.commutes = if results + commuting <= line.operands.len() { results..results + commuting } else { 0..0 };
    line.conditional |= line.operands.len() > 1 || is_predicate(line.operand(0));
    line.opaque = widths.is_none();
    line.on_stack = line.class == Class::Local && (line.text.contains("[R1]") || line.text.contains("[R1+"));
    (line.names, line.transfer) = (names, transfer);
}

/// The registers and the hints of an instruction whose first `results` operands are written.
fn names(line: &Line, opcode: &str, results: usize, widths: Option<[u32; 4]>) -> Vec<Name> {
    let mut names = Vec::with_capacity(line.operands.len());
    let mut values_before = 0;
    for (index, span) in [line.guard()].iter().chain(&line.operands).enumerate() {
        let operand = &line.text[span.clone()];
        let role = if (1..=results).contains(&index) { Role::Write } else { Role::Read };
        let end = operand.find(['`', '(']).map_or(span.end, |at| span.start + at);
        for word in listing::words(&line.text, span.start..end) {
            let Some((file, first)) = register(&line.text[word.clone()]) else { continue };
            let (before, after) = (&line.text[span.start..word.start], &line.text[word.end..span.end]);
            let width = match file {
                "R" | "UR" if before.contains('[') => address_width(line, opcode, file, before, after),
                "R" | "UR" if after.contains(".F32x2") || after.starts_with(".64") => 2,
                "R" | "UR" => widths.map_or(1, |widths| widths[values_before.min(widths.len() - 1)]),
                _ => 1,
            };
            let meaning = Meaning::Register(Access { first, width: width.clamp(1, GENERAL_REGISTERS), role });
            names.push(Name { span: word, mask: file.into(), meaning });
        }
        if let Some(at) = operand.find(".reuse").map(|at| span.start + at) {
            names.push(Name { span: at..at + ".reuse".len(), mask: "".into(), meaning: Meaning::Other });
        }
        if index > 0 && !is_predicate(operand) {
            values_before += 1;
        }
    }
    names
}

fn register(word: &str) -> Option<(&'static str, Register)> {
    let (file, number) = word.split_at(word.find(|c: char| c.is_ascii_digit())?);
    let index = FILES.iter().position(|&name| name == file)?;
    let number: u8 = number.parse().ok()?;
    Some((FILES[index], Register(index as u32 * GENERAL_REGISTERS + u32::from(number))))
}

fn is_predicate(operand: &str) -> bool {
    matches!(operand.trim_start_matches(['!', 'U']).as_bytes(), [b'P', b'T' | b'0'..=b'9'])
}

/// How many operands, from the first, are written.
fn results(line: &Line, opcode: &str) -> usize {
    let predicates = |from| (from..from + 2).take_while(|&index| is_predicate(line.operand(index))).count();
    let is_register = |index| line.operand(index).starts_with(['R', 'U', 'B']);
    match opcode {
        "BSSY" | "BMOV" | "RPCMOV" => 1,
        "B2R" => 1 + predicates(1),
        "SYNCS" | "USETMAXREG" => usize::from(is_register(0)).max(predicates(0)),
        _ if matches!(line.class, Class::Control | Class::Sync) => 0,
        "FSETP" | "DSETP" | "HSETP2" | "ISETP" | "PLOP3" | "FCHK" => predicates(0),
        "VOTE" | "VOTEU" => line.operands.len().saturating_sub(1),
        _ if line.class == Class::Texture && opcode.starts_with('T') => predicates(0) + 2,
        _ => match predicates(0) {
            // Carries follow the result; any other predicate that is written comes before it.
            0 if is_register(0) => 1 + predicates(1),
            leading => leading + usize::from(is_register(leading)),
        },
    }
}

/// The number of registers in each operand that is not a predicate; the last stands for any further ones.
/// `None` where that is not known.
fn widths(line: &Line, opcode: &str) -> Option<[u32; 4]> {
    let wide = |modifier: &str| matches!(modifier, "64" | "F64" | "S64" | "U64");
    let pair_if = |pair: bool| 1 + u32::from(pair);
    let float_and_integer = || [line.has("F64"), line.has("S64") || line.has("U64")].map(pair_if);
    let size = line.modifiers().find_map(|modifier| match modifier {
        "128" | "F32x4" | "F16x8" | "BF16x8" => Some(4),
        "F32x2" | "F16x4" | "BF16x4" => Some(2),
        _ => wide(modifier).then_some(2),
    });
    Some(match opcode {
        "HMMA" | "IMMA" | "QMMA" | "BMMA" | "DMMA" | "HGMMA" | "IGMMA" | "QGMMA" => return matrix_widths(line),
        "LDSM" | "STSM" => [if line.has("4") { 4 } else { pair_if(line.has("2")) }; 4],
        "LDTM" | "STTM" => {
            let repeats = line.modifiers().find_map(|modifier| modifier.strip_prefix('x')?.parse::<u8>().ok());
            let each = if line.has("16dp256bit") { 4 } else { pair_if(line.has("16dp128bit")) };
            [u32::from(repeats.unwrap_or(1)) * each; 4]
        }
        "IMAD" | "IMUL" if line.has("WIDE") => [2, 1, 1, 2],
        "IMAD" if line.has("HI") => [1, 1, 1, 2],
        "CS2R" | "CS2UR" => [pair_if(!line.has("32")); 4],
        "LEPC" | "RET" | "CALL" | "BRX" | "BRXU" | "JMX" => [2; 4],
        "FADD2" | "FMUL2" | "FFMA2" => [2, 1, 1, 1],
        "F2F" => {
            let mut types = line.modifiers().filter(|modifier| modifier.ends_with(|c: char| c.is_ascii_digit()));
            [types.next(), types.next(), None, None].map(|name| pair_if(name == Some("F64")))
        }
        "I2F" => [float_and_integer()[0], float_and_integer()[1], 1, 1],
        "F2I" => [float_and_integer()[1], float_and_integer()[0], 1, 1],
        "MATCH" => [1, size.unwrap_or(1), 1, 1],
        "SHF" => [1; 4],
        "SYNCS" => [pair_if(line.has("ARRIVE") || line.has("EXCH")), 1, size.unwrap_or(1), 1],
        "P2R" | "R2P" | "UP2UR" | "UR2UP" | "LDGMC" => return None,
        _ if line.has("256") || ["UT", "UBLK"].iter().any(|family| opcode.starts_with(family)) => return None,
        _ => match line.class {
            Class::Unknown | Class::Texture | Class::Tensor => return None,
            Class::Fp64 => [2; 4],
            _ => [size.unwrap_or(1); 4],
        },
    })
}

/// The registers that each thread holds of D, A, B and C in D = A * B + C.
fn matrix_widths(line: &Line) -> Option<[u32; 4]> {
    let shape = line.modifiers().find(|modifier| modifier.starts_with(|c: char| c.is_ascii_digit()))?;
    let numbers: Vec<u32> = match (shape.strip_prefix("168"), shape.strip_prefix("88")) {
        (Some(k), _) => vec![16, 8, k.parse::<u16>().ok()?.into()],
        (_, Some(k)) => vec![8, 8, k.parse::<u16>().ok()?.into()],
        _ => shape.split('x').map(|number| number.parse::<u8>().ok().map(u32::from)).collect::<Option<_>>()?,
    };
    let [m, n, k] = numbers[..] else { return None };
    let input_bits = match line.opcode() {
        _ if line.has("SP") || line.has("SF") || line.has("STEP0") || line.has("STEP1") => return None,
        "HMMA" if k == 4 && m == 8 => return None,
        "DMMA" => 64,
        "BMMA" => 1,
        "HMMA" | "HGMMA" => 16 << u32::from(line.has("TF32")),
        _ => 8 >> u32::from(line.has("S4") || line.has("U4")),
    };
    let sum_bits = if line.has("F16") { 16 } else { input_bits.max(32) };
    let threads = if m == 64 { 128 } else { 32 };
    let [sum, a, b] = [m * n * sum_bits, m * k * input_bits, k * n * input_bits].map(|bits| bits / threads / 32);
    // A warpgroup takes B, and often A, from a descriptor, which has its own width.
    Some(if line.operand(1).starts_with("gdesc") { [sum, 1, sum, 1] } else { [sum, a, b, sum] })
}

fn address_width(line: &Line, opcode: &str, file: &str, before: &str, after: &str) -> u32 {
    let shared_half = opcode == "LDGSTS" && line.operand(0).ends_with(after) && !after.contains(".64");
    let extended = line.has("E") && line.class != Class::Shared && !shared_half;
    match before {
        "gdesc[" if opcode.ends_with("GMMA") => 4,
        "desc[" | "gdesc[" => 2,
        _ if after.starts_with(".64") => 2,
        _ => 1 + u32::from(extended && !(file == "R" && after.starts_with(".U32"))),
    }
}

fn effect(line: &Line, opcode: &str) -> SideEffect {
    let memory = match line.class {
        _ if line.text.contains("SR_CLOCK") || line.text.contains("SR_GLOBALTIMER") => return SideEffect::Fence,
        Class::Constant => return SideEffect::None,
        Class::Tensor if matches!(opcode, "HMMA" | "IMMA" | "QMMA" | "OMMA" | "BMMA" | "DMMA") => {
            return SideEffect::None;
        }
        class if class.computes() => return SideEffect::None,
        Class::Shared => Memory::Shared,
        Class::Local => Memory::Local,
        Class::Global if matches!(opcode, "LDG" | "STG" | "ATOMG" | "REDG") => Memory::Global,
        Class::Global | Class::Texture | Class::Warp => Memory::Any,
        _ => return SideEffect::Fence,
    };
    match opcode {
        "LDG" if line.has("CONSTANT") => SideEffect::None,
        _ if line.has("STRONG") || line.has("MMIO") => SideEffect::Writes(Memory::Any),
        "LD" | "LDG" | "LDS" | "LDSM" | "LDL" => SideEffect::Reads(memory),
        _ => SideEffect::Writes(memory),
    }
}

/// ptxas spreads copies and constants over several pipes, so each has many spellings.
fn plain(line: &Line, opcode: &str) -> Option<Plain> {
    let sources = || (1..line.operands.len()).map(|index| line.operand(index).trim_end_matches(".reuse"));
    let moves = opcode == "MOV" && line.operands.len() == 2 || opcode == "IMAD" && line.has("MOV");
    let mut nonzero = sources().filter(|source| !matches!(*source, "RZ" | "URZ" | "SRZ" | "0x0" | "0" | "-RZ"));
    match (nonzero.next(), nonzero.next()) {
        (None, _) if moves || opcode == "CS2R" || opcode == "HFMA2" && line.text.ends_with(", 0, 0") => {
            Some(Plain::Zero)
        }
        (Some(only), None) if moves && !line.has("64") && register(only).is_some() => Some(Plain::Copy),
        _ => None,
    }
}
