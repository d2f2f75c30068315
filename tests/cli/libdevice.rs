//! NVVM IR, and leaving libdevice to be linked late.

use crate::assemblers::assert_all_run;
use crate::harness::Sandbox;

fn externs(ptx: &str) -> Vec<&str> {
    let mut names: Vec<_> =
        ptx.lines().filter(|l| l.starts_with(".extern .func")).filter_map(|l| l.rsplit(' ').next()).collect();
    names.sort();
    names
}

#[test]
fn nvvm_ir_takes_its_options_and_its_errors_have_lines() {
    let sandbox = Sandbox::new();
    let build = sandbox.json("build libdevice.ll --arch sm_90");
    assert_eq!((&build["front_end"], &build["kernels"][0]["name"]), (&"nvvm".into(), &"sine".into()));
    assert_ne!(sandbox.kernel("libdevice.ll -s ftz")["code_hash"], build["kernels"][0]["code_hash"]);
    sandbox.run("build libdevice.ll -s restrict").exits(2).says("restrict = true: libNVVM");
    sandbox.write("bad.ll", sandbox.read("libdevice.ll").replace("= load", "= lod"));
    sandbox.run("build bad.ll").exits(1).says("bad.ll:8: error");
    sandbox.write("new.ll", sandbox.read("libdevice.ll").replace("float*", "ptr"));
    sandbox.run("build new.ll --arch sm_90").exits(1).says("LLVM 7");
}

#[test]
fn the_ptx_keeps_its_calls_and_the_sass_has_their_code() {
    let sandbox = Sandbox::new();
    for (arguments, calls) in [
        ("libdevice.ll", &["__nv_sinf"][..]),
        ("libdevice.cu -s front_end=nvrtc", &["__nv_pow", "__nv_sinf"]),
        ("libdevice.cu -s front_end=nvcc", &["__nv_pow", "__nv_sinf"]),
        ("libdevice.cu -s fast_math", &["__nv_fast_sinf", "__nv_pow"]),
    ] {
        let emit = |more: &str| sandbox.run(&format!("build {arguments} {more}")).ok();
        assert!(externs(&emit("--emit ptx").out()).is_empty(), "{arguments}");
        let ptx = emit("-s link_libdevice=false --emit ptx");
        assert_eq!((externs(&ptx.out()), ptx.err().as_str()), (calls.into(), ""), "{arguments}");
    }
    sandbox.run("build libdevice.cu -s link_libdevice=false --emit sass").ok().says(".text.__nv_sinf").says("DFMA");
}

#[test]
fn any_function_is_kept_whatever_its_types() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "k.cu",
        "__global__ void k(float* x, double* y, int* n) {\n\
           sincosf(x[0], x + 1, x + 2); y[0] = frexp(y[1], n) + jn(n[1], y[2]); n[2] = llround(y[3]) + __clz(n[3]);\n\
           x[3] = sin(x[4]) + normf(3, x);\n}",
    );
    let ptx = sandbox.run("build k.cu -s link_libdevice=false --emit ptx").ok().out();
    let expected = ["clz", "frexp", "jn", "llround", "normf", "sincosf", "sinf"].map(|name| format!("__nv_{name}"));
    assert_eq!(externs(&ptx), expected);
}

#[test]
fn every_function_links_on_old_and_new_targets() {
    // A debug build keeps a call to each.
    let sandbox = Sandbox::new();
    for arch in ["sm_75", "sm_100"] {
        let run =
            sandbox.run(&format!("build libdevice.cu --arch {arch} -s link_libdevice=false -s debug --emit ptx")).ok();
        assert_eq!((externs(&run.out()).len(), run.err().as_str()), (349, ""));
    }
}

#[test]
fn ptx_that_calls_libdevice_is_linked_late() {
    let sandbox = Sandbox::new();
    let original = sandbox.kernel("libdevice.cu -s link_libdevice=false");
    sandbox.run("build libdevice.cu --arch sm_90 -s link_libdevice=false -o calls.ptx").ok();
    assert_eq!(sandbox.kernel("calls.ptx")["code_hash"], original["code_hash"]);
}

#[test]
#[ignore = "needs a GPU"]
fn late_linked_code_runs_and_agrees() {
    let sandbox = Sandbox::new();
    let variants = "[variants.late]\nlink_libdevice = false\n\
                    [variants.late-in-library]\nlink_libdevice = false\nassembler = 'nvjitlink'\n";
    let buffer = |kind| format!("{{ type = '{kind}', len = 1, fill = 1.25, role = 'inout' }}");
    for (source, buffers) in
        [("libdevice.cu", [buffer("f32"), buffer("f64")].join(", ")), ("libdevice.ll", buffer("f32"))]
    {
        let launch = format!("[launch]\ngrid = [1]\nblock = [1]\nargs = [{buffers}]\n");
        sandbox.write("k.warpdial.toml", format!("source = '{source}'\n{variants}{launch}"));
        assert_all_run(&sandbox, "k.warpdial.toml", 3);
    }
}
