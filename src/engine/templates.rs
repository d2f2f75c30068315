//! Kernel templates that nothing instantiates, which a compiler passes over without a word.

use std::path::PathBuf;

use super::{Compiled, Workspace, fragment};
use crate::asm::names;
use crate::compile::Language;
use crate::source::cxx::{self, KernelTemplate};
use crate::support::diagnostic::{Cause, Diagnostic, Error};
use crate::support::files;

/// The code of the error that asks for a template's arguments.
pub const TEMPLATE: &str = "template";
const MAX_LISTED: usize = 8;
/// Beyond so many of the user's headers they are a library, whose kernels are not the point.
const MAX_HEADERS: usize = 64;

impl Workspace {
    /// The kernel templates of the source, or if it has none, of the headers that have been read for it.
    pub fn kernel_templates(&self) -> Vec<(PathBuf, KernelTemplate)> {
        let of = |path: PathBuf| {
            let text = files::read_text(&path)
                .ok()
                .filter(|text| self.input.language == Language::Cuda && text.contains("template"));
            cxx::kernel_templates(&text.unwrap_or_default()).into_iter().map(move |template| (path.clone(), template))
        };
        let own: Vec<_> = of(self.project.source.clone()).collect();
        match own.is_empty() {
            true => self
                .machine
                .compiler
                .consulted()
                .into_iter()
                .filter(|path| path.is_file())
                .take(MAX_HEADERS)
                .flat_map(of)
                .collect(),
            false => own,
        }
    }

    /// The error for a build without the wanted kernel, if templates are the reason.
    pub(super) fn ask_for_arguments(&self, compiled: &Compiled) -> Option<Error> {
        let is_wanted = |template: &KernelTemplate| {
            let wanted = compiled.wanted.as_deref().map(str::trim);
            wanted.is_none_or(|wanted| template.name == wanted || names::unqualified(&template.name) == wanted)
        };
        let templates: Vec<_> =
            self.kernel_templates().into_iter().filter(|(_, template)| is_wanted(template)).collect();
        let (file, first) = templates.first()?;
        let message = format!(
            "`{first}` is a template that nothing instantiates; name its arguments, as in -k '{}<...>'",
            first.name
        );
        let others = templates.iter().skip(1).take(MAX_LISTED).map(|(_, other)| format!("  or {other}")).collect();
        let asking =
            Diagnostic { context: others, ..Diagnostic::error(message).with_code(TEMPLATE).at(file, Some(first.line)) };
        let parent = fragment::parent_of(file).filter(|parent| *parent != self.input.source).map(|parent| {
            Diagnostic::note(format!(
                "{0} includes it; --through {0} gives the instances that it launches",
                files::short(&parent)
            ))
            .with_code("fragment")
        });
        let notes = compiled.build.diagnostics.iter().filter(|d| d.kernel.is_none()).cloned();
        Some(notes.chain(parent).fold(Error::new(Cause::Input, asking), Error::with))
    }
}
