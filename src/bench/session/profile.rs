//! The launches of a profile. None of them is checked or timed, and no timed launch comes between them.

use super::{Session, failure_of};
use crate::analysis::profile::{Counted, Sampled};
use crate::bench::{Candidate, Mode};
use crate::gpu::Abort;
use crate::gpu::protocol::FailureKind;
use crate::support::diagnostic::{Cause, Diagnostic, Error, Result};
use crate::support::process::Cancel;

/// The code of the error that this machine, or this user, can profile nothing.
const NO_COUNTERS: &str = "no-counters";
const KEPT_COUNTS: usize = 16;

impl Session {
    /// The inner error says why this one candidate could not be sampled.
    pub fn sample_stalls(
        &mut self,
        candidate: &Candidate,
        mode: Mode,
        cancel: &Cancel,
    ) -> Result<Result<Sampled, String>> {
        match self
            .load_to_profile(candidate, cancel)
            .and_then(|()| self.context.sample_stalls(candidate.key(), mode, cancel))
        {
            Ok(sampled) => Ok(Ok(sampled)),
            Err(Abort::Workload(failure)) if failure.kind == FailureKind::Unavailable => {
                let why = Diagnostic::error(format!("cannot profile: {}", failure.message));
                Err(Error::new(Cause::Missing, why.with_code(NO_COUNTERS)))
            }
            Err(Abort::Workload(failure)) => Ok(Err(failure.message)),
            Err(Abort::Run(error)) => Err(error),
        }
    }

    /// Equal code and launch are counted once, since that is slow. The inner error says why this one could not be.
    pub fn count(&mut self, candidate: &Candidate, cancel: &Cancel) -> Result<Result<Counted, String>> {
        let key = candidate.key();
        if let Some((_, counted)) = self.counted.iter().find(|(own, _)| *own == key) {
            return Ok(Ok(counted.clone()));
        }
        match self.load_to_profile(candidate, cancel).and_then(|()| self.context.count(key, cancel)) {
            Ok(counted) => {
                self.counted.push_front((key, counted.clone()));
                self.counted.truncate(KEPT_COUNTS);
                Ok(Ok(counted))
            }
            Err(Abort::Workload(failure)) => Ok(Err(failure.message)),
            Err(Abort::Run(error)) => Err(error),
        }
    }

    /// Leaves the GPU's counters to other programs. This is done after an interruption too.
    pub fn release_counters(&mut self) -> Result<()> {
        failure_of(self.context.release_counters())?;
        Ok(())
    }

    fn load_to_profile(&mut self, candidate: &Candidate, cancel: &Cancel) -> Result<(), Abort> {
        self.context.acquire_counters(cancel)?;
        self.load(candidate, cancel)
    }
}
