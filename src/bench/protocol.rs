//! What a session and its GPU process say to each other: one answer to each request.

use serde::{Deserialize, Serialize};

use super::{Candidate, Mode, Status};
use crate::launch::plan::Plan;

/// A candidate as the GPU process needs it.
#[derive(Serialize, Deserialize)]
pub struct Job {
    pub name: String,
    pub key: String,
    pub problem: String,
    #[serde(with = "serde_bytes")]
    pub cubin: Vec<u8>,
    pub symbol: String,
    pub static_shared_bytes: u32,
    pub plan: Plan,
}

impl From<&Candidate> for Job {
    fn from(candidate: &Candidate) -> Self {
        Self {
            name: candidate.name.clone(),
            key: candidate.key.clone(),
            problem: candidate.problem.clone(),
            cubin: candidate.cubin.to_vec(),
            symbol: candidate.symbol.clone(),
            static_shared_bytes: candidate.static_shared_bytes,
            plan: Plan::clone(&candidate.plan),
        }
    }
}

/// Jobs are named by their keys.
#[derive(Serialize, Deserialize)]
pub enum Request {
    Load(Box<Job>),
    Unload(String),
    /// One launch from a clean start, and what it left in its buffers.
    Check(String),
    /// Keeps the outputs of the job just checked as the reference for its problem.
    Adopt(String),
    /// Drops the reference of a problem.
    Forget(String),
    /// Drops every job and reference, and with `inputs` the buffers that wait to be used again.
    Clear {
        inputs: bool,
    },
    /// One timed launch for each index in `order`.
    Sample {
        keys: Vec<String>,
        order: Vec<usize>,
        mode: Mode,
    },
    /// Launches without pause.
    Burn {
        key: String,
        seconds: f64,
    },
    /// Bytes read and written for each microsecond of a large copy.
    CopyRate,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Answer {
    /// In microseconds, or the rate asked for.
    pub figures: Vec<f64>,
    /// For each buffer of a checked job.
    pub findings: Vec<Finding>,
}

pub type Reply = Result<Answer, Mishap>;

#[derive(Debug, Serialize, Deserialize)]
pub struct Mishap {
    /// After any but `Unlaunchable` the process is of no further use.
    pub status: Status,
    pub message: String,
    /// Which of the `keys` of a sample it befell.
    pub culprit: Option<usize>,
}

impl Mishap {
    pub fn new(status: Status, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), culprit: None }
    }
}

/// What one launch did to one buffer.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Finding {
    pub stray_bytes_before: u64,
    pub stray_bytes_after: u64,
    /// In bytes past the end.
    pub first_stray_after: u64,
    /// Of an input.
    pub modified: bool,
    /// Beyond the tolerance, the unwritten included.
    pub wrong: u64,
    /// Still poison, unlike the reference.
    pub unwritten: u64,
    /// NaN in the reference too.
    pub nans: u64,
    /// Poison in the reference too.
    pub untouched: u64,
    pub first_wrong: Option<Spot>,
    pub worst_abs: Option<Spot>,
    pub worst_rel: Option<Spot>,
    pub worst_ulp: Option<Spot>,
    /// The tolerance that was applied.
    pub abs: f64,
    pub rel: f64,
}

impl Finding {
    pub fn has_strays(&self) -> bool {
        self.stray_bytes_before + self.stray_bytes_after > 0
    }
}

/// One element's bits beside the reference's.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Spot {
    pub index: u64,
    pub got: u64,
    pub want: u64,
}
