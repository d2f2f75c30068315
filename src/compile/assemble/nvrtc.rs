//! The assembler inside NVRTC. It reads no PTX from outside, so it runs in the same call as the front end.

use super::{Assembler, Object, Unit, is_built_in};
use crate::compile::{FrontEnd, Job, Language, Request};
use crate::support::diagnostic::{Error, Result};
use crate::support::files;

pub struct BuiltIn;

const OWN_PTX_ONLY: &str = "NVRTC assembles only what it has compiled itself";

/// NVRTC's target, which decides whether it assembles, and the options for its assembler.
pub fn target_flags(request: &Request) -> Vec<String> {
    if !is_built_in(&request.settings) {
        return vec![format!("--gpu-architecture={}", request.arch.virtual_name())];
    }
    let own = [format!("--gpu-architecture={}", request.arch), "--ptxas-options=--verbose".into()];
    own.into_iter().chain(passed_on(request)).collect()
}

/// The options that hand flags to the assembler. Each flag needs its own: NVRTC splits neither at commas nor at spaces.
pub fn passed_on(request: &Request) -> Vec<String> {
    // This one nvcc would pass on by itself.
    let extensible = request.settings.is_on("extensible_whole_program").then(|| "--extensible-whole-program".into());
    request.assembler_flags().into_iter().chain(extensible).map(|flag| format!("--ptxas-options={flag}")).collect()
}

impl Assembler for BuiltIn {
    fn refusal(&self, request: &Request) -> Option<(&'static str, &'static str)> {
        let settings = &request.settings;
        if request.input.language != Language::Cuda {
            Some(("assembler", "NVRTC assembles only the CUDA source that it has compiled itself"))
        } else if settings.text("front_end").as_deref() == Some("nvcc") {
            Some(("front_end", OWN_PTX_ONLY))
        } else if !settings.is_on("link_libdevice") {
            Some(("link_libdevice", "NVRTC assembles its PTX before the calls into libdevice have their names"))
        } else {
            None
        }
    }

    fn assemble(&self, _: Job, units: &[Unit]) -> Result<Vec<Object>> {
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
