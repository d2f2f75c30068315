//! From variants to timings: what `bench` and the TUI's benchmark key both do.

use super::{Compiled, Workspace};
use crate::bench::{self, Candidate, Comparison, Method, Session, Status, VariantResult};
use crate::launch::Launch;
use crate::project::Variant;
use crate::support::diagnostic::{Error, Result};
use crate::support::process::Cancel;
use crate::support::progress::Progress;
use crate::support::{files, text};

/// One variant, taken as far as it goes without a GPU.
#[derive(Clone, Debug)]
pub struct PreparedVariant {
    pub variant: Variant,
    pub compiled: Option<Compiled>,
    pub candidate: Result<Candidate>,
}

impl PreparedVariant {
    /// What can be said of it without running it.
    pub fn untimed(&self) -> VariantResult {
        let (status, diagnostics) = match (&self.candidate, &self.compiled) {
            (Err(error), None) => (Status::Failed, error.diagnostics.clone()),
            (Err(error), Some(_)) => (Status::Unlaunchable, error.diagnostics.clone()),
            (Ok(Candidate { obstacle: Some(why), .. }), _) => (Status::Unlaunchable, Error::failed(why).diagnostics),
            (Ok(_), _) => (Status::Skipped, vec![]),
        };
        VariantResult::without_time(&self.variant.name, status, diagnostics)
    }
}

impl Workspace {
    pub fn launch(&self) -> Result<&Launch> {
        self.project.launch.as_ref().ok_or_else(|| {
            let (source, file) = (files::short(&self.project.source), files::short(&self.project.file));
            let init = text::shell_line(["warpdial", "init", &source]);
            Error::input(match (&self.project.text, self.opening.ignore_project) {
                (Some(_), _) => {
                    format!("{file} has no [launch] table; `{init} --stdout` prints it with a draft of one")
                }
                (None, true) => "launching needs the project file's [launch] table; leave out --no-project".into(),
                (None, false) => format!("nothing says how to launch this kernel; `{init}` drafts that in {file}"),
            })
        })
    }

    /// Needs no GPU. An error is a mistake in the launch, or in the choice of kernel.
    pub fn candidate(&self, name: &str, compiled: &Compiled) -> Result<Candidate> {
        let (build, names) = (&compiled.build, compiled.settings.names());
        Candidate::new(name, build.cubin.clone(), &build.module, compiled.kernel()?, self.launch()?, &names)
    }

    // SHIM: use Workspace::prepare
    pub fn line_up(&self, variants: &[Variant], cancel: &Cancel) -> Result<Vec<PreparedVariant>> {
        self.prepare(variants, cancel)
    }

    /// Compiles `variants`, the base first, and plans their launches. It fails if the base's launch is wrongly
    /// described or if nothing compiles; any other fault stays with its variant.
    pub fn prepare(&self, variants: &[Variant], cancel: &Cancel) -> Result<Vec<PreparedVariant>> {
        let own: Vec<_> = variants.iter().map(|variant| variant.settings.clone()).collect();
        // A fault in the file itself comes before the lack of a launch.
        self.launch().or_else(|no_launch| self.request(&self.base).and(Err(no_launch)))?;
        let enter = |(variant, compiled): (&Variant, Result<Compiled>)| PreparedVariant {
            variant: variant.clone(),
            compiled: compiled.as_ref().ok().cloned(),
            candidate: compiled.and_then(|compiled| self.candidate(&variant.name, &compiled)),
        };
        let entrants: Vec<_> = variants.iter().zip(self.compile_all(&own, cancel)).map(enter).collect();
        cancel.check()?;
        match entrants.first() {
            Some(PreparedVariant { candidate: Err(error), compiled, .. })
                if compiled.is_some() || entrants.iter().all(|entrant| entrant.compiled.is_none()) =>
            {
                Err(error.clone())
            }
            _ => Ok(entrants),
        }
    }
}

/// Times `entrants` against the first. The comparison has one outcome for each entrant, in order.
pub fn time(
    entrants: &[PreparedVariant],
    session: &mut Session,
    method: &Method,
    progress: &mut dyn FnMut(Progress),
    cancel: &Cancel,
) -> Result<Comparison> {
    let candidates: Vec<_> = entrants.iter().filter_map(|entrant| entrant.candidate.clone().ok()).collect();
    let mut comparison = bench::compare(session, &candidates, method, progress, cancel)?;
    for (index, entrant) in entrants.iter().enumerate().filter(|(_, entrant)| entrant.candidate.is_err()) {
        comparison.insert(index, entrant.untimed());
    }
    Ok(comparison)
}
