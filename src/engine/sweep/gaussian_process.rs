//! Gaussian process regression, with a prior of mean 0 and variance 1, that takes one observation at a time.

/// The variance of an observation's noise.
const NOISE_VARIANCE: f64 = 0.01;

/// A point is given to it as its covariance with each observation so far, in their order.
#[derive(Default)]
pub struct GaussianProcess {
    /// The rows of the lower Cholesky factor of the observations' covariance matrix.
    cholesky: Vec<Vec<f64>>,
    /// How far each observation was from what the earlier ones predicted, in standard deviations.
    innovations: Vec<f64>,
}

pub struct Prediction {
    pub mean: f64,
    pub variance: f64,
}

impl GaussianProcess {
    pub fn predict(&self, covariances: Vec<f64>) -> Prediction {
        self.posterior(&self.forward_substitution(covariances))
    }

    /// Adds an observation. One whose `value` is not known yet counts as predicted: it leaves the mean as it is, and
    /// lowers the variance around it.
    pub fn observe(&mut self, covariances: Vec<f64>, value: Option<f64>) {
        let mut row = self.forward_substitution(covariances);
        let Prediction { mean, variance } = self.posterior(&row);
        let deviation = (variance + NOISE_VARIANCE).sqrt();
        self.innovations.push((value.unwrap_or(mean) - mean) / deviation);
        row.push(deviation);
        self.cholesky.push(row);
    }

    /// Solves `L x = b` for the Cholesky factor `L`, in place.
    fn forward_substitution(&self, mut b: Vec<f64>) -> Vec<f64> {
        for (index, row) in self.cholesky.iter().enumerate() {
            b[index] = (b[index] - dot(&row[..index], &b)) / row[index];
        }
        b
    }

    fn posterior(&self, solved: &[f64]) -> Prediction {
        Prediction { mean: dot(solved, &self.innovations), variance: (1.0 - dot(solved, solved)).max(0.0) }
    }
}

impl Prediction {
    /// The mean less this many standard deviations.
    pub fn lower_confidence_bound(&self, deviations: f64) -> f64 {
        self.mean - deviations * self.variance.sqrt()
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pending_observation_lowers_the_variance_and_leaves_the_mean() {
        let mut process = GaussianProcess::default();
        process.observe(vec![], Some(2.02));
        let before = process.predict(vec![0.5]);
        assert!((before.mean - 1.0).abs() < 1e-12 && (before.variance - (1.0 - 0.25 / 1.01)).abs() < 1e-12);
        process.observe(vec![0.5], None);
        let after = process.predict(vec![0.5, 1.0]);
        assert!(after.mean == before.mean && after.variance < NOISE_VARIANCE);
    }
}
