//! People's own files open unedited: standard headers, their own definitions, templates, PyTorch, fragments.

use serde_json::Value;

use crate::harness::Sandbox;

pub const FRONT_ENDS: [&str; 2] = ["nvrtc", "nvcc"];
/// A kernel with `SIZE` bytes of shared memory.
pub const SIZED: &str =
    "__global__ void k(char* x) { __shared__ volatile char s[SIZE]; s[x[0]] = 1; x[1] = s[x[2]]; }\n";

pub fn with_code<'a>(json: &'a Value, code: &str) -> Vec<&'a Value> {
    json["diagnostics"].as_array().unwrap().iter().filter(|diagnostic| diagnostic["code"] == code).collect()
}

fn names(json: &Value) -> Vec<&str> {
    let mut names: Vec<_> = json["kernels"].as_array().unwrap().iter().map(|k| k["name"].as_str().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn standard_headers_work_beside_libcudacxx_and_cub_in_every_release() {
    for release in ["12.9", "13.0", "13.5"] {
        let sandbox = Sandbox::new().with(release);
        let mixed =
            sandbox.read("std_headers.cu") + "#include <cooperative_groups.h>\n" + &sandbox.read("group_totals.cu");
        sandbox.write("mixed.cu", mixed);
        let build = sandbox.json(&format!("build mixed.cu -s toolchain={release}"));
        assert_eq!((&build["front_end"], &build["diagnostics"]), (&"nvrtc".into(), &Value::Array(vec![])), "{release}");
        assert_eq!(names(&build), ["group_totals", "std_headers"]);
    }
}

#[test]
fn what_nvcc_gives_for_free_comes_only_to_a_file_that_needs_it() {
    let sandbox = Sandbox::new();
    let free = "struct S { int a, b; }; static_assert(offsetof(S, b) == 4, \"\");\n\
        __global__ void k(float* x, uint32_t n) { constexpr float top = INFINITY; x[n] = x[0] < top ? std::sqrt(x[1]) * float(M_PI) : NAN; }";
    sandbox
        .write("free.cu", free)
        .write("own.cu", "typedef unsigned long uint64_t;\n__global__ void k(uint64_t* x) { *x = 1; }");
    let has_prelude =
        |file| sandbox.json(&format!("build {file} -s front_end=nvrtc"))["commands"].to_string().contains("prelude");
    assert_eq!([has_prelude("free.cu"), has_prelude("own.cu")], [true, false]);
    sandbox.write("free.cu", format!("#include <cstdint>\n{free}"));
    let [nvrtc, nvcc] = FRONT_ENDS.map(|front_end| sandbox.kernel(&format!("free.cu -s front_end={front_end}")));
    assert_eq!(nvrtc["code_hash"], nvcc["code_hash"]);
}

#[test]
fn a_define_overrides_the_file_s_own_in_memory() {
    for front_end in FRONT_ENDS {
        let sandbox = Sandbox::new();
        let before = sandbox.read("own_define.cu");
        for (define, line) in [("TILE=32", 2), ("kDepth=4", 3)] {
            let build = sandbox.json(&format!("build own_define.cu -D {define} -s front_end={front_end}"));
            assert_eq!(
                (&build["kernels"][0]["shared_bytes"], &with_code(&build, "override")[0]["line"]),
                (&256.into(), &line.into())
            );
        }
        assert_eq!(sandbox.read("own_define.cu"), before);
    }
}

#[test]
fn an_override_reaches_headers_and_keeps_lines_and_paths() {
    for front_end in FRONT_ENDS {
        let sandbox = Sandbox::new();
        sandbox
            .write("inc/a/outer.h", "#pragma once\n#include \"../sizes.h\"\n")
            .write("inc/sizes.h", "#pragma once\n#define A \\\n 1\nstatic const int B = 2;\n#ifndef C\n#define C 4\n#endif\n__device__ void f() { int unused; }")
            .write("src/k.cu", format!("#include <a/outer.h>\n#include <sizes.h>\n#define SIZE (A * B * C)\n{SIZED}"));
        let line = format!("build src/k.cu -I inc -D A=3 -D B=5 -D C=8 -s front_end={front_end}");
        let build = sandbox.json(&format!("{line} --emit ptx"));
        assert_eq!(
            (&build["kernels"][0]["shared_bytes"], with_code(&build, "override").len()),
            (&120.into(), 2),
            "{build:#}"
        );
        let unused = with_code(&build, "177")[0];
        assert!(
            unused["file"].as_str().unwrap().starts_with(sandbox.path("inc").to_str().unwrap()) && unused["line"] == 8
        );
        assert!(build["output"].as_str().unwrap().contains(&format!("\"{}\"", sandbox.path("src/k.cu").display())));
    }
}

#[test]
fn an_uninstantiated_template_asks_for_its_arguments() {
    let sandbox = Sandbox::new();
    let alone = sandbox.run("build template_only.cu --json").exits(2).says("ops::fill<class T, int N>").json();
    assert_eq!(with_code(&alone, "template")[0]["line"], 4);
    sandbox.write("k.cu", "#include \"template_only.cu\"\n__global__ void other() {}");
    assert_eq!(names(&sandbox.json("build k.cu")), ["other()"]);
    sandbox.run("build k.cu -k fill").exits(2).says("error[template]").says("-k 'ops::fill<...>'");
    sandbox.run("build k.cu -k fil").exits(2).says("no kernel is named");
}

#[test]
fn nvcc_takes_any_text_as_text_and_gives_the_same_ptx_each_time() {
    let sandbox = Sandbox::new();
    let odd = "a $(touch ran) `touch ran`, 'b'; é";
    let source = "#include \"beside.h\"\n#include <far.h>\n#if __has_include(<beside.h>)\n#error found by angles\n#endif\n\
                  namespace { __device__ int hidden; }\n__device__ int* get() { return &hidden; }\n#define SIZE (sizeof(TEXT) + NEAR + FAR)\n";
    sandbox
        .write(&format!("{odd}/{odd}.cu"), format!("{source}{SIZED}"))
        .write(&format!("{odd}/beside.h"), "#define NEAR 1");
    sandbox.write(&format!("{odd} \"2\"/far.h"), "#define FAR 2");
    let text = format!("{odd}$(touch {})", sandbox.path("ran").display());
    let build = || {
        sandbox.json("cache clear");
        let mut command = sandbox.command("build -s front_end=nvcc --emit ptx --json");
        command.args([&format!("{odd}/{odd}.cu"), "-I", &format!("{odd} \"2\""), "-D", &format!("TEXT=\"{text}\"")]);
        crate::harness::Run::of(&mut command).ok().json()
    };
    let first = build();
    assert_eq!(first["kernels"][0]["shared_bytes"], text.len() + 4);
    assert_eq!(first["output"], build()["output"]);
    assert!(!sandbox.path("ran").exists());
    sandbox.run("build saxpy.cu -s 'raw.nvcc=-Xcompiler=$(true)'").exits(2).says("to a shell");
}

#[test]
fn a_pytorch_extension_opens_without_pytorch() {
    let sandbox = Sandbox::new();
    let build = sandbox.json("build extension.cu");
    let kernels = names(&build).into_iter().map(|name| name.split('(').next().unwrap()).collect::<Vec<_>>();
    assert_eq!(kernels, ["void fill<1>", "void scale<c10::Half>", "void scale<double>", "void scale<float>"]);
    assert_eq!((with_code(&build, "pytorch").len(), &with_code(&build, "host-code")[0]["line"]), (1, &26.into()));
    // Device code that needs what the stand-in lacks is never emptied.
    sandbox.write("k.cu", "#include <ATen/ATen.h>\n#define FN __device__\nFN int f() { return at::nothing; }\n__global__ void k(int* x) { *x = f(); }");
    sandbox.run("build k.cu").exits(1).says("has no member \"nothing\"");
}

#[test]
fn host_code_for_an_older_cuda_is_left_out_but_other_mistakes_are_errors() {
    let sandbox = Sandbox::new();
    let with_line =
        |line: &str| sandbox.read("host_program.cu").replace("  float* data;", &format!("  float* data; \n{line}"));
    sandbox
        .write("old.cu", with_line("cudaDeviceProp gpu;\nint clock = gpu.clockRate;"))
        .write("wrong.cu", with_line("nonsense();"));
    let build = sandbox.json("build old.cu");
    assert_eq!((names(&build).len(), with_code(&build, "host-code").len()), (2, 1));
    sandbox.run("build wrong.cu").exits(1).says("nonsense");
}

#[test]
fn a_fragment_is_compiled_through_its_parent() {
    let sandbox = Sandbox::new();
    sandbox.write("src/parts/k.cuh", format!("using Byte = Element;\n{SIZED}"));
    sandbox.write(
        "src/all.cu",
        "using Element = char;\n#define SIZE 24\n#include \"parts/k.cuh\"\n__global__ void other() {}",
    );
    sandbox.run("build src/parts/k.cuh").exits(1).says("--through src/all.cu");
    assert_eq!(names(&sandbox.json("build src/parts/k.cuh --through src/all.cu")), ["k(char*)"]);
    sandbox.run("build src/parts/k.cuh --through saxpy.cu").exits(2).says("does not include");
    sandbox.write("src/parts/k.cuh.warpdial.toml", "through = \"../all.cu\"");
    assert_eq!(sandbox.kernel("src/parts/k.cuh -D SIZE=48")["shared_bytes"], 48);
}

#[test]
fn a_failed_compile_says_what_would_supply_the_lack() {
    let sandbox = Sandbox::new();
    sandbox.write("include/lib/mine.h", "");
    for (source, advice) in [
        // A header of cuRAND's family that no machine has, whatever is installed on it.
        ("#include <curand_absent.h>", "warpdial toolchain install libraries"),
        ("#include <cutlass/cutlass.h>", "CUTLASS"),
        ("#include \"lib/mine.h\"", "pass -I include"),
        (SIZED, "-D SIZE=VALUE"),
        (
            "constexpr int f(int x) { return x; }\n__global__ void k(int* x) { *x = f(*x); }\nint main() {}",
            "-s relaxed_constexpr=true",
        ),
        ("int main() { auto f = [] __device__() {}; }", "-s extended_lambda=true"),
        ("__global__ void a() {}\n__global__ void k() { a<<<1, 1>>>(); }", "-s relocatable=true"),
        ("template <class T> concept Any = true;", "-s std=c++20"),
    ] {
        sandbox.write("src/k.cu", source).run("build src/k.cu").exits(1).says(advice);
    }
}

#[test]
fn a_launch_beside_a_macro_without_a_semicolon_is_kept_and_a_lost_one_is_warned_of() {
    let sandbox = Sandbox::new();
    let head = "#define SYNC(what) { cudaThreadSynchronize(); }\n__global__ void plain() {}\n\
                template <class T> __global__ void k(T* o) { *o = 1; }";
    let cases = [
        ("SYNC(\"a\")\n k<<<1, 1>>>(o);\n SYNC(\"b\")\n", 2, "note"),
        ("k<<<cudaThreadSynchronize(), 1>>>(o);\n", 1, "warning"),
    ];
    for (body, kernels, severity) in cases {
        sandbox.write("k.cu", format!("{head}\nvoid go(int* o) {{\n {body}}}"));
        let build = sandbox.json("build k.cu");
        assert_eq!((names(&build).len(), &with_code(&build, "host-code")[0]["severity"]), (kernels, &severity.into()));
    }
}
