//! How the screen is shared among the panes, and what does not fit on it.

use super::snapshots::{self, LARGE, SMALL};
use crate::export::shell;
use crate::harness::Sandbox;

#[test]
fn a_cubin_without_ptx_has_the_whole_width_for_its_code() {
    let sandbox = Sandbox::in_tmp();
    shell(&sandbox, "nvcc -cubin -arch=sm_90 saxpy.cu -o k.cubin").ok();
    let mut screen = snapshots::open(&sandbox, "k.cubin", LARGE);
    screen.press("2").sees("FFMA").looks_like("no_ptx");
    screen.press("/max_registers\r").sees_row("max_registers n/a").sees_no("fast_math");
}

#[test]
fn the_macros_of_a_build_come_last_unless_the_source_has_a_default_for_them() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", "#ifndef TILE\n#define TILE 8\n#endif\n__global__ void k(int* x) { *x = TILE; }");
    let mut screen = sandbox.tui("k.cu --nvcc-line 'nvcc -arch=sm_90 -DTILE=16 -DHOST_ONLY=7'");
    screen.sees("Opcodes").sees_row("TILE 16").sees("max_registers").sees_no("HOST_ONLY  ");
    screen.press("G").sees("Macros of your build").sees_row("HOST_ONLY 7").sees_no("TILE  ");
    screen.press(" ").sees_row("B v1* HOST_ONLY=8");
}

#[test]
fn a_small_screen_is_given_to_the_code_that_is_read_and_a_long_instruction_is_shown_whole() {
    let sandbox = Sandbox::in_tmp();
    let mut screen = snapshots::open(&sandbox, "nbody.cu --variant fast", SMALL);
    screen.sees("SASS changed").press("22").sees_no("Variants").press("/isetp.ne.and p0, pt, r15\r");
    screen.sees("ISETP.NE.AND P0, PT, R15, 0x100, PT").looks_like("long_instruction");
    screen.press("\x1b").sees("Variants");
}
