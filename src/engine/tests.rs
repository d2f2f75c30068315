//! What is cached, kept or edited meanwhile never changes what a variant compiles to, and the commands that
//! time it say the same of the GPU.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::path::Path;

use super::benchmark::{self, Benchmark};
use super::check::{self, Check};
use super::{Compiled, Machine, Opening, Workspace};
use crate::bench::{Method, simulated};
use crate::gpu::{Reading, Throttle};
use crate::options::{Key, Settings};
use crate::project::{BASE, Project};
use crate::support::cache::Cache;
use crate::support::diagnostic::{Diagnostic, Result};
use crate::support::hash::ContentHash;
use crate::support::process::Cancel;

const SOURCE: &str = r#"#include "size.h"
#define OF(name) <name.h>
#include OF(hidden)
#if __has_include("flag.h")
#define EXTRA 64
#else
#define EXTRA 0
#endif
#ifndef BIAS
#define BIAS 1
#endif
#define TILE 4
extern "C" __global__ void k(float* x) {
  __shared__ char s[SIZE + HIDDEN + EXTRA + TILE];
  s[threadIdx.x] = x[0];
  __syncthreads();
  x[1] = s[(int)x[2]] / x[3] + BIAS + expf(x[4]);
}
"#;

/// Each file with the texts that it may have. `None` removes it. Some texts are of one length, so that only their
/// content tells them apart.
const FILES: [(&str, &[Option<&str>]); 6] = [
    ("include/size.h", &[Some("#define SIZE 16\n"), Some("#define SIZE 32\n")]),
    ("size.h", &[None, Some("#define SIZE 48\n"), None, Some("#define SIZE oops\n")]),
    ("include/hidden.h", &[Some("#define HIDDEN 100\n"), Some("#define HIDDEN 200\n")]),
    ("flag.h", &[None, Some("")]),
    ("nvcc.options", &[Some("-DBIAS=2\n"), Some("-DBIAS=3\n")]),
    ("ptxas.options", &[Some("-O3\n"), Some("-O0\n")]),
];

/// Settings that lead to nearly the same job by different ways. `@` stands for the folder.
const SETTINGS: [&str; 15] = [
    "fast_math",
    "-DTILE=8",
    "raw.nvrtc=-DTILE=8",
    "-DBIAS=2",
    "-DSIZE=80",
    "link_libdevice=false",
    "relocatable",
    "assembler=nvrtc",
    "assembler=nvjitlink",
    "front_end=nvcc",
    "raw.nvcc=--options-file=@/nvcc.options",
    "raw.ptxas=--options-file=@/ptxas.options",
    "raw.ptxas=-optf=@/ptxas.options",
    "ptxas.opt_level=0",
    "arch=sm_80",
];

/// All that a user is shown of a build.
type Shown = Result<(Option<ContentHash>, ContentHash, Vec<String>), Vec<String>>;

fn shown(outcome: Result<Compiled>) -> Shown {
    let Compiled { build, .. } =
        outcome.map_err(|error| Vec::from_iter(error.diagnostics.iter().map(|d| d.to_string())))?;
    let mut lines: Vec<_> = build.commands.iter().map(|command| command.line()).collect();
    lines.extend(build.diagnostics.iter().map(|diagnostic| diagnostic.to_string()));
    let ptx = build.ptx.as_ref().map(|ptx| ContentHash::of_bytes(ptx.as_bytes()));
    Ok((ptx, ContentHash::of_bytes(&build.cubin), lines))
}

fn empty_machine(cache: &Path) -> Machine {
    Machine::for_tests_with(Cache::at(cache.into(), 256 << 20))
}

fn open(machine: &Machine, folder: &Path, keep_headers: bool) -> Workspace {
    let (settings, include) = (Settings::of("arch=sm_90"), vec![folder.join("include")]);
    let opening = Opening { settings, include, keep_headers, ..Opening::default() };
    Workspace::open(machine.clone(), &folder.join("k.cu"), opening).unwrap()
}

/// Saves a file with its old time, as a copy out of an archive would.
fn save(path: &Path, text: Option<&str>) {
    let Some(text) = text else { return drop(fs::remove_file(path)) };
    let old_time = fs::metadata(path).and_then(|metadata| metadata.modified());
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
    if let Ok(time) = old_time {
        File::open(path).unwrap().set_modified(time).unwrap();
    }
}

fn project_folder() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    save(&folder.path().join("k.cu"), Some(SOURCE));
    for (name, texts) in FILES {
        save(&folder.path().join(name), texts[0]);
    }
    folder
}

#[test]
fn any_sequence_of_settings_and_edits_gives_what_an_empty_cache_gives() {
    const STEPS: usize = 90;
    let (folder, cache) = (project_folder(), tempfile::tempdir().unwrap());
    let (folder, machine) = (folder.path(), empty_machine(cache.path()));
    let mut random = fastrand::Rng::with_seed(10);
    let mut texts: BTreeMap<_, _> = FILES.iter().map(|(name, texts)| (*name, texts[0])).collect();
    let mut from_empty_cache = HashMap::new();
    let (mut words, mut history) = (Vec::<&str>::new(), Vec::new());

    for _ in 0..STEPS {
        // One thing changes in a step, since a stale entry shows when all else is equal.
        if random.bool() {
            // An options file matters only while a setting names it.
            let is_named = |(name, _): &(&str, _)| words.concat().contains(name);
            let any_file = FILES[random.usize(..FILES.len())];
            let (name, choices) =
                if random.bool() { FILES.into_iter().find(is_named).unwrap_or(any_file) } else { any_file };
            let others: Vec<_> = choices.iter().filter(|text| **text != texts[name]).collect();
            let text = *others[random.usize(..others.len())];
            save(&folder.join(name), text);
            texts.insert(name, text);
            history.push(format!("{name} becomes {text:?}"));
        } else {
            words.push(SETTINGS[random.usize(..SETTINGS.len())]);
            words.drain(..words.len().saturating_sub(random.usize(1..=2)));
            history.push(words.join(" "));
        }
        let settings = Settings::of(&words.join(" ").replace('@', folder.to_str().unwrap()));
        let compile =
            |machine, keep_headers| shown(open(machine, folder, keep_headers).compile(&settings, &Cancel::default()));
        let got = compile(&machine, random.bool());
        let other_cache = tempfile::tempdir().unwrap();
        let other_machine = empty_machine(other_cache.path());
        let expected = from_empty_cache.entry((texts.clone(), settings.clone()));
        assert_eq!(got, *expected.or_insert_with(|| compile(&other_machine, false)), "after {history:#?}");
    }
    let compiled = from_empty_cache.values().filter(|outcome| outcome.is_ok()).count();
    assert!(compiled > STEPS / 3, "only {compiled} of the steps compiled");
}

#[test]
fn variants_of_one_workspace_are_made_of_one_text_whatever_is_saved_meanwhile() {
    for front_end in ["nvrtc", "nvcc"] {
        let (folder, cache) = (project_folder(), tempfile::tempdir().unwrap());
        let (folder, machine) = (folder.path(), empty_machine(cache.path()));
        let shared_bytes = |workspace: &Workspace, tile: i64| {
            let settings = Settings::default().with(&Key::FRONT_END, front_end).with(&Key::define("TILE"), tile);
            workspace.compile(&settings, &Cancel::default()).map(|compiled| compiled.kernel().unwrap().shared_bytes)
        };
        let before = open(&machine, folder, false);
        assert_eq!(shared_bytes(&before, 4), Ok(120));

        save(&folder.join("include/size.h"), Some("#define SIZE 32\n"));
        save(&folder.join("k.cu"), Some(&SOURCE.replace("+ TILE", "+ 2 * TILE")));
        assert_eq!(shared_bytes(&before, 8), Ok(124), "{front_end}");
        assert_eq!(shared_bytes(&open(&machine, folder, false), 8), Ok(148), "{front_end}");

        // Only the compiler finds this header, and it is handed the old text all the same.
        save(&folder.join("include/hidden.h"), Some("#define HIDDEN 200\n"));
        assert_eq!(shared_bytes(&before, 12), Ok(128), "{front_end}");
        assert_eq!(shared_bytes(&open(&machine, folder, false), 12), Ok(256), "{front_end}");
    }
}

#[test]
fn a_build_lists_the_files_that_it_was_made_of() {
    let folder = project_folder();
    let workspace = open(&Machine::for_tests(), folder.path(), false);
    for settings in ["front_end=nvrtc", "front_end=nvcc"] {
        let build = workspace.compile(&Settings::of(settings), &Cancel::default()).unwrap().build;
        let expected = ["k.cu", "include/size.h", "include/hidden.h"].map(|name| folder.path().join(name));
        assert_eq!(build.dependencies, expected, "{settings}");
    }
}

#[test]
fn check_warns_of_a_throttled_or_shared_gpu_as_bench_does() {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("assets/examples/saxpy.warpdial.toml");
    let text = fs::read_to_string(&file).unwrap() + "[budget]\ntime_us = 100\n";
    let idle = Reading { clock_mhz: Some(1410), processes: Some(1), ..Reading::default() };
    let throttled = Reading { throttles: vec![Throttle::Power], ..idle.clone() };
    let shared = Reading { processes: Some(2), ..idle.clone() };
    for (reading, warning) in [(idle, None), (throttled, Some("was throttled")), (shared, Some("another process"))] {
        let machine = Machine { host: simulated::host(|_| Ok(50.0), Some(reading)), ..Machine::for_tests() };
        let workspace =
            Workspace::of(machine, Project::parse(&file, text.clone()).unwrap(), Opening::default()).unwrap();
        let (base, method, cancel) = (workspace.project.variant(BASE).unwrap(), Method::default(), Cancel::default());

        let options = check::Options { baseline: None, no_run: false, method };
        let check = Check::run(&workspace, &base, options, &cancel).unwrap();
        let options = benchmark::Options { variants: &[], self_check: false, repeat: 1, method };
        let benchmark = Benchmark::run(&workspace, options, &mut |_| {}, &cancel).unwrap();

        let [of_check, of_bench] = [check.diagnostics, benchmark.diagnostics]
            .map(|all| Vec::from_iter(all.into_iter().filter(|Diagnostic { message, .. }| message.contains("GPU"))));
        assert!(check.time.is_some() && of_check == of_bench, "{of_check:?} {of_bench:?}");
        assert_eq!(of_check.len(), warning.iter().count(), "{of_check:?}");
        assert!(warning.is_none_or(|warning| of_check[0].message.contains(warning)));
    }
}
