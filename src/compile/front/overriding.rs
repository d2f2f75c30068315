//! Applying a variant's macros to the files that define them, with the front end's word on what the text leaves open.

use super::{Prepared, Run};
use crate::compile::{Compilation, FrontEnd, Purpose};
use crate::source::overrides::{Defaults, Fidelity, Overrides};
use crate::support::diagnostic::{Cause, Diagnostic, Error, Result};

impl Compilation<'_> {
    /// `untouched` has the files as they are, and all the variant's macros.
    pub(super) fn with_overrides(
        self,
        front_end: FrontEnd,
        untouched: Prepared,
        defaults: Defaults,
    ) -> Result<Prepared> {
        let mut overrides = Overrides::find(&untouched.tree, &untouched.spec.settings, &untouched.spec.input.as_built);
        let probe_errors = self.settle_doubts(front_end, &untouched, &mut overrides)?;
        let Prepared { spec, mut tree, head, limits, .. } = untouched;
        match overrides.apply(&mut tree, spec.kernel.as_deref(), defaults) {
            Ok(applied) => {
                Ok(Prepared { spec: spec.with_settings(applied.settings), tree, head, limits, notes: applied.notes })
            }
            // The choice may be unclear only because the file does not compile.
            Err(_) if !probe_errors.is_empty() => Err(Error { cause: Cause::Failed, diagnostics: probe_errors }),
            Err(refusal) => Err(refusal),
        }
    }

    /// Gives the errors at which the front end gave up, if it never came to answer.
    fn settle_doubts(
        self,
        front_end: FrontEnd,
        untouched: &Prepared,
        overrides: &mut Overrides,
    ) -> Result<Vec<Diagnostic>> {
        if !overrides.needs_probe() {
            return Ok(vec![]);
        }
        let mut errors = vec![];
        for fidelity in [Fidelity::Shared, Fidelity::Exact, Fidelity::WithoutFlags] {
            let (tree, settings) = overrides.probe(&untouched.tree, fidelity);
            let probe = Prepared {
                spec: untouched.spec.with_settings(settings),
                tree,
                head: untouched.head,
                limits: untouched.limits,
                notes: vec![],
            };
            errors = Self { purpose: Purpose::Once, ..self }.run_probe(front_end, &probe)?.diagnostics;
            if overrides.take_answer(&errors) {
                return Ok(vec![]);
            }
        }
        Ok(errors)
    }

    fn run_probe(self, front_end: FrontEnd, probe: &Prepared) -> Result<Run> {
        if front_end == FrontEnd::Nvcc { self.nvcc_once(probe) } else { Ok(self.nvrtc_with_prelude(probe)?.1.run) }
    }
}
