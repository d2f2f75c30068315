//! The lines above the table that say what a sweep has come to.

use super::SweepPane;
use crate::report::sweep::summary;
use crate::tui::theme::Role;
use crate::tui::widgets::page::{self, PageLine};

impl SweepPane {
    pub(super) fn headline(&self, width: u16) -> Vec<PageLine> {
        if let Some(why) = &self.refusal {
            return page::wrapped(&[(Role::Bad, why.clone())], width);
        }
        let sweep = &self.sweep;
        let (word, role, result) = if let Some(result) = summary::result(sweep) {
            ("Best", Role::Good, result)
        } else if summary::short_list(sweep).is_some() {
            ("Short list", Role::Text, "not timed, so its order is only an estimate".into())
        } else {
            let runs = [(Role::Bad, "No variant works. ".into()), (Role::Dim, summary::status_counts(sweep))];
            return page::wrapped(&runs, width);
        };
        let title =
            if self.is_reopened { format!("{word} on {}: ", summary::date(sweep)) } else { format!("{word}: ") };
        let runs = [
            (Role::Warning, if self.is_old { "old: " } else { "" }.into()),
            (Role::Warning, summary::incompleteness(sweep)),
            (Role::Title, title),
            (role, result),
            (Role::Dim, format!(" · {}", summary::setting(sweep))),
        ];
        page::wrapped(&runs, width)
    }
}
