//! Variants that name a kernel, a source file or launch keys of their own.

use super::snapshots;
use crate::harness::Sandbox;

const OLD: &str = "__global__ void first(char* x) { __shared__ volatile char s[160]; s[x[0]] = 1; } // the old text\n";
const NEW: &str = "__global__ void second(char* x) { __shared__ volatile char s[480]; s[x[0]] = 1; } // the new text\n";

#[test]
fn the_three_kernels_of_a_project_are_diffed_in_pairs() {
    let sandbox = Sandbox::new();
    let mut screen = sandbox.tui("transpose.warpdial.toml --arch sm_90");
    screen.sees("transpose.cu › direct").sees_row("tiled kernel=tiled 4096").sees_row("padded kernel=padded 4224");
    screen
        .press(">")
        .sees("› tiled")
        .sees("A base: kernel=direct")
        .sees("B tiled: kernel=tiled")
        .sees("shared 0 → 4096");
    screen.press("a>").sees("› padded").sees("A tiled: kernel=tiled").sees("shared 4096 → 4224");
    screen.press("2").sees("B padded: kernel=padded").sees("0x84");
}

#[test]
fn two_kernels_are_picked_as_the_sides_and_saved() {
    let sandbox = Sandbox::new();
    let mut screen = sandbox.write("k.cu", sandbox.read("transpose.cu")).tui("k.cu --arch sm_90");
    screen.sees("(one of 3)").press("Ktiled\r").sees_row("A base 4096");
    screen.press("C").sees("Kernel of a new variant").press("padded\r").sees_row("B v1* kernel=padded 4224");
    screen.sees("A base: kernel=tiled").sees("shared 4096 → 4224");
    // On a variant with a kernel of its own, the same key changes only that.
    screen.press("Kdirect\r").sees("shared 4096 → 0").press("u").sees("shared 4096 → 4224");
    screen.press("w").sees("saved k.warpdial.toml");
    assert_eq!(sandbox.kernel("k.cu")["shared_bytes"], 4096);
    assert_eq!(sandbox.kernel("k.cu --variant v1")["shared_bytes"], 4224);
}

#[test]
fn an_instance_that_only_one_side_has_is_not_compared_with_another() {
    let source = "template <int N> __global__ void k(char* x) { __shared__ volatile char s[N]; s[x[0]] = 1; }\n\
                  template __global__ void k<160>(char*);\n\
                  #ifndef FEWER\ntemplate __global__ void k<480>(char*);\n#endif\n";
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", source).write("k.warpdial.toml", "[variants.fewer]\ndefine.FEWER = 1\n");
    let mut screen = sandbox.tui("k.cu --arch sm_90 --variant fewer");
    screen.sees_row("B fewer FEWER=1").press("<").sees("of 2)").press("K480\r").sees_row("A base 480");
    screen.press(">").sees("B has no such kernel");
    screen.press("a<").sees_row("B base 480").sees("A has no such kernel");
}

#[test]
fn a_files_only_kernel_stands_for_its_twin_and_for_no_other() {
    let overload = |of: &str| format!("__global__ void k({of}* x) {{ x[0] += 1; }}\n");
    for name in ["", "-k k"] {
        let sandbox = Sandbox::new();
        sandbox.write("both.cu", overload("float") + &overload("int")).write("only.cu", overload("int"));
        let mut screen = sandbox
            .write("both.warpdial.toml", "[variants.only]\nsource = 'only.cu'\n")
            .tui(&format!("both.cu --arch sm_90 {name}"));
        screen.sees("› k(float*)").press(">").sees("B has no such kernel");
        screen.press("<").sees("› k(float*)").press("Kk(int\r").sees("› k(int*)").press(">").sees("identical");
    }
}

#[test]
fn another_kernel_than_the_project_s_is_shown_but_not_launched() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "transpose.warpdial.toml",
        sandbox.read("transpose.warpdial.toml").replace("kernel = \"padded\"", "ftz = true"),
    );
    let mut screen = sandbox.tui("transpose.cu --arch sm_90");
    screen.sees("› direct").press("Kpadded\r").sees_row("A base 4224").sees_row("tiled kernel=tiled 4096");
    screen.press("b").sees("the project's launch is for another kernel than padded");
    screen.press(" w").sees("its `kernel` is still direct");
}

#[test]
fn a_sweep_of_another_kernel_than_the_project_s_warns_and_is_not_timed() {
    let sandbox = Sandbox::new();
    let project = sandbox.read("transpose.warpdial.toml").replace("kernel = \"padded\"", "ftz = true");
    let mut screen = sandbox.write("transpose.warpdial.toml", project).tui("transpose.cu --arch sm_90");
    screen.sees("› direct").press("Kpadded\r").sees_row("A base 4224");
    screen.press("/ptxas.max_registers\rM\x1532,40\r").sees("1 to tune").press("t");
    screen.sees("the project's launch is for another kernel than padded; E edits it. Ranking by an estimate");
}

#[test]
fn two_files_are_picked_as_the_sides_and_both_are_read_and_followed() {
    let sandbox = Sandbox::new();
    let mut screen = sandbox.write("old/k.cu", OLD).write("new/k.cu", NEW).tui("old/k.cu");
    screen.sees("› first").press("F").sees("new/k.cu").press("new\r").sees_row("B v1* source=new/k.cu 480");
    screen.sees("A base: kernel=first source=old/k.cu").sees("B v1: source=new/k.cu kernel=second");
    screen.press("4").sees("the new text").press("i").sees("the old text").press("1");
    sandbox.write("new/k.cu", NEW.replace("480", "800"));
    screen.sees("shared 160 → 800").press("w").sees("saved old/k.warpdial.toml");
    assert!(sandbox.read("old/k.warpdial.toml").contains("source = \"../new/k.cu\""));
}

#[test]
fn a_file_without_the_project_s_kernel_offers_its_own() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", OLD).write("k.warpdial.toml", "kernel = 'first'").write("far/away/other.cu", NEW);
    let mut screen = sandbox.tui("k.cu");
    screen.sees("Opcodes").press("Fno/such.cu\r").sees_row("B v1* error").sees("cannot read");
    screen.press("Ffar/away/other.cu\r").sees_row("B v1* source=far/away/other.cu error");
    screen.press("C").sees_row("second regs").press("\r").sees("other.cu › second").sees("shared 160 → 480");
}

#[test]
fn a_variant_s_launch_keys_decide_its_occupancy_and_outlive_its_edits() {
    let sandbox = Sandbox::new();
    let project = sandbox.read("saxpy.warpdial.toml") + "\n[variants.narrow.launch]\nblock = [32]\n";
    let mut screen = sandbox.write("saxpy.warpdial.toml", project).tui("saxpy.cu --arch sm_90 --variant narrow");
    screen.sees_row("B narrow [launch] 50%").sees("occupancy 100 → 50%").press("P").sees("launch keys of its own");
    screen.press(" c").sees_row("B narrow-2* fast_math [launch] 50%").press("q").ends();
    sandbox.tui("saxpy.cu --arch sm_90").sees_row("narrow* fast_math [launch] 50%").press("w").sees("saved saxpy");
    for variant in ["narrow", "narrow-2"] {
        assert_eq!(sandbox.kernel(&format!("saxpy.cu --variant {variant}"))["occupancy"], 0.5);
    }
}

#[test]
fn the_kernels_of_a_file_are_tuned_over() {
    let sandbox = Sandbox::new();
    let mut screen = sandbox.write("k.cu", sandbox.read("transpose.cu")).tui("k.cu --arch sm_90");
    screen.sees("(one of 3)").press("Gkkkkm").sees("kernel will be tuned").press("t");
    screen.sees_row("tiled 4096").sees_row("padded 4224");
}

#[test]
#[ignore = "needs a GPU"]
fn three_kernels_are_benchmarked_side_by_side_and_checked() {
    let sandbox = Sandbox::new();
    let mut screen = sandbox.tui("transpose.warpdial.toml");
    screen.sees("› direct").sees(" MHz").press("b").sees_row("A base µs");
    screen.sees_row("tiled kernel=tiled µs faster").sees_row("padded kernel=padded µs faster");
    for name in ["tiled", "padded"] {
        screen.press(">").sees_row(&format!("{name}: µs output checked: exact"));
    }
    screen.press("6").sees("cold L2").sees_row("tiled µs faster exact").sees_row("padded µs faster exact");
    assert!(!screen.text().contains("old:"), "{}", screen.text());
}

#[test]
#[ignore = "needs a GPU"]
fn a_file_that_is_picked_is_benchmarked_and_checked() {
    let sandbox = Sandbox::new();
    // Equal code would be timed once, and so would need no check.
    sandbox.write("twin.cu", sandbox.read("saxpy.cu").replace("[i]", "[n - 1 - i]"));
    let mut screen = sandbox.tui("saxpy.cu");
    screen.sees("› saxpy").press("F").sees("sgemm.cu").press("twin\r").sees("twin.cu › saxpy");
    screen.press("b").sees_row("B v1* source=twin.cu µs").sees("output checked: exact");
}

#[test]
fn a_sweep_is_of_the_selected_kernel_keeps_its_launch_and_is_marked_after_a_save() {
    let sandbox = Sandbox::new();
    let project = "source = 'transpose.cu'\nkernel = 'direct'\n[tune.vary]\nfast_math = [true]\n\
                   [variants.narrow]\nkernel = 'padded'\nlaunch.block = 32\n\
                   [launch]\ngrid = 1\nblock = 256\nargs = [{ name = 'out', type = 'f32', len = 1024, role = 'out' }, \
                   { name = 'in', type = 'f32', len = 1024 }, { name = 'n', type = 'i32', value = 32 }]\n";
    sandbox.write("narrow.warpdial.toml", project);
    let mut screen = snapshots::open(&sandbox, "narrow.warpdial.toml --variant narrow", snapshots::LARGE);
    screen.sees_row("B narrow 50%").press("t").sees("Short list: ").sees("transpose.cu › padded  1/2");
    screen.press("jn").sees("kept as v1").press("w").sees("saved narrow.warpdial.toml").sees_no("old: Short list");
    assert_eq!(sandbox.kernel("narrow.warpdial.toml --variant v1")["block"]["threads"], 32);

    sandbox.write("transpose.cu", sandbox.read("transpose.cu") + "\n");
    screen.sees("old: Short list");
}
