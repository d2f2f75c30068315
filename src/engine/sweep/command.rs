//! The work of `warpdial tune`: a sweep on GPUs of its own, which is saved, and whether it counts as a success.

use std::collections::HashSet;
use std::path::PathBuf;

use super::gpus::GPU_FAILED;
use super::{Event, Sweep, Tuner};
use crate::bench::Session;
use crate::engine::{Machine, Workspace};
use crate::gpu::{Device, Host};
use crate::support::diagnostic::{Cause, Diagnostic, Error, Result};
use crate::support::process::Cancel;
use crate::support::progress::Progress;

/// As a value of `--gpu`, this names them all.
pub const ALL_GPUS: &str = "all";

pub struct TuneCommand {
    pub sweep: Sweep,
    /// The sweep's file in the data folder, unless it could not be written.
    pub saved: Option<PathBuf>,
    /// Why the command fails although it has a sweep to show. This does not repeat the sweep's own diagnostics.
    pub failure: Option<Error>,
}

/// The GPUs that a sweep starts with. With none, it launches nothing.
#[derive(Default)]
pub struct Fleet {
    sessions: Vec<Session>,
    pub warnings: Vec<Diagnostic>,
}

impl Fleet {
    /// Runs the commands of several machines at once, and gives the machines that have a GPU. Each other one draws a
    /// warning, unless none is left.
    pub fn reach(mut machines: Vec<Machine>) -> Result<(Vec<Machine>, Vec<Diagnostic>)> {
        for machine in &machines {
            machine.host.link();
        }
        let mut errors = Vec::new();
        machines.retain(|machine| machine.host.devices().map_err(|error| errors.push(error)).is_ok());
        if machines.is_empty() {
            let diagnostics = errors.into_iter().flat_map(|error| error.diagnostics).collect();
            return Err(Error { cause: Cause::Missing, diagnostics });
        }
        let warning =
            |error| Diagnostic::warning(format!("one --via is left out, since {error}")).with_code(GPU_FAILED);
        Ok((machines, errors.into_iter().map(warning).collect()))
    }

    /// Starts on each of the `wanted` GPUs, or else on the first, of the workspace's host and of each `further` one.
    pub fn start(workspace: &Workspace, further: &[Machine], wanted: &[String]) -> Result<Self> {
        workspace.require_launch().map_err(suggest_no_run)?;
        let mut chosen = Vec::new();
        for host in std::iter::once(&workspace.machine).chain(further).map(|machine| &machine.host) {
            chosen.extend(choose(host, wanted).map_err(suggest_no_run)?.into_iter().map(|device| (host, device)));
        }
        let mut fleet = Self::default();
        let mut cards = HashSet::new();
        for (_, device) in &chosen {
            if !device.is_same_model_as(&chosen[0].1) {
                let [one, other] =
                    [&chosen[0].1, device].map(|gpu| format!("{} ({} SMs)", gpu.name, gpu.multiprocessors));
                return Err(Error::input(format!(
                    "one sweep cannot rank times of {one} and of {other}; name GPUs of one model with --gpu and --via"
                )));
            }
            if !cards.insert(&device.uuid) {
                let message =
                    format!("{} is named more than once, and its workers will disturb each other", device.uuid);
                fleet.warnings.push(Diagnostic::warning(message));
            }
        }
        for (host, device) in &chosen {
            fleet.sessions.push(Session::open(host, Some(&device.index.to_string()))?);
        }
        Ok(fleet)
    }
}

fn choose(host: &Host, wanted: &[String]) -> Result<Vec<Device>> {
    match wanted {
        [] => Ok(vec![host.choose(None)?]),
        [all] if all == ALL_GPUS => host.devices(),
        _ => wanted.iter().map(|name| host.choose(Some(name))).collect(),
    }
}

impl TuneCommand {
    pub fn run(tuner: Tuner, mut fleet: Fleet, progress: &(dyn Fn(Progress) + Sync), cancel: &Cancel) -> Result<Self> {
        let report = |event| {
            if let Event::Progress(step) = event {
                progress(step);
            }
        };
        let (mut sweep, file) = tuner.run(&mut fleet.sessions, cancel, &report)?;
        sweep.diagnostics.extend(fleet.warnings);
        // A shard that has ended before it had a file would pass for a whole sweep among the saved ones.
        let saved = if sweep.shard.is_some() && file.is_none() { None } else { sweep.keep(file) };
        Ok(Self { failure: failure(&sweep, cancel), sweep, saved })
    }

    /// Merged shards that get no final, since some are missing or nothing was timed.
    pub fn without_final(mut sweep: Sweep) -> Self {
        let saved = sweep.keep(None);
        Self { failure: failure(&sweep, &Cancel::default()), sweep, saved }
    }
}

fn suggest_no_run(error: Error) -> Error {
    error.with(Diagnostic::note("--no-run needs no launch and no GPU: it ranks by an estimate from the code"))
}

fn failure(sweep: &Sweep, cancel: &Cancel) -> Option<Error> {
    if !sweep.complete && cancel.is_cancelled() {
        return Some(Error::new(Cause::Cancelled, Diagnostic::warning("interrupted; the same command resumes")));
    }
    if !sweep.complete {
        return Some(Error { cause: Cause::Failed, diagnostics: vec![] });
    }
    if sweep.has_working_variant() {
        return None;
    }
    let mut error = Error::failed("no variant works");
    if let Some(example) = sweep.variants.iter().find_map(|row| row.outcome.diagnostics.first()) {
        error.diagnostics.insert(0, example.clone());
    }
    Some(error)
}
