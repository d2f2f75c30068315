//! The flags that several commands share.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{ColorChoice, ValueHint};

use super::outcome::say;
use super::via;
use crate::engine::{BuildFlags, Machine, Opening, Workspace, scan};
use crate::gpu::GpuUse;
use crate::options::{Assignment, Key, Settings};
use crate::project::{Project, Variant};
use crate::record::Index;
use crate::support::cache::Cache;
use crate::support::diagnostic::{Error, Result};
use crate::support::log::Verbosity;
use crate::support::{files, log, pool, text};

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Everywhere")]
pub struct Global {
    /// Print one JSON object on standard output, on failure too
    #[arg(long, global = true)]
    pub json: bool,
    /// Number of parallel compiles [default: all cores]
    #[arg(short, long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub jobs: Option<u16>,
    /// Time limit for each run of a compiler [default: 300]
    #[arg(long, global = true, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// The CUDA to use: the folder that holds bin/ptxas, or an installed release [env: WARPDIAL_TOOLCHAIN]
    #[arg(long, global = true, value_name = "DIR", value_hint = ValueHint::DirPath)]
    toolchain: Option<String>,
    /// Reach the GPU through a command prefix, such as 'ssh host' or 'srun --gpus=1'; `local` is this machine
    #[arg(long, global = true, value_name = "COMMAND", value_hint = ValueHint::CommandString)]
    pub via: Vec<String>,
    /// Consent to the programs, flags and environment that the project file names; it is remembered
    #[arg(long, global = true)]
    pub trust: bool,
    /// Log what is run, on standard error or from the TUI to a file; -vv adds what the cache has answered
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    pub verbose: Verbosity,
    /// When to use colour
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto", alias = "colour")]
    color: ColorChoice,
}

impl Global {
    /// For a command line that could not be parsed.
    pub fn guessed() -> Self {
        Self { json: std::env::args_os().any(|argument| argument == "--json"), ..Self::default() }
    }

    /// Sets the limit of the pool, and starts the log.
    pub fn set_up(&self, is_tui: bool) -> Result<()> {
        if let Some(jobs) = self.jobs {
            pool::set_limit(jobs.into());
        }
        if self.verbose > 0 && is_tui {
            let path = log::to_file(self.verbose)?;
            say(&format!("note: the log goes to {}", text::printable(&path.to_string_lossy())));
        } else if self.verbose > 0 {
            log::to_standard_error(self.verbose);
        }
        Ok(())
    }

    /// Its GPUs are where `--via` says, else where a project does that is opened later, else the configuration.
    pub fn machine(&self) -> Result<Machine> {
        match (&self.via[..], via::configured()) {
            ([via], _) => self.machine_behind(via),
            ([], Ok(Some(via))) => self.bare_machine()?.behind(&via, Some(&files::config_file())),
            ([], Ok(None)) => self.bare_machine(),
            ([], Err(error)) => Err(error),
            _ => Err(Error::input("only a `tune` that launches takes several --via; give one")),
        }
    }

    pub fn machine_to_launch(&self) -> Result<Machine> {
        Ok(self.machine()?.using_gpu_for(GpuUse::Launches))
    }

    pub fn machine_behind(&self, via: &str) -> Result<Machine> {
        Ok(self.bare_machine()?.behind(via, None)?.using_gpu_for(GpuUse::Target).with_host_settled())
    }

    /// The machine of a `command` that can use only this machine's GPUs.
    pub fn local_machine(&self, command: &str) -> Result<Machine> {
        let machine = self.bare_machine()?.with_host_settled();
        if self.via.iter().all(|via| machine.host.is_named_by(via)) {
            return Ok(machine);
        }
        Err(Error::input(format!("`{command}` cannot use --via; log in there, and run it without")))
    }

    fn bare_machine(&self) -> Result<Machine> {
        Machine::new(Cache::open()?, self.toolchain.clone(), self.timeout)
    }

    /// The flags that another warpdial needs to compile and to look as this one does.
    pub fn for_child(&self) -> Vec<String> {
        let mut flags = Vec::new();
        flags.extend(self.jobs.map(|jobs| format!("--jobs={jobs}")));
        flags.extend(self.timeout.map(|time| format!("--timeout={}", time.as_secs_f64())));
        flags.extend(self.toolchain.iter().map(|toolchain| format!("--toolchain={toolchain}")));
        if self.color == ColorChoice::Never {
            flags.push("--color=never".into());
        }
        if self.trust {
            flags.push("--trust".into());
        }
        flags
    }

    /// Whether text for `stream` may be coloured.
    pub fn colours(&self, stream: &impl IsTerminal) -> bool {
        match self.color {
            ColorChoice::Auto => stream.is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|v| v.is_empty()),
            choice => choice == ColorChoice::Always,
        }
    }
}

/// A clap parser for a time above zero.
pub fn seconds(text: &str) -> Result<Duration, String> {
    let time =
        text.trim().trim_end_matches('s').parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero()).ok_or_else(|| "expected a number of seconds, such as 30 or 0.5".into())
}

/// How to open a file.
#[derive(Clone, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Opening the file")]
pub struct Open {
    /// A setting for the base, such as fast_math=on or max_registers=64; `warpdial options` lists them
    #[arg(short, long = "set", value_name = "KEY=VALUE", allow_hyphen_values = true)]
    settings: Vec<String>,
    /// A macro; short for -s define.NAME=VALUE
    #[arg(short = 'D', long, value_name = "NAME=VALUE")]
    define: Vec<String>,
    /// A folder to search for headers
    #[arg(short = 'I', long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    include: Vec<PathBuf>,
    /// The kernel, by name or symbol; a template with its arguments, such as 'fill<float, 4>'
    #[arg(short, long)]
    kernel: Option<String>,
    /// The target, such as sm_90a [default: the attached GPU, else sm_90]
    #[arg(long)]
    arch: Option<String>,
    /// Threads per block, for occupancy [default: the launch's, else the kernel's bounds, else a guess]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1024))]
    block: Option<u32>,
    /// Dynamic shared memory per block, for occupancy [default: the launch's, else that of Triton's metadata]
    #[arg(long, value_name = "BYTES")]
    dynamic_shared: Option<u32>,
    /// Take flags from an nvcc command, pasted as one argument
    #[arg(long, value_name = "COMMAND", allow_hyphen_values = true, group = "build_flags")]
    nvcc_line: Option<String>,
    /// Take flags from this file or its folder [default: one above the source, or in a build folder there]
    #[arg(long, value_name = "PATH", value_hint = ValueHint::AnyPath, group = "build_flags")]
    compile_commands: Option<PathBuf>,
    /// Do not look for a compile_commands.json
    #[arg(long, group = "build_flags")]
    no_compile_commands: bool,
    /// In a whole project, compile every source, even where the build has left a fresh object
    #[arg(long)]
    pub no_objects: bool,
    /// Compile this file, which includes the one that was named
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    through: Option<PathBuf>,
    /// Ignore the NAME.warpdial.toml beside the source, and any compile_commands.json
    #[arg(long)]
    no_project: bool,
}

impl Open {
    pub fn kernel(&self) -> Option<&str> {
        self.kernel.as_deref()
    }

    pub fn without_kernel(&self) -> Self {
        Self { kernel: None, ..self.clone() }
    }

    /// These flags without an `--arch all`, and whether they had it.
    pub fn without_all_targets(&self) -> (Self, bool) {
        let mut rest = self.clone();
        let had_it = rest.arch.take_if(|arch| arch.eq_ignore_ascii_case("all")).is_some();
        (rest, had_it)
    }

    pub fn opening(&self) -> Result<Opening> {
        let macros = self.define.iter().map(|typed| Assignment::define(typed));
        let arch = self.arch.iter().map(|typed| Assignment::checked(Key::ARCH, &typed.as_str().into()));
        let settings = self.settings.iter().map(|typed| Assignment::parse(typed));
        Ok(Opening {
            ignore_project: self.no_project,
            settings: macros.chain(arch).chain(settings).collect::<Result<_>>()?,
            include: self.include.clone(),
            kernel: self.kernel.clone(),
            block: self.block,
            dynamic_shared: self.dynamic_shared,
            build_flags: match (&self.nvcc_line, &self.compile_commands) {
                (Some(line), _) => BuildFlags::Line(line.clone()),
                (_, Some(path)) => BuildFlags::Database(path.clone()),
                _ if self.no_compile_commands || self.no_project => BuildFlags::Ignored,
                _ => BuildFlags::Found,
            },
            through: self.through.clone(),
            gpu: None,
            keep_headers: false,
            tries_options: false,
            frozen: None,
        })
    }

    pub fn workspace(&self, file: &Path, global: &Global) -> Result<Workspace> {
        self.workspace_on(global.machine()?, None, file, global)
    }

    /// The default target is that of `gpu`, which is the value of `--gpu`.
    pub fn workspace_on(&self, machine: Machine, gpu: Option<&str>, file: &Path, global: &Global) -> Result<Workspace> {
        let opening = Opening { gpu: gpu.map(str::to_owned), ..self.opening()? };
        open(machine, file, opening, global)
    }
}

/// Opens `file`, first asking for consent if its project needs that.
pub fn open(machine: Machine, file: &Path, opening: Opening, global: &Global) -> Result<Workspace> {
    if Index::is_in(file) {
        return Err(
            Error::input("this holds the recordings of a program; name one of its project files").at(file, None)
        );
    }
    if scan::is_project(file) {
        let message = "this holds a whole project; name one of its sources, from those that `warpdial scan` lists";
        return Err(Error::input(message).at(file, None));
    }
    super::consent::asking(global, || Workspace::open(machine.clone(), file, opening.clone()))
}

pub enum Opened {
    One(Box<Workspace>, Variant),
    /// The kernels lie in several files or modules, so that only a scan can list them. These are the variant's settings.
    Several(Settings),
}

/// A file and one variant of it.
#[derive(clap::Args)]
pub struct OneVariant {
    /// A .cu, .cuh, .ptx, .ll or .warpdial.toml file, a binary, or Triton's cache
    #[arg(value_hint = ValueHint::AnyPath)]
    pub file: PathBuf,
    /// A variant of the project file
    #[arg(long, value_name = "NAME", default_value = crate::project::BASE)]
    variant: String,
    #[command(flatten)]
    pub open: Open,
}

impl OneVariant {
    pub fn open_unless_several(&self, gpu: Option<&str>, global: &Global) -> Result<Opened> {
        if scan::is_project(&self.file) || self.open.without_all_targets().1 {
            return Ok(Opened::Several(Project::default().variant(&self.variant)?.settings));
        }
        let (workspace, variant) = self.open_on(global.machine()?, gpu, global)?;
        Ok(if workspace.has_several_modules(&variant.settings) {
            Opened::Several(variant.settings)
        } else {
            Opened::One(workspace.into(), variant)
        })
    }

    pub fn open(&self, global: &Global) -> Result<(Workspace, Variant)> {
        self.open_on(global.machine()?, None, global)
    }

    /// The default target is that of `gpu`, which is the value of `--gpu`.
    pub fn open_on(&self, machine: Machine, gpu: Option<&str>, global: &Global) -> Result<(Workspace, Variant)> {
        let workspace = self.open.workspace_on(machine, gpu, &self.file, global)?;
        let variant = workspace.project.variant(&self.variant)?;
        Ok((workspace.for_only(&variant), variant))
    }
}

/// The width of the terminal that standard output goes to, if it goes to one.
pub fn terminal_columns() -> Option<usize> {
    let (columns, _) = std::io::stdout().is_terminal().then(|| crossterm::terminal::size().ok())??;
    (columns > 0).then_some(columns.into())
}
