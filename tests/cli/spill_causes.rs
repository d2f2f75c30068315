//! Why a kernel spills, and which arrays live on its stack.

use serde_json::{Value, json};

use crate::harness::Sandbox;

const HUNGRY: &str = "figures/hungry.cu --arch sm_90";

/// The message, after a check that the kernel has just the registers that the limit allows.
#[track_caller]
fn cause(sandbox: &Sandbox, arguments: &str) -> String {
    let build = sandbox.json(&format!("build {arguments}"));
    let cause = &build["stacks"][0]["spill_cause"];
    assert_eq!(cause["register_limit"], build["kernels"][0]["registers"], "{arguments}: {cause}");
    cause["message"].as_str().unwrap().into()
}

#[test]
fn the_bound_or_cap_that_ptxas_obeyed_is_named() {
    let sandbox = Sandbox::new();
    let bounds = "-D 'LIMIT=__launch_bounds__(256, 6)'";
    for (arguments, name, registers) in [
        (bounds, "`__launch_bounds__(256, 6)`", 40),
        (&format!("{bounds} -s max_registers=40"), "`__launch_bounds__(256, 6)`", 40),
        (&format!("{bounds} -s assembler=nvjitlink"), "`__launch_bounds__(256, 6)`", 40),
        (&format!("{bounds} -s relocatable"), "`__launch_bounds__(256, 6)`", 40),
        (&format!("{bounds} -s max_registers=72 -s ptxas.override_directives"), "`max_registers=72`", 72),
        ("-D 'LIMIT=__launch_bounds__(1024)'", "`__launch_bounds__(1024)`", 64),
        (
            "-D 'LIMIT=__launch_bounds__(512)' -s ptxas.min_blocks=2",
            "`__launch_bounds__(512)` with `ptxas.min_blocks=2`",
            64,
        ),
        ("-D 'LIMIT=__maxnreg__(50)' -s max_registers=32", "`__maxnreg__(50)`", 50),
        ("-s ptxas.max_registers=48", "`ptxas.max_registers=48`", 48),
        ("--nvcc-line 'nvcc -maxrregcount=56'", "your build's `--maxrregcount=56`", 56),
        ("-D VALUES=300", "the hardware", 255),
    ] {
        assert_eq!(cause(&sandbox, &format!("{HUNGRY} {arguments}")), format!("{name} allows {registers} registers"));
    }
    assert_eq!(sandbox.json(&format!("build {HUNGRY} -D VALUES=8"))["stacks"], json!([]));
    let expected = "spills: `__launch_bounds__(256, 6)` allows 40 registers";
    sandbox.run(&format!("build {HUNGRY} {bounds}")).ok().says(&format!("hungry {expected}"));
    let diff = format!("diff {HUNGRY} -b 'define.LIMIT=__launch_bounds__(256, 6)' --summary");
    sandbox.run(&diff).ok().says(&format!("B {expected}"));
    assert_eq!(sandbox.json(&diff)["b"]["spill_cause"]["origin"], "launch_bounds");
}

#[test]
fn ptx_has_its_own_words_and_a_bare_cubin_only_the_limit() {
    let sandbox = Sandbox::new();
    let bounded = format!("build {HUNGRY} -D 'LIMIT=__launch_bounds__(256, 6)' -s line_info=false");
    sandbox.run(&format!("{bounded} -o k.ptx")).ok();
    sandbox.write("k.ptx", sandbox.read("k.ptx").replace(".maxntid 256, 1, 1", ".reqntid 16, 16"));
    assert_eq!(cause(&sandbox, "k.ptx --arch sm_90"), "`.reqntid 256` with `.minnctapersm 6` allows 40 registers");
    sandbox.run(&format!("{bounded} -o k.cubin")).ok();
    assert_eq!(cause(&sandbox, "k.cubin"), "a bound or cap that the cubin does not name allows 40 registers");
}

#[test]
fn a_limit_that_the_kernel_stays_below_is_not_blamed() {
    let build = Sandbox::new().json("build figures/debug_spills.cu --arch sm_90 -s debug -k b_trig");
    let cause = &build["stacks"][0]["spill_cause"];
    assert_eq!(cause["reaches_limit"], false);
    assert!(cause["message"].as_str().unwrap().starts_with("no limit forces it, since ptxas used "), "{cause}");
}

#[test]
fn arrays_on_the_stack_have_a_size_and_lines_and_a_name_only_if_one_fits() {
    let sandbox = Sandbox::new();
    let file = "figures/stack_arrays.cu --arch sm_90";
    let arrays = |arguments: &str| {
        let build = sandbox.json(&format!("build {file} {arguments}"));
        let brief = |array: &Value| json!([array["bytes"], array["likely_name"], array["likely_declaration"]["line"]]);
        build["stacks"][0]["arrays"].as_array().unwrap().iter().map(brief).collect::<Value>()
    };
    for way in ["", "-s front_end=nvcc", "-s arch=sm_120"] {
        assert_eq!(arrays(&format!("-k named {way}")), json!([[128, "counts", 5], [32, "weights", 6]]), "{way}");
    }
    assert_eq!(arrays("-k named -s line_info=false"), json!([[128, null, null], [32, null, null]]));
    assert_eq!(arrays("-k alike"), json!([[256, null, null], [256, null, null]]));
    for command in ["build", "diff --summary -b fmad=false"] {
        let run = sandbox.run(&format!("{command} {file} -k named")).ok();
        run.says("128 bytes, probably `counts` (stack_arrays.cu:5), used at stack_arrays.cu:");
    }
}

#[test]
fn a_cap_is_not_blamed_where_the_kernel_s_own_bounds_are_unknown() {
    let sandbox = Sandbox::new();
    sandbox
        .run(&format!(
            "build {HUNGRY} -D 'LIMIT=__maxnreg__(40)' -s max_registers=40 -s line_info=false --emit cubin -o k.cubin"
        ))
        .ok();
    assert!(cause(&sandbox, "k.cubin").contains("or a bound of its own that the cubin does not keep"));
}

#[test]
fn an_array_in_registers_does_not_lend_its_name_to_another_use_of_the_stack() {
    let sandbox = Sandbox::new();
    for body in [
        "for (int i = 0; i < 4; i++) kept[i] = sinf(x[i]);",
        "for (int i = 0; i < 4; i++) printf(\"%f %d\", kept[i], n);",
        "float other[32], *p = other;\nfor (int i = 0; i < 4; i++) p[(int)x[i + 4]] = kept[i];\nfor (int i = 0; i < 4; i++) kept[i] += p[n + i];",
    ] {
        let source = format!(
            "#include <cstdio>\n__global__ void k(float* x, int n) {{\nfloat kept[4] = {{x[0], x[1], x[2], x[3]}};\n{body}\n\
             x[0] = kept[0] * kept[1] * kept[2] * kept[3];\n}}\n"
        );
        sandbox.write("k.cu", source);
        let array = &sandbox.json("build k.cu --arch sm_90")["stacks"][0]["arrays"][0];
        assert!(array["bytes"].is_number() && array["likely_name"].is_null(), "{body}: {array}");
    }
}
