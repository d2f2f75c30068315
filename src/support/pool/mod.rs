//! The one pool that runs all background work.
//!
//! Threads are cheap and may wait for each other, so they are not what is limited. The limit is on tools: each run
//! of a compiler, assembler or disassembler holds a [`slot`], and a free slot goes to the most urgent job. So `-j`
//! holds however deeply work is nested, and nested work cannot deadlock.

mod scheduler;
mod slots;
mod tools;

use std::cell::Cell;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{JoinHandle, ScopedJoinHandle};

pub use scheduler::Scheduler;
pub use slots::Slot;
use slots::Slots;
pub use tools::{RunningTool, RunningTools};

use crate::support::diagnostic::Result;
use crate::support::process::Cancel;

/// The most urgent comes first. Work that a job starts has that job's priority.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// The user is waiting for it.
    Interactive,
    /// The user may ask for it next.
    Speculative,
    /// One of very many, as in a sweep.
    Batch,
}

static SLOTS: LazyLock<Slots> =
    LazyLock::new(|| Slots::new(std::thread::available_parallelism().map_or(1, usize::from)));

thread_local! {
    static PRIORITY: Cell<Priority> = const { Cell::new(Priority::Interactive) };
}

/// How many tools may run at a time. Unless it is set, that is the number of cores.
pub fn limit() -> usize {
    SLOTS.limit()
}

pub fn set_limit(limit: usize) {
    SLOTS.set_limit(limit);
}

/// Waits until this job may run a tool. A job must not ask for a second slot while it holds one.
pub fn slot(cancel: &Cancel) -> Result<Slot<'static>> {
    SLOTS.take(PRIORITY.get(), cancel)
}

/// Starts `work` in the background.
pub fn spawn<R: Send + 'static>(priority: Priority, work: impl FnOnce() -> R + Send + 'static) -> JoinHandle<R> {
    std::thread::spawn(with_priority(priority, work))
}

/// Does two things at once.
pub fn join<A, B: Send>(here: impl FnOnce() -> A, beside: impl FnOnce() -> B + Send) -> (A, B) {
    std::thread::scope(|scope| {
        let other = scope.spawn(as_part_of_this_job(beside));
        (here(), finish(other))
    })
}

/// Does `work` on each item, several at a time and started in order. The results keep that order.
pub fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let take_items = || {
        let mut done = vec![];
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(index) else { return done };
            done.push((index, work(item)));
        }
    };
    let mut results = std::thread::scope(|scope| {
        let threads = limit().min(items.len());
        let others: Vec<_> = (1..threads).map(|_| scope.spawn(as_part_of_this_job(take_items))).collect();
        let mut results = take_items();
        for other in others {
            results.extend(finish(other));
        }
        results
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

fn with_priority<R>(priority: Priority, work: impl FnOnce() -> R) -> impl FnOnce() -> R {
    move || {
        PRIORITY.set(priority);
        work()
    }
}

fn as_part_of_this_job<R>(work: impl FnOnce() -> R) -> impl FnOnce() -> R {
    let tools = RunningTools::of_this_job();
    with_priority(PRIORITY.get(), move || {
        tools.follow_this_job();
        work()
    })
}

/// Waits for a thread, and passes its panic on.
fn finish<R>(thread: ScopedJoinHandle<R>) -> R {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nested_work_keeps_its_order_and_its_priority() {
        let nested = || map(&[1, 2, 3, 4], |&item| join(|| item * 10, || PRIORITY.get()));
        let results = spawn(Priority::Batch, nested).join().unwrap();
        assert_eq!(results, [10, 20, 30, 40].map(|value| (value, Priority::Batch)));
    }

    #[test]
    fn a_job_s_tools_are_listed_while_they_run_on_any_of_its_threads() {
        let tools = RunningTools::default();
        tools.clone().follow_this_job();
        let seen_during = |name: &'static str, tools: RunningTools| {
            move || {
                let _running = RunningTool::named(name);
                tools.oldest()
            }
        };
        assert_eq!(join(|| (), seen_during("ptxas", tools.clone())).1.as_deref(), Some("ptxas"));
        assert_eq!(spawn(Priority::Batch, seen_during("another job's", tools.clone())).join().unwrap(), None);
    }
}
