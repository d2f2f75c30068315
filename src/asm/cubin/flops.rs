//! The floating-point operations in a kernel's code, read from its encoded instructions.

use super::Elf;
use super::code::{self, Instruction};
use crate::support::arch::Arch;

/// One thread's share of a warp's 16 × 8 × 16 product. Every shape is counted as that one.
const MATRIX_FLOPS: u64 = 128;

/// Operations, as the low nine bits of an instruction.
mod operation {
    /// FMUL, FADD, DMUL and DADD.
    pub const SINGLE: [u16; 4] = [0x020, 0x021, 0x028, 0x029];
    /// FFMA and DFMA, and HADD2 and HMUL2 on two halves.
    pub const DOUBLE: [u16; 4] = [0x023, 0x02b, 0x030, 0x032];
    pub const HFMA2: u16 = 0x031;
    /// On other targets than sm_80 to sm_90 this is an integer addition.
    pub const HFMA2_MMA: u16 = 0x035;
    /// IMMA, HMMA, DMMA, QMMA, UTCHMMA, HGMMA, IGMMA and QGMMA.
    pub const MATRIX: [u16; 8] = [0x037, 0x03c, 0x03f, 0x07a, 0x1ea, 0x1f0, 0x1f1, 0x1f3];
}

/// The operations of a kernel and its callees for one thread, with each instruction counted once.
pub fn flops(bytes: &[u8], kernel: &str) -> Option<u64> {
    let elf = Elf::parse(bytes).ok()?;
    let text = elf.symbols[elf.kernel_index(kernel)?].section?;
    let all = elf.reachable(text).into_iter().flat_map(|section| code::instructions(elf.sections[section].data));
    Some(all.map(|instruction| flops_of(instruction, elf.arch)).sum())
}

fn flops_of(instruction: Instruction, arch: Arch) -> u64 {
    let code = instruction.operation();
    if code == operation::HFMA2 || (code == operation::HFMA2_MMA && (80..=90).contains(&arch.number)) {
        // With RZ as a factor it only loads a constant.
        if instruction.reads_zero_first() { 0 } else { 4 }
    } else if operation::SINGLE.contains(&code) {
        1
    } else if operation::DOUBLE.contains(&code) {
        2
    } else if operation::MATRIX.contains(&code) {
        MATRIX_FLOPS
    } else {
        0
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::asm::listing::{Language, Line};
    use crate::asm::work::Arithmetic;
    use crate::samples;

    fn flops_by_name(line: &Line) -> u64 {
        match (line.opcode(), Arithmetic::of(line)) {
            ("FMUL" | "FADD" | "DMUL" | "DADD", _) => 1,
            ("FFMA" | "DFMA" | "HADD2" | "HMUL2", _) => 2,
            ("HFMA2", Some(_)) => 4,
            (_, Some(Arithmetic::Tensor)) => MATRIX_FLOPS,
            _ => 0,
        }
    }

    #[test]
    fn the_encodings_count_as_the_disassembler_names_them() {
        for arch in ["sm_75", "sm_86", "sm_90a", "sm_100a", "sm_120"] {
            let mut total = 0;
            for side in samples::sides("instruction_mix.cu", &format!("arch={arch}")) {
                for line in samples::listing(&side, Language::Sass).lines {
                    let Some(encoding) = line.encoding else { continue };
                    let instruction = code::instructions(&encoding.to_le_bytes()).next().unwrap();
                    assert_eq!(flops_of(instruction, side.arch), flops_by_name(&line), "{arch}: {}", line.text);
                    total += flops_by_name(&line);
                }
            }
            assert!(total > MATRIX_FLOPS);
        }
        let (_, compiled) = samples::compile("sgemm.cu", "");
        assert_eq!(flops(&compiled.build.cubin, "sgemm"), Some(2 * 8 * 4 * 4));
    }
}
