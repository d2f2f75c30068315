//! A sweep as a Slurm job: an array of shards, and after it one task that merges them and holds the final.
//!
//! All that they share is one folder among the saved sweeps. It has the job's record, the shards' rows and logs, and
//! until the final has ended a snapshot with a copy of this program.

mod commands;
mod submit;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::record::{ShardProgress, Sweep};
use super::shard::Shard;
use super::{merge, saved};
use crate::engine::frozen::FrozenWorkspace;
use crate::support::diagnostic::{Diagnostic, Error, Result};
use crate::support::files;
pub use submit::{Submission, TASK_COMMAND};

const VERSION: u32 = 1;
const RECORD: &str = "job.json";
const SNAPSHOT: &str = "snapshot";
const ORDER: &str = "order.json";
const MOST_ERRORS: usize = 3;
/// The code of the note that a job is still in the queue.
const UNDER_WAY: &str = "under-way";

/// This is the job's record, which any later warpdial can read.
#[derive(Serialize, Deserialize)]
pub struct Job {
    version: u32,
    #[serde(skip)]
    pub folder: PathBuf,
    pub shards: u32,
    /// These are Slurm's numbers for the array and for the final. There are none until both are submitted.
    pub ids: Option<[String; 2]>,
    /// This is the cluster that sbatch has named, where there are several.
    cluster: Option<String>,
    /// This is the sweep before its first variant.
    outline: Sweep,
}

/// What each task is to do. Only the snapshot's own warpdial reads it.
#[derive(Serialize, Deserialize)]
pub struct Order {
    /// This is the user's command line, which was typed in `working_folder`.
    pub arguments: Vec<OsString>,
    pub working_folder: PathBuf,
    pub workspace: FrozenWorkspace,
}

impl Job {
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(RECORD);
        let record: serde_json::Value = read_json(&path)?;
        if record["version"].as_u64().is_some_and(|version| version > VERSION.into()) {
            return Err(Error::input("a newer warpdial submitted this job; update to open it").at(&path, None));
        }
        let job: Self = serde_json::from_value(record).map_err(|error| damaged(&path, &error))?;
        Ok(Self { folder: folder.into(), ..job })
    }

    pub fn order(&self) -> Result<Order> {
        read_json(&self.folder.join(SNAPSHOT).join(ORDER))
    }

    /// Whether `folder` is that of a job which has neither saved its sweep nor left the queue.
    pub(super) fn is_unfinished(folder: &Path) -> bool {
        let has_result = folder.with_extension("json").exists();
        !has_result && Self::read(folder).is_ok_and(|job| !commands::queue(&job).is_ok_and(|tasks| tasks.is_empty()))
    }

    /// Keeps the error of a shard that has no rows to write, or forgets that of an earlier try. Its log has it too.
    pub fn note_error(&self, shard: Shard, error: Option<&Error>) {
        let file = self.error_file(shard.index);
        let _ = match error {
            Some(error) => std::fs::write(file, error.to_string()),
            None => std::fs::remove_file(file),
        };
    }

    fn error_file(&self, index: u32) -> PathBuf {
        self.folder.join(format!("shard-{index}.error"))
    }

    /// All that its shards have done so far.
    pub fn merged(&self) -> Result<Sweep> {
        let all = (1..=self.shards).map(|index| saved::shard_file(&self.folder, Shard { index, count: self.shards }));
        let present: Vec<_> = all.filter(|file| file.exists()).collect();
        let mut sweep = self.outline.clone();
        if present.is_empty() {
            sweep.set_shards((1..=self.shards).map(ShardProgress::missing).collect());
        } else {
            sweep = Sweep { started: sweep.started, ..merge::files(&present, merge::Misfits::LeftOut)? };
        }
        let errors = (1..=self.shards).filter_map(|index| {
            let why = files::read_text(&self.error_file(index)).ok()?;
            Some(Diagnostic::warning(format!("shard {index} failed: {why}")).with_code(merge::SHARD_FAILED))
        });
        sweep.diagnostics.extend(errors.take(MOST_ERRORS));
        if !sweep.complete {
            let message =
                format!("the logs are in {}, and the same `tune --slurm` resumes", files::short(&self.folder));
            sweep.diagnostics.push(Diagnostic::note(message).with_code(merge::INCOMPLETE));
        }
        Ok(sweep)
    }

    /// [`Self::merged`] with what Slurm says of each task, until the job has saved its sweep.
    pub(super) fn progress(&self) -> Result<Sweep> {
        // The queue is asked first, or a final that ends in between would seem to have left nothing.
        let tasks = commands::queue(self);
        let result = self.folder.with_extension("json");
        if result.exists() {
            return Sweep::read(&result);
        }
        let mut sweep = self.merged()?;
        let Some([array, last]) = &self.ids else { return Ok(sweep) };
        let tasks = tasks.unwrap_or_else(|error| {
            sweep.diagnostics.push(Diagnostic::warning(format!("whether job {array} still runs is unknown: {error}")));
            Default::default()
        });
        for shard in &mut sweep.shards {
            shard.state = tasks.get(&format!("{array}_{}", shard.index)).cloned();
        }
        // A shard that is on its way is not missing.
        if sweep.shards.iter().all(|shard| shard.complete || shard.state.is_some()) {
            sweep.diagnostics.retain(|remark| !remark.has_code(merge::INCOMPLETE));
        }
        let log = files::short(&self.folder.join("final.log"));
        sweep.diagnostics.push(match tasks.get(last) {
            Some(state) => {
                let message = format!("Slurm job {array} is under way; its final, job {last}, is {state}");
                Diagnostic::note(message).with_code(UNDER_WAY)
            }
            None => {
                Diagnostic::warning(format!("the final, Slurm job {last}, has left no result; if it ran, see {log}"))
            }
        });
        sweep.complete = false;
        Ok(sweep)
    }

    /// Frees the room that only its tasks need.
    pub fn remove_snapshot(&self) {
        let _ = std::fs::remove_dir_all(self.folder.join(SNAPSHOT));
    }
}

impl Sweep {
    /// The folder of its job, if that was still in the queue when this was read from there.
    pub fn job_under_way(&self) -> Option<PathBuf> {
        self.diagnostics.iter().any(|remark| remark.has_code(UNDER_WAY)).then(|| self.job_folder())
    }
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_str(&files::read_text(path)?).map_err(|error| damaged(path, &error))
}

fn damaged(path: &Path, error: &serde_json::Error) -> Error {
    Error::input(format!("this file of a Slurm job is damaged: {error}")).at(path, None)
}
