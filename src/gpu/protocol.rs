//! All that this process and a worker say to each other.
//!
//! The worker opens with [`Reply::Hello`], and then gives one reply to each request. No message holds a path or a
//! handle of the system, so any byte stream can carry them, to any machine.

use std::io;
use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Device, Mode, Reading};
use crate::analysis::profile::{Counted, Sampled};
use crate::launch::plan::Plan;
use crate::launch::{Blob, BlobId};
use crate::support::arch::Arch;
use crate::support::diagnostic::Result;
use crate::support::files;
use crate::support::hash::ContentHash;
use crate::support::release::Release;

/// Raise this with any change to a message, or to a type in one.
pub const VERSION: u32 = 6;

/// A [`Request::FindOverwritten`] launches at most this often.
pub const SEARCH_LAUNCHES: u32 = 8;
/// A [`Request::Probe`] launches at most this often.
pub const PROBE_LAUNCHES: u32 = 8;
/// A [`Request::SampleStalls`] queues at most so many launches at once.
pub const SAMPLED_RANGE_LAUNCHES: u32 = 256;

/// Workloads are named by their keys.
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// Saves round trips. The worker goes through these until one's reply is not [`Reply::Done`], and gives that reply.
    Batch(Vec<Request>),

    ListDevices,
    /// Asks NVML for the target of the first GPU, which is quicker than starting CUDA's driver.
    QuickTarget,
    /// Asks which CUDA the driver supports, without starting it.
    DriverRelease,

    OpenSensors(Device),
    ReadSensors,

    /// Makes the context that all the requests below need.
    OpenContext(Device),
    /// The reply is [`Reply::Missing`] until the worker has all the blobs.
    Load(Box<Workload>),
    /// Carries the next part of a blob.
    Store {
        blob: BlobId,
        #[serde(with = "serde_bytes")]
        part: Vec<u8>,
    },
    Unload(ContentHash),
    /// Launches once from a clean start, and compares the outputs with their namesakes in the reference, if one is kept.
    Check(ContentHash),
    /// Loads and checks these in turn, in one round trip. It stops after one that fails or is not clean, which may have
    /// damaged what the others need.
    CheckEach(Vec<Workload>),
    /// Launches the workload that was just checked with nudged inputs, and reports on the checked launch again, with the
    /// errors of ill-conditioned elements excused.
    Probe(ContentHash),
    /// Finds the bytes of the buffer with this index that a launch writes without reading them.
    FindOverwritten {
        key: ContentHash,
        buffer: usize,
        zeros: Zeros,
    },
    /// Keeps the outputs of the workload that was just checked as the reference.
    KeepReference(ContentHash),
    DropReference,
    /// Drops every workload and the reference. Their buffers wait to be used again.
    Clear,
    /// Drops the buffers that wait to be used again.
    DropIdleBuffers,
    /// Times one launch for each index into `keys` in `order`.
    Sample {
        keys: Vec<ContentHash>,
        order: Vec<usize>,
        mode: Mode,
    },
    /// Launches without pause, and asks for the board's mean power over that time.
    MeasurePower {
        key: ContentHash,
        seconds: f64,
    },
    CopyRate,

    /// Names CUPTI's files for a machine that may have none. The reply is [`Reply::Missing`] while it needs their blobs.
    OfferCupti(Vec<(String, BlobId)>),
    /// Does a [`Request::Clear`], and takes the GPU's counters. Nothing is timed until they are released.
    AcquireCounters,
    /// Launches until CUPTI has enough samples of where the warps wait.
    SampleStalls {
        key: ContentHash,
        mode: Mode,
    },
    /// Launches once with a counter in every instruction.
    Count(ContentHash),
    /// Does a [`Request::Clear`], and leaves the counters to other programs.
    ReleaseCounters,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    /// This message never changes, so that any two versions can tell that they differ.
    Hello {
        version: u32,
    },
    Done,
    Failed(Failure),
    Devices(Result<Inventory>),
    Target(Option<Arch>),
    Release(Option<Release>),
    Reading(Reading),
    Watts(Option<f64>),
    Missing(Vec<BlobId>),
    /// The parts of a blob do not have its hash.
    Damaged,
    Checked(CheckedLaunch),
    CheckedEach(Vec<Result<CheckedLaunch, Failure>>),
    Probed(Vec<BufferReport>),
    Overwritten(Vec<Range<u64>>),
    Timed(Samples),
    /// The figure counts the bytes read and those written.
    BytesPerMicrosecond(f64),
    Sampled(Sampled),
    Counted(Counted),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Samples {
    pub microseconds: Vec<f64>,
    /// The worker was busy with them for this long. The rest of the wait for them is the link's.
    pub took: Duration,
}

/// Whether the words of a buffer that are zero may be changed before a launch. A kernel may wait for one to be zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Zeros {
    Disturbed,
    Spared,
}

/// The GPUs of a machine. It holds until the machine or the environment changes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Inventory {
    /// There is at least one.
    Devices(Vec<Device>),
    NoDriver,
    /// The driver finds none, perhaps for the `filter` in `CUDA_VISIBLE_DEVICES`.
    NoneVisible {
        filter: Option<String>,
    },
}

/// A kernel, and how to launch it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Workload {
    /// This is the variant's name, for the log.
    pub name: String,
    pub key: ContentHash,
    pub cubin: BlobId,
    pub symbol: String,
    pub static_shared_bytes: u32,
    pub plan: Plan,
}

/// What went wrong with one request.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
    /// When sampling, this is the index of the workload that failed.
    pub culprit: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FailureKind {
    /// It was refused before it ran. Only this kind and the next leave the worker fit for use.
    Refused,
    /// The GPU's counters cannot be read, whatever the kernel.
    Unavailable,
    Fault,
    Timeout,
    /// The process uses addresses that a recording needs. Another process is laid out otherwise.
    AddressTaken,
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), culprit: None }
    }

    pub fn refused(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Refused, message)
    }

    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Unavailable, message)
    }

    pub fn fault(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Fault, message)
    }

    pub(super) fn unreadable(blob: &Blob, error: &io::Error) -> Self {
        Self::fault(format!("cannot read {}: {}", blob.name(), files::reason(error)))
    }

    pub(super) fn changed(blob: &Blob) -> Self {
        Self::fault(format!("{} changed after the launch was planned; run it again", blob.name()))
    }

    pub fn blamed_on(self, index: usize) -> Self {
        Self { culprit: Some(index), ..self }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct CheckedLaunch {
    /// The launch was neither gated nor warm, so this only tells slow from fast.
    pub rough_us: f64,
    /// There is one for each of the plan's buffers, in their order.
    pub buffers: Vec<BufferReport>,
}

impl CheckedLaunch {
    pub fn is_clean(&self) -> bool {
        self.buffers.iter().all(|report| report.is_right() && !report.has_strays())
    }
}

/// What one launch did to one buffer.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BufferReport {
    pub stray_bytes_before: u64,
    pub stray_bytes_after: u64,
    /// The first stray write lies this many bytes past the end.
    pub first_stray_after: u64,
    pub input_modified: bool,
    /// These elements are beyond the tolerance, or unwritten.
    pub wrong: u64,
    /// These are beyond the tolerance too, but a probe has found them ill-conditioned.
    pub excused: u64,
    /// These are still poison, unlike the reference's.
    pub unwritten: u64,
    /// These are NaN in the reference too.
    pub nans: u64,
    /// These are poison in the reference too.
    pub untouched: u64,
    /// These hold what they did before the launch, poison or not.
    pub unchanged: u64,
    pub first_wrong: Option<Mismatch>,
    pub worst_abs: Option<Mismatch>,
    pub worst_rel: Option<Mismatch>,
    pub worst_ulp: Option<Mismatch>,
    /// These two are the tolerance that was applied to the first wrong element.
    pub abs: f64,
    pub rel: f64,
}

impl BufferReport {
    /// Whether the buffer itself holds what it should, whatever was written beside it.
    pub fn is_right(&self) -> bool {
        self.wrong == 0 && !self.input_modified
    }

    pub fn has_strays(&self) -> bool {
        self.stray_bytes_before + self.stray_bytes_after > 0
    }
}

/// One element's bits beside the reference's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mismatch {
    pub index: u64,
    pub got: u64,
    pub want: u64,
}
