//! `front_end=auto` takes NVRTC only where the program means the same as under nvcc.

use std::fs;
use std::os::unix::fs::symlink;

use crate::harness::{self, Run, Sandbox};
use crate::inputs::with_code;

const STORE_V: &str = "\n__global__ void k(float* o) { *o = V; }\n";

/// Each defines `V`, to something else under each front end, and the note must name the second text.
const DIFFERING: &[(&str, &str)] = &[
    ("#ifdef __CUDACC_RTC__\n#define V 1\n#else\n#define V 2\n#endif", "__CUDACC_RTC__"),
    ("#define NEW (__GNUC__ > 4)\n#if NEW\n#define V 1\n#else\n#define V 2\n#endif", "__GNUC__"),
    ("#include \"linux.h\"", "linux.h:1"),
    ("#ifdef __USE_FAST_MATH__\n#define V 1\n#else\n#define V 2\n#endif", "__USE_FAST_MATH__"),
    ("#ifndef M_PI\n#define M_PI 3\n#endif\n#define V M_PI", "M_PI"),
    ("#if __has_include(<unistd.h>)\n#define V 1\n#else\n#define V 2\n#endif", "unistd.h"),
    ("#include <cstdint>\n#define V sizeof(int_fast16_t)", "int_fast16_t"),
    ("#include <complex>\n#define V alignof(std::complex<float>)", "std::complex"),
    (
        "#include <cstdint>\ntemplate <class T> __device__ int f(T) { return 1; }\n\
         __device__ int f(size_t) { return 2; }\n#define V f(uint64_t(1))",
        "uint64_t",
    ),
    ("#include <stdio.h>\n#ifdef EOF\n#define V 1\n#else\n#define V 2\n#endif", "`EOF`"),
    (
        "#include <limits>\n#include <cuda_fp16.h>\n\
         template <class T> constexpr int digits = std::numeric_limits<T>::digits;\n#define V digits<half>",
        "numeric_limits",
    ),
    (
        "#include <utility>\n#include <type_traits>\n#define V std::is_trivially_copyable_v<std::pair<int, int>>",
        "std::pair",
    ),
    ("#include <array>\n#define V sizeof(std::array<int, 0>)", "std::array"),
    ("struct S { char a; int b; } __attribute__((packed));\n#define V sizeof(S)", "attribute"),
    ("typedef struct { char a; int b; } __attribute__((packed)) S;\n#define V sizeof(S)", "attribute"),
    ("struct [[gnu::packed]] S { char a; int b; };\n#define V sizeof(S)", "attribute"),
    ("typedef struct { char a; } __align__(16) S;\n#define V sizeof(S)", "alignment"),
    ("#define WIDE __attribute__((aligned(16)))\ntypedef struct { char a; } WIDE S;\n#define V sizeof(S)", "alignment"),
    ("#define V 4\n#pragma push_macro(\"V\")\n#undef V\n#define V 5\n#pragma pop_macro(\"V\")", "pop_macro"),
    ("#if __COUNTER__ + __COUNTER__ == 1\n#define V 1\n#else\n#define V 2\n#endif", "__COUNTER__"),
    ("#define NDEBUG\n#include <cassert>\n#define V (assert(o[1] > 0), 1)", "NDEBUG"),
    ("#define V pow(o[1], 3)", "`pow`"),
    ("#include <cmath>\n#define V std::fmod(o[1], 3)", "`fmod`"),
    ("#define V fma(o[1], 3, o[2])", "`fma`"),
];

#[test]
fn a_program_that_means_something_else_to_nvrtc_gets_nvcc() {
    let sandbox = Sandbox::new();
    sandbox.write("linux.h", "#if defined(__linux__)\n#define V 1\n#else\n#define V 2\n#endif\n");
    // nvcc takes most functions of a float and an integer only with this option.
    let line = "build k.cu -s relaxed_constexpr";
    for (source, named) in DIFFERING {
        sandbox.write("k.cu", format!("{source}{STORE_V}"));
        let (auto, nvrtc) = (sandbox.json(line), sandbox.json(&format!("{line} -s front_end=nvrtc")));
        assert_eq!(auto["front_end"], "nvcc", "{source}");
        assert!(with_code(&auto, "front-end")[0]["message"].as_str().unwrap().contains(named), "{auto:#}");
        assert_ne!(auto["kernels"][0]["code_hash"], nvrtc["kernels"][0]["code_hash"], "{source}");
        assert_eq!(with_code(&nvrtc, "nvrtc-differs")[0]["severity"], "warning", "{source}");
    }
    assert_eq!(sandbox.kernel("builds/int64.cu")["registers"], 28);
}

#[test]
fn a_variant_follows_a_base_that_only_a_compile_shows_to_differ() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", "#ifndef E\n#define E 3\n#endif\n__global__ void k(float* o) { *o = pow(o[1], E); }");
    sandbox.write("k.cu.warpdial.toml", "[variants.real]\ndefine.E = '3.f'\n");
    assert_eq!(sandbox.json("build k.cu --variant real")["front_end"], "nvcc");
}

#[test]
fn ordinary_code_keeps_nvrtc() {
    let sandbox = Sandbox::new();
    let source = "#ifndef __INT8_GEMM_H__\n#define __INT8_GEMM_H__\n#endif\n\
                  #ifndef __CUDACC_RTC__\n#include <cstdio>\n#endif\n#include <cstdint>\n#include <cmath>\n\
                  #if defined(_WIN32) || CUDART_VERSION < 11000 || !__has_include(<cuda_fp16.h>) || __has_include(\"own.h\")\n\
                  #error no\n#endif\n\
                  __global__ void k(float* o, double* d, int64_t n, size_t m) { o[n] = pow(o[m], 2.f) + std::fmax(d[1], 0.); }";
    sandbox.write("k.cu", source);
    for file in ["k.cu", "saxpy.cu", "sgemm.cu", "nbody.cu", "softmax.cu", "std_headers.cu", "group_totals.cu"] {
        let build = sandbox.json(&format!("build {file}"));
        assert_eq!((&build["front_end"], &build["diagnostics"]), (&"nvrtc".into(), &serde_json::json!([])), "{file}");
    }
}

#[test]
fn a_file_that_only_nvrtc_takes_gets_it_with_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", format!("#ifdef __CUDACC_RTC__\n#define V 1\n#endif{STORE_V}"));
    let build = sandbox.json("build k.cu");
    assert_eq!((&build["front_end"], with_code(&build, "nvrtc-differs").len()), (&"nvrtc".into(), 1));
}

#[test]
fn a_toolkit_without_nvcc_that_shares_its_headers_with_the_c_library_works_and_warns() {
    let sandbox = Sandbox::new();
    let (real, root) = (harness::toolchain(), sandbox.path("usr"));
    for folder in ["bin", "include"] {
        fs::create_dir_all(root.join(folder)).unwrap();
        for entry in fs::read_dir(real.join(folder)).unwrap().map(Result::unwrap) {
            if entry.file_name() != "nvcc" {
                symlink(entry.path(), root.join(folder).join(entry.file_name())).unwrap();
            }
        }
    }
    symlink(real.join("lib"), root.join("lib")).unwrap();
    for header in ["stdint.h", "stdio.h", "math.h"] {
        sandbox.write(&format!("usr/include/{header}"), "#include <bits/libc-header-start.h>\n");
    }
    let build = |file: &str| {
        Run::of(sandbox.command(&format!("build {file} --json")).env("WARPDIAL_TOOLCHAIN", &root)).ok().json()
    };
    assert_eq!(build("std_headers.cu")["front_end"], "nvrtc");
    assert_eq!(with_code(&build("builds/int64.cu"), "nvrtc-differs").len(), 1);
}
