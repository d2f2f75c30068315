//! This end of one run of the user's command: the threads that carry its messages, and how it ends.

use std::collections::{HashMap, VecDeque};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{ChildStderr, ExitStatus};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, unbounded};

use super::event::{self, LinkEvent, Transfer};
use super::frame::{self, FromRelay, Item, ToRelay, WorkerId};
use super::handshake::{self, Break};
use super::login::Login;
use super::pulse::{BEAT, Pulse};
use super::{LINK, PATIENCE_VARIABLE};
use crate::gpu::channel::Disconnect;
use crate::gpu::protocol::{Reply, Request};
use crate::support::diagnostic::{Cause, Diagnostic, Error, Result};
use crate::support::files;
use crate::support::process::{Cancel, Piped, Stop};
use crate::support::sync::lock;

pub(super) const POLL: Duration = Duration::from_millis(2);
pub(super) const START_POLL: Duration = Duration::from_millis(20);
/// An error repeats so many of the command's last lines.
const LAST_LINES: usize = 3;
/// What the command has left in the background may hold its standard error open.
const PATIENCE_WITH_STDERR: Duration = Duration::from_millis(200);

pub(super) type Delivery = Result<Reply, Disconnect>;

/// How a link is made.
#[derive(Clone)]
pub(super) struct Route {
    /// This is the command as the user wrote it.
    pub command: String,
    pub words: Vec<String>,
    /// A command from a file runs in that file's folder.
    pub folder: Option<PathBuf>,
    /// Either end gives the other up after so many seconds of silence.
    pub patience_s: u64,
}

pub struct Link {
    route: Route,
    started: Instant,
    /// A thread writes these frames, so that no sender waits for a slow link.
    outgoing: Sender<Vec<u8>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    piped: Option<Arc<Piped>>,
    /// Whether to run the command once more when it ends.
    restarts: bool,
    /// This is when the far shell has last taken a part of the program, if it has asked for that.
    last_part: Option<Instant>,
    has_been_up: bool,
    /// Why it is down, which it then stays.
    failure: Option<Error>,
    workers: HashMap<WorkerId, Sender<Delivery>>,
    workers_started: WorkerId,
    last_lines: VecDeque<String>,
}

impl Link {
    /// Returns at once.
    pub(super) fn start(route: Route) -> Arc<Self> {
        let (outgoing, frames) = unbounded();
        let link = Arc::new(Self { route, started: Instant::now(), outgoing, state: Mutex::default() });
        let (runner, watcher) = (link.clone(), link.clone());
        thread::spawn(move || runner.run(&frames));
        thread::spawn(move || watcher.watch_start());
        link
    }

    pub(super) fn piped(&self) -> Option<Arc<Piped>> {
        self.state().piped.clone()
    }

    /// Ends the command, which has not got through yet, for it to be run again. It gives the one that ends.
    pub(super) fn restart(&self) -> Option<Arc<Piped>> {
        let piped = self.piped()?;
        if !self.is_starting() {
            return None;
        }
        self.state().restarts = true;
        piped.hang_up();
        Some(piped)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub fn command(&self) -> &str {
        &self.route.command
    }

    pub fn failure(&self) -> Option<Error> {
        self.state().failure.clone()
    }

    pub(super) fn is_starting(&self) -> bool {
        let state = self.state();
        !state.has_been_up && state.failure.is_none()
    }

    /// A job may wait in its queue for hours, so there is no time limit.
    pub(super) fn wait_until_up(&self, cancel: &Cancel) -> Result<()> {
        while self.is_starting() {
            cancel.check()?;
            thread::sleep(POLL);
        }
        self.failure().map_or(Ok(()), Err)
    }

    /// Ends the command, which is no news to the user.
    pub(super) fn close(&self) {
        self.state().failure.get_or_insert_with(Error::cancelled);
        if let Some(piped) = self.piped() {
            piped.hang_up();
        }
    }

    pub fn report_sending(&self, transfer: &mut Transfer, sent: u64) {
        transfer.advance(self.command(), sent);
    }

    pub(super) fn send(&self, message: &ToRelay<&Request>) {
        let _ = self.outgoing.send(frame::encode(message));
    }

    /// Has the relay start a worker, and gives the way by which its replies come.
    pub(super) fn start_worker(&self) -> (WorkerId, Receiver<Delivery>) {
        let (deliveries, replies) = unbounded();
        let mut state = self.state();
        state.workers_started += 1;
        let id = state.workers_started;
        state.workers.insert(id, deliveries);
        self.send(&ToRelay::Start(id));
        (id, replies)
    }

    pub(super) fn end_worker(&self, id: WorkerId) {
        self.state().workers.remove(&id);
        self.send(&ToRelay::End(id));
    }

    fn run(self: Arc<Self>, frames: &Receiver<Vec<u8>>) {
        loop {
            let status = self.run_command(frames);
            if std::mem::take(&mut self.state().restarts) {
                continue;
            }
            // Only the terminal sends it this, while it asks there.
            if status.is_some_and(|status| status.signal() == Some(libc::SIGINT)) && self.is_starting() {
                return self.fail_with(Cause::Cancelled, "the login was interrupted".into());
            }
            return self.fail(&self.explain_end(status));
        }
    }

    fn run_command(self: &Arc<Self>, frames: &Receiver<Vec<u8>>) -> Option<ExitStatus> {
        let Route { command, words, folder, patience_s } = &self.route;
        tracing::info!("{command} {}", handshake::SHELL);
        let (piped, stdout, stderr) =
            match Piped::spawn(&[words, &[handshake::SHELL.into()][..]].concat(), folder.as_deref()) {
                Ok(spawned) => spawned,
                Err(error) => {
                    let why = files::reason(&error);
                    self.fail(&format!("cannot be started: {}: {why}; no shell reads the command", words[0]));
                    return None;
                }
            };
        self.state().piped = Some(piped.clone());
        // It may have been closed before there was anything to end.
        if self.failure().is_some() {
            piped.hang_up();
        }
        let pulse = Pulse::default();
        let mut output = BufReader::new(pulse.watch(stdout));
        let stderr_ended = self.clone().read_lines(stderr);

        let on_line = |line| self.note_line(line);
        let on_part = |transfer: &mut Transfer, sent| {
            self.state().last_part = Some(Instant::now());
            self.report_sending(transfer, sent);
        };
        let ending = match handshake::shake_hands(&mut &piped.input, &mut output, *patience_s, &on_line, &on_part) {
            Ok(()) => {
                self.come_up(&piped, frames.clone(), pulse);
                self.deliver_all(&mut output)
            }
            Err(ending) => ending,
        };
        if let Break::Because(why) = &ending {
            self.fail(why);
        }
        drop(output);
        let status = piped.end();
        let _ = stderr_ended.recv_timeout(PATIENCE_WITH_STDERR);
        status
    }

    /// The channel that this gives closes at the end of the stream.
    fn read_lines(self: Arc<Self>, stderr: ChildStderr) -> Receiver<()> {
        let (is_open, ended) = unbounded();
        thread::spawn(move || {
            let mut stderr = BufReader::new(stderr);
            while let Ok(line) = frame::read_line(&mut stderr) {
                self.note_line(line);
            }
            drop(is_open);
        });
        ended
    }

    fn note_line(&self, line: String) {
        tracing::info!("{}: {line}", self.command());
        let mut state = self.state();
        state.last_lines.push_back(line.clone());
        if state.last_lines.len() > LAST_LINES {
            state.last_lines.pop_front();
        }
        let is_of_interest = state.failure.is_none() && !Piped::is_program_ending();
        drop(state);
        if is_of_interest {
            event::tell(self.command(), LinkEvent::Said(line));
        }
    }

    fn watch_start(self: Arc<Self>) {
        let (mut waited, mut has_asked) = (Duration::ZERO, false);
        // The last parts may lie in buffers on the way for long.
        let patience = Duration::from_secs(self.route.patience_s * 2);
        while self.is_starting() {
            let last_part = self.state().last_part;
            if last_part.is_some_and(|last| last.elapsed() > patience) {
                self.fail(&stalled(patience.as_secs()));
            }
            if last_part.is_none() && self.started.elapsed() >= waited {
                event::tell(self.command(), LinkEvent::Waiting(waited));
                waited += BEAT;
            }
            if !has_asked && self.piped().is_some_and(|piped| piped.wants_terminal()) {
                has_asked = true;
                event::tell(self.command(), LinkEvent::WantsTerminal(Login(self.clone())));
            }
            thread::sleep(START_POLL);
        }
    }

    fn come_up(self: &Arc<Self>, piped: &Arc<Piped>, frames: Receiver<Vec<u8>>, pulse: Pulse) {
        piped.set_heard(true);
        let its_piped = piped.clone();
        thread::spawn(move || frames.iter().try_for_each(|frame| (&its_piped.input).write_all(&frame)));
        let link = self.clone();
        thread::spawn(move || link.keep_pulse(&pulse));

        let mut state = self.state();
        state.has_been_up = true;
        // A banner does not explain what goes wrong later.
        state.last_lines.clear();
        drop(state);
        event::tell(self.command(), LinkEvent::Up);
    }

    fn keep_pulse(&self, pulse: &Pulse) {
        while self.failure().is_none() {
            if pulse.beat() >= self.route.patience_s {
                self.fail(&stalled(self.route.patience_s));
            }
            self.send(&ToRelay::Ping(self.started.elapsed().as_micros() as u64));
            thread::sleep(BEAT);
        }
    }

    fn deliver_all(&self, output: &mut impl BufRead) -> Break {
        loop {
            match frame::read(output) {
                Ok(Item::Frame(FromRelay::Reply(worker, reply))) => self.deliver(worker, Ok(reply)),
                Ok(Item::Frame(FromRelay::Died { worker, status, said })) => {
                    self.deliver(worker, Err(Stop::Died { status: ExitStatus::from_raw(status), said }.into()));
                }
                Ok(Item::Frame(FromRelay::Failed(why))) => return Break::Because(format!("has no GPU process: {why}")),
                Ok(Item::Frame(FromRelay::Pong(sent_us))) => {
                    let round_trip = self.started.elapsed().saturating_sub(Duration::from_micros(sent_us));
                    event::tell(self.command(), LinkEvent::RoundTrip(round_trip));
                }
                Ok(Item::Frame(FromRelay::Alive)) => {}
                Ok(Item::Foreign(line)) if !line.contains(frame::MARK) => self.note_line(line),
                Err(error) if error.kind() != io::ErrorKind::InvalidData => return Break::Ended,
                _ => return handshake::garbled(),
            }
        }
    }

    fn deliver(&self, worker: WorkerId, delivery: Delivery) {
        if let Some(deliveries) = self.state().workers.get(&worker) {
            let _ = deliveries.send(delivery);
        }
    }

    fn explain_end(&self, status: Option<ExitStatus>) -> String {
        let state = self.state();
        let mut why = status.map_or("ended".into(), |status| format!("ended ({status})"));
        if !state.last_lines.is_empty() {
            why += &format!(": {}", Vec::from(state.last_lines.clone()).join(" / "));
        }
        if !state.has_been_up && status.is_some_and(|status| status.success()) {
            why += "; it must run the program that follows it and pass its input on, as `docker exec` does with -i";
        }
        why
    }

    /// `why` follows the command's name.
    pub(super) fn fail(&self, why: &str) {
        let what = if self.state().has_been_up { "the link to the GPU was lost" } else { "the GPU cannot be reached" };
        self.fail_with(Cause::Missing, format!("{what}: `{}` {why}", self.command()));
    }

    /// Only the first reason counts.
    fn fail_with(&self, cause: Cause, message: String) {
        let mut state = self.state();
        if state.failure.is_some() || Piped::is_program_ending() {
            return;
        }
        let error = Error::new(cause, Diagnostic::error(message).with_code(LINK));
        state.failure = Some(error.clone());
        drop(state);
        if let Some(piped) = self.piped() {
            piped.set_heard(false);
            piped.hang_up();
        }
        event::tell(self.command(), LinkEvent::Down(error));
    }
}

fn stalled(seconds: u64) -> String {
    format!("has passed nothing on for {seconds} s; {PATIENCE_VARIABLE} raises that limit")
}
