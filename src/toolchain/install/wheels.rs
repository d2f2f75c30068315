//! Gets NVIDIA's wheels through pip, or through uv where Python has no pip.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{failure, packages, run, unwritable};
use crate::support::diagnostic::{Error, Result};
use crate::support::process::{Cancel, Output};
use crate::support::progress::{Phase, Progress};
use crate::toolchain::on_path;

const WHAT: &str = "NVIDIA's wheels";
const WANTED: &str = "wanted.txt";
/// These flags admit nothing but the pinned wheels.
const PINNED: [&str; 6] = ["--no-deps", "--only-binary=:all:", "--require-hashes", "--quiet", "-r", WANTED];

/// Unpacks the wheels that `requirements` lists into a folder within `work`, and gives that folder.
pub fn fetch(requirements: &str, work: &Path, progress: &dyn Fn(Progress), cancel: &Cancel) -> Result<PathBuf> {
    let site = work.join("site");
    let _ = fs::remove_dir_all(&site);
    let download = Download { requirements, work, progress, cancel };
    let pips: [(&str, &[&str]); 3] = [("pip3", &[]), ("pip", &[]), ("python3", &["-m", "pip"])];
    for (name, first_arguments) in pips {
        let Some(program) = on_path(name) else { continue };
        let output = download.with_pip(&program, first_arguments)?;
        if output.success {
            return Ok(site);
        }
        // A Python may come without pip, and a `pip` script may outlive its module.
        if !output.log().replace('\'', "").contains("No module named pip") {
            return Err(failure("pip", WHAT, &output));
        }
    }
    let Some(uv) = on_path("uv") else {
        let cause = match on_path("python3") {
            Some(python) => format!("{} has no pip module", python.display()),
            None => "neither is on PATH".into(),
        };
        return Err(Error::missing(format!("installing needs pip or uv, and {cause}; install python3-pip or uv")));
    };
    let output = download.with_uv(&uv)?;
    if output.success { Ok(site) } else { Err(failure("uv", WHAT, &output)) }
}

struct Download<'a> {
    requirements: &'a str,
    work: &'a Path,
    progress: &'a dyn Fn(Progress),
    cancel: &'a Cancel,
}

impl Download<'_> {
    /// Gives the output of the step that failed, or else of the last.
    fn with_pip(&self, program: &Path, first_arguments: &[&str]) -> Result<Output> {
        let pip = |arguments: &str, wanted: &str| {
            let mut command = Command::new(program);
            command.args(first_arguments).args(arguments.split(' '));
            command.args(["--no-input", "--disable-pip-version-check"]).env("PIP_REQUIRE_VIRTUALENV", "false");
            self.step("pip", &mut command, wanted)
        };
        let wheels = packages(self.requirements);
        let report = |phase, done| (self.progress)(Progress::of(phase, done, wheels.len() + 1));
        for (index, wheel) in wheels.iter().enumerate() {
            report(Phase::Downloading(wheel.split_whitespace().next().unwrap_or_default().into()), index);
            let output = pip("download --dest wheels", wheel)?;
            if !output.success {
                return Ok(output);
            }
        }
        report(Phase::Unpacking, wheels.len());
        pip("install --no-index --find-links wheels --no-compile --no-user --target site", self.requirements)
    }

    /// uv keeps its downloads by itself. Its files are copied, since links into its cache would break when that is cleaned.
    fn with_uv(&self, uv: &Path) -> Result<Output> {
        (self.progress)(Progress::of(Phase::Downloading(format!("{WHAT} with uv")), 0, 1));
        let arguments = ["pip", "install", "--target", "site", "--link-mode=copy"];
        self.step("uv", Command::new(uv).args(arguments), self.requirements)
    }

    fn step(&self, name: &str, command: &mut Command, wanted: &str) -> Result<Output> {
        fs::write(self.work.join(WANTED), wanted).map_err(unwritable)?;
        run(name, command.args(PINNED), self.work, self.cancel)
    }
}
