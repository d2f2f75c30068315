//! The Summary tab.

use ratatui::layout::Rect;

use super::TALL;
use super::pen::Canvas;
use crate::asm::listing::Language;
use crate::report::diff::summary::Section;
use crate::report::diff::{Piece, Tone};
use crate::tui::code::{Comparison, Viewer};
use crate::tui::theme::Role;

/// From this width on, the last section stands beside the others.
const TWO_COLUMNS: u16 = 140;
const WIDEST_COLUMN: u16 = 110;

type Column = (Rect, Vec<Vec<Piece>>);

fn columns(comparison: &Comparison, area: Rect) -> Vec<Column> {
    let column = |sections: &[Section], x: u16, width: u16| {
        let area = Rect { x: x + 1, width: width.saturating_sub(2), ..area };
        let gap = || (area.height >= TALL).then(Vec::new);
        let lines = sections
            .iter()
            .flat_map(|section| section.iter().flat_map(|text| text.wrap(area.width.into())).chain(gap()));
        (area, lines.collect::<Vec<_>>())
    };
    let sections = &comparison.summary;
    if area.width >= TWO_COLUMNS && sections.len() > 1 {
        let ((first, last), width) = (sections.split_at(sections.len() - 1), (area.width * 11 / 20).min(WIDEST_COLUMN));
        return vec![column(first, area.x, width), column(last, area.x + width, area.width - width)];
    }
    let (area, mut lines) = column(sections, area.x, area.width);
    lines.extend(comparison.listings(Language::Sass).is_none().then(|| vec![Tone::Dim.on(super::listing::WAITING)]));
    vec![(area, lines)]
}

pub fn height(viewer: &Viewer, area: Rect) -> usize {
    viewer
        .comparison
        .iter()
        .flat_map(|comparison| columns(comparison, area))
        .map(|(_, lines)| lines.len())
        .max()
        .unwrap_or(0)
}

pub fn draw(comparison: &Comparison, top: usize, canvas: &mut Canvas, area: Rect) {
    let height = usize::from(area.height);
    for (column, lines) in columns(comparison, area) {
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
