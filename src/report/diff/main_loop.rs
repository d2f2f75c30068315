//! The part of a summary that describes the main loop of one kernel, or of two.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::summary::Section;
use super::{Paragraph, Piece, Tone, change, count_of_both, noun_for};
use crate::analysis::diff::{A, B, Change};
use crate::analysis::main_loop::{MainLoop, Opcodes};
use crate::asm::work::{Arithmetic, Load, Pipeline};
use crate::engine::diff::Side;

/// A kernel by itself is both sides.
type Loops<'a> = [&'a MainLoop; 2];

/// `newest` is side B, or the only side.
pub(super) fn section(main_loops: &[Option<MainLoop>; 2], newest: &Side) -> Section {
    let (loops, place) = match main_loops {
        [Some(a), Some(b)] if a.position == b.position => ([a, b], format!("at {}", b.position)),
        [Some(a), Some(b)] => ([a, b], format!("at {} → {}", a.position, b.position)),
        [Some(a), None] => ([a, a], format!("B has no loop; A's is at {}", a.position)),
        [None, Some(b)] => ([b, b], format!("A has no loop; B's is at {}", b.position)),
        [None, None] => return vec![],
    };
    let title = Paragraph::new(0, [Tone::Title.on("Main loop "), Tone::Dim.on("(a guess from the code)")]);
    let mut size = count_of_both(loops.map(|found| found.instructions), "instruction");
    if loops.iter().any(|found| found.on_stack > 0) {
        let word = newest.stack_word(loops[B].on_stack > 0 && !loops[B].indexes_stack);
        size += &format!(", {}", count_of_both(loops.map(|found| found.on_stack), &format!("{word} access")));
    }
    let inner_loops = loops.map(|found| found.inner_loops);
    if inner_loops != [0, 0] {
        size += &format!(", with {} counted once", count_of_both(inner_loops, "inner loop"));
    }
    let heading = Paragraph::new(2, []).words(Tone::Plain, &format!("{place}: ")).words(Tone::Dim, &size);
    let mut section = vec![title, heading, pipeline(loops)];
    section.extend(kinds_of_arithmetic(loops).into_iter().map(|kind| arithmetic(loops, kind)));
    section
}

/// A figure stands out if it has changed.
fn toned<T: PartialEq + ToString>(before: &str, both: [T; 2], after: &str) -> Piece {
    let tone = if both[A] == both[B] { Tone::Plain } else { Tone::Change(Change::Changed) };
    tone.on(format!("{before}{}{after}", change(both)))
}

/// `tensor core: 4 HGMMA   TMA: none   barriers: 2 → 3 SYNCS`
fn pipeline(loops: Loops) -> Paragraph {
    let none = Opcodes::new();
    let mut pieces = Vec::new();
    for kind in Pipeline::ALL {
        pieces.extend(opcodes(&kind.to_string(), loops.map(|found| found.pipeline.get(&kind).unwrap_or(&none))));
    }
    if loops.iter().any(|found| !found.tma_in_other_loops.is_empty()) {
        pieces.extend(opcodes("TMA in other loops", loops.map(|found| &found.tma_in_other_loops)));
    }
    Paragraph::new(2, pieces)
}

fn opcodes(title: &str, sides: [&Opcodes; 2]) -> Vec<Piece> {
    let names: BTreeSet<_> = sides.iter().flat_map(|side| side.keys()).collect();
    if names.is_empty() {
        return vec![Tone::Dim.on(format!("{title}: none   "))];
    }
    let mut pieces = Vec::new();
    for (index, &name) in names.iter().enumerate() {
        let before = if index == 0 { format!("{title}: ") } else { String::new() };
        let gap = if index + 1 == names.len() { "   " } else { ", " };
        pieces.push(toned(&before, sides.map(|side| side.get(name).copied().unwrap_or(0)), &format!(" {name}{gap}")));
    }
    pieces
}

/// Integer instructions mostly work out addresses, so they count only in a loop that has no other arithmetic.
fn kinds_of_arithmetic(loops: Loops) -> Vec<Arithmetic> {
    let mut kinds = vec![Arithmetic::Tensor, Arithmetic::Float];
    kinds.retain(|kind| loops.iter().any(|found| found.arithmetic.contains_key(kind)));
    if kinds.is_empty() { vec![Arithmetic::Integer] } else { kinds }
}

/// `128 floating-point instructions: 8 per shared load (16 loads), 64 per global load (2 loads)`
fn arithmetic(loops: Loops, kind: Arithmetic) -> Paragraph {
    let amounts = loops.map(|found| found.arithmetic.get(&kind).copied().unwrap_or(0));
    let mut pieces = vec![toned("", amounts, &format!(" {kind} {}: ", noun_for(amounts, "instruction")))];
    let mut present = Load::ALL.to_vec();
    present.retain(|load| loops.iter().any(|found| found.loads.contains_key(load)));
    for (index, load) in present.iter().enumerate() {
        let loads = loops.map(|found| found.loads.get(load).copied().unwrap_or(0));
        let gap = if index + 1 == present.len() { "" } else { ", " };
        let after = format!(" per {load} load ({}){gap}", count_of_both(loads, "load"));
        pieces.push(toned("", [A, B].map(|side| ratio(amounts[side], loads[side])), &after));
    }
    if present.is_empty() {
        pieces.push(Tone::Dim.on("no loads into registers"));
    }
    Paragraph::new(2, pieces)
}

fn ratio(arithmetic: usize, loads: usize) -> String {
    if loads == 0 {
        return "-".into();
    }
    let ratio = arithmetic as f64 / loads as f64;
    let scale = if ratio < 1.0 { 100.0 } else { 10.0 };
    ((ratio * scale).round() / scale).to_string()
}

pub(super) fn json(found: &MainLoop) -> Value {
    let amount = |kind| found.arithmetic.get(&kind).copied().unwrap_or(0);
    let opcodes = |kind| found.pipeline.get(&kind).cloned().unwrap_or_default();
    let loads = Load::ALL.map(|load| (load.to_string(), json!(found.loads.get(&load).unwrap_or(&0))));
    json!({
        "position": found.position,
        "instructions": found.instructions,
        "stack_accesses": found.on_stack,
        "inner_loops": found.inner_loops,
        "tensor_core": opcodes(Pipeline::TensorCore),
        "tma": opcodes(Pipeline::Tma),
        "tma_in_other_loops": found.tma_in_other_loops,
        "barriers": opcodes(Pipeline::Barrier),
        "arithmetic": {
            "tensor_core": amount(Arithmetic::Tensor),
            "floating_point": amount(Arithmetic::Float),
            "integer": amount(Arithmetic::Integer),
        },
        "loads": Map::from_iter(loads),
    })
}
