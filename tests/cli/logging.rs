//! `-v` shows what is run, and so also shows that `-j` is kept to.

use std::collections::BTreeSet;

use crate::harness::{Sandbox, toolchain};

#[test]
fn the_log_names_each_tool_that_runs_and_stays_off_standard_output() {
    let sandbox = Sandbox::new();
    let line = "build sgemm.cu --arch sm_90 -s max_registers=64 --json";
    let first = sandbox.run(&format!("{line} -v")).ok();
    assert!(first.err().contains("NVRTC --gpu-architecture=compute_90"), "{}", first.err());
    assert!(first.err().contains("ptxas --gpu-name=sm_90"), "{}", first.err());

    let quiet = sandbox.run(line).ok();
    assert_eq!((quiet.json(), quiet.err()), (first.json(), String::new()));
    assert_eq!(sandbox.run(&format!("{line} -v")).ok().err(), "");
    sandbox.run(&format!("{line} -vv")).ok().says("the cache has this cubin");
}

#[test]
fn a_users_text_cannot_steer_the_terminal_through_the_log() {
    let sandbox = Sandbox::new();
    let log = sandbox.run("build sgemm.cu --arch sm_90 -v -D 'UNUSED=\x1b[2J\x0e'").ok().err();
    assert!(log.contains("UNUSED=") && !log.contains(|c: char| c.is_control() && c != '\n'), "{log:?}");
}

#[test]
fn no_more_tools_run_at_once_than_j_allows() {
    let sandbox = Sandbox::new();
    let (ptxas, running, counts) = (toolchain().join("bin/ptxas"), sandbox.path("running"), sandbox.path("counts"));
    let (ptxas, running, counts) = (ptxas.display(), running.display(), counts.display());
    let count_and_run =
        format!("touch {running}/$$\nls {running} | wc -l >> {counts}\nsleep 0.1\n{ptxas} \"$@\"\nrm {running}/$$");
    sandbox.write("running/.keep", "").script("counting-ptxas", &count_and_run);
    sandbox.write("a.cu", "__device__ int f(int);\n__global__ void k(int* x) { *x = f(N); }\n");
    sandbox.write("b.cu", "__device__ int f(int x) { return x * N; }\n");
    // Each variant of the sweep assembles its two sources at once, so the work is nested.
    sandbox.write(
        "two.warpdial.toml",
        "source = [\"a.cu\", \"b.cu\"]\n[base]\narch = \"sm_90\"\nrelocatable = true\ndefine.N = 2\n\
         [toolchain.paths]\nptxas = \"./counting-ptxas\"\n",
    );
    for (jobs, values) in [(1, "3,4,5"), (2, "6,7,8,9")] {
        sandbox.write("counts", "");
        sandbox.run(&format!("tune two.warpdial.toml --trust --no-run -j {jobs} --vary define.N={values}")).ok();
        let seen: BTreeSet<u32> = sandbox.read("counts").lines().map(|count| count.trim().parse().unwrap()).collect();
        assert!(seen.last().is_some_and(|most| *most <= jobs), "-j {jobs}: {seen:?}");
    }
}
