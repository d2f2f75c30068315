//! From a variant's own settings to its [`VariantSpec`]. Every command and the TUI come through here, so they all mean
//! the same code by a variant.

use std::sync::Arc;

use super::Workspace;
use crate::compile::{Base, Input, SourceLanguage, VariantSpec};
use crate::options::{Key, Settings};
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
        Some(self.base_spec.get_or_init(|| Base::new(spec)).clone())
    }

    fn spec_without_base(&self, settings: Settings) -> Result<(VariantSpec, ArchOrigin)> {
        let input = self.input_of(&settings)?;
        // A fault in the file comes before one of the machine.
        self.snapshot.file(&input.source)?;
        let find_arch = || self.arch(&input, &settings);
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
        let kernel = self.kernel_name(&settings)?;
        let (snapshot, toolchain) = (self.snapshot.clone(), toolchain?);
        let virtual_arch = settings.virtual_arch().unwrap_or_else(|| self.build.virtual_arch(&input, arch));
        Ok((VariantSpec { snapshot, input, settings, kernel, arch, virtual_arch, toolchain, base: None }, arch_origin))
    }

    /// The target of the base.
    pub fn target(&self) -> Result<Arch> {
        Ok(self.arch(&self.input, &self.base)?.0)
    }

    fn arch(&self, input: &Input, settings: &Settings) -> Result<(Arch, ArchOrigin)> {
        if let Some(arch) = settings.arch() {
            return Ok((arch, ArchOrigin::Setting));
        }
        if let Some(arch) = input.stated_arch(&self.snapshot)? {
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
