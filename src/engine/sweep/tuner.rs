//! One sweep from start to end: try the variants, hold a final among the best, and reduce the winner.

use std::time::{Duration, Instant, SystemTime};

use super::race::Race;
use super::record::{Row, Sweep};
use super::reduce::Reducer;
use super::schedule::Schedule;
use super::scope::Scope;
use super::stream::Stream;
use super::tally::Tally;
use super::{Dimension, probe, saved};
use crate::bench::{Method, Sampler, Session};
use crate::engine::{Compiled, Workspace};
use crate::options::{Key, Settings};
use crate::project::{BASE, Variant};
use crate::support::diagnostic::{Diagnostic, Result};
use crate::support::files::{self, Stamp};
use crate::support::pool;
use crate::support::process::Cancel;
use crate::support::progress::{Pace, Phase, Progress};

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// A budget or a number of trials makes the sweep a search, which does not try every combination.
    pub budget: Option<Duration>,
    pub trials: Option<usize>,
    pub seed: u64,
    /// Whether automatic axes may change numerical results.
    pub numerics: bool,
    /// Whether to disregard the times of earlier sweeps.
    pub fresh: bool,
    pub method: Method,
}

/// What a running sweep tells its caller.
#[derive(Clone, Debug)]
pub enum Event {
    /// The axes are known. The sweep has no variants yet.
    Begun(Box<Sweep>),
    Tried(Box<Row>),
    Progress(Progress),
}

/// A sweep whose axes have been checked. Making one is quick, so bad input is refused before a GPU is started.
pub struct Tuner<'a> {
    workspace: &'a Workspace,
    options: Options,
    /// There is none yet if the axes are to come from the effect map.
    scope: Option<Scope>,
}

impl<'a> Tuner<'a> {
    /// With no `axes`, it takes the project's, or else the options that the effect map shows to matter.
    pub fn new(workspace: &'a Workspace, mut axes: Vec<Dimension>, options: Options) -> Result<Self> {
        // A fault in the file comes before the lack of a launch or a GPU.
        files::read(&workspace.input.source)?;
        if axes.is_empty() {
            axes = workspace.project.tune.vary.iter().cloned().map(Dimension::from).collect();
        }
        let scope = if axes.is_empty() { None } else { Some(Scope::chosen(workspace, axes, &options)?) };
        Ok(Self { workspace, options, scope })
    }

    /// Without a `session` nothing is launched, and variants are ranked by what their cubins tell.
    /// A sweep that is cut short gives the rows that it has, and is not `complete`.
    pub fn run(self, session: Option<&mut Session>, cancel: &Cancel, report: &(dyn Fn(Event) + Sync)) -> Result<Sweep> {
        let Self { workspace, options, scope } = self;
        let schedule = Schedule::start(&options);
        let scope = match scope {
            Some(scope) => scope,
            None => {
                let progress = |progress| report(Event::Progress(progress));
                Scope::automatic(workspace, &options, schedule.mapping_limit(), &progress, cancel)?
            }
        };
        let mut race = session.map(|session| {
            let sampler = Sampler { session, method: options.method, cancel };
            Race::new(sampler, &workspace.machine.cache, !options.fresh)
        });
        let sweep = Sweep { timing: race.as_mut().map(Race::timing), ..empty_sweep(workspace, &scope, &schedule) };
        report(Event::Begun(sweep.clone().into()));

        let tally = Tally::new(workspace, sweep, race);
        let mut run = Run { workspace, scope: &scope, schedule, tally, cancel, report };
        let ended = run.all_steps();
        run.close(ended)
    }
}

/// A sweep under way.
struct Run<'a> {
    workspace: &'a Workspace,
    scope: &'a Scope,
    schedule: Schedule,
    tally: Tally<'a>,
    cancel: &'a Cancel,
    report: &'a (dyn Fn(Event) + Sync),
}

impl Run<'_> {
    fn all_steps(&mut self) -> Result<()> {
        self.try_variants()?;
        self.choose_winner()?;
        self.reduce_winner()
    }

    /// Gives the base a row, and then each combination, until the scope or the time is used up.
    fn try_variants(&mut self) -> Result<()> {
        let (workspace, scope, cancel) = (self.workspace, self.scope, self.cancel);
        let mut pace = Pace::new(Phase::Trying, scope.rows());

        // The first combinations compile in the background while the base does.
        let mut stream = Stream::start(workspace, scope);
        let base = workspace.compile(&Settings::default(), cancel);
        cancel.check()?;
        if let Some(base_error) = probe::fault_of(&base) {
            drop(stream);
            stream = Stream::start(&probe::workspace_for_variants(workspace, scope, base_error, cancel)?, scope);
        }
        self.try_variant(Variant::new(BASE, Settings::default()), &base, &mut pace)?;

        while let Some((point, compiled)) = stream.next(self.deadline(), cancel)? {
            let cost = self.try_variant(scope.space.variant(&point), &compiled, &mut pace)?;
            stream.tell(point, cost);
        }
        Ok(())
    }

    /// Times one variant, reports its row, and gives its cost for a search to learn from.
    fn try_variant(&mut self, variant: Variant, compiled: &Result<Compiled>, pace: &mut Pace) -> Result<Option<f64>> {
        let row = self.tally.add(variant, compiled)?;
        let cost = row.cost();
        (self.report)(Event::Tried(row.clone().into()));
        (self.report)(Event::Progress(pace.step(Instant::now(), self.deadline())));
        Ok(cost)
    }

    /// When to stop trying variants, which is sooner the longer their launches take.
    fn deadline(&self) -> Option<Instant> {
        self.schedule.end_of_trying(self.tally.race.as_ref().and_then(Race::leading_time))
    }

    fn choose_winner(&mut self) -> Result<()> {
        if self.tally.race.is_some() {
            (self.report)(Event::Progress(Progress::closing(Phase::Finals)));
        }
        self.tally.choose_winner(self.schedule.final_limit())
    }

    /// Finds which of the winner's settings made it win. That takes a base that works, and a winner that beat it.
    fn reduce_winner(&mut self) -> Result<()> {
        let (workspace, cancel) = (self.workspace, self.cancel);
        let Tally { sweep, race, .. } = &mut self.tally;
        let Some(winner) = sweep.winner() else { return Ok(()) };
        if winner.is_base() || !sweep.variants[0].ranked {
            return Ok(());
        }
        (self.report)(Event::Progress(Progress::closing(Phase::Reducing)));
        let reducer = Reducer { workspace, space: &self.scope.space, base: &sweep.base, cancel };
        let reduced = match race {
            None => reducer.by_code(&winner.settings),
            Some(race) => {
                let warm = || {
                    pool::map(&[&Settings::default(), &winner.settings], |own| {
                        let compiled = workspace.compile(own, cancel)?;
                        workspace.machine.compiler.sass(&compiled.build, Some(compiled.kernel()?), cancel)
                    })
                };
                pool::join(|| reducer.by_time(&winner.settings, race, &self.schedule), warm).0
            }
        };
        sweep.reduced = Some(reduced?);
        Ok(())
    }

    /// `ended` says whether all steps were done. A failure is an error only while there is no row to show.
    fn close(self, ended: Result<()>) -> Result<Sweep> {
        let mut sweep = match ended {
            Err(error) if self.tally.sweep.variants.is_empty() => return Err(error),
            ended => self.tally.close(ended),
        };
        sweep.seconds = self.schedule.elapsed().as_secs_f64();
        sweep.diagnostics.extend(warning_of_edits(self.workspace, self.schedule.date));
        Ok(sweep)
    }
}

/// What is known of a sweep before its first variant.
fn empty_sweep(workspace: &Workspace, scope: &Scope, schedule: &Schedule) -> Sweep {
    let source = workspace.input.source.to_string_lossy().into_owned();
    // Where kernels or sources are an axis, the base has a value on it too.
    let mut defaults = Settings::default();
    if let Some(kernel) = &workspace.kernel {
        defaults.set(&Key::KERNEL, kernel.as_str());
    }
    defaults.set(&Key::SOURCE, source.as_str());
    Sweep {
        sweep_format: saved::FORMAT,
        source,
        started: saved::timestamp(schedule.date),
        base: workspace.base.over(&defaults.filtered(|key, _| scope.space.dimension(key).is_some())),
        axes: scope.space.dimensions.clone(),
        combinations: scope.combinations,
        seed: scope.is_search.then_some(scope.seed),
        ..Sweep::default()
    }
}

/// Each variant is compiled from the files as they are at that moment.
fn warning_of_edits(workspace: &Workspace, date: Duration) -> Option<Diagnostic> {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let during = date.as_secs_f64()..now.as_secs_f64();
    let consulted = workspace.machine.compiler.consulted();
    let edited =
        consulted.iter().find(|path| Stamp::of(path).is_some_and(|stamp| during.contains(&stamp.seconds())))?;
    let file = files::short(edited);
    Some(Diagnostic::warning(format!(
        "{file} was saved during the sweep, so its variants may not compare; run it again"
    )))
}
