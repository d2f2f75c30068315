//! Says how the two lines of each pair differ, and gathers the differences that repeat into rewrites.

use std::collections::HashMap;

use serde::Serialize;

use super::pairing::Pairing;
use super::{A, B, Change, Mark, respelling};
use crate::asm::listing::{Kind, Line, Span};
use crate::support::text::clip;

/// A difference that this many lines share is a rewrite.
const REPEATED: usize = 3;
/// The most columns of a description.
const LONGEST_DESCRIPTION: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Rewrite {
    /// ``128 instructions gained `.FTZ` ``
    pub description: String,
    pub count: usize,
    /// The lines of A that have it.
    #[serde(skip)]
    pub lines: Vec<usize>,
}

struct Edit {
    /// Completes "128 instructions ...". `None` for a difference that must be read where it is.
    what: Option<String>,
    spans: [Span; 2],
}

/// `anchors` are the pairs that kept their order.
pub fn marks(pairing: &Pairing, anchors: &[[usize; 2]]) -> ([Vec<Mark>; 2], Vec<Rewrite>) {
    let pairs: Vec<_> = pairing.pairs().map(|pair| (pair, edits(pairing, pair))).collect();
    let repeated = repeated(&pairs);
    let alone = |side: usize, change| vec![Mark { change, ..Mark::default() }; pairing.code[side].lines().len()];
    let mut marks = [alone(A, Change::Removed), alone(B, Change::Added)];
    let mut anchors = anchors.iter().peekable();
    for (pair, edits) in &pairs {
        let in_place = anchors.next_if_eq(&pair).is_some();
        let is_rewrite = |edit: &Edit| edit.what.as_deref().is_some_and(|what| repeated.contains_key(what));
        let change = if !edits.iter().all(is_rewrite) {
            Change::Changed
        } else if !edits.is_empty() {
            Change::Rewritten
        } else if !in_place {
            Change::Moved
        } else if pairing.code[A].lines()[pair[A]].text != pairing.code[B].lines()[pair[B]].text {
            Change::Renamed
        } else {
            Change::Same
        };
        for side in [A, B] {
            let spans = edits.iter().map(|edit| edit.spans[side].clone()).filter(|span| !span.is_empty()).collect();
            marks[side][pair[side]] = Mark { change, partner: Some(pair[1 - side]), spans, is_repeat: false };
        }
    }
    let mut rewrites = Vec::new();
    for (what, lines) in repeated {
        let description = format!("{} instructions {}", lines.len(), clip(what, LONGEST_DESCRIPTION));
        rewrites.push(Rewrite { description, count: lines.len(), lines });
    }
    rewrites.sort_by(|a, b| b.count.cmp(&a.count).then_with(|| a.description.cmp(&b.description)));
    (marks, rewrites)
}

/// The differences that enough pairs share to be rewrites, each with its lines of A.
fn repeated(pairs: &[([usize; 2], Vec<Edit>)]) -> HashMap<&str, Vec<usize>> {
    let mut lines_with = HashMap::<_, Vec<_>>::new();
    for (pair, edits) in pairs {
        for what in edits.iter().filter_map(|edit| edit.what.as_deref()) {
            let lines = lines_with.entry(what).or_default();
            if lines.last() != Some(&pair[A]) {
                lines.push(pair[A]);
            }
        }
    }
    lines_with.retain(|_, lines| lines.len() >= REPEATED);
    lines_with
}

fn edits(pairing: &Pairing, pair: [usize; 2]) -> Vec<Edit> {
    let lines @ [a, b] = [A, B].map(|side| &pairing.code[side].lines()[pair[side]]);
    let prints = [A, B].map(|side| &pairing.prints[side].lines[pair[side]]);
    let mut edits = Vec::new();
    if !a.is_instruction() {
        if (prints[A].shape != prints[B].shape && a.kind != Kind::Label) || !same_targets(pairing, lines) {
            edits.push(Edit { what: None, spans: differing_middle(&a.text, &b.text) });
        }
        return edits;
    }
    if a.opcode() != b.opcode() || a.operands.len() != b.operands.len() {
        return vec![operation_edit(pairing, pair, lines)];
    }
    if prints[A].mnemonic != prints[B].mnemonic {
        edits.push(modifier_edit(a, b));
    }
    let fit = pairing.fit(pair);
    for operand in 0..prints[A].operands.len() {
        let operands = [operand, fit.counterpart(operand)];
        let spans = [A, B].map(|side| match operands[side] {
            0 => lines[side].guard(),
            number => lines[side].operands[number - 1].clone(),
        });
        if prints[A].operands[operands[A]] != prints[B].operands[operands[B]] {
            let [from, to] = [A, B].map(|side| lines[side].masked(spans[side].clone()).collect::<String>());
            // A number that gave way to a register is most often two unrelated lines that look alike.
            let may_repeat = operand > 0 && fit.explains_text() && is_number(&from) == is_number(&to);
            edits.push(Edit { what: may_repeat.then(|| operand_change(operand, &from, &to)), spans });
        } else if pairing.operand_affinity(pair, operands) < 0 {
            edits.push(Edit { what: None, spans });
        }
    }
    if !same_targets(pairing, lines) {
        edits.push(Edit { what: None, spans: lines.map(|line| line.operands.last().cloned().unwrap_or_default()) });
    }
    edits
}

fn is_number(operand: &str) -> bool {
    operand == "RZ" || operand.trim_start_matches('-').starts_with(|c: char| c.is_ascii_digit())
}

/// The edit between instructions that differ in their opcode or their number of operands.
fn operation_edit(pairing: &Pairing, pair: [usize; 2], lines @ [a, b]: [&Line; 2]) -> Edit {
    let spans = lines.map(|line| if a.opcode() == b.opcode() { 0..line.text.len() } else { line.mnemonic.clone() });
    let may_repeat = pairing.reads_the_same(pair) && same_targets(pairing, lines);
    Edit { what: may_repeat.then(|| respelling::describe(pairing, pair)), spans }
}

fn same_targets(pairing: &Pairing, [a, b]: [&Line; 2]) -> bool {
    a.targets().map(|target| pairing.partner(A, target)).eq(b.targets().map(Some))
}

fn modifier_edit(a: &Line, b: &Line) -> Edit {
    let only_in =
        |own: &Line, other: &Line| own.modifiers().filter(|m| !other.has(m)).map(|m| format!(".{m}")).collect();
    let (lost, gained): (String, String) = (only_in(a, b), only_in(b, a));
    let what = match (&*lost, &*gained) {
        ("", "") => format!("went from `{}` to `{}`", a.mnemonic(), b.mnemonic()),
        ("", _) => format!("gained `{gained}`"),
        (_, "") => format!("lost `{lost}`"),
        _ => format!("went from `{lost}` to `{gained}`"),
    };
    let span = |line: &Line, part: &str| match line.mnemonic().rfind(part) {
        Some(at) if lost != gained => line.mnemonic.start + at..line.mnemonic.start + at + part.len(),
        _ => line.mnemonic.clone(),
    };
    Edit { what: Some(what), spans: [span(a, &lost), span(b, &gained)] }
}

/// Puts two masked operands' difference so that like changes get the same words, whatever the offsets in them.
/// A sign comes with the `number` of its operand, since `a - b` is not `b - a`.
fn operand_change(number: usize, from: &str, to: &str) -> String {
    let signs = ['-', '~', '!', '|'];
    if !is_number(from) && from.trim_matches(signs) == to.trim_matches(signs) {
        return format!("changed operand {number} from `{from}` to `{to}`");
    }
    match (split_offset(from), split_offset(to)) {
        (Some((base, a)), Some((other, b))) if base == other && a != b => {
            format!("moved their offset in `{base}…]` by {}{:#x}", if b < a { '-' } else { '+' }, a.abs_diff(b))
        }
        (Some((base, a)), Some((other, b))) if a == b => format!("changed an address from `{base}…]` to `{other}…]`"),
        _ => format!("changed an operand from `{from}` to `{to}`"),
    }
}

/// `[R+` and 16 of `[R+0x10]`, `c[0x0][` and 8 of `c[0x0][0x8]`, `[R+` and 0 of `[R]`.
fn split_offset(operand: &str) -> Option<(String, i64)> {
    let inside = operand.strip_suffix(']')?;
    let (base, last) = inside.split_at(inside.rfind(['[', '+'])? + 1);
    let digits = last.trim_start_matches('-');
    let size = match digits.strip_prefix("0x") {
        Some(hex) => i64::from_str_radix(hex, 16),
        None => digits.parse(),
    };
    Some(match size {
        Ok(size) => (base.into(), if digits == last { size } else { size.saturating_neg() }),
        Err(_) => (format!("{inside}+"), 0),
    })
}

/// What is left of two texts without the words that both start and end with.
fn differing_middle(a: &str, b: &str) -> [Span; 2] {
    let same = |(a, b): &(&str, &str)| a == b;
    let start: usize = a.split_inclusive(' ').zip(b.split_inclusive(' ')).take_while(same).map(|(a, _)| a.len()).sum();
    let tails = a[start..].split_inclusive(' ').rev().zip(b[start..].split_inclusive(' ').rev());
    let end: usize = tails.take_while(same).map(|(a, _)| a.len()).sum();
    [start..a.len() - end, start..b.len() - end]
}
