use super::screen::Screen;
use crate::harness::Sandbox;

#[test]
fn variants_are_added_cloned_renamed_deleted_and_saved_with_comments_kept() {
    let sandbox = Sandbox::new();
    let mut screen = sandbox.tui("sgemm.cu --variant wide");
    screen
        .sees_row("B wide")
        .press("c")
        .sees("wide-2*")
        .press("r\x15tight\r")
        .press("smax_registers=96\r")
        .sees("tight*");
    screen.press("a<").sees_row("A tight*").sees_row("B wide-capped").press("d").sees("deleted wide-capped");
    screen.press("w").sees("saved sgemm.warpdial.toml").sees_no("tight*");
    let saved = sandbox.read("sgemm.warpdial.toml");
    assert!(saved.starts_with("# The reference sweep") && !saved.contains("wide-capped"), "{saved}");
    let settings = &sandbox.json("build sgemm.cu --variant tight")["settings"];
    assert_eq!((&settings["max_registers"], &settings["define.BM"]), (&96.into(), &128.into()));
}

#[test]
fn a_change_made_outside_joins_the_unsaved_variants() {
    let sandbox = Sandbox::new();
    let mut screen = sandbox.tui("saxpy.cu");
    screen.sees("› saxpy").press(" ").sees("v1*");
    sandbox
        .write("saxpy.warpdial.toml", sandbox.read("saxpy.warpdial.toml") + "\n[variants.theirs] # mine\nftz = true\n");
    screen.sees("theirs").sees("v1*").press("w").sees("saved saxpy");
    let saved = sandbox.read("saxpy.warpdial.toml");
    assert!(saved.contains("[variants.theirs] # mine") && saved.contains("[variants.v1]"), "{saved}");
    sandbox.write("saxpy.warpdial.toml", "[base]\nftz = maybe");
    screen.sees("saxpy.warpdial.toml:2").press("nw").sees("not saved");
}

#[test]
fn unsaved_variants_survive_a_quit_and_a_crash() {
    let sandbox = Sandbox::new();
    sandbox.tui("cap_ignored.cu").press("sftz=on\rq").ends();
    let mut screen = sandbox.tui("cap_ignored.cu");
    screen.sees_row("v1* ftz").press("nsfmad=off\r");
    let is_kept = |file: std::fs::DirEntry| {
        file.path().extension().is_some()
            && std::fs::read_to_string(file.path()).is_ok_and(|text| text.contains("fmad"))
    };
    screen.until("the edit to be kept", |_| {
        std::fs::read_dir(sandbox.path("../data/unsaved")).unwrap().flatten().any(is_kept)
    });
    screen.signal(libc::SIGKILL);
    sandbox.tui("cap_ignored.cu").sees_row("v2* fmad=false").press("w").sees("saved cap_ignored.warpdial.toml");
    assert!(sandbox.read("cap_ignored.warpdial.toml").starts_with("version = 1\nsource = \"cap_ignored.cu\""));
}

#[test]
fn the_benchmark_key_drafts_a_launch_that_can_be_edited() {
    let sandbox = Sandbox::new();
    let mut screen = sandbox.tui("cap_ignored.cu");
    screen.sees("› cap_ignored").press("b").sees("[launch]").sees("guess");
    screen
        .press("\rtimout_s = 3\x13")
        .sees("did you mean `timeout_s`")
        .press("\x15timeout_s = 3 # mine\x13")
        .sees_no("[launch]");
    assert!(sandbox.read("cap_ignored.warpdial.toml").contains("[launch]\ntimeout_s = 3 # mine\n"));
}

#[test]
fn the_editor_opens_at_the_first_error_and_what_it_saves_is_compiled() {
    let sandbox = Sandbox::new();
    sandbox.write("my k.cu", "\n\n__global__ void k() { nope; }\n");
    sandbox.script("editor", "echo \"$@\" > asked; echo '__global__ void mended() {}' > \"$3\"");
    let mut command = sandbox.tui_command("'my k.cu'");
    command.env("EDITOR", "./editor --wait");
    Screen::start(command, 100, 30).sees("my k.cu:3").press("e").sees("› mended");
    assert_eq!(sandbox.read("asked"), format!("--wait +3 {}\n", sandbox.path("my k.cu").display()));
}

#[test]
fn a_pasted_nvcc_line_becomes_settings_and_a_variant_is_copied_through_the_terminal() {
    let sandbox = Sandbox::new();
    let mut screen = sandbox.tui("saxpy.cu");
    screen.sees("› saxpy").press("\x1b[200~nvcc -O3 --use_fast_math \\\n -maxrregcount=40 -c saxpy.cu\x1b[201~\r");
    screen.sees_row("B v1* fast_math max_registers=40").press("ynvcc\r").sees("Copied").sees("--use_fast_math");
    assert!(screen.bytes().contains("\x1b]52;c;"));
}

#[test]
fn marked_options_are_tuned() {
    let sandbox = Sandbox::new();
    let mut screen = sandbox.tui("sgemm.cu --no-project --arch sm_90");
    screen.sees("› sgemm").press("/ptxas.max_registers\rM\x1532,40\r").sees("1 to tune").press("t");
    screen.sees("ranking by an estimate").sees_row("40 40");
}

#[test]
fn two_instances_on_one_file_both_keep_their_unsaved_variants() {
    let sandbox = Sandbox::new();
    let [mut first, mut second] = [0, 1].map(|_| sandbox.tui("saxpy.cu"));
    first.press("sftz=on\rq").ends();
    second.press("sfmad=off\rq").ends();
    sandbox.tui("saxpy.cu").sees_row("v1* fmad=false").sees_row("v1-2* ftz");
}

#[test]
fn undo_never_takes_back_what_the_project_file_gained() {
    let sandbox = Sandbox::new();
    let mut screen = sandbox.tui("saxpy.cu");
    screen.sees("› saxpy").press(" sfmad=off\r").sees("fmad=false");
    let edited = sandbox.read("saxpy.warpdial.toml").replace("4194304", "777") + "\n[variants.theirs]\nftz = true\n";
    sandbox.write("saxpy.warpdial.toml", &edited);
    screen.sees("theirs").press("u").sees_no("fmad=false").press("w").sees("saved saxpy");
    let saved = sandbox.read("saxpy.warpdial.toml");
    assert!(
        ["777", "[variants.theirs]", "[variants.v1]\nfast_math = true"].iter().all(|part| saved.contains(part)),
        "{saved}"
    );
}

#[test]
fn a_new_project_file_compiles_by_itself() {
    let sandbox = Sandbox::new();
    sandbox.write("inc/fill.cuh", sandbox.read("template_only.cu"));
    sandbox.write("k.cu", "#include \"fill.cuh\"\nstatic_assert(NEEDED);");
    sandbox.tui("k.cu -I inc -D NEEDED -k 'ops::fill<float, 4>'").sees("› fill<float, 4>").press(" w").sees("saved k.");
    let build = sandbox.json("build k.warpdial.toml --variant v1 -I inc");
    assert_eq!(build["commands"][0]["args"].to_string().matches("/inc\"").count(), 1);
    assert_eq!(sandbox.kernel("k.warpdial.toml")["symbol"], "_ZN3ops4fillIfLi4EEEvPT_");
}

#[test]
#[ignore = "needs a GPU"]
fn saving_a_drafted_launch_starts_the_benchmark() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", sandbox.read("saxpy.cu"));
    sandbox.tui("k.cu").sees("› saxpy").press("b").sees("[launch]").press("\x13").sees_row("A base µs");
}

#[test]
fn a_full_disk_loses_neither_the_project_file_nor_the_variants() {
    let sandbox = Sandbox::new();
    let before = sandbox.read("saxpy.warpdial.toml");
    let mut command = sandbox.tui_command("saxpy.cu");
    command.get_argv_mut().splice(..0, ["sh", "-c", "trap '' XFSZ; ulimit -f 0; exec \"$0\" \"$1\""].map(Into::into));
    let mut screen = Screen::start(command, 160, 30);
    screen.sees("cannot write temporary files").press("nw").sees("cannot write saxpy.warpdial.toml").sees("v1*");
    assert!(screen.press("q").ends().success());
    assert_eq!(sandbox.read("saxpy.warpdial.toml"), before);
}

#[test]
fn the_launch_editor_never_saves_over_a_change_made_while_it_was_open() {
    let sandbox = Sandbox::new();
    let mut screen = sandbox.tui("saxpy.cu");
    screen.sees("› saxpy").press("E").sees("[launch]");
    let outside = sandbox.read("saxpy.warpdial.toml") + "\n[variants.outside]\n";
    sandbox.write("saxpy.warpdial.toml", &outside).write("saxpy.cu", sandbox.read("saxpy.cu") + "#warning noticed\n");
    screen.sees("noticed").press("\x13").sees("changed meanwhile");
    assert_eq!(sandbox.read("saxpy.warpdial.toml"), outside);
}

#[test]
fn a_changed_compile_commands_json_recompiles() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", "__global__ void k(char* x) { __shared__ volatile char s[N]; s[x[0]] = 1; }");
    let entry = |n| serde_json::json!([{ "directory": sandbox.path(""), "file": "k.cu", "command": format!("nvcc -DN={n} -c k.cu") }]);
    let mut screen = sandbox.write("compile_commands.json", entry(48).to_string()).tui("k.cu");
    screen.sees_row("A base 48");
    sandbox.write("compile_commands.json", entry(96).to_string());
    screen.sees_row("A base 96");
}
