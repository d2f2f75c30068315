//! The list of a recorded program's kernels, and the offer to record.

use serde_json::{Value, json};

use super::screen::DOWN;
use super::snapshots;
use crate::harness::Sandbox;

const ESCAPE: &str = "\x1b";
const CTRL_R: &str = "\x12";

pub fn write_index(sandbox: &Sandbox, kernels: Value) {
    let content = json!({ "program": "app", "kernels": kernels }).to_string();
    let hash = &blake3::hash(content.as_bytes()).to_hex()[..32];
    sandbox.write("rec/kernels.json", format!(r#"{{"warpdial_recording":1,"hash":"{hash}","content":{content}}}"#));
}

fn recorded() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("rec/saxpy.warpdial.toml", "version = 1\nsource = \"../saxpy.cu\"\n");
    let kernels = json!([
        { "name": "void gemm<64>(float*)", "symbol": "g", "launches": 12, "total_us": 7500.0, "project": "gemm.warpdial.toml",
          "tunable": "ptx", "replay": "differs", "reproduces": false, "reason": "3 of 4096 elements differ" },
        { "name": "saxpy", "symbol": "saxpy", "launches": 300, "total_us": 2500.0, "project": "saxpy.warpdial.toml",
          "tunable": "source", "replay": "exact", "reproduces": true },
        { "name": "odd\u{1b}[2J", "symbol": "o", "launches": 1, "reason": "it takes a texture\u{7}" },
    ]);
    write_index(&sandbox, kernels);
    sandbox
}

#[test]
fn the_kernels_are_listed_sorted_filtered_and_opened() {
    let sandbox = recorded();
    let mut screen = sandbox.tui("rec");
    screen.sees("3 kernels, 2 recorded").resize(80, 24).looks_like("recordings").resize(160, 44);
    screen.press("\r").sees("cannot open it").sees("gemm.warpdial.toml");
    screen.press("G\r").sees("it was not recorded: it takes a texture␇");
    screen.click("launches").sees("launches▾").press("\r").sees("› saxpy").press("q").sees("3 kernels");
    screen.press("/shar>x\r").sees("compares no figure").press("\x15share>50% time>1ms\r").sees_no("saxpy");
    screen.sees("2 of 3 pass").press("?").sees("share>5%").sees_no("Scan again").press("q").sees_no("share>5%");
    assert!(screen.press("q").ends().success());
}

#[test]
fn the_kernel_flag_filters_and_the_other_flags_are_passed_on() {
    let sandbox = recorded();
    let mut screen = sandbox.tui("rec -k sax --arch sm_80");
    screen.sees("1 of 3 pass `sax`").press("\r").sees("› saxpy").sees("sm_80");
}

#[test]
fn a_project_outside_the_folder_is_refused() {
    let sandbox = recorded();
    std::os::unix::fs::symlink("../saxpy.warpdial.toml", sandbox.path("rec/link.toml")).unwrap();
    let outside = sandbox.path("saxpy.warpdial.toml").display().to_string();
    let projects = ["../saxpy.warpdial.toml", "link.toml", "..", &outside];
    write_index(
        &sandbox,
        projects.map(|name| json!({ "name": "k", "symbol": "k", "launches": 1, "project": name })).into(),
    );
    let mut screen = sandbox.tui("rec");
    for name in projects {
        screen.press("\r").sees(&format!("`{name}` is not a plain file")).press(DOWN);
    }
}

#[test]
fn a_damaged_index_is_an_error_of_input() {
    let sandbox = recorded();
    sandbox.write("rec/kernels.json", sandbox.read("rec/kernels.json").replace("300", "301"));
    assert_eq!(sandbox.tui("rec").sees("kernels.json").sees("damaged").ends().exit_code(), 2);
}

#[test]
fn a_draft_offers_to_record_and_shows_why_that_failed() {
    let sandbox = Sandbox::in_tmp();
    sandbox.write("inc/empty.h", "").write("k.cu", sandbox.read("saxpy.cu"));
    let mut screen = snapshots::open(&sandbox, "k.cu -I inc", snapshots::LARGE);
    screen.press("b").sees("[launch]").looks_like("draft");
    screen.press("# mine").press(CTRL_R).sees("Record this program").press("\r").sees("give the program");
    screen.press("./missing 'a b\r").sees("open quote").press("' $HOME\r").sees("cannot record: ");
    let command = format!("-o rec -I {} -- ./missing 'a b' '$HOME'", sandbox.path("inc").display());
    assert!(
        screen.bytes().contains("$ warpdial record -k ") && screen.bytes().contains(&command),
        "{}",
        screen.bytes()
    );
    screen.sees("./missing 'a b' $HOME").press(ESCAPE).sees("save and benchmark").sees("# mine");
}

#[test]
#[ignore = "needs a GPU"]
fn a_recording_opens_and_quitting_it_comes_back() {
    let sandbox = Sandbox::new();
    let host = "int main() { float* p; cudaMalloc(&p, 128); k<<<1, 32>>>(p); return cudaDeviceSynchronize(); }";
    sandbox.write("k.cu", format!("__global__ void k(float* p) {{ p[threadIdx.x] = 1; }}\n{host}"));
    crate::export::shell(&sandbox, "nvcc -arch=native -lineinfo k.cu -o app").ok();
    let mut screen = sandbox.tui("k.cu");
    screen.sees("› k").press("b").sees("[launch]").press(CTRL_R).press("./app\r").sees_no("[launch]").sees("Variants");
    screen.press("b").sees_row("A base µs").press("q").sees("opens it again");
}
