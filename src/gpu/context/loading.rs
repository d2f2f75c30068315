//! Getting workloads and their data to the worker, in as few round trips as can be.

use super::{Abort, Context};
use crate::gpu::protocol::{CheckedLaunch, Failure, FailureKind, Reply, Request, Workload};
use crate::gpu::via::Transfer;
use crate::launch::Blob;
use crate::support::files;
use crate::support::hash::ContentHash;
use crate::support::process::Cancel;
use crate::toolchain::cupti;

/// A blob is sent in parts of this size, so this process never holds a large file whole.
const PART_BYTES: u64 = 4 << 20;
/// A cubin up to this size is sent unasked, which saves two round trips for each variant.
const ENCLOSED_BYTES: u64 = 256 << 10;
/// So many workers are tried for one in which a recording's addresses are free.
const ADDRESS_TRIES: usize = 4;

/// What follows a load in the same round trip.
#[derive(Clone, Copy, PartialEq)]
enum Then {
    Nothing,
    Check,
}

impl Context {
    /// Of `blobs`, the worker is sent only those that it lacks.
    pub fn load(&mut self, workload: &Workload, blobs: &[Blob], cancel: &Cancel) -> Result<(), Abort> {
        match self.load_and(workload, blobs, Then::Nothing, cancel)? {
            Reply::Done => Ok(()),
            _ => Err(self.out_of_turn()),
        }
    }

    /// Launches a workload once, loading it if need be, and compares its outputs with their namesakes in the reference,
    /// if one is kept.
    pub fn check(&mut self, workload: &Workload, blobs: &[Blob], cancel: &Cancel) -> Result<CheckedLaunch, Abort> {
        let reply = if self.is_loaded(workload.key) {
            self.ask(Request::Check(workload.key), workload.plan.timeout_s, cancel)?
        } else {
            self.load_and(workload, blobs, Then::Check, cancel)?
        };
        match reply {
            Reply::Checked(launch) => Ok(launch),
            _ => Err(self.out_of_turn()),
        }
    }

    /// [`Self::check`] for several workloads that are not loaded. It stops after one that is not clean, which is then the
    /// one that was just checked.
    pub fn check_each(
        &mut self,
        workloads: &[Workload],
        blobs: &[Blob],
        cancel: &Cancel,
    ) -> Result<Vec<Result<CheckedLaunch, Abort>>, Abort> {
        for workload in workloads {
            self.enclose_cubin(workload, blobs)?;
        }
        let launches_s = workloads.iter().map(|workload| workload.plan.timeout_s).sum();
        let reply = self.ask_with_blobs(|| Request::CheckEach(workloads.into()), blobs, launches_s, cancel)?;
        let Reply::CheckedEach(outcomes) = reply else { return Err(self.out_of_turn()) };
        let mut checked = Vec::new();
        for (workload, outcome) in workloads.iter().zip(outcomes) {
            let outcome = outcome.map_err(|failure| self.fail(failure));
            self.note_load(workload, outcome.is_ok());
            checked.push(outcome);
        }
        Ok(checked)
    }

    fn load_and(&mut self, workload: &Workload, blobs: &[Blob], then: Then, cancel: &Cancel) -> Result<Reply, Abort> {
        for _ in 1..ADDRESS_TRIES {
            match self.load_once(workload, blobs, then, cancel) {
                Err(Abort::Workload(Failure { kind: FailureKind::AddressTaken, .. })) => {}
                outcome => return outcome,
            }
        }
        self.load_once(workload, blobs, then, cancel)
    }

    fn load_once(&mut self, workload: &Workload, blobs: &[Blob], then: Then, cancel: &Cancel) -> Result<Reply, Abort> {
        tracing::debug!("loading {} on GPU {}", workload.name, self.device.index);
        self.enclose_cubin(workload, blobs)?;
        let request = || {
            let mut steps = vec![Request::Load(workload.clone().into())];
            if then == Then::Check {
                steps.push(Request::Check(workload.key));
            }
            Request::Batch(steps)
        };
        let reply = self.ask_with_blobs(request, blobs, workload.plan.timeout_s, cancel);
        self.note_load(workload, reply.is_ok());
        reply
    }

    fn enclose_cubin(&mut self, workload: &Workload, blobs: &[Blob]) -> Result<(), Abort> {
        if let Some(cubin) = blobs.iter().find(|blob| blob.id == workload.cubin)
            && cubin.id.bytes <= ENCLOSED_BYTES
            && self.enclosed.insert(cubin.id)
        {
            let store = self.part_of(cubin, 0)?;
            self.queued.push(store);
        }
        Ok(())
    }

    fn note_load(&mut self, workload: &Workload, has_succeeded: bool) {
        if has_succeeded {
            self.loaded.insert(workload.key, workload.plan.timeout_s);
        } else {
            // It may have been loaded before its launch was refused.
            self.queued.push(Request::Unload(workload.key));
        }
    }

    pub fn unload(&mut self, key: ContentHash) {
        if self.loaded.remove(&key).is_some() {
            self.queued.push(Request::Unload(key));
        }
    }

    /// Offers this machine's CUPTI to a far one. If neither has one, the worker says so when it needs it.
    pub(super) fn offer_cupti(&mut self, cancel: &Cancel) -> Result<(), Abort> {
        let Some(Ok(library)) = self.device.needs().driver.map(|driver| cupti::find(driver, None)) else {
            return Ok(());
        };
        let (mut names, mut blobs) = (Vec::new(), Vec::new());
        for path in cupti::with_companions(library) {
            let blob = path.metadata().and_then(|file| Blob::in_file(&path, 0, file.len()));
            let blob = blob.map_err(|error| files::unreadable(&path, &error))?;
            names.push((files::name(&path), blob.id));
            blobs.push(blob);
        }
        self.ask_with_blobs(|| Request::OfferCupti(names.clone()), &blobs, 0.0, cancel)?;
        Ok(())
    }

    /// If the worker lacks some of `blobs` for the request, it is sent those and asked again.
    fn ask_with_blobs(
        &mut self,
        request: impl Fn() -> Request,
        blobs: &[Blob],
        launches_s: f64,
        cancel: &Cancel,
    ) -> Result<Reply, Abort> {
        let missing = match self.ask(request(), launches_s, cancel)? {
            Reply::Missing(missing) => missing,
            reply => return Ok(reply),
        };
        for id in missing {
            let Some(blob) = blobs.iter().find(|blob| blob.id == id) else { return Err(self.out_of_turn()) };
            self.send_blob(blob, cancel)?;
        }
        self.ask(request(), launches_s, cancel)
    }

    fn send_blob(&mut self, blob: &Blob, cancel: &Cancel) -> Result<(), Abort> {
        tracing::debug!("sending {} ({} bytes) to the GPU process", blob.name(), blob.id.bytes);
        let mut transfer = Transfer::new(blob.name(), blob.id.bytes);
        // An empty blob takes one part too.
        for offset in (0..blob.id.bytes.max(1)).step_by(PART_BYTES as usize) {
            if let Some(link) = self.link() {
                link.report_sending(&mut transfer, offset);
            }
            let store = self.part_of(blob, offset)?;
            match self.ask(store, 0.0, cancel)? {
                Reply::Done => {}
                Reply::Damaged => return Err(self.fail(Failure::changed(blob))),
                _ => return Err(self.out_of_turn()),
            }
        }
        Ok(())
    }

    fn part_of(&mut self, blob: &Blob, offset: u64) -> Result<Request, Abort> {
        match blob.read(offset, PART_BYTES.min(blob.id.bytes - offset) as usize) {
            Ok(part) => Ok(Request::Store { blob: blob.id, part }),
            Err(error) => Err(self.fail(Failure::unreadable(blob, &error))),
        }
    }
}
