//! Reducing the winner to the settings that made it win.
//!
//! A winner has a value on every axis, and most of them are chance. So its settings are reset to the base's, for as long
//! as its speed stays.
//!
//! That is a descent. Each step times the current settings beside themselves less each one, and resets
//! those that were not missed. It ends when all are missed, when only the base would be left, or when the budget is
//! spent. The last measurement shows what each remaining setting is worth.

use super::race::Race;
use super::record::{Contribution, Reduced};
use super::schedule::Schedule;
use super::space::Space;
use crate::bench::stats::Verdict;
use crate::bench::{Candidate, TrialSet};
use crate::engine::{Compiled, Workspace};
use crate::options::{Key, Settings, Value};
use crate::project::BASE;
use crate::support::diagnostic::{Error, Result};
use crate::support::pool;
use crate::support::process::Cancel;

pub struct Reducer<'a> {
    pub workspace: &'a Workspace,
    pub space: &'a Space,
    /// A setting that is reset gets its value from these.
    pub base_settings: &'a Settings,
    /// It ends with the budget too.
    pub cancel: &'a Cancel,
}

impl Reducer<'_> {
    /// Resets the settings that leave the winner's speed as it is, and measures what each of the others adds.
    /// If it is cancelled, it gives the last step that it has measured, if any.
    pub fn by_time(&self, winner: &Settings, race: &mut Race, schedule: &Schedule) -> Result<Option<Reduced>> {
        let mut latest = None;
        match self.descend(winner, race, schedule, &mut latest) {
            Err(error) if !error.is_cancelled() => Err(error),
            _ => Ok(latest),
        }
    }

    fn descend(
        &self,
        winner: &Settings,
        race: &mut Race,
        schedule: &Schedule,
        latest: &mut Option<Reduced>,
    ) -> Result<()> {
        let candidate = self.candidate(winner)?;
        let descent = Descent {
            reducer: self,
            schedule,
            margin: race.margin(),
            base: self.candidate(&Settings::default())?,
            goal: candidate.clone(),
            current: Subset { settings: winner.differing_from(self.base_settings), candidate },
            leap: Leap::Allowed,
        };
        descent.run(race, latest)
    }

    fn candidate(&self, settings: &Settings) -> Result<Candidate> {
        self.workspace.candidate(&settings.to_string(), &self.compile(settings)?)
    }

    fn compile(&self, settings: &Settings) -> Result<Compiled> {
        if !self.space.allows_settings(settings) {
            return Err(Error::input("`require` forbids that"));
        }
        self.workspace.compile_one_of_many(settings, self.cancel)
    }
}

/// Some of the winner's settings, ready to launch.
#[derive(Clone)]
struct Subset {
    settings: Settings,
    candidate: Candidate,
}

/// One of the current settings, and what is left when it is reset.
struct Removal {
    key: Key,
    value: Value,
    /// This is an error where the rest does not compile, cannot be launched, does other work or breaks `require`.
    rest: Result<Subset>,
}

/// A removal that was measured to cost no speed.
struct HarmlessRemoval<'a> {
    key: &'a Key,
    rest: &'a Subset,
    /// The time of the rest over that of the goal.
    ratio: f64,
}

/// A leap resets all harmless settings at once, which saves a measurement for each. It can go too far, since two
/// settings that stand in for each other are both harmless alone.
enum Leap {
    Allowed,
    /// The last step was a leap that has not been measured yet. If it went too far, this step is taken instead.
    Unconfirmed {
        single_step: Box<Subset>,
    },
    /// A leap has gone too far, so settings go one at a time.
    Forbidden,
}

/// A reduction by time, which goes step by step from the winner towards the base.
struct Descent<'a> {
    reducer: &'a Reducer<'a>,
    schedule: &'a Schedule,
    /// Times within this share of each other count as the same.
    margin: f64,
    base: Candidate,
    /// The fastest so far. Every step is compared with it and not to the step before, so small losses cannot add up.
    goal: Candidate,
    /// The settings that are left.
    current: Subset,
    leap: Leap,
}

impl Descent<'_> {
    fn run(mut self, race: &mut Race, latest: &mut Option<Reduced>) -> Result<()> {
        loop {
            let removals = self.removals()?;
            if let Some(equal) = self.rest_with_equal_code(&removals) {
                self.current = equal.clone();
                continue;
            }
            let count = removals.len() + 2;
            if race.sample_times().is_some_and(|samples| !self.schedule.has_time_to_compare(count, samples)) {
                return Ok(());
            }
            let times = self.time(&removals, race)?;
            if let Some(single_step) = self.retreat_from_leap(&times) {
                self.current = single_step;
                continue;
            }
            require_working(&self.current.candidate, &times)?;
            if times.verdict(&self.current.candidate, &self.goal) == Some(Verdict::Faster) {
                self.goal = self.current.candidate.clone();
            }
            *latest = Some(self.result(&removals, &times));
            let harmless = self.harmless(&removals, &times);
            if harmless.is_empty() {
                return Ok(());
            }
            self.reset(&harmless);
        }
    }

    /// Compiles the current settings without each one of them in turn.
    fn removals(&self) -> Result<Vec<Removal>> {
        let settings = &self.current.settings;
        let entries: Vec<_> = settings.entries().collect();
        let removals = pool::map(&entries, |&(key, value)| Removal {
            key: key.clone(),
            value: value.clone(),
            rest: self.subset(without(settings, key)),
        });
        self.reducer.cancel.check()?;
        Ok(removals)
    }

    /// A setting that changes neither the code nor the launch can go without being measured.
    fn rest_with_equal_code<'r>(&self, removals: &'r [Removal]) -> Option<&'r Subset> {
        let mut rests = removals.iter().filter_map(|removal| removal.rest.as_ref().ok());
        rests.find(|rest| rest.candidate.key() == self.current.candidate.key())
    }

    fn subset(&self, settings: Settings) -> Result<Subset> {
        let candidate = self.reducer.candidate(&settings)?;
        if let Some(difference) = candidate.difference(&self.base) {
            return Err(Error::input(format!("the times cannot be compared, since {difference}")));
        }
        Ok(Subset { settings, candidate })
    }

    /// Checks and times the goal, the current settings, the base and each rest side by side.
    fn time(&self, removals: &[Removal], race: &mut Race) -> Result<TrialSet> {
        let mut candidates = vec![self.goal.clone(), self.current.candidate.clone(), self.base.clone()];
        for removal in removals {
            if let Ok(rest) = &removal.rest {
                candidates.push(rest.candidate.clone());
            }
        }
        let times = race.time_side_by_side(&candidates, self.schedule.reduction_limit())?;
        require_working(&self.goal, &times)?;
        require_working(&self.base, &times)?;
        Ok(times)
    }

    /// Judges the last step if that was a leap. If it has lost speed, this gives the step to take in its place.
    fn retreat_from_leap(&mut self, times: &TrialSet) -> Option<Subset> {
        let Leap::Unconfirmed { single_step } = &self.leap else { return None };
        if self.ratio_if_as_fast(&self.current, times).is_some() {
            self.leap = Leap::Allowed;
            return None;
        }
        let single_step = Subset::clone(single_step);
        self.leap = Leap::Forbidden;
        Some(single_step)
    }

    /// The removals that keep the goal's speed, the fastest first.
    fn harmless<'r>(&self, removals: &'r [Removal], times: &TrialSet) -> Vec<HarmlessRemoval<'r>> {
        let mut harmless = Vec::new();
        for removal in removals {
            let Ok(rest) = &removal.rest else { continue };
            let Some(ratio) = self.ratio_if_as_fast(rest, times) else { continue };
            if !self.is_base(rest) {
                harmless.push(HarmlessRemoval { key: &removal.key, rest, ratio });
            }
        }
        harmless.sort_by(|a, b| a.ratio.total_cmp(&b.ratio));
        harmless
    }

    /// Leaps over all of `harmless` if it can, and else resets the first of them.
    fn reset(&mut self, harmless: &[HarmlessRemoval]) {
        let single_step = harmless[0].rest.clone();
        if matches!(self.leap, Leap::Allowed) && harmless.len() > 1 {
            let rest = self.current.settings.filtered(|key, _| harmless.iter().all(|removal| removal.key != key));
            if let Ok(landing) = self.subset(rest)
                && !self.is_base(&landing)
            {
                self.current = landing;
                self.leap = Leap::Unconfirmed { single_step: Box::new(single_step) };
                return;
            }
        }
        self.current = single_step;
    }

    /// The time of `subset` over the goal's, unless it is slower by more than the margin or did not run.
    fn ratio_if_as_fast(&self, subset: &Subset, times: &TrialSet) -> Option<f64> {
        let ratio = times.ratio(&subset.candidate, &self.goal)?.median;
        (ratio <= 1.0 + self.margin).then_some(ratio)
    }

    /// The sweep has found the winner faster than the base, so only noise could lead all the way back to it.
    fn is_base(&self, subset: &Subset) -> bool {
        subset.candidate.key() == self.base.key()
    }

    /// The current settings, with what `times` shows each to be worth.
    fn result(&self, removals: &[Removal], times: &TrialSet) -> Reduced {
        let mut contributions: Vec<_> = removals.iter().map(|removal| self.contribution(removal, times)).collect();
        contributions.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
        let Subset { settings, candidate } = &self.current;
        Reduced {
            settings: settings.clone(),
            time_us: times.trial(candidate).and_then(|trial| trial.result().time_us),
            ratio: times.ratio(candidate, &self.base),
            contributions,
        }
    }

    fn contribution(&self, removal: &Removal, times: &TrialSet) -> Contribution {
        let ratio_without = match &removal.rest {
            Ok(rest) => times.ratio(&rest.candidate, &self.current.candidate),
            Err(_) => None,
        };
        Contribution {
            key: removal.key.clone(),
            value: removal.value.clone(),
            ratio_without,
            verdict_without: ratio_without.map(|ratio| ratio.verdict(self.margin)),
            needed: if ratio_without.is_some() { None } else { Some(removal.why_untimed(times)) },
        }
    }
}

impl Removal {
    fn why_untimed(&self, times: &TrialSet) -> String {
        match &self.rest {
            Ok(rest) => problem_of(&rest.candidate, times).unwrap_or("it could not be timed".into()),
            Err(error) => error.message().into(),
        }
    }
}

fn problem_of(candidate: &Candidate, times: &TrialSet) -> Option<String> {
    Some(times.trial(candidate)?.result().problem()?.into())
}

/// `candidate` has worked before. If it fails now, the sweep's result cannot be trusted.
fn require_working(candidate: &Candidate, times: &TrialSet) -> Result<()> {
    let Some(problem) = problem_of(candidate, times) else { return Ok(()) };
    let name = if candidate.name.is_empty() { BASE } else { &candidate.name };
    Err(Error::failed(format!(
        "{name} worked at first, but not when it was run again: {problem}; look for a race before you use the winner"
    )))
}

/// How much a setting matters. One without which nothing runs matters most.
fn weight(contribution: &Contribution) -> f64 {
    contribution.ratio_without.map_or(f64::MAX, |ratio| ratio.median)
}

fn without(settings: &Settings, key: &Key) -> Settings {
    settings.filtered(|other, _| other != key)
}
