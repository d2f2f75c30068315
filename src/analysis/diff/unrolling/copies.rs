//! Finds the copies that a compiler made of each loop of the source, and counts what each holds.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::counters::{Counters, counters};
use crate::analysis::Code;
use crate::analysis::diff::fingerprint::mix;
use crate::asm::listing::{Line, Place, PlaceId, Places, Transfer};
use crate::asm::opcodes::Class;
use crate::asm::work::{Arithmetic, Load};

/// A hash of a source line with the calls that it was inlined at. Both sides give a line the same one.
pub type Origin = u64;
/// An opcode at a source line. Unrolling repeats each of these.
pub type Operation<'a> = (Origin, &'a str);
/// How often some code has each operation. Address arithmetic is left out, since copies share it.
pub type Work<'a> = HashMap<Operation<'a>, usize>;

/// One loop of the listing.
#[derive(Default)]
pub struct Body<'a> {
    /// Its instructions, with those of its inner loops.
    pub lines: Vec<usize>,
    /// It leaves out the inner loops.
    pub work: Work<'a>,
    pub counters: Counters,
    /// How many branches of the `for` or `while` itself leave it.
    pub exits: usize,
}

pub struct Copies<'a> {
    pub code: &'a Code,
    /// Each line has one, unless it has no line info.
    pub origins: Vec<Option<Origin>>,
    /// They are in the order of `code.graph.loops`.
    pub bodies: Vec<Body<'a>>,
    /// The loops of the listing that each loop of the source became.
    pub loops: BTreeMap<Origin, Vec<usize>>,
    /// The instructions of each source line.
    pub lines: HashMap<Origin, Vec<usize>>,
    /// The work of the whole listing.
    pub work: Work<'a>,
    /// The loops of the source that each operation is directly in.
    pub loops_with: HashMap<Operation<'a>, HashSet<Origin>>,
    /// The pairs of an outer and an inner loop of the source.
    pub nesting: HashSet<[Origin; 2]>,
}

impl<'a> Copies<'a> {
    /// `line_of` numbers the source lines as the other side does.
    pub fn new(code: &'a Code, line_of: &dyn Fn(&Place) -> u32) -> Self {
        let mut known = HashMap::new();
        let mut origin_of = |place| *known.entry(place).or_insert_with(|| origin(&code.listing.places, place, line_of));
        let mut copies = Self {
            code,
            origins: code.lines().iter().map(|line| line.place.map(&mut origin_of)).collect(),
            bodies: code.graph.loops.iter().map(|_| Body::default()).collect(),
            loops: BTreeMap::new(),
            lines: HashMap::new(),
            work: Work::new(),
            loops_with: HashMap::new(),
            nesting: HashSet::new(),
        };
        for at in (0..code.lines().len()).filter(|&at| code.lines()[at].is_instruction()) {
            copies.add_instruction(at);
        }
        for index in 0..copies.bodies.len() {
            copies.add_loop(index);
        }
        copies
    }

    pub fn operation(&self, at: usize) -> Option<Operation<'a>> {
        Some((self.origins[at]?, self.code.lines()[at].opcode()))
    }

    /// Whether the loop with the index `one` does a part of the source's loop that `other` lacks.
    pub fn does_more(&self, one: usize, other: usize) -> bool {
        let has_inner_loop = |index| self.code.graph.loops.iter().any(|inner| inner.parent == Some(index));
        (has_inner_loop(one) && !has_inner_loop(other)) || !self.work_origins(one).is_subset(&self.work_origins(other))
    }

    /// The source lines whose work a loop does, with those of its inner loops.
    fn work_origins(&self, index: usize) -> HashSet<Origin> {
        let work = self.bodies[index].lines.iter().filter(|&&at| amount_of_work(&self.code.lines()[at]).is_some());
        work.filter_map(|&at| self.origins[at]).collect()
    }

    fn origin_of_loop(&self, index: usize) -> Option<Origin> {
        self.origins[self.code.loop_test(index)]
    }

    fn add_instruction(&mut self, at: usize) {
        let (graph, line) = (&self.code.graph, &self.code.lines()[at]);
        let innermost = graph.block_at(at).in_loop;
        for index in innermost.into_iter().flat_map(|index| graph.loops_around(index)) {
            self.bodies[index].lines.push(at);
        }
        let Some(operation @ (origin, _)) = self.operation(at) else { return };
        self.lines.entry(origin).or_default().push(at);
        let Some(amount) = amount_of_work(line) else { return };
        *self.work.entry(operation).or_default() += amount;
        if let Some(index) = innermost {
            *self.bodies[index].work.entry(operation).or_default() += amount;
            let source_loop = self.origin_of_loop(index);
            self.loops_with.entry(operation).or_default().extend(source_loop);
        }
    }

    fn add_loop(&mut self, index: usize) {
        let Some(origin) = self.origin_of_loop(index) else { return };
        self.loops.entry(origin).or_default().push(index);
        for outer in self.code.graph.loops_around(index).skip(1) {
            if let Some(outer) = self.origin_of_loop(outer) {
                self.nesting.insert([outer, origin]);
            }
        }
        let lines = &self.bodies[index].lines;
        let is_own = |at: usize| at == self.code.graph.loops[index].latch || self.origins[at] == Some(origin);
        let exits = lines.iter().filter(|&&at| is_own(at) && self.leaves(at, index)).count();
        self.bodies[index].counters = counters(self.code, index, lines);
        self.bodies[index].exits = exits;
    }

    /// Whether the instruction is a branch that may leave the loop.
    fn leaves(&self, at: usize, index: usize) -> bool {
        let (graph, line) = (&self.code.graph, &self.code.lines()[at]);
        let block = graph.block_at(at);
        if block.in_loop != Some(index) || block.lines.end != at + 1 || !line.conditional {
            return false;
        }
        let is_inside = |&next: &usize| graph.blocks[next].in_loop.is_some_and(|inner| graph.is_within(inner, index));
        line.transfer == Transfer::Exit || !block.successors.iter().all(is_inside)
    }
}

/// The kernel's own file goes without its name, which differs between `old.cu` and `new.cu`.
fn origin(places: &Places, place: PlaceId, line_of: &dyn Fn(&Place) -> u32) -> Origin {
    let own_file = places.own(Some(place)).map(|own| &own.file);
    let hasher = BuildHasherDefault::<DefaultHasher>::default();
    let frames = places.chain(Some(place)).map(|frame| {
        let file = if Some(&frame.file) == own_file { "" } else { frame.file_name() };
        hasher.hash_one((file, line_of(frame)))
    });
    frames.fold(0, mix)
}

/// Loads and stores count by their width, since those of several iterations may be merged into one.
fn amount_of_work(line: &Line) -> Option<usize> {
    if line.never_runs() {
        return None;
    }
    if Load::of(line).is_some() || matches!(line.class, Class::Global | Class::Shared) {
        let widths = [("64", 2), ("128", 4), ("256", 8), ("v2", 2), ("v4", 4), ("v8", 8)];
        let width = widths.iter().find(|(modifier, _)| line.has(modifier));
        return Some(width.map_or(1, |(_, words)| *words));
    }
    let is_work = matches!(Arithmetic::of(line), Some(Arithmetic::Float | Arithmetic::Tensor))
        || matches!(line.opcode(), "BAR" | "bar" | "barrier" | "SHFL" | "shfl" | "IDP" | "dp4a");
    is_work.then_some(1)
}
