//! NVRTC as a front end. Each compile gets a process of its own: NVRTC keeps state, and cannot be interrupted.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{Prepared, Run, Translation, header_table, include_flags};
use crate::compile::library::nvrtc::{Done, Job};
use crate::compile::{Compiler, FrontEnd, Request, assemble, libdevice, library};
use crate::options::Consumer;
use crate::source;
use crate::source::stand_ins;
use crate::support::diagnostic::{Diagnostic, Result};
use crate::support::files;
use crate::support::process::Cancel;
use crate::support::release::Release;
use crate::toolchain::Tool;

impl Compiler {
    pub(super) fn nvrtc(&self, request: &Request, cancel: &Cancel) -> Result<Translation> {
        let mut compiled = false;
        let translation = self.cached(FrontEnd::Nvrtc, request, &arguments(request), cancel, |prepared| {
            compiled = true;
            Ok(self.run_nvrtc(prepared, cancel)?.0)
        })?;
        if request.keep_headers && !compiled {
            let prepared = self.prepare(FrontEnd::Nvrtc, request, source::read(&request.input.source)?)?;
            self.kept.start(&job(&prepared, &translation.command.args)?, &request.toolchain, prepared.limits);
        }
        Ok(translation)
    }

    /// The include name and text of each header that NVRTC needs for `request`, the stand-ins among them.
    pub fn headers(&self, request: &Request, cancel: &Cancel) -> Result<Vec<(String, Vec<u8>)>> {
        let prepared = self.prepare(FrontEnd::Nvrtc, request, source::read(&request.input.source)?)?;
        let (run, opened) = self.run_nvrtc(&prepared, cancel)?;
        let replaced = job(&prepared, &run.args)?.replaced;
        run.into_translation(FrontEnd::Nvrtc, request)?;
        let read = |path: PathBuf| {
            let changed = path.canonicalize().ok().and_then(|real| Some(replaced.get(&real)?.to_vec()));
            let known = changed.or_else(|| stand_ins::text(&path).map(Vec::from));
            let text = known.map_or_else(|| source::prepare(&path, files::read(&path)?), Ok)?;
            Ok((path, text))
        };
        let headers = opened.into_iter().map(read).collect::<Result<BTreeMap<_, _>>>()?;
        let folders = [&request.input.include[..], &request.toolchain.include, &[stand_ins::FOLDER.into()]].concat();
        Ok(header_table::table(&request.input.source, &prepared.tree.source().text, headers, &folders))
    }

    /// Also gives the headers that were read.
    fn run_nvrtc(&self, prepared: &Prepared, cancel: &Cancel) -> Result<(Run, Vec<PathBuf>)> {
        let request = &prepared.request;
        let attempt = |args: Vec<String>| -> Result<_> {
            let job = job(prepared, &args)?;
            let Done { ptx, cubin, instance, log, dependencies, opened } = match request.keep_headers {
                true => self.kept.compile(job, &request.toolchain, prepared.limits, cancel)?,
                false => library::run(job, &request.toolchain, prepared.limits, cancel)?,
            };
            let emitted = (!cubin.is_empty()).then(|| assemble::Emitted { cubin, log: log.clone() });
            let mut run =
                Run { emitted, instance, dependencies, ..Run::new(Tool::Nvrtc, args, ptx, &log, prepared.limits)? };
            // To nvcc CUDA's own headers are the system's, about which it says nothing but errors.
            let in_toolchain = |d: &Diagnostic| {
                d.path().is_some_and(|file| request.toolchain.include.iter().any(|folder| file.starts_with(folder)))
            };
            run.diagnostics.retain(|d| d.is_error() || !(in_toolchain(d) || stand_ins::is_clash(d)));
            Ok((run, opened))
        };
        // The prelude comes only on demand, so that the options of any other file work in a plain NVRTC.
        let args = arguments(request);
        let plain = attempt(args.clone())?;
        if !plain.0.diagnostics.iter().any(stand_ins::prelude_answers) {
            return Ok(plain);
        }
        attempt([args, vec![format!("--pre-include={}", stand_ins::PRELUDE)]].concat())
    }
}

fn arguments(request: &Request) -> Vec<String> {
    let Request { input, toolchain, .. } = request;
    let mut args = assemble::nvrtc_target_flags(request);
    args.extend(request.flags(Consumer::Nvrtc));
    args.extend(include_flags(&input.include).chain(include_flags(&toolchain.include)));
    if toolchain.release >= Release::new(12, 9) {
        // A hit in NVRTC's own cache has an empty log, and internal names are random without a seed.
        args.extend(["--no-cache".into(), "--frandom-seed=1".into()]);
    }
    args
}

fn job(Prepared { request, tree, .. }: &Prepared, args: &[String]) -> Result<Job> {
    let changed = tree.files.iter().skip(1).filter(|header| header.changed);
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
    Ok(Job {
        library: request.toolchain.path(Tool::Nvrtc)?.into(),
        name: request.input.source.to_string_lossy().into(),
        source: [&tree.source().text, libdevice::forwarders(&request.settings).as_bytes()].concat(),
        options: args.iter().cloned().chain([format!("-I{}", stand_ins::FOLDER)]).collect(),
        instantiate: request.instantiate.clone(),
        replaced: changed.map(|header| (real(&header.path), header.text.clone().into())).collect(),
    })
}
