//! The real terminal: taking it over, giving it back, and waiting on it without polling.

use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crossterm::event::{self, Event};
use crossterm::{clipboard, cursor, execute, terminal};
use ratatui::backend::CrosstermBackend;

use crate::support::diagnostic::{Error, Result};
use crate::support::files;
use crate::support::process::shutdown;

/// This asks for clicks and the wheel, in the encoding with no limit on columns. Movement would wake us all the time.
const MOUSE_ON: &str = "\x1b[?1000h\x1b[?1006h";

static TAKEN: AtomicBool = AtomicBool::new(false);

pub struct Terminal {
    pub screen: ratatui::Terminal<CrosstermBackend<io::BufWriter<io::Stdout>>>,
    mouse: bool,
    wake_reader: UnixStream,
    /// crossterm may hold more events than a hurried look has found, where `poll` cannot see them.
    look_again: bool,
}

/// Ends the terminal's wait, from any thread.
#[derive(Clone)]
pub struct Waker(Arc<UnixStream>);

impl Waker {
    pub fn wake(&self) {
        // A full socket will wake it anyway.
        let _ = (&*self.0).write(&[0]);
    }
}

impl Terminal {
    pub fn open(mouse: bool) -> io::Result<(Self, Waker)> {
        shutdown::at_exit(give_back_for_good);
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            give_back_for_good();
            report(panic);
            shutdown::clean_up();
            std::process::exit(101);
        }));
        let (wake_reader, wake_writer) = UnixStream::pair()?;
        wake_reader.set_nonblocking(true).and(wake_writer.set_nonblocking(true))?;
        // crossterm must know of a resize before we wake for it, so it registers first.
        event::poll(Duration::from_micros(1))?;
        signal_hook::low_level::pipe::register(libc::SIGWINCH, wake_writer.try_clone()?)?;
        let screen =
            ratatui::Terminal::new(CrosstermBackend::new(io::BufWriter::with_capacity(1 << 16, io::stdout())))?;
        let mut this = Self { screen, mouse, wake_reader, look_again: false };
        this.take()?;
        Ok((this, Waker(wake_writer.into())))
    }

    fn take(&mut self) -> io::Result<()> {
        TAKEN.store(true, Ordering::SeqCst);
        terminal::enable_raw_mode()?;
        execute!(io::stdout(), terminal::EnterAlternateScreen, event::EnableBracketedPaste)?;
        write!(io::stdout(), "{}", if self.mouse { MOUSE_ON } else { "" })?;
        self.repaint()
    }

    /// Makes the next frame draw everything. `clear` would ask for the cursor's place, and wait for the answer.
    pub fn repaint(&mut self) -> io::Result<()> {
        let size = self.screen.size()?;
        self.screen.resize(size.into())
    }

    /// Sleeps until there is input or a wake-up, or for `at_most`, and gives the events that are ready.
    pub fn wait(&mut self, at_most: Option<Duration>) -> io::Result<Vec<Event>> {
        let mut polled = [libc::STDIN_FILENO, self.wake_reader.as_raw_fd()].map(|fd| libc::pollfd {
            fd,
            events: libc::POLLIN,
            revents: 0,
        });
        let timeout_ms = if self.look_again { 20 } else { at_most.map_or(-1, |time| time.as_millis() as i32) };
        // SAFETY: `polled` holds two entries and outlives the call.
        let is_quiet = unsafe { libc::poll(polled.as_mut_ptr(), 2, timeout_ms) } == 0;
        if polled[0].revents & (libc::POLLHUP | libc::POLLERR | libc::POLLNVAL) != 0 {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        while self.wake_reader.read(&mut [0; 256]).is_ok_and(|n| n > 0) {}
        let mut events = Vec::new();
        // With no time at all, crossterm would not look.
        while event::poll(Duration::from_micros(if is_quiet { 5000 } else { 100 }))? {
            events.push(event::read()?);
        }
        self.look_again = !is_quiet && (self.look_again || !events.is_empty());
        Ok(events)
    }

    pub fn suspend(&mut self) -> io::Result<()> {
        give_back();
        // SAFETY: sends a signal and touches no memory. The whole job stops, as if the terminal had sent it.
        unsafe { libc::kill(0, libc::SIGTSTP) };
        self.take()
    }

    /// Runs the user's editor on a line, and comes back.
    pub fn edit(&mut self, file: &Path, line: u32) -> Result<()> {
        let named =
            ["VISUAL", "EDITOR"].into_iter().find_map(|name| std::env::var(name).ok().filter(|v| !v.trim().is_empty()));
        let words = shlex::split(named.as_deref().unwrap_or("vi")).unwrap_or_default();
        let (program, own) = words.split_first().ok_or_else(|| Error::input("$EDITOR has an open quote; mend it"))?;
        let place = format!("{}:{line}", file.display());
        let at = match files::name(Path::new(program)).as_str() {
            "code" | "codium" | "cursor" => vec!["--goto".into(), place],
            "hx" | "helix" | "subl" | "zed" => vec![place],
            _ => vec![format!("+{line}"), file.display().to_string()],
        };
        let ran = self.lend(|| std::process::Command::new(program).args(own).args(at).status()).map_err(lost)?;
        ran.map(drop).map_err(|e| Error::missing(format!("cannot start {program}: {}; set $EDITOR", files::reason(&e))))
    }

    /// Lets another program have the terminal while `run` waits for it.
    pub fn lend<T>(&mut self, run: impl FnOnce() -> T) -> io::Result<T> {
        give_back();
        let result = shutdown::ignoring_interrupts(run);
        self.take().map(|()| result)
    }

    /// Copies through OSC 52, which works over SSH.
    pub fn copy(&self, text: &str) -> io::Result<()> {
        execute!(io::stdout(), clipboard::CopyToClipboard::to_clipboard_from(text))
    }
}

pub fn give_back() {
    if TAKEN.swap(false, Ordering::SeqCst) {
        let _ = execute!(
            io::stdout(),
            event::DisableMouseCapture,
            event::DisableBracketedPaste,
            terminal::LeaveAlternateScreen,
            cursor::Show
        );
        let _ = terminal::disable_raw_mode();
    }
}

/// After a signal or a panic the drawing thread still runs, and one more frame would hide the cursor again.
fn give_back_for_good() {
    if TAKEN.load(Ordering::SeqCst) {
        std::mem::forget(io::stdout().lock());
        give_back();
    }
}

pub fn lost(error: io::Error) -> Error {
    Error::failed(format!("the terminal is gone: {}", files::reason(&error)))
}
