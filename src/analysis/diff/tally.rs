//! Counts a diff's changes by opcode and class, and by the loop and source line that they are in.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::{A, B, Change, Mark};
use crate::analysis::Code;
use crate::analysis::main_loop::MainLoop;
use crate::asm::listing::Place;
use crate::asm::opcodes::Class;

/// Opcodes with the change in their count, the largest change first. Those with none are left out.
pub type Deltas = Vec<(String, i64)>;

pub struct ClassCount {
    pub class: Class,
    pub counts: [usize; 2],
    pub opcodes: Deltas,
}

/// A loop, without those inside it, or the rest of a function.
#[derive(Clone)]
pub struct Site {
    /// `in the loop at sgemm.cu:34`
    pub name: String,
    /// `sgemm.cu:34`, for a loop.
    pub loop_position: Option<String>,
    pub depth: usize,
    /// The side and line of one of its changes: B's first, if B has any.
    pub start: (usize, usize),
    pub instructions: [usize; 2],
    /// Loads and stores on the stack.
    pub on_stack: [usize; 2],
    /// Some of those are at computed places, as an array's are.
    pub indexes_stack: bool,
    /// Its instructions that were added, removed or changed.
    pub changes: usize,
    pub rewritten: usize,
    pub opcodes: Deltas,
    /// The source lines of those changes and rewrites, the one with most first.
    pub lines: Vec<(Place, usize)>,
}

/// The loads and stores on the stack in one listing.
#[derive(Default)]
pub struct StackUse {
    pub accesses: usize,
    pub in_loops: usize,
    /// Their source lines, the one with most first.
    pub lines: Vec<(Place, usize)>,
}

pub struct Tally {
    pub opcodes: Deltas,
    /// Every class that either side has.
    pub classes: Vec<ClassCount>,
    /// Loops come first, by their changes and how deep they lie.
    pub sites: Vec<Site>,
    /// A side without a loop has none.
    pub main_loops: [Option<MainLoop>; 2],
    /// It is B's.
    pub stack: StackUse,
}

#[derive(Default)]
struct Counter<'a> {
    start: Option<(usize, usize)>,
    instructions: [usize; 2],
    on_stack: [usize; 2],
    indexes_stack: bool,
    changes: usize,
    rewritten: usize,
    opcodes: BTreeMap<&'a str, i64>,
    lines: BTreeMap<&'a Place, usize>,
}

impl<'a> Counter<'a> {
    fn add(&mut self, code: &'a Code, side: usize, at: usize, change: Change) {
        let line = &code.lines()[at];
        self.instructions[side] += 1;
        if line.accesses_stack() {
            self.on_stack[side] += 1;
            self.indexes_stack |= !line.on_stack;
        }
        *self.opcodes.entry(line.opcode()).or_default() += if side == A { -1 } else { 1 };
        // A pair counts once, on B's side.
        if change >= Change::Rewritten && (side == B || change == Change::Removed) {
            if self.start.is_none_or(|(first, _)| first < side) {
                self.start = Some((side, at));
            }
            if change == Change::Rewritten {
                self.rewritten += 1;
            } else {
                self.changes += 1;
            }
            if let Some(place) = code.listing.place(at) {
                *self.lines.entry(place).or_default() += 1;
            }
        }
    }

    fn deltas(&self) -> Deltas {
        let mut deltas: Deltas =
            self.opcodes.iter().filter(|(_, n)| **n != 0).map(|(&op, &n)| (op.into(), n)).collect();
        deltas.sort_by_key(|(_, delta)| Reverse(delta.abs()));
        deltas
    }

    /// There is none if nothing changed in it.
    fn site(&self, code: [&Code; 2]) -> Option<Site> {
        let Self { instructions, on_stack, indexes_stack, changes, rewritten, .. } = *self;
        let start @ (side, at) = self.start?;
        let lines = most_first(&self.lines);
        let (name, depth) = (code[side].surroundings(at), code[side].graph.depth(at));
        Some(Site {
            name,
            loop_position: code[side].graph.block_at(at).in_loop.map(|index| code[side].loop_position(index)),
            depth,
            start,
            instructions,
            on_stack,
            indexes_stack,
            changes,
            rewritten,
            opcodes: self.deltas(),
            lines,
        })
    }
}

fn most_first(lines: &BTreeMap<&Place, usize>) -> Vec<(Place, usize)> {
    let mut lines: Vec<_> = lines.iter().map(|(&place, &count)| (place.clone(), count)).collect();
    lines.sort_by_key(|(_, count)| Reverse(*count));
    lines
}

impl StackUse {
    fn of(code: &Code) -> Self {
        let (mut stack, mut lines) = (Self::default(), BTreeMap::new());
        for (at, line) in code.lines().iter().enumerate() {
            if line.accesses_stack() {
                stack.accesses += 1;
                stack.in_loops += usize::from(code.graph.depth(at) > 0);
                if let Some(place) = code.listing.place(at) {
                    *lines.entry(place).or_default() += 1;
                }
            }
        }
        Self { lines: most_first(&lines), ..stack }
    }
}

impl Tally {
    /// The make-up of one listing, as if all of it had been added.
    pub fn of(code: &Code) -> Self {
        Self::new(
            [code, code],
            &[Vec::new(), vec![Mark { change: Change::Added, ..Mark::default() }; code.lines().len()]],
        )
    }

    pub fn new(code: [&Code; 2], marks: &[Vec<Mark>; 2]) -> Self {
        let mut whole = Counter::default();
        let mut classes: BTreeMap<Class, Counter> = BTreeMap::new();
        let mut sites: BTreeMap<(usize, usize), Counter> = BTreeMap::new();
        for side in [A, B] {
            let marked = code[side].lines().iter().take(marks[side].len()).enumerate();
            for (at, line) in marked.filter(|(_, line)| line.is_instruction()) {
                let start = code[side].graph.site(at);
                // A site that both sides have goes by its place in B.
                let site = match marks[side][start].partner {
                    Some(in_b) if side == A => (B, in_b),
                    _ => (side, start),
                };
                for counter in [&mut whole, classes.entry(line.class).or_default(), sites.entry(site).or_default()] {
                    counter.add(code[side], side, at, marks[side][at].change);
                }
            }
        }
        let mut sites: Vec<_> = sites.values().filter_map(|counter| counter.site(code)).collect();
        sites.sort_by_key(|site| {
            Reverse((site.depth > 0 && site.changes > 0, site.changes << site.depth.min(8), site.rewritten))
        });
        let class = |(&class, counter): (_, &Counter)| ClassCount {
            class,
            counts: counter.instructions,
            opcodes: counter.deltas(),
        };
        Self {
            opcodes: whole.deltas(),
            classes: classes.iter().map(class).collect(),
            sites,
            main_loops: MainLoop::of_both(code),
            stack: StackUse::of(code[B]),
        }
    }
}
