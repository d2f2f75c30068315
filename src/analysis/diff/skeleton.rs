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

/// A structural line, with the code that it opens or closes.
struct Joint<'a> {
    line: usize,
    /// Only joints with the same role can be aligned.
    role: u64,
    of_loop: bool,
    depth: usize,
    place: Option<&'a Place>,
    function: Option<String>,
    classes: [u32; Class::NAMED.len()],
    content: u64,
}

/// Pairs of lines of A and B, in order.
pub fn align(code: [&Code; 2], prints: [&Fingerprints; 2]) -> Vec<[usize; 2]> {
    let [a, b] = [A, B].map(|side| joints(code[side], prints[side]));
    if a.iter().map(|joint| joint.role).eq(b.iter().map(|joint| joint.role)) {
        return a.iter().zip(&b).map(|(a, b)| [a.line, b.line]).collect();
    }
    let certain = if a.len() * b.len() > WHOLE_TABLE { increasing(&unique_pairs(&a, &b)) } else { Vec::new() };
    let (mut aligned, mut from) = (Vec::new(), [0, 0]);
    for [i, j] in certain.into_iter().chain([[a.len(), b.len()]]) {
        aligned.extend(best_alignment(&a[from[A]..i], &b[from[B]..j]));
        aligned.extend(a.get(i).zip(b.get(j)).map(|(a, b)| [a.line, b.line]));
        from = [i + 1, j + 1];
    }
    aligned
}

fn joints<'a>(code: &'a Code, prints: &Fingerprints) -> Vec<Joint<'a>> {
    let lines = code.lines();
    let structural = |&at: &usize| is_structural(code, at);
    let joint = |at: usize| {
        let (line, block) = (&lines[at], code.graph.block_at(at));
        let of_loop =
            block.in_loop.filter(|&l| [code.graph.loops[l].lines.start, code.graph.loops[l].latch].contains(&at));
        let body = of_loop.map_or(block.lines.clone(), |index| code.graph.loops[index].lines.clone());
        let mut classes = [0; Class::NAMED.len()];
        lines[body].iter().filter(|line| line.is_instruction()).for_each(|line| classes[line.class as usize] += 1);
        let kind = if line.is_instruction() { prints.lines[at].opcode } else { line.kind as u64 };
        let role = mix(kind, u64::from(of_loop.is_some()) << 1 | u64::from(!line.guard().is_empty()));
        let first = if line.is_instruction() { at } else { (at + 1).min(block.lines.end - 1) };
        Joint {
            line: at,
            role,
            of_loop: of_loop.is_some(),
            depth: code.graph.depth(at),
            place: of_loop.map_or_else(|| code.listing.place(first), |index| code.loop_place(index)),
            function: (line.kind == Kind::Function).then(|| code.listing.function_name(at)),
            classes,
            content: block.lines.clone().fold(role, |sum, at| sum.wrapping_add(prints.lines[at].shape)),
        }
    };
    (0..lines.len()).filter(structural).map(joint).collect()
}

pub fn is_structural(code: &Code, at: usize) -> bool {
    let line = &code.lines()[at];
    matches!(line.kind, Kind::Label | Kind::Function) || line.transfer != Transfer::Next
}

/// Large blocks and loops weigh most, so that the hot loop finds its counterpart first.
fn likeness(a: &Joint, b: &Joint) -> u32 {
    let (shared, all) =
        a.classes.iter().zip(&b.classes).fold((0, 1), |(min, max), (a, b)| (min + a.min(b), max + a.max(b)));
    let bonuses = [
        (a.depth == b.depth, 2),
        (a.place.is_some() && a.place == b.place, if a.of_loop { 32 } else { 4 }),
        (a.content == b.content, 4),
        (a.of_loop, 8),
        (a.function.is_some(), 16),
        (a.function.is_some() && a.function == b.function, 256),
    ];
    1 + (8 + shared) * shared.min(4096) / all
        + bonuses.iter().map(|&(holds, bonus)| u32::from(holds) * bonus).sum::<u32>()
}

fn best_alignment(a: &[Joint], b: &[Joint]) -> Vec<[usize; 2]> {
    if a.is_empty() || b.is_empty() {
        return Vec::new();
    }
    let reach = if a.len() * b.len() > WHOLE_TABLE { BAND + b.len() / a.len() } else { b.len() };
    let columns =
        |i: usize| (i * b.len() / a.len()).saturating_sub(reach)..=(i * b.len() / a.len() + reach).min(b.len());
    // table[i] holds the best scores of a[..i] against b[..j], for each j in columns(i).
    let mut table: Vec<Vec<u32>> = Vec::with_capacity(a.len() + 1);
    let score = |table: &[Vec<u32>], i: usize, j: usize| {
        let row = &table[i];
        j.checked_sub(*columns(i).start()).and_then(|at| row.get(at).or(row.last())).copied().unwrap_or(0)
    };
    let matched = |table: &[Vec<u32>], i: usize, j: usize| {
        (a[i - 1].role == b[j - 1].role).then(|| score(table, i - 1, j - 1) + likeness(&a[i - 1], &b[j - 1]))
    };
    for i in 0..=a.len() {
        let mut left = 0;
        let cell = |j| {
            if i > 0 && j > 0 {
                left = left.max(score(&table, i - 1, j)).max(matched(&table, i, j).unwrap_or(0));
            }
            left
        };
        table.push(columns(i).map(cell).collect());
    }
    let (mut i, mut j, mut aligned) = (a.len(), b.len(), Vec::new());
    while i > 0 && j > 0 {
        // Skipping is tried first, so that of equal matches the earliest is kept.
        if score(&table, i - 1, j) >= score(&table, i, j) {
            i -= 1;
        } else if score(&table, i, j - 1) >= score(&table, i, j) || a[i - 1].role != b[j - 1].role {
            j -= 1;
        } else {
            (i, j) = (i - 1, j - 1);
            aligned.push([a[i].line, b[j].line]);
        }
    }
    aligned.reverse();
    aligned
}

fn unique_pairs(a: &[Joint], b: &[Joint]) -> Vec<[usize; 2]> {
    unique([a, b].map(|joints| joints.iter().enumerate().map(|(index, joint)| (index, joint.content))))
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

/// Of pairs in A's order, the most that are in B's order too.
pub fn increasing(pairs: &[[usize; 2]]) -> Vec<[usize; 2]> {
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
