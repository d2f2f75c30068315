//! Why variants take the time that they do. `profile` and the TUI both profile here, after the variants have been timed.

#[cfg(test)]
pub mod fixture;
mod levers;
#[cfg(test)]
mod tests;
mod variant;

use std::sync::Arc;

use super::Workspace;
use super::diff::Side;
use super::measure::PreparedVariant;
use crate::analysis::Code;
use crate::analysis::profile::{Counted, Sampled};
use crate::asm::listing::Language;
use crate::bench::{Candidate, Comparison, Mode, Session};
use crate::support::diagnostic::{Diagnostic, Error, Result, Severity};
use crate::support::pool;
use crate::support::process::Cancel;
use crate::support::progress::{Phase, Progress};
pub use variant::{Advice, VariantProfile};

#[derive(Clone)]
pub struct Profiles {
    pub comparison: Comparison,
    /// There is one for each result of the comparison. A variant that is not `ok`, or could not be sampled, has none.
    pub variants: Vec<Option<Arc<VariantProfile>>>,
    /// An error among these says what could not be measured.
    pub remarks: Vec<Diagnostic>,
    /// The stalls are known, and the counts are still to come.
    pub is_counting: bool,
}

impl Profiles {
    /// The first variant and the one at `index`, if both did the same work and have all their samples.
    pub fn comparable(&self, index: usize) -> Option<[&VariantProfile; 2]> {
        let pair = [self.variants[0].as_deref()?, self.variants.get(index)?.as_deref()?];
        let is_ranked = index > 0 && self.comparison.outcomes[index].ratio.is_some();
        (is_ranked && pair.iter().all(|own| own.profile.samples > 0 && own.profile.unsampled.is_empty()))
            .then_some(pair)
    }

    /// The remarks, and each variant's doubts about its own figures.
    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        let doubts = self.variants.iter().flatten().flat_map(|variant| variant.doubts());
        self.remarks.iter().cloned().chain(doubts).collect()
    }

    /// [`Self::diagnostics`], after the errors and warnings of the comparison.
    pub fn problems(&self) -> Vec<Diagnostic> {
        let results = self.comparison.outcomes.iter().flat_map(|result| result.named_diagnostics());
        let mut problems: Vec<_> = results.chain(self.comparison.diagnostics.iter().cloned()).collect();
        problems.retain(|problem| problem.severity != Severity::Note);
        problems.extend(self.diagnostics());
        problems
    }
}

/// Profiles the variants that a comparison has just timed on this session.
pub struct Profiler<'a> {
    pub workspace: &'a Workspace,
    pub variants: &'a [PreparedVariant],
    pub comparison: &'a Comparison,
    pub session: &'a mut Session,
    pub progress: &'a mut dyn FnMut(Progress),
    pub cancel: &'a Cancel,
}

/// What has been measured of one variant so far.
struct Measured {
    index: usize,
    candidate: Candidate,
    sampled: Sampled,
    counted: Option<Counted>,
}

impl Profiler<'_> {
    /// Counting can take seconds, so `stalls_are_known` is first given the profiles without the counts. An error means
    /// that nothing can be profiled here.
    pub fn run(mut self, stalls_are_known: &mut dyn FnMut(Profiles)) -> Result<Profiles> {
        let profiles = self.measure(stalls_are_known);
        self.session.release_counters()?;
        profiles
    }

    fn measure(&mut self, stalls_are_known: &mut dyn FnMut(Profiles)) -> Result<Profiles> {
        let (workspace, variants, cancel) = (self.workspace, self.variants, self.cancel);
        let mut remarks = Vec::new();
        let disassemble = || pool::map(variants, |variant| read_code(workspace, variant, cancel));
        let (measured, code) = pool::join(|| self.sample(&mut remarks), disassemble);
        let mut measured = measured?;
        let mut sides = Vec::new();
        for own in &measured {
            sides.push(code[own.index].clone()?);
        }
        stalls_are_known(Profiles { is_counting: true, ..self.profiles(&measured, &sides, &remarks) });
        for own in &mut measured {
            own.counted = self.count(&own.candidate, &mut remarks)?;
        }
        Ok(self.profiles(&measured, &sides, &remarks))
    }

    /// Variants with one cubin and launch share their samples, as they do their time.
    fn sample(&mut self, remarks: &mut Vec<Diagnostic>) -> Result<Vec<Measured>> {
        let mut measured = Vec::<Measured>::new();
        for (index, variant) in self.variants.iter().enumerate() {
            let Ok(candidate) = variant.candidate.as_ref().map(Candidate::to_profile) else { continue };
            if !self.comparison.outcomes[index].is_ok() {
                continue;
            }
            (self.progress)(Phase::Profiling(candidate.name.clone()).into());
            let sampled = match measured.iter().find(|other| other.candidate.key() == candidate.key()) {
                Some(same) => Ok(same.sampled.clone()),
                None => self.session.sample_stalls(&candidate, self.comparison.mode, self.cancel)?,
            };
            remarks.extend(doubt_about_graph(self.comparison, &candidate));
            match sampled {
                Ok(sampled) => measured.push(Measured { index, candidate, sampled, counted: None }),
                Err(why) => remarks.push(Diagnostic::error(format!("{}: not profiled: {why}", candidate.name))),
            }
        }
        Ok(measured)
    }

    fn count(&mut self, candidate: &Candidate, remarks: &mut Vec<Diagnostic>) -> Result<Option<Counted>> {
        (self.progress)(Phase::Counting(candidate.name.clone()).into());
        match self.session.count(candidate, self.cancel)? {
            Ok(counted) => Ok(Some(counted)),
            Err(why) => {
                let message = format!("{}: it has stalls, but no counts, traffic or findings: {why}", candidate.name);
                remarks.push(Diagnostic::error(message).with_code("not-counted"));
                Ok(None)
            }
        }
    }

    fn profiles(&self, measured: &[Measured], sides: &[(Side, Arc<Code>)], remarks: &[Diagnostic]) -> Profiles {
        let mut variants = vec![None; self.variants.len()];
        for (own, (side, code)) in measured.iter().zip(sides) {
            let (Some(compiled), Some(time)) =
                (&self.variants[own.index].compiled, self.comparison.outcomes[own.index].time_us)
            else {
                continue;
            };
            let subject = variant::Subject {
                workspace: self.workspace,
                compiled,
                side,
                code,
                time_us: time.median,
                copy_gb_per_s: self.comparison.copy_gb_per_s,
                sm_cycles: sm_cycles(self.comparison, &own.candidate, time.median),
            };
            variants[own.index] = Some(subject.profile(&own.sampled, own.counted.as_ref()).into());
        }
        Profiles { comparison: self.comparison.clone(), variants, remarks: remarks.into(), is_counting: false }
    }
}

/// The cycles of one launch, times the SMs that it has blocks for. A short launch is mostly its own overhead.
fn sm_cycles(comparison: &Comparison, candidate: &Candidate, time_us: f64) -> Option<f64> {
    const SHORTEST_US: f64 = 30.0;
    let blocks: u64 = candidate.plan.grid.iter().product();
    let multiprocessors = blocks.min(comparison.gpu.multiprocessors.into());
    if time_us < SHORTEST_US {
        return None;
    }
    let clock_mhz = comparison.conditions.lowest_clock_mhz?;
    Some(time_us * f64::from(clock_mhz) * multiprocessors as f64)
}

/// A graph's launches follow one another with nothing restored, and the profiled ones all start afresh.
fn doubt_about_graph(comparison: &Comparison, candidate: &Candidate) -> Option<Diagnostic> {
    let buffer = candidate.plan.buffers.iter().find(|buffer| comparison.mode == Mode::Graph && buffer.is_restored())?;
    let message = format!(
        "{}: `{}` is restored before each profiled launch, but not between the timed launches of a graph; if its \
         values affect the work, use hot L2 instead of a graph",
        candidate.name, buffer.name
    );
    Some(Diagnostic::warning(message).with_code("other-launches"))
}

fn read_code(workspace: &Workspace, prepared: &PreparedVariant, cancel: &Cancel) -> Result<(Side, Arc<Code>)> {
    let compiled = prepared.compiled.as_ref().ok_or_else(|| Error::failed("it did not compile"))?;
    let side = Side::new(workspace, compiled, compiled.kernel()?, prepared.variant.name.clone());
    let code = workspace.code(&side, Language::Sass, cancel)?;
    Ok((side, code.into()))
}
