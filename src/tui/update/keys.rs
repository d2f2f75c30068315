//! From a key to an action, and the actions that only move about.

use crate::tui::action::{Action, Move};
use crate::tui::code;
use crate::tui::cursor::Cursor;
use crate::tui::keymap::Key;
use crate::tui::layout::{Areas, inside};
use crate::tui::message::Effect;
use crate::tui::overlay::{Overlay, Question};
use crate::tui::state::{Pane, State, Tab};
use crate::tui::theme::Theme;

impl State {
    pub(super) fn press(&mut self, key: Key) -> Option<Effect> {
        match self.overlay.take() {
            Some(overlay) => self.overlay_key(overlay, key),
            None => self.act(self.config.keymap.action(self.scopes(), key)?),
        }
    }

    pub(in crate::tui) fn act(&mut self, action: Action) -> Option<Effect> {
        let panes = [Pane::Options, Pane::Variants, Pane::Tabs];
        let rows = self.variants.rows.len();
        match action {
            Action::Quit => return Some(Effect::Quit),
            Action::Suspend => return Some(Effect::Suspend),
            Action::Refresh => return Some(Effect::Repaint),
            Action::Help => self.overlay = Some(Overlay::Help(Cursor::default())),
            Action::Palette => self.open_palette(),
            Action::Kernel => self.open_kernels(),
            Action::Export => self.open_exports(),
            Action::Back if self.zoomed => self.zoomed = false,
            Action::Back => self.focus = Pane::Options,
            Action::NextPane => self.focus = panes[(self.focus as usize + 1) % panes.len()],
            Action::PreviousPane => self.focus = panes[(self.focus as usize + 2) % panes.len()],
            Action::Zoom => self.zoomed = !self.zoomed,
            // The first press leaves the options under the keys, so that one can toggle and watch.
            Action::Show(tab) if self.tab == tab || Areas::of(self).tabs.is_empty() => {
                (self.tab, self.focus) = (tab, Pane::Tabs)
            }
            Action::Show(tab) => self.tab = tab,
            Action::Theme => {
                let names = Theme::names();
                let next = names.iter().find(|name| **name > self.config.theme.name).or(names.first())?;
                self.use_theme(next);
            }
            Action::NextVariant => self.variants.b = (self.variants.b + 1) % rows,
            Action::PreviousVariant => self.variants.b = (self.variants.b + rows - 1) % rows,
            Action::Move(step) => self.move_in(self.focus, step),
            Action::EditSource => return self.edit_source(),
            Action::EditProject => match &self.project_error {
                Some(error) => {
                    return Some(Effect::Edit(self.saved.project.file.clone(), error.first()?.line.unwrap_or(1)));
                }
                None => self.open_project(None),
            },
            Action::Jump => {
                let (file, line) = self.log_place()?;
                self.viewer.show_source(&file, line.or(Some(1)));
                self.tab = Tab::Source;
            }
            Action::PreviousSave => {
                let possible = self.builds.previous(&self.variants.settings(self.variants.b)).is_some();
                self.against_previous = !self.against_previous;
                self.say(match (self.against_previous, possible) {
                    (true, true) => "A is now the previous save",
                    (true, false) => "A will be the previous save, once a save has changed the code",
                    (false, _) => "A is a variant again",
                });
            }
            Action::Code(code::Action::Search) => self.ask(Question::Search, ""),
            Action::Code(action) => self.code_action(action),
            Action::Bench | Action::Tune => return self.measure(action == Action::Tune),
            Action::SwitchL2 => self.switch_l2(),
            Action::Sweep(action) => self.sweep_action(action),
            _ => return self.edit(action),
        }
        None
    }

    pub(super) fn code_action(&mut self, action: code::Action) {
        let tab = self.tab.code().unwrap_or(code::Tab::Sass);
        self.tab = Tab::of_code(self.viewer.act(tab, action, inside(Areas::of(self).tabs)).unwrap_or(tab));
    }

    pub(super) fn use_theme(&mut self, name: &str) {
        match Theme::load(name, self.config.depth) {
            Ok(theme) => {
                self.config.theme = theme;
                self.say(format!("theme: {name}; `theme = \"{name}\"` in config.toml keeps it"));
            }
            Err(error) => {
                // So that the next press goes past it.
                self.config.theme.name = name.into();
                self.complain(&error);
            }
        }
    }

    pub(super) fn move_in(&mut self, pane: Pane, step: Move) {
        let areas = Areas::of(self);
        match pane {
            Pane::Options => {
                let keys: Vec<_> = self.option_rows().iter().filter_map(|row| row.key().map(String::from)).collect();
                let at = keys.iter().position(|key| *key == self.options.key).unwrap_or_default();
                self.options.key =
                    keys[Cursor::moved(at, step, keys.len(), areas.option_parts()[0].height.into())].clone();
            }
            Pane::Tabs if self.tab == Tab::Log => {
                let area = inside(areas.tabs);
                self.log.at = Cursor::moved(self.log.at, step, self.log_lines(area.width).len(), area.height.into());
            }
            Pane::Variants | Pane::Tabs => {
                self.variants.b =
                    Cursor::moved(self.variants.b, step, self.variants.rows.len(), areas.table_rows().height.into());
            }
        }
    }

    /// At the line that the focused tab points at, else at the first error, else where the source was left.
    fn edit_source(&self) -> Option<Effect> {
        let in_code = |tab| self.viewer.source_place(tab).map(|(file, line)| (file, Some(line)));
        let pointed =
            (self.focus == Pane::Tabs).then(|| self.tab.code().map_or_else(|| self.log_place(), in_code)).flatten();
        let error = || self.first_error().and_then(|error| Some((error.path()?, error.line)));
        let place = pointed.or_else(error).or_else(|| in_code(code::Tab::Source)).filter(|(file, _)| file.is_file());
        let (file, line) = place.unwrap_or((self.workspace.project.source.clone(), None));
        Some(Effect::Edit(file, line.unwrap_or(1)))
    }
}
