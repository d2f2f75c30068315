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
use graph::Graph;

/// A listing with its control flow and its data flow.
pub struct Code {
    pub listing: Listing,
    pub graph: Graph,
    pub flow: Flow,
    /// What the `for` statement of a loop adds to its counter, for those of `graph.loops` where that is known.
    pub source_steps: HashMap<usize, usize>,
}

impl Code {
    pub fn new(listing: Listing) -> Self {
        let graph = Graph::new(&listing.lines);
        let flow = Flow::new(&listing.lines, &graph);
        Self { listing, graph, flow, source_steps: HashMap::new() }
    }

    pub fn lines(&self) -> &[Line] {
        &self.listing.lines
    }

    /// Where a loop is in the source. Its closing branch has the line of the `for` or `while`.
    pub fn loop_place(&self, index: usize) -> Option<&Place> {
        self.listing.place(self.graph.loops[index].latch)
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
