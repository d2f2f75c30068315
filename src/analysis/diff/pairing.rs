//! Finds each line's counterpart on the other side, by the surest evidence first.

use std::cmp::Reverse;
use std::collections::{HashMap, VecDeque};

use super::fingerprint::{Fingerprint, Fingerprints, mix};
use super::{A, B, skeleton};
use crate::analysis::Code;
use crate::analysis::flow::Value;

/// How many of the lines that are left, and alike, are weighed against one line. This keeps the work linear.
const WINDOW: usize = 48;
/// How many inputs of a merge, or registers of an operand, are weighed.
const SAMPLE: usize = 4;
const ORDERS: [[usize; 3]; 6] = [[0, 1, 2], [1, 0, 2], [0, 2, 1], [2, 1, 0], [1, 2, 0], [2, 0, 1]];

type Key = fn(&Fingerprint) -> u64;
/// How good a pair would be, or `None` to refuse it.
type Weigh = fn(&Pairing, [usize; 2]) -> Option<i32>;

pub struct Pairing<'a> {
    pub code: [&'a Code; 2],
    pub prints: [Fingerprints; 2],
    /// For each line, the stretch between aligned labels and branches that it is in. Both sides count alike.
    pub regions: [Vec<usize>; 2],
    partners: [Vec<Option<usize>>; 2],
}

/// How far from its place a line's counterpart is looked for. Moving into or out of a loop is a change worth reading.
#[derive(Clone, Copy, PartialEq)]
enum Within {
    Region,
    Loop,
}

/// How well two lines' operands agree, in the best order of those that commute.
#[derive(Clone, Copy, Default)]
pub struct Fit {
    /// Equal text and equal sources count for it.
    score: i32,
    /// How many operands are known to read the same values, and how many other ones.
    agreeing: usize,
    conflicting: usize,
    /// How many differ in their masked text.
    other_text: usize,
    /// How many have the same text, and read values of which nothing is known.
    unexplained: usize,
    reads_nothing: bool,
    first: usize,
    order: usize,
}

impl Fit {
    /// The operand of B that stands for one of A's, both counted as in `Source::operand`.
    pub fn counterpart(self, operand: usize) -> usize {
        let moved = operand.checked_sub(self.first).and_then(|index| ORDERS[self.order].get(index));
        moved.map_or(operand, |index| self.first + index)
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

impl<'a> Pairing<'a> {
    pub fn new(code: [&'a Code; 2]) -> Self {
        let prints = code.map(Fingerprints::new);
        let joints = skeleton::align(code, prints.each_ref());
        let regions = [A, B].map(|side| {
            let mut cuts = joints.iter().map(|joint| joint[side]).peekable();
            let mut region = 0;
            let step = |at: usize| {
                let is_cut = cuts.next_if_eq(&at).is_some();
                region += usize::from(is_cut);
                // A branch closes its region, and a label opens one.
                region - usize::from(is_cut && code[side].lines()[at].is_instruction())
            };
            (0..code[side].lines().len()).map(step).collect()
        });
        let mut pairing = Self { code, prints, regions, partners: code.map(|code| vec![None; code.lines().len()]) };
        joints.into_iter().for_each(|pair| pairing.join(pair));
        pairing.pair_lines();
        pairing
    }

    fn pair_lines(&mut self) {
        let sound: Weigh = |this, pair| Some(this.fit(pair)).filter(|fit| fit.conflicting == 0).map(|fit| fit.score);
        let supported: Weigh = |this, pair| Some(this.fit(pair)).filter(|fit| fit.supported()).map(|fit| fit.score);
        let close: Weigh = |this, pair| Some(this.fit(pair)).filter(|fit| fit.other_text <= 1).map(|fit| fit.score);
        let respelt: Weigh = |this, pair| this.reads_the_same(pair).then_some(0);
        let (shape, opcode): (Key, Key) = (|print| print.shape, |print| print.opcode);
        self.pair_unique(|print| print.deep);
        self.pair_unique(|print| print.local);
        self.pair_unique(|print| print.near);
        self.pair_best(Within::Region, &[(|print| print.deep, sound)]);
        self.pair_best(Within::Region, &[(shape, supported), (|print| print.constants, respelt)]);
        self.pair_best(Within::Loop, &[(|print| mix(print.deep, print.shape), sound)]);
        self.pair_best(Within::Region, &[(shape, supported), (opcode, supported), (|_| 0, respelt), (shape, sound)]);
        self.pair_best(Within::Loop, &[(shape, supported)]);
        self.pair_best(Within::Region, &[(shape, close), (opcode, close)]);
    }

    pub fn partner(&self, side: usize, line: usize) -> Option<usize> {
        self.partners[side][line]
    }

    /// In A's order.
    pub fn pairs(&self) -> impl Iterator<Item = [usize; 2]> {
        self.partners[A].iter().enumerate().filter_map(|(a, b)| Some([a, (*b)?]))
    }

    fn join(&mut self, [a, b]: [usize; 2]) {
        self.partners[A][a] = Some(b);
        self.partners[B][b] = Some(a);
    }

    fn unpaired(&self, side: usize) -> impl Iterator<Item = usize> {
        let free = move |&at: &usize| self.partner(side, at).is_none() && !skeleton::is_structural(self.code[side], at);
        (0..self.partners[side].len()).filter(free)
    }

    fn key(&self, side: usize, at: usize, within: Within, key: Key) -> u64 {
        let graph = &self.code[side].graph;
        let region = self.regions[side][if within == Within::Loop { graph.site(at) } else { at }];
        mix(mix(region as u64, graph.depth(at) as u64), key(&self.prints[side].lines[at]))
    }

    fn pair_unique(&mut self, key: Key) {
        let this = &*self;
        let keyed = |side| this.unpaired(side).map(move |at| (at, this.key(side, at, Within::Region, key)));
        let pairs = skeleton::unique([A, B].map(keyed));
        pairs.into_iter().for_each(|pair| self.join(pair));
    }

    /// Gives each line of A the best of B's lines with the same key, by the first of `ways` that finds any.
    /// It goes in order, so that each pair is evidence for the lines that read from it.
    fn pair_best(&mut self, within: Within, ways: &[(Key, Weigh)]) {
        let mut waiting: HashMap<(usize, u64), VecDeque<usize>> = HashMap::new();
        for (way, &(key, _)) in ways.iter().enumerate() {
            self.unpaired(B).for_each(|b| waiting.entry((way, self.key(B, b, within, key))).or_default().push_back(b));
        }
        for a in self.unpaired(A).collect::<Vec<_>>() {
            let found = ways.iter().enumerate().find_map(|(way, &(key, weigh))| {
                self.take_best(a, waiting.get_mut(&(way, self.key(A, a, within, key)))?, weigh)
            });
            found.into_iter().for_each(|b| self.join([a, b]));
        }
    }

    fn take_best(&self, a: usize, queue: &mut VecDeque<usize>, weigh: Weigh) -> Option<usize> {
        let mut window: Vec<_> =
            std::iter::from_fn(|| queue.pop_front()).filter(|&b| self.partner(B, b).is_none()).take(WINDOW).collect();
        let line_of = |side: usize, at| self.code[side].listing.place(at).map(|place| place.line);
        let weighed = window.iter().enumerate();
        let weighed = weighed
            .filter_map(|(index, &b)| Some((weigh(self, [a, b])?, line_of(A, a) == line_of(B, b), Reverse(index))));
        let best = weighed.max().map(|(.., Reverse(index))| (index, window.remove(index)));
        // Lines that are passed over again and again would fill the window. A later round may still pair them.
        let stale = usize::from(best.is_some_and(|(index, _)| index > WINDOW * 3 / 4));
        window[stale..].iter().rev().for_each(|&b| queue.push_front(b));
        best.map(|(_, b)| b)
    }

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
