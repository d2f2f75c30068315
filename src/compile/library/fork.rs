//! The worker that keeps NVRTC stopped after a source's headers, and forks to compile each version of the rest.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::file_hook::{LATE_SUFFIX, Late};
use super::nvrtc::{Call, Done};
use crate::source::dependency::Dependency;
use crate::support::diagnostic::Result;
use crate::support::process::Link;

#[derive(Serialize, Deserialize)]
pub enum Order {
    Compile(ByteBuf),
    Abandon,
}

/// A worker sends one when it has read the headers, and one for each `Order::Compile`.
#[derive(Serialize, Deserialize)]
pub enum Report {
    Waiting {
        headers: Vec<Dependency>,
        memory_mb: u64,
    },
    Compiled(Result<Done>),
    /// NVRTC has started threads, of which a fork would have none, and whose locks it might wait on for ever.
    Threaded,
    /// The fork was abandoned or died.
    Nothing,
}

/// Compiles `head`, which ends by including the rest of the source.
pub fn serve(head: Call, link: &Link) {
    let Ok(own_link) = link.try_clone() else { return };
    let to_waiter = Arc::new(OnceLock::new());
    let pipe = to_waiter.clone();
    let own_threads = threads();
    let text = Box::new(move |headers| {
        if own_threads.is_none() || threads() != own_threads {
            own_link.send(&Report::Threaded);
            exit();
        }
        let Ok((rest, writer)) = wait(&own_link, headers) else { exit() };
        pipe.get_or_init(|| writer);
        rest
    });
    let path = Path::new(&format!("{}{LATE_SUFFIX}", head.name)).into();
    let report = Report::Compiled(head.compile(Some(Late { path, text })));
    // Without a pipe NVRTC gave up within the headers, and the worker just ends.
    if let Some(mut pipe) = to_waiter.get() {
        let _ = pipe.write_all(&rmp_serde::to_vec_named(&report).unwrap_or_default());
    }
}

/// How many threads this process has.
fn threads() -> Option<usize> {
    Some(std::fs::read_dir("/proc/self/task").ok()?.count())
}

fn exit() -> ! {
    // SAFETY: ends the process, as every worker does, without the exit handlers of NVIDIA's libraries.
    unsafe { libc::_exit(0) }
}

/// Returns well only in a fork, with the rest of the source and the pipe for its report.
fn wait(link: &Link, headers: Vec<Dependency>) -> io::Result<(Vec<u8>, File)> {
    // SAFETY: zeroes are a valid `rusage`, which the call only writes to.
    let peak_kb = unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut usage);
        usage.ru_maxrss
    };
    link.send(&Report::Waiting { headers, memory_mb: peak_kb as u64 / 1024 });
    loop {
        let Order::Compile(rest) = link.receive().ok_or(io::ErrorKind::BrokenPipe)? else { continue };
        let (mut reader, writer) = io::pipe()?;
        // SAFETY: NVRTC compiles on this thread and has started none. The only other one waits for the parent's end and holds no lock.
        let fork = match unsafe { libc::fork() } {
            0 => return Ok((rest.into_vec(), OwnedFd::from(writer).into())),
            ..0 => return Err(io::Error::last_os_error()),
            fork => fork,
        };
        drop(writer);
        let mut waits =
            [link.as_raw_fd(), reader.as_raw_fd()].map(|fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 });
        // SAFETY: `waits` holds two entries and outlives the call.
        while unsafe { libc::poll(waits.as_mut_ptr(), 2, -1) } < 1 {}
        let mut report = Vec::new();
        // The only order that can come meanwhile is to abandon it.
        if waits[0].revents == 0 {
            reader.read_to_end(&mut report)?;
        }
        link.send(&rmp_serde::from_slice(&report).unwrap_or(Report::Nothing));
        // SAFETY: the fork is not reaped yet, so the number is still its own.
        unsafe {
            libc::kill(fork, libc::SIGKILL);
            libc::waitpid(fork, std::ptr::null_mut(), 0);
        }
    }
}
