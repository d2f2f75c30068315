//! The compiles that have finished, by their settings. A result is only ever found under the settings that made it.

use std::collections::HashMap;
use std::sync::Arc;

use crate::engine::Compiled;
use crate::options::Settings;
use crate::support::diagnostic::{Error, Result};

/// Beyond these, the oldest results are left to the cache on disk.
const MAX_ENTRIES: usize = 400;
const MAX_BYTES: usize = 128 << 20;

#[derive(Clone, Debug)]
pub struct Good {
    /// Tells this result from every other.
    pub serial: u64,
    pub compiled: Compiled,
    /// The main file as it was then.
    pub source: Option<Arc<str>>,
}

/// What there is to show for some settings.
#[derive(Clone, Copy, Default)]
pub struct Status<'a> {
    /// The last that compiled, which may be from an earlier save.
    pub good: Option<&'a Good>,
    /// Why the source as it is now does not compile.
    pub error: Option<&'a Error>,
    /// Whether the source as it is now has been compiled.
    pub settled: bool,
}

impl<'a> Status<'a> {
    pub fn current(self) -> Option<&'a Good> {
        self.good.filter(|_| self.settled && self.error.is_none())
    }

    pub fn is_old(self) -> bool {
        self.good.is_some() && self.current().is_none()
    }
}

#[derive(Default)]
struct Entry {
    epoch: u64,
    serial: u64,
    error: Option<Error>,
    good: Option<Good>,
    /// What `good` was before the source last changed the code.
    previous: Option<Good>,
}

#[derive(Default)]
pub struct Builds {
    entries: HashMap<Settings, Entry>,
    /// Counts the changes, to files or to the base, that put every result in doubt.
    pub epoch: u64,
    /// The main file at the latest compile, which the results that were made of it share.
    pub source: Option<Arc<str>>,
    serial: u64,
}

impl Builds {
    pub fn status(&self, settings: &Settings) -> Status<'_> {
        self.entries.get(settings).map_or_else(Status::default, |entry| {
            let settled = entry.epoch == self.epoch;
            Status { good: entry.good.as_ref(), error: entry.error.as_ref().filter(|_| settled), settled }
        })
    }

    pub fn previous(&self, settings: &Settings) -> Option<&Good> {
        self.entries.get(settings)?.previous.as_ref()
    }

    pub fn outdate(&mut self) {
        self.epoch += 1;
    }

    /// For when even an old result would be of something else.
    pub fn clear(&mut self) {
        self.entries.clear();
        self.outdate();
    }

    /// Takes a result, and makes room for it among those that are not `shown`.
    pub fn insert(
        &mut self,
        settings: Settings,
        result: Result<Compiled>,
        source: Option<Arc<str>>,
        shown: &[Settings],
    ) {
        if source != self.source {
            self.source = source;
        }
        self.serial += 1;
        let entry = self.entries.entry(settings).or_default();
        (entry.epoch, entry.serial, entry.error) = (self.epoch, self.serial, result.as_ref().err().cloned());
        if let Ok(compiled) = result {
            let code = |compiled: &Compiled| (compiled.build.ptx.clone(), compiled.build.cubin.clone());
            let before = entry.good.take().filter(|before| code(&before.compiled) != code(&compiled));
            entry.previous = before.or(entry.previous.take());
            entry.good = Some(Good { serial: self.serial, compiled, source: self.source.clone() });
        }
        while self.entries.len() > MAX_ENTRIES || self.entries.values().map(Entry::bytes).sum::<usize>() > MAX_BYTES {
            let spare = self
                .entries
                .iter()
                .filter(|(settings, entry)| entry.serial != self.serial && !shown.contains(settings));
            let Some(oldest) = spare.min_by_key(|(_, entry)| entry.serial).map(|(settings, _)| settings.clone()) else {
                break;
            };
            self.entries.remove(&oldest);
        }
    }
}

impl Entry {
    fn bytes(&self) -> usize {
        let builds = self.good.iter().chain(&self.previous).map(|good| &good.compiled.build);
        builds.map(|build| build.cubin.len() + build.ptx.as_ref().map_or(0, |ptx| ptx.len())).sum()
    }
}
