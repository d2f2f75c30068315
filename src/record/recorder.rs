//! Which launches are recorded, and which recordings the budget has room for.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::kernels::Kernels;
use super::wire::Setup;
use super::{Capture, Folder, LoadedModule};
use crate::launch::recording::Region;
use crate::support::hash::ContentHash;
use crate::support::sync::lock;

/// Which kernels are the hottest is known only at the end. Until then the data may take this many times the budget.
const OVERDRAFT: u64 = 4;

pub struct Recorder<'a> {
    pub folder: &'a Folder,
    pub budget_bytes: u64,
    skip: u64,
    patience: Duration,
    is_wanted: &'a (dyn Fn(&str) -> bool + Sync),
    /// Some process is in the middle of recording each of these kernels.
    under_way: Mutex<BTreeSet<u32>>,
}

/// Counts the bytes of recordings, of which equal chunks and modules are stored once.
#[derive(Clone, Default)]
pub struct Footprint(HashMap<ContentHash, u64>);

impl Footprint {
    /// Adds a recording, unless that takes it over `most` bytes.
    pub fn add_within(&mut self, module: &LoadedModule, regions: &[Region], most: u64) -> bool {
        let chunks = regions.iter().flat_map(Region::all_chunks).map(|chunk| (chunk.hash, chunk.bytes));
        let all = chunks.chain([(module.hash, module.cubin.len() as u64)]);
        let new: HashMap<_, _> = all.filter(|(hash, _)| !self.0.contains_key(hash)).collect();
        let fits = self.0.values().chain(new.values()).sum::<u64>() <= most;
        if fits {
            self.0.extend(new);
        }
        fits
    }

    pub fn hashes(&self) -> HashSet<ContentHash> {
        self.0.keys().copied().collect()
    }
}

impl<'a> Recorder<'a> {
    /// `is_wanted` chooses kernels by their symbols.
    pub fn new(
        folder: &'a Folder,
        budget_bytes: u64,
        skip: u64,
        patience: Duration,
        is_wanted: &'a (dyn Fn(&str) -> bool + Sync),
    ) -> Self {
        Self { folder, budget_bytes, skip, patience, is_wanted, under_way: Mutex::default() }
    }

    pub fn wants(&self, symbol: &str) -> bool {
        (self.is_wanted)(symbol)
    }

    /// The reason for a kernel that the budget has no room for.
    pub fn over_budget(&self) -> String {
        format!(
            "it does not fit in the budget of {} MB after the kernels with more GPU time; raise --budget, or pick it \
             with -k",
            self.budget_bytes >> 20
        )
    }

    pub(super) fn setup(&self) -> Setup {
        Setup { records: true, skip: self.skip, patience_ms: self.patience.as_millis().try_into().unwrap_or(u64::MAX) }
    }

    /// The kernel's symbol and module, unless another process has recorded it or is doing so.
    pub(super) fn begin(&self, kernels: &Kernels, number: u32) -> Option<(String, Arc<LoadedModule>)> {
        let kernel = kernels.all.get(number as usize).filter(|kernel| kernel.capture.is_none())?;
        let module = kernel.module.clone()?;
        if !lock(&self.under_way).insert(number) {
            return None;
        }
        Some((kernel.symbol.clone(), module))
    }

    /// Keeps a new capture, for which those of the kernels with the least time so far may have to go.
    pub(super) fn end(&self, kernels: &mut Kernels, number: u32, capture: Option<Capture>) {
        let mut under_way = lock(&self.under_way);
        under_way.remove(&number);
        let newest = number as usize;
        kernels.all[newest].capture = capture;
        let mut footprint = Footprint::default();
        let most = OVERDRAFT.saturating_mul(self.budget_bytes);
        for number in std::iter::once(newest).chain(kernels.ranking()) {
            let kernel = &mut kernels.all[number];
            if let Some(capture) = &kernel.capture
                && !footprint.add_within(&capture.module, &capture.regions, most)
            {
                kernel.capture = None;
                kernel.add_miss(self.over_budget());
            }
        }
        // Another process may have stored chunks that no capture has yet.
        if under_way.is_empty() {
            self.folder.keep_only(&footprint.hashes());
        }
    }
}
