//! How well a line of A and a line of B agree, in their text and in the values that they read.

use super::pairing::Pairing;
use super::{A, B};
use crate::analysis::flow::Value;

/// How many inputs of a merge, or registers of an operand, are weighed.
const SAMPLE: usize = 4;
/// The orders of up to three operands. The first two are those of two operands.
const ORDERS: [[usize; 3]; 6] = [[0, 1, 2], [1, 0, 2], [0, 2, 1], [2, 1, 0], [1, 2, 0], [2, 0, 1]];

/// How well two lines' operands agree, in the best order of those that commute.
#[derive(Clone, Copy, Default)]
pub struct Fit {
    /// Equal text and equal sources count for it.
    pub score: i32,
    /// How many operands are known to read the same values, and how many other ones.
    agreeing: usize,
    conflicting: usize,
    /// How many differ in their masked text.
    other_text: usize,
    /// How many have the same text, and read values of which nothing is known.
    unexplained: usize,
    reads_nothing: bool,
    /// The first of the operands that commute, and which of [`ORDERS`] they have in B.
    first: usize,
    order: usize,
}

impl Fit {
    /// The operand of B that stands for one of A's, both counted as in `Source::operand`.
    pub fn counterpart(self, operand: usize) -> usize {
        let order = ORDERS[self.order];
        if (self.first..self.first + order.len()).contains(&operand) {
            self.first + order[operand - self.first]
        } else {
            operand
        }
    }

    pub fn has_no_conflict(self) -> bool {
        self.conflicting == 0
    }

    pub fn has_similar_text(self) -> bool {
        self.other_text <= 1
    }

    /// Whether the data flow speaks for the pair, and nothing against it.
    pub fn supported(self) -> bool {
        self.conflicting == 0 && self.other_text <= 2 && (self.agreeing > 0 || self.reads_nothing)
    }

    /// Whether the lines are alike enough for their one other operand to be called a rewrite.
    pub fn explains_text(self) -> bool {
        self.conflicting == 0 && self.unexplained == 0 && self.other_text == 1
    }

    pub fn swaps(self) -> bool {
        self.order > 0
    }
}

impl Pairing<'_> {
    /// Above 0 if two values look like the same one, below if each is known to be another, and 0 if nothing is known.
    fn affinity(&self, values: [Value; 2], depth: usize) -> i32 {
        let alike = self.prints[A].value(values[A]) == self.prints[B].value(values[B]);
        let kept = |[a, b]: [usize; 2]| self.prints[A].lines[a].bare == self.prints[B].lines[b].bare;
        match values {
            [Value::Result { line: a, slot }, Value::Result { line: b, slot: other }] => {
                match (self.partner(A, a as usize), self.partner(B, b as usize)) {
                    (Some(partner), _) if partner == b as usize && slot == other => 2,
                    // A line that itself changed may have been paired by mistake, which must not spread to its readers.
                    (Some(of_a), Some(of_b)) if !alike && kept([a as usize, of_a]) && kept([of_b, b as usize]) => -2,
                    _ => alike.into(),
                }
            }
            [Value::Merge(a), Value::Merge(b)] if depth > 0 => {
                let [a, b] = [&self.code[A].flow.merges[a as usize], &self.code[B].flow.merges[b as usize]];
                if a.inputs.len() != b.inputs.len() || self.regions[A][a.line] != self.regions[B][b.line] {
                    return alike.into();
                }
                // The old value under a guard is often left over by chance.
                let inputs = a.inputs.iter().zip(&b.inputs).take(if a.guarded { 1 } else { SAMPLE });
                inputs.map(|(&a, &b)| self.affinity([a, b], depth - 1)).sum::<i32>().clamp(-2, 3)
            }
            _ => alike.into(),
        }
    }

    /// The affinity of what an operand of A and an operand of B read.
    pub fn operand_affinity(&self, lines: [usize; 2], operands: [usize; 2]) -> i32 {
        let [a, b] = [A, B].map(|side| self.code[side].flow.operand(lines[side], operands[side]));
        a.zip(b).take(SAMPLE).map(|(a, b)| self.affinity([a, b], 2)).sum()
    }

    pub fn fit(&self, pair @ [a, b]: [usize; 2]) -> Fit {
        let (print_a, print_b) = (&self.prints[A].lines[a], &self.prints[B].lines[b]);
        let commutes = &self.code[A].lines()[a].commutes;
        let orders = if *commutes == self.code[B].lines()[b].commutes { [1, 1, 2, 6][commutes.len()] } else { 1 };
        let reads_nothing = self.code[A].flow.sources(a).is_empty() && self.code[B].flow.sources(b).is_empty();
        let weigh = |order| {
            let mut fit = Fit { first: commutes.start + 1, order, reads_nothing, ..Fit::default() };
            fit.score = 4 * i32::from(print_a.mnemonic == print_b.mnemonic);
            for (operand, text) in print_a.operands.iter().enumerate() {
                let other = fit.counterpart(operand);
                let affinity = self.operand_affinity(pair, [operand, other]);
                let same_text = print_b.operands.get(other) == Some(text);
                fit.score += affinity + 5 * i32::from(same_text);
                fit.other_text += usize::from(!same_text);
                fit.unexplained +=
                    usize::from(same_text && affinity == 0 && self.code[A].flow.operand(a, operand).next().is_some());
                fit.agreeing += usize::from(affinity > 0);
                fit.conflicting += usize::from(affinity < 0);
            }
            fit
        };
        (0..orders).rev().map(weigh).max_by_key(|fit| fit.score).unwrap_or_default()
    }

    /// Whether two instructions, of any opcodes, read the same values and write as many.
    pub fn reads_the_same(&self, [a, b]: [usize; 2]) -> bool {
        let (line_a, line_b) = (&self.code[A].lines()[a], &self.code[B].lines()[b]);
        let (from_a, from_b) = (self.code[A].flow.sources(a), self.code[B].flow.sources(b));
        let related = line_a.class == line_b.class || line_a.class.computes() && line_b.class.computes();
        let comparable =
            line_a.is_instruction() && line_b.is_instruction() && related && line_a.effect == line_b.effect;
        comparable
            && from_a.len() == from_b.len()
            && from_a.len() <= 2 * SAMPLE
            && line_a.writes().count() == line_b.writes().count()
            && (!from_a.is_empty() || line_a.plain.is_some() && line_a.plain == line_b.plain)
            && from_a.iter().all(|a| from_b.iter().any(|b| self.affinity([a.value, b.value], 2) > 0))
    }
}
