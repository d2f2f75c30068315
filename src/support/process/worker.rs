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
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::child::{Deadline, Group, tail};
use super::{Cancel, Stop};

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
            // This path stays right when the binary is replaced on disk.
            let mut command = Command::new("/proc/self/exe");
            command.arg0("warpdial").args([WORKER_ARGUMENT, role]);
            command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(stderr.try_clone()?);
            set_up(&mut command);
            Ok(Self { group: Group::spawn(&mut command, memory_mb, false)?, socket, stderr })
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

    /// The next message. After any [`Stop`] the worker is of no further use.
    pub fn receive<T: DeserializeOwned>(&mut self, within: Duration, cancel: &Cancel) -> Result<T, Stop> {
        let deadline = Deadline::new(within, cancel);
        deadline.readable([self.socket.as_raw_fd()])?;
        if let Ok(message) = read_message(&self.socket) {
            return Ok(message);
        }
        let _ = self.socket.shutdown(std::net::Shutdown::Both);
        let status = self.group.wait(&deadline)?;
        let mut said = Vec::new();
        let _ = self.stderr.rewind().and_then(|()| self.stderr.read_to_end(&mut said));
        Err(Stop::Died { status, said: tail(&said) })
    }
}

/// The worker's end.
pub struct Link(UnixStream);

impl Link {
    /// Also arranges that the worker's process group ends as soon as the parent does, however busy it is.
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

fn write_message(mut socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let body = rmp_serde::to_vec_named(message).map_err(io::Error::other)?;
    socket.write_all(&[&(body.len() as u64).to_le_bytes()[..], &body].concat())
}

fn read_message<T: DeserializeOwned>(mut socket: &UnixStream) -> io::Result<T> {
    let mut length = [0; 8];
    socket.read_exact(&mut length)?;
    let mut body = Vec::new();
    socket.take(u64::from_le_bytes(length)).read_to_end(&mut body)?;
    rmp_serde::from_slice(&body).map_err(io::Error::other)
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
