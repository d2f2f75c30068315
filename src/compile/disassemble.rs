//! From a cubin to SASS. nvdisasm takes 300 ms just to start, so no figure waits for it.

use std::sync::Arc;

use super::{Build, Compiler, failure};
use crate::asm::{Kernel, log};
use crate::diagnostic::Result;
use crate::process::{self, Cancel, scratch};
use crate::store::Key;
use crate::toolchain::Tool;

/// Code only, with encodings, inlined source lines and PTX lines.
const FLAGS: [&str; 4] = ["-c", "-hex", "-gi", "-gp"];

impl Compiler {
    /// nvdisasm's text, which covers `kernel` and its callees at least, or every kernel for `None`.
    pub fn sass(&self, build: &Build, _kernel: Option<&Kernel>, cancel: &Cancel) -> Result<Arc<str>> {
        let key =
            Key::new("sass", &(build.toolchain.identity(Tool::Nvdisasm)?, blake3::hash(&build.cubin).to_string()));
        self.store.get_or_make(
            key,
            cancel,
            |_| true,
            || {
                let work = scratch::folder()?;
                let cubin = work.path().join("kernel.cubin");
                scratch::write(&cubin, &build.cubin)?;
                let output =
                    process::run(build.toolchain.command(Tool::Nvdisasm)?.args(FLAGS).arg(cubin), self.limits, cancel);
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
