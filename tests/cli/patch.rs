//! `export --as patch`: the patched source, built without the settings, has the variant's machine code.

use std::process::Command;

use crate::harness::{Run, Sandbox};
use crate::levers::{LOOPS, SPILLING};

const TOOLS: [&[&str]; 2] = [&["git", "apply"], &["patch", "-p1", "--binary", "-i"]];

/// Applies the patch for `settings` with each tool, under each front end, and gives the patch.
#[track_caller]
fn round_trip(files: &[(&str, &str)], input: &str, settings: &str) -> String {
    let sandbox = Sandbox::new();
    let mut patch = String::new();
    for (tool, front_end) in TOOLS.into_iter().zip(["nvrtc", "nvcc"]) {
        for (name, text) in files {
            sandbox.write(name, text);
        }
        let input = format!("{input} --arch sm_90 -s front_end={front_end}");
        let code =
            |settings: &str| sandbox.json(&format!("build {input} {settings}"))["kernels"][0]["code_hash"].clone();
        let (base, variant) = (code(""), code(settings));
        assert_eq!(sandbox.json(&format!("export {input} {settings} --as patch"))["same_code"], true);
        patch = sandbox.run(&format!("export {input} {settings} --as patch")).ok().out();
        sandbox.write("variant.patch", &patch);
        Run::of(Command::new(tool[0]).args(&tool[1..]).arg("variant.patch").current_dir(sandbox.path(""))).ok();
        assert_ne!(base, variant, "{front_end}");
        assert_eq!(code(""), variant, "{front_end}:\n{patch}");
    }
    patch
}

#[test]
fn a_patch_holds_unroll_counts_as_a_person_writes_them() {
    let counts = "-s unroll.5=3 -s unroll.8=8 -s unroll.10=1 -s unroll.11=1 -s unroll.13=2 -s unroll.14=3";
    let patch = round_trip(&[("k.cu", LOOPS)], "k.cu", counts);
    assert!(patch.starts_with("--- a/k.cu\n+++ b/k.cu\n"), "{patch}");
    assert!(
        patch.contains("+    #pragma unroll 3\n     for") && patch.contains("-#pragma unroll 2\n+#pragma unroll 8\n")
    );
}

#[test]
fn a_patch_holds_overrides_and_defaults_in_headers_too() {
    let source = "#include \"my sizes.h\"\n#ifndef STEP\n#define STEP 1\n#endif\nconstexpr int SCALE = 3;\n\
                  __global__ void k(int* p) {\n  for (int i = 0; i < COUNT; i += STEP) p[i] *= SCALE;\n}";
    let windows = format!("\u{feff}{}", source.replace('\n', "\r\n"));
    for source in [source, &windows] {
        let files = [("src/k.cu", source), ("src/my sizes.h", "#define COUNT 8\r\n")];
        round_trip(&files, "src/k.cu", "-D COUNT=64 -D STEP=2 -D SCALE=5 -s unroll.7=2");
    }
}

#[test]
fn a_patch_holds_shared_spills() {
    let patch = round_trip(&[("k.cu", SPILLING)], "k.cu -k mix", "-s shared_spills -s unroll.9=2");
    assert_eq!(patch.matches("+    asm volatile(\".pragma \\\"enable_smem_spilling\\\";\");\n").count(), 1, "{patch}");
}

#[test]
fn the_inline_ptx_goes_where_it_leaves_the_rest_of_the_code_alone() {
    let index = "    int at = blockIdx.x * blockDim.x + threadIdx.x;\n";
    let source = SPILLING.replace("threadIdx.x + i", "at + i").replace("    float v", &format!("{index}    float v"));
    let patch = round_trip(&[("k.cu", &source)], "k.cu -k mix", "-s shared_spills");
    assert!(patch.contains(&format!("{index}+    asm volatile")), "{patch}");
}

#[test]
fn a_patch_moves_no_line_on_which_the_code_depends() {
    let source = LOOPS.replace("p[0] = s", "p[__LINE__] = s");
    let patch = round_trip(&[("k.cu", &source)], "k.cu", "-s unroll.5=3");
    assert!(patch.contains("+    _Pragma(\"unroll 3\") for"), "{patch}");
}

#[test]
fn each_export_names_what_it_cannot_hold() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", SPILLING);
    let variant = "k.cu -k mix -s unroll.9=2 -s shared_spills -s fast_math -D EXTRA=2";
    sandbox.run(&format!("export {variant} --as patch")).ok().says("a patch cannot hold EXTRA=2 fast_math;");
    for format in ["nvcc", "nvrtc", "ptxas", "cmake", "cuda-core"] {
        let run = sandbox.run(&format!("export {variant} --as {format}")).ok();
        run.says("no flag stands for shared_spills unroll.9=2; `--as patch`");
    }
    let empty = sandbox.run("export k.cu -s fast_math --as patch").ok().says("the patch is empty");
    assert_eq!(empty.out(), "");
}

#[test]
fn a_default_that_the_user_s_build_overrides_is_not_patched() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", "#ifndef TILE\n#define TILE 4\n#endif\n__global__ void k(float* x) { x[0] = TILE; }\n");
    let run = sandbox.run("export k.cu --nvcc-line 'nvcc -DTILE=16' -D TILE=9 --as patch").ok();
    assert_eq!(run.says("a patch cannot hold TILE=9").out().trim(), "");
    sandbox.run("export k.cu -D TILE=9 --as patch").ok().says("the same code under NVRTC 13.0; nvcc's code can differ");
}
