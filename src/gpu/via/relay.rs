//! The far end of a link. It starts and ends workers there and passes their messages on, so one login or one
//! allocation serves them all, and outlasts a kernel that takes its worker down.

use std::collections::HashMap;
use std::io::{self, BufReader, Write};
use std::os::unix::process::ExitStatusExt;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, unbounded};

use super::PATIENCE_VARIABLE;
use super::frame::{self, FromRelay, Item, ToRelay, WorkerId};
use super::pulse::{BEAT, Pulse};
use crate::gpu::channel::{self, Disconnect};
use crate::gpu::protocol::Request;
use crate::gpu::worker::FAR_ROLE;
use crate::support::process::{Cancel, Stop, exit_worker};

/// Serves until its input ends, or has been silent for `patience_s` seconds. Its workers end with it.
pub fn serve(patience_s: u64) {
    let pulse = Pulse::default();
    let (sender, messages) = unbounded();
    let mut input = BufReader::new(pulse.watch(io::stdin()));
    thread::spawn(move || {
        while let Ok(Item::Frame(message)) = frame::read::<ToRelay>(&mut input) {
            let _ = sender.send(message);
        }
    });
    thread::spawn(|| {
        loop {
            thread::sleep(BEAT);
            send(&FromRelay::Alive);
        }
    });
    // The other threads may all be stuck on a link that takes no more.
    thread::spawn(move || {
        while pulse.beat() < patience_s {
            thread::sleep(BEAT);
        }
        let why =
            format!("warpdial was silent for {patience_s} s, as when suspended; {PATIENCE_VARIABLE} raises that limit");
        let _ = writeln!(io::stderr(), "{why}");
        exit_worker(1);
    });

    let mut workers = HashMap::new();
    for message in messages {
        match message {
            ToRelay::Start(id) => drop(workers.insert(id, Relayed::start(id))),
            ToRelay::Ask(id, request) => {
                if let Some(worker) = workers.get(&id) {
                    let _ = worker.requests.send(request);
                }
            }
            ToRelay::End(id) => {
                if let Some(worker) = workers.remove(&id) {
                    worker.end();
                }
            }
            ToRelay::Ping(number) => send(&FromRelay::Pong(number)),
        }
    }
    for worker in workers.into_values() {
        worker.end();
    }
}

/// If the link is gone, its input ends too.
fn send(message: &FromRelay) {
    let _ = frame::write(&mut io::stdout().lock(), message);
}

/// One worker, and the thread that waits for its replies.
struct Relayed {
    requests: Sender<Request>,
    cancel: Cancel,
    thread: JoinHandle<()>,
}

impl Relayed {
    fn start(id: WorkerId) -> Self {
        let ((requests, waiting), cancel) = (unbounded(), Cancel::default());
        let its_cancel = cancel.clone();
        let thread = thread::spawn(move || match pass_on(id, &waiting, &its_cancel) {
            Ok(()) | Err(Disconnect::Stopped(Stop::Cancelled)) => {}
            Err(Disconnect::Stopped(Stop::Died { status, said })) => {
                send(&FromRelay::Died { worker: id, status: status.into_raw(), said });
            }
            Err(other) => send(&FromRelay::Failed(other.to_string())),
        });
        Self { requests, cancel, thread }
    }

    /// It waits, so that the GPU is free before the next worker starts.
    fn end(self) {
        self.cancel.cancel();
        drop(self.requests);
        let _ = self.thread.join();
    }
}

/// The deadlines are kept at the other end, which ends a worker that is late.
fn pass_on(id: WorkerId, requests: &Receiver<Request>, cancel: &Cancel) -> Result<(), Disconnect> {
    let mut worker = channel::start_worker(FAR_ROLE)?;
    send(&FromRelay::Reply(id, worker.receive(Duration::MAX, cancel)?));
    for request in requests {
        worker.send(&request, Duration::MAX, cancel)?;
        send(&FromRelay::Reply(id, worker.receive(Duration::MAX, cancel)?));
    }
    Ok(())
}
