//! `unroll.LINE` and `shared_spills`: each takes effect as the pragma would in the source, or says why it did not.

use serde_json::Value;

use crate::harness::Sandbox;

pub const LOOPS: &str = r#"#define QUICKLY _Pragma("unroll 2")
#define MY_UNROLL _Pragma("unroll")
__global__ void sum(float* p, int n) {
    float s = 0;  // for (;;)
    for (int i = 0;
         i < n; i++) s += p[i];
#pragma unroll 2
    for (int i = 0; i < n; i++) s *= p[i];
    MY_UNROLL
    for (int i = 0; i < 6; i++) s -= p[i];
    QUICKLY for (int i = 0; i < n; i++) s = fmaxf(s, p[i]);
    int j = 0;
    if (n > 3) while (j < n) s = fminf(s, p[j++]);
    do {
        s = s * p[j] + 1;
    } while (++j < 2 * n);
#ifdef OTHER
    for (int i = 0; i < n; i++) s += 1;
#endif
    for (int i = 0; i < n; i++) for (int k = 0; k < i; k++) s += p[i * k];
    p[0] = s;
}
"#;

/// It needs 56 registers, and its bounds allow 40.
pub const SPILLING: &str = r#"extern __shared__ float scratch[];
#ifndef BOUNDS
#define BOUNDS __launch_bounds__(256, 6)
#endif
__global__ void BOUNDS mix(float* p, int n) {
    float v[40];
#pragma unroll
    for (int i = 0; i < 40; i++) v[i] = p[threadIdx.x + i * 256];
    for (int j = 0; j < n; j++) {
#pragma unroll
        for (int i = 0; i < 40; i++) v[i] = v[i] * v[(i + 7) % 40] + p[j];
    }
#pragma unroll
    for (int i = 0; i < 40; i++) p[threadIdx.x + i * 256] = v[i];
}
__global__ void __launch_bounds__(256) staged(float* p) {
    scratch[threadIdx.x] = *p;
    __syncthreads();
    *p = scratch[7];
}
"#;

fn messages(json: &Value) -> Vec<&str> {
    json["diagnostics"].as_array().unwrap().iter().map(|said| said["message"].as_str().unwrap()).collect()
}

#[test]
fn a_count_gives_the_code_of_that_pragma_in_the_source() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", LOOPS);
    for (setting, written, by_hand) in [
        ("unroll.5=3", "    for (int i = 0;\n", "#pragma unroll 3\nfor (int i = 0;\n"),
        ("unroll.8=8", "#pragma unroll 2", "#pragma unroll 8"),
        ("unroll.8=full", "#pragma unroll 2", "#pragma unroll"),
        ("unroll.10=1", "    MY_UNROLL", "#pragma unroll 1"),
        ("unroll.11=1", "    QUICKLY", "#pragma unroll 1\n"),
        ("unroll.13=2", "while (j", "\n#pragma unroll 2\nwhile (j"),
        ("unroll.14=3", "    do", "#pragma unroll 3\ndo"),
    ] {
        sandbox.write("hand.cu", LOOPS.replace(written, by_hand));
        for front_end in ["nvrtc", "nvcc"] {
            let hash =
                |arguments: &str| sandbox.kernel(&format!("{arguments} -s front_end={front_end}"))["code_hash"].clone();
            assert_eq!(hash(&format!("k.cu -s {setting}")), hash("hand.cu"), "{setting} under {front_end}");
            assert_ne!(hash("k.cu"), hash("hand.cu"), "{setting} under {front_end}");
        }
    }
    assert_eq!(sandbox.read("k.cu"), LOOPS);
}

#[test]
fn lines_keep_their_numbers_in_a_file_from_windows() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", format!("\u{feff}{}", LOOPS.replace("p[0] = s", "p[0] = t").replace('\n', "\r\n")));
    for front_end in ["nvrtc", "nvcc"] {
        let counts = "-s unroll.5=2 -s unroll.8=4 -s unroll.10=2 -s unroll.13=2";
        sandbox.run(&format!("build k.cu {counts} -s front_end={front_end}")).exits(1).says("k.cu:21");
    }
}

#[test]
fn a_line_without_a_loop_is_bad_input() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", LOOPS);
    sandbox.run("build k.cu -s unroll.4=2").exits(2).says("the nearest are at lines 5, 8, 10, 11");
    sandbox.run("build k.cu -s unroll.16=2").exits(2).says("unroll.14 is `do`");
    sandbox.run("build k.cu --emit ptx -o k.ptx").ok();
    sandbox.run("build k.ptx -s unroll.5=2").exits(2).says("only the loops of CUDA source");
}

#[test]
fn a_count_that_changes_nothing_says_why() {
    let sandbox = Sandbox::new();
    let rest = "__global__ void other(int* p) { while (*p) p++; }\nvoid host(int* p) { while (*p) p++; }\n";
    sandbox.write("k.cu", format!("{LOOPS}{rest}"));
    for (settings, why) in [
        ("unroll.18=2", "an #if leaves that loop out"),
        ("unroll.23=2", "that loop is in other"),
        ("unroll.24=2", "that loop is in host code"),
        ("unroll.20=2", "the first of the line's 2 loops"),
    ] {
        sandbox.run(&format!("build k.cu -k sum -s {settings}")).ok().says(why);
    }
    for settings in ["unroll.5=2", "unroll.8=2"] {
        assert!(!sandbox.run(&format!("build k.cu -k sum -s {settings}")).ok().err().contains("unroll"));
    }
    sandbox.run("build k.cu -k sum -s unroll.5=2 -s debug").ok().says("a debug build unrolls nothing");
}

#[test]
fn counts_work_in_a_project_file_and_in_a_sweep() {
    let sandbox = Sandbox::new();
    let project = "source = [\"k.cu\", \"lib.cu\"]\n[base]\nrelocatable = true\n[variants.twice]\nunroll.5 = 2\n\
                   [tune.vary]\n\"unroll.8\" = [1, 8, \"full\"]\n";
    sandbox
        .write("k.cu", LOOPS)
        .write("lib.cu", "__device__ int one() { return 1; }")
        .write("k.warpdial.toml", project);
    let twice = sandbox.kernel("k.warpdial.toml --variant twice");
    assert_eq!(twice["code_hash"], sandbox.kernel("k.warpdial.toml -s unroll.5=2")["code_hash"]);
    assert_ne!(twice["code_hash"], sandbox.kernel("k.warpdial.toml")["code_hash"]);
    sandbox.run("tune k.warpdial.toml --no-run").ok().says("unroll.8").says("full");
    let sweep = sandbox.json("tune k.warpdial.toml --no-run --vary unroll.5=default,1,2 --vary unroll.8=1");
    let rows = sweep["variants"].as_array().unwrap().iter();
    let hashes: std::collections::HashSet<_> = rows.map(|row| row["kernel"]["code_hash"].as_str().unwrap()).collect();
    assert!(hashes.len() >= 3, "{sweep}");
}

#[test]
fn shared_spills_moves_spills_and_the_figures_follow() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", SPILLING);
    sandbox.run("build k.cu --arch sm_90 --emit ptx -o k.ptx").ok();
    sandbox.write("old.ptx", sandbox.read("k.ptx").replace(".version 9.0", ".version 8.0"));
    for input in ["k.cu", "k.cu -s front_end=nvcc", "k.ptx", "old.ptx"] {
        let before = sandbox.kernel(&format!("{input} -k mix"));
        let after = sandbox.kernel(&format!("{input} -k mix -s shared_spills"));
        assert_eq!((&before["shared_bytes"], &after["shared_bytes"]), (&0.into(), &19456.into()), "{input}");
        assert!(after["spill_stores"].as_u64().unwrap() < before["spill_stores"].as_u64().unwrap(), "{input}");
    }
    assert_eq!(messages(&sandbox.json("build k.cu --arch sm_90 -k mix -s shared_spills")), [""; 0]);
}

#[test]
fn each_condition_of_shared_spills_is_named() {
    let sandbox = Sandbox::new();
    let recursion = "__device__ int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }\n";
    let hook = "#ifdef CALL\nCALL;\n#endif\n    float v";
    sandbox.write("k.cu", format!("{recursion}{}", SPILLING.replace("    float v", hook)));
    for (arguments, status, why) in [
        ("-k staged", 0, "staged uses dynamic shared memory"),
        ("-k mix -D BOUNDS= -s max_registers=32", 0, "add __launch_bounds__"),
        ("-k mix -D 'BOUNDS=__launch_bounds__(256)'", 0, "there are no spills to move"),
        ("-k mix -s ptxas.opt_level=0", 0, "ptxas ignores it at ptxas.opt_level=0"),
        ("-k mix -D 'CALL=assert(n)'", 0, "mix has an assert"),
        ("-k mix -D 'CALL=n = fib(n)'", 1, "in a kernel without recursion"),
        ("-s relocatable", 2, "conflicts with relocatable"),
        ("-s fast_compile=min", 2, "conflicts with fast_compile"),
        ("-s debug", 2, "unset debug, or set debug_optimize"),
        ("-s assembler=nvrtc", 2, "set assembler=ptxas"),
        ("-s assembler=nvjitlink", 2, "set assembler=ptxas"),
        ("-s raw.ptxas=-c", 1, "leave out --compile-only"),
    ] {
        sandbox.run(&format!("build k.cu --arch sm_90 -s shared_spills {arguments}")).exits(status).says(why);
    }
}

#[test]
fn a_count_that_the_compiler_refuses_draws_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "k.cu",
        "__global__ void k(float* x, int n) {\n#pragma unroll 1\nfor (int i = 0; i < n; ++i) x[i] *= 2;\n}\n",
    );
    sandbox.run("build k.cu -s unroll.3=100000").ok().says("the compiler found that count too large");
}

#[test]
fn a_kernel_whose_head_is_a_macro_is_not_taken_for_host_code() {
    let sandbox = Sandbox::new();
    let body = "for (int i = 0; i < 4; i++) *y *= y[i + 1];";
    sandbox.write("k.cu", format!("#define K(n) __global__ void n(float* y)\nK(k) {{\n{body}\n}}"));
    sandbox.run("build k.cu -s unroll.3=4").ok().says("the compiler does the same by itself");
}
