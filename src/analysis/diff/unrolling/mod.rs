//! Finds the loops of the source that the two sides unroll differently, and compares one iteration of each.
//!
//! Line info says which loops are `copies` of one source loop. Their `counters` and the counts of their operations give
//! each side's `factor`, and the rows that only repeat others are then folded (`repeats`).

mod copies;
mod counters;
mod factor;
mod repeats;

use std::collections::{BTreeMap, BTreeSet};

use super::{A, B, Context, Mark};
use crate::analysis::Code;
use copies::{Copies, Origin};
use factor::{Trip, lcm, ratio};

/// A loop of the source that the two sides unroll differently.
pub struct Unrolling {
    /// `sgemm.cu:39`
    pub position: String,
    pub sides: [Unrolled; 2],
}

/// What one side made of a loop.
pub struct Unrolled {
    /// No loop is left.
    pub is_full: bool,
    /// How many iterations of the source one trip does, or a full unrolling holds, if the code shows that.
    pub factor: Option<usize>,
    /// How many copies of the body `opcodes` counts. Where neither side's factor is known, only its ratio to the other
    /// side's is right.
    pub share: Option<usize>,
    /// A smaller loop does the iterations that are left over.
    pub has_remainder: bool,
    /// The instructions of one trip by opcode. For a full unrolling, they are those of the loop's source lines.
    pub opcodes: BTreeMap<String, usize>,
}

impl Unrolled {
    /// The mean number of instructions in one iteration, or in a share where the factor is not known.
    pub fn instructions(&self) -> Option<f64> {
        Some(self.opcodes.values().sum::<usize>() as f64 / self.share? as f64)
    }

    fn count(&self, opcode: &str) -> Option<f64> {
        Some(self.opcodes.get(opcode).copied().unwrap_or(0) as f64 / self.share? as f64)
    }
}

impl Unrolling {
    /// The opcodes of which one iteration has more on one side, with each side's mean. The largest gap comes first.
    pub fn differing_opcodes(&self) -> Vec<(&str, [f64; 2])> {
        let names: BTreeSet<_> = self.sides.iter().flat_map(|side| side.opcodes.keys()).collect();
        let mut differing = Vec::new();
        for name in names {
            if let [Some(a), Some(b)] = self.sides.each_ref().map(|side| side.count(name))
                && a != b
            {
                differing.push((name.as_str(), [a, b]));
            }
        }
        differing.sort_by(|(_, one), (_, other)| (other[A] - other[B]).abs().total_cmp(&(one[A] - one[B]).abs()));
        differing
    }
}

/// Gives the largest loop first, and marks the lines that are mere repeats.
pub fn find(code: [&Code; 2], context: &Context, marks: &mut [Vec<Mark>; 2]) -> Vec<Unrolling> {
    let copies = [Copies::new(code[A], context.line_in_b), Copies::new(code[B], &|place| place.line)];
    let sides = Sides { copies, is_same_source: context.is_same_source, is_edit: context.is_edit };
    let source_loops: BTreeSet<_> = sides.copies.iter().flat_map(|copies| copies.loops.keys()).collect();
    let mut found: Vec<_> = source_loops.into_iter().filter_map(|&origin| sides.compare(origin)).collect();
    found.sort_by_key(|found| (std::cmp::Reverse(found.lines[A].len().max(found.lines[B].len())), found.lines[B][0]));
    // An edit may show in one copy alone, as when it depends on the loop's counter.
    if context.is_same_source {
        repeats::mark(&sides.copies, &found, marks);
    }
    found.into_iter().map(|found| found.unrolling).collect()
}

struct Found {
    unrolling: Unrolling,
    /// The instructions that each side's `opcodes` count.
    lines: [Vec<usize>; 2],
}

struct Sides<'a> {
    copies: [Copies<'a>; 2],
    /// Only then does twice the work in a loop mean twice the iterations.
    is_same_source: bool,
    is_edit: bool,
}

/// The loops that one side made of a loop of the source.
struct Rolled<'a> {
    /// The largest of them, with its index.
    main: Trip<'a>,
    index: usize,
    /// The smaller ones, each with the ratio of the main loop to it.
    remainders: Vec<(Trip<'a>, [usize; 2])>,
    /// The main loop's factor is a multiple of this.
    least: usize,
}

impl Rolled<'_> {
    /// Its factor, given that the other side shows it to be a multiple of `share`.
    fn factor(&self, share: usize) -> Option<usize> {
        if let Some(factor) = self.main.factor(self.least) {
            return Some(factor);
        }
        for &(ref remainder, [main, own]) in &self.remainders {
            if let Some(of_remainder) = remainder.factor(own)
                && let Some(factor) = scaled(of_remainder, [own, main])
            {
                return Some(factor);
            }
        }
        let least = lcm(self.least, share);
        self.main.allows_only(least).then_some(least)
    }
}

/// `factor` times `to / from`, if that is whole.
fn scaled(factor: usize, [from, to]: [usize; 2]) -> Option<usize> {
    factor.is_multiple_of(from).then(|| factor / from * to)
}

impl<'a> Sides<'a> {
    fn compare(&'a self, origin: Origin) -> Option<Found> {
        // Two loops on one line cannot be told apart.
        if self.nests(origin, origin) {
            return None;
        }
        match [A, B].map(|side| self.copies[side].loops.contains_key(&origin)) {
            [true, true] => self.compare_loops([self.rolled(A, origin)?, self.rolled(B, origin)?]),
            // An edit may have replaced the loop with other code.
            _ if self.is_edit && !self.is_same_source => None,
            [has_a, _] => self.compare_with_full(if has_a { A } else { B }, origin),
        }
    }

    fn nests(&self, outer: Origin, inner: Origin) -> bool {
        self.copies.iter().any(|copies| copies.nesting.contains(&[outer, inner]))
    }

    /// What either side has in an inner loop is left out, since that loop's unrolling changes it.
    fn trip(&'a self, side: usize, index: usize, origin: Origin) -> Trip<'a> {
        let body = &self.copies[side].bodies[index];
        let mut work = body.work.clone();
        work.retain(|operation, _| {
            let mut loops = self.copies.iter().filter_map(|copies| copies.loops_with.get(operation)).flatten();
            !loops.any(|&inner| self.nests(origin, inner))
        });
        Trip { body, work, source_step: self.copies[side].code.source_steps.get(&index).copied() }
    }

    fn rolled(&'a self, side: usize, origin: Origin) -> Option<Rolled<'a>> {
        let copies = &self.copies[side];
        let mut trips: Vec<_> = copies.loops[&origin].iter().map(|&at| (at, self.trip(side, at, origin))).collect();
        trips.sort_by_cached_key(|(index, trip)| (trip.size(), trip.body.lines.len(), *index));
        let (index, main) = trips.pop()?;
        if main.size() == 0 {
            return None;
        }
        // A compiler may make a version of the loop for each outcome of a test in it, and unroll each differently.
        if trips.iter().any(|&(other, _)| copies.does_more(other, index)) {
            return None;
        }
        // Where the line info gives the copies of one loop different lines, this may not be the largest of them.
        let mut loops_with_its_work =
            main.work.keys().filter_map(|operation| copies.loops_with.get(operation)).flatten();
        if loops_with_its_work.any(|&other| other != origin && !self.nests(other, origin)) {
            return None;
        }
        let mut rolled = Rolled { main, index, remainders: Vec::new(), least: 1 };
        for (_, trip) in trips {
            if let Some([own, main]) = ratio(&trip.work, &rolled.main.work)
                && own < main
            {
                rolled.least = lcm(rolled.least, main);
                rolled.remainders.push((trip, [main, own]));
            }
        }
        // Whatever else the listing has of the loop's work is whole iterations too.
        if let Some([main, _]) = ratio(&rolled.main.work, &copies.work) {
            rolled.least = lcm(rolled.least, main);
        }
        Some(rolled)
    }

    fn compare_loops(&self, rolled: [Rolled; 2]) -> Option<Found> {
        let mains = rolled.each_ref().map(|side| &side.main);
        let shares = if self.is_same_source { factor::shares(mains) } else { None };
        let mut factors = [A, B].map(|side| rolled[side].factor(shares.map_or(1, |shares| shares[side])));
        if let Some([a, b]) = shares {
            factors = match factors {
                [Some(of_a), Some(of_b)] if of_a * b != of_b * a => return None,
                [Some(of_a), None] => [Some(of_a), Some(scaled(of_a, [a, b])?)],
                [None, Some(of_b)] => [Some(scaled(of_b, [b, a])?), Some(of_b)],
                both => both,
            };
        }
        let (factors, shares) = match factors {
            [Some(a), Some(b)] => (factors, [a, b]),
            _ => ([None, None], shares?),
        };
        let is_one_loop = mains[A].work.keys().any(|operation| mains[B].work.contains_key(operation));
        if shares[A] == shares[B] || !is_one_loop || !factor::counters_agree(mains, factors, shares) {
            return None;
        }
        if self.is_same_source && factor::contradicts_shares(mains, shares) {
            return None;
        }
        let lines = [A, B].map(|side| rolled[side].main.body.lines.clone());
        let sides = [A, B].map(|side| Unrolled {
            is_full: false,
            factor: factors[side],
            share: Some(shares[side]),
            has_remainder: !rolled[side].remainders.is_empty(),
            opcodes: self.opcodes(side, &lines[side]),
        });
        let position = self.copies[B].code.loop_position(rolled[B].index);
        Some(Found { unrolling: Unrolling { position, sides }, lines })
    }

    /// Only `side` has a loop. The other has unrolled it fully if it has the same work, outside any loop of its own.
    fn compare_with_full(&'a self, side: usize, origin: Origin) -> Option<Found> {
        let (rolled, full) = (self.rolled(side, origin)?, &self.copies[1 - side]);
        let work = &rolled.main.work;
        let mut loops_around = work.keys().filter_map(|operation| full.loops_with.get(operation)).flatten();
        if !loops_around.all(|&outer| self.copies[side].nesting.contains(&[outer, origin])) {
            return None;
        }
        let larger = work.iter().filter(|(operation, count)| full.work.get(*operation) > Some(count)).count();
        if 2 * larger <= work.len() {
            return None;
        }
        let shares = if self.is_same_source { ratio(work, &full.work) } else { None };
        let factor = rolled.factor(shares.map_or(1, |[own, _]| own));
        if factor.is_some_and(|factor| !rolled.main.counts_to(factor)) {
            return None;
        }
        // These pairs have the side with the loop first.
        let mut factors = [factor, None];
        if let (Some(factor), Some(shares)) = (factor, shares) {
            factors[1] = scaled(factor, shares);
        }
        let shares = match (factor, shares) {
            (None, Some(shares)) => shares.map(Some),
            _ => factors,
        };
        // Where the loop lies in another, the copies of both multiply.
        let rolled_side = &self.copies[side];
        let is_nested = rolled_side.code.graph.loops[rolled.index].parent.is_some();
        if is_nested || rolled_side.loops[&origin].len() > 1 + rolled.remainders.len() {
            factors[1] = None;
        }

        let in_loop = rolled.main.body.lines.clone();
        let origins: BTreeSet<_> = in_loop.iter().filter_map(|&at| self.copies[side].origins[at]).collect();
        let unrolled: Vec<_> = origins.iter().filter_map(|origin| full.lines.get(origin)).flatten().copied().collect();
        let mut sides = [(side, &in_loop, 0), (1 - side, &unrolled, 1)].map(|(of, lines, index)| Unrolled {
            is_full: of != side,
            factor: factors[index],
            share: shares[index],
            has_remainder: of == side && !rolled.remainders.is_empty(),
            opcodes: self.opcodes(of, lines),
        });
        let mut lines = [in_loop, unrolled];
        if side == B {
            sides.reverse();
            lines.reverse();
        }
        let position = self.copies[side].code.loop_position(rolled.index);
        Some(Found { unrolling: Unrolling { position, sides }, lines })
    }

    fn opcodes(&self, side: usize, lines: &[usize]) -> BTreeMap<String, usize> {
        let mut counts = BTreeMap::new();
        for &at in lines {
            *counts.entry(self.copies[side].code.lines()[at].opcode().into()).or_default() += 1;
        }
        counts
    }
}
