//! Checks that two listings whose lines are all paired, and alike once masked, really do the same. Of two that also
//! have rewrites, it checks that those are all that differs.
//!
//! Their blocks and branches already correspond. What is left to show is that each line stayed in its block, kept
//! its order with what it may not pass, and reads the same values on every path.

use std::collections::HashSet;
use std::fmt;
use std::ops::Range;

use super::pairing::Pairing;
use super::{A, B, Change, Mark, Verdict};
use crate::analysis::flow::Value;
use crate::asm::listing::{Memory, SideEffect};

/// The proof gives up after this many steps for each line, which only a listing built to defeat it needs.
const STEPS_PER_LINE: usize = 256;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Doubt {
    Data,
    Encoding,
    Unlisted,
    Opaque(String),
    LeftBlock,
    Order,
    Flow,
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Data => write!(f, "the same instructions"),
            Self::Encoding => write!(f, "the same text, but other control bits in the encoding"),
            Self::Unlisted => write!(f, "the same instructions, but another register count or other relocations"),
            Self::Opaque(opcode) => write!(f, "alike once masked, but the data flow through `{opcode}` is not known"),
            Self::LeftBlock => write!(f, "the same instructions, but some are in other basic blocks"),
            Self::Order => write!(f, "the same instructions, but some passed a store or a barrier"),
            Self::Flow => write!(f, "the same instructions, but some may read other values"),
        }
    }
}

/// Why not, and the lines of A that it is about.
type Failure = (Doubt, Vec<usize>);

/// What differs between two listings with the same text.
pub fn hidden_difference(pairing: &Pairing) -> Failure {
    let encoding = |side: usize, at: usize| pairing.code[side].lines()[at].encoding;
    let lines = failing_lines(pairing, |[a, b]| encoding(A, a) == encoding(B, b));
    (if lines.is_empty() { Doubt::Unlisted } else { Doubt::Encoding }, lines)
}

pub fn check(pairing: &Pairing, marks: &[Mark]) -> Result<Verdict, Failure> {
    let steps = STEPS_PER_LINE * marks.len();
    let mut proof = Proof { pairing, epochs: [A, B].map(|side| epochs(pairing, side)), assumed: HashSet::new(), steps };
    let moved = |a: &usize| marks[*a].change == Change::Moved;

    let left_block = failing_lines(pairing, |pair| proof.same_block(pair));
    if !left_block.is_empty() {
        return Err((Doubt::LeftBlock, left_block));
    }
    let mut out_of_order = failing_lines(pairing, |pair| proof.same_epoch(pair));
    if !out_of_order.is_empty() {
        // A barrier that moves puts every line that it passes in doubt, but it is the one to read.
        if out_of_order.iter().any(moved) {
            out_of_order.retain(moved);
        }
        return Err((Doubt::Order, out_of_order));
    }
    let other_sources = failing_lines(pairing, |pair| proof.same_sources(pair));
    if !other_sources.is_empty() {
        return Err((Doubt::Flow, other_sources));
    }
    if let Some(line) = pairing.code.iter().flat_map(|code| code.lines()).find(|line| line.opaque) {
        return Err((Doubt::Opaque(line.opcode().into()), Vec::new()));
    }
    let reordered = pairing.pairs().any(|pair| moved(&pair[A]) || pairing.fit(pair).swaps());
    Ok(if reordered { Verdict::Reordered } else { Verdict::Renamed })
}

/// The lines of A whose pair does not pass `test`.
fn failing_lines(pairing: &Pairing, mut test: impl FnMut([usize; 2]) -> bool) -> Vec<usize> {
    pairing.pairs().filter(|&pair| !test(pair)).map(|[a, _]| a).collect()
}

/// How many fences come before a line, and how many writes to each memory that it touches.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Epoch {
    fences: u32,
    /// They count the writes to global, shared and local memory.
    writes: [u32; 3],
}

/// A rewrite may change what a line can be moved past, as `.CONSTANT` does. Such a line is free on both sides.
fn epochs(pairing: &Pairing, side: usize) -> Vec<Epoch> {
    let [own, other] = [side, 1 - side].map(|side| pairing.code[side].lines());
    let mut so_far = Epoch::default();
    let mut epochs = Vec::with_capacity(own.len());
    for (at, line) in own.iter().enumerate() {
        let is_kept = pairing.partner(side, at).is_some_and(|partner| other[partner].effect == line.effect);
        let effect = if is_kept { line.effect } else { SideEffect::None };
        let (touched, is_write) = match effect {
            SideEffect::None => (0..0, false),
            SideEffect::Reads(memory) => (memory_indices(memory), false),
            SideEffect::Writes(memory) => (memory_indices(memory), true),
            SideEffect::Fence => (memory_indices(Memory::Any), true),
        };
        let mut epoch = Epoch { fences: so_far.fences, ..Epoch::default() };
        for memory in touched {
            epoch.writes[memory] = so_far.writes[memory];
            so_far.writes[memory] += u32::from(is_write);
        }
        so_far.fences += u32::from(effect == SideEffect::Fence);
        epochs.push(epoch);
    }
    epochs
}

fn memory_indices(memory: Memory) -> Range<usize> {
    match memory {
        Memory::Global => 0..1,
        Memory::Shared => 1..2,
        Memory::Local => 2..3,
        Memory::Any => 0..3,
    }
}

struct Proof<'a> {
    pairing: &'a Pairing<'a>,
    epochs: [Vec<Epoch>; 2],
    /// Pairs of values that are taken as equal, so that loops end. One failure anywhere fails the whole proof.
    assumed: HashSet<[Value; 2]>,
    steps: usize,
}

impl Proof<'_> {
    fn same_block(&self, [a, b]: [usize; 2]) -> bool {
        self.pairing.code[A].graph.block_index(a) == self.pairing.code[B].graph.block_index(b)
    }

    fn same_epoch(&self, [a, b]: [usize; 2]) -> bool {
        self.epochs[A][a] == self.epochs[B][b]
    }

    fn same_sources(&mut self, pair: [usize; 2]) -> bool {
        let mut pending = Vec::new();
        if !self.expand(pair, &mut pending) {
            return false;
        }
        while let Some(values) = pending.pop() {
            self.steps = self.steps.saturating_sub(1);
            if self.steps == 0 || !self.equal_if(values, &mut pending) {
                return false;
            }
        }
        true
    }

    /// Adds to `pending` the pairs of values that must be equal for two lines to give the same result.
    fn expand(&self, pair: [usize; 2], pending: &mut Vec<[Value; 2]>) -> bool {
        let pairing = self.pairing;
        let [a, b] = [A, B].map(|side| &pairing.prints[side].lines[pair[side]]);
        let Some(partner) = pairing.partner(A, pair[A]) else { return false };
        if pairing.prints[B].lines[partner].shape != b.shape {
            return false;
        }
        // The rewrite to another operation has told which operand became which.
        if a.opcode != b.opcode || a.operands.len() != b.operands.len() {
            return partner == pair[B];
        }
        let (fit, is_rewritten) = (pairing.fit(pair), a.shape != b.shape);
        let values = |side: usize, operand| pairing.code[side].flow.operand(pair[side], operand);
        for (operand, text) in a.operands.iter().enumerate() {
            let other = fit.counterpart(operand);
            let reads_as_many = values(A, operand).count() == values(B, other).count();
            if !is_rewritten && (b.operands[other] != *text || !reads_as_many) {
                return false;
            }
            if reads_as_many {
                pending.extend(values(A, operand).zip(values(B, other)).map(<[_; 2]>::from));
            }
        }
        true
    }

    /// Whether two values are equal, provided that those it adds to `pending` are.
    fn equal_if(&mut self, values: [Value; 2], pending: &mut Vec<[Value; 2]>) -> bool {
        let code = self.pairing.code;
        match values {
            [Value::Result { line: a, slot }, Value::Result { line: b, slot: other }] if slot == other => {
                let pair @ [a, b] = [a as usize, b as usize];
                if self.pairing.partner(A, a) == Some(b) {
                    return true;
                }
                // Two lines that compute the same may have been paired crosswise with their twins.
                let repeatable = matches!(code[A].lines()[a].effect, SideEffect::None | SideEffect::Reads(_));
                if !repeatable || !self.same_block(pair) || !self.same_epoch(pair) {
                    return false;
                }
                let is_assumed = !self.assumed.insert(values);
                is_assumed || self.expand(pair, pending)
            }
            [Value::Merge(a), Value::Merge(b)] => {
                let [a, b] = [&code[A].flow.merges[a as usize], &code[B].flow.merges[b as usize]];
                if self.assumed.insert(values) {
                    pending.extend(a.inputs.iter().copied().zip(b.inputs.iter().copied()).map(<[_; 2]>::from));
                }
                a.guarded == b.guarded && a.inputs.len() == b.inputs.len() && self.same_block([a.line, b.line])
            }
            [Value::Zero, Value::Zero] | [Value::Undefined, Value::Undefined] => true,
            _ => false,
        }
    }
}
