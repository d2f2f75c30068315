//! The background work that the state calls for. It is derived and not queued, so none can go stale unnoticed.

use super::State;
use super::comparisons::ComparisonId;
use crate::options::Settings;
use crate::support::pool::{self, Priority};
use crate::tui::panes::log::{self, MacroCheck};
use crate::tui::panes::options::OutlineId;
use crate::tui::panes::timing::{self, LaunchQuery};

#[derive(Clone, Debug, PartialEq)]
pub enum Task {
    /// Compiles a variant's own settings, for the files and the base of one epoch.
    Compile {
        epoch: u64,
        own: Settings,
    },
    Compare(ComparisonId),
    /// Finds the macros and templates of the selected variant's source.
    Outline(OutlineId),
    /// Finds the macros that leave the kernel on the screen as it was.
    CheckMacros(MacroCheck),
    /// Plans a variant's launch, to tell whether a timing is still of it.
    PlanLaunch(LaunchQuery),
}

impl State {
    /// The most urgent comes first. The effect map gets its turn only when nothing else is wanted.
    pub(super) fn wanted_tasks(&self) -> Vec<Task> {
        let mut tasks = Vec::new();
        tasks.extend(self.compile_task(self.variants.b));
        tasks.extend(self.compile_task(self.variants.a));
        if let Some(id) = self.wanted_comparison()
            && !self.comparisons.is_complete(&id)
        {
            tasks.push(Task::Compare(id));
        }
        // Reading every header would only hold up the first figures.
        if self.status(self.variants.b).is_settled && !self.options.has_outline(&self.outline_id()) {
            tasks.push(Task::Outline(self.outline_id()));
        }
        tasks.extend(timing::unplanned_launches(self).into_iter().map(Task::PlanLaunch));
        tasks.extend((0..self.variants.rows.len()).filter_map(|row| self.compile_task(row)));
        tasks.extend(log::wanted_macro_check(self).map(Task::CheckMacros));

        if tasks.is_empty() && self.config.effect_map && self.gpu.running.is_none() {
            let toggles = self.options.effects.wanted(&self.options.key, &self.options.keys_in_view);
            let toggles = toggles.into_iter().take(pool::limit());
            tasks.extend(toggles.map(|own| Task::Compile { epoch: self.builds.epoch, own: own.clone() }));
        }
        let mut distinct = Vec::new();
        for task in tasks {
            if !distinct.contains(&task) {
                distinct.push(task);
            }
        }
        distinct
    }

    /// The user waits for the two sides. The other variants and the effect map are what they may ask for next.
    pub(super) fn priority_of(&self, task: &Task) -> Priority {
        let own = match task {
            Task::Compile { own, .. } => own,
            Task::CheckMacros(_) => return Priority::Speculative,
            _ => return Priority::Interactive,
        };
        let sides = [self.variants.a, self.variants.b].map(|row| &self.variants.rows[row].variant.settings);
        if sides.contains(&own) { Priority::Interactive } else { Priority::Speculative }
    }

    fn compile_task(&self, row: usize) -> Option<Task> {
        if self.is_snapshot_stale || self.status(row).is_settled {
            return None;
        }
        Some(Task::Compile { epoch: self.builds.epoch, own: self.variants.rows[row].variant.settings.clone() })
    }
}
