//! The engine's effect map of the selected variant, filled in a toggle at a time while nothing else is being done.

use std::time::Duration;

use crate::engine::effects::{Change, Effect, EffectMap, Toggle};
use crate::options::{Assignment, Key, Settings, Value};
use crate::support::progress::Progress;
use crate::support::text;
use crate::tui::app::State;

/// One map may take so much compile time. Beyond it only the option under the cursor is tried.
const BUDGET: Duration = Duration::from_secs(90);

#[derive(Default)]
pub struct LiveEffects {
    map: Option<EffectMap>,
    /// The map is of the build with this serial number, and of the kernel with this symbol.
    start: Option<(u64, String)>,
    pending: Vec<PendingToggle>,
    pub spent: Duration,
}

/// It is compiled under just the settings that pressing the key would give, so that the key finds it compiled.
struct PendingToggle {
    assignment: Assignment,
    own: Settings,
    over_base: Settings,
}

impl LiveEffects {
    /// Starts over for another build or kernel, and takes in whatever has been compiled.
    pub fn follow(&mut self, state: &State) {
        let selected = state.current_kernel(state.variants.b);
        let start = selected.map(|(built, kernel)| (built.serial, kernel.symbol.clone()));
        if self.start != start {
            *self = Self { start, ..Self::default() };
            if let Some((built, kernel)) = selected {
                self.begin(EffectMap::new(built.compiled.clone(), vec![kernel.clone()]), state);
            }
        }
        let Some(map) = &mut self.map else { return };
        for toggle in std::mem::take(&mut self.pending) {
            let status = state.builds.status(&toggle.over_base);
            match (status.error, status.current()) {
                (Some(error), _) => map.record(&toggle.assignment, &Err(error.clone())),
                (None, Some(built)) => map.record(&toggle.assignment, &Ok(built.compiled.clone())),
                (None, None) => self.pending.push(toggle),
            }
        }
    }

    fn begin(&mut self, map: EffectMap, state: &State) {
        let base_of_builds = &state.base_of_builds();
        for assignment in map.untried() {
            let own = state.variants.changed(&assignment.key, Some(assignment.value.clone()));
            self.pending.push(PendingToggle {
                assignment: assignment.clone(),
                over_base: own.over(base_of_builds),
                own,
            });
        }
        self.map = Some(map);
    }

    /// Gives the own settings to compile next. The rows in view that have no sign yet come first, from the cursor's on.
    pub fn wanted(&self, cursor: &Key, in_view: &[Key]) -> Vec<&Settings> {
        let mut wanted = Vec::from_iter(&self.pending);
        if self.spent >= BUDGET {
            wanted.retain(|toggle| toggle.assignment.key == *cursor);
        }
        wanted.sort_by_cached_key(|toggle| {
            let key = &toggle.assignment.key;
            let is_awaited = in_view.contains(key) && self.summary(key).is_none();
            (!is_awaited, key != cursor)
        });
        wanted.into_iter().map(|toggle| &toggle.own).collect()
    }

    pub fn toggles_of<'a>(&'a self, key: &'a Key) -> impl Iterator<Item = &'a Toggle> {
        self.map.iter().flat_map(EffectMap::toggles).filter(move |toggle| toggle.assignment.key == *key)
    }

    pub fn summary(&self, key: &Key) -> Option<(&Value, &Change)> {
        self.map.as_ref()?.summary(key)
    }

    /// There is none once the map is complete.
    pub fn progress(&self) -> Option<Progress> {
        if self.pending.is_empty() { None } else { self.map.as_ref().map(EffectMap::progress) }
    }
}

/// Gives text such as `+2 registers, -43 instructions`.
pub fn describe(change: &Change) -> String {
    let figures =
        [(change.registers, "register"), (change.spill_bytes, "spilled byte"), (change.instructions, "instruction")];
    let mut growths = Vec::new();
    for (growth, noun) in figures {
        if let Some(growth) = growth
            && growth != 0
        {
            let sign = if growth < 0 { '-' } else { '+' };
            growths.push(format!("{sign}{}", text::count(growth.unsigned_abs() as usize, noun)));
        }
    }
    match change.effect {
        Effect::None => "nothing changes".into(),
        Effect::Ptx => "only the PTX changes".into(),
        Effect::Error => change.error.clone().unwrap_or_default(),
        Effect::Code if growths.is_empty() => "the code changes".into(),
        Effect::Code => growths.join(", "),
    }
}
