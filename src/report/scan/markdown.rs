//! A scan as Markdown that fits a comment on a pull request.

use super::{Column, LEGEND, headline, notes, table};
use crate::asm::names;
use crate::engine::diff::KernelDiff;
use crate::engine::scan::{Fate, Row, Scan};
use crate::report::diff::summary::explanation;
use crate::report::diff::text as diff_text;
use crate::report::table::markdown_text;
use crate::support::text::{clip, count, printable};

pub const MOST_DIFFS: usize = 10;
/// GitHub takes 65,536 characters, and whoever posts this may want to add some.
const MOST_BYTES: usize = 60_000;
const MOST_ROWS: usize = 40;
const MOST_NOTES: usize = 10;
const MOST_LINES_OF_A_DIFF: usize = 60;
const LONGEST_NAME: usize = 90;
const LONGEST_NOTE: usize = 300;

/// With verdicts, it lists the kernels that differ. Without, it lists the first of them all.
pub fn comment(scan: &Scan) -> String {
    let against = scan.against.as_ref().map_or(String::new(), |against| format!(" against {}", code_span(against)));
    let mut comment = format!("### {}{against}\n\n**{}**\n\n", code_span(&scan.label), markdown_text(&headline(scan)));
    let notes = notes(scan);
    for note in notes.iter().take(MOST_NOTES) {
        comment += &format!("- {}\n", code_span(&note.to_string()));
    }
    if notes.len() > MOST_NOTES {
        comment += &format!("- and {} more\n", notes.len() - MOST_NOTES);
    }
    if !notes.is_empty() {
        comment += "\n";
    }
    let listed: Vec<_> = scan.rows.iter().filter(|row| row.fate() != Some(Fate::Identical)).collect();
    comment += &rows(scan, &listed, MOST_BYTES.saturating_sub(comment.len()));
    for (row, found) in listed.iter().filter_map(|row| Some((row, row.diff()?))).take(MOST_DIFFS) {
        let details = details(row, found);
        if comment.len() + details.len() <= MOST_BYTES {
            comment += &details;
        }
    }
    comment
}

/// The table has as many rows as fit in `room`.
fn rows(scan: &Scan, listed: &[&Row], room: usize) -> String {
    let mut columns = Column::of(scan);
    // A comment is narrow and scrolls sideways, so the name comes early.
    columns.sort_by_key(|column| (*column != Column::Verdict, *column != Column::Kernel));
    for shown in (1..=listed.len().min(MOST_ROWS)).rev() {
        let mut table = table(&columns, listed[..shown].iter().copied(), LONGEST_NAME);
        for (cell, column) in table.rows.iter_mut().flat_map(|cells| cells.iter_mut().zip(&columns)) {
            if matches!(column, Column::Kernel | Column::File | Column::Module) && !cell.is_empty() {
                *cell = code_span(cell).replace('|', "\\|");
            }
        }
        let mut text = table.markdown_with(str::to_owned);
        if listed.len() > shown {
            text += &format!("\nAnd {} besides.\n", count(listed.len() - shown, "kernel"));
        }
        text += &format!("\n<sub>{LEGEND}</sub>\n\n");
        if text.len() <= room {
            return text;
        }
    }
    String::new()
}

fn details(row: &Row, found: &KernelDiff) -> String {
    let (summary, lines) = diff_text::plain(found, MOST_LINES_OF_A_DIFF);
    // Markdown is not read inside the tag, so there the text needs HTML's escapes alone.
    let escaped = |text: &str| printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let name = escaped(&names::abbreviated(row.figures.short_name(), LONGEST_NAME));
    let title = format!("<code>{name}</code>: {}", escaped(&clip(&explanation(&found.diff), LONGEST_NOTE)));
    let code = if found.diff.rows_changed > 0 { fenced("diff", &lines.join("\n")) } else { String::new() };
    format!("<details><summary>{title}</summary>\n\n{}{code}</details>\n\n", fenced("text", summary.trim_end()))
}

fn fenced(language: &str, text: &str) -> String {
    let fence = "`".repeat(most_backticks(text).max(2) + 1);
    format!("{fence}{language}\n{text}\n{fence}\n\n")
}

/// Anywhere else in a comment, `#3` would link to an issue, and `@name` would call a person.
fn code_span(text: &str) -> String {
    let text = printable(&clip(text, LONGEST_NOTE)).into_owned();
    match most_backticks(&text) {
        0 => format!("`{text}`"),
        most => format!("{0} {text} {0}", "`".repeat(most + 1)),
    }
}

/// A fence must be longer than this run in its text.
fn most_backticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}
