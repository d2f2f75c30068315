//! Which front end a variant gets. The answer depends on the variant and its base alone, never on the command.

use std::sync::atomic::Ordering;

use super::{BAD_INSTANCE, advice, typo};
use crate::compile::assemble::{self, Unit};
use crate::compile::named_files::EDITED;
use crate::compile::{Base, Compilation, FrontEnd, SourceLanguage, VariantSpec};
use crate::options::{Consumer, FrontEndChoice, Key, RawTool, TABLE};
use crate::source::dialect::{self, Difference};
use crate::source::tree::{BLOW_UP, Search, Tree};
use crate::support::diagnostic::{Cause, Diagnostic, Error, Result};
use crate::support::{files, pool};
use crate::toolchain::Tool;

/// The code of the notes and warnings on the choice.
pub const CODE: &str = "front-end";

impl Compilation<'_> {
    /// Makes PTX of CUDA source.
    pub(in crate::compile) fn translate(self) -> Result<Unit> {
        let spec = self.spec;
        let outcome = match (spec.settings.front_end(), &spec.base) {
            (FrontEndChoice::Nvcc, _) => self.nvcc(),
            (FrontEndChoice::Nvrtc, _) => self.nvrtc().map_err(suggest_nvcc),
            (FrontEndChoice::Auto, Some(base)) if base.spec.input.language == SourceLanguage::Cuda => {
                self.like_base(base)
            }
            (FrontEndChoice::Auto, _) => self.automatic(),
        };
        let mut unit = outcome.map_err(|error| advice::added(error, spec))?;
        unit.diagnostics.extend(unused_raw_flags(spec, &unit));
        unit.diagnostics.extend(advice::on_options(&unit.diagnostics, spec));
        Ok(unit)
    }

    /// NVRTC where that works and the program means the same under it, and otherwise nvcc.
    fn automatic(self) -> Result<Unit> {
        if needs_nvrtc(self.spec) {
            return self.nvrtc().map_err(suggest_nvcc);
        }
        if let Some(why) = plain_need_for_nvcc(self.spec) {
            return self.nvcc_because(&why);
        }
        if let Some(difference) = plain_difference(self.spec) {
            return self.nvcc_for_its_meaning(&difference);
        }
        match self.nvrtc() {
            Ok(unit) => match &unit.difference {
                Some(difference) => self.nvcc_for_its_meaning(difference),
                None => Ok(unit),
            },
            Err(error) => self.after_nvrtc_failed(error),
        }
    }

    /// The front end of `base`, unless this variant cannot have it.
    fn like_base(self, shared: &Base) -> Result<Unit> {
        let base = &shared.spec;
        let base_needs_nvcc = match base.settings.front_end() {
            FrontEndChoice::Nvcc => Some("its base uses nvcc".into()),
            FrontEndChoice::Auto if !needs_nvrtc(base) => plain_need_for_nvcc(base),
            _ => None,
        };
        if needs_nvrtc(self.spec) {
            return match (self.nvrtc(), base_needs_nvcc) {
                (Ok(unit), _) => self.warn_unless_like(base, unit),
                // nvcc's error names the setting that it lacks.
                (Err(_), Some(why)) => self.nvcc_because(&why),
                (Err(error), None) => Err(suggest_nvcc(error)),
            };
        }
        if let Some(why) = base_needs_nvcc {
            return self.nvcc_because(&why);
        }
        if let Some(why) = plain_need_for_nvcc(self.spec) {
            return self.warn_unless_like(base, self.nvcc_because(&why)?);
        }
        if !needs_nvrtc(base)
            && let Some(difference) = shared.plain_difference.get_or_init(|| plain_difference(base))
        {
            return self.nvcc_for_its_meaning(difference);
        }
        self.try_nvrtc_beside(shared)
    }

    /// Only trying tells whether NVRTC takes this variant and its base, so the first variant tries both at once.
    fn try_nvrtc_beside(self, shared: &Base) -> Result<Unit> {
        let base = &shared.spec;
        let try_base = || match shared.refusal_by_nvrtc.get() {
            Some(known) => known.clone(),
            None => self.of(base).refusal_by_nvrtc(),
        };
        let is_first = !shared.is_being_tried.swap(true, Ordering::Relaxed);
        let (own, base_refusal) =
            if is_first { pool::join(|| self.nvrtc(), try_base) } else { (self.nvrtc(), try_base()) };
        self.cancel.check()?;
        match (own, shared.refusal_by_nvrtc.get_or_init(|| base_refusal)) {
            (Ok(unit), None) => match &unit.difference {
                Some(difference) => self.warn_unless_like(base, self.nvcc_for_its_meaning(difference)?),
                None => Ok(unit),
            },
            (Ok(unit), Some(why)) => {
                // A base that compiles with neither, as for want of a macro, has no front end to follow.
                let base_compiles = self.of(base).nvcc().is_ok();
                self.cancel.check()?;
                if base_compiles { self.nvcc_because(why) } else { Ok(unit) }
            }
            (Err(error), Some(_)) => self.after_nvrtc_failed(error),
            (Err(error), None) if may_lack_host_library(&error) => match self.after_nvrtc_failed(error.clone()) {
                Ok(unit) => self.warn_unless_like(base, unit),
                Err(_) => self.cancel.check().and(Err(suggest_nvcc(error))),
            },
            (Err(error), None) => Err(error),
        }
    }

    /// Why this variant would turn from NVRTC to nvcc, if it would.
    fn refusal_by_nvrtc(self) -> Option<String> {
        let spec = self.spec;
        if spec.settings.front_end() == FrontEndChoice::Nvrtc || needs_nvrtc(spec) {
            return None;
        }
        match self.nvrtc() {
            Ok(unit) => Some(unit.difference?.to_string()),
            Err(error) => reason_to_try_nvcc(spec, &error),
        }
    }

    fn after_nvrtc_failed(self, error: Error) -> Result<Unit> {
        match reason_to_try_nvcc(self.spec, &error) {
            Some(why) => self.nvcc_because(&why),
            None => Err(error),
        }
    }

    /// A file that was written for NVRTC alone, or a machine without nvcc, still gets NVRTC, which warns.
    fn nvcc_for_its_meaning(self, difference: &Difference) -> Result<Unit> {
        let error = match self.nvcc_because(&difference.to_string()) {
            Err(error) if matches!(error.cause, Cause::Failed | Cause::Missing) => error,
            other => return other,
        };
        let Ok(mut unit) = self.nvrtc() else { return self.cancel.check().and(Err(error)) };
        unit.diagnostics.push(Diagnostic::note(format!("nvcc could not compile this: {error}")).with_code(CODE));
        Ok(unit)
    }

    fn nvcc_because(self, why: &str) -> Result<Unit> {
        tracing::info!("nvcc compiles {}, because {why}", files::short(&self.spec.input.source));
        let no_nvcc = match self.nvcc() {
            Ok(mut unit) => {
                unit.diagnostics
                    .insert(0, Diagnostic::note(format!("compiled by nvcc, because {why}")).with_code(CODE));
                return Ok(unit);
            }
            Err(error) if error.cause == Cause::Missing => error,
            Err(error) => return Err(error),
        };
        // A mistake in the source matters more than the lack of nvcc.
        match self.nvrtc() {
            Ok(mut unit) if self.spec.input.is_built_by_nvcc => {
                let message = format!("the build uses nvcc, and NVRTC's code for this file may differ: {no_nvcc}");
                unit.diagnostics.insert(0, Diagnostic::warning(message).with_code(CODE));
                Ok(unit)
            }
            Err(error) if error.cause == Cause::Failed => Err(error.with(Diagnostic::note(format!(
                "nvcc, which accepts more code than NVRTC, could not be tried: {no_nvcc}"
            )))),
            _ => Err(no_nvcc),
        }
    }

    fn warn_unless_like(self, base: &VariantSpec, mut unit: Unit) -> Result<Unit> {
        let of_base = self.of(base).translate().ok().and_then(|base| base.front_end);
        self.cancel.check()?;
        if let (Some(own), Some(of_base)) = (unit.front_end, of_base)
            && own != of_base
        {
            let (own, of_base) = (own.tool(), of_base.tool());
            let message = format!(
                "this variant needs {own} and its base gets {of_base}, which alone can change the code; \
                 set front_end={} in the base to compare like with like",
                own.key()
            );
            unit.diagnostics.push(Diagnostic::warning(message).with_code(CODE));
        }
        Ok(unit)
    }
}

/// Whether a setting is one that only NVRTC has.
fn needs_nvrtc(spec: &VariantSpec) -> bool {
    let settings = &spec.settings;
    let mut unknown_to_nvcc = TABLE.iter().filter(|option| !Consumer::Nvcc.honours(option));
    unknown_to_nvcc.any(|option| settings.value(&option.key()) != settings.unset_value(&option.key()))
        || !settings.raw_flags(RawTool::Nvrtc).is_empty()
        || assemble::is_built_in(settings)
}

/// A need for nvcc that shows without compiling. NVRTC could spend seconds on the headers before it came to the same end.
fn plain_need_for_nvcc(spec: &VariantSpec) -> Option<String> {
    if spec.input.is_built_by_nvcc {
        return Some("its flags come from an nvcc command".into());
    }
    if !spec.settings.raw_flags(RawTool::Nvcc).is_empty() {
        return Some("raw.nvcc is set".into());
    }
    let source = &spec.input.source;
    let line = spec.snapshot.file(source).ok()?.first_host_line()?;
    Some(format!("NVRTC takes no host code ({}:{line})", files::short(source)))
}

/// What the text alone shows to mean something else under NVRTC.
fn plain_difference(spec: &VariantSpec) -> Option<Difference> {
    let search = Search { first: &[], folders: &spec.input.include, settings: &spec.settings };
    let tree = Tree::gather(&spec.snapshot, &spec.input.source, &search).ok()?;
    dialect::first_difference(&tree, &spec.snapshot, &spec.toolchain.include)
}

/// Why NVRTC's `error` calls for nvcc, unless nvcc would only meet it too.
fn reason_to_try_nvcc(spec: &VariantSpec, error: &Error) -> Option<String> {
    if ["timeout", "crash", BLOW_UP, BAD_INSTANCE, EDITED].iter().any(|code| error.has_code(code)) {
        return None;
    }
    match error.cause {
        Cause::Failed if !is_host_matter(error) && typo::is_typo(spec, error) => None,
        Cause::Failed => Some(format!("NVRTC refused this file ({error})")),
        Cause::Missing if spec.toolchain.has(Tool::Nvcc) => Some(format!("NVRTC is not usable ({error})")),
        _ => None,
    }
}

/// Tells a want of something that nvcc has from a variant that is just wrong, as many in a sweep are.
fn may_lack_host_library(error: &Error) -> bool {
    let is_unknown_name =
        |d: &Diagnostic| d.is_error() && ["is undefined", "has no member"].iter().any(|sign| d.message.contains(sign));
    is_host_matter(error) || error.diagnostics.iter().any(is_unknown_name)
}

fn is_host_matter(error: &Error) -> bool {
    // What stands in quotes is a name of the user's, such as `ghost_cells`.
    let speaks_of_host = |message: &str| message.split('"').step_by(2).any(|unquoted| unquoted.contains("host"));
    let is_about_host = |d: &Diagnostic| speaks_of_host(&d.message) || advice::missing_header(d).is_some();
    error.cause == Cause::Failed && error.diagnostics.iter().any(is_about_host)
}

fn suggest_nvcc(error: Error) -> Error {
    if !is_host_matter(&error) {
        return error;
    }
    error.with(Diagnostic::note("NVRTC compiles device code only and has no host headers; set front_end=nvcc"))
}

fn unused_raw_flags(spec: &VariantSpec, unit: &Unit) -> Option<Diagnostic> {
    let used = unit.front_end?;
    let unused = if used == FrontEnd::Nvcc { RawTool::Nvrtc } else { RawTool::Nvcc };
    if spec.settings.raw_flags(unused).is_empty() {
        return None;
    }
    let (key, other) = (Key::raw(unused), unused.name());
    let message = format!("{key} was not used, since {} compiled this; front_end={other} uses it", used.tool());
    Some(Diagnostic::note(message).with_code(CODE))
}
