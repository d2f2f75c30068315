//! The exports that are a command or a list of flags.

use std::path::Path;

use super::Exporter;
use crate::compile::{self, FrontEnd, SourceLanguage, include_flags};
use crate::engine::Compiled;
use crate::options::{Consumer, Key, NvccFlag, Settings};
use crate::project::Variant;
use crate::support::arch::Features;
use crate::toolchain::{self, Tool};

fn word(path: &Path) -> String {
    path.to_string_lossy().into()
}

impl Exporter<'_> {
    pub(super) fn sources(&self) -> impl Iterator<Item = String> {
        std::iter::once(&self.spec.input.source).chain(&self.spec.input.link).map(|path| word(path))
    }

    pub(super) fn nvcc_command(&self) -> Vec<String> {
        let (arch, input) = (self.spec.arch, &self.spec.input);
        // `-arch=sm_90a` would also compile for plain compute_90, which lacks the very instructions that are wanted.
        let target = match arch.features {
            Features::Portable => format!("-arch={arch}"),
            _ => format!("-gencode=arch={},code={arch}", arch.virtual_name()),
        };
        let mut words = vec!["nvcc".into(), target];
        words.extend(self.nvcc_flags());
        if input.language == SourceLanguage::Cuda && input.source.extension().is_none_or(|suffix| suffix != "cu") {
            words.extend(["-x".into(), "cu".into()]);
        }
        words.extend(self.sources());
        words
    }

    /// All but the target and the sources.
    pub(super) fn nvcc_flags(&self) -> Vec<String> {
        let spec = self.spec;
        let pass_on = |flag: String| format!("-Xptxas={}", NvccFlag::escape(&flag));
        if spec.input.language == SourceLanguage::Ptx {
            return spec.flags(Consumer::Ptxas).into_iter().map(pass_on).collect();
        }
        let libraries = toolchain::install::library_headers();
        let mut flags = self.flags(Consumer::Nvcc);
        // nvcc would let its own cap overrule the one for ptxas.
        let for_ptxas = spec.assembler_flags();
        flags.retain(|flag| !for_ptxas.iter().any(|other| other.split('=').next() == flag.split('=').next()));
        flags.extend(for_ptxas.into_iter().map(pass_on));
        flags.extend(include_flags(spec.input.include.iter().chain(&libraries)).map(|flag| NvccFlag::escape(&flag)));
        flags
    }

    /// `twin` is what NVRTC made of the variant, which shows whether it needs a header to be included first.
    pub(super) fn nvrtc_options(&self, twin: Option<&Compiled>) -> Vec<String> {
        let spec = self.spec;
        let mut options = vec![format!("--gpu-architecture={}", spec.arch)];
        options.extend(self.flags(Consumer::Nvrtc));
        options.extend(compile::nvrtc_assembler_options(spec));
        options.extend(include_flags(spec.input.include.iter().chain(&spec.toolchain.include)));
        let commands = twin.into_iter().flat_map(|twin| &twin.build.commands);
        let used = commands.filter(|command| command.tool == Tool::Nvrtc).take(1).flat_map(|command| &command.args);
        let first: Vec<_> =
            used.filter(|arg| arg.starts_with("--pre-include=") && !options.contains(arg)).cloned().collect();
        [options, first].concat()
    }

    pub(super) fn ptxas_flags(&self) -> Vec<String> {
        let spec =
            if self.compiled.build.linked_ptx.is_empty() { self.spec.clone() } else { compile::linkable(self.spec) };
        [vec![format!("--gpu-name={}", spec.arch)], spec.flags(Consumer::Ptxas)].concat()
    }

    /// The saved variant whose own launch keys this one has.
    pub(super) fn owner_of_launch(&self) -> Option<&Variant> {
        let (project, launch) = (&self.workspace.project, self.compiled.launch.as_deref()?);
        project.variants.iter().find(|saved| project.variant_launches.get(&saved.name) == Some(launch))
    }

    /// What `warpdial launch` takes from the project file.
    pub(super) fn saved_settings(&self) -> Settings {
        let base = &self.workspace.project.base;
        self.owner_of_launch().map_or_else(|| base.clone(), |owner| owner.settings.over(base))
    }

    /// `warpdial launch` with each setting spelled out, since the variant need not have been saved.
    pub(super) fn launch_under(&self, tool: &[&str]) -> Vec<String> {
        let (workspace, project, build) = (self.workspace, &self.workspace.project, &self.compiled.build);
        let (mut settings, saved) = (self.compiled.settings.clone(), self.saved_settings());
        if let Some(front_end) = build.front_end.filter(|front_end| *front_end != FrontEnd::Nvvm) {
            settings.set(&Key::FRONT_END, front_end.tool().key());
        }
        for key in saved.keys() {
            if let Some(value) = settings.value(key) {
                settings.set(key, value);
            }
        }
        let file = if project.text.is_some() { &project.file } else { &project.source };
        let mut words: Vec<_> = tool.iter().map(|&word| word.to_owned()).collect();
        words.extend([own_name(), "launch".into(), word(file)]);
        if let Some(owner) = self.owner_of_launch() {
            words.extend(["--variant".into(), owner.name.clone()]);
        }
        for (key, value) in settings.entries().filter(|(key, value)| saved.get(key) != Some(value)) {
            words.extend(["-s".into(), format!("{key}={value}")]);
        }
        words.extend(include_flags(workspace.input.include.iter().filter(|folder| !project.include.contains(folder))));
        if let Some(kernel) = workspace.kernel.clone().filter(|_| workspace.kernel != project.kernel) {
            words.extend(["-k".into(), kernel]);
        }
        if workspace.input.source != project.source {
            words.extend(["--through".into(), word(&workspace.input.source)]);
        }
        if workspace.imported.is_some() {
            words.push("--no-compile-commands".into());
        }
        // A profiler is often run as root, whose search would find another toolchain or none.
        words.extend(["--toolchain".into(), word(&build.toolchain.root)]);
        words
    }
}

/// `warpdial` if that names this program, else its path.
fn own_name() -> String {
    let found = toolchain::on_path("warpdial").and_then(|path| path.canonicalize().ok());
    match std::env::current_exe() {
        Ok(own) if Some(&own) != found.as_ref() => word(&own),
        _ => "warpdial".into(),
    }
}
