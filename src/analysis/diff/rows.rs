//! Lays two listings side by side, each in its own order, and finds the stretches that can be folded away.

use std::fmt;
use std::ops::Range;

use super::pairing::Pairing;
use super::{A, B, Change, Mark, skeleton};

/// A fold that would hide fewer rows than this saves nothing.
const SHORTEST_FOLD: usize = 3;

/// Two lines that moved or changed may share a row without being each other's counterparts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Row {
    pub lines: [Option<usize>; 2],
    pub change: Change,
    /// It would need reading, but only repeats what another copy of an unrolled loop's body shows.
    pub is_repeat: bool,
}

impl Row {
    pub fn needs_reading(&self) -> bool {
        self.change.needs_reading() && !self.is_repeat
    }
}

/// The pairs that stand in one row: the aligned labels and branches, and between them as many as keep their order.
pub fn anchors(pairing: &Pairing) -> Vec<[usize; 2]> {
    let region = |side: usize, pair: &[usize; 2]| pairing.regions[side][pair[side]];
    let pairs: Vec<_> = pairing.pairs().filter(|pair| region(A, pair) == region(B, pair)).collect();
    skeleton::increasing(&pairs)
}

pub fn lay_out(anchors: &[[usize; 2]], marks: &[Vec<Mark>; 2]) -> Vec<Row> {
    let (mut rows, mut next) = (Vec::new(), [0, 0]);
    for &anchor in anchors {
        add_rows_between(next, anchor, marks, &mut rows);
        rows.push(row(anchor.map(Some), marks));
        next = anchor.map(|at| at + 1);
    }
    add_rows_between(next, [marks[A].len(), marks[B].len()], marks, &mut rows);
    rows
}

fn add_rows_between(mut next: [usize; 2], end: [usize; 2], marks: &[Vec<Mark>; 2], rows: &mut Vec<Row>) {
    while next != end {
        let mut lines = [A, B].map(|side| (next[side] < end[side]).then_some(next[side]));
        // A line that can be folded never shares a row with one that cannot, and goes first.
        if let [Some(a), Some(b)] = lines {
            match [marks[A][a].needs_reading(), marks[B][b].needs_reading()] {
                [true, false] => lines[A] = None,
                [false, true] => lines[B] = None,
                _ => {}
            }
        }
        rows.push(row(lines, marks));
        next = [A, B].map(|side| next[side] + usize::from(lines[side].is_some()));
    }
}

fn row(lines: [Option<usize>; 2], marks: &[Vec<Mark>; 2]) -> Row {
    let change = match [A, B].map(|side| lines[side].map(|at| marks[side][at].change)) {
        [Some(Change::Removed), Some(Change::Added)] => Change::Changed,
        [a, b] => a.max(b).unwrap_or_default(),
    };
    let needs_reading = [A, B].into_iter().any(|side| lines[side].is_some_and(|at| marks[side][at].needs_reading()));
    Row { lines, change, is_repeat: change.needs_reading() && !needs_reading }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fold {
    pub rows: Range<usize>,
    /// They count its rows by their kind.
    counts: [usize; FOLDED.len()],
}

/// The kinds of folded rows: the first four of `Change`, and then repeats.
const FOLDED: [&str; 5] = ["same", "renamed", "moved", "rewritten", "repeated by unrolling"];

/// `412 rows: 12 same, 300 renamed, 100 moved`.
impl fmt::Display for Fold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kinds = self.counts.iter().zip(FOLDED).filter(|(count, _)| **count > 0);
        match &kinds.collect::<Vec<_>>()[..] {
            [(count, kind)] => write!(f, "{count} rows, all {kind}"),
            kinds => {
                let kinds: Vec<_> = kinds.iter().map(|(count, kind)| format!("{count} {kind}")).collect();
                write!(f, "{} rows: {}", self.rows.len(), kinds.join(", "))
            }
        }
    }
}

pub fn folds(rows: &[Row], context: usize) -> Vec<Fold> {
    let (mut folds, mut end) = (Vec::new(), 0);
    for run in rows.chunk_by(|a, b| a.needs_reading() == b.needs_reading()) {
        let start = end;
        end += run.len();
        let first = if start == 0 { 0 } else { start.saturating_add(context) };
        let hidden = first..if end == rows.len() { end } else { end.saturating_sub(context) };
        if !run[0].needs_reading() && hidden.len() >= SHORTEST_FOLD {
            let mut counts = [0; FOLDED.len()];
            for row in &rows[hidden.clone()] {
                counts[if row.is_repeat { FOLDED.len() - 1 } else { row.change as usize }] += 1;
            }
            folds.push(Fold { rows: hidden, counts });
        }
    }
    folds
}
