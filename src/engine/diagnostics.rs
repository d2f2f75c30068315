//! What there is to say about the kernels that were asked for, alone and beside another variant.

use super::Compiled;
use crate::compile::{SPILL, new_spills};
use crate::support::diagnostic::Diagnostic;

impl Compiled {
    /// The build's diagnostics, without those on kernels that were not asked for.
    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        self.build.diagnostics_on(&self.kernels())
    }

    /// [`Self::diagnostics`], and a warning for each kernel that spills here and not in `base`.
    pub fn diagnostics_against(&self, base: &Self) -> Vec<Diagnostic> {
        let mut all = self.diagnostics();
        let spilling = self.kernels().into_iter().filter(|kernel| kernel.spill_bytes() > Some(0));
        for warning in spilling.filter_map(|kernel| new_spills(base.counterpart(kernel)?, kernel)) {
            all.retain(|d| d.code.as_deref() != Some(SPILL) || d.kernel != warning.kernel);
            all.push(warning);
        }
        all
    }
}
