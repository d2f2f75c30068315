//! From variants to timings. `bench`, `check`, `tune` and the TUI all prepare their variants here.

use super::{Compiled, Workspace};
use crate::bench::{self, Candidate, Comparison, Method, Session, Status, VariantResult};
use crate::launch::Launch;
use crate::project::Variant;
use crate::support::diagnostic::{Diagnostic, Error, Result};
use crate::support::process::Cancel;
use crate::support::progress::Progress;
use crate::support::{files, text};

/// One variant, taken as far as it goes without a GPU.
#[derive(Clone, Debug)]
pub struct PreparedVariant {
    pub variant: Variant,
    pub compiled: Option<Compiled>,
    /// The error is that of the compile, or else of the launch.
    pub candidate: Result<Candidate>,
}

impl PreparedVariant {
    /// What can be said of it without running it.
    pub fn untimed(&self) -> VariantResult {
        let (status, diagnostics) = match &self.candidate {
            Err(error) if self.compiled.is_none() => (Status::Failed, error.diagnostics.clone()),
            Err(error) => (Status::Unlaunchable, error.diagnostics.clone()),
            Ok(Candidate { obstacle: Some(why), .. }) => (Status::Unlaunchable, vec![Diagnostic::error(why)]),
            Ok(_) => (Status::Skipped, vec![]),
        };
        VariantResult::without_time(&self.variant.name, status, diagnostics)
    }

    /// The same variant under another name, to be loaded and timed by itself.
    pub fn twin(&self, name: &str) -> Self {
        Self {
            variant: Variant { name: name.into(), ..self.variant.clone() },
            compiled: self.compiled.clone(),
            candidate: self.candidate.clone().map(|candidate| candidate.twin(name)),
        }
    }
}

impl Workspace {
    pub fn launch(&self) -> Result<&Launch> {
        self.project.launch.as_ref().ok_or_else(|| self.no_launch())
    }

    fn no_launch(&self) -> Error {
        let (source, file) = (files::short(&self.project.source), files::short(&self.project.file));
        let init = text::shell_line(["warpdial", "init", &source]);
        if self.project.text.is_some() {
            Error::input(format!("{file} has no [launch] table; `{init} --stdout` prints it with a draft of one"))
        } else if self.opening.ignore_project {
            Error::input("launching needs the project file's [launch] table; leave out --no-project")
        } else {
            Error::input(format!("nothing says how to launch this kernel; `{init}` drafts that in {file}"))
        }
    }

    /// Needs no GPU. An error is a mistake in the launch, or in the choice of kernel.
    pub fn candidate(&self, name: &str, compiled: &Compiled) -> Result<Candidate> {
        let (build, names) = (&compiled.build, compiled.settings.names());
        Candidate::new(name, build.cubin.clone(), &build.module, compiled.kernel()?, self.launch()?, &names)
    }

    /// Plans the launch of a variant whose compile has ended in `compiled`.
    pub fn prepare_compiled(&self, variant: &Variant, compiled: Result<Compiled>) -> PreparedVariant {
        let candidate = match &compiled {
            Ok(compiled) => self.candidate(&variant.name, compiled),
            Err(error) => Err(error.clone()),
        };
        PreparedVariant { variant: variant.clone(), compiled: compiled.ok(), candidate }
    }

    // SHIM: use Workspace::prepare
    pub fn line_up(&self, variants: &[Variant], cancel: &Cancel) -> Result<Vec<PreparedVariant>> {
        self.prepare(variants, cancel)
    }

    /// Compiles `variants`, the base first, and plans their launches. It fails if the base's launch is wrongly
    /// described or if nothing compiles; any other fault stays with its variant.
    pub fn prepare(&self, variants: &[Variant], cancel: &Cancel) -> Result<Vec<PreparedVariant>> {
        if let Err(no_launch) = self.launch() {
            // A fault in the file itself comes before the lack of a launch.
            self.request(&self.base)?;
            return Err(no_launch);
        }
        let own: Vec<_> = variants.iter().map(|variant| variant.settings.clone()).collect();
        let compiles = variants.iter().zip(self.compile_all(&own, cancel));
        let prepared: Vec<_> = compiles.map(|(variant, compiled)| self.prepare_compiled(variant, compiled)).collect();
        cancel.check()?;
        if let Some(base) = prepared.first()
            && let Err(error) = &base.candidate
        {
            let is_launch_wrong = base.compiled.is_some();
            let nothing_compiles = prepared.iter().all(|variant| variant.compiled.is_none());
            if is_launch_wrong || nothing_compiles {
                return Err(error.clone());
            }
        }
        Ok(prepared)
    }
}

/// Times `variants` against the first. The comparison has one result for each of them, in order.
pub fn time(
    variants: &[PreparedVariant],
    session: &mut Session,
    method: &Method,
    progress: &mut dyn FnMut(Progress),
    cancel: &Cancel,
) -> Result<Comparison> {
    let candidates: Vec<_> = variants.iter().filter_map(|variant| variant.candidate.clone().ok()).collect();
    let mut comparison = bench::compare(session, &candidates, method, progress, cancel)?;
    for (index, variant) in variants.iter().enumerate() {
        if variant.candidate.is_err() {
            comparison.insert(index, variant.untimed());
        }
    }
    Ok(comparison)
}
