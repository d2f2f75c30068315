//! How many general registers hold a value at each SASS instruction, counted as `nvdisasm -lrm count` does.

use super::Code;
use super::graph::Graph;
use crate::asm::listing::{Line, Register};
use crate::asm::sass::{GENERAL_REGISTERS, STACK_POINTER};

/// A set of general registers.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Set([u128; GENERAL_REGISTERS as usize / 128]);

impl Set {
    fn of(registers: impl IntoIterator<Item = Register>) -> Self {
        let mut set = Self::default();
        for Register(number) in registers.into_iter().filter(|register| register.0 < GENERAL_REGISTERS) {
            set.0[number as usize / 128] |= 1 << (number % 128);
        }
        set
    }

    fn union(self, other: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index] | other.0[index]))
    }

    fn intersection(self, other: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index] & other.0[index]))
    }

    fn difference(self, other: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index] & !other.0[index]))
    }

    fn count(self) -> u16 {
        self.0.iter().map(|bits| bits.count_ones() as u16).sum()
    }
}

/// What a stretch of code needs from before it, and what it is sure to overwrite.
#[derive(Clone, Copy, Default)]
struct Usage {
    reads: Set,
    kills: Set,
}

impl Usage {
    fn of_line(line: &Line) -> Self {
        let kills = if line.guard().is_empty() { Set::of(line.writes()) } else { Set::default() };
        Self { reads: Set::of(line.reads().map(|(_, register)| register)), kills }
    }

    fn of_block(lines: &[Line]) -> Self {
        let mut block = Self::default();
        for line in lines.iter().rev().map(Self::of_line) {
            block = Self { reads: line.live_before(block.reads), kills: block.kills.union(line.kills) };
        }
        block
    }

    fn live_before(self, live_after: Set) -> Set {
        live_after.difference(self.kills).union(self.reads)
    }
}

struct Liveness<'a> {
    graph: &'a Graph,
    /// For each block, the registers that are live at its start.
    live_in: Vec<Set>,
    /// For each function, the registers that it writes.
    written: Vec<Set>,
    /// For each function, the registers that it reads or writes.
    touched: Vec<Set>,
}

impl<'a> Liveness<'a> {
    /// Goes backwards over the blocks until nothing changes.
    fn solve(code: &'a Code) -> Self {
        let graph = &code.graph;
        let usages: Vec<_> =
            graph.blocks.iter().map(|block| Usage::of_block(&code.lines()[block.lines.clone()])).collect();
        let mut liveness =
            Self { graph, live_in: vec![Set::default(); usages.len()], written: vec![], touched: vec![] };
        for function in &graph.functions {
            let written = Set::of(function.writes.iter().copied());
            let reads = usages[function.blocks.clone()].iter().map(|usage| usage.reads);
            liveness.written.push(written);
            liveness.touched.push(reads.fold(written, Set::union));
        }
        let mut has_changed = true;
        while has_changed {
            has_changed = false;
            for (index, usage) in usages.iter().enumerate().rev() {
                let live = usage.live_before(liveness.live_out(index));
                has_changed |= liveness.live_in[index] != live;
                liveness.live_in[index] = live;
            }
        }
        liveness
    }

    fn live_out(&self, index: usize) -> Set {
        let Graph { blocks, functions, .. } = self.graph;
        let (block, function) = (&blocks[index], &functions[blocks[index].function]);
        let callers = if function.returns.contains(&index) { &function.callers[..] } else { &[] };
        let successors = callers.iter().flat_map(|&caller| &blocks[caller].successors).chain(&block.successors);
        let live = successors.map(|&next| self.live_in[next]).fold(Set::default(), Set::union);
        let Some(callee) = block.callee else { return live };
        // What the callee leaves alone is live only if this caller needs it, whatever other callers do.
        let needed = self.live_in[functions[callee].blocks.start].intersection(self.touched[callee]);
        live.difference(self.written[callee]).union(needed)
    }
}

/// For each line, the registers that it reads or writes or that must outlast it. Within a callee these include its
/// callers' registers.
pub fn counts(code: &Code) -> Vec<u16> {
    let (lines, liveness) = (code.lines(), Liveness::solve(code));
    let mut counts = vec![0; lines.len()];
    for (index, block) in code.graph.blocks.iter().enumerate() {
        let mut live = liveness.live_out(index);
        for at in block.lines.clone().rev() {
            live = Usage::of_line(&lines[at]).live_before(live);
            counts[at] = live.union(Set::of(lines[at].writes().chain([STACK_POINTER]))).count();
        }
    }
    counts
}
