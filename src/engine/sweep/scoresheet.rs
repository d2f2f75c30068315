//! The rows of a sweep under way: each variant's as it comes, and at the end the winner and its ties.

use std::collections::HashSet;
use std::mem::{self, Discriminant};

use super::caveats;
use super::estimate::CostEstimate;
use super::ledger::Ledger;
use super::merge::{self, Earlier};
use super::race::{Final, Race};
use super::record::{Row, Sweep, refusal};
use super::schedule::Schedule;
use crate::bench::{Candidate, Session, Status};
use crate::engine::{Compiled, Workspace};
use crate::launch::plan::Difference;
use crate::project::{BASE, Variant};
use crate::support::diagnostic::{Diagnostic, Result};
use crate::support::hash::ContentHash;

pub struct Scoresheet<'a> {
    workspace: &'a Workspace,
    pub ledger: Ledger,
    /// There is none where nothing is run.
    pub race: Option<Race>,
    /// The candidates with these keys are with a GPU, and have no row yet.
    entered: HashSet<ContentHash>,
    /// Why variants are not ranked, with one example for each kind of reason.
    unranked: Vec<(Discriminant<Difference>, Diagnostic)>,
    /// This is what came with the rows that were taken over from another run.
    earlier: Earlier,
}

/// A variant whose row is complete but for its time.
pub struct Entry {
    row: Row,
    /// There is none if it is not timed, or shares the result of an earlier one.
    candidate: Option<Candidate>,
}

impl<'a> Scoresheet<'a> {
    pub fn new(workspace: &'a Workspace, sweep: Sweep, race: Option<Race>) -> Self {
        let (ledger, earlier) = (Ledger::new(sweep), Earlier::default());
        Self { workspace, ledger, race, entered: HashSet::new(), unranked: Vec::new(), earlier }
    }

    /// Starts on the row of a variant, which is timed if there is a race. [`Self::finish`] takes them in this order.
    pub fn begin(&mut self, variant: Variant, compiled: &Result<Compiled>) -> Result<Entry> {
        let mut entry = Entry { row: Row::new(self.workspace, variant, compiled), candidate: None };
        if let Ok(compiled) = compiled
            && entry.row.kernel.is_some()
        {
            caveats::take_warnings(&mut self.ledger.sweep, entry.row.name(), compiled);
            if self.race.is_some() {
                entry.candidate = self.enter(&mut entry.row, compiled)?;
            } else if entry.row.ranked {
                let estimate = CostEstimate::new(self.workspace, compiled, compiled.kernel()?);
                (entry.row.estimated_cost, entry.row.launch_key) = (Some(estimate.cost), Some(estimate.launch_key));
            }
        }
        Ok(entry)
    }

    fn enter(&mut self, row: &mut Row, compiled: &Compiled) -> Result<Option<Candidate>> {
        let candidate = match self.workspace.candidate(row.name(), compiled) {
            Ok(candidate) => candidate,
            // A mistake in the base's launch is one in the project file, unless the axes give what the base lacks.
            Err(error) if row.is_base() && !axes_complete_the_base(self.workspace, &self.ledger.sweep) => {
                return Err(error);
            }
            Err(error) => {
                row.set_result(refusal(row.name(), Status::Unlaunchable, &error));
                return Ok(None);
            }
        };
        row.launch_key = Some(candidate.key());
        match &mut self.race {
            Some(race) if !self.ledger.has(candidate.key()) && self.entered.insert(candidate.key()) => {
                race.enter(&candidate)?;
                Ok(Some(candidate))
            }
            _ => Ok(None),
        }
    }

    /// Whether [`Self::finish`] would not have to wait.
    pub fn is_ready(&self, entry: &Entry) -> bool {
        match (&entry.candidate, &self.race) {
            (Some(candidate), Some(race)) => race.gpus.has_result(candidate.key()),
            _ => true,
        }
    }

    pub fn finish(&mut self, Entry { mut row, candidate }: Entry) -> Result<&Row> {
        if let (Some(candidate), Some(race)) = (&candidate, &mut self.race) {
            let (result, gpu) = race.result_of(candidate)?;
            self.entered.remove(&candidate.key());
            row.set_result(result);
            row.screen = Some(gpu);
            if row.ranked {
                self.unrank_if_incomparable(&mut row, candidate);
            }
        }
        Ok(self.ledger.push(row))
    }

    fn unrank_if_incomparable(&mut self, row: &mut Row, candidate: &Candidate) {
        let Some(anchor) = self.race.as_ref().and_then(Race::anchor) else { return };
        let Some(difference) = candidate.difference(anchor) else { return };
        let why = difference.explain(&anchor.name);
        let kind = mem::discriminant(&difference);
        if self.unranked.iter().all(|(known, _)| *known != kind) {
            let message = format!("variants such as {} are timed but {}", row.name(), why.message);
            self.unranked.push((kind, Diagnostic { message, ..why.clone() }));
        }
        row.ranked = false;
        row.outcome.diagnostics.push(why);
    }

    /// Adds the rows of another run of this sweep that it lacks, scaled to this run's GPU.
    pub fn take_over(&mut self, other: Sweep) {
        self.ledger.sweep.timing = self.race.as_ref().map(Race::timing);
        let known: HashSet<_> = self.ledger.sweep.variants.iter().map(|row| row.name().to_owned()).collect();
        let mut rows = self.earlier.take_from(other, self.ledger.sweep.timing.as_ref());
        if let Some(race) = &mut self.race {
            race.gpus.add_earlier(mem::take(&mut self.earlier.screens));
        }
        rows.retain(|row| !known.contains(row.name()));
        merge::sort_as_walked(&mut rows, &self.ledger.sweep.axes);
        for row in rows {
            self.ledger.push(row);
        }
    }

    /// How many times were taken over.
    pub fn count_as_reused(&mut self, times: usize) {
        self.earlier.reused = times;
    }

    /// Names the winner of a timed sweep and its ties. The best are first measured afresh.
    pub fn choose_winner(&mut self, schedule: &Schedule) -> Result<()> {
        let Some(race) = &mut self.race else { return Ok(()) };
        let Some(ending) = race.finish(schedule)? else { return Ok(()) };
        let factor = race.gpus.make_lead(ending.gpu);
        for row in &mut self.ledger.sweep.variants {
            row.outcome.scale(factor);
        }
        self.record_final(&ending);
        self.declare_winner(&ending);
        Ok(())
    }

    fn record_final(&mut self, ending: &Final) {
        for trial in &ending.heats {
            self.ledger.replace_result(trial.candidate.key(), &trial.result(), ending.gpu, false);
        }
        // Ratios are to the base only, not to a variant that stands in for it.
        let base = if ending.anchor.name == BASE { Some(&ending.anchor) } else { None };
        for trial in &ending.finalists.trials {
            self.ledger.replace_result(trial.candidate.key(), &ending.finalists.result(trial, base), ending.gpu, true);
        }
        self.ledger.update_rough_ratios();
    }

    fn declare_winner(&mut self, ending: &Final) {
        let Some(winner) = ending.winner() else { return };
        let mut names = self.names_simplest_first(winner);
        for tie in ending.ties(winner) {
            names.extend(self.names_simplest_first(tie));
        }
        self.ledger.sweep.best = Some(names.remove(0));
        self.ledger.sweep.ties = names;
    }

    /// The names of the rows with the code and launch of `candidate`, from the one that differs least from the base.
    fn names_simplest_first(&self, candidate: &Candidate) -> Vec<String> {
        let mut rows: Vec<_> = self.ledger.rows_with(candidate.key()).collect();
        rows.sort_by_cached_key(|row| row.distance_from(&self.ledger.sweep.base));
        rows.into_iter().map(|row| row.name().to_owned()).collect()
    }

    /// A copy of the sweep as it stands.
    pub fn so_far(&self) -> Sweep {
        let mut sweep = self.ledger.sweep.clone();
        self.complete(&mut sweep);
        sweep
    }

    /// Ranks the rows and adds the closing remarks. `ended` says whether the sweep ran to its end, and if not why.
    /// The sessions of the GPUs that still work are given back.
    pub fn close(mut self, ended: Result<()>) -> (Sweep, Vec<Session>) {
        let sessions = self.race.as_mut().map_or(vec![], |race| race.gpus.end());
        let mut sweep = mem::take(&mut self.ledger.sweep);
        sweep.complete = ended.is_ok();
        self.complete(&mut sweep);
        // A part of the combinations says nothing of what an axis does.
        if sweep.shard.is_none() {
            let remarks = caveats::on_all_rows(&sweep, Some(self.workspace));
            let new: Vec<_> = remarks.into_iter().filter(|remark| !sweep.diagnostics.contains(remark)).collect();
            sweep.diagnostics.extend(new);
        }
        if let Err(error) = ended
            && !error.is_cancelled()
        {
            sweep.diagnostics.extend(error.diagnostics);
        }
        sweep.drop_what_only_merges_need();
        (sweep, sessions)
    }

    fn complete(&self, sweep: &mut Sweep) {
        sweep.timing = self.race.as_ref().map(Race::timing);
        if let Some(fingerprint) = &mut sweep.fingerprint {
            fingerprint.note_files_read(self.workspace);
        }
        sweep.rank_and_name_best();
        if let Some(reference) = sweep.variants.iter().find(|row| row.ranked) {
            sweep.diagnostics.extend(reference.outcome.diagnostics.clone());
        }
        if let Some(race) = &self.race {
            sweep.diagnostics.extend(race.gpus.warnings());
        }
        if let Some(Candidate { name, .. }) = self.race.as_ref().and_then(Race::anchor)
            && name != BASE
        {
            let message = format!("the base does not work, so results were checked against {name}");
            sweep.diagnostics.push(Diagnostic::warning(message));
        }
        sweep.diagnostics.extend(self.unranked.iter().map(|(_, why)| why.clone()));
        self.earlier.add_to(sweep);
    }
}

/// Whether the axes set a macro, a parameter or the like that the base leaves out.
pub fn axes_complete_the_base(workspace: &Workspace, sweep: &Sweep) -> bool {
    sweep.axes.iter().any(|axis| axis.key.spec().is_none() && workspace.base.get(&axis.key).is_none())
}
