//! In a file of many kernels only the one on the screen is assembled, and a preview comes before the whole file.

use std::fs;

use super::screen::Screen;
use crate::harness::Sandbox;
use crate::one_kernel::FILLER;

fn log(sandbox: &Sandbox) -> String {
    fs::read_to_string(sandbox.path("../cache/tui.log")).unwrap()
}

/// The instructions of `filler<N>` in a build of the whole file.
fn instructions(sandbox: &Sandbox, n: u32, arguments: &str) -> String {
    let whole = sandbox.json(&format!("build k.cu --arch sm_90 {arguments}"));
    let is_it = |kernel: &&serde_json::Value| kernel["symbol"] == format!("_Z6fillerILi{n}EEvPf");
    whole["kernels"].as_array().unwrap().iter().find(is_it).unwrap()["instructions"].to_string()
}

#[test]
fn a_toggle_assembles_the_kernel_on_the_screen_and_the_others_can_still_be_picked() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", FILLER);
    let mut screen = sandbox.tui("-v k.cu --arch sm_90");
    screen.sees("filler<12> (one of 12)").press("sptxas.opt_level=0\r");
    screen.sees(&instructions(&sandbox, 12, "-s ptxas.opt_level=0")).sees("(one of 12)");
    assert!(log(&sandbox).contains("assembling 1 of the file's 12 kernels"));

    let other = instructions(&sandbox, 3, "-s ptxas.opt_level=0");
    screen.press("K").sees(&format!("{other} instr")).press("filler<3>\r");
    screen.sees("filler<3> (one of 12)").sees(&other).sees(&instructions(&sandbox, 3, "")).sees_no("absent");
}

/// A TUI on `k.cu` under nvcc, whose compiles of the whole file wait for as long as there is a file `hold`.
fn previewing(sandbox: &Sandbox) -> Screen {
    let wait = format!("while [ -e {} ]; do sleep 0.05; done", sandbox.path("hold").display());
    let is_whole = "[ -d stub ] && ! grep -q warpdial_hash stub/*";
    sandbox.script("g++", &format!("if {is_whole}; then {wait}; fi\nexec g++ \"$@\""));
    let mut command = sandbox.tui_command("-v -j 4 k.cu --arch sm_90 -s front_end=nvcc");
    command.env("NVCC_CCBIN", sandbox.path("g++"));
    command.env("WARPDIAL_PREVIEW_MS", "1");
    Screen::start(command, 160, 45)
}

fn with_previews(sandbox: &Sandbox) -> Screen {
    let mut screen = previewing(sandbox);
    screen.sees("filler<12> (one of 12)");
    screen
}

#[test]
fn a_preview_is_marked_until_the_whole_file_has_confirmed_it() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", FILLER);
    let mut screen = with_previews(&sandbox);
    let unfused = instructions(&sandbox, 12, "-s front_end=nvcc -s fmad=off");
    sandbox.write("hold", "");
    screen.press("sfmad=off\r").sees_row("B v1* fmad=false preview").sees(&unfused);
    screen.press("2").sees("FMUL").sees("preview: compiling the whole file");
    fs::remove_file(sandbox.path("hold")).unwrap();
    screen.sees_no("preview").sees(&unfused);
    assert!(log(&sandbox).contains("the whole file gives the code of its preview"));

    // The cache has the PTX for an option of the assembler.
    screen.press("sptxas.opt_level=1\r").sees("opt_level=1").sees_no("compiling");
    assert_eq!(log(&sandbox).matches("nvcc makes a preview").count(), 1);
}

#[test]
fn a_save_shows_its_diff_or_its_typo_from_the_preview_and_another_kernel_s_error_from_the_whole_file() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", FILLER);
    let mut screen = with_previews(&sandbox);
    sandbox.write("hold", "").write("k.cu", FILLER.replace("float x", "flaot x"));
    screen.sees("\"flaot\" is undefined");

    let edited = FILLER.replace("= x;", "= -x; static_assert(N != 2, \"not two\");");
    sandbox.write("k.cu", edited);
    screen.sees("this save:").sees_row("B base preview").press("2").sees("previous save of base");
    fs::remove_file(sandbox.path("hold")).unwrap();
    screen.sees("not two").sees("old: the last that compiled");
}

#[test]
fn a_save_during_a_preview_is_held_against_the_last_whole_build() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", FILLER);
    let mut screen = with_previews(&sandbox);
    sandbox.write("hold", "").write("k.cu", FILLER.replace("200 + N", "100 + N"));
    screen.sees("this save:").sees_row("B base preview");
    sandbox.write("k.cu", format!("{FILLER}// As it was.\n"));
    screen.sees("this save leaves the kernel's code as it was");
    fs::remove_file(sandbox.path("hold")).unwrap();
}

#[test]
fn data_that_an_edit_of_another_kernel_adds_does_not_refute_a_preview() {
    let sandbox = Sandbox::new();
    let with_other =
        |call: &str| format!("{FILLER}__device__ int count;\n__global__ void other(float* p) {{ *p = {call}; }}");
    sandbox.write("k.cu", with_other("expf(*p)"));
    let mut screen = previewing(&sandbox);
    screen.sees("filler<12> (one of 13)");
    sandbox.write("hold", "").write("k.cu", with_other("sinf(*p)"));
    screen.sees_row("A base preview");
    fs::remove_file(sandbox.path("hold")).unwrap();
    screen.sees_no("preview");
    assert!(log(&sandbox).contains("the whole file gives the code of its preview"));
}

#[test]
fn a_preview_has_the_padding_for_another_kernel_s_dynamic_shared_memory_or_is_refuted() {
    let sandbox = Sandbox::new();
    let with_other = |declaration: &str| {
        let filler = FILLER.replace("= x;", "= x; __shared__ float z[3]; z[(int)x] = x; __syncthreads(); *p = z[1];");
        format!("{filler}__global__ void other(float* p) {{ {declaration}; s[(int)*p] = 1; *p = s[1]; }}")
    };
    sandbox.write("k.cu", with_other("float* s = p"));
    let mut screen = previewing(&sandbox);
    screen.sees("filler<12> (one of 13)");
    let dynamic = with_other("extern __shared__ __align__(512) float s[]");
    sandbox.write("hold", "").write("k.cu", &dynamic);
    screen.sees_row("A base preview");
    fs::remove_file(sandbox.path("hold")).unwrap();
    screen.sees("the preview was wrong").sees_no("this save");

    sandbox.write("hold", "").write("k.cu", dynamic + "// A comment.\n");
    screen.sees_row("A base preview").press("1");
    fs::remove_file(sandbox.path("hold")).unwrap();
    screen.sees_no("preview");
    assert!(log(&sandbox).contains("the whole file gives the code of its preview"));
}

#[test]
fn the_last_kernel_s_code_is_not_shown_while_the_picked_one_compiles() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", FILLER);
    let mut screen = with_previews(&sandbox);
    sandbox.write("hold", "");
    screen.press("sfmad=off\r").sees("SASS changed").press("K3 filler\r");
    screen.sees("› filler<3>").sees_no("SASS changed");
    fs::remove_file(sandbox.path("hold")).unwrap();
    screen.sees("SASS changed");
}

#[test]
fn a_toggle_shows_its_diff_although_the_previous_save_was_asked_for() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", FILLER);
    let mut screen = sandbox.tui("k.cu --arch sm_90");
    screen.sees("filler<12>").press("v").sees("A will be the previous save");
    screen.press("sfmad=off\r").sees("SASS changed");
}
