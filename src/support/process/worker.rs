//! A child that runs this same program and exchanges typed messages with it.
//!
//! Messages travel over a socket that is the child's standard input, so whatever NVIDIA's libraries
//! or a kernel's `printf` write cannot corrupt them.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::child::{Deadline, Group, POLL, tail};
use super::{Cancel, Stop};
use crate::support::own_program;

/// The first argument of a worker. Its role comes second.
pub const WORKER_ARGUMENT: &str = "__worker";

/// The parent's end. Dropping it kills the child and everything that the child started.
pub struct Worker {
    group: Group,
    socket: UnixStream,
    stderr: File,
}

impl Worker {
    /// Starts a worker for `role`. `set_up` may change its environment and folder.
    pub fn spawn(role: &str, memory_mb: Option<u64>, set_up: impl FnOnce(&mut Command)) -> Result<Self, Stop> {
        let spawn = || -> io::Result<Self> {
            let (socket, theirs) = UnixStream::pair()?;
            let stderr = memory_file()?;
            let mut command = Command::new(own_program::PATH);
            command.arg0("warpdial").args([WORKER_ARGUMENT, role]);
            command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(stderr.try_clone()?);
            set_up(&mut command);
            Ok(Self { group: Group::spawn(&mut command, memory_mb)?, socket, stderr })
        };
        spawn().map_err(Stop::Unstartable)
    }

    #[cfg(test)]
    pub fn id(&self) -> u32 {
        self.group.child.id()
    }

    /// A worker that has died is reported by the next [`Self::receive`].
    pub fn send(&mut self, message: &impl Serialize) {
        let _ = write_message(&self.socket, message);
    }

    /// Like [`Self::send`], for a message that may be too large for a stuck worker's socket to hold. After any [`Stop`]
    /// the worker is of no further use.
    pub fn send_within(&mut self, message: &impl Serialize, within: Duration, cancel: &Cancel) -> Result<(), Stop> {
        let mut socket = TimedSocket { socket: &self.socket, deadline: Deadline::new(within, cancel), stop: None };
        let _ = self.socket.set_write_timeout(Some(POLL));
        let _ = write_message(&mut socket, message);
        let _ = self.socket.set_write_timeout(None);
        socket.stop.map_or(Ok(()), Err)
    }

    /// The next message. After any [`Stop`] the worker is of no further use.
    pub fn receive<T: DeserializeOwned>(&mut self, within: Duration, cancel: &Cancel) -> Result<T, Stop> {
        let (started, deadline) = (Instant::now(), Deadline::new(within, cancel));
        deadline.readable([self.socket.as_raw_fd()])?;
        // Cancelling never cuts a message in two, so the stream stays in step for a caller that goes on.
        let never = Cancel::default();
        let time_left = Deadline::new(within.saturating_sub(started.elapsed()), &never);
        let mut socket = TimedSocket { socket: &self.socket, deadline: time_left, stop: None };
        if let Ok(message) = read_message(&mut socket) {
            return Ok(message);
        }
        if socket.stop.is_some() {
            return Err(Stop::TimedOut(within));
        }
        let _ = self.socket.shutdown(std::net::Shutdown::Both);
        let status = self.group.wait(&deadline)?;
        let mut said = Vec::new();
        let _ = self.stderr.rewind().and_then(|()| self.stderr.read_to_end(&mut said));
        Err(Stop::Died { status, said: tail(&said) })
    }
}

/// A socket whose reads and writes fail once the deadline has passed.
struct TimedSocket<'a> {
    socket: &'a UnixStream,
    deadline: Deadline<'a>,
    stop: Option<Stop>,
}

impl TimedSocket<'_> {
    fn stopped(&mut self, stop: Stop) -> io::Error {
        self.stop = Some(stop);
        io::ErrorKind::TimedOut.into()
    }
}

impl Read for TimedSocket<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.deadline.readable([self.socket.as_raw_fd()]).map_err(|stop| self.stopped(stop))?;
        self.socket.read(bytes)
    }
}

impl Write for TimedSocket<'_> {
    /// The socket must have a short write timeout, at each end of which the deadline is looked at.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        loop {
            self.deadline.check().map_err(|stop| self.stopped(stop))?;
            match self.socket.write(bytes) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                written => return written,
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The worker's end.
pub struct Link(UnixStream);

impl Link {
    /// Also arranges that the worker's process group ends as soon as the parent shuts the socket, however busy it is.
    pub fn open() -> io::Result<Self> {
        let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
        // Run by hand, a worker has no socket, and must not end the group of whoever ran it.
        socket.local_addr()?;
        // SAFETY: the name is a C string within the kernel's 16 bytes.
        unsafe { libc::prctl(libc::PR_SET_NAME, c"warpdial".as_ptr()) };
        std::thread::spawn(|| {
            let mut parent = libc::pollfd { fd: libc::STDIN_FILENO, events: libc::POLLRDHUP, revents: 0 };
            // SAFETY: `parent` outlives each call, and the group named by our own id is ours.
            unsafe {
                while libc::poll(&mut parent, 1, -1) < 1 {}
                libc::killpg(libc::getpid(), libc::SIGKILL);
            }
        });
        Ok(Self(socket))
    }

    pub fn try_clone(&self) -> io::Result<Self> {
        self.0.try_clone().map(Self)
    }

    /// The next message, or `None` once the parent has gone.
    pub fn receive<T: DeserializeOwned>(&self) -> Option<T> {
        read_message(&self.0).ok()
    }

    /// A parent that has gone is reported by the next [`Self::receive`].
    pub fn send(&self, message: &impl Serialize) {
        let _ = write_message(&self.0, message);
    }
}

impl AsRawFd for Link {
    fn as_raw_fd(&self) -> std::os::fd::RawFd {
        self.0.as_raw_fd()
    }
}

fn write_message(mut socket: impl Write, message: &impl Serialize) -> io::Result<()> {
    let body = rmp_serde::to_vec_named(message).map_err(io::Error::other)?;
    socket.write_all(&[&(body.len() as u64).to_le_bytes()[..], &body].concat())
}

fn read_message<T: DeserializeOwned>(mut socket: impl Read) -> io::Result<T> {
    let mut length = [0; 8];
    socket.read_exact(&mut length)?;
    let mut body = Vec::new();
    socket.take(u64::from_le_bytes(length)).read_to_end(&mut body)?;
    rmp_serde::from_slice(&body).map_err(io::Error::other)
}

/// Ends a worker without running the exit handlers of NVIDIA's libraries, which take time and can hang.
pub fn exit_worker(status: i32) -> ! {
    // SAFETY: the call ends the process, and touches none of its memory.
    unsafe { libc::_exit(status) }
}

/// A file that needs no disk and leaves nothing behind.
pub fn memory_file() -> io::Result<File> {
    // SAFETY: the name is a C string, and a descriptor that the call returns is ours alone.
    unsafe {
        match libc::memfd_create(c"warpdial".as_ptr(), libc::MFD_CLOEXEC) {
            ..0 => Err(io::Error::last_os_error()),
            fd => Ok(File::from_raw_fd(fd)),
        }
    }
}

/// In unit tests "this program" is the test binary, whose `main` is not ours, so workers enter before it.
#[cfg(test)]
#[used]
// SAFETY: the loader calls each entry of this section once, after the standard library has seen the arguments.
#[unsafe(link_section = ".init_array")]
static SERVE_IN_TESTS: extern "C" fn() = {
    extern "C" fn enter() {
        crate::cli::worker::serve_if_asked();
    }
    enter
};

#[cfg(test)]
mod tests {
    use super::*;

    const BRIEF: Duration = Duration::from_millis(20);

    /// A worker that neither reads nor writes, and the far end of its socket.
    fn stuck_worker() -> (Worker, UnixStream) {
        let (socket, far_end) = UnixStream::pair().unwrap();
        let group = Group::spawn(Command::new("sleep").arg("600"), None).unwrap();
        (Worker { group, socket, stderr: memory_file().unwrap() }, far_end)
    }

    #[test]
    fn half_a_message_runs_into_the_deadline() {
        let (mut worker, mut far_end) = stuck_worker();
        far_end.write_all(&[&100_u64.to_le_bytes()[..], b"only the start"].concat()).unwrap();
        assert!(matches!(worker.receive::<String>(BRIEF, &Cancel::default()), Err(Stop::TimedOut(BRIEF))));
    }

    #[test]
    fn a_large_message_that_is_never_read_runs_into_the_deadline() {
        let (mut worker, _far_end) = stuck_worker();
        let sent = worker.send_within(&"x".repeat(32 << 20), BRIEF, &Cancel::default());
        assert!(matches!(sent, Err(Stop::TimedOut(BRIEF))));
    }
}
