//! The launches by which a new recording is proved and its outputs are found. None of them is judged or timed.

use std::ops::Range;

use super::Session;
use crate::bench::Candidate;
use crate::gpu::Abort;
use crate::gpu::protocol::{BufferReport, Zeros};
use crate::support::diagnostic::Result;
use crate::support::process::Cancel;

impl Session {
    /// Whether every buffer ends as it is expected to. The inner error says why it could not be launched.
    pub fn is_exact(&mut self, candidate: &Candidate, cancel: &Cancel) -> Result<Result<bool, String>> {
        if let Some(why) = candidate.obstacle_on(self.device()) {
            return Ok(Err(why));
        }
        match self.context.check(&self.workload(candidate), candidate.blobs(), cancel) {
            Ok(launch) => Ok(Ok(launch.buffers.iter().all(BufferReport::is_right))),
            Err(Abort::Workload(failure)) => Ok(Err(failure.message)),
            Err(Abort::Run(error)) => Err(error),
        }
    }

    /// The bytes of the buffer called `name` that the launch writes without reading them. A launch that fails when the
    /// buffer is disturbed has read it.
    pub fn overwritten(
        &mut self,
        candidate: &Candidate,
        name: &str,
        zeros: Zeros,
        cancel: &Cancel,
    ) -> Result<Vec<Range<u64>>> {
        let Some(buffer) = candidate.plan.buffers.iter().position(|buffer| buffer.name == name) else {
            return Ok(vec![]);
        };
        match self
            .load(candidate, cancel)
            .and_then(|()| self.context.overwritten(candidate.key(), buffer, zeros, cancel))
        {
            Ok(ranges) => Ok(ranges),
            Err(Abort::Workload(failure)) => {
                tracing::info!(
                    "`{name}` is treated as an input, since a launch with other values in it failed: {}",
                    failure.message
                );
                Ok(vec![])
            }
            Err(Abort::Run(error)) => Err(error),
        }
    }
}
