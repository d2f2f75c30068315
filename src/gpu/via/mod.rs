//! GPUs behind a command of the user's, such as `ssh host` or `srun --gpus=1`. docs/remote.md has the user's view.
//!
//! One run of the command is a [`Link`]. The `handshake` gets a matching warpdial running at its far end, as the
//! `relay`, which starts the same workers there that would otherwise run here.

mod event;
mod far_worker;
mod frame;
mod handshake;
mod link;
mod login;
mod pulse;
pub mod relay;

use std::path::Path;
use std::sync::{Arc, Mutex};

pub use event::{LinkEvent, Transfer, listen};
use far_worker::FarWorker;
pub use handshake::release;
pub use link::Link;
use link::Route;
pub use login::Login;

use super::channel::{Connection, Disconnect};
use super::host::{ask_for_inventory, no_answer};
use super::protocol::Inventory;
use crate::support::cache::CacheKey;
use crate::support::diagnostic::{Error, Result};
use crate::support::files;
use crate::support::process::Cancel;
use crate::support::sync::lock;

/// The code of the error that a link could not be made, or was lost.
pub const LINK: &str = "link";
const PATIENCE_VARIABLE: &str = "WARPDIAL_VIA_TIMEOUT";
const DEFAULT_PATIENCE_S: u64 = 30;

/// A command, and its latest run. Making one runs nothing.
pub struct Via {
    route: Route,
    visit: Mutex<Option<Arc<Visit>>>,
}

/// One run of the command, and what was found there. The next may land on another machine.
pub struct Visit {
    pub link: Arc<Link>,
    inventory: Mutex<Option<Inventory>>,
    /// The worker that listed the GPUs has started the driver, which the first context then need not do again.
    warm_worker: Mutex<Option<Connection>>,
}

impl Via {
    /// `command` is split into words as a shell would, but no shell runs it. One from a file has that file's `folder`.
    pub fn new(command: &str, folder: Option<&Path>) -> Result<Self> {
        let Some(mut words) = shlex::split(command).filter(|words| !words.is_empty()) else {
            return Err(Error::input(format!(
                "via = `{command}`: it takes a command with its quotes closed, such as 'ssh host', or `local`"
            )));
        };
        let patience_s = files::limit(PATIENCE_VARIABLE, DEFAULT_PATIENCE_S)?.max(2);
        if words[0].contains('/')
            && let Some(folder) = folder
        {
            words[0] = folder.join(&words[0]).to_string_lossy().into();
        }
        let route = Route { command: command.trim().into(), words, folder: folder.map(Path::to_owned), patience_s };
        Ok(Self { route, visit: Mutex::default() })
    }

    pub fn command(&self) -> &str {
        &self.route.command
    }

    /// The inventory that it has last led to is remembered under this.
    pub fn memo_key(&self) -> CacheKey {
        CacheKey::new("gpus", &("behind", &self.route.words))
    }

    /// The latest visit, even if its link is down. The first is started now.
    pub fn visit(&self) -> Arc<Visit> {
        let start = || {
            let link = Link::start(self.route.clone());
            Arc::new(Visit { link, inventory: Mutex::default(), warm_worker: Mutex::default() })
        };
        lock(&self.visit).get_or_insert_with(start).clone()
    }

    /// Ends the command once nothing uses it. The next visit runs it again.
    pub fn leave(&self) {
        lock(&self.visit).take();
    }

    pub fn leave_if_down(&self) {
        lock(&self.visit).take_if(|visit| visit.link.failure().is_some());
    }
}

impl Visit {
    pub fn wait_until_up(&self, cancel: &Cancel) -> Result<()> {
        self.link.wait_until_up(cancel)
    }

    pub fn inventory(&self) -> Result<Inventory> {
        self.wait_until_up(&Cancel::default())?;
        let mut known = lock(&self.inventory);
        if let Some(inventory) = &*known {
            return Ok(inventory.clone());
        }
        let mut connection = self.connect().map_err(no_answer)?;
        let inventory = ask_for_inventory(&mut connection)?;
        *lock(&self.warm_worker) = Some(connection);
        Ok(known.insert(inventory).clone())
    }

    pub fn connect(&self) -> Result<Connection, Disconnect> {
        match self.link.failure() {
            Some(failure) => Err(Disconnect::Link(failure)),
            None => Ok(Connection::new(Box::new(FarWorker::start(&self.link)))),
        }
    }

    pub fn take_warm_worker(&self) -> Option<Connection> {
        lock(&self.warm_worker).take()
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        self.link.close();
    }
}
