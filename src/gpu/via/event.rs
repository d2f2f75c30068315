//! What a link tells the user while it is set up and used.

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::login::Login;
use crate::support::diagnostic::Error;
use crate::support::sync::lock;

/// Less than this crosses without a word.
const NOTABLE_BYTES: u64 = 4 << 20;
const TRANSFER_REPORT_PERIOD: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub enum LinkEvent {
    /// The command has printed this line: a banner, or that its job is in a queue.
    Said(String),
    /// The command has not got through after this long. This comes every second, from 0 on.
    Waiting(Duration),
    /// The command asks for something on the terminal, and stands still until it gets that.
    WantsTerminal(Login),
    Sending(Transfer),
    Up,
    /// This comes every second while the link is up.
    RoundTrip(Duration),
    Down(Error),
}

/// It gets each link's command with the event, on any thread.
type Listener = Arc<dyn Fn(&str, LinkEvent) + Send + Sync>;

static LISTENER: Mutex<Option<Listener>> = Mutex::new(None);

/// Whoever has the screen listens, in place of the one before.
pub fn listen(listener: impl Fn(&str, LinkEvent) + Send + Sync + 'static) {
    *lock(&LISTENER) = Some(Arc::new(listener));
}

pub(super) fn tell(command: &str, event: LinkEvent) {
    let listener = lock(&LISTENER).clone();
    if let Some(listener) = listener {
        listener(command, event);
    }
}

/// A file on its way across.
#[derive(Clone)]
pub struct Transfer {
    name: String,
    bytes: u64,
    sent: u64,
    started: Instant,
    reported: Option<Instant>,
}

impl Transfer {
    pub fn new(name: String, bytes: u64) -> Self {
        Self { name, bytes, sent: 0, started: Instant::now(), reported: None }
    }

    /// Notes that `sent` bytes are across, and tells of that at the start and then every few seconds.
    pub(super) fn advance(&mut self, command: &str, sent: u64) {
        self.sent = sent;
        if self.bytes >= NOTABLE_BYTES && self.reported.is_none_or(|last| last.elapsed() >= TRANSFER_REPORT_PERIOD) {
            self.reported = Some(Instant::now());
            tell(command, LinkEvent::Sending(self.clone()));
        }
    }
}

/// Gives `sending x.npy (40 MB)`, and later `sending x.npy: 12 of 40 MB at 1.5 MB/s`.
impl fmt::Display for Transfer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, [sent, all]) = (&self.name, [self.sent, self.bytes].map(|bytes| bytes as f64 / 1e6));
        if self.sent == 0 {
            return write!(f, "sending {name} ({all:.0} MB)");
        }
        let rate = sent / self.started.elapsed().as_secs_f64();
        write!(f, "sending {name}: {sent:.0} of {all:.0} MB at {rate:.2} MB/s")
    }
}
