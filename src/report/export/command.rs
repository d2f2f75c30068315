//! The exports that are a command or a list of flags.

use std::path::Path;

use super::Subject;
use crate::compile::{self, FrontEnd, Language, include_flags};
use crate::engine::Compiled;
use crate::options::{Consumer, NvccFlag};
use crate::support::arch::Features;
use crate::toolchain::{self, Tool};

fn word(path: &Path) -> String {
    path.to_string_lossy().into()
}

impl Subject<'_> {
    pub(super) fn sources(&self) -> impl Iterator<Item = String> {
        std::iter::once(&self.request.input.source).chain(&self.request.input.link).map(|path| word(path))
    }

    pub(super) fn nvcc_command(&self) -> Vec<String> {
        let (arch, input) = (self.request.arch, &self.request.input);
        // `-arch=sm_90a` would also compile for plain compute_90, which lacks the very instructions that are wanted.
        let target = match arch.features {
            Features::Portable => format!("-arch={arch}"),
            _ => format!("-gencode=arch={},code={arch}", arch.virtual_name()),
        };
        let needs_language = input.language == Language::Cuda && input.source.extension().is_none_or(|e| e != "cu");
        let language = ["-x", "cu"].into_iter().filter(|_| needs_language).map(String::from);
        ["nvcc".into(), target].into_iter().chain(self.nvcc_flags()).chain(language).chain(self.sources()).collect()
    }

    /// All but the target and the sources.
    pub(super) fn nvcc_flags(&self) -> Vec<String> {
        let request = &self.request;
        let pass_on = |flag: String| format!("-Xptxas={}", NvccFlag::escape(&flag));
        if request.input.language == Language::Ptx {
            return request.flags(Consumer::Ptxas).into_iter().map(pass_on).collect();
        }
        let libraries = toolchain::install::library_headers();
        let mut flags = self.flags(Consumer::Nvcc);
        // nvcc would let its own cap overrule the one for ptxas.
        let for_ptxas = request.assembler_flags();
        flags.retain(|flag| !for_ptxas.iter().any(|other| other.split('=').next() == flag.split('=').next()));
        flags.extend(for_ptxas.into_iter().map(pass_on));
        flags.extend(include_flags(request.input.include.iter().chain(&libraries)).map(|flag| NvccFlag::escape(&flag)));
        flags
    }

    /// `twin` is what NVRTC made of the variant, which shows whether it needs a header to be included first.
    pub(super) fn nvrtc_options(&self, twin: Option<&Compiled>) -> Vec<String> {
        let request = &self.request;
        let mut options = vec![format!("--gpu-architecture={}", request.arch)];
        options.extend(self.flags(Consumer::Nvrtc));
        options.extend(compile::nvrtc_assembler_options(request));
        options.extend(include_flags(request.input.include.iter().chain(&request.toolchain.include)));
        let commands = twin.into_iter().flat_map(|twin| &twin.build.commands);
        let used = commands.filter(|command| command.tool == Tool::Nvrtc).take(1).flat_map(|command| &command.args);
        let first: Vec<_> =
            used.filter(|arg| arg.starts_with("--pre-include=") && !options.contains(arg)).cloned().collect();
        [options, first].concat()
    }

    pub(super) fn ptxas_flags(&self) -> Vec<String> {
        let mut request = self.request.clone();
        if !self.compiled.build.linked_ptx.is_empty() && !request.settings.is_on("extensible_whole_program") {
            request.settings.set("relocatable", true);
        }
        std::iter::once(format!("--gpu-name={}", request.arch)).chain(request.flags(Consumer::Ptxas)).collect()
    }

    /// `warpdial launch` with each setting spelled out, since the variant need not have been saved.
    pub(super) fn launch_under(&self, tool: &[&str]) -> Vec<String> {
        let (workspace, project, build) = (self.workspace, &self.workspace.project, &self.compiled.build);
        let mut settings = self.compiled.settings.clone();
        if let Some(front_end) = build.front_end.filter(|front_end| *front_end != FrontEnd::Nvvm) {
            settings.set("front_end", front_end.tool().key().as_str());
        }
        for (key, _) in project.base.iter() {
            settings.value(key).into_iter().for_each(|value| settings.set(key, value));
        }
        let file = if project.text.is_some() { &project.file } else { &project.source };
        let mut words: Vec<_> = tool.iter().map(|&word| word.to_owned()).collect();
        words.extend([own_name(), "launch".into(), word(file)]);
        for (key, value) in settings.iter().filter(|(key, value)| project.base.get(key) != Some(value)) {
            words.extend(["-s".into(), format!("{key}={value}")]);
        }
        words.extend(include_flags(workspace.input.include.iter().filter(|folder| !project.include.contains(folder))));
        if let Some(kernel) = workspace.kernel.clone().filter(|_| workspace.kernel != project.kernel) {
            words.extend(["-k".into(), kernel]);
        }
        if workspace.input.source != project.source {
            words.extend(["--through".into(), word(&workspace.input.source)]);
        }
        words.extend(workspace.imported.as_ref().map(|_| "--no-compile-commands".into()));
        // A profiler is often run as root, whose search would find another toolchain or none.
        words.extend(["--toolchain".into(), word(&build.toolchain.root)]);
        words
    }
}

/// `warpdial` if that names this program, else its path.
fn own_name() -> String {
    let found = toolchain::on_path("warpdial").and_then(|path| path.canonicalize().ok());
    std::env::current_exe().ok().filter(|own| Some(own) != found.as_ref()).map_or("warpdial".into(), |own| word(&own))
}
