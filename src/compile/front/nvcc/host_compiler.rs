//! The host compiler with which nvcc preprocesses, where the user chooses it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Serialize;

use super::Flags;
use crate::compile::VariantSpec;
use crate::options::NvccFlag;
use crate::support::diagnostic::{Error, Result};
use crate::support::files;
use crate::support::hash::ContentHash;
use crate::toolchain;

const VARIABLE: &str = "NVCC_CCBIN";

/// This is a part of the cache's key. The gcc on `PATH` is in the identity of nvcc itself.
#[derive(Default, Serialize)]
pub struct HostCompiler {
    /// The choice, as a message names it.
    chosen_by: Option<String>,
    /// This is the value for `NVCC_CCBIN`, if the choice comes from the user's environment.
    variable: Option<OsString>,
    program: Option<(OsString, Option<ContentHash>)>,
}

impl HostCompiler {
    /// `-ccbin` beats the project's `[toolchain.env]`, which beats the user's environment.
    pub fn of(spec: &VariantSpec, flags: &Flags) -> Self {
        let flag = NvccFlag::all(&flags.raw).into_iter().rfind(|flag| flag.name == "--compiler-bindir");
        if let Some(value) = flag.and_then(|flag| flag.value) {
            return Self::named("-ccbin", Path::new(&value));
        }
        if let Some(value) = spec.toolchain.setup.env.get(VARIABLE) {
            return Self::named(VARIABLE, Path::new(value));
        }
        let Some(value) = std::env::var_os(VARIABLE).filter(|value| !value.is_empty()) else { return Self::default() };
        // nvcc runs in another folder.
        let path = if is_bare(Path::new(&value)) { value.into() } else { files::absolute(value) };
        Self { variable: Some(path.clone().into()), ..Self::named(VARIABLE, &path) }
    }

    fn named(by: &str, value: &Path) -> Self {
        let program: Option<PathBuf> = if is_bare(value) {
            toolchain::on_path(&value.to_string_lossy())
        } else if value.is_dir() {
            Some(value.join("gcc"))
        } else {
            Some(value.into())
        };
        let program = program.map(|path| toolchain::host_compiler_identity(&path));
        Self { chosen_by: Some(format!("{by}={}", value.display())), variable: None, program }
    }

    pub fn hand_to(&self, nvcc: &mut Command) {
        if let Some(value) = &self.variable {
            nvcc.env(VARIABLE, value);
        }
    }

    /// Fails if nvcc's `log` says that it cannot work with this compiler.
    pub fn check(&self, log: &str) -> Result<()> {
        let used = self.chosen_by.as_deref().unwrap_or("the gcc on PATH");
        let is_refusal = |line: &&str| {
            line.contains("host_config.h") && (line.contains("unsupported GNU") || line.contains("unsupported clang"))
        };
        if let Some(line) = log.lines().find(is_refusal) {
            let said = &line[line.find("unsupported").unwrap_or(0)..];
            return Err(Error::missing(format!("nvcc refuses {used}; set {VARIABLE} to one that it takes ({said})")));
        }
        if !log.contains("Failed to preprocess host compiler properties") {
            return Ok(());
        }
        let said = log.lines().next().unwrap_or_default();
        Err(Error::missing(match &self.chosen_by {
            Some(choice) => format!("nvcc cannot run the host compiler of {choice}; name one that works ({said})"),
            None => format!("nvcc needs the host's g++ on PATH; install it ({said})"),
        }))
    }
}

fn is_bare(program: &Path) -> bool {
    program.parent() == Some(Path::new(""))
}
