//! The places where a toolchain may be, in the order of the search.

use std::env::consts::ARCH;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::install;
use super::layout::{on_path, roots_in, versions_in};
use crate::support::files::children;
use crate::support::process::{self, Cancel, Limits};

pub const INSTALLED: &str = "installed by warpdial";

/// Each root with how it was found. It is lazy, since one place takes a Python to list.
pub fn roots() -> impl Iterator<Item = (PathBuf, &'static str)> {
    type Place = (&'static str, fn() -> Vec<PathBuf>);
    let places: [Place; 9] = [
        ("CUDA_HOME", || variable("CUDA_HOME")),
        ("CUDA_PATH", || variable("CUDA_PATH")),
        ("NVHPC_CUDA_HOME", || variable("NVHPC_CUDA_HOME")),
        ("on PATH", folders_on_path),
        ("NVHPC_ROOT", || variable("NVHPC_ROOT")),
        ("a usual folder", usual_folders),
        (INSTALLED, install::installed),
        ("NVIDIA's wheels", python_folders),
        ("conda", || variable("CONDA_PREFIX")),
    ];
    places.into_iter().flat_map(|(reason, folders)| {
        folders().into_iter().flat_map(|folder| roots_in(&folder)).map(move |root| (root, reason))
    })
}

fn folders_on_path() -> Vec<PathBuf> {
    let programs = ["nvcc", "ptxas"].into_iter().filter_map(|name| on_path(name)?.canonicalize().ok());
    programs.filter_map(|program| Some(program.parent()?.parent()?.into())).collect()
}

/// Where NVIDIA's own installers put it, unless `WARPDIAL_CUDA_FOLDERS` lists other folders.
fn usual_folders() -> Vec<PathBuf> {
    if let Some(list) = std::env::var_os("WARPDIAL_CUDA_FOLDERS") {
        // An empty entry has no absolute form, so an empty list names no folder.
        return std::env::split_paths(&list).filter_map(|folder| std::path::absolute(folder).ok()).collect();
    }
    let mut folders = vec!["/usr/local/cuda".into(), "/opt/cuda".into()];
    let last_first = children(Path::new("/usr/local")).into_iter().rev();
    folders.extend(last_first.filter(|path| crate::support::files::name(path).starts_with("cuda-")));
    folders.extend(versions_in(Path::new(&format!("/opt/nvidia/hpc_sdk/Linux_{ARCH}"))));
    folders
}

fn variable(name: &str) -> Vec<PathBuf> {
    std::env::var_os(name).and_then(|value| std::path::absolute(value).ok()).into_iter().collect()
}

pub fn python_folders() -> Vec<PathBuf> {
    PYTHON_FOLDERS.clone()
}

static PYTHON_FOLDERS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let Some(python) = on_path("python3") else { return vec![] };
    let mut command = Command::new(python);
    command.args(["-c", "import sys; print(*sys.path, sep='\\n')"]);
    let printed = process::run(&mut command, Limits::seconds(10), &Cancel::default()).map(|output| output.stdout);
    let printed = String::from_utf8_lossy(&printed.unwrap_or_default()).into_owned();
    printed.lines().map(PathBuf::from).filter(|folder| folder.is_absolute()).collect()
});
