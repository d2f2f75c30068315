//! `warpdial check`.

use crate::harness::Sandbox;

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
