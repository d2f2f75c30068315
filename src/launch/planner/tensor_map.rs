//! Works out a TMA descriptor. The driver answers every broken rule with "invalid value", so the rules are checked
//! here, and the limits that follow the tile in the plan's obstacles.

use super::Planner;
use crate::launch::description::{self, Argument};
use crate::launch::plan::{BufferOffset, TensorMap};
use crate::support::diagnostic::Result;

const MOST_DIMENSIONS: usize = 5;

impl Planner<'_> {
    /// The start of the data that the map describes, and the map.
    pub(super) fn tensor_map(
        &mut self,
        argument: &Argument,
        given: &description::TensorMap,
    ) -> Result<(BufferOffset, TensorMap)> {
        let launch = self.launch;
        let refuse = |why: &str| launch.error(argument.line, format!("the tensor map `{}` {why}", argument.name));
        let shape = self.counts(&given.shape)?;
        let tile = self.counts(&given.tile)?;
        let strides = if given.strides.is_empty() { dense_strides(&shape) } else { self.counts(&given.strides)? };
        if shape.len() > MOST_DIMENSIONS || tile.len() != shape.len() || strides.len() + 1 != shape.len() {
            return Err(refuse("takes up to 5 sizes in `shape`, as many in `box`, and one fewer in `strides`"));
        }

        let span = elements_spanned(&shape, &strides);
        let target = self.pointer_target(argument, &given.data, Some(span))?;
        let buffer = &self.buffers[target.buffer];
        let size = buffer.element.size() as u64;
        let available = buffer.len - target.bytes / size;
        if span > available {
            return Err(refuse(&format!("spans {span} elements, and `{}` has {available} for it", buffer.name)));
        }

        let map = TensorMap {
            shape,
            stride_bytes: strides.iter().map(|stride| stride.saturating_mul(size)).collect(),
            tile,
            swizzle_bytes: self.count_or(&given.swizzle, 0)?,
            promotion_bytes: self.count_or(&given.l2_promotion, 0)?,
            nan_outside: given.nan_outside,
        };
        if ![0, 32, 64, 128].contains(&map.swizzle_bytes) {
            return Err(refuse("takes a `swizzle` of 0, 32, 64 or 128 bytes"));
        }
        if ![0, 64, 128, 256].contains(&map.promotion_bytes) {
            return Err(refuse("takes an `l2_promotion` of 0, 64, 128 or 256 bytes"));
        }
        if map.nan_outside && !(buffer.element.is_float() && size > 1) {
            return Err(refuse("can give NaN outside only for f16, bf16, f32 and f64"));
        }
        Ok((target, map))
    }
}

fn dense_strides(shape: &[u64]) -> Vec<u64> {
    (1..shape.len()).map(|axis| shape[..axis].iter().copied().fold(1, u64::saturating_mul)).collect()
}

/// The count runs from the tensor's first element to its last, with the padding between its rows.
fn elements_spanned(shape: &[u64], strides: &[u64]) -> u64 {
    let mut span: u64 = 1;
    for (size, stride) in shape.iter().zip([1].iter().chain(strides)) {
        span = span.saturating_add(size.saturating_sub(1).saturating_mul(*stride));
    }
    span
}
