//! `--via` through the real ssh and srun.

use serde_json::Value;

use crate::elsewhere::{SWEEP, finish, messages, send, start, table, until};
use crate::harness::{Run, Sandbox};
use crate::{slurm, ssh, wait_for_empty_queue};

impl Sandbox {
    /// The prefix `./ssh` leaves the number of its process in the file `client`.
    fn ssh_with_known_client(&self, variables: &str) {
        self.script("ssh", &format!("echo $$ > client; exec {} {} \"$@\"", ssh(), self.far(variables)));
    }

    fn signal_client(&self, signal: i32) {
        send(signal, self.read("client").trim().parse().unwrap());
    }
}

#[test]
fn a_sweep_through_ssh_srun_or_both_is_the_local_one() {
    let sandbox = Sandbox::for_elsewhere(86);
    let here = Run::of(&mut sandbox.with_driver("", &format!("{SWEEP} --json"))).ok().json();
    for prefix in [ssh(), "srun --gpus=1".into(), format!("{} srun --gpus=1", ssh())] {
        let _ = std::fs::remove_dir_all(sandbox.path("../far"));
        let run = sandbox.run(&format!("{SWEEP} --json --fresh --via '{prefix} {}'", sandbox.far(""))).ok();
        assert_eq!(table(&run.json()), table(&here));
        assert_eq!(run.says("sending warpdial").err().contains("Authorised users only"), prefix.starts_with("ssh"));
        sandbox.leaves_nothing_running();
        wait_for_empty_queue();
    }
}

#[test]
fn options_that_would_mangle_the_data_are_named() {
    let sandbox = Sandbox::for_elsewhere(90);
    sandbox.send_program_ahead();
    for (prefix, expected) in [
        (ssh().replace("ssh -F", "ssh -tt -F"), "leave out its -t"),
        (ssh().replace("ssh -F", "ssh -n -F"), "pass its input on"),
        (ssh().replace("ssh -F", "ssh -l nobody -F"), "Permission denied"),
        ("srun --label".into(), "no labels"),
        ("srun --ntasks=2".into(), "one copy"),
        ("srun --partition=none".into(), "Invalid partition"),
    ] {
        sandbox.run(&format!("bench scale.cu --via '{prefix} {}'", sandbox.far(""))).exits(3).says(expected);
        sandbox.leaves_nothing_running();
    }
    wait_for_empty_queue();
}

#[test]
fn a_link_that_is_cut_or_goes_silent_keeps_no_time_and_leaves_nothing_there() {
    let sandbox = Sandbox::for_elsewhere(90);
    sandbox.ssh_with_known_client("STAND_IN_LAUNCH_MS=200");
    for (signal, expected) in [(libc::SIGKILL, "ended (signal: 9"), (libc::SIGSTOP, "passed nothing on for 3 s")] {
        sandbox.forget_launches();
        let bench = start(sandbox.command("bench scale.cu --json --via ./ssh").env("WARPDIAL_VIA_TIMEOUT", "3"));
        until("some samples", || sandbox.launches().len() > 3);
        sandbox.signal_client(signal);
        let json = finish(bench).exits(3).json();
        assert!(messages(&json, "link")[0].contains(expected) && json["variants"] == Value::Null, "{json}");
        sandbox.leaves_nothing_running();
    }
}

#[test]
fn a_wait_in_the_queue_is_shown_and_an_interruption_withdraws_the_job() {
    let sandbox = Sandbox::for_elsewhere(90);
    let blocker = slurm("sbatch --parsable --exclusive --output=/dev/null --wrap 'sleep 600'");
    until("the node to be taken", || slurm("squeue --noheader --format=%T") == "RUNNING");
    let line = format!("bench scale.cu --via 'srun --gpus=1 {}'", sandbox.far(""));
    let waiting = || slurm("squeue --noheader --states=pending").lines().count();
    for signal in [libc::SIGINT, libc::SIGKILL] {
        let bench = start(&mut sandbox.command(&line));
        until("the job to be queued", || waiting() == 1);
        send(signal, bench.id() as i32);
        finish(bench);
        until("the job to be withdrawn", || waiting() == 0);
    }
    let mut screen = sandbox.tui(&line);
    screen.sees("queued and waiting for resources");
    slurm(&format!("scancel {blocker}"));
    assert!(screen.sees("132 µs").ends().success());
    wait_for_empty_queue();
}

#[test]
fn the_tui_takes_a_new_allocation_when_its_own_is_cancelled() {
    let sandbox = Sandbox::for_elsewhere(90);
    let mut screen = sandbox.tui(&format!("scale.cu --via 'srun --gpus=1 {}'", sandbox.far("")));
    screen.sees("1234 MHz").press("b").sees("132 µs");
    let first = slurm("squeue --noheader --format=%i");
    assert_eq!(first.lines().count(), 1, "the sensors and the context share one allocation");
    slurm(&format!("scancel {first}"));
    screen.sees("no link").sees("1234 MHz");
    sandbox.forget_launches();
    screen.press("b");
    until("a launch", || !sandbox.launches().is_empty());
    assert!(screen.press("q").ends().success());
    wait_for_empty_queue();
}

#[test]
fn a_passphrase_is_asked_for_on_the_terminal_by_a_command_and_by_the_tui() {
    let sandbox = Sandbox::for_elsewhere(90);
    sandbox.script(
        "ssh",
        &format!("echo $$ > client; exec {} {} \"$@\"", ssh().replace("gpu-box", "locked-box"), sandbox.far("")),
    );
    sandbox.script("wrapped", "./ssh \"$@\"");
    for via in ["./ssh", "./wrapped"] {
        let mut screen = sandbox.tui(&format!("bench scale.cu --via {via}"));
        assert!(screen.sees("Enter passphrase").press("open sesame\r").sees("132 µs").ends().success());
        assert!(!screen.bytes().contains("sesame"));
    }

    let mut screen = sandbox.tui("bench scale.cu --via ./ssh");
    assert_eq!(screen.sees("Enter passphrase").press("\x03").ends().exit_code(), 130);
    sandbox.tui("scale.cu --via ./ssh").sees("Enter passphrase").press("\x03").sees("the login was interrupted");

    let mut screen = sandbox.tui("scale.cu --via ./ssh");
    screen.sees("Enter passphrase").press("open sesame\r").sees("1234 MHz");
    sandbox.signal_client(libc::SIGKILL);
    screen.sees("asks for the terminal to log in; b lends it").press("b");
    screen.until("a second question", |screen| screen.bytes().matches("Enter passphrase").count() == 2);
    assert!(screen.press("open sesame\r").sees("132 µs").press("q").ends().success());
    sandbox.leaves_nothing_running();
}
