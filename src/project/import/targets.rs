//! The targets of a build, and which of them a GPU would load.

use crate::support::arch::{Arch, Features};

/// CUDA 13 makes no code for older targets.
pub const OLDEST: u32 = 75;
/// These are the targets of `-arch=all-major`.
const MAJORS: [u32; 6] = [75, 80, 90, 100, 110, 120];

/// Machine code for `arch`, assembled from the PTX for `virtual_arch`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    pub arch: Arch,
    pub virtual_arch: Arch,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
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

    /// The driver takes the newest cubin that runs on `gpu`, and otherwise assembles the newest PTX that does.
    pub fn loaded_by(&self, gpu: Arch) -> Option<Target> {
        if let Some(cubin) = self.cubins.iter().filter(|cubin| cubin.arch.runs_on(gpu)).max() {
            return Some(*cubin);
        }
        let virtual_arch = *self.ptx.iter().filter(|ptx| ptx.assembles_for(gpu.exact())).max()?;
        Some(Target { arch: Arch { number: gpu.number, features: virtual_arch.features }, virtual_arch })
    }

    /// Without a GPU to ask, this is the build's code for the default target, or else its newest.
    pub fn preferred(&self) -> Option<Target> {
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
