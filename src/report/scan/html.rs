//! A scan as one page. Its cells are worked out here, and assets/pages/scan.html lays them out.

use serde_json::{Value, json};

use super::{Column, LEGEND, headline, notes};
use crate::analysis::diff::Change;
use crate::asm::names;
use crate::engine::diff::KernelDiff;
use crate::engine::scan::{Fate, Row, Scan};
use crate::report::diff::text::{self as diff_text, Cells, Layout};
use crate::report::diff::{Piece, Tone};
use crate::report::page;

pub const MOST_DIFFS: usize = 50;
const MOST_LINES_OF_A_DIFF: usize = 1000;
const LONGEST_NAME: usize = 200;

pub fn page(scan: &Scan) -> String {
    let columns = Column::of(scan);
    let (mut rows, mut diffs) = (vec![], vec![]);
    for row in &scan.rows {
        let gets_diff = diffs.len() < MOST_DIFFS && row.fate() != Some(Fate::Identical);
        let shown = if gets_diff { row.diff() } else { None };
        rows.push(json!({
            "tip": format!("{} {} {}", Column::Verdict.cell(row), row.home.place(), row.figures.name),
            "cells": Vec::from_iter(columns.iter().map(|&column| cell(column, row))),
            "diff": shown.map(|_| diffs.len()),
        }));
        diffs.extend(shown.map(|found| diff(row, found)));
    }
    let context = json!({
        "title": scan.label,
        "against": scan.against,
        "headline": headline(scan),
        "notes": Vec::from_iter(notes(scan).iter().map(|note| (note.severity, note.to_string()))),
        "headings": Vec::from_iter(columns.iter().map(|column| (column.heading(), column.is_figure()))),
        "rows": rows,
        "legend": LEGEND,
        "diffs": diffs,
    });
    page::render("scan.html", context)
}

fn cell(column: Column, row: &Row) -> Value {
    let text = column.cell(row);
    let tone = match (column, column.is_worse(row)) {
        (Column::Verdict, _) => &text,
        (Column::Kernel, _) => "name",
        (_, Some(true)) => "worse",
        (_, Some(false)) => "better",
        (_, None) => "",
    };
    json!({ "text": names::abbreviated(&text, LONGEST_NAME), "tone": tone, "number": column.number(&row.figures) })
}

fn diff(row: &Row, KernelDiff { sides, code, diff }: &KernelDiff) -> Value {
    let (sides, code) = (sides.each_ref(), code.each_ref());
    // With colour, the operands that changed come as pieces of their own.
    let mut lines =
        diff_text::cells(sides, code, diff, Layout { side_by_side: true, colour: true, ..diff_text::PLAIN });
    if lines.len() > MOST_LINES_OF_A_DIFF {
        let more = lines.split_off(MOST_LINES_OF_A_DIFF).len();
        lines.push(vec![vec![Tone::Dim.on(diff_text::more_lines(more))]]);
    }
    let line = |cells: &Cells| Vec::from_iter(cells.iter().map(|pieces| Vec::from_iter(pieces.iter().map(piece))));
    json!({
        "name": names::abbreviated(row.figures.short_name(), LONGEST_NAME),
        "summary": Vec::from_iter(diff_text::summary(sides, code, diff, diff_text::PLAIN).lines()),
        "lines": Vec::from_iter(lines.iter().map(line)),
    })
}

/// Its class and its text.
fn piece(piece: &Piece) -> (&'static str, String) {
    let class = match piece.tone {
        Tone::Dim | Tone::Change(Change::Renamed | Change::Moved) => "dim",
        Tone::Title | Tone::Side(_) => "title",
        Tone::Change(Change::Added) => "added",
        Tone::Change(Change::Removed) => "removed",
        Tone::Marked(_) => "marked",
        Tone::Plain | Tone::Good | Tone::Bad | Tone::Change(_) => "",
    };
    (class, piece.text.clone())
}
