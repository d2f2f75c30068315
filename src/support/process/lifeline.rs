//! Has the kernel kill a child's whole process group when warpdial ends, even by SIGKILL.
//!
//! `PR_SET_PDEATHSIG` reaches only the child itself, and would leave nvcc's cicc running. But the reader of a pipe can
//! ask for any signal to be sent to a process group when the last writer closes, and the only writer is warpdial.

use std::io::{self, PipeWriter};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::Command;

/// The libc crate lacks it.
const F_SETSIG: libc::c_int = 10;

/// Makes `command` lead a process group of its own, which is killed when the end that is given back is closed.
pub fn attach(command: &mut Command) -> io::Result<PipeWriter> {
    let (reader, writer) = io::pipe()?;
    let arm = move || {
        let reader = reader.as_raw_fd();
        // SAFETY: plain system calls on a descriptor that this closure owns.
        unsafe {
            libc::fcntl(reader, libc::F_SETOWN, -libc::getpid());
            libc::fcntl(reader, F_SETSIG, libc::SIGKILL);
            libc::fcntl(reader, libc::F_SETFL, libc::O_ASYNC);
            // The request lasts only while somebody has this end open, so the child inherits it.
            libc::fcntl(reader, libc::F_SETFD, 0);
        }
        Ok(())
    };
    // SAFETY: `arm` neither allocates nor locks, so it may run between fork and exec.
    unsafe { command.process_group(0).pre_exec(arm) };
    Ok(writer)
}
