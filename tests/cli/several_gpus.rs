//! One sweep on several GPUs.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::elsewhere::{SWEEP, finish, messages, start, table, until};
use crate::harness::{Run, Sandbox};

const LONG_SWEEP: &str = "tune scale.cu --vary param.T=32..63 --json --fresh";

fn sweep(sandbox: &Sandbox, variables: &str, line: &str) -> Value {
    Run::of(&mut sandbox.with_driver(variables, line)).ok().json()
}

fn screens_used(sweep: &Value) -> BTreeSet<u64> {
    sweep["variants"].as_array().unwrap().iter().filter_map(|row| row["screen"].as_u64()).collect()
}

/// Each row has the time that the stand-in gives its block, on a GPU of this slowness.
#[track_caller]
fn assert_all_times(sweep: &Value, slowness: f64) {
    let rows = sweep["variants"].as_array().unwrap();
    assert_eq!((rows.len(), &sweep["complete"]), (33, &true.into()));
    for row in rows {
        let expected = (100.0 + row["settings"]["param.T"].as_f64().unwrap_or(128.0)) * slowness;
        assert!((row["time_us"]["median"].as_f64().unwrap() - expected).abs() < 0.01, "{row}");
    }
}

#[test]
fn gpus_of_unequal_speed_give_the_table_of_one_and_the_final_runs_on_one() {
    let sandbox = Sandbox::for_elsewhere(90);
    let gpus = "STAND_IN_GPUS=H,H,H STAND_IN_SLOWNESS=1,0.5,3 STAND_IN_LAUNCH_MS=2";
    let one = sweep(&sandbox, gpus, &format!("{SWEEP} --json"));
    assert_eq!((&one["timing"]["screens"], screens_used(&one).len()), (&Value::Null, 0));
    sandbox.forget_launches();
    let all = sweep(&sandbox, gpus, &format!("{SWEEP} --json --gpu all"));
    assert_eq!((table(&all), &all["best"], &all["ties"]), (table(&one), &one["best"], &one["ties"]));
    assert_eq!(screens_used(&all), [0, 1, 2].into());
    assert!(all["variants"].as_array().unwrap().iter().all(|row| row["finalist"] == false || row["screen"] == 0));
    assert!((0..3).all(|gpu| sandbox.launches().contains(&(gpu, 128))), "each has the base");
    assert_eq!(messages(&all, "unequal-gpus").len(), 1);
    sandbox.run("results").ok().says("3 workers on 3 GPUs screened these");

    let again = sweep(&sandbox, gpus, &format!("{SWEEP} --json --gpu 0,1 --gpu 2"));
    assert_eq!((table(&again), &again["timing"]["reused"]), (table(&one), &12.into()));
}

#[test]
fn different_models_are_refused_before_anything_runs() {
    let sandbox = Sandbox::for_elsewhere(90);
    let mut command = sandbox.with_driver("STAND_IN_GPUS=H100,H200", &format!("{SWEEP} --gpu all"));
    Run::of(&mut command).exits(2).says("cannot rank times of H100 (64 SMs) and of H200");
    sandbox.send_program_ahead();
    let [one, other] = ["STAND_IN_GPUS=H100", "STAND_IN_GPUS=H200"].map(|gpus| sandbox.far(gpus));
    sandbox.run(&format!("{SWEEP} --via '{one}' --via '{other}'")).exits(2).says("cannot rank times of H100");
    assert_eq!(sandbox.launches(), []);
}

#[test]
fn a_gpu_that_breaks_hands_its_work_back_even_if_it_was_to_hold_the_final() {
    for (broken, slowness_of_final) in [(0, 2.0), (1, 1.0)] {
        let sandbox = Sandbox::for_elsewhere(90);
        let gpus = "STAND_IN_GPUS=H,H STAND_IN_SLOWNESS=1,2 STAND_IN_LAUNCH_MS=10";
        let running = start(&mut sandbox.with_driver(gpus, &format!("{LONG_SWEEP} --gpu all")));
        until("work on both", || sandbox.launches().iter().any(|&(gpu, block)| gpu == 1 && block != 128));
        sandbox.write(&format!("broken-{broken}"), "");
        let sweep = finish(running).ok().json();
        assert_all_times(&sweep, slowness_of_final);
        assert!(messages(&sweep, "gpu-failed")[0].starts_with(&format!("GPU {broken} failed")));
        assert_eq!(sweep["timing"]["gpu"]["index"], 1 - broken);
    }
}

#[test]
fn a_lost_link_a_killed_worker_and_a_dead_end_each_leave_the_work_to_the_others() {
    for victim in ["relay", "far-gpu"] {
        let sandbox = Sandbox::for_elsewhere(90);
        sandbox.send_program_ahead();
        let via = sandbox.far("STAND_IN_GPUS=H,H STAND_IN_SERIAL=1 STAND_IN_LAUNCH_MS=10");
        let line = format!("{LONG_SWEEP} --via false --via '{via}' --via local");
        let running = start(&mut sandbox.with_driver("STAND_IN_GPUS=H STAND_IN_LAUNCH_MS=10", &line));
        until("work on both", || sandbox.launches().iter().any(|&(_, block)| block == 36));
        sandbox.signal_far(victim, libc::SIGKILL);
        let sweep = finish(running).ok().json();
        assert_all_times(&sweep, 1.0);
        let warnings = messages(&sweep, "gpu-failed");
        assert!(warnings[1].starts_with("GPU 0 behind `env") && warnings[0].contains("`false` ended"), "{warnings:?}");
        sandbox.leaves_nothing_running();
    }
}

#[test]
fn the_loss_of_the_last_gpu_keeps_the_rows_and_the_same_command_resumes() {
    let sandbox = Sandbox::for_elsewhere(90);
    let line = format!("tune scale.cu --vary param.T=32..63 --json --via '{}'", sandbox.far("STAND_IN_LAUNCH_MS=10"));
    let running = start(&mut sandbox.command(&line));
    until("some rows", || sandbox.launches().contains(&(0, 36)));
    sandbox.signal_far("relay", libc::SIGKILL);
    let cut = finish(running).exits(1).json();
    assert_eq!((&cut["complete"], messages(&cut, "link").len()), (&false.into(), 1));
    assert!(cut["variants"].as_array().unwrap().iter().all(|row| row["status"] == "ok" && row["finalist"] == false));
    let whole = sandbox.run(&line).ok().json();
    assert_all_times(&whole, 1.0);
    assert!(whole["timing"]["reused"].as_u64() >= Some(4));
}

#[test]
#[ignore = "needs a GPU"]
fn two_workers_on_one_real_card_hand_work_over() {
    let sandbox = Sandbox::new();
    let via = format!("env WARPDIAL_CACHE_DIR={}", sandbox.path("../far").display());
    let line = format!(
        "tune sgemm.cu --vary define.BM=32,64,128 --vary max_registers=32..128+4 --json --via '{via}' --via local"
    );
    let running = start(&mut sandbox.command(&line));
    let results = || std::fs::read_dir(sandbox.path("../cache/entries/timing")).map_or(0, Iterator::count);
    until("some results", || results() > 6);
    sandbox.signal_far("far-gpu", libc::SIGKILL);
    let sweep = finish(running).ok().json();
    assert_eq!((messages(&sweep, "gpu-failed").len(), screens_used(&sweep)), (1, [0, 1].into()));
    assert!(sweep["variants"].as_array().unwrap().iter().all(|row| row["status"] == "ok"), "{:?}", table(&sweep));
}

#[test]
fn a_last_gpu_that_breaks_while_screening_or_in_the_final_blames_no_variant_and_ends_the_sweep() {
    for (block, times) in [(40, 1), (32, 12)] {
        let sandbox = Sandbox::for_elsewhere(90);
        let running = start(&mut sandbox.with_driver("STAND_IN_LAUNCH_MS=10", LONG_SWEEP));
        until("that launch", || sandbox.launches().iter().filter(|launch| launch.1 == block).count() >= times);
        sandbox.write("broken-0", "");
        let sweep = finish(running).exits(1).says("GPU 0 has failed").json();
        assert_eq!((&sweep["complete"], &sweep["best"]), (&false.into(), &"T=32".into()));
        assert!(
            sweep["variants"].as_array().unwrap().iter().all(|row| row["status"] == "ok" && row["finalist"] == false)
        );
    }
}

#[test]
fn a_command_that_is_still_queued_holds_nothing_up_and_joins_when_it_is_through() {
    let sandbox = Sandbox::for_elsewhere(90);
    sandbox.script("never", "exec sleep 600");
    for (name, gpu) in [("late", "H STAND_IN_SLOWNESS=2"), ("other", "Other")] {
        let far = sandbox.far(&format!("STAND_IN_SERIAL=1 STAND_IN_GPUS={gpu}"));
        sandbox.script(name, &format!("until [ -s launches ]; do sleep 0.05; done; exec {far} \"$@\""));
    }
    sandbox.send_program_ahead();
    let line = format!("{LONG_SWEEP} --via ./never --via ./late --via ./other --via local");
    let run = Run::of(&mut sandbox.with_driver("STAND_IN_GPUS=H STAND_IN_LAUNCH_MS=50", &line)).ok();
    let sweep = run.says("`./never` did not get through in time").json();
    assert_all_times(&sweep, 1.0);
    assert_eq!(screens_used(&sweep), [0, 1].into());
    assert!(messages(&sweep, "gpu-failed")[0].contains("cannot rank times of H (64 SMs) and of Other"));
}
