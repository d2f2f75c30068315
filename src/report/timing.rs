//! Timings as text and as JSON.

use serde_json::{Value, json};

use super::table::{Table, UNKNOWN, figure};
use crate::bench::stats::{Estimate, Verdict};
use crate::bench::{Comparison, Mode, VariantResult};
use crate::support::diagnostic::Diagnostic;
use crate::support::text;

/// To three figures.
fn figures(value: f64) -> String {
    let decimals = [99.95, 9.995].iter().filter(|&&step| value < step).count();
    format!("{value:.decimals$}")
}

/// `value` in the largest of `units`, each a thousand times the last, that keeps it at 1 or more.
fn scaled(value: f64, units: &[&str]) -> String {
    let step = (1..units.len()).take_while(|&step| value >= 0.9995 * 1e3f64.powi(step as i32)).count();
    format!("{} {}", figures(value / 1e3f64.powi(step as i32)), units[step])
}

/// `564 µs`.
pub fn duration(microseconds: f64) -> String {
    scaled(microseconds, &["µs", "ms", "s"])
}

/// The two ends of an axis, with the digits that tell them apart and one unit: `556` and `570 µs`.
pub fn span(low_us: f64, high_us: f64) -> (String, String) {
    let (unit, scale) =
        [("s", 1e6), ("ms", 1e3)].into_iter().find(|(_, scale)| high_us >= *scale).unwrap_or(("µs", 1.0));
    let decimals = (1.0 - ((high_us - low_us) / scale).log10().floor()).clamp(0.0, 3.0) as usize;
    (format!("{:.decimals$}", low_us / scale), format!("{:.decimals$} {unit}", high_us / scale))
}

pub fn bandwidth(gb_per_s: f64) -> String {
    scaled(gb_per_s, &["GB/s", "TB/s"])
}

pub fn flop_rate(gflop_per_s: f64) -> String {
    scaled(gflop_per_s, &["GFLOP/s", "TFLOP/s", "PFLOP/s"])
}

pub fn energy(millijoules: f64) -> String {
    scaled(millijoules * 1e3, &["µJ", "mJ", "J"])
}

/// `2.47× faster`, `1.0% slower`, `same` or `unclear`.
pub fn change(ratio: f64, verdict: Verdict) -> String {
    let factor = ratio.max(1.0 / ratio);
    match verdict {
        Verdict::Same | Verdict::Unclear => verdict.to_string(),
        _ if factor < 1.1 => format!("{:.1}% {verdict}", (factor - 1.0) * 100.0),
        _ => format!("{}× {verdict}", figures(factor)),
    }
}

/// For a "vs base" column: the change, or why there is none.
pub fn versus_base(outcome: &VariantResult) -> String {
    match outcome.ratio.zip(outcome.verdict) {
        Some((ratio, verdict)) => change(ratio.median, verdict),
        None if outcome.is_ok() => "not ranked".into(),
        None => outcome.status.to_string(),
    }
}

/// `±0.3%`.
pub fn spread(estimate: Estimate) -> String {
    let percent = |spread: f64| format!("±{:.*}%", usize::from(spread < 0.0995), spread * 100.0);
    estimate.spread().map(percent).unwrap_or_default()
}

/// `1.010 (1.009–1.011)`.
pub fn interval(ratio: Estimate) -> String {
    let bounds = ratio.bounds().map_or("too few samples".into(), |(low, high)| format!("{low:.3}–{high:.3}"));
    format!("{:.3} ({bounds})", ratio.median)
}

/// The worst relative error of any output: `exact`, `2.1e-4`, or nothing where none was compared.
pub fn error(outcome: &VariantResult) -> Option<String> {
    let output = outcome.worst_output()?;
    Some(match (output.abs.error, output.rel.error) {
        (Some(0.0), _) => "exact".into(),
        (Some(abs), Some(0.0)) => format!("{abs:.1e} abs"),
        (_, Some(rel)) => format!("{rel:.1e}"),
        (None, _) if output.abs.index.is_none() => "unwritten".into(),
        _ => "not finite".into(),
    })
}

/// `pull: worst 3.1e-2 at [7], 2.0e-4 relative at [12], 1830 ULP at [12]`, for each output that is not exact.
pub fn error_details(outcome: &VariantResult) -> impl Iterator<Item = String> {
    outcome.outputs.iter().filter_map(|output| {
        let kinds = [(output.abs, "absolute"), (output.rel, "relative"), (output.ulp, "ULP")];
        let parts = kinds.into_iter().filter_map(|(worst, kind)| {
            let (error, index) = worst.error.zip(worst.index)?;
            let error = if kind == "ULP" && error < 1e6 { error.to_string() } else { format!("{error:.1e}") };
            Some(format!("{error} {kind} at [{index}]"))
        });
        let parts = parts.collect::<Vec<_>>().join(", ");
        (!parts.is_empty()).then(|| format!("`{}` is off by at most {parts}", output.name))
    })
}

/// `H100 80GB HBM3 · 1980 MHz · cold L2 · copies 2.95 TB/s`.
pub fn setting(comparison: &Comparison) -> String {
    let parts = [
        Some(comparison.gpu.short_name().into()),
        comparison.conditions.clock(),
        Some(comparison.mode.to_string()),
        comparison.copy_gb_per_s.map(|rate| format!("copies {}", bandwidth(rate))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}

/// What each variant has to say, with its name in front.
pub fn diagnostics(outcomes: &[VariantResult]) -> impl Iterator<Item = Diagnostic> {
    outcomes.iter().flat_map(|outcome| {
        let named = |d: &Diagnostic| Diagnostic { message: format!("{}: {}", outcome.name, d.message), ..d.clone() };
        outcome.diagnostics.iter().map(named)
    })
}

/// All but the variants.
pub fn json(comparison: &Comparison) -> Value {
    json!({
        "best": comparison.best,
        "l2": if comparison.mode == Mode::Cold { "cold" } else { "hot" },
        "graph": comparison.mode == Mode::Graph,
        "margin": comparison.margin,
        "sampling_s": comparison.sampling_s,
        "gpu": comparison.gpu,
        "conditions": comparison.conditions,
        "copy_gb_per_s": comparison.copy_gb_per_s,
    })
}

pub fn text(comparison: &Comparison) -> String {
    type Cell<'a> = &'a dyn Fn(&VariantResult) -> Option<String>;
    let outcomes = &comparison.outcomes;
    let is_base = |outcome: &VariantResult| outcome.is_ok() && outcome.name == outcomes[0].name;
    let ratio = |outcome: &VariantResult| match &outcome.same_as {
        Some(other) if outcome.is_ok() => Some(format!("the code of {other}")),
        _ => outcome.ratio.filter(|_| !is_base(outcome)).map(interval),
    };
    let samples = |outcome: &VariantResult| match (outcome.samples, outcome.disturbed) {
        (0, _) => None,
        (all, 0) => Some(all.to_string()),
        (all, disturbed) => Some(format!("{all} ({disturbed} disturbed)")),
    };
    let columns: [(&str, Cell); 10] = [
        ("variant", &|o| Some(o.name.clone())),
        (">time", &|o| Some(figure(o.time_us.map(|time| duration(time.median))))),
        ("", &|o| o.time_us.map(spread)),
        ("vs base", &|o| (!is_base(o)).then(|| versus_base(o))),
        ("ratio", &ratio),
        (">bandwidth", &|o| o.gb_per_s.map(bandwidth)),
        (">arithmetic", &|o| o.gflop_per_s.map(flop_rate)),
        (">energy", &|o| o.energy_mj.map(energy)),
        ("error", &error),
        (">samples", &samples),
    ];
    let used: Vec<_> = columns.iter().filter(|(_, cell)| outcomes.iter().any(|o| cell(o).is_some())).collect();
    let mut table = Table::new(used.iter().map(|(heading, _)| heading));
    outcomes.iter().for_each(|outcome| table.push(used.iter().map(|(_, cell)| cell(outcome).unwrap_or_default())));
    let details = outcomes.iter().flat_map(|o| error_details(o).map(|detail| format!("{}: {detail}", o.name)));
    let best = (outcomes.len() > 1).then(|| format!("best: {}", comparison.best.as_deref().unwrap_or(UNKNOWN)));
    let footer: String = details.chain(best).map(|line| (text::printable(&line) + "\n").into_owned()).collect();
    format!("{}\n{}{footer}", setting(comparison), table.text())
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
}
