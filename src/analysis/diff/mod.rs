//! Compares two listings: which line became which, what is left to read, and whether they do the same.
//!
//! Labels and branches are aligned first (`skeleton`), then the lines between them are paired by their data flow
//! (`pairing`, by `fingerprint` and `fit`). Each pair is told apart (`edits`), laid out (`rows`) and counted (`tally`).
//! The verdict needs a `proof`, and `unfold` leaves to read what a fold would hide. `data` compares what no line shows.
//! `unrolling` finds the loops that are unrolled differently, and folds their repeats.

mod data;
mod edits;
mod fingerprint;
mod fit;
mod like_loops;
mod pairing;
mod proof;
mod respelling;
mod rows;
mod skeleton;
mod tally;
#[cfg(test)]
mod tests;
mod unfold;
mod unrolling;

use std::fmt;
use std::ops::Range;

use serde::Serialize;

pub use edits::Rewrite;
pub use like_loops::merge_like_loops;
pub use proof::Doubt;
pub use rows::{Fold, Row};
pub use tally::{Site, StackUse, Tally};
pub use unrolling::{Unrolled, Unrolling};

use super::Code;
use crate::asm::Kernel;
use crate::asm::cubin::Data;
use crate::asm::listing::{Kind, Language, Place, Span};
use pairing::Pairing;

/// The two sides, as indices into the pairs that this module deals in.
pub const A: usize = 0;
pub const B: usize = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Identical,
    /// The same instructions run in the same order on the same values, in other registers.
    Renamed,
    /// The same instructions run on the same values, in another order within their blocks.
    Reordered,
    Changed,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Identical => "identical",
            Self::Renamed => "renamed",
            Self::Reordered => "reordered",
            Self::Changed => "changed",
        })
    }
}

/// What became of a line, from the least worth reading to the most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    #[default]
    Same,
    Renamed,
    Moved,
    /// It changed only in ways that many other lines did.
    Rewritten,
    Removed,
    Added,
    Changed,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Same => "same",
            Self::Renamed => "renamed",
            Self::Moved => "moved",
            Self::Rewritten => "rewritten",
            Self::Removed => "removed",
            Self::Added => "added",
            Self::Changed => "changed",
        })
    }
}

impl Change {
    pub fn needs_reading(self) -> bool {
        self > Self::Rewritten
    }

    pub fn sign(self) -> char {
        [' ', '·', '↕', '~', '-', '+', '!'][self as usize]
    }
}

#[derive(Clone, Debug, Default)]
pub struct Mark {
    pub change: Change,
    /// The same line on the other side.
    pub partner: Option<usize>,
    /// The parts of its text that were changed or rewritten.
    pub spans: Vec<Span>,
    /// It differs only in that one side has more copies of its loop's body.
    pub is_repeat: bool,
}

impl Mark {
    pub fn needs_reading(&self) -> bool {
        self.change.needs_reading() && !self.is_repeat
    }
}

/// What is known of two kernels beside their listings.
pub struct Context<'a> {
    pub kernels: [&'a Kernel; 2],
    /// The data of their cubins, which is needed only for SASS.
    pub data: Option<[&'a Data<'a>; 2]>,
    /// They are made of different source text, and not just with different flags.
    pub is_edit: bool,
    /// They are known to be one program, apart from any `#pragma unroll`. Of a cubin, neither is known.
    pub is_same_source: bool,
    /// Gives the number that one of A's source lines has in B's source.
    pub line_in_b: &'a dyn Fn(&Place) -> u32,
}

pub struct Diff {
    pub verdict: Verdict,
    /// Why the verdict is `changed` although each line has its like on the other side.
    pub doubt: Option<Doubt>,
    /// Each line of each side has one.
    pub marks: [Vec<Mark>; 2],
    pub rows: Vec<Row>,
    /// The rows left to read once renaming, moves, rewrites and repeats are folded. Labels do not count.
    pub rows_changed: usize,
    /// The most frequent comes first.
    pub rewrites: Vec<Rewrite>,
    /// The largest loop comes first.
    pub unrolling: Vec<Unrolling>,
    /// What differs without showing in any line, as in `` `gain` has 8 B, not 4 B``. SASS alone has such things.
    pub data: Vec<String>,
    pub tally: Tally,
}

impl Diff {
    pub fn new(code: [&Code; 2], context: &Context) -> Self {
        let pairing = Pairing::new(code);
        let anchors = rows::anchors(&pairing);
        let (mut marks, mut rewrites) = edits::marks(&pairing, &anchors);
        let (mut verdict, mut doubt) = judge(&pairing, context.kernels, &mut marks);
        if verdict == Verdict::Changed && doubt.is_none() {
            unfold::hidden_changes(&pairing, &mut marks);
        }
        let mut data =
            data::differences(code, context, marks.iter().flatten().all(|mark| !mark.change.needs_reading()));
        if verdict != Verdict::Changed {
            data = data::moved_variables(code, context);
            if !data.is_empty() {
                (verdict, doubt) = (Verdict::Changed, Some(Doubt::Data));
            }
        }
        if context.is_edit {
            unfold::examples(&pairing, &rewrites, &mut marks);
        }
        if verdict == Verdict::Identical {
            // The text of equal code can still differ, in symbols that carry the file's name.
            for mark in marks.iter_mut().flatten() {
                mark.change = mark.change.min(Change::Renamed);
                mark.spans.clear();
            }
            rewrites.clear();
        }
        let mut unrolling = Vec::new();
        if verdict == Verdict::Changed && doubt.is_none() {
            unrolling = unrolling::find(code, context, &mut marks);
        }
        let rows = rows::lay_out(&anchors, &marks);
        let is_label =
            |row: &Row| [A, B].iter().all(|&s| row.lines[s].is_none_or(|at| code[s].lines()[at].kind == Kind::Label));
        let rows_changed = rows.iter().filter(|row| row.needs_reading() && !is_label(row)).count();
        let tally = Tally::new(code, &marks);
        Self { verdict, doubt, marks, rows, rows_changed, rewrites, unrolling, data, tally }
    }

    /// The runs of rows with nothing to read, less `context` rows next to those that have.
    pub fn folds(&self, context: usize) -> Vec<Fold> {
        rows::folds(&self.rows, context)
    }

    /// `rows` in one column, as the side and line of each. A line that only moved or was renamed is shown as B
    /// has it, and a run of lines without counterparts is shown with all of A's first.
    pub fn unified(&self, rows: Range<usize>) -> Vec<(usize, usize)> {
        let is_pair =
            |row: usize| matches!(self.rows[row].lines, [Some(a), b @ Some(_)] if self.marks[A][a].partner == b);
        let rows: Vec<_> = rows.collect();
        let runs = rows.chunk_by(|&row, &next| !is_pair(row) && !is_pair(next));
        let mut shown = Vec::new();
        for run in runs {
            let lines_of = |side: usize| run.iter().filter_map(move |&row| self.rows[row].lines[side]);
            let differing = lines_of(A).filter(|&line| self.marks[A][line].change >= Change::Rewritten);
            shown.extend(differing.map(|line| (A, line)));
            shown.extend(lines_of(B).map(|line| (B, line)));
        }
        shown
    }

    /// How many lines of B, or for `Removed` of A, had this happen to them.
    pub fn count(&self, change: Change) -> usize {
        self.marks[if change == Change::Removed { A } else { B }].iter().filter(|mark| mark.change == change).count()
    }
}

/// Where the verdict is `changed` and no line shows why, this also marks the lines in doubt.
fn judge(pairing: &Pairing, kernels: [&Kernel; 2], marks: &mut [Vec<Mark>; 2]) -> (Verdict, Option<Doubt>) {
    let is_sass = pairing.code[A].listing.language == Language::Sass;
    let most = marks.iter().flatten().map(|mark| mark.change).max().unwrap_or_default();
    let is_identical = if is_sass { kernels[A].code_hash == kernels[B].code_hash } else { most == Change::Same };
    if is_identical {
        return (Verdict::Identical, None);
    }
    if most > Change::Moved {
        return (Verdict::Changed, None);
    }
    let outcome =
        if most == Change::Same { Err(proof::hidden_difference(pairing)) } else { proof::check(pairing, &marks[A]) };
    let has_other_data = is_sass && kernels[A].data_hash != kernels[B].data_hash;
    match outcome {
        // Another target has other control bits too, which are not worth reading.
        Ok(_) | Err((Doubt::Encoding | Doubt::Unlisted | Doubt::Opaque(_), _)) if has_other_data => {
            (Verdict::Changed, Some(Doubt::Data))
        }
        Ok(verdict) => (verdict, None),
        Err((doubt, lines)) => {
            unfold::lines(pairing, lines, marks);
            (Verdict::Changed, Some(doubt))
        }
    }
}
