//! `bench` and `launch`. Those that need a GPU need one of sm_90 or later, for clusters and tensor maps.

use std::sync::{PoisonError, RwLock};

use serde_json::Value;

use crate::harness::{Run, Sandbox};

/// Tests that judge times have the GPU to themselves.
pub static GPU: RwLock<()> = RwLock::new(());

pub fn without_gpu(sandbox: &Sandbox, line: &str) -> Run {
    Run::of(sandbox.command(line).env("CUDA_VISIBLE_DEVICES", ""))
}

#[track_caller]
pub fn bench(arguments: &str, status: i32) -> Value {
    let _shared = GPU.read().unwrap_or_else(PoisonError::into_inner);
    Sandbox::new().run(&format!("bench --json --time-limit 0.05 {arguments}")).exits(status).json()
}

#[track_caller]
pub fn bench_alone(arguments: &str) -> Value {
    let _alone = GPU.write().unwrap_or_else(PoisonError::into_inner);
    Sandbox::new().json(&format!("bench {arguments}"))
}

pub fn variant<'a>(json: &'a Value, name: &str) -> &'a Value {
    json["variants"].as_array().unwrap().iter().find(|variant| variant["name"] == name).unwrap()
}

/// Each variant has this status, and says this about it.
#[track_caller]
pub fn assert_fates(json: &Value, fates: &[(&str, &str, &str)]) {
    for (name, status, words) in fates {
        let variant = variant(json, name);
        assert_eq!(variant["status"], *status, "{variant:#}");
        assert!(variant["diagnostics"].to_string().contains(words), "no `{words}` in {variant:#}");
        assert_eq!(variant["time_us"].is_null(), *status != "ok", "{variant:#}");
    }
}

/// Each of these project files states the values that its kernel must write.
macro_rules! kinds {
    ($($kind:ident)*) => {
        const KINDS: &[&str] = &[$(stringify!($kind)),*];
        $(
            #[test]
            #[ignore = "needs a GPU"]
            fn $kind() {
                let json = bench(concat!("launch/", stringify!($kind), ".warpdial.toml"), 0);
                let (base, output) = (variant(&json, "base"), &json["variants"][0]["outputs"][0]);
                assert_eq!((&output["against"], &output["wrong"]), (&"expect".into(), &0.into()), "{base:#}");
                assert_eq!(base["diagnostics"], serde_json::json!([]));
            }
        )*
    };
}

kinds!(scalars structs fills files symbols in_place shared cooperative clusters tensor_maps triton group_totals);

#[test]
fn every_kind_of_launch_is_planned_before_the_gpu_is_missed() {
    let sandbox = Sandbox::new();
    for kind in KINDS {
        let json = without_gpu(&sandbox, &format!("bench --json launch/{kind}.warpdial.toml")).exits(3).json();
        assert!(json["diagnostics"][0]["message"].as_str().unwrap().starts_with("no GPU"), "{json:#}");
        assert_fates(&json, &[("base", "skipped", "")]);
    }
}

#[test]
fn the_checking_kernels_assemble() {
    let sandbox = Sandbox::new();
    sandbox.write("check.ptx", include_str!("../../assets/check/check.ptx"));
    let json = sandbox.json("build check.ptx --arch sm_75");
    let names: Vec<_> = json["kernels"].as_array().unwrap().iter().map(|kernel| &kernel["name"]).collect();
    assert_eq!(names, ["compare", "digest", "guards", "histogram", "nudge"]);
}

#[test]
fn a_mistake_in_the_launch_points_at_its_line_with_no_gpu() {
    let sandbox = Sandbox::new();
    sandbox.write("saxpy.warpdial.toml", sandbox.read("saxpy.warpdial.toml").replace("\"i32\"", "\"i64\""));
    for command in ["bench", "launch"] {
        without_gpu(&sandbox, &format!("{command} saxpy.cu")).exits(2).says("saxpy.warpdial.toml:15: error: `n` is");
    }
    without_gpu(&sandbox, "bench std_headers.cu").exits(2).says("warpdial init std_headers.cu");
    without_gpu(&sandbox, "bench nbody.cu --variant fats").exits(2).says("did you mean `fast`");
    without_gpu(&sandbox, "bench nbody.cu --graph --l2 cold").exits(2).says("cannot be cold");
}

#[test]
fn a_variant_over_a_limit_is_unlaunchable_with_no_gpu() {
    let json = without_gpu(&Sandbox::new(), "bench --json sgemm.cu -D TM=1 -D TN=1").exits(3).json();
    assert_fates(&json, &[("base", "unlaunchable", "4096 threads"), ("wide", "skipped", "")]);
}

#[test]
#[ignore = "needs a GPU"]
fn each_fault_is_named_and_the_run_goes_on() {
    let _alone = GPU.write().unwrap_or_else(PoisonError::into_inner);
    let json = Sandbox::new().run("bench --json faults.cu").exits(1).json();
    let fates = [
        ("base", "ok", ""),
        ("half-written", "wrong", "left 524288 of the 1048576 elements of `out` unwritten, from index 524288"),
        ("one-wrong", "wrong", "in 1 of 1048576 elements: [349525]"),
        ("traps", "failed", "trap"),
        ("past-the-end", "wrong", "past the end of `out`: 4 bytes from index 1048576"),
        ("too-slow", "timeout", "after 2 s"),
        ("right", "ok", ""),
    ];
    assert_fates(&json, &fates);
    let worst = &variant(&json, "one-wrong")["outputs"][0]["abs"];
    assert!((worst["error"].as_f64().unwrap() - 0.01).abs() < 1e-6 && worst["index"] == 349_525, "{worst}");
    assert_eq!(variant(&json, "right")["outputs"][0]["against"], "base");
}

#[test]
#[ignore = "needs a GPU"]
fn subtler_faults_are_caught_too() {
    let fates = [
        ("nan", "wrong", "[3] is NaN"),
        ("skips-an-integer", "wrong", "`whole` unwritten, from index 9"),
        ("writes-its-input", "wrong", "`in`, which is an input"),
        ("before-the-start", "wrong", "4 bytes before the start of `out`"),
        ("illegal-address", "failed", "illegal memory access"),
        ("does-not-compile", "failed", "error"),
        ("right", "ok", ""),
    ];
    assert_fates(&bench("launch/misbehaves.warpdial.toml", 1), &fates);
}

#[test]
#[ignore = "needs a GPU"]
fn a_base_that_writes_its_input_or_a_nan_is_warned_of() {
    let with_mode = |mode| bench(&format!("launch/misbehaves.warpdial.toml --variant right -D MODE={mode}"), 0);
    assert_fates(&with_mode(3), &[("base", "ok", "counts as `inout`"), ("right", "ok", "")]);
    assert_fates(&with_mode(1), &[("base", "ok", "1 of the 32 elements of `out` are NaN")]);
}

#[test]
#[ignore = "needs a GPU"]
fn each_float_type_is_compared_in_its_own_steps() {
    let json = bench("launch/narrow.warpdial.toml", 1);
    for (name, steps, wrong) in [("rounded", 1.0, 0), ("off", 8.0, 1)] {
        let outputs = variant(&json, name)["outputs"].as_array().unwrap();
        assert_eq!(outputs.len(), 5);
        for output in outputs {
            assert!(
                output["ulp"]["error"] == steps && output["rel"]["index"] == 5 && output["wrong"] == wrong,
                "{output}"
            );
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn what_the_device_cannot_hold_is_refused_with_its_limit() {
    let grid = bench("launch/cooperative.warpdial.toml -s param.blocks=100000", 1);
    assert_fates(&grid, &[("base", "unlaunchable", "it has 100000 blocks")]);
    let target = bench("saxpy.cu --gpu 0 --arch sm_75", 1);
    assert_fates(&target, &[("base", "unlaunchable", "the code is for sm_75")]);
    let memory = bench("softmax.cu -s param.rows=100000000", 1);
    assert_fates(&memory, &[("base", "unlaunchable", "need 4915.20 GB")]);
}

#[test]
#[ignore = "needs a GPU"]
fn the_examples_pass_the_default_tolerance() {
    let nbody = bench_alone("nbody.cu");
    let fast = variant(&nbody, "fast");
    assert!(fast["verdict"] == "faster" && fast["outputs"][0]["ulp"]["error"].as_f64() > Some(0.0), "{fast:#}");
    assert_eq!((&nbody["best"], &nbody["l2"]), (&"fast".into(), &"cold".into()));
    assert!(bench("sgemm.cu", 0)["variants"][1]["gflop_per_s"].as_f64() > Some(0.0));
    assert!(bench("softmax.cu --l2 hot", 0)["variants"][0]["gb_per_s"].as_f64() > Some(0.0));
}

#[test]
#[ignore = "needs a GPU"]
fn one_percent_is_slower_and_a_twin_is_not() {
    let longer = &bench_alone("one_percent.cu")["variants"][1];
    assert!(
        longer["verdict"] == "slower" && (longer["ratio"]["median"].as_f64().unwrap() - 1.01).abs() < 0.002,
        "{longer:#}"
    );
    let twin = &bench_alone("one_percent.cu --self-check")["variants"][1];
    assert!(twin["verdict"] == "same" && twin["same_as"].is_null(), "{twin:#}");
}

#[test]
#[ignore = "needs a GPU"]
fn a_graph_hides_the_cost_of_launching_and_energy_is_weighed() {
    let time =
        |flags| bench_alone(&format!("saxpy.cu -s param.n=1024 {flags}"))["variants"][0]["time_us"]["median"].as_f64();
    assert!(time("--graph") < time("--l2 hot"));
    let base = &bench_alone("sgemm.cu --variant base --energy")["variants"][0];
    let watts = base["energy_mj"].as_f64().unwrap() / base["time_us"]["median"].as_f64().unwrap() * 1e3;
    assert!((5.0..2000.0).contains(&watts), "{base:#}");
}

#[test]
#[ignore = "needs a GPU"]
fn launch_runs_one_variant_once() {
    let (sandbox, _shared) = (Sandbox::new(), GPU.read().unwrap_or_else(PoisonError::into_inner));
    sandbox.run("launch launch/in_place.warpdial.toml").ok().says("launched in_place");
    sandbox.run("launch launch/symbols.warpdial.toml").ok();
    sandbox.run("launch faults.cu --variant traps").exits(1).says("trap");
}
