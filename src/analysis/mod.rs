//! What can be learnt from compiled code, and from a profile of it. Nothing here needs a GPU.

pub mod diff;
pub mod flow;
pub mod graph;
pub mod live;
pub mod main_loop;
pub mod occupancy;
pub mod profile;
pub mod stack_slots;

use std::collections::{BTreeSet, HashMap};

use crate::asm::listing::{Kind, Line, Listing, Place};
use flow::{Flow, Value};
use graph::{Graph, Loop};

/// A listing with its control flow and its data flow.
pub struct Code {
    pub listing: Listing,
    pub graph: Graph,
    pub flow: Flow,
    /// What the `for` statement of a loop adds to its counter, for those of `graph.loops` where that is known.
    pub source_steps: HashMap<usize, usize>,
    /// For each of `graph.loops`, the instruction that has the source line of its `for` or `while`.
    loop_tests: Vec<usize>,
}

impl Code {
    pub fn new(listing: Listing) -> Self {
        let graph = Graph::new(&listing.lines);
        let flow = Flow::new(&listing.lines, &graph);
        let mut code = Self { listing, graph, flow, source_steps: HashMap::new(), loop_tests: Vec::new() };
        code.loop_tests = code.graph.loops.iter().map(|found| code.find_loop_test(found)).collect();
        code
    }

    /// A loop's closing branch has the line of the `for` or `while`. But the `BRA.U` of sm_100 and later has no line
    /// info, and only seems to have that of the instruction before it. Its comparison or its counter has the right line.
    fn find_loop_test(&self, found: &Loop) -> usize {
        let branch = &self.lines()[found.latch];
        if branch.opcode() != "BRA" || !branch.has("U") {
            return found.latch;
        }
        let inputs = self.inputs_of(found.latch);
        let last_first = inputs.range(found.lines.start..found.latch).rev();
        last_first.copied().find(|&at| self.has_own_line_info(at)).unwrap_or(found.latch)
    }

    fn has_own_line_info(&self, at: usize) -> bool {
        let line = &self.lines()[at];
        let before = self.lines()[..at].iter().rfind(|before| before.is_instruction());
        before.is_none_or(|before| (before.place, before.ptx_line) != (line.place, line.ptx_line))
    }

    pub fn lines(&self) -> &[Line] {
        &self.listing.lines
    }

    /// The instruction that has the source line of a loop's `for` or `while`.
    pub fn loop_test(&self, index: usize) -> usize {
        self.loop_tests[index]
    }

    /// Where a loop is in the source.
    pub fn loop_place(&self, index: usize) -> Option<&Place> {
        self.listing.place(self.loop_test(index))
    }

    /// Where a loop is written, also if that is in a header's function that was inlined.
    pub fn written_loop_place(&self, index: usize) -> Option<&Place> {
        self.listing.places.chain(self.lines()[self.loop_test(index)].place).next()
    }

    /// A loop's source line, or else its label.
    pub fn loop_position(&self, index: usize) -> String {
        match self.loop_place(index) {
            Some(place) => place.to_string(),
            None => self.lines()[self.graph.loops[index].lines.start].text.trim_end_matches(':').into(),
        }
    }

    /// The lines whose results lead to what `line` reads, by any number of steps. It is among them if it feeds itself.
    pub fn inputs_of(&self, line: usize) -> BTreeSet<usize> {
        let (mut inputs, mut merges) = (BTreeSet::new(), BTreeSet::new());
        let sources = |line: usize| self.flow.sources(line).iter().map(|source| source.value);
        let mut pending: Vec<_> = sources(line).collect();
        while let Some(value) = pending.pop() {
            match value {
                Value::Result { line, .. } if inputs.insert(line as usize) => pending.extend(sources(line as usize)),
                Value::Merge(index) if merges.insert(index) => pending.extend(&self.flow.merges[index as usize].inputs),
                _ => {}
            }
        }
        inputs
    }

    /// Names the innermost loop around a line, or else the function that it is in.
    pub fn surroundings(&self, line: usize) -> String {
        let Some(index) = self.graph.block_at(line).in_loop else {
            let first_function = self.lines().iter().position(|line| line.kind == Kind::Function);
            let heading = self.graph.heading(line);
            return match first_function {
                Some(kernel) if heading > kernel => format!("in {}", self.listing.function_name(heading)),
                _ => "outside any loop".into(),
            };
        };
        let inner = if self.graph.loops[index].depth > 1 { "inner " } else { "" };
        format!("in the {inner}loop at {}", self.loop_position(index))
    }
}
