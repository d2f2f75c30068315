//! Finds the code that runs with few of a warp's threads, and the branch that took the others away.

use std::collections::BTreeMap;

use super::Profile;
use crate::analysis::Code;
use crate::asm::listing::Transfer;

/// An instruction is divergent if it runs with less than this share of the threads that a warp starts with.
const MOST_ACTIVE: f64 = 0.75;

/// The mean number of threads that a warp starts with, which is under 32 where a block is no multiple of that.
pub fn full_warp(profile: &Profile) -> Option<f64> {
    profile.lines.iter().find_map(|line| line.counts)?.active_threads()
}

/// The divergent instructions, under the branch or exit that each depends on.
pub fn by_branch(code: &Code, profile: &Profile) -> BTreeMap<usize, Vec<usize>> {
    let mut regions = BTreeMap::<usize, Vec<usize>>::new();
    let Some(full) = full_warp(profile) else { return regions };
    let search = Search { code, profile, least_active: full * MOST_ACTIVE };
    for line in (0..code.lines().len()).filter(|&line| search.is_divergent(line)) {
        regions.entry(search.branch_of(line)).or_default().push(line);
    }
    regions
}

struct Search<'a> {
    code: &'a Code,
    profile: &'a Profile,
    least_active: f64,
}

impl Search<'_> {
    fn active_threads(&self, line: usize) -> Option<f64> {
        self.profile.lines[line].counts?.active_threads()
    }

    fn is_divergent(&self, line: usize) -> bool {
        self.active_threads(line).is_some_and(|active| active < self.least_active)
    }

    /// CUPTI counts the divergence of a branch, but not that of an exit.
    fn splits_warps(&self, line: usize) -> bool {
        if self.profile.lines[line].counts.is_some_and(|counts| counts.diverged > 0) {
            return true;
        }
        let own = &self.code.lines()[line];
        if own.transfer != Transfer::Exit || !own.conditional {
            return false;
        }
        let next = (line + 1..self.code.lines().len()).find(|&next| self.code.lines()[next].is_instruction());
        match (self.active_threads(line), next.and_then(|next| self.active_threads(next))) {
            (Some(before), Some(after)) => after < before,
            _ => false,
        }
    }

    /// This is the end of a loop that threads leave at different times, or else the last split before `line`.
    fn branch_of(&self, line: usize) -> usize {
        let graph = &self.code.graph;
        let mut around = graph.loop_at(line);
        while let Some(found) = around {
            let first = found.lines.clone().find(|&own| self.code.lines()[own].is_instruction());
            if first.is_some_and(|first| self.is_divergent(first)) && self.splits_warps(found.latch) {
                return found.latch;
            }
            around = found.parent.map(|parent| &graph.loops[parent]);
        }
        let function = graph.heading(line);
        if let Some(split) = (function..line).rev().find(|&before| self.splits_warps(before)) {
            return split;
        }
        // A callee without a split of its own is called by few threads.
        let calls = graph.functions[graph.block_at(line).function].callers.iter();
        let calls = calls.map(|&block| graph.blocks[block].lines.end - 1).filter(|&call| call < function);
        match calls.max_by_key(|&call| self.profile.lines[call].counts.map(|counts| counts.executed)) {
            Some(call) => self.branch_of(call),
            None => line,
        }
    }
}
