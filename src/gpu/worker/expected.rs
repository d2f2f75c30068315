//! The values that an output should hold, on the GPU.

use super::driver::{Address, Gpu, Memory, Result};
use crate::launch::Element;
use crate::launch::plan::Buffer;

/// The typical size is taken from about this many evenly spaced runs, of this many elements each.
const RUNS: u64 = 32;
const RUN_ELEMENTS: u64 = 256;

pub struct Expected {
    memory: Memory,
    element: Element,
    len: u64,
    /// The default tolerance scales with this, the median size of the values. Unlike a mean, it is not moved by a few
    /// huge ones.
    pub typical: f64,
}

impl Expected {
    /// `memory` holds the values already.
    pub fn new(gpu: &Gpu, buffer: &Buffer, memory: Memory) -> Result<Self> {
        let typical = if buffer.element.is_float() { median_size(gpu, buffer, memory.address())? } else { 0.0 };
        Ok(Self { memory, element: buffer.element, len: buffer.len, typical })
    }

    pub fn address(&self) -> Address {
        self.memory.address()
    }

    pub fn fits(&self, buffer: &Buffer) -> bool {
        self.element == buffer.element && self.len == buffer.len
    }
}

/// Zeroes, infinities and NaNs do not count. Where there is nothing else, the size is zero.
fn median_size(gpu: &Gpu, buffer: &Buffer, values: Address) -> Result<f64> {
    let (element, element_bytes) = (buffer.element, buffer.element.size() as u64);
    let mut sizes = Vec::new();
    for start in (0..buffer.len).step_by((buffer.len / RUNS).max(RUN_ELEMENTS) as usize) {
        let elements = RUN_ELEMENTS.min(buffer.len - start);
        let run = gpu.download(values + start * element_bytes, (elements * element_bytes) as usize)?;
        sizes.extend(element.unpack(&run).map(|bits| element.decode(bits).abs()).filter(|size| size.is_normal()));
    }
    if sizes.is_empty() {
        return Ok(0.0);
    }
    sizes.sort_unstable_by(f64::total_cmp);
    Ok(sizes[(sizes.len() - 1) / 2].midpoint(sizes[sizes.len() / 2]))
}
