//! One child in a process group of its own, under limits, killed with all its descendants when dropped.

use std::io::{self, PipeWriter};
use std::os::fd::RawFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use super::{Cancel, lifeline, shutdown};
use crate::support::diagnostic::{Cause, Diagnostic, Error};
use crate::support::files;

/// How often a wait looks at its cancel flag.
pub(super) const POLL: Duration = Duration::from_millis(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub time: Duration,
    pub memory_mb: Option<u64>,
}

impl Limits {
    pub const fn seconds(seconds: u64) -> Self {
        Self { time: Duration::from_secs(seconds), memory_mb: None }
    }
}

/// Why a child gave no answer.
#[derive(Debug)]
pub enum Stop {
    Cancelled,
    TimedOut(Duration),
    /// It ended by itself; `said` is the end of its standard error.
    Died {
        status: ExitStatus,
        said: String,
    },
    Unstartable(io::Error),
}

impl Stop {
    /// The error for a compiler called `tool` that ran under `limits`.
    pub fn into_error(self, tool: &str, limits: Limits) -> Error {
        let failed = |code, message| Error::new(Cause::Failed, Diagnostic::error(message).with_code(code));
        match self {
            Self::Cancelled => Error::cancelled(),
            Self::TimedOut(time) => failed(
                "timeout",
                format!("{tool} was stopped at the time limit of {} s; --timeout raises it", time.as_secs_f64()),
            ),
            Self::Unstartable(e) => Error::missing(format!("cannot start {tool}: {}", files::reason(&e))),
            Self::Died { status, said } => {
                let causes = match limits.memory_mb {
                    Some(mb) if status.signal() != Some(libc::SIGKILL) => format!(
                        "; the usual causes are very deep nesting, or a macro or template that expands past the \
                         memory limit of {mb} MB (WARPDIAL_MAX_MEMORY_MB raises it)"
                    ),
                    _ => "; try again".into(),
                };
                let mut error = failed("crash", format!("{tool} ended without an answer ({status}){causes}"));
                error.diagnostics[0].context = said.lines().map(str::to_owned).collect();
                error
            }
        }
    }
}

pub(super) struct Group {
    pub child: Child,
    ended: Option<ExitStatus>,
    _lifeline: PipeWriter,
}

impl Group {
    pub fn spawn(command: &mut Command, memory_mb: Option<u64>) -> io::Result<Self> {
        let set_up = move || {
            let limit = |bytes| libc::rlimit { rlim_cur: bytes, rlim_max: bytes };
            // SAFETY: plain system calls on values that live through each call. A limit that is refused
            // is one that the user has already set lower.
            unsafe {
                libc::setrlimit(libc::RLIMIT_CORE, &limit(0));
                if let Some(mb) = memory_mb {
                    // Not RLIMIT_AS: NVIDIA's libraries reserve far more address space than they use.
                    libc::setrlimit(libc::RLIMIT_DATA, &limit(mb << 20));
                }
            }
            Ok(())
        };
        // SAFETY: `set_up` neither allocates nor locks, so it may run between fork and exec.
        unsafe { command.pre_exec(set_up) };
        let lifeline = lifeline::attach(command)?;
        Ok(Self { child: shutdown::adopt(|| command.spawn())?, ended: None, _lifeline: lifeline })
    }

    /// The status of a child that has closed its streams.
    pub fn wait(&mut self, deadline: &Deadline) -> Result<ExitStatus, Stop> {
        let mut pause = Duration::from_micros(50);
        while self.ended.is_none() && !has_state(self.child.id(), libc::WEXITED) {
            deadline.check()?;
            std::thread::sleep(pause);
            pause = (pause * 2).min(POLL);
        }
        shutdown::halt_if_ending();
        Ok(self.end())
    }

    fn end(&mut self) -> ExitStatus {
        *self.ended.get_or_insert_with(|| {
            shutdown::kill_group(self.child.id());
            self.child.wait().unwrap_or(ExitStatus::from_raw(libc::SIGKILL))
        })
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.end();
    }
}

/// Has the kernel send the child SIGTERM when the *thread* that starts it ends.
pub fn terminate_with_this_thread(command: &mut Command) {
    let tie = || {
        // SAFETY: it is a plain system call.
        unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGTERM) };
        Ok(())
    };
    // SAFETY: between fork and exec, `tie` allocates nothing and takes no lock.
    unsafe { command.pre_exec(tie) };
}

/// Whether a child has exited or is stopped, as `state` asks. It stays unreaped, so that its group's number cannot be
/// reused before that is signalled.
pub(super) fn has_state(id: u32, state: libc::c_int) -> bool {
    // SAFETY: zeroes are a valid `siginfo_t`, and `waitid` only writes to it.
    unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        if libc::waitid(libc::P_PID, id, &mut info, state | libc::WNOHANG | libc::WNOWAIT) != 0 {
            return state == libc::WEXITED;
        }
        info.si_pid() != 0
    }
}

pub(super) struct Deadline<'a> {
    started: Instant,
    allowed: Duration,
    cancel: &'a Cancel,
}

impl<'a> Deadline<'a> {
    pub fn new(allowed: Duration, cancel: &'a Cancel) -> Self {
        Self { started: Instant::now(), allowed, cancel }
    }

    pub fn check(&self) -> Result<(), Stop> {
        if self.cancel.is_cancelled() {
            Err(Stop::Cancelled)
        } else if self.started.elapsed() > self.allowed {
            Err(Stop::TimedOut(self.allowed))
        } else {
            Ok(())
        }
    }

    /// Waits until one of `fds` can be read or has closed, and says which. Negative ones are passed over.
    pub fn readable<const N: usize>(&self, fds: [RawFd; N]) -> Result<[bool; N], Stop> {
        let mut polled = fds.map(|fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 });
        loop {
            self.check()?;
            // SAFETY: `polled` holds N entries and outlives the call.
            if unsafe { libc::poll(polled.as_mut_ptr(), N as libc::nfds_t, POLL.as_millis() as i32) } > 0 {
                return Ok(polled.map(|p| p.revents != 0));
            }
        }
    }
}

/// The last few lines of a child's output.
pub(super) fn tail(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(2000)..]).into_owned();
    let lines: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).collect();
    lines[lines.len().saturating_sub(5)..].join("\n")
}
