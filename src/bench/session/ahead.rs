//! Checking several candidates in one round trip, so that a slow link does not cost one for each.

use super::Session;
use crate::bench::Candidate;
use crate::gpu::Abort;
use crate::support::diagnostic::Result;
use crate::support::process::Cancel;

impl Session {
    /// `candidates` must be admitted next, in this order. Those at the front that are held to the reference which the
    /// worker has now are launched at once, and [`Self::admit`] then finds their outcomes. On this machine that would
    /// save nothing, and only hide which of them is running.
    pub fn check_ahead(&mut self, candidates: &[&Candidate], cancel: &Cancel) -> Result<()> {
        if self.via().is_none() || !self.ahead.is_empty() {
            return Ok(());
        }
        let Some(kept) = self.context.reference() else { return Ok(()) };
        let (mut workloads, mut blobs) = (Vec::new(), Vec::new());
        for candidate in candidates.iter().filter(|candidate| candidate.obstacle_on(self.device()).is_none()) {
            if self.reference_for(candidate).map(Candidate::key) != Some(kept)
                || self.context.is_loaded(candidate.key())
            {
                break;
            }
            workloads.push(self.workload(candidate));
            blobs.extend_from_slice(candidate.blobs());
        }
        if workloads.len() < 2 {
            return Ok(());
        }
        match self.context.check_each(&workloads, &blobs, cancel) {
            Ok(outcomes) => self.ahead.extend(workloads.iter().map(|workload| workload.key).zip(outcomes)),
            // Checking them one by one finds the culprit.
            Err(Abort::Workload(_)) => {}
            Err(Abort::Run(error)) => return Err(error),
        }
        Ok(())
    }
}
