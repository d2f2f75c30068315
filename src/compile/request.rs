//! What to compile, and how.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::asm::cubin;
use crate::options::{Consumer, Settings};
use crate::source;
use crate::support::arch::Arch;
use crate::support::diagnostic::{Error, Result};
use crate::support::files;
use crate::toolchain::{Tool, Toolchain};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Cuda,
    NvvmIr,
    Ptx,
    Cubin,
}

impl Language {
    pub fn of(path: &Path) -> Result<Self> {
        match path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase().as_str() {
            "cu" | "cuh" | "h" | "hpp" | "hh" | "inl" | "inc" | "cpp" | "cc" | "cxx" => Ok(Self::Cuda),
            "ll" => Ok(Self::NvvmIr),
            "ptx" => Ok(Self::Ptx),
            "cubin" => Ok(Self::Cubin),
            _ => {
                // A missing file or a folder is the likelier mistake.
                files::read(path)?;
                let kinds = ".cu, .cuh, .ptx, .ll, .cubin or .warpdial.toml";
                Err(Error::input(format!(
                    "cannot tell what {} holds; its name must end in {kinds}",
                    files::short(path)
                )))
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FrontEnd {
    Nvrtc,
    Nvcc,
    Nvvm,
}

impl FrontEnd {
    pub fn tool(self) -> Tool {
        match self {
            Self::Nvrtc => Tool::Nvrtc,
            Self::Nvcc => Tool::Nvcc,
            Self::Nvvm => Tool::Nvvm,
        }
    }

    pub fn consumer(self) -> Consumer {
        match self {
            Self::Nvrtc => Consumer::Nvrtc,
            Self::Nvcc => Consumer::Nvcc,
            Self::Nvvm => Consumer::Nvvm,
        }
    }
}

/// The files, which all variants share. Paths are absolute.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    pub source: PathBuf,
    pub language: Language,
    /// Further sources, to be linked with the first.
    pub link: Vec<PathBuf>,
    pub include: Vec<PathBuf>,
    /// What the user's own build sets. Its macros are plain `-D`s there, and so override nothing here.
    pub as_built: Settings,
}

impl Input {
    /// The target that PTX or a cubin states for itself.
    pub fn own_target(&self) -> Result<Option<Arch>> {
        match self.language {
            Language::Cubin => {
                Ok(Some(cubin::parse(&files::read(&self.source)?).map_err(|e| e.at(&self.source, None))?.arch))
            }
            Language::Ptx => {
                let text = files::decode(&source::read(&self.source)?);
                let targets = text.lines().find_map(|line| line.trim_start().strip_prefix(".target"));
                Ok(targets.and_then(|list| list.split([',', ' ', '\t', '/']).find_map(|word| word.parse().ok())))
            }
            Language::Cuda | Language::NvvmIr => Ok(None),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Request {
    pub input: Arc<Input>,
    pub settings: Settings,
    pub arch: Arch,
    pub toolchain: Arc<Toolchain>,
    /// A kernel template with its arguments, such as `ops::fill<float, 4>`.
    pub instantiate: Option<String>,
    /// Whether the source is likely to be edited and compiled again with these settings.
    pub keep_headers: bool,
}
