//! The table of options against the real tools and against its page.

use crate::harness::Sandbox;
use crate::option_values::{Setting, packed};

#[test]
fn the_reference_page_is_current() {
    let page = Sandbox::new().run("options --markdown").ok().out();
    assert!(page == include_str!("../../docs/options.md"), "run `warpdial options --markdown > docs/options.md`");
}

fn every_value_is_accepted_by(front_end: &str, lacks: &str) {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", "extern \"C\" __global__ void k(float* x) { x[0] = x[1] / x[2]; }");
    let mut all = Setting::all(&sandbox);
    all.retain(|setting| setting.is_in("13.0") && setting.option["only"] != lacks);
    assert!(all.len() > 90);
    for settings in packed(&all) {
        let run = sandbox.run(&format!("build k.cu --arch sm_100a -s front_end={front_end}{settings}"));
        assert!(run.0.status.success(), "{}{settings}", run.err());
    }
}

#[test]
fn every_value_is_accepted_through_nvrtc() {
    every_value_is_accepted_by("nvrtc", "nvcc");
}

#[test]
fn every_value_is_accepted_through_nvcc() {
    every_value_is_accepted_by("nvcc", "nvrtc");
}
