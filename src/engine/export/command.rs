//! The exports that are a command or a list of flags.

use std::path::Path;

use super::Exporter;
use crate::compile::{self, FrontEnd, SourceLanguage, VariantSpec, include_flags};
use crate::engine::Compiled;
use crate::options::{Consumer, Key, Settings};
use crate::project::Variant;
use crate::support::arch::Features;
use crate::support::diagnostic::Result;
use crate::toolchain::{self, Tool};

fn word(path: &Path) -> String {
    path.to_string_lossy().into()
}

impl Exporter<'_> {
    pub(super) fn sources(&self) -> Result<Vec<String>> {
        let input = &self.spec.input;
        std::iter::once(&input.source).chain(&input.link).map(|path| VariantSpec::nvcc_source(path)).collect()
    }

    /// The flag for the targets of the PTX and of the machine code.
    pub(super) fn nvcc_target(&self) -> String {
        let VariantSpec { arch, virtual_arch, .. } = self.spec;
        // `-arch=sm_90a` would also compile for plain compute_90, which lacks the very instructions that are wanted.
        if arch.features == Features::Portable && virtual_arch == arch {
            return format!("-arch={arch}");
        }
        format!("-gencode=arch={},code={arch}", virtual_arch.virtual_name())
    }

    pub(super) fn nvcc_command(&self) -> Result<Vec<String>> {
        let input = &self.spec.input;
        let mut words = vec!["nvcc".into(), self.nvcc_target()];
        words.extend(self.nvcc_flags()?);
        if input.language == SourceLanguage::Cuda && input.source.extension().is_none_or(|suffix| suffix != "cu") {
            words.extend(["-x".into(), "cu".into()]);
        }
        words.extend(self.sources()?);
        Ok(words)
    }

    /// All but the target and the sources.
    pub(super) fn nvcc_flags(&self) -> Result<Vec<String>> {
        self.spec.with_settings(self.settings_as_flags()).nvcc_flags()
    }

    /// `twin` is what NVRTC made of the variant, which shows whether it needs a header to be included first.
    pub(super) fn nvrtc_options(&self, twin: Option<&Compiled>) -> Vec<String> {
        let spec = self.spec;
        let mut options = vec![format!("--gpu-architecture={}", spec.arch)];
        options.extend(spec.with_settings(self.settings_as_flags()).flags(Consumer::Nvrtc));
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
        let (mut settings, saved) = (workspace.without_build(&self.compiled.settings), self.saved_settings());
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
        if workspace.kernel != project.kernel
            && let Some(kernel) = workspace.kernel.clone()
        {
            words.extend(["-k".into(), kernel]);
        }
        if workspace.input.source != project.source {
            words.extend(["--through".into(), word(&workspace.input.source)]);
        }
        if workspace.build.compiler.is_some() {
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
