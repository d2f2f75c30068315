//! One compiled variant, ready to launch.

use std::sync::Arc;

use crate::asm::Kernel;
use crate::asm::cubin::Module;
use crate::gpu::Device;
use crate::launch::Launch;
use crate::launch::plan::{Difference, Plan};
use crate::support::arch::Arch;
use crate::support::diagnostic::Result;
use crate::support::expr::Names;
use crate::support::hash::ContentHash;

/// Cheap to clone.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub name: String,
    pub(super) hash: ContentHash,
    // SHIM: use key()
    pub key: String,
    // SHIM: use difference()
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
        let hash = ContentHash::of(&(&kernel.code_hash, &plan));
        Ok(Self {
            name: name.into(),
            hash,
            key: hash.to_string(),
            problem: plan.problem().to_string(),
            obstacle: plan.obstacle(module, kernel),
            plan: plan.into(),
            cubin: cubin.into(),
            symbol: kernel.symbol.clone(),
            arch: module.arch,
            static_shared_bytes: kernel.shared_bytes,
        })
    }

    /// Candidates with equal code and launch have equal keys, on any run.
    pub fn key(&self) -> ContentHash {
        self.hash
    }

    /// Why this candidate cannot be ranked against `base`, if it cannot.
    pub fn difference(&self, base: &Self) -> Option<Difference> {
        self.plan.difference_from(&base.plan)
    }

    /// Whether this candidate must give the outputs of `reference`, as far as it has them.
    pub fn is_checked_against(&self, reference: &Self) -> bool {
        self.difference(reference).is_none_or(|difference| difference.allows_checking())
    }

    pub(super) fn obstacle_on(&self, device: &Device) -> Option<String> {
        let (own, its) = (self.arch, device.arch);
        let foreign = || format!("the code is for {own}, and the {} is {its}; set arch = {its}", device.short_name());
        self.obstacle.clone().or_else(|| (!own.runs_on(its)).then(foreign))
    }

    /// The same again, but loaded and timed by itself: a test of the method.
    pub fn twin(&self, name: &str) -> Self {
        let hash = ContentHash::of(&(self.hash, name));
        Self { name: name.into(), hash, key: hash.to_string(), ..self.clone() }
    }
}
