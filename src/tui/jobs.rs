//! The background work that the state calls for. It is derived, not queued, so none can go stale unnoticed.

use super::builds::Good;
use super::code::Side;
use super::state::{Progress, State};
use crate::compile::Build;
use crate::options::Settings;

#[derive(Clone, Debug, PartialEq)]
pub enum Job {
    /// A variant's own settings, for the files and the base of one epoch.
    Compile {
        epoch: u64,
        own: Settings,
    },
    Compare(Pair),
}

/// Names a comparison: the epoch, and each side's build, kernel and label.
#[derive(Clone, Debug, PartialEq)]
pub struct Pair(u64, Vec<(u64, String, String)>);

impl State {
    /// The most urgent first. The effect map gets its turn only when nothing else is wanted.
    pub fn wanted(&self) -> Vec<Job> {
        let compile = |own: &Settings| Job::Compile { epoch: self.builds.epoch, own: own.clone() };
        let open = |row: usize| (!self.status(row).settled).then(|| compile(&self.variants.rows[row].variant.settings));
        let is_open = |pair: &Pair| {
            !self.comparisons.iter().any(|(known, _, progress)| known == pair && *progress != Progress::AwaitingSass)
        };
        let sides = [self.variants.b, self.variants.a].into_iter().filter_map(open);
        let others = (0..self.variants.rows.len()).filter_map(open);
        let mut jobs: Vec<_> = sides.chain(self.pair().filter(is_open).map(Job::Compare)).chain(others).collect();
        if jobs.is_empty() && self.config.effect_map && self.gpu.running.is_none() {
            jobs.extend(
                self.effect_map
                    .wanted(&self.options.key)
                    .map(|trial| compile(&trial.own))
                    .take(crate::support::pool::limit()),
            );
        }
        let mut unique = Vec::new();
        jobs.into_iter().for_each(|job| unique.extend((!unique.contains(&job)).then_some(job)));
        unique
    }

    /// What the code tabs are to show, A first. `None` while a side is being compiled.
    fn sides(&self) -> Option<Vec<(&Good, String)>> {
        let (a, b) = (self.variants.a, self.variants.b);
        let side = |row: usize| Some((self.status(row).good?, self.label(row)));
        if !self.status(b).settled || (!self.against_previous && !self.status(a).settled) {
            return None;
        }
        let left = match self.against_previous {
            true => self
                .builds
                .previous(&self.variants.settings(b))
                .map(|good| (good, format!("previous save of {}", self.label(b)))),
            false => side(a).filter(|_| a != b),
        };
        Some(left.into_iter().chain([side(b)?]).collect())
    }

    /// The settings by which a variant differs from the base. Options come first: macros tend to come in crowds.
    pub fn differences(&self, row: usize) -> String {
        let differing = self.variants.settings(row).differing_from(&self.variants.base);
        let part = |options| {
            let part = differing.iter().filter(|(key, _)| crate::options::spec(key).is_some() == options);
            part.map(|(key, value)| (key.to_owned(), value.clone())).collect::<Settings>()
        };
        format!("{} {}", part(true), part(false)).trim().into()
    }

    /// A variant's name, and how it differs from the base.
    pub fn label(&self, row: usize) -> String {
        let differences = self.differences(row);
        let name = &self.variants.rows[row].variant.name;
        if differences.is_empty() { name.clone() } else { format!("{name}: {differences}") }
    }

    pub fn pair(&self) -> Option<Pair> {
        let name = |(good, label): (&Good, String)| Some((good.serial, self.kernel(good)?.symbol.clone(), label));
        Some(Pair(self.builds.epoch, self.sides()?.into_iter().map(name).collect::<Option<_>>()?))
    }

    /// What [`Self::pair`] names, with no SASS yet.
    pub fn pair_sides(&self) -> Vec<(Side, std::sync::Arc<Build>)> {
        let side = |(good, label): (&Good, String)| {
            let side = Side::new(&self.workspace, &good.compiled, self.kernel(good)?, label);
            let earlier_source = good.source.clone().filter(|_| good.source != self.builds.source);
            Some((Side { earlier_source, ..side }, good.compiled.build.clone()))
        };
        self.sides().into_iter().flatten().filter_map(side).collect()
    }
}
