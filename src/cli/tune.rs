//! `warpdial tune`.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use clap::ValueHint;

use super::bench::Timing;
use super::outcome::Outcome;
use super::progress::ProgressLine;
use super::results::Reports;
use super::shared::{Global, Open, seconds};
use crate::engine::frozen::FrozenWorkspace;
use crate::engine::sweep::slurm::{Job, Submission};
use crate::engine::sweep::{
    ALL_GPUS, Fleet, MOST_SHARDS, Machines, Options, Shard, Share, Sweep, SweepAxis, TuneCommand, Tuner,
};
use crate::engine::{Opening, Workspace};
use crate::gpu::GpuUse;
use crate::project::BASE;
use crate::report::sweep as report;
use crate::support::diagnostic::{Error, Result};
use crate::support::process::{Cancel, shutdown};
use crate::support::progress::Phase;

const DIVIDING: &str = "Dividing the sweep";
/// A search picks each trial by the results so far, so it has no fixed parts.
const SEARCHING: [&str; 2] = ["budget", "trials"];

/// Try the combinations of some settings, find the fastest, and say which settings made it so
#[derive(clap::Args)]
#[command(after_help = "Examples:
  warpdial tune sgemm.cu                                the project's [tune.vary], else the options that matter
  warpdial tune k.cu --vary define.TILE=16,32,64 --vary max_registers=default,64,96
  warpdial tune transpose.cu --vary kernel=direct,tiled,padded
  warpdial tune k.cu --vary 'param.T=float,Pair<int, 2>' --no-run
  warpdial tune k.cu --vary define.N=1..64 --vary define.M=16..1024*2 --budget 30 -o report.html
  warpdial tune sgemm.cu --via 'ssh one' --via 'ssh two' --gpu all
  warpdial tune sgemm.cu --slurm 8 -- --gpus=1 -c 16")]
pub struct Args {
    /// A .cu, .cuh, .ptx, .ll or .warpdial.toml file
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,
    /// An axis, in place of the project's; also ranges like 1..4, 32..128+32 and 16..256*2
    #[arg(long, value_name = "KEY=V1,V2,...", allow_hyphen_values = true)]
    vary: Vec<String>,
    /// Only compile, and make a short list by an estimate from the code; needs no GPU
    #[arg(long)]
    no_run: bool,
    /// Search for this long instead of trying everything
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    budget: Option<Duration>,
    /// Search this many combinations instead of trying everything
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    trials: Option<u32>,
    /// The search's seed
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Where no axes are given, also try the options that can change results, such as fast_math
    #[arg(long)]
    numerics: bool,
    /// Time everything anew instead of resuming from earlier sweeps
    #[arg(long)]
    fresh: bool,
    /// The variant of the project file that serves as the base
    #[arg(long, value_name = "NAME", default_value = BASE)]
    variant: String,
    /// Do only this part of the sweep, from 1/N to N/N; `results --merge` joins the parts
    #[arg(long, value_name = "I/N", help_heading = DIVIDING, group = "share", conflicts_with_all = SEARCHING)]
    shard: Option<Shard>,
    /// Time the best variants again and name the winner among these merged shards, which the same command has made with --shard
    #[arg(long = "final", value_name = "MERGE.json", value_hint = ValueHint::FilePath)]
    #[arg(help_heading = DIVIDING, group = "share", conflicts_with_all = SEARCHING, conflicts_with = "no_run")]
    final_of: Option<PathBuf>,
    /// Submit it to Slurm as N shards and a final, from a snapshot of the files; `results` shows the progress
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(MOST_SHARDS)))]
    #[arg(help_heading = DIVIDING, group = "share", conflicts_with_all = SEARCHING)]
    slurm: Option<u32>,
    /// Options for sbatch, such as --gpus=1 -c 16
    #[arg(last = true, requires = "slurm", value_name = "SBATCH_OPTION", value_hint = ValueHint::Other)]
    sbatch: Vec<String>,
    #[arg(skip = Instant::now())]
    asked_at: Instant,
    #[command(flatten)]
    reports: Reports,
    #[command(flatten)]
    timing: Timing,
    #[command(flatten)]
    open: Open,
}

impl Args {
    pub fn run(self, global: &Global) -> Result<Outcome> {
        self.check_flags()?;
        if let Some(shards) = self.slurm {
            return self.submit(shards, global);
        }
        let share = match (self.shard, &self.final_of) {
            (Some(shard), _) => Share::Shard { shard, job: None },
            (None, Some(path)) => Share::Final(read_merge(path)?.into()),
            (None, None) => Share::Whole,
        };
        let machines = match &global.via[..] {
            _ if self.no_run => Machines::one(global.machine()?),
            [] | [_] => Machines::one(global.machine_to_launch()?),
            several => {
                let machine = |via: &String| Ok(global.machine_behind(via)?.using_gpu_for(GpuUse::Launches));
                Machines::reach(several.iter().map(machine).collect::<Result<_>>()?)?
            }
        };
        let opened = self.open.workspace_on(machines.ready[0].clone(), self.first_gpu(), &self.file, global)?;
        let command = self.sweep(opened, share, machines)?;
        Ok(outcome(command, &self.reports, global))
    }

    /// Does one task of a Slurm job that was submitted with these arguments: the shard `index`, or else the final.
    pub fn run_task(self, job: &Job, frozen: &FrozenWorkspace, index: Option<u32>, global: &Global) -> Result<Outcome> {
        let sweep = |share| {
            let opening = Opening { gpu: self.first_gpu().map(str::to_owned), ..self.open.opening()? };
            let machine = global.local_machine("tune --slurm")?;
            self.sweep(frozen.open(machine.clone(), opening)?, share, Machines::one(machine))
        };
        if let Some(index) = index {
            let shard = Shard { index, count: job.shards };
            job.note_error(shard, None);
            let command = sweep(Share::Shard { shard, job: Some(job.folder.clone()) });
            job.note_error(shard, command.as_ref().err());
            return Ok(outcome(command?, &Reports::default(), global));
        }
        let merged = job.merged()?;
        let gets_final = merged.complete && !self.no_run;
        let command = if gets_final { sweep(Share::Final(merged.into()))? } else { TuneCommand::without_final(merged) };
        if command.saved.is_some() {
            job.remove_snapshot();
        }
        Ok(outcome(command, &self.reports, global))
    }

    fn check_flags(&self) -> Result<()> {
        self.reports.check_formats()?;
        self.timing.method()?;
        if self.timing.gpu.len() > 1 && self.timing.gpu.iter().any(|gpu| gpu == ALL_GPUS) {
            return Err(Error::input("--gpu all names every GPU already; leave the others out"));
        }
        Ok(())
    }

    /// The default target follows this GPU.
    fn first_gpu(&self) -> Option<&str> {
        self.timing.gpu.first().map(String::as_str).filter(|gpu| *gpu != ALL_GPUS)
    }

    fn sweep(&self, opened: Workspace, share: Share, machines: Machines) -> Result<TuneCommand> {
        let workspace = self.starting_from_variant(opened)?;
        let tuner = self.tuner(&workspace, share)?;
        // Until here Ctrl-C ends the program, also while it waits in a queue.
        let fleet = if self.no_run {
            Fleet::default()
        } else {
            TuneCommand::start_gpus(&workspace, machines, &self.timing.gpu)?
        };
        let (cancel, line) = (Cancel::default(), ProgressLine::bar());
        shutdown::cancel_on_interrupt(&cancel);
        TuneCommand::run(tuner, fleet, &|step| line.show(&step), &cancel)
    }

    /// `--gpu` names a GPU of the nodes, so it plays no part here.
    fn submit(&self, shards: u32, global: &Global) -> Result<Outcome> {
        let opened = self.open.workspace_on(global.local_machine("tune --slurm")?, None, &self.file, global)?;
        let workspace = self.starting_from_variant(opened)?;
        let tuner = self.tuner(&workspace, Share::Shard { shard: Shard { index: 1, count: shards }, job: None })?;
        let arguments = std::env::args_os().collect();
        let submission = Submission { shards, sbatch_options: &self.sbatch, is_timed: !self.no_run, arguments };
        let line = ProgressLine::spinner();
        line.show(&Phase::Compiling.into());
        let (job, remarks) = submission.submit(&tuner, &Cancel::default())?;
        Ok(Outcome::new(report::submitted_text(&job, &self.file), report::submitted_json(&job)).with(remarks))
    }

    fn starting_from_variant(&self, opened: Workspace) -> Result<Workspace> {
        let start = opened.project.variant(&self.variant)?;
        Ok(opened.trying_options().for_only(&start).starting_from(&start))
    }

    fn tuner<'a>(&self, workspace: &'a Workspace, share: Share) -> Result<Tuner<'a>> {
        let axes = self.vary.iter().map(|typed| SweepAxis::parse(typed, &workspace.base)).collect::<Result<_>>()?;
        let options = Options {
            budget: self.budget,
            trials: self.trials.map(|trials| trials as usize),
            asked_at: Some(self.asked_at),
            seed: self.seed,
            numerics: self.numerics,
            fresh: self.fresh,
            method: self.timing.method()?,
            format_diff: Some(report::diff),
        };
        Tuner::new(workspace, axes, options, share)
    }
}

fn read_merge(path: &Path) -> Result<Sweep> {
    let sweep = Sweep::read(path)?;
    if sweep.shards.is_empty() {
        return Err(
            Error::input("this is no merge; `results SHARD.json... --merge -o NAME.json` makes one").at(path, None)
        );
    }
    if !sweep.shards.iter().all(|shard| shard.complete) {
        return Err(
            Error::input("this merge lacks shards, so it can have no final; `results` names them").at(path, None)
        );
    }
    Ok(sweep)
}

fn outcome(TuneCommand { sweep, saved, failure }: TuneCommand, reports: &Reports, global: &Global) -> Outcome {
    let mut outcome = reports.write_saved(sweep, saved, global);
    if let Some(error) = failure {
        outcome.failure = Some(error.cause);
        outcome.diagnostics.extend(error.diagnostics);
    }
    outcome
}
