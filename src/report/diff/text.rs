//! A diff for standard output: the summary, then the rows, unified or side by side.

use std::ops::Range;

use crossterm::style::{ContentStyle, Stylize};
use unicode_width::UnicodeWidthStr;

use super::{Piece, Tone, summary};
use crate::analysis::Code;
use crate::analysis::diff::{A, B, Change, Diff};
use crate::engine::diff::{KernelDiff, SIDE_NAMES, Side};
use crate::support::text;

#[derive(Clone, Copy)]
pub struct Layout {
    pub width: usize,
    pub side_by_side: bool,
    /// How many rows to show around each that needs reading. `None` folds nothing.
    pub context: Option<usize>,
    pub colour: bool,
}

pub const PLAIN: Layout = Layout { width: 120, side_by_side: false, context: Some(2), colour: false };

pub fn summary(sides: [&Side; 2], code: [&Code; 2], diff: &Diff, layout: Layout) -> String {
    sections(&summary::of_two(sides, code[A].listing.language, Some(diff)), layout)
}

/// The sections, with an empty line between any two.
pub fn sections(sections: &[summary::Section], layout: Layout) -> String {
    let section = |section: &summary::Section| {
        let lines = section.iter().flat_map(|paragraph| paragraph.wrap(layout.width));
        lines.map(|line| print(&line, layout.colour)).collect::<String>()
    };
    sections.iter().map(section).collect::<Vec<_>>().join("\n")
}

/// The summary and at most `most_lines` rows, for a file.
pub fn plain(KernelDiff { sides, code, diff }: &KernelDiff, most_lines: usize) -> (String, Vec<String>) {
    let (sides, code) = (sides.each_ref(), code.each_ref());
    let mut lines: Vec<_> = listing(sides, code, diff, PLAIN).lines().map(str::to_owned).collect();
    if lines.len() > most_lines {
        let more = lines.split_off(most_lines).len();
        lines.push(more_lines(more));
    }
    (summary(sides, code, diff, PLAIN), lines)
}

pub fn more_lines(count: usize) -> String {
    format!("⋯ {count} more lines, which `warpdial diff` shows")
}

/// A line of a listing. It has one cell, or one for each side.
pub type Cells = Vec<Vec<Piece>>;

pub fn listing(sides: [&Side; 2], code: [&Code; 2], diff: &Diff, layout: Layout) -> String {
    let line = |cells: Cells| match <[_; 2]>::try_from(cells) {
        Ok(both) => print(&columns(both, layout.width), layout.colour),
        Err(one) => print(&one.concat(), layout.colour),
    };
    cells(sides, code, diff, layout).into_iter().map(line).collect()
}

pub fn cells(sides: [&Side; 2], code: [&Code; 2], diff: &Diff, layout: Layout) -> Vec<Cells> {
    let printer = Printer { code, diff, layout };
    let mut lines = Vec::new();
    if layout.side_by_side {
        let label = |side: usize| vec![Tone::Side(side).on(format!("{} {}", SIDE_NAMES[side], sides[side].label))];
        lines.push(vec![label(A), label(B)]);
    }
    let mut next = 0;
    for fold in layout.context.map_or(Vec::new(), |context| diff.folds(context)) {
        printer.hunk(next..fold.rows.start, &mut lines);
        lines.push(vec![vec![Tone::Dim.on(format!("⋯ {fold}"))]]);
        next = fold.rows.end;
    }
    printer.hunk(next..diff.rows.len(), &mut lines);
    lines
}

struct Printer<'a> {
    code: [&'a Code; 2],
    diff: &'a Diff,
    layout: Layout,
}

impl Printer<'_> {
    fn hunk(&self, rows: Range<usize>, lines: &mut Vec<Cells>) {
        let mut worth_reading = self.diff.rows[rows.clone()].iter().filter(|row| row.needs_reading());
        let first = worth_reading.find_map(|row| [B, A].into_iter().find_map(|side| Some((side, row.lines[side]?))));
        if let Some((side, line)) = first {
            lines.push(vec![vec![Tone::Title.on(format!("@@ {}", self.code[side].surroundings(line)))]]);
        }
        if self.layout.side_by_side {
            let cell = |side, line: Option<usize>| line.map_or(Vec::new(), |line| self.cell(side, line, None));
            lines.extend(self.diff.rows[rows].iter().map(|row| [A, B].map(|s| cell(s, row.lines[s])).into()));
        } else {
            let rows = self.diff.unified(rows).into_iter();
            lines.extend(
                rows.map(|(side, line)| vec![self.cell(side, line, Some(unified_signs(self.diff, side, line)))]),
            );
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
}

fn columns(cells: [Vec<Piece>; 2], whole_width: usize) -> Vec<Piece> {
    let width = whole_width.saturating_sub(3) / 2;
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
