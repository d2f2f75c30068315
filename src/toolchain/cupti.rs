//! Finds the CUPTI that suits the driver. It belongs to the driver, and not to the toolchain that compiles.

use std::path::{Path, PathBuf};

use super::{install, places};
use crate::support::diagnostic::{Error, Result};
use crate::support::files;
use crate::support::release::Release;

const VARIABLE: &str = "WARPDIAL_CUPTI";
/// These are its folders under a toolkit's root, and under a folder of wheels.
const FOLDERS: [&str; 6] =
    ["extras/CUPTI/lib64", "lib64", "lib", "../cuda_cupti/lib", "nvidia/cu13/lib", "nvidia/cuda_cupti/lib"];

/// The one that warpdial has installed, or else one of the driver's series beside `root`, any other CUDA, or Python.
pub fn find(driver: Release, root: Option<&Path>) -> Result<PathBuf> {
    if let Some(named) = std::env::var_os(VARIABLE).filter(|path| !path.is_empty()) {
        let missing = || Error::input(format!("{VARIABLE}={}: it must name a libcupti.so", named.display()));
        return std::path::absolute(&named).ok().filter(|path| path.is_file()).ok_or_else(missing);
    }
    let named = [Some(install::cupti_folder(driver)), root.map(PathBuf::from)].into_iter().flatten();
    let others = places::roots().map(|(root, _)| root).chain(std::iter::once_with(places::python_folders).flatten());
    let name = format!("libcupti.so.{}", driver.major);
    for root in named.chain(others) {
        let targets = files::children(&root.join("targets")).into_iter().map(|target| target.join("lib"));
        let mut folders = FOLDERS.iter().map(|folder| root.join(folder)).chain(targets);
        if let Some(folder) = folders.find(|folder| folder.join(&name).is_file()) {
            return Ok(folder.join(name));
        }
    }
    Err(Error::missing(format!(
        "recording and profiling need CUPTI for the driver's CUDA {driver}, and there is none; run `warpdial toolchain \
         install cupti`"
    )))
}

/// `library`, and then those beside it that it loads for a profile.
pub fn with_companions(library: PathBuf) -> Vec<PathBuf> {
    let beside = ["libnvperf_host.so", "libnvperf_target.so"].map(|name| library.with_file_name(name));
    std::iter::once(library).chain(beside.into_iter().filter(|path| path.is_file())).collect()
}
