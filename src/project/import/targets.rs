//! The targets of a build, and which of them a GPU would load.

use serde::{Deserialize, Serialize};

use super::DROPPED;
use crate::support::arch::{Arch, Features};
use crate::support::diagnostic::Diagnostic;
use crate::toolchain::OLDEST_TARGET_OF_CUDA_13;

/// These are the targets of `-arch=all-major`.
const MAJORS: [u32; 6] = [75, 80, 90, 100, 110, 120];

/// Machine code for `arch`, assembled from the PTX for `virtual_arch`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Target {
    pub arch: Arch,
    pub virtual_arch: Arch,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Targets {
    cubins: Vec<Target>,
    /// The build embeds PTX for these, which the driver assembles if no cubin fits.
    ptx: Vec<Arch>,
    /// With `-arch=native` or `-arch=all`, every GPU gets code of its own.
    suits_any_gpu: bool,
}

impl Targets {
    /// Adds what `-arch=NAME` stands for without `-code`. It gives `false` for a name that is no target.
    pub(super) fn add_shorthand(&mut self, name: &str) -> bool {
        if name == "native" || name == "all" {
            self.suits_any_gpu = true;
            return true;
        }
        if name == "all-major" {
            self.cubins.extend(MAJORS.map(Arch::sm).map(|arch| Target { arch, virtual_arch: arch }));
            self.ptx.extend(MAJORS.last().copied().map(Arch::sm));
            return true;
        }
        let Some(arch) = parse(name) else { return false };
        self.ptx.push(arch);
        if !name.starts_with("compute_") {
            self.ptx.push(Arch::sm(arch.number));
        }
        self.add(name, name)
    }

    /// Adds what `-gencode arch=VIRTUAL,code=CODE` stands for. It gives `false` for a name that is no target.
    pub(super) fn add(&mut self, virtual_name: &str, code: &str) -> bool {
        let (Some(virtual_arch), Some(arch)) = (parse(virtual_name), parse(code)) else { return false };
        if code.starts_with("compute_") {
            self.ptx.push(virtual_arch);
        } else {
            self.cubins.push(Target { arch, virtual_arch });
        }
        true
    }

    /// Whether the build leaves the target to its compiler's default.
    pub fn are_unnamed(&self) -> bool {
        *self == Self::default()
    }

    /// Whether there is a list to choose from.
    pub fn are_listed(&self) -> bool {
        !self.suits_any_gpu && !self.are_unnamed()
    }

    /// Whether the build has machine code or PTX for this very target.
    pub fn has(&self, arch: Arch) -> bool {
        self.ptx.contains(&arch) || self.cubins.iter().any(|cubin| cubin.arch == arch)
    }

    /// The targets that the front end is run for, each once.
    pub fn virtual_archs(&self) -> Vec<Arch> {
        let mut all: Vec<_> = self.cubins.iter().map(|cubin| cubin.virtual_arch).chain(self.ptx.clone()).collect();
        all.sort();
        all.dedup();
        all
    }

    /// Every target by its name, for a message.
    pub fn names(&self) -> String {
        let cubins = self.cubins.iter().map(|cubin| cubin.arch.to_string());
        let mut names: Vec<_> = cubins.chain(self.ptx.iter().map(|ptx| ptx.virtual_name())).collect();
        names.dedup();
        names.join(", ")
    }

    /// The code that the `attached` GPU would load, or without a GPU that which is preferred. It is `None` if the build
    /// lists no targets, and a warning if none of them serves.
    pub fn choose(&self, attached: impl FnOnce() -> Option<Arch>) -> Option<Result<Target, Diagnostic>> {
        // Asking for the attached GPU takes time, so that is left out where there is nothing to choose.
        if !self.are_listed() {
            return None;
        }
        let (chosen, oldest) = match attached() {
            Some(gpu) => (self.loaded_by(gpu), gpu.number.min(OLDEST_TARGET_OF_CUDA_13)),
            None => (self.preferred(), OLDEST_TARGET_OF_CUDA_13),
        };
        let why = match chosen {
            Some(target) if target.virtual_arch.number >= oldest => return Some(Ok(target)),
            Some(_) => {
                "CUDA 13 has no target before sm_75, so `__CUDA_ARCH__` is higher here than in the build; \
                 with CUDA 12, virtual_arch can name the old one"
            }
            None => "this GPU can load none of them, so the code is for the GPU itself; --arch picks one of them",
        };
        let message = format!("dropped from the build's command: the targets {} ({why})", self.names());
        Some(Err(Diagnostic::warning(message).with_code(DROPPED)))
    }

    /// The driver takes the newest cubin that runs on `gpu`, and otherwise assembles the newest PTX that does.
    fn loaded_by(&self, gpu: Arch) -> Option<Target> {
        if let Some(cubin) = self.cubins.iter().filter(|cubin| cubin.arch.runs_on(gpu)).max() {
            return Some(*cubin);
        }
        let virtual_arch = *self.ptx.iter().filter(|ptx| ptx.assembles_for(gpu.exact())).max()?;
        Some(Target { arch: Arch { number: gpu.number, features: virtual_arch.features }, virtual_arch })
    }

    /// Without a GPU to ask, this is the build's code for the default target, or else its newest.
    fn preferred(&self) -> Option<Target> {
        let assembled = self.ptx.iter().map(|&arch| Target { arch, virtual_arch: arch });
        let all = assembled.chain(self.cubins.iter().copied());
        all.max_by_key(|target| (target.arch.number == Arch::DEFAULT.number, target.arch))
    }

    /// The PTX that the build makes its code for `arch` of, if it has code for that target or for its family.
    pub fn virtual_arch_for(&self, arch: Arch) -> Option<Arch> {
        let is_for_arch = |cubin: &&Target| {
            let is_for_family = cubin.virtual_arch.features == Features::Family && arch.features != Features::Exact;
            (cubin.arch == arch || (is_for_family && cubin.arch.runs_on(arch)))
                && cubin.virtual_arch.assembles_for(arch)
        };
        self.cubins.iter().filter(is_for_arch).max().map(|cubin| cubin.virtual_arch)
    }
}

fn parse(name: &str) -> Option<Arch> {
    let number = ["sm_", "compute_", "lto_"].iter().find_map(|lead| name.strip_prefix(lead))?;
    number.parse().ok()
}
