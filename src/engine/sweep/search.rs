//! Choosing what to try next in a space that is too large to cover.
//!
//! A Gaussian process is fitted to the costs so far, and of some hundred untried combinations (the neighbours of
//! the best ones, and random ones) it picks the one whose cost could plausibly be lowest.

use std::collections::HashSet;

use super::space::{Point, Space, Walk};
use crate::options::Value;

/// Trials that are drawn at random before the model has a say.
const OPENING: usize = 6;
/// The model's cost grows with the cube of this. Half are the best trials, and half the latest.
const REMEMBERED: usize = 96;
const LEADERS: usize = 4;
const NEIGHBOURS: usize = 96;
const STRANGERS: usize = 64;
/// How many standard deviations of doubt count in a combination's favour.
const OPTIMISM: f64 = 1.0;
/// The distance, as a share of the greatest, over which costs lose most of their likeness.
const REACH: f64 = 0.8;
const NOISE: f64 = 0.01;

pub struct Search<'a> {
    space: &'a Space,
    /// For each dimension, where each value stands from 0 to 1, if the values have an order.
    scales: Vec<Option<Vec<f64>>>,
    random: fastrand::Rng,
    asked: HashSet<Point>,
    pending: Vec<Point>,
    /// In the order told. What did not work costs infinitely much.
    trials: Vec<(Point, f64)>,
    rest: Walk<'a>,
}

impl<'a> Search<'a> {
    pub fn new(space: &'a Space, seed: u64) -> Self {
        let scale = |values: &[Option<Value>]| {
            // An unset number is mostly a limit that is lifted.
            let number = |value: &Option<Value>| value.as_ref().map_or(Some(i64::MAX), Value::as_int);
            let numbers: Vec<_> = values.iter().map(number).collect::<Option<_>>()?;
            let mut sorted = numbers.clone();
            sorted.sort_unstable();
            let last = (numbers.len() - 1).max(1) as f64;
            Some(numbers.iter().map(|number| sorted.partition_point(|n| n < number) as f64 / last).collect())
        };
        Self {
            space,
            scales: space.dimensions.iter().map(|dimension| scale(&dimension.values)).collect(),
            random: fastrand::Rng::with_seed(seed),
            asked: HashSet::new(),
            pending: Vec::new(),
            trials: Vec::new(),
            rest: space.walk(),
        }
    }

    /// The next combination to try, or `None` when none is left. Earlier ones need not have been told yet.
    pub fn ask(&mut self) -> Option<Point> {
        let mut ranked: Vec<_> = (0..self.trials.len()).collect();
        ranked.sort_by(|&a, &b| self.trials[a].1.total_cmp(&self.trials[b].1));
        let is_opening = self.asked.len() < OPENING || self.trials.is_empty();
        let mut choices: Vec<_> = (0..STRANGERS).filter_map(|_| self.space.draw(&mut self.random)).collect();
        if !is_opening {
            for leader in ranked.iter().take(LEADERS).cycle().take(NEIGHBOURS) {
                choices.extend(self.neighbour(*leader));
            }
        }
        choices.retain(|point| !self.asked.contains(point));
        let chosen = if is_opening { choices.into_iter().next() } else { self.most_promising(choices, &ranked) };
        let point = chosen.or_else(|| self.rest.find(|point| !self.asked.contains(point)))?;
        self.asked.insert(point.clone());
        self.pending.push(point.clone());
        Some(point)
    }

    /// Only the order of costs matters.
    pub fn tell(&mut self, point: Point, cost: Option<f64>) {
        self.pending.retain(|other| *other != point);
        self.trials.push((point, cost.unwrap_or(f64::INFINITY)));
    }

    /// A trial's combination with one value changed, or now and then more.
    fn neighbour(&mut self, trial: usize) -> Option<Point> {
        let mut point = self.trials[trial].0.clone();
        loop {
            let index = self.random.usize(..point.len());
            let count = self.space.dimensions[index].values.len();
            let stride = if self.random.bool() { 1 } else { self.random.usize(..count) };
            point[index] = (point[index] + if self.random.bool() { stride } else { count - stride }) % count;
            if self.random.u8(..3) > 0 {
                return self.space.allows(&point).then_some(point);
            }
        }
    }

    fn most_promising(&self, choices: Vec<Point>, ranked: &[usize]) -> Option<Point> {
        let mut model = Model::default();
        let mut known: Vec<&Point> = Vec::new();
        let likeness = |known: &[&Point], point: &Point| known.iter().map(|k| self.likeness(k, point)).collect();
        let is_recent = |trial: usize| trial + REMEMBERED / 2 >= ranked.len();
        let remembered = ranked.iter().enumerate().filter(|&(rank, &trial)| rank < REMEMBERED / 2 || is_recent(trial));
        let remembered: Vec<_> = remembered.map(|(_, &trial)| &self.trials[trial]).collect();
        for (point, cost) in &remembered {
            // Ranks keep a few very slow variants from flattening the rest. Their logits have a variance of about 1.
            let below = remembered.partition_point(|other| other.1 < *cost);
            let up_to = remembered.partition_point(|other| other.1 <= *cost);
            let share = (below + up_to) as f64 / (2 * remembered.len()) as f64;
            model.learn(likeness(&known, point), Some((share / (1.0 - share)).ln() / 1.8));
            known.push(point);
        }
        for point in &self.pending {
            model.learn(likeness(&known, point), None);
            known.push(point);
        }
        let hopes = choices.into_iter().map(|point| (model.hope(likeness(&known, &point)), point));
        hopes.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, point)| point)
    }

    fn likeness(&self, a: &Point, b: &Point) -> f64 {
        let apart = |((a, b), scale): ((&usize, &usize), &Option<Vec<f64>>)| match scale {
            _ if a == b => 0.0,
            Some(scale) => 0.2 + 0.8 * (scale[*a] - scale[*b]).abs(),
            None => 1.0,
        };
        (-a.iter().zip(b).zip(&self.scales).map(apart).sum::<f64>() / (REACH * a.len() as f64)).exp()
    }
}

/// A Gaussian process as the Cholesky factor of its covariance, which grows by a row for each observation.
#[derive(Default)]
struct Model {
    factor: Vec<Vec<f64>>,
    /// How far each observation was from what the earlier ones foretold, in standard deviations.
    surprises: Vec<f64>,
}

impl Model {
    /// Mean and variance at a point with this likeness to each observation, which is turned into a row of the factor.
    fn predict(&self, likeness: &mut [f64]) -> (f64, f64) {
        for (index, row) in self.factor.iter().enumerate() {
            likeness[index] = (likeness[index] - dot(&row[..index], likeness)) / row[index];
        }
        (dot(likeness, &self.surprises), (1.0 - dot(likeness, likeness)).max(0.0))
    }

    /// A trial that is still running has no cost yet, but already takes the doubt out of its surroundings.
    fn learn(&mut self, mut likeness: Vec<f64>, cost: Option<f64>) {
        let (mean, variance) = self.predict(&mut likeness);
        let deviation = (variance + NOISE).sqrt();
        self.surprises.push(cost.map_or(0.0, |cost| (cost - mean) / deviation));
        likeness.push(deviation);
        self.factor.push(likeness);
    }

    fn hope(&self, mut likeness: Vec<f64>) -> f64 {
        let (mean, variance) = self.predict(&mut likeness);
        mean - OPTIMISM * variance.sqrt()
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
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
                waiting.extend((waiting.len()..ahead).filter_map(|_| search.ask()));
                let point = waiting.pop_front().unwrap();
                let time = times[point.iter().zip(&space.dimensions).fold(0, |at, (i, d)| at * d.values.len() + i)];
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
        while let Some(point) = search.ask() {
            assert!(space.allows(&point) && asked.insert(point.clone()));
            search.tell(point, None);
        }
        assert_eq!(asked.len(), 24);
    }
}
