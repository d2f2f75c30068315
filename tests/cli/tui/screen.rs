//! The real binary in a pseudo-terminal, and what a terminal would show of it.

use std::io::{Read, Write};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, ExitStatus, MasterPty, PtySize, native_pty_system};

use super::picture::picture;
use crate::harness::{Sandbox, binary, expected};

/// Only so that a failing test ends.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// How long a screen must stand still before `UPDATE_EXPECT=1` records it.
const STILL: Duration = Duration::from_secs(3);

pub const DOWN: &str = "\x1b[B";
pub const RIGHT: &str = "\x1b[C";

struct Seen {
    parser: vt100::Parser,
    bytes: Vec<u8>,
}

pub struct Screen {
    child: Box<dyn Child + Send + Sync>,
    master: Box<dyn MasterPty + Send>,
    keys: Box<dyn Write + Send>,
    seen: Arc<Mutex<Seen>>,
}

impl Sandbox {
    /// The effect map is off unless the sandbox has a configuration already: it would keep every core busy.
    pub fn tui_command(&self, arguments: &str) -> CommandBuilder {
        if !self.path("../config/config.toml").exists() {
            self.write("../config/config.toml", "effect_map = false");
        }
        let mut command = CommandBuilder::new(binary());
        command.args(shlex::split(arguments).unwrap());
        command.cwd(self.path(""));
        self.environment().iter().for_each(|(name, value)| command.env(name, value));
        ["NO_COLOR", "COLORTERM", "VISUAL"].iter().for_each(|name| command.env_remove(name));
        command.env("TERM", "xterm-256color");
        command
    }

    pub fn tui(&self, arguments: &str) -> Screen {
        Screen::start(self.tui_command(arguments), 160, 44)
    }
}

impl Screen {
    /// Returns once the first frame is there.
    pub fn start(command: CommandBuilder, cols: u16, rows: u16) -> Self {
        let pty = native_pty_system().openpty(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        let child = pty.slave.spawn_command(command).unwrap();
        let seen = Arc::new(Mutex::new(Seen { parser: vt100::Parser::new(size(rows), size(cols), 0), bytes: vec![] }));
        let (mut output, shared) = (pty.master.try_clone_reader().unwrap(), seen.clone());
        std::thread::spawn(move || {
            let mut chunk = [0; 1 << 16];
            while let Ok(n @ 1..) = output.read(&mut chunk) {
                let mut seen = shared.lock().unwrap();
                seen.parser.process(&chunk[..n]);
                seen.bytes.extend(&chunk[..n]);
            }
        });
        let screen = Self { child, keys: pty.master.take_writer().unwrap(), master: pty.master, seen };
        screen.until("a first frame", |screen| !screen.text().trim().is_empty());
        screen
    }

    pub fn look<T>(&self, at: impl FnOnce(&vt100::Screen) -> T) -> T {
        at(self.seen.lock().unwrap().parser.screen())
    }

    pub fn text(&self) -> String {
        self.look(|screen| screen.rows(0, screen.size().1.get()).collect::<Vec<_>>().join("\n"))
    }

    /// Everything that the program has written.
    pub fn bytes(&self) -> String {
        String::from_utf8_lossy(&self.seen.lock().unwrap().bytes).into()
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.keys.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Clicks the first place that shows `text`.
    pub fn click(&mut self, text: &str) -> &mut Self {
        let screen = self.sees(text).text();
        let (row, line) = screen.lines().enumerate().find(|(_, line)| line.contains(text)).unwrap();
        let (column, row) = (line.split(text).next().unwrap().chars().count() + 1, row + 1);
        self.press(&format!("\x1b[<0;{column};{row}M\x1b[<0;{column};{row}m"))
    }

    pub fn resize(&mut self, cols: u16, rows: u16) -> &mut Self {
        self.seen.lock().unwrap().parser.screen_mut().set_size(size(rows), size(cols));
        self.master.resize(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        self
    }

    #[track_caller]
    pub fn until(&self, what: &str, holds: impl Fn(&Self) -> bool) {
        let started = Instant::now();
        while !holds(self) {
            assert!(started.elapsed() < PATIENCE, "waited in vain for {what}:\n{}", self.text());
            std::thread::sleep(Duration::from_millis(2));
        }
    }

    #[track_caller]
    pub fn sees(&mut self, text: &str) -> &mut Self {
        self.until(&format!("`{text}`"), |screen| screen.text().contains(text));
        self
    }

    #[track_caller]
    pub fn sees_no(&mut self, text: &str) -> &mut Self {
        self.until(&format!("`{text}` to go"), |screen| !screen.text().contains(text));
        self
    }

    /// Waits for a line that has these words, in this order.
    #[track_caller]
    pub fn sees_row(&mut self, words: &str) -> &mut Self {
        let has = |line: &str| {
            let mut rest = line.split(|c: char| c.is_whitespace() || "│┃".contains(c));
            words.split(' ').all(|word| rest.any(|seen| seen == word))
        };
        self.until(&format!("a row with `{words}`"), |screen| screen.text().lines().any(has));
        self
    }

    /// Waits until the screen is the one in `tests/expected/screens`, so that a slow machine only takes longer.
    #[track_caller]
    pub fn looks_like(&mut self, name: &str) -> &mut Self {
        let (rows, cols) = self.look(vt100::Screen::size);
        let file = expected(&format!("screens/{cols}x{rows}/{name}.txt"));
        let wanted = std::fs::read_to_string(&file.path).unwrap_or_default();
        let patience = if std::env::var_os("UPDATE_EXPECT").is_some() { STILL } else { PATIENCE };
        let started = Instant::now();
        let mut changed = started;
        let mut shown = self.look(picture);
        while shown != wanted && changed.elapsed() < patience && started.elapsed() < 2 * PATIENCE {
            std::thread::sleep(Duration::from_millis(50));
            let latest = self.look(picture);
            if latest != shown {
                (shown, changed) = (latest, Instant::now());
            }
        }
        file.assert_eq(&shown);
        self
    }

    pub fn id(&self) -> u32 {
        self.child.process_id().unwrap()
    }

    pub fn signal(&mut self, signal: i32) -> &mut Self {
        // SAFETY: sends a signal to our own child, which has not been reaped.
        assert_eq!(unsafe { libc::kill(self.id() as i32, signal) }, 0);
        self
    }

    /// Waits for the end, and checks that the terminal is as it was found.
    #[track_caller]
    pub fn ends(&mut self) -> ExitStatus {
        let started = Instant::now();
        while self.child.try_wait().unwrap().is_none() {
            assert!(started.elapsed() < PATIENCE, "waited in vain for the end:\n{}", self.text());
            std::thread::sleep(Duration::from_millis(2));
        }
        let status = self.child.wait().unwrap();
        let is_plain = |s: &vt100::Screen| {
            !s.alternate_screen()
                && !s.hide_cursor()
                && !s.bracketed_paste()
                && s.mouse_protocol_mode() == Default::default()
        };
        self.until("the terminal to be restored", |screen| screen.look(is_plain));
        assert!(format!("{:?}", self.master.get_termios().unwrap().local_flags).contains("ICANON"));
        status
    }
}

fn size(cells: u16) -> std::num::NonZeroU16 {
    cells.try_into().unwrap()
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
