//! The effect map of the selected variant, filled in while nothing else is being done.

use std::time::Duration;

use super::builds::{Builds, Good};
use crate::asm::Kernel;
use crate::engine::effects::{self, Change, Effect};
use crate::options::{Setting, Settings, Value};

/// The compile time that one map may take. Beyond it only the option under the cursor is tried.
const BUDGET: Duration = Duration::from_secs(90);

pub struct Trial {
    pub setting: Setting,
    /// The variant's own settings after that change, and the same over the base's.
    pub own: Settings,
    pub settings: Settings,
    pub change: Option<Change>,
}

#[derive(Default)]
pub struct EffectMap {
    /// The build and kernel that the trials start from.
    of: Option<(u64, String)>,
    trials: Vec<Trial>,
    pub spent: Duration,
}

impl EffectMap {
    /// Starts over for another build or kernel, and takes in whatever has been compiled.
    pub fn follow(
        &mut self,
        start: Option<(&Good, &Kernel)>,
        builds: &Builds,
        base: &Settings,
        changed: impl Fn(&str, Value) -> Settings,
    ) {
        let Some((good, kernel)) = start else { return *self = Self::default() };
        let of = Some((good.serial, kernel.symbol.clone()));
        if self.of != of {
            let trial = |(key, value): Setting| {
                let own = changed(&key, value.clone());
                Trial { setting: (key, value), settings: own.over(base), own, change: None }
            };
            *self = Self {
                of,
                trials: effects::candidates(&good.compiled).into_iter().map(trial).collect(),
                spent: Duration::ZERO,
            };
        }
        for trial in self.trials.iter_mut().filter(|trial| trial.change.is_none()) {
            let status = builds.status(&trial.settings);
            let result = status.error.cloned().map(Err).or_else(|| Some(Ok(status.current()?.compiled.clone())));
            trial.change = result.map(|result| Change::between(&good.compiled, &[kernel], &result));
        }
    }

    /// What to compile next, starting with the option under the cursor.
    pub fn wanted<'a>(&'a self, cursor: &'a str) -> impl Iterator<Item = &'a Trial> {
        let open = self.trials.iter().filter(|trial| trial.change.is_none());
        let others = open.clone().filter(move |trial| trial.setting.0 != cursor && self.spent < BUDGET);
        open.filter(move |trial| trial.setting.0 == cursor).take(2).chain(others)
    }

    pub fn trials<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a Trial> {
        self.trials.iter().filter(move |trial| trial.setting.0 == key)
    }

    /// The change that says most about an option. That nothing changes is said only once every value was tried.
    pub fn summary<'a>(&'a self, key: &'a str) -> Option<&'a Change> {
        let known = self.trials(key).filter_map(|trial| trial.change.as_ref());
        let most = known.max_by_key(|change| (change.effect, change.registers.map(i64::abs)))?;
        (most.effect == Effect::Code || self.trials(key).all(|trial| trial.change.is_some())).then_some(most)
    }

    /// Trials done, and in all.
    pub fn progress(&self) -> (usize, usize) {
        (self.trials.iter().filter(|trial| trial.change.is_some()).count(), self.trials.len())
    }
}

/// `+2 registers, -43 instructions`.
pub fn describe(change: &Change) -> String {
    let figures =
        [(change.registers, "register"), (change.spill_bytes, "spilled byte"), (change.instructions, "instruction")];
    let signed = |n: i64, what| {
        format!("{}{}", if n < 0 { '-' } else { '+' }, crate::support::text::count(n.unsigned_abs() as usize, what))
    };
    let grown: Vec<_> = figures.iter().filter_map(|(n, what)| Some(signed(n.filter(|&n| n != 0)?, what))).collect();
    match change.effect {
        Effect::None => "nothing changes".into(),
        Effect::Ptx => "only the PTX changes".into(),
        Effect::Error => change.error.clone().unwrap_or_default(),
        Effect::Code if grown.is_empty() => "the code changes".into(),
        Effect::Code => grown.join(", "),
    }
}
