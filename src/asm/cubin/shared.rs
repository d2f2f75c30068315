//! What a cubin alone tells of dynamic shared memory.
//!
//! A linked cubin does not record which kernels use it. But where it is declared, ptxas gives every kernel of the
//! module a shared section and pads that to 16 bytes. The linker does the same, only for the kernels that use it.

use super::code::{self, Instruction};
use super::{Elf, Symbol};
use crate::asm::kernel::{DynamicShared, Kernel};

const ALIGNMENT: u64 = 16;

impl Elf<'_> {
    /// Whether the module may declare dynamic shared memory.
    pub(super) fn may_declare_dynamic_shared(&self) -> bool {
        let mut kernels = self.symbols.iter().filter(|symbol| symbol.is_kernel && symbol.section.is_some());
        self.section(".nv_debug.shared").is_some() || kernels.all(|symbol| self.is_padded(symbol.name))
    }

    fn is_padded(&self, kernel: &str) -> bool {
        let section = self.section(&format!(".nv.shared.{kernel}"));
        section.is_some_and(|section| section.alignment >= ALIGNMENT && section.size.is_multiple_of(ALIGNMENT))
    }

    /// `sections` hold the code that `kernel` can run.
    pub(super) fn dynamic_shared(&self, kernel: &Kernel, sections: &[usize], may_be_declared: bool) -> DynamicShared {
        let sections = || sections.iter().map(|&index| &self.sections[index]);
        if !self.linked {
            let relocations = sections().flat_map(|section| &section.relocations);
            let mut symbols = relocations.filter_map(|relocation| self.symbols.get(relocation.symbol));
            let is_dynamic = |symbol: &Symbol| symbol.is_shared && symbol.section.is_none();
            return if symbols.any(is_dynamic) { DynamicShared::Used } else { DynamicShared::Unused };
        }
        if !may_be_declared || !self.is_padded(&kernel.symbol) {
            return DynamicShared::Unused;
        }
        let mut instructions = sections().flat_map(|section| code::instructions(section.data));
        if kernel.shared_bytes > 0 || instructions.any(Instruction::may_access_shared) {
            DynamicShared::Possible
        } else {
            DynamicShared::Unused
        }
    }
}
