//! Hashes that identify a line whatever its registers are called, from its text alone to all that feeds it.

use std::ops::Range;

use crate::analysis::Code;
use crate::analysis::flow::Value;
use crate::asm::listing::Line;

pub fn mix(a: u64, b: u64) -> u64 {
    let product = u128::from(a ^ 0x243f_6a88_85a3_08d3) * u128::from(b ^ 0x1319_8a2e_0370_7345);
    product as u64 ^ (product >> 64) as u64
}

/// This is FNV-1a.
fn hash<'a>(pieces: impl IntoIterator<Item = &'a str>) -> u64 {
    let step = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    pieces.into_iter().flat_map(str::bytes).fold(0xcbf2_9ce4_8422_2325, step)
}

#[derive(Default)]
pub struct Fingerprint {
    pub opcode: u64,
    pub mnemonic: u64,
    /// The masked text of the guard, then of each operand.
    pub operands: Vec<u64>,
    /// It hashes all of the masked text.
    pub shape: u64,
    /// It hashes the numbers alone, which another spelling of the same operation keeps.
    pub constants: u64,
    /// It leaves out the modifiers, as the next three do, so that a `.FTZ` added everywhere disturbs none of them.
    pub bare: u64,
    /// It also hashes the lines that this one reads from.
    pub near: u64,
    /// It also hashes all that feeds the line in its own block.
    pub local: u64,
    /// It also hashes all that feeds the line, except what comes round a loop.
    pub deep: u64,
}

pub struct Fingerprints {
    pub lines: Vec<Fingerprint>,
    merges: Vec<u64>,
}

impl Fingerprints {
    pub fn new(code: &Code) -> Self {
        let merges = &code.flow.merges;
        let mut prints = Self { lines: Vec::with_capacity(code.lines().len()), merges: vec![0; merges.len()] };
        let mut waiting: Vec<_> = (0..merges.len()).filter(|&index| !merges[index].inputs.is_empty()).collect();
        waiting.sort_by_key(|&index| std::cmp::Reverse((merges[index].line, merges[index].guarded)));
        for at in 0..code.lines().len() {
            // Merges at one place must not see each other, or their order would matter.
            let mut here = Vec::new();
            while let Some(index) = waiting.pop_if(|&mut i| merges[i].line + usize::from(merges[i].guarded) <= at) {
                let sum = merges[index].inputs.iter().map(|&input| prints.value(input)).fold(0, u64::wrapping_add);
                here.push((index, mix(sum, 1)));
            }
            for (index, hash) in here {
                prints.merges[index] = hash;
            }
            prints.lines.push(prints.of_line(code, at));
        }
        prints
    }

    /// The lines before `at` must have their fingerprints.
    fn of_line(&self, code: &Code, at: usize) -> Fingerprint {
        let line = &code.lines()[at];
        let spans = [line.guard()].into_iter().chain(line.operands.iter().cloned());
        let operands: Vec<_> = spans.map(|span| hash(line.masked(span))).collect();
        let mnemonic = hash(line.masked(line.mnemonic.clone()));
        let opcode = if line.is_instruction() { hash([line.opcode()]) } else { mnemonic };
        let with_sources = |hash_of: &dyn Fn(Value) -> u64| match line.plain {
            // A copy or a zero is the same however it is spelt.
            Some(plain) => {
                let start = mix(mix(plain as u64, line.writes().count() as u64), operands[0]);
                code.flow.sources(at).iter().map(|source| hash_of(source.value)).fold(start, mix)
            }
            None => combine(line, opcode, |index| code.flow.operand(at, index).map(hash_of).fold(operands[index], mix)),
        };
        let block_start = code.graph.block_at(at).lines.start;
        Fingerprint {
            opcode,
            mnemonic,
            shape: combine(line, mnemonic, |index| operands[index]),
            constants: constants(line),
            bare: combine(line, opcode, |index| operands[index]),
            near: with_sources(&|value| self.result_within(0..at, value, |source| source.bare)),
            local: with_sources(&|value| self.result_within(block_start..at, value, |source| source.local)),
            deep: with_sources(&|value| self.value(value)),
            operands,
        }
    }

    /// A hash of the line that computed `value`, or 0 if that is none of `lines`.
    fn result_within(&self, lines: Range<usize>, value: Value, hash_of: impl Fn(&Fingerprint) -> u64) -> u64 {
        match value {
            Value::Result { line, slot } if lines.contains(&(line as usize)) => {
                mix(hash_of(&self.lines[line as usize]), slot.into())
            }
            _ => 0,
        }
    }

    /// A value that comes from further down the listing is not known while the hashes are being made, and is 0.
    pub fn value(&self, value: Value) -> u64 {
        match value {
            Value::Result { line, slot } => self.lines.get(line as usize).map_or(0, |line| mix(line.deep, slot.into())),
            Value::Merge(index) => self.merges[index as usize],
            Value::Zero => 1,
            Value::Undefined => 2,
        }
    }
}

/// Folds the hashes of the guard and the operands into `start`, in any order for those that commute.
fn combine(line: &Line, start: u64, operand: impl Fn(usize) -> u64) -> u64 {
    let (mut ordered, mut unordered) = (mix(start, operand(0)), 0_u64);
    for index in 0..line.operands.len() {
        if line.commutes.contains(&index) {
            unordered = unordered.wrapping_add(mix(operand(index + 1), 0));
        } else {
            ordered = mix(ordered, operand(index + 1));
        }
    }
    mix(ordered, unordered)
}

fn constants(line: &Line) -> u64 {
    let words = line.text[line.mnemonic.end..].split([' ', ',', '[', ']', '+', '-']);
    // `IMAD.IADD` multiplies by 0x1 where the other additions have nothing.
    hash(words.filter(|word| word.starts_with(|c: char| c.is_ascii_digit()) && *word != "0x1"))
}
