//! `init`: a draft must pass the checks against the cubin as it stands.

use std::fs;
use std::sync::PoisonError;

use crate::bench::{GPU, without_gpu};
use crate::elsewhere::messages;
use crate::harness::Sandbox;

/// Drafts a project file in place of any that is there, and gives its text.
#[track_caller]
pub fn draft(sandbox: &Sandbox, file: &str, flags: &str) -> String {
    let _ = fs::remove_file(sandbox.path(file).with_extension("warpdial.toml"));
    let json = sandbox.json(&format!("init {file} {flags}"));
    let planned = without_gpu(sandbox, &format!("bench --json {file}")).exits(3).json();
    assert_eq!(planned["variants"][0]["status"], "skipped", "{planned:#}");
    fs::read_to_string(json["path"].as_str().unwrap()).unwrap()
}

#[track_caller]
pub fn assert_has(draft: &str, parts: &[&str]) {
    for part in parts {
        assert!(draft.contains(part), "no `{part}` in:\n{draft}");
    }
}

#[test]
fn bench_warns_of_a_draft_until_its_guesses_are_unmarked() {
    let sandbox = Sandbox::new();
    let text = draft(&sandbox, "saxpy.cu", "");
    let bench = || without_gpu(&sandbox, "bench saxpy.cu --json").json();
    let json = bench();
    let [warning] = messages(&json, "guessed-launch")[..] else { panic!("{json:#}") };
    assert!(warning.starts_with("the launch is a draft with guesses on 6 lines"), "{warning}\n{text}");
    sandbox.write("saxpy.warpdial.toml", text.replace("# guess", "# checked"));
    assert_eq!(messages(&bench(), "guessed-launch"), [""; 0]);
}

#[test]
fn names_types_roles_and_a_grid_come_from_the_source() {
    let sandbox = Sandbox::new();
    let saxpy = [
        r#"grid = ["ceil_div(n, 256)"]  # guess"#,
        r#"{ name = "x", type = "f32", len = "n", fill = { uniform = [0, 1] } },  # guess: len, fill"#,
        r#"{ name = "y", type = "f32", len = "n", fill = { uniform = [0, 1] }, role = "inout" }"#,
        "{ name = \"n\", type = \"i32\", value = \"n\" },\n",
    ];
    assert_has(&draft(&sandbox, "saxpy.cu", ""), &saxpy);
    let sgemm = [r#"["ceil_div(n, 64)", "ceil_div(n, 64)"]"#, r#""c", type = "f32", len = "n * n", role = "out""#];
    assert_has(&draft(&sandbox, "sgemm.cu", "-s param.n=512"), &[sgemm[0], sgemm[1], "param.n = 512"]);
    let template = draft(&sandbox, "template_only.cu", "-k 'ops::fill<double, 4>'");
    assert_has(&template, &["kernel = \"ops::fill<double, 4>\"", "type = \"f64\""]);
}

#[test]
fn a_struct_is_spelt_out_from_the_source_or_from_the_ptx() {
    let sandbox = Sandbox::new();
    let fields = [r#"name = "span", type = "struct""#, r#""shifts", type = "i32", value = [1, 1, 1]"#];
    assert_has(&draft(&sandbox, "launch/kinds.cu", "-k structs"), &fields);
    sandbox.run("build launch/kinds.cu --no-project -o bare.ptx").ok();
    assert_has(&draft(&sandbox, "bare.ptx", "-k structs"), &[r#"at = 64, type = "f32", len = "n", role = "out""#]);
    assert_has(&draft(&sandbox, "bare.ptx", "-k symbols"), &[r#"#   { name = "filter::weights""#]);
}

#[test]
fn a_kernel_with_no_source_is_drafted_too() {
    let sandbox = Sandbox::new();
    let triton =
        ["block = [128]  # as the code requires", "shared_bytes", r#""arg4", type = "null""#, "role = \"out\""];
    assert_has(&draft(&sandbox, "triton_softmax.ptx", ""), &triton);
    sandbox.run("build nbody.cu -o bare.cubin").ok();
    assert_has(&draft(&sandbox, "bare.cubin", ""), &["guess: type, len", "value = \"arg2\""]);
}

#[test]
fn the_block_follows_the_settings_that_the_launch_bounds_do() {
    let sandbox = Sandbox::new();
    let template = draft(&sandbox, "launch/bounds_template.cu", "-k 'k<{NT}>' -s param.NT=128 -s param.other=128");
    assert_has(&template, &[r#"block = ["NT"]"#, r#"grid = ["ceil_div(n, NT)"]"#]);
    sandbox.write("tiled.cu", "__global__ void __launch_bounds__(BM * 16 / TM) k(float* p) { p[threadIdx.x] = BK; }");
    assert_has(&draft(&sandbox, "tiled.cu", "-D BM=128 -D TM=8 -D BK=16"), &[r#"block = ["BM * 16 / TM"]"#]);
    sandbox.write(
        "own.cu",
        "#define THREADS 64\n__global__ void k(float* p) { p[blockIdx.x * THREADS + threadIdx.x] = 1; }",
    );
    assert_has(&draft(&sandbox, "own.cu", "-D THREADS=128"), &[r#"block = ["THREADS"]"#]);
}

#[test]
fn a_draft_leaves_a_template_s_arguments_to_the_macros_that_give_them() {
    let sandbox = Sandbox::new();
    let kernel = "template <int N> __global__ void k(int* o) { __shared__ char s[N]; s[o[0]] = 1; __syncthreads(); *o = s[o[1]]; }";
    for source in [kernel.to_owned(), format!("namespace {{ {kernel} }}")] {
        sandbox.write("k.cu", format!("{source}\nvoid go(int* o) {{ k<WIDTH><<<1, 1>>>(o); }}"));
        assert_has(&draft(&sandbox, "k.cu", "-D WIDTH=64"), &["kernel = \"k\"\n"]);
        assert_eq!(sandbox.kernel("k.cu -D WIDTH=32")["shared_bytes"], 32);
    }
    sandbox.write("k.cu", format!("{kernel}\nvoid go(int* o) {{ k<8><<<1, 1>>>(o); k<16><<<1, 1>>>(o); }}"));
    assert_has(&draft(&sandbox, "k.cu", "-k 'k<8>'"), &["kernel = \"k<8>\"  # these arguments are fixed"]);
}

#[test]
fn a_macro_of_the_build_that_the_file_defines_again_is_no_size() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "k.cu",
        "#define BLOCK_SIZE 64\n__global__ void k(int* o) { o[blockIdx.x * BLOCK_SIZE + threadIdx.x] = 1; }",
    );
    assert_has(&draft(&sandbox, "k.cu", "--nvcc-line 'nvcc -DBLOCK_SIZE=32'"), &["block = [64]"]);
}

#[test]
fn a_pointer_to_an_array_and_halves_that_are_copied_in_pairs_are_drafted() {
    let sandbox = Sandbox::new();
    for linkage in ["", "extern \"C\""] {
        sandbox.write(
            "rows.cu",
            format!("{linkage} __global__ void k(float (*o)[16]) {{ o[blockIdx.x][threadIdx.x] = 1; }}"),
        );
        assert_has(&draft(&sandbox, "rows.cu", ""), &[r#"name = "o", type = "f32", len"#]);
    }
    let copy = "extern \"C\" __global__ void k(T* o, const T* x) { *(float*)o = *(const float*)x; }";
    sandbox.write("pairs.cu", format!("#include <cuda_fp16.h>\ntypedef __half T;\n{copy}"));
    assert_has(&draft(&sandbox, "pairs.cu", ""), &[r#"name = "x", type = "f16""#]);
}

#[test]
fn nothing_is_overwritten_and_what_cannot_be_passed_is_named() {
    let sandbox = Sandbox::new();
    let before = sandbox.read("nbody.warpdial.toml");
    sandbox.run("init nbody.cu").exits(2).says("never overwrites");
    sandbox.run("init nbody.cu --no-project").exits(2);
    sandbox.run("init nbody.cu --stdout").ok().says("[variants.approximate]").says("f32x4");
    assert_eq!(sandbox.read("nbody.warpdial.toml"), before);
    sandbox.write("t.cu", "__global__ void k(cudaTextureObject_t t, float* o) { *o = tex1Dfetch<float>(t, 0); }");
    sandbox.run("init t.cu").exits(2).says("cudaTextureObject_t");
    assert!(!sandbox.path("t.warpdial.toml").exists());
}

#[test]
#[ignore = "needs a GPU"]
fn the_drafts_of_the_examples_run_as_they_stand() {
    let (sandbox, _shared) = (Sandbox::new(), GPU.read().unwrap_or_else(PoisonError::into_inner));
    let files = ["saxpy.cu", "sgemm.cu", "nbody.cu", "triton_softmax.ptx"].map(|file| (file, ""));
    for (file, flags) in files.into_iter().chain([("softmax.cu", "-k 'softmax<256>'")]) {
        draft(&sandbox, file, flags);
        let base = &sandbox.json(&format!("bench {file} --time-limit 0.05"))["variants"][0];
        assert_eq!(base["diagnostics"], serde_json::json!([]), "{file}");
    }
}
