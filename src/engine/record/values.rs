//! What an output's recorded values say of how closely it must be compared.

use crate::launch::Element;

/// A tolerance is this share of a typical step, but no less than so many units in the last place.
const SHARE_OF_STEP: f64 = 0.1;
const FEWEST_ULPS: f64 = 8.0;
/// The steps of so many elements are looked at.
const SAMPLED_STEPS: usize = 4096;

/// It is fed the elements of an output of `f32` or `f64`, as a replay starts and ends with them.
pub struct Survey {
    element: Element,
    has_subnormals: bool,
    has_tiny_normals: bool,
    steps: Vec<f64>,
}

impl Survey {
    /// The narrower floats have too few digits for either finding to mean anything.
    pub fn of(element: Element) -> Option<Self> {
        let survey = Self { element, has_subnormals: false, has_tiny_normals: false, steps: vec![] };
        matches!(element, Element::F32 | Element::F64).then_some(survey)
    }

    pub fn add(&mut self, start: &[u8], after: &[u8]) {
        let element = self.element;
        let least_normal = if element == Element::F32 { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE };
        let tiny = least_normal * 1e8..least_normal * 1e24;
        for (start, after) in element.unpack(start).zip(element.unpack(after)) {
            let value = element.decode(after);
            self.has_subnormals |= value != 0.0 && value.abs() < least_normal;
            self.has_tiny_normals |= tiny.contains(&value.abs());
            if start != after && self.steps.len() < SAMPLED_STEPS {
                self.steps.push((element.decode(start) / value - 1.0).abs());
            }
        }
    }

    /// Small integers read as subnormal floats, which all pass for each other. Floats that underflow have tiny fellows.
    pub fn has_integers(&self) -> bool {
        self.has_subnormals && !self.has_tiny_normals
    }

    /// A relative tolerance that tells the launch's change from another of its size, as in an optimiser's step.
    pub fn tolerance_for_step(mut self) -> Option<f64> {
        self.steps.sort_by(f64::total_cmp);
        let typical = self.steps.get(self.steps.len() / 2)?;
        let finest = FEWEST_ULPS / 2f64.powi(self.element.fraction_bits()? as i32);
        let rel = SHARE_OF_STEP * typical;
        if rel >= self.element.default_tolerance() || rel.is_nan() {
            return None;
        }
        // Messages quote it, so it keeps two digits.
        format!("{:.1e}", rel.max(finest)).parse().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn survey(start: &[f32], after: &[f32]) -> Survey {
        let bytes = |values: &[f32]| Vec::from_iter(values.iter().flat_map(|value| value.to_le_bytes()));
        let mut survey = Survey::of(Element::F32).unwrap();
        survey.add(&bytes(start), &bytes(after));
        survey
    }

    #[test]
    fn integers_are_told_from_underflow() {
        assert!(survey(&[0.0; 2], &[1.5, f32::from_bits(7)]).has_integers());
        assert!(!survey(&[0.0; 3], &[1.5, 1e-22, 1e-42]).has_integers());
    }

    #[test]
    fn only_a_small_step_tightens_the_tolerance() {
        assert_eq!(survey(&[1.0, 2.0], &[1.0001, 2.0002]).tolerance_for_step(), Some(1e-5));
        assert_eq!(survey(&[1.0, 0.0], &[1.5, 2.0]).tolerance_for_step(), None);
    }
}
