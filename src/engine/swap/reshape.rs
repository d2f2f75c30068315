//! Works out how a variant's launch differs from the program's.
//!
//! A variant that keeps the launch stands in for all the kernel's launches, whatever their sizes. One with another grid,
//! block or scalar has had those worked out for one launch, and stands in only for launches like that.

use crate::launch::plan::{Initializer, Plan, Value};
use crate::launch::recording::{Recording, WORD_BYTES};
use crate::record::wire::{ArgumentBytes, Bytes, Reshape, Shape};

/// A launch that the program is known to make: the recorded one, or else the base's.
pub struct KnownLaunch {
    shape: Shape,
    cooperative: bool,
    arguments: Vec<KnownArgument>,
    /// These are the variables that a description sets.
    symbols: Vec<String>,
}

struct KnownArgument {
    name: String,
    value: Value,
    /// A word at each of these offsets is an address, which is another in each run.
    pointers: Vec<usize>,
}

fn shape_of(plan: &Plan) -> Shape {
    // The plan's limits have been checked, so these fit.
    let narrow = |sizes: [u64; 3]| sizes.map(|size| size as u32);
    let (grid, block, cluster) = (narrow(plan.grid), narrow(plan.block), plan.cluster.map(narrow));
    Shape { grid, block, cluster, shared_bytes: plan.shared_bytes as u32 }
}

fn described_symbols(plan: &Plan) -> Vec<String> {
    let mut symbols = Vec::new();
    for variable in &plan.variables {
        match &variable.initializer {
            Initializer::Buffer(index) if plan.buffers[*index].replayed.is_some() => {}
            Initializer::Buffer(index) => symbols.push(format!("{:?}", plan.buffers[*index])),
            Initializer::Value(value) => symbols.push(format!("{value:?}")),
        }
    }
    symbols
}

impl KnownLaunch {
    pub fn recorded(recording: &Recording) -> Self {
        let &Recording { grid, block, cluster, shared_bytes, cooperative, .. } = recording;
        let arguments = recording.arguments.iter().map(|argument| KnownArgument {
            name: argument.name.clone(),
            value: Value { bytes: argument.bytes.clone(), relocations: vec![] },
            pointers: argument.pointers.clone(),
        });
        Self {
            shape: Shape { grid, block, cluster, shared_bytes },
            cooperative,
            arguments: arguments.collect(),
            symbols: vec![],
        }
    }

    pub fn described(plan: &Plan) -> Self {
        let arguments = plan.parameters.iter().map(|parameter| {
            let Value { bytes, relocations } = &parameter.value;
            // A description has neither a struct's padding nor its tensor maps as the program does.
            let words = if relocations.is_empty() { 0..0 } else { 0..bytes.len() };
            let pointers = words.step_by(WORD_BYTES as usize).collect();
            KnownArgument { name: parameter.name.clone(), value: parameter.value.clone(), pointers }
        });
        let (shape, symbols) = (shape_of(plan), described_symbols(plan));
        Self { shape, cooperative: plan.cooperative, arguments: arguments.collect(), symbols }
    }

    /// The error says what cannot be changed in a running program.
    pub fn reshape_to(&self, plan: &Plan) -> Result<Reshape, String> {
        let to = shape_of(plan);
        if (to.cluster, plan.cooperative) != (self.shape.cluster, self.cooperative) {
            return Err("its launch has another `cluster` or `cooperative`".into());
        }
        if described_symbols(plan) != self.symbols {
            return Err("its launch sets `symbols`, whose values belong to the program".into());
        }
        let names = plan.parameters.iter().map(|parameter| &parameter.name);
        if names.ne(self.arguments.iter().map(|argument| &argument.name)) {
            return Err("its launch has other arguments, or has them in another order".into());
        }
        let (mut expected, mut patches) = (Vec::new(), Vec::new());
        for ((known, parameter), argument) in self.arguments.iter().zip(&plan.parameters).zip(0..) {
            let part = |at: usize, bytes: &[u8]| ArgumentBytes { argument, at: at as u32, bytes: Bytes(bytes.into()) };
            for (word, at) in known.value.bytes.chunks(WORD_BYTES as usize).zip((0..).step_by(WORD_BYTES as usize)) {
                if !known.pointers.contains(&at) {
                    expected.push(part(at, word));
                }
            }
            if parameter.value == known.value {
                continue;
            }
            if !known.pointers.is_empty() || !parameter.value.relocations.is_empty() {
                return Err(format!("its launch has another `{}`, and only numbers can be replaced", known.name));
            }
            patches.push(part(0, &parameter.value.bytes));
        }
        Ok(Reshape { from: self.shape.clone(), to, expected, patches })
    }
}
