//! Aligns the lines that give a listing its structure: function headings, labels and transfers of control.

use std::collections::HashMap;

use super::fingerprint::{Fingerprints, mix};
use super::{A, B};
use crate::analysis::Code;
use crate::asm::listing::{Kind, Place, Transfer};
use crate::asm::opcodes::Class;

/// An alignment with more cells than this is first split at blocks that are the same on both sides.
const WHOLE_TABLE: usize = 1 << 20;
/// What is still larger is searched only this far from its diagonal.
const BAND: usize = 256;

/// A heading, label or branch, with the code that it opens or closes.
struct Boundary<'a> {
    line: usize,
    /// Only boundaries with the same role can be aligned.
    role: u64,
    of_loop: bool,
    depth: usize,
    place: Option<&'a Place>,
    function: Option<String>,
    /// How many instructions of each class its block or loop has.
    classes: [u32; Class::NAMED.len()],
    /// A hash of its block's masked lines, in any order.
    content: u64,
}

/// Gives pairs of lines of A and B, in order.
pub fn align(code: [&Code; 2], prints: [&Fingerprints; 2]) -> Vec<[usize; 2]> {
    let [a, b] = [A, B].map(|side| boundaries(code[side], prints[side]));
    if a.iter().map(|boundary| boundary.role).eq(b.iter().map(|boundary| boundary.role)) {
        return a.iter().zip(&b).map(|(a, b)| [a.line, b.line]).collect();
    }
    let mut certain = Vec::new();
    if a.len() * b.len() > WHOLE_TABLE {
        let contents = [&a, &b].map(|side| side.iter().map(|boundary| boundary.content).enumerate());
        certain = increasing(&unique(contents));
    }
    let (mut aligned, mut from) = (Vec::new(), [0, 0]);
    for [i, j] in certain {
        aligned.extend(best_alignment(&a[from[A]..i], &b[from[B]..j]));
        aligned.push([a[i].line, b[j].line]);
        from = [i + 1, j + 1];
    }
    aligned.extend(best_alignment(&a[from[A]..], &b[from[B]..]));
    aligned
}

fn boundaries<'a>(code: &'a Code, prints: &Fingerprints) -> Vec<Boundary<'a>> {
    (0..code.lines().len()).filter(|&at| is_structural(code, at)).map(|at| Boundary::new(code, prints, at)).collect()
}

pub fn is_structural(code: &Code, at: usize) -> bool {
    let line = &code.lines()[at];
    matches!(line.kind, Kind::Label | Kind::Function) || line.transfer != Transfer::Next
}

impl<'a> Boundary<'a> {
    fn new(code: &'a Code, prints: &Fingerprints, at: usize) -> Self {
        let (line, block) = (&code.lines()[at], code.graph.block_at(at));
        let (of_loop, body, place) = match block.in_loop.map(|index| (index, &code.graph.loops[index])) {
            Some((index, own)) if at == own.lines.start || at == own.latch => {
                (true, own.lines.clone(), code.loop_place(index))
            }
            _ => {
                let first_instruction = if line.is_instruction() { at } else { (at + 1).min(block.lines.end - 1) };
                (false, block.lines.clone(), code.listing.place(first_instruction))
            }
        };
        let mut classes = [0; Class::NAMED.len()];
        for instruction in code.lines()[body].iter().filter(|line| line.is_instruction()) {
            classes[instruction.class as usize] += 1;
        }
        let kind = if line.is_instruction() { prints.lines[at].opcode } else { line.kind as u64 };
        let role = mix(kind, u64::from(of_loop) << 1 | u64::from(!line.guard().is_empty()));
        Self {
            line: at,
            role,
            of_loop,
            depth: code.graph.depth(at),
            place,
            function: (line.kind == Kind::Function).then(|| code.listing.function_name(at)),
            classes,
            content: prints.lines[block.lines.clone()].iter().map(|print| print.shape).fold(role, u64::wrapping_add),
        }
    }
}

/// Large blocks and loops weigh most, so that the hot loop finds its counterpart first.
fn similarity(a: &Boundary, b: &Boundary) -> u32 {
    let (mut shared, mut all) = (0, 1);
    for (&in_a, &in_b) in a.classes.iter().zip(&b.classes) {
        shared += in_a.min(in_b);
        all += in_a.max(in_b);
    }
    let bonuses = [
        (a.depth == b.depth, 2),
        (a.place.is_some() && a.place == b.place, if a.of_loop { 32 } else { 4 }),
        (a.content == b.content, 4),
        (a.of_loop, 8),
        (a.function.is_some(), 16),
        (a.function.is_some() && a.function == b.function, 256),
    ];
    let bonus: u32 = bonuses.iter().map(|&(holds, bonus)| u32::from(holds) * bonus).sum();
    1 + (8 + shared) * shared.min(4096) / all + bonus
}

/// Aligns as Needleman and Wunsch do, with gaps that cost nothing.
fn best_alignment(a: &[Boundary], b: &[Boundary]) -> Vec<[usize; 2]> {
    if a.is_empty() || b.is_empty() {
        return Vec::new();
    }
    let table = ScoreTable::fill(a, b);
    let (mut i, mut j, mut aligned) = (a.len(), b.len(), Vec::new());
    while i > 0 && j > 0 {
        // Skipping is tried first, so that of equal matches the earliest is kept.
        if table.score(i - 1, j) >= table.score(i, j) {
            i -= 1;
        } else if table.score(i, j - 1) >= table.score(i, j) || a[i - 1].role != b[j - 1].role {
            j -= 1;
        } else {
            (i, j) = (i - 1, j - 1);
            aligned.push([a[i].line, b[j].line]);
        }
    }
    aligned.reverse();
    aligned
}

/// The best score of `a[..i]` against `b[..j]`, for the cells in a band around the diagonal.
struct ScoreTable {
    /// For each `i`, its first `j` and its scores from there on.
    rows: Vec<(usize, Vec<u32>)>,
}

impl ScoreTable {
    fn fill(a: &[Boundary], b: &[Boundary]) -> Self {
        let half_width = if a.len() * b.len() > WHOLE_TABLE { BAND + b.len() / a.len() } else { b.len() };
        let mut table = Self { rows: Vec::with_capacity(a.len() + 1) };
        for i in 0..=a.len() {
            let diagonal = i * b.len() / a.len();
            let (first, last) = (diagonal.saturating_sub(half_width), (diagonal + half_width).min(b.len()));
            let mut scores = Vec::with_capacity(last + 1 - first);
            let mut best = 0;
            for j in first..=last {
                if i > 0 && j > 0 {
                    best = best.max(table.score(i - 1, j));
                    if a[i - 1].role == b[j - 1].role {
                        best = best.max(table.score(i - 1, j - 1) + similarity(&a[i - 1], &b[j - 1]));
                    }
                }
                scores.push(best);
            }
            table.rows.push((first, scores));
        }
        table
    }

    /// Before the band the score is 0, and after it that of its last cell.
    fn score(&self, i: usize, j: usize) -> u32 {
        let (first, scores) = &self.rows[i];
        if j < *first { 0 } else { scores[(j - first).min(scores.len() - 1)] }
    }
}

/// The items of A and B whose key each side has exactly once, in A's order.
pub fn unique(sides: [impl Iterator<Item = (usize, u64)>; 2]) -> Vec<[usize; 2]> {
    let mut seen: HashMap<u64, [(usize, u32); 2]> = HashMap::new();
    for (side, items) in sides.into_iter().enumerate() {
        for (item, key) in items {
            let entry = &mut seen.entry(key).or_default()[side];
            *entry = (item, entry.1 + 1);
        }
    }
    let mut pairs: Vec<_> = seen.into_values().filter(|[a, b]| a.1 == 1 && b.1 == 1).map(|[a, b]| [a.0, b.0]).collect();
    pairs.sort_unstable();
    pairs
}

/// Of pairs in A's order, the most that are in B's order too: a longest increasing subsequence.
pub fn increasing(pairs: &[[usize; 2]]) -> Vec<[usize; 2]> {
    // For each length, the pair that ends a run of that length earliest; and for each pair, the one before it.
    let mut ends: Vec<usize> = Vec::new();
    let mut before = Vec::with_capacity(pairs.len());
    for (index, pair) in pairs.iter().enumerate() {
        let length = ends.partition_point(|&end| pairs[end][B] < pair[B]);
        before.push(length.checked_sub(1).map(|shorter| ends[shorter]));
        match ends.get_mut(length) {
            Some(end) => *end = index,
            None => ends.push(index),
        }
    }
    let mut run: Vec<_> = std::iter::successors(ends.last().copied(), |&at| before[at]).map(|at| pairs[at]).collect();
    run.reverse();
    run
}
