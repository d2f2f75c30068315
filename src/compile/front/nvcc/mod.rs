//! nvcc as a front end, stopped at PTX.

mod host_code;
mod pytorch;
mod stage;

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::{INSTANCE_FILE, Prepared, Run, Translation, include_flags};
use crate::compile::{Compiler, FrontEnd, Request, libdevice};
use crate::options::{self, Consumer, DEFINE, NvccFlag, Settings};
use crate::source::dependency::{self, Dependency};
use crate::source::tree::{Tree, tidy};
use crate::support::diagnostic::{Error, Result};
use crate::support::files;
use crate::support::process::{self, Cancel};
use crate::support::release::Release;
use crate::toolchain::{self, Tool};
pub(super) use stage::Flags;
use stage::Stage;

/// A variable that points at the instantiated kernel, and so names it in the PTX.
const INSTANCE_MARK: &str = "warpdial_instance";

impl Compiler {
    pub(super) fn nvcc(&self, request: &Request, cancel: &Cancel) -> Result<Translation> {
        // Paths in raw flags are relative to the working folder.
        let Flags { folders, first, .. } = Flags::new(request)?;
        let key = [command(request), include_flags(&[folders, first].concat()).collect()].concat();
        self.cached(FrontEnd::Nvcc, request, &key, cancel, |prepared| {
            if let Some(error) = &prepared.tree.refused {
                return Err(error.clone());
            }
            let headers = pytorch::stand_ins(&prepared.tree);
            let attempt = |prepared: &Prepared| run(prepared, &headers, cancel);
            if !headers.is_empty() {
                return pytorch::compile(prepared, attempt);
            }
            match attempt(prepared)? {
                run if host_code::uses_retired_api(&run) => host_code::prune(prepared, run, attempt),
                run => Ok(run),
            }
        })
    }
}

/// nvcc's arguments, as the user would give them.
fn command(request: &Request) -> Vec<String> {
    let folders = [&request.input.include[..], toolchain::install::library_headers().as_slice()].concat();
    let includes = include_flags(&folders).map(|flag| NvccFlag::escape(&flag));
    [
        options(request, request.flags(Consumer::Nvcc)),
        includes.collect(),
        vec![request.input.source.to_string_lossy().into()],
    ]
    .concat()
}

fn options(request: &Request, flags: Vec<String>) -> Vec<String> {
    let mut args =
        vec!["--ptx".into(), "-x".into(), "cu".into(), format!("--gpu-architecture={}", request.arch.virtual_name())];
    args.extend(flags);
    if request.toolchain.release >= Release::new(12, 9) {
        args.push("--frandom-seed=1".into());
    }
    args
}

fn run(prepared: &Prepared, extra: &[(String, Vec<u8>)], cancel: &Cancel) -> Result<Run> {
    let Prepared { request, tree, limits, .. } = prepared;
    let settings = &request.settings;
    let mut flags = Flags::new(request)?;
    let searched = tree.source().path.parent().map(PathBuf::from).into_iter().chain(flags.folders.clone()).collect();
    flags.folders.extend(toolchain::install::library_headers());
    let tail = request.instantiate.as_ref().map(|kernel| {
        format!(
            "#line 1 \"{INSTANCE_FILE}\"\nextern \"C\" {{ __device__ void* {INSTANCE_MARK} = (void*)&{kernel}; }}\n"
        )
    });
    let stage =
        Stage::new(tree, &flags, extra, &format!("{}\n{}", libdevice::forwarders(settings), tail.unwrap_or_default()))?;
    let typed = settings.iter().filter(|(key, _)| !key.starts_with(DEFINE) && *key != "raw.nvcc");
    let typed: Settings = typed.map(|(key, value)| (key.to_owned(), value.clone())).collect();
    let mut nvcc = request.toolchain.command(Tool::Nvcc)?;
    // Its temporary files are named on the shell's command line too.
    nvcc.current_dir(stage.path())
        .env("TMPDIR", ".")
        .args(options(request, [options::flags(&typed, Consumer::Nvcc), flags.raw].concat()))
        // This stops nvcc's own check by ptxas, which takes time and calls every register cap too big.
        .arg("-Xptxas=--version")
        .args(&stage.args);

    let started = dependency::now();
    let output = process::run(&mut nvcc, *limits, cancel).map_err(|stop| stop.into_error("nvcc", *limits))?;
    let log = stage.unstaged(&output.log());
    if log.contains("Failed to preprocess host compiler properties") {
        let said = log.lines().next().unwrap_or_default();
        return Err(Error::missing(format!("nvcc needs the host's g++ on PATH; install it ({said})")));
    }
    let ptx = stage.read(stage::PTX).filter(|_| output.success).map(|ptx| stage.unstaged(&ptx));
    let mut run = Run::new(Tool::Nvcc, command(request), ptx, &log, *limits)?;
    run.instance = run.ptx.as_mut().and_then(take_instance);
    run.dependencies = match stage.read(stage::RULE) {
        Some(rule) => {
            let read: Vec<_> = prerequisites(&rule).iter().filter_map(|path| stage.real(path)).collect();
            refuse_unchanged_reads(tree, &read)?;
            dependencies(tree, read.into_iter().map(|(path, _)| path).collect(), searched, started)
        }
        // The preprocessor gave up, and did not say what it had read.
        None => vec![Dependency::uncertain(&tree.source().path)],
    };
    Ok(run)
}

/// Removes the mark, which would count as the module's data, and gives the symbol that it pointed at.
fn take_instance(ptx: &mut String) -> Option<String> {
    let line = ptx.lines().find(|line| line.contains(&format!(" {INSTANCE_MARK} = ")))?.to_owned();
    *ptx = ptx.replace(&format!("{line}\n"), "");
    Some(line.rsplit(' ').next()?.trim_end_matches(';').into())
}

/// The files of a make rule.
fn prerequisites(rule: &str) -> Vec<PathBuf> {
    let list = rule.split_once(": ").map_or("", |(_, list)| list).replace("\\\n", " ").replace("\\ ", "\0");
    let unescaped = |word: &str| word.replace('\0', " ").replace("$$", "$").replace("\\#", "#").into();
    list.split_ascii_whitespace().map(unescaped).collect()
}

/// An absolute `#include` leads past the mirror, to the text on disk.
fn refuse_unchanged_reads(tree: &Tree, read: &[(PathBuf, bool)]) -> Result<()> {
    let mut changed = tree.files.iter().filter(|file| file.changed);
    match changed.find(|file| {
        read.contains(&(file.path.clone(), false))
            && !files::read(&file.path).is_ok_and(|saved| saved.ends_with(&file.text))
    }) {
        Some(file) => Err(Error::input(format!(
            "{} is included by its absolute path, so it cannot be changed in memory for nvcc; include it through -I",
            files::short(&file.path)
        ))),
        None => Ok(()),
    }
}

/// The files that were read, and the places in the user's folders where a new file would shadow one of them.
fn dependencies(
    tree: &Tree,
    headers: BTreeSet<PathBuf>,
    mut searched: BTreeSet<PathBuf>,
    started: f64,
) -> Vec<Dependency> {
    let homes: Vec<_> = headers
        .iter()
        .filter(|h| searched.iter().any(|folder| h.starts_with(folder)))
        .filter_map(|h| h.parent())
        .collect();
    searched.extend(homes.into_iter().map(PathBuf::from));
    let optional: Vec<PathBuf> = tree.files.iter().flat_map(|file| optional_headers(&file.text)).collect();
    // The tree has its own record of where its headers were looked for.
    let known: BTreeSet<_> = tree.files.iter().map(|file| tidy(&file.path)).collect();
    let others: Vec<_> = headers.iter().filter(|header| !known.contains(&tidy(header))).collect();

    // The rule does not say how a header was spelled, so each tail of its path is a candidate.
    let mut exists = HashMap::<PathBuf, bool>::new();
    let names: BTreeSet<&Path> = others.iter().copied().chain(&optional).flat_map(|header| tails(header)).collect();
    for (folder, name) in searched.iter().flat_map(|folder| names.iter().map(move |name| (folder, name))) {
        let mut path = folder.clone();
        let _ = name.iter().find(|part| {
            path.push(part);
            !*exists.entry(path.clone()).or_insert_with(|| path.exists())
        });
    }
    let absent = exists.iter().filter(|(_, exists)| !**exists).map(|(path, _)| Dependency::absent(path));
    // nvcc read the source some time after its text was taken for the cache's key.
    let source = tree.source();
    let is_same = source.changed || files::read(&source.path).is_ok_and(|saved| saved == source.text);
    let doubt = (!is_same).then(|| Dependency::uncertain(&source.path));
    let read = headers.iter().filter(|header| tidy(header) != tidy(&source.path));
    read.map(|header| Dependency::read_since(header, started)).chain(absent).chain(doubt).collect()
}

/// `a/b.h` and `b.h` of `/a/b.h`.
fn tails(path: &Path) -> impl Iterator<Item = &Path> {
    let above = path.ancestors().skip(1).filter(|above| path.is_relative() || above.is_absolute());
    above.filter_map(|above| path.strip_prefix(above).ok())
}

/// The names that `text` asks `__has_include` about.
fn optional_headers(text: &[u8]) -> Vec<PathBuf> {
    let text = String::from_utf8_lossy(text);
    text.split("__has_include")
        .skip(1)
        .filter_map(|rest| rest.split(['"', '<', '>']).nth(1))
        .map(PathBuf::from)
        .collect()
}
