//! Keeps the program's other threads from giving the GPU work while a launch is recorded.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use crate::lock;

#[derive(Default)]
pub struct Gate {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// So many threads are in a call of the driver.
    inside: usize,
    is_closed: bool,
}

impl Gate {
    pub fn enter(&self) {
        let state = self.changed.wait_while(lock(&self.state), |state| state.is_closed);
        state.unwrap_or_else(PoisonError::into_inner).inside += 1;
    }

    pub fn leave(&self) {
        let mut state = lock(&self.state);
        state.inside = state.inside.saturating_sub(1);
        if state.is_closed {
            self.changed.notify_all();
        }
    }

    /// A thread that is inside closes the gate, after any other that has. It tells whether the rest have left in time.
    pub fn close(&self, patience: Duration) -> bool {
        self.leave();
        let state = self.changed.wait_while(lock(&self.state), |state| state.is_closed);
        let mut state = state.unwrap_or_else(PoisonError::into_inner);
        state.is_closed = true;
        state.inside += 1;
        let waited = self.changed.wait_timeout_while(state, patience, |state| state.inside > 1);
        waited.unwrap_or_else(PoisonError::into_inner).0.inside <= 1
    }

    pub fn open(&self) {
        lock(&self.state).is_closed = false;
        self.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[test]
    fn a_thread_that_has_closed_it_is_alone() {
        let (gate, working) = (Gate::default(), AtomicUsize::new(0));
        let call = |closes: bool| {
            gate.enter();
            let is_alone = closes && gate.close(Duration::MAX);
            let others = working.fetch_add(1, Ordering::SeqCst);
            std::thread::yield_now();
            let at_end = working.fetch_sub(1, Ordering::SeqCst);
            if closes {
                gate.open();
            }
            gate.leave();
            assert!(!closes || (is_alone, others, at_end) == (true, 0, 1));
        };
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| (0..500).for_each(|round| call(round % 5 == 0)));
            }
        });
    }

    #[test]
    fn a_thread_that_stays_inside_is_not_waited_for_without_end() {
        let gate = Gate::default();
        gate.enter();
        gate.enter();
        assert!(!gate.close(Duration::ZERO));
    }
}
