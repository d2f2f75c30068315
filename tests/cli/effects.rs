use serde_json::Value;

use crate::harness::Sandbox;

/// The effect of the first value that the map has for `key`.
fn effect_of<'a>(map: &'a Value, key: &str) -> Option<&'a str> {
    let entry = map["effects"].as_array().unwrap().iter().find(|entry| entry["key"] == key)?;
    Some(entry["effect"].as_str().unwrap())
}

#[test]
fn each_option_is_sorted_by_what_it_changes() {
    let map = Sandbox::new().json("effects saxpy.cu --arch sm_90 --budget 3600");
    let effect = |key| effect_of(&map, key);
    assert_eq!(effect("fmad"), Some("code"));
    assert_eq!(effect("line_info"), Some("ptx"));
    assert_eq!(effect("prec_div"), Some("none"), "saxpy does not divide");
    assert_eq!(effect("float128"), None, "not an option of this target");
    assert_eq!(map["untried"], 0);
}

#[test]
fn what_changes_only_another_kernel_s_ptx_has_no_effect() {
    let sandbox = Sandbox::new();
    sandbox
        .write("k.cu", "__global__ void fill(float* p) { *p = 1; } __global__ void divide(float* p) { *p /= p[1]; }");
    let map = sandbox.json("effects k.cu -k fill --arch sm_90 --budget 3600");
    let effect = |key| effect_of(&map, key).unwrap();
    assert_eq!(["prec_div", "ftz", "line_info"].map(effect), ["none", "none", "ptx"]);
}

#[test]
fn ptx_has_only_the_assembler_s_options() {
    let sandbox = Sandbox::new();
    sandbox.run("build saxpy.cu --arch sm_90 -o k.ptx").ok();
    let map = sandbox.json("effects k.ptx --budget 3600");
    let has = |key: &str| effect_of(&map, key).is_some();
    assert!(has("ptxas.opt_level") && !has("fast_math") && map["untried"] == 0, "{map:#}");
}

#[test]
fn a_budget_cuts_the_map_short() {
    let run = Sandbox::new().run("effects triton_softmax.ptx --budget 0.02 -j 1 --json");
    assert!(run.ok().says("were not tried").json()["untried"].as_u64().unwrap() > 0);
}

#[test]
fn a_change_of_front_end_is_not_taken_for_an_option_s_effect() {
    let sandbox = Sandbox::new();
    // Only NVRTC lacks the header.
    sandbox
        .write("k.cu", "#if __cplusplus < 201103L\n#include <unistd.h>\n#endif\n__global__ void k(int* o) { *o = 1; }");
    let map = sandbox.json("effects k.cu --arch sm_90");
    let oldest = map["effects"].as_array().unwrap().iter().find(|effect| effect["value"] == "c++03").unwrap();
    assert_eq!(oldest["effect"], "error", "{oldest}");
}
