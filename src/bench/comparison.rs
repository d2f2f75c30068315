//! A whole comparison: candidates are checked, timed against the first of them, and given their verdicts.

use serde::{Deserialize, Serialize};

use super::stats::Verdict;
use super::{Candidate, Conditions, Method, Mode, Pairs, Sampler, Session, StoppingRule, TrialSet, VariantResult};
use crate::gpu::Device;
use crate::support::diagnostic::{Diagnostic, Result};
use crate::support::process::Cancel;
use crate::support::progress::{Phase, Progress};

/// Under this many microseconds, the cost of launching is a large share of a sample.
const SHORT_US: f64 = 10.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    /// The fastest of those found faster than the base, else the base: a lead within the noise wins nothing.
    pub best: Option<String>,
    /// There is one for each variant, in the order given.
    pub outcomes: Vec<VariantResult>,
    pub mode: Mode,
    pub margin: f64,
    pub sampling_s: f64,
    pub gpu: Device,
    pub conditions: Conditions,
    /// The rate of a large copy within the GPU, read and written together.
    pub copy_gb_per_s: Option<f64>,
    /// Warnings on the run as a whole.
    pub diagnostics: Vec<Diagnostic>,
}

impl Comparison {
    /// Adds a variant that never became a candidate. In the base's place it leaves nothing to take ratios to.
    pub fn insert(&mut self, index: usize, result: VariantResult) {
        if index == 0 {
            for other in &mut self.outcomes {
                other.set_ratio(None, self.margin);
            }
        }
        self.outcomes.insert(index, result);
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
    let mut sampler = Sampler { session, method: *method, cancel };
    let mut set = sampler.admit(candidates, Pairs::WithBase, progress)?;
    let sampling = sampler.sample_until(&mut set, &StoppingRule::comparison(method.time_limit), progress)?;
    let conditions = session.conditions();
    if method.energy {
        for trial in set.trials.iter_mut().filter(|trial| trial.is_ok()) {
            progress(Phase::MeasuringEnergy(trial.candidate.name.clone()).into());
            session.measure_energy(trial, cancel)?;
        }
    }
    let results: Vec<_> = candidates.iter().map(|candidate| result_of(candidate, &set)).collect();
    let mut diagnostics = conditions.warnings();
    diagnostics.extend(advice(candidates, &results, method.mode));
    Ok(Comparison {
        best: best(&set, method.margin),
        outcomes: results,
        mode: method.mode,
        margin: method.margin,
        sampling_s: sampling.as_secs_f64(),
        gpu: session.device().clone(),
        conditions,
        copy_gb_per_s: session.copy_rate(cancel)?,
        diagnostics,
    })
}

fn result_of(candidate: &Candidate, set: &TrialSet) -> VariantResult {
    let trial = set.trial(candidate).expect("every candidate was admitted");
    let mut result = set.result(trial, Some(&set.trials[0].candidate));
    if trial.is_ok()
        && let Some(base) = set.base()
        && let Some(difference) = candidate.difference(&base.candidate)
    {
        result.diagnostics.push(difference.explain(&base.candidate.name));
    }
    let mut result = result.shared_with(&candidate.name);
    if result.same_as.is_some() {
        // Its warnings have been given once, but what is wrong with the one is wrong with the other.
        result.diagnostics.retain(Diagnostic::is_error);
    }
    result
}

fn best(set: &TrialSet, margin: f64) -> Option<String> {
    let base = &set.base()?.candidate;
    let mut best = base;
    let mut best_ratio = 1.0;
    for trial in &set.trials {
        if let Some(ratio) = set.ratio(&trial.candidate, base)
            && ratio.verdict(margin) == Verdict::Faster
            && ratio.median < best_ratio
        {
            best = &trial.candidate;
            best_ratio = ratio.median;
        }
    }
    Some(best.name.clone())
}

/// A note on how to read the results, or how to get better ones.
fn advice(candidates: &[Candidate], results: &[VariantResult], mode: Mode) -> Option<Diagnostic> {
    let first_time = results.iter().find_map(|result| result.time_us)?;
    let mut buffers = candidates.iter().flat_map(|candidate| &candidate.plan.buffers);
    if mode == Mode::Graph
        && let Some(buffer) = buffers.find(|buffer| buffer.is_restored())
    {
        let (name, launches) = (&buffer.name, mode.launches());
        let note = format!("`{name}` is restored before each graph, but not between its {launches} launches");
        return Some(Diagnostic::note(note).with_code("not-restored"));
    }
    if results.iter().all(|result| result.verdict != Some(Verdict::Unclear)) {
        return None;
    }
    Some(Diagnostic::note(if mode != Mode::Graph && first_time.median < SHORT_US {
        "this kernel is too short for single launches to tell small differences; --graph can"
    } else {
        "`unclear` means that the interval straddles the margin; see --time-limit and --margin"
    }))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::bench::Status;
    use crate::bench::simulated::{self, candidate, launching};
    use crate::bench::stats::Estimate;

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
        assert_eq!(other.diagnostics[0].code.as_deref(), Some("not-ranked"));
        assert_eq!(comparison.best.as_deref(), Some("base"));
    }

    /// The warnings of the winner, for these keys of the base's output, the winner's output and the winner's input.
    fn looser_checks(base: &str, output: &str, input: &str) -> Vec<String> {
        let with = |name, input: &str, output: &str| {
            let input = format!("{{ name = 'in', type = 'f32', len = 4, fill = 1, {input} }}");
            launching(name, &[&input, &format!("{{ name = 'out', type = 'f32', len = 4, role = 'out', {output} }}")])
        };
        let comparison = run(&[with("base", "role = 'in'", base), with("quick", input, output)]);
        assert_eq!(comparison.best.as_deref(), Some("quick"));
        assert_eq!(comparison.outcomes[0].diagnostics, []);
        let warnings = &comparison.outcomes[1].diagnostics;
        assert!(warnings.iter().all(|warning| warning.code.as_deref() == Some("looser-check")), "{warnings:?}");
        warnings.iter().map(|warning| warning.message.clone()).collect()
    }

    #[test]
    fn a_winner_that_loosens_its_own_check_is_warned_of() {
        const DEFAULT: &str = "seed = 0";
        let of_output = |base, own| looser_checks(base, own, "role = 'in'");
        assert_eq!(
            of_output(DEFAULT, "expect = 0"),
            ["`out` is checked against this variant's own `expect`, and not against base"]
        );
        let looser = ["`out` has a `tolerance` that lets errors pass which that of base would reject"];
        for own in ["tolerance = 0.5", "tolerance = { abs = 1 }", "tolerance = { ulp = 1000000 }"] {
            assert_eq!(of_output(DEFAULT, own), looser, "{own}");
        }
        assert_eq!(of_output("tolerance = 0", DEFAULT), looser);
        assert_eq!(of_output("tolerance = { abs = 0, rel = 1e-4 }", DEFAULT), looser);
        assert_eq!(
            looser_checks(DEFAULT, DEFAULT, "role = 'scratch'"),
            ["`in` is an input of base, but has another `role` here, so this variant may overwrite it"]
        );
        for (base, own) in [(DEFAULT, "tolerance = 1e-6"), (DEFAULT, "tolerance = 0"), ("expect = 0", DEFAULT)] {
            assert_eq!(of_output(base, own), [""; 0], "{own}");
        }
        for both in ["expect = 0", "tolerance = 0.5"] {
            assert_eq!(of_output(both, both), [""; 0], "{both}");
        }
    }

    #[test]
    fn without_a_base_there_are_times_but_no_ratios() {
        let comparison = run(&["traps", "slow", "quick"].map(|name| candidate(name, 100)));
        assert_eq!(summary(&comparison), ["failed", "ok", "ok"]);
        assert_eq!(comparison.best.as_deref(), Some("quick"));
    }
}
