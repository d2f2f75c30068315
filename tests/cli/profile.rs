//! `profile`. What it concludes from a profile is tested without a GPU too, in `engine::profile`.

use std::sync::PoisonError;

use serde_json::{Value, json};

use crate::bench::{GPU, variant, without_gpu};
use crate::harness::{Run, Sandbox};

/// Only one process at a time can have the GPU's counters.
#[track_caller]
pub fn profile(sandbox: &Sandbox, arguments: &str, status: i32) -> Value {
    let _alone = GPU.write().unwrap_or_else(PoisonError::into_inner);
    sandbox.run(&format!("profile --json {arguments}")).exits(status).json()
}

fn codes(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().filter_map(|item| item["code"].as_str()).collect()
}

#[test]
fn without_a_gpu_it_says_so_and_every_figure_is_unknown() {
    let json = without_gpu(&Sandbox::new(), "profile --json transpose.cu --variant tiled").exits(3).json();
    assert!(json["diagnostics"][0]["message"].as_str().unwrap().starts_with("no GPU"));
    assert_eq!(json["variants"].as_array().unwrap().len(), 2);
    let tiled = variant(&json, "tiled").as_object().unwrap();
    for field in ["stalls", "findings", "instructions", "traffic", "difference"] {
        assert_eq!(tiled[field], Value::Null);
    }
}

#[test]
fn it_needs_a_launch_and_a_variant_that_exists() {
    let sandbox = Sandbox::new();
    sandbox.run("profile cap_ignored.cu").exits(2).says("warpdial init");
    sandbox.run("profile transpose.cu --variant tild").exits(2).says("tiled");
}

#[test]
#[ignore = "needs a GPU"]
fn the_transposes_have_their_known_counts_and_findings() {
    let json = profile(&Sandbox::new(), "transpose.cu", 0);
    for (name, opcode, counts, findings) in [
        ("base", "STG", [16_777_216, 2_097_152, 0, 0], vec!["uncoalesced"]),
        ("tiled", "LDS", [0, 0, 16_777_216, 524_288], vec!["bank-conflict"]),
        ("padded", "LDS", [0, 0, 524_288, 524_288], vec![]),
    ] {
        let variant = variant(&json, name);
        let instructions = variant["instructions"].as_array().unwrap();
        let own = instructions.iter().find(|own| own["text"].as_str().unwrap().starts_with(opcode)).unwrap();
        let measured = ["sectors", "ideal_sectors", "wavefronts", "ideal_wavefronts"].map(|field| &own[field]);
        assert_eq!((json!(measured), &own["executed"]), (json!(counts), &json!(524_288)), "{name}");
        assert_eq!(codes(&variant["findings"]), findings, "{name}");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn the_levers_that_findings_offer_make_these_kernels_faster() {
    let sandbox = Sandbox::new();
    let project = sandbox.read("profile/planted.warpdial.toml");
    for kernel in ["loads_singly", "indexes", "spills"] {
        sandbox.write("profile/planted.warpdial.toml", &project);
        let json = profile(&sandbox, &format!("profile/planted.cu -s kernel={kernel}"), 0);
        let (key, value) = variant(&json, "base")["findings"][0]["lever"].as_object().unwrap().iter().next().unwrap();
        sandbox.write("profile/planted.warpdial.toml", format!("{project}\n[variants.lever]\n{key} = {value}\n"));
        let json = profile(&sandbox, &format!("profile/planted.cu -s kernel={kernel}"), 0);
        assert_eq!(variant(&json, "lever")["verdict"], "faster", "{kernel}: {}", variant(&json, "lever")["ratio"]);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_variant_that_is_not_ok_has_no_profile_and_the_others_have_theirs() {
    let json = profile(&Sandbox::new(), "faults.cu --variant one-wrong --variant traps --variant right", 1);
    for (name, is_profiled) in [("base", true), ("right", true), ("one-wrong", false), ("traps", false)] {
        assert_eq!(variant(&json, name)["instructions"].is_array(), is_profiled, "{name}");
    }
}

/// Each needs another period, and a sample that is left over from one would lie where the next executes nothing.
#[test]
#[ignore = "needs a GPU"]
fn short_and_long_kernels_get_only_their_own_samples() {
    let sandbox = Sandbox::new();
    let variants = "[variants.long]\nkernel = 'spills'\nparam.n = 134217728\n\
                    [variants.short]\nkernel = 'waits'\nparam.n = 262144\n";
    sandbox.write("profile/planted.warpdial.toml", sandbox.read("profile/planted.warpdial.toml") + variants);
    let json = profile(&sandbox, "profile/planted.cu", 0);
    assert!(!codes(&json["diagnostics"]).iter().any(|code| code.ends_with("-samples")), "{}", json["diagnostics"]);
    for (name, reason, least) in
        [("base", "long_scoreboard", 0.6), ("long", "lg_throttle", 0.2), ("short", "barrier", 0.6)]
    {
        let variant = variant(&json, name);
        assert!(variant["stalls"][reason].as_f64() > Some(least), "{name}: {}", variant["stalls"]);
        assert_eq!(variant["difference"], Value::Null, "{name} solves another problem");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_count_that_takes_too_long_leaves_the_stalls() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "nbody.warpdial.toml",
        sandbox.read("nbody.warpdial.toml").replace("[launch]", "[launch]\ntimeout_s = 0.1"),
    );
    let json = profile(&sandbox, "nbody.cu --variant fast", 1);
    assert!(json["diagnostics"].to_string().contains("`timeout_s` in [launch]"));
    let fast = variant(&json, "fast");
    assert!(
        fast["findings"].is_null() && fast["difference"]["total_us"].as_f64() < Some(0.0),
        "{}",
        json["diagnostics"]
    );
}

#[test]
#[ignore = "needs a GPU"]
fn a_callee_is_profiled_with_its_kernel_or_said_to_be_left_out() {
    let sandbox = Sandbox::new();
    let source = "__device__ __noinline__ float slow(float x) { for (int i = 0; i < 99; ++i) x = x * x + 0.1f; return x; }\n\
                  extern \"C\" __global__ void copies(float* out, const float* in, int n) {\n\
                  int i = blockIdx.x * 256 + threadIdx.x; out[i] = slow(in[i] / 2); }\n";
    sandbox.write("profile/planted.cu", source);
    let json = profile(&sandbox, "profile/planted.cu", 0);
    assert!(
        variant(&json, "base")["lines"]
            .as_array()
            .unwrap()
            .iter()
            .any(|own| own["line"] == 1 && own["share"].as_f64() > Some(0.1))
    );
    let json = profile(&sandbox, "profile/planted.cu -s relocatable", 0);
    let instructions = variant(&json, "base")["instructions"].as_array().unwrap();
    let of_callee: Vec<_> = instructions.iter().filter(|own| own["function"] == "_Z4slowf").collect();
    assert_eq!(of_callee[0]["executed"], 4_194_304 / 32);
    let is_sampled = of_callee.iter().any(|own| own["samples"] != 0);
    assert_eq!(codes(&json["diagnostics"]).contains(&"lost-samples"), !is_sampled);
}

#[test]
#[ignore = "needs a GPU"]
fn without_cupti_the_times_stay() {
    let sandbox = Sandbox::new();
    sandbox.write("libcupti.so", "not a library");
    let mut command = sandbox.command("profile --json transpose.cu");
    let json = Run::of(command.env("WARPDIAL_CUPTI", sandbox.path("libcupti.so"))).exits(3).json();
    assert_eq!(codes(&json["diagnostics"]), ["no-counters"]);
    assert!(variant(&json, "padded")["time_us"].is_object() && variant(&json, "padded")["stalls"].is_null());
}

#[test]
#[ignore = "needs a GPU"]
fn the_key_profiles_and_then_leaves_the_counters_to_others() {
    let _alone = GPU.write().unwrap_or_else(PoisonError::into_inner);
    let sandbox = Sandbox::new();
    let mut screen = sandbox.tui("transpose.cu");
    screen
        .sees(" MHz")
        .press(">")
        .sees("SASS changed")
        .press("W")
        .sees("profiled;")
        .sees("bank-conflict at transpose.cu:13");
    sandbox.run("profile transpose.cu").ok().says("uncoalesced at transpose.cu:5");
    screen.press("b").sees_row("B tiled faster").press(">").sees_no("tiled takes").press("W").sees("padded takes");
    screen.sees("No findings").press("!").sees("uncoalesced in base");
}

/// Each profile loads its kernels anew, under one name and mostly at the addresses of the last.
#[test]
#[ignore = "needs a GPU"]
fn each_press_profiles_the_code_that_is_there_now() {
    let _alone = GPU.write().unwrap_or_else(PoisonError::into_inner);
    let sandbox = Sandbox::new();
    let mut screen = sandbox.tui("sgemm.cu");
    screen.resize(200, 70).sees(" MHz").press("11z");
    for (name, finding) in [("wide", "bank-conflict at sgemm.cu:43"), ("wide-capped", "spill at sgemm.cu:")] {
        screen.press(">").sees(&format!("B {name}: ")).sees("SASS changed").press("W").sees("profiled;").sees(finding);
    }
    screen
        .sees("max_registers=120, with X")
        .press("X")
        .sees_no("takes")
        .sees("SASS changed")
        .press("W")
        .sees("profiled;");
}

#[test]
#[ignore = "needs a GPU"]
fn a_straggler_and_a_graph_of_other_launches_draw_warnings() {
    let sandbox = Sandbox::new();
    let source = "extern \"C\" __global__ void copies(float* out, const float* in, int n) {\n\
                  int i = blockIdx.x * 256 + threadIdx.x; float x = in[i];\n\
                  if (i == 0) for (int k = 0; k < n / 64; ++k) x = x * x * 0.5f + 0.1f;\nout[i] = x; }\n";
    sandbox.write("profile/planted.cu", source);
    let json = profile(&sandbox, "profile/planted.cu", 0);
    assert_eq!(
        (codes(&json["diagnostics"]), codes(&variant(&json, "base")["findings"])),
        (vec!["uneven-load"], vec![])
    );
    assert!(codes(&profile(&sandbox, "saxpy.cu --graph", 0)["diagnostics"]).contains(&"other-launches"));
}

#[test]
#[ignore = "needs a GPU"]
fn equal_code_under_another_name_has_its_own_counts() {
    let sandbox = Sandbox::new();
    let twin = "extern \"C\" __global__ void twin(float* out, const float* in, int n) { out[own_index()] = in[own_index()]; }\n";
    sandbox.write("profile/planted.cu", sandbox.read("profile/planted.cu") + twin);
    let project = sandbox.read("profile/planted.warpdial.toml");
    sandbox.write("profile/planted.warpdial.toml", project + "[variants.twin]\nkernel = 'twin'\n");
    let json = profile(&sandbox, "profile/planted.cu", 0);
    let first = &variant(&json, "twin")["instructions"][0];
    assert_eq!((&first["function"], &first["executed"]), (&json!("twin"), &json!(4_194_304 / 32)));
    assert!(variant(&json, "twin")["stall_samples"].as_u64() > Some(1000));
}
