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
}

/// The pairs that stand in one row: the aligned labels and branches, and between them as many as keep their order.
pub fn anchors(pairing: &Pairing) -> Vec<[usize; 2]> {
    let region = |side: usize, pair: &[usize; 2]| pairing.regions[side][pair[side]];
    let pairs: Vec<_> = pairing.pairs().filter(|pair| region(A, pair) == region(B, pair)).collect();
    skeleton::increasing(&pairs)
}

pub fn lay_out(anchors: &[[usize; 2]], marks: &[Vec<Mark>; 2]) -> Vec<Row> {
    let row = |lines: [Option<usize>; 2]| {
        let change = match [A, B].map(|side| lines[side].map(|at| marks[side][at].change)) {
            [Some(Change::Removed), Some(Change::Added)] => Change::Changed,
            [a, b] => a.max(b).unwrap_or_default(),
        };
        Row { lines, change }
    };
    let (mut rows, mut next) = (Vec::new(), [0, 0]);
    for end in anchors.iter().copied().chain([[marks[A].len(), marks[B].len()]]) {
        while next != end {
            let needs_reading = [A, B].map(|s| (next[s] < end[s]).then(|| marks[s][next[s]].change.needs_reading()));
            // A line that can be folded never shares a row with one that cannot.
            let taken = match needs_reading {
                [Some(a), Some(b)] if a != b => [!a, !b],
                _ => needs_reading.map(|side| side.is_some()),
            };
            rows.push(row([A, B].map(|side| taken[side].then_some(next[side]))));
            next = [A, B].map(|side| next[side] + usize::from(taken[side]));
        }
        if end[A] < marks[A].len() {
            rows.push(row(end.map(Some)));
            next = end.map(|at| at + 1);
        }
    }
    rows
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fold {
    pub rows: Range<usize>,
    /// Of its rows, by their `Change`.
    counts: [usize; 4],
}

/// `412 rows: 12 same, 300 renamed, 100 moved`.
impl fmt::Display for Fold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kinds = self.counts.iter().zip(["same", "renamed", "moved", "rewritten"]).filter(|(count, _)| **count > 0);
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
    for run in rows.chunk_by(|a, b| a.change.needs_reading() == b.change.needs_reading()) {
        let start = end;
        end += run.len();
        let first = if start == 0 { 0 } else { start.saturating_add(context) };
        let hidden = first..if end == rows.len() { end } else { end.saturating_sub(context) };
        if !run[0].change.needs_reading() && hidden.len() >= SHORTEST_FOLD {
            let mut counts = [0; 4];
            rows[hidden.clone()].iter().for_each(|row| counts[row.change as usize] += 1);
            folds.push(Fold { rows: hidden, counts });
        }
    }
    folds
}
