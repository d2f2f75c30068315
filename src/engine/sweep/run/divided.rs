//! The runs of a sweep that is divided: each shard, and the final that follows their merge.

use std::collections::HashSet;
use std::path::PathBuf;

use super::{Run, idle_macros};
use crate::engine::sweep::checkpoint::{self, Checkpoint};
use crate::engine::sweep::fingerprint::Fingerprint;
use crate::engine::sweep::race::MOST_CONTENDERS;
use crate::engine::sweep::record::{Part, Row, Sweep};
use crate::engine::sweep::shard::{Division, Shard};
use crate::engine::sweep::stream::Stream;
use crate::engine::sweep::{Event, saved};
use crate::support::diagnostic::{Cause, Diagnostic, Error, Result};
use crate::support::pool;
use crate::support::progress::{Pace, Phase};

/// Every shard compiles these if the base does not work.
const MOST_TRIES_FOR_ANCHOR: usize = 200;
/// The code of the error that the rows of a merge are not those of the run that was to hold its final.
pub const OTHER_SWEEP: &str = "other-sweep";

impl Run<'_> {
    pub fn shard(&mut self, shard: Shard, job: Option<PathBuf>) -> Result<()> {
        let space = &self.scope.space;
        let mut points = Division::new(self.workspace, space).part(shard);
        let sweep = &mut self.scoresheet.ledger.sweep;
        sweep.shard = Some(Part { index: shard.index, count: shard.count, combinations: points.len() });
        self.pace = Pace::new(Phase::Trying, Some(points.len() + 1));
        self.find_anchor()?;
        self.resume(shard, job);

        let done: HashSet<_> = self.scoresheet.ledger.sweep.variants.iter().map(Row::name).collect();
        points.retain(|point| !done.contains(&*space.variant(point).name));
        self.pace = Pace::new(Phase::Trying, Some(points.len()));
        self.write_checkpoint_if_due();
        self.try_all(Stream::through(self.workspace, self.scope, points.into_iter()))
    }

    pub fn final_of(&mut self, merged: Sweep) -> Result<()> {
        self.find_anchor()?;
        let own = &self.scoresheet.ledger.sweep;
        if let (Some(problem), Some(base)) = (own.variants[0].outcome.problem(), merged.variants.first())
            && base.ranked
            && merged.difference_in_setup_from(own).is_none()
        {
            let message = format!("there is no final, as the base worked in the shards and fails here: {problem}");
            return Err(Error::new(Cause::Failed, Diagnostic::error(message).with_code(OTHER_SWEEP)));
        }
        if let Some(difference) = merged.difference_from_run(own, self.workspace) {
            let message = format!("the merge is of another sweep than this command's: it has {difference}");
            return Err(Error::new(Cause::Input, Diagnostic::error(message).with_code(OTHER_SWEEP)));
        }
        let sweep = &mut self.scoresheet.ledger.sweep;
        sweep.shards.clone_from(&merged.shards);
        // A job's result is found by the name of its folder. Any other is saved beside its merge, and not over it.
        if merged.job_folder().is_dir() {
            sweep.started.clone_from(&merged.started);
        }
        self.seconds_before = merged.seconds;
        self.scoresheet.take_over(merged);
        self.compile_contenders()?;
        self.choose_winner()?;
        self.reduce_winner()
    }

    /// Tries the base, and if that does not work the combinations up to the first that does, whichever shard they
    /// belong to. So all runs check against one variant, and the sweep gets its fingerprint.
    fn find_anchor(&mut self) -> Result<()> {
        let base = self.try_base(&mut None)?;
        if !self.scoresheet.ledger.sweep.has_working_variant() {
            let mut stream =
                Stream::through(self.workspace, self.scope, self.scope.space.walk().take(MOST_TRIES_FOR_ANCHOR));
            while let Some((point, compiled)) = stream.next(None, self.cancel)? {
                let entry = self.scoresheet.begin(self.scope.space.variant(&point), &compiled)?;
                if self.finish(entry)?.is_some() {
                    break;
                }
            }
        }
        let sweep = &mut self.scoresheet.ledger.sweep;
        sweep.fingerprint = Some(Fingerprint::of(self.workspace, sweep));
        if !sweep.has_working_variant() && sweep.combinations > Some(MOST_TRIES_FOR_ANCHOR) {
            let why = sweep.variants[0].outcome.problem().unwrap_or_default();
            return Err(Error::failed(format!(
                "neither the base nor the first {MOST_TRIES_FOR_ANCHOR} combinations work, so the shards have nothing to \
                 check against; give the base settings that work ({why})"
            )));
        }
        if sweep.shard.is_some_and(|part| part.index == 1) {
            sweep.diagnostics.extend(idle_macros(self.workspace, &base, self.cancel));
        }
        Ok(())
    }

    /// Takes over what an earlier run of this shard has done. A job that is requeued resumes even if it is `fresh`.
    fn resume(&mut self, shard: Shard, job: Option<PathBuf>) {
        let sweep = &self.scoresheet.ledger.sweep;
        let file = saved::shard_file(&job.clone().unwrap_or_else(|| saved::folder_of_shards(sweep)), shard);
        // On a broken GPU, it must not write over what it has done elsewhere.
        if !sweep.has_working_variant() && file.exists() {
            return;
        }
        let mut files = vec![];
        if job.is_some() || !self.options.fresh {
            files.push(file.clone());
        }
        if !self.options.fresh {
            files.extend(saved::all_files_of_shard(sweep, shard));
        }
        if let Some(earlier) = checkpoint::resume(sweep, self.workspace, &files) {
            let before = sweep.variants.len();
            self.scoresheet.take_over(earlier);
            let taken = &self.scoresheet.ledger.sweep.variants[before..];
            tracing::info!("{} rows come from an earlier run of this shard", taken.len());
            let timed = taken.iter().filter(|row| row.outcome.same_as.is_none()).count();
            self.scoresheet.count_as_reused(timed);
        }
        self.checkpoint = Some(Checkpoint::new(file));
    }

    /// The shards have left only rows, so the quickest are compiled again, or taken from a cache that they share.
    fn compile_contenders(&mut self) -> Result<()> {
        let (workspace, space, cancel) = (self.workspace, &self.scope.space, self.cancel);
        let Some(race) = &mut self.scoresheet.race else { return Ok(()) };
        (self.on_event)(Event::Progress(Phase::Compiling.into()));
        let mut quickest = Vec::new();
        for row in
            self.scoresheet.ledger.sweep.variants.iter().filter(|row| row.ranked && row.outcome.same_as.is_none())
        {
            if let (Some(&time_us), Some(point)) = (row.outcome.quantiles_us.first(), space.point_of(&row.settings)) {
                quickest.push((time_us, row, point));
            }
        }
        quickest.sort_by(|a, b| a.0.total_cmp(&b.0));
        quickest.truncate(MOST_CONTENDERS);
        let slowest_us = quickest.first().map_or(0.0, |leader| race.slowest_contender(leader.0));
        quickest.retain(|(time_us, row, _)| *time_us <= slowest_us && !row.is_base());

        let candidates = pool::map(&quickest, |(_, row, point)| {
            workspace.candidate(row.name(), &workspace.compile_one_of_many(&space.settings(point), cancel)?)
        });
        for ((time_us, row, _), candidate) in quickest.iter().zip(candidates) {
            let candidate = candidate?;
            if Some(candidate.key()) != row.launch_key {
                let name = row.name();
                return Err(Error::failed(format!(
                    "{name} has other code here than in its shard, so there is no final; give all the same toolchain"
                )));
            }
            race.consider(&candidate, *time_us);
        }
        Ok(())
    }
}
