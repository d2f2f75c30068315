//! Drafts a project file from a kernel's signature and its launch in the source, with every guess marked as one.

mod bounds;
mod call;
mod sizes;
mod writer;

use call::Search;
use sizes::{Constants, Sizes};
use toml_edit::{DocumentMut, value};
use writer::Writer;

use super::signature::arguments::{Evidence, Shape};
use super::signature::usage::Usage;
use super::{Compiled, Workspace, signature};
use crate::asm::cubin::Module;
use crate::asm::{Kernel, names};
use crate::compile::SourceLanguage;
use crate::options::{Key, Settings};
use crate::project::Edits;
use crate::source::cxx::Signatures;
use crate::source::cxx::host::HostCode;
use crate::support::diagnostic::{Diagnostic, Error, Result};
use crate::support::text;

const VARIANTS: &str = "
# Each variant is checked and timed against the base.
# [variants.fast]
# fast_math = true
";

impl Workspace {
    /// The project file's text with a `[launch]` for the kernel of `compiled`: what the file has, less any launch,
    /// or all of a new one. It also records the settings, include folders and kernel that were asked for.
    pub fn draft(&self, compiled: &Compiled) -> Result<String> {
        let (kernel, project) = (compiled.kernel()?, &self.project);
        let (paths, texts) = signature::source_files(compiled);
        let source = Signatures::new(texts.iter().map(|text| &text[..]));
        let usage = signature::usage(compiled, kernel);
        let arguments = Evidence { source: &source, usage: usage.as_ref(), is_strict: false }.arguments(kernel);
        for argument in &arguments {
            if let Shape::Texture(type_name) = &argument.shape {
                let name = kernel.short_name();
                return Err(Error::input(format!("`{name}` takes a {type_name}, which warpdial cannot pass")));
            }
        }
        // A macro of the build that loses to the file's own definition is no name for a size.
        let settings = self.without_build(&compiled.settings);
        let bound = self.launch_bound(compiled, kernel, &settings.names());
        let constants = Constants { source: &source, settings: settings.names() };
        let guess = |launch| Sizes::guess(&arguments, kernel, bound.clone(), &constants, usage.as_ref(), launch);
        let search = Search {
            code: &HostCode::new(texts.iter().map(|text| &text[..])),
            source: &source,
            settings: &settings,
            kernel: kernel.short_name(),
            has_namesake: has_namesake(compiled.build.kernel_names(), kernel),
            arguments: &arguments,
            guesses: &guess(None),
        };
        let found = search.run();
        let sizes = guess(found.launch.as_ref());

        let triton = compiled.triton.as_ref().filter(|metadata| metadata.is_for(kernel));
        let dynamic_shared = self.opening.dynamic_shared.or(triton.map(|metadata| metadata.shared));
        let mut writer = Writer::new(&sizes, &found, &paths, &project.source);
        let launch = writer.launch(&arguments, kernel, dynamic_shared);
        let mut document = self.recorded_with(writer.parameters())?;
        document.remove("launch");
        let mut key = toml_edit::Value::from(self.kernel_key(compiled, kernel));
        if key.as_str().is_some_and(|name| name.contains('<') && !name.contains('{')) {
            key.decor_mut()
                .set_suffix("  # these arguments are fixed; write {NAME} for one that should follow a setting");
        }
        document["kernel"] = value(key);
        let variants =
            if project.text.is_none() && self.input.language == SourceLanguage::Cuda { VARIANTS } else { "" };
        let symbols = symbols(&compiled.build.module, usage.as_ref());
        Ok(format!("{document}{variants}\n{launch}{symbols}"))
    }

    /// A warning if the project file still has keys that a draft marked as guesses.
    pub(super) fn guessed_launch(&self) -> Option<Diagnostic> {
        let lines = (1..).zip(self.project.text.as_ref()?.lines());
        let marked: Vec<u32> = lines.filter(|(_, line)| writer::is_guess(line)).map(|(number, _)| number).collect();
        let first = *marked.first()?;
        let message = format!(
            "the launch is a draft with guesses on {}, so its times may not be those of your program; check each and \
             delete its `guess` comment, or use `warpdial record`",
            text::count(marked.len(), "line")
        );
        Some(Diagnostic::warning(message).with_code("guessed-launch").at(&self.project.file, Some(first)))
    }

    /// The project file with those of these `param`s that the base lacks, each with its value and its note.
    fn recorded_with(&self, mut parameters: Vec<(String, i64, String)>) -> Result<DocumentMut> {
        let (known, mut base_set) = (self.base.names(), Settings::default());
        parameters.retain(|(name, ..)| !known.contains_key(name));
        for (name, size, _) in &parameters {
            base_set.set(&Key::param(name), *size);
        }
        let mut document = self.file_as_opened(Edits { base_set, ..Edits::default() })?;
        for (name, _, note) in parameters {
            // An inline table has no room for a comment.
            if let Some(table) = document["base"]["param"].as_table_mut()
                && let Some(size) = table.get_mut(&name).and_then(|item| item.as_value_mut())
            {
                size.decor_mut().set_suffix(format!("  # {note}"));
            }
        }
        Ok(document)
    }

    /// The name by which the project file finds `kernel`.
    fn kernel_key(&self, compiled: &Compiled, kernel: &Kernel) -> String {
        // A template stays as it was asked for, since that is what instantiates it.
        if let Some(asked) = &self.kernel
            && asked.contains(['<', '{'])
        {
            return asked.clone();
        }
        compiled.lasting_name(kernel)
    }
}

fn has_namesake(all: &[Kernel], kernel: &Kernel) -> bool {
    let name = names::unqualified(kernel.short_name());
    let is_namesake = |other: &Kernel| other.symbol != kernel.symbol && names::unqualified(other.short_name()) == name;
    all.iter().any(is_namesake)
}

/// The variables that the kernel uses, commented out: they may have initialisers that should stay.
fn symbols(module: &Module, usage: Option<&Usage>) -> String {
    let Some(usage) = usage else { return String::new() };
    let mut lines = String::new();
    for variable in module.variables.iter().filter(|variable| usage.mentions(&variable.symbol)) {
        let name = names::demangle(&variable.symbol);
        if !name.starts_with(['$', '_']) {
            lines += &format!("#   {{ name = \"{name}\", type = \"f32\", fill = {{ uniform = [0, 1] }} }},\n");
        }
    }
    if lines.is_empty() { lines } else { format!("# To set the variables that it uses:\n# symbols = [\n{lines}# ]\n") }
}
