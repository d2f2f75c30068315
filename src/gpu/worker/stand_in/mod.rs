//! The real worker over the stand-in driver, on a thread of a test.

pub mod counters;
pub mod kernels;

use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, unbounded};

use super::Server;
use super::driver::Gpu;
use super::driver::stand_in::{Call, StandIn};
use crate::gpu::protocol::{Reply, Request};
use crate::gpu::{Channel, Device, Disconnect, Host};
use crate::support::arch::Arch;
use crate::support::process::{Cancel, Stop};

/// Each module has one variable, of this name and size.
pub const VARIABLE: &str = "weight";
pub const VARIABLE_BYTES: u64 = 4;

pub fn device() -> Device {
    Device {
        index: 0,
        name: "Simulated".into(),
        arch: Arch::DEFAULT,
        uuid: "GPU-simulated".into(),
        memory_bytes: 1 << 30,
        l2_bytes: 1 << 10,
        multiprocessors: 1,
        driver: None,
        cuda: "13.0".into(),
    }
}

/// A host, and a record of what its workers have been sent and have asked of the driver.
pub struct Rig {
    pub host: Host,
    calls: Arc<Mutex<Vec<Call>>>,
    sent: Arc<Mutex<Vec<u8>>>,
}

impl Rig {
    pub fn new() -> Self {
        let (calls, sent) = (Arc::<Mutex<Vec<Call>>>::default(), Arc::<Mutex<Vec<u8>>>::default());
        let (their_calls, their_sent) = (calls.clone(), sent.clone());
        Self { host: Host::behind(move || WorkerThread::start(their_calls.clone(), their_sent.clone())), calls, sent }
    }

    /// The driver's calls since this was last asked.
    pub(super) fn take_calls(&self) -> Vec<Call> {
        std::mem::take(&mut self.calls.lock().unwrap())
    }

    /// The bytes of the requests since this was last asked.
    pub(super) fn take_sent(&self) -> Vec<u8> {
        std::mem::take(&mut self.sent.lock().unwrap())
    }

    pub fn contexts_opened(&self) -> usize {
        self.calls.lock().unwrap().iter().filter(|call| **call == Call::OpenContext).count()
    }
}

/// Messages cross as bytes, as they do between processes.
struct WorkerThread {
    requests: Sender<Vec<u8>>,
    replies: Receiver<Vec<u8>>,
    sent: Arc<Mutex<Vec<u8>>>,
}

impl WorkerThread {
    fn start(calls: Arc<Mutex<Vec<Call>>>, sent: Arc<Mutex<Vec<u8>>>) -> Self {
        let (requests, requested) = unbounded::<Vec<u8>>();
        let (answers, replies) = unbounded();
        std::thread::spawn(move || {
            let open = |device: &Device| Ok(Rc::new(StandIn::open(device.memory_bytes, calls.clone())) as Gpu);
            let receive = || Some(rmp_serde::from_slice(&requested.recv().ok()?).unwrap());
            Server::new(open).serve(receive, |reply| drop(answers.send(rmp_serde::to_vec_named(reply).unwrap())));
        });
        Self { requests, replies, sent }
    }
}

impl Channel for WorkerThread {
    fn send(&mut self, request: &Request, _: Duration, _: &Cancel) -> Result<(), Disconnect> {
        let bytes = rmp_serde::to_vec_named(request).unwrap();
        self.sent.lock().unwrap().extend(&bytes);
        self.requests.send(bytes).unwrap();
        Ok(())
    }

    fn receive(&mut self, within: Duration, _: &Cancel) -> Result<Reply, Disconnect> {
        match self.replies.recv_timeout(within) {
            Ok(bytes) => Ok(rmp_serde::from_slice(&bytes).unwrap()),
            Err(RecvTimeoutError::Timeout) => Err(Stop::TimedOut(within).into()),
            Err(RecvTimeoutError::Disconnected) => panic!("the worker has panicked"),
        }
    }
}
