//! What a variant is ranked by when nothing is run. It orders a short list, and is no time.
//!
//! Variants of one problem do about the same arithmetic, so the one with the fewest instructions for each operation has
//! the least overhead, however often its loops go round. That counts only as far as the GPU has warps to hide latency.

use crate::analysis::occupancy::WARP;
use crate::asm::{Kernel, cubin};
use crate::engine::{Block, Compiled, Workspace};
use crate::support::hash::ContentHash;

/// An SM is taken to be busy with four warps for each of its four schedulers.
const ENOUGH_WARPS: f64 = 16.0;
/// A target does not say how many SMs its GPU has. The large ones have about this many.
const ASSUMED_SMS: f64 = 128.0;

pub struct CostEstimate {
    /// Less is better.
    pub cost: f64,
    /// It is equal for equal code in an equal grid of equal blocks.
    pub launch_key: ContentHash,
}

impl CostEstimate {
    pub fn new(workspace: &Workspace, compiled: &Compiled, kernel: &Kernel) -> Self {
        let block = workspace.block(compiled, kernel);
        let mut shape = None;
        if workspace.is_launched(compiled, kernel) {
            shape = Shape::of(compiled);
        }
        let flops = cubin::flops(&compiled.build.cubin, &kernel.symbol).unwrap_or(0).max(1);
        let busy_share = (warps_per_sm(compiled, kernel, block, shape.as_ref()) / ENOUGH_WARPS).min(1.0);
        let sizes = shape.map(|shape| (shape.grid, shape.block));
        let launch = format!("{} {} {:?} {sizes:?}", kernel.code_hash, block.threads, block.dynamic_shared_bytes);
        Self {
            cost: f64::from(kernel.instructions) / flops as f64 / busy_share,
            launch_key: ContentHash::of_bytes(launch.as_bytes()),
        }
    }
}

/// The sizes that the project's launch gives one variant.
struct Shape {
    grid: Vec<u64>,
    block: Vec<u64>,
}

impl Shape {
    fn of(compiled: &Compiled) -> Option<Self> {
        let (launch, names) = (compiled.launch.as_deref()?, compiled.settings.names());
        let sizes = |formulas: &[_]| formulas.iter().map(|size| launch.count(size, &names).ok()).collect::<Option<_>>();
        Some(Self { grid: sizes(&launch.grid)?, block: sizes(&launch.block)? })
    }
}

/// The warps that fit on an SM, or those that the grid has for each if they are fewer. What is unknown limits nothing.
fn warps_per_sm(compiled: &Compiled, kernel: &Kernel, block: Block, shape: Option<&Shape>) -> f64 {
    let mut warps = f64::INFINITY;
    if let Some(occupancy) = block.occupancy(compiled.build.arch, kernel) {
        warps = occupancy.warps().into();
    }
    if let Some(shape) = shape.filter(|shape| !shape.grid.is_empty()) {
        let blocks: f64 = shape.grid.iter().map(|&size| size as f64).product();
        warps = warps.min(blocks * f64::from(block.threads.div_ceil(WARP)) / ASSUMED_SMS);
    }
    // A block that does not fit at a guessed size, or an empty grid, ranks as one warp on the whole GPU.
    warps.max(1.0 / ASSUMED_SMS)
}
