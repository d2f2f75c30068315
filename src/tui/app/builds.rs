//! The compiles that have finished, by their settings. A result is only ever found under the settings that made it.

use std::collections::HashMap;

use crate::engine::Compiled;
use crate::options::Settings;
use crate::support::diagnostic::{Error, Result};

/// Beyond these, the oldest results are left to the cache on disk.
const MAX_ENTRIES: usize = 400;
const MAX_BYTES: usize = 128 << 20;

/// A compile that has succeeded.
#[derive(Clone, Debug)]
pub struct Built {
    /// This tells it from every other.
    pub serial: u64,
    pub compiled: Compiled,
}

/// What there is to show for some settings.
#[derive(Clone, Copy, Default)]
pub struct BuildStatus<'a> {
    /// The last that compiled may be from an earlier save.
    pub last_built: Option<&'a Built>,
    /// This says why the source as it is now does not compile.
    pub error: Option<&'a Error>,
    /// The source as it is now has been compiled, with or without success.
    pub is_settled: bool,
}

impl<'a> BuildStatus<'a> {
    /// Gives the build of the source as it is now.
    pub fn current(self) -> Option<&'a Built> {
        if self.is_settled && self.error.is_none() { self.last_built } else { None }
    }

    pub fn is_old(self) -> bool {
        self.last_built.is_some() && self.current().is_none()
    }
}

#[derive(Default)]
struct Entry {
    epoch: u64,
    serial: u64,
    error: Option<Error>,
    last_built: Option<Built>,
    /// This was the last build before a save changed the code.
    previous: Option<Built>,
}

#[derive(Default)]
pub struct Builds {
    entries: HashMap<Settings, Entry>,
    /// This counts the changes, to files or to the base, that put every result in doubt.
    pub epoch: u64,
    serial: u64,
}

impl Builds {
    pub fn status(&self, settings: &Settings) -> BuildStatus<'_> {
        let Some(entry) = self.entries.get(settings) else { return BuildStatus::default() };
        let is_settled = entry.epoch == self.epoch;
        let error = if is_settled { entry.error.as_ref() } else { None };
        BuildStatus { last_built: entry.last_built.as_ref(), error, is_settled }
    }

    pub fn previous(&self, settings: &Settings) -> Option<&Built> {
        self.entries.get(settings)?.previous.as_ref()
    }

    pub fn outdate(&mut self) {
        self.epoch += 1;
    }

    /// Outdates all results, and drops those that are not `shown`, since each holds on to its snapshot of the sources.
    pub fn outdate_and_keep_only(&mut self, shown: &[Settings]) {
        self.entries.retain(|settings, _| shown.contains(settings));
        self.outdate();
    }

    /// Takes a result, and makes room for it among those that are not `shown`.
    pub fn insert(&mut self, settings: Settings, result: Result<Compiled>, shown: &[Settings]) {
        self.serial += 1;
        let entry = self.entries.entry(settings).or_default();
        entry.epoch = self.epoch;
        entry.serial = self.serial;
        entry.error = result.as_ref().err().cloned();
        if let Ok(compiled) = result {
            if let Some(before) = entry.last_built.take()
                && !is_same_code(&before.compiled, &compiled)
            {
                entry.previous = Some(before);
            }
            entry.last_built = Some(Built { serial: self.serial, compiled });
        }
        while self.is_overfull()
            && let Some(oldest) = self.oldest_apart_from(shown)
        {
            self.entries.remove(&oldest);
        }
    }

    fn is_overfull(&self) -> bool {
        self.entries.len() > MAX_ENTRIES || self.entries.values().map(Entry::bytes).sum::<usize>() > MAX_BYTES
    }

    /// The newest is never given.
    fn oldest_apart_from(&self, shown: &[Settings]) -> Option<Settings> {
        let spare =
            self.entries.iter().filter(|(settings, entry)| entry.serial != self.serial && !shown.contains(settings));
        spare.min_by_key(|(_, entry)| entry.serial).map(|(settings, _)| settings.clone())
    }
}

fn is_same_code(a: &Compiled, b: &Compiled) -> bool {
    a.build.cubin == b.build.cubin && a.build.ptx == b.build.ptx
}

impl Entry {
    fn bytes(&self) -> usize {
        let builds = self.last_built.iter().chain(&self.previous).map(|built| &built.compiled.build);
        builds.map(|build| build.cubin.len() + build.ptx.as_ref().map_or(0, |ptx| ptx.len())).sum()
    }
}
