//! `tune --slurm` under the real Slurm.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::elsewhere::{SOURCE, SWEEP, messages, table, until};
use crate::harness::{Run, Sandbox};
use crate::{slurm, wait_for_empty_queue};

/// Each of its two shards has 16 variants, which take a third of a second each with [`SLOW`].
const LONG_SWEEP: &str = "tune scale.cu --vary define.A=1,2 --vary param.T=32..47";
const SLOW: &str = "STAND_IN_LAUNCH_MS=60";

struct Job {
    array: String,
    last: String,
    folder: PathBuf,
}

impl Sandbox {
    fn submit(&self, variables: &str, line: &str, options: &str) -> Job {
        let json = Run::of(&mut self.with_driver(variables, &format!("{line} --json -- {options}"))).ok().json();
        let text = |field: &str| json[field].as_str().unwrap().to_owned();
        Job { array: text("job"), last: text("final_job"), folder: text("folder").into() }
    }

    fn here(&self, line: &str) -> Value {
        let mut command = self.with_driver("", &format!("{line} --json --fresh"));
        Run::of(command.env("WARPDIAL_DATA_DIR", self.path("../other"))).ok().json()
    }

    fn wait_until_each_shard_has_tried(&self, rows: u64) {
        let has_rows = |shard: &Value| shard["done"].as_u64() >= Some(rows);
        until("the shards' rows", || self.json("results")["shards"].as_array().unwrap().iter().all(has_rows));
    }
}

#[test]
fn a_job_gives_the_sweep_of_the_files_as_they_were_when_it_was_submitted() {
    let sandbox = Sandbox::for_elsewhere(86);
    let database = |flags: &str| {
        let command = format!("nvcc @flags.rsp {flags} -gencode arch=compute_86,code=sm_86 -arch=sm_90 -c scale.cu");
        json!([{ "directory": sandbox.path(""), "file": "scale.cu", "command": command.replace("@", "--options-file ") }]).to_string()
    };
    sandbox.write("compile_commands.json", database("-DBIAS=3")).write("flags.rsp", "-DSTEP=5");
    sandbox.write("factor.h", "#define FACTOR (BIAS + STEP)");
    sandbox.write("old/scale.cu", SOURCE.replace("+ A", "- A"));
    sandbox.git("init -q");
    sandbox.git("add scale.cu factor.h old");
    sandbox.git("commit -qm first");
    sandbox.write("factor.h", "#define FACTOR (BIAS * STEP)");
    let line = "tune scale.cu --vary param.T=13,32,64 --vary define.A=1,2 --vary revision=default,HEAD \
                --vary source=default,old/scale.cu";
    let here = sandbox.here(line);

    // The login node has no GPU, and so cannot know the target.
    let export = format!("--export=ALL,LD_LIBRARY_PATH={}", sandbox.path("driver").display());
    let job = sandbox.submit(
        "LD_LIBRARY_PATH=",
        &format!("{line} --slurm 3 -o report.md"),
        &format!("--gpus=1 --hold {export}"),
    );
    sandbox.run("results scale.cu").ok().says("none of 3 shards has rows").says("pending (JobHeldUser)");
    sandbox.write("factor.h", "#define FACTOR 99").write("flags.rsp", "-DSTEP=6").write("x.bin", "short");
    sandbox.write("compile_commands.json", database("-DBIAS=4")).write("scale.warpdial.toml", "not TOML");
    sandbox.git("commit -qam second");
    sandbox.write("scale.cu", "not C++");
    std::fs::remove_dir_all(sandbox.path("old")).unwrap();
    slurm(&format!("scontrol release {},{}", job.array, job.last));
    wait_for_empty_queue();

    let there = sandbox.json("results");
    assert_eq!((table(&there), &there["complete"]), (table(&here), &true.into()), "{}", there["diagnostics"]);
    assert_eq!(
        (&there["reduced"]["settings"], &there["variants"][0]["arch"]),
        (&here["reduced"]["settings"], &"sm_86".into())
    );
    assert_eq!(messages(&there, "edited").len(), 1);
    assert!(sandbox.read("report.md").contains("132 µs") && !job.folder.join("snapshot").exists());
}

#[test]
fn a_shard_that_is_requeued_resumes_while_results_shows_the_progress() {
    let sandbox = Sandbox::for_elsewhere(90);
    let job = sandbox.submit(SLOW, &format!("{LONG_SWEEP} --slurm 2 --fresh"), "--gpus=1");
    sandbox.wait_until_each_shard_has_tried(2);
    let so_far = sandbox.json("results");
    assert_eq!((&so_far["complete"], &so_far["shards"][1]["state"]), (&false.into(), &"running".into()));
    slurm(&format!("scontrol requeue {}_2", job.array));
    wait_for_empty_queue();

    let sweep = sandbox.json("results");
    assert_eq!((table(&sweep), &sweep["complete"]), (table(&sandbox.here(LONG_SWEEP)), &true.into()));
    assert!(sweep["timing"]["reused"].as_u64() >= Some(2));
}

#[test]
fn a_killed_shard_and_a_cancelled_array_are_named_and_the_same_command_resumes() {
    let sandbox = Sandbox::for_elsewhere(90);
    let line = format!("{LONG_SWEEP} --slurm 2");
    let job = sandbox.submit(SLOW, &line, "--gpus=1");
    sandbox.wait_until_each_shard_has_tried(2);
    slurm(&format!("scancel {}", job.array));
    wait_for_empty_queue();
    let cancelled = sandbox.json("results");
    assert_eq!(
        (&cancelled["complete"], messages(&cancelled, "missing-shard")[0]),
        (&false.into(), "shards 1, 2 of 2 are unfinished")
    );

    let job = sandbox.submit(SLOW, &line, "--gpus=1");
    sandbox.wait_until_each_shard_has_tried(2);
    slurm(&format!("scancel --batch --signal=KILL {}_1", job.array));
    wait_for_empty_queue();
    let killed = sandbox.json("results");
    assert_eq!(
        (messages(&killed, "missing-shard")[0], &killed["reduced"]),
        ("shard 1 of 2 is unfinished", &Value::Null)
    );

    sandbox.submit("", &line, "--gpus=1");
    wait_for_empty_queue();
    let whole = sandbox.json("results");
    assert_eq!((table(&whole), &whole["complete"]), (table(&sandbox.here(LONG_SWEEP)), &true.into()));
    assert!(whole["timing"]["reused"].as_u64() >= Some(17));
}

#[test]
fn a_job_that_is_cancelled_whole_says_that_it_has_no_result() {
    let sandbox = Sandbox::for_elsewhere(90);
    let job = sandbox.submit("", &format!("{SWEEP} --slurm 2"), "--gpus=1 --hold");
    slurm(&format!("scancel {} {}", job.last, job.array));
    wait_for_empty_queue();
    sandbox.run("results").ok().says("shards 1, 2 of 2 are missing").says("has left no result");
}

#[test]
fn a_binary_is_swept_as_it_was_and_without_a_gpu_if_nothing_is_to_run() {
    let sandbox = Sandbox::for_elsewhere(90);
    sandbox.run("build sgemm.cu -s line_info --arch sm_90 --emit cubin -o built.cubin").ok();
    let line = "tune built.cubin --no-run --vary ptxas.max_registers=32,48,64";
    let here = sandbox.here(line);
    let job = sandbox.submit("", &format!("{line} --slurm 3"), "--hold --export=NONE");
    sandbox.write("built.cubin", "rebuilt");
    slurm(&format!("scontrol release {},{}", job.array, job.last));
    wait_for_empty_queue();
    assert_eq!(table(&sandbox.json("results")), table(&here));
}

#[test]
fn mistakes_show_before_the_queue_and_leave_no_job() {
    let sandbox = Sandbox::for_elsewhere(90);
    sandbox.run(&format!("{SWEEP} --slurm 2 -- --partition=none")).exits(2).says("invalid partition");
    sandbox.write("factor.h", "#define FACTOR undeclared");
    sandbox.run(&format!("{SWEEP} --slurm 2")).exits(1).says("undeclared");
    sandbox.write("factor.h", "#define FACTOR 2").write("x.bin", "odd");
    sandbox.run(&format!("{SWEEP} --slurm 2")).exits(2).says("x.bin");
    assert_eq!(slurm("squeue --noheader"), "");
    sandbox.run("results").exits(2);
}

#[test]
fn a_shard_that_cannot_start_says_why_in_the_results() {
    let sandbox = Sandbox::for_elsewhere(90);
    sandbox.submit("", &format!("{SWEEP} --slurm 2 --gpu 7"), "--gpus=1");
    wait_for_empty_queue();
    sandbox.run("results").ok().says("shard 2 failed: there is no GPU `7`");
}

#[test]
fn the_tui_follows_a_job_from_the_queue_to_its_final() {
    let sandbox = Sandbox::for_elsewhere(90);
    let job = sandbox.submit("", &format!("{SWEEP} --slurm 2"), "--gpus=1 --hold");
    let mut screen = sandbox.tui("scale.cu");
    screen.press("7").sees("none of 2 shards has rows").sees("is under way");
    slurm(&format!("scontrol release {}_1", job.array));
    screen.sees("Running, 1 of 2 shards done.").sees("132 µs");
    slurm(&format!("scontrol release {}_2,{}", job.array, job.last));
    screen.sees("│ Best on").sees("/17");
    wait_for_empty_queue();
}
