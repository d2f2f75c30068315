//! What `warpdial diff` may fold or call renamed, which kernels it pairs, and whose consent it needs.

use serde_json::{Value, json};

use crate::harness::Sandbox;

fn diff(sandbox: &Sandbox, arguments: &str) -> Value {
    sandbox.json(&format!("diff --arch sm_90 {arguments}"))
}

fn rows_of_b(diff: &Value) -> Vec<&str> {
    diff["rows"].as_array().unwrap().iter().map(|row| row["b"]["text"].as_str().unwrap()).collect()
}

/// The explanation of each kernel's verdict, sorted.
fn explanations(diff: &Value) -> Vec<&str> {
    let mut all: Vec<_> = diff["kernels"].as_array().unwrap().iter().flat_map(|k| k["explanation"].as_str()).collect();
    all.sort_unstable();
    all
}

#[test]
fn a_variable_of_another_namespace_is_a_change() {
    let found = diff(&Sandbox::new(), "verdicts/left.cu verdicts/right.cu --view ptx");
    assert_eq!(found["verdict"], "changed");
    assert!(rows_of_b(&found).iter().any(|row| row.starts_with("ld.const") && row.contains("right")), "{found}");
}

#[test]
fn equal_code_whose_variables_have_swapped_places_is_a_change() {
    let sandbox = Sandbox::new();
    for space in ["__constant__", "__device__"] {
        let source =
            |x: &str, y: &str| format!("{space} float {x}, {y};\n__global__ void k(float* o) {{ *o = {x} - {y}; }}");
        sandbox.write("old.cu", source("scale", "bias")).write("new.cu", source("bias", "scale"));
        sandbox.run("diff old.cu new.cu").ok().says("SASS changed").says("`scale` lies at byte 4, not 0");
        sandbox.write("new.cu", format!("// moved down\n{}", source("scale", "bias")));
        assert_eq!(diff(&sandbox, "old.cu new.cu")["verdict"], "identical");
    }
}

#[test]
fn a_function_of_another_namespace_is_a_change_before_it_is_linked() {
    let sandbox = Sandbox::new();
    let declarations = "namespace left { __device__ int f(); }\nnamespace right { __device__ int f(); }\n";
    sandbox.write("k.cu", format!("{declarations}__global__ void k(int* x) {{ *x = SIDE::f(); }}"));
    for view in ["sass", "ptx"] {
        let found = diff(&sandbox, &format!("k.cu -s relocatable -a -DSIDE=left -b -DSIDE=right --view {view}"));
        assert!(found["verdict"] == "changed" && rows_of_b(&found).concat().contains("right"), "{found}");
    }
}

#[test]
fn ptx_by_hand_is_followed_through_a_list_of_variables_and_an_alias() {
    let sandbox = Sandbox::new();
    let ptx = ".version 8.0\n.target sm_90\n.address_size 64\n.global .u32 first[2] = {1, 2}, second = 30;\n\
               .visible .func real() { .reg .b32 v; ld.global.u32 v, [second]; add.u32 v, v, 40; st.global.u32 [second], v; ret; }\n\
               .visible .func other();\n.alias other, real;\n.visible .entry k() { call other; ret; }\n";
    sandbox.write("a.ptx", ptx);
    for (old, new) in [("30", "31"), ("40", "41")] {
        let found = diff(sandbox.write("b.ptx", ptx.replace(old, new)), "a.ptx b.ptx --view ptx");
        assert!(matches!(rows_of_b(&found)[..], [row] if row.ends_with(new)), "{found}");
    }
}

#[test]
fn the_names_of_the_file_and_the_kernel_are_no_change() {
    let sandbox = Sandbox::new();
    let source = "namespace { __device__ int hidden; }\nstatic __constant__ int gain = 3;\n\
                  __global__ void NAME(int* x) { static int calls; __shared__ volatile int s[2];\n\
                  s[x[1]] = calls++ + hidden++; *x = s[0] * gain; printf(\"%d\", *x); }";
    sandbox.write("one.cu", source.replace("NAME", "one"));
    sandbox
        .write("second.cu", format!("__global__ void other() {{ printf(\"!\"); }}\n{}", source.replace("NAME", "two")));
    for flags in ["", "-s relocatable"] {
        let found = diff(&sandbox, &format!("one.cu second.cu -a kernel=one -b kernel=two --view ptx {flags}"));
        assert_eq!(found["verdict"], "renamed", "{found}");
    }
}

#[test]
fn an_odd_constant_among_a_rewrite_is_left_to_read() {
    let sandbox = Sandbox::new();
    for (view, odd) in [("sass", "FMUL R13, R0, -999"), ("ptx", "mul.f32 %f8, %f7, 0fC479C000")] {
        let found = diff(&sandbox, &format!("verdicts/add.cu verdicts/multiply.cu --view {view}"));
        assert_eq!((rows_of_b(&found), &found["rewrites"][0]["count"]), (vec![odd], &json!(3)));
    }
}

#[test]
fn a_rewrite_names_the_constants_that_it_changed() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", sandbox.read("verdicts/add.cu").replace("+3.f", "*-999.f"));
    let found = diff(&sandbox, "verdicts/add.cu k.cu");
    assert_eq!(found["rewrites"][0]["description"], "4 instructions went from `FADD a, 3` to `FMUL a, -999`");
    assert_eq!(found["rows_changed"], 1);
}

/// Cubins have no source, so no row is left to read merely as an example.
#[test]
fn a_rewrite_hides_neither_a_moved_barrier_nor_other_data() {
    let sandbox = Sandbox::new();
    let source = sandbox.read("verdicts/smooth.cu");
    sandbox.run("build verdicts/smooth.cu --arch sm_90 -o old.cubin").ok();
    let with_ftz = |old: &str, new: &str| {
        sandbox.write("k.cu", source.replace(old, new)).run("build k.cu --arch sm_90 -s ftz -o new.cubin").ok();
        sandbox.json("diff old.cubin new.cubin -k smooth")
    };
    assert_eq!(with_ftz("Smooths", "Blurs")["explanation"], "1 rewrite, and nothing else to read");
    assert_eq!(with_ftz("20, 30", "20, 31")["data"], json!(["`limits` holds 0x1f at byte 8, not 0x1e"]));
    assert_ne!(with_ftz("__syncthreads(); tile[t] = sum;", "tile[t] = sum; __syncthreads();")["rows_changed"], 0);
}

#[test]
fn only_the_data_that_a_kernel_uses_is_named_beside_its_rows() {
    let sandbox = Sandbox::new();
    let source = "__device__ int used[2] = {1, U}, unused[2] = {1, V};\n\
                  __global__ void k(int* x) { *x = used[*x] * F; }\n__global__ void other(int* x) { *x = unused[*x]; }";
    sandbox.write("k.cu", source);
    for arch in ["sm_75", "sm_90", "sm_120"] {
        let data =
            |b: &str| sandbox.json(&format!("diff k.cu -k k --arch {arch} -DU=2 -DV=2 -DF=11 {b}"))["data"].clone();
        assert_eq!(data("-b -DU=3 -b -DV=3 -b -DF=13"), json!(["`used` holds 0x3 at byte 4, not 0x2"]), "{arch}");
        assert_eq!(data("-b -DV=3"), json!(["the file's other data differs: `unused` holds 0x3 at byte 4, not 0x2"]));
    }
}

#[test]
fn a_library_s_kernels_are_paired_across_targets_and_releases() {
    let sandbox = Sandbox::new().with("13.5");
    let paired = |sides: &str| {
        let found = sandbox.json(&format!("diff builds/thrust_fill.cu {sides} --summary"));
        Vec::from_iter(found["kernels"].as_array().unwrap().iter().map(|kernel| kernel["a"].is_object()))
    };
    assert_eq!(paired("-a arch=sm_80 -b arch=sm_90"), [true, true]);
    // The newer Thrust fills with another kernel.
    assert_eq!(paired("--arch sm_90 -b toolchain=13.5"), [true, false, false]);
}

#[test]
fn private_kernels_and_lambdas_are_paired_across_files() {
    let sandbox = Sandbox::new();
    let write = |name: &str, factors: &[u32]| {
        let launch = |factor| format!("run<<<1, 1>>>([] __device__ (int x) {{ return x * {factor}; }}, x);\n");
        let launches: String = factors.iter().map(launch).collect();
        let source = format!(
            "namespace {{ __global__ void hidden(int* x) {{ *x = 1; }} }}\n\
             static __global__ void own(int* x) {{ *x = 2; }}\n\
             template <class F> __global__ void run(F f, int* x) {{ *x = f(*x); }}\n\
             static void go(int* x) {{ hidden<<<1, 1>>>(x); own<<<1, 1>>>(x);\n{launches}}}\n\
             void start(int* x) {{ go(x); }}\n"
        );
        sandbox.write(name, source);
    };
    let compare = |new: &str| diff(&sandbox, &format!("old.cu {new} --nvcc-line 'nvcc --extended-lambda -rdc=true'"));
    let same = "nothing differs";
    write("old.cu", &[11, 13]);
    write("inserted.cu", &[7, 11, 19]);
    assert_eq!(explanations(&compare("inserted.cu")), ["1 row to read", same, same, same, "only B has it"]);
    write("exchanged.cu", &[13, 11]);
    assert_eq!(explanations(&compare("exchanged.cu")), ["1 row to read", "1 row to read", same, same]);

    let flags = "--arch sm_90 --nvcc-line 'nvcc --extended-lambda -rdc=true'";
    sandbox.write("baseline.json", sandbox.json(&format!("build old.cu {flags}")).to_string());
    let check = sandbox.run(&format!("check exchanged.cu {flags} --baseline baseline.json --json")).out();
    assert!(check.contains("\"baseline\"") && !check.contains("new_kernel"), "{check}");
}

#[test]
fn trust_covers_either_file_of_a_diff() {
    let project = "source = 'saxpy.cu'\ntoolchain.env.A = '1'\n";
    let commands = |sandbox: &Sandbox| json!([{ "directory": sandbox.path("built"), "file": "k.cu", "command": "nvcc -ccbin /usr/bin/g++ -c k.cu" }]);
    for files in ["saxpy.cu b.warpdial.toml", "a.warpdial.toml b.warpdial.toml", "saxpy.cu built/k.cu"] {
        let sandbox = Sandbox::new();
        sandbox.write("a.warpdial.toml", project).write("b.warpdial.toml", project);
        sandbox.write("built/k.cu", sandbox.read("saxpy.cu"));
        sandbox.write("built/compile_commands.json", commands(&sandbox).to_string());
        let command = format!("diff {files} --arch sm_90 --view ptx");
        sandbox.run(&command).exits(2).says("--trust");
        sandbox.run(&format!("{command} --trust")).ok();
        sandbox.run(&command).ok();
    }
}

#[test]
fn a_limit_on_clusters_and_a_managed_variable_are_changes() {
    let sandbox = Sandbox::new();
    let kernel = "__device__ KIND int x;\n__global__ void __launch_bounds__(128, 1, BLOCKS) k(int* o) { *o = x; }";
    sandbox.write("k.cu", kernel);
    let line = "diff k.cu --arch sm_90 -s front_end=nvcc -D KIND= -D BLOCKS=2";
    let changes = [
        ("define.BLOCKS=4", "the limit of blocks in a cluster is 4, not 2"),
        ("define.KIND=__managed__", "`x` is managed only in B"),
    ];
    for (change, words) in changes {
        let diff = sandbox.json(&format!("{line} -b {change}"));
        assert_eq!((&diff["verdict"], &diff["data"][0]), (&"changed".into(), &words.into()));
        assert_eq!(sandbox.json(&format!("{line} -b {change} --view ptx"))["verdict"], "changed");
    }
}
