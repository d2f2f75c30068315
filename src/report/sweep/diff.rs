//! The winner's diff, as text that a saved sweep can hold.

use crate::engine::diff::KernelDiff;
use crate::engine::sweep::DiffText;
use crate::report::diff::text;

const MOST_LINES: usize = 3000;

pub fn diff(found: &KernelDiff) -> DiffText {
    let (summary, lines) = text::plain(found, MOST_LINES);
    DiffText { summary, lines }
}
