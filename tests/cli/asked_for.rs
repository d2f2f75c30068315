//! Warnings where a build is not what was asked for.

use serde_json::Value;

use crate::harness::Sandbox;

fn warnings(sandbox: &Sandbox, arguments: &str) -> Vec<Value> {
    let all = sandbox.json(&format!("build {arguments}"))["diagnostics"].as_array().unwrap().clone();
    all.into_iter().filter(|d| d["severity"] == "warning").collect()
}

#[track_caller]
fn assert_one(warnings: &[Value], kernel: &str, words: &[&str]) {
    let [warning] = warnings else { panic!("{warnings:#?}") };
    assert!(warning["kernel"].as_str().unwrap().starts_with(kernel), "{warning}");
    words.iter().for_each(|word| assert!(warning["message"].as_str().unwrap().contains(word), "{warning}"));
}

#[test]
fn a_cap_that_the_kernel_s_bounds_defeat_is_reported_with_its_remedy() {
    let sandbox = Sandbox::new();
    for way in ["", "-s front_end=nvcc", "-s assembler=nvrtc"] {
        let said = warnings(&sandbox, &format!("cap_ignored.cu --arch sm_90 -s max_registers=32 {way}"));
        assert_one(&said, "cap_ignored", &["56", "=32", "__launch_bounds__", "ptxas.override_directives"]);
    }
    let enforced = "cap_ignored.cu --arch sm_90 -s max_registers=32 -s ptxas.override_directives";
    assert_eq!(sandbox.kernel(&enforced.replace("--arch sm_90", ""))["registers"], 32);
    assert_one(&warnings(&sandbox, enforced), "cap_ignored", &["spills", "max_registers=32"]);
    assert!(warnings(&sandbox, "cap_ignored.cu --arch sm_90 -s max_registers=64").is_empty());
}

#[test]
fn a_performance_note_is_a_warning_on_the_kernel_that_it_is_about() {
    let sandbox = Sandbox::new();
    let slow = sandbox.read("performance_note.cu");
    sandbox.write("two.cu", slow.replace("(384) performance_note", "(384, 1) fine") + &slow);
    let said = warnings(&sandbox, "two.cu --arch sm_90a");
    assert_one(&said, "performance_note", &["setmaxnreg"]);
    assert_eq!(said[0]["code"], "C7508");
}

#[test]
fn a_kernel_that_only_traps_is_reported_and_one_that_checks_is_not() {
    let sandbox = Sandbox::new();
    assert_one(&warnings(&sandbox, "trap_stub.cu --arch sm_90"), "trap_stub", &["only traps", "arch=sm_90a"]);
    assert!(warnings(&sandbox, "trap_stub.cu --arch sm_90a").is_empty());
    sandbox.write(
        "k.cu",
        "__device__ __noinline__ void die(int line) { printf(\"no code at %d\", line); __trap(); }\n\
         __global__ void stub() { die(2); }\n\
         __global__ void checks(int* x) { if (*x < 0) __trap(); }",
    );
    assert_one(&warnings(&sandbox, "k.cu"), "stub", &["only traps"]);
}

#[test]
fn an_instruction_that_the_target_lacks_names_the_target_that_has_it() {
    let sandbox = Sandbox::new();
    for way in ["--arch sm_90", "--arch sm_80", "--arch sm_90 -s front_end=nvcc"] {
        let run = sandbox.run(&format!("build performance_note.cu {way}")).exits(1);
        run.says("performance_note.cu:3: error").says("needs sm_90a");
    }
    sandbox.run("build performance_note.cu --arch sm_90 -s assembler=nvrtc").exits(1).says("arch=sm_90a");
    sandbox.run("build triton_softmax.ptx --arch sm_90").exits(1).says("set arch=sm_90a");
    sandbox.run("build saxpy.cu --arch sm_70").exits(2).says("toolchain install 12.9");
}

#[test]
fn many_kernels_warnings_are_folded_and_one_kernel_s_stand_alone() {
    let sandbox = Sandbox::new();
    sandbox.write("many.cu", (0..40).map(|n| format!("__global__ void k{n}() {{ __trap(); }}\n")).collect::<String>());
    assert_eq!(sandbox.run("build many.cu").ok().says("37 more").err().lines().count(), 4);
    assert_eq!(warnings(&sandbox, "many.cu").len(), 40);
    assert_one(&warnings(&sandbox, "many.cu -k k17"), "k17", &[]);
}

#[test]
fn a_variant_that_newly_spills_says_so() {
    let sandbox = Sandbox::new();
    sandbox.run("diff sgemm.cu --arch sm_90 -a wide -b wide-capped").ok().says("newly spills: 668 bytes");
    assert!(!sandbox.run("diff sgemm.cu --arch sm_90 -a wide-capped -b wide").ok().err().contains("newly"));
}
