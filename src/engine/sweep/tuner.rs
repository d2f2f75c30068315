//! A sweep as it is asked for: its options, its axes, and which part of it this process does.

use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use super::gpus::Gpus;
use super::race::Race;
use super::record::{DiffText, Row, Sweep};
use super::run::Run;
use super::schedule::Schedule;
use super::scope::Scope;
use super::scoresheet::Scoresheet;
use super::shard::Shard;
use super::{Fleet, SweepAxis, saved};
use crate::bench::Method;
use crate::engine::Workspace;
use crate::engine::diff::KernelDiff;
use crate::options::{Key, Settings};
use crate::support::diagnostic::{Error, Result};
use crate::support::process::Cancel;
use crate::support::progress::Progress;

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// A budget or a number of trials makes the sweep a search, which does not try every combination.
    pub budget: Option<Duration>,
    pub trials: Option<usize>,
    /// The budget runs from this moment, if it is given.
    pub asked_at: Option<Instant>,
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

/// How much of a sweep one process does.
pub enum Share {
    Whole,
    /// It keeps its rows in the folder of its Slurm job, if it has one.
    Shard {
        shard: Shard,
        job: Option<PathBuf>,
    },
    /// It holds the final for the rows of these merged shards.
    Final(Box<Sweep>),
}

/// A sweep whose axes have been checked. Making one is quick, so bad input is refused before a GPU is started.
pub struct Tuner<'a> {
    pub(super) workspace: &'a Workspace,
    options: Options,
    share: Share,
    /// There is none yet if the axes are to come from the effect map.
    pub(super) scope: Option<Scope>,
}

impl<'a> Tuner<'a> {
    /// With no `axes`, it takes the project's, or else the options that the effect map shows to matter.
    pub fn new(workspace: &'a Workspace, mut axes: Vec<SweepAxis>, options: Options, share: Share) -> Result<Self> {
        // A fault in the file comes before the lack of a launch or a GPU.
        workspace.input_of(&workspace.base)?.require(&workspace.snapshot)?;
        if axes.is_empty() {
            axes = workspace.project.tune.vary.iter().cloned().map(SweepAxis::from).collect();
        }
        let shards = match &share {
            Share::Whole => 1,
            _ if axes.is_empty() => {
                let message = "shards must agree on their axes, so they cannot find those themselves; name them with \
                               --vary or in [tune.vary]";
                return Err(Error::input(message));
            }
            Share::Shard { shard, .. } => shard.count as usize,
            Share::Final(merged) => merged.shards.len(),
        };
        let scope = if axes.is_empty() { None } else { Some(Scope::chosen(workspace, axes, &options, shards)?) };
        Ok(Self { workspace, options, share, scope })
    }

    /// With no GPU in `fleet` nothing is launched, and variants are ranked by an estimate, with no winner. Sessions that have
    /// failed are gone from it afterwards. A sweep that is cut short gives the rows that it has, and is not `complete`.
    /// A shard gives the file that it has kept them in too.
    pub fn run(
        self,
        fleet: &mut Fleet,
        cancel: &Cancel,
        on_event: &(dyn Fn(Event) + Sync),
    ) -> Result<(Sweep, Option<PathBuf>)> {
        let Self { workspace, options, share, scope } = self;
        let (schedule, date) = (Schedule::start(&options), SystemTime::now());
        let scope = match scope {
            Some(scope) => scope,
            None => {
                let progress = |progress| on_event(Event::Progress(progress));
                Scope::automatic(workspace, &options, schedule.mapping_limit(), &progress, cancel)?
            }
        };
        let mut race = None;
        if !fleet.sessions.is_empty() {
            let cache = workspace.machine.cache.clone();
            let gpus = Gpus::new(std::mem::take(fleet), options.method, cache, !options.fresh, cancel);
            race = Some(Race::new(gpus, options.method));
        }
        let sweep = Sweep { timing: race.as_ref().map(Race::timing), ..empty_sweep(workspace, &scope, date) };
        on_event(Event::Begun(sweep.clone().into()));

        let scoresheet = Scoresheet::new(workspace, sweep, race);
        let mut run = Run::new(workspace, &scope, &options, schedule, scoresheet, cancel, on_event);
        let ended = match share {
            Share::Whole => run.whole(),
            Share::Shard { shard, job } => run.shard(shard, job),
            Share::Final(merged) => run.final_of(*merged),
        };
        run.close(ended, &mut fleet.sessions)
    }
}

/// What is known of a sweep before its first variant.
pub(super) fn empty_sweep(workspace: &Workspace, scope: &Scope, date: SystemTime) -> Sweep {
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
