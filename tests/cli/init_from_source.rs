//! What `init` takes from a kernel's `<<<...>>>`, and what it must leave a guess.

use crate::harness::Sandbox;
use crate::init::{assert_has, draft};

const KERNEL: &str = "(float* x, int n) { int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < n) x[i] = 1; }";

/// Each case is the body of a host function that launches `K`, with parts of its draft, in which `@` is its line. All are
/// compiled as one file, after `prelude`.
#[track_caller]
fn check(prelude: &str, cases: &[(&str, &[&str])]) {
    let sandbox = Sandbox::new();
    let mut source = format!("#include <cmath>\n#include <cstdlib>\n{prelude}\n");
    let first_line = source.lines().count() + 1;
    for (index, (body, _)) in cases.iter().enumerate() {
        let body = body.replace("K<<<", &format!("k{index}<<<"));
        source +=
            &format!("__global__ void k{index}{KERNEL} void f{index}(float* p, int argc, char** argv) {{ {body} }}\n");
    }
    sandbox.write("k.cu", source);
    for (index, (_, parts)) in cases.iter().enumerate() {
        let text = draft(&sandbox, "k.cu", &format!("-k k{index}"));
        for part in *parts {
            assert_has(&text, &[&part.replace('@', &(first_line + index).to_string())]);
        }
    }
}

#[test]
fn variables_macros_and_idioms_become_formulas() {
    let prelude = "#define CDIV(a, b) (((a) + (b) - 1) / (b))\n#define LOOSE 2 + 2\nconstexpr int kThreads = 128;\n\
                   enum { WIDE = 1 << 3 };\ninline int blocks(int size, int each) { return (size + each - 1) / each; }";
    let follows_n: &[&str] = &["grid = [\"ceil_div(n, 128)\"]  # from line @", "param.n = 5000  # from line @"];
    check(
        prelude,
        &[
            ("int size = 5000, t = kThreads; K<<<(size + t - 1) / t, t>>>(p, size);", follows_n),
            ("const size_t N = 5000; K<<<CDIV(N, kThreads), kThreads>>>(p, N);", follows_n),
            ("int N; N = 5000; K<<<blocks(N, 128), 128>>>(p, N);", follows_n),
            ("int N = 5e3; K<<<(unsigned) std::ceil(N / static_cast<float>(128)), 128>>>(p, N);", follows_n),
            ("dim3 b(WIDE, 4), g(64 / b.x, 64 / b.y, 1); K<<<g, b>>>(p, 7);", &["[8, 16]", "[8, 4]", "value = 7"]),
            (
                "dim3 g; g.y = 3; K<<<g, dim3{32}, 32 * sizeof(double)>>>(p, 1);",
                &["[1, 3]", "shared_bytes = 256  # from"],
            ),
            ("K<<<LOOSE * 3, 32>>>(nullptr, 0);", &["grid = [8]", "type = \"null\" },  # from line @"]),
            ("int g = 1; { int g = 2; } for (int g = 0; g < 3; ++g) {} K<<<g, 32>>>(p, 1);", &["grid = [1]  # from"]),
            (
                "int n = 64; float* d; cudaMalloc((void**) &d, sizeof(float) * n * 3); K<<<1, n>>>(d, n); cudaFree(d);",
                &["len = \"n * 3\", role = \"out\" },  # len from line @\n"],
            ),
            (
                "int B = 4, T = 64; float* d; cudaMalloc(&d, B * T * 4); int all = B * T; K<<<B, T>>>(d, all);",
                &["param.B = 4  # from", "grid = [\"B\"]", "len = \"B * T\"", "value = \"B * T\""],
            ),
            (
                "int t = 64; if (t == 32) { K<<<1, t>>>(p, 1); } else { K<<<2, t>>>(p, 1); }",
                &["grid = [2]", "guess.\n# `w"],
            ),
            (
                "int n = atoi(argv[1]); K<<<(n + 63) / 64, 64>>>(p, n);",
                &["param.n = 1048576  # guess", "grid = [\"ceil_div(n, 64)\"]  # from line @", "# guess: len"],
            ),
            (
                "for (int t = 32; t < 1024; t *= 2) K<<<4096 / t, t>>>(p, 4096);",
                &["param.t = 128  # guess", "grid = [\"4096 / t\"]"],
            ),
        ],
    );
}

#[test]
fn what_may_have_another_value_stays_a_guess() {
    let prelude = "#ifdef BIG\n#define EITHER 8\n#else\n#define EITHER 4\n#endif\n#define BUMP(x) ++(x)\n\
                   int shared = 4; void set() { shared = 5; }\nvoid parse(int& out);\nconst int hidden = 4;\n\
                   #define GONE 2\n#undef GONE\nconst int GONE = 3;\nstruct Bound { int& r; };\nfloat byte(float x) { return x / 2; }";
    let guess: &[&str] = &["]  # guess\nblock = [32]  # from line @"];
    let bodies = [
        "int g = 4; if (argc > 1) g = 8; K<<<g, 32>>>(p, 1);",
        "int g; if (argc > 1) { g = 8; } K<<<g, 32>>>(p, 1);",
        "int g = 4; while (argc--) { K<<<g, 32>>>(p, 1); g <<= 1; }",
        "int g = 4; parse(g); K<<<g, 32>>>(p, 1);",
        "int g = 4; BUMP(g); K<<<g, 32>>>(p, 1);",
        "int g = 4; int& r = g; r = 2; K<<<g, 32>>>(p, 1);",
        "int g = 4; cudaGetDeviceCount(&g); K<<<g, 32>>>(p, 1);",
        "dim3 g(4); g.x *= argc; K<<<g, 32>>>(p, 1);",
        "int g = 4 * 1.3; K<<<g, 32>>>(p, 1);",
        "int g = 4; (g)++; K<<<g, 32>>>(p, 1);",
        "int g = 4; Bound b{g}; b.r = 2; K<<<g, 32>>>(p, 1);",
        "K<<<GONE, 32>>>(p, 1);",
        "K<<<byte(5) * 2, 32>>>(p, 1);",
        "K<<<EITHER, 32>>>(p, 1);",
        "K<<<shared, 32>>>(p, 1);",
        "auto go = [&](int hidden) { K<<<hidden, 32>>>(p, 1); }; go(2);",
        "int n = 64; int g = n / 32; n += argc; K<<<g, 32>>>(p, n);",
    ];
    let mut cases = bodies.map(|body| (body, guess)).to_vec();
    cases.push(("float* d; cudaMalloc(&d, 64); d += 4; K<<<1, 1>>>(d, 1);", &["# guess: len"]));
    cases.push(("float* d; cudaMalloc(&d, 64); cudaMalloc(&d, 8); K<<<1, 1>>>(d, 1);", &["# guess: len"]));
    check(prelude, &cases);
}

#[test]
fn a_launcher_passes_on_what_it_is_called_with_and_other_launches_are_named() {
    let sandbox = Sandbox::new();
    let header = "template <class T, int B> __global__ void k(T* x, int n, T a, bool on) { if (on) x[n * B] = a; }\n\
                  template <class T, int B> void go(T* x, int count) {\n\
                  k<T, B><<<count / B, B, B * sizeof(T)>>>(x, count, 0.5f, true); }";
    let main = "#include \"go.cuh\"\nint main() {\nconst int N = 4096;\ndouble* d;\ncudaMalloc(&d, N * sizeof(double));\n\
                go<double, 64>(d, N);\ngo<double, 64>(d, 128);\ngo<double, 32>(d, N);\n}";
    sandbox.write("go.cuh", header).write("k.cu", main);
    let parts = [
        "# Drafted from the launch on line 3 of go.cuh, as called on line 6.",
        "# Other launches differ from it, or could not be read: line 7.\n",
        "`warpdial record -- PROGRAM`",
        "param.n = 4096  # from line",
        "grid = [\"n / 64\"]  # from line 3 of go.cuh",
        "shared_bytes = 512",
        "len = \"n\", role = \"out\" },  # len from line 5\n",
        "value = 0.5 }",
        "value = true }",
    ];
    assert_has(&draft(&sandbox, "k.cu", "-k 'k<double, 64>'"), &parts);
    let other = draft(&sandbox, "k.cu", "-k 'k<double, 32>'");
    assert!(other.contains("block = [32]") && !other.contains("Other launches"), "{other}");
}

#[test]
fn a_launch_follows_a_macro_that_is_set() {
    let sandbox = Sandbox::new();
    let host = "void go(float* p) { k<<<4096 / TILE, TILE>>>(p, 4096); }";
    sandbox.write("k.cu", format!("#ifndef TILE\n#define TILE 64\n#endif\n__global__ void k{KERNEL}\n{host}"));
    assert_has(&draft(&sandbox, "k.cu", ""), &["grid = [64]", "block = [64]"]);
    assert_has(&draft(&sandbox, "k.cu", "-D TILE=32"), &["grid = [\"4096 / TILE\"]", "block = [\"TILE\"]"]);
}

#[test]
fn the_launch_of_an_overload_is_not_taken_and_recording_is_offered() {
    let sandbox = Sandbox::new();
    let host = "void go(int* p) { k<<<3, 3>>>(p, 9); }";
    sandbox.write("k.cu", format!("__global__ void k{KERNEL}\n__global__ void k(int*, int) {{}}\n{host}"));
    sandbox.run("bench k.cu -k _Z1kPfi").exits(2).says("`warpdial record -- PROGRAM`");
    let said = sandbox.run("init k.cu -k _Z1kPfi").ok().says("were not taken: line 3").says("block = [256]  # guess");
    assert!(said.out().ends_with("run `warpdial record -- PROGRAM`\n"));
}
