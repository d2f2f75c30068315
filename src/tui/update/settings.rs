//! The actions that change settings and variants.

use std::sync::Arc;

use crate::options::{self, Kind, Settings, Value};
use crate::project::Axis;
use crate::project::import::Imported;
use crate::support::diagnostic::{Diagnostic, Error, Result};
use crate::tui::action::Action;
use crate::tui::message::Effect;
use crate::tui::overlay::Question;
use crate::tui::state::{Pane, State};

impl State {
    pub(super) fn edit(&mut self, action: Action) -> Option<Effect> {
        let key = self.options.key.clone();
        let selected = self.variants.selected().clone();
        match action {
            Action::Rename | Action::Delete | Action::Promote if self.variants.b == 0 => {
                self.say("the base is what the others are compared with; select another variant");
            }
            Action::Set => self.ask(Question::Setting, ""),
            Action::New => self.variants.add("", Settings::default()),
            Action::Clone => {
                self.variants.add(if self.variants.b == 0 { "" } else { &selected.name }, selected.settings)
            }
            Action::Rename => self.ask(Question::Name, &selected.name),
            Action::Delete => {
                self.variants.delete();
                self.say(format!("deleted {}; {} brings it back", selected.name, self.key(Action::Undo)));
            }
            Action::Promote => {
                self.variants.promote();
                self.say(format!("the base, and so every variant, now has {}", selected.settings));
            }
            Action::PickA => {
                (self.variants.a, self.against_previous) = (self.variants.b, false);
                self.say(format!("{} is A; the variant that you select next is B", selected.name));
            }
            Action::PickB => self.focus = Pane::Tabs,
            Action::Swap => std::mem::swap(&mut self.variants.a, &mut self.variants.b),
            Action::Undo | Action::Redo => {
                let has_moved = self.history.travel(action == Action::Undo, &mut self.variants);
                let word = if action == Action::Undo { "undo" } else { "redo" };
                self.notice = (!has_moved).then(|| Diagnostic::note(format!("nothing to {word}")));
            }
            Action::Save => return self.save(),
            Action::Toggle | Action::Step(_) => {
                let step = if let Action::Step(step) = action { step } else { 1 };
                match self.stepped(&key, step, action == Action::Toggle) {
                    Some(value) => self.set_or_complain(&key, value),
                    None if action == Action::Toggle => return self.edit(Action::Enter),
                    None => {}
                }
            }
            Action::Enter => match options::spec(&key).map(|spec| spec.kind) {
                Some(Kind::Switch) => return self.edit(Action::Toggle),
                Some(Kind::Choice(_) | Kind::Arch) => self.open_values(&key),
                _ => self.ask(
                    Question::Value(key.clone()),
                    &self.option_value(&key).map(|v| v.to_string()).unwrap_or_default(),
                ),
            },
            Action::Reset if self.variants.b == 0 => drop(self.variants.base.remove(&key)),
            Action::Reset => self.set_or_complain(&key, None),
            Action::HideInert => self.options.hide_inert = !self.options.hide_inert,
            Action::Vary if self.options.axes.remove(&key).is_some() => {}
            Action::Vary if self.option_values(&key).len() > 1 && key != "arch" => {
                self.options.axes.insert(
                    key.clone(),
                    Axis {
                        key: options::Key::parse(&key).expect("a row has a valid key"),
                        values: self.option_values(&key),
                    }
                    .into(),
                );
                self.say(format!(
                    "{key} will be tuned; {} changes its values, {} starts",
                    self.key(Action::VaryValue),
                    self.key(Action::Tune)
                ));
            }
            Action::Vary | Action::VaryValue => self.ask(Question::Axis(key.clone()), &self.axis_text(&key)),
            _ => {}
        }
        None
    }

    pub(super) fn set_or_complain(&mut self, key: &str, value: Option<Value>) {
        if let Err(error) = self.set(key, value) {
            self.complain(&error);
        }
    }

    /// Sets or unsets an option of the selected variant. What the table refuses is refused here, before any compile.
    pub(super) fn set(&mut self, key: &str, value: Option<Value>) -> Result<()> {
        self.options.key = key.into();
        if self.is_mending_base() {
            match value {
                Some(value) => self.variants.base.set(key, value),
                None => drop(self.variants.base.remove(key)),
            }
            return Ok(());
        }
        let comes_anyway =
            |value: &Value| self.variants.base.get(key).is_none() && self.options.own_defines.get(key) == Some(value);
        let own = self.variants.changed(key, value.filter(|value| !comes_anyway(value)));
        let picks_tools = options::spec(key).is_some_and(|spec| spec.group == options::Group::Tools);
        let like = self.status(self.variants.b).current().filter(|_| own.get(key).is_some() && !picks_tools);
        if let Some(why) =
            like.and_then(|like| crate::engine::effects::refusal(&like.compiled, &own.over(&self.variants.base)))
        {
            return Err(Error::input(why));
        }
        self.variants.assign(own);
        Ok(())
    }

    /// A base that has never compiled is nothing to compare with, so changes go to it and not to a new variant.
    fn is_mending_base(&self) -> bool {
        let base = self.status(0);
        self.variants.b == 0 && base.good.is_none() && base.error.is_some()
    }

    /// Gives the selected variant the settings of an nvcc line, and all variants its include folders.
    pub(super) fn import(&mut self, line: &str) -> Result<()> {
        let imported = Imported::from_line(line, &std::env::current_dir().unwrap_or_default())?;
        let gpu = self.gpu.device.as_ref().and_then(|device| Some(device.as_ref().ok()?.arch));
        let target = imported.target(gpu).map(|arch| ("arch".to_owned(), Value::Text(arch.to_string())));
        let settings = Settings::from_iter(target).over(&imported.settings);
        match self.is_mending_base() {
            true => self.variants.base = settings.over(&self.variants.base),
            false => self
                .variants
                .assign(settings.over(&self.variants.selected().settings).differing_from(&self.variants.base)),
        }
        if !imported.include.is_empty() {
            for workspace in [&mut self.saved, &mut self.workspace].map(Arc::make_mut) {
                workspace.opening.include.splice(..0, imported.include.clone());
                Arc::make_mut(&mut workspace.input).include.splice(..0, imported.include.clone());
            }
            self.builds.outdate();
            self.say("its include folders hold until you quit; `include` in the project file keeps them");
        }
        Ok(())
    }

    fn save(&mut self) -> Option<Effect> {
        let (edits, project) = (self.variants.edits(&self.saved), &self.saved.project);
        let text = match (&self.project_error, &project.text) {
            (Some(error), _) => Err(Error::input(format!("not saved, until this is mended: {error}"))),
            (None, None) => self.aimed().recorded(edits).map(|document| document.to_string()),
            (None, Some(_)) if edits.is_empty() => Err(Error::input("there is nothing to save")),
            (None, Some(_)) => project.edited(&edits),
        };
        text.map(|text| Effect::Write { text, with_variants: true }).inspect_err(|error| self.complain(error)).ok()
    }
}
