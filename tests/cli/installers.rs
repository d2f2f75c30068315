//! The package tools that `toolchain install` goes through.

use crate::harness::{Run, Sandbox};

fn install(sandbox: &Sandbox, what: &str) -> Run {
    Run::of(&mut sandbox.on_machine(&format!("toolchain install {what}")))
}

#[test]
fn a_python_without_pip_is_named_and_uv_takes_over() {
    let sandbox = Sandbox::new();
    sandbox.script("bin/python3", "echo \"$0: No module named pip\" >&2; exit 1");
    sandbox.script("bin/pip3", "echo \"ModuleNotFoundError: No module named 'pip'\" >&2; exit 1");
    let refused = install(&sandbox, "13.0").exits(3).says("python3 has no pip module").says("python3-pip or uv");
    assert!(!refused.err().contains("proxy"));
    sandbox.package_tool("uv", "13.0");
    install(&sandbox, "13.0").ok();
    let asked = sandbox.read("asked");
    assert!(asked.starts_with("uv pip install") && asked.contains("--require-hashes") && asked.contains("--hash="));
}

#[test]
fn a_full_disk_is_not_blamed_on_the_network() {
    let sandbox = Sandbox::new();
    sandbox.script("bin/pip3", "echo 'OSError: [Errno 28] No space left on device' >&2; exit 1");
    assert!(!install(&sandbox, "13.0").exits(3).says("WARPDIAL_DATA_DIR").err().contains("proxy"));
}

#[test]
fn a_bare_series_stands_for_its_preferred_release() {
    let sandbox = Sandbox::new();
    sandbox.package_tool("pip3", "12.9");
    Run::of(&mut sandbox.on_machine("build saxpy.cu --toolchain 12")).exits(3).says("toolchain install 12.9");
    install(&sandbox, "12").ok().says("toolchains/12.9");
    install(&sandbox, "12.9-nvcc").exits(2);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn cuda_12_is_installed_without_nvcc_where_conda_is_missing_fails_or_brings_other_files() {
    let sandbox = Sandbox::new().with("12.9");
    install(&sandbox, "12.9").ok().says("have no nvcc").says("put micromamba, mamba or conda on PATH");
    sandbox.script("bin/conda", "echo 'HTTP 403' >&2; exit 1");
    install(&sandbox, "12.9").ok().says("conda could not get them").says("HTTP 403");
    sandbox.script("bin/conda", "/bin/mkdir -p prefix/bin; echo > prefix/bin/nvcc");
    install(&sandbox, "12.9").ok().says("does not have the pinned hash");
    let build = Run::of(&mut sandbox.on_machine("build host_program.cu"));
    build.says("has no nvcc").says("conda on PATH, and run `warpdial toolchain install 12.9`");
}
