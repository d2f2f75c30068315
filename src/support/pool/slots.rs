//! A limited number of slots, and the line of jobs that wait for one.

use std::collections::BTreeSet;
use std::sync::{Condvar, Mutex, MutexGuard};

use super::Priority;
use crate::support::diagnostic::{Error, Result};
use crate::support::process::Cancel;
use crate::support::sync::{lock, wait_briefly};

pub struct Slots {
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    limit: usize,
    taken: usize,
    /// Ordered by priority, and then by arrival.
    waiting: BTreeSet<(Priority, u64)>,
    arrivals: u64,
}

/// The right to run one tool. Dropping it passes it on.
pub struct Slot<'a>(&'a Slots);

impl Slots {
    pub fn new(limit: usize) -> Self {
        let state = State { limit, taken: 0, waiting: BTreeSet::new(), arrivals: 0 };
        Self { state: Mutex::new(state), changed: Condvar::new() }
    }

    pub fn limit(&self) -> usize {
        self.state().limit
    }

    pub fn set_limit(&self, limit: usize) {
        self.state().limit = limit;
    }

    pub fn take(&self, priority: Priority, cancel: &Cancel) -> Result<Slot<'_>> {
        let mut state = self.state();
        state.arrivals += 1;
        let place = (priority, state.arrivals);
        state.waiting.insert(place);
        while !cancel.is_cancelled() && (state.taken >= state.limit || state.waiting.first() != Some(&place)) {
            state = wait_briefly(&self.changed, state);
        }
        state.waiting.remove(&place);
        self.changed.notify_all();
        if cancel.is_cancelled() {
            return Err(Error::cancelled());
        }
        state.taken += 1;
        Ok(Slot(self))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.0.state().taken -= 1;
        self.0.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_free_slot_goes_to_the_most_urgent_job_and_then_to_the_earliest() {
        let (slots, cancel, order) = (&Slots::new(1), &Cancel::default(), &Mutex::new(vec![]));
        let jobs = [Priority::Batch, Priority::Speculative, Priority::Interactive, Priority::Speculative];
        std::thread::scope(|scope| {
            let _held = slots.take(Priority::Batch, cancel).unwrap();
            for (index, priority) in jobs.into_iter().enumerate() {
                scope.spawn(move || {
                    let _slot = slots.take(priority, cancel).unwrap();
                    order.lock().unwrap().push(index);
                });
                while slots.state().waiting.len() <= index {
                    std::thread::yield_now();
                }
            }
        });
        assert_eq!(*order.lock().unwrap(), [2, 1, 3, 0]);
    }

    #[test]
    fn a_cancelled_job_leaves_the_line() {
        let (slots, cancel) = (Slots::new(1), Cancel::default());
        let held = slots.take(Priority::Batch, &cancel).unwrap();
        cancel.cancel();
        assert!(slots.take(Priority::Interactive, &cancel).is_err());
        drop(held);
        assert!(slots.take(Priority::Batch, &Cancel::default()).is_ok());
    }
}
