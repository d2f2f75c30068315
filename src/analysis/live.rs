//! How many general registers hold a value at each SASS instruction, counted as `nvdisasm -lrm count` does.

use super::Code;
use crate::asm::listing::{Line, Register};
use crate::asm::sass::{GENERAL_REGISTERS, STACK_POINTER};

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

    fn combine(self, other: Self, bits: fn(u128, u128) -> u128) -> Self {
        Self(std::array::from_fn(|index| bits(self.0[index], other.0[index])))
    }

    fn with(self, other: Self) -> Self {
        self.combine(other, |a, b| a | b)
    }

    fn without(self, other: Self) -> Self {
        self.combine(other, |a, b| a & !b)
    }
}

/// What a stretch of code needs from before it, and what it is sure to overwrite.
#[derive(Clone, Copy, Default)]
struct Usage {
    reads: Set,
    kills: Set,
}

impl Usage {
    fn of(line: &Line) -> Self {
        let kills = if line.guard().is_empty() { Set::of(line.writes()) } else { Set::default() };
        Self { reads: Set::of(line.reads().map(|(_, register)| register)), kills }
    }

    fn before(self, live: Set) -> Set {
        live.without(self.kills).with(self.reads)
    }
}

/// For each line, the registers that it reads or writes or that must outlast it. Within a callee these include its
/// callers' registers.
pub fn counts(code: &Code) -> Vec<u16> {
    let (lines, blocks, functions) = (code.lines(), &code.graph.blocks, &code.graph.functions);
    let whole = |own: &[Line]| {
        let add =
            |after: Usage, line: Usage| Usage { reads: line.before(after.reads), kills: after.kills.with(line.kills) };
        own.iter().rev().map(Usage::of).fold(Usage::default(), add)
    };
    let usages: Vec<_> = blocks.iter().map(|block| whole(&lines[block.lines.clone()])).collect();
    let written: Vec<_> = functions.iter().map(|function| Set::of(function.writes.iter().copied())).collect();
    let touched = functions.iter().zip(&written);
    let touched: Vec<_> =
        touched.map(|(f, &set)| f.blocks.clone().fold(set, |set, b| set.with(usages[b].reads))).collect();
    let mut at_start = vec![Set::default(); blocks.len()];
    let at_end = |index: usize, at_start: &[Set]| {
        let (block, function) = (&blocks[index], &functions[blocks[index].function]);
        let callers = if function.returns.contains(&index) { &function.callers[..] } else { &[] };
        let next = callers.iter().flat_map(|&caller| &blocks[caller].successors).chain(&block.successors);
        let live = next.fold(Set::default(), |live, &next| live.with(at_start[next]));
        // What the callee leaves alone is live only if this caller needs it, whatever other callers do.
        block.callee.map_or(live, |callee| {
            let needed = at_start[functions[callee].blocks.start].combine(touched[callee], |a, b| a & b);
            live.without(written[callee]).with(needed)
        })
    };
    let mut settled = false;
    while !settled {
        settled = true;
        for index in (0..blocks.len()).rev() {
            let live = usages[index].before(at_end(index, &at_start));
            settled &= std::mem::replace(&mut at_start[index], live) == live;
        }
    }
    let mut counts = vec![0; lines.len()];
    for (index, block) in blocks.iter().enumerate() {
        let mut live = at_end(index, &at_start);
        for at in block.lines.clone().rev() {
            live = Usage::of(&lines[at]).before(live);
            let occupied = live.with(Set::of(lines[at].writes().chain([STACK_POINTER])));
            counts[at] = occupied.0.iter().map(|bits| bits.count_ones() as u16).sum();
        }
    }
    counts
}
