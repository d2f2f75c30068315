//! A launch is held to what the kernel's signature and code say of it.

use serde_json::Value;

use crate::bench::{assert_fates, bench, without_gpu};
use crate::harness::Sandbox;

/// The severity and message of each diagnostic on the launch, with no GPU.
fn findings(sandbox: &Sandbox, file: &str, args: &str) -> Vec<String> {
    sandbox.write("t.warpdial.toml", format!("source = '{file}'\n[launch]\ngrid = 1\nblock = 32\nargs = [{args}]"));
    let json = without_gpu(sandbox, "bench t.warpdial.toml --json").json();
    let on_launch = |diagnostic: &&Value| diagnostic["file"].as_str().is_some_and(|file| file.ends_with(".toml"));
    let found = json["diagnostics"].as_array().unwrap().iter().filter(on_launch);
    found.map(|own| format!("{}: {}", own["severity"].as_str().unwrap(), own["message"].as_str().unwrap())).collect()
}

#[track_caller]
fn assert_starts(found: &[String], starts: &[&str]) {
    let is_match = found.len() == starts.len() && found.iter().zip(starts).all(|(own, start)| own.starts_with(start));
    assert!(is_match, "{found:#?}");
}

#[test]
fn each_wrong_type_is_an_error_and_missing_shared_memory_a_warning() {
    let sandbox = Sandbox::new();
    for command in ["bench", "launch"] {
        without_gpu(&sandbox, &format!("{command} launch/mistyped.cu"))
            .exits(2)
            .says("mistyped.warpdial.toml:5: error: `a` is a value of type f32, but argument 1 of `k` is a value of type i32")
            .says("error: `n` is a value of type i32, but argument 2 of `k` is a value of type f32")
            .says("error: `p` is a pointer to f16, but argument 3 of `k` is a pointer to f64")
            .says("warning[launch-mismatch]: the kernel uses dynamic shared memory");
    }
    let right = "{ type = 'i32', value = 1 }, { type = 'f32', value = 1 }, { type = 'f64', len = 128, role = 'out' }";
    assert_starts(&findings(&sandbox, "launch/mistyped.cu", right), &["warning: base: the kernel uses dynamic"]);
}

#[test]
fn types_come_from_the_mangled_name_the_source_or_the_ptx() {
    let sandbox = Sandbox::new();
    let body = "void k(real* p, real a, int n, size_t count) { if (threadIdx.x < count) p[n] *= a; }";
    sandbox.write("mangled.cu", format!("using real = float;\n__global__ {body}"));
    sandbox.write("plain.cu", format!("extern \"C\" __global__ {}", body.replace("real", "float")));
    // The text alone would suggest `double`.
    let branches = "#ifdef WIDE\ntypedef double real;\n#else\ntypedef float real;\n#endif\n";
    sandbox.write("aliased.cu", format!("{branches}extern \"C\" __global__ {body}"));
    sandbox.run("build plain.cu --arch sm_90 -o plain.ptx").ok();
    sandbox.run("build mangled.cu --arch sm_90 -o mangled.cubin").ok();

    let right = "{ type = 'f32', len = 9 }, { type = 'f32', value = 2 }, { type = 'u32', value = 1 }, { type = 'i64', value = 1 }";
    let wrong = "{ type = 'f64', len = 9 }, { type = 'i32', value = 2 }, { type = 'f32', value = 1 }, { type = 'f64', value = 1 }";
    for file in ["mangled.cu", "plain.cu", "aliased.cu", "plain.ptx", "mangled.cubin"] {
        assert_starts(&findings(&sandbox, file, right), &[]);
        let errors = ["error: `arg0`", "error: `arg1`", "error: `arg2`", "error: `arg3`"];
        assert_starts(&findings(&sandbox, file, wrong), &errors);
        assert_starts(&findings(&sandbox, file, &wrong.replace(" }", ", reinterpret = true }")), &[]);
    }
}

#[test]
fn floats_are_no_vector_of_integers_and_padding_is_no_field() {
    let sandbox = Sandbox::new();
    sandbox
        .write("k.cu", "struct P { size_t a; int m, n; };\n__global__ void k(dim3 d, P p) { *(int*)8 = d.x + p.n; }");
    let args = |vector: &str, last: &str| {
        let fields = format!("{{ type = 'u64', value = 1 }}, {{ type = 'i32', value = 1 }}, {last}");
        format!("{{ type = '{vector}', value = 1 }}, {{ type = 'struct', fields = [{fields}] }}")
    };
    assert_starts(&findings(&sandbox, "k.cu", &args("u32x3", "{ type = 'i32', value = 1 }")), &[]);
    assert_starts(&findings(&sandbox, "k.cu", &args("f32x3", "{ type = 'i32', value = 1 }")), &["error: `arg0`"]);
    for last in ["", "{ type = 'u8', value = 1 }"] {
        assert_starts(&findings(&sandbox, "k.cu", &args("u32x3", last)), &["warning: base: the field at byte 12"]);
    }
}

#[test]
fn a_pointer_and_an_integer_of_its_size_are_told_apart() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "k.cu",
        "__global__ void k(void* p, size_t n, unsigned long long address) { *(void**)address = n ? p : 0; }",
    );
    let (buffer, number) = ("{ type = 'f32', len = 9 }", "{ type = 'u64', value = 9 }");
    assert_starts(&findings(&sandbox, "k.cu", &[buffer, number, buffer].join(",")), &[]);
    assert_starts(&findings(&sandbox, "k.cu", &["{ type = 'u64', value = 0 }", number, buffer].join(",")), &[]);
    assert_starts(
        &findings(&sandbox, "k.cu", &[number, buffer, buffer].join(",")),
        &["error: `arg0`", "error: `arg1`"],
    );
}

#[test]
fn pytorch_s_narrow_floats_are_known() {
    let sandbox = Sandbox::new();
    let kernel = "__global__ void k(at::BFloat16* b, at::Half* h) { *b = float(*h); }";
    sandbox.write("k.cu", format!("#include <ATen/ATen.h>\n{kernel}"));
    let (half, bfloat) = ("{ type = 'f16', len = 9 }", "{ type = 'bf16', len = 9 }");
    assert_starts(&findings(&sandbox, "k.cu", &[bfloat, half].join(",")), &[]);
    assert_starts(&findings(&sandbox, "k.cu", &[half, bfloat].join(",")), &["error: `arg0`", "error: `arg1`"]);
}

#[test]
fn the_fields_of_a_struct_are_checked_too() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", "struct P { float* x; int n; float a; };\n__global__ void k(P p) { p.x[p.n] *= p.a; }");
    let fields = |fields: &str| format!("{{ name = 'p', type = 'struct', fields = [{fields}] }}");
    let (x, n, a) = (
        "{ name = 'x', type = 'f32', len = 9 }",
        "{ name = 'n', type = 'i32', value = 1 }",
        "{ name = 'a', type = 'f32', value = 1 }",
    );
    assert_starts(&findings(&sandbox, "k.cu", &fields(&[x, n, a].join(","))), &[]);
    let errors = ["error: `p.a` is a value of type f32, but the field at byte 8 of argument 1", "error: `p.n`"];
    assert_starts(&findings(&sandbox, "k.cu", &fields(&[x, a, n].join(","))), &errors);
}

#[test]
fn more_stack_than_a_thread_can_have_is_unlaunchable() {
    let sandbox = Sandbox::new();
    sandbox.write("launch/deep.warpdial.toml", sandbox.read("launch/deep.warpdial.toml") + "stack_bytes = '1 << 20'");
    let json = without_gpu(&sandbox, "bench launch/deep.cu --json").exits(3).json();
    assert_fates(&json, &[("base", "unlaunchable", "`stack_bytes` is 1048576")]);
}

#[test]
#[ignore = "needs a GPU"]
fn a_recursion_that_overruns_its_stack_names_the_key_that_cures_it() {
    let json = bench("launch/deep.cu -s param.depth=200", 1);
    assert_fates(
        &json,
        &[("base", "failed", "recursion may have overrun its stack of 1024 bytes; raise `stack_bytes`")],
    );
    assert_fates(&bench("launch/deep_enough.warpdial.toml", 0), &[("base", "ok", "")]);
}
