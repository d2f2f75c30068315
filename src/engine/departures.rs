//! What there is to say of one variant beside the user's own build: its target, its release and its raw flags.

use std::path::{Path, PathBuf};

use super::imports::{BuildSettings, CODE};
use crate::compile::{SourceLanguage, VariantSpec};
use crate::options::{Key, RawTool};
use crate::project::import::{Compiler, DROPPED};
use crate::source::cxx;
use crate::support::diagnostic::Diagnostic;
use crate::support::release::Release;
use crate::support::{files, text};
use crate::toolchain::Tool;

const ARCH_LIST: &str = "__CUDA_ARCH_LIST__";

impl BuildSettings {
    /// `read` are the user's files that the variant was made of.
    pub(super) fn departures(&self, spec: &VariantSpec, read: &[PathBuf]) -> Vec<Diagnostic> {
        if self.compiler.is_none() || spec.input.language != SourceLanguage::Cuda {
            return vec![];
        }
        let mut notes = vec![];
        notes.extend(self.on_target(spec));
        notes.extend(self.on_list_of_targets(spec, read));
        notes.extend(self.on_release(spec));
        notes.extend(self.on_replaced_flags(spec));
        notes.extend(self.on_environment());
        notes
    }

    fn on_target(&self, spec: &VariantSpec) -> Option<Diagnostic> {
        let (arch, virtual_arch) = (spec.arch, spec.virtual_arch);
        let message = if spec.settings.virtual_arch().is_some() {
            return None;
        } else if let Some(Err(dropped)) = &self.loaded
            && spec.settings.arch().is_none()
        {
            return Some(dropped.clone());
        } else if virtual_arch != arch {
            let (name, number) = (virtual_arch.virtual_name(), virtual_arch.number);
            format!("as in the build, the code for {arch} is made of PTX for {name}, with `__CUDA_ARCH__` {number}0")
        } else if self.targets.are_unnamed() && spec.settings.arch().is_none() {
            format!("the command names no target, so its compiler takes its own default; this code is for {arch}")
        } else if self.targets.are_listed() && !self.targets.has(arch) {
            format!("the build makes no code for {arch}; its targets are {}", self.targets.names())
        } else {
            return None;
        };
        Some(Diagnostic::note(message).with_code(CODE))
    }

    fn on_list_of_targets(&self, spec: &VariantSpec, read: &[PathBuf]) -> Option<Diagnostic> {
        if self.targets.virtual_archs().iter().all(|arch| arch.number == spec.virtual_arch.number) {
            return None;
        }
        let uses_list = |path: &&PathBuf| spec.snapshot.file(path).is_ok_and(|f| cxx::mentions(&f.bytes, ARCH_LIST));
        let message = format!(
            "{} uses {ARCH_LIST}, which holds all the targets in the build and only {}0 here",
            files::short(read.iter().find(uses_list)?),
            spec.virtual_arch.number
        );
        Some(Diagnostic::warning(message).with_code(DROPPED))
    }

    /// A toolchain that the settings name was chosen on purpose.
    fn on_release(&self, spec: &VariantSpec) -> Option<Diagnostic> {
        let Some(Compiler::Nvcc(Some(named))) = &self.compiler else { return None };
        if !named.is_absolute() || spec.settings.toolchain().is_some() {
            return None;
        }
        let (theirs, toolchain) = (files::canonical(named), &spec.toolchain);
        if toolchain.path(Tool::Nvcc).is_ok_and(|own| files::canonical(own) == theirs) {
            return None;
        }
        let release = release_in_path(&theirs);
        if release == Some(toolchain.release) {
            return None;
        }
        let mut message = format!("the build runs {}, and this is CUDA {}", theirs.display(), toolchain.release);
        if theirs.exists()
            && let Some(root) = theirs.ancestors().nth(2)
        {
            message += &format!("; to use the build's compiler, pass --toolchain {}", root.display());
        }
        let note = if release.is_some() { Diagnostic::warning(message) } else { Diagnostic::note(message) };
        Some(note.with_code("other-compiler"))
    }

    /// A list of raw flags replaces the build's as a whole.
    fn on_replaced_flags(&self, spec: &VariantSpec) -> Vec<Diagnostic> {
        let mut warnings = vec![];
        for tool in RawTool::ALL {
            let own: Vec<_> = spec.settings.raw_flags(tool).iter().map(|flag| without_folder(flag)).collect();
            let lost: Vec<_> =
                self.settings.raw_flags(tool).iter().filter(|flag| !own.contains(&without_folder(flag))).collect();
            if !lost.is_empty() {
                let (key, lost) = (Key::raw(tool), text::shell_line(lost));
                let message = format!("setting {key} drops the build's {lost}; to keep them, add them to {key}");
                warnings.push(Diagnostic::warning(message).with_code(DROPPED));
            }
        }
        warnings
    }

    fn on_environment(&self) -> Vec<Diagnostic> {
        let mut warnings = vec![];
        for name in ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"] {
            if let Ok(flags) = std::env::var(name)
                && !flags.trim().is_empty()
                && self.is_by_nvcc()
            {
                let message = format!("{name} is ignored; if your build sets it too, add `{flags}` to --nvcc-line");
                warnings.push(Diagnostic::warning(message).with_code(DROPPED));
            }
        }
        warnings
    }
}

/// A project file names a header to include first without its folder.
fn without_folder(flag: &str) -> String {
    match flag.strip_prefix("--pre-include=") {
        Some(header) => files::name(Path::new(header)),
        None => flag.into(),
    }
}

/// The release in a path such as `/usr/local/cuda-12.4/bin/nvcc` or `/opt/cuda/12.4.1/bin/nvcc`.
fn release_in_path(nvcc: &Path) -> Option<Release> {
    let path = nvcc.to_string_lossy().to_lowercase();
    let (_, after) = path.rsplit_once("cuda")?;
    let mut numbers = after.strip_prefix(['-', '/'])?.split(['.', '/', '-']).map(str::parse);
    Some(Release::new(numbers.next()?.ok()?, numbers.next()?.ok()?))
}
