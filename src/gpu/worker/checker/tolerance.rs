//! How far an element of an output may lie from its reference.
//!
//! A sum that cancels to almost nothing has the error of its larger fellows, and must not be held to digits that it
//! never had. Such sums show in a histogram of the values' sizes, as a tail under the bulk of their population in which
//! each binade holds half as many as the one above. Only values in such a tail borrow a scale. A mask has no tail, and a
//! population of smaller values is too numerous to be one.

use super::kernels::BINADES;
use crate::gpu::worker::driver::{Gpu, Memory, Result};
use crate::launch::Element;
use crate::launch::plan::Buffer;

/// A binade with fewer values says nothing of how they are spread.
const FEWEST_IN_BULK: f64 = 8.0;
/// A bulk holds at least this share of the values that lie from it down to [`DEEPEST_RESIDUE`].
const LEAST_SHARE_OF_BULK: f64 = 1.0 / 8.0;
/// The tail of a normal distribution is up to three times as dense as its fullest binade.
const DENSEST_TAIL: f64 = 4.0;
/// A tail ends where a binade is expected to hold this many values.
const END_OF_TAIL: f64 = 1e-3;

/// Terms such as GELU's `1 + erf(x)` leave a residue: a thin, unbroken run of values down to their rounding error,
/// which is this share of what a sum's error may be.
const RESIDUE_SCALE: f64 = 1.0 / 256.0;
/// A residue reaches this many binades under its bulk.
const DEEPEST_RESIDUE: usize = 32;
/// Where a binade holds this many times as many values as one above it, another population begins.
const SEPARATING_RISE: f64 = 8.0;

/// An element passes if it is within `abs + rel × (|reference| + scale)`, or within `ulp` steps.
#[derive(Clone, Copy)]
pub struct Allowance<'a> {
    pub abs: f64,
    pub rel: f64,
    pub ulp: u64,
    pub scales: Option<&'a Scales>,
}

impl<'a> Allowance<'a> {
    pub fn of(buffer: &Buffer, scales: Option<&'a Scales>) -> Self {
        let (tolerance, element) = (buffer.tolerance, buffer.element);
        let rel = buffer.relative_tolerance();
        let default_abs = if rel > 0.0 { underflow(element, rel) } else { 0.0 };
        Self { abs: tolerance.abs.unwrap_or(default_abs), rel, ulp: tolerance.ulp.unwrap_or(0), scales }
    }

    /// All that is allowed for the reference value `want`, beside the share `rel` of its own size.
    pub fn abs_at(&self, want: f64) -> f64 {
        self.abs + self.rel * self.scales.map_or(0.0, |scales| scales.by_binade[binade(want)])
    }
}

/// The error that is allowed among subnormal values. `ftz` flushes those of `f32`, and the rest have evenly spaced steps.
fn underflow(element: Element, rel: f64) -> f64 {
    match element {
        Element::F32 | Element::Bf16 => f32::MIN_POSITIVE.into(),
        _ => element.fraction_bits().map_or(0.0, |bits| rel * element.decode(1 << bits)),
    }
}

/// The scale that the values of each binade borrow.
pub struct Scales {
    by_binade: Vec<f64>,
    pub on_gpu: Memory,
}

impl Scales {
    /// `counts` has how many of the reference's values lie in each binade.
    pub fn new(gpu: &Gpu, counts: &[u64]) -> Result<Self> {
        let by_binade = scales_of(counts);
        let bytes: Vec<_> = by_binade.iter().flat_map(|scale| scale.to_le_bytes()).collect();
        let on_gpu = Memory::allocate(gpu, bytes.len() as u64)?;
        gpu.upload(on_gpu.address(), &bytes)?;
        Ok(Self { by_binade, on_gpu })
    }
}

/// Zero lies in the first, and infinities and NaNs in the last.
pub fn binade(value: f64) -> usize {
    (value.to_bits() >> 52) as usize % BINADES
}

fn scales_of(counts: &[u64]) -> Vec<f64> {
    let mut counts: Vec<_> = counts.iter().map(|&count| count as f64).collect();
    counts[0] = 0.0;
    counts[BINADES - 1] = 0.0;

    let mut scales = vec![0.0; BINADES];
    // A higher bulk comes later, and has the larger scale.
    for bulk in (3..BINADES - 1).filter(|&binade| is_bulk(&counts, binade)) {
        let scale = f64::from_bits((bulk as u64) << 52);
        for lesser in &mut scales[end_of_residue(&counts, bulk)..] {
            *lesser = f64::max(*lesser, RESIDUE_SCALE * scale);
        }
        scales[end_of_tail(&counts, bulk)..].fill(scale);
    }
    // A zero may be a small value that was clamped, as by a ReLU.
    if let Some(smallest) = counts.iter().position(|&count| count > 0.0) {
        scales[0] = scales[smallest];
    }
    scales
}

/// Whether a binade is the fullest of a population that is spread all the way down, as sums of both signs are.
fn is_bulk(counts: &[f64], binade: usize) -> bool {
    let count = counts[binade];
    let well_above: f64 = counts.iter().skip(binade + 2).take(3).sum();
    let is_peak = count >= FEWEST_IN_BULK && count >= counts[binade + 1] && count >= well_above;
    let is_spread = counts[binade - 1] >= count / 8.0 && counts[binade - 2] >= count / 16.0;
    let beneath: f64 = counts[binade.saturating_sub(DEEPEST_RESIDUE)..=binade].iter().sum();
    is_peak && is_spread && count >= LEAST_SHARE_OF_BULK * beneath
}

/// The lowest binade down to which the values are few enough to be the sums of `bulk` that cancelled.
fn end_of_tail(counts: &[f64], bulk: usize) -> usize {
    let mut expected = counts[bulk];
    for binade in (1..bulk).rev() {
        expected /= 2.0;
        if expected < END_OF_TAIL || counts[binade] > most_by_chance(DENSEST_TAIL * expected) {
            return binade + 1;
        }
    }
    1
}

/// The lowest binade that is joined to `bulk` with no gap, and no population of its own between.
fn end_of_residue(counts: &[f64], bulk: usize) -> usize {
    let deepest = bulk.saturating_sub(DEEPEST_RESIDUE).max(1);
    let mut thinnest = counts[bulk];
    for binade in (deepest..bulk).rev() {
        if counts[binade] == 0.0 || counts[binade] > SEPARATING_RISE * thinnest {
            return binade + 1;
        }
        thinnest = thinnest.min(counts[binade]);
    }
    deepest
}

/// A count of chance events with this mean seldom exceeds this.
fn most_by_chance(mean: f64) -> f64 {
    mean + 3.0 * mean.sqrt() + 1.0
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    fn normal(random: &mut Rng) -> f64 {
        (0..12).map(|_| random.f64()).sum::<f64>() - 6.0
    }

    /// Each value with its scale, for several seeds and lengths.
    fn scaled(value: impl Fn(usize, &mut Rng) -> f64) -> Vec<(f64, f64)> {
        let mut all = Vec::new();
        for (seed, len) in [(1, 1 << 10), (2, 1 << 12), (3, 1 << 14), (4, 1 << 17)] {
            let mut random = Rng::with_seed(seed);
            let values: Vec<_> = (0..len).map(|index| value(index, &mut random)).collect();
            let mut counts = vec![0; BINADES];
            for &value in &values {
                counts[binade(value)] += 1;
            }
            let scales = scales_of(&counts);
            all.extend(values.iter().map(|&value| (value, scales[binade(value)])));
        }
        all
    }

    #[test]
    fn sums_that_cancel_have_the_scale_of_their_fellows() {
        for (value, scale) in scaled(|_, random| 100.0 * normal(random)) {
            assert!((30.0..=200.0).contains(&scale), "{value} has {scale}");
        }
        for (value, scale) in scaled(|_, random| normal(random).max(0.0)) {
            assert!((0.3..=2.0).contains(&scale), "{value} has {scale}");
        }
    }

    #[test]
    fn a_mask_lends_nothing_whatever_its_size_and_share() {
        for mask in [-1e30, f32::MAX.into(), -65504.0, -1e4, -100.0, f64::NEG_INFINITY] {
            for every in [2, 4, 100, 1 << 20] {
                let masked = |index, random: &mut Rng| normal(random) + if index % every == 0 { 0.0 } else { mask };
                for (value, scale) in scaled(masked) {
                    assert!(value.abs() > 10.0 || scale <= 2.0, "{value} has {scale} beside {mask}");
                }
            }
        }
        assert!(scaled(|index, _| [0.0, -1e30][index % 2]).iter().all(|&(_, scale)| scale == 0.0));
    }

    #[test]
    fn large_values_lend_nothing_to_a_population_of_small_ones() {
        for small in [1e-4, 1e-7, 1e-12, 1e-30] {
            let mixed = |index, random: &mut Rng| normal(random) * if index % 4 == 0 { small } else { 1.0 };
            for (value, scale) in scaled(mixed) {
                assert!(value.abs() > small || scale <= 2.0 * small, "{value} has {scale}");
            }
        }
    }

    #[test]
    fn values_over_many_orders_of_magnitude_are_held_to_their_own_size() {
        let spread = scaled(|_, random| 10f64.powf(40.0 * random.f64() - 20.0));
        let loosened = spread.iter().filter(|&&(value, scale)| scale > 16.0 * value).count();
        assert_eq!(loosened, 0);
    }

    #[test]
    fn the_residue_of_an_activation_may_have_the_rounding_error_of_its_terms() {
        let gelu = |x: f32| 0.5 * x * (1.0 + (0.797_885 * (x + 0.044_715 * x * x * x)).tanh());
        let values = scaled(|_, random| gelu(10.0 * normal(random) as f32).into());
        for &(value, scale) in &values[values.len() - (1 << 17)..] {
            assert!(Element::F32.default_tolerance() * scale > 3e-7, "{value} has {scale}");
        }
    }
}
