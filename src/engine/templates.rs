//! Kernel templates that nothing instantiates, which a compiler passes over without a word.

use std::path::{Path, PathBuf};

use super::{Compiled, Workspace, fragment};
use crate::asm::names;
use crate::compile::SourceLanguage;
use crate::options::Settings;
use crate::source::cxx::{self, KernelTemplate};
use crate::support::diagnostic::{Cause, Diagnostic, Error};
use crate::support::files;

/// The code of the error that asks for a template's arguments.
pub const TEMPLATE: &str = "template";
const MAX_LISTED: usize = 8;
/// Beyond so many of the user's headers they are a library, whose kernels are not the point.
const MAX_HEADERS: usize = 64;

impl Workspace {
    /// The kernel templates in the source of the variant `own`, or if it has none, in its headers.
    pub fn kernel_templates(&self, own: &Settings) -> Vec<(PathBuf, KernelTemplate)> {
        let Ok(input) = self.input_of(&own.over(&self.base)) else { return vec![] };
        if input.language != SourceLanguage::Cuda {
            return vec![];
        }
        let templates = self.templates_in(input.named());
        if !templates.is_empty() {
            return templates;
        }
        let files = self.source_files(own).unwrap_or_default();
        files.iter().take(MAX_HEADERS).flat_map(|path| self.templates_in(path)).collect()
    }

    fn templates_in(&self, path: &Path) -> Vec<(PathBuf, KernelTemplate)> {
        let text = self.snapshot.text(path).unwrap_or_default();
        cxx::kernel_templates(&text).into_iter().map(|template| (path.into(), template)).collect()
    }

    /// The error for a build without the wanted kernel, if templates are the reason.
    pub(super) fn ask_for_arguments(&self, compiled: &Compiled) -> Option<Error> {
        let mut templates = self.kernel_templates(&compiled.settings);
        if let Some(wanted) = compiled.wanted.as_deref().map(str::trim) {
            templates.retain(|(_, template)| template.name == wanted || names::unqualified(&template.name) == wanted);
        }
        let ((file, first), others) = templates.split_first()?;
        let message = format!(
            "`{first}` is a template that nothing instantiates; name its arguments, as in -k '{}<...>'",
            first.name
        );
        let context = others.iter().take(MAX_LISTED).map(|(_, other)| format!("  or {other}")).collect();
        let asking =
            Diagnostic { context, ..Diagnostic::error(message).with_code(TEMPLATE).at(file, Some(first.line)) };
        let mut error = Error::new(Cause::Input, asking);
        error.diagnostics.extend(compiled.build.diagnostics.iter().filter(|d| d.kernel.is_none()).cloned());
        if let Some(parent) = fragment::parent_of(file)
            && parent != compiled.spec.input.source
        {
            let parent = files::short(&parent);
            let message = format!("{parent} includes it; --through {parent} gives the instances that it launches");
            error.diagnostics.push(Diagnostic::note(message).with_code("fragment"));
        }
        Some(error)
    }
}
