//! Where the workers of a context or of its sensors start.

use std::sync::Arc;

use super::channel::{Channel, Connection, Disconnect};
use super::via::{Link, Visit};
use crate::support::process::Stop;

pub type StartWorker = dyn Fn() -> Result<Box<dyn Channel>, Stop> + Send + Sync;

/// A site never reconnects, since the command may then lead to another GPU.
#[derive(Clone)]
pub enum Site {
    Here(Arc<StartWorker>),
    Far(Arc<Visit>),
}

impl Site {
    pub fn connect(&self) -> Result<Connection, Disconnect> {
        match self {
            Self::Here(start_worker) => Ok(Connection::new(start_worker()?)),
            Self::Far(visit) => visit.connect(),
        }
    }

    pub fn connect_for_context(&self) -> Result<Connection, Disconnect> {
        if let Self::Far(visit) = self
            && let Some(warm) = visit.take_warm_worker()
        {
            return Ok(warm);
        }
        self.connect()
    }

    pub fn link(&self) -> Option<&Arc<Link>> {
        match self {
            Self::Here(_) => None,
            Self::Far(visit) => Some(&visit.link),
        }
    }
}
