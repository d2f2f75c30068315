//! The part of a summary that describes the loops which the two sides unroll differently.

use serde_json::{Map, Value, json};

use super::{Paragraph, Tone};
use crate::analysis::diff::{A, B, Change, Unrolled, Unrolling};
use crate::engine::diff::SIDE_NAMES;

/// The most opcodes that are listed for a loop. JSON has them all.
const OPCODES: usize = 6;

/// `the loop at k.cu:3 is unrolled 4× against 8×`
pub(super) fn in_words(all: &[Unrolling]) -> Option<String> {
    match all {
        [] => None,
        [only] => Some(format!("the loop at {} is {}", only.position, factors(only))),
        _ => Some(format!("{} loops are unrolled differently", all.len())),
    }
}

fn factors(unrolling: &Unrolling) -> String {
    let [a, b] = &unrolling.sides;
    match (a.factor, b.factor, a.share, b.share) {
        (None, None, ..) if a.is_full || b.is_full => {
            format!("fully unrolled in {} only", SIDE_NAMES[usize::from(b.is_full)])
        }
        _ if a.is_full || b.is_full => format!("{} against {}", extent(a), extent(b)),
        (Some(2..), Some(of_b @ 2..), ..) => format!("{} against {of_b}×", extent(a)),
        (None, None, Some(of_a), Some(of_b)) => format!("unrolled in the ratio {of_a}:{of_b}"),
        _ => format!("{} against {}", extent(a), extent(b)),
    }
}

fn extent(side: &Unrolled) -> String {
    match (side.is_full, side.factor) {
        (true, Some(copies)) => format!("fully unrolled ({copies} copies of the body)"),
        (true, None) => "fully unrolled".into(),
        (false, Some(1)) => "not unrolled".into(),
        (false, Some(factor)) => format!("unrolled {factor}×"),
        (false, None) => "a loop".into(),
    }
}

pub(super) fn paragraphs(unrolling: &Unrolling) -> Vec<Paragraph> {
    let mut heading = Paragraph::new(2, []).words(Tone::Plain, &format!("at {}: ", unrolling.position));
    heading = heading.words(Tone::Change(Change::Changed), &factors(unrolling));
    let [a, b] = &unrolling.sides;
    if a.has_remainder != b.has_remainder {
        let side = SIDE_NAMES[usize::from(b.has_remainder)];
        heading = heading.words(Tone::Plain, &format!("; only {side} has a remainder loop"));
    }
    let (Some(in_a), Some(in_b)) = (a.instructions(), b.instructions()) else { return vec![heading] };
    let unit = match (a.factor.or(b.factor), a.share) {
        (Some(_), _) => "per iteration".into(),
        (None, Some(share @ 2..)) => format!("for 1/{share} of the work of A's body"),
        (None, _) => "for the work of A's body".into(),
    };
    let cost = format!("{unit}: {} → {} instructions   ", rounded(in_a), rounded(in_b));
    let mut cost = Paragraph::new(4, []).words(Tone::Plain, &cost);
    let opcodes = unrolling.differing_opcodes();
    for (opcode, [in_a, in_b]) in opcodes.iter().take(OPCODES) {
        let change = if in_b > in_a { Change::Added } else { Change::Removed };
        cost.pieces.push(Tone::Change(change).on(format!("{} → {} {opcode}  ", rounded(*in_a), rounded(*in_b))));
    }
    if opcodes.len() > OPCODES {
        cost.pieces.push(Tone::Dim.on("…"));
    }
    vec![heading, cost]
}

fn rounded(mean: f64) -> f64 {
    (mean * 100.0).round() / 100.0
}

pub(super) fn json(unrolling: &Unrolling) -> Value {
    let is_per_iteration = unrolling.sides.iter().any(|side| side.factor.is_some());
    let [a, b] = unrolling.sides.each_ref().map(|side| {
        let per_iteration = if is_per_iteration { side.instructions() } else { None };
        json!({
            "factor": side.factor,
            "full": side.is_full,
            "remainder_loop": side.has_remainder,
            "instructions": side.opcodes.values().sum::<usize>(),
            "instructions_per_iteration": per_iteration,
        })
    });
    let ratio = unrolling.sides[A].share.zip(unrolling.sides[B].share).map(|(a, b)| b as f64 / a as f64);
    let opcodes = unrolling.differing_opcodes().into_iter();
    let opcodes: Map<_, _> = opcodes.map(|(opcode, [a, b])| (opcode.into(), json!({ "a": a, "b": b }))).collect();
    json!({
        "position": unrolling.position,
        "description": factors(unrolling),
        "a": a,
        "b": b,
        "ratio": ratio,
        "opcodes_per_iteration": (is_per_iteration && ratio.is_some()).then_some(opcodes),
    })
}
