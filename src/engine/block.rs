//! The block size that occupancy is worked out for, and where it comes from.

use serde::Serialize;

use super::workspace::fill_in;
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
        let launch = self.project.launch.as_ref().filter(|_| self.is_launched(compiled, kernel));
        let names = compiled.settings.names();
        let sizes = [
            (self.opening.block, BlockOrigin::Flag),
            (launch.and_then(|launch| launch.threads(&names).ok()?), BlockOrigin::Launch),
            (kernel.stated_threads(), BlockOrigin::Bounds),
        ];
        let known = sizes.into_iter().find_map(|(threads, origin)| Some((threads?, origin)));
        let (threads, origin) = known.unwrap_or((GUESSED_THREADS, BlockOrigin::Guess));
        let dynamic_shared_bytes = launch.and_then(|launch| launch.dynamic_shared_bytes(&names).ok()).unwrap_or(0);
        Block { threads, dynamic_shared_bytes, origin }
    }

    pub fn occupancy(&self, compiled: &Compiled, kernel: &Kernel) -> Option<Occupancy> {
        let block = self.block(compiled, kernel);
        Occupancy::of(compiled.build.arch, kernel, block.threads, block.dynamic_shared_bytes)
    }

    /// Whether the project's `[launch]` is meant for this kernel.
    pub fn is_launched(&self, compiled: &Compiled, kernel: &Kernel) -> bool {
        self.project.kernel.as_ref().is_none_or(|pattern| {
            let name = fill_in(pattern, &compiled.settings).unwrap_or_default();
            [&name, names::template_name(&name)]
                .iter()
                .any(|name| !names::matching(std::slice::from_ref(kernel), name).is_empty())
        })
    }
}
