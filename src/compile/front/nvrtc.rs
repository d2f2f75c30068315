//! NVRTC as a front end. Each compile gets a process of its own: NVRTC keeps state, and cannot be interrupted.

use super::{Run, Translation, include_flags};
use crate::compile::library::{self, nvrtc::Job};
use crate::compile::{Compiler, FrontEnd, Request, assemble, libdevice, source};
use crate::diagnostic::Result;
use crate::options::Consumer;
use crate::process::Cancel;
use crate::release::Release;
use crate::toolchain::Tool;

impl Compiler {
    pub(super) fn nvrtc(&self, request: &Request, cancel: &Cancel) -> Result<Translation> {
        let Request { input, settings, toolchain, instantiate, .. } = request;
        let mut source = source::read(&input.source)?;
        source.extend(libdevice::forwarders(settings).bytes());
        let mut args = assemble::nvrtc_target_flags(request);
        args.extend(request.flags(Consumer::Nvrtc));
        args.extend(include_flags(&input.include).chain(include_flags(&toolchain.include)));
        if toolchain.release >= Release::new(12, 9) {
            // A hit in NVRTC's own cache has an empty log, and internal names are random without a seed.
            args.extend(["--no-cache".into(), "--frandom-seed=1".into()]);
        }
        self.cached(FrontEnd::Nvrtc, request, &source, args, cancel, |args| {
            let job = Job {
                library: toolchain.path(Tool::Nvrtc)?.into(),
                name: input.source.to_string_lossy().into(),
                source: source.clone(),
                options: args.into(),
                instantiate: instantiate.clone(),
            };
            let done = library::run(job, toolchain, self.limits, cancel)?;
            Ok(Run {
                emitted: (!done.cubin.is_empty())
                    .then(|| assemble::Emitted { cubin: done.cubin, log: done.log.clone() }),
                instance: done.instance,
                dependencies: done.dependencies,
                ..Run::new(Tool::Nvrtc, done.ptx, &done.log)
            })
        })
    }
}
