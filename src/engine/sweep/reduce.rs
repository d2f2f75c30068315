//! Taking back the winner's settings one at a time, for as long as its speed stays.

use std::time::{Duration, Instant};

use super::race::{Final, Race};
use super::record::{Contribution, Reduced};
use super::space::Space;
use crate::bench::Candidate;
use crate::bench::stats::Verdict;
use crate::engine::{Compiled, Workspace};
use crate::options::{PARAM, Settings};
use crate::support::diagnostic::{Error, Result};
use crate::support::pool;
use crate::support::process::Cancel;

pub struct Reducer<'a> {
    pub workspace: &'a Workspace,
    pub space: &'a Space,
    pub cancel: &'a Cancel,
}

impl Reducer<'_> {
    /// Without a GPU: takes back what leaves the code and its block as they are.
    pub fn by_code(&self, winner: &Settings) -> Result<Reduced> {
        let identity = |own: &Settings| {
            let compiled = self.compile(own).ok()?;
            let kernel = compiled.kernel().ok()?;
            // A parameter may matter to the launch alone.
            let parameters: Vec<_> = compiled.settings.family(PARAM).map(|(_, value)| value.clone()).collect();
            Some((kernel.code_hash.clone(), self.workspace.block(&compiled, kernel), parameters))
        };
        let mut settings = winner.differing_from(&self.workspace.base);
        let wanted = identity(winner);
        let fewer = one_fewer(&settings);
        let are_equal = pool::map(&fewer, |(_, own)| identity(own) == wanted);
        // Of two settings that do the same, only one can go.
        for ((key, _), _) in fewer.iter().zip(are_equal).filter(|(_, is_equal)| *is_equal) {
            settings = Some(without(&settings, key)).filter(|fewer| identity(fewer) == wanted).unwrap_or(settings);
        }
        self.cancel.check()?;
        Ok(Reduced { settings, ..Reduced::default() })
    }

    /// Each comparison samples for about `limit`. After `deadline` and one step, only what does harm is taken back.
    pub fn by_time(
        &self,
        race: &mut Race,
        winner: &Settings,
        limit: Duration,
        deadline: Option<Instant>,
    ) -> Result<Reduced> {
        // All are held to the goal, and not to the last step, so that small losses cannot add up.
        let (base, mut goal) = (self.candidate(&Settings::default())?, self.candidate(winner)?);
        let mut current = (winner.differing_from(&self.workspace.base), goal.clone());
        // Several settings are taken back in one leap, until a leap goes too far. This is the step to take then.
        let (mut may_leap, mut single_step) = (true, None);
        let mut is_first = true;
        loop {
            let (settings, candidate) = &current;
            let fewer = one_fewer(settings);
            let rivals = pool::map(&fewer, |(_, own)| self.candidate(own));
            self.cancel.check()?;
            let viable = || fewer.iter().zip(&rivals).filter_map(|((key, own), r)| Some((key, own, r.as_ref().ok()?)));
            if let Some((_, own, equal)) = viable().find(|(.., rival)| rival.key == candidate.key) {
                current = (own.clone(), equal.clone());
                continue;
            }
            let comparable = viable().map(|(.., rival)| rival).filter(|rival| rival.problem == base.problem);
            let field: Vec<_> = [&goal, candidate, &base].into_iter().chain(comparable).cloned().collect();
            let field = race.decide(&field, limit, self.cancel)?;
            let own = field.ratio(&candidate.key, &goal.key);
            if let Some(step) = single_step.take().filter(|_| own.is_none_or(|ratio| ratio.median > 1.0 + race.margin))
            {
                (current, may_leap) = (step, false);
                continue;
            } else if own.is_some_and(|ratio| ratio.verdict(race.margin) == Verdict::Faster) {
                goal = candidate.clone();
            }
            let is_late = !std::mem::take(&mut is_first) && deadline.is_some_and(|deadline| Instant::now() > deadline);
            let harmless = viable().filter(|(.., rival)| rival.key != base.key).filter_map(|(key, own, rival)| {
                let ratio = field.ratio(&rival.key, &goal.key).filter(|ratio| ratio.median <= 1.0 + race.margin)?;
                (!is_late || ratio.verdict(race.margin) == Verdict::Faster).then_some((ratio.median, key, own, rival))
            });
            let harmless: Vec<_> = harmless.collect();
            let Some(&(_, _, own, rival)) = harmless.iter().min_by(|a, b| a.0.total_cmp(&b.0)) else {
                return Ok(Reduced {
                    time_us: field.trial(&candidate.key).and_then(|trial| trial.outcome().time_us),
                    ratio: field.ratio(&candidate.key, &base.key),
                    contributions: contributions(&field, &current, &rivals, race.margin),
                    settings: current.0,
                });
            };
            let (step, leap) =
                ((own.clone(), rival.clone()), harmless.iter().fold(own.clone(), |s, h| without(&s, h.1)));
            let landing = (may_leap && harmless.len() > 1).then(|| self.candidate(&leap).ok()).flatten();
            (current, single_step) = match landing.filter(|landing| landing.key != base.key) {
                Some(landing) => ((leap, landing), Some(step)),
                None => (step, None),
            };
        }
    }

    fn compile(&self, own: &Settings) -> Result<Compiled> {
        match self.space.allows_settings(own) {
            true => self.workspace.compile(own, self.cancel),
            false => Err(Error::input("`require` forbids that")),
        }
    }

    fn candidate(&self, own: &Settings) -> Result<Candidate> {
        self.workspace.candidate(&own.to_string(), &self.compile(own)?)
    }
}

/// From the setting that matters most. `rivals` has the candidate without each of the settings, in their order.
fn contributions(
    field: &Final,
    (settings, with): &(Settings, Candidate),
    rivals: &[Result<Candidate>],
    margin: f64,
) -> Vec<Contribution> {
    let shares = settings.iter().zip(rivals).map(|((key, value), rival)| {
        let ratio_without = rival.as_ref().ok().and_then(|rival| field.ratio(&rival.key, &with.key));
        Contribution {
            key: key.into(),
            value: value.clone(),
            ratio_without,
            verdict_without: ratio_without.map(|ratio| ratio.verdict(margin)),
            needed: ratio_without.is_none().then(|| why_needed(field, rival)),
        }
    });
    let mut shares: Vec<_> = shares.collect();
    let weight = |share: &Contribution| share.ratio_without.map_or(f64::MAX, |ratio| ratio.median);
    shares.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
    shares
}

fn why_needed(field: &Final, without: &Result<Candidate>) -> String {
    match without.as_ref().map(|candidate| field.trial(&candidate.key)) {
        Ok(Some(trial)) => trial.outcome().problem().unwrap_or("it could not be timed").into(),
        Ok(None) => "the problem is another".into(),
        Err(error) => error.message().into(),
    }
}

fn without(settings: &Settings, key: &str) -> Settings {
    let mut fewer = settings.clone();
    fewer.remove(key);
    fewer
}

/// Each key, with the settings that are left without it.
fn one_fewer(settings: &Settings) -> Vec<(String, Settings)> {
    settings.iter().map(|(key, _)| (key.to_owned(), without(settings, key))).collect()
}
