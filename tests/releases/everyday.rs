//! What a user does first, under one release.

use serde_json::json;

use crate::toolkits::Toolkit;

pub fn builds_links_diffs_and_shows_sass(release: &str) {
    let toolkit = Toolkit::of(release);
    let doctor = toolkit.json("doctor");
    assert_eq!([&doctor["toolchain"]["release"], &doctor["diagnostics"]], [&json!(release), &json!([])]);

    // softmax.cu uses CUB, which NVRTC takes only in the later releases.
    let files =
        [("sgemm.cu", "nvrtc"), ("softmax.cu", "auto"), ("std_headers.cu", "nvrtc"), ("host_program.cu", "nvcc")];
    for (file, front_end) in files {
        let build = toolkit.json(&format!("build {file} --arch sm_90 -s front_end={front_end}"));
        let kernel = &build["kernels"][0];
        assert!(kernel["registers"].as_u64() > Some(4) && kernel["spill_stores"] == 0, "{file}: {kernel:#}");
        let mut said = build["diagnostics"].as_array().unwrap().iter();
        assert!(said.all(|diagnostic| diagnostic["severity"] == "note"), "{file}: {:#}", build["diagnostics"]);
    }
    toolkit.sandbox.write("k.cu", "__global__ void k(float* x) { x[0] = -INFINITY; x[1] = NAN; }");
    let constants = toolkit.run("build k.cu --arch sm_90 -s front_end=nvrtc -s fast_math=on --emit sass");
    constants.ok().says("0xff800000").says("0x7fc00000");
    toolkit.run("build host_program.cu -k 'scale<7>' --arch sm_80 --emit sass").ok().says("FMUL").says(" 7");
    toolkit.run("build saxpy.cu --arch sm_75 --emit sass").ok().says("FFMA");

    let diff = |arguments: &str| toolkit.json(&format!("diff --arch sm_90 {arguments}"))["verdict"].clone();
    assert_eq!(diff("nbody.cu -b fast_math=on"), "changed");
    assert_eq!(diff("nbody.cu -b fast_math=on --view ptx"), "changed");
    assert_eq!(diff("sgemm.cu -b line_info=off"), "identical");
    assert_eq!(diff("saxpy.cu -b assembler=nvrtc"), "identical");

    let capped = toolkit.json("build sgemm.cu --arch sm_90 -s max_registers=32")["kernels"][0].clone();
    assert!(capped["registers"] == 32 && capped["spill_stores"].as_u64() > Some(0), "{capped:#}");
    for variant in ["base", "nvrtc", "nvjitlink", "late-libdevice"] {
        let build = toolkit.json(&format!("build linked/main.warpdial.toml --arch sm_80 --variant {variant}"));
        assert!(
            build["diagnostics"] == json!([]) && build["kernels"][0]["spill_stores"].is_u64(),
            "{variant}: {build:#}"
        );
    }
}
