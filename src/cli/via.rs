//! Where a command's GPUs are, and what it says on standard error about the way there.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use super::progress;
use crate::gpu::via::{self, LinkEvent};
use crate::support::diagnostic::{Error, Result};
use crate::support::files;

const FIRST_WAIT_NOTED_S: u64 = 3;
const SLOW_ROUND_TRIP: Duration = Duration::from_millis(20);

/// The `via` of the user's configuration. The rest of that file is the TUI's, and its faults stop no other command.
pub fn configured() -> Result<Option<String>> {
    let path = files::config_file();
    if !path.exists() {
        return Ok(None);
    }
    let text = files::read_text(&path)?;
    if !text.contains("via") {
        return Ok(None);
    }
    #[derive(serde::Deserialize)]
    struct File {
        via: Option<String>,
    }
    match toml::from_str::<File>(&text) {
        Ok(file) => Ok(file.via),
        Err(error) => {
            let line = error.span().map(|span| files::line_of(&text, span.start));
            Err(Error::input(error.message()).at(&path, line))
        }
    }
}

pub fn report_links_on_standard_error() {
    let slow_links = Mutex::new(BTreeSet::new());
    via::listen(move |command, event| {
        let note = |words: &str| progress::note(&format!("via `{command}`: {words}"));
        match event {
            LinkEvent::Said(line) => note(&line),
            LinkEvent::Waiting(time) => match time.as_secs() {
                FIRST_WAIT_NOTED_S => note("still waiting for its login or its queue"),
                seconds @ 1.. if seconds % 60 == 0 => note(&format!("still waiting after {} min", seconds / 60)),
                _ => {}
            },
            LinkEvent::WantsTerminal(login) => progress::hiding(|| login.run()),
            LinkEvent::Sending(transfer) => note(&transfer.to_string()),
            LinkEvent::RoundTrip(time) if time >= SLOW_ROUND_TRIP => {
                if slow_links.lock().unwrap_or_else(PoisonError::into_inner).insert(command.to_owned()) {
                    note(&format!(
                        "a round trip takes {} ms, which slows the run but enters no time",
                        time.as_millis()
                    ));
                }
            }
            // Whoever needed the link reports its loss.
            LinkEvent::RoundTrip(_) | LinkEvent::Up | LinkEvent::Down(_) => {}
        }
    });
}
