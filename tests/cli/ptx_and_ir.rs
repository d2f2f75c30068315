//! PTX and NVVM IR as other compilers write them, and PTX that no assembler takes.

use crate::harness::Sandbox;
use crate::inputs::with_code;

#[test]
fn ptx_for_a_target_that_the_assembler_has_dropped_gets_the_default_one() {
    let sandbox = Sandbox::new();
    let old = sandbox.read("builds/old_target.ptx");
    for target in ["sm_20", "sm_35", "sm_52", "sm_61", "sm_70"] {
        let build = sandbox.write("k.ptx", old.replace("sm_52", target)).json("build k.ptx");
        assert_eq!(build["arch"], sandbox.json("build saxpy.cu")["arch"]);
        assert!(with_code(&build, "old-target")[0]["message"].as_str().unwrap().contains(target), "{build:#}");
    }
    assert_eq!(sandbox.json("build builds/old_target.ptx --arch sm_80")["arch"], "sm_80");
    let build = sandbox.write("k.ptx", old.replace("sm_52", "sm_75")).json("build k.ptx");
    assert_eq!((&build["arch"], with_code(&build, "old-target").len()), (&"sm_75".into(), 0));
}

#[test]
fn debug_in_the_target_directive_is_said_to_turn_optimisation_off() {
    let sandbox = Sandbox::new();
    let build = sandbox.json("build builds/debug_target.ptx");
    assert_eq!(with_code(&build, "debug-target")[0]["line"], 6);
    sandbox.run("build builds/debug_target.ptx -s ptxas.opt_level=2").exits(1).says("turns optimisation off");
    sandbox.write("k.ptx", sandbox.read("builds/debug_target.ptx").replace(", debug", " // debug"));
    let optimised = sandbox.json("build k.ptx");
    assert_eq!(
        (&optimised["kernels"][0]["instructions"], with_code(&optimised, "debug-target").len()),
        (&10.into(), 0)
    );
}

#[test]
fn ir_that_states_no_version_builds_with_a_note() {
    let sandbox = Sandbox::new();
    let build = sandbox.json("build builds/no_version.ll");
    assert_eq!((&build["kernels"][0]["name"], with_code(&build, "ir-version").len()), (&"one".into(), 1));
    let old = sandbox.read("builds/no_version.ll") + "!nvvmir.version = !{!1}\n!1 = !{i32 1, i32 5}\n";
    sandbox.write("old.ll", old).run("build old.ll").exits(1).says("!nvvmir.version");
}

#[test]
fn ptx_that_the_assembler_refuses_is_still_emitted_and_shown() {
    let sandbox = Sandbox::new();
    let run = sandbox.run("build builds/ptx_only.cu --emit ptx").exits(1);
    assert!(run.out().contains(".entry __raygen__paint") && run.err().contains("Unknown symbol"));
    let json = sandbox.run("build builds/ptx_only.cu --emit ptx --json").exits(1).json();
    sandbox.run("build builds/ptx_only.cu -o k.ptx").exits(1);
    assert_eq!((json["output"].as_str().unwrap(), sandbox.read("k.ptx")), (&*run.out(), run.out()));
    sandbox.run("build builds/ptx_only.cu --emit ptx -o builds/ptx_only.cu").exits(2).says("is an input");

    let mut screen = sandbox.tui("builds/ptx_only.cu --arch sm_90");
    screen.sees("Unknown symbol").press("3").sees(".entry __raygen__paint").sees("requires call prototype");
    screen.press("3G").sees("ret;");
}
