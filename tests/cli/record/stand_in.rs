//! The real injected library in a program whose driver and CUPTI are stand-ins. No replay can succeed there.

use std::process::Command;

use super::{assert_not_recorded, assert_recorded, kernel};
use crate::export::shell;
use crate::harness::{Run, Sandbox};
use crate::stand_in_driver::Driver;

const KERNEL: &str =
    "extern \"C\" __global__ void twice(float** table) { table[1][threadIdx.x] = 2 * table[0][threadIdx.x]; }";

fn machine() -> Sandbox {
    let sandbox = Sandbox::new();
    Driver::new(13000, 90).install(&sandbox);
    sandbox.write("k.cu", KERNEL).write("own/program.c", include_str!("stand_in_program.c"));
    let library =
        "cc -DLIBRARY -shared -fPIC -Wl,-soname,libcuda.so.1 own/program.c -o own/libcuda.so.1 -ldl -lpthread";
    shell(
        &sandbox,
        &format!("nvcc -cubin -arch=sm_90 -lineinfo k.cu && {library} && cc own/program.c own/libcuda.so.1 -o own/app"),
    )
    .ok();
    sandbox.script("app", "LD_LIBRARY_PATH=own exec own/app k.cubin \"$@\"");
    sandbox
}

fn command(sandbox: &Sandbox, line: &str) -> Command {
    let mut command = sandbox.command(line);
    command.env("LD_LIBRARY_PATH", sandbox.path("driver")).env("WARPDIAL_CUPTI", sandbox.path("own/libcuda.so.1"));
    command
}

fn run(sandbox: &Sandbox, line: &str) -> Run {
    Run::of(&mut command(sandbox, line))
}

#[test]
fn a_list_ranks_the_kernels_of_all_processes_and_writes_nothing() {
    let sandbox = machine();
    let listed = run(&sandbox, "record --list -- ./app").ok().says("twice          3");
    assert_eq!(listed.out(), "out 14\n");
    let report = run(&sandbox, "record --list --json -- sh -c './app; ./app; exit 9'").exits(9).says("out 14").json();
    let twice = kernel(&report, "twice");
    assert_eq!((&twice["launches"], &twice["total_us"], &report["exit_status"]), (&6.into(), &12.0.into(), &9.into()));
    assert!(!sandbox.path("rec").exists());
    run(&sandbox, "record --list -k gemm -- ./app")
        .exits(2)
        .says("no kernel of the program matches `gemm`; it launched twice");
    run(&sandbox, "record --list -k '^t.*e$' -- ./app").ok();
}

#[test]
fn a_recording_has_what_a_table_leads_to_and_equal_data_once() {
    let sandbox = machine();
    let report = run(&sandbox, "record --json -- ./app").ok().json();
    assert_recorded(&report, "twice", "differs", "source");
    assert_eq!(kernel(&report, "twice")["reproduces"], true);
    assert!(
        sandbox.read("rec/twice.warpdial.toml").contains("{ name = \"table\", recorded = true },  # output: 64 f32")
    );
    // Beside the recording's own file, these are the table, the input, and the output before and after.
    let files = |folder: &str| std::fs::read_dir(sandbox.path(folder)).unwrap().count();
    assert_eq!(files("rec/data"), 1 + 4);
    run(&sandbox, "record --skip 1 -- ./app").ok();
    assert_eq!(files("rec-2/data"), 1 + 3);
    run(&sandbox, "record -o rec -- ./app").exits(2).says("nothing is overwritten");
    assert_eq!(files("rec/data"), 1 + 4);
}

#[test]
fn what_goes_wrong_is_named_and_leaves_no_folder() {
    let sandbox = machine();
    run(&sandbox, "record -- ./app busy").exits(3).says("out 14").says("another CUPTI client");
    let report = run(&sandbox, "record --json -- ./app die").exits(137).json();
    assert_not_recorded(&report, "twice", "ended in the middle of its launch");
    run(&sandbox, "record -- sh -c 'rm -r rec/data; ./app'").exits(1).says("out 14").says("cannot write to rec");
    run(&sandbox, "record -- true").exits(1).says("never started CUDA");
    run(&sandbox, "record -- app").exits(2).says("write ./app");
    run(&sandbox, "record -- ./k.cu").exits(2).says("not an executable file");
    run(&sandbox, "record --compile-commands none.json -- ./app").exits(2).says("none.json");
    let mut nested = command(&sandbox, "record -- ./app");
    Run::of(nested.env("CUDA_INJECTION64_PATH", "/nsight.so")).exits(2).says("only one such tool");
    assert!(!sandbox.path("rec").exists());
}

#[test]
fn without_a_gpu_or_cupti_the_program_is_not_run() {
    let sandbox = machine();
    let mut line = sandbox.command("record -- touch ran");
    Run::of(line.env("CUDA_VISIBLE_DEVICES", "")).exits(3).says("no GPU");
    let sandbox = sandbox.with("13.0");
    Run::of(&mut sandbox.on_machine("record -- /bin/touch ran")).exits(3).says("warpdial toolchain install cupti");
    assert!(!sandbox.path("ran").exists() && !sandbox.path("rec").exists());
}

#[test]
fn the_cupti_that_is_installed_is_that_of_the_driver_s_series() {
    for (cuda, wheel) in [
        (12040, "nvidia-cuda-cupti-cu12==12.9."),
        (13000, "nvidia-cuda-cupti==13.0."),
        (13020, "nvidia-cuda-cupti==13.5."),
    ] {
        let sandbox = Sandbox::new();
        Driver::new(cuda, 90).install(&sandbox);
        sandbox.package_tool("pip", "13.0");
        Run::of(&mut sandbox.on_machine("toolchain install 13.0")).ok();
        assert!(sandbox.read("asked").contains(wheel), "{cuda}");
    }
    assert!(crate::harness::installed("cupti").join("nvidia").is_dir());
}

#[test]
fn a_swap_counts_only_if_the_variant_has_run() {
    let sandbox = machine();
    let swapped = run(&sandbox, "run k.cu -s fast_math --json -- ./app").ok().says("out 21").json();
    assert_eq!((&swapped["replaced"], &swapped["exit_status"]), (&3.into(), &0.into()));
    run(&sandbox, "run k.cu -- ./app deaf").exits(1).says("out 14").says("this driver ignores a change to a launch");
    sandbox.write("wider.cu", KERNEL.replace("table)", "table, int n)"));
    run(&sandbox, "run wider.cu -- ./app")
        .exits(1)
        .says("out 14")
        .says("parameters of [8] bytes, and the variant takes [8, 4]");
    run(&sandbox, "run nbody.cu --no-project -- ./app").exits(1).says("never launched it");
}
