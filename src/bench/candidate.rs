//! One compiled variant, ready to launch.

use std::sync::Arc;

use crate::asm::Kernel;
use crate::asm::cubin::Module;
use crate::gpu::Device;
use crate::launch::Launch;
use crate::launch::plan::{Plan, fingerprint};
use crate::support::arch::Arch;
use crate::support::diagnostic::Result;
use crate::support::expr::Names;

/// Cheap to clone.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub name: String,
    /// Equal for equal code and launch, on any run.
    pub key: String,
    /// Equal for candidates that must give the same output, and can be ranked against each other.
    pub problem: String,
    /// Why it is unlaunchable, as far as is known without a GPU.
    pub obstacle: Option<String>,
    pub plan: Arc<Plan>,
    pub(super) cubin: Arc<[u8]>,
    pub(super) symbol: String,
    pub(super) arch: Arch,
    pub(super) static_shared_bytes: u32,
}

impl Candidate {
    /// Needs no GPU. An error is a mistake in `launch`, and points at its line.
    pub fn new(
        name: &str,
        cubin: impl Into<Arc<[u8]>>,
        module: &Module,
        kernel: &Kernel,
        launch: &Launch,
        names: &Names,
    ) -> Result<Self> {
        let plan = Plan::new(launch, names, module, kernel)?;
        Ok(Self {
            name: name.into(),
            key: fingerprint(&(&kernel.code_hash, &plan)),
            problem: plan.problem(),
            obstacle: plan.obstacle(module, kernel),
            plan: plan.into(),
            cubin: cubin.into(),
            symbol: kernel.symbol.clone(),
            arch: module.arch,
            static_shared_bytes: kernel.shared_bytes,
        })
    }

    pub(super) fn obstacle_on(&self, device: &Device) -> Option<String> {
        let (own, its) = (self.arch, device.arch);
        let foreign = || format!("the code is for {own}, and the {} is {its}; set arch = {its}", device.short_name());
        self.obstacle.clone().or_else(|| (!own.runs_on(its)).then(foreign))
    }

    /// The same again, but loaded and timed by itself: a test of the method.
    pub fn twin(&self, name: &str) -> Self {
        Self { name: name.into(), key: fingerprint(&(&self.key, name)), ..self.clone() }
    }
}
