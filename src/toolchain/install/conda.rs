//! Gets the programs that NVIDIA publishes in no wheel of CUDA 12, from conda-forge's packages of NVIDIA's own builds.

use std::env::consts::ARCH;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;

use super::{CUDA_12, failure, packages, run};
use crate::support::diagnostic::{Error, Result};
use crate::support::process::Cancel;
use crate::support::progress::{Phase, Progress};
use crate::toolchain::on_path;

const PINNED_FOR: &str = "x86_64";

/// One line of the list.
struct Package<'a> {
    name: &'a str,
    version: &'a str,
    build: &'a str,
    sha256: &'a str,
}

/// What conda notes of a package that it has downloaded and checked.
#[derive(Deserialize)]
struct Record {
    sha256: String,
}

/// How the user of this machine gets those programs.
pub fn way_to_get() -> String {
    if ARCH != PINNED_FOR {
        return "install NVIDIA's toolkit of CUDA 12, and name its folder with --toolchain".into();
    }
    format!("put micromamba, mamba or conda on PATH, and run `warpdial toolchain install {CUDA_12}`")
}

/// Unpacks the packages of `list` into a folder within `work`, and gives that folder.
pub fn fetch(list: &str, work: &Path, progress: &dyn Fn(Progress), cancel: &Cancel) -> Result<PathBuf> {
    let program = match package_tool() {
        Some(program) if ARCH == PINNED_FOR => program,
        _ => return Err(Error::missing(way_to_get())),
    };
    let name = crate::support::files::name(&program);
    progress(Progress::of(Phase::Downloading(format!("nvcc with {name}")), 0, 1));
    let packages: Vec<_> = packages(list).into_iter().filter_map(Package::parse).collect();
    let prefix = work.join("prefix");
    let _ = fs::remove_dir_all(&prefix);

    let mut command = Command::new(&program);
    command.args(["create", "--yes", "--no-deps", "--override-channels", "--channel", "conda-forge", "--prefix"]);
    command.arg(&prefix).args(packages.iter().map(Package::match_spec));
    // The folder is about to be renamed, so it is no environment for conda to list.
    command.env("CONDA_REGISTER_ENVS", "false").env("MAMBA_REGISTER_ENVS", "false");
    let output = run(&name, &mut command, work, cancel)?;
    if !output.success {
        return Err(failure(&name, "them from conda-forge", &output));
    }
    // Not every solver heeds the hash in a match spec.
    if let Some(other) = packages.iter().find(|package| !package.is_in(&prefix)) {
        return Err(Error::missing(format!(
            "the {} that {name} got does not have the pinned hash, so it is not used; check its mirror of conda-forge",
            other.name
        )));
    }
    Ok(prefix)
}

/// A shell that is set up for conda has it as a function, and the program's path in a variable.
fn package_tool() -> Option<PathBuf> {
    let on_path = ["micromamba", "mamba", "conda"].into_iter().filter_map(on_path);
    let named = ["MAMBA_EXE", "CONDA_EXE"].into_iter().filter_map(std::env::var_os).map(PathBuf::from);
    on_path.chain(named).find(|program| program.is_absolute() && program.is_file())
}

impl<'a> Package<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let mut words = line.split_whitespace();
        Some(Self { name: words.next()?, version: words.next()?, build: words.next()?, sha256: words.next()? })
    }

    fn match_spec(&self) -> String {
        let Self { name, version, build, sha256 } = self;
        format!("{name}[version={version},build={build},sha256={sha256}]")
    }

    fn is_in(&self, prefix: &Path) -> bool {
        let Self { name, version, build, sha256 } = self;
        let text = fs::read(prefix.join(format!("conda-meta/{name}-{version}-{build}.json"))).unwrap_or_default();
        serde_json::from_slice::<Record>(&text).is_ok_and(|record| record.sha256 == *sha256)
    }
}
