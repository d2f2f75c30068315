//! A diff for standard output: the summary, then the rows, unified or side by side.

use std::ops::Range;

use crossterm::style::{ContentStyle, Stylize};
use unicode_width::UnicodeWidthStr;

use super::{Piece, Tone, summary};
use crate::analysis::Code;
use crate::analysis::diff::{A, B, Change, Diff};
use crate::engine::diff::{SIDE_NAMES, Side};
use crate::support::text;

#[derive(Clone, Copy)]
pub struct Layout {
    pub width: usize,
    pub side_by_side: bool,
    /// How many rows to show around each that needs reading. `None` folds nothing.
    pub context: Option<usize>,
    pub colour: bool,
}

pub fn summary(sides: [&Side; 2], code: [&Code; 2], diff: &Diff, layout: Layout) -> String {
    let section = |section: &summary::Section| {
        let lines = section.iter().flat_map(|paragraph| paragraph.wrap(layout.width));
        lines.map(|line| print(&line, layout.colour)).collect::<String>()
    };
    summary::of_two(sides, code[A].listing.language, Some(diff)).iter().map(section).collect::<Vec<_>>().join("\n")
}

pub fn listing(sides: [&Side; 2], code: [&Code; 2], diff: &Diff, layout: Layout) -> String {
    let printer = Printer { code, diff, layout };
    let mut lines = Vec::new();
    if layout.side_by_side {
        let label = |side: usize| vec![Tone::Side(side).on(format!("{} {}", SIDE_NAMES[side], sides[side].label))];
        lines.push(printer.columns([label(A), label(B)]));
    }
    let mut next = 0;
    for fold in layout.context.map_or(Vec::new(), |context| diff.folds(context)) {
        printer.hunk(next..fold.rows.start, &mut lines);
        lines.push(vec![Tone::Dim.on(format!("⋯ {fold}"))]);
        next = fold.rows.end;
    }
    printer.hunk(next..diff.rows.len(), &mut lines);
    lines.iter().map(|line| print(line, layout.colour)).collect()
}

struct Printer<'a> {
    code: [&'a Code; 2],
    diff: &'a Diff,
    layout: Layout,
}

impl Printer<'_> {
    fn hunk(&self, rows: Range<usize>, lines: &mut Vec<Vec<Piece>>) {
        let mut worth_reading = self.diff.rows[rows.clone()].iter().filter(|row| row.change.needs_reading());
        let first = worth_reading.find_map(|row| [B, A].into_iter().find_map(|side| Some((side, row.lines[side]?))));
        if let Some((side, line)) = first {
            lines.push(vec![Tone::Title.on(format!("@@ {}", self.code[side].surroundings(line)))]);
        }
        if self.layout.side_by_side {
            let cell = |side, line: Option<usize>| line.map_or(Vec::new(), |line| self.cell(side, line, None));
            lines.extend(self.diff.rows[rows].iter().map(|row| self.columns([A, B].map(|s| cell(s, row.lines[s])))));
        } else {
            let rows = self.diff.unified(rows).into_iter();
            lines.extend(rows.map(|(side, line)| self.cell(side, line, Some(unified_signs(self.diff, side, line)))));
        }
    }

    fn cell(&self, side: usize, at: usize, signs: Option<String>) -> Vec<Piece> {
        let (line, mark) = (&self.code[side].lines()[at], &self.diff.marks[side][at]);
        let change = match mark.change {
            Change::Changed | Change::Rewritten if signs.is_some() => [Change::Removed, Change::Added][side],
            change => change,
        };
        let tone = if change < Change::Rewritten { Tone::Plain } else { Tone::Change(change) };
        let source = self.code[side].listing.place(at).map_or(String::new(), |place| place.line.to_string());
        let address = line.address.map_or(String::new(), |address| format!("{address:04x}"));
        let gutter = if line.is_instruction() { format!(" {address:>4} {source:>4}  ") } else { " ".repeat(10) };
        let mut pieces =
            vec![Tone::Change(change).on(signs.unwrap_or(mark.change.sign().into())), Tone::Dim.on(gutter)];
        // Without colour there is no way to mark a part of the line.
        let mut spans = if self.layout.colour { mark.spans.clone() } else { vec![] };
        spans.sort_by_key(|span| span.start);
        let mut from = 0;
        for span in spans {
            pieces.extend([tone.on(&line.text[from..span.start]), Tone::Marked(change).on(&line.text[span.clone()])]);
            from = span.end;
        }
        pieces.push(tone.on(&line.text[from..]));
        pieces
    }

    fn columns(&self, cells: [Vec<Piece>; 2]) -> Vec<Piece> {
        let width = self.layout.width.saturating_sub(3) / 2;
        let [left, right] = cells.map(|pieces| {
            let mut room = width;
            let clip = |piece: Piece| {
                let text = text::clip(&piece.text, room).into_owned();
                room -= text.width();
                Piece { text, ..piece }
            };
            let mut pieces: Vec<_> = pieces.into_iter().map(clip).collect();
            pieces.push(Tone::Plain.on(" ".repeat(room)));
            pieces
        });
        [left, vec![Tone::Dim.on(" │ ")], right].concat()
    }
}

/// `-` or `+` as in any unified diff, then what kind of change it is.
pub fn unified_signs(diff: &Diff, side: usize, line: usize) -> String {
    match diff.marks[side][line].change {
        change @ (Change::Removed | Change::Added) => format!("{} ", change.sign()),
        change @ (Change::Rewritten | Change::Changed) => format!("{}{}", ['-', '+'][side], change.sign()),
        change => format!(" {}", change.sign()),
    }
}

fn print(pieces: &[Piece], colour: bool) -> String {
    let paint = |piece: &Piece| match style(piece.tone) {
        style if colour && style != ContentStyle::new() && !piece.text.is_empty() => {
            style.apply(&piece.text).to_string()
        }
        _ => piece.text.clone(),
    };
    pieces.iter().map(paint).collect::<String>().trim_end().to_owned() + "\n"
}

fn style(tone: Tone) -> ContentStyle {
    let plain = ContentStyle::new();
    match tone {
        Tone::Plain | Tone::Change(Change::Same) => plain,
        Tone::Dim | Tone::Change(Change::Renamed) => plain.dim(),
        Tone::Title => plain.bold(),
        Tone::Good | Tone::Change(Change::Added) => plain.dark_green(),
        Tone::Bad | Tone::Change(Change::Removed) => plain.dark_red(),
        Tone::Side(A) => plain.dark_blue().bold(),
        Tone::Side(_) | Tone::Change(Change::Changed) => plain.dark_yellow(),
        Tone::Change(Change::Moved) => plain.dark_magenta(),
        Tone::Change(Change::Rewritten) => plain.dark_cyan(),
        Tone::Marked(change) => style(Tone::Change(change)).reverse(),
    }
}
