//! From variants to timings. `bench`, `check`, `tune` and the TUI all prepare their variants here.

use super::{Compiled, Workspace, signature};
use crate::bench::{self, Candidate, Comparison, Method, Session, Status, VariantResult};
use crate::options::Settings;
use crate::project::Variant;
use crate::support::diagnostic::{Diagnostic, Error, Result};
use crate::support::process::Cancel;
use crate::support::progress::Progress;
use crate::support::{files, pool, text};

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
            Ok(candidate) => (Status::Skipped, candidate.warnings.clone()),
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
    /// Fails unless the base has a launch, or the variant that has become the base.
    pub(super) fn require_launch(&self) -> Result<()> {
        let has_own = self.start.as_ref().is_some_and(|variant| !variant.launch.is_empty());
        if self.project.launch.is_none() && !has_own {
            return Err(self.no_launch());
        }
        Ok(())
    }

    fn no_launch(&self) -> Error {
        let (source, file) = (files::short(&self.project.source), files::short(&self.project.file));
        let init = text::shell_line(["warpdial", "init", &source]);
        let message = if self.project.text.is_some() {
            format!("{file} has no [launch] table; `{init} --stdout` prints it with a draft of one")
        } else if self.opening.ignore_project {
            "launching needs the project file's [launch] table; leave out --no-project".into()
        } else {
            format!("nothing says how to launch this kernel; `{init}` drafts that in {file}")
        };
        Error::input(format!(
            "{message}, or `warpdial record -- PROGRAM` takes the real launch and data from your program"
        ))
    }

    /// Starts a process on the GPU that this workspace was opened for.
    pub fn start_session(&self) -> Result<Session> {
        Session::open(&self.machine.host, self.opening.gpu.as_deref())
    }

    /// Needs no GPU. An error is a mistake in the launch, or in the choice of kernel.
    pub fn candidate(&self, name: &str, compiled: &Compiled) -> Result<Candidate> {
        let (build, kernel) = (&compiled.build, compiled.kernel()?);
        let Some(launch) = &compiled.launch else { return Err(self.no_launch()) };
        let (signature, names) = (signature::of(compiled, kernel), compiled.settings.names());
        let mut candidate =
            Candidate::new(name, build.cubin.clone(), &build.module, kernel, &signature, launch, &names)?;
        if !compiled.spec.is_original() {
            candidate.made_by = Some(build.toolchain.release);
        }
        Ok(candidate)
    }

    /// Plans the launch of a variant whose compile has ended in `compiled`.
    pub fn prepare_compiled(&self, variant: &Variant, compiled: Result<Compiled>) -> PreparedVariant {
        let candidate = match &compiled {
            Ok(compiled) => self.candidate(&variant.name, compiled),
            Err(error) => Err(error.clone()),
        };
        PreparedVariant { variant: variant.clone(), compiled: compiled.ok(), candidate }
    }

    /// Compiles `variants`, the base first, and plans their launches. It fails if the base's launch is wrongly
    /// described or if nothing compiles; any other fault stays with its variant.
    pub fn prepare(&self, variants: &[Variant], cancel: &Cancel) -> Result<Vec<PreparedVariant>> {
        if let Err(no_launch) = self.require_launch() {
            // A fault in the file itself comes before the lack of a launch.
            self.spec(&Settings::default())?;
            return Err(no_launch);
        }
        let prepared =
            pool::map(variants, |variant| self.prepare_compiled(variant, self.compile_variant(variant, cancel)));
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
