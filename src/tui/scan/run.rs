//! The loop of the list of kernels: draw, wait, update.

use std::io;
use std::sync::Arc;

use crossbeam_channel::{Receiver, Sender};

use super::state::State;
use super::update::{Operation, update};
use super::view::view;
use crate::engine::scan::{Scan, Selection, Survey};
use crate::support::diagnostic::Result;
use crate::support::pool::{self, Priority};
use crate::support::process::Cancel;
use crate::support::progress::Progress;
use crate::tui::config::Config;
use crate::tui::terminal::{self, Terminal, Waker};

pub struct Start<'a> {
    pub survey: Survey,
    pub filter: &'a str,
    pub colours: bool,
    /// This shows a row, and comes back when the user quits that.
    pub open: &'a dyn Fn(&Selection) -> Result<()>,
}

enum Message {
    Arrived(Scan, Progress),
    Ended(Result<Scan>),
}

/// It runs one scan at a time. Stopping one would throw away compiles that may have taken minutes.
struct Scanner {
    survey: Arc<Survey>,
    outbox: Sender<Message>,
    inbox: Receiver<Message>,
    waker: Waker,
    is_due_again: bool,
}

pub fn run(Start { survey, filter, colours, open }: Start) -> Result<()> {
    let mut state = State::new(survey.plan.start.clone(), filter, Config::for_terminal(colours)?);
    let result = Terminal::open(state.config.mouse).and_then(|(mut terminal, waker)| {
        let (outbox, inbox) = crossbeam_channel::unbounded();
        let mut scanner = Scanner { survey: survey.into(), outbox, inbox, waker, is_due_again: false };
        scanner.start(false);
        serve(&mut terminal, &mut scanner, &mut state, open)
    });
    terminal::give_back();
    result.map_err(terminal::lost)
}

fn serve(
    terminal: &mut Terminal,
    scanner: &mut Scanner,
    state: &mut State,
    open: &dyn Fn(&Selection) -> Result<()>,
) -> io::Result<()> {
    loop {
        scanner.deliver(state);
        state.size = terminal.screen.size()?.into();
        terminal.screen.draw(|frame| view(state, frame))?;
        for event in terminal.wait()? {
            match update(state, event) {
                None => {}
                Some(Operation::Quit) => return Ok(()),
                Some(Operation::Suspend) => terminal.suspend()?,
                Some(Operation::ScanAgain) => {
                    terminal.repaint()?;
                    scanner.is_due_again = true;
                }
                Some(Operation::Open(selection)) => {
                    state.notice = terminal.lend(|| open(&selection))?.err().and_then(|error| error.first().cloned());
                    // The user may have edited the source. What was typed ahead was meant for the other screen.
                    scanner.is_due_again = true;
                    break;
                }
            }
        }
    }
}

impl Scanner {
    fn start(&self, is_again: bool) {
        let (survey, outbox, waker) = (self.survey.clone(), self.outbox.clone(), self.waker.clone());
        pool::spawn(Priority::Batch, move || {
            let send = |message| {
                let _ = outbox.send(message);
                waker.wake();
            };
            let survey = if is_again { survey.again().map(Arc::new) } else { Ok(survey) };
            let arrived = |part: &Scan, progress| send(Message::Arrived(part.clone(), progress));
            send(Message::Ended(survey.and_then(|survey| survey.run(&|_| true, &arrived, &Cancel::default()))));
        });
    }

    /// Hands the state what has arrived. The rows of an earlier scan stay until the new one is whole.
    fn deliver(&mut self, state: &mut State) {
        let mut arrived = None;
        for message in self.inbox.try_iter() {
            match message {
                Message::Arrived(part, progress) => {
                    arrived.get_or_insert_with(Scan::default).add(part);
                    state.progress = Some(progress);
                }
                Message::Ended(Ok(scan)) => {
                    (arrived, state.progress) = (None, None);
                    state.replace(scan);
                }
                Message::Ended(Err(error)) => {
                    state.progress = None;
                    state.notice = error.first().cloned();
                }
            }
        }
        if let Some(arrived) = arrived.filter(|_| !state.is_old) {
            state.add(arrived);
        }
        if self.is_due_again && state.progress.is_none() {
            self.is_due_again = false;
            (state.is_old, state.progress) = (true, Some(Progress::default()));
            self.start(true);
        }
    }
}
