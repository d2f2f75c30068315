//! Checks that two listings whose lines are all paired, and alike once masked, really do the same.
//!
//! Their blocks and branches already correspond. What is left to show is that each line stayed in its block, kept
//! its order with what it may not pass, and reads the same values on every path.

use std::collections::HashSet;
use std::fmt;

use super::pairing::Pairing;
use super::{A, B, Change, Mark, Verdict};
use crate::analysis::Code;
use crate::analysis::flow::Value;
use crate::asm::listing::{Effect, Memory};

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
            Self::Data => write!(f, "the same instructions, but other constant data, resource sizes or target"),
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
    let differs = |&[a, b]: &[usize; 2]| pairing.code[A].lines()[a].encoding != pairing.code[B].lines()[b].encoding;
    let lines: Vec<_> = pairing.pairs().filter(differs).map(|[a, _]| a).collect();
    (if lines.is_empty() { Doubt::Unlisted } else { Doubt::Encoding }, lines)
}

pub fn check(pairing: &Pairing, marks: &[Mark]) -> Result<Verdict, Failure> {
    let steps = STEPS_PER_LINE * marks.len();
    let mut proof = Proof { pairing, epochs: pairing.code.map(epochs), assumed: HashSet::new(), steps };
    let moved = |a: &usize| marks[*a].change == Change::Moved;
    let require = |doubt, holds: &mut dyn FnMut([usize; 2]) -> bool| {
        let failed: Vec<_> = pairing.pairs().filter(|&pair| !holds(pair)).map(|[a, _]| a).collect();
        if failed.is_empty() { Ok(()) } else { Err((doubt, failed)) }
    };
    require(Doubt::LeftBlock, &mut |pair| proof.same_block(pair))?;
    require(Doubt::Order, &mut |pair| proof.same_epoch(pair)).map_err(|(doubt, lines)| {
        // A barrier that moves puts every line that it passes in doubt, but it is the one to read.
        (doubt, if lines.iter().any(moved) { lines.into_iter().filter(moved).collect() } else { lines })
    })?;
    require(Doubt::Flow, &mut |pair| proof.same_sources(pair))?;
    if let Some(line) = pairing.code.iter().flat_map(|code| code.lines()).find(|line| line.opaque) {
        return Err((Doubt::Opaque(line.opcode().into()), Vec::new()));
    }
    let reordered = pairing.pairs().any(|pair| moved(&pair[A]) || pairing.fit(pair).swaps());
    Ok(if reordered { Verdict::Reordered } else { Verdict::Renamed })
}

/// For each line, how many fences come before it, and how many writes to each memory that it touches.
fn epochs(code: &Code) -> Vec<[u32; 4]> {
    let touches = |memory| match memory {
        Memory::Global => [false, true, false, false],
        Memory::Shared => [false, false, true, false],
        Memory::Local => [false, false, false, true],
        Memory::Any => [false, true, true, true],
    };
    let mut clock = [0; 4];
    let stamp = |effect| {
        let (sees, advances) = match effect {
            Effect::None => ([false; 4], false),
            Effect::Reads(memory) => (touches(memory), false),
            Effect::Writes(memory) => (touches(memory), true),
            Effect::Fence => ([true; 4], true),
        };
        let stamp = std::array::from_fn(|index| if sees[index] || index == 0 { clock[index] } else { 0 });
        clock.iter_mut().zip(sees).for_each(|(count, seen)| *count += u32::from(seen && advances));
        stamp
    };
    code.lines().iter().map(|line| line.effect).map(stamp).collect()
}

struct Proof<'a> {
    pairing: &'a Pairing<'a>,
    epochs: [Vec<[u32; 4]>; 2],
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
        let mut holds = self.expand(pair, &mut pending);
        while let Some(values) = pending.pop().filter(|_| holds) {
            self.steps = self.steps.saturating_sub(1);
            holds = self.steps > 0 && self.equal_if(values, &mut pending);
        }
        holds
    }

    /// Adds to `pending` the pairs of values that must be equal for two lines to give the same result.
    fn expand(&self, pair: [usize; 2], pending: &mut Vec<[Value; 2]>) -> bool {
        let fit = self.pairing.fit(pair);
        let [a, b] = [A, B].map(|side| &self.pairing.prints[side].lines[pair[side]]);
        let same_operand = |operand: usize| {
            let other = fit.counterpart(operand);
            let values = |side: usize, operand| self.pairing.code[side].flow.operand(pair[side], operand);
            pending.extend(values(A, operand).zip(values(B, other)).map(<[_; 2]>::from));
            b.operands.get(other) == Some(&a.operands[operand])
                && values(A, operand).count() == values(B, other).count()
        };
        a.shape == b.shape && (0..a.operands.len()).all(same_operand)
    }

    /// Whether two values are equal, provided that those it adds to `pending` are.
    fn equal_if(&mut self, values: [Value; 2], pending: &mut Vec<[Value; 2]>) -> bool {
        let code = self.pairing.code;
        match values {
            [Value::Result { line: a, slot }, Value::Result { line: b, slot: other }] if slot == other => {
                let pair @ [a, b] = [a as usize, b as usize];
                // Two lines that compute the same may have been paired crosswise with their twins.
                let repeatable = matches!(code[A].lines()[a].effect, Effect::None | Effect::Reads(_));
                let twins = repeatable && self.same_block(pair) && self.same_epoch(pair);
                self.pairing.partner(A, a) == Some(b)
                    || twins && (!self.assumed.insert(values) || self.expand(pair, pending))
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
