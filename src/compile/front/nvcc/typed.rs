//! A variant as the arguments of an nvcc command that a user runs.
//!
//! nvcc starts each of its steps through a shell, and quotes only some of what that shell acts on. So each text is
//! escaped for it, or refused.

use std::path::Path;

use super::{Flags, option_flags};
use crate::compile::{SourceLanguage, VariantSpec};
use crate::options::{Consumer, NvccFlag};
use crate::support::diagnostic::{Error, Result};

impl VariantSpec {
    /// All of nvcc's arguments but the target and the sources.
    pub fn nvcc_flags(&self) -> Result<Vec<String>> {
        if self.input.language == SourceLanguage::Ptx {
            return self.flags(Consumer::Ptxas).iter().map(|flag| for_ptxas(flag)).collect();
        }
        let mut all = flags(self)?.into_iter().collect::<Result<Vec<_>>>()?;
        // nvcc would let its own cap overrule the one for ptxas.
        let passed_on = self.assembler_flags();
        all.retain(|flag| !passed_on.iter().any(|other| flag.contains('=') && name(other) == name(flag)));
        for flag in &passed_on {
            all.push(for_ptxas(flag)?);
        }
        Ok(all)
    }

    /// A source as an argument of nvcc.
    pub fn nvcc_source(path: &Path) -> Result<String> {
        source(path)
    }
}

fn name(flag: &str) -> &str {
    flag.split_once('=').map_or(flag, |(name, _)| name)
}

/// The flags of the front end. In the place of one that nvcc cannot be given stands the reason.
pub(super) fn flags(spec: &VariantSpec) -> Result<Vec<Result<String>>> {
    let sorted = Flags::new(spec)?;
    let mut flags: Vec<_> = option_flags(spec, &sorted).into_iter().map(Ok).collect();
    flags.extend(sorted.macros.iter().map(|flag| Ok(NvccFlag::escape_macro(flag))));
    flags.extend(sorted.first.iter().map(|header| with_path("--pre-include=", header)));
    flags.extend(sorted.folders.iter().chain(&spec.toolchain.libraries).map(|folder| with_path("-I", folder)));
    Ok(flags)
}

fn with_path(flag: &str, path: &Path) -> Result<String> {
    // nvcc escapes a `$` in these itself.
    let path = without("`\"'\\,", &path.to_string_lossy(), "rename it, or reach it through a link")?;
    Ok(format!("{flag}{path}"))
}

pub(super) fn source(path: &Path) -> Result<String> {
    without("`\"\\$", &path.to_string_lossy(), "rename it, or open a link to it")
}

fn for_ptxas(flag: &str) -> Result<String> {
    let flag = without("`\"'\\$;&|<>()*?[#~ ", flag, "leave it out of raw.ptxas, or export --as ptxas")?;
    Ok(format!("-Xptxas={}", NvccFlag::escape(&flag)))
}

fn without(special: &str, text: &str, way_out: &str) -> Result<String> {
    match text.chars().find(|c| special.contains(*c) || c.is_control()) {
        Some(c) => Err(Error::input(format!(
            "nvcc would not take the {c:?} in {text} as text, since it runs its steps through a shell; {way_out}"
        ))),
        None => Ok(text.into()),
    }
}
