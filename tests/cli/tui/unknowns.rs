//! What is unknown or guessed is marked on the screen too.

use crate::harness::Sandbox;

#[test]
fn dynamic_shared_memory_leaves_a_ceiling_until_triton_s_metadata_is_saved() {
    let sandbox = Sandbox::new();
    let mut screen = sandbox.tui("triton_softmax.ptx");
    screen.sees("≤100%").sees("occupancy unknown; 100% at 128 threads if it uses at most").press("5").sees("at most");
    sandbox.write("triton_softmax.json", r#"{"name": "row_softmax", "shared": 98304, "num_warps": 4}"#);
    screen.sees("2 blocks of 128 threads").sees_no("≤100%");
}

#[test]
fn live_registers_are_held_against_setmaxnreg() {
    let sandbox = Sandbox::new();
    let mut screen = sandbox.tui("figures/setmaxnreg.cu --arch sm_90a");
    screen.sees("setmaxnreg 240").press("5").sees("207 live of 240 (setmaxnreg)").sees_no("fewer registers");
}

#[test]
fn the_summary_tells_of_the_stack() {
    let sandbox = Sandbox::new();
    sandbox.tui("figures/local_array.cu --arch sm_90").sees("4 stack accesses").sees("loads and stores: 6, with 5");
    sandbox.tui("figures/recursive.cu --arch sm_90").sees("stack -").sees("it recurses, so its stack is unknown");
}
