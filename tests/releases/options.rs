//! The table of options against the tools of one release.

use std::slice;

use crate::option_values::{Setting, packed};
use crate::toolkits::Toolkit;

const KERNEL: &str = "extern \"C\" __global__ void k(float* x) { x[0] = x[1] / x[2]; }";

/// The target for the options of `release`, some of which exist only for the later ones.
fn target(release: &str) -> &'static str {
    if ["12.0", "12.1", "12.4", "12.6"].contains(&release) { "sm_90" } else { "sm_100a" }
}

pub fn takes_each_value_that_is_not_refused(release: &str) {
    let toolkit = Toolkit::of(release);
    toolkit.sandbox.write("k.cu", KERNEL);
    let mut all = Setting::all(&toolkit.sandbox);
    all.retain(|setting| setting.is_in(release));
    let build = |file: &str, arch: &str, settings: &[Setting]| {
        assert!(!settings.is_empty());
        for arguments in packed(settings) {
            let run = toolkit.run(&format!("build {file} --arch {arch}{arguments}"));
            let is_taken = run.0.status.success() && !run.err().to_lowercase().contains("unknown");
            assert!(is_taken, "{file}{arguments}:\n{}", run.err());
        }
    };
    let only = |keep: &dyn Fn(&Setting) -> bool| all.iter().filter(|s| keep(s)).cloned().collect::<Vec<_>>();
    build("k.cu -s front_end=nvrtc", target(release), &only(&|s| s.option["only"] != "nvcc"));
    // ptxas has had its own options above.
    build("k.cu -s front_end=nvcc", target(release), &only(&|s| s.option["flags"]["nvcc"].is_string()));

    let mut for_ir = only(&|s| s.option["flags"]["nvvm"].is_string());
    if release == "13.5" {
        for_ir.retain(|setting| setting.key() != "fast_compile");
        toolkit.run("build libdevice.ll -s fast_compile=max").exits(2).says("only before CUDA 13.4");
        let flag = "source = 'libdevice.ll'\ntoolchain.flags.nvvm = ['-Ofast-compile=max']";
        toolkit.sandbox.write("raw.warpdial.toml", flag);
        toolkit.run("build raw.warpdial.toml --trust").exits(1).says("textual IR");
    }
    build("libdevice.ll", "sm_90", &for_ir);
}

/// warpdial refuses what the release lacks by its first release, and given the flags raw, one of the tools fails.
pub fn lacks_each_value_that_is_refused(release: &str) {
    let toolkit = Toolkit::of(release);
    toolkit.sandbox.write("k.cu", KERNEL);
    let build = format!("build k.cu --arch {}", target(release));
    let (present, mut refused): (Vec<_>, Vec<_>) =
        Setting::all(&toolkit.sandbox).into_iter().partition(|setting| setting.is_in(release));
    assert_eq!(refused.is_empty(), release == "13.5", "{} values are present", present.len());
    for setting in &refused {
        let arguments = &packed(slice::from_ref(setting))[0];
        let needed = format!("needs CUDA {} or later, and the toolchain is {release}", setting.since.as_ref().unwrap());
        toolkit.run(&format!("{build}{arguments}")).exits(2).says(&needed);
    }
    refused.dedup_by_key(|setting| (setting.key(), setting.since.clone()));
    for setting in &refused {
        // This one is a pragma and has no flag.
        if setting.key() == "shared_spills" {
            toolkit
                .sandbox
                .write("pragma.cu", KERNEL.replace("{ ", "{ asm(\".pragma \\\"enable_smem_spilling\\\";\"); "));
            toolkit.run("build pragma.cu --arch sm_90").says("Pragma 'enable_smem_spilling' unsupported");
            continue;
        }
        let fails = |tool: &str| {
            let Some(flag) = setting.option["flags"][tool].as_str() else { return false };
            let front_end = if tool == "nvcc" { "nvcc" } else { "nvrtc" };
            let raw = format!(
                "-s front_end={front_end} -s raw.{tool}={}",
                flag.replace("=X", &format!("={}", setting.value))
            );
            let run = toolkit.run(&format!("{build} {raw}"));
            assert_ne!(run.0.status.code(), Some(2), "{raw} did not reach the tool: {}", run.err());
            !run.0.status.success()
        };
        let (key, value) = (setting.key(), &setting.value);
        assert!(["ptxas", "nvrtc", "nvcc"].into_iter().any(fails), "CUDA {release} takes {key}={value}");
    }
}
