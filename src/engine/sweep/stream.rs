//! Compiling a sweep's combinations on all cores, ahead of whoever judges them.

use std::collections::BTreeMap;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};

use super::scope::Scope;
use super::search::Search;
use super::space::Point;
use crate::engine::{Compiled, Workspace};
use crate::options::Settings;
use crate::support::diagnostic::{Error, Result};
use crate::support::pool::{self, Priority};
use crate::support::process::Cancel;

const POLL: Duration = Duration::from_millis(10);
/// How long one slow compile may hold up those behind it.
const PATIENCE: Duration = Duration::from_secs(1);
/// A walk compiles this far ahead for each core, so that none idles while the GPU starts or times a slow variant.
const AHEAD_PER_CORE: usize = 16;

/// Where the combinations come from.
enum Route<'a> {
    Walk(Box<dyn Iterator<Item = Point> + 'a>),
    Search(Box<Search<'a>>),
}

/// A combination and its place in the line.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Ticket {
    place: usize,
    point: Point,
}

struct Delivery {
    compiled: Result<Compiled>,
    took: Duration,
}

pub struct Stream<'a> {
    scope: &'a Scope,
    route: Route<'a>,
    workers: Workers,
    /// How many combinations may have been asked for and not yet taken.
    window: usize,
    asked: usize,
    taken: usize,
    /// Combinations are handed out in the order asked for, which makes a seeded search repeatable. That ends for
    /// good once a compile has outlasted [`PATIENCE`]. Under a budget, no core may wait for another at all.
    keeps_order: bool,
    arrived: BTreeMap<Ticket, Delivery>,
    /// The compiles of those that were taken have lasted this long together.
    compiling: Duration,
}

impl<'a> Stream<'a> {
    /// Begins to compile at once. One core stays free for the base until the first combination is awaited, since no
    /// compile is interrupted for a more urgent one.
    pub fn start(workspace: &Workspace, scope: &'a Scope) -> Self {
        if !scope.is_search {
            return Self::through(workspace, scope, scope.space.walk());
        }
        // A search chooses better the fewer answers it still waits for.
        let window = pool::limit().max(2) + 1;
        Self::along(workspace, scope, Route::Search(Search::new(&scope.space, scope.seed).into()), window)
    }

    /// A stream of just these combinations.
    pub fn through(workspace: &Workspace, scope: &'a Scope, points: impl Iterator<Item = Point> + 'a) -> Self {
        Self::along(workspace, scope, Route::Walk(Box::new(points)), pool::limit() * AHEAD_PER_CORE)
    }

    fn along(workspace: &Workspace, scope: &'a Scope, route: Route<'a>, window: usize) -> Self {
        let mut workers = Workers::new(workspace);
        workers.grow_to(pool::limit() - 1);
        let (keeps_order, arrived, compiling) = (!scope.has_budget, BTreeMap::new(), Duration::ZERO);
        let mut stream = Self { scope, route, workers, window, asked: 0, taken: 0, keeps_order, arrived, compiling };
        stream.ask_ahead(None);
        stream
    }

    /// Waits for the next combination. There is none at the end of the route or after `deadline`.
    pub fn next(&mut self, deadline: Option<Instant>, cancel: &Cancel) -> Result<Option<(Point, Result<Compiled>)>> {
        self.workers.grow_to(pool::limit());
        self.ask_ahead(deadline);
        let waiting_since = Instant::now();
        while self.taken < self.asked && deadline.is_none_or(|deadline| Instant::now() < deadline) {
            cancel.check()?;
            self.arrived.extend(self.workers.finished.try_iter());
            if let Some(first) = self.arrived.first_entry() {
                let is_due = first.key().place == self.taken;
                if !is_due && waiting_since.elapsed() >= PATIENCE {
                    self.keeps_order = false;
                }
                if is_due || !self.keeps_order {
                    self.taken += 1;
                    let (ticket, Delivery { compiled, took }) = first.remove_entry();
                    self.compiling += took;
                    return Ok(Some((ticket.point, compiled)));
                }
            }
            self.arrived.extend(self.workers.wait_briefly()?);
        }
        Ok(None)
    }

    /// Lets a search learn from a combination. A lower cost is better, and one that did not work has none.
    pub fn tell(&mut self, point: Point, cost: Option<f64>) {
        if let Route::Search(search) = &mut self.route {
            search.tell(point, cost);
        }
    }

    /// How long a compile has taken on average.
    pub fn compile_time(&self) -> Duration {
        self.compiling.div_f64(self.taken.max(1) as f64)
    }

    fn ask_ahead(&mut self, deadline: Option<Instant>) {
        let is_late = deadline.is_some_and(|deadline| Instant::now() + self.compile_time() > deadline);
        let most = self.scope.trials.unwrap_or(usize::MAX).min(self.taken + self.window);
        while self.asked < most {
            let next = match &mut self.route {
                Route::Walk(walk) => walk.next(),
                Route::Search(search) => search.ask(is_late),
            };
            let Some(point) = next else { return };
            let settings = self.scope.space.settings(&point);
            self.workers.order(Ticket { place: self.asked, point }, settings);
            self.asked += 1;
        }
    }
}

/// Background jobs that compile what is ordered, until they are dropped.
struct Workers {
    workspace: Workspace,
    /// Dropping it ends the jobs that wait for an order.
    orders: Option<Sender<(Ticket, Settings)>>,
    waiting: Receiver<(Ticket, Settings)>,
    deliver: Sender<(Ticket, Delivery)>,
    finished: Receiver<(Ticket, Delivery)>,
    stop: Cancel,
    jobs: Vec<JoinHandle<()>>,
}

impl Workers {
    fn new(workspace: &Workspace) -> Self {
        let (orders, waiting) = crossbeam_channel::unbounded();
        let (deliver, finished) = crossbeam_channel::unbounded();
        let (workspace, stop) = (workspace.clone(), Cancel::default());
        Self { workspace, orders: Some(orders), waiting, deliver, finished, stop, jobs: Vec::new() }
    }

    fn grow_to(&mut self, count: usize) {
        while self.jobs.len() < count {
            let (workspace, waiting, deliver, stop) =
                (self.workspace.clone(), self.waiting.clone(), self.deliver.clone(), self.stop.clone());
            self.jobs.push(pool::spawn(Priority::Batch, move || {
                for (ticket, settings) in waiting {
                    if stop.is_cancelled() {
                        return;
                    }
                    let started = Instant::now();
                    let compiled = workspace.compile_one_of_many(&settings, &stop);
                    // The receiver outlives these jobs.
                    let _ = deliver.send((ticket, Delivery { compiled, took: started.elapsed() }));
                }
            }));
        }
    }

    fn order(&self, ticket: Ticket, settings: Settings) {
        if let Some(orders) = &self.orders {
            // This cannot fail, since `waiting` is kept here.
            let _ = orders.send((ticket, settings));
        }
    }

    /// The next compile to end, if one does within [`POLL`].
    fn wait_briefly(&self) -> Result<Option<(Ticket, Delivery)>> {
        match self.finished.recv_timeout(POLL) {
            Ok(arrival) => Ok(Some(arrival)),
            Err(RecvTimeoutError::Timeout) if !self.jobs.iter().any(JoinHandle::is_finished) => Ok(None),
            Err(_) => Err(Error::failed("a compile ended in a panic; please report this")),
        }
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.stop.cancel();
        self.orders = None;
        for job in self.jobs.drain(..) {
            // A panic has printed its own message.
            let _ = job.join();
        }
    }
}
