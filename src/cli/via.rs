//! Where a command's GPUs are, and what it says on standard error about the way there.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Duration;

use super::progress;
use crate::gpu::via::{self, LinkEvent};
use crate::support::diagnostic::{Error, Result};
use crate::support::files;
use crate::support::sync::lock;

const FIRST_WAIT_NOTED_S: u64 = 3;
const SLOW_ROUND_TRIP: Duration = Duration::from_millis(20);

/// The `via` of the user's configuration. The rest of that file is the TUI's, and its faults stop no other command.
pub fn configured() -> Result<Option<String>> {
    let path = files::config_file();
    if !path.exists() {
        return Ok(None);
    }
    let text = files::read_text(&path)?;
    if !text.to_lowercase().contains("via") {
        return Ok(None);
    }
    #[derive(serde::Deserialize)]
    struct File {
        via: Option<String>,
        #[serde(flatten)]
        rest: toml::Table,
    }
    let file: File = files::parse_toml(&text, &path)?;
    let tables = std::iter::once(&file.rest).chain(file.rest.values().filter_map(toml::Value::as_table));
    if let Some(stray) = tables.flat_map(toml::Table::keys).find(|key| key.eq_ignore_ascii_case("via")) {
        let message = format!("`{stray}` has no effect here; write `via`, above the first [table]");
        return Err(Error::input(message).at(&path, None));
    }
    Ok(file.via)
}

/// Of the values before a command and those after it, clap would keep only the latter.
pub fn refuse_dropped(parsed: &[String]) -> Result<()> {
    let own = std::env::args_os().take_while(|word| word != "--");
    let typed = own.filter(|word| word == "--via" || word.as_encoded_bytes().starts_with(b"--via=")).count();
    if typed > parsed.len() && !parsed.is_empty() {
        return Err(Error::input("--via is given both before and after the command; put them all after it"));
    }
    Ok(())
}

pub fn report_links_on_standard_error() {
    let measured = Mutex::new(BTreeSet::new());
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
            // A later one may have waited behind an upload.
            LinkEvent::RoundTrip(time) => {
                let is_first = lock(&measured).insert(command.to_owned());
                if is_first && time >= SLOW_ROUND_TRIP {
                    note(&format!(
                        "a round trip takes {} ms, which slows the run but not the kernels' times",
                        time.as_millis()
                    ));
                }
            }
            // Whoever needed the link reports its loss.
            LinkEvent::Up | LinkEvent::Down(_) => {}
        }
    });
}
