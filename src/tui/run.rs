//! The loop: draw, wait, update.

use std::io;

use super::config::Config;
use super::message::{Effect, Msg};
use super::runtime::Runtime;
use super::state::State;
use super::terminal::{self, Terminal, Waker};
use super::theme::Depth;
use super::update::update;
use super::view::view;
use crate::engine::Workspace;
use crate::support::diagnostic::Result;
use crate::support::text;

/// What the command line says beside the workspace.
pub struct Start {
    pub variant: Option<String>,
    pub gpu: Option<String>,
    pub colours: bool,
}

pub fn run(workspace: Workspace, Start { variant, gpu, colours }: Start) -> Result<()> {
    crossterm::style::force_color_output(colours);
    let config = Config::load(if colours { Depth::of_terminal() } else { Depth::None })?;
    let unsaved = workspace.project.unsaved();
    let mouse = config.mouse;
    let mut state = State::new(workspace, unsaved.clone().unwrap_or_default(), config, Default::default());
    state.variants.b = variant.and_then(|name| state.variants.position(&name)).unwrap_or(0);
    match unsaved {
        Ok(edits) if edits.is_empty() => {}
        Ok(edits) => {
            state.say(format!("restored what was left unsaved: {}", text::count(edits.variants.len(), "variant")))
        }
        Err(error) => state.complain(&error),
    }
    let result = Terminal::open(mouse).and_then(|(terminal, waker)| run_on(terminal, waker, state, gpu));
    terminal::give_back();
    result.map_err(terminal::lost)
}

fn run_on(mut terminal: Terminal, waker: Waker, mut state: State, gpu: Option<String>) -> io::Result<()> {
    // The first frame comes before any thread, compiler or driver has started.
    draw(&mut terminal, &mut state)?;
    let mut runtime = Runtime::start(&state.saved, gpu, move || waker.wake());
    runtime.align(&state);
    state.viewer.show_source(&state.workspace.project.source, None);
    let result = (|| loop {
        let input = terminal.wait()?.into_iter().map(Msg::Input);
        for message in input.chain(runtime.inbox.try_iter()).collect::<Vec<_>>() {
            for effect in update(&mut state, message) {
                match effect {
                    Effect::Quit => return Ok(()),
                    Effect::Suspend => terminal.suspend()?,
                    Effect::Copy(text) => terminal.copy(&text)?,
                    Effect::Edit(file, line) => {
                        terminal.edit(&file, line).unwrap_or_else(|error| state.complain(&error))
                    }
                    Effect::Repaint => {
                        terminal.repaint()?;
                        runtime.perform(effect, &state);
                    }
                    other => runtime.perform(other, &state),
                }
            }
        }
        runtime.align(&state);
        draw(&mut terminal, &mut state)?;
    })();
    runtime.flush();
    result
}

fn draw(terminal: &mut Terminal, state: &mut State) -> io::Result<()> {
    let size = terminal.screen.size()?;
    if size != state.size.as_size() {
        update(state, Msg::Input(crossterm::event::Event::Resize(size.width, size.height)));
    }
    terminal.screen.draw(|frame| view(state, frame)).map(drop)
}
