//! The work of `warpdial record`: run the program, then turn each capture into a recording that has proved itself.

mod code;
mod modules;
mod outputs;
mod parameters;
mod project_file;
mod proof;
mod source;
mod values;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use code::Subject;
use proof::Prover;
use regex::Regex;

use super::{Machine, Opening};
use crate::asm::{Kernel, names};
use crate::record::{self, Folder, Footprint, Index, Purpose, RankedKernel, Recorder, SeenKernel, Watched};
use crate::support::diagnostic::{Diagnostic, Error, Result};
use crate::support::process::foreground::{self, Program};
use crate::support::process::{Cancel, shutdown};
use crate::support::progress::{Phase, Progress};
use crate::support::{files, pool, text};

const LONGEST_FILE_NAME: usize = 60;

pub struct Request {
    pub program: Program,
    /// It only ranks the kernels.
    pub is_list: bool,
    /// If there are none, all kernels are recorded.
    pub patterns: Vec<String>,
    pub skip: u64,
    pub folder: Option<PathBuf>,
    pub budget_bytes: u64,
    pub patience: Duration,
    /// This says how the program's sources were built, as far as the user has said.
    pub opening: Opening,
    /// The user consents to the programs that the build's flags name.
    pub trusts: bool,
}

pub struct Report {
    pub index: Index,
    /// This is the folder of the recordings, and their size, if there are any.
    pub stored: Option<(PathBuf, u64)>,
    pub exit_status: u8,
    pub wall: Duration,
    pub diagnostics: Vec<Diagnostic>,
    /// This is warpdial's own failure, whatever the program's status.
    pub failure: Option<Error>,
}

/// Chooses kernels by a name, a part of one, or a regular expression.
struct Patterns<'a>(Vec<(&'a str, Option<Regex>)>);

impl<'a> Patterns<'a> {
    fn new(typed: &'a [String]) -> Self {
        Self(typed.iter().map(|pattern| (pattern.as_str(), Regex::new(pattern).ok())).collect())
    }

    fn choose(&self, symbol: &str) -> bool {
        let kernel = Kernel::named(symbol.into());
        let name = kernel.short_name();
        let matches = |(typed, regex): &(&str, Option<Regex>)| {
            name.contains(typed)
                || names::is_called(&kernel, typed)
                || regex.as_ref().is_some_and(|own| own.is_match(name))
        };
        self.0.is_empty() || self.0.iter().any(matches)
    }
}

pub fn run(machine: &Machine, request: &Request, progress: &mut dyn FnMut(Progress)) -> Result<Report> {
    let patterns = Patterns::new(&request.patterns);
    if request.is_list {
        let mut watched = record::watch(&request.program, &machine.cupti()?, Purpose::Rank)?;
        let mut report = Report::of(&mut watched, request, &patterns);
        report.index.kernels.retain(|kernel| patterns.choose(&kernel.symbol));
        return Ok(report);
    }
    // Whatever can be known to fail must do so before the program runs.
    let folder = Folder::claim(request.folder.as_deref())?;
    let cupti = machine.cupti()?;
    machine.toolchain(None, machine.host.attached_arch())?;
    request.opening.build_flags.check()?;

    let is_wanted = |symbol: &str| patterns.choose(symbol);
    let recorder = Recorder::new(&folder, request.budget_bytes, request.skip, request.patience, &is_wanted);
    let mut watched = record::watch(&request.program, &cupti, Purpose::Record(&recorder))?;
    let mut report = Report::of(&mut watched, request, &patterns);
    for (ranked, seen) in report.index.kernels.iter_mut().zip(&watched.kernels) {
        ranked.reason = seen.capture.is_none().then(|| why_not_captured(seen, &recorder, request.skip));
    }
    let cancel = Cancel::default();
    shutdown::cancel_on_interrupt(&cancel);
    finish(machine, request, &recorder, &watched.kernels, &mut report, progress, &cancel);

    if report.index.kernels.iter().any(|kernel| kernel.project.is_some()) {
        report.failure = report.index.write(&folder.path).err().or(report.failure);
        report.stored = Some((folder.path.clone(), folder.bytes()));
    } else {
        report.failure.get_or_insert(Error::failed("no launch was recorded"));
    }
    if cancel.is_cancelled() {
        report.failure = Some(Error::cancelled());
    }
    Ok(report)
}

impl Report {
    fn of(watched: &mut Watched, request: &Request, patterns: &Patterns) -> Self {
        let ranked = |seen: &SeenKernel| RankedKernel {
            name: names::demangle(&seen.symbol),
            symbol: seen.symbol.clone(),
            launches: seen.launches(),
            total_us: seen.total_us(),
            ..RankedKernel::default()
        };
        let kernels: Vec<_> = watched.kernels.iter().map(ranked).collect();
        let mut failure = watched.failure.take();
        if failure.is_none() && !kernels.iter().any(|kernel| patterns.choose(&kernel.symbol)) {
            let names = kernels.iter().map(|kernel| names::abbreviated(kernel_name(kernel), 60));
            let (typed, names) = (request.patterns.join("` or `"), text::some_of(names, 8));
            failure = Some(Error::input(format!("no kernel of the program matches `{typed}`; it launched {names}")));
        }
        Self {
            index: Index { program: files::name(&request.program.path), kernels },
            stored: None,
            exit_status: foreground::status_number(watched.status),
            wall: watched.wall,
            diagnostics: std::mem::take(&mut watched.diagnostics),
            failure,
        }
    }
}

fn kernel_name(kernel: &RankedKernel) -> &str {
    names::without_signature(&kernel.name)
}

fn why_not_captured(seen: &SeenKernel, recorder: &Recorder, skip: u64) -> String {
    match seen.misses.last() {
        _ if !recorder.wants(&seen.symbol) => record::NOT_CHOSEN.into(),
        Some(why) => why.clone(),
        None if seen.module.is_none() => {
            "it runs only inside a CUDA graph, or is launched by another kernel or by a private call of the driver"
                .into()
        }
        None if skip > 0 => format!("--skip {skip} skips all its launches"),
        None => "the program ended before its launch".into(),
    }
}

/// Makes a recording of each capture, hottest first, and removes all that none of them needs.
fn finish(
    machine: &Machine,
    request: &Request,
    recorder: &Recorder,
    kernels: &[SeenKernel],
    report: &mut Report,
    progress: &mut dyn FnMut(Progress),
    cancel: &Cancel,
) {
    let mut taken = BTreeSet::new();
    let mut captured = Vec::new();
    for (rank, seen) in kernels.iter().enumerate() {
        if let Some(capture) = &seen.capture {
            captured.push((rank, capture, free_name(&report.index.kernels[rank], &mut taken)));
        }
    }
    let Some((_, first, _)) = captured.first() else { return };
    // The GPU's context is made while the code is looked for.
    let mut prover = Prover::new(machine, recorder, first, cancel);
    progress(Phase::Compiling.into());
    let stored =
        modules::store(recorder.folder, captured.iter().map(|&(rank, capture, _)| (capture, &*kernels[rank].symbol)));
    let subjects = pool::map(&captured, |(rank, capture, name)| {
        let triton = stored[&capture.module.hash].clone()?;
        let file = recorder.folder.path.join(format!("{name}{}", crate::project::SUFFIX));
        Subject::new(machine, request, &kernels[*rank], capture, file, triton, cancel)
    });

    let (mut footprint, mut modules) = (Footprint::default(), Vec::new());
    for (done, ((rank, capture, name), subject)) in captured.iter().zip(subjects).enumerate() {
        progress(Progress::of(Phase::Replaying(name.clone()), done, captured.len()));
        let ranked = &mut report.index.kernels[*rank];
        match cancel.check().and(subject).and_then(|subject| prover.prove(subject, &mut footprint, ranked)) {
            Ok(remarks) => {
                modules.push(capture.module.hash);
                report.diagnostics.extend(remarks);
            }
            Err(error) => ranked.reason = Some(error.to_string()),
        }
    }
    recorder.folder.keep_only(&footprint.hashes());
    recorder.folder.keep_only_modules(&modules);
}

/// The start of the names of a kernel's files. Some file systems take no notice of case.
fn free_name(kernel: &RankedKernel, taken: &mut BTreeSet<String>) -> String {
    let bare = names::unqualified(names::template_name(kernel_name(kernel)));
    let safe = bare.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' });
    let stem: String = safe.take(LONGEST_FILE_NAME).collect();
    let (mut name, mut number) = (stem.clone(), 1);
    while !taken.insert(name.to_lowercase()) {
        number += 1;
        name = format!("{stem}-{number}");
    }
    name
}
