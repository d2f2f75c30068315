use crate::harness::Sandbox;

#[test]
fn each_option_is_sorted_by_what_it_changes() {
    let map = Sandbox::new().json("effects saxpy.cu --arch sm_90");
    let effects = map["effects"].as_array().unwrap();
    let effect =
        |key: &str| effects.iter().find(|entry| entry["key"] == key).map(|entry| entry["effect"].as_str().unwrap());
    assert_eq!(effect("fmad"), Some("code"));
    assert_eq!(effect("line_info"), Some("ptx"));
    assert_eq!(effect("prec_div"), Some("none"), "saxpy does not divide");
    assert_eq!(effect("float128"), None, "not an option of this target");
    assert_eq!(map["untried"], 0);
}

#[test]
fn ptx_has_only_the_assembler_s_options_and_a_budget_cuts_the_map_short() {
    let sandbox = Sandbox::new();
    let map = sandbox.run("effects triton_softmax.ptx --budget 0.02 -j 1 --json").ok().says("were not tried").json();
    assert!(map["effects"].as_array().unwrap().iter().all(|entry| entry["key"] != "fast_math"));
}
