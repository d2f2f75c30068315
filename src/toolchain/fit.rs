//! Whether a toolchain suits a target and a driver, and the cure where it does not.

use super::{CODE, OLDEST_TARGET, OLDEST_TARGET_OF_CUDA_13, Tool, Toolchain, install};
use crate::support::arch::Arch;
use crate::support::diagnostic::{Cause, Diagnostic, Error, Result};
use crate::support::release::Release;

/// What a toolchain must suit. What is unknown asks for nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    pub target: Option<Arch>,
    /// This is the newest CUDA that the driver supports.
    pub driver: Option<Release>,
}

impl Needs {
    /// A driver loads the cubins of every release in its own major series, and those of the series before.
    pub fn driver_loads(self, release: Release) -> bool {
        self.driver.is_none_or(|driver| release.major <= driver.major)
    }

    /// Why the driver cannot load the code of `release` and what to do about that, if it cannot.
    pub fn driver_mismatch(self, release: Release) -> Option<String> {
        if self.driver_loads(release) {
            return None;
        }
        let driver = self.driver?;
        let update = match release.major {
            12 => "update the driver to 525 or later".into(),
            13 => "update the driver to 580 or later".into(),
            major => format!("update the driver to one for CUDA {major}"),
        };
        let cure = match install::suited_to(self) {
            Some(other) if self.driver_loads(other) => format!("{}, or {update}", way_to_use(other)),
            _ => update,
        };
        Some(format!("the driver is for CUDA {driver}, and cannot load the code of CUDA {release}; {cure}"))
    }

    /// Whether warpdial reads the code of `target`, but only with the tools of CUDA 12.
    pub(super) fn takes_cuda_12(target: Arch) -> bool {
        (OLDEST_TARGET..OLDEST_TARGET_OF_CUDA_13).contains(&target.number)
    }
}

fn way_to_use(release: Release) -> String {
    format!("run `warpdial toolchain install {release}` and set toolchain={release}")
}

impl Toolchain {
    pub fn check_target(&self, arch: Arch) -> Result<()> {
        if self.targets.contains(&arch) {
            return Ok(());
        }
        let other = install::suited_to(Needs { target: Some(arch), ..self.chosen_for });
        let cure = match other {
            Some(other) if self.is_named => format!("CUDA {other} has it: {}", way_to_use(other)),
            Some(other) => format!("CUDA {other} has it: run `warpdial toolchain install {other}`"),
            None if arch.number < OLDEST_TARGET => format!("warpdial reads no code older than sm_{OLDEST_TARGET}"),
            None => "no release that warpdial installs has it; if a newer CUDA does, name its folder with --toolchain"
                .into(),
        };
        let targets = self.targets.iter().map(Arch::to_string).collect::<Vec<_>>().join(", ");
        let message = format!("arch = {arch}: ptxas {} assembles for {targets}; {cure}", self.release);
        // Only the search would take up a new toolchain.
        let install = if self.is_named { None } else { other };
        Err(Error::new(Cause::Input, Diagnostic { install, ..Diagnostic::error(message) }))
    }

    /// What keeps this toolchain from making, showing or running code for a GPU, each with its cure.
    pub fn mismatches(&self, needs: Needs) -> Vec<Diagnostic> {
        let here = Self { chosen_for: needs, ..self.clone() };
        let mut found = Vec::new();
        if let Some(target) = needs.target
            && let Err(error) = here.check_target(target)
        {
            found.push(error.message().to_owned());
        }
        found.extend(needs.driver_mismatch(self.release));
        found.into_iter().map(|message| Diagnostic::warning(message).with_code(CODE)).collect()
    }

    /// The warning that the libraries' headers are those of a later CUDA, if they are.
    pub fn library_mismatch(&self) -> Option<Diagnostic> {
        let suited = install::libraries_for(self.release);
        if self.libraries.as_ref()?.ends_with(suited) {
            return None;
        }
        let message = format!(
            "the installed headers of cuBLAS and the other libraries are for CUDA 13, and CUDA {} cannot compile them \
             all; run `warpdial toolchain install {suited}`",
            self.release
        );
        Some(Diagnostic::warning(message).with_code(CODE))
    }

    /// The error for a `tool` that this toolchain does not have.
    pub(super) fn lack_of(&self, tool: Tool) -> Error {
        let lack = format!("CUDA {} in {} has no {tool}", self.release, self.root.display());
        if tool == Tool::Nvdisasm
            && let Some(target) = self.chosen_for.target
            && Needs::takes_cuda_12(target)
        {
            let cure = install::way_to_get_nvcc();
            return Error::missing(format!("{lack} that reads {target}, which takes one of CUDA 12; {cure}"));
        }
        // Whoever has a CUDA before 13 may have a driver that loads no later code.
        let other = if self.release < install::DEFAULT { install::CUDA_12 } else { install::DEFAULT };
        let cure = if other == install::CUDA_12 && matches!(tool, Tool::Nvcc | Tool::Nvlink) {
            format!(
                "for one of CUDA 12, {}; with driver 580 or later, or none, {}",
                install::way_to_get_nvcc(),
                way_to_use(install::DEFAULT)
            )
        } else {
            format!("to get a toolchain that does, {}", way_to_use(other))
        };
        Error::missing(format!("{lack}; {cure}"))
    }
}
