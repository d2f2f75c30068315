//! Asking for consent on the command line.

use std::io::{self, IsTerminal};

use super::outcome::say;
use super::shared::Global;
use crate::project::Consent;
use crate::support::diagnostic::Result;
use crate::support::{files, text};

/// Runs `open` again each time that it asks for consent and gets it, from `--trust` or from the user.
pub fn asking<T>(global: &Global, open: impl Fn() -> Result<T>) -> Result<T> {
    loop {
        let error = match open() {
            Ok(opened) => return Ok(opened),
            Err(error) => error,
        };
        let Some(consent) = Consent::asked_by(&error) else { return Err(error) };
        if !global.trust && !agrees(&consent) {
            return Err(error);
        }
        if let Err(error) = consent.grant() {
            say(&text::printable(&format!("warning: your consent holds for this run only: {error}")));
        }
    }
}

fn agrees(consent: &Consent) -> bool {
    if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
        return false;
    }
    say(&text::printable(&format!("{} wants to:", files::short(&consent.file))));
    for wish in &consent.wishes {
        say(&format!("  {}", text::printable(wish)));
    }
    say("That can run any program as you. Allow it, now and from now on? [y/N]");
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).is_ok() && matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
}
