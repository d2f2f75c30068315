//! The limits on a launch that the target and the cubin tell, with no GPU.

use super::{Form, Plan, Source};
use crate::analysis::occupancy::{Limits, MAX_THREADS_PER_BLOCK, REGISTERS_PER_SM, WARP};
use crate::asm::Kernel;
use crate::asm::cubin::Module;

const LARGEST_GRID: [u64; 3] = [(1 << 31) - 1, 65_535, 65_535];
const DEEPEST_BLOCK: u64 = 64;
const LARGEST_CLUSTER: u64 = 16;
/// The first target with clusters and tensor maps.
const HOPPER: u32 = 90;

fn volume(sizes: [u64; 3]) -> u64 {
    sizes.into_iter().fold(1, u64::saturating_mul)
}

/// `256`, or `16 × 16`.
fn show(sizes: [u64; 3]) -> String {
    let used = sizes.iter().rposition(|&size| size != 1).unwrap_or(0);
    sizes[..=used].iter().map(u64::to_string).collect::<Vec<_>>().join(" × ")
}

/// Registers go to a warp in units of 256, out of one of the SM's four quarters.
fn most_threads(registers: u32) -> u64 {
    let for_warp = (registers.max(1) * WARP).next_multiple_of(256);
    (REGISTERS_PER_SM / 4 / for_warp * 4 * WARP).into()
}

impl Plan {
    /// Why no GPU of the module's target could launch this.
    pub fn obstacle(&self, module: &Module, kernel: &Kernel) -> Option<String> {
        if !module.linked {
            return Some("the code is relocatable and has not been linked".into());
        }
        self.block_obstacle(kernel)
            .or_else(|| self.grid_obstacle())
            .or_else(|| self.shared_obstacle(module, kernel))
            .or_else(|| self.cluster_obstacle(module, kernel))
            .or_else(|| self.map_obstacle(module))
    }

    fn block_obstacle(&self, kernel: &Kernel) -> Option<String> {
        let (threads, registers) = (volume(self.block), kernel.registers);
        let required = kernel.required_block.map(|sizes| sizes.map(u64::from)).filter(|sizes| *sizes != self.block);
        let why = if !(1..=MAX_THREADS_PER_BLOCK.into()).contains(&threads) {
            format!("a block has 1 to {MAX_THREADS_PER_BLOCK}")
        } else if self.block[2] > DEEPEST_BLOCK {
            format!("a block is at most {DEEPEST_BLOCK} deep")
        } else if let Some(required) = required {
            format!("the code requires exactly {}", show(required))
        } else if let Some(bound) = kernel.max_threads.filter(|&bound| threads > bound.into()) {
            format!("the kernel's __launch_bounds__ allow {bound}")
        } else if threads > most_threads(registers) {
            format!("at {registers} registers each, the {REGISTERS_PER_SM} of an SM hold {}", most_threads(registers))
        } else {
            return None;
        };
        Some(format!("the block has {} threads, and {why}", show(self.block)))
    }

    fn grid_obstacle(&self) -> Option<String> {
        let fits = self.grid.iter().zip(LARGEST_GRID).all(|(size, most)| (1..=most).contains(size));
        (!fits).then(|| format!("the grid has {} blocks, and takes 1 to {}", show(self.grid), show(LARGEST_GRID)))
    }

    fn shared_obstacle(&self, module: &Module, kernel: &Kernel) -> Option<String> {
        let needed = self.shared_bytes.saturating_add(kernel.shared_bytes.into());
        let limit = Limits::of(module.arch)?.shared_per_block();
        (needed > limit.into())
            .then(|| format!("a block needs {needed} bytes of shared memory, and {} has {limit}", module.arch))
    }

    fn cluster_obstacle(&self, module: &Module, kernel: &Kernel) -> Option<String> {
        let cluster = self.cluster?;
        let stated = kernel.cluster.map(|sizes| sizes.map(u64::from)).filter(|sizes| *sizes != cluster);
        let why = if module.arch.number < HOPPER {
            format!("{} has no clusters", module.arch)
        } else if !(1..=LARGEST_CLUSTER).contains(&volume(cluster)) {
            format!("a cluster has 1 to {LARGEST_CLUSTER}")
        } else if let Some(stated) = stated {
            format!("the kernel's __cluster_dims__ are {}", show(stated))
        } else if self.grid.iter().zip(cluster).any(|(grid, cluster)| !grid.is_multiple_of(cluster)) {
            format!("that does not divide the grid of {}", show(self.grid))
        } else {
            return None;
        };
        Some(format!("the cluster has {} blocks, and {why}", show(cluster)))
    }

    fn map_obstacle(&self, module: &Module) -> Option<String> {
        let variables = self.variables.iter().filter_map(|variable| match &variable.source {
            Source::Value(value) => Some(value),
            Source::Buffer(_) => None,
        });
        self.parameters.iter().chain(variables).flat_map(|value| &value.gaps).find_map(|gap| {
            let (Form::Map(map) | Form::MapPointer(map)) = &gap.form else { return None };
            let buffer = &self.buffers[gap.buffer];
            let too_old = (module.arch.number < HOPPER).then(|| format!("needs sm_90 or later, not {}", module.arch));
            let why = too_old.or_else(|| map.obstacle(buffer.element, gap.offset))?;
            Some(format!("the tensor map over `{}` {why}", buffer.name))
        })
    }
}
