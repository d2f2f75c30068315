//! The tools of a toolchain, and their versions.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Toolchain;
use crate::support::diagnostic::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tool {
    Nvrtc,
    Nvcc,
    Nvvm,
    Libdevice,
    Ptxas,
    Nvjitlink,
    Nvlink,
    Cudadevrt,
    Nvdisasm,
}

impl Tool {
    pub const ALL: [Self; 9] = [
        Self::Nvrtc,
        Self::Nvcc,
        Self::Nvvm,
        Self::Libdevice,
        Self::Ptxas,
        Self::Nvjitlink,
        Self::Nvlink,
        Self::Cudadevrt,
        Self::Nvdisasm,
    ];

    /// Its name in JSON and in the project file.
    pub fn key(self) -> &'static str {
        match self {
            Self::Nvrtc => "nvrtc",
            Self::Nvcc => "nvcc",
            Self::Nvvm => "nvvm",
            Self::Libdevice => "libdevice",
            Self::Ptxas => "ptxas",
            Self::Nvjitlink => "nvjitlink",
            Self::Nvlink => "nvlink",
            Self::Cudadevrt => "cudadevrt",
            Self::Nvdisasm => "nvdisasm",
        }
    }

    /// What is lost without it.
    pub fn purpose(self) -> &'static str {
        match self {
            Self::Nvrtc => "compiles device code quickly",
            Self::Nvcc => "compiles files with host code",
            Self::Nvvm => "compiles NVVM IR",
            Self::Libdevice => "the math library for NVVM IR and late linking",
            Self::Ptxas => "assembles PTX",
            Self::Nvjitlink => "assembles and links, as a library",
            Self::Nvlink => "links relocatable code",
            Self::Cudadevrt => "the device runtime, for kernels that launch kernels",
            Self::Nvdisasm => "prints SASS",
        }
    }
}

impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nvrtc => f.pad("NVRTC"),
            Self::Nvvm => f.pad("libNVVM"),
            Self::Nvjitlink => f.pad("nvJitLink"),
            _ => f.pad(self.key()),
        }
    }
}

impl Toolchain {
    /// A tool's own version, such as 13.0.88, where it states one. Slow for a library, which is searched for it.
    pub fn version(&self, tool: Tool) -> Result<Option<String>> {
        let path = self.path(tool)?;
        match tool {
            Tool::Libdevice | Tool::Cudadevrt => Ok(None),
            Tool::Nvrtc | Tool::Nvvm | Tool::Nvjitlink => {
                let bytes = std::fs::read(path).map_err(|e| Error::missing(format!("{}: {e}", path.display())))?;
                Ok(stated_version(&bytes))
            }
            _ => program_version(path).map(Some),
        }
    }
}

pub(super) fn program_version(program: &Path) -> Result<String> {
    stated_version(super::ask(program, "--version")?.as_bytes()).ok_or_else(|| {
        Error::missing(format!("{} does not state a CUDA release; reinstall that toolchain", program.display()))
    })
}

/// The `13.0.88` of `Cuda compilation tools, release 13.0, V13.0.88`.
fn stated_version(bytes: &[u8]) -> Option<String> {
    let pattern = regex::bytes::Regex::new(r"(?-u)release [0-9]+\.[0-9]+, V([0-9]+\.[0-9]+\.[0-9]+)").ok()?;
    Some(String::from_utf8_lossy(&pattern.captures(bytes)?[1]).into_owned())
}
