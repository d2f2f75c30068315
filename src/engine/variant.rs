//! From a variant's own settings to its [`VariantSpec`]. Every command and the TUI come through here, so they all mean
//! the same code by a variant.

use std::sync::Arc;

use super::Workspace;
use crate::compile::{Base, Extent, Input, SourceLanguage, VariantSpec};
use crate::options::{Key, Settings};
use crate::source::Snapshot;
use crate::support::arch::Arch;
use crate::support::diagnostic::{Error, Result};
use crate::support::pool;

/// Where a variant's target comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArchOrigin {
    Setting,
    File,
    Gpu,
    Default,
}

impl Workspace {
    /// The variant whose own settings are `own`.
    pub fn spec(&self, own: &Settings) -> Result<(VariantSpec, ArchOrigin)> {
        self.spec_of(own.over(&self.base))
    }

    /// The variant with just these settings, which already include what it takes from the base.
    pub(super) fn spec_of(&self, settings: Settings) -> Result<(VariantSpec, ArchOrigin)> {
        let (mut spec, arch_origin) = self.spec_without_base(settings)?;
        if spec.settings != self.front_end_base {
            spec.base = self.shared_base();
        }
        Ok((spec, arch_origin))
    }

    /// A base that is at fault has no front end to follow, and its fault is no variant's.
    pub(super) fn shared_base(&self) -> Option<Arc<Base>> {
        if let Some(base) = self.base_spec.get() {
            return Some(base.clone());
        }
        let (spec, _) = self.spec_without_base(self.front_end_base.clone()).ok()?;
        Some(self.base_spec.get_or_init(|| Base::new(VariantSpec { extent: Extent::default(), ..spec })).clone())
    }

    fn spec_without_base(&self, settings: Settings) -> Result<(VariantSpec, ArchOrigin)> {
        let (snapshot, input) = self.sources_of(&settings)?;
        let (kernel, extent) = (self.kernel_name(&settings)?, self.extent.clone());
        if let Some(extract) = self.extract_for(&input, &settings)? {
            let arch_origin = if settings.arch().is_some() { ArchOrigin::Setting } else { ArchOrigin::File };
            let (arch, toolchain) = (extract.arch, self.machine.toolchain(settings.toolchain(), Some(extract.arch))?);
            let (module, settings) = self.module_of(extract, &settings)?;
            let (module, virtual_arch) = (Some(module), arch);
            let spec = VariantSpec {
                snapshot,
                input,
                settings,
                kernel,
                extent,
                arch,
                virtual_arch,
                toolchain,
                base: None,
                module,
            };
            return Ok((spec, arch_origin));
        }
        // A fault in the file comes before one of the machine.
        snapshot.file(&input.source)?;
        let find_arch = || self.arch(&snapshot, &input, &settings);
        // With an empty cache, finding the attached GPU and searching for toolchains are both slow.
        let (mut arch, mut arch_origin) = if !self.machine.host.knows_attached_arch() && settings.arch().is_none() {
            pool::join(find_arch, || self.machine.toolchain(settings.toolchain(), None)).0?
        } else {
            find_arch()?
        };
        let mut toolchain = self.machine.toolchain(settings.toolchain(), Some(arch));
        // PTX lives on in later GPUs, for which a driver would assemble it.
        let is_dropped = toolchain.as_ref().is_ok_and(|found| found.targets.iter().all(|own| own.number > arch.number));
        if is_dropped && arch_origin == ArchOrigin::File && input.language == SourceLanguage::Ptx {
            (arch, arch_origin) = self.default_arch();
            toolchain = self.machine.toolchain(settings.toolchain(), Some(arch));
        }
        let (toolchain, module) = (toolchain?, None);
        let virtual_arch = settings.virtual_arch().unwrap_or_else(|| self.build.virtual_arch(&input, arch));
        Ok((
            VariantSpec {
                snapshot,
                input,
                settings,
                kernel,
                extent,
                arch,
                virtual_arch,
                toolchain,
                base: None,
                module,
            },
            arch_origin,
        ))
    }

    /// The target of the base.
    pub fn target(&self) -> Result<Arch> {
        match self.extract_for(&self.input, &self.base)? {
            Some(extract) => Ok(extract.arch),
            None => Ok(self.arch(&self.snapshot, &self.input, &self.base)?.0),
        }
    }

    /// The target of the GPU that was named, or else of the one that is attached.
    pub(super) fn gpu_arch(&self) -> Option<Arch> {
        self.named_gpu_arch.or_else(|| self.machine.host.attached_arch())
    }

    fn arch(&self, snapshot: &Snapshot, input: &Input, settings: &Settings) -> Result<(Arch, ArchOrigin)> {
        if let Some(arch) = settings.arch() {
            return Ok((arch, ArchOrigin::Setting));
        }
        if let Some(arch) = input.stated_arch(snapshot)? {
            return Ok((arch, ArchOrigin::File));
        }
        Ok(self.default_arch())
    }

    fn default_arch(&self) -> (Arch, ArchOrigin) {
        match self.machine.host.attached_arch() {
            Some(arch) => (arch, ArchOrigin::Gpu),
            None => (Arch::DEFAULT, ArchOrigin::Default),
        }
    }

    /// The name of the kernel that these settings mean, with each `{NAME}` filled in.
    pub fn kernel_name(&self, settings: &Settings) -> Result<Option<String>> {
        let pattern = settings.kernel().or(self.kernel.as_deref());
        pattern.map(|pattern| fill_in(pattern, settings)).transpose()
    }
}

/// `pattern` with each `{NAME}` replaced by the value of that parameter or macro.
pub(super) fn fill_in(pattern: &str, settings: &Settings) -> Result<String> {
    let mut parts = pattern.split('{');
    let mut name = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        match part.split_once('}') {
            Some((word, rest)) if is_identifier(word) => {
                let Some(value) = settings.get(&Key::param(word)).or(settings.get(&Key::define(word))) else {
                    let key = Key::param(word);
                    return Err(Error::input(format!("the kernel name `{pattern}` needs a value; set {key}")));
                };
                name += &format!("{value}{rest}");
            }
            // Other braces are C++'s own, as in `{lambda()#1}`.
            _ => name += &format!("{{{part}"),
        }
    }
    Ok(name)
}

fn is_identifier(word: &str) -> bool {
    word.starts_with(|c: char| c.is_alphabetic() || c == '_') && word.chars().all(|c| c.is_alphanumeric() || c == '_')
}
