//! The limits on a launch that the target and the cubin tell, with no GPU.

use super::{Initializer, Plan, RelocationKind, TensorMap};
use crate::analysis::occupancy::{Limits, MAX_THREADS_PER_BLOCK, REGISTERS_PER_SM, WARP};
use crate::asm::Kernel;
use crate::asm::cubin::Module;
use crate::launch::Element;

const LARGEST_GRID: [u64; 3] = [(1 << 31) - 1, 65_535, 65_535];
const DEEPEST_BLOCK: u64 = 64;
const LARGEST_CLUSTER: u64 = 16;
const LARGEST_STACK: u64 = 512 << 10;
/// This is the first target with clusters and tensor maps.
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
            .or_else(|| self.stack_obstacle())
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
        if fits {
            return None;
        }
        Some(format!("the grid has {} blocks, and takes 1 to {}", show(self.grid), show(LARGEST_GRID)))
    }

    fn shared_obstacle(&self, module: &Module, kernel: &Kernel) -> Option<String> {
        let needed = self.shared_bytes.saturating_add(kernel.shared_bytes.into());
        let limit = Limits::of(module.arch)?.shared_per_block();
        if needed <= limit.into() {
            return None;
        }
        Some(format!("a block needs {needed} bytes of shared memory, and {} has {limit}", module.arch))
    }

    fn stack_obstacle(&self) -> Option<String> {
        let bytes = self.stack_bytes.filter(|&bytes| bytes >= LARGEST_STACK)?;
        Some(format!("`stack_bytes` is {bytes}, and a thread has less than {LARGEST_STACK}"))
    }

    fn cluster_obstacle(&self, module: &Module, kernel: &Kernel) -> Option<String> {
        let cluster = self.cluster?;
        let stated = kernel.cluster.map(|sizes| sizes.map(u64::from)).filter(|sizes| *sizes != cluster);
        let why = if module.arch.number < HOPPER {
            format!("{} has no clusters", module.arch)
        } else if !(1..=LARGEST_CLUSTER).contains(&volume(cluster)) {
            format!("a cluster has 1 to {LARGEST_CLUSTER}")
        } else if let Some(bound) = kernel.max_cluster_blocks.filter(|&bound| volume(cluster) > bound.into()) {
            format!("the kernel's __launch_bounds__ allow {bound}")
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
        let mut values: Vec<_> = self.parameters.iter().map(|parameter| &parameter.value).collect();
        for variable in &self.variables {
            if let Initializer::Value(value) = &variable.initializer {
                values.push(value);
            }
        }
        for relocation in values.iter().flat_map(|value| &value.relocations) {
            let (RelocationKind::TensorMap(map) | RelocationKind::TensorMapPointer(map)) = &relocation.kind else {
                continue;
            };
            let buffer = &self.buffers[relocation.target.buffer];
            if module.arch.number < HOPPER {
                return Some(format!(
                    "the tensor map over `{}` needs sm_90 or later, not {}",
                    buffer.name, module.arch
                ));
            }
            if let Some(why) = map.obstacle(buffer.element, relocation.target.bytes) {
                return Some(format!("the tensor map over `{}` {why}", buffer.name));
            }
        }
        None
    }
}

impl TensorMap {
    /// The hardware's limit that it exceeds. These follow the tile, so in a sweep they rule out one variant only.
    fn obstacle(&self, element: Element, offset: u64) -> Option<String> {
        let row = self.tile[0].saturating_mul(element.size() as u64);
        if self.shape.iter().any(|size| !(1..=1 << 32).contains(size)) {
            Some(format!("has the shape {:?}; each size must be 1 to 2^32", self.shape))
        } else if self.tile.iter().any(|size| !(1..=256).contains(size)) {
            Some(format!("has the box {:?}; each size must be 1 to 256", self.tile))
        } else if !row.is_multiple_of(16) {
            Some(format!("has box rows of {row} bytes, which must be a multiple of 16"))
        } else if self.swizzle_bytes != 0 && row > self.swizzle_bytes {
            Some(format!("has box rows of {row} bytes, more than its swizzle of {}", self.swizzle_bytes))
        } else if !offset.is_multiple_of(16) {
            Some(format!("starts {offset} bytes into its buffer, which must be a multiple of 16"))
        } else {
            let odd = self.stride_bytes.iter().find(|stride| !stride.is_multiple_of(16))?;
            Some(format!("has a stride of {odd} bytes, which must be a multiple of 16"))
        }
    }
}
