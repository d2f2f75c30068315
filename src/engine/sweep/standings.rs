//! Ranking a sweep's variants, and summing them up by axis.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};

use super::record::{Row, Sweep};
use crate::bench::stats;
use crate::engine::Workspace;
use crate::options::{Key, Settings, Value};
use crate::support::process::Cancel;

/// Unknown spills rank behind all that are known, as an unknown occupancy does.
const UNKNOWN_SPILLS: u32 = 1 << 26;
/// This factor is more than any two estimates differ by.
const LAST_RESORT: f64 = 1e15;

/// How the variants did that share one value of an axis.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spread {
    pub best: f64,
    pub median: f64,
}

/// What a kernel asks of the GPU. Less is better in each respect, and they are ordered by the first that differs.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
struct ResourceUse {
    spill_bytes: u32,
    /// The share of an SM's warp slots that stay empty.
    idle_warp_share: f64,
    registers: u32,
}

impl ResourceUse {
    fn are_all_within(&self, other: &Self) -> bool {
        self.spill_bytes <= other.spill_bytes
            && self.idle_warp_share <= other.idle_warp_share
            && self.registers <= other.registers
    }
}

impl Sweep {
    pub fn row(&self, name: &str) -> Option<&Row> {
        self.variants.iter().find(|row| row.name() == name)
    }

    pub fn winner(&self) -> Option<&Row> {
        self.row(self.best.as_deref()?)
    }

    pub fn has_working_variant(&self) -> bool {
        self.variants.iter().any(|row| row.ranked)
    }

    /// An older file names a winner even where nothing was run. Its JSON keeps that, and all other reports go without.
    pub fn as_reported(&self) -> Cow<'_, Self> {
        if self.timing.is_some() || self.best.is_none() {
            return Cow::Borrowed(self);
        }
        let mut sweep = Self { best: None, ties: vec![], reduced: None, diff: None, ..self.clone() };
        for row in &mut sweep.variants {
            row.tied = false;
        }
        Cow::Owned(sweep)
    }

    /// The value in effect for `row` on an axis.
    pub fn value(&self, row: &Row, axis: usize) -> Option<Value> {
        let key = &self.axes[axis].key;
        if let Some(value) = row.settings.get(key).or(self.base.get(key)) {
            return Some(value.clone());
        }
        match row.settings.implied(key) {
            Some((_, implied)) => Some(implied),
            None => self.base.value(key),
        }
    }

    /// What the charts show of a ranked row: the time, or where nothing was run the registers.
    pub fn measure(&self, row: &Row) -> Option<f64> {
        if !row.ranked {
            None
        } else if self.timing.is_some() {
            row.time()
        } else {
            Some(row.kernel.as_ref()?.registers.into())
        }
    }

    /// For each value of an axis, how the variants with that value did.
    pub fn by_value(&self, axis: usize) -> Vec<Option<Spread>> {
        let mut groups = vec![Vec::new(); self.axes[axis].values.len()];
        for (row, index) in self.combinations_tried().zip(self.value_indices(axis)) {
            if let (Some(index), Some(measure)) = (index, self.measure(row)) {
                groups[index].push(measure);
            }
        }
        groups.iter().map(|measures| Spread::of(measures)).collect()
    }

    /// The best measure for each pair of values of two axes, by their indices.
    pub fn by_pair(&self, axes: [usize; 2]) -> HashMap<[usize; 2], f64> {
        let places = self.value_indices(axes[0]).into_iter().zip(self.value_indices(axes[1]));
        let mut cells = HashMap::<_, f64>::new();
        for (row, place) in self.combinations_tried().zip(places) {
            if let (Some(first), Some(second)) = place
                && let Some(measure) = self.measure(row)
            {
                let best = cells.entry([first, second]).or_insert(measure);
                *best = best.min(measure);
            }
        }
        cells
    }

    /// The axes that have a choice of values, from the one whose medians differ most.
    pub fn axes_by_weight(&self) -> Vec<usize> {
        let weights: Vec<_> = (0..self.axes.len()).map(|axis| self.weight(axis)).collect();
        let mut axes: Vec<_> = (0..self.axes.len()).filter(|&axis| self.axes[axis].values.len() > 1).collect();
        axes.sort_by(|&a, &b| weights[b].total_cmp(&weights[a]));
        axes
    }

    /// The highest median of an axis's values over the lowest.
    fn weight(&self, axis: usize) -> f64 {
        let (mut lowest, mut highest) = (f64::MAX, 0.0);
        for Spread { median, .. } in self.by_value(axis).into_iter().flatten() {
            lowest = median.min(lowest);
            highest = median.max(highest);
        }
        highest / lowest
    }

    /// All rows but the base's.
    fn combinations_tried(&self) -> impl Iterator<Item = &Row> {
        self.variants.iter().filter(|row| !row.is_base())
    }

    /// For each combination tried, the index of its value on an axis.
    fn value_indices(&self, axis: usize) -> Vec<Option<usize>> {
        let axis = &self.axes[axis];
        let indices: HashMap<_, _> = axis.values.iter().map(Option::as_ref).zip(0..).collect();
        self.combinations_tried().map(|row| indices.get(&row.settings.get(&axis.key)).copied()).collect()
    }

    /// The keys that gave equal code with each of their values, whatever the others were: likely a misspelt macro.
    pub(super) fn idle_keys(&self, workspace: Option<&Workspace>) -> Vec<&Key> {
        // A search has tried too few combinations to tell, and a parameter may matter to the launch alone.
        if self.seed.is_some() {
            return vec![];
        }
        let keys = self.axes.iter().map(|axis| &axis.key);
        keys.filter(|key| key.param_name().is_none() && self.is_idle(key, workspace)).collect()
    }

    fn is_idle(&self, key: &Key, workspace: Option<&Workspace>) -> bool {
        let mut first_of_other_settings = HashMap::new();
        let mut has_equal_pair = false;
        for row in self.combinations_tried() {
            let others: Vec<_> = row.settings.entries().filter(|(other, _)| *other != key).collect();
            let Some(first) = first_of_other_settings.get(&others).copied() else {
                first_of_other_settings.insert(others, row);
                continue;
            };
            let [one, other] = [first, row].map(|row| row.kernel.as_ref().map(|kernel| kernel.code_hash));
            let is_same = one == other
                || (key.define_name().is_some() && workspace.is_some_and(|it| has_same_own_code([first, row], it)));
            if !is_same {
                return false;
            }
            has_equal_pair |= one.is_some();
        }
        has_equal_pair
    }

    /// Without a final, the best is named by the times as they stand.
    pub(super) fn rank_and_name_best(&mut self) {
        self.rank();
        if self.best.is_none() {
            self.declare_fastest_best();
            self.rank();
        }
    }

    /// Leaves out what says nothing: the keys where no merge can follow, and the one screen of a plain sweep.
    pub(super) fn drop_what_only_merges_need(&mut self) {
        if self.fingerprint.is_some() {
            return;
        }
        let mut has_screens = false;
        if let Some(timing) = &mut self.timing {
            has_screens = !matches!(&timing.screens[..], [only] if only.via.is_none());
            if !has_screens {
                (timing.screens, timing.base_us) = (vec![], None);
            }
        }
        for row in &mut self.variants {
            row.launch_key = None;
            if !has_screens {
                row.screen = None;
            }
        }
    }

    /// Puts the base first and the others by their ranks, and marks the ties and the Pareto front.
    fn rank(&mut self) {
        // Both sorts are stable, so of equals the one that differs least from the base comes first.
        self.variants.sort_by_cached_key(|row| row.distance_from(&self.base));
        let best = self.best.as_deref();
        let place = |row: &Row| (!row.is_base(), Some(row.name()) != best);
        self.variants.sort_by(|a, b| place(a).cmp(&place(b)).then_with(|| a.standing(b)));

        let front = self.pareto_front();
        let ties: HashSet<_> = self.ties.iter().map(String::as_str).collect();
        for row in &mut self.variants {
            row.pareto = row.resource_use().is_some_and(|resource_use| front.contains(&resource_use));
            row.tied = ties.contains(row.name());
        }
    }

    /// The uses of resources that no other row matches in every respect and beats in one.
    fn pareto_front(&self) -> Vec<ResourceUse> {
        let mut all: Vec<_> = self.variants.iter().filter_map(Row::resource_use).collect();
        all.sort_by(|a, b| a.partial_cmp(b).unwrap_or(Ordering::Equal));
        // In this order, only an earlier one can be as good in every respect.
        let mut front: Vec<ResourceUse> = Vec::new();
        for resource_use in all {
            if !front.iter().any(|earlier| earlier.are_all_within(&resource_use)) {
                front.push(resource_use);
            }
        }
        front
    }

    /// Names the best by the times as they stand. Of equals, the first wins and the others are its ties.
    fn declare_fastest_best(&mut self) {
        if self.timing.is_none() {
            return;
        }
        let Some(cheapest) = self.variants.iter().filter_map(Row::cost).reduce(f64::min) else { return };
        let equals = self.variants.iter().filter(|row| row.cost() == Some(cheapest));
        let mut names = equals.map(|row| row.name().to_owned());
        self.best = names.next();
        self.ties = names.collect();
    }
}

impl Spread {
    fn of(measures: &[f64]) -> Option<Self> {
        Some(Self { best: measures.iter().copied().reduce(f64::min)?, median: stats::median(measures)? })
    }
}

impl Row {
    /// Orders two rows, the better first.
    pub fn standing(&self, other: &Self) -> Ordering {
        // A short list is of no use if it is filled with one kernel under many names.
        let is_untimed_copy = |row: &Self| row.time().is_none() && row.outcome.same_as.is_some() && row.ranked;
        let class = |row: &Self| (!row.ranked, row.outcome.status, is_untimed_copy(row));
        let cost = |row: &Self| row.cost().or(row.time()).unwrap_or(f64::MAX);
        class(self).cmp(&class(other)).then(cost(self).total_cmp(&cost(other)))
    }

    /// A ranked row's time. Without one it is its estimated cost, behind all others if it spills or its occupancy is unknown.
    pub fn cost(&self) -> Option<f64> {
        if !self.ranked {
            return None;
        }
        let kernel = self.kernel.as_ref()?;
        if let Some(time) = self.time() {
            return Some(time);
        }
        // The rows of an older sweep have no estimate, and keep the order that they were saved in.
        let mut cost = self.estimated_cost.unwrap_or(1.0);
        if kernel.spill_bytes() != Some(0) {
            cost *= LAST_RESORT;
        }
        if kernel.occupancy.is_none() {
            cost *= LAST_RESORT;
        }
        Some(cost)
    }

    /// In how many settings it differs from `base`.
    pub(super) fn distance_from(&self, base: &Settings) -> usize {
        self.settings.differing_from(base).keys().count()
    }

    fn resource_use(&self) -> Option<ResourceUse> {
        if !self.ranked {
            return None;
        }
        let kernel = self.kernel.as_ref()?;
        Some(ResourceUse {
            spill_bytes: kernel.spill_bytes().unwrap_or(UNKNOWN_SPILLS),
            idle_warp_share: 1.0 - kernel.occupancy.unwrap_or(0.0),
            registers: kernel.registers,
        })
    }
}

/// Whether two rows differ only in variables that their kernel does not use. That takes reading their PTX from the cache,
/// so their figures are asked first.
fn has_same_own_code(rows: [&Row; 2], workspace: &Workspace) -> bool {
    let [one, other] = rows.map(|row| row.kernel.as_ref().map(|kernel| (kernel.registers, kernel.instructions)));
    if one != other {
        return false;
    }
    let [one, other] = rows.map(|row| {
        let compiled = workspace.compile_one_of_many(&row.settings, &Cancel::default()).ok()?;
        Some(compiled.own_code(compiled.kernel().ok()?))
    });
    one.is_some() && one == other
}
