//! Variants that are another kernel, another source or another launch, in `bench`, `check`, `tune` and `results`.

use std::sync::PoisonError;

use serde_json::Value;

use crate::bench::{GPU, without_gpu};
use crate::harness::{Run, Sandbox};

/// Each kernel transposes a matrix, but for `copies`. `strips` takes its arguments in another order.
const SOURCE: &str = r#"
extern "C" __global__ void direct(float* out, const float* in, int n) {
  int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
  out[x * n + y] = in[y * n + x];
}
template <int Padding> __device__ void through_tile(float* out, const float* in, int n) {
  __shared__ float tile[32][32 + Padding];
  int x = blockIdx.x * 32, y = blockIdx.y * 32;
  for (int row = threadIdx.y; row < 32; row += blockDim.y) tile[row][threadIdx.x] = in[(y + row) * n + x + threadIdx.x];
  __syncthreads();
  for (int row = threadIdx.y; row < 32; row += blockDim.y) out[(x + row) * n + y + threadIdx.x] = tile[threadIdx.x][row];
}
extern "C" __global__ void padded(float* out, const float* in, int n) { through_tile<1>(out, in, n); }
extern "C" __global__ void strips(int n, const float* in, float* out) { through_tile<1>(out, in, n); }
extern "C" __global__ void copies(float* out, const float* in, int n) {
  int at = (blockIdx.y * 32 + threadIdx.y) * n + blockIdx.x * 32 + threadIdx.x;
  out[at] = in[at];
}
"#;

const PROJECT: &str = r#"kernel = "direct"

[base]
param.n = 4096

[variants.padded]
kernel = "padded"

[variants.second]
source = "next/t.cu"

[variants.strips]
kernel = "strips"

[variants.strips.launch]
block = [32, 8]
args = [
  { name = "n", type = "i32", value = "n" },
  { name = "in", type = "f32", len = "n * n" },
  { name = "out", type = "f32", len = "n * n", role = "out" },
]

[launch]
grid = ["n / 32", "n / 32"]
block = [32, 32]
args = [
  { name = "out", type = "f32", len = "n * n", role = "out" },
  { name = "in", type = "f32", len = "n * n" },
  { name = "n", type = "i32", value = "n" },
]
"#;

const PADDED_TILE_BYTES: u32 = 32 * 33 * 4;
const SECOND_TILE_BYTES: u32 = 32 * 35 * 4;

/// `more` is added to the project file. In next/t.cu, the kernel `direct` goes through a tile too.
fn transposes(more: &str) -> Sandbox {
    let second =
        SOURCE.replace("void direct", "void first").replace("void padded", "void direct").replace("<1>", "<3>");
    let sandbox = Sandbox::new();
    sandbox.write("t.cu", SOURCE).write("next/t.cu", second).write("t.warpdial.toml", format!("{PROJECT}{more}"));
    sandbox
}

#[track_caller]
fn named<'a>(json: &'a Value, name: &str) -> &'a Value {
    let mut variants = json["variants"].as_array().unwrap().iter();
    variants.find(|variant| variant["name"] == name).unwrap_or_else(|| panic!("no {name} in {json:#}"))
}

/// Holds each of the variants `names` to one code in `build`, `check`, `bench` and `tune`.
#[track_caller]
fn assert_one_code(sandbox: &Sandbox, file: &str, names: &[&str]) {
    let bench = without_gpu(sandbox, &format!("bench {file} --arch sm_90 --json")).exits(3).json();
    for name in names {
        let chosen = format!("{file} --arch sm_90 --variant {name}");
        let build = sandbox.json(&format!("build {chosen}"));
        let check = sandbox.json(&format!("check {chosen}"));
        let tune = sandbox.json(&format!("tune {chosen} --no-run --vary ptxas.opt_level=2"));
        let (in_bench, in_tune) = (named(&bench, name), named(&tune, "base"));
        assert_eq!(in_bench["status"], "skipped", "{in_bench:#}");
        for kernel in [&check["kernels"][0], &in_bench["kernel"], &in_tune["kernel"]] {
            assert_eq!(kernel["code_hash"], build["kernels"][0]["code_hash"], "{name}");
        }
        for other in [&check, in_bench, in_tune] {
            assert_eq!(other["front_end"], build["front_end"], "{name}");
        }
    }
}

#[test]
fn a_variant_is_one_code_in_every_command() {
    assert_one_code(&transposes(""), "t.cu", &["base", "padded", "second", "strips"]);
}

#[test]
fn so_is_one_that_nvrtc_takes_while_its_base_needs_nvcc() {
    let sandbox = transposes("");
    sandbox.write("t.cu", format!("#ifndef LEAN\n#include <vector>\n#endif\n{SOURCE}"));
    let (base, launch) = (PROJECT.split("[variants").next().unwrap(), &PROJECT[PROJECT.find("[launch]").unwrap()..]);
    sandbox.write("t.warpdial.toml", format!("{base}[variants.lean]\ndefine.LEAN = 1\n{launch}"));
    assert_eq!(sandbox.json("build t.cu --arch sm_90")["front_end"], "nvcc");
    assert_one_code(&sandbox, "t.cu", &["lean"]);
}

#[test]
fn a_variant_s_own_launch_is_planned_and_sets_its_block() {
    let sandbox = transposes("[variants.huge.launch]\nblock = [64, 32]\n[variants.unfit]\nkernel = 'strips'\n");
    let bench = without_gpu(&sandbox, "bench t.cu --arch sm_90 --json").exits(3).json();
    let threads = ["base", "strips"].map(|name| named(&bench, name)["kernel"]["block"]["threads"].clone());
    assert_eq!(threads, [1024, 256]);
    let statuses = ["strips", "huge", "unfit"].map(|name| named(&bench, name)["status"].clone());
    assert_eq!(statuses, ["skipped", "unlaunchable", "unlaunchable"]);

    let tune = sandbox.json("tune t.cu --arch sm_90 --no-run --variant strips --vary ptxas.opt_level=2");
    assert_eq!(named(&tune, "ptxas.opt_level=2")["kernel"]["threads"], 256);
}

#[test]
fn check_holds_a_variant_s_own_kernel_and_source_to_the_budget() {
    let sandbox = transposes("[budget]\nshared_bytes = 4300\n");
    sandbox.run("check t.cu --variant padded").ok().says(&PADDED_TILE_BYTES.to_string());
    sandbox.run("check t.cu --variant second").exits(1).says(&format!("direct: shared_bytes is {SECOND_TILE_BYTES}"));
}

#[test]
fn kernels_are_an_axis() {
    let sandbox = transposes("");
    let json = sandbox.json("tune t.cu --arch sm_90 --no-run --vary kernel=direct,padded,paded");
    assert_eq!(named(&json, "kernel=padded")["kernel"]["shared_bytes"], PADDED_TILE_BYTES);
    assert_eq!(named(&json, "kernel=direct")["kernel"], named(&json, "base")["kernel"]);
    let misspelt = named(&json, "kernel=paded");
    assert!(misspelt["status"] == "skipped" && misspelt["diagnostics"].to_string().contains("padded"), "{misspelt:#}");

    let shown = sandbox.run("results t.cu -o r.csv").ok().out();
    assert!(shown.contains("\nt.cu · sm_90") && shown.contains("base    direct"), "{shown}");
    assert!(sandbox.read("r.csv").contains("kernel=padded,padded,ok"));
}

#[test]
fn an_axis_of_kernels_needs_no_kernel_in_the_base() {
    let json = transposes("").json("tune t.cu --no-project --no-run --vary kernel=direct,padded");
    let statuses = ["base", "kernel=direct", "kernel=padded"].map(|name| named(&json, name)["status"].clone());
    assert_eq!(statuses, ["skipped", "ok", "ok"]);
}

#[test]
fn sources_are_an_axis() {
    let sandbox = transposes("");
    sandbox.write("broken.cu", "extern \"C\" __global__ void direct() { oops; }");
    let json = sandbox.json("tune t.cu --no-run --vary source=t.cu,next/t.cu,broken.cu");
    assert_eq!(named(&json, "source=next/t.cu")["kernel"]["shared_bytes"], SECOND_TILE_BYTES);
    assert_eq!(named(&json, "source=t.cu")["kernel"], named(&json, "base")["kernel"]);
    assert_eq!(named(&json, "source=broken.cu")["status"], "failed");
    sandbox.run("results t.cu").ok().says("next/t.cu").says("broken.cu:1");
    sandbox.run("tune t.cu --no-run --vary source=t.cu,absent.cu").exits(2).says("cannot read absent.cu");
}

#[test]
fn the_project_s_sources_are_relative_to_its_file_and_combine_with_kernels() {
    let sandbox = transposes("[tune.vary]\nsource = ['t.cu', 'next/t.cu']\nkernel = ['direct', 'strips']\n");
    let mut elsewhere = sandbox.command("tune ../t.cu --no-run --json");
    let json = Run::of(elsewhere.current_dir(sandbox.path("next"))).ok().json();
    let mut tiles: Vec<_> = json["variants"].as_array().unwrap()[1..]
        .iter()
        .map(|variant| variant["kernel"]["shared_bytes"].as_u64().unwrap() as u32)
        .collect();
    tiles.sort_unstable();
    assert_eq!(tiles, [0, PADDED_TILE_BYTES, SECOND_TILE_BYTES, SECOND_TILE_BYTES]);
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_other_kernels_sources_and_signatures_are_checked_against_the_base() {
    let _alone = GPU.write().unwrap_or_else(PoisonError::into_inner);
    let json = transposes("[variants.copies]\nkernel = 'copies'\n").run("bench t.cu --json").exits(1).json();
    for name in ["padded", "second", "strips"] {
        let (variant, output) = (named(&json, name), &named(&json, name)["outputs"][0]);
        assert_eq!((&variant["verdict"], &output["against"]), (&"faster".into(), &"base".into()), "{variant:#}");
        assert_eq!(output["wrong"], 0);
    }
    assert_eq!(named(&json, "copies")["status"], "wrong");
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_a_sweep_finds_the_fastest_kernel_and_the_fastest_source() {
    let (sandbox, _alone) = (transposes(""), GPU.write().unwrap_or_else(PoisonError::into_inner));
    let kernels = sandbox.json("tune t.cu --vary kernel=direct,padded,copies");
    assert_eq!(
        (&kernels["best"], &kernels["reduced"]["settings"]["kernel"]),
        (&"kernel=padded".into(), &"padded".into())
    );
    assert_eq!(named(&kernels, "kernel=copies")["status"], "wrong");
    assert_eq!(named(&kernels, "kernel=direct")["same_as"], "base");
    assert!(kernels["diff"]["lines"].as_array().unwrap().len() > 10);
    assert_eq!(sandbox.json("tune t.cu --vary source=t.cu,next/t.cu")["best"], "source=next/t.cu");
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_check_and_tune_launch_a_variant_in_its_own_way() {
    let _shared = GPU.read().unwrap_or_else(PoisonError::into_inner);
    let sandbox = transposes("[budget]\ntime_us = 1000000\n");
    assert!(sandbox.json("check t.cu --variant strips")["time_us"].as_f64() > Some(0.0));
    let json = sandbox.json("tune t.cu --variant strips --vary ptxas.opt_level=1");
    assert_eq!(named(&json, "ptxas.opt_level=1")["status"], "ok");
}
