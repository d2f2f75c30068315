//! Installing with the real package tools.

use std::process::Command;

use serde_json::json;

use crate::harness::{Run, Sandbox};
use crate::stand_in_driver::Driver;
use crate::toolkits::{Toolkit, from_conda_forge};

#[test]
fn a_v100_under_a_cuda_12_driver_gets_nvcc_and_sass_from_one_install() {
    let sandbox = Sandbox::new().with("12.9");
    Driver::new(12020, 70).install(&sandbox);
    let run = |line: &str| Run::of(sandbox.on_machine(line).env("PATH", std::env::var_os("PATH").unwrap())).ok();
    run("toolchain pin saxpy.cu --toolchain 12.9");
    let installed = run("toolchain install --json").json();
    assert_eq!(installed["diagnostics"].as_array().unwrap().len(), 1, "{installed:#}");
    // PATH may lead to a CUDA of the machine that runs the tests.
    assert_eq!(run("doctor --toolchain 12.9 --json").json()["diagnostics"], json!([]));
    run("build host_program.cu -k 'scale<2>' --toolchain 12.9 --emit sass").says("FADD");
    assert_eq!(run("diff saxpy.cu -b fmad=off --json").json()["verdict"], "changed", "the earlier pin still holds");
}

#[test]
fn volta_s_sass_comes_from_a_system_toolkit_that_has_an_nvdisasm_for_it() {
    let sandbox = Sandbox::new().with("12.9");
    let mut build = sandbox.on_machine("build saxpy.cu --arch sm_70 --toolchain 12.9 --emit sass");
    Run::of(build.env("CUDA_HOME", from_conda_forge("12.1"))).ok().says("FFMA");
}

#[test]
fn uv_installs_the_pinned_wheels() {
    let sandbox = Sandbox::new();
    let mut pip = Command::new("python3");
    Run::of(pip.args(["-m", "pip", "install", "--quiet", "uv==0.14.0", "--target"]).arg(sandbox.path(""))).ok();
    let python = Run::of(Command::new("python3").args(["-c", "import sys; print(sys.executable)"])).ok().out();
    let mut install = sandbox.on_machine("toolchain install 13.0");
    Run::of(install.env("UV_PYTHON", python.trim()).env("UV_CACHE_DIR", sandbox.path("uv-cache"))).ok().says("with uv");
    assert_eq!(Run::of(&mut sandbox.on_machine("build saxpy.cu --json")).ok().json()["toolchain"], "13.0");
}

#[test]
fn cuda_12_gets_library_headers_that_it_can_compile() {
    let toolkit = Toolkit::of("12.0");
    let toolkit = Toolkit { sandbox: toolkit.sandbox.with("libraries"), ..toolkit };
    let headers = "#include <cublas_v2.h>\n#include <curand_kernel.h>\n#include <cusparse.h>\n#include <cufft.h>\n";
    toolkit
        .sandbox
        .write("k.cu", format!("{headers}__global__ void k(curandState* s) {{ curand(s); }}\nint main() {{}}"));
    toolkit.run("build k.cu").exits(1).says("`warpdial toolchain install libraries-12`");
    toolkit.run("doctor").ok().says("`warpdial toolchain install libraries-12`");
    let toolkit = Toolkit { sandbox: toolkit.sandbox.with("libraries-12"), ..toolkit };
    toolkit.run("toolchain install libraries").ok().says("toolchains/libraries-12");
    toolkit.run("build k.cu --arch sm_80").ok();
    toolkit.run("build k.cu --arch sm_90").exits(1).says("ptxas 12.0 crashes").says("line_info=off");
    toolkit.run("build k.cu --arch sm_90 -s line_info=off").ok();
}
