//! A scan as text, JSON, CSV, Markdown and HTML.

mod column;
mod html;
pub mod json;
mod markdown;
pub mod text;

use std::collections::{BTreeMap, HashSet};

pub use column::{Column, check_filter, passes};

use super::table::Table;
use crate::asm::names;
use crate::engine::Figures;
use crate::engine::scan::{Failure, Fate, Row, Scan};
use crate::support::diagnostic::{Diagnostic, Severity};
use crate::support::text::count;

pub use html::{MOST_DIFFS as MOST_DIFFS_ON_PAGE, page};
pub use markdown::{MOST_DIFFS as MOST_DIFFS_IN_COMMENT, comment};

/// What the cells leave unsaid.
pub const LEGEND: &str = "Spills (stores and loads), stack and shared memory are in bytes. - is unknown, an occupancy with ? \
                      rests on a guessed block size, and one with ≤ leaves out dynamic shared memory of unknown size.";

/// `296 kernels for sm_90 in 7 files; 3 spill`, or the verdicts.
pub fn headline(scan: &Scan) -> String {
    let present = || scan.rows.iter().filter(|row| row.fate() != Some(Fate::Removed));
    let mut start = count(scan.rows.len(), "kernel");
    if let Some(arch) = scan.arch() {
        start += &format!(" for {arch}");
    }
    let files: HashSet<_> = present().map(|row| &row.home.file).collect();
    if files.len() > 1 {
        start += &format!(" in {} files", files.len());
    }
    let mut parts = vec![];
    let mut fates = BTreeMap::<Fate, usize>::new();
    for fate in scan.rows.iter().filter_map(Row::fate) {
        *fates.entry(fate).or_default() += 1;
    }
    parts.extend(fates.into_iter().map(|(fate, count)| format!("{count} {fate}")));
    let spilling = present().filter(|row| row.figures.spill_bytes() > Some(0));
    let newly = spilling.clone().filter(|row| {
        row.fate() == Some(Fate::Added) || row.before().is_some_and(|before| before.spill_bytes() == Some(0))
    });
    let unknown = present().filter(|row| row.figures.spill_bytes().is_none()).count();
    match (spilling.count(), newly.count()) {
        (0, _) if unknown > 0 || scan.rows.is_empty() => {}
        (0, _) => parts.push("none with spills".into()),
        (all, 0) => parts.push(format!("{all} with spills")),
        (all, newly) => parts.push(format!("{all} with spills ({newly} new)")),
    }
    if unknown > 0 {
        parts.push(format!("{unknown} with unknown spills"));
    }
    let failed: HashSet<_> = scan.failures.iter().map(|failure| &failure.file).collect();
    if !failed.is_empty() {
        parts.push(format!("{} failed", count(failed.len(), "file")));
    }
    let filter = scan.filter.as_ref().map_or(String::new(), |filter| format!(" ({filter})"));
    format!("{start}{}{}{filter}", if parts.is_empty() { "" } else { ": " }, parts.join(", "))
}

/// An error for each file that failed, and then all else that there is to say.
pub fn diagnostics(scan: &Scan) -> Vec<Diagnostic> {
    let mut all: Vec<_> = scan.failures.iter().map(|failure| complaint(scan, failure)).collect();
    all.extend(scan.diagnostics.iter().cloned());
    all
}

/// The first error of a file that failed. It names that file, since the error may lie in a header.
pub fn complaint(scan: &Scan, failure: &Failure) -> Diagnostic {
    let first = failure.error.first().cloned().unwrap_or(Diagnostic::error("it failed"));
    let mut complaint = if first.path().is_none_or(|path| path == failure.file) {
        let line = first.line;
        first.at(&failure.file, line)
    } else {
        let message = first.message_with_place();
        Diagnostic { message, ..first }.at(&failure.file, None)
    };
    if failure.is_earlier {
        complaint.message = format!("in {}: {}", scan.against.as_deref().unwrap_or_default(), complaint.message);
    }
    complaint
}

/// The diagnostics that a reader of a page or a comment must not miss.
fn notes(scan: &Scan) -> Vec<Diagnostic> {
    let mut notes = diagnostics(scan);
    notes.retain(|note| note.severity != Severity::Note || !note.has_code("objects"));
    notes
}

fn table<'a>(columns: &[Column], rows: impl IntoIterator<Item = &'a Row>, longest_name: usize) -> Table {
    let mut table = Table::with_columns(columns.iter().map(|column| (column.heading(), column.align())));
    for row in rows {
        table.push(columns.iter().map(|column| names::abbreviated(&column.cell(row), longest_name)));
    }
    table
}

/// Each figure is a plain number, and one that is unknown is left empty. So are the `threads` that were guessed.
pub fn csv(scan: &Scan) -> String {
    let mut columns = Column::all();
    columns.retain(|column| *column != Column::Verdict || scan.against.is_some());
    let earlier: Vec<_> =
        columns.iter().copied().filter(|column| column.is_figure() && scan.against.is_some()).collect();
    let headings = columns.iter().map(|column| column.heading().to_owned()).chain(["threads".into()]);
    let mut table = Table::new(headings.chain(earlier.iter().map(|column| format!("{} before", column.heading()))));
    let number = |column: Column, figures: &Figures| {
        let known = if column == Column::Occupancy { figures.occupancy } else { column.number(figures) };
        known.map(|number| number.to_string()).unwrap_or_default()
    };
    for row in &scan.rows {
        let cell = |&column: &Column| if column.is_figure() { number(column, &row.figures) } else { column.cell(row) };
        let threads = row.figures.threads.map(|threads| threads.to_string()).unwrap_or_default();
        let before = |&column: &Column| row.before().map(|before| number(column, before)).unwrap_or_default();
        table.push(columns.iter().map(cell).chain([threads]).chain(earlier.iter().map(before)));
    }
    table.csv()
}
