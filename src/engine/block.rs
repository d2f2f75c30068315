//! The block size that occupancy is worked out for, and where it comes from.

use serde::Serialize;

use super::variant::fill_in;
use super::{Compiled, Workspace};
use crate::analysis::occupancy::Occupancy;
use crate::asm::{Kernel, names};

const GUESSED_THREADS: u32 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum BlockOrigin {
    Flag,
    Launch,
    Bounds,
    Guess,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Block {
    pub threads: u32,
    pub dynamic_shared_bytes: u32,
    pub origin: BlockOrigin,
}

impl Workspace {
    pub fn block(&self, compiled: &Compiled, kernel: &Kernel) -> Block {
        let (mut launch_threads, mut dynamic_shared_bytes) = (None, 0);
        if let Some(launch) = &compiled.launch
            && self.is_launched(compiled, kernel)
        {
            let names = compiled.settings.names();
            launch_threads = launch.threads(&names).unwrap_or(None);
            dynamic_shared_bytes = launch.dynamic_shared_bytes(&names).unwrap_or(0);
        }
        let (threads, origin) = match (self.opening.block, launch_threads, kernel.stated_threads()) {
            (Some(threads), _, _) => (threads, BlockOrigin::Flag),
            (_, Some(threads), _) => (threads, BlockOrigin::Launch),
            (_, _, Some(threads)) => (threads, BlockOrigin::Bounds),
            _ => (GUESSED_THREADS, BlockOrigin::Guess),
        };
        Block { threads, dynamic_shared_bytes, origin }
    }

    pub fn occupancy(&self, compiled: &Compiled, kernel: &Kernel) -> Option<Occupancy> {
        let block = self.block(compiled, kernel);
        Occupancy::of(compiled.build.arch, kernel, block.threads, block.dynamic_shared_bytes)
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
