//! What is exported gives the variant's machine code through the user's own tools.

use std::process::Command;

use serde_json::Value;

use crate::harness::{Run, Sandbox, toolchain};

const SETTINGS: &str = "-s fast_math -s ftz=off -s max_registers=40 -s ptxas.load_cache=cg -s ptxas.opt_level=2 \
                        -I 'my headers' -D 'GAIN(x, y)=fmaxf(x, y)' -D \"LETTER='w'\"";

/// sgemm as `k.cu`, made to depend on a header and on macros that need quoting.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    let more =
        "#include \"gain.h\"\nextern \"C\" __global__ void a(float* x) { *x = GAIN(x[1] / x[2], kBias + LETTER); }\n";
    sandbox
        .write("my headers/gain.h", "// \"quoted\" \\ ??/ é\n#include <cstdint>\nconstexpr std::uint32_t kBias = 3;");
    sandbox.write("k.cu", format!("{more}{}", sandbox.read("sgemm.cu")));
    sandbox
}

fn hashes(sandbox: &Sandbox, arguments: &str) -> Vec<Value> {
    let build = sandbox.json(&format!("build {arguments}"));
    build["kernels"].as_array().unwrap().iter().map(|kernel| kernel["code_hash"].clone()).collect()
}

/// Runs a line in a shell that finds the toolchain's programs and libraries.
pub fn shell(sandbox: &Sandbox, line: &str) -> Run {
    let root = toolchain().display();
    let line = format!("T='{root}'; export PATH=\"$T/bin:$PATH\" LD_LIBRARY_PATH=\"$T/lib:$T/lib64\"; {line}");
    Run::of(Command::new("sh").args(["-c", &line]).current_dir(sandbox.path("")).envs(sandbox.environment()))
}

fn exported(sandbox: &Sandbox, arguments: &str) -> String {
    sandbox.run(&format!("export {arguments}")).ok().out().trim_end().into()
}

#[test]
fn the_nvcc_line_gives_the_same_code() {
    let sandbox = sandbox();
    let with_macros = format!("k.cu {SETTINGS} -s front_end=nvcc");
    for variant in [
        &with_macros,
        "performance_note.cu --arch sm_90a -s front_end=nvcc -s debug",
        "triton_softmax.ptx -s ptxas.opt_level=1",
    ] {
        shell(&sandbox, &format!("{} -cubin -o own.cubin", exported(&sandbox, &format!("{variant} --as nvcc")))).ok();
        assert_eq!(hashes(&sandbox, "own.cubin"), hashes(&sandbox, variant), "{variant}");
    }
}

#[test]
fn the_nvrtc_options_and_the_table_of_headers_give_the_same_code() {
    let sandbox = sandbox();
    let variant = format!("k.cu {SETTINGS} -s front_end=nvrtc");
    let (expected, options) = (hashes(&sandbox, &variant), exported(&sandbox, &format!("{variant} --as nvrtc")));
    sandbox.write("table.h", exported(&sandbox, &format!("{variant} --as headers")));
    std::fs::remove_file(sandbox.path("my headers/gain.h")).unwrap();
    shell(&sandbox, "g++ -std=c++11 -Wall -Werror nvrtc_host.cpp -I$T/include $(ls $T/lib*/libnvrtc.so.13) -o host")
        .ok();
    shell(&sandbox, &format!("./host k.cu own.cubin {options}")).ok();
    assert_eq!(hashes(&sandbox, "own.cubin"), expected);
}

#[test]
fn the_ptxas_flags_give_the_same_code() {
    let sandbox = Sandbox::new();
    let variant = "sgemm.cu --variant wide-capped -s fmad=off";
    sandbox.run(&format!("build {variant} -o k.ptx")).ok();
    shell(&sandbox, &format!("ptxas {} k.ptx -o own.cubin", exported(&sandbox, &format!("{variant} --as ptxas")))).ok();
    assert_eq!(hashes(&sandbox, "own.cubin"), hashes(&sandbox, variant));
}

#[test]
fn it_says_whether_nvcc_gives_what_nvrtc_gave() {
    let sandbox = Sandbox::new();
    sandbox.run("export saxpy.cu --arch sm_90 --as nvcc").ok().says("nvcc 13.0 gives the same code");
    assert_eq!(sandbox.json("export sgemm.cu --arch sm_90 --as nvcc")["same_code"], false);
    let two_caps = "nbody.cu -s front_end=nvcc -s max_registers=24 -s ptxas.max_registers=40";
    shell(&sandbox, &format!("{} -cubin -o own.cubin", exported(&sandbox, &format!("{two_caps} --as nvcc")))).ok();
    assert_ne!(hashes(&sandbox, "own.cubin"), hashes(&sandbox, two_caps));
    sandbox.run(&format!("export {two_caps} --as nvcc")).ok().says("gives different code");
}

#[test]
fn it_says_what_it_cannot_carry() {
    let sandbox = Sandbox::new();
    for (arguments, said) in [
        ("own_define.cu -D TILE=32 --as nvrtc", "TILE"),
        ("template_only.cu -k 'ops::fill<float, 4>' --as nvrtc", "nvrtcAddNameExpression"),
        ("std_headers.cu --as nvrtc", "--as headers"),
        ("saxpy.cu -s link_libdevice=off --as nvrtc", "libdevice"),
        ("saxpy.cu -s assembler=nvjitlink --as ptxas", "nvJitLink"),
        ("saxpy.cu -s jump_table_density=50 --as cuda-core", "--jump-table-density=50"),
        ("saxpy.cu -s max_registers=64 -s raw.ptxas=-maxrregcount=32 --as nvcc", "cannot combine max_registers"),
        ("saxpy.cu -s virtual_arch=80 --as nvrtc", "compute_80"),
        ("saxpy.cu -s minimal --as cmake", "minimal"),
        ("trap_stub.cu --as ncu", "warpdial init"),
    ] {
        let notes = sandbox.run(&format!("export {arguments}")).ok().err();
        assert!(notes.contains(said), "{arguments}: {notes}");
    }
    sandbox.run("export libdevice.ll --as nvcc").exits(2).says("ptxas, ncu, sanitizer");
}

#[test]
fn python_and_cmake_get_their_own_quoting() {
    let sandbox = Sandbox::new();
    let variant = r#"saxpy.cu --arch sm_90a -s fmad=off -s max_registers=64 -s ptxas.opt_level=1 -D 'NOTE="a;b"' -s line_info=off"#;
    let python = exported(&sandbox, &format!("{variant} --as cuda-core"));
    let fields = r#"arch="sm_90a", fma=False, max_register_count=64, ptxas_options=["--opt-level=1"], define_macro=[("NOTE", "\"a;b\"")]"#;
    assert!(python.replace("\n    ", " ").starts_with(&format!("ProgramOptions( {fields}")), "{python}");
    let cmake = exported(&sandbox, &format!("{variant} --as cmake"));
    assert!(cmake.contains("CUDA_ARCHITECTURES 90a-real") && cmake.contains(r#""-DNOTE=\"a\;b\"""#), "{cmake}");
}

#[test]
fn the_command_for_a_profiler_launches_that_very_variant() {
    let sandbox = Sandbox::new();
    let variant = "sgemm.cu --variant wide -s 'raw.ptxas=-O2 -w' -s ftz";
    for (format, tool) in [("ncu", "ncu --set full "), ("sanitizer", "compute-sanitizer --tool memcheck ")] {
        let line = exported(&sandbox, &format!("{variant} --as {format}"));
        let arguments = line.strip_prefix(tool).unwrap().split_once(" launch ").unwrap().1;
        assert_eq!(hashes(&sandbox, arguments), hashes(&sandbox, variant));
    }
}
