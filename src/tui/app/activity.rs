//! What the user is waiting for: which variant, in which tool, and for how long.

use std::fmt;
use std::time::Duration;

use super::State;
use super::tasks::Task;

#[derive(Clone, Debug, PartialEq)]
pub struct Activity {
    /// It is text such as `compiling base`.
    pub what: String,
    /// There is none between two tools, or while another task runs the very same job.
    pub tool: Option<String>,
    pub elapsed: Duration,
}

impl Activity {
    /// Until then, its tools and its time would only flicker.
    pub fn is_long(&self) -> bool {
        self.elapsed >= Duration::from_secs(1)
    }
}

/// Gives `compiling base… 12 s · nvcc`.
impl fmt::Display for Activity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}… {} s", self.what, self.elapsed.as_secs())?;
        match &self.tool {
            Some(tool) => write!(f, " · {tool}"),
            None => Ok(()),
        }
    }
}

impl State {
    /// Says what `task` does, if the screen is waiting for it. Nobody waits for the effect map.
    pub(super) fn describe(&self, task: &Task) -> Option<String> {
        match task {
            Task::Compile { own, .. } => {
                let row = self.variants.rows.iter().find(|row| row.variant.settings == *own)?;
                Some(format!("compiling {}", row.variant.name))
            }
            Task::Compare(_) => Some("reading the SASS".into()),
            Task::Outline(_) | Task::CheckMacros(_) | Task::PlanLaunch(_) => None,
        }
    }
}
