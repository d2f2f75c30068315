//! What each setting of the reduced winner contributes, or what a short list rests on, and then the sweep's notes.

use ratatui::layout::Rect;
use ratatui::text::Line;
use ratatui::widgets::{Paragraph, Wrap};
use unicode_width::UnicodeWidthStr;

use super::Panel;
use crate::engine::sweep::Sweep;
use crate::options::Settings;
use crate::report::sweep::{Scale, summary};
use crate::support::text;
use crate::tui::theme::Role;
use crate::tui::widgets::chart::bar;

pub fn draw(sweep: &Sweep, panel: &mut Panel) -> Option<()> {
    if let Some(explanation) = summary::short_list(sweep) {
        panel.title("How these are ranked", &[]);
        let line = panel.canvas.theme.span(Role::Text, explanation).into();
        return draw_with_notes(sweep, vec![line], panel);
    }
    panel.title("The settings that matter", &[]);
    let (best, theme) = (sweep.winner()?, panel.canvas.theme);
    let shares = sweep.reduced.as_ref().map_or(&[][..], |reduced| &reduced.contributions);
    let names: Vec<_> =
        shares.iter().map(|share| Settings::default().with(&share.key, share.value.clone()).to_string()).collect();
    let name_width = names.iter().map(|name| name.width()).max().unwrap_or(0).min(panel.width() / 2);
    let length = panel.width().saturating_sub(name_width + 28).min(24);
    let scale = Scale::over(shares.iter().filter_map(|share| Some(share.ratio_without?.median)).chain([1.0]), true)?;

    let mut lines = Vec::new();
    for (share, name) in shares.iter().zip(&names) {
        let bar = match share.ratio_without {
            Some(ratio) if length > 2 => bar(scale.share(ratio.median), length),
            _ => String::new(),
        };
        lines.push(Line::from_iter([
            theme.span(Role::Text, format!("{:name_width$}  ", text::clip(name, name_width))),
            theme.span(Role::Good, format!("{bar:length$}")),
            theme.span(Role::Text, format!("  {}", summary::contribution(share))),
        ]));
    }
    if shares.is_empty() {
        let settings = sweep.reduced.as_ref().map_or(&best.settings, |reduced| &reduced.settings);
        let text = if best.is_base() { "None: the base is best.".into() } else { settings.to_string() };
        lines.push(theme.span(Role::Text, text).into());
    }
    draw_with_notes(sweep, lines, panel)
}

fn draw_with_notes(sweep: &Sweep, mut lines: Vec<Line>, panel: &mut Panel) -> Option<()> {
    let theme = panel.canvas.theme;
    let mut notes = Vec::from_iter(summary::remeasured(sweep));
    notes.extend([String::new(), summary::status_counts(sweep)]);
    notes.extend(summary::notes(sweep));
    lines.extend(notes.iter().map(|note| theme.span(Role::Dim, note).into()));
    let below = Rect { y: panel.area.y + 1, height: panel.area.height.checked_sub(1)?, ..panel.area };
    panel.canvas.render(Paragraph::new(lines).wrap(Wrap { trim: false }), below);
    Some(())
}
