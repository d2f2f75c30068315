//! Leaves to read the lines that look only renamed, moved or rewritten, and are more than that.

use std::collections::HashSet;

use super::fit::Fit;
use super::pairing::Pairing;
use super::{A, B, Change, Mark, Rewrite, proof};
use crate::analysis::flow::Value;
use crate::asm::listing::{Line, Memory, SideEffect};

/// Marks these lines of A, and their counterparts, as changed.
pub fn lines(pairing: &Pairing, lines: impl IntoIterator<Item = usize>, marks: &mut [Vec<Mark>; 2]) {
    for a in lines {
        if let Some(b) = pairing.partner(A, a) {
            marks[A][a].change = Change::Changed;
            marks[B][b].change = Change::Changed;
        }
    }
}

/// "Nothing else to read" needs a proof. Where there is something else, two changes of meaning are still looked for,
/// which a new schedule does not bring about.
pub fn hidden_changes(pairing: &Pairing, marks: &mut [Vec<Mark>; 2]) {
    if marks.iter().flatten().all(|mark| !mark.change.needs_reading()) {
        if let Err((_, in_doubt)) = proof::check(pairing, &marks[A]) {
            lines(pairing, in_doubt, marks);
        }
        return;
    }
    let mut found = crossed_barriers(pairing, marks);
    for pair in pairing.pairs() {
        if !marks[A][pair[A]].change.needs_reading() && reads_another_line(pairing, pair, marks) {
            found.push(pair[A]);
        }
    }
    lines(pairing, found, marks);
}

/// Whether an operand reads the result of one folded line in A, and in B that of another, which computes something else.
fn reads_another_line(pairing: &Pairing, pair: [usize; 2], marks: &[Vec<Mark>; 2]) -> bool {
    let [a, b] = [A, B].map(|side| &pairing.prints[side].lines[pair[side]]);
    if a.opcode != b.opcode || a.operands.len() != b.operands.len() {
        return false;
    }
    let is_another = |values: (Value, Value)| {
        let (Value::Result { line: of_a, .. }, Value::Result { line: of_b, .. }) = values else { return false };
        let sources = [of_a as usize, of_b as usize];
        [A, B].into_iter().all(|side| {
            let (mark, other) = (&marks[side][sources[side]], 1 - side);
            let Some(partner) = mark.partner else { return false };
            // Twins may have been paired crosswise, and so may lines in which a constant gave way to a register.
            let is_twin = pairing.prints[other].lines[partner].near == pairing.prints[other].lines[sources[other]].near;
            let inputs = |side: usize, at: usize| pairing.code[side].flow.sources(at).len();
            !mark.change.needs_reading() && !is_twin && inputs(side, sources[side]) == inputs(other, partner)
        })
    };
    let values = |side: usize, operand| pairing.code[side].flow.operand(pair[side], operand);
    let differs_in = |fit: Fit| {
        (0..a.operands.len()).any(|operand| values(A, operand).zip(values(B, fit.counterpart(operand))).any(is_another))
    };
    // Most lines agree with their operands in the order of the text, which spares the search for the best order.
    differs_in(Fit::default()) && differs_in(pairing.fit(pair))
}

/// The barriers of A that a folded access to memory which threads share is before on one side, and after on the other.
fn crossed_barriers(pairing: &Pairing, marks: &[Vec<Mark>; 2]) -> Vec<usize> {
    let barriers = [A, B].map(|side| {
        let all = pairing.code[side].lines().iter().enumerate();
        Vec::from_iter(
            all.filter(|&(at, line)| is_barrier(line) && pairing.partner(side, at).is_some()).map(|(at, _)| at),
        )
    });
    let mut crossed = Vec::new();
    for pair in pairing.pairs() {
        let is_access = [A, B].iter().all(|&side| is_seen_by_others(&pairing.code[side].lines()[pair[side]]));
        if is_access && !marks[A][pair[A]].change.needs_reading() {
            let [in_a, in_b] = [A, B].map(|side| barriers[side].partition_point(|&barrier| barrier < pair[side]));
            if in_a != in_b {
                crossed.extend(barriers[A].get(in_a.min(in_b)));
            }
        }
    }
    crossed
}

fn is_barrier(line: &Line) -> bool {
    matches!(line.opcode(), "BAR" | "MEMBAR" | "bar" | "barrier" | "membar" | "fence")
}

fn is_seen_by_others(line: &Line) -> bool {
    matches!(line.effect, SideEffect::Reads(memory) | SideEffect::Writes(memory) if memory != Memory::Local)
}

/// One edit of the source that is unrolled or inlined looks like a rewrite. So the first line of each rewrite is left
/// to read, unless one of its source lines has a line to read already.
pub fn examples(pairing: &Pairing, rewrites: &[Rewrite], marks: &mut [Vec<Mark>; 2]) {
    let place = |at: usize| pairing.code[A].listing.place(at);
    let to_read = (0..marks[A].len()).filter(|&at| marks[A][at].change.needs_reading());
    let shown: HashSet<_> = to_read.filter_map(place).collect();
    for rewrite in rewrites {
        let is_shown =
            |&at: &usize| marks[A][at].change.needs_reading() || place(at).is_some_and(|place| shown.contains(place));
        if !rewrite.lines.iter().any(is_shown) {
            lines(pairing, rewrite.lines.first().copied(), marks);
        }
    }
}
