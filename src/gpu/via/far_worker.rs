//! The channel to one worker at the far end of a link.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;

use super::frame::{ToRelay, WorkerId};
use super::link::{Delivery, Link, POLL};
use crate::gpu::channel::{Channel, Disconnect};
use crate::gpu::protocol::{Reply, Request};
use crate::support::process::{Cancel, Stop};

pub struct FarWorker {
    link: Arc<Link>,
    id: WorkerId,
    replies: Receiver<Delivery>,
}

impl FarWorker {
    pub fn start(link: &Arc<Link>) -> Self {
        let (id, replies) = link.start_worker();
        Self { link: link.clone(), id, replies }
    }
}

impl Channel for FarWorker {
    fn send(&mut self, request: &Request, _: Duration, _: &Cancel) -> Result<(), Disconnect> {
        self.link.send(&ToRelay::Ask(self.id, request));
        Ok(())
    }

    fn receive(&mut self, within: Duration, cancel: &Cancel) -> Result<Reply, Disconnect> {
        let started = Instant::now();
        loop {
            if cancel.is_cancelled() {
                return Err(Stop::Cancelled.into());
            }
            if let Some(failure) = self.link.failure() {
                return Err(Disconnect::Link(failure));
            }
            if let Ok(delivery) = self.replies.recv_timeout(POLL) {
                return delivery;
            }
            if started.elapsed() > within {
                return Err(Stop::TimedOut(within).into());
            }
        }
    }
}

impl Drop for FarWorker {
    fn drop(&mut self) {
        self.link.end_worker(self.id);
    }
}
