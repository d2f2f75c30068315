//! Where the tools lie under a root, for NVIDIA's installer, its wheels, conda and Debian.

use std::collections::BTreeMap;
use std::env::consts::ARCH;
use std::path::{Path, PathBuf};

use super::Tool;
use crate::support::files::{self, children};
use crate::support::release::Release;

/// The children of `folder` that are named like `12.4`, the newest first.
pub fn versions_in(folder: &Path) -> Vec<PathBuf> {
    let mut versions = Vec::new();
    for child in children(folder) {
        let name = files::name(&child);
        if name.contains('.')
            && let Ok(version) = name.parse::<Release>()
        {
            versions.push((version, child));
        }
    }
    versions.sort();
    versions.into_iter().rev().map(|(_, child)| child).collect()
}

/// The root at `folder`, or among the wheels that were installed into it.
pub fn root_in(folder: &Path) -> Option<PathBuf> {
    let inside = ["nvidia/cu13", "nvidia/cuda_nvcc", "cu13", "cuda_nvcc"].map(|path| folder.join(path));
    std::iter::once(folder.into()).chain(inside).find(|root| root.join("bin/ptxas").is_file())
}

/// The roots that `folder` stands for. NVIDIA's HPC SDK has one in each `cuda/X.Y`, and mere wrappers and links in
/// `compilers` and in `cuda` itself.
pub fn roots_in(folder: &Path) -> Vec<PathBuf> {
    let is_part_of_sdk = folder.ends_with("compilers") || folder.ends_with("cuda");
    let sdk = if is_part_of_sdk { folder.parent().unwrap_or(folder) } else { folder };
    let mut roots = Vec::new();
    if sdk.join("compilers").is_dir() {
        roots.extend(versions_in(&sdk.join("cuda")).iter().filter_map(|version| root_in(version)));
    }
    if roots.is_empty() {
        roots.extend(root_in(folder));
    }
    roots
}

/// The name of the folder that holds the programs which the wheels in the folder `wheels` lack, and lies beside that.
pub fn supplement_name(wheels: &str) -> String {
    format!("{wheels}-nvcc")
}

/// The folder of the programs that were installed beside the wheels of CUDA 12 at `root`, if any were.
pub fn supplement(root: &Path) -> Option<PathBuf> {
    if !root.ends_with("nvidia/cuda_nvcc") {
        return None;
    }
    let wheels = root.ancestors().nth(2)?;
    let folder = wheels.with_file_name(supplement_name(&files::name(wheels)));
    folder.is_dir().then_some(folder)
}

/// The folders that hold a root's files. The wheels of CUDA 12 have one folder a package.
fn homes(root: &Path) -> Vec<PathBuf> {
    let mut homes = vec![root.to_owned()];
    homes.extend(children(&root.join("targets")));
    if root.ends_with("cuda_nvcc") {
        let packages = ["cuda_nvrtc", "cuda_runtime", "cuda_cccl", "nvjitlink", "cu13"];
        homes.extend(packages.map(|name| root.with_file_name(name)));
        homes.extend(supplement(root));
    }
    homes
}

pub fn tools(root: &Path) -> BTreeMap<Tool, PathBuf> {
    let homes = homes(root);
    let folders = |names: &[&str]| -> Vec<PathBuf> {
        homes.iter().flat_map(|home| names.iter().map(move |name| home.join(name))).collect()
    };
    let file = |places: &[&str], name: &str| folders(places).iter().map(|f| f.join(name)).find(|path| path.is_file());
    let places = folders(&["lib64", "lib", "nvvm/lib64", &format!("lib/{ARCH}-linux-gnu")]);
    let libraries: Vec<_> = places.iter().flat_map(|folder| children(folder)).collect();
    let library = |name: &str| {
        let named = |path: &&PathBuf| files::name(path).starts_with(name) && path.is_file();
        libraries.iter().find(named).cloned()
    };
    let find = |tool: Tool| match tool {
        Tool::Nvrtc => library("libnvrtc.so"),
        Tool::Nvvm => library("libnvvm.so"),
        Tool::Nvjitlink => library("libnvJitLink.so"),
        Tool::Cudadevrt => library("libcudadevrt.a"),
        Tool::Libdevice => file(&["nvvm/libdevice", "lib/nvidia-cuda-toolkit/libdevice"], "libdevice.10.bc"),
        _ => file(&["bin"], tool.key()),
    };
    Tool::ALL.into_iter().filter_map(|tool| Some((tool, find(tool)?))).collect()
}

/// The folders of CUDA's own headers.
pub fn include(root: &Path) -> Vec<PathBuf> {
    let marks = ["cuda_runtime.h", "crt/host_defines.h", "cuda/std/limits"];
    let own = homes(root).into_iter().flat_map(|home| [home.join("include"), home.join("include/cccl")]);
    own.filter(|folder| marks.iter().any(|mark| folder.join(mark).is_file())).collect()
}

/// The other files that do a tool's work.
pub fn helpers(tool: Tool, path: &Path) -> Vec<PathBuf> {
    let folder = path.parent().unwrap_or(path);
    match tool {
        Tool::Nvrtc => {
            children(folder).into_iter().filter(|p| files::name(p).starts_with("libnvrtc-builtins.so.")).collect()
        }
        Tool::Nvcc => {
            let own = ["nvcc.profile", "../nvvm/bin/cicc", "../nvvm/libdevice/libdevice.10.bc"];
            own.into_iter().map(|name| folder.join(name)).collect()
        }
        _ => vec![],
    }
}

pub fn on_path(program: &str) -> Option<PathBuf> {
    let folders = std::env::var_os("PATH")?;
    // A relative entry would run whatever lies beside the file being opened.
    std::env::split_paths(&folders).filter(|f| f.is_absolute()).map(|f| f.join(program)).find(|path| path.is_file())
}
