//! The socket to warpdial. Once it has failed, nothing more is sent.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::wire::{self, Event, Setup, Wire};
use crate::{lock, modules};

pub struct Link {
    process: u32,
    is_open: AtomicBool,
    socket: Mutex<(BufReader<UnixStream>, BufWriter<Sender>)>,
}

/// Writes without raising `SIGPIPE`, which would end the program when warpdial has gone.
struct Sender(RawFd);

unsafe extern "C" {
    fn send(socket: c_int, bytes: *const c_void, count: usize, flags: c_int) -> isize;
}

impl Write for Sender {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        const NO_SIGNAL: c_int = 0x4000;
        // SAFETY: the call reads only `bytes`.
        let sent = unsafe { send(self.0, bytes.as_ptr().cast(), bytes.len(), NO_SIGNAL) };
        sent.try_into().map_err(|_| io::Error::last_os_error())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Link {
    pub fn connect() -> Option<(Self, Setup)> {
        let folder = File::open(std::env::var_os(wire::FOLDER_VARIABLE)?).ok()?;
        let stream = UnixStream::connect(wire::socket_in(&folder)).ok()?;
        let sender = BufWriter::new(Sender(stream.as_raw_fd()));
        let process = std::process::id();
        let link = Self { process, is_open: true.into(), socket: (BufReader::new(stream), sender).into() };
        let setup = link.converse(&Event::Hello { process }, |from, _| Setup::take(from))?;
        Some((link, setup))
    }

    pub fn is_of_this_process(&self) -> bool {
        self.process == std::process::id()
    }

    pub fn is_open(&self) -> bool {
        self.is_open.load(Ordering::Relaxed)
    }

    pub fn close(&self) {
        self.is_open.store(false, Ordering::Relaxed);
    }

    pub fn tell(&self, event: &Event) {
        self.converse(event, |_, _| Ok(()));
    }

    /// Sends the news of modules and then `event`, and has the socket to itself for what follows.
    pub fn converse<T>(
        &self,
        event: &Event,
        rest: impl FnOnce(&mut dyn Read, &mut dyn Write) -> io::Result<T>,
    ) -> Option<T> {
        let (from, to) = &mut *lock(&self.socket);
        let news = modules::take_news();
        if !self.is_open() {
            return None;
        }
        let result = news.iter().chain([event]).try_for_each(|event| event.send(to)).and_then(|()| rest(from, to));
        if result.is_err() {
            self.close();
        }
        result.ok()
    }
}
