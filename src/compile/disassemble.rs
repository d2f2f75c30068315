//! From a cubin to SASS. nvdisasm takes 300 ms just to start, so no figure waits for it.

use std::sync::Arc;

use super::assemble::CUBIN_FILE;
use super::{Build, Compiler, failure, run_program};
use crate::asm::{Kernel, cubin, log};
use crate::support::cache::CacheKey;
use crate::support::diagnostic::Result;
use crate::support::hash::ContentHash;
use crate::support::process::{Cancel, scratch};
use crate::toolchain::Tool;

/// Code only, with encodings, inlined source lines and PTX lines.
const FLAGS: [&str; 4] = ["-c", "-hex", "-gi", "-gp"];

impl Compiler {
    /// nvdisasm's text, which covers `kernels` and their callees at least.
    pub fn sass(&self, build: &Build, kernels: &[&Kernel], cancel: &Cancel) -> Result<Arc<str>> {
        let mut flags = FLAGS.map(String::from).to_vec();
        // A file may hold hundreds of kernels, which together take minutes.
        let symbols: Vec<_> = kernels.iter().map(|kernel| kernel.symbol.as_str()).collect();
        if has_other_kernels(build, symbols.len())
            && let Some(indices) = cubin::function_indices(&build.cubin, &symbols)
        {
            flags.extend(["-fun".into(), indices.iter().map(usize::to_string).collect::<Vec<_>>().join(",")]);
        }
        let inputs = (build.toolchain.identity(Tool::Nvdisasm)?, &flags, ContentHash::of_bytes(&build.cubin));
        self.cache.get_or_make(
            CacheKey::new("sass", &inputs),
            cancel,
            |_| true,
            || self.nvdisasm(build, &flags, cancel),
        )
    }

    fn nvdisasm(&self, build: &Build, flags: &[String], cancel: &Cancel) -> Result<Arc<str>> {
        let work = scratch::folder()?;
        let cubin = work.path().join(CUBIN_FILE);
        scratch::write(&cubin, &build.cubin)?;
        let mut command = build.toolchain.command(Tool::Nvdisasm)?;
        let output = run_program(Tool::Nvdisasm, command.args(flags).arg(&cubin), self.limits, cancel)?;
        if !output.success {
            // A cubin that the user brought may be for a GPU that this release does not know.
            build.toolchain.check_target(build.arch)?;
            let said = String::from_utf8_lossy(&output.stderr).replace(&*cubin.to_string_lossy(), "the cubin");
            return Err(failure(Tool::Nvdisasm, log::diagnostics(&said), &said));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into())
    }
}

/// The cubin may hold more kernels than the build lists: those that fix its data's layout, or those of a fragment's parent.
fn has_other_kernels(build: &Build, wanted: usize) -> bool {
    wanted < build.module.kernels.len() || cubin::parse(&build.cubin).is_ok_and(|whole| wanted < whole.kernels.len())
}
