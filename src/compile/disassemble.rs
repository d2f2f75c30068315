//! From a cubin to SASS. nvdisasm takes 300 ms just to start, so no figure waits for it.

use std::sync::Arc;

use super::{Build, Compiler, failure};
use crate::asm::{Kernel, cubin, log};
use crate::support::cache::Key;
use crate::support::diagnostic::Result;
use crate::support::process::{self, Cancel, scratch};
use crate::toolchain::Tool;

/// Code only, with encodings, inlined source lines and PTX lines.
const FLAGS: [&str; 4] = ["-c", "-hex", "-gi", "-gp"];

impl Compiler {
    /// nvdisasm's text, which covers `kernel` and its callees at least, or every kernel for `None`.
    pub fn sass(&self, build: &Build, kernel: Option<&Kernel>, cancel: &Cancel) -> Result<Arc<str>> {
        let mut flags = FLAGS.map(String::from).to_vec();
        // A file may hold hundreds of kernels, which together take minutes.
        let one_of_several = kernel.filter(|_| build.module.kernels.len() > 1);
        if let Some(indices) = one_of_several.and_then(|kernel| cubin::function_indices(&build.cubin, &kernel.symbol)) {
            flags.extend(["-fun".into(), indices.iter().map(usize::to_string).collect::<Vec<_>>().join(",")]);
        }
        let inputs = (build.toolchain.identity(Tool::Nvdisasm)?, &flags, blake3::hash(&build.cubin).to_string());
        let key = Key::new("sass", &inputs);
        self.cache.get_or_make(
            key,
            cancel,
            |_| true,
            || {
                let work = scratch::folder()?;
                let cubin = work.path().join("kernel.cubin");
                scratch::write(&cubin, &build.cubin)?;
                let output =
                    process::run(build.toolchain.command(Tool::Nvdisasm)?.args(&flags).arg(cubin), self.limits, cancel);
                let output = output.map_err(|stop| stop.into_error("nvdisasm", self.limits))?;
                let said = String::from_utf8_lossy(&output.stderr);
                match output.success {
                    true => Ok(String::from_utf8_lossy(&output.stdout).into()),
                    false => Err(failure(Tool::Nvdisasm, log::diagnostics(&said), &said)),
                }
            },
        )
    }
}
