//! Times, ratios and errors as text, and the table of a comparison.

use super::table::{Table, UNKNOWN, figure};
use crate::bench::stats::{Estimate, Verdict};
use crate::bench::{Comparison, OutputError, Status, VariantResult};
use crate::support::text::{percent, printable};

const HEADINGS: [&str; 11] =
    ["variant", ">time", "", "", "vs base", "ratio", ">bandwidth", ">arithmetic", ">energy", "error", ">samples"];

/// Rounds to three digits.
fn figures(value: f64) -> String {
    let decimals = match value {
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{value:.decimals$}")
}

/// Gives `value` in the largest of `units`, each a thousand times the last, that keeps it at 1 or more.
fn scaled(mut value: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while unit + 1 < units.len() && value >= 999.5 {
        value /= 1e3;
        unit += 1;
    }
    format!("{} {}", figures(value), units[unit])
}

/// Gives `564 µs`.
pub fn duration(microseconds: f64) -> String {
    scaled(microseconds, &["µs", "ms", "s"])
}

/// The two ends of an axis, with the digits that tell them apart and one unit: `556` and `570 µs`.
pub fn span(low_us: f64, high_us: f64) -> (String, String) {
    let (unit, scale) = match high_us {
        1e6.. => ("s", 1e6),
        1e3.. => ("ms", 1e3),
        _ => ("µs", 1.0),
    };
    let decimals = (1.0 - ((high_us - low_us) / scale).log10().floor()).clamp(0.0, 3.0) as usize;
    (format!("{:.decimals$}", low_us / scale), format!("{:.decimals$} {unit}", high_us / scale))
}

pub fn bandwidth(gb_per_s: f64) -> String {
    scaled(gb_per_s, &["GB/s", "TB/s"])
}

pub fn bytes(bytes: u64) -> String {
    if bytes < 1000 { format!("{bytes} B") } else { scaled(bytes as f64 / 1e3, &["kB", "MB", "GB", "TB"]) }
}

/// Gives `524k` or `16.8M`.
pub fn compact(count: u64) -> String {
    if count < 1000 { count.to_string() } else { scaled(count as f64 / 1e3, &["k", "M", "G", "T"]).replace(' ', "") }
}

pub fn flop_rate(gflop_per_s: f64) -> String {
    scaled(gflop_per_s, &["GFLOP/s", "TFLOP/s", "PFLOP/s"])
}

pub fn energy(millijoules: f64) -> String {
    scaled(millijoules * 1e3, &["µJ", "mJ", "J"])
}

/// Gives `2.47× faster`, `1.0% slower`, `same` or `unclear`.
pub fn change(ratio: f64, verdict: Verdict) -> String {
    let factor = ratio.max(1.0 / ratio);
    match verdict {
        Verdict::Same | Verdict::Unclear => verdict.to_string(),
        _ if factor < 1.1 => format!("{:.1}% {verdict}", (factor - 1.0) * 100.0),
        _ => format!("{}× {verdict}", figures(factor)),
    }
}

/// For a "vs base" column: the change, or why there is none.
pub fn versus_base(result: &VariantResult) -> String {
    match result.ratio.zip(result.verdict) {
        Some((ratio, verdict)) => change(ratio.median, verdict),
        None if result.is_ok() => "not ranked".into(),
        None => result.status.to_string(),
    }
}

/// Gives `means little: 0.4% written`, to stand beside the time of a launch that left nearly all its output as it was.
pub fn doubt(result: &VariantResult) -> Option<String> {
    if !result.wrote_little() {
        return None;
    }
    let percent = 100.0 * result.written?;
    let share = if percent < 0.1 { "under 0.1%".into() } else { format!("{percent:.1}%") };
    Some(format!("means little: {share} written"))
}

/// Gives `±0.3%`, or nothing for a single sample.
pub fn spread(result: &VariantResult) -> String {
    match result.time_us.and_then(Estimate::spread) {
        Some(spread) if result.samples != 1 => format!("±{}", percent(spread)),
        _ => String::new(),
    }
}

/// Gives `1.010 (1.009–1.011)`.
pub fn interval(ratio: Estimate) -> String {
    let bounds = ratio.bounds().map_or("too few samples".into(), |(low, high)| format!("{low:.3}–{high:.3}"));
    format!("{:.3} ({bounds})", ratio.median)
}

/// The worst relative error of any output: `exact`, `2.1e-4`, or nothing where none was compared or the fault lies elsewhere.
pub fn error(result: &VariantResult) -> Option<String> {
    let output = result.worst_output()?;
    Some(match (output.abs.error, output.rel.error) {
        (Some(0.0), _) if result.status == Status::Wrong => return None,
        (Some(0.0), _) => "exact".into(),
        (Some(abs), Some(0.0)) => format!("{abs:.1e} abs"),
        (_, Some(rel)) => format!("{rel:.1e}"),
        (None, _) if output.abs.index.is_none() => "unwritten".into(),
        _ => "not finite".into(),
    })
}

/// A sentence for each output that is not exact, with its worst absolute, relative and ULP errors and their indices.
pub fn error_details(result: &VariantResult) -> impl Iterator<Item = String> {
    result.outputs.iter().filter_map(error_detail)
}

fn error_detail(output: &OutputError) -> Option<String> {
    let mut parts = Vec::new();
    for (worst, kind) in [(output.abs, "absolute"), (output.rel, "relative")] {
        if let (Some(error), Some(index)) = (worst.error, worst.index) {
            parts.push(format!("{error:.1e} {kind} at [{index}]"));
        }
    }
    if let (Some(steps), Some(index)) = (output.ulp.error, output.ulp.index) {
        let steps = if steps < 1e6 { steps.to_string() } else { format!("{steps:.1e}") };
        parts.push(format!("{steps} ULP at [{index}]"));
    }
    if parts.is_empty() {
        return None;
    }
    Some(format!("`{}` is off by at most {}", output.name, parts.join(", ")))
}

/// Gives `H100 80GB HBM3 · 1980 MHz · cold L2 · copies 2.95 TB/s`.
pub fn setting(comparison: &Comparison) -> String {
    let mut parts = vec![comparison.gpu.short_name().to_owned()];
    parts.extend(comparison.conditions.clock());
    parts.push(comparison.mode.to_string());
    if let Some(rate) = comparison.copy_gb_per_s {
        parts.push(format!("copies {}", bandwidth(rate)));
    }
    parts.join(" · ")
}

/// The table of a comparison, without the columns that are empty for every variant.
pub fn text(comparison: &Comparison) -> String {
    let results = &comparison.outcomes;
    let rows: Vec<_> = results.iter().enumerate().map(|(index, result)| cells(result, index == 0)).collect();
    let used: Vec<_> = (0..HEADINGS.len()).filter(|&column| rows.iter().any(|row| row[column].is_some())).collect();
    let mut table = Table::new(used.iter().map(|&column| HEADINGS[column]));
    for row in &rows {
        table.push(used.iter().map(|&column| row[column].clone().unwrap_or_default()));
    }
    let mut text = format!("{}\n{}", setting(comparison), table.text());
    for result in results {
        for detail in error_details(result) {
            text += &format!("{}: {}\n", printable(&result.name), printable(&detail));
        }
    }
    if results.len() > 1 {
        text += &format!("best: {}\n", printable(comparison.best.as_deref().unwrap_or(UNKNOWN)));
    }
    text
}

/// One variant's cells, in the order of [`HEADINGS`].
fn cells(result: &VariantResult, is_first: bool) -> [Option<String>; HEADINGS.len()] {
    let is_base = is_first && result.is_ok();
    let ratio = match &result.same_as {
        Some(other) if result.is_ok() => Some(format!("the code of {other}")),
        _ if is_base => None,
        _ => result.ratio.map(interval),
    };
    let samples = match (result.samples, result.disturbed) {
        (0, _) => None,
        (all, 0) => Some(all.to_string()),
        (all, disturbed) => Some(format!("{all} ({disturbed} disturbed)")),
    };
    [
        Some(result.name.clone()),
        Some(figure(result.time_us.map(|time| duration(time.median)))),
        Some(spread(result)),
        doubt(result),
        if is_base { None } else { Some(versus_base(result)) },
        ratio,
        result.gb_per_s.map(bandwidth),
        result.gflop_per_s.map(flop_rate),
        result.energy_mj.map(energy),
        error(result),
        samples,
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_have_three_digits_in_the_unit_that_fits() {
        let times = [0.6, 9.996, 564.4, 999.6, 1280.0, 2.5e9].map(duration);
        assert_eq!(times, ["0.60 µs", "10.0 µs", "564 µs", "1.00 ms", "1.28 ms", "2500 s"]);
        assert_eq!([change(0.405, Verdict::Faster), change(1.01, Verdict::Slower)], ["2.47× faster", "1.0% slower"]);
    }

    #[test]
    fn one_sample_has_no_spread() {
        let of = |samples| spread(&VariantResult { time_us: Some(Estimate::ONE), samples, ..Default::default() });
        assert_eq!([of(1), of(30)], ["", "±0.0%"]);
    }
}
