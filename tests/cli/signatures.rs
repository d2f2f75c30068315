//! Variants with another kernel, source or launch, whose outputs are matched by their arguments' names.

use std::sync::PoisonError;

use serde_json::{Value, json};

use crate::bench::{GPU, assert_fates, bench, bench_alone, variant, without_gpu};
use crate::harness::Sandbox;

const MIXED: &str = "signatures/mixed.warpdial.toml";

#[track_caller]
fn assert_checked_and_ranked(variant: &Value) {
    let output = &variant["outputs"][0];
    assert_eq!(variant["status"], "ok", "{variant:#}");
    assert_eq!([&output["name"], &output["against"], &output["wrong"]], [&json!("out"), &json!("base"), &json!(0)]);
    assert!(variant["ratio"]["median"].is_f64() && variant["same_as"].is_null(), "{variant:#}");
}

#[test]
fn each_variant_is_planned_with_its_own_kernel_and_launch() {
    let json = without_gpu(&Sandbox::new(), &format!("bench --json {MIXED}")).exits(3).json();
    for (name, kernel) in [("base", "direct"), ("half-grid", "direct"), ("rows", "by_rows"), ("copy", "copy")] {
        assert_fates(&json, &[(name, "skipped", "")]);
        assert_eq!(variant(&json, name)["kernel"]["name"], kernel);
    }
}

#[test]
fn a_kernel_that_does_not_fit_the_base_s_arguments_is_unlaunchable() {
    let sandbox = Sandbox::new();
    sandbox.write(MIXED, sandbox.read(MIXED) + "\n[variants.misfit]\nsource = 'rows.cu'\nkernel = 'by_rows'\n");
    let json = without_gpu(&sandbox, &format!("bench --json {MIXED} --variant misfit")).exits(3).json();
    assert_fates(&json, &[("misfit", "unlaunchable", "`by_rows` takes 4 arguments")]);
}

#[test]
#[ignore = "needs a GPU"]
fn three_kernels_of_one_file_are_checked_side_by_side() {
    let json = bench_alone("transpose.warpdial.toml");
    let kernels: Vec<_> = json["variants"].as_array().unwrap().iter().map(|each| &each["kernel"]["name"]).collect();
    assert_eq!(kernels, ["direct", "tiled", "padded"]);
    assert_checked_and_ranked(variant(&json, "tiled"));
    assert_checked_and_ranked(variant(&json, "padded"));
    assert_eq!(json["best"], "padded");
}

#[test]
#[ignore = "needs a GPU"]
fn a_kernel_of_another_file_and_signature_is_checked_against_the_base() {
    let json = bench(MIXED, 1);
    assert_checked_and_ranked(variant(&json, "rows"));
    let fates = [
        ("copy", "wrong", "`out` differs from base"),
        ("half-grid", "wrong", "left 524288 of the 1048576 elements of `out` unwritten"),
        ("other-output", "ok", "not ranked or checked against base"),
    ];
    assert_fates(&json, &fates);
    let unmatched = variant(&json, "other-output");
    assert_eq!((&unmatched["ratio"], &unmatched["outputs"]), (&Value::Null, &json!([])));
}

#[test]
#[ignore = "needs a GPU"]
fn launch_takes_the_variant_s_own_kernel_and_block() {
    let _shared = GPU.read().unwrap_or_else(PoisonError::into_inner);
    let json = Sandbox::new().json(&format!("launch {MIXED} --variant rows"));
    assert_eq!((&json["symbol"], &json["block"]), (&json!("by_rows"), &json!([32, 8, 1])));
}
