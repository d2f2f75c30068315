//! Guesses from the code alone which loop a kernel spends its time in, and counts what that loop holds.

use std::collections::BTreeMap;

use super::Code;
use crate::asm::listing::{Line, Place};
use crate::asm::work::{Arithmetic, Load, Pipeline};

/// How often a loop is taken to go round for each turn of the loop around it.
const ASSUMED_TRIPS: usize = 4;
/// How many other instructions a floating-point one counts as. Copy loops are mostly address arithmetic.
const FLOAT_WEIGHT: usize = 4;

/// Opcodes with their counts.
pub type Opcodes = BTreeMap<String, usize>;

/// What a loop holds, with each of its inner loops counted once.
#[derive(Debug, Default)]
pub struct MainLoop {
    /// Its source line, or else its label.
    pub position: String,
    pub inner_loops: usize,
    pub instructions: usize,
    /// Loads and stores on the stack, and whether some are at computed places, as an array's are.
    pub on_stack: usize,
    pub indexes_stack: bool,
    pub arithmetic: BTreeMap<Arithmetic, usize>,
    pub loads: BTreeMap<Load, usize>,
    pub pipeline: BTreeMap<Pipeline, Opcodes>,
    /// The TMA instructions of the kernel's other loops, where a producer warp has them.
    pub tma_in_other_loops: Opcodes,
}

impl MainLoop {
    /// The main loop of each side. So that they compare, both are at the source line of B's, or else of A's, if they can be.
    pub fn of_both([a, b]: [&Code; 2]) -> [Option<Self>; 2] {
        let (mut in_a, mut in_b) = (guess(a), guess(b));
        if let Some(index) = counterpart(b, in_b, a) {
            in_a = Some(index);
        } else if let Some(index) = counterpart(a, in_a, b) {
            in_b = Some(index);
        }
        [in_a.map(|index| Self::new(a, index)), in_b.map(|index| Self::new(b, index))]
    }

    fn new(code: &Code, index: usize) -> Self {
        let graph = &code.graph;
        let inner_loops = (0..index).filter(|&inner| graph.is_within(inner, index)).count();
        let mut found = Self { position: code.loop_position(index), inner_loops, ..Self::default() };
        for (innermost, line) in instructions_in_loops(code) {
            if graph.is_within(innermost, index) {
                found.add(line);
            } else if Pipeline::of(line) == Some(Pipeline::Tma) {
                *found.tma_in_other_loops.entry(opcode(line)).or_default() += 1;
            }
        }
        found
    }

    fn add(&mut self, line: &Line) {
        self.instructions += 1;
        if line.accesses_stack() {
            self.on_stack += 1;
            self.indexes_stack |= !line.on_stack;
        }
        if let Some(kind) = Arithmetic::of(line) {
            *self.arithmetic.entry(kind).or_default() += 1;
        }
        if let Some(kind) = Load::of(line) {
            *self.loads.entry(kind).or_default() += 1;
        }
        if let Some(kind) = Pipeline::of(line) {
            *self.pipeline.entry(kind).or_default().entry(opcode(line)).or_default() += 1;
        }
    }
}

/// The index in `code.graph.loops` of the loop that looks busiest. One that uses the tensor cores goes before any other.
pub fn guess(code: &Code) -> Option<usize> {
    heaviest(code, None)
}

/// The loop of `other` at the source line of a loop of `code`.
fn counterpart(code: &Code, index: Option<usize>, other: &Code) -> Option<usize> {
    heaviest(other, Some(code.loop_place(index?)?))
}

fn heaviest(code: &Code, place: Option<&Place>) -> Option<usize> {
    let loops = &code.graph.loops;
    let mut weights = vec![(0, 0); loops.len()];
    for (innermost, line) in instructions_in_loops(code) {
        let trips = ASSUMED_TRIPS.pow(loops[innermost].depth.min(8) as u32);
        let (tensor, other) = &mut weights[innermost];
        match Arithmetic::of(line) {
            Some(Arithmetic::Tensor) => *tensor += trips,
            Some(Arithmetic::Float) => *other += trips * FLOAT_WEIGHT,
            _ => *other += trips,
        }
    }
    let candidates = (0..loops.len()).filter(|&index| place.is_none() || code.loop_place(index) == place);
    candidates.max_by_key(|&index| weights[index])
}

/// Each instruction that is in a loop, with the innermost loop around it.
fn instructions_in_loops(code: &Code) -> impl Iterator<Item = (usize, &Line)> {
    let instructions = code.lines().iter().enumerate().filter(|(_, line)| line.is_instruction());
    instructions.filter_map(|(at, line)| Some((code.graph.block_at(at).in_loop?, line)))
}

/// PTX's `cp` says nothing without its modifiers.
fn opcode(line: &Line) -> String {
    if line.opcode() == "cp" && line.has("bulk") { "cp.async.bulk".into() } else { line.opcode().into() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::asm::listing::Language;
    use crate::samples;

    fn main_loop(file: &str, settings: &str, language: Language) -> Option<MainLoop> {
        let code = Code::new(samples::listing(&samples::side(file, settings), language));
        guess(&code).map(|index| MainLoop::new(&code, index))
    }

    #[test]
    fn the_loop_that_computes_goes_before_the_deeper_ones_that_copy() {
        for language in [Language::Sass, Language::Ptx] {
            let found = main_loop("sgemm.cu", "", language).unwrap();
            assert_eq!(found.position, "sgemm.cu:34");
            assert_eq!(found.arithmetic[&Arithmetic::Float], 128);
            assert_eq!(found.pipeline[&Pipeline::Barrier].values().sum::<usize>(), 2);
            assert!(found.inner_loops >= 2 && found.loads[&Load::Shared] > 0 && found.loads[&Load::Global] > 0);
        }
        assert!(main_loop("saxpy.cu", "", Language::Sass).is_none());
    }

    #[test]
    fn a_few_tensor_core_instructions_go_before_a_long_epilogue() {
        for (language, [multiply, copy, barrier]) in
            [(Language::Sass, ["HMMA", "UBLKCP", "SYNCS"]), (Language::Ptx, ["mma", "cp.async.bulk", "mbarrier"])]
        {
            let found = main_loop("main_loop.cu", "kernel=pipelined", language).unwrap();
            assert_eq!(found.position, "main_loop.cu:17");
            assert_eq!(found.pipeline[&Pipeline::TensorCore], [(multiply.into(), 1)].into());
            assert!(found.pipeline[&Pipeline::Barrier].contains_key(barrier));
            assert_eq!(found.tma_in_other_loops, [(copy.into(), 1)].into());
        }
    }
}
