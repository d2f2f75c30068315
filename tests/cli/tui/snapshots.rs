//! Whole screens, with their colours, held to the files in `tests/expected/screens`.
//!
//! `UPDATE_EXPECT=1` rewrites the files. [`super::picture`] says how to read one.

use super::screen::Screen;
use crate::harness::{Sandbox, toolchain};
use crate::stored::restore_sweep;

pub const SMALL: (u16, u16) = (80, 24);
pub const LARGE: (u16, u16) = (160, 45);

/// Opens the TUI in exact colours, as on a machine without a GPU.
pub fn open(sandbox: &Sandbox, arguments: &str, (cols, rows): (u16, u16)) -> Screen {
    // The log wraps its lines, so the toolchain's path must be of one length everywhere.
    let cuda = sandbox.root().join("cuda");
    std::os::unix::fs::symlink(toolchain(), &cuda).unwrap();
    let mut command = sandbox.tui_command(arguments);
    command.env("WARPDIAL_TOOLCHAIN", cuda);
    command.env("COLORTERM", "truecolor");
    // The Timing tab says why there is no GPU, so a driver that this machine has must not be found.
    sandbox.write("../lib/libcuda.so", "").write("../lib/libcuda.so.1", "");
    command.env("LD_LIBRARY_PATH", sandbox.root().join("lib"));
    let mut screen = Screen::start(command, cols, rows);
    screen.sees(" › ").sees("no GPU").sees_no("compiling");
    screen
}

fn each_tab_of_a_diff(size: (u16, u16)) {
    let sandbox = Sandbox::in_tmp();
    let mut screen = open(&sandbox, "nbody.cu --variant fast", size);
    screen.sees("SASS changed");
    for (key, tab) in ["summary", "sass", "ptx", "source", "registers", "timing", "tune", "log"].iter().enumerate() {
        // The summary is open at the start, and its digit would move the focus.
        if key > 0 {
            screen.press(&(key + 1).to_string());
        }
        screen.looks_like(&format!("tab_{tab}"));
    }
}

#[test]
fn each_tab_on_a_small_screen() {
    each_tab_of_a_diff(SMALL);
}

#[test]
fn each_tab_on_a_large_screen() {
    each_tab_of_a_diff(LARGE);
}

#[test]
fn a_saved_sweep_with_its_charts() {
    for size in [SMALL, LARGE] {
        let sandbox = Sandbox::in_tmp();
        restore_sweep(&sandbox, "sgemm.cu", "sweep_format_1.json");
        let mut screen = open(&sandbox, "sgemm.cu", size);
        screen.press("77").sees("BM=128").looks_like("sweep");
        screen.press("zjc").looks_like("sweep_zoomed");
    }
}

#[test]
fn overlays() {
    for size in [SMALL, LARGE] {
        let sandbox = Sandbox::in_tmp();
        let mut screen = open(&sandbox, "saxpy.cu", size);
        screen.looks_like("start");
        for (keys, overlay) in [("?", "help"), ("/reg", "palette"), ("y", "export"), ("E", "launch_editor")] {
            screen.press(keys).sees("esc ").looks_like(overlay);
            screen.press("\x1b").sees("q quit");
        }
    }
}

#[test]
fn a_variant_that_does_not_compile() {
    let sandbox = Sandbox::in_tmp();
    sandbox.write("k.cu", "__global__ void k(float* x) {\n  *x = *x / SCALE;\n}\n");
    sandbox.write("k.warpdial.toml", "base.define.SCALE = 3\nvariants.broken.define.SCALE = 'missing'\n");
    let mut screen = open(&sandbox, "k.cu", LARGE);
    screen.sees("Opcodes").press("\t>").sees("undefined").looks_like("error");
}

#[test]
fn the_effect_map() {
    let sandbox = Sandbox::in_tmp();
    sandbox.write("../config/config.toml", "effect_map = true");
    open(&sandbox, "saxpy.cu", LARGE).sees_row("ptxas.dont_merge_blocks same").looks_like("effect_map");
}
