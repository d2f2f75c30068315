//! Finds each line's counterpart on the other side, by the surest evidence first.

use std::cmp::Reverse;
use std::collections::{HashMap, VecDeque};

use super::fingerprint::{Fingerprint, Fingerprints, mix};
use super::fit::Fit;
use super::{A, B, skeleton};
use crate::analysis::Code;

/// How many of the lines that are left, and alike, are weighed against one line. This keeps the work linear.
const WINDOW: usize = 48;

/// The hash that two lines must share to be weighed as a pair.
type Key = fn(&Fingerprint) -> u64;
const DEEP: Key = |print| print.deep;
const DEEP_WITH_MODIFIERS: Key = |print| mix(print.deep, print.shape);
const LOCAL: Key = |print| print.local;
const NEAR: Key = |print| print.near;
const SHAPE: Key = |print| print.shape;
const CONSTANTS: Key = |print| print.constants;
const OPCODE: Key = |print| print.opcode;
const ANY: Key = |_| 0;

/// What two lines with the same key must also have to be a pair.
#[derive(Clone, Copy)]
enum Test {
    /// No operand is known to read another value.
    NoConflict,
    /// The data flow speaks for the pair.
    Supported,
    /// At most one operand has another text.
    SimilarText,
    /// They read the same values, whatever their opcodes.
    SameSources,
}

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

impl<'a> Pairing<'a> {
    pub fn new(code: [&'a Code; 2]) -> Self {
        let prints = code.map(Fingerprints::new);
        let boundaries = skeleton::align(code, prints.each_ref());
        let regions = [A, B].map(|side| regions(code[side], boundaries.iter().map(|pair| pair[side])));
        let mut pairing = Self { code, prints, regions, partners: code.map(|code| vec![None; code.lines().len()]) };
        for pair in boundaries {
            pairing.join(pair);
        }
        pairing.pair_lines();
        pairing
    }

    fn pair_lines(&mut self) {
        use Test::*;
        self.pair_unique(DEEP);
        self.pair_unique(LOCAL);
        self.pair_unique(NEAR);
        self.pair_best(Within::Region, &[(DEEP, NoConflict)]);
        self.pair_best(Within::Region, &[(SHAPE, Supported), (CONSTANTS, SameSources)]);
        self.pair_best(Within::Loop, &[(DEEP_WITH_MODIFIERS, NoConflict)]);
        self.pair_best(
            Within::Region,
            &[(SHAPE, Supported), (OPCODE, Supported), (ANY, SameSources), (SHAPE, NoConflict)],
        );
        self.pair_best(Within::Loop, &[(SHAPE, Supported)]);
        self.pair_best(Within::Region, &[(SHAPE, SimilarText), (OPCODE, SimilarText)]);
    }

    /// How good a pair would be, if it passes `test`.
    fn score(&self, pair: [usize; 2], test: Test) -> Option<i32> {
        let passes: fn(Fit) -> bool = match test {
            Test::SameSources => return self.reads_the_same(pair).then_some(0),
            Test::NoConflict => Fit::has_no_conflict,
            Test::Supported => Fit::supported,
            Test::SimilarText => Fit::has_similar_text,
        };
        let fit = self.fit(pair);
        passes(fit).then_some(fit.score)
    }

    pub fn partner(&self, side: usize, line: usize) -> Option<usize> {
        self.partners[side][line]
    }

    /// The pairs come in A's order.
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
        for pair in skeleton::unique([A, B].map(keyed)) {
            self.join(pair);
        }
    }

    /// Gives each line of A the best of B's lines with the same key, by the first of `ways` that finds any.
    /// It goes in order, so that each pair is evidence for the lines that read from it.
    fn pair_best(&mut self, within: Within, ways: &[(Key, Test)]) {
        let mut candidates: HashMap<(usize, u64), VecDeque<usize>> = HashMap::new();
        for (way, &(key, _)) in ways.iter().enumerate() {
            for b in self.unpaired(B) {
                candidates.entry((way, self.key(B, b, within, key))).or_default().push_back(b);
            }
        }
        for a in self.unpaired(A).collect::<Vec<_>>() {
            for (way, &(key, test)) in ways.iter().enumerate() {
                if let Some(queue) = candidates.get_mut(&(way, self.key(A, a, within, key)))
                    && let Some(b) = self.take_best(a, queue, test)
                {
                    self.join([a, b]);
                    break;
                }
            }
        }
    }

    /// Of equal scores, a line from the same source line wins, and then the earliest.
    fn take_best(&self, a: usize, queue: &mut VecDeque<usize>, test: Test) -> Option<usize> {
        let mut window: Vec<_> =
            std::iter::from_fn(|| queue.pop_front()).filter(|&b| self.partner(B, b).is_none()).take(WINDOW).collect();
        let source_line = |side: usize, at| self.code[side].listing.place(at).map(|place| place.line);
        let mut best = None;
        for (index, &b) in window.iter().enumerate() {
            if let Some(score) = self.score([a, b], test) {
                best = best.max(Some((score, source_line(A, a) == source_line(B, b), Reverse(index))));
            }
        }
        let mut taken = None;
        if let Some((.., Reverse(index))) = best {
            taken = Some(window.remove(index));
            // Lines that are passed over again and again would fill the window. A later round may still pair them.
            if index > WINDOW * 3 / 4 {
                window.remove(0);
            }
        }
        for &b in window.iter().rev() {
            queue.push_front(b);
        }
        taken
    }
}

/// The region of each line, given the lines that are aligned. A branch closes its region, and a label opens one.
fn regions(code: &Code, boundaries: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut boundaries = boundaries.peekable();
    let mut regions = Vec::with_capacity(code.lines().len());
    let mut region = 0;
    for (at, line) in code.lines().iter().enumerate() {
        if boundaries.next_if_eq(&at).is_none() {
            regions.push(region);
            continue;
        }
        regions.push(if line.is_instruction() { region } else { region + 1 });
        region += 1;
    }
    regions
}
