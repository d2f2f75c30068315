//! The lists to choose from: the palette, kernels, values and exports.

use crate::asm::names;
use crate::options::{self, DEFINE};
use crate::report::export::Format;
use crate::support::diagnostic::Result;
use crate::support::text;
use crate::tui::action::{Action, Scope};
use crate::tui::keymap::Binding;
use crate::tui::message::Effect;
use crate::tui::overlay::{Choice, Item, Overlay, Picker, Question};
use crate::tui::state::{Pane, State, Tab};
use crate::tui::theme::Theme;

impl State {
    fn open(&mut self, title: impl Into<String>, items: Vec<Item>, at: usize) {
        self.overlay = Some(Overlay::Picker(Picker::new(title, items, at)));
    }

    pub(super) fn open_palette(&mut self) {
        let bindings = self.config.keymap.bindings.iter();
        let only_moves = |b: &Binding| b.keys.iter().any(|key| key.is_motion()) || b.scope == Scope::Log;
        let actions = bindings.filter(|b| !only_moves(b) && b.action != Action::Palette).map(|b| Item {
            label: b.name.replace('_', " "),
            detail: format!("{:7}{}", b.keys.first().map(ToString::to_string).unwrap_or_default(), b.help),
            choice: Choice::Do(b.action),
        });
        let rows = self.option_rows();
        let own = rows.iter().filter_map(|row| row.key()).filter(|key| options::spec(key).is_none());
        let options = options::TABLE.iter().map(|spec| spec.key).chain(own).map(|key| Item {
            label: key.strip_prefix(DEFINE).unwrap_or(key).into(),
            detail: format!("option {}", options::help(key)),
            choice: Choice::GoTo(key.into()),
        });
        let variants = (0..self.variants.rows.len()).map(|row| Item {
            label: self.variants.rows[row].variant.name.clone(),
            detail: format!("variant {}", self.label(row)),
            choice: Choice::Variant(row),
        });
        let themes = Theme::names().into_iter().map(|name| Item {
            label: format!("theme {name}"),
            detail: String::new(),
            choice: Choice::Theme(name),
        });
        let items = actions.chain(options).chain(self.kernel_items()).chain(variants).chain(themes).collect();
        self.open("Find an action, option or kernel, or type KEY=VALUE", items, 0);
    }

    fn kernel_items(&self) -> Vec<Item> {
        let good = self.nearest_good();
        let kernels = good.into_iter().flat_map(|good| &good.compiled.build.module.kernels).map(|kernel| Item {
            label: names::unqualified(kernel.short_name()),
            detail: format!(
                "kernel {} registers, {}",
                kernel.registers,
                text::count(kernel.instructions as usize, "instruction")
            ),
            choice: Choice::Kernel(kernel.clone().into()),
        });
        let pattern = self.workspace.kernel.iter().filter(|name| name.contains('<'));
        let again = pattern.map(|name| Item {
            label: name.clone(),
            detail: "template: change its arguments".into(),
            choice: Choice::Template(name.clone()),
        });
        let templates = self.options.templates.iter().map(|template| Item {
            label: template.to_string(),
            detail: "template: give its arguments".into(),
            choice: Choice::Template(format!("{}<", template.name)),
        });
        kernels.chain(again).chain(templates).collect()
    }

    pub(super) fn open_kernels(&mut self) {
        let items = self.kernel_items();
        let symbol = self.selected().map(|(_, kernel)| &kernel.symbol);
        let at = items
            .iter()
            .position(|item| matches!(&item.choice, Choice::Kernel(kernel) if Some(&kernel.symbol) == symbol));
        match items.is_empty() {
            true => self.ask(Question::Instance, &self.workspace.kernel.clone().unwrap_or_default()),
            false => self.open("Kernel", items, at.unwrap_or(0)),
        }
    }

    pub(super) fn open_values(&mut self, key: &str) {
        let (values, current) = (self.option_values(key), self.option_value(key));
        let at = values.iter().position(|value| Some(value) == current.as_ref()).unwrap_or(0);
        let item = |value: options::Value| {
            let trial = self.effect_map.trials(key).find(|trial| trial.setting.1 == value);
            let detail =
                trial.and_then(|trial| trial.change.as_ref()).map(crate::tui::effect_map::describe).unwrap_or_default();
            Item { label: value.to_string(), detail, choice: Choice::Set(key.into(), Some(value)) }
        };
        let unset =
            Item { label: "unset".into(), detail: "as the base has it".into(), choice: Choice::Set(key.into(), None) };
        self.open(key, values.into_iter().map(item).chain([unset]).collect(), at);
    }

    pub(super) fn open_exports(&mut self) {
        // A table of headers is more than a terminal's clipboard takes.
        let formats =
            Format::all_for(self.workspace.input.language).iter().filter(|format| **format != Format::Headers);
        let items = formats.map(|&format| Item {
            label: format.to_string(),
            detail: format.help(),
            choice: Choice::Export(format),
        });
        self.open(format!("Copy {} as", self.variants.selected().name), items.collect(), 0);
    }

    /// An error leaves the picker open.
    pub(super) fn choose(&mut self, picker: &Picker) -> Result<Option<Effect>> {
        let typed = picker.input.value().trim();
        let chosen = picker.matches().nth(picker.cursor.at).filter(|_| !typed.contains('='));
        let Some(item) = chosen else {
            let question =
                if typed.contains('<') && !typed.contains('=') { Question::Instance } else { Question::Setting };
            return self.answer(&question, typed);
        };
        match item.choice.clone() {
            Choice::Do(action) => {
                match action {
                    Action::Code(_) => self.focus = Pane::Tabs,
                    Action::Sweep(_) => (self.focus, self.tab) = (Pane::Tabs, Tab::Tune),
                    _ => {}
                }
                return Ok(self.act(action));
            }
            Choice::GoTo(key) => (self.options.key, self.focus) = (key, Pane::Options),
            Choice::Set(key, value) => self.set(&key, value)?,
            Choice::Kernel(kernel) => self.picked = Some(*kernel),
            Choice::Template(start) => self.ask(Question::Instance, &start),
            Choice::Variant(row) => self.variants.b = row.min(self.variants.rows.len() - 1),
            Choice::Export(format) => {
                self.say(format!("exporting as {format}…"));
                return Ok(Some(Effect::Export(self.aimed(), self.variants.selected().settings.clone(), format)));
            }
            Choice::Theme(name) => self.use_theme(&name),
        }
        Ok(None)
    }
}
