//! Turns what a launch left in its buffers into a status, and into words.

use super::outcome::{OutputError, Worst};
use super::{Status, VariantResult};
use crate::gpu::protocol::{BufferReport, Mismatch};
use crate::launch::plan::{Buffer, Plan};
use crate::launch::{Element, Role};
use crate::support::diagnostic::Diagnostic;
use crate::support::text;

/// A launch must change this share of the elements that the recorded one changed. A small step, such as an optimiser's,
/// lies within any tolerance, so that leaving it out would otherwise pass.
const LEAST_SHARE_CHANGED: f64 = 0.9;
const UNCHECKED_OUTPUT: &str = "unchecked-output";

/// The variant whose outputs a launch was compared with.
#[derive(Clone, Copy)]
pub struct Reference<'a> {
    pub name: &'a str,
    pub plan: &'a Plan,
}

/// There is one of `reports` for each of the plan's buffers.
pub fn judge(name: &str, plan: &Plan, reports: &[BufferReport], reference: Option<Reference>) -> VariantResult {
    let mut result = VariantResult::without_time(name, Status::Ok, vec![]);
    for (buffer, report) in plan.buffers.iter().zip(reports) {
        if let Some(message) = stray_write(buffer, report) {
            result.diagnostics.push(Diagnostic::error(message));
        }
        if buffer.is_output() {
            judge_output(&mut result, plan, buffer, report, reference);
        }
    }
    if plan.recorded_memory().is_some() && plan.outputs().next().is_none() {
        let has_scratch = plan.buffers.iter().any(|buffer| buffer.role == Role::Scratch);
        let way_out = if has_scratch { "remove a `role = \"scratch\"`" } else { "record another launch with --skip" };
        let message = format!(
            "the recorded launch has no output that can be checked, so a kernel that does nothing would pass; {way_out}"
        );
        result.diagnostics.push(Diagnostic::error(message));
    } else if reference.is_none() && plan.outputs().next().is_none() {
        let message = "no argument has the role `out` or `inout`, so no result is checked";
        result.diagnostics.push(Diagnostic::warning(message).with_code(UNCHECKED_OUTPUT));
    }
    result.written = written_share(plan, reports);
    if result.problem().is_none() && result.written == Some(0.0) {
        result.diagnostics = vec![Diagnostic::error(nothing_written(plan))];
    }
    if result.problem().is_some() {
        result.status = Status::Wrong;
    }
    if reference.is_none() && result.wrote_little() {
        let message = "changed under a tenth of each output, so its time means little; check the grid and the sizes";
        result.diagnostics.push(Diagnostic::warning(message).with_code("little-written"));
    }
    if let Some(reference) = reference {
        result.diagnostics.extend(plan.looser_checks(reference.plan, reference.name));
    }
    result
}

/// Whether all that is wrong with a launch could be the rounding of sums that cancel, which a probe can tell.
pub fn may_be_cancellation(plan: &Plan, reports: &[BufferReport]) -> bool {
    let mut has_wrong_values = false;
    for (buffer, report) in plan.buffers.iter().zip(reports) {
        let is_beyond_excuse = report.wrong > 0 && (report.unwritten > 0 || !buffer.allows_for_cancellation());
        if is_beyond_excuse || report.input_modified || report.has_strays() {
            return false;
        }
        has_wrong_values |= report.wrong > 0;
    }
    has_wrong_values && plan.buffers.iter().any(Buffer::can_be_nudged)
}

/// The largest share of any output's elements that the launch changed. An output that has an `expect` is as the user
/// means it to be, and counts as whole.
fn written_share(plan: &Plan, reports: &[BufferReport]) -> Option<f64> {
    let mut shares = Vec::new();
    for (buffer, report) in plan.buffers.iter().zip(reports) {
        if buffer.is_output() && buffer.expect.is_some() {
            shares.push(1.0);
        } else if buffer.is_output() {
            shares.push((buffer.len - report.unchanged) as f64 / buffer.len.max(1) as f64);
        }
    }
    shares.into_iter().reduce(f64::max)
}

/// A launch that changes nothing would be matched, and beaten, by a kernel that does nothing.
fn nothing_written(plan: &Plan) -> String {
    let names: Vec<_> = plan.outputs().map(|buffer| format!("`{}`", buffer.name)).collect();
    let way_out = "check the grid, the sizes and the other arguments";
    if plan.outputs().all(|buffer| buffer.contents.is_none()) {
        return format!("wrote nothing to {}, so it is not timed; {way_out}", names.join(", "));
    }
    format!(
        "changed nothing in {}, so a kernel that does nothing would pass; {way_out}, choose fills that the kernel \
         changes, or say with `expect` that this is right",
        names.join(", ")
    )
}

fn judge_output(
    result: &mut VariantResult,
    plan: &Plan,
    buffer: &Buffer,
    report: &BufferReport,
    reference: Option<Reference>,
) {
    let has_namesake = reference.is_some_and(|reference| reference.plan.output(&buffer.name).is_some());
    let hint = || reference.map_or(String::new(), |reference| likely_cause(plan, reference));
    if let Some(replayed) = buffer.replayed {
        result.outputs.push(errors(buffer, report, "recording"));
        let (changed, recorded) = (buffer.len - report.unchanged, replayed.changed);
        if (changed as f64) < LEAST_SHARE_CHANGED * recorded as f64 {
            let name = &buffer.name;
            let message =
                format!("changed {changed} elements of `{name}`, where the recorded launch changes {recorded}");
            result.diagnostics.push(Diagnostic::error(message));
        } else if let Some(message) = wrong_values(buffer, report, "the recording") {
            result.diagnostics.push(Diagnostic::error(message + &hint()));
        }
    } else if buffer.expect.is_some() {
        result.outputs.push(errors(buffer, report, "expect"));
        if let Some(message) = wrong_values(buffer, report, "`expect`") {
            result.diagnostics.push(Diagnostic::error(message + &hint()));
        }
    } else if let Some(Reference { name, .. }) = reference {
        if has_namesake {
            result.outputs.push(errors(buffer, report, name));
        } else {
            let message = format!("`{}` is not checked, as {name} has no output of that name", buffer.name);
            result.diagnostics.push(Diagnostic::warning(message).with_code(UNCHECKED_OUTPUT));
        }
        if let Some(message) = wrong_values(buffer, report, name) {
            result.diagnostics.push(Diagnostic::error(message + &hint()));
        }
    }
    if report.excused > 0 && report.wrong == 0 {
        let (excused, Buffer { name, len, .. }) = (report.excused, buffer);
        let message = format!(
            "`{name}` is beyond the tolerance in {excused} of {len} elements, which pass as they are ill-conditioned: \
             an input error within the tolerance changes them as much"
        );
        result.diagnostics.push(Diagnostic::note(message).with_code("ill-conditioned"));
    }
    // What an output shares with its namesake has been said of the reference already.
    if !has_namesake || report.nans > 0 {
        result.diagnostics.extend(uncheckable_elements(buffer, report));
    }
}

/// A clause on how the launch, and not the code, may have made an output differ. It is empty if it cannot have.
fn likely_cause(plan: &Plan, reference: Reference) -> String {
    let base = reference.name;
    if let Some(input) = plan.inputs_unknown_to(reference.plan).first() {
        format!("; {base} has no input `{input}`, and only inputs of the same name hold the same values")
    } else if !plan.has_arguments_of(reference.plan) {
        format!("; its arguments differ from {base}'s")
    } else {
        String::new()
    }
}

/// Describes a write where there should be none.
fn stray_write(buffer: &Buffer, report: &BufferReport) -> Option<String> {
    let Buffer { name, len, element, .. } = buffer;
    let bytes = |count: u64| text::count(count as usize, "byte");
    if report.stray_bytes_after > 0 {
        let index = len + report.first_stray_after / element.size() as u64;
        let stray = bytes(report.stray_bytes_after);
        Some(format!("wrote past the end of `{name}`: {stray} from index {index}, where it has {len} elements"))
    } else if report.stray_bytes_before > 0 {
        Some(format!("wrote {} before the start of `{name}`", bytes(report.stray_bytes_before)))
    } else if report.input_modified && buffer.replayed.is_some() {
        Some(format!("wrote to `{name}`, which the recorded launch left alone"))
    } else if report.input_modified {
        Some(format!("wrote to `{name}`, which is an input"))
    } else {
        None
    }
}

fn wrong_values(buffer: &Buffer, report: &BufferReport, against: &str) -> Option<String> {
    let Buffer { name, len, element, .. } = buffer;
    let BufferReport { wrong, unwritten, abs, rel, .. } = report;
    let Mismatch { index, got, want } = report.first_wrong?;
    if unwritten == wrong {
        return Some(format!("left {unwritten} of the {len} elements of `{name}` unwritten, from index {index}"));
    }
    let never = if *unwritten > 0 { format!(" ({unwritten} unwritten)") } else { String::new() };
    let allowed = match (abs, rel) {
        (0.0, 0.0) => String::new(),
        _ => format!(" (tolerance {abs:.1e} + {rel:e} × |value|)"),
    };
    let [got, want] = [got, want].map(|bits| show(*element, bits));
    Some(format!(
        "`{name}` differs from {against} in {wrong} of {len} elements{never}: [{index}] is {got}, not {want}{allowed}"
    ))
}

/// Tells of elements that compare equal only because neither side has a number there.
fn uncheckable_elements(buffer: &Buffer, report: &BufferReport) -> Option<Diagnostic> {
    let Buffer { name, len, .. } = buffer;
    let &BufferReport { nans, untouched, .. } = report;
    if nans > 0 && nans + untouched == *len && buffer.expect.is_none() {
        let mut message = format!("all that it wrote to `{name}` is NaN; ");
        if buffer.contents.is_none() {
            message += "an `out` buffer starts as NaN, so give it `fill = 0` if the kernel adds to it; else ";
        }
        return Some(Diagnostic::error(message + "choose inputs that the kernel is defined for"));
    }
    if nans > 0 {
        let message = format!("{nans} of the {len} elements of `{name}` are NaN, and cannot be checked");
        return Some(Diagnostic::warning(message).with_code("nan-output"));
    }
    // One narrow integer in 256 is the poison by chance.
    let by_chance = !buffer.element.is_float() && buffer.element.size() < 4 && untouched < len.div_ceil(8);
    if untouched == 0 || by_chance {
        return None;
    }
    let message = format!("left {untouched} of the {len} elements of `{name}` unwritten; is its `len` right?");
    Some(Diagnostic::warning(message).with_code("unwritten-output"))
}

fn show(element: Element, bits: u64) -> String {
    let value = element.decode(bits);
    match element {
        Element::U64 => bits.to_string(),
        Element::I64 => (bits as i64).to_string(),
        Element::F64 => format!("{value:?}"),
        _ if element.is_float() => format!("{:?}", value as f32),
        _ => value.to_string(),
    }
}

/// How many values of its type lie between the two.
fn steps(element: Element, mismatch: Mismatch) -> f64 {
    let sign = 1 << (8 * element.size() - 1);
    let place = |bits: u64| match (bits & sign != 0, i128::from(bits & !sign)) {
        (true, magnitude) if element.is_float() => -magnitude,
        (true, rest) if element.is_signed_integer() => rest - i128::from(sign),
        _ => bits.into(),
    };
    place(mismatch.got).abs_diff(place(mismatch.want)) as f64
}

fn errors(buffer: &Buffer, report: &BufferReport, against: &str) -> OutputError {
    let element = buffer.element;
    let distance = |mismatch: Mismatch| {
        if element.is_float() {
            (element.decode(mismatch.got) - element.decode(mismatch.want)).abs()
        } else {
            steps(element, mismatch)
        }
    };
    let worst = |mismatch: Option<Mismatch>, error: &dyn Fn(Mismatch) -> f64| match mismatch {
        None if report.unwritten == 0 => Worst { error: Some(0.0), index: None },
        None => Worst { error: None, index: None },
        Some(at) if distance(at).is_finite() => Worst { error: Some(error(at)), index: Some(at.index) },
        Some(at) => Worst { error: None, index: Some(at.index) },
    };
    OutputError {
        name: buffer.name.clone(),
        against: against.into(),
        elements: buffer.len,
        wrong: report.wrong,
        abs: worst(report.worst_abs, &distance),
        rel: worst(report.worst_rel, &|mismatch| distance(mismatch) / element.decode(mismatch.want).abs()),
        ulp: worst(report.worst_ulp, &|mismatch| steps(element, mismatch)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bench::simulated::candidate;

    fn judged(report: BufferReport, with_reference: bool) -> VariantResult {
        let base = candidate("base", 100);
        let reference = Reference { name: &base.name, plan: &base.plan };
        judge("other", &base.plan, &[BufferReport::default(), report], with_reference.then_some(reference))
    }

    #[test]
    fn errors_are_exact_at_their_worst_element() {
        let mismatch = Some(Mismatch { index: 7, got: (-2.5f32).to_bits().into(), want: (-2f32).to_bits().into() });
        let report = BufferReport {
            wrong: 1,
            first_wrong: mismatch,
            worst_abs: mismatch,
            worst_rel: mismatch,
            worst_ulp: mismatch,
            ..BufferReport::default()
        };
        let result = judged(report, true);
        assert_eq!(result.problem(), Some("`out` differs from base in 1 of 100 elements: [7] is -2.5, not -2.0"));
        let OutputError { abs, rel, ulp, .. } = result.outputs[0];
        assert_eq!([abs.error, rel.error, ulp.error], [0.5, 0.25, f64::from(1 << 21)].map(Some));
        assert_eq!((result.status, ulp.index), (Status::Wrong, Some(7)));
    }

    #[test]
    fn steps_cross_zero() {
        assert_eq!(steps(Element::F16, Mismatch { index: 0, got: 0x8001, want: 2 }), 3.0);
        assert_eq!(steps(Element::I8, Mismatch { index: 0, got: 0xff, want: 2 }), 3.0);
        assert_eq!(steps(Element::U8, Mismatch { index: 0, got: 0xff, want: 2 }), 253.0);
    }

    #[test]
    fn a_launch_that_writes_nothing_is_not_timed_and_one_that_writes_little_says_so() {
        let leaving =
            |left| judged(BufferReport { untouched: left, unchanged: left, ..BufferReport::default() }, false);
        assert!(leaving(100).problem().unwrap().starts_with("wrote nothing to `out`, so it is not timed"));
        assert_eq!([leaving(98).is_ok(), leaving(98).wrote_little(), leaving(50).wrote_little()], [true, true, false]);
    }

    #[test]
    fn a_nan_never_passes_silently() {
        let some = judged(BufferReport { nans: 3, ..BufferReport::default() }, true);
        assert!(some.is_ok() && some.diagnostics[0].message.contains("3 of the 100 elements of `out` are NaN"));
        let all = judged(BufferReport { nans: 100, ..BufferReport::default() }, false);
        assert!(all.status == Status::Wrong && all.problem().unwrap().contains("fill = 0"));
    }

    #[test]
    fn each_doubt_about_an_output_has_a_code() {
        let codes = |report| Vec::from_iter(judged(report, false).diagnostics.into_iter().flat_map(|own| own.code));
        assert_eq!(codes(BufferReport { nans: 3, ..BufferReport::default() }), ["nan-output"]);
        assert_eq!(codes(BufferReport { excused: 3, ..BufferReport::default() }), ["ill-conditioned"]);
        let little = BufferReport { untouched: 98, unchanged: 98, ..BufferReport::default() };
        assert_eq!(codes(little), ["unwritten-output", "little-written"]);
    }
}
