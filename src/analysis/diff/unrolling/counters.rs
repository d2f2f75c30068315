//! Finds a loop's induction variables: the registers to which each trip adds a constant.

use std::collections::{BTreeSet, HashMap};

use crate::analysis::Code;
use crate::analysis::flow::Value;
use crate::asm::listing::Line;

#[derive(Default)]
pub struct Counters {
    /// What a trip adds to each of them, without the sign.
    pub steps: BTreeSet<usize>,
    /// The step of one that is compared, and otherwise only multiplied. So it is an index, and no offset in bytes.
    pub plain_step: Option<usize>,
}

/// How often a loop reads a value, other than to copy it.
#[derive(Clone, Copy, Default)]
struct Uses {
    all: usize,
    comparisons: usize,
    /// These neither compare nor multiply it.
    unscaled: usize,
}

/// `lines` are the instructions of the loop with this `index`.
pub fn counters(code: &Code, index: usize, lines: &[usize]) -> Counters {
    let mut uses = HashMap::<Value, Uses>::new();
    for &at in lines.iter().filter(|&&at| code.lines()[at].plain.is_none()) {
        let line = &code.lines()[at];
        let is_comparison = matches!(line.opcode(), "ISETP" | "UISETP" | "setp");
        for source in code.flow.sources(at) {
            let uses = uses.entry(source.value).or_default();
            uses.all += 1;
            uses.comparisons += usize::from(is_comparison);
            uses.unscaled += usize::from(!is_comparison && !multiplies(line, source.operand));
        }
    }
    let mut found = Counters::default();
    for &at in lines.iter().filter(|&&at| code.graph.block_at(at).in_loop == Some(index)) {
        let Some(step) = constant_added(&code.lines()[at]) else { continue };
        let after = Value::Result { line: at as u32, slot: 0 };
        let Some(before) = value_of_last_trip(code, at, after) else { continue };
        let [before, after] = [before, after].map(|value| uses.get(&value).copied().unwrap_or_default());
        // The addition itself is one use. A counter with no other may count trips, for the code after the loop.
        let is_used = before.all + after.all > 1;
        let is_compared = before.comparisons + after.comparisons > 0;
        let is_only_scaled = before.unscaled + after.unscaled == 1;
        // NVVM also counts the trips of a loop with a variable stride, and multiplies that by the stride of a trip.
        let may_count_trips = step == 1 && is_only_scaled && !is_compared;
        if is_used && !may_count_trips {
            found.steps.insert(step);
        }
        if is_compared && is_only_scaled {
            found.plain_step = Some(step);
        }
    }
    found
}

/// Whether the line scales this operand, as it would an index. Operands are counted from 1.
fn multiplies(line: &Line, operand: u32) -> bool {
    match line.opcode() {
        "IMAD" | "UIMAD" => operand <= 3 && !line.has("IADD") && !line.has("MOV"),
        "mul" | "mad" => operand <= 3,
        "LEA" | "ULEA" | "shl" => operand == 2,
        "SHF" | "USHF" => operand == 2 && line.has("L"),
        _ => false,
    }
}

/// The one value that the line reads, if that is its own `result` come round the loop.
fn value_of_last_trip(code: &Code, at: usize, result: Value) -> Option<Value> {
    let [source] = code.flow.sources(at) else { return None };
    let Value::Merge(index) = source.value else { return None };
    let merge = &code.flow.merges[index as usize];
    (!merge.guarded && merge.inputs.contains(&result)).then_some(source.value)
}

fn constant_added(line: &Line) -> Option<usize> {
    let adds = matches!(line.opcode(), "IADD3" | "UIADD3" | "IADD" | "VIADD" | "add" | "sub");
    if !adds {
        return None;
    }
    let mut operands = (1..line.operands.len()).map(|index| line.operand(index).trim_start_matches('-'));
    let step = operands.find_map(|digits| match digits.strip_prefix("0x") {
        Some(hex) => Some((u32::from_str_radix(hex, 16).ok()? as i32).unsigned_abs() as usize),
        None => digits.parse().ok(),
    })?;
    (step > 0).then_some(step)
}
