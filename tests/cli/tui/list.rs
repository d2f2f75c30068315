//! The list of the kernels of a project or a binary.

use super::screen::{DOWN, Screen};
use crate::binaries::triton_cache;
use crate::export::shell;
use crate::harness::Sandbox;
use crate::history::set_size;
use crate::scan::{configure, make, make_sgemm_spill, project};

const ESCAPE: &str = "\x1b";

#[test]
fn a_project_s_kernels_are_sorted_filtered_and_opened_and_an_edit_shows_on_the_way_back() {
    let sandbox = project();
    make_sgemm_spill(&sandbox);
    sandbox.write("repo/src/broken.cu", "__global__ void broken() { missing(); }");
    configure(&sandbox, &["broken", "saxpy", "sgemm", "tile"]);
    let mut screen = sandbox.tui("repo");
    screen.sees("3 kernels for sm_90 in 3 files: 1 with spills, 1 file failed").sees_no("scanning");
    screen.click("spills  stack").sees("spills▾").resize(80, 24).press(DOWN).looks_like("list").resize(160, 44);
    screen
        .press("/spils>0\r")
        .sees("compares no figure")
        .press("\x15tile\r")
        .sees("1 of 3 pass `tile`")
        .sees_no("sgemm");
    screen.press("G\r").sees_row("A base 160");
    set_size(&sandbox, "repo/include/size.h", 320);
    screen.sees_row("base 320").press("q").sees_row("320 repo/src/tile.cu k").sees_no("old");
    screen.press(ESCAPE).sees("sgemm").press("g\r").sees("Variants").sees("\"missing\" is undefined").press("q");
    screen.sees("1 file failed").press("?").sees("Scan again").press("q").sees_no("Scan again");
    assert!(screen.press("q").ends().success());
}

#[test]
fn rows_arrive_while_a_file_is_still_compiling() {
    let sandbox = Sandbox::new();
    let endless = "template <int N, int M> struct T { static const int v = T<N - 1, M * 2>::v + T<N - 1, M * 2 + 1>::v; };\n\
                   template <int M> struct T<0, M> { static const int v = 1; };\n\
                   __global__ void slow(int* x) { *x = T<28, 0>::v; }";
    sandbox.write("two/a.cu", sandbox.read("saxpy.cu")).write("two/b.cu", endless);
    let mut screen = sandbox.tui("two -j 2");
    screen.until("a row and the progress", |screen| screen.text().contains("saxpy") && screen.text().contains("1/2"));
    assert!(screen.press("q").ends().success());
}

#[test]
fn a_changed_kernel_opens_on_its_diff_against_a_revision_or_another_library() {
    let sandbox = project();
    let library = |name: &str| {
        make(&sandbox, &["saxpy", "tile"]);
        shell(&sandbox, &format!("g++ -shared repo/build/*.o -o {name}")).ok();
    };
    library("old.so");
    set_size(&sandbox, "repo/include/size.h", 320);
    library("new.so");
    for arguments in ["repo --rev HEAD", "new.so --baseline old.so"] {
        let mut screen = sandbox.tui(arguments);
        screen.sees_row("changed 160 → 320 k").press("\r").sees("A before").sees("shared 160 → 320");
    }
}

#[test]
fn a_kernel_of_a_library_or_of_triton_s_cache_opens_and_takes_options() {
    let sandbox = Sandbox::new();
    shell(&sandbox, "nvcc -arch=sm_90 -lineinfo -Xcompiler -fPIC -c saxpy.cu sgemm.cu && g++ -shared *.o -o lib.so")
        .ok();
    let mut screen = sandbox.tui("lib.so");
    screen
        .sees("2 kernels")
        .sees_no("scanning")
        .press("G\r")
        .sees("lib.so › sgemm")
        .sees("reproduces the original code");
    screen
        .press("smax_registers=32\r")
        .sees_row("B v1* max_registers=32 32")
        .press("H")
        .sees_row("A original* original");
    screen.press("4").sees("__syncthreads");
    sandbox.tui("lib.so -k saxpy").sees("lib.so › saxpy");

    triton_cache(&sandbox);
    let mut screen = Screen::start(sandbox.tui_command("./cache"), 160, 44);
    screen.sees("1 kernel for sm_90a").press("\r").sees_row("A base 23");

    // Triton may bring a newer ptxas than any that is installed.
    let ptx = sandbox.read("cache/AB12/softmax.ptx").replacen(".version 8", ".version 99", 1);
    sandbox.write("cache/AB12/softmax.ptx", ptx);
    sandbox.tui("cache/AB12/softmax.cubin").sees_row("B original* original 23").sees("Unsupported .version");
}
