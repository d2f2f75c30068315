//! Undo and redo, as earlier and later copies of all variants.

use super::Variants;
use crate::engine::Workspace;

const UNDO_DEPTH: usize = 200;

#[derive(Default)]
pub struct History {
    past: Vec<Variants>,
    future: Vec<Variants>,
}

impl History {
    /// Notes the step from `before` to `now`, unless only the sides moved.
    pub fn record(&mut self, before: Variants, now: &Variants) {
        if before.base == now.base && before.rows == now.rows {
            return;
        }
        if self.past.len() == UNDO_DEPTH {
            self.past.remove(0);
        }
        self.past.push(before);
        self.future.clear();
    }

    /// Says whether there was a step to take back.
    pub fn undo(&mut self, now: &mut Variants) -> bool {
        let Some(earlier) = self.past.pop() else { return false };
        self.future.push(std::mem::replace(now, earlier));
        true
    }

    /// Says whether there was a step to take again.
    pub fn redo(&mut self, now: &mut Variants) -> bool {
        let Some(later) = self.future.pop() else { return false };
        self.past.push(std::mem::replace(now, later));
        true
    }

    /// Carries each step over to a project file that has changed, so that undoing never takes that change back.
    pub fn rebase(&mut self, old: &Workspace, new: &Workspace) {
        for variants in self.past.iter_mut().chain(&mut self.future) {
            *variants = variants.rebased(old, new);
        }
    }

    /// After the variants have been saved, a row is in the file only under the name that it has there now.
    pub fn mark_saved(&mut self, saved: &Workspace) {
        for row in self.past.iter_mut().chain(&mut self.future).flat_map(|variants| &mut variants.rows) {
            row.saved_as = saved.project.variant(&row.variant.name).ok().map(|variant| variant.name);
        }
    }
}
