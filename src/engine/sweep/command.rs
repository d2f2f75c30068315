//! The work of `warpdial tune`: a sweep on GPUs of its own, which is saved, and whether it counts as a success.

use std::path::PathBuf;

use super::{Event, Fleet, Machines, Sweep, Tuner};
use crate::engine::Workspace;
use crate::support::diagnostic::{Cause, Diagnostic, Error, Result};
use crate::support::process::Cancel;
use crate::support::progress::Progress;

pub struct TuneCommand {
    pub sweep: Sweep,
    /// The sweep's file in the data folder, unless it could not be written.
    pub saved: Option<PathBuf>,
    /// Why the command fails although it has a sweep to show. This does not repeat the sweep's own diagnostics.
    pub failure: Option<Error>,
}

impl TuneCommand {
    /// The first of `machines` gives way to the workspace's own, which a project's `via` may have changed.
    pub fn start_gpus(workspace: &Workspace, mut machines: Machines, wanted: &[String]) -> Result<Fleet> {
        workspace.require_launch().map_err(suggest_no_run)?;
        machines.ready[0] = workspace.machine.clone();
        Fleet::start(machines, wanted)
            .map_err(|error| if error.cause == Cause::Missing { suggest_no_run(error) } else { error })
    }

    pub fn run(tuner: Tuner, mut fleet: Fleet, progress: &(dyn Fn(Progress) + Sync), cancel: &Cancel) -> Result<Self> {
        let report = |event| {
            if let Event::Progress(step) = event {
                progress(step);
            }
        };
        let (mut sweep, file) = tuner.run(&mut fleet, cancel, &report)?;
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
