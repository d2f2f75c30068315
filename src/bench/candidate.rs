//! One compiled variant, ready to launch.

use std::sync::Arc;

use crate::asm::Kernel;
use crate::asm::cubin::Module;
use crate::asm::kernel::UnknownStack;
use crate::gpu::protocol::{Failure, FailureKind, Workload};
use crate::gpu::{self, Device};
use crate::launch::plan::{DEFAULT_STACK_BYTES, Difference, Plan};
use crate::launch::{Blob, BlobId, Launch, PlannedLaunch, Signature};
use crate::support::arch::Arch;
use crate::support::diagnostic::{Diagnostic, Error, Result};
use crate::support::expr::Names;
use crate::support::hash::ContentHash;
use crate::support::release::Release;

/// A clone shares the plan and the cubin.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub name: String,
    pub(super) key: ContentHash,
    /// This says why it is unlaunchable, as far as is known without a GPU.
    pub obstacle: Option<String>,
    pub plan: Arc<Plan>,
    /// These tell of what is doubtful in its launch.
    pub warnings: Vec<Diagnostic>,
    /// These are the cubin, and the files that the plan names by their hashes.
    pub(super) blobs: Arc<[Blob]>,
    pub(super) cubin: BlobId,
    pub(super) symbol: String,
    pub(super) arch: Arch,
    /// This is the CUDA that made the cubin, unless the user brought that.
    pub made_by: Option<Release>,
    pub(super) static_shared_bytes: u32,
    pub(super) unknown_stack: Option<UnknownStack>,
}

impl Candidate {
    /// Planning needs no GPU. An error is a mistake in `launch`, and points at its line.
    pub fn new(
        name: &str,
        cubin: impl Into<Arc<[u8]>>,
        module: &Module,
        kernel: &Kernel,
        signature: &Signature,
        launch: &Launch,
        names: &Names,
    ) -> Result<Self> {
        let PlannedLaunch { plan, mut blobs, warnings } = launch.plan(names, module, kernel, signature)?;
        let cubin = Blob::in_memory(cubin.into());
        let cubin_id = cubin.id;
        blobs.push(cubin);
        let key = ContentHash::of(&(&kernel.code_hash, &plan));
        Ok(Self {
            name: name.into(),
            key,
            obstacle: plan.obstacle(module, kernel),
            plan: plan.into(),
            warnings,
            blobs: blobs.into(),
            cubin: cubin_id,
            symbol: kernel.symbol.clone(),
            arch: module.arch,
            made_by: None,
            static_shared_bytes: kernel.shared_bytes,
            unknown_stack: kernel.unknown_stack,
        })
    }

    /// Candidates with equal code and launch have equal keys, on any run.
    pub fn key(&self) -> ContentHash {
        self.key
    }

    /// Why this candidate cannot be ranked against `base`, if it cannot.
    pub fn difference(&self, base: &Self) -> Option<Difference> {
        self.plan.difference_from(&base.plan)
    }

    /// Whether both do the same work, so that their times can be compared.
    pub fn is_ranked_against(&self, base: &Self) -> bool {
        self.difference(base).is_none()
    }

    /// Whether this candidate must give the outputs of `reference`, as far as it has them.
    pub fn is_checked_against(&self, reference: &Self) -> bool {
        self.difference(reference).is_none_or(|difference| difference.allows_checking())
    }

    pub(super) fn obstacle_on(&self, device: &Device) -> Option<String> {
        let (own, its) = (self.arch, device.arch);
        if self.obstacle.is_some() {
            return self.obstacle.clone();
        }
        if !own.runs_on(its) {
            return Some(format!("the code is for {own}, and the {} is {its}; set arch = {its}", device.short_name()));
        }
        device.needs().driver_mismatch(self.made_by?)
    }

    /// The message of `failure`, with its likely cause where the kernel or its launch suggests one.
    pub(super) fn explain(&self, failure: &Failure) -> String {
        let (FailureKind::Fault, Some(why)) = (failure.kind, self.unknown_stack) else {
            return failure.message.clone();
        };
        let stack = self.plan.stack_bytes.unwrap_or(DEFAULT_STACK_BYTES);
        let cause = if why == UnknownStack::Alloca { "that" } else { "recursion" };
        format!(
            "{}. The kernel {why}, and {cause} may have overrun its stack of {stack} bytes; raise `stack_bytes` in \
             [launch]",
            failure.message
        )
    }

    /// What a GPU worker is told of this candidate.
    pub fn workload(&self) -> Workload {
        Workload {
            name: self.name.clone(),
            key: self.key,
            cubin: self.cubin,
            symbol: self.symbol.clone(),
            static_shared_bytes: self.static_shared_bytes,
            plan: Plan::clone(&self.plan),
        }
    }

    /// The data that the workload names by hash.
    pub fn blobs(&self) -> &[Blob] {
        &self.blobs
    }

    /// Launches it once and unchecked, for a profiler or a sanitizer that watches this process.
    pub fn launch_in_this_process(&self, device: &Device) -> Result<()> {
        if let Some(why) = self.obstacle_on(device) {
            return Err(Error::failed(format!("{} cannot be launched: {why}", self.name)));
        }
        let launched = gpu::launch_in_this_process(&self.workload(), self.blobs(), device)?;
        launched.map_err(|failure| Error::failed(format!("{}: {}", self.name, self.explain(&failure))))
    }

    /// A profile names functions, and equal code may have other names. So this has a key that no other cubin shares.
    pub fn to_profile(&self) -> Self {
        Self { key: ContentHash::of(&(self.key, self.cubin, &self.symbol)), ..self.clone() }
    }

    /// A twin has the same code and launch, but is loaded and timed by itself, as a test of the method.
    pub fn twin(&self, name: &str) -> Self {
        let key = ContentHash::of(&(self.key, name));
        Self { name: name.into(), key, ..self.clone() }
    }
}
