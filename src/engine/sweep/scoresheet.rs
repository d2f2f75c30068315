//! The rows of a sweep under way: each variant's as it comes, and at the end the winner and its ties.

use std::collections::HashMap;
use std::mem::{self, Discriminant};
use std::time::Duration;

use super::caveats;
use super::estimate::CostEstimate;
use super::race::{Final, Race};
use super::record::{Row, Sweep, refusal};
use crate::bench::stats::Estimate;
use crate::bench::{Candidate, Status, VariantResult};
use crate::engine::{Compiled, Workspace};
use crate::launch::plan::Difference;
use crate::project::{BASE, Variant};
use crate::support::diagnostic::{Diagnostic, Result};
use crate::support::hash::ContentHash;

pub struct Scoresheet<'a> {
    workspace: &'a Workspace,
    /// Its variants are in the order tried, so the base is the first.
    pub sweep: Sweep,
    /// There is none where nothing is run.
    pub race: Option<Race<'a>>,
    /// The indices of the rows that have one code and launch. The first was timed for them all.
    equals: HashMap<ContentHash, Vec<usize>>,
    /// Why variants are not ranked, with one example for each kind of reason.
    unranked: Vec<(Discriminant<Difference>, Diagnostic)>,
}

impl<'a> Scoresheet<'a> {
    pub fn new(workspace: &'a Workspace, sweep: Sweep, race: Option<Race<'a>>) -> Self {
        Self { workspace, sweep, race, equals: HashMap::new(), unranked: Vec::new() }
    }

    /// Adds the row of a variant, which is timed if there is a race.
    pub fn add(&mut self, variant: Variant, compiled: &Result<Compiled>) -> Result<&Row> {
        let mut row = Row::new(self.workspace, variant, compiled);
        if let Ok(compiled) = compiled
            && row.kernel.is_some()
        {
            caveats::take_warnings(&mut self.sweep, row.name(), compiled);
            match self.race {
                Some(_) => self.time(&mut row, compiled)?,
                None => self.estimate(&mut row, compiled)?,
            }
        }
        let index = self.sweep.variants.len();
        self.sweep.variants.push(row);
        self.set_rough_ratio(index);
        Ok(&self.sweep.variants[index])
    }

    /// Gives the row that is about to be added its cost, and names an earlier one that has its code and launch.
    fn estimate(&mut self, row: &mut Row, compiled: &Compiled) -> Result<()> {
        if !row.ranked {
            return Ok(());
        }
        let estimate = CostEstimate::new(self.workspace, compiled, compiled.kernel()?);
        row.estimated_cost = Some(estimate.cost);
        let equals = self.equals.entry(estimate.launch_key).or_default();
        row.outcome.same_as = equals.first().map(|&first| self.sweep.variants[first].name().to_owned());
        equals.push(self.sweep.variants.len());
        Ok(())
    }

    /// Times the row that is about to be added, unless an earlier one has its code and launch.
    fn time(&mut self, row: &mut Row, compiled: &Compiled) -> Result<()> {
        let Some(race) = &mut self.race else { return Ok(()) };
        let candidate = match self.workspace.candidate(row.name(), compiled) {
            Ok(candidate) => candidate,
            // A mistake in the base's launch is one in the project file, unless the axes give what the base lacks.
            Err(error) if row.is_base() && !self.axes_complete_the_base() => return Err(error),
            Err(error) => {
                row.set_result(refusal(row.name(), Status::Unlaunchable, &error));
                return Ok(());
            }
        };
        let equals = self.equals.entry(candidate.key()).or_default();
        match equals.first() {
            Some(&timed) => {
                row.set_result(self.sweep.variants[timed].outcome.shared_with(row.name()));
                row.ranked = self.sweep.variants[timed].ranked;
            }
            None => row.set_result(race.enter(&candidate)?),
        }
        equals.push(self.sweep.variants.len());
        if row.ranked {
            self.unrank_if_incomparable(row, &candidate);
        }
        Ok(())
    }

    /// Whether the axes set a macro, a parameter or the like that the base leaves out.
    fn axes_complete_the_base(&self) -> bool {
        self.sweep.axes.iter().any(|axis| axis.key.spec().is_none() && self.workspace.base.get(&axis.key).is_none())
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

    /// Gives a row its ratio to the base, from samples that were not taken side by side.
    fn set_rough_ratio(&mut self, index: usize) {
        let Some(race) = &self.race else { return };
        let (base, row) = (&self.sweep.variants[0], &self.sweep.variants[index]);
        let has_base_code = row.is_base() || row.outcome.same_as.as_deref() == Some(BASE);
        let ratio = match (row.outcome.time_us, base.outcome.time_us) {
            (Some(_), Some(_)) if has_base_code => Some(Estimate::ONE),
            (Some(time), Some(base)) if row.ranked => Some(Estimate::rough_ratio(time, base)),
            _ => None,
        };
        self.sweep.variants[index].outcome.set_ratio(ratio, race.margin());
    }

    /// Names the winner of a timed sweep and its ties. The best are first measured afresh, for about `limit`.
    pub fn choose_winner(&mut self, limit: Duration) -> Result<()> {
        let ending = match &mut self.race {
            Some(race) => race.finish(limit)?,
            None => None,
        };
        match ending {
            Some(ending) => {
                self.record_final(&ending);
                self.declare_winner(&ending);
            }
            None => {
                self.sweep.rank();
                self.sweep.declare_fastest_best();
            }
        }
        Ok(())
    }

    fn record_final(&mut self, ending: &Final) {
        for trial in &ending.heats {
            self.replace_result(&trial.candidate, &trial.result(), false);
        }
        // Ratios are to the base only, not to a variant that stands in for it.
        let base = if ending.anchor.name == BASE { Some(&ending.anchor) } else { None };
        for trial in &ending.finalists.trials {
            self.replace_result(&trial.candidate, &ending.finalists.result(trial, base), true);
        }
        // The final has sharpened the base's time.
        for index in 0..self.sweep.variants.len() {
            if !self.sweep.variants[index].finalist {
                self.set_rough_ratio(index);
            }
        }
    }

    /// Gives a fresh result to all rows with the code and launch of `candidate`.
    fn replace_result(&mut self, candidate: &Candidate, result: &VariantResult, is_finalist: bool) {
        for &index in &self.equals[&candidate.key()] {
            let row = &mut self.sweep.variants[index];
            let mut fresh = result.shared_with(row.name());
            if fresh.is_ok() {
                // What is said of a reference is said at its first check only.
                fresh.diagnostics = mem::take(&mut row.outcome.diagnostics);
            }
            row.set_result(fresh);
            row.finalist = is_finalist;
        }
    }

    fn declare_winner(&mut self, ending: &Final) {
        let Some(winner) = ending.winner() else { return };
        let mut names = self.names_simplest_first(winner);
        for tie in ending.ties(winner) {
            names.extend(self.names_simplest_first(tie));
        }
        self.sweep.best = Some(names.remove(0));
        self.sweep.ties = names;
    }

    /// The names of the rows with the code and launch of `candidate`, from the one that differs least from the base.
    fn names_simplest_first(&self, candidate: &Candidate) -> Vec<String> {
        let mut rows: Vec<_> = self.equals[&candidate.key()].iter().map(|&index| &self.sweep.variants[index]).collect();
        rows.sort_by_cached_key(|row| row.distance_from(&self.sweep.base));
        rows.into_iter().map(|row| row.name().to_owned()).collect()
    }

    /// Ranks the rows and adds the closing remarks. `ended` says whether the sweep ran to its end, and if not why.
    pub fn close(mut self, ended: Result<()>) -> Sweep {
        self.sweep.timing = self.race.as_mut().map(Race::timing);
        self.sweep.complete = ended.is_ok();
        self.sweep.rank();
        if self.sweep.best.is_none() {
            self.sweep.declare_fastest_best();
            self.sweep.rank();
        }
        let remarks = self.remarks();
        self.sweep.diagnostics.extend(remarks);
        if let Err(error) = ended
            && !error.is_cancelled()
        {
            self.sweep.diagnostics.extend(error.diagnostics);
        }
        self.sweep
    }

    fn remarks(&self) -> Vec<Diagnostic> {
        let mut remarks = Vec::new();
        if let Some(reference) = self.sweep.variants.iter().find(|row| row.ranked) {
            remarks.extend(reference.outcome.diagnostics.clone());
        }
        if let Some(timing) = &self.sweep.timing {
            remarks.extend(timing.conditions.warnings());
        }
        if let Some(Candidate { name, .. }) = self.race.as_ref().and_then(Race::anchor)
            && name != BASE
        {
            remarks
                .push(Diagnostic::warning(format!("the base does not work, so results were checked against {name}")));
        }
        remarks.extend(self.unranked.iter().map(|(_, why)| why.clone()));
        remarks.extend(caveats::on_unlike_rows(&self.sweep));
        for key in self.sweep.idle_keys(self.workspace) {
            remarks.push(Diagnostic::note(format!("{key} gave the same code with each value")));
        }
        remarks
    }
}
