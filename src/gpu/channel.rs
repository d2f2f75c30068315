//! The way to one worker: the handshake, and requests that each have a deadline.

use std::fmt;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::time::Duration;

use super::protocol::{Reply, Request, VERSION};
use super::stubs;
use crate::support::diagnostic::Error;
use crate::support::files;
use crate::support::process::{Cancel, Stop, Worker};

/// Carries messages to a worker and back, in order. Dropping it ends the worker.
pub trait Channel: Send {
    /// A worker that has died is reported by the next [`Self::receive`].
    fn send(&mut self, request: &Request, within: Duration, cancel: &Cancel) -> Result<(), Disconnect>;
    fn receive(&mut self, within: Duration, cancel: &Cancel) -> Result<Reply, Disconnect>;
}

impl Channel for Worker {
    fn send(&mut self, request: &Request, within: Duration, cancel: &Cancel) -> Result<(), Disconnect> {
        Ok(self.send_within(request, within, cancel)?)
    }

    fn receive(&mut self, within: Duration, cancel: &Cancel) -> Result<Reply, Disconnect> {
        Ok(Worker::receive(self, within, cancel)?)
    }
}

/// Starts a worker on this machine.
pub fn start_worker(role: &str) -> Result<Box<dyn Channel>, Stop> {
    let set_up = |command: &mut Command| {
        // A launch that blocks would wait behind its own gate for ever.
        command.env_remove("CUDA_LAUNCH_BLOCKING");
        // One stream needs one connection, and the seven others would take half the time that making the context does.
        command.env("CUDA_DEVICE_MAX_CONNECTIONS", "1");
        if let Some(path) = stubs::library_path_without_stubs() {
            command.env(stubs::LIBRARY_PATH, path);
        }
    };
    Ok(Box::new(Worker::spawn(role, None, set_up)?))
}

/// Why a worker gave no reply. It is then of no further use.
#[derive(Debug)]
pub enum Disconnect {
    Stopped(Stop),
    OtherVersion(u32),
    /// It sent a message that the protocol does not allow at that point.
    OutOfTurn,
    /// The command that it lies behind has failed, which is no fault of the worker's or its kernel's.
    Link(Error),
}

impl Disconnect {
    /// Whether someone else has ended the worker. No kernel can send these signals.
    pub fn is_kill(&self) -> bool {
        let Self::Stopped(Stop::Died { status, .. }) = self else { return false };
        matches!(status.signal(), Some(libc::SIGKILL | libc::SIGTERM))
    }
}

impl From<Stop> for Disconnect {
    fn from(stop: Stop) -> Self {
        Self::Stopped(stop)
    }
}

impl fmt::Display for Disconnect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stopped(Stop::Cancelled) => write!(f, "interrupted"),
            Self::Stopped(Stop::TimedOut(time)) => write!(f, "the driver gave no answer in {} s", time.as_secs()),
            Self::Stopped(Stop::Died { status, said }) => {
                f.write_str(format!("the GPU process ended ({status}) {said}").trim_end())
            }
            Self::Stopped(Stop::Unstartable(error)) => {
                write!(f, "no process could be started: {}", files::reason(error))
            }
            Self::OtherVersion(version) => write!(
                f,
                "the GPU process speaks version {version} of warpdial's protocol, and this program version {VERSION}; \
                 run the same release of warpdial at both ends"
            ),
            Self::OutOfTurn => write!(f, "the GPU process does not follow warpdial's protocol"),
            Self::Link(error) => error.fmt(f),
        }
    }
}

/// A channel whose worker is known to speak this version before any of its replies is believed.
pub struct Connection {
    channel: Box<dyn Channel>,
    greeted: bool,
}

impl Connection {
    pub fn new(channel: Box<dyn Channel>) -> Self {
        Self { channel, greeted: false }
    }

    pub fn ask(&mut self, request: &Request, within: Duration, cancel: &Cancel) -> Result<Reply, Disconnect> {
        self.send(request, within, cancel)?;
        self.receive(within, cancel)
    }

    /// The first request does not wait for the greeting, so the worker starts on it while this process goes on.
    pub fn send(&mut self, request: &Request, within: Duration, cancel: &Cancel) -> Result<(), Disconnect> {
        self.channel.send(request, within, cancel)
    }

    pub fn receive(&mut self, within: Duration, cancel: &Cancel) -> Result<Reply, Disconnect> {
        if !self.greeted {
            match self.channel.receive(within, cancel)? {
                Reply::Hello { version: VERSION } => self.greeted = true,
                Reply::Hello { version } => return Err(Disconnect::OtherVersion(version)),
                _ => return Err(Disconnect::OutOfTurn),
            }
        }
        self.channel.receive(within, cancel)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gpu::ROLE;

    const PATIENCE: Duration = Duration::from_secs(60);

    #[test]
    fn the_greeting_keeps_its_bytes() {
        let bytes = rmp_serde::to_vec_named(&Reply::Hello { version: 7 }).unwrap();
        assert_eq!(bytes, b"\x81\xa5Hello\x81\xa7version\x07");
    }

    #[test]
    fn a_real_worker_greets_and_refuses_work_before_it_has_a_context() {
        let mut connection = Connection::new(start_worker(ROLE).unwrap());
        let reply = connection.ask(&Request::CopyRate, PATIENCE, &Cancel::default()).unwrap();
        assert!(matches!(reply, Reply::Failed(failure) if failure.message == "no context is open"));
    }

    #[test]
    fn a_worker_that_dies_is_reported_with_its_status() {
        let mut connection = Connection::new(Box::new(Worker::spawn("no such role", None, |_| {}).unwrap()));
        let disconnect = connection.ask(&Request::ListDevices, PATIENCE, &Cancel::default()).unwrap_err();
        assert_eq!(disconnect.to_string(), "the GPU process ended (exit status: 2)");
    }

    #[test]
    fn a_worker_that_is_silent_runs_into_the_deadline() {
        let mut connection = Connection::new(start_worker(ROLE).unwrap());
        connection.ask(&Request::CopyRate, PATIENCE, &Cancel::default()).unwrap();
        let unasked = connection.receive(Duration::from_millis(10), &Cancel::default());
        assert!(matches!(unasked, Err(Disconnect::Stopped(Stop::TimedOut(_)))));
    }
}
