//! Showing progress on standard error, where that is a terminal.

use std::io::Write;
use std::sync::Mutex;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle, WeakProgressBar};

use super::outcome::say;
use crate::support::progress::Progress;
use crate::support::sync::lock;
use crate::support::text;

const BAR_STEPS: u64 = 1000;
const SPIN_PERIOD: Duration = Duration::from_millis(100);

static SHOWN: Mutex<Option<WeakProgressBar>> = Mutex::new(None);

fn shown() -> Option<ProgressBar> {
    lock(&SHOWN).as_ref()?.upgrade()
}

/// Prints a note at once, above the line if there is one.
pub fn note(words: &str) {
    let print = || say(&text::printable(&format!("note: {words}")));
    match shown() {
        Some(bar) => bar.suspend(print),
        None => print(),
    }
}

/// Runs `work`, which lets another program use the terminal, with no line in its way.
pub fn hiding(work: impl FnOnce()) {
    let Some(bar) = shown() else { return work() };
    bar.set_draw_target(ProgressDrawTarget::hidden());
    say("");
    work();
    bar.set_draw_target(ProgressDrawTarget::stderr());
}

/// One line that says what is going on. It goes when it is dropped.
pub struct ProgressLine(ProgressBar);

impl ProgressLine {
    /// A line with a bar, for work whose steps are counted.
    pub fn bar() -> Self {
        Self::new("{spinner} {bar:24} {wide_msg}")
    }

    pub fn spinner() -> Self {
        Self::new("{spinner} {wide_msg}")
    }

    pub fn hidden() -> Self {
        Self(ProgressBar::hidden())
    }

    fn new(template: &str) -> Self {
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        let line = Self(ProgressBar::new(BAR_STEPS).with_style(style.progress_chars("━╸─")));
        if !line.0.is_hidden() {
            line.show(&Progress::default());
            line.0.enable_steady_tick(SPIN_PERIOD);
            *lock(&SHOWN) = Some(line.0.downgrade());
        }
        line
    }

    /// Prints on standard output, above the line. A reader that has left is no reason to stop.
    pub fn print(&self, text: &str) {
        self.0.suspend(|| drop(std::io::stdout().write_all(text.as_bytes())));
    }

    pub fn show(&self, progress: &Progress) {
        self.0.set_position((progress.share * BAR_STEPS as f64) as u64);
        self.0.set_message(text::printable(&progress.to_string()).into_owned());
    }
}

impl Drop for ProgressLine {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
