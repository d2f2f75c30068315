//! `warpdial launch`.

use serde_json::json;

use super::outcome::Outcome;
use super::shared::{Global, OneVariant};
use crate::support::diagnostic::Result;
use crate::support::process::Cancel;
use crate::support::text;

/// Launch one variant exactly once, and nothing else, for Nsight Compute or compute-sanitizer to watch
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  ncu --set full warpdial launch sgemm.cu --variant wide\n  \
                        compute-sanitizer warpdial launch sgemm.cu")]
pub struct Args {
    /// The GPU, by its CUDA index or its UUID [default: the first]
    #[arg(long, value_name = "GPU")]
    gpu: Option<String>,
    #[command(flatten)]
    variant: OneVariant,
}

impl Args {
    pub fn run(self, global: &Global) -> Result<Outcome> {
        crate::gpu::restart_without_stubs()?;
        let (workspace, variant) =
            self.variant.open_on(global.local_machine("launch")?, self.gpu.as_deref(), global)?;
        let compiled = workspace.compile_variant(&variant, &Cancel::default())?;
        let candidate = workspace.candidate(&variant.name, &compiled)?;
        let device = workspace.machine.host.choose(self.gpu.as_deref())?;
        candidate.launch_in_this_process(&device)?;
        let (kernel, plan) = (compiled.kernel()?, &candidate.plan);
        let said = format!("launched {} of {} once on the {}", kernel.short_name(), variant.name, device.short_name());
        let json = json!({
            "variant": variant.name,
            "symbol": kernel.symbol,
            "grid": plan.grid,
            "block": plan.block,
            "shared_bytes": plan.shared_bytes,
            "gpu": device,
        });
        Ok(Outcome::new(format!("{}\n", text::printable(&said)), json).with(candidate.warnings))
    }
}
