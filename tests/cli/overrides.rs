//! `define.NAME` changes what the name means to the kernel, and nothing else; or it refuses, or says that it did nothing.

use serde_json::Value;

use crate::harness::Sandbox;
use crate::inputs::{FRONT_ENDS, with_code};

/// In these sources `<4|8>` is 4 as written, and is to be 8 after `-D N=8`. `K(x)` is a kernel that stores x.
const MEANT: &[&str] = &[
    "#define N 4\nconstexpr int A = N;\n#undef N\n#define N <16|8>\nK(A * 100 + N)",
    "#define N <1 + \\\n 2|8\n> // N\nK(N + __LINE__)",
    "#define N(x) x\nconstexpr int N = <4|8>;\nK(N + N(1))",
    "enum { A = 1, N<| = 8>, B = 3 };\nK(N * 100 + B)",
    "enum class E { N = 2 };\nenum : int { N = <4|8> };\nK(N * 100 + int(E::N))",
    "template <int N> __device__ int f() { return N; }\n__device__ int g(int N) { return N; }\n\
     constexpr int N{<4|8>};\nK(N + f<100>() + g(1000))",
    "namespace a { constexpr int N = 1; }\nnamespace b { constexpr int N(<4|8>);\nK(N * 100 + a::N) }",
    "namespace a { constexpr int N = 1; }\nnamespace b { constexpr int N = <4|8>; }\nusing namespace b;\nK(N * 100 + a::N)",
    "namespace a { constexpr int N = <4|8>; }\nconstexpr int N = 2;\n__global__ void k(int* o) { using a::N; *o = N + 100 * ::N; }",
    "#ifndef N\n#define N 2\n#endif\n#if N > 1\n#undef N\n#define N <1|8>\n#endif\nK(N)",
    "struct A { static const int N = 1; };\nstruct B { static const int N = <4|8>; };\nK(B::N)",
    "// #define N 1\n/* constexpr int N = 2; */\n__device__ char s[] = \"#define N 3\";\nconst int N = <4|8>;\nK(N + s[o[1]])",
    "#if __CUDA_ARCH__ >= 900\nconstexpr int N = <4|8>;\n#else\nconstexpr int N = 2;\n#endif\nK(N)",
    "#ifdef NEVER\n#include \"overrides/n.h\"\n#endif\n#ifndef N\n#define N <2|8>\n#endif\nK(N)",
    "constexpr int N = <\n#ifdef BIG\n64\n#else\n4\n#endif|8\n\n\n\n\n>\n;\nK(N + __LINE__)",
    "constexpr int M = 2;\n__global__ void k(int* o) { const int a[2] = {1, 2}, N = <M * 2|8>, b = a[0] < M; *o = N + b; }",
    "template <class T> __device__ int f(T* in) { const int N = in[1]; return N; }\n\
     __device__ int g() { const int N = <sizeof(int)|8>; return N; }\nK(f(o) + g())",
];

fn sandbox_for(source: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", format!("#define K(x) __global__ void k(int* o) {{ *o = x; }}\n{source}\n"));
    sandbox
}

/// `source` as written and as meant, with its kernel written out.
fn written_and_meant(source: &str) -> [String; 2] {
    let choice = regex::Regex::new(r"<([^<>|]*)\|([^<>|]*)>").unwrap();
    let kernel = regex::Regex::new(r"\bK\((.*)\)").unwrap();
    let source = kernel.replace(source, "__global__ void k(int* o) { *o = $1; }");
    ["$1", "$2"].map(|side| choice.replace_all(&source, side).into_owned() + "\n")
}

fn code_hashes(build: &Value) -> Vec<&Value> {
    build["kernels"].as_array().unwrap().iter().map(|kernel| &kernel["code_hash"]).collect()
}

fn lines(build: &Value, code: &str) -> Vec<u64> {
    with_code(build, code).iter().map(|diagnostic| diagnostic["line"].as_u64().unwrap()).collect()
}

/// Builds `file` with `arguments`, and holds it to the file in which `from` has been edited to `to`.
#[track_caller]
fn same_as_edit(sandbox: &Sandbox, file: &str, arguments: &str, [from, to]: [&str; 2]) -> Value {
    sandbox.write("overrides/edited.cu", sandbox.read(file).replacen(from, to, 1));
    let build = sandbox.json(&format!("build {file} {arguments}"));
    let edited =
        sandbox.json(&format!("build overrides/edited.cu -s front_end={}", build["front_end"].as_str().unwrap()));
    assert_eq!(code_hashes(&build), code_hashes(&edited), "{file}: {build:#}");
    build
}

#[test]
fn an_override_is_the_edit_that_was_meant() {
    let sandbox = Sandbox::new();
    for front_end in FRONT_ENDS {
        for (file, define, edit, noted) in [
            ("run_time_value.cu", "N=8", ["N = 4", "N = 8"], &[1][..]),
            ("member.cu", "TILE=32", ["#include \"cfg.h\"", "constexpr int TILE = 32;"], &[1]),
            ("two_declarators.cu", "A=8", ["A = 4", "A = 8"], &[1]),
            ("half_guard.cu", "BM=128", ["BM 64", "BM 128"], &[4]),
            ("dead_branch.cu", "N=8", ["N 2", "N 8"], &[]),
        ] {
            let arguments = format!("-D {define} -s front_end={front_end}");
            let build = same_as_edit(&sandbox, &format!("overrides/{file}"), &arguments, edit);
            assert_eq!(lines(&build, "override"), noted, "{file}");
            assert_eq!(build["diagnostics"].as_array().unwrap().len(), noted.len(), "{build:#}");
        }
    }
    let build = sandbox.json("build overrides/member.cu -D TILE=32");
    assert!(with_code(&build, "override")[0]["file"].as_str().unwrap().ends_with("cfg.h"));
    let both = sandbox.json("build overrides/half_guard.cu -D BM=128 -D BN=32");
    assert_eq!(lines(&both, "override"), [0; 0]);
}

#[test]
fn the_name_is_looked_up_as_the_kernel_does() {
    let sandbox = Sandbox::new();
    sandbox.write("overrides/n.h", "constexpr int N = 1;\n");
    for source in MEANT {
        let [written, meant] = written_and_meant(source);
        sandbox.write("k.cu", &written).write("meant.cu", meant);
        let (build, meant) = (sandbox.json("build k.cu -D N=8"), sandbox.json("build meant.cu"));
        assert_eq!(code_hashes(&build), code_hashes(&meant), "{written}{build:#}");
        assert!(with_code(&build, "override").len() <= 1 && with_code(&build, "no-effect").is_empty(), "{build:#}");
    }
}

#[test]
fn each_kernel_gets_its_own_definition_and_what_follows_it_is_left_alone() {
    let sandbox = Sandbox::new();
    let kernel =
        |name: &str, value: u32| format!("__global__ void {name}(int* o) {{ const int N = {value}; *o = N; }}\n");
    sandbox
        .write("a.cuh", kernel("a", 1))
        .write("k.cu", format!("#include \"a.cuh\"\n{}#define N 3\n", kernel("b", 2)));
    assert_eq!(lines(&sandbox.json("build k.cu -D N=8"), "override"), [2, 1]);
    assert_eq!(lines(&sandbox.json("build k.cu -D N=8 -k a"), "override"), [1]);
}

#[test]
fn a_macro_that_a_pragma_brings_back_is_changed_only_where_the_user_picks_it() {
    let sandbox = Sandbox::new();
    let source = "#define N 4\n#pragma push_macro(\"N\")\n#undef N\n#define N 5\n__device__ int f() { return N; }\n\
                  #pragma pop_macro(\"N\")\n__global__ void k(int* o) { o[0] = N; o[1] = f(); }\n";
    sandbox.write("k.cu", source).run("build k.cu -D N=8").exits(2).says("pop_macro").says("-D N@1=8");
    same_as_edit(&sandbox, "k.cu", "-D N@1=8", ["N 4", "N 8"]);
}

#[test]
fn an_unclear_name_is_refused_with_a_way_to_pick_each_definition() {
    let sandbox = Sandbox::new();
    let source = "#include \"b.h\"\nstruct A { static constexpr int N = 1; };\n\
                  template <class T> __device__ int f() { return T::N; }\n\
                  __global__ void k(int* o) { *o = f<A>() + 100 * f<B>(); }\n";
    sandbox.write("k.cu", source).write("b.h", "struct B { static constexpr int N = 2; };\n");
    let refused = sandbox.run("build k.cu -D N=8").exits(2).says("error[override-refused]");
    refused.says("-D N@A=8 changes k.cu:2: A::N = 1").says("-D N@B=8 changes b.h:1: B::N = 2");
    sandbox.write("overrides/b.h", sandbox.read("b.h"));
    same_as_edit(&sandbox, "k.cu", "-D N@A=8", ["N = 1", "N = 8"]);
    same_as_edit(&sandbox, "k.cu", "-D N@2=8", ["N = 1", "N = 8"]);
    let by_file = same_as_edit(
        &sandbox,
        "k.cu",
        "-D N@b.h:1=8",
        ["#include \"b.h\"", "struct B { static constexpr int N = 8; };"],
    );
    sandbox.write("k.cu.warpdial.toml", "[variants.v]\ndefine = { 'N@b.h:1' = 8 }\n");
    assert_eq!(code_hashes(&sandbox.json("build k.cu --variant v")), code_hashes(&by_file));
    sandbox.write(
        "line.cu",
        "__global__ void k(int* o) { { const int N = 1; o[0] = N; } { const int N = 2; o[1] = N; } }",
    );
    sandbox.run("build line.cu -D N=8").exits(2).says("-D N@1.72=8 changes line.cu:1: k::N = 2");
    same_as_edit(&sandbox, "line.cu", "-D N@1.72=8", ["N = 2", "N = 8"]);
    sandbox.run("build k.cu -D N@3=8").exits(2).says("no definition of N is compiled at `3`").says("-D N@A=8");
}

#[test]
fn what_is_no_constant_is_not_changed() {
    let run = |source: &str| sandbox_for(source).run("build k.cu -D N=8");
    run("__global__ void k(int* o) { const int N = o[1]; *o = N; }").exits(2).says("known only at run time");
    run("#define N(x) x\nK(N(1))").exits(2).says("-D 'N(x)=...'");
    run("__global__ void k(int* o, int N) { *o = N; }").exits(1).says("N is a parameter or a variable here");
}

#[test]
fn a_macro_that_leaves_the_code_as_it_was_says_so() {
    let sandbox = Sandbox::new();
    for front_end in FRONT_ENDS {
        let build = sandbox.json(&format!("build overrides/shadowed.cu -D N=8 -s front_end={front_end}"));
        assert!(with_code(&build, "no-effect")[0]["message"].as_str().unwrap().contains("k is unaffected"));
        assert_eq!(lines(&build, "override-hidden"), [2]);
    }
    same_as_edit(&sandbox, "overrides/shadowed.cu", "-D N@k=8", ["N = 16", "N = 8"]);

    sandbox.write(
        "k.cu",
        "constexpr int N = 4;\n#define M 4\n__global__ void a(int* o) { *o = N; }\n__global__ void b(int* o) { *o = M; }",
    );
    let idle = |line: &str| with_code(&sandbox.json(line), "no-effect").len();
    assert_eq!(idle("build k.cu -k a -D N=8"), 0);
    assert_eq!(idle("build k.cu -k b -D N=4"), 0);
    assert_eq!(idle("build k.cu -k b -D N=8 -D M=8"), 1);
    assert_eq!(idle("diff k.cu -k b -b define.N=8"), 1);
    sandbox.write("k.warpdial.toml", "kernel = 'b'\n[variants.v]\ndefine.N = 8\n[launch]\ngrid = 1\nblock = 1\nargs = [{ type = 'i32', len = 1, role = 'out' }]");
    sandbox.run("bench k.cu").says("v: define.N = 8: b is unaffected");
    assert_eq!(idle("tune k.cu -k b -D N=8 --vary define.M=1,2 --no-run"), 1);
    sandbox.run("tune k.cu -k b --vary define.N=1,2 --no-run").ok().says("define.N gave the same code").says("k.cu:1");
}

#[test]
fn a_macro_or_parameter_that_nothing_names_gets_a_note() {
    let sandbox = Sandbox::new();
    let source = "// TYPO\n#define CAT(x) SIZE_##x\ntemplate <int N> __global__ void k(int* o) { *o = N + CAT(A); }";
    sandbox.write("k.cu", source);
    sandbox.write(
        "k.cu.warpdial.toml",
        "kernel = 'k<{n}>'\n[base]\nparam = { n = 2, t = 64 }\n[launch]\nblock = 't + X'\n",
    );
    let unused = |line: &str| -> Vec<String> {
        let json = sandbox.json(&format!("{line} -D SIZE_A=B -D B=1 -D X=0 -D NDEBUG"));
        let key = |note: &&Value| note["message"].as_str().unwrap().split(' ').next().unwrap().into();
        with_code(&json, "unused").iter().map(key).collect()
    };
    assert_eq!(unused("build k.cu"), [""; 0]);
    assert_eq!(unused("build k.cu -D TYPO=1 -s param.m=1"), ["param.m", "define.TYPO"]);
    assert_eq!(unused("diff k.cu -b param.m=1"), ["param.m"]);
    assert_eq!(unused("tune k.cu --vary param.m=1,2,3 --no-run"), ["param.m"]);
}

#[test]
fn a_sweep_overrides_with_the_value_that_the_build_passes_in_vain() {
    let sandbox = Sandbox::new();
    let sweep =
        sandbox.json("tune overrides/plain.cu --nvcc-line 'nvcc -DTILE=32' --vary define.TILE=8,32,64 --no-run");
    let rows = sweep["variants"].as_array().unwrap();
    let mut sizes: Vec<_> = rows.iter().map(|row| row["kernel"]["shared_bytes"].as_u64().unwrap()).collect();
    sizes.sort();
    assert_eq!(sizes, [8, 16, 32, 64]);
}

#[test]
fn neither_a_sweep_nor_a_toggle_pays_a_compile_for_each_variant() {
    let sandbox = Sandbox::new();
    let compiles = |line: &str| {
        let log = sandbox.run(&format!("{line} -v")).ok().err();
        log.lines().filter(|line| line.contains("NVRTC") && line.contains("compute_")).count()
    };
    // There are the base, four variants and one probe.
    assert_eq!(compiles("tune overrides/half_guard.cu --vary define.BM=1,2,3,4 --no-run"), 6);
    assert_eq!(compiles("build overrides/half_guard.cu -D BM=4"), 0);
    assert_eq!(compiles("build overrides/half_guard.cu -D BM=4 -s fast_math"), 1);
}

#[test]
fn the_name_of_a_type_is_said_to_be_one() {
    let sandbox = Sandbox::new();
    for alias in ["typedef float real;", "using real = float;"] {
        sandbox.write("k.cu", format!("{alias}\n__global__ void k(real* o) {{ *o = 1; }}"));
        sandbox
            .run("build k.cu -D real=double")
            .exits(1)
            .says("k.cu:1: note[override-refused]: real is a type's name here");
    }
}

/// As a flag, each of these names would break the compiler's own headers.
#[test]
fn the_live_branch_is_found_for_a_name_that_the_toolkit_uses() {
    let sandbox = Sandbox::new();
    for (name, front_end) in [("T", "nvrtc"), ("x", "nvrtc"), ("T", "nvcc")] {
        let definitions = format!("#if __CUDA_ARCH__ >= 800\n#define {name} 4\n#else\n#define {name} 2\n#endif\n");
        sandbox.write("k.cu", format!("{definitions}__global__ void k(int* out) {{ out[0] = 1000 + {name}; }}\n"));
        sandbox
            .run(&format!("build k.cu --arch sm_90 -D {name}=9 -s front_end={front_end} --emit ptx"))
            .ok()
            .says(", 1009;");
    }
}
