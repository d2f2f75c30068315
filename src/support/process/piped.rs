//! A command of the user's, such as `ssh` or `srun`, that warpdial talks to through its standard streams.
//!
//! Unlike a compiler it is not simply killed, since it must first end what it has started elsewhere.

use std::fs::File;
use std::io;
use std::net::Shutdown;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, ChildStderr, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Once, Weak};
use std::time::{Duration, Instant};

use super::child::{has_state, terminate_with_this_thread};
use super::shutdown;
use crate::support::sync::lock;

/// It gets this long to end at the end of its input, and as long again after SIGTERM.
const GRACE: Duration = Duration::from_secs(3);
const EXIT_POLL: Duration = Duration::from_millis(1);

static RUNNING: Mutex<Vec<Weak<Piped>>> = Mutex::new(Vec::new());
static IS_PROGRAM_ENDING: AtomicBool = AtomicBool::new(false);

pub struct Piped {
    /// This is its process group too.
    id: u32,
    /// There is none once it has been reaped, after which its number may be another's.
    child: Mutex<Option<Child>>,
    pub input: UnixStream,
    /// Whether anything at the far end reads the input, and so notices its end. A job in a queue does not.
    is_heard: AtomicBool,
    /// The terminal while the command has it, and its modes from before. ssh may put back those of the TUI.
    terminal: Mutex<Option<(File, libc::termios)>>,
}

impl Piped {
    /// The command gets SIGTERM when the calling *thread* ends, so that must outlive it.
    pub fn spawn(words: &[String], folder: Option<&Path>) -> io::Result<(Arc<Self>, ChildStdout, ChildStderr)> {
        static END_AT_EXIT: Once = Once::new();
        END_AT_EXIT.call_once(|| shutdown::at_exit(end_all));

        let (input, theirs) = UnixStream::pair()?;
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).stdin(OwnedFd::from(theirs)).stdout(Stdio::piped()).stderr(Stdio::piped());
        if let Some(folder) = folder {
            command.current_dir(folder);
        }
        terminate_with_this_thread(&mut command);
        let mut child = command.process_group(0).spawn()?;
        let (stdout, stderr) = child.stdout.take().zip(child.stderr.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        let piped = Arc::new(Self {
            id: child.id(),
            child: Mutex::new(Some(child)),
            input,
            is_heard: AtomicBool::new(false),
            terminal: Mutex::default(),
        });
        lock(&RUNNING).push(Arc::downgrade(&piped));
        Ok((piped, stdout, stderr))
    }

    /// Whether warpdial is on its way out, and has itself ended these commands.
    pub fn is_program_ending() -> bool {
        IS_PROGRAM_ENDING.load(Ordering::SeqCst)
    }

    pub fn set_heard(&self, is_heard: bool) {
        self.is_heard.store(is_heard, Ordering::SeqCst);
    }

    /// Whether it has been stopped for touching the terminal, as when ssh asks for a password.
    pub fn wants_terminal(&self) -> bool {
        lock(&self.child).is_some() && has_state(self.id, libc::WSTOPPED)
    }

    /// Lets it go on with the terminal. Call this repeatedly: ssh stops itself once more, a moment after a wrapper has.
    pub fn lend_terminal(&self) -> io::Result<()> {
        if lock(&self.child).is_none() {
            return Ok(());
        }
        let mut lent = lock(&self.terminal);
        if lent.is_none() {
            let terminal = File::open("/dev/tty")?;
            // SAFETY: the descriptor is open, zeroes are a valid `termios`, and the calls write only to that.
            let modes = unsafe {
                let (descriptor, mut modes) = (terminal.as_raw_fd(), std::mem::zeroed());
                if libc::tcgetattr(descriptor, &mut modes) != 0
                    || libc::tcsetpgrp(descriptor, self.id as libc::pid_t) != 0
                {
                    return Err(io::Error::last_os_error());
                }
                modes
            };
            *lent = Some((terminal, modes));
        }
        self.signal(libc::SIGCONT);
        Ok(())
    }

    pub fn take_terminal_back(&self) {
        let Some((terminal, modes)) = lock(&self.terminal).take() else { return };
        // SAFETY: the descriptor is open, zeroes are a valid set of signals, and all values outlive the calls.
        unsafe {
            // A process in the background may take the terminal only while it blocks this signal.
            let (mut blocked, mut before) = (std::mem::zeroed(), std::mem::zeroed());
            libc::sigaddset(&mut blocked, libc::SIGTTOU);
            libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut before);
            libc::tcsetpgrp(terminal.as_raw_fd(), libc::getpgrp());
            libc::tcsetattr(terminal.as_raw_fd(), libc::TCSANOW, &modes);
            libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        }
    }

    /// Tells it to end, and does not wait.
    pub fn hang_up(&self) {
        let _ = self.input.shutdown(Shutdown::Both);
        if !self.is_heard.load(Ordering::SeqCst) {
            self.terminate();
        }
    }

    /// Waits for it to end, ever less politely. There is no status if another thread has ended it.
    pub fn end(&self) -> Option<ExitStatus> {
        let _ = self.input.shutdown(Shutdown::Both);
        if !self.exits_within(GRACE) {
            self.terminate();
            self.exits_within(GRACE);
        }
        self.take_terminal_back();
        let mut child = lock(&self.child).take()?;
        // What it has left in the background, such as the master of ssh's shared connections, is the user's.
        let _ = child.kill();
        child.wait().ok()
    }

    fn terminate(&self) {
        self.signal(libc::SIGTERM);
        self.signal(libc::SIGCONT);
    }

    fn signal(&self, signal: libc::c_int) {
        if let Some(child) = &*lock(&self.child) {
            // SAFETY: it sends a signal and touches no memory. The leader is not reaped, so the group is still ours.
            unsafe { libc::killpg(child.id() as libc::pid_t, signal) };
        }
    }

    fn exits_within(&self, time: Duration) -> bool {
        let started = Instant::now();
        while lock(&self.child).is_some() && !has_state(self.id, libc::WEXITED) {
            if started.elapsed() > time {
                return false;
            }
            std::thread::sleep(EXIT_POLL);
        }
        true
    }
}

fn end_all() {
    IS_PROGRAM_ENDING.store(true, Ordering::SeqCst);
    let running: Vec<_> = lock(&RUNNING).iter().filter_map(Weak::upgrade).collect();
    for piped in &running {
        piped.hang_up();
    }
    for piped in &running {
        piped.end();
    }
}
