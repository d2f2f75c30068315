//! Compiling a sweep's variants on all cores, ahead of whoever judges them.

use std::collections::BTreeMap;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};

use super::search::Search;
use super::space::{Point, Space, Walk};
use crate::engine::{Compiled, Workspace};
use crate::options::Settings;
use crate::support::diagnostic::{Error, Result};
use crate::support::process::Cancel;

const POLL: Duration = Duration::from_millis(10);
/// Variants come in the order asked for, which makes a seeded search repeatable, until one holds up the rest this long.
const PATIENCE: Duration = Duration::from_secs(1);
/// Enough that no core idles while the GPU starts or a slow variant is timed.
const AHEAD_PER_JOB: usize = 16;

/// Which combinations to go through.
pub enum Route<'a> {
    Walk(Walk<'a>),
    /// At most this many more.
    Search(Box<Search<'a>>, usize),
}

/// A variant's place in line and its combination, which the base has none of.
type Ticket = (usize, Option<Point>);

pub struct Stream<'a> {
    space: &'a Space,
    route: Route<'a>,
    /// How many variants may have been asked for and not taken.
    window: usize,
    asked: usize,
    taken: usize,
    is_orderly: bool,
    arrived: BTreeMap<Ticket, Result<Compiled>>,
    orders: Option<Sender<(Ticket, Settings)>>,
    results: Receiver<(Ticket, Result<Compiled>)>,
    stop: Cancel,
    threads: Vec<JoinHandle<()>>,
}

impl<'a> Stream<'a> {
    /// Starts with the base.
    pub fn start(workspace: &Workspace, space: &'a Space, route: Route<'a>) -> Self {
        let jobs = crate::support::pool::limit();
        let (orders, waiting) = crossbeam_channel::unbounded::<(Ticket, Settings)>();
        let (finished, results) = crossbeam_channel::unbounded();
        let stop = Cancel::default();
        let spawn = |_| {
            let (workspace, waiting, finished, stop) =
                (workspace.clone(), waiting.clone(), finished.clone(), stop.clone());
            std::thread::spawn(move || {
                for (ticket, own) in waiting.iter().take_while(|_| !stop.is_cancelled()) {
                    let _ = finished.send((ticket, workspace.compile(&own, &stop)));
                }
            })
        };
        let threads = (0..jobs).map(spawn).collect();
        // A search chooses better the fewer answers it still waits for.
        let window = if matches!(route, Route::Walk(_)) { jobs * AHEAD_PER_JOB } else { jobs.max(2) + 2 };
        let _ = orders.send(((0, None), Settings::default()));
        let (orders, arrived) = (Some(orders), BTreeMap::new());
        Self { space, route, window, asked: 1, taken: 0, is_orderly: true, arrived, orders, results, stop, threads }
    }

    /// The outcome for the base, which must be taken first.
    pub fn base(&mut self, cancel: &Cancel) -> Result<Result<Compiled>> {
        self.take(None, cancel)?.map(|(_, outcome)| outcome).ok_or_else(Error::cancelled)
    }

    /// The next variant, or `None` at the end of the route or at the deadline.
    pub fn next(&mut self, deadline: Option<Instant>, cancel: &Cancel) -> Result<Option<(Point, Result<Compiled>)>> {
        Ok(self.take(deadline, cancel)?.and_then(|(point, outcome)| Some((point?, outcome))))
    }

    /// Lower is better, and `None` is a variant that did not work.
    pub fn tell(&mut self, point: Point, cost: Option<f64>) {
        if let Route::Search(search, _) = &mut self.route {
            search.tell(point, cost);
        }
    }

    fn take(
        &mut self,
        deadline: Option<Instant>,
        cancel: &Cancel,
    ) -> Result<Option<(Option<Point>, Result<Compiled>)>> {
        self.ask_ahead();
        let waiting = Instant::now();
        while self.taken < self.asked && deadline.is_none_or(|deadline| Instant::now() < deadline) {
            cancel.check()?;
            self.arrived.extend(self.results.try_iter());
            if let Some(first) = self.arrived.first_entry() {
                let is_due = first.key().0 == self.taken;
                self.is_orderly &= is_due || self.taken == 0 || waiting.elapsed() < PATIENCE;
                if is_due || !self.is_orderly {
                    self.taken += 1;
                    let ((_, point), outcome) = first.remove_entry();
                    return Ok(Some((point, outcome)));
                }
            }
            match self.results.recv_timeout(POLL) {
                Ok((ticket, outcome)) => drop(self.arrived.insert(ticket, outcome)),
                Err(RecvTimeoutError::Timeout) if !self.threads.iter().any(JoinHandle::is_finished) => {}
                Err(_) => return Err(Error::failed("a compile ended in a panic; please report this")),
            }
        }
        Ok(None)
    }

    fn ask_ahead(&mut self) {
        while self.asked - self.taken < self.window {
            let point = match &mut self.route {
                Route::Walk(walk) => walk.next(),
                Route::Search(search, most) => (self.asked <= *most).then(|| search.ask()).flatten(),
            };
            let Some((point, orders)) = point.zip(self.orders.as_ref()) else { return };
            let own = self.space.settings(&point);
            let _ = orders.send(((self.asked, Some(point)), own));
            self.asked += 1;
        }
    }
}

impl Drop for Stream<'_> {
    fn drop(&mut self) {
        self.stop.cancel();
        self.orders = None;
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}
