use super::screen::{DOWN, RIGHT, Screen};
use crate::harness::Sandbox;

#[test]
fn a_toggle_makes_a_variant_and_shows_its_figures_diff_and_commands() {
    let sandbox = Sandbox::new();
    let mut screen = sandbox.tui("nbody.cu --arch sm_90");
    let registers = |arguments| sandbox.kernel(arguments)["registers"].to_string();
    screen.sees_row(&format!("A base {}", registers("nbody.cu"))).sees("NVRTC → ptxas · CUDA 13.0");
    screen.press(" ").sees_row(&format!("B v1* fast_math {}", registers("nbody.cu -s fast_math")));
    screen.sees("[x] fast_math").sees("(x) ftz").sees("( ) prec_div");
    screen.press("2").sees("v1: fast_math").sees(".FTZ").press("3").sees("approx");
    screen.press("8").sees("$ nvrtc").sees("--use_fast_math").sees("$ ptxas");
    screen.press("?").sees("Benchmark the variants").press("q").sees_no("Benchmark the variants");
    assert!(screen.press("q").ends().success());
}

#[test]
fn with_no_file_a_bundled_example_opens() {
    let sandbox = Sandbox::new();
    Screen::start(sandbox.tui_command(""), 80, 24).sees("nbody.cu › nbody").sees("fast_math").sees("q quit");
}

#[test]
fn the_effect_map_marks_what_each_option_does() {
    let sandbox = Sandbox::new();
    sandbox.write("../config/config.toml", "");
    let mut screen = sandbox.tui("saxpy.cu");
    screen.sees_row("[x] fmad ●").sees_row("[x] prec_div · same");
    screen.press("f").sees_no("[x] prec_div").sees("fmad");
}

#[test]
fn a_number_is_stepped_or_typed_and_a_wrong_one_is_refused() {
    let sandbox = Sandbox::new();
    let mut screen = sandbox.tui("sgemm.cu --no-project --arch sm_90");
    screen
        .sees_row("A base 56")
        .press("/max_registers\r")
        .press(RIGHT)
        .sees_row("B v1* max_registers=32 32")
        .sees("spill");
    screen.press("\r\x15999\r").sees("24 to 255").press("\x1540\r").sees_row("B v1* max_registers=40 40");
    screen.press("u").sees("max_registers=32").press("U").sees("max_registers=40");
    screen.press("sptxas.min_blocks=2\r").sees("conflicts with max_registers");
}

#[test]
fn a_saved_header_recompiles_and_a_broken_one_leaves_the_last_result_marked_old() {
    let sandbox = Sandbox::new();
    sandbox.write("inc/size.h", "#define SIZE 16\n");
    sandbox.write(
        "k.cu",
        "#include \"size.h\"\n__global__ void k(char* x) {\n__shared__ volatile char s[SIZE]; s[x[0]] = 1; }",
    );
    let save_by_renaming =
        |text| std::fs::rename(sandbox.write("inc/new", text).path("inc/new"), sandbox.path("inc/size.h")).unwrap();
    let mut screen = sandbox.tui("k.cu -I inc");
    screen.sees_row("A base 16").sees_row("SIZE 16");
    save_by_renaming("#define SIZE 48\n");
    screen.sees_row("B base 48").sees("previous save of base").press("v");
    save_by_renaming("\nint mistake = ;\n");
    screen.sees("size.h:2").sees_row("A base old 48").sees("old: the last that compiled");
    screen.press("88\r").sees("int mistake = ;").sees_no("$ nvrtc");
    save_by_renaming("#define SIZE 80\n");
    screen.sees_row("B base 80").sees_no("old");
}

#[test]
fn a_base_that_does_not_compile_is_the_one_that_gets_mended() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", "__global__ void k(char* x) { __shared__ volatile char s[SIZE]; s[x[0]] = 1; }");
    sandbox.tui("k.cu").sees("\"SIZE\" is undefined").press("s-DSIZE=96\r").sees_row("A base 96");
}

#[test]
fn kernels_are_picked_and_templates_instantiated() {
    let sandbox = Sandbox::new();
    let mut screen = sandbox.tui("host_program.cu");
    screen.sees("› scale<2> (one of 2)").sees("nvcc → ptxas").press("K").press(DOWN).press("\r").sees("› scale<3>");
    let mut screen = sandbox.tui("template_only.cu");
    screen.sees("template arguments:").sees("ops::fill<").press("float, 4>\r").sees("› fill<float, 4>");
}

#[test]
fn with_no_toolchain_one_key_installs_it() {
    let sandbox = Sandbox::new();
    // A pip that unpacks nothing but a link to the toolchain that these tests use.
    let root = crate::harness::toolchain().display();
    sandbox.script(
        "bin/pip3",
        &format!("[ $1 = download ] || {{ /bin/mkdir -p site/nvidia; /bin/ln -s '{root}' site/nvidia/cu13; }}"),
    );
    let mut command = sandbox.tui_command("saxpy.cu");
    ["WARPDIAL_TOOLCHAIN", "CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"].iter().for_each(|name| command.env_remove(name));
    command.env("PATH", sandbox.path("bin"));
    let mut screen = Screen::start(command, 120, 30);
    screen.sees("No CUDA toolchain was found").press("\r").sees("installed in");
    screen.sees("saxpy.cu › saxpy");
}

#[test]
fn without_a_gpu_the_time_column_says_so() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.tui_command("saxpy.cu");
    command.env("CUDA_VISIBLE_DEVICES", "");
    Screen::start(command, 160, 30).sees_row("A base no GPU").press("b").sees(" ✗ ");
}

#[test]
#[ignore = "needs a GPU"]
fn the_benchmark_key_times_and_checks_the_variants() {
    let sandbox = Sandbox::new();
    let mut screen = sandbox.tui("nbody.cu");
    screen.sees(" MHz").press(" ").sees("v1*").press("b").sees_row("B v1* fast_math ms faster").sees("output checked");
    screen.press("6").sees("cold L2");
    // A time is never shown under other settings.
    screen.press("1").press(DOWN).press(" ").sees_row("B v1* ftz=false press b");
}
