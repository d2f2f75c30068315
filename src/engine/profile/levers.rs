//! The setting that is worth trying against a finding. Only timing can tell whether it helps.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::variant::Subject;
use crate::analysis::occupancy::{MAX_REGISTERS_PER_THREAD, REGISTER_STEP};
use crate::analysis::profile::findings::{Finding, Kind};
use crate::asm::Kernel;
use crate::compile::{SourceLanguage, shared_spills};
use crate::engine::effects;
use crate::engine::stack::LimitOrigin;
use crate::options::{Assignment, Key, Value, unroll};
use crate::source::cxx;
use crate::support::files::tidy;

const MOST_UNROLLED: usize = 32;

pub fn for_finding(subject: &Subject, finding: &Finding) -> Option<Assignment> {
    let lever = match finding.kind {
        Kind::Spill => higher_cap(subject).or_else(|| shared_spills(subject))?,
        Kind::LocalArray if unrolling_fixes_indices(subject, finding) => {
            Assignment { key: unroll_key(subject, finding)?, value: unroll::FULL.into() }
        }
        // A load whose address comes from its own last result cannot start sooner.
        Kind::Latency if subject.code.inputs_of(finding.instruction).contains(&finding.instruction) => return None,
        Kind::Latency => {
            let count = (2 * copies_in_loop(subject, finding.instruction)).next_power_of_two().max(4);
            if count > MOST_UNROLLED {
                return None;
            }
            Assignment { key: unroll_key(subject, finding)?, value: Value::Int(count as i64) }
        }
        _ => return None,
    };
    let settings = &subject.compiled.settings;
    let is_new = settings.value(&lever.key).as_ref() != Some(&lever.value);
    let with_lever = settings.clone().with(&lever.key, lever.value.clone());
    let can_be_set = !subject.compiled.spec.is_original() && effects::refusal(subject.compiled, &with_lever).is_none();
    (is_new && can_be_set).then_some(lever)
}

/// Half as many registers again, if a setting is the limit and a block can still be launched with those.
fn higher_cap(subject: &Subject) -> Option<Assignment> {
    let cause = subject.side.spill_cause.as_ref().filter(|cause| cause.origin == LimitOrigin::Cap)?;
    let limit = cause.register_limit?;
    let is_limit = |key: &Key| subject.compiled.settings.get(key) == Some(&Value::Int(limit.into()));
    let key = [Key::PTXAS_MAX_REGISTERS, Key::MAX_REGISTERS].into_iter().find(is_limit)?;
    let mut caps = (limit + 1..=(limit * 3 / 2).min(MAX_REGISTERS_PER_THREAD))
        .rev()
        .filter(|cap| cap % REGISTER_STEP == 0 || *cap == MAX_REGISTERS_PER_THREAD);
    let fits = |&registers: &u32| {
        let kernel = Kernel { registers, ..subject.side.kernel.clone() };
        subject.side.block.occupancy(subject.side.arch, &kernel).is_some_and(|occupancy| occupancy.blocks > 0)
    };
    Some(Assignment { key, value: Value::Int(caps.find(fits)?.into()) })
}

fn shared_spills(subject: &Subject) -> Option<Assignment> {
    let kernel = &subject.side.kernel;
    let has_bounds = kernel.stated_threads().is_some();
    let suits = has_bounds && shared_spills::suits(kernel, subject.side.build.ptx_of(kernel)?);
    suits.then(|| Assignment { key: Key::SHARED_SPILLS, value: true.into() })
}

/// Whether all indices into the stack are in the finding's loop, and they and its end come of constants alone.
fn unrolling_fixes_indices(subject: &Subject, finding: &Finding) -> bool {
    let (code, lines) = (subject.code, subject.code.lines());
    let Some(found) = code.graph.loop_at(finding.instruction) else { return false };
    let reads_outside = |line: usize| lines[line].text.contains("c[") || !lines[line].class.computes();
    let is_constant = |inputs: BTreeSet<usize>| {
        // The stack pointer is read from the constant bank, by the first instruction.
        inputs.into_iter().all(|input| lines[input].address == Some(0) || !reads_outside(input))
    };
    let indexed: Vec<_> =
        (0..lines.len()).filter(|&line| lines[line].accesses_stack() && !lines[line].on_stack).collect();
    let loads = indexed.iter().filter(|&&line| lines[line].opcode() == "LDL");
    indexed.iter().all(|line| found.lines.contains(line))
        && loads.chain([&found.latch]).all(|&line| is_constant(code.inputs_of(line)))
}

/// The key for the source loop that the loop around the finding's instruction was made of.
fn unroll_key(subject: &Subject, finding: &Finding) -> Option<Key> {
    let Subject { workspace, compiled, side, code, .. } = subject;
    // The listing of another revision has the line numbers of the working tree, which its own source does not.
    if compiled.spec.input.language != SourceLanguage::Cuda || !Arc::ptr_eq(&side.snapshot, &workspace.snapshot) {
        return None;
    }
    let place = code.written_loop_place(code.graph.block_at(finding.instruction).in_loop?)?;
    let source = compiled.spec.input.named();
    if tidy(&side.path_of(&place.file)) != tidy(source) {
        return None;
    }
    let text = side.snapshot.text(source).ok()?;
    Some(Key::unroll(cxx::loop_around(text.as_bytes(), place.line)?.line))
}

/// Unrolling has made about this many copies of an instruction's work in its loop.
fn copies_in_loop(subject: &Subject, instruction: usize) -> usize {
    let lines = subject.code.lines();
    let own = &lines[instruction];
    let body = subject.code.graph.loop_at(instruction).map_or(0..0, |found| found.lines.clone());
    lines[body].iter().filter(|line| line.place == own.place && line.mnemonic() == own.mnemonic()).count()
}
