//! Whole sweeps, with the real compilers and a stand-in GPU.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::*;
use crate::bench::stats::Verdict;
use crate::bench::{Method, Status, simulated};
use crate::engine::{Machine, Opening, Workspace, measure};
use crate::options::Key;
use crate::support::cache::Cache;
use crate::support::pool;
use crate::support::process::Cancel;

const SOURCE: &str = r#"#include "scale.h"
extern "C" __global__ void k(float* out) { out[threadIdx.x] = A * SCALE + B * 10 + C; }
extern "C" __global__ void other(int n, float* out) { out[threadIdx.x] = A * SCALE + B * 10 + C + n; }
extern "C" __global__ void third(float* out) { out[threadIdx.x] = -(A * SCALE + B * 10 + C); }"#;
const PROJECT: &str = "kernel = 'k'\n[base]\narch = 'sm_90'\nparam.n = 32\ndefine = { A = 1, B = 1, C = 1 }\n\
    [launch]\ngrid = 1\nblock = 32\nargs = [{ name = 'out', type = 'f32', len = 'n', role = 'out' }]\n\
    [variants.other]\nkernel = 'other'\n\
    launch.args = [{ type = 'i32', value = 0 }, { name = 'out', type = 'f32', len = 'n', role = 'out' }]";

/// A variant's true time or how it goes wrong, from a test of whether it has a setting.
type Behaviour = fn(&dyn Fn(&str) -> bool) -> Result<f64, Status>;

struct Rig {
    workspace: Workspace,
    /// How often each variant was launched in the last sweep.
    launches: Arc<Mutex<HashMap<String, usize>>>,
    folder: tempfile::TempDir,
}

impl Rig {
    fn new() -> Self {
        Self::with_project(PROJECT)
    }

    fn with_project(project: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("k.cu"), SOURCE).unwrap();
        std::fs::write(folder.path().join("k.warpdial.toml"), project).unwrap();
        std::fs::write(folder.path().join("scale.h"), "#define SCALE 100").unwrap();
        let machine = Machine::for_tests_with(Cache::at(folder.path().join("cache"), 1 << 30));
        let workspace = Workspace::open(machine, &folder.path().join("k.cu"), Opening::default()).unwrap();
        Self { workspace, launches: Arc::default(), folder }
    }

    /// The sweep is interrupted after `rows` rows.
    fn sweep(&self, axes: &[&str], rows: usize, behaviour: Behaviour) -> Sweep {
        let launches = self.launches.clone();
        launches.lock().unwrap().clear();
        let session = simulated::session(move |name| {
            *launches.lock().unwrap().entry(name.into()).or_default() += 1;
            behaviour(&|setting| name.split(' ').any(|word| word == setting))
        });
        let method = Method { time_limit: Some(Duration::from_secs(600)), ..Method::default() };
        let tuner = self.tuner(axes, Options { method, ..Options::default() });
        let cancel = Cancel::default();
        let interrupt = |event| match event {
            Event::Progress(progress) if progress.done == rows => cancel.cancel(),
            _ => {}
        };
        tuner.run(&mut Fleet::of(vec![session]), &cancel, &interrupt).unwrap().0
    }

    fn tuner(&self, axes: &[&str], options: Options) -> Tuner<'_> {
        let axes = axes.iter().map(|typed| SweepAxis::parse(typed, &self.workspace.base).unwrap()).collect();
        Tuner::new(&self.workspace, axes, options, Share::Whole).unwrap()
    }

    fn launches(&self, name: &str) -> usize {
        self.launches.lock().unwrap().get(name).copied().unwrap_or(0)
    }
}

/// A=2 halves the time, B=2 saves a fifth, and C changes the code to no effect.
fn two_that_matter(has: &dyn Fn(&str) -> bool) -> Result<f64, Status> {
    Ok(1000.0 * if has("A=2") { 0.5 } else { 1.0 } * if has("B=2") { 0.8 } else { 1.0 })
}

#[test]
fn the_winner_is_found_with_its_ties_and_reduced_to_what_matters() {
    let rig = Rig::new();
    let sweep = rig.sweep(&["A=1,2", "B=1,2", "C=2,3", "define.UNUSED=1,2"], usize::MAX, two_that_matter);
    let winner = sweep.winner().unwrap();
    assert!(winner.name().starts_with("A=2 B=2") && winner.finalist && sweep.complete);
    assert!((winner.outcome.ratio.unwrap().median - 0.4).abs() < 0.004);
    assert!(sweep.ties.len() == 3 && sweep.ties.iter().all(|name| name.starts_with("A=2 B=2")), "{:?}", sweep.ties);

    let reduced = sweep.reduced.as_ref().unwrap();
    assert_eq!(reduced.settings.to_string(), "A=2 B=2");
    let losses: Vec<_> =
        reduced.contributions.iter().map(|c| format!("{:.1}", c.ratio_without.unwrap().median + 0.02)).collect();
    assert_eq!(losses, ["2.0", "1.3"]);

    assert_eq!(rig.launches("A=1 B=1 C=3 UNUSED=2"), 0, "equal code is timed once");
    assert!(rig.launches("A=2 B=1 C=3 UNUSED=1") <= 6 && rig.launches("A=2 B=2 C=3 UNUSED=1") > 20);
    assert!(sweep.diagnostics[0].message.starts_with("define.UNUSED is not used"));
    assert_eq!(sweep.diagnostics[1].message, "define.UNUSED gave the same code with each value");
    assert_eq!(Sweep::parse(&serde_json::to_string(&sweep).unwrap()).unwrap().ties, sweep.ties);
}

#[test]
fn a_winner_that_undoes_what_the_base_implies_keeps_that_setting() {
    let rig = Rig::new();
    let workspace = rig.workspace.with_base(rig.workspace.base.clone().with(&Key::option("fast_math"), true));
    std::fs::write(rig.folder.path().join("k.cu"), "__global__ void k(float* out) { *out *= 3; }").unwrap();
    let rig = Rig { workspace, ..rig };
    let sweep = rig.sweep(&["ftz=true,false"], usize::MAX, |has| Ok(if has("ftz=false") { 500.0 } else { 1000.0 }));
    assert_eq!(sweep.reduced.unwrap().settings.to_string(), "ftz=false");
}

#[test]
fn a_budget_that_leaves_no_time_for_the_reduction_keeps_the_winner_and_says_so() {
    // The stand-in's launches take no real time, but by their figures no comparison would fit.
    let sweep_with_launches_of = |time_us: f64| {
        let session = simulated::session(move |name| Ok(if name.contains("A=2") { time_us / 2.0 } else { time_us }));
        let options = Options { budget: Some(Duration::from_secs(3600)), ..Options::default() };
        let (rig, mut fleet) = (Rig::new(), Fleet::of(vec![session]));
        rig.tuner(&["A=1,2", "B=2"], options).run(&mut fleet, &Cancel::default(), &|_| {}).unwrap().0
    };
    let [quick, slow] = [1e3, 1e8].map(sweep_with_launches_of);
    assert_eq!((quick.reduced.unwrap().settings.to_string(), quick.diagnostics), ("A=2".into(), vec![]));
    assert_eq!((slow.best.as_deref(), slow.complete, slow.reduced), (Some("A=2 B=2"), true, None));
    let note = "no time was left to find which of the winner's settings matter; give a longer --budget";
    assert_eq!(slow.diagnostics[0].message, note);
}

#[test]
fn a_budget_that_the_base_uses_up_draws_warnings() {
    let (rig, options) = (Rig::new(), Options { budget: Some(Duration::from_nanos(1)), ..Options::default() });
    let (sweep, _) = rig.tuner(&["A=2,3"], options).run(&mut Fleet::default(), &Cancel::default(), &|_| {}).unwrap();
    let codes: Vec<_> = sweep.diagnostics.iter().filter_map(|warning| warning.code.as_deref()).collect();
    assert_eq!((sweep.variants.len(), codes), (1, vec!["short-budget", "over-budget"]));
}

#[test]
fn noise_makes_no_winner() {
    let sweep = Rig::new().sweep(&["A=1..6"], usize::MAX, |_| Ok(1000.0));
    assert_eq!((sweep.best.as_deref(), sweep.ties.len(), sweep.reduced), (Some("base"), 6, None));
    assert!(sweep.variants.iter().all(|row| !matches!(row.outcome.verdict, Some(Verdict::Faster | Verdict::Slower))));
}

#[test]
fn what_is_wrong_or_solves_another_problem_is_never_ranked() {
    let sweep = Rig::new().sweep(&["A=2,3,4,5,oops", "n=32,64"], usize::MAX, |has| match () {
        _ if has("n=64") => Ok(1.0),
        _ if has("A=2") => Err(Status::Wrong),
        _ if has("A=3") => Err(Status::Failed),
        _ if has("A=4") => Err(Status::Timeout),
        _ => Ok(if has("A=5") { 90.0 } else { 100.0 }),
    });
    let status = |value| sweep.row(&format!("A={value} n=32")).unwrap().outcome.status;
    assert_eq!(["2", "3", "4", "oops"].map(status), [Status::Wrong, Status::Failed, Status::Timeout, Status::Failed]);
    assert_eq!(sweep.best.as_deref(), Some("A=5 n=32"));
    let other = sweep.row("A=5 n=64").unwrap();
    assert!(other.time().is_some() && other.outcome.ratio.is_none() && !other.ranked);
}

#[test]
fn an_interrupted_sweep_keeps_its_rows_and_resumes_with_fresh_finalists() {
    let (rig, axes) = (Rig::new(), ["A=2,1", "B=2,1", "C=2,3"]);
    let first = rig.sweep(&axes, 5, two_that_matter);
    assert_eq!((first.complete, first.variants.len()), (false, 5));
    assert!(!first.winner().unwrap().finalist);
    let second = rig.sweep(&axes, usize::MAX, two_that_matter);
    assert_eq!((second.complete, second.timing.unwrap().reused), (true, 4));
    assert!(rig.launches("A=2 B=1 C=3") == 0 && rig.launches("A=2 B=2 C=3") > 20 && rig.launches("A=1 B=1 C=3") > 0);
}

#[test]
fn of_two_settings_that_stand_in_for_each_other_one_stays() {
    let sweep = Rig::new().sweep(&["A=2", "B=2", "C=2"], usize::MAX, |has| {
        Ok(if has("A=2") || has("B=2") { 500.0 } else { 1000.0 } * if has("C=2") { 0.9 } else { 1.0 })
    });
    let reduced = sweep.reduced.unwrap();
    assert!(["A=2 C=2", "B=2 C=2"].contains(&reduced.settings.to_string().as_str()), "{reduced:?}");
    assert!((reduced.ratio.unwrap().median - 0.45).abs() < 0.005);
}

#[test]
fn a_winner_that_fails_while_it_is_reduced_fails_the_sweep() {
    static IS_REDUCING: AtomicBool = AtomicBool::new(false);
    let sweep = Rig::new().sweep(&["A=2", "B=2"], usize::MAX, |has| {
        IS_REDUCING.fetch_or(has("A=2") != has("B=2"), Ordering::Relaxed);
        let is_winner = has("A=2") && has("B=2");
        if is_winner && IS_REDUCING.load(Ordering::Relaxed) { Err(Status::Failed) } else { two_that_matter(has) }
    });
    assert_eq!((sweep.complete, sweep.reduced), (false, None));
    let error = sweep.diagnostics.iter().find(|diagnostic| diagnostic.is_error()).unwrap();
    assert!(error.message.starts_with("A=2 B=2 worked at first, but not when it was run again: "), "{error}");
}

#[test]
fn a_reduction_never_ends_at_a_smaller_problem() {
    // Either of A and B keeps the size, so each is harmless alone, and the leap over both lands on half of it.
    let len = "len = 'n - 16 * (C - 1) * (2 - A) * (2 - B)'";
    let rig = Rig::with_project(&PROJECT.replace("len = 'n'", len));
    let sweep = rig.sweep(&["A=2", "B=2", "C=2"], usize::MAX, |has| match (has("A=2") || has("B=2"), has("C=2")) {
        (false, true) => Ok(250.0),
        (true, true) => Ok(500.0),
        (_, false) => Ok(1000.0),
    });
    let reduced = sweep.reduced.unwrap();
    assert!(["A=2 C=2", "B=2 C=2"].contains(&reduced.settings.to_string().as_str()), "{reduced:?}");
    let why = reduced.contributions[0].needed.as_deref();
    assert_eq!(why, Some("the times cannot be compared, since `out` has 16 elements, not 32"));
}

#[test]
fn a_kernel_can_win_and_is_reduced_like_any_setting() {
    let sweep = Rig::new()
        .sweep(&["kernel=k,third", "C=2"], usize::MAX, |has| Ok(if has("kernel=third") { 500.0 } else { 1000.0 }));
    let winner = sweep.winner().unwrap();
    assert_eq!((winner.name(), winner.kernel.as_ref().unwrap().symbol.as_str()), ("kernel=third C=2", "third"));
    assert_eq!(winner.outcome.outputs[0].against, "base");
    assert_eq!(sweep.reduced.unwrap().settings.to_string(), "kernel=third");
}

#[test]
fn a_variant_with_its_own_launch_is_compared_with_the_base_and_can_start_a_sweep() {
    let mut rig = Rig::new();
    let (variants, cancel) = (rig.workspace.project.all_variants().collect::<Vec<_>>(), Cancel::default());
    let prepared = rig.workspace.prepare(&variants, &cancel).unwrap();
    let mut session = simulated::session(|name| Ok(if name == "other" { 50.0 } else { 100.0 }));
    let comparison = measure::time(&prepared, &mut session, &Method::default(), &mut |_| {}, &cancel).unwrap();
    let other = &comparison.outcomes[1];
    assert_eq!((other.verdict, other.outputs[0].against.as_str()), (Some(Verdict::Faster), "base"));

    rig.workspace = rig.workspace.starting_from(&variants[1]);
    let sweep = rig.sweep(&["A=2"], usize::MAX, two_that_matter);
    assert_eq!(sweep.best.as_deref(), Some("A=2"));
    assert!(sweep.variants.iter().all(|row| row.kernel.as_ref().unwrap().symbol == "other"));
}

#[test]
fn an_edit_during_a_sweep_reaches_none_of_its_variants() {
    // A search compiles only a few more than the limit ahead, so the last of these start after the edit.
    let count = pool::limit() + 8;
    let options = Options { trials: Some(count), ..Options::default() };
    let sweep_with_edits = |edits: &[(&str, &str)]| {
        let rig = Rig::new();
        let edit = |event| {
            if matches!(event, Event::Tried(row) if row.is_base()) {
                for (name, text) in edits {
                    std::fs::write(rig.folder.path().join(name), text).unwrap();
                }
            }
        };
        rig.tuner(&[&format!("A=1..{count}")], options).run(&mut Fleet::default(), &Cancel::default(), &edit).unwrap().0
    };
    let codes = |sweep: &Sweep| -> BTreeMap<_, _> {
        sweep.variants.iter().map(|row| (row.name().to_owned(), row.kernel.as_ref().unwrap().code_hash)).collect()
    };
    let untouched = sweep_with_edits(&[]);
    let edited = sweep_with_edits(&[("k.cu", &SOURCE.replace("B * 10", "B * 20")), ("scale.h", "#define SCALE 7")]);
    assert_eq!(codes(&untouched).len(), count + 1);
    assert_eq!(codes(&edited), codes(&untouched));
    assert_eq!(untouched.diagnostics, []);
    assert!(edited.diagnostics[0].message.contains("k.cu was saved during the sweep"), "{:?}", edited.diagnostics);
}
