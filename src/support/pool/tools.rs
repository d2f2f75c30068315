//! Which tools a job is running, for whoever waits for it.

use std::cell::RefCell;
use std::sync::{Arc, Mutex};

use crate::support::sync::lock;

thread_local! {
    static OF_THIS_JOB: RefCell<RunningTools> = RefCell::default();
}

/// Clones share one list, which has the names in the order in which the tools started.
#[derive(Clone, Default)]
pub struct RunningTools(Arc<Mutex<Vec<String>>>);

impl RunningTools {
    pub(super) fn of_this_job() -> Self {
        OF_THIS_JOB.with_borrow(Self::clone)
    }

    /// From now on this lists the tools of the calling thread, and of the work that it shares out.
    pub fn follow_this_job(self) {
        OF_THIS_JOB.set(self);
    }

    pub fn oldest(&self) -> Option<String> {
        lock(&self.0).first().cloned()
    }
}

/// A tool counts as running until this is dropped.
pub struct RunningTool {
    list: RunningTools,
    name: String,
}

impl RunningTool {
    pub fn named(name: impl ToString) -> Self {
        let (list, name) = (RunningTools::of_this_job(), name.to_string());
        lock(&list.0).push(name.clone());
        Self { list, name }
    }
}

impl Drop for RunningTool {
    fn drop(&mut self) {
        let mut names = lock(&self.list.0);
        if let Some(index) = names.iter().position(|name| *name == self.name) {
            names.remove(index);
        }
    }
}
