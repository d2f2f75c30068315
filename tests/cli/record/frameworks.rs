//! Python's frameworks on a real GPU. `python3` must have PyTorch, Triton, CuPy and JAX.

use serde_json::Value;

use super::{Lab, add, assert_not_recorded, assert_recorded, kernel};
use crate::harness::Run;

/// The hottest kernel whose name has `part` replays exactly, and can be timed.
#[track_caller]
fn assert_replays(lab: &Lab, report: &Value, part: &str, tunable: &str) {
    assert_recorded(report, part, "exact", tunable);
    lab.json(&format!("bench --time-limit 0.05 {}", kernel(report, part)["project"]));
}

macro_rules! torch_kinds {
    ($($kind:ident: $part:literal, $tunable:literal;)*) => {$(
        #[test]
        #[ignore = "needs a GPU"]
        fn $kind() {
            let lab = Lab::new();
            let report = lab.record(concat!("-- python3 programs/torch_ops.py ", stringify!($kind))).ok().json();
            assert_replays(&lab, &report, $part, $tunable);
        }
    )*};
}

torch_kinds! {
    compile: "triton_", "ptx";
    layer_norm: "layer_norm", "none";
    matmul: "nvjet", "none";
    attention: "flash", "none";
}

#[test]
#[ignore = "needs a GPU"]
fn triton_is_typed_tuned_and_put_back() {
    let (lab, program) = (Lab::new(), "python3 programs/torch_ops.py triton");
    let recorded = lab.record(&format!("-k tiled --skip 1 -- {program}")).ok();
    assert_replays(&lab, &recorded.json(), "tiled_matmul", "ptx");
    let file = add(&lab, "tiled_matmul", "[variants.plain]\nptxas.opt_level = 2");
    assert!(lab.read(&file).contains("output: 4194304 f16"));
    let run = lab.run(&format!("run {file} --variant plain -- {program}")).ok().says("replaced 3 of 3");
    assert!(run.out().starts_with("sum ") && recorded.err().contains(&run.out()));
}

#[test]
#[ignore = "needs a GPU"]
fn a_graph_is_ranked_and_left_whole() {
    let report = Lab::new().record("-- python3 programs/torch_ops.py graph").ok().says("sum 204").json();
    assert_not_recorded(&report, "softmax", "graph");
    assert_eq!(kernel(&report, "softmax")["launches"], 3);
}

#[test]
#[ignore = "needs a GPU"]
fn a_tensor_may_span_expandable_segments() {
    let lab = Lab::new();
    lab.write("p.py", "import torch\nprint(torch.randn(30 << 20, device='cuda').sin()[-1].item())");
    let mut command = lab.command("record --json -k sin_kernel -- python3 p.py");
    let report = Run::of(command.env("PYTORCH_CUDA_ALLOC_CONF", "expandable_segments:True")).ok().json();
    assert_replays(&lab, &report, "sin_kernel", "none");
}

#[test]
#[ignore = "needs a GPU"]
fn cupy_and_jax() {
    let lab = Lab::new();
    lab.write("c.py", "import cupy\nprint(cupy.sin(cupy.arange(1 << 20, dtype='f')).sum())");
    assert_replays(&lab, &lab.record("-- python3 c.py").ok().json(), "cupy_sin", "none");
    lab.write("j.py", "import jax\nprint(jax.jit(lambda x: jax.numpy.tanh(x) * 2)(jax.numpy.arange(1e6))[5])");
    let report = lab.run("record --json -- python3 j.py").ok().json();
    assert_eq!(kernel(&report, "fusion")["replay"], "exact", "{report:#}");
}

#[test]
#[ignore = "needs a GPU"]
fn torch_s_own_profiler_leaves_the_result_alone_and_is_named() {
    let lab = Lab::new();
    let program = "import torch\nx = torch.ones(1 << 20, device='cuda')\nwith torch.profiler.profile():\n    \
                   y = x.cos().sum().item()\nprint('sum', int(y), x.exp()[0].item())";
    lab.write("p.py", program);
    let run = lab.record("-- python3 p.py").ok().says("sum 566548 2.718");
    let report = run.json();
    assert_replays(&lab, &report, "FillFunctor", "none");
    let has_all_times = report["kernels"].as_array().unwrap().iter().all(|own| own["total_us"].is_f64());
    assert!(has_all_times || report["diagnostics"].to_string().contains("torch.profiler"), "{report:#}");
}

#[test]
#[ignore = "needs a GPU"]
fn a_library_s_kernel_in_a_loop_has_an_output_to_check() {
    let lab = Lab::new();
    let program = "import torch\na, c = torch.randn(2, 2048, 2048, device='cuda')\nfor tf32 in False, True:\n    \
                   torch.backends.cuda.matmul.allow_tf32 = tf32\n    for _ in range(3): torch.matmul(a, a, out=c)";
    lab.write("p.py", program);
    let report = lab.record("--skip 2 -- python3 p.py").ok().json();
    for kernel in report["kernels"].as_array().unwrap().iter().filter(|own| own["launches"] == 3) {
        lab.json(&format!("bench --time-limit 0.05 {}", kernel["project"]));
    }
    assert_eq!(report["kernels"][1]["launches"], 3);
}
