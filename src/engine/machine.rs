//! The cache, the tools and the GPUs, which do not depend on the file that is open.

use std::sync::Arc;
use std::time::Duration;

use crate::compile::Compiler;
use crate::gpu::Host;
use crate::support::arch::Arch;
use crate::support::cache::Cache;
use crate::support::diagnostic::Result;
use crate::toolchain::{Needs, Toolchain, Toolchains};

/// Making it loads no compiler and no driver.
#[derive(Clone)]
pub struct Machine {
    pub cache: Arc<Cache>,
    pub toolchains: Arc<Toolchains>,
    pub compiler: Arc<Compiler>,
    pub host: Host,
}

impl Machine {
    /// `timeout` bounds each run of a tool.
    pub fn new(cache: Cache, toolchain: Option<String>, timeout: Option<Duration>) -> Result<Self> {
        let cache = Arc::new(cache);
        Ok(Self {
            toolchains: Toolchains::new(toolchain, cache.clone()).into(),
            compiler: Compiler::new(cache.clone(), timeout)?.into(),
            host: Host::local(cache.clone()),
            cache,
        })
    }

    /// The toolchain for a variant with this `toolchain` setting and this target.
    pub fn toolchain(&self, setting: Option<&str>, target: Option<Arch>) -> Result<Arc<Toolchain>> {
        self.toolchains.get(setting, target, &|| self.host.driver_release())
    }

    /// What the attached GPU and its driver ask of a toolchain.
    pub fn needs(&self) -> Needs {
        Needs { target: self.host.attached_arch(), driver: self.host.driver_release() }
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
