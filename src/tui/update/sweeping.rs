//! What the Tune tab asks of the rest of the screen.

use crate::project::{BASE, Variant};
use crate::support::files;
use crate::tui::action::Action;
use crate::tui::layout::{Areas, inside};
use crate::tui::overlay::Question;
use crate::tui::state::{State, Tab};
use crate::tui::sweep::{self, Request};

impl State {
    pub(super) fn sweep_action(&mut self, action: sweep::Action) {
        if action == sweep::Action::Filter {
            let current = self.sweep.filter_text().to_owned();
            return self.ask(Question::Filter, &current);
        }
        match self.sweep.act(action, inside(Areas::of(self).tabs)) {
            Some(Request::Keep(variant)) => {
                self.variants.b = self.adopt(variant);
                let (name, export, save) =
                    (&self.variants.selected().name, self.key(Action::Export), self.key(Action::Save));
                self.say(match self.variants.b {
                    0 => "that is the base as it stands".into(),
                    _ => format!("kept as {name}; {export} exports it, {save} saves it"),
                });
            }
            Some(Request::Diff(sides)) => {
                [self.variants.a, self.variants.b] = sides.map(|variant| self.adopt(variant));
                (self.tab, self.against_previous) = (Tab::Summary, false);
            }
            Some(Request::Export) => {
                self.ask(
                    Question::ResultsFile,
                    &files::name(&self.workspace.project.source.with_extension("tune.html")),
                );
            }
            None => {}
        }
    }

    /// The row of the variant with these settings, which is added if there is none.
    fn adopt(&mut self, variant: Variant) -> usize {
        let own = variant.settings.differing_from(&self.variants.base);
        let is_same = |&row: &usize| self.variants.settings(row).differing_from(&self.variants.base) == own;
        (0..self.variants.rows.len()).find(is_same).unwrap_or_else(|| {
            // A sweep names its rows after their settings, which the table shows anyway.
            let is_short = variant.name != BASE && !variant.name.contains('=');
            self.variants.add(if is_short { &variant.name } else { "" }, own);
            self.variants.b
        })
    }
}
