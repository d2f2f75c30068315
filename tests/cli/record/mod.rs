//! `record` and `run`, on the programs in tests/cases/programs.

mod frameworks;
mod recording;
mod stand_in;
mod stored;
mod swapping;

use std::ops::Deref;
use std::sync::{PoisonError, RwLockReadGuard};

use serde_json::Value;

use crate::bench::GPU;
use crate::export::shell;
use crate::harness::{Run, Sandbox};

/// A sandbox on a machine with a GPU, which the tests that judge times do not use meanwhile.
struct Lab {
    sandbox: Sandbox,
    _shared: RwLockReadGuard<'static, ()>,
}

impl Deref for Lab {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Lab {
    fn new() -> Self {
        Self { sandbox: Sandbox::new(), _shared: GPU.read().unwrap_or_else(PoisonError::into_inner) }
    }

    /// nvcc has made `./app` of these arguments.
    fn built(arguments: &str) -> Self {
        let lab = Self::new();
        shell(&lab, &format!("nvcc -o app {arguments}")).ok();
        lab
    }

    fn with_kinds() -> Self {
        Self::built("-arch=native -lineinfo programs/kinds.cu")
    }

    /// Records into `rec`. The program's output is in the run's standard error.
    fn record(&self, arguments: &str) -> Run {
        self.run(&format!("record --json -o rec {arguments}"))
    }

    /// The result of `bench` on a recording that has been given these further lines.
    #[track_caller]
    fn bench(&self, name: &str, lines: &str, status: i32) -> Value {
        let file = add(self, name, lines);
        self.run(&format!("bench --json --time-limit 0.05 {file}")).exits(status).json()
    }
}

/// Adds lines to the project file of a recording, and gives its path.
fn add(sandbox: &Sandbox, name: &str, lines: &str) -> String {
    let file = format!("rec/{name}.warpdial.toml");
    sandbox.write(&file, format!("{}\n{lines}\n", sandbox.read(&file)));
    file
}

#[track_caller]
fn edit(sandbox: &Sandbox, file: &str, old: &str, new: &str) {
    let text = sandbox.read(file);
    assert!(text.contains(old), "no `{old}` in {text}");
    sandbox.write(file, text.replace(old, new));
}

/// The first kernel of a report that has `part` in its name.
#[track_caller]
fn kernel<'a>(report: &'a Value, part: &str) -> &'a Value {
    let found = report["kernels"].as_array().unwrap().iter().find(|own| own["name"].as_str().unwrap().contains(part));
    found.unwrap_or_else(|| panic!("no `{part}` in {report:#}"))
}

#[track_caller]
fn assert_recorded(report: &Value, part: &str, replay: &str, tunable: &str) {
    let found = kernel(report, part);
    assert_eq!((&found["replay"], &found["tunable"]), (&replay.into(), &tunable.into()), "{report:#}");
}

#[track_caller]
fn assert_not_recorded(report: &Value, part: &str, words: &str) {
    let found = kernel(report, part);
    assert!(found["project"].is_null() && found["reason"].to_string().contains(words), "{report:#}");
}
