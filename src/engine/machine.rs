//! The cache, the tools and the GPUs, which do not depend on the file that is open.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::{BuildFlags, Opening, Workspace};
use crate::compile::{Compiler, Purpose, VariantSpec};
use crate::gpu::{GpuUse, Host};
use crate::options::{FrontEndChoice, Key, Settings};
use crate::support::arch::Arch;
use crate::support::cache::Cache;
use crate::support::diagnostic::{Cause, Diagnostic, Error, Result};
use crate::support::process::{Cancel, scratch};
use crate::toolchain::{self, Needs, Tool, Toolchain, Toolchains, install};

/// Making it loads no compiler and no driver.
#[derive(Clone)]
pub struct Machine {
    pub cache: Arc<Cache>,
    pub toolchains: Arc<Toolchains>,
    pub compiler: Arc<Compiler>,
    pub host: Host,
    /// Whether the host stays what it is, whatever a project's `via` says.
    pub is_host_settled: bool,
}

impl Machine {
    /// `timeout` bounds each run of a tool.
    pub fn new(cache: Cache, toolchain: Option<String>, timeout: Option<Duration>) -> Result<Self> {
        let cache = Arc::new(cache);
        Ok(Self {
            toolchains: Toolchains::new(toolchain, cache.clone()).into(),
            compiler: Compiler::new(cache.clone(), timeout)?.into(),
            host: Host::local(cache.clone()),
            is_host_settled: false,
            cache,
        })
    }

    /// The same, with its GPUs behind the command `via`, which may come from a `file`.
    pub fn behind(mut self, via: &str, file: Option<&Path>) -> Result<Self> {
        let gpu_use = self.host.gpu_use;
        self.host = Host::via(via, file, self.cache.clone()).map_err(|error| match file {
            Some(file) => error.at(file, None),
            None => error,
        })?;
        Ok(self.using_gpu_for(gpu_use))
    }

    pub fn using_gpu_for(mut self, gpu_use: GpuUse) -> Self {
        self.host.gpu_use = gpu_use;
        self
    }

    pub fn with_host_settled(self) -> Self {
        Self { is_host_settled: true, ..self }
    }

    /// The toolchain for a variant with this `toolchain` setting and this target.
    pub fn toolchain(&self, setting: Option<&str>, target: Option<Arch>) -> Result<Arc<Toolchain>> {
        self.toolchains.get(setting, target, &|| self.host.driver_release())
    }

    /// The library through which a program is watched. Without a GPU, this says that there is none.
    pub fn cupti(&self) -> Result<PathBuf> {
        let driver = self.host.choose(None)?.needs().driver;
        let driver = driver.ok_or_else(|| Error::missing("the driver does not say which CUDA it supports"))?;
        toolchain::cupti::find(driver, self.toolchain(None, None).ok().as_ref().map(|toolchain| &*toolchain.root))
    }

    /// What the attached GPU and its driver ask of a toolchain.
    pub fn needs(&self) -> Needs {
        Needs { target: self.host.attached_arch(), driver: self.host.driver_release() }
    }

    /// The warning that nvcc cannot compile an empty kernel, in `workspace` or else with just the `typed` settings.
    /// The usual cause is a g++ or a C library that is newer than it knows.
    pub fn nvcc_fault(&self, workspace: Option<&Workspace>, typed: &Settings) -> Option<Diagnostic> {
        let work = scratch::folder().ok()?;
        let empty = work.path().join("empty.cu");
        scratch::write(&empty, "__global__ void empty() {}\n").ok()?;
        let opening = Opening { settings: typed.clone(), build_flags: BuildFlags::Ignored, ..Opening::default() };
        let workspace = match workspace {
            Some(workspace) => workspace.clone(),
            None => Workspace::open(self.clone(), &empty, opening).ok()?,
        };
        let own = Settings::default().with(&Key::SOURCE, &*empty.to_string_lossy());
        let (spec, _) = workspace.spec(&own.with(&Key::FRONT_END, FrontEndChoice::Nvcc)).ok()?;
        // The user's macros are meant for another file.
        let settings = spec.settings.filtered(|key, _| key.define_name().is_none());
        let spec = VariantSpec { kernel: None, base: None, settings, ..spec };
        let error = self.compiler.build(&spec, Purpose::Once, &Cancel::default()).err()?;
        if error.cause == Cause::Input || !spec.toolchain.has(Tool::Nvcc) {
            return None;
        }
        let release = spec.toolchain.release;
        let newer = if release < install::CUDA_12 { install::CUDA_12.to_string() } else { "latest".into() };
        let message = format!(
            "nvcc {release} cannot compile an empty kernel here, so files with host code will not open; name a g++ that it \
             supports in NVCC_CCBIN, or use the newer nvcc of `warpdial toolchain install {newer}`"
        );
        let context = vec![format!("  {error}")];
        Some(Diagnostic { context, ..Diagnostic::warning(message).with_code(toolchain::CODE) })
    }

    /// CUDA 13.0, with the cache that the unit tests share.
    #[cfg(test)]
    pub fn for_tests() -> Self {
        Self::for_tests_with(Cache::for_tests())
    }

    #[cfg(test)]
    pub fn for_tests_with(cache: Cache) -> Self {
        Self::new(cache, Some(crate::toolchain::for_tests().root.display().to_string()), None).unwrap()
    }
}
