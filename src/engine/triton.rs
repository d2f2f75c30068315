//! The metadata that Triton keeps beside each kernel's PTX and cubin, as `NAME.json`.

use std::path::Path;

use serde::Deserialize;

use crate::analysis::occupancy::{MAX_THREADS_PER_BLOCK, WARP};
use crate::asm::Kernel;
use crate::compile::VariantSpec;
use crate::source::Snapshot;
use crate::support::diagnostic::{Diagnostic, Error, Result};
use crate::support::files;

/// How Triton launches one kernel.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Metadata {
    /// The kernel's symbol.
    name: Option<String>,
    /// The dynamic shared memory of a block, in bytes.
    pub shared: u32,
    num_warps: Option<u32>,
    enable_fp_fusion: Option<bool>,
    ptx_options: Option<String>,
}

impl Metadata {
    /// The metadata beside the source of `kernels`, or a warning if there is some that cannot be used.
    pub(super) fn of(spec: &VariantSpec, kernels: &[Kernel]) -> Result<Option<Self>, Box<Diagnostic>> {
        match &spec.module {
            Some(module) => Self::beside(&spec.snapshot, &module.extract.file, kernels),
            None => Self::beside(&spec.snapshot, &spec.input.source, kernels),
        }
    }

    pub(super) fn beside(
        snapshot: &Snapshot,
        file: &Path,
        kernels: &[Kernel],
    ) -> Result<Option<Self>, Box<Diagnostic>> {
        if !files::has_extension(file, &["ptx", "cubin"]) {
            return Ok(None);
        }
        let path = file.with_extension("json");
        let Ok(text) = snapshot.text(&path) else { return Ok(None) };
        // A file of that name may be anything else, such as a baseline.
        if !text.contains("\"num_warps\"") && !text.contains("\"shared\"") {
            return Ok(None);
        }
        Self::parse(&text, kernels).map(Some).map_err(|error| {
            let message = format!("this is not used as Triton's metadata: {}", error.message());
            Diagnostic::warning(message).with_code("triton").at(&path, None).into()
        })
    }

    /// The flags that Triton gave its ptxas for this cubin, which ptxas records only from CUDA 13 on.
    pub(super) fn ptxas_flags_beside(snapshot: &Snapshot, cubin: &Path) -> String {
        let text = snapshot.text(&cubin.with_extension("json")).unwrap_or_default();
        let Ok(metadata) = serde_json::from_str::<Self>(&text) else { return String::new() };
        let fusion = if metadata.enable_fp_fusion == Some(false) { "--fmad=false " } else { "" };
        format!("{fusion}{}", metadata.ptx_options.unwrap_or_default())
    }

    fn parse(text: &str, kernels: &[Kernel]) -> Result<Self> {
        let metadata: Self = serde_json::from_str(text).map_err(|error| Error::input(error.to_string()))?;
        if metadata.threads().is_some_and(|threads| !(1..=MAX_THREADS_PER_BLOCK).contains(&threads)) {
            return Err(Error::input(format!("`num_warps` must be 1 to {}", MAX_THREADS_PER_BLOCK / WARP)));
        }
        match &metadata.name {
            Some(name) if !kernels.iter().any(|kernel| metadata.is_for(kernel)) => {
                Err(Error::input(format!("it is for `{name}`, which the file beside it does not have")))
            }
            None if kernels.len() > 1 => Err(Error::input("it has no `name` to tell which kernel it is for")),
            _ => Ok(metadata),
        }
    }

    pub fn is_for(&self, kernel: &Kernel) -> bool {
        self.name.as_ref().is_none_or(|name| *name == kernel.symbol || name == kernel.short_name())
    }

    pub fn threads(&self) -> Option<u32> {
        Some(self.num_warps?.saturating_mul(WARP))
    }
}
