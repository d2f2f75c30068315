//! NVRTC as a front end. Each compile gets a process of its own: NVRTC keeps state, and cannot be interrupted.

use std::cell::Cell;
use std::collections::BTreeMap;

use super::{Prepared, Run, header_table, include_flags};
use crate::compile::assemble::{self, Emitted, Unit};
use crate::compile::library::nvrtc::{Call, Done};
use crate::compile::{Compilation, Compiler, FrontEnd, Purpose, VariantSpec, libdevice, library};
use crate::options::Consumer;
use crate::source::dialect::{self, Difference};
use crate::source::stand_ins;
use crate::source::tree::Tree;
use crate::support::cache::CacheKey;
use crate::support::diagnostic::{Diagnostic, Error, Result};
use crate::support::files;
use crate::support::process::Cancel;
use crate::support::release::Release;
use crate::toolchain::Tool;

/// The code of the warning that the program means something else under nvcc.
const NVRTC_DIFFERS: &str = "nvrtc-differs";

impl Compiler {
    /// The include name and text of each header that NVRTC needs for `spec`, the stand-ins among them.
    pub fn headers(&self, spec: &VariantSpec, cancel: &Cancel) -> Result<Vec<(String, Vec<u8>)>> {
        let compilation = Compilation { compiler: self, spec, purpose: Purpose::Once, cancel };
        let args = compilation.nvrtc()?.command.map(|command| command.args).unwrap_or_default();
        let Prepared { spec, tree, limits, .. } = compilation.prepare(FrontEnd::Nvrtc)?;
        let call = call(&spec, &tree, &args)?;
        let mut headers = BTreeMap::new();
        for path in library::run(call.clone(), &spec.toolchain, limits, cancel)?.opened {
            if path.ends_with(stand_ins::MIXED_MATH) && path.starts_with(stand_ins::FOLDER) {
                continue;
            }
            let replaced = call.replaced.get(&files::resolved(&path)).and_then(Option::as_ref);
            let text = match (replaced, stand_ins::text(&path)) {
                (Some(text), _) => text.to_vec(),
                (None, Some(text)) => text.to_vec(),
                (None, None) => spec.snapshot.file(&path)?.text()?.to_vec(),
            };
            headers.insert(path, text);
        }
        let folders = [&spec.input.include[..], &[stand_ins::FOLDER.into()], &spec.toolchain.include].concat();
        Ok(header_table::table(&spec.input.source, &tree.source().text, headers, &folders))
    }
}

impl Compilation<'_> {
    pub(super) fn nvrtc(self) -> Result<Unit> {
        let prepared = self.prepare(FrontEnd::Nvrtc)?;
        let (args, mut attempt) = self.nvrtc_with_prelude(&prepared)?;
        if attempt.was_cached && self.purpose == Purpose::Editing {
            let call = call(&prepared.spec, &prepared.tree, &args)?;
            self.compiler.kept.start(&call, &prepared.spec.toolchain, prepared.limits);
        }
        let spec = &prepared.spec;
        let reported = attempt.run.diagnostics.iter().find_map(Difference::of_warning);
        attempt.run.diagnostics.retain(|d| !stand_ins::is_mixed_math(d));
        let difference =
            dialect::first_difference(&prepared.tree, &spec.snapshot, &spec.toolchain.include).or(reported);
        let mut unit = prepared.into_unit(FrontEnd::Nvrtc, args, attempt.run)?;
        if let Some(Difference { file, line, what }) = &difference {
            let message = format!("{what}; NVRTC compiled this, so a build with nvcc may do something else");
            unit.diagnostics.push(Diagnostic::warning(message).with_code(NVRTC_DIFFERS).at(file, Some(*line)));
        }
        unit.difference = difference;
        Ok(unit)
    }

    /// Gives the last attempt with its arguments. The prelude comes only on demand, so that the options of any other
    /// file work in a plain NVRTC.
    pub(super) fn nvrtc_with_prelude(self, prepared: &Prepared) -> Result<(Vec<String>, Attempt)> {
        let mut args = arguments(&prepared.spec);
        let mut attempt = self.attempt(prepared, &args)?;
        if attempt.run.diagnostics.iter().any(stand_ins::prelude_answers) {
            args.push(format!("--pre-include={}", stand_ins::PRELUDE));
            attempt = self.attempt(prepared, &args)?;
        }
        Ok((args, attempt))
    }

    fn attempt(self, prepared: &Prepared, args: &[String]) -> Result<Attempt> {
        let was_cached = Cell::new(true);
        let run = self.run_cached(Tool::Nvrtc, &call(&prepared.spec, &prepared.tree, args)?, prepared, |tree| {
            was_cached.set(false);
            self.run_nvrtc(call(&prepared.spec, tree, args)?, prepared)
        })?;
        Ok(Attempt { run, was_cached: was_cached.get() })
    }

    fn run_nvrtc(self, call: Call, prepared: &Prepared) -> Result<Run> {
        let (toolchain, limits) = (&prepared.spec.toolchain, prepared.limits);
        let Done { ptx, cubin, instance, log, dependencies, opened } = match self.purpose {
            Purpose::Editing => self.compiler.kept.compile(call, toolchain, limits, self.cancel)?,
            Purpose::Once | Purpose::Scan => library::run(call, toolchain, limits, self.cancel)?,
        };
        let names_headers = prepared.tree.files.len() > 1 || !prepared.tree.elsewhere.is_empty();
        if names_headers && dependencies.is_empty() && opened.is_empty() {
            self.check_file_hook()?;
        }
        let mut run = Run { instance, dependencies: Some(dependencies), ..Run::new(Tool::Nvrtc, ptx, &log, limits)? };
        if !cubin.is_empty() {
            run.emitted = Some(Emitted { cubin, log });
        }
        // To nvcc CUDA's own headers are the system's, about which it says nothing but errors.
        let in_toolchain = |d: &Diagnostic| {
            d.path().is_some_and(|file| toolchain.include.iter().any(|folder| file.starts_with(folder)))
        };
        run.diagnostics.retain(|d| d.is_error() || !(in_toolchain(d) || stand_ins::is_clash(d)));
        Ok(run)
    }

    /// A compile in which the hook saw a header has shown that it works. After any other, a probe is compiled, once
    /// for each toolchain: an NVRTC that went past the hook would miss overrides, and its results would go stale.
    fn check_file_hook(self) -> Result<()> {
        let toolchain = &self.spec.toolchain;
        let probe = || library::file_hook_fires(toolchain, self.compiler.limits, self.cancel);
        let key = CacheKey::new("hook", &toolchain.identity(Tool::Nvrtc)?);
        if self.compiler.cache.get_or_make(key, self.cancel, |_| true, probe)? {
            return Ok(());
        }
        Err(Error::missing(format!(
            "warpdial cannot see which headers the NVRTC of CUDA {} reads; set front_end=nvcc",
            toolchain.release
        )))
    }
}

pub(super) struct Attempt {
    pub run: Run,
    was_cached: bool,
}

fn arguments(spec: &VariantSpec) -> Vec<String> {
    let VariantSpec { input, toolchain, .. } = spec;
    let mut args = assemble::nvrtc_target_flags(spec);
    args.extend(spec.flags(Consumer::Nvrtc));
    args.extend(include_flags(&input.include).chain(include_flags(&toolchain.include)));
    if toolchain.release >= Release::new(12, 9) {
        // A hit in NVRTC's own cache has an empty log, and internal names are random without a seed.
        args.extend(["--no-cache".into(), "--frandom-seed=1".into()]);
    }
    args
}

/// `args`, and what only warpdial's own run of NVRTC can have.
fn with_stand_ins(args: &[String], spec: &VariantSpec, tree: &Tree) -> Vec<String> {
    // A distribution's toolkit shares /usr/include with the C library, whose headers NVRTC cannot read.
    let system: Vec<_> = include_flags(&spec.toolchain.include).chain(["-I/usr/include".into()]).collect();
    let position = args.iter().position(|arg| system.contains(arg)).unwrap_or(args.len());
    let mut options = args.to_vec();
    options.insert(position, format!("-I{}", stand_ins::FOLDER));
    if tree.own_files().any(|file| stand_ins::may_mix_math(&file.text)) {
        // The prelude's `std::` takes over the overloads that there are by then.
        options.insert(0, format!("--pre-include={}/{}", stand_ins::FOLDER, stand_ins::MIXED_MATH));
    }
    options
}

fn call(spec: &VariantSpec, tree: &Tree, args: &[String]) -> Result<Call> {
    let mut replaced = BTreeMap::new();
    for header in tree.files.iter().skip(1).filter(|header| header.in_memory) {
        replaced.insert(files::resolved(&header.path), Some(header.text.to_vec().into()));
    }
    replaced.extend(tree.hidden.iter().map(|path| (files::resolved(path), None)));
    Ok(Call {
        library: spec.toolchain.path(Tool::Nvrtc)?.into(),
        name: spec.input.source.to_string_lossy().into(),
        source: [&tree.source().text, libdevice::forwarders(&spec.settings).as_bytes()].concat(),
        options: with_stand_ins(args, spec, tree),
        instantiate: spec.instantiate().map(String::from),
        replaced,
    })
}
