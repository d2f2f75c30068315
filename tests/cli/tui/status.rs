//! What the status line says while tools run, and afterwards.

use regex::Regex;

use super::screen::Screen;
use crate::harness::Sandbox;

fn sees_like(screen: &Screen, pattern: &str) {
    let pattern = Regex::new(pattern).unwrap();
    screen.until(pattern.as_str(), |screen| pattern.is_match(&screen.text()));
}

#[test]
fn a_long_compile_shows_its_variant_its_tool_and_a_time_that_goes_on_by_itself() {
    let sandbox = Sandbox::new();
    let wait = format!("while [ ! -e '{}' ]; do sleep 0.1; done", sandbox.path("go").display());
    sandbox.script("bin/g++", &format!("case \"$*\" in *saxpy*) {wait};; esac; exec g++ \"$@\""));
    let mut command = sandbox.tui_command("saxpy.cu -s front_end=nvcc");
    command.env("NVCC_CCBIN", sandbox.path("bin/g++"));
    let mut screen = Screen::start(command, 80, 24);
    sees_like(&screen, r"\n compiling base… ([2-9]|\d\d) s · nvcc");
    screen.press("L");
    sees_like(&screen, r"the next benchmark .* compiling base… \d+ s · nvcc");
    sandbox.write("go", "");
    screen.sees("Opcodes").sees_no("compiling").sees_no("reading the SASS");

    // A frame writes to the terminal even if nothing has changed.
    screen.until("the frames to stop", |screen| {
        let before = screen.bytes().len();
        std::thread::sleep(std::time::Duration::from_secs(1));
        screen.bytes().len() == before
    });
}

#[test]
fn the_notes_on_the_flags_and_on_the_choice_of_nvcc_are_left_to_the_log() {
    let sandbox = Sandbox::new();
    let mut screen = sandbox.tui("saxpy.cu --nvcc-line 'nvcc -arch=sm_90 -DHOST=1'");
    screen.sees("Opcodes").sees("2 notes in 8 Log").sees_no("compiled by nvcc").sees_no("flags from");
    screen.press("8").sees("compiled by nvcc, because").sees("flags from the nvcc line");
    screen.press("1sfront_end=nvcc\rsraw.nvrtc=-w\r").sees("raw.nvrtc was not used");
}
