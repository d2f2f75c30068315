//! The Summary tab.

use ratatui::layout::Rect;

use super::TALL;
use crate::asm::listing::Language;
use crate::report::diff::summary::Section;
use crate::report::diff::{Piece, Tone};
use crate::tui::panes::code::{CodeComparison, CodePane};
use crate::tui::theme::Role;
use crate::tui::widgets::Canvas;

/// From this width on, the last section stands beside the others.
const TWO_COLUMNS: u16 = 140;
const WIDEST_COLUMN: u16 = 110;

struct Column {
    area: Rect,
    lines: Vec<Vec<Piece>>,
}

impl Column {
    fn new<'a>(sections: impl IntoIterator<Item = &'a Section>, area: Rect) -> Self {
        let area = Rect { x: area.x + 1, width: area.width.saturating_sub(2), ..area };
        let mut lines = Vec::new();
        for section in sections {
            lines.extend(section.iter().flat_map(|paragraph| paragraph.wrap(area.width.into())));
            if area.height >= TALL {
                lines.push(Vec::new());
            }
        }
        Self { area, lines }
    }
}

/// A profile comes first. On a wide screen it has the left column to itself.
fn columns(pane: &CodePane, comparison: &CodeComparison, area: Rect) -> Vec<Column> {
    let sections = &comparison.summary;
    let profile = pane.profile.as_ref().map_or(&[][..], |profile| &profile.summary);
    if area.width >= TWO_COLUMNS && profile.len() + sections.len() > 1 {
        let (first, last) =
            if profile.is_empty() { sections.split_at(sections.len() - 1) } else { (profile, &sections[..]) };
        let width = (area.width * 11 / 20).min(WIDEST_COLUMN);
        let right = Rect { x: area.x + width, width: area.width - width, ..area };
        return vec![Column::new(first, Rect { width, ..area }), Column::new(last, right)];
    }
    let mut column = Column::new(profile.iter().chain(sections), area);
    if comparison.listings(Language::Sass).is_none() {
        column.lines.push(vec![Tone::Dim.on(comparison.why_no(Language::Sass))]);
    }
    vec![column]
}

pub fn height(pane: &CodePane, area: Rect) -> usize {
    let Some(comparison) = &pane.comparison else { return 0 };
    columns(pane, comparison, area).iter().map(|column| column.lines.len()).max().unwrap_or(0)
}

pub fn draw(pane: &CodePane, comparison: &CodeComparison, canvas: &mut Canvas, area: Rect) {
    let (top, height) = (pane.summary_top, usize::from(area.height));
    for Column { area: column, lines } in columns(pane, comparison, area) {
        let rest = &lines[top.min(lines.len().saturating_sub(height))..];
        for (row, line) in rest.iter().take(height).enumerate() {
            let mut pen = canvas.pen(column.intersection(area), row);
            let more = rest[row + 1..].iter().filter(|line| !line.is_empty()).count();
            if row + 1 == height && more > 0 {
                pen.put_last(&format!("↓ {more} more"), Role::Dim, 0);
            }
            pen.pieces(line);
        }
    }
}
