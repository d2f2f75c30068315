//! The last benchmark, and which of its results still hold.
//!
//! A result holds for a variant while that has the settings, the code and the launch that were timed. Planning a launch
//! may read data files, so it is a background task, whose answers are kept here.

use crate::bench::{Comparison, Mode, VariantResult};
use crate::engine::Compiled;
use crate::options::Settings;
use crate::project::{LaunchKeys, Variant};
use crate::support::diagnostic::Result;
use crate::support::hash::ContentHash;

#[derive(Default)]
pub struct TimingPane {
    /// The next benchmark is made in this mode.
    pub mode: Mode,
    pub timings: Option<Timings>,
    pub(super) plans: Vec<(LaunchQuery, Result<ContentHash>)>,
    /// This has an entry for each row of the variants, once there are timings.
    pub(super) matches: Vec<Match>,
}

pub struct Timings {
    pub comparison: Comparison,
    /// There is one for each result.
    pub timed_variants: Vec<TimedVariant>,
}

/// What a result is of.
#[derive(PartialEq)]
pub struct TimedVariant {
    own: Settings,
    /// The key identifies the code and the launch. The error says why there was nothing to launch.
    candidate: Result<ContentHash>,
}

impl TimedVariant {
    pub fn new(variant: &Variant, candidate: Result<ContentHash>) -> Self {
        Self { own: variant.settings.clone(), candidate }
    }
}

/// One kernel of one build under one launch, whose candidate's key is wanted.
#[derive(Clone, Debug)]
pub struct LaunchQuery {
    pub(super) serial: u64,
    pub(super) launch_keys: LaunchKeys,
    pub compiled: Compiled,
}

impl PartialEq for LaunchQuery {
    fn eq(&self, other: &Self) -> bool {
        self.serial == other.serial
            && self.launch_keys == other.launch_keys
            && self.compiled.wanted == other.compiled.wanted
    }
}

/// How a variant stands to the last benchmark.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Match {
    /// The result at this index is of the variant as it is now.
    Result(usize),
    Untimed,
    /// Its launch has not been planned yet.
    Unknown,
}

impl TimingPane {
    pub fn index_of(&self, row: usize) -> Option<usize> {
        if let Some(&Match::Result(index)) = self.matches.get(row) { Some(index) } else { None }
    }

    /// Gives a variant's timing, if it is still that of its code and launch.
    pub fn result_of(&self, row: usize) -> Option<&VariantResult> {
        self.timings.as_ref()?.comparison.outcomes.get(self.index_of(row)?)
    }

    pub fn take_plan(&mut self, query: LaunchQuery, key: Result<ContentHash>) {
        self.plans.push((query, key));
    }

    pub(super) fn plan_of(&self, query: &LaunchQuery) -> Option<&Result<ContentHash>> {
        self.plans.iter().find(|(planned, _)| planned == query).map(|(_, key)| key)
    }
}
