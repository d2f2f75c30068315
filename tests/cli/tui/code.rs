//! The tabs that show code.

use crate::harness::Sandbox;

#[test]
fn a_spill_is_traced_from_the_summary_to_its_source_line() {
    let sandbox = Sandbox::new();
    let mut screen = sandbox.tui("sgemm.cu --arch sm_90");
    screen.sees_row("wide-capped").press("\tjajB1").sees("in the loop at sgemm.cu:34: 1187 → 1626").sees("+152 LDL");
    screen.press("\r").sees("change ").press("/stl [r1+0x10]\r").sees("Store to the thread's stack");
    screen.press("c").sees("wait   r w stall");
    screen.press("4").sees_row("1411 +323 0→297");
    screen.press("5").sees("118 live of 124 at sgemm.cu:43").sees("16 fewer registers");
    screen.resize(80, 24).press("2c").sees("max_registers=80");
}

#[test]
fn an_instruction_leads_to_its_inlined_header_which_is_shown_as_last_saved() {
    let sandbox = Sandbox::new();
    let mut screen = sandbox.tui("inlined/main.cu --arch sm_90");
    screen.sees("Opcodes").press("2\t\t/fmul\r").sees("square.cuh:2 ← main.cu:4");
    screen.press(".").sees("▌4").press("i").sees("__forceinline__");
    sandbox.write("inlined/square.cuh", "// Now a sum.\n__device__ inline float square(float x) { return x + x; }\n");
    screen.sees("Now a sum.").sees_no("edited since it compiled").press("2").sees("FADD");
}
