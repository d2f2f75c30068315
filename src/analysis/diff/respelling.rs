//! Describes how an instruction became one of another operation, so fully that two lines get the same words only if
//! the same happened to all their operands.

use super::pairing::Pairing;
use super::{A, B};
use crate::asm::listing::{Line, Span};

/// A guard or an operand that is not a result.
struct Input {
    /// It counts as `Source::operand` does.
    number: usize,
    span: Span,
    masked: String,
    /// Its value, if it is an integer. A factor that stands for a shift has the value of that shift.
    integer: Option<u32>,
    reads_registers: bool,
    /// The index among A's inputs of the one that has its value.
    origin: Option<usize>,
    /// That one has its text too, signs and offsets included.
    is_kept: bool,
}

impl Input {
    fn reads_like(&self, other: &Self) -> bool {
        if self.integer.is_some() { self.integer == other.integer } else { self.masked == other.masked }
    }
}

/// ``went from `FADD` to `FMUL` `` if the operands stayed as they were. Otherwise they are shown too, with a letter for
/// each value that both lines have: ``went from `FADD a, 3` to `FMUL -a, 5` ``.
pub fn describe(pairing: &Pairing, pair: [usize; 2]) -> String {
    let lines @ [a, b] = [A, B].map(|side| &pairing.code[side].lines()[pair[side]]);
    let [mut of_a, mut of_b] = [A, B].map(|side| inputs(pairing, side, pair[side]));
    for input in &mut of_b {
        let Some(index) = origin(pairing, pair, &of_a, input) else { continue };
        (input.origin, input.is_kept) = (Some(index), of_a[index].reads_like(input));
        (of_a[index].origin, of_a[index].is_kept) = (input.origin, input.is_kept);
    }
    let commutes = |input: &Input| input.number > 0 && (is_sum(b) || b.commutes.contains(&(input.number - 1)));
    if let (Some(first), Some(last)) = (of_b.iter().position(commutes), of_b.iter().rposition(commutes)) {
        of_b[first..=last].sort_by_key(|input| input.origin.unwrap_or(usize::MAX));
    }
    let all_kept = of_a.iter().chain(&of_b).all(|input| input.is_kept);
    let in_order = of_a.iter().map(|input| input.origin).eq(of_b.iter().map(|input| input.origin));
    let keeps_guard = of_a.iter().chain(&of_b).all(|input| input.number > 0 || input.is_kept);
    let has_same_result = a.plain.is_some() && a.plain == b.plain && keeps_guard;
    if !(all_kept && in_order || has_same_result) {
        return format!("went from `{}` to `{}`", pattern(lines[A], &of_a), pattern(lines[B], &of_b));
    }
    if a.mnemonic() == b.mnemonic() {
        return format!("went from `{}` with {} operands to {}", a.mnemonic(), a.operands.len(), b.operands.len());
    }
    format!("went from `{}` to `{}`", a.mnemonic(), b.mnemonic())
}

fn is_sum(line: &Line) -> bool {
    match line.mnemonic() {
        "IADD" | "IADD3" | "IADD3.X" | "UIADD3" | "VIADD" => true,
        "IMAD.IADD" | "IMAD.X" => line.operand(2) == "0x1",
        _ => false,
    }
}

/// ptxas adds and copies on several pipes, and fills the operands that it has no use for with neutral ones.
fn is_neutral(line: &Line, number: usize, masked: &str) -> bool {
    let is_factor = is_sum(line) && line.opcode() == "IMAD" && number == 3;
    let is_copy = line.opcode() == "MOV" || line.has("MOV");
    is_factor || (is_sum(line) || is_copy) && matches!(masked, "RZ" | "URZ" | "PT" | "!PT" | "UPT")
}

/// nvdisasm writes the same 32 bits with a sign for one opcode, and without for another.
fn integer(line: &Line, masked: &str) -> Option<u32> {
    let size = u32::from_str_radix(masked.trim_start_matches('-').strip_prefix("0x")?, 16).ok()?;
    let value = if masked.starts_with('-') { size.wrapping_neg() } else { size };
    let is_shift_factor = line.opcode() == "IMAD" && line.has("SHL") && value.is_power_of_two();
    Some(if is_shift_factor { value.ilog2() } else { value })
}

fn inputs(pairing: &Pairing, side: usize, at: usize) -> Vec<Input> {
    let (code, mut inputs) = (pairing.code[side], Vec::new());
    let line = &code.lines()[at];
    for (number, span) in [line.guard()].into_iter().chain(line.operands.iter().cloned()).enumerate() {
        let masked: String = line.masked(span.clone()).collect();
        let reads_registers = code.flow.operand(at, number).next().is_some();
        let is_result = !reads_registers && line.accesses().any(|(name, _)| span.contains(&name.start));
        if !span.is_empty() && !is_result && !is_neutral(line, number, &masked) {
            let integer = integer(line, &masked);
            inputs.push(Input { number, span, masked, integer, reads_registers, origin: None, is_kept: false });
        }
    }
    inputs
}

/// Which of A's inputs an input of B has the value of. Of several, it is the first that is not spoken for.
fn origin(pairing: &Pairing, pair: [usize; 2], of_a: &[Input], input: &Input) -> Option<usize> {
    let has_its_value = |index: &usize| {
        let other = &of_a[*index];
        if input.reads_registers {
            return pairing.operand_affinity(pair, [other.number, input.number]) > 0;
        }
        other.reads_like(input)
    };
    (0..of_a.len()).filter(has_its_value).min_by_key(|&index| of_a[index].origin.is_some())
}

fn pattern(line: &Line, inputs: &[Input]) -> String {
    let (mut guard, mut operands) = (String::new(), Vec::new());
    for input in inputs {
        let text = match input.origin {
            Some(index) if input.is_kept => letter(index).into(),
            Some(index) => with_letter(line, input.span.clone(), letter(index)),
            None => input.masked.clone(),
        };
        if input.number == 0 {
            guard = format!("@{} ", text.trim_start_matches('@'));
        } else {
            operands.push(text);
        }
    }
    format!("{guard}{} {}", line.mnemonic(), operands.join(", ")).trim_end().into()
}

fn letter(index: usize) -> char {
    ('a'..='z').nth(index).unwrap_or('z')
}

/// The masked text of `span`, with `letter` for its registers.
fn with_letter(line: &Line, span: Span, letter: char) -> String {
    let mut text = String::new();
    for (index, piece) in line.masked(span).enumerate() {
        let is_mask = index % 2 == 1 && !piece.is_empty();
        if is_mask { text.push(letter) } else { text.push_str(piece) }
    }
    text
}
