//! A listing's functions, basic blocks and loops.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::asm::listing::{Kind, Line, Register, Transfer};

#[derive(Default)]
pub struct Block {
    pub lines: Range<usize>,
    /// They lie within its function, so a call leads to the block after it.
    pub successors: Vec<usize>,
    pub predecessors: Vec<usize>,
    pub function: usize,
    /// The function that its last line calls.
    pub callee: Option<usize>,
    /// This is the innermost loop around it.
    pub in_loop: Option<usize>,
}

#[derive(Default)]
pub struct Function {
    pub blocks: Range<usize>,
    /// The blocks that end in a call to it.
    pub callers: Vec<usize>,
    /// Its blocks that end in a return.
    pub returns: Vec<usize>,
    /// It and its callees write these registers. The set is empty for a function that nothing calls.
    pub writes: BTreeSet<Register>,
}

pub struct Loop {
    /// They run from the header to the last branch back.
    pub lines: Range<usize>,
    /// The line of that branch.
    pub latch: usize,
    pub parent: Option<usize>,
    /// It is 1 for a loop that is in no other.
    pub depth: usize,
    header: usize,
}

#[derive(Default)]
pub struct Graph {
    pub blocks: Vec<Block>,
    pub functions: Vec<Function>,
    /// Inner loops come before the loops around them.
    pub loops: Vec<Loop>,
    block_of_line: Vec<usize>,
}

impl Graph {
    pub fn new(lines: &[Line]) -> Self {
        let mut graph = Self::default();
        graph.split_into_blocks(lines);
        graph.connect(lines);
        graph.summarise_callees(lines);
        graph.find_loops();
        graph
    }

    pub fn block_index(&self, line: usize) -> usize {
        self.block_of_line[line]
    }

    pub fn block_at(&self, line: usize) -> &Block {
        &self.blocks[self.block_of_line[line]]
    }

    pub fn loop_at(&self, line: usize) -> Option<&Loop> {
        self.block_at(line).in_loop.map(|index| &self.loops[index])
    }

    /// A loop, and then each loop around it.
    pub fn loops_around(&self, inner: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(inner), |&index| self.loops[index].parent)
    }

    /// Whether the loop `inner` is the loop `outer`, or lies in it.
    pub fn is_within(&self, inner: usize, outer: usize) -> bool {
        self.loops_around(inner).any(|index| index == outer)
    }

    pub fn depth(&self, line: usize) -> usize {
        self.loop_at(line).map_or(0, |found| found.depth)
    }

    /// The first line of the function that a line is in.
    pub fn heading(&self, line: usize) -> usize {
        self.blocks[self.functions[self.block_at(line).function].blocks.start].lines.start
    }

    /// The first line of the innermost loop around a line, or else of its function.
    pub fn site(&self, line: usize) -> usize {
        match self.loop_at(line) {
            Some(found) => found.lines.start,
            None => self.heading(line),
        }
    }

    fn split_into_blocks(&mut self, lines: &[Line]) {
        for (at, line) in lines.iter().enumerate() {
            let opens_function = at == 0 || line.kind == Kind::Function;
            if opens_function {
                self.functions.push(Function { blocks: self.blocks.len()..self.blocks.len(), ..Function::default() });
            }
            let function = self.functions.len() - 1;
            if opens_function || line.kind == Kind::Label || lines[at - 1].transfer != Transfer::Next {
                self.blocks.push(Block { lines: at..at, function, ..Block::default() });
                self.functions[function].blocks.end += 1;
            }
            let block = self.blocks.len() - 1;
            self.blocks[block].lines.end += 1;
            self.block_of_line.push(block);
        }
    }

    fn connect(&mut self, lines: &[Line]) {
        for index in 0..self.blocks.len() {
            let Block { function, lines: ref own, .. } = self.blocks[index];
            let last = &lines[own.end - 1];
            let mut successors = Vec::new();
            let mut falls_through = last.conditional;
            match last.transfer {
                Transfer::Next => falls_through = true,
                // ptxas also uses CALL to a label as a long jump.
                Transfer::Call if last.targets().all(|target| lines[target].kind == Kind::Function) => {
                    falls_through = true;
                    if let Some(target) = last.targets().next() {
                        let callee = self.block_at(target).function;
                        self.blocks[index].callee = Some(callee);
                        self.functions[callee].callers.push(index);
                    }
                }
                Transfer::Jump | Transfer::Call => {
                    let labels = last.targets().filter(|&target| lines[target].kind == Kind::Label);
                    successors.extend(labels.map(|target| self.block_of_line[target]));
                }
                Transfer::Return => self.functions[function].returns.push(index),
                Transfer::Exit => {}
            }
            if falls_through && self.functions[function].blocks.contains(&(index + 1)) {
                successors.push(index + 1);
            }
            successors.sort_unstable();
            successors.dedup();
            for &next in &successors {
                self.blocks[next].predecessors.push(index);
            }
            self.blocks[index].successors = successors;
        }
    }

    fn summarise_callees(&mut self, lines: &[Line]) {
        let mut grown: Vec<_> = (0..self.functions.len()).filter(|&f| !self.functions[f].callers.is_empty()).collect();
        for &function in &grown {
            let own = self.blocks[self.functions[function].blocks.clone()].iter().flat_map(|b| &lines[b.lines.clone()]);
            self.functions[function].writes = own.flat_map(Line::writes).collect();
        }
        while let Some(callee) = grown.pop() {
            let writes = self.functions[callee].writes.clone();
            let callers: BTreeSet<_> =
                self.functions[callee].callers.iter().map(|&b| self.blocks[b].function).collect();
            for caller in callers {
                let function = &mut self.functions[caller];
                if !function.callers.is_empty() && !function.writes.is_superset(&writes) {
                    function.writes.extend(&writes);
                    grown.push(caller);
                }
            }
        }
    }

    /// For each block, when a depth-first walk entered and left it; empty if it is never reached.
    fn depth_first_spans(&self) -> Vec<Range<usize>> {
        let mut spans = vec![0..0; self.blocks.len()];
        let mut clock = 1;
        let mut stack: Vec<_> = self.functions.iter().map(|function| (function.blocks.start, 0)).collect();
        while let Some((block, next)) = stack.pop() {
            if spans[block].start == 0 {
                spans[block].start = clock;
                clock += 1;
            }
            match self.blocks[block].successors.get(next) {
                Some(&child) if spans[child].start == 0 => stack.extend([(block, next + 1), (child, 0)]),
                Some(_) => stack.push((block, next + 1)),
                None => spans[block].end = clock,
            }
        }
        spans
    }

    /// A branch backwards is not always a loop: ptxas puts rare paths at the end and jumps back from there.
    fn find_loops(&mut self) {
        let spans = self.depth_first_spans();
        let mut headers: Vec<_> = (0..self.blocks.len()).collect();
        headers.sort_by_key(|&block| std::cmp::Reverse(spans[block].start));
        for header in headers {
            let is_descendant = |block: &usize| spans[header].contains(&spans[*block].start);
            self.add_loop_at(header, is_descendant);
        }
        for index in (0..self.loops.len()).rev() {
            if let Some(parent) = self.loops[index].parent {
                self.loops[index].depth += self.loops[parent].depth;
            }
        }
    }

    /// Adds a loop if `header` has back edges. Its body is all that leads to them, and its inner loops are known.
    fn add_loop_at(&mut self, header: usize, is_descendant: impl Fn(&usize) -> bool) {
        let mut pending: Vec<_> = self.blocks[header].predecessors.iter().copied().filter(&is_descendant).collect();
        let Some(&last) = pending.iter().max() else { return };
        let (index, latch) = (self.loops.len(), self.blocks[last].lines.end - 1);
        let lines = self.blocks[header.min(last)].lines.start..self.blocks[header.max(last)].lines.end;
        self.loops.push(Loop { lines, latch, parent: None, depth: 1, header });
        self.blocks[header].in_loop = Some(index);
        while let Some(block) = pending.pop() {
            let entry = match self.outermost_loop(block) {
                Some(inner) if inner == index => continue,
                Some(inner) => {
                    self.loops[inner].parent = Some(index);
                    self.loops[inner].header
                }
                None => {
                    self.blocks[block].in_loop = Some(index);
                    block
                }
            };
            pending.extend(self.blocks[entry].predecessors.iter().copied().filter(&is_descendant));
        }
    }

    fn outermost_loop(&self, block: usize) -> Option<usize> {
        self.loops_around(self.blocks[block].in_loop?).last()
    }
}
