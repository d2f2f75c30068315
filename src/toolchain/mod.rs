//! NVIDIA's tools: finding them, installing them, and running them in a controlled environment.

pub mod cupti;
mod fit;
pub mod install;
mod layout;
mod pin;
mod places;
mod search;
mod setup;
mod tool;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::support::arch::Arch;
use crate::support::cache::{Cache, CacheKey};
use crate::support::diagnostic::{Diagnostic, Error, Result};
use crate::support::files::{self, Stamp};
use crate::support::hash::ContentHash;
use crate::support::process::{self, Cancel, Limits};
use crate::support::release::Release;
pub use fit::Needs;
pub use layout::{helpers, on_path};
pub use pin::{Fingerprint, Pin};
pub use search::{Toolchains, release_in};
pub use setup::Setup;
pub use tool::Tool;

/// The code of the notes and warnings on a toolchain's choice and fitness.
pub const CODE: &str = "toolchain";

/// Cubins for older targets have another layout.
pub const OLDEST_TARGET: u32 = 70;
/// CUDA 13 neither assembles nor disassembles code for an older target.
pub const OLDEST_TARGET_OF_CUDA_13: u32 = 75;

/// One installed CUDA.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Toolchain {
    /// The folder that holds `bin/ptxas`.
    pub root: PathBuf,
    /// How it was found: `CUDA_HOME`.
    pub reason: String,
    pub release: Release,
    /// What ptxas can assemble for.
    pub targets: Vec<Arch>,
    /// These hold CUDA's own headers, and then [`Self::libraries`].
    pub include: Vec<PathBuf>,
    /// These are the headers of cuBLAS and its kin that warpdial has installed, unless the toolkit has its own.
    pub libraries: Option<PathBuf>,
    tools: BTreeMap<Tool, PathBuf>,
    /// What the project file adds.
    pub setup: Arc<Setup>,
    /// This note says why it is used where the search found another first.
    pub remark: Option<Diagnostic>,
    /// The user has named or pinned it, so the search had no say.
    is_named: bool,
    /// This is known where the target is one that not every toolchain has, and decides the advice.
    chosen_for: Needs,
}

/// What ptxas says of itself, which is remembered.
#[derive(Serialize, Deserialize)]
struct Abilities {
    release: Release,
    targets: Vec<Arch>,
}

impl Toolchain {
    fn open(root: &Path, reason: &str, setup: &Arc<Setup>, cache: &Cache) -> Result<Self> {
        let mut tools = layout::tools(root);
        let has_ptxas = tools.contains_key(&Tool::Ptxas) || reason == search::BY_EXPLICIT_PTXAS;
        tools.extend(setup.paths.clone());
        let (true, Some(ptxas)) = (has_ptxas, tools.get(&Tool::Ptxas)) else {
            let what = if root.is_dir() { "has no bin/ptxas" } else { "is not a folder" };
            return Err(Error::missing(format!(
                "{} ({reason}) {what}; name the root of a CUDA toolkit, or run `warpdial toolchain install`",
                root.display()
            )));
        };
        let key = CacheKey::new("tools", &(ptxas, Stamp::of(ptxas)));
        let Abilities { release, targets } =
            cache.get_or_make(key, &Cancel::default(), |_| true, || abilities(ptxas))?;
        let (mut include, setup) = (layout::include(root), setup.clone());
        let has_header = |name: &&str| include.iter().any(|folder| folder.join(name).is_file());
        let has_own_libraries = ["cublas_v2.h", "curand_kernel.h", "cusparse.h", "cufft.h"].iter().all(has_header);
        let libraries = if has_own_libraries { None } else { install::library_headers(release) };
        include.extend(libraries.clone());
        Ok(Self {
            root: root.into(),
            reason: reason.into(),
            release,
            targets,
            include,
            libraries,
            tools,
            setup,
            remark: None,
            is_named: false,
            chosen_for: Needs::default(),
        })
    }

    pub fn has(&self, tool: Tool) -> bool {
        self.tools.contains_key(&tool)
    }

    /// Triton and JAX bring a ptxas and no front end.
    fn is_lone_ptxas(&self) -> bool {
        !self.has(Tool::Nvrtc) && !self.has(Tool::Nvcc)
    }

    pub fn path(&self, tool: Tool) -> Result<&Path> {
        self.tools.get(&tool).map(PathBuf::as_path).ok_or_else(|| self.lack_of(tool))
    }

    /// Whether `file` is one of this toolchain's own, such as a header.
    pub fn owns(&self, file: &Path) -> bool {
        let is_within = |folder: &PathBuf| file.starts_with(folder);
        is_within(&self.root)
            || self.include.iter().any(is_within)
            || layout::supplement(&self.root).iter().any(is_within)
    }

    /// All that a tool's output can depend on beside its input and flags, for a cache key.
    pub fn identity(&self, tool: Tool) -> Result<impl Serialize> {
        let path = self.path(tool)?;
        let helpers = layout::helpers(tool, path);
        let stamped = |path: PathBuf| (Stamp::of(&path), path.into_os_string());
        let own: Vec<_> = std::iter::once(path.to_owned()).chain(helpers).map(stamped).collect();
        let gcc = if tool == Tool::Nvcc { on_path("gcc").map(|gcc| host_compiler_identity(&gcc)) } else { None };
        Ok((own, gcc, self.setup.env.clone()))
    }

    /// The flags that the project file puts before all others.
    pub fn prepended(&self, tool: Tool) -> &[String] {
        self.setup.flags.get(&tool).map_or(&[], Vec::as_slice)
    }

    /// A command for a tool that is a program.
    pub fn command(&self, tool: Tool) -> Result<Command> {
        let mut command = Command::new(self.path(tool)?);
        self.control(&mut command);
        if tool == Tool::Nvcc {
            // The host compiler is found on PATH, and one from a module system needs its libraries.
            for name in ["PATH", "LD_LIBRARY_PATH"] {
                if !self.setup.env.contains_key(name)
                    && let Some(value) = std::env::var_os(name)
                {
                    command.env(name, value);
                }
            }
        }
        Ok(command)
    }

    /// Empties a child's environment: variables such as `NV_NVVM_VERSION` silently change the code.
    pub fn control(&self, command: &mut Command) {
        // The compilers make many small allocations. A heap that grows in huge pages and never shrinks saves a tenth.
        const HEAP: &str = "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=0x4000000:\
                            glibc.malloc.trim_threshold=0x40000000:glibc.malloc.mmap_threshold=0x2000000";
        command.env_clear().env("LC_ALL", "C").env("TMPDIR", std::env::temp_dir()).env("GLIBC_TUNABLES", HEAP);
        command.envs(&self.setup.env);
    }
}

/// What a program prints for one flag.
fn ask(program: &Path, flag: &str) -> Result<String> {
    let limits = Limits::seconds(30);
    let output = process::run(Command::new(program).arg(flag).env_clear(), limits, &Cancel::default());
    output.map(|output| output.log()).map_err(|stop| stop.into_error(&files::short(program), limits))
}

fn abilities(ptxas: &Path) -> Result<Abilities> {
    let release = tool::program_version(ptxas)?.parse().map_err(Error::missing)?;
    let help = ask(ptxas, "--help")?;
    let mut targets: Vec<Arch> =
        help.split('\'').filter(|w| w.starts_with("sm_")).filter_map(|w| w.parse().ok()).collect();
    targets.retain(|arch| arch.number >= OLDEST_TARGET);
    targets.sort();
    targets.dedup();
    Ok(Abilities { release, targets })
}

/// Each node of a cluster has its own copy of the system's compiler, so that is known by its content, which is small.
pub fn host_compiler_identity(program: &Path) -> (OsString, Option<ContentHash>) {
    (program.into(), files::read(program).ok().map(|bytes| ContentHash::of_bytes(&bytes)))
}

/// The default release, from the product's own installer.
#[cfg(test)]
pub fn for_tests() -> Arc<Toolchain> {
    release_for_tests(&install::DEFAULT.to_string())
}

#[cfg(test)]
pub fn release_for_tests(release: &str) -> Arc<Toolchain> {
    let root = install::ensure(release, &|_| {}, &Cancel::default()).unwrap();
    Toolchain::open(&root, "tests", &Arc::default(), &Cache::for_tests()).unwrap().into()
}
