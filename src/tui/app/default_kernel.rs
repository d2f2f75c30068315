//! Which of a file's kernels is shown while the user has picked none: the one that they used last, else their own
//! hottest, else their own largest.

use std::collections::HashMap;

use super::{Operation, State};
use crate::asm::{Kernel, names};
use crate::engine::Compiled;
use crate::record::Index;
use crate::tui::action::Action;

/// Including or calling a library brings these kernels into a file. Each namespace comes with the start of its symbols,
/// for a name that cannot be demangled.
const LIBRARIES: [(&str, &str); 4] = [
    ("::cub::", "_ZN3cub"),
    ("::thrust::", "_ZN6thrust"),
    ("::cuda::std::", "_ZN4cuda3std"),
    ("::cutlass::reference::", "_ZN7cutlass9reference"),
];

#[derive(Default)]
pub struct DefaultKernel {
    /// The user chose the kernel with this symbol last, in this run or an earlier one.
    last_used: Option<String>,
    /// This has a recorded program's GPU time in each kernel, by its stable name.
    recorded_us: HashMap<String, f64>,
    /// Once a kernel is on the screen it stays there, even if an edit makes another the largest.
    shown: Option<Kernel>,
}

impl DefaultKernel {
    pub fn new(last_used: Option<String>, recording: Option<Index>) -> Self {
        let mut recorded_us = HashMap::new();
        for kernel in recording.unwrap_or_default().kernels {
            if let Some(time) = kernel.total_us {
                *recorded_us.entry(names::stable(&names::demangle(&kernel.symbol))).or_default() += time;
            }
        }
        Self { last_used, recorded_us, shown: None }
    }

    pub(super) fn shown(&self) -> Option<&Kernel> {
        self.shown.as_ref()
    }

    pub(super) fn of<'a>(&self, compiled: &'a Compiled) -> Option<&'a Kernel> {
        let kernels = compiled.kernels();
        if let Some(shown) = &self.shown {
            let same = kernels.iter().copied().find(|kernel| kernel.symbol == shown.symbol);
            if let Some(kernel) = same.or_else(|| compiled.counterpart(shown, &[])) {
                return Some(kernel);
            }
        }
        self.choose(&kernels).map(|(kernel, _)| kernel)
    }

    /// Gives the kernel to open on, and the reason for it. Among equals it is the first.
    fn choose<'a>(&self, kernels: &[&'a Kernel]) -> Option<(&'a Kernel, &'static str)> {
        if let Some(symbol) = &self.last_used {
            let name = names::stable(&names::demangle(symbol));
            if let Some(kernel) = kernels.iter().find(|kernel| names::stable(&kernel.name) == name) {
                return Some((kernel, "the kernel that you used last"));
            }
        }
        let mut candidates = kernels.to_vec();
        let has_own = !kernels.iter().all(|kernel| is_of_library(kernel));
        if has_own {
            candidates.retain(|kernel| !is_of_library(kernel));
        }
        candidates.reverse();
        let time_of = |kernel: &'a Kernel| Some((kernel, *self.recorded_us.get(&names::stable(&kernel.name))?));
        let recorded = candidates.iter().copied().filter_map(time_of);
        if let Some((hottest, _)) = recorded.max_by(|a, b| a.1.total_cmp(&b.1)) {
            return Some((hottest, "the hottest kernel in the latest recording"));
        }
        let largest = candidates.into_iter().max_by_key(|kernel| kernel.instructions)?;
        Some((largest, if has_own { "your largest kernel" } else { "the largest kernel" }))
    }
}

pub fn is_of_library(kernel: &Kernel) -> bool {
    let path = format!("::{}", names::stable(names::template_name(kernel.short_name())));
    LIBRARIES.iter().any(|(namespace, mangled)| path.contains(namespace) || kernel.symbol.starts_with(mangled))
}

impl State {
    /// Holds on to the base's kernel on the screen, and has it stored if the user has chosen it.
    pub(super) fn remember_kernel(&mut self) {
        let Some((built, kernel)) = self.current_kernel(0) else { return };
        let (kernel, kernels) = (kernel.clone(), built.compiled.kernels());
        let is_opening = self.default_kernel.shown.is_none() && self.picked_kernel.is_none() && kernels.len() > 1;
        if is_opening && let Some((_, why)) = self.default_kernel.choose(&kernels) {
            self.note = Some(format!("this is {why}; {} picks another", self.key(Action::Kernel)));
        }
        let is_chosen = self.picked_kernel.is_some() || self.workspace.kernel != self.workspace.project.kernel;
        if is_chosen && self.default_kernel.last_used.as_ref() != Some(&kernel.symbol) {
            self.default_kernel.last_used = Some(kernel.symbol.clone());
            self.request(Operation::KeepLastKernel(kernel.symbol.clone()));
        }
        self.follow_kernel(kernel);
    }

    /// The builds that were made for another kernel may lack this one.
    pub(super) fn follow_kernel(&mut self, kernel: Kernel) {
        if self.default_kernel.shown.as_ref().is_some_and(|shown| shown.symbol != kernel.symbol) {
            self.builds.keep_only_whole_files();
        }
        self.default_kernel.shown = Some(kernel);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_library_s_kernel_is_told_by_its_own_namespace_and_not_by_its_arguments() {
        for (symbol, expected) in [
            ("_ZN3cub17CUB_300001_SM_9006detail11EmptyKernelIvEEvv", true),
            ("_ZN7wrapped3cub4ScanEv", true),
            ("_ZN6thrust8cuda_cub4core1kEv", true),
            ("_ZN4cuda3std3__41kEv", true),
            ("_ZN3cub_too_deep_to_demangle", true),
            ("_Z6reduceIN3cub3SumEEvv", false),
            ("_ZN4scub1kEv", false),
            ("_ZN2at4cuda1kEv", false),
        ] {
            assert_eq!(is_of_library(&Kernel::named(symbol.into())), expected, "{symbol}");
        }
    }
}
