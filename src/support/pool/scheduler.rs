//! Keeps the running tasks equal to the most urgent of those that are wanted now.

use std::time::Instant;

use super::RunningTools;
use crate::support::process::Cancel;

/// The scheduler shares this with the work that does a task.
#[derive(Clone)]
pub struct Job {
    pub cancel: Cancel,
    pub tools: RunningTools,
    pub started: Instant,
}

/// A task that is no longer wanted is cancelled, and so is one that more urgent ones have pushed out.
pub struct Scheduler<Task> {
    running: Vec<(Task, Job)>,
}

impl<Task> Default for Scheduler<Task> {
    fn default() -> Self {
        Self { running: vec![] }
    }
}

impl<Task: PartialEq + Clone> Scheduler<Task> {
    /// `wanted` starts with the most urgent. A task counts as running until it is no longer wanted.
    pub fn align(&mut self, wanted: &[Task], at_a_time: usize, mut start: impl FnMut(&Task, Job)) {
        let wanted = &wanted[..wanted.len().min(at_a_time)];
        for (_, job) in self.running.extract_if(.., |(task, _)| !wanted.contains(task)) {
            job.cancel.cancel();
        }
        for task in wanted {
            if self.job_of(task).is_none() {
                let job = Job { cancel: Cancel::default(), tools: RunningTools::default(), started: Instant::now() };
                start(task, job.clone());
                self.running.push((task.clone(), job));
            }
        }
    }

    pub fn job_of(&self, task: &Task) -> Option<&Job> {
        self.running.iter().find(|(running, _)| running == task).map(|(_, job)| job)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urgent_work_pushes_other_work_out_and_nothing_starts_twice() {
        let (mut scheduler, mut started) = (Scheduler::default(), Vec::new());
        for wanted in [&["idle 1", "idle 2", "idle 3"][..], &["toggle", "idle 1", "idle 2"], &["idle 1", "idle 2"]] {
            scheduler.align(wanted, 2, |task, job| started.push((*task, job.cancel)));
        }
        let fates: Vec<_> = started.iter().map(|(task, cancel)| (*task, cancel.is_cancelled())).collect();
        assert_eq!(fates, [("idle 1", false), ("idle 2", true), ("toggle", true), ("idle 2", false)]);
    }
}
