//! Which kernel of each variant the screen is about.
//!
//! A variant that asks for one kernel, by its own `kernel` key or by the workspace's, shows that one. Where a variant
//! asks for several, it shows the counterpart of the one that the user picked, or else of the base's default.

use std::path::Path;
use std::sync::Arc;

use super::{Built, State};
use crate::asm::Kernel;
use crate::compile::{Extent, SourceLanguage};
use crate::engine::{Compiled, Workspace};
use crate::options::Key;
use crate::project::Variant;

/// Whose kernel a picker or a prompt sets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KernelOwner {
    /// It becomes the kernel of every variant that names none.
    Workspace,
    /// It becomes the `kernel` key of the base's settings, which have one already.
    Base,
    /// It becomes the `kernel` key of the selected variant.
    Variant,
}

impl State {
    /// Says who decides the selected variant's kernel now.
    pub fn kernel_owner(&self) -> KernelOwner {
        if self.variants.selected_has_own_code() {
            KernelOwner::Variant
        } else if self.variants.base.kernel().is_some() {
            KernelOwner::Base
        } else {
            KernelOwner::Workspace
        }
    }

    pub fn kernel_of<'a>(&self, built: &'a Built) -> Option<&'a Kernel> {
        let compiled = &built.compiled;
        let base = self.status(0).last_built.unwrap_or(built);
        let leading = self.picked_kernel.as_ref().or_else(|| self.default_kernel.of(&base.compiled))?;
        let siblings = self.siblings_of(leading);
        if let Some(counterpart) = compiled.counterpart(leading, &siblings) {
            return Some(counterpart);
        }
        // A file's only kernel is compared whatever its name, unless the user has picked another of that same file.
        let is_other_file = compiled.spec.input.named() != base.compiled.spec.input.named();
        if self.picked_kernel.is_none() || is_other_file { compiled.only_unpaired_kernel(&siblings) } else { None }
    }

    /// Gives the kernels of the first variant that has `kernel`. There are none if an edit has removed it.
    fn siblings_of(&self, kernel: &Kernel) -> Vec<&Kernel> {
        for row in 0..self.variants.rows.len() {
            let Some(built) = self.status(row).last_built else { continue };
            let kernels = built.compiled.kernel_names();
            if kernels.iter().any(|other| other.symbol == kernel.symbol) {
                return kernels;
            }
        }
        Vec::new()
    }

    /// Gives a variant as it compiles now, and its kernel.
    pub fn current_kernel(&self, row: usize) -> Option<(&Built, &Kernel)> {
        let built = self.status(row).current()?;
        Some((built, self.kernel_of(built)?))
    }

    /// Gives the build that a preview of the variant in `row` can be planned from, and the symbol of its kernel.
    pub(super) fn earlier_build(&self, row: usize) -> Option<(Compiled, String)> {
        let own = &self.variants.rows[row].variant.settings;
        let built = match self.status(row).last_built {
            Some(built) => built,
            None if own.keys().any(Key::chooses_code) => return None,
            None => self.status(0).last_built?,
        };
        let kernel = self.kernel_of(built).filter(|kernel| !kernel.has_lambda())?;
        Some((built.compiled.clone(), kernel.symbol.clone()))
    }

    /// In a large file, only the kernel on the screen is assembled.
    pub(super) fn extent(&self) -> Extent {
        match self.default_kernel.shown() {
            Some(kernel) if !kernel.has_lambda() => Extent::Named(kernel.symbol.clone()),
            _ => Extent::AskedFor,
        }
    }

    /// Gives a build to tell kernels and tools by: the selected variant's last, else the base's if that is of the same
    /// kernel and file.
    pub fn nearest_built(&self) -> Option<&Built> {
        let own = self.status(self.variants.b).last_built;
        if self.variants.selected_has_own_code() { own } else { own.or(self.status(0).last_built) }
    }

    /// Gives the file that the user knows the selected variant by.
    pub fn selected_source(&self) -> &Path {
        let own = self.variants.selected().settings.source();
        own.or(self.variants.base.source()).unwrap_or(&self.workspace.project.source)
    }

    pub fn selected_language(&self) -> SourceLanguage {
        let input = self.nearest_built().map_or(&self.workspace.input, |built| &built.compiled.spec.input);
        input.language
    }

    /// Gives `built` with the launch of the variant in `row`, and with the kernel on the screen as its only one.
    pub fn as_shown(&self, row: usize, built: &Built) -> Option<Compiled> {
        let narrowed = Compiled { wanted: Some(self.kernel_of(built)?.symbol.clone()), ..built.compiled.clone() };
        // A fault in the variant's launch keys shows when it is benchmarked. Until then it has no launch.
        let launched = self.workspace.launched_as(&self.variants.rows[row].variant, narrowed.clone());
        Some(launched.unwrap_or(Compiled { launch: None, ..narrowed }))
    }

    pub fn current_as_shown(&self, row: usize) -> Option<Compiled> {
        self.as_shown(row, self.status(row).current()?)
    }

    /// Gives a workspace in which the variant in `row` asks for the kernel on the screen alone.
    pub fn workspace_for(&self, row: usize) -> Arc<Workspace> {
        match self.kernel_to_name(row) {
            Some(kernel) => self.workspace.with_kernel(Some(kernel.symbol.clone())).into(),
            None => self.workspace.clone(),
        }
    }

    /// Gives the workspace that a new project file records. It names the base's kernel only if the user has picked that,
    /// or compares it with another. Otherwise `check` and `build` would pass over the rest for no reason.
    pub fn workspace_to_save(&self) -> Arc<Workspace> {
        let compares_kernels = self.variants.rows.iter().any(|row| row.variant.settings.kernel().is_some());
        if (self.picked_kernel.is_some() || compares_kernels)
            && let Some(kernel) = self.kernel_to_name(0)
            && let Some(base) = self.status(0).last_built
        {
            return self.workspace.with_kernel(Some(base.compiled.lasting_name(kernel))).into();
        }
        self.workspace.clone()
    }

    /// Gives the variants, each asking for its kernel on the screen alone.
    pub fn variants_to_launch(&self) -> Vec<Variant> {
        let mut variants = Vec::new();
        for row in 0..self.variants.rows.len() {
            let mut variant = self.variants.rows[row].variant.clone();
            if let Some(kernel) = self.kernel_to_name(row) {
                variant.settings.set(&Key::KERNEL, kernel.symbol.as_str());
            }
            variants.push(variant);
        }
        variants
    }

    /// Gives the kernel on the screen if the variant asks for several. One that has not compiled goes by the base.
    fn kernel_to_name(&self, row: usize) -> Option<&Kernel> {
        let own = &self.variants.rows[row].variant.settings;
        let built = match self.status(row).last_built {
            Some(built) => built,
            None if own.kernel().is_none() && own.source().is_none() => self.status(0).last_built?,
            None => return None,
        };
        if built.compiled.kernel().is_ok() { None } else { self.kernel_of(built) }
    }

    /// Shows `kernel` of each variant that names none of its own.
    pub fn pick_kernel(&mut self, kernel: Kernel) {
        let asked_for = self.nearest_built().map_or(vec![], |built| built.compiled.kernel_names());
        if asked_for.iter().all(|other| other.symbol != kernel.symbol) {
            self.ask_for_kernel(None);
        }
        if self.default_kernel.shown().is_some_and(|shown| shown.symbol != kernel.symbol) {
            // The tabs would show the last kernel's code under this one's name, until that has compiled.
            self.comparisons.shown = None;
            self.code.clear();
        }
        self.follow_kernel(kernel.clone());
        self.picked_kernel = Some(kernel);
    }

    /// Compiles the kernel called `name`, or all kernels, for each variant that names none of its own.
    pub fn ask_for_kernel(&mut self, name: Option<String>) {
        self.workspace = self.workspace.with_kernel(name).into();
        self.start_over();
    }

    /// Forgets all results, which say nothing of another source or kernel.
    pub(super) fn start_over(&mut self) {
        self.picked_kernel = None;
        self.builds.outdate_and_keep_only(&[]);
        self.comparisons = Default::default();
        self.code.clear();
    }
}
