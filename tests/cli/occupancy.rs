//! An occupancy is a fact only where the block and its dynamic shared memory are known.

use serde_json::{Value, json};

use crate::harness::Sandbox;
use crate::stack::unusual;

const DYNAMIC: &str = "figures/dynamic_shared.cu";
const PROJECT: &str = "figures/dynamic_shared.warpdial.toml";
const METADATA: &str = r#"{"hash": "ab", "target": {"backend": "cuda", "arch": 90, "warp_size": 32}, "num_warps": 4,
    "num_ctas": 1, "num_stages": 3, "maxnreg": null, "shared": 98304, "name": "row_softmax"}"#;

fn warnings(json: &Value, code: &str) -> Vec<String> {
    let of_kind = json["diagnostics"].as_array().unwrap().iter().filter(|diagnostic| diagnostic["code"] == code);
    of_kind.map(|diagnostic| diagnostic["message"].as_str().unwrap().into()).collect()
}

#[test]
fn without_the_size_of_dynamic_shared_memory_there_is_only_a_ceiling() {
    let sandbox = Sandbox::new();
    let kernel = sandbox.kernel(DYNAMIC);
    for unknown in ["/occupancy", "/blocks_per_sm", "/limited_by", "/block/dynamic_shared_bytes"] {
        assert_eq!(kernel.pointer(unknown), Some(&json!(null)), "{unknown}");
    }
    assert_eq!(kernel["occupancy_ceiling"], json!({"occupancy": 1.0, "dynamic_shared_bytes": 13568}));
    for (bytes, occupancy) in [(13568, 1.0), (13569, 0.9375), (128_000, 0.0625), (240_000, 0.0)] {
        assert_eq!(sandbox.kernel(&format!("{DYNAMIC} --dynamic-shared {bytes}"))["occupancy"], occupancy);
    }
    let holds = "unknown; 100% at 128 threads if it uses at most 13568 bytes of dynamic shared memory";
    sandbox.run(&format!("build {DYNAMIC} --arch sm_90")).ok().says(holds).says("--dynamic-shared BYTES");
    let diff = format!("diff {DYNAMIC} --arch sm_90 -b ptxas.opt_level=0");
    sandbox.run(&diff).ok().says("occupancy -").says(holds);
    assert_eq!(sandbox.json(&diff)["b"]["kernel"]["occupancy"], json!(null));
}

#[test]
fn no_advice_is_given_that_shared_memory_may_rule_out() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "k.cu",
        sandbox.read("sgemm.cu").replacen(
            "__shared__",
            "extern __shared__ float more[]; if (!blockIdx.z) more[0] = 0;\n__shared__",
            1,
        ),
    );
    let said = |flags: &str| sandbox.run(&format!("build k.cu --arch sm_90 --block 256 {flags}")).ok().out();
    assert!(!said("").contains("fewer"), "{}", said(""));
    assert!(said("--dynamic-shared 4").contains("fewer registers gives"));
    let crowded = said("--dynamic-shared 128000");
    assert!(
        crowded.contains("fewer bytes of shared memory gives") && !crowded.contains("fewer registers"),
        "{crowded}"
    );
}

#[test]
fn only_the_kernels_that_reach_dynamic_shared_memory_lose_their_occupancy() {
    let sandbox = Sandbox::new();
    let users = |arguments: &str| unusual(&sandbox, arguments, "dynamic_shared", json!("unused"));
    for way in ["", "-s debug", "-s relocatable"] {
        let found = users(&format!("figures/calls.cu --arch sm_90 -o out.cubin -s line_info=off {way}"));
        assert_eq!(found, json!({"tile_in_callee": "used"}), "{way}");
        let found = users("out.cubin");
        assert!(found.get("plain").is_none(), "{way}: {found}");
        // A debug build holds its PTX whatever the line info.
        assert_eq!(found["tile_in_callee"], if way == "-s debug" { "used" } else { "possible" });
    }
    sandbox.run("build figures/calls.cu --arch sm_80 -o out.ptx").ok();
    assert_eq!(users("out.ptx"), json!({"tile_in_callee": "used"}));
    sandbox.run("build sgemm.cu --arch sm_80 -o static.cubin").ok();
    assert_eq!(users("static.cubin"), json!({}));

    sandbox.write(
        "pointer.cu",
        "extern __shared__ int s[];\n__device__ int f(int i) { return s[i]; }\n__device__ int (*table[])(int) = {f, f};\n\
         extern \"C\" __global__ void through(int* p) { *p = table[p[1]](p[2]); }\n\
         extern \"C\" __global__ void aligned(int* p) { __shared__ int4 s[8]; s[p[1]].x = 1; __syncthreads(); *p = s[0].x; }",
    );
    assert_eq!(users("pointer.cu --arch sm_90"), json!({"through": "used"}));
}

#[test]
fn the_launch_gives_the_size_and_the_flag_goes_over_it() {
    let sandbox = Sandbox::new();
    sandbox.write(PROJECT, "[launch]\nblock = [128]\n");
    assert_eq!(sandbox.kernel(DYNAMIC)["occupancy"], json!(null));
    sandbox.write(PROJECT, "base.param.n = 32000\n[launch]\nblock = [128]\nshared_bytes = '4 * n'\n");
    let kernel = sandbox.kernel(DYNAMIC);
    assert_eq!((&kernel["occupancy"], &kernel["limited_by"]), (&json!(0.0625), &json!(["shared memory"])));
    assert_eq!(sandbox.kernel(&format!("{DYNAMIC} --dynamic-shared 0"))["occupancy"], 1.0);
}

#[test]
fn a_launch_that_cannot_be_worked_out_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("saxpy.warpdial.toml", "[launch]\nblock = ['THREADS']\nshared_bytes = '1 / 0'\n");
    let build = sandbox.json("build saxpy.cu --arch sm_90");
    let said = warnings(&build, "launch-size");
    assert!(
        said[0].contains("`block`") && said[0].contains("THREADS") && said[1].contains("`shared_bytes`"),
        "{said:?}"
    );
    let kernel = &build["kernels"][0];
    assert_eq!((&kernel["occupancy"], &kernel["block"]["origin"]), (&json!(null), &json!("guess")));

    sandbox.write("saxpy.warpdial.toml", "base.param.n = 64\n[launch]\nblock = ['n']\n");
    assert!(warnings(&sandbox.json("build saxpy.cu"), "launch-size").is_empty());
    sandbox
        .run("tune saxpy.cu --no-run --vary param.n=0,128")
        .ok()
        .says("in variants such as n=0: the launch's `block`");
}

#[test]
fn triton_s_metadata_gives_the_size_for_its_ptx_and_its_cubin() {
    let sandbox = Sandbox::new();
    let occupancy = |file: &str| sandbox.json(&format!("build {file}"))["kernels"][0]["occupancy"].clone();
    sandbox.run("build triton_softmax.ptx -o triton_softmax.cubin").ok();
    for (metadata, expected) in [("{\"schema\": 1}", json!(null)), (METADATA, json!(0.125))] {
        sandbox.write("triton_softmax.json", format!("\u{feff}{metadata}\r\n"));
        assert_eq!([occupancy("triton_softmax.ptx"), occupancy("triton_softmax.cubin")], [expected.clone(), expected]);
    }
    sandbox.write("triton_softmax.ptx", sandbox.read("triton_softmax.ptx").replace(".reqntid 128", ""));
    let block = &sandbox.json("build triton_softmax.ptx")["kernels"][0]["block"];
    assert_eq!(*block, json!({"threads": 128, "dynamic_shared_bytes": 98304, "origin": "triton"}));

    for bad in [METADATA.replace("row_softmax", "other"), METADATA.replace("98304", "-1"), METADATA[..100].into()] {
        let build = sandbox.write("triton_softmax.json", &bad).json("build triton_softmax.ptx");
        assert!(warnings(&build, "triton").len() == 1 && build["kernels"][0]["occupancy"].is_null(), "{bad}");
    }
}

#[test]
fn a_sweep_marks_what_it_does_not_know_in_every_format() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", sandbox.read(DYNAMIC).replace("__launch_bounds__(128)", ""));
    let tune = "tune k.cu --arch sm_90 --no-run --vary ptxas.opt_level=0,3";
    let run = sandbox.run(&format!("{tune} -o s.json -o s.csv -o s.md -o s.html")).ok();
    let run = run.says("no variant has a known figure for occupancy");
    for report in [run.out(), sandbox.read("s.md"), sandbox.read("s.html"), sandbox.run("results s.json").ok().out()] {
        for words in ["≤100%?", "the block size is a guess", "it leaves out dynamic shared memory"] {
            assert!(report.contains(words), "no `{words}` in {report}");
        }
    }
    let csv = sandbox.read("s.csv");
    let cells: Vec<_> = csv.lines().next().unwrap().split(',').zip(csv.lines().nth(1).unwrap().split(',')).collect();
    assert!(["occupancy", "threads", "dynamic_shared_bytes"].iter().all(|name| cells.contains(&(name, ""))), "{csv}");

    let known = sandbox.json(&format!("{tune} --block 128 --dynamic-shared 128000"));
    assert!(known["variants"][0]["kernel"]["occupancy"] == 0.0625 && warnings(&known, "unknown-figure").is_empty());
}

#[test]
fn an_unknown_figure_does_not_lead_a_sweep() {
    let sandbox = Sandbox::new();
    sandbox.write("a.cu", "__global__ void k(int* p) { p[threadIdx.x] = p[0] / p[1]; }");
    sandbox.write("b.cu", "__device__ int far();\n__global__ void k(int* p) { *p = far(); }");
    let sweep = sandbox.json("tune b.cu --arch sm_90 --no-run -s relocatable --vary source=a.cu");
    assert_eq!(sweep["variants"][0]["kernel"]["occupancy"], json!(null));
    assert_eq!(warnings(&sweep, "unknown-figure").len(), 2, "{sweep:#}");
    let table = sandbox.run("results").ok().out();
    assert!(table.find("a.cu").unwrap() < table.find("\nbase").unwrap(), "{table}");
}

#[test]
fn a_kernel_of_a_sweep_has_all_that_a_build_s_has() {
    let sandbox = Sandbox::new();
    let sweep = sandbox.json("tune saxpy.cu --arch sm_90 --no-run --vary fast_math");
    let kernel = &sweep["variants"][0]["kernel"];
    assert_eq!(*kernel, sandbox.kernel("saxpy.cu"));
    for field in ["constant_bytes", "barriers", "blocks_per_sm", "limited_by", "block"] {
        assert!(!kernel[field].is_null(), "{field}");
    }
}

#[test]
fn setmaxnreg_sets_the_limit_and_draws_no_advice_on_registers() {
    let sandbox = Sandbox::new();
    for input in
        ["figures/setmaxnreg.cu --arch sm_90a -o out.cubin", "out.cubin", "figures/setmaxnreg.cu --arch sm_100a"]
    {
        let said = sandbox.run(&format!("build {input}")).ok().says("setmaxnreg gives a warp up to 240").out();
        assert!(!said.contains("fewer"), "{said}");
        let kernel = &sandbox.json(&format!("build {input}"))["kernels"][0];
        assert_eq!((&kernel["registers"], &kernel["setmaxnreg"]), (&json!(168), &json!(240)));
    }
}

#[test]
fn a_budget_for_shared_memory_says_that_it_leaves_out_the_dynamic() {
    let sandbox = Sandbox::new();
    sandbox.write(PROJECT, "budget.shared_bytes = 49152\n");
    let said = |flags: &str| warnings(&sandbox.json(&format!("check {DYNAMIC} {flags}")), "dynamic-shared");
    assert!(said("")[0].contains("an unknown amount") && said("--dynamic-shared 49153")[0].contains("49153 bytes"));
    assert!(said("--dynamic-shared 49152").is_empty());
}

#[test]
fn a_draft_guesses_the_size_only_where_nothing_gives_it() {
    let sandbox = Sandbox::new();
    let draft = |arguments: &str| sandbox.json(&format!("init {arguments}"))["text"].as_str().unwrap().to_owned();
    sandbox.write("triton_softmax.json", METADATA);
    assert!(draft("triton_softmax.ptx").contains("shared_bytes = 98304\n"));
    assert!(draft(&format!("{DYNAMIC} --dynamic-shared 128000")).contains("shared_bytes = 128000\n"));
    assert!(draft("figures/calls.cu -k tile_in_callee").contains("shared_bytes = 16384  # guess"));
}

#[test]
fn a_block_that_the_launch_bounds_rule_out_has_no_occupancy() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", "__global__ void __launch_bounds__(NT) k(float* p) { p[threadIdx.x] = 1; }");
    let kernel = sandbox.kernel("k.cu -D NT=128 --block 1024");
    assert_eq!((&kernel["occupancy"], &kernel["blocks_per_sm"]), (&0.0.into(), &0.into()));
    sandbox.run("build k.cu -D NT=128 --block 1024").ok().says("0%: a block of 1024 threads cannot be launched");
    let sweep = sandbox.json("tune k.cu --no-run -D NT=128 --block 1024 --vary define.NT=128,1024");
    assert_eq!(
        (&sweep["variants"][0]["status"], &sweep["variants"][1]["name"]),
        (&"unlaunchable".into(), &"NT=1024".into())
    );
    assert_eq!(
        sandbox.json("build triton_softmax.ptx --block 64 --dynamic-shared 0")["kernels"][0]["blocks_per_sm"],
        0
    );
}
