//! The winner's diff, as text that a saved sweep can hold.

use crate::engine::diff::KernelDiff;
use crate::engine::sweep::DiffText;
use crate::report::diff::text::{self, Layout};

const LAYOUT: Layout = Layout { width: 120, side_by_side: false, context: Some(2), colour: false };
const MOST_LINES: usize = 3000;

pub fn diff(KernelDiff { sides, code, diff }: &KernelDiff) -> DiffText {
    let (sides, code) = (sides.each_ref(), code.each_ref());
    let mut lines: Vec<_> = text::listing(sides, code, diff, LAYOUT).lines().map(str::to_owned).collect();
    if lines.len() > MOST_LINES {
        let more = lines.len() - MOST_LINES;
        lines.truncate(MOST_LINES);
        lines.push(format!("⋯ {more} more lines, which `warpdial diff` shows"));
    }
    DiffText { summary: text::summary(sides, code, diff, LAYOUT), lines }
}
