//! Times candidates against the first of them, interleaved, until each verdict is decided.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::{Candidate, Conditions, Mode, Session, Trial, VariantResult};
use crate::bench::stats::{self, Estimate, Verdict};
use crate::gpu::Device;
use crate::support::diagnostic::{Diagnostic, Result};
use crate::support::process::Cancel;
use crate::support::progress::{Phase, Progress};

/// The default limit: this long, or for a slow kernel up to the longer one, to get an interval at all.
const USUAL_LIMIT: Duration = Duration::from_secs(2);
const LONGEST_LIMIT: Duration = Duration::from_secs(30);
/// Once the verdicts are in, this long may still go into sharpening the times.
const POLISH: Duration = Duration::from_millis(250);
const SHARP: f64 = 0.005;
const ENOUGH_ROUNDS: usize = 30;
const MOST_ROUNDS: usize = 20_000;
/// Between two looks at the figures.
const LONGEST_BATCH: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Method {
    pub mode: Mode,
    /// Ratios within this of 1 are `same`.
    pub margin: f64,
    /// On sampling. By default 2 s, and more for slow kernels.
    pub time_limit: Option<Duration>,
    pub energy: bool,
}

impl Default for Method {
    fn default() -> Self {
        Self { mode: Mode::Cold, margin: stats::DEFAULT_MARGIN, time_limit: None, energy: false }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    /// The fastest of those found faster than the base, else the base: a lead within the noise wins nothing.
    pub best: Option<String>,
    /// In the order given.
    pub outcomes: Vec<VariantResult>,
    pub mode: Mode,
    pub margin: f64,
    pub sampling_s: f64,
    pub gpu: Device,
    pub conditions: Conditions,
    /// Of a large copy within the GPU, read and written together.
    pub copy_gb_per_s: Option<f64>,
    /// Warnings on the run as a whole.
    pub diagnostics: Vec<Diagnostic>,
}

impl Comparison {
    /// Adds a variant that never became a candidate. In the base's place it leaves nothing to take ratios to.
    pub fn insert(&mut self, index: usize, outcome: VariantResult) {
        if index == 0 {
            self.outcomes.iter_mut().for_each(|other| (other.ratio, other.verdict) = (None, None));
        }
        self.outcomes.insert(index, outcome);
    }
}

/// Resets `session`, checks each candidate and takes fresh samples. Ratios are to the first candidate; if that one
/// does not run there are none.
pub fn compare(
    session: &mut Session,
    candidates: &[Candidate],
    method: &Method,
    progress: &mut dyn FnMut(Progress),
    cancel: &Cancel,
) -> Result<Comparison> {
    session.reset(cancel)?;
    let mut trials: Vec<Trial> = Vec::new();
    let mut trial_of = Vec::new();
    for candidate in candidates {
        let equal = trials.iter().position(|trial| trial.candidate.key == candidate.key);
        trial_of.push(equal.unwrap_or(trials.len()));
        if equal.is_none() {
            progress(Phase::Checking(candidate.name.clone()).into());
            trials.push(session.admit(candidate, cancel)?);
        }
    }
    let sampling = sample(session, &mut trials, method, progress, cancel)?;
    let conditions = session.conditions();
    for trial in trials.iter_mut().filter(|trial| method.energy && trial.is_ok()) {
        progress(Phase::MeasuringEnergy(trial.candidate.name.clone()).into());
        session.weigh_energy(trial, cancel)?;
    }
    let (ranked, best) = rank(&trials, method);
    let outcome = |(candidate, index): (&Candidate, usize)| {
        let timed: &VariantResult = &ranked[index];
        let same_as = (timed.name != candidate.name).then(|| timed.name.clone());
        // Its warnings have been given once. What is wrong with it is wrong with this one too.
        let diagnostics = timed.diagnostics.iter().filter(|d| same_as.is_none() || d.is_error()).cloned().collect();
        VariantResult { name: candidate.name.clone(), same_as, diagnostics, ..timed.clone() }
    };
    let mut diagnostics = conditions.warnings();
    diagnostics.extend(advice(&trials, &ranked, method));
    Ok(Comparison {
        best,
        outcomes: candidates.iter().zip(trial_of).map(outcome).collect(),
        mode: method.mode,
        margin: method.margin,
        sampling_s: sampling.as_secs_f64(),
        gpu: session.device().clone(),
        conditions,
        copy_gb_per_s: session.copy_rate(cancel)?,
        diagnostics,
    })
}

/// The first trial that runs, and the others that can be ranked against it, which share the risk of a false verdict.
struct Field<'a> {
    anchor: &'a Trial,
    rivals: Vec<&'a Trial>,
    risk: f64,
}

impl<'a> Field<'a> {
    fn of(trials: &'a [Trial]) -> Option<Self> {
        let mut running = trials.iter().filter(|trial| trial.is_ok());
        let anchor = running.next()?;
        let rivals: Vec<_> = running.filter(|trial| trial.candidate.problem == anchor.candidate.problem).collect();
        Some(Self { anchor, risk: stats::RISK / rivals.len().max(1) as f64, rivals })
    }

    fn ratio(&self, trial: &Trial, mode: Mode) -> Option<Estimate> {
        if trial.candidate.key == self.anchor.candidate.key {
            return Some(Estimate::ONE);
        }
        let rival = self.rivals.iter().find(|rival| rival.candidate.key == trial.candidate.key)?;
        Estimate::ratio(&rival.samples_us, &self.anchor.samples_us, mode.tick(), self.risk)
    }
}

fn sample(
    session: &mut Session,
    trials: &mut [Trial],
    method: &Method,
    progress: &mut dyn FnMut(Progress),
    cancel: &Cancel,
) -> Result<Duration> {
    let (started, tick) = (Instant::now(), method.mode.tick());
    let sharp = |trial: &Trial| {
        let time = Estimate::of(&trial.samples_us, stats::RISK);
        !trial.is_ok() || time.is_some_and(|t| t.spread().is_some_and(|spread| spread <= SHARP + tick / t.median))
    };
    let (mut batch, mut spent) = (1, Duration::ZERO);
    loop {
        session.sample(&mut trials.iter_mut().collect::<Vec<_>>(), batch, method.mode, cancel)?;
        let round_s = (started.elapsed() - spent).as_secs_f64() / batch as f64;
        spent = started.elapsed();
        let Some(Field { anchor, rivals, risk }) = Field::of(trials) else { return Ok(spent) };
        let (base, fewest) = (&anchor.samples_us, stats::fewest_samples(risk));
        let open = |rival: &&&Trial| !stats::is_settled(&rival.samples_us, base, tick, method.margin, risk);
        let (rounds, undecided) = (base.len(), rivals.iter().filter(open).count());
        progress(Progress { done: rounds, ..Phase::Sampling { undecided }.into() });
        let polished = spent >= POLISH || (rounds >= ENOUGH_ROUNDS && trials.iter().all(sharp));
        let limit = method.time_limit.unwrap_or(if rounds < 2 * fewest { LONGEST_LIMIT } else { USUAL_LIMIT });
        if (undecided == 0 && rounds >= fewest && polished) || spent >= limit || rounds >= MOST_ROUNDS {
            return Ok(spent);
        }
        let affordable = (limit - spent).min(LONGEST_BATCH).as_secs_f64() / round_s;
        batch = (affordable as usize).clamp(1, (rounds / 4).max(fewest));
    }
}

/// Each trial's outcome with its ratio, and the name of the best.
fn rank(trials: &[Trial], method: &Method) -> (Vec<VariantResult>, Option<String>) {
    let mut outcomes: Vec<_> = trials.iter().map(Trial::outcome).collect();
    let Some(field) = Field::of(trials) else { return (outcomes, None) };
    let base = &field.anchor.candidate;
    let mut best = (1.0, &base.name);
    for (trial, outcome) in trials.iter().zip(&mut outcomes).filter(|(trial, _)| trial.is_ok()) {
        let Some(ratio) = field.ratio(trial, method.mode) else {
            let how = trial.candidate.plan.difference(&base.plan).unwrap_or_default();
            outcome.diagnostics.push(Diagnostic::note(format!(
                "not ranked or checked against {}, whose problem is another: {how}; working space that may differ \
                 takes role = \"scratch\"",
                base.name
            )));
            continue;
        };
        let verdict = ratio.verdict(method.margin);
        if verdict == Verdict::Faster && ratio.median < best.0 {
            best = (ratio.median, &trial.candidate.name);
        }
        if trials[0].is_ok() {
            (outcome.ratio, outcome.verdict) = (Some(ratio), Some(verdict));
        }
    }
    (outcomes, Some(best.1.clone()))
}

fn advice(trials: &[Trial], outcomes: &[VariantResult], method: &Method) -> Option<Diagnostic> {
    /// Under this, the cost of launching is a large share of a sample.
    const SHORT_US: f64 = 10.0;
    let first = outcomes.iter().find_map(|outcome| outcome.time_us)?;
    let restored = trials.iter().flat_map(|trial| &trial.candidate.plan.buffers).find(|buffer| buffer.is_restored());
    let unclear = outcomes.iter().any(|outcome| outcome.verdict == Some(Verdict::Unclear));
    let note = match (method.mode, restored) {
        (Mode::Graph, Some(buffer)) => {
            format!(
                "`{}` is restored before each graph, but not between its {} launches",
                buffer.name,
                Mode::Graph.launches()
            )
        }
        (Mode::Cold | Mode::Hot, _) if unclear && first.median < SHORT_US => {
            "this kernel is too short for single launches to tell small differences; --graph can".into()
        }
        _ if unclear => "`unclear` means that the interval straddles the margin; see --time-limit and --margin".into(),
        _ => return None,
    };
    Some(Diagnostic::note(note))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bench::Status;
    use crate::bench::simulated::{self, candidate};

    fn run(candidates: &[Candidate]) -> Comparison {
        let mut session = simulated::session(|name| match name {
            "quick" => Ok(50.0),
            "slow" => Ok(102.0),
            "wrong" => Err(Status::Wrong),
            "traps" => Err(Status::Failed),
            "hangs" => Err(Status::Timeout),
            _ => Ok(100.0),
        });
        let method = Method { time_limit: Some(Duration::from_secs(600)), ..Method::default() };
        compare(&mut session, candidates, &method, &mut |_| {}, &Cancel::default()).unwrap()
    }

    fn summary(comparison: &Comparison) -> Vec<String> {
        let word = |o: &VariantResult| o.verdict.map_or(o.status.to_string(), |verdict| verdict.to_string());
        comparison.outcomes.iter().map(word).collect()
    }

    #[test]
    fn the_run_goes_on_after_a_fault_with_the_same_reference() {
        let names = ["base", "traps", "slow", "hangs", "wrong", "quick", "equal"];
        let comparison = run(&names.map(|name| candidate(name, 100)));
        assert_eq!(summary(&comparison), ["same", "failed", "slower", "timeout", "wrong", "faster", "same"]);
        assert_eq!(comparison.best.as_deref(), Some("quick"));
        assert_eq!(comparison.outcomes[5].outputs[0].against, "base");
        assert_eq!(comparison.outcomes[4].time_us, None);
    }

    #[test]
    fn equal_code_is_timed_once_unless_twinned() {
        let base = candidate("base", 100);
        let comparison = run(&[base.clone(), Candidate { name: "copy".into(), ..base.clone() }, base.twin("twin")]);
        let [base, copy, twin] = &comparison.outcomes[..] else { panic!() };
        assert_eq!(
            (copy.same_as.as_deref(), copy.ratio, copy.time_us),
            (Some("base"), Some(Estimate::ONE), base.time_us)
        );
        assert!(twin.same_as.is_none() && twin.quantiles_us != base.quantiles_us);
        assert_eq!(comparison.best.as_deref(), Some("base"));
    }

    #[test]
    fn another_size_is_timed_but_not_ranked() {
        let comparison = run(&[candidate("base", 100), candidate("quick", 50)]);
        let other = &comparison.outcomes[1];
        assert!(other.time_us.is_some() && other.ratio.is_none());
        assert!(other.diagnostics[0].message.contains("`in` has 50 elements, not 100"));
        assert_eq!(comparison.best.as_deref(), Some("base"));
    }

    #[test]
    fn without_a_base_there_are_times_but_no_ratios() {
        let comparison = run(&["traps", "slow", "quick"].map(|name| candidate(name, 100)));
        assert_eq!(summary(&comparison), ["failed", "ok", "ok"]);
        assert_eq!(comparison.best.as_deref(), Some("quick"));
    }
}
