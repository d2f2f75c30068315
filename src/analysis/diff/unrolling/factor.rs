//! Works out how many iterations of the source a loop does in one trip, where the code leaves only one answer.

use std::collections::BTreeMap;

use super::copies::{Body, Work};

/// A loop, with the part of its work that no inner loop of the source accounts for.
pub struct Trip<'a> {
    pub body: &'a Body<'a>,
    pub work: Work<'a>,
    /// What its `for` statement adds to its counter.
    pub source_step: Option<usize>,
}

impl Trip<'_> {
    pub fn size(&self) -> usize {
        self.work.values().sum()
    }

    /// Its factor, given that the side's own code shows it to be a multiple of `least`.
    pub fn factor(&self, least: usize) -> Option<usize> {
        // A counter's step, or a test after each copy, tells outright.
        let tests = if self.body.exits > 1 { Some(self.body.exits) } else { None };
        if let Some(told) = self.steps_per_trip(least).or(tests) {
            return (told.is_multiple_of(least) && self.allows(told)).then_some(told);
        }
        self.allows_only(least).then_some(least)
    }

    /// Whether the loop could be `factor` copies of something, but no multiple of that.
    pub fn allows_only(&self, factor: usize) -> bool {
        // Most operations must be there once for each copy, so their number cannot be far above the mean.
        let most = 2 * self.size() / self.work.len().max(1);
        // Less is asked of a rival, since a part of the body may be in only some copies, as under `if (i < 3)`.
        let is_rival =
            |larger| self.counters_allow(larger) && 2 * self.operations_divisible_by(larger) >= self.work.len();
        self.allows(factor) && !(2 * factor..=most).step_by(factor).any(is_rival)
    }

    fn steps_per_trip(&self, least: usize) -> Option<usize> {
        let (in_code, in_source) = (self.body.counters.plain_step?, self.source_step?);
        // Where a remainder follows, NVVM may count iterations in place of the source's variable.
        if least > 1 && in_code == least {
            return Some(least);
        }
        in_code.is_multiple_of(in_source).then(|| in_code / in_source)
    }

    /// Whether its counter, if it has a known one, advances by `factor` iterations. NVVM may count these in place of
    /// the source's variable.
    pub fn counts_to(&self, factor: usize) -> bool {
        let (Some(in_code), Some(in_source)) = (self.body.counters.plain_step, self.source_step) else { return true };
        in_code == factor * in_source || in_code == factor
    }

    /// Whether the loop could be `factor` copies of something.
    pub fn allows(&self, factor: usize) -> bool {
        self.counters_allow(factor) && is_most(self.operations_divisible_by(factor), self.work.len())
    }

    fn counters_allow(&self, factor: usize) -> bool {
        self.body.counters.steps.iter().all(|step| step.is_multiple_of(factor))
    }

    fn operations_divisible_by(&self, factor: usize) -> usize {
        self.work.values().filter(|count| count.is_multiple_of(factor)).count()
    }
}

/// The ratio of two loops' factors, given that they come from the same source text.
pub fn shares([a, b]: [&Trip; 2]) -> Option<[usize; 2]> {
    let [of_a, of_b] = ratio(&a.work, &b.work)?;
    let [steps_a, steps_b] = [a, b].map(|trip| &trip.body.counters.steps);
    let is_scaled = |step: &usize| step.is_multiple_of(of_a) && steps_b.contains(&(step / of_a * of_b));
    let steps_agree = steps_a.is_empty() || steps_b.is_empty() || steps_a.iter().any(is_scaled);
    (steps_agree && a.allows(of_a) && b.allows(of_b)).then_some([of_a, of_b])
}

/// Counting operations misleads where the copies of a body differ, as under `if (i % 2)`. The counters then show it.
pub fn counters_agree(trips: [&Trip; 2], factors: [Option<usize>; 2], [of_a, of_b]: [usize; 2]) -> bool {
    if trips.iter().zip(factors).any(|(trip, factor)| factor.is_some_and(|factor| !trip.counts_to(factor))) {
        return false;
    }
    let [Some(a), Some(b)] = trips.map(|trip| trip.body.counters.plain_step) else { return true };
    a * of_b == b * of_a || factors[0] == Some(a) || factors[1] == Some(b)
}

/// Whether the side with the larger share has some operation at least twice as often as that share explains. Then the
/// other operations are not in every copy. Nor can the side with the smaller share have more of most operations.
pub fn contradicts_shares([a, b]: [&Trip; 2], [of_a, of_b]: [usize; 2]) -> bool {
    if ratio(&a.work, &b.work).is_some_and(|[in_a, in_b]| in_a.cmp(&in_b) == of_b.cmp(&of_a)) {
        return true;
    }
    a.work.iter().any(|(operation, in_a)| {
        let Some(in_b) = b.work.get(operation) else { return false };
        if of_a < of_b { in_b * of_a >= 2 * in_a * of_b } else { in_a * of_b >= 2 * in_b * of_a }
    })
}

/// The ratio, in lowest terms, in which two stretches of code have most of their operations.
pub fn ratio(one: &Work, other: &Work) -> Option<[usize; 2]> {
    let mut votes = BTreeMap::<_, usize>::new();
    for (operation, &count) in one {
        if let Some(&other_count) = other.get(operation) {
            let common = gcd(count, other_count);
            *votes.entry([count / common, other_count / common]).or_default() += 1;
        }
    }
    let shared = votes.values().sum();
    let (&ratio, &agreeing) = votes.iter().max_by_key(|(_, agreeing)| **agreeing)?;
    (2 * shared > one.len() && is_most(agreeing, shared)).then_some(ratio)
}

/// Copies differ a little: they share a load, or the first multiplies where the others add a product.
fn is_most(part: usize, whole: usize) -> bool {
    part > 0 && 3 * part >= 2 * whole
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// It stops growing where no loop could be that large.
pub fn lcm(a: usize, b: usize) -> usize {
    (a / gcd(a, b)).saturating_mul(b).min(u32::MAX as usize)
}
