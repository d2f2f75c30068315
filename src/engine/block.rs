//! The block that occupancy is worked out for: its threads, its dynamic shared memory, and where each comes from.

use serde::{Deserialize, Serialize};

use super::variant::fill_in;
use super::{Compiled, Figures, Workspace, triton};
use crate::analysis::occupancy::Occupancy;
use crate::asm::kernel::{DynamicShared, UnknownStack};
use crate::asm::{Kernel, names};
use crate::launch::Launch;
use crate::support::arch::Arch;
use crate::support::diagnostic::{Diagnostic, Result, Severity};
use crate::support::expr::Names;

/// The code of the warning that a size of the launch cannot be worked out.
pub const LAUNCH_SIZE: &str = "launch-size";
const GUESSED_THREADS: u32 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BlockOrigin {
    Flag,
    Launch,
    Bounds,
    Triton,
    Guess,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Block {
    pub threads: u32,
    /// It is never guessed.
    pub dynamic_shared_bytes: Option<u32>,
    /// It tells where `threads` comes from.
    pub origin: BlockOrigin,
}

impl Block {
    pub fn is_guessed(self) -> bool {
        self.origin == BlockOrigin::Guess
    }

    /// It is unknown without the size of the dynamic shared memory, and wherever the ceiling is.
    pub fn occupancy(self, arch: Arch, kernel: &Kernel) -> Option<Occupancy> {
        self.dynamic_shared_bytes?;
        self.occupancy_ceiling(arch, kernel)
    }

    /// The occupancy if dynamic shared memory of unknown size were empty.
    ///
    /// It is unknown for a target whose limits are, and for a kernel whose registers leave out those of its callees.
    pub fn occupancy_ceiling(self, arch: Arch, kernel: &Kernel) -> Option<Occupancy> {
        if kernel.unknown_stack == Some(UnknownStack::Unlinked) {
            return None;
        }
        Occupancy::of(arch, kernel, self.threads, self.dynamic_shared_bytes.unwrap_or(0))
    }
}

impl Workspace {
    pub fn block(&self, compiled: &Compiled, kernel: &Kernel) -> Block {
        let launch = match &compiled.launch {
            Some(launch) if self.is_launched(compiled, kernel) => Some(&**launch),
            _ => None,
        };
        self.block_of(kernel, launch, &compiled.settings.names(), compiled.triton.as_ref())
    }

    /// `names` are the values in the formulas of `launch`.
    pub(super) fn block_of(
        &self,
        kernel: &Kernel,
        launch: Option<&Launch>,
        names: &Names,
        triton: Option<&triton::Metadata>,
    ) -> Block {
        let triton = triton.filter(|metadata| metadata.is_for(kernel));
        let sources = [
            (self.opening.block, BlockOrigin::Flag),
            (launch.and_then(|launch| launch_threads(launch, names).unwrap_or(None)), BlockOrigin::Launch),
            (kernel.stated_threads(), BlockOrigin::Bounds),
            (triton.and_then(|metadata| metadata.threads()), BlockOrigin::Triton),
        ];
        let known = sources.into_iter().find_map(|(threads, origin)| Some((threads?, origin)));
        let (threads, origin) = known.unwrap_or((GUESSED_THREADS, BlockOrigin::Guess));

        let dynamic_shared_bytes = if self.opening.dynamic_shared.is_some() {
            self.opening.dynamic_shared
        } else if let Some(launch) = launch
            && launch.shared_bytes.is_some()
        {
            launch.dynamic_shared_bytes(names).ok()
        } else if let Some(metadata) = triton {
            Some(metadata.shared)
        } else if kernel.dynamic_shared == DynamicShared::Unused {
            Some(0)
        } else {
            None
        };
        Block { threads, dynamic_shared_bytes, origin }
    }

    pub fn figures(&self, compiled: &Compiled, kernel: &Kernel) -> Figures {
        Figures::new(compiled.build.arch, kernel, self.block(compiled, kernel))
    }

    /// Whether the variant's launch is meant for this kernel. `-k` may pick any helper kernel of a file, and so says
    /// nothing of the launch, while the project file and a variant's `kernel` do.
    pub fn is_launched(&self, compiled: &Compiled, kernel: &Kernel) -> bool {
        let is_named_by = |pattern: &str| {
            let name = fill_in(pattern, &compiled.settings).unwrap_or_default();
            names::is_called(kernel, &name) || names::is_called(kernel, names::template_name(&name))
        };
        let project = &self.project;
        let Some(of_project) = project.base.kernel().or(project.kernel.as_deref()) else { return true };
        let has_own_launch = compiled.launch.as_deref() != project.launch.as_ref();
        let sharing_variants = project.variants.iter().filter(|variant| variant.launch.is_empty());
        let mut sharing_kernels = sharing_variants.filter_map(|variant| variant.settings.kernel());
        if has_own_launch || is_named_by(of_project) || sharing_kernels.any(is_named_by) {
            return true;
        }
        // One kernel has one block, also where a variant names the kernel that `-k` has picked.
        compiled.settings.kernel().is_some_and(is_named_by) && !self.kernel.as_deref().is_some_and(is_named_by)
    }
}

impl Compiled {
    /// A warning for each size of the launch that occupancy has to do without.
    pub(super) fn launch_size_warnings(&self) -> Vec<Diagnostic> {
        let Some(launch) = &self.launch else { return vec![] };
        let names = self.settings.names();
        let failures = [
            ("block", launch_threads(launch, &names).err()),
            ("shared_bytes", launch.dynamic_shared_bytes(&names).err()),
        ];
        let mut warnings = vec![];
        for (key, failure) in failures {
            if let Some(error) = failure.as_ref().and_then(|error| error.first()) {
                let message = format!("the launch's `{key}` is not used for occupancy: {}", error.message);
                warnings
                    .push(Diagnostic { severity: Severity::Warning, message, ..error.clone() }.with_code(LAUNCH_SIZE));
            }
        }
        warnings
    }
}

fn launch_threads(launch: &Launch, names: &Names) -> Result<Option<u32>> {
    match launch.threads(names)? {
        Some(0) => Err(launch.error(launch.block[0].line, "it has no threads")),
        threads => Ok(threads),
    }
}
