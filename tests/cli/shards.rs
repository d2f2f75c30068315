//! A sweep in parts: `tune --shard`, `results --merge` and `tune --final`. tests/cluster has them under Slurm.

use serde_json::{Value, json};

use crate::elsewhere::{SOURCE, SWEEP, finish, messages, start, table, until};
use crate::harness::{Run, Sandbox};

impl Sandbox {
    fn timed(&self, variables: &str, line: &str) -> Value {
        Run::of(&mut self.with_driver(variables, &format!("{line} --json"))).ok().json()
    }

    /// Runs each shard with a cache of its own, as on nodes that share none.
    fn run_shards(&self, line: &str, count: u32) {
        for index in 1..=count {
            let mut command = self.with_driver("", &format!("{line} --shard {index}/{count} -o {index}.json"));
            command.env("WARPDIAL_CACHE_DIR", self.path(&format!("../cache-{index}")));
            command.env("STAND_IN_SERIAL", index.to_string()).env("STAND_IN_SLOWNESS", index.to_string());
            Run::of(&mut command).ok();
        }
    }
}

#[test]
fn shards_on_unequal_gpus_merge_into_the_table_of_one_sweep_and_get_its_final() {
    let sandbox = Sandbox::for_elsewhere(90);
    // UNUSED makes rows of equal code, which lie in different shards.
    let line = format!("{SWEEP} --vary define.UNUSED=1,2");
    let whole = sandbox.timed("", &line);
    sandbox.run_shards(&line, 3);
    let merged = sandbox.json("results 3.json 1.json 2.json --merge -o merged.json");
    assert_eq!((table(&merged), &merged["complete"], &merged["reduced"]), (table(&whole), &true.into(), &Value::Null));
    assert_eq!(sandbox.json("results")["shards"], merged["shards"]);
    sandbox.run("results merged.json").ok().says("not confirmed").says("define.UNUSED gave the same code");

    let ended = sandbox.timed("", &format!("{line} --final merged.json"));
    assert_eq!(table(&ended), table(&whole));
    for field in ["/best", "/ties", "/reduced/settings", "/diff", "/variants/1/finalist"] {
        assert_eq!(ended.pointer(field), whole.pointer(field), "{field}");
    }
    let screens = ended["timing"]["screens"].as_array().unwrap();
    assert_eq!(Vec::from_iter(screens.iter().map(|it| it["base_us"].as_f64().unwrap())), [228.0, 228.0, 456.0, 684.0]);
    sandbox.run("results 3.json 1.json 2.json --merge").ok();
    assert_eq!(sandbox.json("results")["reduced"], ended["reduced"]);
}

#[test]
fn untimed_shards_give_the_same_rows_and_share_no_run_of_the_front_end_but_the_base_s() {
    let sandbox = Sandbox::for_elsewhere(90);
    let line = "tune scale.cu --no-run --arch sm_90 --vary define.A=2..6 --vary ptxas.opt_level=0,3 \
                --vary param.T=32,64 --vary ptxas.max_registers=24,32";
    let whole = sandbox.json(line);
    sandbox.run_shards(line, 3);
    let mut merged = sandbox.json("results 1.json 2.json 3.json --merge");
    for row in merged["variants"].as_array_mut().unwrap() {
        row.as_object_mut().unwrap().shift_remove("launch_key");
    }
    assert_eq!(merged["variants"], whole["variants"]);
    let runs = |cache: &str| std::fs::read_dir(sandbox.path(&format!("../{cache}/entries/ptx"))).unwrap().count();
    assert_eq!((runs("cache"), ["cache-1", "cache-2", "cache-3"].map(runs)), (6, [2, 3, 3]));
}

#[test]
fn a_parameter_that_instantiates_the_kernel_divides_the_sweep() {
    let sandbox = Sandbox::new();
    let line = "tune template_only.cu --no-run -k 'ops::fill<float, {N}>' --vary param.N=1..4 --vary param.M=1,2";
    // The base lacks N, so each shard also has the first combination that works.
    let shards = ["1/2 -o 1.json", "2/2 -o 2.json"].map(|shard| sandbox.json(&format!("{line} --shard {shard}")));
    assert_eq!(shards.each_ref().map(|shard| table(shard).len()), [5, 6]);
    assert_eq!(table(&sandbox.json("results 1.json 2.json --merge")), table(&sandbox.json(line)));
}

#[test]
fn a_merge_names_what_is_missing_and_gets_no_final() {
    let sandbox = Sandbox::for_elsewhere(90);
    sandbox.run_shards(SWEEP, 6);
    let mut unfinished: Value = serde_json::from_str(&sandbox.read("4.json")).unwrap();
    unfinished["complete"] = false.into();
    sandbox.write("4.json", format!("\u{feff}{unfinished}"));
    let merged = sandbox.json("results 2.json 4.json 5.json 6.json 2.json --merge -o merged.json");
    assert_eq!(messages(&merged, "missing-shard"), ["shards 1, 3 of 6 are missing", "shard 4 of 6 is unfinished"]);
    assert_eq!((&merged["complete"], table(&merged).len()), (&false.into(), 9));
    assert_eq!(merged["shards"][0], json!({ "index": 1, "complete": false, "done": 0, "combinations": null }));
    sandbox.run("results merged.json").ok().says("3 of 6 shards done").says("shard 2 was given more than once");
    sandbox.run(&format!("{SWEEP} --final merged.json")).exits(2).says("lacks shards");
}

#[test]
fn shards_of_another_sweep_or_source_are_refused_with_the_difference() {
    let sandbox = Sandbox::for_elsewhere(90);
    sandbox.timed("", &format!("{SWEEP} --shard 1/2 -o 1.json"));
    let refused = |variables: &str, flags: &str, expected: &str| {
        sandbox.timed(variables, &format!("{SWEEP} {flags} -o 2.json"));
        sandbox.run("results 1.json 2.json --merge").exits(2).says("2.json").says(expected);
    };
    refused("", "", "no shard");
    refused("", "--shard 2/3", "3 shards in all, and not 2");
    refused("", "--shard 2/2 --vary fast_math", "other axes");
    refused("", "--shard 2/2 -s fast_math", "other settings in its base");
    refused("", "--shard 2/2 --no-run", "no times");
    refused("", "--shard 2/2 --margin 3", "another --margin");
    refused("", "--shard 2/2 --l2 hot", "times with hot L2");
    let other_machine = format!("STAND_IN_GPUS=H200 WARPDIAL_CACHE_DIR={}", sandbox.path("../other").display());
    refused(&other_machine, "--shard 2/2", "another model of GPU, H200");
    for (file, edited, expected) in [
        ("x.bin", "1".repeat(4096), "other code or data for its base"),
        ("factor.h", "#define FACTOR (A == 4 ? 3 : 2)".into(), "another source or header"),
        (
            "scale.warpdial.toml",
            sandbox.read("scale.warpdial.toml").replace("grid = 1", "grid = 'A'"),
            "another kernel, launch",
        ),
    ] {
        let before = sandbox.read(file);
        sandbox.write(file, edited);
        refused("", "--shard 2/2", expected);
        sandbox.write(file, before);
    }

    // Another checkout of the same files belongs to the sweep.
    for name in ["scale.cu", "factor.h", "scale.warpdial.toml", "x.bin"] {
        sandbox.write(&format!("copy/{name}"), sandbox.read(name));
    }
    sandbox.timed("", &format!("{} --shard 2/2 -o 2.json", SWEEP.replace("scale.cu", "copy/scale.cu")));
    assert_eq!(sandbox.json("results 1.json 2.json --merge -o merged.json")["complete"], true);
    sandbox.write("scale.cu", SOURCE.replace("+ A", "- A"));
    Run::of(&mut sandbox.with_driver("", &format!("{SWEEP} --final merged.json"))).exits(2).says("another source");
}

#[test]
fn a_shard_that_is_killed_resumes_on_another_node_without_its_cache() {
    let sandbox = Sandbox::for_elsewhere(90);
    let line = "tune scale.cu --vary param.T=32..63 --shard 1/1";
    let mut first = start(&mut sandbox.with_driver("STAND_IN_LAUNCH_MS=60", line));
    until("rows that were done seconds ago", || sandbox.launches().contains(&(0, 42)));
    first.kill().unwrap();
    finish(first);

    sandbox.forget_launches();
    let node =
        format!("STAND_IN_SERIAL=1 STAND_IN_SLOWNESS=2 WARPDIAL_CACHE_DIR={}", sandbox.path("../other").display());
    let resumed = sandbox.timed(&node, line);
    assert!(!sandbox.launches().contains(&(0, 32)) && resumed["timing"]["reused"].as_u64() > Some(0));
    assert_eq!(table(&resumed), table(&sandbox.timed(&node, &format!("{line} --fresh"))));
    assert!(sandbox.launches().contains(&(0, 32)));

    sandbox.forget_launches();
    sandbox.write("factor.h", "#define FACTOR 3");
    assert_eq!(sandbox.timed(&node, line)["timing"]["reused"], 0);
}

#[test]
fn shards_at_one_time_share_a_cache() {
    let sandbox = Sandbox::for_elsewhere(90);
    let shard = |index| start(&mut sandbox.with_driver("", &format!("{SWEEP} --shard {index}/4 -o {index}.json")));
    for running in [1, 2, 3, 4].map(shard) {
        assert!(!finish(running).ok().err().contains("cache"));
    }
    let merged = sandbox.json("results 1.json 2.json 3.json 4.json --merge");
    let again = sandbox.with_driver("", &format!("{SWEEP} --json -v"));
    // A copy of the program, as each node may have, finds the same entries.
    let mut copy = std::process::Command::new("sh");
    copy.args(["-c", "cp \"$0\" copy && exec ./copy \"$@\""])
        .arg(again.get_program())
        .args(again.get_args())
        .current_dir(sandbox.path(""));
    let run = Run::of(copy.envs(again.get_envs().map(|(name, value)| (name, value.unwrap())))).ok();
    assert!(!run.err().contains("ptxas "), "{}", run.err());
    assert_eq!(table(&run.json()), table(&merged));
}

#[test]
fn what_has_no_fixed_parts_is_refused() {
    let sandbox = Sandbox::for_elsewhere(90);
    for (flags, expected) in [
        ("--shard 0/4", "I runs from 1 to N"),
        ("--shard 5/4", "I runs from 1 to N"),
        ("--shard 2", "expected I/N"),
        ("--shard 1/2 --budget 5", "cannot be used with"),
        ("--slurm 2 --trials 5", "cannot be used with"),
        ("--slurm 2 --shard 1/2", "cannot be used with"),
        ("-- --gpus=1", "--slurm"),
        ("--slurm 2 -- --array=1-9", "leave sbatch's --array out"),
        ("--slurm 2 -- --arr=1-9", "leave sbatch's --array out"),
        ("--final scale.cu", "not a saved sweep"),
    ] {
        sandbox.run(&format!("{SWEEP} {flags}")).exits(2).says(expected);
    }
    sandbox.run("tune scale.cu --shard 1/2").exits(2).says("name them with --vary");
    sandbox.run("results a.json b.json").exits(2).says("--merge");
    let mut without_slurm = sandbox.command(&format!("{SWEEP} --slurm 2"));
    Run::of(without_slurm.env("PATH", "/nowhere")).exits(3).says("cannot run sbatch");
    sandbox.run("results").exits(2).says("no sweep is saved");
}

#[test]
fn what_only_some_variants_are_made_of_is_held_to_as_well() {
    let sandbox = Sandbox::for_elsewhere(90);
    sandbox.write("factor.h", "#define FACTOR 2\n#ifdef MORE\n#include MORE\n#endif").write("more.h", "// one");
    sandbox.git("init -q");
    sandbox.git("add scale.cu factor.h");
    sandbox.git("commit -qm first");
    let edit_header = || _ = sandbox.write("more.h", "// two");
    let commit = || sandbox.git("commit -qm second --allow-empty");
    let changes: [(&str, &dyn Fn(), &str); 2] = [
        ("'define.MORE=\"more.h\"'", &edit_header, "edited in between: more.h"),
        ("revision=HEAD", &commit, "another commit or release"),
    ];
    for (axis, change, expected) in changes {
        let line = format!("tune scale.cu --vary {axis} --vary define.A=2,3");
        let shard = |index: u32| sandbox.timed("", &format!("{line} --shard {index}/2 -o {index}.json"));
        assert_eq!([shard(1), shard(2)].map(|shard| table(&shard).len()), [2, 2]);
        sandbox.run("results 1.json 2.json --merge -o merged.json").ok();
        change();
        Run::of(&mut sandbox.with_driver("", &format!("{line} --final merged.json"))).exits(2).says(expected);
        assert_eq!(shard(2)["timing"]["screens"].as_array().unwrap().len(), 1, "it has not resumed");
        sandbox.run("results 1.json 2.json --merge").exits(2).says(expected);
    }
}

#[test]
fn a_shard_on_a_gpu_that_is_broken_or_breaks_is_named_and_the_rest_is_merged() {
    let sandbox = Sandbox::for_elsewhere(90);
    let line = "tune scale.cu --vary define.A=1..3 --vary param.T=32..47";
    sandbox.timed("", &format!("{line} --shard 3/3 -o 3.json"));
    sandbox.forget_launches();
    let running = start(&mut sandbox.with_driver("STAND_IN_LAUNCH_MS=20", &format!("{line} --shard 2/3 -o 2.json")));
    until("some rows", || sandbox.launches().contains(&(0, 35)));
    sandbox.write("broken-0", "");
    finish(running).exits(1);
    Run::of(&mut sandbox.with_driver("", &format!("{line} --shard 1/3 -o 1.json"))).exits(1);

    let merged = sandbox.json("results 1.json 2.json 3.json --merge");
    assert_eq!(messages(&merged, "missing-shard"), ["shard 1 of 3 is missing", "shard 2 of 3 is unfinished"]);
    let reasons = messages(&merged, "shard-failed");
    assert!(reasons[0].starts_with("shard 2 failed: GPU 0 has failed"), "{reasons:?}");
    assert!(reasons[1].starts_with("shard 1 is left out, as it has a base that does not work there"), "{reasons:?}");
    assert!(merged["variants"].as_array().unwrap().iter().all(|row| row["status"] == "ok"));
}
