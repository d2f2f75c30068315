//! nvcc as a front end, stopped at PTX.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use super::{INSTANCE_FILE, Run, Translation, include_flags};
use crate::compile::dependency::{self, Dependency};
use crate::compile::{Compiler, FrontEnd, Request, libdevice, source};
use crate::diagnostic::{Error, Result};
use crate::files;
use crate::options::Consumer;
use crate::process::{self, Cancel, scratch};
use crate::release::Release;
use crate::toolchain::{self, Tool};

/// A variable that points at the instantiated kernel, and so names it in the PTX.
const INSTANCE_MARK: &str = "warpdial_instance";

impl Compiler {
    pub(super) fn nvcc(&self, request: &Request, cancel: &Cancel) -> Result<Translation> {
        let Request { input, settings, arch, toolchain, .. } = request;
        let mut source = source::read(&input.source)?;
        source.extend(libdevice::forwarders(settings).bytes());
        let mut args =
            vec!["--ptx".into(), "-x".into(), "cu".into(), format!("--gpu-architecture={}", arch.virtual_name())];
        args.extend(request.flags(Consumer::Nvcc));
        args.extend(
            include_flags(&input.include).chain(include_flags(toolchain::install::library_headers().as_slice())),
        );
        if toolchain.release >= Release::new(12, 9) {
            args.push("--frandom-seed=1".into());
        }
        args.push(input.source.to_string_lossy().into());
        self.cached(FrontEnd::Nvcc, request, &source, args, cancel, |args| {
            self.run_nvcc(request, &source, args, cancel)
        })
    }

    /// The last of `args` is the source, whose text is `source`.
    fn run_nvcc(&self, request: &Request, source: &[u8], args: &[String], cancel: &Cancel) -> Result<Run> {
        let Request { input, toolchain, instantiate, .. } = request;
        let work = scratch::folder()?;
        let home = input.source.parent().unwrap_or(&input.source);
        let mut command = toolchain.command(Tool::Nvcc)?;
        command.current_dir(work.path()).env("TMPDIR", work.path());
        command.args(["-o", "out.ptx", "-MD", "-MF", "out.d", "-MT", "out"]);
        // The copy is what was hashed, whatever happens to the file meanwhile.
        let name = input.source.to_string_lossy().replace('\\', r"\\").replace('"', "\\\"");
        let mut text = [format!("#line 1 \"{name}\"\n").as_bytes(), source].concat();
        if let Some(kernel) = instantiate {
            let mark = format!("extern \"C\" {{ __device__ void* {INSTANCE_MARK} = (void*)&{kernel}; }}");
            text.extend(format!("\n#line 1 \"{INSTANCE_FILE}\"\n{mark}\n").bytes());
        }
        scratch::write(&work.path().join("main.cu"), text)?;
        command.args(include_flags(&[home.into()])).args(&args[..args.len() - 1]).arg("main.cu");

        let started = dependency::now();
        let output =
            process::run(&mut command, self.limits, cancel).map_err(|stop| stop.into_error("nvcc", self.limits))?;
        let log = output.log();
        if log.contains("Failed to preprocess host compiler properties") {
            let said = log.lines().next().unwrap_or_default();
            return Err(Error::missing(format!("nvcc needs the host's g++ on PATH; install it ({said})")));
        }
        let read = |name| fs::read(work.path().join(name)).map(|bytes| files::decode(&bytes)).ok();
        let mut run = Run::new(Tool::Nvcc, read("out.ptx").filter(|_| output.success), &log);
        run.instance = run.ptx.as_mut().and_then(take_instance);
        let searched = std::iter::once(home.into()).chain(input.include.iter().cloned()).collect();
        run.dependencies = match read("out.d") {
            Some(rule) => dependencies(&rule, source, searched, started),
            None => run
                .diagnostics
                .iter()
                .filter_map(|d| d.path())
                .chain(searched)
                .map(|p| Dependency::uncertain(&p))
                .collect(),
        };
        Ok(run)
    }
}

/// Removes the mark, which would count as the module's data, and gives the symbol that it pointed at.
fn take_instance(ptx: &mut String) -> Option<String> {
    let line = ptx.lines().find(|line| line.contains(&format!(" {INSTANCE_MARK} = ")))?.to_owned();
    *ptx = ptx.replace(&format!("{line}\n"), "");
    Some(line.rsplit(' ').next()?.trim_end_matches(';').into())
}

/// The headers of a make rule, and the places in the user's folders where a new file would shadow one of them.
fn dependencies(rule: &str, source: &[u8], mut searched: BTreeSet<PathBuf>, started: f64) -> Vec<Dependency> {
    let lines = rule.split_once(':').map_or("", |(_, files)| files).lines();
    let headers = lines.map(|line| PathBuf::from(line.trim_end_matches('\\').trim().replace("\\ ", " ")));
    let headers: BTreeSet<_> = headers.filter(|path| path.is_absolute()).collect();
    let own: Vec<_> =
        headers.iter().filter(|header| searched.iter().any(|folder| header.starts_with(folder))).collect();
    searched.extend(own.iter().filter_map(|header| header.parent().map(PathBuf::from)));

    let own_texts = own.iter().filter_map(|header| files::read_text(header).ok()).chain([files::decode(source)]);
    let optional: Vec<PathBuf> = own_texts.flat_map(|text| optional_headers(&text)).collect();

    // The rule does not say how a header was spelled, so each tail of its path is a candidate.
    let mut exists = HashMap::<PathBuf, bool>::new();
    for header in headers.iter().chain(&optional) {
        let parts: Vec<&Path> = header.iter().filter(|part| *part != "/").map(Path::new).collect();
        for (folder, start) in searched.iter().flat_map(|folder| (0..parts.len()).map(move |start| (folder, start))) {
            let mut path = folder.clone();
            let _ = parts[start..].iter().find(|part| {
                path.push(part);
                !*exists.entry(path.clone()).or_insert_with(|| path.exists())
            });
        }
    }
    let absent = exists.iter().filter(|(_, exists)| !**exists).map(|(path, _)| Dependency::absent(path));
    headers.iter().map(|header| Dependency::read_since(header, started)).chain(absent).collect()
}

/// The names that `text` asks `__has_include` about.
fn optional_headers(text: &str) -> Vec<PathBuf> {
    text.split("__has_include")
        .skip(1)
        .filter_map(|rest| rest.split(['"', '<', '>']).nth(1))
        .map(PathBuf::from)
        .collect()
}
