//! How the state answers each message. Nothing here waits for a compiler, a disk or a GPU.

mod keys;
mod measuring;
mod mouse;
mod overlays;
mod pickers;
mod settings;
mod sweeping;

use std::sync::Arc;

use crossterm::event::{Event, KeyEventKind};
use ratatui::layout::Rect;

use super::action::Action;
use super::layout::{self, Areas, inside};
use super::message::{Effect, Msg};
use super::overlay::{Overlay, Question};
use super::state::{State, Tab};
use super::variants::Variants;
use crate::engine::Workspace;
use crate::support::diagnostic::{Error, Result};
use crate::support::files;
use crate::toolchain::Toolchains;

const KEPT_COMPARISONS: usize = 8;

pub fn update(state: &mut State, message: Msg) -> Vec<Effect> {
    let mut effects = Vec::from_iter(state.receive(message));
    effects.extend(state.settle());
    effects
}

impl State {
    fn receive(&mut self, message: Msg) -> Option<Effect> {
        match message {
            Msg::Input(event) => return self.input(event),
            Msg::Compiled { epoch, own, result, source, took } if epoch == self.builds.epoch => {
                if result.as_ref().is_err_and(Error::is_cancelled) {
                    return None;
                }
                let shown: Vec<_> = (0..self.variants.rows.len()).map(|row| self.variants.settings(row)).collect();
                let settings = own.over(&self.variants.base);
                self.effect_map.spent += took;
                if let Some(error) = result.as_ref().err().filter(|_| settings == shown[self.variants.b]) {
                    self.meet(error);
                }
                self.builds.insert(settings, result, source, &shown);
            }
            Msg::Compiled { .. } | Msg::Redraw => {}
            Msg::Compared(pair, comparison, progress) => {
                self.comparisons.retain(|(known, ..)| *known != pair);
                self.comparisons.push_front((pair, comparison, progress));
                self.comparisons.truncate(KEPT_COMPARISONS);
            }
            Msg::Changed(saved) => {
                // An old complaint would hide what the compiler has to say now.
                self.notice.take_if(|notice| notice.is_error());
                self.builds.outdate();
                self.comparisons.clear();
                self.viewer.show_source(&self.workspace.project.source, None);
                self.reopen(saved, false);
            }
            Msg::Written { saved: Err(error), .. }
            | Msg::Exported(Err(error))
            | Msg::Drafted(Err(error))
            | Msg::Failed(error) => self.complain(&error),
            Msg::Written { saved, with_variants } => {
                self.reopen(saved, with_variants);
                self.say(format!("saved {}", files::short(&self.saved.project.file)));
                if let Some(Overlay::Project { is_draft: true, .. }) =
                    self.overlay.take_if(|overlay| matches!(overlay, Overlay::Project { .. }))
                {
                    return self.act(Action::Bench);
                }
            }
            Msg::Scanned(defines, templates) => {
                (self.options.own_defines, self.options.templates) = (defines, templates)
            }
            Msg::Said(message) => self.say(message),
            Msg::Toolchains(releases) => self.options.toolchains = releases,
            Msg::Installing(progress) => {
                if let Some(Overlay::Install(shown)) = &mut self.overlay {
                    *shown = Some(progress);
                }
            }
            Msg::Installed(Ok(folder)) => {
                self.overlay = None;
                self.builds.outdate();
                self.say(format!("installed in {}", folder.display()));
            }
            Msg::Installed(Err(error)) => {
                let said = error.diagnostics.iter().flat_map(|d| std::iter::once(&d.message).chain(&d.context));
                self.overlay = Some(Overlay::Text("Not installed".into(), said.cloned().collect(), Default::default()));
            }
            Msg::Exported(Ok(export)) => {
                let notes = export.notes.iter().flat_map(|note| [String::new(), note.to_string()]);
                let lines = export.text.lines().map(String::from).chain(notes).collect();
                self.notice = None;
                self.overlay.get_or_insert(Overlay::Text(
                    "Copied, if the terminal allows OSC 52".into(),
                    lines,
                    Default::default(),
                ));
                return Some(Effect::Copy(export.text));
            }
            Msg::Drafted(Ok(draft)) => self.open_project(Some(draft)),
            Msg::Gpu(news) => self.hear(*news),
        }
        None
    }

    fn input(&mut self, event: Event) -> Option<Effect> {
        match event {
            Event::Resize(width, height) => self.size = Rect::new(0, 0, width, height),
            Event::Key(key) if key.kind != KeyEventKind::Release => {
                return self.undoably(|state| state.press(key.into()));
            }
            Event::Mouse(mouse) => return self.undoably(|state| state.mouse(mouse)),
            Event::Paste(text) => self.paste(&text),
            _ => {}
        }
        None
    }

    fn undoably(&mut self, step: impl FnOnce(&mut Self) -> Option<Effect>) -> Option<Effect> {
        self.notice = None;
        let (before, travels) = (self.variants.clone(), self.history.travels);
        let effect = step(self);
        if self.history.travels == travels {
            self.history.record(before, &self.variants);
        }
        effect
    }

    /// Offers the way out of an error of the selected variant, where there is one.
    fn meet(&mut self, error: &Error) {
        let code = error.first().and_then(|first| first.code.as_deref());
        if self.overlay.is_none() && code == Some(Toolchains::NONE_FOUND) {
            self.overlay = Some(Overlay::Install(None));
        } else if self.overlay.is_none() && code == Some(crate::engine::TEMPLATE) {
            self.options.templates =
                self.workspace.kernel_templates().into_iter().map(|(_, template)| template).collect();
            match &self.options.templates[..] {
                [only] => self.ask(Question::Instance, &format!("{}<", only.name)),
                _ => self.open_kernels(),
            }
        } else if self.shown.is_none() && self.tab == Tab::Summary && code != Some(Toolchains::NONE_FOUND) {
            self.tab = Tab::Log;
        }
    }

    /// Takes the project file as it is now. Unless it has just been given them, the user's edits go over it again.
    fn reopen(&mut self, saved: Result<Workspace>, has_edits: bool) {
        self.project_error = saved.as_ref().err().cloned();
        let old = &self.saved;
        let differs =
            |new: &Workspace| (&new.project.text, &new.base, &new.input) != (&old.project.text, &old.base, &old.input);
        let Some(saved) = saved.ok().filter(|saved| has_edits || differs(saved)) else { return };
        if has_edits {
            self.variants = Variants::new(&saved, &Default::default()).with_sides_of(&self.variants);
            self.history.mark_saved(&saved);
        } else {
            self.variants = self.variants.rebased(&self.saved, &saved);
            self.history.rebase(&self.saved, &saved);
        }
        let mut workspace = saved.clone();
        if (&saved.kernel, &saved.input) == (&self.saved.kernel, &self.saved.input) {
            workspace.kernel.clone_from(&self.workspace.kernel);
        } else {
            self.start_over();
        }
        workspace.base.clone_from(&self.workspace.base);
        (self.saved, self.workspace) = (saved.into(), workspace.into());
        self.follow_base();
    }

    /// The base has a say in every variant's front end, so changing it puts every result in doubt.
    fn follow_base(&mut self) {
        if self.workspace.base != self.variants.base {
            Arc::make_mut(&mut self.workspace).base = self.variants.base.clone();
            self.builds.outdate();
        }
    }

    /// For another source or kernel, of which no earlier result says anything.
    fn start_over(&mut self) {
        (self.picked, self.shown) = (None, None);
        self.builds.clear();
        self.viewer.clear();
    }

    /// Brings everything that follows from the rest up to date.
    pub(super) fn settle(&mut self) -> Option<Effect> {
        self.follow_base();
        let mut map = std::mem::take(&mut self.effect_map);
        map.follow(self.selected(), &self.builds, &self.variants.base, |key, value| {
            self.variants.changed(key, Some(value))
        });
        self.effect_map = map;

        let pair = self.pair();
        if let Some((pair, comparison, progress)) =
            self.comparisons.iter().find(|(known, ..)| Some(known) == pair.as_ref())
            && self.shown.as_ref().is_none_or(|shown| (&shown.0, &shown.1) != (pair, progress))
        {
            self.viewer.set(comparison.clone());
            self.shown = Some((pair.clone(), progress.clone()));
        }
        self.match_timings();
        self.scroll();
        let edits = self.variants.edits(&self.saved);
        (edits != self.kept)
            .then(|| Effect::KeepUnsaved { before: std::mem::replace(&mut self.kept, edits.clone()), now: edits })
    }

    /// Keeps each list's cursor in view.
    fn scroll(&mut self) {
        let (areas, rows) = (Areas::of(self), self.option_rows());
        let near = (self.options.cursor.at.min(rows.len() - 1)..).find(|&at| rows[at].key().is_some());
        let at = rows.iter().position(|row| row.key() == Some(&self.options.key)).or(near).unwrap_or_default();
        (self.options.cursor.at, self.options.key) = (at, rows[at].key().unwrap_or_default().into());
        self.options.cursor.follow(rows.len(), areas.option_parts()[0].height.into());
        self.table.at = self.variants.b;
        self.table.follow(self.variants.rows.len(), areas.table_rows().height.into());
        if self.tab == Tab::Log {
            let area = inside(areas.tabs);
            self.log.follow(self.log_lines(area.width).len(), area.height.into());
        }
        if let Some(Overlay::Picker(picker)) = &mut self.overlay {
            picker.cursor.follow(picker.count(), layout::picker(self.size).height.saturating_sub(3).into());
        }
    }
}
