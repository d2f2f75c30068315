use serde_json::json;

use crate::harness::Sandbox;

#[test]
fn the_examples_open_with_their_project_files() {
    let sandbox = Sandbox::new();
    for (file, name) in [("saxpy.cu", "saxpy"), ("nbody.cu", "nbody"), ("softmax.warpdial.toml", "void softmax<256>(")]
    {
        assert!(sandbox.kernel(file)["name"].as_str().unwrap().starts_with(name), "{file}");
    }
    let build = sandbox.json("build sgemm.cu --arch 90");
    assert_eq!(
        (&build["front_end"], &build["arch"], &build["diagnostics"]),
        (&json!("nvrtc"), &json!("sm_90"), &json!([]))
    );
    assert_eq!(
        build["commands"].as_array().unwrap().iter().map(|c| &c["tool"]).collect::<Vec<_>>(),
        ["nvrtc", "ptxas"]
    );
    let kernel = &build["kernels"][0];
    for (field, value) in
        [("registers", 56), ("spill_stores", 0), ("stack_bytes", 0), ("shared_bytes", 4224), ("barriers", 1)]
    {
        assert_eq!(kernel[field], value, "{field}");
    }
    assert_eq!(kernel["occupancy"], 0.5);
}

#[test]
fn a_variant_goes_over_the_command_line_which_goes_over_the_base() {
    let sandbox = Sandbox::new();
    let settings = &sandbox.json("build sgemm.cu --variant wide-capped -s max_registers=96 -s param.n=64")["settings"];
    assert_eq!((&settings["max_registers"], &settings["param.n"]), (&json!(80), &json!(64)));
    assert!(sandbox.kernel("sgemm.cu --variant wide-capped")["spill_stores"].as_u64() > Some(0));
    sandbox.run("build sgemm.cu --variant wdie").exits(2).says("did you mean `wide`");
    assert_eq!(sandbox.json("build sgemm.cu --no-project")["settings"], json!({}));
}

#[test]
fn a_callee_is_not_a_kernel_and_its_stack_counts() {
    let kernels = &Sandbox::new().json("build callee_stack.cu --arch sm_90")["kernels"];
    assert_eq!(kernels.as_array().unwrap().len(), 1);
    assert_eq!((&kernels[0]["stack_bytes"], &kernels[0]["spill_stores"]), (&json!(256), &json!(0)));
}

#[test]
fn the_code_hash_follows_code_and_data_but_not_names_or_lines() {
    let sandbox = Sandbox::new();
    let source = "__constant__ float c[2] = {1, VALUE};\n__global__ void k(float* x) { x[0] = c[(int)x[1]]; }";
    sandbox.write("a.cu", source).write("other/b.cu", format!("\n\n{source}"));
    let hash = |arguments| sandbox.kernel(arguments)["code_hash"].clone();
    assert_eq!(hash("a.cu -D VALUE=2"), hash("other/b.cu -D VALUE=2 -s line_info=off"));
    assert_ne!(hash("a.cu -D VALUE=2"), hash("a.cu -D VALUE=3"));
}

#[test]
fn emitted_code_opens_again() {
    let sandbox = Sandbox::new();
    let original = sandbox.kernel("nbody.cu");
    sandbox.run("build nbody.cu --arch sm_90 -o out.ptx").ok();
    sandbox.run("build nbody.cu --arch sm_90 --emit cubin -o out.cubin").ok();
    for file in ["out.ptx", "out.cubin"] {
        assert_eq!(sandbox.json(&format!("build {file}"))["kernels"][0]["code_hash"], original["code_hash"], "{file}");
    }
    assert_eq!(sandbox.kernel("out.cubin")["spill_stores"], 0);
    sandbox.run("build out.cubin --emit sass").ok().says("MUFU.RSQ");
    sandbox.run("build nbody.cu --emit ptx -o nbody.cu").exits(2).says("is an input");
}

#[test]
fn a_compile_error_is_a_diagnostic_with_its_line() {
    let sandbox = Sandbox::new();
    sandbox.write("bad.cu", "__global__ void k(float* x) {\n  x[0] = nope;\n}\n");
    let error = &sandbox.run("build bad.cu --json").exits(1).json()["diagnostics"][0];
    assert_eq!((&error["severity"], &error["line"]), (&json!("error"), &json!(2)));
    assert_eq!(error["file"], sandbox.path("bad.cu").to_str().unwrap());
    assert!(error["message"].as_str().unwrap().contains("nope"));
}

#[test]
fn bad_usage_is_refused_before_compiling_and_in_json_too() {
    let sandbox = Sandbox::new();
    for (arguments, why) in [
        ("saxpy.cu -s max_registers=999", "24 to 255"),
        ("saxpy.cu -s ptxas.opt_level=9", "0 to 3"),
        ("saxpy.cu --arch sm_70", "assembles for sm_75"),
        ("saxpy.cu --nonsense", "--nonsense"),
        ("missing.cu", "no such file"),
        ("triton_softmax.ptx -s fast_math", "fast_math"),
    ] {
        sandbox.run(&format!("build {arguments} --json")).exits(2).says(why).json();
    }
    sandbox.run("build saxpy.cu -I inclde").ok().says("warning: the include folder inclde does not exist");
    sandbox.run("build saxpy.cu --toolchain /nowhere --json").exits(3).says("toolchain install").json();
}

#[test]
fn a_template_is_instantiated_by_either_front_end() {
    let sandbox = Sandbox::new();
    for front_end in ["nvrtc", "nvcc"] {
        let kernel = sandbox.kernel(&format!("template_only.cu -s front_end={front_end} -k 'ops::fill<float, 4>'"));
        assert_eq!(kernel["symbol"], "_ZN3ops4fillIfLi4EEEvPT_");
        let wrong = sandbox.run(&format!("build template_only.cu -s front_end={front_end} -k 'ops::fill<flot, 4>'"));
        assert!(!wrong.exits(1).says("`ops::fill<flot, 4>`: identifier \"flot\"").err().contains("__nv_name_map"));
    }
}

#[test]
fn host_code_goes_through_nvcc_with_a_note() {
    let sandbox = Sandbox::new();
    let build = sandbox.json("build host_program.cu");
    assert_eq!((&build["front_end"], build["kernels"].as_array().unwrap().len()), (&json!("nvcc"), 2));
    assert_eq!(build["diagnostics"][0]["severity"], "note");
    sandbox.run("build host_program.cu -s front_end=nvrtc").exits(1).says("front_end=nvcc");

    sandbox.write("k.cu", "__global__ void k(int* x) { *x = ghost_cells; }");
    let mistake = sandbox.run("build k.cu -s front_end=nvrtc").exits(1).says("ghost_cells").err();
    assert!(!mistake.contains("front_end=nvcc"), "{mistake}");
}

#[test]
fn ptx_states_its_own_target_and_block() {
    let build = Sandbox::new().json("build triton_softmax.ptx");
    assert_eq!(
        (&build["arch"], &build["front_end"], &build["diagnostics"]),
        (&json!("sm_90a"), &json!(null), &json!([]))
    );
    assert_eq!(
        (&build["kernels"][0]["registers"], &build["kernels"][0]["block"]["threads"]),
        (&json!(23), &json!(128))
    );
}
