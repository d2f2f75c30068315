//! Merges loops that are copies of one another, as unrolling and inlining leave them.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::AddAssign;

use super::{A, B, Site};
use crate::support::text::some_of;

/// So many of a run's positions are named.
const NAMED: usize = 3;

/// The sites in their order, with each run of like loops as one site that has their sums.
pub fn merge_like_loops(sites: &[Site]) -> Vec<Site> {
    let mut runs: Vec<Vec<&Site>> = Vec::new();
    for site in sites {
        match runs.iter_mut().find(|run| are_alike(run[0], site)) {
            Some(run) => run.push(site),
            None => runs.push(vec![site]),
        }
    }
    runs.iter().map(|run| merged(run)).collect()
}

/// Copies of one source loop may differ by a few instructions. Loops from different lines must agree in all.
fn are_alike(one: &Site, other: &Site) -> bool {
    if one.depth == 0 || one.depth != other.depth {
        return false;
    }
    if one.loop_position != other.loop_position {
        return one.instructions == other.instructions && one.opcodes == other.opcodes;
    }
    [A, B].into_iter().all(|side| {
        let sizes = [one.instructions[side], other.instructions[side]];
        sizes[0].abs_diff(sizes[1]) <= sizes[0].max(sizes[1]) / 4
    })
}

fn merged(run: &[&Site]) -> Site {
    let mut whole = run[0].clone();
    if run.len() == 1 {
        return whole;
    }
    for site in &run[1..] {
        for side in [A, B] {
            whole.instructions[side] += site.instructions[side];
            whole.on_stack[side] += site.on_stack[side];
        }
        whole.indexes_stack |= site.indexes_stack;
        whole.changes += site.changes;
        whole.rewritten += site.rewritten;
    }
    whole.opcodes = sums(run.iter().flat_map(|site| &site.opcodes));
    whole.opcodes.retain(|(_, delta)| *delta != 0);
    whole.opcodes.sort_by_key(|(_, delta)| Reverse(delta.abs()));
    whole.lines = sums(run.iter().flat_map(|site| &site.lines));
    whole.lines.sort_by_key(|(_, count)| Reverse(*count));
    whole.name = format!("in {} similar loops at {} (totals)", run.len(), positions(run));
    whole
}

fn sums<'a, K, N>(counts: impl Iterator<Item = &'a (K, N)>) -> Vec<(K, N)>
where
    K: Clone + Ord + 'a,
    N: Copy + Default + AddAssign + 'a,
{
    let mut totals: BTreeMap<K, N> = BTreeMap::new();
    for (key, count) in counts {
        *totals.entry(key.clone()).or_default() += *count;
    }
    totals.into_iter().collect()
}

fn positions(run: &[&Site]) -> String {
    let mut distinct = Vec::new();
    for position in run.iter().filter_map(|site| site.loop_position.as_deref()) {
        if !distinct.contains(&position) {
            distinct.push(position);
        }
    }
    some_of(distinct.into_iter().map(String::from), NAMED)
}
