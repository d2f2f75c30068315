//! One sweep from start to end: which variants to try, for how long, and what to do when the base does not compile.

use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use super::race::Race;
use super::record::{Row, Sweep};
use super::reduce::Reducer;
use super::search::Search;
use super::space::{Point, Space};
use super::stream::{Route, Stream};
use super::tally::Tally;
use super::{Dimension, automatic, saved};
use crate::bench::{Method, Session};
use crate::engine::{Compiled, Workspace};
use crate::options::Settings;
use crate::project::BASE;
use crate::support::diagnostic::{Cause, Diagnostic, Error, Result};
use crate::support::files::{self, Stamp};
use crate::support::pool;
use crate::support::process::Cancel;
use crate::support::progress::{Pace, Phase, Progress};

/// The most that are covered without a budget.
const MOST_COMBINATIONS: usize = 50_000;
/// How many are searched of a space that the user did not choose.
const AUTOMATIC_TRIALS: usize = 120;
const MAPPING_LIMIT: Duration = Duration::from_secs(60);
/// How long the final samples; each comparison of the reduction takes half of that.
const FINAL_LIMIT: Duration = Duration::from_millis(600);
/// About how many launches the two take at the least.
const CLOSING_LAUNCHES: u32 = 400;
/// Variants that are tried for one that compiles, when the base does not.
const PROBES: usize = 12;

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Either of these makes the sweep a search.
    pub budget: Option<Duration>,
    pub trials: Option<usize>,
    pub seed: u64,
    /// Whether automatic axes may change numerical results.
    pub numerics: bool,
    /// Whether to disregard the times of earlier sweeps.
    pub fresh: bool,
    pub method: Method,
}

#[derive(Clone, Debug)]
pub enum Event {
    /// With no variants yet.
    Begun(Box<Sweep>),
    Tried(Box<Row>),
    Progress(Progress),
}

pub struct Tuner<'a> {
    workspace: &'a Workspace,
    options: Options,
    /// Unknown until the effect map has been made.
    space: Option<Space>,
}

impl<'a> Tuner<'a> {
    /// Refuses a bad or oversized space at once. With no `axes`, it takes the project's, else the effect map's.
    pub fn new(workspace: &'a Workspace, mut axes: Vec<Dimension>, options: Options) -> Result<Self> {
        // A fault in the file comes before the lack of a launch or a GPU.
        files::read(&workspace.input.source)?;
        if axes.is_empty() {
            axes.extend(workspace.project.tune.vary.iter().cloned().map(Dimension::from));
        }
        let space = (!axes.is_empty()).then(|| space(workspace, axes)).transpose()?;
        if let Some(space) = &space {
            if options.budget.is_none() && options.trials.is_none() && space.count(MOST_COMBINATIONS).is_none() {
                return Err(oversized(space));
            }
            let toolchains = space.dimensions.iter().filter(|dimension| dimension.key == "toolchain");
            for name in toolchains.flat_map(|dimension| dimension.values.iter().flatten()) {
                workspace.machine.toolchains.get(Some(&name.to_string()))?;
            }
        }
        Ok(Self { workspace, options, space })
    }

    /// Without a `session` nothing is run. A sweep that is cut short gives what it has, and is not `complete`.
    pub fn run(self, session: Option<&mut Session>, cancel: &Cancel, report: &(dyn Fn(Event) + Sync)) -> Result<Sweep> {
        let Self { workspace, mut options, space: chosen } = self;
        let (started, date) = (Instant::now(), SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
        let is_automatic = chosen.is_none();
        let space = chosen.map(Ok).unwrap_or_else(|| {
            let limit = options.budget.map_or(MAPPING_LIMIT, |budget| budget / 2);
            let progress = |done, total| report(Event::Progress(Progress::of(Phase::Mapping, done, total)));
            space(workspace, automatic::axes(workspace, options.numerics, limit, cancel, &progress)?)
        })?;
        let combinations = space.count(MOST_COMBINATIONS);
        if is_automatic && options.budget.is_none() && combinations.is_none_or(|count| count > AUTOMATIC_TRIALS) {
            options.trials.get_or_insert(AUTOMATIC_TRIALS);
        }
        let Method { mode, margin, .. } = options.method;
        let mut race =
            session.map(|session| Race::new(session, &workspace.machine.cache, mode, margin, !options.fresh));
        let sweep = Sweep {
            sweep_format: saved::FORMAT,
            source: workspace.input.source.to_string_lossy().into(),
            started: saved::timestamp(date),
            base: workspace.base.clone(),
            axes: space.dimensions.clone(),
            combinations,
            seed: (options.budget.is_some() || options.trials.is_some()).then_some(options.seed),
            timing: race.as_mut().map(Race::timing),
            ..Sweep::default()
        };
        report(Event::Begun(sweep.clone().into()));
        let mut run =
            Run { workspace, options, space: &space, started, cancel, report, tally: Tally::new(sweep, race) };
        let mut sweep = match run.try_variants().and_then(|()| run.conclude()) {
            Err(error) if run.tally.sweep.variants.is_empty() => return Err(error),
            ended => Sweep { seconds: started.elapsed().as_secs_f64(), ..run.tally.close(ended) },
        };
        sweep.diagnostics.extend(edited_since(workspace, date));
        Ok(sweep)
    }
}

/// Each variant is compiled from the files as they are at that moment.
fn edited_since(workspace: &Workspace, date: Duration) -> Option<Diagnostic> {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let during = date.as_secs_f64()..now.as_secs_f64();
    let is_edited = |path: &PathBuf| Stamp::of(path).is_some_and(|stamp| during.contains(&stamp.seconds()));
    let file = files::short(&workspace.machine.compiler.consulted().into_iter().find(is_edited)?);
    Some(Diagnostic::warning(format!(
        "{file} was saved during the sweep, so its variants may not compare; run it again"
    )))
}

fn space(workspace: &Workspace, axes: Vec<Dimension>) -> Result<Space> {
    let project = &workspace.project;
    let space = Space::new(axes, &workspace.base, &project.tune.require, &project.file)?;
    if space.count(0) == Some(0) {
        let line = project.tune.require.first().and_then(|condition| condition.line);
        return Err(Error::input("`require` removes every combination of these axes").at(&project.file, line));
    }
    Ok(space)
}

fn oversized(space: &Space) -> Error {
    let size = space.size();
    let size = if size < 9e15 { size.to_string() } else { format!("{size:.2e}") };
    Error::input(format!(
        "this space has {size} combinations, and a sweep covers at most {MOST_COMBINATIONS}; \
         search it with --budget SECONDS, or give fewer values"
    ))
}

struct Run<'a> {
    workspace: &'a Workspace,
    options: Options,
    space: &'a Space,
    started: Instant,
    cancel: &'a Cancel,
    report: &'a (dyn Fn(Event) + Sync),
    tally: Tally<'a>,
}

impl<'a> Run<'a> {
    fn try_variants(&mut self) -> Result<()> {
        let Self { space, cancel, report, .. } = *self;
        let total = self.tally.sweep.combinations.into_iter().chain(self.options.trials).min();
        let mut pace = Pace::new(Phase::Trying, total.map(|total| total.saturating_add(1)));
        let mut stream = self.stream(self.workspace);
        let base = stream.base(cancel)?;
        if let Err(error) = base.as_ref().map_err(Error::clone).and_then(Compiled::kernel) {
            drop(stream);
            stream = self.stream(&self.led_by_another(error)?);
            _ = stream.base(cancel)?;
        }
        let mut next = Some((None::<Point>, base));
        while let Some((point, compiled)) = next {
            let name = point.as_ref().map_or(BASE.into(), |point| space.name(point));
            let settings = point.as_ref().map(|point| space.settings(point)).unwrap_or_default();
            let row = self.tally.add(self.workspace, &name, settings, &compiled, cancel)?;
            point.into_iter().for_each(|point| stream.tell(point, row.cost()));
            report(Event::Tried(row.clone().into()));
            let deadline = self.deadline();
            report(Event::Progress(pace.step(Instant::now(), deadline)));
            next = stream.next(deadline, cancel)?.map(|(point, compiled)| (Some(point), compiled));
        }
        Ok(())
    }

    fn stream(&self, workspace: &Workspace) -> Stream<'a> {
        let route = match self.tally.sweep.seed {
            Some(seed) => {
                Route::Search(Search::new(self.space, seed).into(), self.options.trials.unwrap_or(usize::MAX))
            }
            None => Route::Walk(self.space.walk()),
        };
        Stream::start(workspace, self.space, route)
    }

    /// A base may lack what only the axes give, such as a macro. The front end is then chosen for a variant that
    /// compiles. If none does, for one and the same reason, that is not found out thousands of times.
    fn led_by_another(&self, base_error: Error) -> Result<Workspace> {
        let mut random = fastrand::Rng::with_seed(self.options.seed);
        let drawn = (0..PROBES).filter_map(|_| self.space.draw(&mut random));
        let points: Vec<_> = self.space.walk().take(1).chain(drawn).collect();
        let is_always_set = |key: &str| self.space.dimensions.iter().any(|d| d.key == key && !d.values.contains(&None));
        let mut errors = Vec::new();
        for batch in points.chunks(pool::limit()) {
            let tried = pool::map(batch, |point| {
                let own = self.space.settings(point);
                let fixed: Settings =
                    own.iter().filter(|(key, _)| is_always_set(key)).map(|(k, v)| (k.into(), v.clone())).collect();
                let led = Workspace { base: fixed.over(&self.workspace.base), ..self.workspace.clone() };
                led.compile(&own, self.cancel)?.kernel()?;
                Ok(led)
            });
            for outcome in tried {
                match outcome {
                    Ok(led) => return Ok(led),
                    Err(error) => errors.push(error),
                }
            }
        }
        self.cancel.check()?;
        let is_assertion = ["static assert", "#error"].iter().any(|sign| base_error.message().contains(sign));
        let is_small = self.tally.sweep.combinations.is_some_and(|count| count <= PROBES);
        let is_common = errors.iter().all(|error: &Error| error.first() == base_error.first());
        match is_common && (base_error.cause != Cause::Failed || !(is_small || is_assertion)) {
            true => Err(base_error),
            false => Ok(self.workspace.clone()),
        }
    }

    /// Picks the winner, and works out what made it win.
    fn conclude(&mut self) -> Result<()> {
        let Self { workspace, space, cancel, report, .. } = *self;
        let limit = self.final_limit();
        if self.tally.race.is_some() {
            report(Event::Progress(Progress::closing(Phase::Finals)));
        }
        self.tally.choose(limit, cancel)?;
        let Tally { sweep, race, .. } = &mut self.tally;
        let has_base = sweep.variants[0].ranked;
        let Some(winner) = sweep.winner().filter(|winner| has_base && !winner.is_base()) else { return Ok(()) };
        report(Event::Progress(Progress::closing(Phase::Reducing)));
        let (reducer, winner) = (Reducer { workspace, space, cancel }, winner.settings.clone());
        let deadline = self.options.budget.and_then(|budget| self.started.checked_add(budget));
        sweep.reduced = Some(match race {
            None => reducer.by_code(&winner)?,
            Some(race) => std::thread::scope(|scope| {
                // The cores are idle now, and the report will want both listings for its diff.
                for own in [Settings::default(), winner.clone()] {
                    scope.spawn(move || {
                        let compiled = workspace.compile(&own, cancel)?;
                        workspace.machine.compiler.sass(&compiled.build, Some(compiled.kernel()?), cancel)
                    });
                }
                reducer.by_time(race, &winner, limit / 2, deadline)
            })?,
        });
        Ok(())
    }

    /// When the search must end, for the final and the reduction to fit into the budget too.
    fn deadline(&self) -> Option<Instant> {
        let budget = self.options.budget?;
        let launch = self.tally.race.as_ref().and_then(Race::leading_time);
        let reserve = launch.map(|launch| (self.final_limit() * 3).max(launch * CLOSING_LAUNCHES).min(budget / 2));
        self.started.checked_add(budget - reserve.unwrap_or_default())
    }

    fn final_limit(&self) -> Duration {
        let usual = self.options.method.time_limit.unwrap_or(FINAL_LIMIT);
        self.options.budget.map_or(usual, |budget| usual.min(budget / 10))
    }
}
