//! Memory at the very addresses that a program had, so that the pointers in a recording need no patching.

use std::ops::Range;

use super::driver::{Address, Gpu};
use crate::gpu::protocol::{Failure, FailureKind};
use crate::launch::plan::Buffer;
use crate::launch::recording::{PAGE_BYTES, RESERVATION_BYTES};
use crate::support::ranges;

pub struct AddressSpace {
    gpu: Gpu,
    reserved: Vec<Range<Address>>,
    mapped: Vec<Range<Address>>,
}

impl AddressSpace {
    /// It covers those of `buffers` that have an address.
    pub fn new(gpu: &Gpu, buffers: &[Buffer]) -> Result<Self, Failure> {
        let ranges: Vec<_> =
            buffers.iter().filter_map(|buffer| buffer.address().map(|start| start..start + buffer.bytes())).collect();
        let mut space = Self { gpu: gpu.clone(), reserved: vec![], mapped: vec![] };
        for range in widened(&ranges, RESERVATION_BYTES) {
            if !gpu.reserve(range.clone())? {
                let message = format!("the recording needs the addresses {range:#x?}, and they are taken here");
                return Err(Failure::new(FailureKind::AddressTaken, message));
            }
            space.reserved.push(range);
        }
        for range in widened(&ranges, PAGE_BYTES) {
            gpu.map(range.clone())?;
            space.mapped.push(range);
        }
        Ok(space)
    }
}

impl Drop for AddressSpace {
    fn drop(&mut self) {
        // Unlike freeing, unmapping does not wait for the work that is queued.
        let _ = self.gpu.wait();
        for range in self.mapped.drain(..) {
            self.gpu.unmap(range);
        }
        for range in self.reserved.drain(..) {
            self.gpu.release(range);
        }
    }
}

/// The fewest ranges on multiples of `unit` that cover `ranges`, in rising order.
fn widened(ranges: &[Range<Address>], unit: u64) -> Vec<Range<Address>> {
    let mut wide: Vec<_> =
        ranges.iter().map(|range| range.start / unit * unit..range.end.next_multiple_of(unit)).collect();
    wide.sort_by_key(|range| range.start);
    ranges::merged(wide)
}
