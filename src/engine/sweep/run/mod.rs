//! One sweep from start to end: try the variants, hold a final among the best, and reduce the winner.
//!
//! The [`Scope`] has the combinations to try, and the [`Stream`] compiles them in the background. The [`Scoresheet`]
//! gives each a row, for which a [`Race`] times it if there is a GPU. The [`Schedule`] divides a budget among the steps.

mod divided;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::checkpoint::Checkpoint;
use super::ledger::Ledger;
use super::race::Race;
use super::record::Sweep;
use super::reduce::Reducer;
use super::schedule::{ReductionStep, Schedule};
use super::scope::Scope;
use super::scoresheet::{Entry, Scoresheet};
use super::stream::Stream;
use super::{Event, Options, probe, saved};
use crate::asm::listing::Language;
use crate::bench::Session;
use crate::engine::diff::{KernelDiff, Side};
use crate::engine::{Compiled, Workspace};
use crate::options::Settings;
use crate::project::{BASE, Variant};
use crate::support::diagnostic::{Diagnostic, Result, Severity};
use crate::support::process::Cancel;
use crate::support::progress::{Pace, Phase, Progress};
use crate::support::{files, pool};

pub struct Run<'a> {
    workspace: &'a Workspace,
    scope: &'a Scope,
    options: &'a Options,
    schedule: Schedule,
    scoresheet: Scoresheet<'a>,
    pace: Pace,
    /// How long the compile of a variant has taken on average.
    compile_time: Duration,
    /// Only a shard has one.
    checkpoint: Option<Checkpoint>,
    /// The shards before a final have taken this long together.
    seconds_before: f64,
    cancel: &'a Cancel,
    on_event: &'a (dyn Fn(Event) + Sync),
}

impl<'a> Run<'a> {
    pub fn new(
        workspace: &'a Workspace,
        scope: &'a Scope,
        options: &'a Options,
        schedule: Schedule,
        scoresheet: Scoresheet<'a>,
        cancel: &'a Cancel,
        on_event: &'a (dyn Fn(Event) + Sync),
    ) -> Self {
        let pace = Pace::new(Phase::Trying, scope.rows());
        Self {
            workspace,
            scope,
            options,
            schedule,
            scoresheet,
            pace,
            compile_time: Duration::ZERO,
            checkpoint: None,
            seconds_before: 0.0,
            cancel,
            on_event,
        }
    }

    pub fn whole(&mut self) -> Result<()> {
        // The first combinations compile in the background while the base does.
        let mut stream = Some(Stream::start(self.workspace, self.scope));
        let base = self.try_base(&mut stream)?;
        let (workspace, cancel) = (self.workspace, &self.cancel.until(self.schedule.end));
        let stream = stream.unwrap_or_else(|| Stream::start(workspace, self.scope));
        let (tried, warnings) = pool::join(|| self.try_all(stream), || idle_macros(workspace, &base, cancel));
        tried?;
        self.scoresheet.ledger.sweep.diagnostics.extend(warnings);
        if self.scope.has_budget && self.scoresheet.ledger.sweep.variants.len() == 1 {
            self.note_short_budget("the budget ended before any variant had compiled", Severity::Warning);
        }
        self.choose_winner()?;
        self.reduce_winner()
    }

    fn try_base(&mut self, stream: &mut Option<Stream>) -> Result<Result<Compiled>> {
        let base = self.workspace.compile_one_of_many(&Settings::default(), self.cancel);
        self.cancel.check()?;
        if let Some(base_error) = probe::fault_of(&base) {
            // A few trial compiles show whether every variant would fail as the base has. The stream is stopped
            // meanwhile, so that they get all the cores.
            *stream = None;
            probe::refuse_common_fault(self.workspace, self.scope, base_error, self.cancel)?;
        }
        let entry = self.scoresheet.begin(Variant::new(BASE, Settings::default()), &base)?;
        self.finish(entry)?;
        Ok(base)
    }

    /// Gives each combination a row, until the stream or the time is used up. Rows keep the stream's order, whichever
    /// GPU is done first.
    fn try_all(&mut self, mut stream: Stream) -> Result<()> {
        let mut begun = VecDeque::new();
        while let Some((point, compiled)) = stream.next(self.deadline(), self.cancel)? {
            self.compile_time = stream.compile_time();
            let entry = self.scoresheet.begin(self.scope.space.variant(&point), &compiled)?;
            begun.push_back((point, entry));
            while begun.front().is_some_and(|(_, entry)| self.scoresheet.is_ready(entry))
                && let Some((point, entry)) = begun.pop_front()
            {
                stream.tell(point, self.finish(entry)?);
            }
        }
        for (_, entry) in begun {
            self.finish(entry)?;
        }
        Ok(())
    }

    /// Reports a variant's row, and gives its cost for a search to learn from.
    fn finish(&mut self, entry: Entry) -> Result<Option<f64>> {
        let row = self.scoresheet.finish(entry)?;
        let cost = row.cost();
        (self.on_event)(Event::Tried(row.clone().into()));
        let deadline = self.deadline();
        (self.on_event)(Event::Progress(self.pace.step(Instant::now(), deadline)));
        self.write_checkpoint_if_due();
        Ok(cost)
    }

    /// If this fails, so does the last write, which says why.
    fn write_checkpoint_if_due(&mut self) {
        let seconds = self.schedule.elapsed().as_secs_f64();
        if let Some(checkpoint) = self.checkpoint.as_mut().filter(|checkpoint| checkpoint.is_due()) {
            let _ = checkpoint.write(|| Sweep { seconds, ..self.scoresheet.so_far() });
        }
    }

    /// When to stop trying variants, which is sooner the longer their compiles and launches take.
    fn deadline(&self) -> Option<Instant> {
        let axes = self.scope.space.axes.len();
        // A step of the reduction compiles once for each axis, and waits for the slowest.
        let compiling = self.compile_time.mul_f64(1.5 * axes.div_ceil(pool::limit()) as f64);
        let samples = self.scoresheet.race.as_ref().and_then(Race::sample_times);
        self.schedule.end_of_trying(samples, ReductionStep { compiling, candidates: axes + 2 })
    }

    fn note_short_budget(&mut self, what: &str, severity: Severity) {
        let remark = Diagnostic { severity, ..Diagnostic::note(format!("{what}; give a longer --budget")) };
        self.scoresheet.ledger.sweep.diagnostics.push(remark.with_code("short-budget"));
    }

    fn choose_winner(&mut self) -> Result<()> {
        if self.scoresheet.race.is_some() {
            (self.on_event)(Event::Progress(Progress::closing(Phase::Finals)));
        }
        self.scoresheet.choose_winner(&self.schedule)
    }

    /// Finds which of the winner's settings made it win, and makes its diff from the base. Both take a base that works,
    /// and a winner that beat it.
    fn reduce_winner(&mut self) -> Result<()> {
        let (workspace, cancel) = (self.workspace, &self.cancel.until(self.schedule.end));
        let Scoresheet { ledger: Ledger { sweep, .. }, race, .. } = &mut self.scoresheet;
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
        let format_diff = self.options.format_diff;
        let make_diff = || match format_diff {
            Some(format) => Ok(Some(format(&diff_from_base(workspace, &winner, cancel)?))),
            None => Result::<_>::Ok(None),
        };
        let (reduced, diff) = pool::join(reduce, make_diff);
        self.cancel.check()?;
        sweep.reduced = reduced?;
        let mut left_out = Vec::new();
        if sweep.reduced.is_none() {
            left_out.push("to find which of the winner's settings matter");
        }
        match diff {
            Ok(diff) => sweep.diff = diff,
            Err(error) if error.is_cancelled() => left_out.push("to make the winner's diff"),
            Err(error) => sweep.diagnostics.push(Diagnostic::note(format!("the winner has no diff: {error}"))),
        }
        if !left_out.is_empty() {
            self.note_short_budget(&format!("no time was left {}", left_out.join(", or ")), Severity::Note);
        }
        Ok(())
    }

    /// `ended` says whether all steps were done. A failure is an error only while there is nothing of use to show.
    /// It puts the `sessions` back, and gives a shard's file too.
    pub fn close(self, ended: Result<()>, sessions: &mut Vec<Session>) -> Result<(Sweep, Option<PathBuf>)> {
        let (mut sweep, working) = self.scoresheet.close(ended.clone());
        *sessions = working;
        if let Err(error) = ended
            && (sweep.variants.is_empty() || error.has_code(divided::OTHER_SWEEP))
        {
            return Err(error);
        }
        sweep.seconds = self.seconds_before + self.schedule.elapsed().as_secs_f64();
        sweep.diagnostics.extend(self.scope.warning.clone());
        sweep.diagnostics.extend(self.schedule.warning_of_overrun());
        if let Some(warning) = warning_of_edits(self.workspace) {
            sweep.diagnostics.retain(|other| other.code != warning.code);
            sweep.diagnostics.push(warning);
        }
        Ok((sweep, self.checkpoint.map(|checkpoint| checkpoint.file)))
    }
}

/// This may compile. What an axis does, the rows show themselves.
fn idle_macros(workspace: &Workspace, base: &Result<Compiled>, cancel: &Cancel) -> Vec<Diagnostic> {
    base.as_ref().map_or(vec![], |base| workspace.idle_macros(base, cancel))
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
    let path = workspace.snapshot.edited().into_iter().next()?;
    let (file, fate) = (files::short(&path), if path.exists() { "saved" } else { "removed" });
    let message = format!(
        "{file} was {fate} during the sweep, whose results are all of the earlier text; run it again for the new"
    );
    Some(Diagnostic::warning(message).with_code(saved::EDITED))
}
