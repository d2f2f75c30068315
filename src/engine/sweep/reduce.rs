//! Taking back the winner's settings one at a time, for as long as its speed stays.

use std::time::{Duration, Instant};

use super::race::{Final, Race};
use super::record::{Contribution, Reduced};
use super::space::Space;
use crate::bench::Candidate;
use crate::diagnostic::{Error, Result};
use crate::engine::{Compiled, Workspace, parallel};
use crate::options::{PARAM, Settings};
use crate::process::Cancel;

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
        let are_equal = parallel::map(&fewer, self.workspace.machine.jobs, |(_, own)| identity(own) == wanted);
        // Of two settings that do the same, only one can go.
        for ((key, _), _) in fewer.iter().zip(are_equal).filter(|(_, is_equal)| *is_equal) {
            settings = Some(without(&settings, key)).filter(|fewer| identity(fewer) == wanted).unwrap_or(settings);
        }
        self.cancel.check()?;
        Ok(Reduced { settings, ..Reduced::default() })
    }

    /// Each comparison samples for about `limit`, and after `deadline` no setting is taken back for its time.
    pub fn by_time(
        &self,
        race: &mut Race,
        winner: &Settings,
        limit: Duration,
        deadline: Option<Instant>,
    ) -> Result<Reduced> {
        let (base, goal) = (&self.candidate(&Settings::default())?, self.candidate(winner)?);
        let (mut settings, mut current) = (winner.differing_from(&self.workspace.base), goal.clone());
        loop {
            let fewer = one_fewer(&settings);
            let candidates = parallel::map(&fewer, self.workspace.machine.jobs, |(_, own)| self.candidate(own));
            self.cancel.check()?;
            let viable = || fewer.iter().zip(&candidates).filter_map(|((_, own), c)| Some((own, c.as_ref().ok()?)));
            if let Some((own, _)) = viable().find(|(_, candidate)| candidate.key == current.key) {
                settings = own.clone();
                continue;
            }
            let rivals = viable().map(|(_, candidate)| candidate).filter(|rival| rival.problem == base.problem);
            let field: Vec<_> = [&goal, &current, base].into_iter().chain(rivals).cloned().collect();
            let field = race.decide(&field, limit, self.cancel)?;
            // Always held to the winner itself, so that small losses cannot add up.
            let harmless =
                viable().filter(|(_, candidate)| candidate.key != base.key).filter_map(|(own, candidate)| {
                    let loss = field.ratio(&candidate.key, &goal.key)?.median;
                    (loss <= 1.0 + race.margin).then_some((loss, own, candidate))
                });
            let is_in_time = deadline.is_none_or(|deadline| Instant::now() < deadline);
            if let Some((_, own, candidate)) = harmless.min_by(|a, b| a.0.total_cmp(&b.0)).filter(|_| is_in_time) {
                (settings, current) = (own.clone(), candidate.clone());
                continue;
            }
            let shares = settings.iter().zip(&candidates).map(|((key, value), candidate)| {
                let ratio_without = candidate.as_ref().ok().and_then(|rival| field.ratio(&rival.key, &current.key));
                Contribution {
                    key: key.into(),
                    value: value.clone(),
                    ratio_without,
                    verdict_without: ratio_without.map(|ratio| ratio.verdict(race.margin)),
                    needed: ratio_without.is_none().then(|| why_needed(&field, candidate)),
                }
            });
            let mut contributions: Vec<_> = shares.collect();
            let weight = |share: &Contribution| share.ratio_without.map_or(f64::MAX, |ratio| ratio.median);
            contributions.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
            let time_us = field.trial(&current.key).and_then(|trial| trial.outcome().time_us);
            return Ok(Reduced { settings, time_us, ratio: field.ratio(&current.key, &base.key), contributions });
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
