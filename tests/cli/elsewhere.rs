//! A sandbox for tests of GPUs that are elsewhere: a stand-in driver that launches, and a kernel whose time is known.

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::harness::{GIT_USER, Run, Sandbox};
use crate::stand_in_driver::Driver;

/// Only so that a failing test ends.
const PATIENCE: Duration = Duration::from_secs(90);

pub const SOURCE: &str = r#"#include "factor.h"
extern "C" __global__ void scale(const float* x, float* y) { y[threadIdx.x] = FACTOR * x[threadIdx.x] + A; }"#;
/// On the stand-in, a launch takes 100 + T microseconds.
pub const PROJECT: &str = "[base]\nparam.T = 128\ndefine.A = 1\n[variants.small]\nparam.T = 32\n\
    [launch]\ngrid = 1\nblock = 'T'\n\
    args = [{ name = 'x', type = 'f32', fill.file = 'x.bin' }, { name = 'y', type = 'f32', len = 1024, role = 'out' }]\n";
/// These are 16 combinations from four runs of the front end. The four with 13 threads trap.
pub const SWEEP: &str = "tune scale.cu --vary param.T=13,32,64,256 --vary define.A=1..4";

impl Sandbox {
    pub fn for_elsewhere(sm: u32) -> Self {
        let sandbox = Self::new();
        Driver { launches: true, ..Driver::new(13000, sm) }.install(&sandbox);
        sandbox.write("scale.cu", SOURCE).write("factor.h", "#define FACTOR 2").write("scale.warpdial.toml", PROJECT);
        sandbox.write("x.bin", [0; 4096]);
        sandbox
    }

    /// A command prefix behind which the stand-in is the driver, with these further `variables` and a cache of its own.
    pub fn far(&self, variables: &str) -> String {
        let [driver, cache, work] = ["driver", "../far", ""].map(|name| self.path(name).display().to_string());
        format!("env LD_LIBRARY_PATH={driver} WARPDIAL_CACHE_DIR={cache} STAND_IN_DIR={work} {variables}").trim().into()
    }

    /// A command on this machine whose driver is the stand-in, with these further `variables`.
    pub fn with_driver(&self, variables: &str, line: &str) -> Command {
        let mut command = self.command(line);
        command.env("LD_LIBRARY_PATH", self.path("driver")).env("STAND_IN_DIR", self.path(""));
        command.envs(variables.split_whitespace().map(|variable| variable.split_once('=').unwrap()));
        command
    }

    /// Puts warpdial into the far side's cache, so that later links come up at once.
    pub fn send_program_ahead(&self) {
        self.run(&format!("doctor --via '{}'", self.far(""))).ok();
    }

    pub fn git(&self, arguments: &str) {
        let words = GIT_USER.split(' ').chain(["git"]).chain(arguments.split(' '));
        Run::of(Command::new("env").args(words).current_dir(self.path(""))).ok();
    }

    /// Each launch of a user's kernel so far, as its GPU and the threads of its block.
    pub fn launches(&self) -> Vec<(u32, u32)> {
        let log = std::fs::read_to_string(self.path("launches")).unwrap_or_default();
        let numbers = |(gpu, block): (&str, &str)| Some((gpu.parse().ok()?, block.parse().ok()?));
        log.lines().filter_map(|line| numbers(line.split_once(' ')?)).collect()
    }

    pub fn forget_launches(&self) {
        self.write("launches", "");
    }

    /// The processes that run behind [`Self::far`], each with its number and its command line.
    pub fn far_processes(&self) -> Vec<(i32, String)> {
        let mark = format!("WARPDIAL_CACHE_DIR={}\0", self.path("../far").display());
        let mut found = Vec::new();
        for entry in std::fs::read_dir("/proc").unwrap().flatten() {
            let read = |name| {
                String::from_utf8_lossy(&std::fs::read(entry.path().join(name)).unwrap_or_default()).into_owned()
            };
            if let Ok(id) = entry.file_name().to_string_lossy().parse()
                && read("environ").contains(&mark)
            {
                found.push((id, read("cmdline").replace('\0', " ")));
            }
        }
        found
    }

    pub fn signal_far(&self, role: &str, signal: i32) {
        let chosen: Vec<_> = self.far_processes().into_iter().filter(|(_, line)| line.contains(role)).collect();
        assert!(!chosen.is_empty(), "there is no {role}");
        for (id, _) in chosen {
            send(signal, id);
        }
    }

    #[track_caller]
    pub fn leaves_nothing_running(&self) {
        until("the far processes to end", || self.far_processes().is_empty());
    }
}

pub fn send(signal: i32, process: i32) {
    // SAFETY: it sends a signal to a process that this test has started, and touches no memory.
    unsafe { libc::kill(process, signal) };
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub fn start(command: &mut Command) -> Child {
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

pub fn finish(child: Child) -> Run {
    Run(child.wait_with_output().unwrap())
}

/// Each row's name, status, time in whole microseconds and code, and the row that it shares its result with.
pub fn table(sweep: &Value) -> Vec<String> {
    let row = |row: &Value| {
        let time = row["time_us"]["median"].as_f64().map(f64::round);
        format!("{} {} {time:?} {} {}", row["name"], row["status"], row["kernel"]["code_hash"], row["same_as"])
    };
    sweep["variants"].as_array().unwrap().iter().map(row).collect()
}

/// The messages of a command's diagnostics with this code.
pub fn messages<'a>(json: &'a Value, code: &str) -> Vec<&'a str> {
    let all = json["diagnostics"].as_array().unwrap().iter();
    all.filter(|it| it["code"] == code).map(|it| it["message"].as_str().unwrap()).collect()
}
