//! The figures follow the files, however those are replaced.

use std::fs::rename;
use std::os::unix::fs::symlink;

use crate::harness::Sandbox;

/// The kernel has as many bytes of shared memory as its header says.
fn sandbox_with_headers(folders: &[(&str, u32)]) -> Sandbox {
    let sandbox = Sandbox::new();
    let kernel = "__global__ void k(char* x) { __shared__ volatile char s[SIZE]; s[x[0]] = 1; }";
    sandbox.write("k.cu", format!("#include \"size.h\"\n{kernel}"));
    for (folder, size) in folders {
        set_size(&sandbox, folder, *size);
    }
    sandbox
}

fn set_size(sandbox: &Sandbox, folder: &str, size: u32) {
    sandbox.write(&format!("{folder}/size.h"), format!("#define SIZE {size}\n"));
}

#[test]
fn an_include_folder_is_replaced_by_mv_and_then_edited() {
    let sandbox = sandbox_with_headers(&[("inc", 160), ("next", 480)]);
    let mut screen = sandbox.tui("k.cu -I inc");
    screen.sees_row("A base 160");
    rename(sandbox.path("inc"), sandbox.path("before")).unwrap();
    rename(sandbox.path("next"), sandbox.path("inc")).unwrap();
    screen.sees_row("B base 480").sees_no("old");
    set_size(&sandbox, "inc", 800);
    screen.sees_row("B base 800").sees_no("old");
}

#[test]
fn the_link_to_an_include_folder_is_retargeted_and_its_new_target_edited() {
    let sandbox = sandbox_with_headers(&[("v1", 160), ("v2", 480)]);
    symlink("v1", sandbox.path("inc")).unwrap();
    let mut screen = sandbox.tui("k.cu -I inc");
    screen.sees_row("A base 160");
    symlink("v2", sandbox.path("next")).unwrap();
    rename(sandbox.path("next"), sandbox.path("inc")).unwrap();
    screen.sees_row("B base 480").sees_no("old");
    set_size(&sandbox, "v2", 800);
    screen.sees_row("B base 800").sees_no("old");
}

#[test]
fn a_source_is_followed_while_the_project_file_has_a_mistake() {
    let sandbox = sandbox_with_headers(&[("inc", 160)]);
    let mut screen = sandbox.write("k.warpdial.toml", "include = ['inc']\n").tui("k.cu");
    screen.sees_row("A base 160");
    sandbox.write("k.warpdial.toml", "include = ['inc'\n");
    screen.sees("k.warpdial.toml:");
    set_size(&sandbox, "inc", 480);
    screen.sees_row("B base 480").sees("k.warpdial.toml:");
}

#[test]
fn the_include_folder_of_a_pasted_line_is_used_and_followed() {
    let sandbox = sandbox_with_headers(&[("inc", 160)]);
    let mut screen = sandbox.tui("k.cu");
    screen.sees("size.h").press("snvcc -Iinc -c k.cu\r").sees_row("A base 160");
    set_size(&sandbox, "inc", 480);
    screen.sees_row("B base 480");
}

/// `--gpu` puts its target into the base, so resetting `arch` there is an edit only while that holds.
#[test]
#[ignore = "needs a GPU"]
fn the_target_of_the_chosen_gpu_is_kept_after_a_save() {
    let sandbox = sandbox_with_headers(&[("inc", 160)]);
    let mut screen = sandbox.tui("k.cu -I inc --gpu 0");
    screen.sees_row("A base 160");
    set_size(&sandbox, "inc", 480);
    screen.sees_row("B base 480").press("nw").sees("saved k.warpdial.toml").sees_no("unsaved");
    assert!(!sandbox.read("k.warpdial.toml").contains("arch"));
    screen.press("</arch\rx").sees("* unsaved");
}

#[test]
fn a_first_compile_commands_json_is_noticed_and_so_is_an_edit_of_its_options_file() {
    let sandbox = sandbox_with_headers(&[("inc", 480), ("next", 800)]);
    sandbox.write(
        "k.cu",
        sandbox
            .read("k.cu")
            .replace("#include \"size.h\"", "#ifdef BUILT\n#include <size.h>\n#else\n#define SIZE 160\n#endif"),
    );
    let mut screen = sandbox.tui("k.cu");
    screen.sees_row("A base 160");
    let command = serde_json::json!([{ "directory": sandbox.path(""), "file": "k.cu", "command": "nvcc --options-file flags k.cu" }]);
    sandbox.write("flags", "-DBUILT -Iinc").write("build/compile_commands.json", command.to_string());
    screen.sees_row("B base 480");
    sandbox.write("flags", "-DBUILT -Inext");
    screen.sees_row("B base 800");
}

#[test]
fn an_unroll_count_stays_with_its_loop_when_a_save_moves_it() {
    let sandbox = Sandbox::new();
    let nest = "for (int i = 0; i < n; ++i)\nfor (int j = 0; j < n; ++j)\nx[i] += x[n + j];";
    let source = |body: &str| format!("__global__ void k(float* x, int n) {{\n{body}\n}}\n");
    sandbox.write("k.cu", source(nest));
    let mut screen = sandbox.tui("k.cu");
    screen.sees("Opcodes").press("44gjj+").sees_row("v1* unroll.3=1");
    // The outer loop takes the inner one's line.
    sandbox.write("k.cu", source(&format!("// A comment.\n{nest}")));
    screen.sees("unroll.3 is now unroll.4").sees_row("v1* unroll.4=1");
    sandbox.write("k.cu", source("// A comment.\n// Another.\nfor (int i = 0; i < n; ++i)\nx[i] += x[n];"));
    screen.sees("the loop of unroll.4 is no longer found");
}
