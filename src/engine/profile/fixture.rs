//! Real profiles for tests without a GPU. `benches/profiling.py … fixtures` measured those in tests/cases/profile.

use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;

use super::variant::Subject;
use super::{Profiles, read_code};
use crate::analysis::Code;
use crate::analysis::profile::{Counted, Counts, Sampled, Stalls, program_counters};
use crate::bench::stats::{DEFAULT_MARGIN, Estimate, Verdict};
use crate::bench::{Comparison, Conditions, Mode, VariantResult, simulated};
use crate::engine::Workspace;
use crate::engine::measure::PreparedVariant;
use crate::support::process::Cancel;

#[derive(Deserialize)]
pub struct Fixture {
    copy_gb_per_s: f64,
    pub variants: Vec<MeasuredVariant>,
}

#[derive(Deserialize)]
pub struct MeasuredVariant {
    pub name: String,
    time_us: Estimate,
    ratio: Option<Estimate>,
    verdict: Option<Verdict>,
    sampled_launches: u32,
    idle_share: f64,
    /// Each has its address, its text, its stalls and its counts.
    pub instructions: Vec<(u32, String, Stalls, [u64; 8])>,
}

impl Fixture {
    pub fn read(name: &str) -> Self {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/cases/profile/{name}.json"));
        serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
    }

    /// The profiles of those of `workspace`'s variants that were measured, the base first.
    pub fn profiles(&self, workspace: &Workspace) -> Profiles {
        let was_measured = |name: &str| self.variants.iter().any(|own| own.name == name);
        let variants: Vec<_> = workspace.project.all_variants().filter(|own| was_measured(&own.name)).collect();
        self.profiles_of(workspace, &workspace.prepare(&variants, &Cancel::default()).unwrap(), true)
    }

    /// What a GPU would have given for `variants`, which must have the code that was measured under their names.
    pub fn profiles_of(&self, workspace: &Workspace, variants: &[PreparedVariant], is_counted: bool) -> Profiles {
        let (mut outcomes, mut profiles) = (Vec::new(), Vec::new());
        for prepared in variants {
            let own = self.variants.iter().find(|own| own.name == prepared.variant.name).unwrap();
            let (side, code) = read_code(workspace, prepared, &Cancel::default()).unwrap();
            let (sampled, counted) = own.measured(&code);
            let subject = Subject {
                workspace,
                compiled: prepared.compiled.as_ref().unwrap(),
                side: &side,
                code: &code,
                time_us: own.time_us.median,
                copy_gb_per_s: Some(self.copy_gb_per_s),
                sm_cycles: None,
            };
            profiles.push(Some(Arc::new(subject.profile(&sampled, is_counted.then_some(&counted)))));
            let MeasuredVariant { time_us, ratio, verdict, .. } = *own;
            outcomes.push(VariantResult {
                name: own.name.clone(),
                time_us: Some(time_us),
                ratio,
                verdict,
                ..Default::default()
            });
        }
        let comparison = Comparison {
            best: None,
            outcomes,
            mode: Mode::Cold,
            margin: DEFAULT_MARGIN,
            sampling_s: 0.0,
            gpu: simulated::device(),
            conditions: Conditions::default(),
            copy_gb_per_s: Some(self.copy_gb_per_s),
            diagnostics: vec![],
        };
        Profiles { comparison, variants: profiles, remarks: vec![], is_counting: !is_counted }
    }
}

impl MeasuredVariant {
    fn measured(&self, code: &Code) -> (Sampled, Counted) {
        let mut sampled = Sampled { launches: self.sampled_launches, ..Sampled::default() };
        let mut counted = Counted::new();
        let instructions = program_counters(code);
        assert_eq!(instructions.len(), self.instructions.len(), "{} has other code than was measured", self.name);
        for ((line, pc), (address, text, stalls, counts)) in instructions.into_iter().zip(&self.instructions) {
            assert_eq!((pc.address, &code.lines()[line].text), (*address, text), "the code of {}", self.name);
            let [
                executed,
                thread_executed,
                sectors,
                ideal_sectors,
                wavefronts,
                ideal_wavefronts,
                local_sectors,
                diverged,
            ] = *counts;
            let counts = Counts {
                executed,
                thread_executed,
                diverged,
                sectors,
                ideal_sectors,
                wavefronts,
                ideal_wavefronts,
                local_sectors,
            };
            sampled.stalls.insert(pc.clone(), stalls.clone());
            counted.insert(pc, counts);
        }
        sampled.idle = (self.idle_share * sampled.total() as f64) as u64;
        (sampled, counted)
    }
}
