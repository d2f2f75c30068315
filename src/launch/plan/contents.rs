//! What a buffer starts with, or must end with.

use serde::{Deserialize, Serialize};

use super::Buffer;
use crate::launch::{BlobId, Element};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Contents {
    Pattern(Pattern),
    /// The elements are stored, little-endian and with no header.
    Blob(BlobId),
    /// The elements start `skip` bytes into the first of these, and run on through the others.
    Chunks {
        chunks: Vec<BlobId>,
        skip: u64,
    },
}

/// A rule for the elements. Each depends only on its index and the buffer's seed, so any part can be made alone, on any
/// thread, and comes out the same.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Pattern {
    /// These are the elements' bits, which repeat.
    Values(Vec<u64>),
    Uniform {
        low: f64,
        high: f64,
    },
    Normal {
        mean: f64,
        deviation: f64,
    },
    /// `high` is not included.
    Integers {
        low: i64,
        high: i64,
    },
    Sequence {
        start: f64,
        step: f64,
    },
    Permutation,
}

/// SplitMix64's scrambler.
#[inline]
fn mix(x: u64) -> u64 {
    let x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ x >> 31
}

/// From 0 up to 1.
#[inline]
fn unit(bits: u64) -> f64 {
    (bits >> 11) as i64 as f64 / (1u64 << 53) as f64
}

/// Where a shuffle of `0..len` sends `index`: a Feistel network over the next power of four, walked until it lands
/// inside.
fn shuffled(mut index: u64, len: u64, key: u64) -> u64 {
    let half = len.next_power_of_two().ilog2().div_ceil(2);
    let mask = (1 << half) - 1;
    loop {
        let (mut left, mut right) = (index >> half, index & mask);
        for round in 0..4 {
            (left, right) = (right, left ^ mix(right ^ key.wrapping_add(round << 48)) & mask);
        }
        index = left << half | right;
        if index < len {
            return index;
        }
    }
}

/// Writes `bits` of each index from `first` on.
#[inline]
fn pack(bytes: &mut [u8], element: Element, first: u64, bits: impl Fn(u64) -> u64) {
    fn sized<const N: usize>(bytes: &mut [u8], first: u64, bits: impl Fn(u64) -> u64) {
        for (slot, index) in bytes.as_chunks_mut::<N>().0.iter_mut().zip(first..) {
            slot.copy_from_slice(&bits(index).to_le_bytes()[..N]);
        }
    }
    match element.size() {
        1 => sized::<1>(bytes, first, bits),
        2 => sized::<2>(bytes, first, bits),
        4 => sized::<4>(bytes, first, bits),
        _ => sized::<8>(bytes, first, bits),
    }
}

impl Contents {
    /// Whether the values depend on the buffer's seed.
    pub fn is_random(&self) -> bool {
        use Pattern::{Integers, Normal, Permutation, Uniform};
        matches!(self, Self::Pattern(Uniform { .. } | Normal { .. } | Integers { .. } | Permutation))
    }

    /// How many elements it has of its own, if it does not just go on.
    pub fn len(&self, element: Element) -> Option<u64> {
        match self {
            Self::Pattern(Pattern::Values(values)) if values.len() > 1 => Some(values.len() as u64),
            Self::Blob(id) => Some(id.bytes / element.size() as u64),
            _ => None,
        }
    }
}

impl Pattern {
    /// Makes the part of `buffer` that starts `offset` bytes in.
    pub fn write(&self, buffer: &Buffer, offset: u64, bytes: &mut [u8]) {
        let (element, key) = (buffer.element, mix(buffer.seed));
        let first = offset / element.size() as u64;
        let random = |index: u64| mix(key.wrapping_add(index.wrapping_mul(0x9e37_79b9_7f4a_7c15)));
        let (least, most) = element.range();
        match *self {
            Self::Values(ref values) => pack(bytes, element, first, |i| values[i as usize % values.len()]),
            Self::Uniform { low, high } => {
                pack(bytes, element, first, |i| element.encode(low + (high - low) * unit(random(i))));
            }
            Self::Normal { mean, deviation } => pack(bytes, element, first, |i| {
                let radius = (-2.0 * (1.0 - unit(random(i))).ln()).sqrt();
                let angle = std::f64::consts::TAU * unit(mix(random(i)));
                element.encode((mean + deviation * radius * angle.cos()).clamp(least, most))
            }),
            Self::Integers { low, high } => pack(bytes, element, first, |i| {
                let value = low.wrapping_add(((u128::from(random(i)) * u128::from(high.abs_diff(low))) >> 64) as i64);
                if element.is_float() { element.encode(value as f64) } else { value as u64 }
            }),
            Self::Sequence { start, step } => pack(bytes, element, first, |i| element.encode(start + step * i as f64)),
            Self::Permutation => pack(bytes, element, first, |i| element.encode(shuffled(i, buffer.len, key) as f64)),
        }
    }
}
