//! The fields that `warpdial profile --json` adds to each variant of `bench`.

use serde_json::{Map, Value, json};

use super::{own_part_name, part_name, spill_cause};
use crate::analysis::profile::breakdown::{self, By, Part};
use crate::analysis::profile::{Counts, Pc, program_counters};
use crate::asm::listing::Place;
use crate::engine::profile::{Advice, Profiles, VariantProfile};
use crate::options::Settings;

const FIELDS: [&str; 11] = [
    "stall_samples",
    "sampled_launches",
    "idle_share",
    "stalls",
    "traffic",
    "findings",
    "loops",
    "lines",
    "difference",
    "instructions",
    "counts",
];

/// Each field is `null` for a variant that has no profile.
pub fn of_variant(profiles: Option<&Profiles>, index: usize) -> Map<String, Value> {
    let mut fields: Map<_, _> = FIELDS.iter().map(|&field| (field.into(), Value::Null)).collect();
    let Some(profiles) = profiles else { return fields };
    let Some(variant) = &profiles.variants[index] else { return fields };
    let profile = &variant.profile;
    fields["stall_samples"] = json!(profile.samples);
    fields["sampled_launches"] = json!(profile.launches);
    fields["idle_share"] = json!((profile.samples > 0).then_some(profile.idle_share));
    fields["stalls"] = profile.stalls().into_iter().collect();
    fields["traffic"] = traffic(profiles, variant);
    if let Some(advice) = &variant.advice {
        fields["findings"] = advice.iter().map(|advice| finding(variant, advice)).collect();
    }
    if profile.counts.is_some() {
        fields["counts"] = with_counts(json!({}), profile.counts);
    }
    fields["loops"] = parts(variant, By::Loop);
    fields["lines"] = parts(variant, By::Line);
    fields["difference"] = difference(profiles, index);
    let instructions = program_counters(&variant.code).into_iter();
    fields["instructions"] = instructions.map(|(line, pc)| instruction(variant, line, pc)).collect();
    fields
}

fn traffic(profiles: &Profiles, variant: &VariantProfile) -> Value {
    let Some(traffic) = variant.traffic else { return Value::Null };
    let rate = traffic.ideal_rate(variant.time_us);
    json!({
        "bytes": traffic.bytes,
        "ideal_bytes": traffic.ideal_bytes,
        "local_bytes": traffic.local_bytes,
        "uncounted": traffic.uncounted,
        "gb_per_s": rate,
        "share_of_copy_rate": rate.zip(profiles.comparison.copy_gb_per_s).map(|(own, copy)| own / copy),
    })
}

fn finding(variant: &VariantProfile, Advice { finding, cause, lever }: &Advice) -> Value {
    let cause = cause.as_ref().map(spill_cause);
    let words = [Some(finding.evidence.as_str()), cause.as_deref(), Some(finding.kind.cure())];
    let object = json!({
        "code": finding.kind.code(),
        "share": finding.share,
        "message": words.into_iter().flatten().collect::<Vec<_>>().join(" "),
        "address": variant.code.lines()[finding.instruction].address,
        "lever": lever.as_ref().map(|lever| Settings::from_iter([lever.clone()])),
    });
    with_place(object, finding.place.as_ref())
}

fn parts(variant: &VariantProfile, by: By) -> Value {
    let mut parts = Vec::new();
    for (part, lines) in breakdown::lines_by_part(&variant.code, by) {
        let (share, counts) = (variant.profile.caused_share(&lines), variant.profile.counts_of(&lines));
        parts.push((
            share,
            with_counts(with_part(json!({ "name": own_part_name(&part), "share": share }), &part), counts),
        ));
    }
    parts.sort_by(|a, b| b.0.total_cmp(&a.0));
    parts.into_iter().map(|(_, object)| object).collect()
}

fn difference(profiles: &Profiles, index: usize) -> Value {
    let Some([base, own]) = profiles.comparable(index) else { return Value::Null };
    let mut object = json!({ "total_us": own.time_us - base.time_us });
    for (field, by) in ["loops", "lines", "stalls"].into_iter().zip(By::ALL) {
        let mut rows = Vec::new();
        for time in breakdown::times(&[base.timed(), own.timed()], by) {
            let [base_us, own_us] = time.time_us;
            let row = json!({ "name": part_name(&time.part), "base_us": base_us, "time_us": own_us, "difference_us": time.difference_us() });
            rows.push(with_part(row, &time.part));
        }
        object[field] = rows.into();
    }
    object
}

fn instruction(variant: &VariantProfile, line: usize, Pc { function, address }: Pc) -> Value {
    let (own, lines) = (&variant.profile.lines[line], variant.code.lines());
    let object = json!({
        "function": function,
        "address": address,
        "text": lines[line].text,
        "samples": own.samples(),
        "stalls": own.stalls,
        "caused_samples": own.caused_samples(),
        "waits_for": own.waits_for.and_then(|cause| lines[cause].address),
    });
    with_counts(with_place(object, variant.code.listing.place(line)), own.counts)
}

fn with_part(object: Value, part: &Part) -> Value {
    if matches!(part, Part::Reason(_)) { object } else { with_place(object, part.place()) }
}

fn with_place(mut object: Value, place: Option<&Place>) -> Value {
    object["file"] = json!(place.map(|place| &place.file));
    object["line"] = json!(place.map(|place| place.line));
    object
}

/// Each count is `null` if the launch was not counted.
fn with_counts(mut object: Value, counts: Option<Counts>) -> Value {
    if let Value::Object(fields) = json!(counts.unwrap_or_default()) {
        for (name, count) in fields {
            object[name] = if counts.is_some() { count } else { Value::Null };
        }
    }
    object["active_threads"] = json!(counts.and_then(|counts| counts.active_threads()));
    object
}
