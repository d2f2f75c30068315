//! The loop of the list of kernels: draw, wait, update.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crossbeam_channel::{Receiver, Sender};

use super::kernels::Kernels;
use super::recorded::Recorded;
use super::scanned::Scanned;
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

pub struct Start<'a, Selection: ?Sized> {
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

pub fn run(survey: Survey, Start { filter, colours, open }: Start<Selection>) -> Result<()> {
    let state = State::new(Scanned::new(survey.plan.start.clone()), filter, Config::for_terminal(colours)?);
    on_terminal(state, |terminal, waker, state| {
        let (outbox, inbox) = crossbeam_channel::unbounded();
        let mut scanner = Scanner { survey: survey.into(), outbox, inbox, waker: waker.clone(), is_due_again: false };
        scanner.start(false);
        serve(terminal, state, open, |state, may_be_old| {
            scanner.is_due_again |= may_be_old;
            scanner.deliver(state);
        })
    })
}

/// Lists the kernels of a folder of recordings. A row opens by the path of its project file.
pub fn run_recorded(recorded: Recorded, Start { filter, colours, open }: Start<Path>) -> Result<()> {
    let state = State::new(recorded, filter, Config::for_terminal(colours)?);
    on_terminal(state, |terminal, _, state| serve(terminal, state, &|project: &PathBuf| open(project), |_, _| {}))
}

fn on_terminal<K: Kernels>(
    mut state: State<K>,
    run: impl FnOnce(&mut Terminal, &Waker, &mut State<K>) -> io::Result<()>,
) -> Result<()> {
    let result =
        Terminal::open(state.config.mouse).and_then(|(mut terminal, waker)| run(&mut terminal, &waker, &mut state));
    terminal::give_back();
    result.map_err(terminal::lost)
}

/// `before_frame` is told whether the user may have changed files since the last one.
fn serve<K: Kernels>(
    terminal: &mut Terminal,
    state: &mut State<K>,
    open: &dyn Fn(&K::Selection) -> Result<()>,
    mut before_frame: impl FnMut(&mut State<K>, bool),
) -> io::Result<()> {
    let mut may_be_old = false;
    loop {
        before_frame(state, std::mem::take(&mut may_be_old));
        state.size = terminal.screen.size()?.into();
        terminal.screen.draw(|frame| view(state, frame))?;
        for event in terminal.wait(None)? {
            match update(state, event) {
                None => {}
                Some(Operation::Quit) => return Ok(()),
                Some(Operation::Suspend) => terminal.suspend()?,
                Some(Operation::Refresh) => {
                    terminal.repaint()?;
                    may_be_old = true;
                }
                Some(Operation::Open(selection)) => {
                    state.notice = terminal.lend(|| open(&selection))?.err().and_then(|error| error.first().cloned());
                    // The user may have edited the source. What was typed ahead was meant for the other screen.
                    may_be_old = true;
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
    fn deliver(&mut self, state: &mut State<Scanned>) {
        let mut arrived = None;
        for message in self.inbox.try_iter() {
            match message {
                Message::Arrived(part, progress) => {
                    arrived.get_or_insert_with(Scan::default).add(part);
                    state.kernels.progress = Some(progress);
                }
                Message::Ended(Ok(scan)) => {
                    (arrived, state.kernels.progress) = (None, None);
                    state.replace(scan);
                }
                Message::Ended(Err(error)) => {
                    state.kernels.progress = None;
                    state.notice = error.first().cloned();
                }
            }
        }
        if let Some(arrived) = arrived
            && !state.kernels.is_old
        {
            state.add(arrived);
        }
        if self.is_due_again && state.kernels.progress.is_none() {
            self.is_due_again = false;
            (state.kernels.is_old, state.kernels.progress) = (true, Some(Progress::default()));
            self.start(true);
        }
    }
}
