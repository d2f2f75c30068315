//! The rows of a sweep in the order tried, wherever they were timed. Those of equal code and launch share one result.

use std::collections::HashMap;
use std::mem;

use super::record::{Row, Sweep};
use crate::bench::VariantResult;
use crate::bench::stats::Estimate;
use crate::project::BASE;
use crate::support::hash::ContentHash;

pub struct Ledger {
    /// The base is its first variant.
    pub sweep: Sweep,
    /// The indices of the rows that have one code and launch. The first was timed for them all.
    equals: HashMap<ContentHash, Vec<usize>>,
}

impl Ledger {
    /// `sweep` has no variants yet.
    pub fn new(sweep: Sweep) -> Self {
        Self { sweep, equals: HashMap::new() }
    }

    pub fn has(&self, launch_key: ContentHash) -> bool {
        self.equals.contains_key(&launch_key)
    }

    pub fn rows_with(&self, launch_key: ContentHash) -> impl Iterator<Item = &Row> {
        self.equals[&launch_key].iter().map(|&index| &self.sweep.variants[index])
    }

    pub fn push(&mut self, mut row: Row) -> &Row {
        let index = self.sweep.variants.len();
        row.outcome.same_as = None;
        if let Some(key) = row.launch_key {
            let equals = self.equals.entry(key).or_default();
            if let Some(first) = equals.first().map(|&first| &self.sweep.variants[first]) {
                row.outcome = first.outcome.shared_with(row.name());
                (row.ranked, row.screen) = (first.ranked, first.screen);
            }
            equals.push(index);
        }
        self.sweep.variants.push(row);
        self.set_rough_ratio(index);
        &self.sweep.variants[index]
    }

    /// Gives a fresh result to all rows with this code and launch.
    pub fn replace_result(
        &mut self,
        launch_key: ContentHash,
        result: &VariantResult,
        screen: usize,
        is_finalist: bool,
    ) {
        for &index in &self.equals[&launch_key] {
            let row = &mut self.sweep.variants[index];
            let mut fresh = result.shared_with(row.name());
            if fresh.is_ok() {
                // What is said of a reference is said at its first check only.
                fresh.diagnostics = mem::take(&mut row.outcome.diagnostics);
            }
            row.set_result(fresh);
            (row.finalist, row.screen) = (is_finalist, Some(screen));
        }
    }

    /// Works out the ratios again, after a final has sharpened the base's time.
    pub fn update_rough_ratios(&mut self) {
        for index in 0..self.sweep.variants.len() {
            if !self.sweep.variants[index].finalist {
                self.set_rough_ratio(index);
            }
        }
    }

    /// Gives a row its ratio to the base, from samples that were not taken side by side.
    fn set_rough_ratio(&mut self, index: usize) {
        let Some(timing) = &self.sweep.timing else { return };
        let (base, row) = (&self.sweep.variants[0], &self.sweep.variants[index]);
        let has_base_code = row.is_base() || row.outcome.same_as.as_deref() == Some(BASE);
        let ratio = match (row.outcome.time_us, base.outcome.time_us) {
            (Some(_), Some(_)) if has_base_code => Some(Estimate::ONE),
            (Some(time), Some(base)) if row.ranked => Some(Estimate::rough_ratio(time, base)),
            _ => None,
        };
        self.sweep.variants[index].outcome.set_ratio(ratio, timing.margin);
    }
}
