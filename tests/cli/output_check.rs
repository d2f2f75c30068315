//! The output check on a GPU: ordinary data does not fool it, and honest variants pass.

use std::collections::BTreeMap;
use std::sync::PoisonError;

use serde_json::Value;

use crate::bench::{GPU, assert_fates, bench, variant};
use crate::harness::Sandbox;

/// These are in the order of the enums in launch/outputs.cu.
const SHAPES: [&str; 17] = [
    "sums",
    "masked",
    "added-mask",
    "infinite-mask",
    "one-score-a-row",
    "sentinel",
    "padded",
    "sparse",
    "relu",
    "gelu",
    "two-sizes",
    "many-orders",
    "softmax",
    "row-scales",
    "column-scales",
    "centred",
    "sine",
];
const HONEST: [&str; 4] = ["base", "reordered", "in-double", "fast-math"];
const PLANTED: [&str; 7] = ["zeroed", "small-zeroed", "scaled", "term-dropped", "one-zeroed", "one-off", "one-nan"];
const LENGTHS: [usize; 3] = [1 << 15, 1 << 17, 1 << 19];

/// Each shape has a length of its own, which makes it a problem with its own reference. `error` is the planted one.
fn family(cxx_type: &str, decades: u32, error: f64, seed: usize) -> String {
    let mut text = format!("source = 'launch/outputs.cu'\nkernel = 'outputs<{cxx_type}>'\n");
    text += "[base]\nparam = { shape = 0, route = 0 }\n";
    for (shape, shape_name) in SHAPES.iter().enumerate() {
        for (route, route_name) in HONEST.iter().chain(&PLANTED).enumerate() {
            text += &format!("[variants.{shape_name}_{route_name}]\nparam = {{ shape = {shape}, route = {route} }}\n");
        }
    }
    let n = format!("({} + shape)", LENGTHS[seed]);
    text + &format!(
        "[launch]\nseed = {seed}\ngrid = 'ceil_div({n}, 256)'\nblock = 256\nargs = [
           {{ name = 'y', type = '{cxx_type}', len = '{n}', role = 'out' }},
           {{ name = 'x', type = '{cxx_type}', len = '32 * {n}' }},
           {{ name = 'w', type = '{cxx_type}', len = '32 * {n}' }},
           {{ name = 'n', type = 'i32', value = '{n}' }},
           {{ name = 'shape', type = 'i32', value = 'shape' }},
           {{ name = 'route', type = 'i32', value = 'route' }},
           {{ name = 'victim', type = 'i32', value = '{n} / (3 + shape)' }},
           {{ name = 'decades', type = 'f32', value = {decades} }},
           {{ name = 'error', type = 'f32', value = {error} }},
         ]"
    )
}

/// How many variants of one kind there were, and the names of those that got the wrong status.
#[derive(Default)]
struct Tally {
    count: usize,
    misjudged: Vec<String>,
}

fn tally(json: &Value, run: &str, tallies: &mut BTreeMap<&str, Tally>) {
    for shape in SHAPES {
        for route in HONEST[1..].iter().chain(&PLANTED) {
            let result = variant(json, &format!("{shape}_{route}"));
            let (kind, status) = if HONEST.contains(route) { ("honest", "ok") } else { ("planted", "wrong") };
            // A planted error may change no element, as when there is no small one to zero.
            if kind == "planted" && result["outputs"][0]["abs"]["error"] == 0.0 {
                continue;
            }
            let tally = tallies.entry(kind).or_default();
            tally.count += 1;
            if result["status"] != status {
                tally.misjudged.push(format!("{run} {shape} {route}: {} {}", result["outputs"], result["diagnostics"]));
            }
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn planted_errors_are_caught_and_honest_variants_pass_whatever_the_output_s_shape() {
    let (sandbox, _shared) = (Sandbox::new(), GPU.read().unwrap_or_else(PoisonError::into_inner));
    let mut tallies = BTreeMap::new();
    // Each planted error is ten times the type's default tolerance.
    for (cxx_type, decades, error) in [("float", 12, 1e-3), ("__half", 3, 0.04), ("__nv_bfloat16", 12, 0.2)] {
        for seed in 0..LENGTHS.len() {
            sandbox.write("family.warpdial.toml", family(cxx_type, decades, error, seed));
            let json = sandbox.run("bench family.warpdial.toml --json --time-limit 0.01").exits(1).json();
            tally(&json, &format!("{cxx_type} {seed}"), &mut tallies);
        }
    }
    for (kind, Tally { count, misjudged }) in &tallies {
        println!("{kind}: {} of {count} misjudged\n{}", misjudged.len(), misjudged.join("\n"));
    }
    let (honest, planted) = (&tallies["honest"], &tallies["planted"]);
    assert!(honest.count > 400 && honest.misjudged.is_empty());
    // An exponential can be so ill-conditioned that the planted error is within what its inputs allow. A note says so.
    assert!(planted.count > 1000 && planted.misjudged.len() <= 2);
    assert!(planted.misjudged.iter().all(|miss| miss.contains("softmax one-off") && miss.contains("ill-conditioned")));
}

#[test]
#[ignore = "needs a GPU"]
fn a_mask_excuses_nothing_among_the_scores() {
    for mask in ["-D INF=0", "-D INF=1"] {
        let json = bench(&format!("launch/masked.cu {mask}"), 1);
        let fates =
            [("zeroed", "wrong", "differs from base"), ("one-nan", "wrong", "[4096] is NaN"), ("added", "ok", "")];
        assert_fates(&json, &fates);
        assert_ne!(json["best"], "zeroed");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn the_table_says_that_a_launch_wrote_little_and_one_that_wrote_nothing_is_not_timed() {
    let (sandbox, _shared) = (Sandbox::new(), GPU.read().unwrap_or_else(PoisonError::into_inner));
    let project = sandbox.read("launch/masked.warpdial.toml");
    let with = |old, new| sandbox.write("launch/masked.warpdial.toml", project.replace(old, new));

    with("\"n / 256\"", "16");
    let table = sandbox.run("bench launch/masked.cu --variant added --time-limit 0.05").ok().out();
    assert_eq!(table.matches("means little: 0.4% written").count(), 2, "{table}");
    let summary = sandbox.run("tune launch/masked.cu --vary define.MODE=0,3").ok().out();
    assert!(summary.contains("means little: 0.4% written"), "{summary}");

    with("value = \"n\"", "value = 0");
    let json = sandbox.run("bench launch/masked.cu --json").exits(1).json();
    assert_fates(&json, &[("base", "wrong", "wrote nothing to `y`"), ("added", "wrong", "wrote nothing")]);
    assert!(json["best"].is_null());
}
