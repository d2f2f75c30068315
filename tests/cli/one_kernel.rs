//! One kernel of a large file: only that is assembled, and it gets the code and the figures that the whole file gives.

use serde_json::Value;

use crate::harness::Sandbox;

/// Each kernel has something in common with another that the module lays out once for all.
const SHARING: &str = r#"
#include <cassert>
#include <cstdio>
__constant__ float near[16], far[8];
__device__ int first[4], second[4];
__shared__ float left[32], right[66];
extern __shared__ float sized_by_launch[];
__device__ __noinline__ float helper(float x) { return sinf(x) * far[1]; }
__device__ __noinline__ int depth(int n) { return n < 2 ? n : depth(n - 1) + depth(n - 2); }
#define KERNEL(name) extern "C" __global__ void name(float* p)
KERNEL(reads_first) { left[threadIdx.x] = near[threadIdx.x] + first[1]; __syncthreads(); *p = left[3]; }
KERNEL(reads_second) { right[threadIdx.x] = far[threadIdx.x] + second[1]; __syncthreads(); *p = right[3]; }
KERNEL(reads_both) { right[threadIdx.x] = left[threadIdx.x] = p[1]; __syncthreads(); *p = right[3] + left[7]; }
KERNEL(prints) { *p = helper(p[1]); printf("%d", second[0]); }
KERNEL(asserts) { assert(*p > first[0]); }
KERNEL(allocates) { *(void**)p = malloc(8); printf("done"); }
KERNEL(dynamic) { sized_by_launch[threadIdx.x] = p[1]; __syncthreads(); *p = sized_by_launch[2]; }
KERNEL(__launch_bounds__(1024, 2) bounded) { *p = helper(p[2]) / p[3]; }
KERNEL(recurses) { *p = depth(p[1]); }
KERNEL(recurses_too) { *p = depth(p[2]) + 1; }
"#;
const NAMES: [&str; 10] = [
    "reads_first",
    "reads_second",
    "reads_both",
    "prints",
    "asserts",
    "allocates",
    "dynamic",
    "bounded",
    "recurses",
    "recurses_too",
];

/// Enough PTX to be worth leaving out, as 12 instances of `filler`.
pub const FILLER: &str = r#"
template <int N> __global__ void filler(float* p) {
    float x = p[threadIdx.x];
#pragma unroll
    for (int i = 0; i < 200 + N; i++) x = x * x + p[i * N];
    p[threadIdx.x] = x;
}
#define FOUR(n) template __global__ void filler<n>(float*); template __global__ void filler<n + 1>(float*); \
    template __global__ void filler<n + 2>(float*); template __global__ void filler<n + 3>(float*);
FOUR(1) FOUR(5) FOUR(9)
"#;

/// The kernels of a build, and whether ptxas was spared some.
fn build(sandbox: &Sandbox, arguments: &str) -> (Vec<Value>, bool) {
    let run = sandbox.run(&format!("-v build --json --arch sm_90 {arguments}")).ok();
    (run.json()["kernels"].as_array().unwrap().clone(), run.err().contains("of the file's"))
}

fn named<'a>(kernels: &'a [Value], symbol: &str) -> &'a Value {
    kernels.iter().find(|kernel| kernel["symbol"] == symbol).unwrap()
}

#[test]
fn a_kernel_alone_has_the_hash_and_the_figures_that_it_has_in_the_whole_file() {
    let sandbox = Sandbox::new();
    // The table of addresses is in another order if the file's last kernel calls `printf`.
    let last_prints =
        "template <int> __global__ void last() { printf(\"last\"); }\ntemplate __global__ void last<0>();";
    sandbox.write("k.cu", [SHARING, FILLER].concat()).write("printing.cu", [SHARING, FILLER, last_prints].concat());
    for file in ["k.cu", "printing.cu", "k.cu -s front_end=nvcc"] {
        let (whole, is_part) = build(&sandbox, file);
        assert!(!is_part);
        for name in NAMES {
            let (alone, is_part) = build(&sandbox, &format!("{file} -k {name}"));
            assert!(is_part, "{file} {name}");
            assert_eq!(alone, [named(&whole, name).clone()], "{file}");
        }
    }
}

#[test]
fn that_holds_under_the_options_of_the_assembler() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", [SHARING, FILLER].concat());
    for setting in [
        "ptxas.opt_level=0",
        "ptxas.max_registers=24",
        "ptxas.position_independent=true",
        "line_info=off",
        "debug=on",
        "relocatable=on",
        "assembler=nvjitlink",
    ] {
        let (whole, _) = build(&sandbox, &format!("k.cu -s {setting}"));
        for name in ["prints", "bounded", "recurses", "dynamic"] {
            let (alone, _) = build(&sandbox, &format!("k.cu -s {setting} -k {name}"));
            assert_eq!(alone, [named(&whole, name).clone()], "{setting}");
        }
    }
}

#[test]
fn a_file_that_calls_through_a_pointer_is_assembled_whole() {
    let sandbox = Sandbox::new();
    let pointer = "__global__ void indirect(float (*f)(float), float* p) { *p = f(*p); }";
    sandbox.write("k.cu", [SHARING, FILLER, pointer].concat());
    assert!(!build(&sandbox, "k.cu -k indirect").1);
}

#[test]
fn the_other_kernels_keep_their_names_and_what_is_written_out_has_them_all() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", FILLER);
    let only = "--arch sm_90 -k _Z6fillerILi3EEvPf";
    sandbox.run(&format!("build k.cu {only} -o all.cubin")).ok();
    assert_eq!(sandbox.json("build all.cubin")["kernels"].as_array().unwrap().len(), 12);
    assert_eq!(sandbox.run(&format!("build k.cu {only} --emit ptx")).ok().out().matches(".entry").count(), 12);
    let sass = sandbox.run(&format!("build k.cu {only} --emit sass")).ok().out();
    assert!(sass.contains("_Z6fillerILi3EEvPf") && !sass.contains("_Z6fillerILi12EEvPf"));
    // The template's name alone would mean all twelve.
    sandbox.run(&format!("init k.cu {only}")).ok();
    assert!(sandbox.read("k.warpdial.toml").contains("kernel = \"filler<3>\""));
    sandbox.run("check k.cu --arch sm_90").says("limits this check to 1 of the file's 12 kernels");
}

#[test]
fn another_kernel_that_only_traps_costs_no_second_run_of_the_front_end() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", sandbox.read("trap_stub.cu") + "\n__global__ void plain(int* p) { *p = 1; }");
    assert!(sandbox.run("-v build k.cu --arch sm_90").ok().err().contains("compute_90a"));
    assert!(!sandbox.run("-v build k.cu --arch sm_90 -k plain -s ftz=on").ok().err().contains("compute_90a"));
}

#[test]
fn the_sass_of_one_kernel_lacks_those_that_were_assembled_only_for_the_layout() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", format!("{SHARING}{FILLER}"));
    let sass = sandbox.run("build k.cu --arch sm_90 -k dynamic --emit sass").ok().out();
    assert_eq!(Vec::from_iter(sass.lines().filter(|line| line.starts_with(".text."))), [".text.dynamic:"]);
    assert!(!build(&sandbox, "k.cu -k dynamic -s ptxas.sanitize=memcheck").1);
}

#[test]
fn a_saved_symbol_finds_its_kernel_after_the_file_s_hash_has_changed() {
    let sandbox = Sandbox::new();
    let source = "static __device__ float one() { return 1; }\nstatic __device__ float two() { return 2; }\n\
        template <float (*f)()> static __global__ void k(float* p) { *p = f(); }\n\
        void run(float* p) { k<one><<<1, 1>>>(p); k<two><<<1, 1>>>(p); }\n";
    sandbox.write("k.cu", source).write("copy/k.cu", format!("void first() {{}}\n{source}"));
    let saved = build(&sandbox, "k.cu").0.remove(1);
    let (found, _) = build(&sandbox, &format!("copy/k.cu -k {}", saved["symbol"].as_str().unwrap()));
    assert_ne!(found[0]["symbol"], saved["symbol"]);
    assert_eq!((found.len(), &found[0]["code_hash"]), (1, &saved["code_hash"]));
}

#[test]
fn an_export_does_not_vouch_for_a_file_whose_other_kernel_cannot_be_assembled() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", format!("{FILLER}__global__ void broken() {{ asm volatile(\"bogus.op;\"); }}"));
    let run = sandbox.run("export k.cu --arch sm_90 -k filler<1> --as nvcc").says("could not compile this variant");
    assert!(!run.err().contains("gives the same code"));
}
