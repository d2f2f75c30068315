//! Marks the lines that differ only in that one side has more copies of a loop's body.

use std::collections::HashMap;

use super::Found;
use super::copies::{Copies, Operation};
use crate::analysis::diff::{A, B, Change, Mark};
use crate::asm::listing::{Kind, Line};

/// For each operation that unrolling repeats, how many of its lines without a counterpart are left to read on each side.
type Quotas<'a> = HashMap<Operation<'a>, [usize; 2]>;

/// Both sides must be one program.
pub fn mark(copies: &[Copies; 2], found: &[Found], marks: &mut [Vec<Mark>; 2]) {
    let mut quotas = Quotas::new();
    for found in found {
        add_quotas(copies, found, &mut quotas);
    }
    if quotas.is_empty() {
        return;
    }
    mark_pairs(copies, &quotas, marks);
    for side in [A, B] {
        let (lines, marks) = (copies[side].code.lines(), &mut marks[side]);
        for (at, line) in lines.iter().enumerate() {
            if !line.is_instruction() || marks[at].partner.is_some() || line.accesses_stack() {
                continue;
            }
            let Some(operation) = copies[side].operation(at) else { continue };
            let Some(quota) = quotas.get_mut(&operation) else { continue };
            marks[at].is_repeat = quota[side] == 0;
            quota[side] = quota[side].saturating_sub(1);
        }
        mark_labels(lines, marks);
    }
}

/// What one iteration has more of on a side is left to read.
fn add_quotas<'a>(copies: &[Copies<'a>; 2], found: &Found, quotas: &mut Quotas<'a>) {
    let mut per_iteration = HashMap::<Operation, [f64; 2]>::new();
    for side in [A, B] {
        let unrolled = &found.unrolling.sides[side];
        if unrolled.is_full && unrolled.share.is_none() {
            continue;
        }
        for operation in found.lines[side].iter().filter_map(|&at| copies[side].operation(at)) {
            per_iteration.entry(operation).or_default()[side] += 1.0;
        }
        for counts in per_iteration.values_mut() {
            counts[side] /= unrolled.share.unwrap_or(1) as f64;
        }
    }
    for (operation, [a, b]) in per_iteration {
        quotas.entry(operation).or_insert([a - b, b - a].map(|count| count.max(0.0).ceil() as usize));
    }
}

/// Two copies of one instruction differ in their offsets, in the values they read and in where they branch.
fn mark_pairs(copies: &[Copies; 2], quotas: &Quotas, marks: &mut [Vec<Mark>; 2]) {
    for a in 0..marks[A].len() {
        let Mark { change: Change::Changed, partner: Some(b), .. } = marks[A][a] else { continue };
        let [one, other] = [&copies[A].code.lines()[a], &copies[B].code.lines()[b]];
        let Some(operation) = copies[A].operation(a) else { continue };
        if quotas.contains_key(&operation)
            && copies[B].operation(b) == Some(operation)
            && (one.mnemonic(), constants(one)) == (other.mnemonic(), constants(other))
            && !one.accesses_stack()
        {
            marks[A][a].is_repeat = true;
            marks[B][b].is_repeat = true;
        }
    }
}

/// A label without a counterpart goes with the instruction after it.
fn mark_labels(lines: &[Line], marks: &mut [Mark]) {
    for at in (1..lines.len()).rev() {
        if lines[at - 1].kind == Kind::Label && marks[at - 1].partner.is_none() {
            marks[at - 1].is_repeat = marks[at].is_repeat;
        }
    }
}

/// The operands that are numbers. Those in an address differ from copy to copy.
fn constants(line: &Line) -> Vec<&str> {
    let operands = (0..line.operands.len()).map(|index| line.operand(index));
    operands.filter(|operand| operand.trim_start_matches('-').starts_with(|c: char| c.is_ascii_digit())).collect()
}
