//! The assembler inside NVRTC. It reads no PTX from outside, so it runs in the same call as the front end.

use super::{Assembler, Object, Unit, is_built_in};
use crate::compile::{Compilation, FrontEnd, SourceLanguage, VariantSpec};
use crate::options::{FrontEndChoice, Key};
use crate::support::diagnostic::{Error, Result};
use crate::support::files;

pub struct BuiltIn;

const OWN_PTX_ONLY: &str = "NVRTC assembles only what it has compiled itself";

/// NVRTC's target, which decides whether it assembles, and the options for its assembler.
pub fn target_flags(spec: &VariantSpec) -> Vec<String> {
    if !is_built_in(&spec.settings) {
        return vec![format!("--gpu-architecture={}", spec.virtual_arch.virtual_name())];
    }
    let own = [format!("--gpu-architecture={}", spec.arch), "--ptxas-options=--verbose".into()];
    own.into_iter().chain(passed_on(spec)).collect()
}

/// The options that hand flags to the assembler. Each flag needs its own: NVRTC splits neither at commas nor at spaces.
pub fn passed_on(spec: &VariantSpec) -> Vec<String> {
    let mut flags = spec.assembler_flags();
    // This one nvcc would pass on by itself.
    if spec.settings.is_on(&Key::EXTENSIBLE_WHOLE_PROGRAM) {
        flags.push("--extensible-whole-program".into());
    }
    flags.iter().map(|flag| format!("--ptxas-options={flag}")).collect()
}

impl Assembler for BuiltIn {
    fn refusal(&self, spec: &VariantSpec) -> Option<(Key, &'static str)> {
        let settings = &spec.settings;
        if spec.input.language != SourceLanguage::Cuda {
            Some((Key::ASSEMBLER, "NVRTC assembles only the CUDA source that it has compiled itself"))
        } else if settings.front_end() == FrontEndChoice::Nvcc {
            Some((Key::FRONT_END, OWN_PTX_ONLY))
        } else if spec.virtual_arch != spec.arch {
            Some((
                Key::ASSEMBLER,
                "NVRTC assembles only for the target that it has compiled for, and virtual_arch is another",
            ))
        } else if !settings.is_on(&Key::LINK_LIBDEVICE) {
            Some((Key::LINK_LIBDEVICE, "NVRTC assembles its PTX before the calls into libdevice have their names"))
        } else {
            None
        }
    }

    fn assemble(&self, _: Compilation, units: &[Unit]) -> Result<Vec<Object>> {
        let one = |unit: &Unit| match &unit.emitted {
            Some(emitted) if unit.front_end == Some(FrontEnd::Nvrtc) => Object::new(emitted.clone(), None),
            _ => Err(Error::input(format!(
                "assembler = nvrtc: {OWN_PTX_ONLY}, which {} is not; set assembler=ptxas",
                files::name(&unit.source)
            ))),
        };
        units.iter().map(one).collect()
    }
}
