//! A worker with a context on one GPU. When a kernel takes it down, the next request starts a fresh one, which holds
//! nothing.

mod loading;

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::time::Duration;

use super::channel::{Connection, Disconnect};
use super::protocol::{
    BufferReport, Failure, FailureKind, PROBE_LAUNCHES, Reply, Request, SAMPLED_RANGE_LAUNCHES, SEARCH_LAUNCHES,
    Samples, Zeros,
};
use super::site::Site;
use super::via::Link;
use super::{Device, Mode};
use crate::analysis::profile::{Counted, Sampled};
use crate::launch::BlobId;
use crate::support::diagnostic::{Error, Result};
use crate::support::hash::ContentHash;
use crate::support::process::{Cancel, Stop};

/// Each request has this long besides its launches, whose time the worker limits itself. It covers starting the driver
/// and making large inputs.
const PATIENCE: Duration = Duration::from_secs(300);
const OTHER_USERS: &str = "`nvidia-smi` shows what else is using it";

/// Why a request came to nothing.
#[derive(Debug)]
pub enum Abort {
    /// Nothing more can be run: the GPU cannot be used, or the user has interrupted.
    Run(Error),
    /// One workload has failed, and others may still work.
    Workload(Failure),
}

impl From<Error> for Abort {
    fn from(error: Error) -> Self {
        Self::Run(error)
    }
}

pub struct Context {
    site: Site,
    device: Device,
    worker: WorkerState,
    /// Nobody waits for these requests, so they go with the next and cost no round trip.
    queued: Vec<Request>,
    /// These cubins have gone to the worker unasked.
    enclosed: HashSet<BlobId>,
    /// So many workers were ended by a signal from outside, and not by their kernels.
    pub workers_killed: usize,
    /// The worker holds these workloads. Each has its time limit in seconds.
    loaded: HashMap<ContentHash, f64>,
    /// The worker holds the outputs of this workload as its reference.
    reference: Option<ContentHash>,
    holds_counters: bool,
}

enum WorkerState {
    /// It has been asked to make its context, and its reply has not been read.
    Starting(Connection),
    Ready(Connection),
    Gone,
}

impl Context {
    pub(super) fn open(site: Site, device: Device) -> Result<Self> {
        let mut context = Self {
            site,
            device,
            worker: WorkerState::Gone,
            queued: Vec::new(),
            enclosed: HashSet::new(),
            workers_killed: 0,
            loaded: HashMap::new(),
            reference: None,
            holds_counters: false,
        };
        context.worker = WorkerState::Starting(context.start_worker()?);
        Ok(context)
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    pub fn link(&self) -> Option<&Link> {
        self.site.link().map(|link| &**link)
    }

    pub fn is_loaded(&self, key: ContentHash) -> bool {
        self.loaded.contains_key(&key)
    }

    pub fn reference(&self) -> Option<ContentHash> {
        self.reference
    }

    /// The reports on the workload that was just checked, with the errors of ill-conditioned elements excused.
    pub fn probe(&mut self, key: ContentHash, cancel: &Cancel) -> Result<Vec<BufferReport>, Abort> {
        match self.ask(Request::Probe(key), self.timeout_s(key) * f64::from(PROBE_LAUNCHES), cancel)? {
            Reply::Probed(reports) => Ok(reports),
            _ => Err(self.out_of_turn()),
        }
    }

    /// The bytes of one of a loaded workload's buffers that its launch writes without reading them.
    pub fn overwritten(
        &mut self,
        key: ContentHash,
        buffer: usize,
        zeros: Zeros,
        cancel: &Cancel,
    ) -> Result<Vec<Range<u64>>, Abort> {
        let launches_s = self.timeout_s(key) * f64::from(SEARCH_LAUNCHES);
        match self.ask(Request::FindOverwritten { key, buffer, zeros }, launches_s, cancel)? {
            Reply::Overwritten(ranges) => Ok(ranges),
            _ => Err(self.out_of_turn()),
        }
    }

    /// Keeps the outputs of the workload that was just checked as the reference.
    pub fn keep_reference(&mut self, key: ContentHash, cancel: &Cancel) -> Result<(), Abort> {
        self.command(Request::KeepReference(key), 0.0, cancel)?;
        self.reference = Some(key);
        Ok(())
    }

    pub fn drop_reference(&mut self) {
        if self.reference.take().is_some() {
            self.queued.push(Request::DropReference);
        }
    }

    /// Drops every workload and the reference. Their buffers wait to be used again.
    pub fn clear(&mut self, cancel: &Cancel) -> Result<(), Abort> {
        self.forget_workloads();
        self.command(Request::Clear, 0.0, cancel)
    }

    /// Drops the buffers that no loaded workload uses, so that they are made afresh when they are needed.
    pub fn drop_idle_buffers(&mut self, cancel: &Cancel) -> Result<(), Abort> {
        self.command(Request::DropIdleBuffers, 0.0, cancel)
    }

    /// Takes one sample for each index into `keys` in `order`.
    pub fn sample(
        &mut self,
        keys: &[ContentHash],
        order: &[usize],
        mode: Mode,
        cancel: &Cancel,
    ) -> Result<Samples, Abort> {
        // One more round may warm the GPU up, and each sample may need an untimed launch before it.
        let timeouts_s: f64 = order.iter().copied().chain(0..keys.len()).map(|index| self.timeout_s(keys[index])).sum();
        let launches_s = 2.0 * timeouts_s * f64::from(mode.launches());
        match self.ask(Request::Sample { keys: keys.into(), order: order.into(), mode }, launches_s, cancel)? {
            Reply::Timed(samples) => Ok(samples),
            _ => Err(self.out_of_turn()),
        }
    }

    /// The board's mean power while a workload is launched without pause for `span`. Not every GPU can tell.
    pub fn mean_watts(&mut self, key: ContentHash, span: Duration, cancel: &Cancel) -> Result<Option<f64>, Abort> {
        let seconds = span.as_secs_f64();
        match self.ask(Request::MeasurePower { key, seconds }, seconds + 2.0 * self.timeout_s(key), cancel)? {
            Reply::Watts(watts) => Ok(watts),
            _ => Err(self.out_of_turn()),
        }
    }

    /// The rate of a large copy in GB/s, read and written together.
    pub fn copy_rate(&mut self, cancel: &Cancel) -> Result<f64, Abort> {
        match self.ask(Request::CopyRate, 0.0, cancel)? {
            Reply::BytesPerMicrosecond(rate) => Ok(rate / 1e3),
            _ => Err(self.out_of_turn()),
        }
    }

    /// Takes the GPU's counters unless the worker has them, and with that drops every workload.
    pub fn acquire_counters(&mut self, cancel: &Cancel) -> Result<(), Abort> {
        if !self.holds_counters {
            if self.link().is_some() {
                self.offer_cupti(cancel)?;
            }
            self.forget_workloads();
            self.command(Request::AcquireCounters, 0.0, cancel)?;
            self.holds_counters = true;
        }
        Ok(())
    }

    /// Where the warps of a loaded workload wait, over as many launches as that takes to tell.
    pub fn sample_stalls(&mut self, key: ContentHash, mode: Mode, cancel: &Cancel) -> Result<Sampled, Abort> {
        let launches_s = self.timeout_s(key) * f64::from(SAMPLED_RANGE_LAUNCHES);
        match self.ask(Request::SampleStalls { key, mode }, launches_s, cancel)? {
            Reply::Sampled(sampled) => Ok(sampled),
            _ => Err(self.out_of_turn()),
        }
    }

    /// What each instruction of a loaded workload does in one launch.
    pub fn count(&mut self, key: ContentHash, cancel: &Cancel) -> Result<Counted, Abort> {
        match self.ask(Request::Count(key), self.timeout_s(key), cancel)? {
            Reply::Counted(counted) => Ok(counted),
            _ => Err(self.out_of_turn()),
        }
    }

    /// This too drops every workload, and is not interrupted.
    pub fn release_counters(&mut self) -> Result<(), Abort> {
        if !std::mem::take(&mut self.holds_counters) {
            return Ok(());
        }
        self.forget_workloads();
        self.command(Request::ReleaseCounters, 0.0, &Cancel::default())
    }

    fn timeout_s(&self, key: ContentHash) -> f64 {
        self.loaded.get(&key).copied().unwrap_or(0.0)
    }

    /// Makes a request whose reply only says that it is done.
    fn command(&mut self, request: Request, launches_s: f64, cancel: &Cancel) -> Result<(), Abort> {
        match self.ask(request, launches_s, cancel)? {
            Reply::Done => Ok(()),
            _ => Err(self.out_of_turn()),
        }
    }

    /// `launches_s` is the longest that the request's launches may take together.
    fn ask(&mut self, mut request: Request, launches_s: f64, cancel: &Cancel) -> Result<Reply, Abort> {
        cancel.check()?;
        if !self.queued.is_empty() {
            self.queued.push(request);
            request = Request::Batch(std::mem::take(&mut self.queued));
        }
        let (mut connection, is_starting) = match std::mem::replace(&mut self.worker, WorkerState::Gone) {
            WorkerState::Ready(connection) => (connection, false),
            WorkerState::Starting(connection) => (connection, true),
            WorkerState::Gone => (self.start_worker()?, true),
        };
        let within = Duration::try_from_secs_f64(PATIENCE.as_secs_f64() + launches_s).unwrap_or(Duration::MAX);
        let sent = connection.send(&request, within, cancel);
        if is_starting {
            self.await_context(&mut connection, cancel)?;
        }
        let reply = sent.and_then(|()| connection.receive(within, cancel));
        self.worker = WorkerState::Ready(connection);
        match reply {
            Ok(Reply::Failed(failure)) => Err(self.fail(failure)),
            Ok(reply) => Ok(reply),
            Err(disconnect @ (Disconnect::Stopped(Stop::Cancelled) | Disconnect::Link(_))) => {
                self.end_worker();
                Err(self.unreachable(disconnect).into())
            }
            Err(disconnect) => {
                self.workers_killed += usize::from(disconnect.is_kill());
                Err(self.fail(Failure::fault(disconnect.to_string())))
            }
        }
    }

    fn await_context(&self, connection: &mut Connection, cancel: &Cancel) -> Result<()> {
        match connection.receive(PATIENCE, cancel) {
            Ok(Reply::Done) => Ok(()),
            Ok(Reply::Failed(failure)) => Err(self.unusable(&format!("{}; {OTHER_USERS}", failure.message))),
            Ok(_) => Err(self.unreachable(Disconnect::OutOfTurn)),
            Err(disconnect) => Err(self.unreachable(disconnect)),
        }
    }

    fn start_worker(&self) -> Result<Connection> {
        tracing::info!("starting a process for GPU {}", self.device.index);
        let mut connection = self.site.connect_for_context().map_err(|disconnect| self.unreachable(disconnect))?;
        let request = Request::OpenContext(self.device.clone());
        connection.send(&request, PATIENCE, &Cancel::default()).map_err(|disconnect| self.unreachable(disconnect))?;
        Ok(connection)
    }

    fn end_worker(&mut self) {
        self.worker = WorkerState::Gone;
        self.holds_counters = false;
        self.queued.clear();
        self.enclosed.clear();
        self.forget_workloads();
    }

    fn forget_workloads(&mut self) {
        self.loaded.clear();
        self.reference = None;
    }

    fn fail(&mut self, failure: Failure) -> Abort {
        if !matches!(failure.kind, FailureKind::Refused | FailureKind::Unavailable) {
            tracing::info!("ending the process for GPU {}: {}", self.device.index, failure.message);
            self.end_worker();
        }
        Abort::Workload(failure)
    }

    fn out_of_turn(&mut self) -> Abort {
        self.end_worker();
        self.unreachable(Disconnect::OutOfTurn).into()
    }

    fn unreachable(&self, disconnect: Disconnect) -> Error {
        match disconnect {
            Disconnect::Stopped(Stop::Cancelled) => Error::cancelled(),
            Disconnect::Link(error) => error,
            Disconnect::Stopped(_) => self.unusable(&format!("{disconnect}; {OTHER_USERS}")),
            Disconnect::OtherVersion(_) | Disconnect::OutOfTurn => self.unusable(&disconnect.to_string()),
        }
    }

    fn unusable(&self, why: &str) -> Error {
        Error::missing(format!("cannot use GPU {} ({}): {why}", self.device.index, self.device.short_name()))
    }
}
