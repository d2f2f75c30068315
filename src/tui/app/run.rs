//! The loop: draw, wait, update.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use ratatui::layout::Size;

use super::default_kernel::DefaultKernel;
use super::message::{Message, Operation, Record};
use super::runtime::{Runtime, latest_recording};
use super::update::update;
use super::view::view;
use super::{Pane, State, Tab};
use crate::asm::Kernel;
use crate::engine::Workspace;
use crate::engine::sweep::Sweep;
use crate::project::Variant;
use crate::support::diagnostic::Result;
use crate::tui::config::Config;
use crate::tui::panes::code::SourcePlace;
use crate::tui::panes::sweep;
use crate::tui::terminal::{self, Terminal, Waker};

/// While the user waits for a task, its tool and its time are drawn this often. Otherwise only an event draws a frame.
const TICK: Duration = Duration::from_millis(250);

/// What the command line says beside the workspace.
pub struct Start {
    /// These are A and B, where that is not the base. One that the project lacks is added.
    pub sides: [Option<Variant>; 2],
    /// This is the symbol of the kernel to show, among the several that the workspace may ask for.
    pub kernel: Option<String>,
    /// The Tune tab opens on this one, in place of the source's latest.
    pub sweep: Option<Sweep>,
    pub colours: bool,
    pub record: Record,
}

pub fn run(workspace: Workspace, Start { sides, kernel, sweep, colours, record }: Start) -> Result<()> {
    let config = Config::for_terminal(colours)?;
    let unsaved = workspace.project.unsaved();
    let mouse = config.mouse;
    let mut state = State::new(Arc::new(workspace), unsaved.clone().unwrap_or_default(), config, Default::default());
    state.picked_kernel = kernel.map(Kernel::named);
    let project = &state.saved.project;
    state.default_kernel = DefaultKernel::new(project.last_kernel(), latest_recording(&project.source));
    let restored = state.variants.edits(&state.saved);
    match unsaved {
        Ok(_) if restored.is_empty() => {}
        Ok(_) => state.say(format!("restored what was left unsaved: {restored}")),
        Err(error) => state.complain(&error),
    }
    let [a, b] = sides.map(|side| side.map_or(0, |variant| row_of(&mut state, &variant)));
    (state.variants.a, state.variants.b) = (a, b);
    if let Some(sweep) = sweep {
        sweep::take_saved(&mut state, Ok(sweep.as_reported().into_owned()));
        (state.tab, state.focus) = (Tab::Tune, Pane::Tabs);
    }
    let result = Terminal::open(mouse).and_then(|(terminal, waker)| run_on(terminal, waker, state, record));
    terminal::give_back();
    result.map_err(terminal::lost)
}

/// A variant of the project file may have been edited since, and is still the one that is meant.
fn row_of(state: &mut State, variant: &Variant) -> usize {
    if state.saved.project.all_variants().any(|saved| saved == *variant) {
        return state.variants.position(&variant.name).unwrap_or(0);
    }
    state.variants.find_or_add(variant)
}

fn run_on(mut terminal: Terminal, waker: Waker, mut state: State, record: Record) -> io::Result<()> {
    // The first frame comes before any thread, compiler or driver has started.
    let first_operations = update(&mut state, resized_to(terminal.screen.size()?));
    terminal.screen.draw(|frame| view(&state, frame))?;

    let mut runtime = Runtime::start(&state.saved, record, move || waker.wake());
    state.activity = runtime.align(&state);
    let source = SourcePlace { path: state.selected_source().into(), line: None };
    for operation in first_operations.into_iter().chain([Operation::ReadSource(source)]) {
        if let Some(answer) = runtime.perform(operation, &state, &mut terminal)? {
            runtime.outbox.send(answer);
        }
    }
    let result = serve(&mut terminal, &mut runtime, &mut state);
    runtime.flush();
    result
}

/// Answers messages until the user quits.
fn serve(terminal: &mut Terminal, runtime: &mut Runtime, state: &mut State) -> io::Result<()> {
    let mut typed_ahead = TypedAhead::default();
    loop {
        let patience = state.activity.as_ref().map(|_| TICK);
        let mut messages: VecDeque<_> = terminal.wait(patience)?.into_iter().map(Message::Input).collect();
        messages.extend(runtime.inbox.try_iter());
        while let Some(message) = next_message(&mut messages, terminal, state)? {
            let Some(message) = typed_ahead.admit(message, &mut messages) else { continue };
            for operation in update(state, message) {
                match operation {
                    Operation::Quit => return Ok(()),
                    Operation::SaveVariants(..) | Operation::WriteProject(_) => typed_ahead.is_saving = true,
                    _ => {}
                }
                // An answer that is there at once comes before the keys that were typed ahead.
                if let Some(answer) = runtime.perform(operation, state, terminal)? {
                    messages.push_front(answer);
                }
            }
        }
        state.activity = runtime.align(state);
        terminal.screen.draw(|frame| view(state, frame))?;
    }
}

/// What is typed while the project file is being written waits for the answer, since it is meant for the saved project.
#[derive(Default)]
struct TypedAhead {
    is_saving: bool,
    events: Vec<Event>,
}

impl TypedAhead {
    /// Gives `message` back unless it has to wait. The answer to the write puts what has waited at the head of `next`.
    fn admit(&mut self, message: Message, next: &mut VecDeque<Message>) -> Option<Message> {
        match message {
            Message::Input(event) if self.must_wait(&event) => {
                self.events.push(event);
                return None;
            }
            Message::VariantsSaved(_) | Message::ProjectWritten(_) => {
                self.is_saving = false;
                while let Some(event) = self.events.pop() {
                    next.push_front(Message::Input(event));
                }
            }
            _ => {}
        }
        Some(message)
    }

    /// A second ctrl-c does not wait, so that a disk that hangs cannot keep the user from quitting.
    fn must_wait(&self, event: &Event) -> bool {
        let interrupt = Event::Key(KeyEvent::new(KeyCode::Char('c'), KeyModifiers::CONTROL));
        let insists = *event == interrupt && self.events.contains(&interrupt);
        self.is_saving && !insists && !matches!(event, Event::Resize(..))
    }
}

/// The terminal may have changed its size without an event, as while an editor had it.
fn next_message(waiting: &mut VecDeque<Message>, terminal: &Terminal, state: &State) -> io::Result<Option<Message>> {
    if let Some(message) = waiting.pop_front() {
        return Ok(Some(message));
    }
    let size = terminal.screen.size()?;
    Ok(if size == state.size.as_size() { None } else { Some(resized_to(size)) })
}

fn resized_to(size: Size) -> Message {
    Message::Input(Event::Resize(size.width, size.height))
}
