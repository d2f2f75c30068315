//! A `libcuda.so.1` and an NVML for the real binary to load, made with the system's C compiler.

use std::path::PathBuf;
use std::process::Command;

use crate::harness::{Run, Sandbox};

#[derive(Clone, Copy)]
pub struct Driver {
    /// This is written as the driver gives it: 12040 for CUDA 12.4.
    pub cuda: u32,
    pub sm: u32,
    pub mig_slices: u32,
    /// This is what `cuInit` returns.
    pub status: u32,
    /// Whether it pretends to launch kernels, as the head of the C file describes.
    pub launches: bool,
}

impl Driver {
    pub const fn new(cuda: u32, sm: u32) -> Self {
        Self { cuda, sm, mig_slices: 0, status: 0, launches: false }
    }

    /// Puts it into `folder` of the sandbox under these names, which are links to the first, and gives that folder.
    pub fn build_as(self, sandbox: &Sandbox, folder: &str, names: &[&str]) -> PathBuf {
        let Self { cuda, sm, mig_slices, status, launches } = self;
        sandbox.write(&format!("{folder}/driver.c"), include_str!("stand_in_driver.c"));
        let (folder, log) = (sandbox.path(folder), sandbox.path("driver.log"));
        let macros = format!("-DCUDA={cuda} -DSM={sm} -DSLICES={mig_slices} -DINIT={status}");
        let mut cc = Command::new("cc");
        cc.args(["-shared", "-fPIC", "driver.c", "-o", names[0]]).args(macros.split(' ')).arg(format!("-DLOG={log:?}"));
        cc.args(launches.then_some("-DLAUNCHES"));
        Run::of(cc.current_dir(&folder)).ok();
        for name in &names[1..] {
            let _ = std::fs::remove_file(folder.join(name));
            std::os::unix::fs::symlink(names[0], folder.join(name)).unwrap();
        }
        folder
    }

    /// Makes it the driver of [`Sandbox::on_machine`].
    pub fn install(self, sandbox: &Sandbox) {
        self.build_as(sandbox, "driver", &["libcuda.so.1", "libcuda.so", "libnvidia-ml.so.1", "libnvidia-ml.so"]);
    }
}

/// The variables by which the search would find a toolchain of the machine that runs the tests.
pub const TOOLCHAIN_VARIABLES: [&str; 8] = [
    "WARPDIAL_TOOLCHAIN",
    "CUDA_HOME",
    "CUDA_PATH",
    "CONDA_PREFIX",
    "NVHPC_ROOT",
    "NVHPC_CUDA_HOME",
    "CONDA_EXE",
    "MAMBA_EXE",
];

impl Sandbox {
    /// A command that finds only the driver, the toolchains and the programs in `bin` that the test has set up.
    pub fn on_machine(&self, line: &str) -> Command {
        let mut command = self.command(line);
        for name in TOOLCHAIN_VARIABLES {
            command.env_remove(name);
        }
        command.env("PATH", self.path("bin")).env("LD_LIBRARY_PATH", self.path("driver"));
        command
    }

    /// Makes a program that passes for pip or uv, and that installs links to the wheels of `release`.
    pub fn package_tool(&self, name: &str, release: &str) {
        let wheels = crate::harness::installed(release).parent().unwrap().display().to_string();
        let unpack = format!("/bin/mkdir -p site; /bin/ln -s '{wheels}' site/nvidia");
        let log = self.path("asked").display().to_string();
        let note = format!("echo \"{name} $*\" >> '{log}'; /bin/cat wanted.txt >> '{log}'");
        self.script(&format!("bin/{name}"), &format!("{note}\n[ $1 = download ] || {{ {unpack}; }}"));
    }

    /// Makes a folder that passes for a whole toolchain of this release, whose one target is sm_90.
    pub fn pretend_toolchain(&self, folder: &str, release: &str) {
        self.script(&format!("{folder}/bin/ptxas"), &format!("echo \"release {release}, V{release}.1 'sm_90'\""));
        self.write(&format!("{folder}/bin/nvcc"), "");
    }
}
