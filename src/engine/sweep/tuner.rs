//! One sweep from start to end: try the variants, hold a final among the best, and reduce the winner.
//!
//! The [`Scope`] has the combinations to try, and the [`Stream`] compiles them in the background. The [`Scoresheet`]
//! gives each a row, for which a [`Race`] times it if there is a GPU. The [`Schedule`] divides a budget among the steps.

use std::time::{Duration, Instant, SystemTime};

use super::race::Race;
use super::record::{DiffText, Row, Sweep};
use super::reduce::Reducer;
use super::schedule::Schedule;
use super::scope::Scope;
use super::scoresheet::Scoresheet;
use super::stream::Stream;
use super::{SweepAxis, probe, saved};
use crate::asm::listing::Language;
use crate::bench::{Method, Sampler, Session};
use crate::engine::diff::{KernelDiff, Side};
use crate::engine::{Compiled, Workspace};
use crate::options::{Key, Settings};
use crate::project::{BASE, Variant};
use crate::support::diagnostic::{Diagnostic, Result};
use crate::support::files;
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
    /// A sweep holds its winner's diff as the text that this makes of it. Without it, nothing is disassembled.
    pub format_diff: Option<fn(&KernelDiff) -> DiffText>,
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
    pub(super) workspace: &'a Workspace,
    options: Options,
    /// There is none yet if the axes are to come from the effect map.
    scope: Option<Scope>,
}

impl<'a> Tuner<'a> {
    /// With no `axes`, it takes the project's, or else the options that the effect map shows to matter.
    pub fn new(workspace: &'a Workspace, mut axes: Vec<SweepAxis>, options: Options) -> Result<Self> {
        // A fault in the file comes before the lack of a launch or a GPU.
        workspace.input_of(&workspace.base)?.require(&workspace.snapshot)?;
        if axes.is_empty() {
            axes = workspace.project.tune.vary.iter().cloned().map(SweepAxis::from).collect();
        }
        let scope = if axes.is_empty() { None } else { Some(Scope::chosen(workspace, axes, &options)?) };
        Ok(Self { workspace, options, scope })
    }

    /// Without a `session` nothing is launched, and variants are ranked by an estimate, with no winner.
    /// A sweep that is cut short gives the rows that it has, and is not `complete`.
    pub fn run(
        self,
        session: Option<&mut Session>,
        cancel: &Cancel,
        on_event: &(dyn Fn(Event) + Sync),
    ) -> Result<Sweep> {
        let Self { workspace, options, scope } = self;
        let (schedule, date) = (Schedule::start(&options), SystemTime::now());
        let scope = match scope {
            Some(scope) => scope,
            None => {
                let progress = |progress| on_event(Event::Progress(progress));
                Scope::automatic(workspace, &options, schedule.mapping_limit(), &progress, cancel)?
            }
        };
        let mut race = session.map(|session| {
            let sampler = Sampler { session, method: options.method, cancel };
            Race::new(sampler, &workspace.machine.cache, !options.fresh)
        });
        let sweep = Sweep { timing: race.as_mut().map(Race::timing), ..empty_sweep(workspace, &scope, date) };
        on_event(Event::Begun(sweep.clone().into()));

        let scoresheet = Scoresheet::new(workspace, sweep, race);
        let mut run =
            Run { workspace, scope: &scope, schedule, scoresheet, format_diff: options.format_diff, cancel, on_event };
        let ended = run.all_steps();
        run.close(ended)
    }
}

/// A sweep under way.
struct Run<'a> {
    workspace: &'a Workspace,
    scope: &'a Scope,
    schedule: Schedule,
    scoresheet: Scoresheet<'a>,
    format_diff: Option<fn(&KernelDiff) -> DiffText>,
    cancel: &'a Cancel,
    on_event: &'a (dyn Fn(Event) + Sync),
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
        let base = workspace.compile_one_of_many(&Settings::default(), cancel);
        cancel.check()?;
        if let Some(base_error) = probe::fault_of(&base) {
            // A few trial compiles show whether every variant would fail as the base has. The stream is stopped
            // meanwhile, so that they get all the cores.
            drop(stream);
            probe::refuse_common_fault(workspace, scope, base_error, cancel)?;
            stream = Stream::start(workspace, scope);
        }
        self.try_variant(Variant::new(BASE, Settings::default()), &base, &mut pace)?;

        while let Some((point, compiled)) = stream.next(self.deadline(), cancel)? {
            let cost = self.try_variant(scope.space.variant(&point), &compiled, &mut pace)?;
            stream.tell(point, cost);
        }
        // This may compile, so it comes after the rows. What an axis does, they show themselves.
        drop(stream);
        if let Ok(base) = &base {
            self.scoresheet.sweep.diagnostics.extend(workspace.idle_macros(base, cancel));
        }
        Ok(())
    }

    /// Times one variant, reports its row, and gives its cost for a search to learn from.
    fn try_variant(&mut self, variant: Variant, compiled: &Result<Compiled>, pace: &mut Pace) -> Result<Option<f64>> {
        let row = self.scoresheet.add(variant, compiled)?;
        let cost = row.cost();
        (self.on_event)(Event::Tried(row.clone().into()));
        (self.on_event)(Event::Progress(pace.step(Instant::now(), self.deadline())));
        Ok(cost)
    }

    /// When to stop trying variants, which is sooner the longer their launches take.
    fn deadline(&self) -> Option<Instant> {
        self.schedule.end_of_trying(self.scoresheet.race.as_ref().and_then(Race::leading_time))
    }

    fn choose_winner(&mut self) -> Result<()> {
        if self.scoresheet.race.is_some() {
            (self.on_event)(Event::Progress(Progress::closing(Phase::Finals)));
        }
        self.scoresheet.choose_winner(self.schedule.final_limit())
    }

    /// Finds which of the winner's settings made it win, and makes its diff from the base. Both take a base that works,
    /// and a winner that beat it.
    fn reduce_winner(&mut self) -> Result<()> {
        let (workspace, cancel) = (self.workspace, self.cancel);
        let Scoresheet { sweep, race, .. } = &mut self.scoresheet;
        let (Some(winner), Some(race)) = (sweep.winner(), race) else { return Ok(()) };
        let base_works = sweep.variants.iter().any(|row| row.is_base() && row.ranked);
        if winner.is_base() || !base_works {
            return Ok(());
        }
        (self.on_event)(Event::Progress(Progress::closing(Phase::Reducing)));
        let base_settings = &workspace.without_imported_macros(&sweep.base);
        let reducer = Reducer { workspace, space: &self.scope.space, base_settings, cancel };
        let winner = Variant::new(winner.name(), winner.settings.clone());
        let reduce = || reducer.by_time(&winner.settings, race, &self.schedule);
        // The cores are idle while the GPU works, so the diff is made meanwhile.
        let format_diff = self.format_diff;
        let make_diff = || match format_diff {
            Some(format) => Ok(Some(format(&diff_from_base(workspace, &winner, cancel)?))),
            None => Result::<_>::Ok(None),
        };
        let (reduced, diff) = pool::join(reduce, make_diff);
        sweep.reduced = Some(reduced?);
        match diff {
            Ok(diff) => sweep.diff = diff,
            Err(error) => sweep.diagnostics.push(Diagnostic::note(format!("the winner has no diff: {error}"))),
        }
        Ok(())
    }

    /// `ended` says whether all steps were done. A failure is an error only while there is no row to show.
    fn close(self, ended: Result<()>) -> Result<Sweep> {
        let mut sweep = match ended {
            Err(error) if self.scoresheet.sweep.variants.is_empty() => return Err(error),
            ended => self.scoresheet.close(ended),
        };
        sweep.seconds = self.schedule.elapsed().as_secs_f64();
        sweep.diagnostics.extend(warning_of_edits(self.workspace));
        Ok(sweep)
    }
}

/// What is known of a sweep before its first variant.
fn empty_sweep(workspace: &Workspace, scope: &Scope, date: SystemTime) -> Sweep {
    Sweep {
        sweep_format: saved::FORMAT,
        source: workspace.input.source.to_string_lossy().into_owned(),
        started: humantime::format_rfc3339_millis(date).to_string(),
        base: base_on_all_axes(workspace, scope),
        launch_keys: workspace.start.as_ref().map(|start| start.launch.clone()).unwrap_or_default(),
        axes: scope.space.axes.clone(),
        combinations: scope.combinations,
        seed: scope.is_search.then_some(scope.seed),
        ..Sweep::default()
    }
}

/// The base's settings. Where kernels or sources are an axis, they also name the one that the base has.
fn base_on_all_axes(workspace: &Workspace, scope: &Scope) -> Settings {
    let mut implicit = Settings::default();
    if scope.space.axis(&Key::KERNEL).is_some()
        && let Some(kernel) = &workspace.kernel
    {
        implicit.set(&Key::KERNEL, kernel.as_str());
    }
    if scope.space.axis(&Key::SOURCE).is_some() {
        implicit.set(&Key::SOURCE, &*workspace.project.source.to_string_lossy());
    }
    workspace.base.over(&implicit)
}

fn diff_from_base(workspace: &Workspace, winner: &Variant, cancel: &Cancel) -> Result<KernelDiff> {
    let side = |name: &str, own: &Settings| -> Result<Side> {
        let compiled = workspace.compile_one_of_many(own, cancel)?;
        Ok(Side::new(workspace, &compiled, compiled.kernel()?, name.into()))
    };
    let sides = [side(BASE, &Settings::default())?, side(&winner.name, &winner.settings)?];
    workspace.diff(sides, Language::Sass, cancel)
}

/// All variants are compiled from one snapshot, so after an edit the results are of text that is not on the disk.
fn warning_of_edits(workspace: &Workspace) -> Option<Diagnostic> {
    let file = files::short(workspace.snapshot.edited().first()?);
    Some(Diagnostic::warning(format!(
        "{file} was saved during the sweep, whose results are all of the earlier text; run it again for the new"
    )))
}
