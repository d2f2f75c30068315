//! `warpdial check`.

use crate::harness::{Run, Sandbox};

fn with_budget(budget: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("sgemm.warpdial.toml", format!("{}\n[budget]\n{budget}\n", sandbox.read("sgemm.warpdial.toml")));
    sandbox
}

#[test]
fn a_budget_passes_what_is_within_it_and_names_what_is_not() {
    let sandbox = with_budget("registers = 56\nspill_bytes = 0");
    sandbox.run("check sgemm.cu --arch sm_90").ok().says("2 figures checked, 0 failed");
    let capped = "check sgemm.cu --arch sm_90 --variant wide-capped";
    sandbox.run(capped).exits(1).says("sgemm: registers is 80, which is 24 over the budget of 56");
    let json = sandbox.run(&format!("{capped} --json")).exits(1).json();
    assert_eq!((&json["checks"][1]["figure"], &json["checks"][1]["ok"]), (&"spill_bytes".into(), &false.into()));
}

#[test]
fn a_baseline_passes_its_own_spills_and_fails_new_ones() {
    let sandbox = with_budget("spill_bytes = 0");
    let capped = "sgemm.cu --arch sm_90 --variant wide-capped";
    for maker in ["build", "check"] {
        // As PowerShell's `>` saves it.
        let text = format!("\u{feff}{}", sandbox.run(&format!("{maker} {capped} --json")).out());
        sandbox.write("old.json", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
        sandbox.run(&format!("check {capped} --baseline old.json")).ok();
    }
    let tighter = format!("check {capped} -s ptxas.max_registers=64 --baseline old.json");
    sandbox.run(&tighter).exits(1).says("spill_bytes is").says("over the baseline");
    sandbox.run("check sgemm.cu --arch sm_80 --baseline old.json").exits(2).says("add --arch sm_90");
    sandbox.run("check sgemm.cu --baseline sgemm.cu").exits(2).says("sgemm.cu:1: error: this is not a baseline");
}

#[test]
fn having_no_limits_is_said() {
    Sandbox::new().run("check saxpy.cu").ok().says("nothing was checked");
}

#[test]
fn a_time_limit_needs_a_gpu_but_the_rest_is_still_checked() {
    let without_gpu = |sandbox: Sandbox, flag| {
        Run::of(sandbox.command(&format!("check sgemm.cu --arch sm_90 {flag}")).env("CUDA_VISIBLE_DEVICES", ""))
    };
    without_gpu(with_budget("time_us = 9000\nregisters = 56"), "").exits(3).says("time_us was not checked");
    without_gpu(with_budget("time_us = 9000\nregisters = 55"), "").exits(1).says("registers is 56");
    without_gpu(with_budget("time_us = 9000\nregisters = 56"), "--no-run").ok();
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_time_is_held_to_the_budget_and_to_a_baseline() {
    with_budget("time_us = 1").run("check sgemm.cu").exits(1).says("time_us is");
    let sandbox = with_budget("time_us = 1000000");
    sandbox.write("old.json", sandbox.run("check sgemm.cu --json").ok().out());
    sandbox.run("check sgemm.cu --baseline old.json").ok().says("time_us");
    sandbox.run("check sgemm.cu --baseline old.json -s param.n=4096").exits(1).says("time_us is");
}
