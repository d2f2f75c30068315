//! Real listings are renamed, reordered, mutated and damaged as text, and the diff must say so.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use fastrand::Rng;
use regex::{Captures, Regex};

use super::fingerprint::{Fingerprints, mix};
use super::*;
use crate::asm::listing::{Plain, Register, SideEffect, Transfer};
use crate::{asm, samples};

#[derive(Clone)]
struct Sample {
    language: Language,
    symbol: String,
    text: String,
}

/// Kernels with loops, calls, spills, guards and wide operands, in both languages.
static SAMPLES: LazyLock<Vec<Sample>> = LazyLock::new(|| {
    let files = [
        ("sgemm.cu", "max_registers=32"),
        ("nbody.cu", ""),
        ("softmax.cu", "arch=sm_80"),
        ("instruction_mix.cu", "arch=sm_120"),
    ];
    let sides = files.into_iter().flat_map(|(file, settings)| samples::sides(file, settings));
    let all = sides.flat_map(|side| {
        [Language::Sass, Language::Ptx].map(|language| {
            let own = samples::text(&side, language).split_inclusive('\n');
            let is_note =
                |row: &&str| ["//##", "/* 0x", ".loc\t"].iter().any(|start| row.trim_start().starts_with(start));
            Sample { language, symbol: side.kernel.symbol.clone(), text: own.filter(|row| !is_note(row)).collect() }
        })
    });
    all.filter(|sample| sample.code().lines().iter().all(|line| !line.opaque)).collect()
});

impl Sample {
    fn try_code(&self) -> Option<Code> {
        asm::listings(self.language, &self.text, &[&self.symbol]).remove(0).map(Code::new)
    }

    fn code(&self) -> Code {
        self.try_code().unwrap()
    }

    /// Registers go to other places by eights, which keeps wide operands whole.
    fn renamed(&self, random: &mut Rng) -> Self {
        static NAME: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(\bU?R|\bP|%[a-z]+|\.L_x_|\$L__BB\d+_)(\d+)\b").unwrap());
        let mut shuffled = |count: usize| {
            let mut order = Vec::from_iter(0..count);
            random.shuffle(&mut order);
            order
        };
        let (eights, predicates, shift) = (shuffled(31), shuffled(7), random.usize(1..50));
        let rename = |name: &Captures| {
            let number: usize = name[2].parse().unwrap();
            let new = match &name[1] {
                "R" | "UR" => eights[number / 8] * 8 + number % 8,
                "P" => predicates[number],
                "%clock" | "%envreg" => number,
                _ => number + shift,
            };
            format!("{}{new}", &name[1])
        };
        Self { text: NAME.replace_all(&self.text, rename).into(), ..self.clone() }
    }

    /// Lets `change` loose on the rows, with the row of each instruction that has one to itself.
    fn edited(&self, change: impl FnOnce(&mut Vec<String>, &[(usize, &asm::listing::Line)])) -> Self {
        let (code, mut rows) = (self.code(), Vec::from_iter(self.text.lines().map(String::from)));
        let mut next = rows.iter().position(|row| row.starts_with(&format!("{}:", self.symbol))).unwrap_or(0);
        let instructions = code.lines().iter().filter(|line| line.is_instruction()).filter_map(|line| {
            next = match line.address {
                Some(address) => {
                    next + rows[next..].iter().position(|row| row.contains(&format!("/*{address:04x}*/")))?
                }
                None => line.ptx_line? as usize - 1,
            };
            (rows[next].matches(';').count() == 1 && !rows[next].contains(['{', '}'])).then_some((next, line))
        });
        let instructions: Vec<_> = instructions.collect();
        change(&mut rows, &instructions);
        Self { text: rows.join("\n"), ..self.clone() }
    }

    fn reordered(&self, random: &mut Rng) -> Self {
        self.edited(|rows, instructions| {
            for pair in instructions[random.usize(..2)..].chunks_exact(2).filter(|_| random.bool()) {
                let [(row, a), (next, b)] = [pair[0], pair[1]];
                let touches = |line: &asm::listing::Line, r| {
                    line.writes().chain(line.reads().map(|(_, r)| r)).any(|own| own == r)
                };
                let independent = !a.writes().any(|r| touches(b, r)) && !b.writes().any(|r| touches(a, r));
                let free = [a, b].iter().any(|line| line.effect == SideEffect::None)
                    && a.effect != SideEffect::Fence
                    && b.effect != SideEffect::Fence;
                if next == row + 1 && independent && free {
                    rows.swap(row, next);
                }
            }
        })
    }

    fn mutated(&self, random: &mut Rng) -> Self {
        self.edited(|rows, instructions| {
            let pick = random.usize(..instructions.len() - 1);
            let ((row, line), (next, other)) = (instructions[pick], instructions[pick + 1]);
            let mut name = |line: &asm::listing::Line| {
                random.choice(Vec::from_iter(line.accesses().map(|(span, _)| line.text[span.clone()].to_owned())))
            };
            match (name(line), name(other), random.u8(..6)) {
                (Some(old), Some(new), 0..3) if old[..1] == new[..1] && !old.is_empty() => {
                    let found = Regex::new(&format!(r"{old}\b")).unwrap().find_iter(&rows[row]).last().unwrap().range();
                    rows[row].replace_range(found, &new);
                }
                (.., 3) if !line.guard().is_empty() => rows[row] = rows[row].replace('@', "@!").replace("!!", ""),
                (.., 4) => rows[row] = rows[row].replacen(", 0x", ", 0x1", 1).replacen("], ", "+4], ", 1),
                _ => rows.swap(row, next),
            }
        })
    }
}

fn diff(code: [&Code; 2]) -> Diff {
    let other = Kernel { code_hash: crate::support::hash::ContentHash::of_bytes(b"other"), ..Kernel::default() };
    let kernels = [&Kernel::default(), &other];
    let context =
        Context { kernels, data: None, is_edit: false, is_same_source: false, line_in_b: &|place| place.line };
    let diff = Diff::new(code, &context);
    for side in [A, B] {
        assert!(
            diff.rows.iter().filter_map(|row| row.lines[side]).eq(0..code[side].lines().len()),
            "each line once, in order"
        );
    }
    diff
}

/// Runs a listing on made-up values, each a hash of how it was computed, and gives a hash of its effects on each kind
/// of memory. This knows nothing of merges or pairs, so it is a check on the proof.
fn behaviour(code: &Code, seed: u64) -> BTreeMap<asm::opcodes::Class, u64> {
    let (lines, prints) = (code.lines(), Fingerprints::new(code));
    let (mut registers, mut effects) = (HashMap::<Register, u64>::new(), BTreeMap::new());
    let (mut at, mut returns) = (lines.iter().position(|line| line.kind == Kind::Function).unwrap(), Vec::new());
    let mut transfers = 0;
    while let Some(line) = lines.get(at).filter(|_| transfers < 300) {
        let reads = Vec::from_iter(line.reads().map(|(start, r)| (start, registers.get(&r).copied().unwrap_or(7))));
        let (guard, reads) = reads.split_at(reads.partition_point(|(start, _)| line.guard().contains(start)));
        let position =
            |start| line.operands.iter().position(|span| span.contains(start)).filter(|n| !line.commutes.contains(n));
        let inputs = reads
            .iter()
            .fold(0, |sum: u64, (start, v)| sum.wrapping_add(mix(*v, position(start).unwrap_or(99) as u64)));
        let mut result = mix(mix(prints.lines[at].shape, seed), inputs);
        at += 1;
        transfers += usize::from(line.transfer != Transfer::Next);
        if !line.is_instruction()
            || guard.first().is_some_and(|(_, v)| (mix(*v, seed) & 8 == 0) == line.text.starts_with("@!"))
        {
            continue;
        }
        if line.effect != SideEffect::None {
            let memory = effects.entry(line.class).or_default();
            result = mix(result, *memory);
            *memory = if matches!(line.effect, SideEffect::Reads(_)) { *memory } else { result };
        }
        let plain = line.plain.map(|plain| if plain == Plain::Zero { 0 } else { reads[0].1 });
        registers.extend(line.writes().zip(0..).map(|(register, slot)| (register, plain.unwrap_or(mix(result, slot)))));
        match (line.transfer, line.targets().last()) {
            (Transfer::Jump, Some(target)) if line.operands.len() == 1 || result & 8 == 0 => at = target,
            (Transfer::Call, Some(target)) => returns.push(std::mem::replace(&mut at, target)),
            (Transfer::Return | Transfer::Exit, _) => at = returns.pop().unwrap_or(lines.len()),
            _ => {}
        }
    }
    effects
}

#[test]
fn renaming_is_renamed() {
    let mut random = Rng::with_seed(1);
    for sample in SAMPLES.iter() {
        let found = diff([&sample.code(), &sample.renamed(&mut random).code()]);
        assert_eq!((found.verdict, found.rows_changed), (Verdict::Renamed, 0), "{} {:?}", sample.symbol, found.doubt);
    }
    assert!(SAMPLES.len() >= 12);
}

#[test]
fn swapping_independent_instructions_is_reordered() {
    let (mut random, mut reordered) = (Rng::with_seed(2), 0);
    for sample in SAMPLES.iter() {
        let mut other = sample.renamed(&mut random);
        for _ in 0..3 {
            other = other.reordered(&mut random).reordered(&mut random);
            let found = diff([&sample.code(), &other.code()]);
            assert!(
                found.rows_changed == 0 && found.verdict < Verdict::Changed,
                "{} {} {:?}",
                sample.language,
                sample.symbol,
                found.doubt
            );
            reordered += usize::from(found.verdict == Verdict::Reordered);
        }
    }
    // Swapping two lines that are alike once masked can amount to a renaming.
    assert!(reordered > SAMPLES.len() * 5 / 2, "{reordered}");
}

#[test]
fn a_mutation_that_changes_behaviour_is_changed_and_is_shown() {
    let (mut random, mut caught) = (Rng::with_seed(3), 0);
    for sample in SAMPLES.iter() {
        let (code, renamed) = (sample.code(), sample.renamed(&mut random));
        for _ in 0..20 {
            let mutated = renamed.mutated(&mut random);
            let mutant = mutated.code();
            let found = diff([&code, &mutant]);
            if (0..6).any(|seed| behaviour(&code, seed) != behaviour(&mutant, seed)) {
                let edit =
                    Vec::from_iter(renamed.text.lines().zip(mutated.text.lines()).filter(|(old, new)| old != new));
                assert!(found.verdict == Verdict::Changed && found.rows_changed > 0, "{} {edit:?}", found.verdict);
                caught += 1;
            }
        }
    }
    assert!(caught > 80, "{caught}");
}

#[test]
fn damaged_text_is_compared_without_a_panic() {
    let (mut random, mut parsed) = (Rng::with_seed(4), 0);
    for (file, symbol) in [("callee_stack.cu", None), ("instruction_mix.cu", Some("branches"))] {
        let (workspace, compiled) = samples::compile(file, "");
        let kernel = asm::names::select(&compiled.build.module.kernels, symbol).unwrap();
        let sass = workspace.machine.compiler.sass(&compiled.build, &[kernel], &Default::default()).unwrap();
        for (language, text) in [(Language::Sass, &sass), (Language::Ptx, compiled.build.ptx.as_ref().unwrap())] {
            let whole = Sample { language, symbol: kernel.symbol.clone(), text: text.replace("   ", "") };
            let code = whole.code();
            for _ in 0..80 {
                let Some(damaged) =
                    Sample { text: samples::damaged(&whole.text, &mut random), ..whole.clone() }.try_code()
                else {
                    continue;
                };
                diff([&code, &damaged]).unified(0..1);
                crate::analysis::live::counts(&damaged);
                parsed += 1;
            }
        }
    }
    assert!(parsed > 150, "{parsed}");
}

fn of_sass(a: &str, b: &str) -> Diff {
    let code = [a, b].map(|body| {
        let row = |row: &str| if row.ends_with(':') { format!("{row}\n") } else { format!("/*0000*/ {row} ;\n") };
        let text = format!(".section\t.text.k,\nk:\n{}", body.split("; ").map(row).collect::<String>());
        Sample { language: Language::Sass, symbol: "k".into(), text }.code()
    });
    diff(code.each_ref())
}

#[test]
fn lines_that_are_equal_once_masked_are_not_enough() {
    let loads = "LDS R0, [RZ]; LDS R1, [0x4]";
    let crossed = of_sass(
        &format!("{loads}; FADD R2, R0, -R1; STS [RZ], R2"),
        &format!("{loads}; FADD R2, R1, -R0; STS [RZ], R2"),
    );
    assert_eq!(
        (crossed.verdict, crossed.rows_changed, &crossed.marks[B][3].spans),
        (Verdict::Changed, 1, &vec![9..11, 13..16])
    );
    let doubt = |a, b| of_sass(a, b).doubt;
    assert_eq!(doubt("LDS R0, [R4]; STS [R5], R6; EXIT", "STS [R5], R6; LDS R0, [R4]; EXIT"), Some(Doubt::Order));
    assert_eq!(doubt("STS [R5], R6; BAR.SYNC 0x0; EXIT", "BAR.SYNC 0x0; STS [R5], R6; EXIT"), Some(Doubt::Order));
    assert_eq!(doubt("LDG.E R0, [R4.64]; STS [R3], R6; EXIT", "STS [R3], R6; LDG.E R0, [R4.64]; EXIT"), None);
    assert_eq!(doubt("STS [RZ], RZ; @P0 EXIT; EXIT", "@P0 EXIT; STS [RZ], RZ; EXIT"), Some(Doubt::LeftBlock));
    assert_eq!(doubt("FROB R0, R2; EXIT", "FROB R4, R2; EXIT"), Some(Doubt::Opaque("FROB".into())));
    // The second half of a pair is overwritten.
    let pair = |temporary| format!("LDS.64 R2, [RZ]; S2R {temporary}, SR_TID.X; STS.64 [{temporary}], R2");
    assert_eq!(of_sass(&pair("R4"), &pair("R3")).verdict, Verdict::Changed);
}

#[test]
fn moving_into_a_loop_is_a_change_at_that_loop() {
    let found = of_sass(
        "S2R R0, SR_TID.X; .L_x_0:; STS [R0], RZ; @P0 BRA `(.L_x_0); EXIT",
        ".L_x_0:; S2R R0, SR_TID.X; STS [R0], RZ; @P0 BRA `(.L_x_0); EXIT",
    );
    let site = &found.tally.sites[0];
    assert_eq!(
        (found.rows_changed, &*site.name, &site.opcodes),
        (2, "in the loop at .L_x_0", &vec![("S2R".into(), 1)])
    );
}
