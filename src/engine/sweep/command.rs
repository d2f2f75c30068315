//! The work of `warpdial tune`: a sweep on a GPU of its own, which is saved, and whether it counts as a success.

use std::path::PathBuf;

use super::{Event, Sweep, Tuner};
use crate::bench::Session;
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
    /// With `no_run`, it needs neither a launch nor a GPU.
    pub fn run(tuner: Tuner, no_run: bool, progress: &(dyn Fn(Progress) + Sync), cancel: &Cancel) -> Result<Self> {
        let mut session = if no_run { None } else { Some(start_session(tuner.workspace).map_err(suggest_no_run)?) };
        let report = |event| {
            if let Event::Progress(step) = event {
                progress(step);
            }
        };
        let mut sweep = tuner.run(session.as_mut(), cancel, &report)?;
        let saved = sweep.keep();
        Ok(Self { failure: failure(&sweep, cancel), sweep, saved })
    }
}

fn start_session(workspace: &Workspace) -> Result<Session> {
    workspace.require_launch()?;
    workspace.start_session()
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
