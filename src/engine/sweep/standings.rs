//! Ranking a sweep's variants, and summing them up by axis.

use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};

use super::record::{Row, Sweep};
use crate::bench::stats;
use crate::options::{PARAM, Value};

/// The variants that share one value of an axis.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spread {
    pub best: f64,
    pub median: f64,
}

impl Sweep {
    pub fn row(&self, name: &str) -> Option<&Row> {
        self.variants.iter().find(|row| row.name() == name)
    }

    pub fn winner(&self) -> Option<&Row> {
        self.row(self.best.as_deref()?)
    }

    /// The value in effect for `row` on an axis.
    pub fn value(&self, row: &Row, axis: usize) -> Option<Value> {
        let key = &self.axes[axis].key;
        let set = row.settings.get(key).or(self.base.get(key)).cloned();
        set.or_else(|| Some(row.settings.implied(key)?.1)).or_else(|| self.base.value(key))
    }

    /// What the charts show: the time, or where nothing was run the registers.
    pub fn measure(&self, row: &Row) -> Option<f64> {
        let registers = || Some(row.kernel.as_ref()?.registers.into());
        if self.timing.is_some() { row.time() } else { registers() }.filter(|_| row.ranked)
    }

    /// For each value of an axis, how the variants with that value did.
    pub fn by_value(&self, axis: usize) -> Vec<Option<Spread>> {
        let mut groups = vec![Vec::new(); self.axes[axis].values.len()];
        self.places([axis]).for_each(|([value], measure)| groups[value].push(measure));
        let spread = |group: &Vec<f64>| {
            Some(Spread { best: group.iter().copied().reduce(f64::min)?, median: stats::median(group)? })
        };
        groups.iter().map(spread).collect()
    }

    /// The best measure for each pair of values of two axes, by their indices.
    pub fn by_pair(&self, axes: [usize; 2]) -> HashMap<[usize; 2], f64> {
        let mut cells = HashMap::new();
        for (place, measure) in self.places(axes) {
            cells.entry(place).and_modify(|best: &mut f64| *best = best.min(measure)).or_insert(measure);
        }
        cells
    }

    /// The axes that have a choice of values, from the one whose medians differ most.
    pub fn axes_by_weight(&self) -> Vec<usize> {
        let weight = |axis: usize| {
            let medians = self.by_value(axis).into_iter().flatten().map(|spread| spread.median);
            let (low, high) = medians.fold((f64::MAX, 0.0), |(low, high), m| (m.min(low), m.max(high)));
            (high / low, axis)
        };
        let mut weights: Vec<_> = (0..self.axes.len()).filter(|&a| self.axes[a].values.len() > 1).map(weight).collect();
        weights.sort_by(|a, b| b.0.total_cmp(&a.0));
        weights.into_iter().map(|(_, axis)| axis).collect()
    }

    /// The measure of each ranked combination, with the index of its value on each of `axes`.
    fn places<const N: usize>(&self, axes: [usize; N]) -> impl Iterator<Item = ([usize; N], f64)> {
        let indices =
            axes.map(|axis| self.axes[axis].values.iter().map(Option::as_ref).zip(0..).collect::<HashMap<_, _>>());
        self.variants.iter().filter(|row| !row.is_base()).filter_map(move |row| {
            let mut place = [0; N];
            for (slot, axis) in axes.into_iter().enumerate() {
                place[slot] = *indices[slot].get(&row.settings.get(&self.axes[axis].key))?;
            }
            Some((place, self.measure(row)?))
        })
    }

    /// The keys that gave equal code with each of their values, whatever the others were: likely a misspelt macro.
    pub(super) fn idle_keys(&self) -> Vec<&str> {
        let is_idle = |key: &&str| {
            let (mut codes, mut pairs) = (HashMap::new(), 0);
            for row in self.variants.iter().filter(|row| !row.is_base()) {
                let others: Vec<_> = row.settings.iter().filter(|(other, _)| other != key).collect();
                let code = row.kernel.as_ref().map(|kernel| &kernel.code_hash);
                match codes.insert(others, code) {
                    Some(earlier) if earlier != code => return false,
                    earlier => pairs += usize::from(earlier.flatten().is_some()),
                }
            }
            pairs > 0
        };
        let keys = self.axes.iter().map(|axis| axis.key.as_str());
        keys.filter(|key| self.seed.is_none() && !key.starts_with(PARAM)).filter(is_idle).collect()
    }

    /// Puts the base first and the others from best to worst, and marks the Pareto front.
    pub(super) fn rank(&mut self) {
        let (base, best) = (&self.base, self.best.as_deref());
        self.variants.sort_by_cached_key(|row| row.settings.differing_from(base).iter().count());
        let place = |row: &Row| (!row.is_base(), Some(row.name()) != best);
        self.variants.sort_by(|a, b| place(a).cmp(&place(b)).then_with(|| a.standing(b)));
        let mut demands: Vec<_> = self.variants.iter().filter_map(Row::demands).collect();
        demands.sort_by(|a, b| a.partial_cmp(b).unwrap_or(Ordering::Equal));
        // In this order, only an earlier one can be as good in every respect.
        let mut front: Vec<[f64; 3]> = Vec::new();
        for demand in demands {
            if !front.iter().any(|other| other.iter().zip(demand).all(|(&theirs, ours)| theirs <= ours)) {
                front.push(demand);
            }
        }
        let ties: HashSet<_> = self.ties.iter().map(String::as_str).collect();
        for row in &mut self.variants {
            (row.pareto, row.tied) = (row.demands().is_some_and(|d| front.contains(&d)), ties.contains(row.name()));
        }
    }

    /// Names the best by the figures as they stand. Of equals, the first wins.
    pub(super) fn crown_cheapest(&mut self) {
        let cheapest = self.variants.iter().filter_map(Row::cost).reduce(f64::min);
        let equals = self.variants.iter().filter(|row| cheapest.is_some() && row.cost() == cheapest);
        let mut names = equals.map(|row| row.name().to_owned());
        (self.best, self.ties) = (names.next(), names.collect());
    }
}

impl Row {
    /// The better comes first.
    pub fn standing(&self, other: &Self) -> Ordering {
        let cost = |row: &Self| row.cost().or(row.time()).unwrap_or(f64::MAX);
        let class = |row: &Self| (!row.ranked, row.outcome.status);
        class(self).cmp(&class(other)).then(cost(self).total_cmp(&cost(other)))
    }
}
