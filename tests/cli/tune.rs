//! `warpdial tune` and `warpdial results`.

use std::collections::HashSet;
use std::process::Stdio;

use serde_json::Value;

use crate::harness::{Run, Sandbox};

const TILED: &str = r#"extern "C" __global__ void k(float* out) {
  __shared__ float tile[TILE];
  tile[threadIdx.x % TILE] = out[threadIdx.x];
  __syncthreads();
  out[threadIdx.x] = tile[(threadIdx.x + 1) % TILE];
}"#;

fn variants(json: &Value) -> &[Value] {
    json["variants"].as_array().unwrap()
}

fn named<'a>(json: &'a Value, name: &str) -> &'a Value {
    variants(json).iter().find(|variant| variant["name"] == name).unwrap_or_else(|| panic!("no {name} in {json:#}"))
}

#[test]
fn without_a_gpu_variants_are_ranked_and_the_front_is_marked() {
    let line =
        "tune sgemm.cu --no-run --arch sm_90 --vary BM=64,96 --vary TM=4,8 --vary ptxas.max_registers=default,32";
    let json = Sandbox::new().json(line);
    let names: HashSet<_> = variants(&json).iter().map(|variant| variant["name"].as_str().unwrap()).collect();
    assert_eq!(names.len(), 5, "`require` removes BM=96");
    let (base, capped) = (named(&json, "base"), named(&json, "BM=64 TM=4 ptxas.max_registers=32"));
    assert_eq!(
        (&base["kernel"]["registers"], &base["time_us"], &base["pareto"]),
        (&56.into(), &Value::Null, &true.into())
    );
    assert!(capped["pareto"] == true && capped["kernel"]["spill_stores"].as_u64() > Some(0));
    assert_eq!(named(&json, "BM=64 TM=8 ptxas.max_registers=32")["pareto"], false);
    assert!(json["best"].is_null() && json["reduced"].is_null() && json["ties"] == Value::Array(vec![]));
    let order: Vec<_> = variants(&json).iter().map(|variant| variant["name"].as_str().unwrap()).collect();
    assert_eq!([order[0], order[1], order[4]], ["base", "BM=64 TM=8", "BM=64 TM=4"]);
    assert_eq!(named(&json, "BM=64 TM=4")["same_as"], "base");
}

/// The time of each combination in a file of `tests/spaces`, by its settings.
fn measured_times(space: &str) -> Vec<(Value, f64)> {
    let (axes, rows): (Vec<_>, Vec<_>) = space.lines().skip(1).partition(|line| line.contains('='));
    let mut combinations = vec![serde_json::json!({})];
    for (key, values) in axes.iter().filter_map(|axis| axis.split_once('=')) {
        for settings in std::mem::take(&mut combinations) {
            for value in values.split(',') {
                let mut settings = settings.clone();
                settings[key] = value.parse::<i64>().unwrap().into();
                combinations.push(settings);
            }
        }
    }
    let times = rows.iter().flat_map(|row| row.split(' ')).map(|time| time.parse().unwrap_or(f64::INFINITY));
    combinations.into_iter().zip(times).collect()
}

/// This compiles a slice of two spaces, and holds it to the best of the whole. benches/sweep.py does all three whole.
#[test]
fn the_first_ten_without_a_gpu_hold_one_near_the_measured_best() {
    let sandbox = Sandbox::new();
    sandbox.write("blur.cu", include_str!("../../benches/kernels/blur.cu"));
    sandbox.write("blur.warpdial.toml", include_str!("../../benches/kernels/blur.warpdial.toml"));
    for (file, space, slice) in [
        ("sgemm.cu", include_str!("../spaces/sgemm.txt"), &["ptxas.max_registers=128"][..]),
        ("blur.cu", include_str!("../spaces/blur.txt"), &["define.BX=64", "define.BY=4"]),
    ] {
        let mut line = format!("tune {file} --no-run --arch sm_90");
        for axis in space.lines().filter(|line| line.contains('=')) {
            let narrowed = slice.iter().find(|narrow| narrow.split('=').next() == axis.split('=').next());
            line += &format!(" --vary {}", narrowed.unwrap_or(&axis));
        }
        let (json, times) = (sandbox.json(&line), measured_times(space));
        let best = times.iter().map(|(_, time)| *time).fold(f64::INFINITY, f64::min);
        let is_near =
            |variant: &Value| times.iter().any(|(own, time)| *own == variant["settings"] && *time <= 1.1 * best);
        assert!(variants(&json)[..10].iter().any(is_near), "{file}");
    }
}

#[test]
fn no_report_of_a_sweep_that_ran_nothing_has_a_best() {
    let sandbox = crate::stored::with_stored_files();
    for line in ["tune sgemm.cu --no-run --vary TM=4,8", "results sweep.json"] {
        let text = sandbox.run(&format!("{line} -o r.md -o r.html -o r.csv -o r.json")).ok().out();
        let page = sandbox.read("r.html");
        for report in [&text, &sandbox.read("r.md"), page.split_once("</style>").unwrap().1] {
            assert!(report.contains("Nothing was timed") && !report.to_lowercase().contains("best"), "{report}");
        }
        // What an older file holds stays in its JSON.
        assert_eq!(sandbox.read("r.json").contains("\"best\": null"), line.starts_with("tune"));
    }
}

#[test]
fn a_base_that_lacks_a_macro_does_not_stop_the_sweep_or_change_its_front_end() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", TILED);
    let json = sandbox.json("tune k.cu --no-run --vary define.TILE=32,-1,64");
    let statuses = ["base", "TILE=32", "TILE=-1"].map(|name| named(&json, name)["status"].clone());
    assert_eq!(statuses, ["failed", "ok", "failed"]);
    assert_eq!(named(&json, "TILE=64")["front_end"], "nvrtc");
    sandbox
        .run("tune k.cu --no-run --vary define.TIEL=1..5000 -s front_end=nvrtc")
        .exits(1)
        .says("\"TILE\" is undefined");
}

#[test]
fn template_arguments_are_an_axis() {
    let json =
        Sandbox::new().json("tune template_only.cu --no-run -k 'ops::fill<{A}>' --vary 'param.A=float\\, 4,int\\, 2'");
    assert_eq!(named(&json, "A=float, 4")["kernel"]["symbol"], "_ZN3ops4fillIfLi4EEEvPT_");
}

#[test]
fn an_oversized_space_is_refused_with_its_size_and_can_be_searched() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", TILED);
    let line = "tune k.cu -D TILE=8 --vary define.TILE=1..1000 --vary define.A=1..1000 --vary define.B=1..1000";
    sandbox.run(line).exits(2).says("1000000000 combinations").says("--budget");
    let names = |seed| {
        let json = sandbox.json(&format!("{line} --no-run --trials 4 --seed {seed}"));
        variants(&json).iter().map(|variant| variant["name"].to_string()).collect::<HashSet<_>>()
    };
    assert!(names(1).len() == 5 && names(1) == names(1) && names(1) != names(2));
    assert_eq!(sandbox.json(&format!("{line} --no-run --budget 0.5"))["complete"], true);
}

#[test]
fn with_no_axes_it_takes_the_options_that_matter_and_leaves_results_alone() {
    let sandbox = Sandbox::new();
    let keys = |flag| {
        let json = sandbox.json(&format!("tune nbody.cu --no-project --no-run --trials 2 {flag}"));
        json["axes"].as_array().unwrap().iter().map(|axis| axis["key"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    let (safe, all) = (keys(""), keys("--numerics"));
    assert!(safe.contains(&"ptxas.opt_level".into()) && !safe.contains(&"fast_math".into()), "{safe:?}");
    assert!(all.contains(&"fast_math".into()) && !all.contains(&"debug".into()), "{all:?}");
}

#[test]
fn options_that_there_was_no_time_to_try_are_not_said_to_change_nothing() {
    let sandbox = Sandbox::new();
    // With this assembler, the first compile of the effect map outlasts the map's share of the budget.
    let ptxas = crate::harness::toolchain().join("bin/ptxas");
    let is_toggle = "case \"$*\" in *maxrreg*) sleep 4;; esac";
    sandbox.script("slow", &format!("{is_toggle}\nexec {} \"$@\"", ptxas.display()));
    sandbox.write("k.cu", sandbox.read("sgemm.cu")).write("k.warpdial.toml", "[toolchain.paths]\nptxas = \"slow\"\n");
    let tune = "tune k.cu --arch sm_90 --no-run --trust -j 1 --budget";
    sandbox.run(&format!("{tune} 0.001")).exits(2).says("the time for choosing axes ran out");
    sandbox.run(&format!("{tune} 6")).ok().says("warning[axes-left-out]");
}

#[test]
fn saved_results_reopen_without_a_toolchain_and_names_stay_text() {
    let sandbox = Sandbox::new();
    let hostile = "'define.X==1+1,<script>alert(1)</script>,a|b\u{1b}[2J'";
    let run = sandbox.run(&format!("tune sgemm.cu --no-run --vary TM=2 --vary {hostile} -o first.html")).ok();
    assert!(!run.out().contains('\u{1b}'));
    let mut reopen = sandbox.command("results sgemm.cu -o r.csv -o r.md -o r.html -o r.json");
    Run::of(reopen.env("WARPDIAL_TOOLCHAIN", "/nowhere")).ok().says("Nothing was timed");
    assert!(sandbox.read("r.csv").contains(",2,'=1+1,ok,"));
    assert!(sandbox.read("r.md").contains("&lt;script&gt;") && sandbox.read("r.md").contains("a\\|b␛"));
    let page = sandbox.read("r.html");
    assert!(!page.contains("<script>alert") && page.contains("Short list") && !page.contains("http:"));
    assert_eq!(page, sandbox.read("first.html"));
    assert_eq!(variants(&sandbox.json("results r.json")).len(), 4);
    assert_eq!(sandbox.json("results --list")["sweeps"][0]["variants"], 4);
    sandbox.run("tune absent.cu").exits(2).says("cannot read absent.cu");
    sandbox.run("tune sgemm.cu --no-run -o r.txt").exits(2).says("ends in .json, .csv, .md or .html");
}

#[test]
fn ctrl_c_keeps_and_prints_what_is_done() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", TILED);
    let mut command = sandbox.command("tune k.cu -D TILE=1 --no-run --vary define.TILE=2..9000 --json");
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let cubins = sandbox.path("../cache/entries/cubin");
    while std::fs::read_dir(&cubins).map_or(0, Iterator::count) < 8 {
        assert_eq!(child.try_wait().unwrap(), None, "the sweep ended before it could be interrupted");
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    sandbox.write("k.cu", format!("{TILED}\n"));
    // SAFETY: sends a signal to our own child, which has not been waited for.
    unsafe { libc::kill(child.id() as i32, libc::SIGINT) };
    let json = Run(child.wait_with_output().unwrap()).exits(130).json();
    assert!(json["complete"] == false && (1..9000).contains(&variants(&json).len()));
    sandbox.run("results").ok().says("stopped early").says("k.cu was saved during the sweep");
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_the_sweep_finds_reduces_and_resumes() {
    let sandbox = Sandbox::new();
    let line = "tune sgemm.cu --vary BM=64,128 --vary BN=128 --vary BK=32 --vary TM=2,8 --vary TN=8 --vary ptxas.opt_level=2,3";
    let json = sandbox.json(line);
    let best = named(&json, json["best"].as_str().unwrap());
    assert_eq!(
        (&best["verdict"], &best["settings"]["define.TM"], &best["finalist"]),
        (&"faster".into(), &8.into(), &true.into())
    );
    assert_eq!(json["reduced"]["settings"]["define.TM"], 8);
    assert!(json["diff"]["lines"].as_array().unwrap().len() > 10);
    assert!(sandbox.json(line)["timing"]["reused"].as_u64() > Some(2));
    assert_eq!(sandbox.json(&format!("{line} --fresh"))["timing"]["reused"], 0);
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_faults_mark_their_variant_and_the_sweep_goes_on() {
    let json = Sandbox::new().json("tune faults.cu --vary MODE=1..5");
    let statuses = [1, 2, 3, 4, 5].map(|fault| named(&json, &format!("MODE={fault}"))["status"].clone());
    assert_eq!(statuses, ["wrong", "wrong", "failed", "wrong", "timeout"]);
    assert_eq!(json["best"], "base");
}

#[test]
fn the_base_does_not_wait_behind_a_variant() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", "__global__ void k(int* p) { *p = N; }");
    let log = sandbox.run("-v -j 1 tune k.cu --arch sm_90 --no-run -D N=1 --vary define.N=77,78").ok().err();
    let (assembled, variant) = (log.find("ptxas ").unwrap(), log.find("N=77").unwrap());
    assert!(assembled < variant, "{log}");
}
