//! A sweep under way: each variant's row as it comes, and at the end the winner and its ties.

use std::collections::HashMap;
use std::time::Duration;

use super::race::{Race, rough_ratio};
use super::record::{Row, Sweep, refusal};
use crate::bench::stats::{Estimate, Verdict};
use crate::bench::{Candidate, Status, VariantResult};
use crate::engine::{Compiled, Workspace};
use crate::options::{self, Settings};
use crate::project::BASE;
use crate::support::diagnostic::{Diagnostic, Result};
use crate::support::process::Cancel;

pub struct Tally<'a> {
    /// Its variants are in the order tried, so the base is the first.
    pub sweep: Sweep,
    pub race: Option<Race<'a>>,
    /// The rows of each candidate's key. The first was timed for them all.
    equals: HashMap<String, Vec<usize>>,
    /// Why some variants are not ranked.
    other_problem: Option<Diagnostic>,
}

impl<'a> Tally<'a> {
    pub fn new(sweep: Sweep, race: Option<Race<'a>>) -> Self {
        Self { sweep, race, equals: HashMap::new(), other_problem: None }
    }

    pub fn add(
        &mut self,
        workspace: &Workspace,
        name: &str,
        settings: Settings,
        compiled: &Result<Compiled>,
        cancel: &Cancel,
    ) -> Result<&Row> {
        let mut row = Row::new(workspace, name, settings, compiled);
        if let Some(compiled) = compiled.as_ref().ok().filter(|_| row.kernel.is_some()) {
            if self.sweep.variants.iter().all(|earlier| earlier.kernel.is_none()) {
                self.sweep.diagnostics.extend(compiled.diagnostics());
            }
            match self.race.is_some().then(|| workspace.candidate(name, compiled)) {
                Some(Ok(candidate)) => self.time(&mut row, candidate, cancel)?,
                // A mistake in the base's launch is one in the project file.
                Some(Err(error)) if row.is_base() && !self.gives_names(workspace) => return Err(error),
                Some(Err(error)) => (row.outcome, row.ranked) = (refusal(name, Status::Unlaunchable, &error), false),
                None => {}
            }
        }
        self.sweep.variants.push(row);
        let index = self.sweep.variants.len() - 1;
        self.relate(index);
        Ok(&self.sweep.variants[index])
    }

    /// Whether the axes set a name that the base leaves out.
    fn gives_names(&self, workspace: &Workspace) -> bool {
        self.sweep.axes.iter().any(|axis| options::spec(&axis.key).is_none() && workspace.base.get(&axis.key).is_none())
    }

    fn time(&mut self, row: &mut Row, candidate: Candidate, cancel: &Cancel) -> Result<()> {
        let Some(race) = &mut self.race else { return Ok(()) };
        row.outcome = match self.equals.get(&candidate.key) {
            Some(rows) => copy(&self.sweep.variants[rows[0]].outcome, row.name()),
            None => race.enter(candidate.clone(), cancel)?,
        };
        let other = race.anchor().filter(|anchor| row.outcome.is_ok() && anchor.problem != candidate.problem);
        row.ranked = row.outcome.is_ok() && other.is_none();
        if let Some(anchor) = other {
            let how = candidate.plan.difference(&anchor.plan).unwrap_or_default();
            self.other_problem.get_or_insert(Diagnostic::note(format!(
                "variants such as {} are timed but not ranked, as their problem is another than {}'s: {how}",
                candidate.name, anchor.name
            )));
        }
        self.equals.entry(candidate.key).or_default().push(self.sweep.variants.len());
        Ok(())
    }

    /// Gives a row that was not measured beside the base its ratio.
    fn relate(&mut self, index: usize) {
        let (Some(race), base, row) = (&self.race, &self.sweep.variants[0], &self.sweep.variants[index]) else {
            return;
        };
        let is_base = row.is_base() || row.outcome.same_as.as_deref() == Some(base.name());
        let times = row.outcome.time_us.zip(base.outcome.time_us).filter(|_| row.ranked);
        let ratio = times.map(|(time, base)| if is_base { Estimate::ONE } else { rough_ratio(time, base) });
        let outcome = &mut self.sweep.variants[index].outcome;
        (outcome.ratio, outcome.verdict) = (ratio, ratio.map(|ratio| ratio.verdict(race.margin)));
    }

    /// Replaces the outcome of all rows with this key.
    fn revise(&mut self, key: &str, outcome: &VariantResult, finalist: bool) {
        for &index in self.equals.get(key).into_iter().flatten() {
            let row = &mut self.sweep.variants[index];
            // What is said of a reference is said at its first check only.
            let earlier = std::mem::take(&mut row.outcome.diagnostics);
            row.outcome = copy(outcome, row.name());
            if outcome.is_ok() {
                row.outcome.diagnostics = earlier;
            }
            (row.ranked, row.finalist) = (outcome.is_ok(), finalist);
        }
    }

    /// Names the winner and its ties. In a timed sweep the finalists are first measured afresh, for about `limit`.
    pub fn choose(&mut self, limit: Duration, cancel: &Cancel) -> Result<()> {
        let Some((race, anchor)) = self.race.as_mut().and_then(|race| race.anchor().cloned().map(|a| (race, a))) else {
            self.sweep.rank();
            self.sweep.crown_cheapest();
            return Ok(());
        };
        let (heats, finalists) = race.heats(cancel)?;
        let (field, margin) = (race.decide(&[&[anchor.clone()][..], &finalists].concat(), limit, cancel)?, race.margin);
        heats.iter().for_each(|trial| self.revise(&trial.candidate.key, &trial.outcome(), false));
        for trial in &field.trials {
            let mut outcome = trial.outcome();
            outcome.ratio = field.ratio(&trial.candidate.key, &anchor.key).filter(|_| self.sweep.variants[0].ranked);
            outcome.verdict = outcome.ratio.map(|ratio| ratio.verdict(margin));
            self.revise(&trial.candidate.key, &outcome, true);
        }
        for index in 0..self.sweep.variants.len() {
            if !self.sweep.variants[index].finalist {
                self.relate(index);
            }
        }
        let verdict = |key: &str, over: &str| field.ratio(key, over).map(|ratio| ratio.verdict(margin));
        let Some(leader) = field.leader().map(|trial| &trial.candidate.key) else { return Ok(()) };
        // A lead over the base that is within the noise wins nothing.
        let is_clear = verdict(leader, &anchor.key).is_none_or(|verdict| verdict == Verdict::Faster);
        let winner = if is_clear { leader } else { &anchor.key };
        let keys = field.trials.iter().map(|trial| &trial.candidate.key);
        let tied = keys.filter(|key| *key != winner && verdict(key, winner).is_some_and(|v| v != Verdict::Slower));
        let mut names = std::iter::once(winner).chain(tied).flat_map(|key| self.simplest_first(key));
        let (best, ties) = (names.next(), names.collect());
        (self.sweep.best, self.sweep.ties) = (best, ties);
        Ok(())
    }

    /// The names of the rows with this key, from the one that differs least from the base.
    fn simplest_first(&self, key: &str) -> Vec<String> {
        let mut rows: Vec<_> = self.equals[key].iter().map(|&index| &self.sweep.variants[index]).collect();
        rows.sort_by_cached_key(|row| row.settings.differing_from(&self.sweep.base).iter().count());
        rows.into_iter().map(|row| row.name().to_owned()).collect()
    }

    /// `ended` says whether it ran to its end, and if not why.
    pub fn close(self, ended: Result<()>) -> Sweep {
        let Self { mut sweep, race, other_problem, .. } = self;
        let stand_in = race.as_ref().and_then(Race::anchor).filter(|anchor| anchor.name != BASE).map(|anchor| {
            Diagnostic::warning(format!("the base does not work, so results were checked against {}", anchor.name))
        });
        sweep.timing = race.map(|mut race| race.timing());
        sweep.complete = ended.is_ok();
        sweep.rank();
        if sweep.best.is_none() {
            sweep.crown_cheapest();
            sweep.rank();
        }
        let idle = sweep
            .idle_keys()
            .into_iter()
            .map(|key| Diagnostic::note(format!("{key} gave the same code with each value")));
        let reference = sweep.variants.iter().find(|row| row.ranked).map(|row| row.outcome.diagnostics.clone());
        let notes: Vec<_> = (reference.into_iter().flatten())
            .chain(sweep.timing.iter().flat_map(|timing| timing.conditions.warnings()))
            .chain(stand_in)
            .chain(other_problem)
            .chain(idle)
            .chain(ended.err().filter(|error| !error.is_cancelled()).into_iter().flat_map(|error| error.diagnostics))
            .collect();
        sweep.diagnostics.extend(notes);
        sweep
    }
}

/// The outcome of a variant with equal code and launch.
fn copy(timed: &VariantResult, name: &str) -> VariantResult {
    VariantResult { name: name.into(), same_as: (timed.name != name).then(|| timed.name.clone()), ..timed.clone() }
}
