//! Where the value in each register that is read comes from. This is what stays when registers are renamed.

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
    /// Counted from 1. The guard, and what no operand names, is 0.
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
        (0..graph.blocks.len()).for_each(|block| builder.read_block(block));
        builder.flow.starts.push(builder.flow.sources.len());
        while let Some((block, register, merge)) = builder.open.pop() {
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
    entries: HashMap<(usize, Register), Value>,
    /// Merges at the start of a block whose inputs are yet to be found.
    open: Vec<(usize, Register, usize)>,
    guards: HashMap<Value, Guard>,
    /// The block and value of each register that is written in one place only, as most in PTX are.
    /// Following those from block to block would cost their number times the number of blocks.
    written_once: HashMap<Register, Option<(usize, Value)>>,
}

impl<'a> Builder<'a> {
    fn new(lines: &'a [Line], graph: &'a Graph) -> Self {
        let mut written_once = HashMap::new();
        for (at, line) in lines.iter().enumerate().filter(|(_, line)| line.address.is_none()) {
            // A read that comes before the write gets the value from the last time round a loop.
            line.reads().for_each(|(_, register)| _ = written_once.entry(register).or_insert(None));
            for (register, slot) in line.writes().zip(0..) {
                let only = (graph.block_index(at), Value::Result { line: at as u32, slot });
                let only = Some(only).filter(|_| line.guard().is_empty() && line.plain.is_none());
                written_once.entry(register).and_modify(|known| *known = None).or_insert(only);
            }
        }
        let flow = Flow { merges: Vec::new(), sources: Vec::new(), starts: Vec::new() };
        let (written, entries, guards) = Default::default();
        Self { lines, graph, flow, written, entries, open: Vec::new(), guards, written_once }
    }

    fn read_block(&mut self, block: usize) {
        for at in self.graph.blocks[block].lines.clone() {
            let line = &self.lines[at];
            let start = self.flow.sources.len();
            self.flow.starts.push(start);
            let mut guard = None;
            for (position, register) in line.reads() {
                let value = self.latest(block, register);
                let value = guard.map_or(value, |guard| self.assuming(guard, value));
                if line.guard().contains(&position) {
                    guard = Some((value, !line.text.starts_with("@!")));
                }
                let operand =
                    line.operands.iter().position(|span| span.contains(&position)).map_or(0, |index| index + 1);
                self.flow.sources.push(Source { operand: operand as u32, value });
            }
            for (register, slot) in line.writes().zip(0..) {
                let result = Value::Result { line: at as u32, slot };
                let value = match (line.guard().is_empty(), line.plain) {
                    (false, _) => self.guarded(block, at, register, result, guard),
                    (_, Some(Plain::Zero)) => Value::Zero,
                    (_, Some(Plain::Copy)) => self.flow.sources.get(start).map_or(result, |source| source.value),
                    (_, None) => result,
                };
                self.written.insert((block, register), value);
            }
        }
    }

    fn guarded(&mut self, block: usize, line: usize, register: Register, result: Value, guard: Option<Guard>) -> Value {
        let old = self.latest(block, register);
        let old = guard.map_or(old, |(predicate, sense)| self.assuming((predicate, !sense), old));
        let merge = self.merge(Merge { line, guarded: true, inputs: vec![result, old] });
        self.guards.extend(guard.map(|guard| (merge, guard)));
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
        self.written.get(&key).or_else(|| self.entries.get(&key)).copied().unwrap_or_else(|| {
            self.open.push((block, register, self.flow.merges.len()));
            let merge =
                self.merge(Merge { line: self.graph.blocks[block].lines.start, guarded: false, inputs: vec![] });
            self.entries.insert(key, merge);
            merge
        })
    }

    fn ways_in(&mut self, block: usize, register: Register) -> Vec<Value> {
        let Graph { blocks, functions, .. } = self.graph;
        let function = &functions[blocks[block].function];
        let mut from = if function.blocks.start == block { function.callers.clone() } else { Vec::new() };
        for &before in &blocks[block].predecessors {
            let callee =
                blocks[before].callee.map(|callee| &functions[callee]).filter(|f| f.writes.contains(&register));
            from.extend(callee.iter().flat_map(|callee| &callee.returns));
            let may_skip = !self.lines[blocks[before].lines.end - 1].guard().is_empty();
            from.extend((callee.is_none() || may_skip).then_some(before));
        }
        from.into_iter().map(|before| self.latest(before, register)).collect()
    }
}
