//! What `warpdial bench` prints.

use serde_json::{Value, json};

use super::{kernels, timing};
use crate::bench::stats::Verdict;
use crate::bench::{Comparison, Mode, VariantResult};
use crate::engine::Workspace;
use crate::engine::benchmark::Benchmark;
use crate::engine::measure::PreparedVariant;
use crate::support::text::printable;

const VERDICTS: [Verdict; 4] = [Verdict::Faster, Verdict::Slower, Verdict::Same, Verdict::Unclear];

/// The table of one run, and where there were several, how often each verdict came.
pub fn text(benchmark: &Benchmark) -> String {
    let Some(shown) = benchmark.shown() else { return String::new() };
    let mut text = timing::text(shown);
    let runs = benchmark.runs.len();
    if runs > 1 {
        for (index, prepared) in benchmark.variants.iter().enumerate().skip(1) {
            let counts = VERDICTS.map(|verdict| format!("{} {verdict}", benchmark.count(index, verdict)));
            text += &format!("{} in {runs} runs: {}\n", printable(&prepared.variant.name), counts.join(", "));
        }
    }
    text
}

pub fn json(workspace: &Workspace, benchmark: &Benchmark) -> Value {
    let mut object = match benchmark.shown() {
        Some(shown) => comparison_json(shown),
        None => json!({ "best": null }),
    };
    let variants = benchmark.variants.iter().zip(benchmark.results());
    object["variants"] = variants.map(|(prepared, result)| variant_json(workspace, prepared, &result)).collect();
    if benchmark.runs.len() > 1 {
        object["runs"] = benchmark.runs.iter().map(run_json).collect();
    }
    object
}

fn comparison_json(comparison: &Comparison) -> Value {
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

fn variant_json(workspace: &Workspace, prepared: &PreparedVariant, result: &VariantResult) -> Value {
    let compiled = prepared.compiled.as_ref();
    let mut object = json!(result);
    object["settings"] = json!(prepared.variant.settings);
    object["kernel"] = Value::Null;
    if let Some(compiled) = compiled
        && let Ok(kernel) = compiled.kernel()
    {
        object["kernel"] = kernels::json(workspace, compiled, kernel);
    }
    object["front_end"] = json!(compiled.map(|compiled| compiled.build.front_end));
    object["arch"] = json!(compiled.map(|compiled| compiled.build.arch));
    object
}

fn run_json(run: &Comparison) -> Value {
    let mut variants = Vec::new();
    for VariantResult { name, status, verdict, time_us, ratio, .. } in &run.outcomes {
        variants
            .push(json!({ "name": name, "status": status, "verdict": verdict, "time_us": time_us, "ratio": ratio }));
    }
    json!({ "sampling_s": run.sampling_s, "variants": variants })
}
