//! How each end of a link notices that the other has gone without a word, as when a laptop sleeps.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

/// Each end sends something this often.
pub const BEAT: Duration = Duration::from_secs(1);

/// It counts the beats since a byte last arrived. Those are not seconds on a clock, which would run on while this
/// process is suspended.
#[derive(Clone, Default)]
pub struct Pulse(Arc<AtomicU64>);

impl Pulse {
    /// `stream`, with each byte from it as a sign of life.
    pub fn watch<R: Read>(&self, stream: R) -> Watched<R> {
        Watched { stream, pulse: self.clone() }
    }

    /// Counts one more beat, and gives the number of those that were silent.
    pub fn beat(&self) -> u64 {
        self.0.fetch_add(1, Ordering::Relaxed)
    }
}

pub struct Watched<R> {
    stream: R,
    pulse: Pulse,
}

impl<R: Read> Read for Watched<R> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let length = self.stream.read(bytes)?;
        self.pulse.0.store(0, Ordering::Relaxed);
        Ok(length)
    }
}
