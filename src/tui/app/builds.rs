//! The compiles that have finished, by their settings. A result is only ever found under the settings that made it.

use std::collections::HashMap;

use crate::compile::is_of_preview;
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
    /// Until then, `last_built` or `error` may be of a preview of that source.
    pub is_preview: bool,
}

impl<'a> BuildStatus<'a> {
    /// Gives the build of the source as it is now.
    pub fn current(self) -> Option<&'a Built> {
        if self.is_settled && self.error.is_none() { self.last_built } else { None }
    }

    /// Gives that build, or else its preview.
    pub fn current_or_preview(self) -> Option<&'a Built> {
        if self.has_result() && self.error.is_none() { self.last_built } else { None }
    }

    pub fn has_result(self) -> bool {
        self.is_settled || self.is_preview
    }

    pub fn is_old(self) -> bool {
        self.last_built.is_some() && self.current_or_preview().is_none()
    }
}

#[derive(Default)]
struct Entry {
    epoch: u64,
    serial: u64,
    is_preview: bool,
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
        let is_current = entry.epoch == self.epoch;
        BuildStatus {
            last_built: entry.last_built.as_ref(),
            error: if is_current { entry.error.as_ref() } else { None },
            is_settled: is_current && !entry.is_preview,
            is_preview: is_current && entry.is_preview,
        }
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

    /// Drops all that may hold for one kernel of a file alone, and outdates the compiles that are under way.
    pub fn keep_only_whole_files(&mut self) {
        let is_whole = |built: &Built| built.compiled.build.file_kernels.is_none();
        self.entries.retain(|_, entry| entry.last_built.as_ref().is_some_and(is_whole));
        for entry in self.entries.values_mut() {
            entry.previous.take_if(|previous| !is_whole(previous));
            if entry.epoch == self.epoch && entry.error.is_none() {
                entry.epoch += 1;
            }
        }
        self.outdate();
    }

    /// Takes a result, and makes room for it among those that are not `shown`.
    pub fn insert(&mut self, settings: Settings, result: Result<Compiled>, shown: &[Settings]) {
        self.serial += 1;
        let entry = self.entries.entry(settings).or_default();
        entry.epoch = self.epoch;
        entry.serial = self.serial;
        entry.error = result.as_ref().err().cloned();
        entry.is_preview = is_preview(&result);
        tracing::info!("a {} is ready", if entry.is_preview { "preview" } else { "build" });
        if let Ok(compiled) = result {
            if let Some(before) = entry.last_built.take()
                && !before.compiled.is_preview()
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

pub fn is_preview(result: &Result<Compiled>) -> bool {
    match result {
        Ok(compiled) => compiled.is_preview(),
        Err(error) => is_of_preview(&error.diagnostics),
    }
}

fn is_same_code(a: &Compiled, b: &Compiled) -> bool {
    let has_same_kernels = a.build.module.kernels.len() == b.build.module.kernels.len();
    a.build.ptx == b.build.ptx && (a.build.cubin == b.build.cubin || !has_same_kernels)
}

impl Entry {
    fn bytes(&self) -> usize {
        let builds = self.last_built.iter().chain(&self.previous).map(|built| &built.compiled.build);
        builds.map(|build| build.cubin.len() + build.ptx.as_ref().map_or(0, |ptx| ptx.len())).sum()
    }
}
