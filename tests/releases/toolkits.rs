//! The toolkits of the releases under test.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use serde_json::Value;

use crate::harness::{Run, Sandbox, installed};

/// A sandbox whose commands use one release.
pub struct Toolkit {
    pub sandbox: Sandbox,
    pub root: PathBuf,
}

impl Toolkit {
    /// A release that warpdial can install comes from its installer, and any other from conda-forge.
    pub fn of(release: &str) -> Self {
        let is_installable = ["12.9", "13.0", "13.5"].contains(&release);
        let root = if is_installable { installed(release) } else { from_conda_forge(release) };
        // A toolkit without nvdisasm borrows that of another.
        let sandbox = if root.join("bin/nvdisasm").exists() { Sandbox::new() } else { Sandbox::new().with("13.0") };
        Self { sandbox, root }
    }

    pub fn run(&self, line: &str) -> Run {
        Run::of(self.sandbox.command(line).env("WARPDIAL_TOOLCHAIN", &self.root))
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        self.run(&format!("{line} --json")).ok().json()
    }
}

pub fn from_conda_forge(release: &str) -> PathBuf {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
    let prefix = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("cuda-{release}"));
    let mark = prefix.join("whole");
    if mark.exists() {
        return prefix;
    }
    let mut names = vec!["cuda-nvcc-tools", "cuda-nvcc-impl", "cuda-nvcc-dev_linux-64", "cuda-nvrtc", "libnvjitlink"];
    names.extend(["cuda-cudart-dev_linux-64", "cuda-cudart-static_linux-64", "cuda-cccl_linux-64"]);
    if release != "12.0" {
        names.push("cuda-nvdisasm");
    }
    if !["12.0", "12.1"].contains(&release) {
        names.extend(["cuda-nvvm-tools", "cuda-nvvm-impl", "cuda-nvvm-dev_linux-64"]);
        names.extend(["cuda-crt-tools", "cuda-crt-dev_linux-64"]);
    }
    let _ = fs::remove_dir_all(&prefix);
    let mut command = Command::new("micromamba");
    command.args(["create", "--yes", "--no-deps", "--override-channels", "--channel", "conda-forge", "--prefix"]);
    command.arg(&prefix).args(names.iter().map(|name| format!("{name}={release}"))).env("MAMBA_REGISTER_ENVS", "false");
    Run(command.output().expect("these tests need micromamba on PATH")).ok();
    fs::write(mark, "").unwrap();
    prefix
}
