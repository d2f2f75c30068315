//! Giving the terminal to a command that asks for a password, or about a host's key.

use std::sync::{Arc, Mutex};
use std::thread;

use super::link::{Link, START_POLL};
use crate::support::files;
use crate::support::process::Piped;
use crate::support::sync::lock;

/// The command stands still until one of these methods is called.
#[derive(Clone)]
pub struct Login(pub(super) Arc<Link>);

impl Login {
    /// The command has the terminal until it has got through or failed.
    pub fn run(&self) {
        self.lend_terminal_unless_to(None);
    }

    /// The same, for a terminal that was in raw mode. ssh has taken those modes for the user's own, and would show no
    /// answer and heed no Ctrl-C, so the command is started again.
    pub fn run_afresh(&self) {
        self.lend_terminal_unless_to(self.0.restart());
    }

    fn lend_terminal_unless_to(&self, ended: Option<Arc<Piped>>) {
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let (_turn, link) = (lock(&ONE_AT_A_TIME), &self.0);
        while link.is_starting() {
            if let Some(piped) = link.piped()
                && ended.as_ref().is_none_or(|old| !Arc::ptr_eq(&piped, old))
                && let Err(error) = piped.lend_terminal()
            {
                link.fail(&format!("asks for the terminal, and cannot have it: {}", files::reason(&error)));
            }
            thread::sleep(START_POLL);
        }
        if let Some(piped) = link.piped() {
            piped.take_terminal_back();
        }
    }
}
