//! Which bound or cap sets the register limit of a kernel that spills.
//!
//! The cubin records the limit that ptxas held the kernel to, but not where it came from. So each bound and cap that the
//! kernel has is worked out, in the order in which ptxas obeys them, and the first that gives that limit is named.

use serde::Serialize;

use crate::analysis::occupancy::{self, MAX_REGISTERS_PER_THREAD, REGISTER_STEP};
use crate::asm::cubin::Origin;
use crate::asm::{Kernel, ptx};
use crate::compile::FrontEnd;
use crate::engine::{Compiled, Workspace};
use crate::options::{Key, Settings};
use crate::project::import;

/// ptxas raises a lower cap to this.
const FEWEST_REGISTERS: u32 = 24;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct SpillCause {
    /// The most registers that the assembler was allowed to use, if the cubin records that.
    pub register_limit: Option<u32>,
    pub origin: LimitOrigin,
    /// It is false if the kernel spills although it has registers to spare, or if there is no known limit.
    pub reaches_limit: bool,
    /// A clause such as "`__launch_bounds__(256, 6)` allows 40 registers".
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LimitOrigin {
    /// A block size, with or without a number of blocks, from the kernel or from the settings.
    LaunchBounds,
    Maxnreg,
    Cap,
    Hardware,
    Unknown,
}

/// Something that may have set the limit.
struct Limit {
    origin: LimitOrigin,
    registers: u32,
    /// It is spelt as its author wrote it.
    name: String,
}

impl Workspace {
    /// There is none for a kernel that is not known to spill.
    pub fn spill_cause(&self, compiled: &Compiled, kernel: &Kernel) -> Option<SpillCause> {
        if kernel.spill_bytes()? == 0 {
            return None;
        }
        let Some(registers) = kernel.max_registers else {
            let message = "the cubin does not record its register limit".into();
            return Some(SpillCause {
                register_limit: None,
                origin: LimitOrigin::Unknown,
                reaches_limit: false,
                message,
            });
        };
        let limit = self.limit(compiled, kernel, registers);
        let reaches_limit = kernel.registers + REGISTER_STEP > registers;
        let allowance = format!("{} allows {registers} registers", limit.name);
        let mut message = if let Some(most) = kernel.setmaxnreg {
            format!("setmaxnreg decides each warp's registers, up to {most}; at the launch {allowance}")
        } else if reaches_limit {
            allowance
        } else {
            format!("no limit forces it, since ptxas used {} registers where {allowance}", kernel.registers)
        };
        if kernel.callees.iter().any(|callee| callee.may_spill) {
            message += "; some of the spills may be in the functions that it calls";
        }
        Some(SpillCause { register_limit: Some(registers), origin: limit.origin, reaches_limit, message })
    }

    /// What limits `kernel` to so many `registers`.
    fn limit(&self, compiled: &Compiled, kernel: &Kernel, registers: u32) -> Limit {
        if registers >= MAX_REGISTERS_PER_THREAD {
            return Limit { origin: LimitOrigin::Hardware, registers, name: "the hardware".into() };
        }
        let settings = assembler_settings(compiled);
        let directives = Directives::of(compiled, kernel);
        let mut limits = Vec::new();
        limits.extend(directives.bounds(&settings));
        limits.extend(directives.maxnreg());
        limits.extend(directives.block_size(&settings));
        if let Some(cap) = self.cap(&settings) {
            if settings.is_on(&Key::PTXAS_OVERRIDE_DIRECTIVES) {
                limits.insert(0, cap);
            } else if compiled.build.ptx_of(kernel).is_some() {
                limits.push(cap);
            } else {
                let name = format!("{}, or a bound of its own that the cubin does not keep,", cap.name);
                limits.push(Limit { origin: LimitOrigin::Unknown, name, ..cap });
            }
        }
        if let Some(limit) = limits.into_iter().find(|limit| limit.registers == registers) {
            return limit;
        }
        let name = "a bound or cap that the cubin does not name".into();
        Limit { origin: LimitOrigin::Unknown, registers, name }
    }

    fn cap(&self, settings: &Settings) -> Option<Limit> {
        let key = settings.register_cap_key()?;
        let cap = number(settings, &key)?;
        let name = if self.build.settings.get(&key) == settings.get(&key) {
            format!("your build's `--maxrregcount={cap}`")
        } else {
            format!("`{key}={cap}`")
        };
        Some(Limit { origin: LimitOrigin::Cap, registers: cap.max(FEWEST_REGISTERS), name })
    }
}

/// The settings that the code was assembled with. For a binary's own code, they are those that it records.
fn assembler_settings(compiled: &Compiled) -> Settings {
    if !compiled.build.commands.is_empty() {
        return compiled.settings.clone();
    }
    let flags = Origin::read(&compiled.build.cubin).ok().and_then(|origin| origin.ptxas_flags);
    import::ptxas_settings(&flags.unwrap_or_default()).0
}

fn number(settings: &Settings, key: &Key) -> Option<u32> {
    settings.get(key)?.as_int()?.try_into().ok()
}

/// What a kernel says of itself. A cubin without its PTX keeps only the block size.
#[derive(Default)]
struct Directives {
    max_threads: Option<u32>,
    required_threads: Option<u32>,
    min_blocks: Option<u32>,
    max_registers: Option<u32>,
    is_cuda: bool,
}

impl Directives {
    fn of(compiled: &Compiled, kernel: &Kernel) -> Self {
        let Some(entry) = compiled.build.ptx_of(kernel).and_then(|text| ptx::find(text, &kernel.symbol)) else {
            let required_threads = kernel.required_block.and(kernel.stated_threads());
            return Self { max_threads: kernel.max_threads, required_threads, ..Self::default() };
        };
        Self {
            max_threads: entry.directive(".maxntid"),
            required_threads: entry.directive(".reqntid"),
            min_blocks: entry.directive(".minnctapersm"),
            max_registers: entry.directive(".maxnreg"),
            is_cuda: matches!(compiled.build.front_end, Some(FrontEnd::Nvrtc | FrontEnd::Nvcc)),
        }
    }

    /// The threads of a block, and what states them.
    fn threads(&self, settings: &Settings) -> Option<(u32, String)> {
        let own = match (self.max_threads, self.required_threads) {
            (Some(threads), _) if self.is_cuda => Some((threads, format!("`__launch_bounds__({threads})`"))),
            (Some(threads), _) => Some((threads, format!("`.maxntid {threads}`"))),
            (None, Some(threads)) => Some((threads, format!("`.reqntid {threads}`"))),
            (None, None) => None,
        };
        own_or_set(own, settings, &Key::PTXAS_MAX_THREADS)
    }

    /// A block size with a number of blocks that must fit on an SM.
    fn bounds(&self, settings: &Settings) -> Option<Limit> {
        let (threads, of_threads) = self.threads(settings)?;
        let own = self.min_blocks.map(|blocks| (blocks, format!("`.minnctapersm {blocks}`")));
        let (blocks, of_blocks) = own_or_set(own, settings, &Key::PTXAS_MIN_BLOCKS)?;
        let name = if self.is_cuda && (self.max_threads, self.min_blocks) == (Some(threads), Some(blocks)) {
            format!("`__launch_bounds__({threads}, {blocks})`")
        } else {
            format!("{of_threads} with {of_blocks}")
        };
        Some(Limit { origin: LimitOrigin::LaunchBounds, registers: occupancy::registers_for(threads, blocks), name })
    }

    /// One block must fit. This also holds where ptxas ignores a number of blocks that no SM has room for.
    fn block_size(&self, settings: &Settings) -> Option<Limit> {
        let (threads, name) = self.threads(settings)?;
        Some(Limit { origin: LimitOrigin::LaunchBounds, registers: occupancy::registers_for(threads, 1), name })
    }

    fn maxnreg(&self) -> Option<Limit> {
        let most = self.max_registers?;
        let name = if self.is_cuda { format!("`__maxnreg__({most})`") } else { format!("`.maxnreg {most}`") };
        Some(Limit { origin: LimitOrigin::Maxnreg, registers: most.max(FEWEST_REGISTERS), name })
    }
}

/// A kernel's own directive goes before the setting `key`, unless the settings override directives.
fn own_or_set(own: Option<(u32, String)>, settings: &Settings, key: &Key) -> Option<(u32, String)> {
    let set = number(settings, key).map(|value| (value, format!("`{key}={value}`")));
    if settings.is_on(&Key::PTXAS_OVERRIDE_DIRECTIVES) { set.or(own) } else { own.or(set) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::occupancy::{Limits, WARP};
    use crate::samples;

    #[test]
    fn launch_bounds_allow_what_ptxas_holds_the_kernel_to() {
        let mut ptx = ".version 8.0\n.target sm_75\n.address_size 64\n".to_owned();
        for threads in (32..=1024).step_by(32).chain([1, 33, 100, 250, 1000]) {
            for blocks in [1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 20, 32] {
                ptx += &format!(".entry k_{threads}_{blocks}() .maxntid {threads} .minnctapersm {blocks} {{ ret; }}\n");
            }
        }
        let file = tempfile::Builder::new().suffix(".ptx").tempfile().unwrap();
        std::fs::write(&file, ptx).unwrap();
        for arch in ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120"] {
            let (_, compiled) = samples::compile(file.path().to_str().unwrap(), &format!("arch={arch}"));
            let limits = Limits::of(compiled.build.arch).unwrap();
            assert_eq!(compiled.kernels().len(), 37 * 13);
            for kernel in compiled.kernels() {
                let threads = kernel.max_threads.unwrap();
                let blocks: u32 = kernel.symbol.rsplit('_').next().unwrap().parse().unwrap();
                let fits =
                    blocks <= limits.blocks_per_sm && threads.next_multiple_of(WARP) * blocks <= limits.threads_per_sm;
                let expected = occupancy::registers_for(threads, if fits { blocks } else { 1 });
                assert_eq!(kernel.max_registers, Some(expected), "{arch}: {}", kernel.symbol);
            }
        }
    }
}
