//! What the TUI makes of the settings that change the source in memory.

use crate::harness::Sandbox;

#[test]
fn a_macro_that_leaves_the_kernel_on_the_screen_as_it_was_says_so() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", "#define N 4\n__global__ void k(int* o) { *o = N > 1; }\n");
    let mut screen = sandbox.tui("k.cu --arch sm_90 -D N=8");
    screen.sees("k is unaffected");
    sandbox.write("k.cu", "#define N 4\n__global__ void k(int* o) { *o = N; }\n");
    screen.sees_no("k is unaffected").sees("this save").press("1").sees("overridden in memory");
}

#[test]
fn a_variant_that_repeats_the_build_s_macro_is_not_taken_for_the_base() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", sandbox.read("overrides/plain.cu").replace("16", "160"));
    sandbox.write("k.cu.warpdial.toml", "[variants.again]\ndefine.TILE = 320\n");
    let mut screen = sandbox.tui("k.cu --arch sm_90 --nvcc-line 'nvcc -DTILE=320'");
    screen.sees("Opcodes").sees("160").press("\tj").sees("160 → 320");
}

#[test]
fn a_macro_of_a_pasted_command_loses_to_the_file_s_own_as_in_the_build() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "k.cu",
        sandbox
            .read("overrides/plain.cu")
            .replace("16", "(160 + MORE)")
            .replace("#define", "#ifndef MORE\n#define MORE 0\n#endif\n#define"),
    );
    let mut screen = sandbox.tui("k.cu --arch sm_90");
    screen.sees("Opcodes").press("snvcc -DTILE=320 -DMORE=16 k.cu\r").sees("160 → 176");
}

#[test]
fn an_unroll_count_has_a_row_that_steps_it_and_is_saved() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", crate::levers::LOOPS);
    let mut screen = sandbox.tui("k.cu --arch sm_90");
    screen.sees("Opcodes").press("sunroll.5=16\r").sees("unroll.5=16").sees("Loops");
    screen.click("unroll.5  ").press("++").sees("unroll.5=full").press("wq").ends();
    assert!(sandbox.read("k.warpdial.toml").contains("unroll.5 = \"full\""));
}
