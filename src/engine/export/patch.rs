//! The export that is a unified diff of the user's files.

use super::Exporter;
use super::notes::{missing, other_code, same_code};
use super::{Export, unified_diff};
use crate::asm::Kernel;
use crate::compile::{
    AsmPlace, EditRequest, EditStyle, EditedFiles, FrontEnd, Input, Purpose, VariantSpec, shared_spills,
};
use crate::engine::Compiled;
use crate::options::{Key, Settings};
use crate::source::lines::Layout;
use crate::source::overrides::Defaults;
use crate::support::diagnostic::{Diagnostic, Result};
use crate::support::process::Cancel;

/// The ways to write a patch, from the one that reads best to the one that is closest to what was compiled. A new line
/// changes the code of an `assert` below it, and a `-D` may reach further than the default that it replaces.
fn styles() -> Vec<EditStyle> {
    let mut styles = vec![];
    for defaults in [Defaults::Rewrite, Defaults::LeaveToFlags] {
        for layout in [Layout::NewLines, Layout::SameLines] {
            for asm_place in [AsmPlace::AfterIndices, AsmPlace::First, AsmPlace::Last] {
                styles.push(EditStyle { layout, defaults, asm_place });
            }
        }
    }
    styles
}

/// One way to write the patch, and what the patched files compile to.
struct Attempt {
    edited: EditedFiles,
    outcome: Result<Compiled>,
}

impl Exporter<'_> {
    pub(super) fn patch(&self, cancel: &Cancel) -> Result<Export> {
        let Attempt { edited, outcome } = self.best_attempt(cancel)?;
        let diff = unified_diff::of(&self.spec.snapshot, &edited.texts)?;
        let mut notes = self.not_in_patch(&edited.remaining);
        if edited.texts.is_empty() {
            let message = "this variant changes nothing in the text of its files, so the patch is empty";
            notes.push(Diagnostic::warning(message).with_code("empty-patch"));
            return Ok(Export { text: String::new(), args: None, same_code: None, notes });
        }
        let is_same = match outcome.map(|patched| self.difference_from(&patched)) {
            Ok(None) => {
                let condition = if notes.is_empty() { "" } else { ", once you also make the changes above" };
                let build = &self.compiled.build;
                let (tool, release) = (build.front_end.unwrap_or(FrontEnd::Nvcc).tool(), build.toolchain.release);
                let mut message = format!("the patched source gives the same code under {tool} {release}{condition}");
                if build.front_end == Some(FrontEnd::Nvrtc) {
                    message += "; nvcc's code can differ, so set front_end=nvcc to check that too";
                }
                notes.push(same_code(message));
                Some(true)
            }
            Ok(Some(difference)) => {
                notes.push(other_code(format!("the patched source gives different code for {difference}")));
                Some(false)
            }
            Err(error) => {
                notes.push(other_code(format!("the patched source does not compile: {error}")));
                None
            }
        };
        notes.push(self.how_to_apply(&diff.folder, &edited.remaining));
        Ok(Export { text: diff.text, args: None, same_code: is_same, notes })
    }

    /// The first attempt that gives the variant's code. If none does, it is the one that reads best. Styles that give
    /// the same text meet in the cache.
    fn best_attempt(&self, cancel: &Cancel) -> Result<Attempt> {
        let front_end = self.compiled.build.front_end.unwrap_or(FrontEnd::Nvcc);
        let kernels = self.spilling_to_shared(cancel)?;
        let mut attempts = vec![];
        for style in styles() {
            let request = EditRequest { front_end, style, spilling_to_shared: &kernels };
            let edited = self.workspace.machine.compiler.edited_files(self.spec, request, cancel)?;
            let outcome = self.compile_patched(&edited, front_end, cancel);
            cancel.check()?;
            if outcome.as_ref().is_ok_and(|patched| self.difference_from(patched).is_none()) {
                return Ok(Attempt { edited, outcome });
            }
            attempts.push(Attempt { edited, outcome });
        }
        Ok(attempts.swap_remove(0))
    }

    /// The kernels whose code `shared_spills` changes.
    fn spilling_to_shared(&self, cancel: &Cancel) -> Result<Vec<&Kernel>> {
        if !self.spec.settings.is_on(&Key::SHARED_SPILLS) {
            return Ok(vec![]);
        }
        let spec = self.spec.with_settings(self.spec.settings.clone().with(&Key::SHARED_SPILLS, false));
        let without = self.workspace.machine.compiler.build(&spec, Purpose::Once, cancel)?.module.kernels;
        let mut kernels = self.compiled.kernels();
        kernels
            .retain(|own| !without.iter().any(|other| other.symbol == own.symbol && other.code_hash == own.code_hash));
        Ok(kernels)
    }

    /// Compiles the files as the user's build would: with its own macros, and each macro a plain `-D`.
    fn compile_patched(&self, edited: &EditedFiles, front_end: FrontEnd, cancel: &Cancel) -> Result<Compiled> {
        let of_build = self.workspace.build.settings.filtered(|key, _| key.define_name().is_some());
        let settings = edited.remaining.over(&of_build).with(&Key::FRONT_END, front_end.tool().key());
        let spec = VariantSpec {
            snapshot: self.spec.snapshot.with_texts(&edited.texts).into(),
            input: Input { as_built: settings.clone(), ..Input::clone(&self.spec.input) }.into(),
            settings,
            base: None,
            ..self.spec.clone()
        };
        let build = self.workspace.machine.compiler.build(&spec, Purpose::Once, cancel)?;
        Ok(Compiled { spec: spec.into(), build: build.into(), ..self.compiled.clone() })
    }

    /// The warnings on those of the `remaining` settings that bear on the code, and that the user's build lacks.
    fn not_in_patch(&self, remaining: &Settings) -> Vec<Diagnostic> {
        let mut flags = remaining.differing_from(&self.workspace.input.as_built);
        flags = flags.filtered(|key, _| !key.chooses_code() && key.param_name().is_none());
        let mut messages = vec![];
        if flags.remove(&Key::SHARED_SPILLS).is_some_and(|value| value.is_true()) {
            messages.push(format!(
                "the patch lacks shared_spills, as a macro or a library defines the kernel; put {} into its body",
                shared_spills::inline_asm()
            ));
        }
        if !flags.is_empty() {
            messages.push(format!("a patch cannot hold {flags}; `--as nvcc` gives the flags for your build"));
        }
        if self.compiled.build.instance.is_some()
            && let Some(kernel) = self.spec.instantiate()
        {
            messages.push(format!("a patch cannot hold the template arguments of `{kernel}`; launch it with those"));
        }
        let params =
            remaining.filtered(|key, _| key.param_name().is_some()).differing_from(&self.workspace.project.base);
        if !params.is_empty() {
            messages.push(format!("a patch cannot hold the parameters {params}; give your launch those"));
        }
        messages.into_iter().map(missing).collect()
    }

    fn how_to_apply(&self, folder: &str, remaining: &Settings) -> Diagnostic {
        let mut message = format!("apply it in {folder} with `git apply` or `patch -p1`");
        if let Some(past) = self.spec.snapshot.past() {
            message += &format!(", to the files as they were at {}", past.label);
        }
        let held = self.spec.settings.filtered(|key, _| remaining.get(key).is_none());
        if !held.is_empty() {
            message += &format!("; it replaces {held}, so stop setting that");
        }
        Diagnostic::note(message).with_code("patch")
    }
}
