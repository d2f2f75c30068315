//! Turns what a launch left in its buffers into a status, and into words.

use super::outcome::{OutputError, Worst};
use super::protocol::{Finding, Spot};
use super::{Candidate, Outcome, Status};
use crate::launch::Element;
use crate::launch::plan::{Buffer, Plan};
use crate::support::diagnostic::Diagnostic;
use crate::support::text;

/// `reference` is the candidate whose outputs these were held to, if there was one.
pub fn judge(name: &str, plan: &Plan, findings: &[Finding], reference: Option<&Candidate>) -> Outcome {
    let mut outcome = Outcome::without_time(name, Status::Ok, vec![]);
    let other_scalars = reference.filter(|reference| reference.plan.parameters != plan.parameters);
    for (buffer, finding) in plan.buffers.iter().zip(findings) {
        let against = buffer.expect.as_ref().map(|_| "expect").or(reference.map(|reference| reference.name.as_str()));
        outcome.diagnostics.extend(trespass(buffer, finding).map(Diagnostic::error));
        if let Some(against) = against.filter(|_| buffer.is_output()) {
            outcome.outputs.push(errors(buffer, finding, against));
            let hint =
                other_scalars.map_or(String::new(), |base| format!("; its arguments differ from {}'s", base.name));
            outcome.diagnostics.extend(mismatch(buffer, finding, against).map(|what| Diagnostic::error(what + &hint)));
        }
        // What the others share with their reference has been said of it already.
        if reference.is_none() || finding.nans > 0 {
            outcome.diagnostics.extend(unchecked(buffer, finding));
        }
    }
    if reference.is_none() && !plan.buffers.iter().any(Buffer::is_output) {
        let message = "no argument has the role `out` or `inout`, so no result is checked";
        outcome.diagnostics.push(Diagnostic::warning(message));
    }
    if outcome.problem().is_some() {
        outcome.status = Status::Wrong;
    }
    outcome
}

/// A write where there should be none.
fn trespass(buffer: &Buffer, finding: &Finding) -> Option<String> {
    let Buffer { name, len, element, .. } = buffer;
    let bytes = |count: u64| text::count(count as usize, "byte");
    if finding.stray_bytes_after > 0 {
        let index = len + finding.first_stray_after / element.size() as u64;
        let stray = bytes(finding.stray_bytes_after);
        Some(format!("wrote past the end of `{name}`: {stray} from index {index}, where it has {len} elements"))
    } else if finding.stray_bytes_before > 0 {
        Some(format!("wrote {} before the start of `{name}`", bytes(finding.stray_bytes_before)))
    } else {
        finding.modified.then(|| format!("wrote to `{name}`, which is an input"))
    }
}

fn mismatch(buffer: &Buffer, finding: &Finding, against: &str) -> Option<String> {
    let (Buffer { name, len, element, .. }, Finding { wrong, unwritten, abs, rel, .. }) = (buffer, finding);
    let Spot { index, got, want } = finding.first_wrong?;
    if unwritten == wrong {
        return Some(format!("left {unwritten} of the {len} elements of `{name}` unwritten, from index {index}"));
    }
    let against = if against == "expect" { "`expect`" } else { against };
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

/// Elements that compare equal only because neither side has a number there.
fn unchecked(buffer: &Buffer, finding: &Finding) -> Option<Diagnostic> {
    let (Buffer { name, len, .. }, &Finding { nans, untouched, .. }) = (buffer, finding);
    if nans > 0 && nans + untouched == *len && buffer.expect.is_none() {
        let cause = match buffer.contents {
            None => "an `out` buffer starts as NaN, so give it `fill = 0` if the kernel adds to it; else",
            Some(_) => "",
        };
        let advice = [cause, "choose inputs that the kernel is defined for"].join(" ");
        Some(Diagnostic::error(format!("all that it wrote to `{name}` is NaN; {}", advice.trim())))
    } else if nans > 0 {
        Some(Diagnostic::warning(format!("{nans} of the {len} elements of `{name}` are NaN, and cannot be checked")))
    } else {
        // One narrow integer in 256 is the poison by chance.
        let by_chance = !buffer.element.is_float() && buffer.element.size() < 4 && untouched < len.div_ceil(8);
        let message = format!("left {untouched} of the {len} elements of `{name}` unwritten; is its `len` right?");
        (untouched > 0 && !by_chance).then(|| Diagnostic::warning(message))
    }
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
fn steps(element: Element, spot: Spot) -> f64 {
    let sign = 1 << (8 * element.size() - 1);
    let place = |bits: u64| match (bits & sign != 0, i128::from(bits & !sign)) {
        (true, magnitude) if element.is_float() => -magnitude,
        (true, rest) if element.is_signed_integer() => rest - i128::from(sign),
        _ => bits.into(),
    };
    place(spot.got).abs_diff(place(spot.want)) as f64
}

fn errors(buffer: &Buffer, finding: &Finding, against: &str) -> OutputError {
    let element = buffer.element;
    let distance = |spot: Spot| match element.is_float() {
        true => (element.decode(spot.got) - element.decode(spot.want)).abs(),
        false => steps(element, spot),
    };
    let worst = |spot: Option<Spot>, error: &dyn Fn(Spot) -> f64| match spot {
        None => Worst { error: (finding.unwritten == 0).then_some(0.0), index: None },
        Some(spot) => Worst { error: distance(spot).is_finite().then(|| error(spot)), index: Some(spot.index) },
    };
    OutputError {
        name: buffer.name.clone(),
        against: against.into(),
        elements: buffer.len,
        wrong: finding.wrong,
        abs: worst(finding.worst_abs, &distance),
        rel: worst(finding.worst_rel, &|spot| distance(spot) / element.decode(spot.want).abs()),
        ulp: worst(finding.worst_ulp, &|spot| steps(element, spot)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bench::simulated::candidate;

    fn judged(finding: Finding, with_reference: bool) -> Outcome {
        let base = candidate("base", 100);
        judge("other", &base.plan, &[Finding::default(), finding], with_reference.then_some(&base))
    }

    #[test]
    fn errors_are_exact_at_their_worst_element() {
        let spot = Some(Spot { index: 7, got: (-2.5f32).to_bits().into(), want: (-2f32).to_bits().into() });
        let finding = Finding {
            wrong: 1,
            first_wrong: spot,
            worst_abs: spot,
            worst_rel: spot,
            worst_ulp: spot,
            ..Finding::default()
        };
        let outcome = judged(finding, true);
        assert_eq!(outcome.problem(), Some("`out` differs from base in 1 of 100 elements: [7] is -2.5, not -2.0"));
        let OutputError { abs, rel, ulp, .. } = outcome.outputs[0];
        assert_eq!([abs.error, rel.error, ulp.error], [0.5, 0.25, f64::from(1 << 21)].map(Some));
        assert_eq!((outcome.status, ulp.index), (Status::Wrong, Some(7)));
    }

    #[test]
    fn steps_cross_zero() {
        assert_eq!(steps(Element::F16, Spot { index: 0, got: 0x8001, want: 2 }), 3.0);
        assert_eq!(steps(Element::I8, Spot { index: 0, got: 0xff, want: 2 }), 3.0);
        assert_eq!(steps(Element::U8, Spot { index: 0, got: 0xff, want: 2 }), 253.0);
    }

    #[test]
    fn a_nan_never_passes_silently() {
        let some = judged(Finding { nans: 3, ..Finding::default() }, true);
        assert!(some.is_ok() && some.diagnostics[0].message.contains("3 of the 100 elements of `out` are NaN"));
        let all = judged(Finding { nans: 100, ..Finding::default() }, false);
        assert!(all.status == Status::Wrong && all.problem().unwrap().contains("fill = 0"));
    }
}
