//! Where the value in each register that is read comes from. This is what stays when registers are renamed.
//!
//! It is static single assignment form, in which a [`Merge`] is a phi node.

use std::collections::HashMap;

use super::graph::Graph;
use crate::asm::listing::{Line, Plain, Register};

/// Further rounds rarely find more, and a merge that is left is only less precise.
const SIMPLIFYING_ROUNDS: usize = 8;

/// Copies are seen through, so a value is never the result of one that always runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    /// The `slot`-th register that a line writes.
    Result {
        line: u32,
        slot: u32,
    },
    /// An index into [`Flow::merges`].
    Merge(u32),
    Zero,
    /// Nothing has written the register.
    Undefined,
}

/// One of several values, depending on the path taken.
pub struct Merge {
    /// The first line of a block, with an input for each way in; or a guarded line, with its result and the old value.
    pub line: usize,
    pub guarded: bool,
    pub inputs: Vec<Value>,
}

#[derive(Clone, Copy)]
pub struct Source {
    /// Operands are counted from 1. The guard, and what no operand names, is 0.
    pub operand: u32,
    pub value: Value,
}

pub struct Flow {
    pub merges: Vec<Merge>,
    sources: Vec<Source>,
    /// Where each line's sources start, and then where the last line's end.
    starts: Vec<usize>,
}

impl Flow {
    pub fn new(lines: &[Line], graph: &Graph) -> Self {
        let mut builder = Builder::new(lines, graph);
        for block in 0..graph.blocks.len() {
            builder.read_block(block);
        }
        builder.flow.starts.push(builder.flow.sources.len());
        while let Some((block, register, merge)) = builder.unfinished.pop() {
            builder.flow.merges[merge].inputs = builder.ways_in(block, register);
        }
        builder.flow.simplify();
        builder.flow
    }

    pub fn sources(&self, line: usize) -> &[Source] {
        &self.sources[self.starts[line]..self.starts[line + 1]]
    }

    /// The values that one operand of a line reads.
    pub fn operand(&self, line: usize, operand: usize) -> impl Iterator<Item = Value> {
        self.sources(line).iter().filter(move |source| source.operand as usize == operand).map(|source| source.value)
    }

    /// Replaces each merge that has only one value to choose from by that value.
    fn simplify(&mut self) {
        let mut same: Vec<_> = (0..self.merges.len() as u32).map(Value::Merge).collect();
        let mut order: Vec<_> = (0..self.merges.len()).filter(|&index| !self.merges[index].guarded).collect();
        order.sort_by_key(|&index| self.merges[index].line);
        for _ in 0..SIMPLIFYING_ROUNDS {
            let before = order.len();
            order.retain(|&index| {
                let inputs = self.merges[index].inputs.iter().map(|&input| resolve(&mut same, input));
                let mut others = inputs.filter(|&input| input != Value::Merge(index as u32));
                let first = others.next().unwrap_or(Value::Undefined);
                let chooses = others.any(|other| other != first);
                if !chooses {
                    same[index] = first;
                    self.merges[index].inputs = Vec::new();
                }
                chooses
            });
            if order.len() == before {
                break;
            }
        }
        let inputs = self.merges.iter_mut().flat_map(|merge| &mut merge.inputs);
        for value in inputs.chain(self.sources.iter_mut().map(|source| &mut source.value)) {
            *value = resolve(&mut same, *value);
        }
    }
}

fn resolve(same: &mut [Value], mut value: Value) -> Value {
    while let Value::Merge(index) = value
        && same[index as usize] != value
    {
        value = same[index as usize];
        // Shortens the chain for the next caller.
        if let Value::Merge(next) = value {
            same[index as usize] = same[next as usize];
        }
    }
    value
}

/// A predicate's value, and whether it must be true.
type Guard = (Value, bool);

struct Builder<'a> {
    lines: &'a [Line],
    graph: &'a Graph,
    flow: Flow,
    /// What each block leaves in the registers that it writes, as far as it has been read.
    written: HashMap<(usize, Register), Value>,
    /// The merge at the start of a block for each register that is read there before it is written.
    entries: HashMap<(usize, Register), Value>,
    /// Merges at the start of a block whose inputs are yet to be found.
    unfinished: Vec<(usize, Register, usize)>,
    /// The guard of each merge that a guarded line makes.
    guards: HashMap<Value, Guard>,
    /// The block and value of each register that is written in one place only, as most in PTX are.
    /// Following those from block to block would cost their number times the number of blocks.
    written_once: HashMap<Register, Option<(usize, Value)>>,
}

impl<'a> Builder<'a> {
    fn new(lines: &'a [Line], graph: &'a Graph) -> Self {
        Self {
            lines,
            graph,
            flow: Flow { merges: Vec::new(), sources: Vec::new(), starts: Vec::new() },
            written: HashMap::new(),
            entries: HashMap::new(),
            unfinished: Vec::new(),
            guards: HashMap::new(),
            written_once: written_once(lines, graph),
        }
    }

    fn read_block(&mut self, block: usize) {
        for at in self.graph.blocks[block].lines.clone() {
            self.flow.starts.push(self.flow.sources.len());
            let guard = self.add_sources(block, at);
            self.add_results(block, at, guard);
        }
    }

    /// Adds the values that a line reads, and gives its guard.
    fn add_sources(&mut self, block: usize, at: usize) -> Option<Guard> {
        let line = &self.lines[at];
        let mut guard = None;
        for (position, register) in line.reads() {
            let mut value = self.latest(block, register);
            if let Some(guard) = guard {
                value = self.assuming(guard, value);
            }
            if line.guard().contains(&position) {
                guard = Some((value, !line.text.starts_with("@!")));
            }
            let operand = line.operands.iter().position(|span| span.contains(&position)).map_or(0, |index| index + 1);
            self.flow.sources.push(Source { operand: operand as u32, value });
        }
        guard
    }

    fn add_results(&mut self, block: usize, at: usize, guard: Option<Guard>) {
        let line = &self.lines[at];
        let first_source = self.flow.sources.get(self.flow.starts[at]).map(|source| source.value);
        for (register, slot) in line.writes().zip(0..) {
            let result = Value::Result { line: at as u32, slot };
            let value = match line.plain {
                _ if !line.guard().is_empty() => self.guarded(block, at, register, result, guard),
                Some(Plain::Zero) => Value::Zero,
                Some(Plain::Copy) => first_source.unwrap_or(result),
                None => result,
            };
            self.written.insert((block, register), value);
        }
    }

    fn guarded(&mut self, block: usize, line: usize, register: Register, result: Value, guard: Option<Guard>) -> Value {
        let mut old = self.latest(block, register);
        if let Some((predicate, sense)) = guard {
            old = self.assuming((predicate, !sense), old);
        }
        let merge = self.merge(Merge { line, guarded: true, inputs: vec![result, old] });
        if let Some(guard) = guard {
            self.guards.insert(merge, guard);
        }
        merge
    }

    /// What `value` is for the threads that `guard` lets through. What the others hold is often left over by chance.
    fn assuming(&self, guard: Guard, value: Value) -> Value {
        match (value, self.guards.get(&value)) {
            (Value::Merge(index), Some(&(predicate, sense))) if predicate == guard.0 => {
                self.flow.merges[index as usize].inputs[usize::from(sense != guard.1)]
            }
            _ => value,
        }
    }

    fn merge(&mut self, merge: Merge) -> Value {
        self.flow.merges.push(merge);
        Value::Merge(self.flow.merges.len() as u32 - 1)
    }

    fn latest(&mut self, block: usize, register: Register) -> Value {
        if let Some(&Some((home, value))) = self.written_once.get(&register)
            && home != block
        {
            return value;
        }
        let key = (block, register);
        if let Some(&value) = self.written.get(&key).or_else(|| self.entries.get(&key)) {
            return value;
        }
        self.unfinished.push((block, register, self.flow.merges.len()));
        let merge = self.merge(Merge { line: self.graph.blocks[block].lines.start, guarded: false, inputs: vec![] });
        self.entries.insert(key, merge);
        merge
    }

    /// The register's value on each way into the block: from a caller, a predecessor, or a callee that wrote it.
    fn ways_in(&mut self, block: usize, register: Register) -> Vec<Value> {
        let Graph { blocks, functions, .. } = self.graph;
        let function = &functions[blocks[block].function];
        let mut from = if function.blocks.start == block { function.callers.clone() } else { Vec::new() };
        for &before in &blocks[block].predecessors {
            match blocks[before].callee {
                Some(callee) if functions[callee].writes.contains(&register) => {
                    from.extend(&functions[callee].returns);
                    let call = &self.lines[blocks[before].lines.end - 1];
                    if !call.guard().is_empty() {
                        from.push(before);
                    }
                }
                _ => from.push(before),
            }
        }
        from.into_iter().map(|before| self.latest(before, register)).collect()
    }
}

/// For each register of PTX, its block and value if one unguarded line computes it before any line reads it.
fn written_once(lines: &[Line], graph: &Graph) -> HashMap<Register, Option<(usize, Value)>> {
    let mut registers = HashMap::new();
    for (at, line) in lines.iter().enumerate().filter(|(_, line)| line.address.is_none()) {
        // A read that comes before the write gets the value from the last time round a loop.
        for (_, register) in line.reads() {
            registers.entry(register).or_insert(None);
        }
        for (register, slot) in line.writes().zip(0..) {
            let is_only = !registers.contains_key(&register) && line.guard().is_empty() && line.plain.is_none();
            let result = (graph.block_index(at), Value::Result { line: at as u32, slot });
            registers.insert(register, is_only.then_some(result));
        }
    }
    registers
}
