//! Keeps the running jobs equal to the most urgent of those that are wanted now.

use crate::support::process::Cancel;

/// A job that is no longer wanted is cancelled, and so is one that more urgent ones have pushed out.
pub struct Scheduler<Job> {
    running: Vec<(Job, Cancel)>,
}

impl<Job> Default for Scheduler<Job> {
    fn default() -> Self {
        Self { running: vec![] }
    }
}

impl<Job: PartialEq + Clone> Scheduler<Job> {
    /// `wanted` starts with the most urgent. A job counts as running until it is no longer wanted.
    pub fn align(&mut self, wanted: &[Job], at_a_time: usize, mut start: impl FnMut(&Job, Cancel)) {
        let wanted = &wanted[..wanted.len().min(at_a_time)];
        self.running.extract_if(.., |(job, _)| !wanted.contains(job)).for_each(|(_, cancel)| cancel.cancel());
        for job in wanted {
            if self.running.iter().all(|(running, _)| running != job) {
                let cancel = Cancel::default();
                start(job, cancel.clone());
                self.running.push((job.clone(), cancel));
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
            scheduler.align(wanted, 2, |job, cancel| started.push((*job, cancel)));
        }
        let fates: Vec<_> = started.iter().map(|(job, cancel)| (*job, cancel.is_cancelled())).collect();
        assert_eq!(fates, [("idle 1", false), ("idle 2", true), ("toggle", true), ("idle 2", false)]);
    }
}
