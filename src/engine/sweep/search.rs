//! Choosing what to try next in a space that is too large to cover.
//!
//! This is Bayesian optimisation. A Gaussian process is fitted to the ranks of the costs so far. Of some hundred
//! untried combinations, the neighbours of the best ones and random ones, the search picks the one with the lowest
//! confidence bound: the one whose cost could plausibly be lowest.

use std::collections::HashSet;

use super::SweepAxis;
use super::gaussian_process::GaussianProcess;
use super::shared_ptx::{PtxState, SharedPtx};
use super::space::{Point, Space, Walk};

/// This many trials are only spread over the space, before the costs have a say.
const INITIAL_TRIALS: usize = 6;
/// The model is fitted to at most this many, half the best and half the latest, as its cost grows with the cube.
const MODELLED_TRIALS: usize = 96;
/// Each pick is made among this many random combinations, and this many neighbours of the few best trials.
const RANDOM_CHOICES: usize = 64;
const NEIGHBOUR_CHOICES: usize = 96;
const LEADERS: usize = 4;
/// How many standard deviations the lower confidence bound lies under the mean.
const EXPLORATION: f64 = 0.5;
/// The covariance falls by a factor of e over this share of the greatest distance.
const LENGTH_SCALE: f64 = 0.8;
/// The standard deviation of the logits of evenly spread ranks.
const LOGIT_DEVIATION: f64 = 1.8;

struct Observation {
    point: Point,
    /// What did not work costs infinitely much.
    cost: f64,
}

pub struct Search<'a> {
    space: &'a Space,
    /// For each axis whose values have an order, where each stands from 0 to 1.
    positions: Vec<Option<Vec<f64>>>,
    shared_ptx: SharedPtx<'a>,
    random: fastrand::Rng,
    asked: HashSet<Point>,
    /// These have been asked for, and their cost has not been told yet.
    pending: Vec<Point>,
    /// These are in the order told.
    observations: Vec<Observation>,
    /// It finds what is left of the space once random draws no longer do.
    rest: Walk<'a>,
}

impl<'a> Search<'a> {
    pub fn new(space: &'a Space, seed: u64) -> Self {
        Self {
            space,
            positions: space.axes.iter().map(positions).collect(),
            shared_ptx: SharedPtx::new(space),
            random: fastrand::Rng::with_seed(seed),
            asked: HashSet::new(),
            pending: Vec::new(),
            observations: Vec::new(),
            rest: space.walk(),
        }
    }

    /// The next combination to try, or `None` when none is left. Earlier ones need not have been told yet.
    /// With `is_late`, there is no time for the front end any more.
    pub fn ask(&mut self, is_late: bool) -> Option<Point> {
        let ranking = self.cheapest_first();
        let mut choices = self.choices(&ranking);
        // A trial whose PTX is still compiling would leave its core idle.
        self.prefer(&mut choices, |state| state != PtxState::Compiling);
        if is_late {
            self.prefer(&mut choices, |state| state == PtxState::Ready);
        }
        let point = match self.most_promising(choices, &ranking) {
            Some(point) => point,
            None => self.rest.find(|point| !self.asked.contains(point))?,
        };
        self.shared_ptx.note_asked(&point);
        self.asked.insert(point.clone());
        self.pending.push(point.clone());
        Some(point)
    }

    /// Only the order of costs matters. A combination that did not work has none.
    pub fn tell(&mut self, point: Point, cost: Option<f64>) {
        self.shared_ptx.note_told(&point);
        self.pending.retain(|other| *other != point);
        self.observations.push(Observation { point, cost: cost.unwrap_or(f64::INFINITY) });
    }

    /// Untried combinations: random ones, and neighbours of the best.
    fn choices(&mut self, ranking: &[usize]) -> Vec<Point> {
        let mut drawn: Vec<_> = (0..RANDOM_CHOICES).filter_map(|_| self.space.draw(&mut self.random)).collect();
        if self.asked.len() >= INITIAL_TRIALS {
            for &leader in ranking.iter().take(LEADERS).cycle().take(NEIGHBOUR_CHOICES) {
                drawn.extend(self.neighbour(self.observations[leader].point.clone()));
            }
        }
        let choices = drawn.into_iter().map(|point| self.shared_ptx.as_first_trial(point));
        choices.filter(|point| !self.asked.contains(point)).collect()
    }

    /// Keeps the choices whose PTX is in a wanted state, if there are any.
    fn prefer(&self, choices: &mut Vec<Point>, is_wanted: fn(PtxState) -> bool) {
        let is_preferred = |point: &Point| is_wanted(self.shared_ptx.state(point));
        if choices.iter().any(is_preferred) {
            choices.retain(is_preferred);
        }
    }

    /// The indices of the observations, from the lowest cost.
    fn cheapest_first(&self) -> Vec<usize> {
        let mut ranking: Vec<_> = (0..self.observations.len()).collect();
        ranking.sort_by(|&a, &b| self.observations[a].cost.total_cmp(&self.observations[b].cost));
        ranking
    }

    /// `point` with one value changed, or one time in three with more. There is none if `require` forbids that.
    fn neighbour(&mut self, mut point: Point) -> Option<Point> {
        loop {
            let axis = self.random.usize(..point.len());
            let count = self.space.axes[axis].values.len();
            let stride = if self.random.bool() { 1 } else { self.random.usize(..count) };
            let forward = if self.random.bool() { stride } else { count - stride };
            point[axis] = (point[axis] + forward) % count;
            if self.random.u8(..3) > 0 {
                return self.space.allows(&point).then_some(point);
            }
        }
    }

    /// The choice with the lowest confidence bound.
    fn most_promising(&self, choices: Vec<Point>, ranking: &[usize]) -> Option<Point> {
        let modelled = self.modelled(ranking);
        let mut model = GaussianProcess::default();
        let mut observed: Vec<&Point> = Vec::new();
        for Observation { point, cost } in &modelled {
            let score = (self.asked.len() >= INITIAL_TRIALS).then(|| rank_score(*cost, &modelled));
            model.observe(self.covariances(&observed, point), score);
            observed.push(point);
        }
        // Without these, all picks that are made before an answer comes would crowd into one spot.
        for point in &self.pending {
            model.observe(self.covariances(&observed, point), None);
            observed.push(point);
        }
        let bounds = choices.into_iter().map(|point| {
            let prediction = model.predict(self.covariances(&observed, &point));
            (prediction.lower_confidence_bound(EXPLORATION), point)
        });
        bounds.min_by(|(a, _), (b, _)| a.total_cmp(b)).map(|(_, point)| point)
    }

    /// The best and the latest observations, from the lowest cost.
    fn modelled(&self, ranking: &[usize]) -> Vec<&Observation> {
        let mut modelled = Vec::new();
        for (rank, &index) in ranking.iter().enumerate() {
            let is_recent = index + MODELLED_TRIALS / 2 >= ranking.len();
            if rank < MODELLED_TRIALS / 2 || is_recent {
                modelled.push(&self.observations[index]);
            }
        }
        modelled
    }

    fn covariances(&self, observed: &[&Point], point: &Point) -> Vec<f64> {
        observed.iter().map(|other| self.covariance(other, point)).collect()
    }

    /// An exponential covariance, over a distance to which each axis adds up to 1.
    fn covariance(&self, a: &Point, b: &Point) -> f64 {
        let mut distance = 0.0;
        for ((&a, &b), positions) in a.iter().zip(b).zip(&self.positions) {
            distance += match positions {
                _ if a == b => 0.0,
                // Even the next number can give quite another kernel.
                Some(positions) => 0.2 + 0.8 * (positions[a] - positions[b]).abs(),
                None => 1.0,
            };
        }
        let length_scale = LENGTH_SCALE * a.len() as f64;
        (-distance / length_scale).exp()
    }
}

/// Where each value of an axis stands among them from 0 to 1, if all are numbers.
fn positions(axis: &SweepAxis) -> Option<Vec<f64>> {
    let mut numbers = Vec::new();
    for value in &axis.values {
        numbers.push(match value {
            Some(value) => value.as_int()?,
            // An unset number is mostly a limit that is lifted.
            None => i64::MAX,
        });
    }
    let mut sorted = numbers.clone();
    sorted.sort_unstable();
    let last = (numbers.len() - 1).max(1) as f64;
    Some(numbers.iter().map(|number| sorted.partition_point(|other| other < number) as f64 / last).collect())
}

/// The logit of the rank of `cost` among `sorted`, scaled to a variance of about 1. Ranks keep a few very slow
/// variants from flattening the rest.
fn rank_score(cost: f64, sorted: &[&Observation]) -> f64 {
    let below = sorted.partition_point(|other| other.cost < cost);
    let up_to = sorted.partition_point(|other| other.cost <= cost);
    let quantile = (below + up_to) as f64 / (2 * sorted.len()) as f64;
    (quantile / (1.0 - quantile)).ln() / LOGIT_DEVIATION
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::*;
    use crate::engine::sweep::space::tests::space;

    const SEEDS: u64 = 20;
    const NEAR: f64 = 1.02;

    /// The mean number of trials until one is within 2% of the best, for this search and for random search.
    /// `ahead` trials are asked for before the first is told, as when several compile at a time.
    fn trials_needed(measured: &str, ahead: usize) -> (f64, f64) {
        let (axes, rows): (Vec<_>, Vec<_>) = measured.lines().skip(1).partition(|line| line.contains('='));
        let times: Vec<Option<f64>> =
            rows.iter().flat_map(|row| row.split(' ')).map(|time| time.parse().ok()).collect();
        let space = space(&axes, &[]).unwrap();
        let goal = times.iter().flatten().copied().fold(f64::MAX, f64::min) * NEAR;
        let trials = |seed| {
            let (mut search, mut waiting) = (Search::new(&space, seed), VecDeque::new());
            let is_near = |_: &usize| {
                waiting.extend((waiting.len()..ahead).filter_map(|_| search.ask(false)));
                let point = waiting.pop_front().unwrap();
                let time = times[point.iter().zip(&space.axes).fold(0, |at, (i, d)| at * d.values.len() + i)];
                search.tell(point, time);
                time.is_some_and(|time| time <= goal)
            };
            (1..).find(is_near).unwrap() as f64
        };
        let near = times.iter().flatten().filter(|&&time| time <= goal).count();
        ((0..SEEDS).map(trials).sum::<f64>() / SEEDS as f64, (times.len() + 1) as f64 / (near + 1) as f64)
    }

    fn assert_gains(ahead: usize, gain: f64) {
        for (name, measured) in [
            ("sgemm", include_str!("../../../tests/spaces/sgemm.txt")),
            ("sgemm-wider", include_str!("../../../tests/spaces/sgemm-wider.txt")),
            ("blur", include_str!("../../../tests/spaces/blur.txt")),
        ] {
            let (ours, random) = trials_needed(measured, ahead);
            println!("{name}, {ahead} ahead: {ours:.0} trials, where random search takes {random:.0}");
            assert!(ours * gain < random);
        }
    }

    #[test]
    fn measured_spaces_take_far_fewer_trials_than_random_search() {
        assert_gains(4, 2.0);
    }

    #[test]
    fn and_still_fewer_on_sixteen_cores() {
        assert_gains(18, 1.5);
    }

    #[test]
    fn a_small_space_is_covered_once_and_then_ends() {
        let space = space(&["define.A=1..9", "define.B=x,y,z"], &["A != 4"]).unwrap();
        let mut search = Search::new(&space, 3);
        let mut asked = HashSet::new();
        while let Some(point) = search.ask(false) {
            assert!(space.allows(&point) && asked.insert(point.clone()));
            search.tell(point, None);
        }
        assert_eq!(asked.len(), 24);
    }
}
