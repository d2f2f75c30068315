//! TMA descriptors. The driver answers every broken rule with "invalid value", so the rules are checked here.

use serde::{Deserialize, Serialize};

use super::Planner;
use crate::launch::description::{self as launch, Argument, Element};
use crate::support::diagnostic::Result;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TensorMap {
    pub shape: Vec<u64>,
    pub stride_bytes: Vec<u64>,
    pub tile: Vec<u64>,
    pub swizzle_bytes: u64,
    pub promotion_bytes: u64,
    pub nan_outside: bool,
}

impl Planner<'_> {
    /// The map, and the place of the data that it describes.
    pub(super) fn tensor_map(
        &mut self,
        argument: &Argument,
        given: &launch::TensorMap,
    ) -> Result<((usize, u64), TensorMap)> {
        let launch = self.launch;
        let refuse = |why: &str| launch.error(argument.line, format!("the tensor map `{}` {why}", argument.name));
        let (shape, tile) = (self.counts(&given.shape)?, self.counts(&given.tile)?);
        let mut strides = self.counts(&given.strides)?;
        if strides.is_empty() {
            strides = (1..shape.len()).map(|axis| shape[..axis].iter().copied().fold(1, u64::saturating_mul)).collect();
        }
        if shape.len() > 5 || tile.len() != shape.len() || strides.len() + 1 != shape.len() {
            return Err(refuse("takes up to 5 sizes in `shape`, as many in `box`, and one fewer in `strides`"));
        }
        let steps = std::iter::once(&1).chain(&strides).zip(&shape);
        let span =
            steps.map(|(stride, size)| stride.saturating_mul(size.saturating_sub(1))).fold(1, u64::saturating_add);
        let (index, offset) = self.place(argument, &given.data, Some(span))?;
        let buffer = &self.buffers[index];
        let size = buffer.element.size() as u64;
        if span.saturating_mul(size) > buffer.bytes() - offset {
            let there = buffer.len - offset / size;
            return Err(refuse(&format!("spans {span} elements, and `{}` has {there} for it", buffer.name)));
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
        Ok(((index, offset), map))
    }
}

impl TensorMap {
    /// The hardware's limit that it exceeds. These follow the tile, so in a sweep they rule out one variant only.
    pub(super) fn obstacle(&self, element: Element, offset: u64) -> Option<String> {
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
