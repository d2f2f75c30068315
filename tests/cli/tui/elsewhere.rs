//! The TUI with a GPU behind a command, and on sweeps that were made elsewhere.

use crate::elsewhere::{SWEEP, until};
use crate::harness::{Run, Sandbox};

#[test]
fn it_compiles_through_a_queue_and_outlives_a_lost_link_without_keeping_its_times() {
    let sandbox = Sandbox::for_elsewhere(86);
    let wait = "echo 'job 7 queued' >&2; while [ -e queue ]; do sleep 0.05; done";
    sandbox.script("there", &format!("{wait}\nexec {} $(cat variables) \"$@\"", sandbox.far("")));
    sandbox.write("variables", "STAND_IN_LAUNCH_MS=300");
    sandbox.run("doctor --via ./there").ok();

    sandbox.write("queue", "");
    let mut screen = sandbox.tui("scale.cu --via ./there");
    screen.sees("waiting for `./there`: job 7 queued").sees("connecting").sees("sm_86").sees("scale.cu › scale");
    screen.press("b");
    std::fs::remove_file(sandbox.path("queue")).unwrap();
    screen.sees("1234 MHz").sees("link ");
    until("some samples", || sandbox.launches().len() > 3);

    sandbox.write("queue", "").write("variables", "STAND_IN_SLOWNESS=2");
    sandbox.signal_far("relay", libc::SIGKILL);
    screen.sees("the link to the GPU was lost").sees_no("1234 MHz").sees("connecting");
    assert!(!screen.text().contains("µs"));
    std::fs::remove_file(sandbox.path("queue")).unwrap();
    screen.sees("1234 MHz").sees("is back").press("b").sees("456 µs").sees("264 µs");
    assert!(screen.press("q").ends().success());
    sandbox.leaves_nothing_running();
}

#[test]
fn it_says_when_the_command_leads_to_another_kind_of_gpu_than_last_time() {
    let sandbox = Sandbox::for_elsewhere(86);
    let via = sandbox.far("");
    sandbox.run(&format!("doctor --via '{via}'")).ok();
    crate::stand_in_driver::Driver::new(13000, 80).install(&sandbox);
    sandbox.tui(&format!("scale.cu --via '{via}'")).resize(400, 44).sees("is now sm_80 with CUDA 13.0, and was sm_86");
}

#[test]
fn a_merged_sweep_opens_on_its_table_even_without_its_source() {
    let sandbox = Sandbox::for_elsewhere(90);
    for index in 1..=2 {
        Run::of(&mut sandbox.with_driver("", &format!("{SWEEP} --shard {index}/2 -o {index}.json"))).ok();
    }
    sandbox.run("results 1.json 2.json --merge -o merged.json").ok();
    sandbox
        .tui("merged.json")
        .sees("No final. Best")
        .sees("132 µs")
        .sees("scale.cu › scale")
        .press("\r")
        .sees("B small: T=32");
    std::fs::remove_file(sandbox.path("scale.cu")).unwrap();
    sandbox.tui("merged.json").sees("cannot read").sees("132 µs").sees("356 µs");
}

#[test]
fn a_sweep_whose_rows_could_run_a_program_needs_consent() {
    let sandbox = Sandbox::for_elsewhere(90);
    sandbox.run("tune scale.cu --no-run --vary define.A=2,3 -o sweep.json").ok();
    sandbox.write("sweep.json", sandbox.read("sweep.json").replace("\"define.A\": 3", "\"toolchain\": \"/theirs\""));
    let mut screen = sandbox.tui("sweep.json");
    assert!(!screen.sees("run the tools in /theirs").press("n\r").ends().success());
}
