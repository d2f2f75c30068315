//! One variant's profile, with its findings and the doubts about its figures.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::levers;
use crate::analysis::Code;
use crate::analysis::profile::breakdown::{Part, Timed};
use crate::analysis::profile::findings::{self, Circumstances, Finding, Kind};
use crate::analysis::profile::{Counted, FEWEST_SAMPLES, NOTABLE_SHARE, Profile, Sampled, Traffic};
use crate::asm::listing::Place;
use crate::engine::diff::Side;
use crate::engine::stack::SpillCause;
use crate::engine::{Compiled, Workspace};
use crate::options::Assignment;
use crate::support::diagnostic::Diagnostic;
use crate::support::text::{count, percent, some_of};

pub struct VariantProfile {
    /// Its label is the variant's name.
    pub side: Side,
    pub code: Arc<Code>,
    pub profile: Profile,
    /// This is the median of the timed launches, none of which was profiled.
    pub time_us: f64,
    pub traffic: Option<Traffic>,
    /// The largest share comes first. It is unknown until the launch has been counted, and if samples are missing.
    pub advice: Option<Vec<Advice>>,
    /// These are the source lines that have samples or loops, where their file could be read.
    pub source_lines: BTreeMap<Place, String>,
}

/// A finding, with what else is known of its cause and cure.
#[derive(Clone, Debug)]
pub struct Advice {
    pub finding: Finding,
    /// For a spill, this is what limits the registers.
    pub cause: Option<SpillCause>,
    /// This setting is worth trying against it.
    pub lever: Option<Assignment>,
}

/// What a profile is of.
pub(super) struct Subject<'a> {
    pub workspace: &'a Workspace,
    pub compiled: &'a Compiled,
    pub side: &'a Side,
    pub code: &'a Arc<Code>,
    pub time_us: f64,
    pub copy_gb_per_s: Option<f64>,
    /// See [`Profile::new`].
    pub sm_cycles: Option<f64>,
}

impl Subject<'_> {
    pub fn profile(&self, sampled: &Sampled, counted: Option<&Counted>) -> VariantProfile {
        let Self { side, code, time_us, copy_gb_per_s, .. } = *self;
        let profile = Profile::new(code, side.arch, sampled, counted, self.sm_cycles);
        let spills = side.kernel.spill_bytes().map(|bytes| bytes > 0);
        let traffic = Traffic::of(code, &profile);
        let findings = findings::of(code, &profile, Circumstances { time_us, copy_gb_per_s, spills, traffic });
        let advice = findings.map(|findings| findings.into_iter().map(|finding| self.advise(finding)).collect());
        VariantProfile {
            side: side.clone(),
            code: code.clone(),
            traffic,
            source_lines: self.source_lines(&profile),
            profile,
            time_us,
            advice,
        }
    }

    fn advise(&self, finding: Finding) -> Advice {
        let cause = if finding.kind == Kind::Spill { self.side.spill_cause.clone() } else { None };
        Advice { lever: levers::for_finding(self, &finding), cause, finding }
    }

    /// The listing's lines are numbered as the workspace has its files now.
    fn source_lines(&self, profile: &Profile) -> BTreeMap<Place, String> {
        let mut wanted = BTreeMap::<Arc<str>, Vec<u32>>::new();
        for line in (0..profile.lines.len()).filter(|&line| !profile.lines[line].caused.is_empty()) {
            for part in [Part::line_of(self.code, line), Part::loop_of(self.code, line, 0)] {
                if let Some(place) = part.place() {
                    wanted.entry(place.file.clone()).or_default().push(place.line);
                }
            }
        }
        let mut texts = BTreeMap::new();
        for (file, numbers) in wanted {
            let Ok(text) = self.workspace.snapshot.text(&self.side.path_of(&file)) else {
                continue;
            };
            let lines: Vec<_> = text.lines().collect();
            for line in numbers {
                if let Some(text) = lines.get((line as usize).wrapping_sub(1)) {
                    texts.insert(Place { file: file.clone(), line }, text.trim().into());
                }
            }
        }
        texts
    }
}

impl VariantProfile {
    pub fn name(&self) -> &str {
        &self.side.label
    }

    pub fn timed(&self) -> Timed<'_> {
        Timed { code: &self.code, profile: &self.profile, time_us: self.time_us }
    }

    /// The warnings on why its shares may be off.
    pub fn doubts(&self) -> Vec<Diagnostic> {
        let (name, Profile { samples, dropped, unlisted, unsampled, .. }) = (self.name(), &self.profile);
        let mut doubts = Vec::new();
        let mut warn = |code: &str, message: String| {
            doubts.push(Diagnostic::warning(format!("{name}: {message}")).with_code(code));
        };
        if *samples < FEWEST_SAMPLES {
            let samples = count(*samples as usize, "sample");
            let message = format!(
                "a second of launches gave only {samples}, too few to trust any share; launch more work, or profile with hot L2"
            );
            warn("few-samples", message);
        }
        if let Some(busy_share) = self.profile.busy_share {
            let message = format!(
                "its SMs have work for only {} of the time, as when a few blocks run on long after the others; the \
                 shares are of that part, and may not show those blocks",
                percent(busy_share)
            );
            warn("uneven-load", message);
        }
        let dropped_share = *dropped as f64 / (samples + dropped).max(1) as f64;
        if dropped_share >= NOTABLE_SHARE {
            warn("lost-samples", format!("the GPU dropped {} of its samples", percent(dropped_share)));
        }
        for (function, own) in unlisted {
            let share = *own as f64 / (samples + own).max(1) as f64;
            if share >= NOTABLE_SHARE {
                let message = format!(
                    "{} of the samples are in {function}, which is not in the kernel's listing, so the shares leave \
                     them out",
                    percent(share)
                );
                warn("lost-samples", message);
            }
        }
        if !unsampled.is_empty() {
            let message = format!(
                "CUPTI gave no samples of {}, which is compiled separately, so the shares leave that time out and \
                 nothing is concluded from them; build without `relocatable` and `debug`",
                some_of(unsampled.iter().cloned(), 3)
            );
            warn("lost-samples", message);
        }
        doubts
    }
}
