//! A shard's rows on disk, written as it goes. They show its progress, and let it resume on any node.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::fleet::GPU_FAILED;
use super::record::Sweep;
use super::{saved, screening};
use crate::engine::Workspace;
use crate::support::diagnostic::Result;

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
/// Writing takes at most one part in so many of the time.
const PAUSES_PER_WRITE: u32 = 20;

pub struct Checkpoint {
    pub file: PathBuf,
    next: Instant,
}

impl Checkpoint {
    pub fn new(file: PathBuf) -> Self {
        Self { file, next: Instant::now() }
    }

    pub fn is_due(&self) -> bool {
        Instant::now() >= self.next
    }

    pub fn write(&mut self, sweep: impl FnOnce() -> Sweep) -> Result<()> {
        let started = Instant::now();
        let written = sweep().write_to(&self.file);
        self.next = Instant::now() + SHORTEST_PAUSE.max(started.elapsed() * PAUSES_PER_WRITE);
        written
    }
}

/// What the first of `files` that is of this very shard has done, less what may have failed by the machine's fault.
pub fn resume(shard: &Sweep, workspace: &Workspace, files: &[PathBuf]) -> Option<Sweep> {
    let mut runs = files.iter().filter_map(|file| Sweep::read(file).ok());
    let mut earlier =
        runs.find(|run| run.shard == shard.shard && run.difference_from_run(shard, workspace).is_none())?;
    earlier.variants.retain(|row| screening::is_lasting(row.outcome.status));
    earlier
        .diagnostics
        .retain(|remark| !remark.is_error() && !remark.has_code(saved::EDITED) && !remark.has_code(GPU_FAILED));
    Some(earlier)
}
