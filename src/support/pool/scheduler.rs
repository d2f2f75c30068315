//! Keeps the running tasks equal to the most urgent of those that are wanted now.

use crate::support::process::Cancel;

/// A task that is no longer wanted is cancelled, and so is one that more urgent ones have pushed out.
pub struct Scheduler<Task> {
    running: Vec<(Task, Cancel)>,
}

impl<Task> Default for Scheduler<Task> {
    fn default() -> Self {
        Self { running: vec![] }
    }
}

impl<Task: PartialEq + Clone> Scheduler<Task> {
    /// `wanted` starts with the most urgent. A task counts as running until it is no longer wanted.
    pub fn align(&mut self, wanted: &[Task], at_a_time: usize, mut start: impl FnMut(&Task, Cancel)) {
        let wanted = &wanted[..wanted.len().min(at_a_time)];
        for (_, cancel) in self.running.extract_if(.., |(task, _)| !wanted.contains(task)) {
            cancel.cancel();
        }
        for task in wanted {
            if self.running.iter().all(|(running, _)| running != task) {
                let cancel = Cancel::default();
                start(task, cancel.clone());
                self.running.push((task.clone(), cancel));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urgent_work_pushes_other_work_out_and_nothing_starts_twice() {
        let (mut scheduler, mut started) = (Scheduler::default(), Vec::new());
        for wanted in [&["idle 1", "idle 2", "idle 3"][..], &["toggle", "idle 1", "idle 2"], &["idle 1", "idle 2"]] {
            scheduler.align(wanted, 2, |task, cancel| started.push((*task, cancel)));
        }
        let fates: Vec<_> = started.iter().map(|(task, cancel)| (*task, cancel.is_cancelled())).collect();
        assert_eq!(fates, [("idle 1", false), ("idle 2", true), ("toggle", true), ("idle 2", false)]);
    }
}
