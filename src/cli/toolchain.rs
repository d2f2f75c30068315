//! `warpdial toolchain`.

use std::cell::RefCell;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::outcome::{Outcome, say};
use super::progress::ProgressLine;
use super::shared::{self, Global};
use crate::engine::{Machine, Opening};
use crate::gpu::GpuUse;
use crate::report::table::figure;
use crate::report::toolchain as report;
use crate::support::diagnostic::{Diagnostic, Result};
use crate::support::process::Cancel;
use crate::support::progress::{Phase, Progress};
use crate::support::release::Release;
use crate::support::text;
use crate::toolchain::install::{self, Installed};
use crate::toolchain::{self, Needs};

/// Install, list and pin CUDA toolchains
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Install NVIDIA's compilers into the data folder, through pip or uv, at pinned versions and hashes
    Install {
        /// A release, `latest`, `libraries` for the headers of cuBLAS, cuRAND and others, or `cupti` alone, which
        /// comes with each release too [default: the release that suits the driver and the GPU]
        #[arg(id = "VERSION")]
        wanted: Option<String>,
    },
    /// List the toolchains on this machine, and those that can be installed
    List,
    /// Record each tool's version and hash in the project file, so that no other tool is used for it
    Pin {
        /// A source or its .warpdial.toml, which is made if there is none
        #[arg(value_hint = clap::ValueHint::FilePath)]
        file: PathBuf,
    },
}

impl Args {
    pub fn run(self, global: &Global) -> Result<Outcome> {
        match self.command {
            Command::Install { wanted } => install(wanted, global),
            Command::List => list(global),
            Command::Pin { file } => pin(&file, global),
        }
    }
}

fn install(wanted: Option<String>, global: &Global) -> Result<Outcome> {
    let (machine, mut remarks) = (global.machine()?.using_gpu_for(GpuUse::Target), Vec::new());
    let wanted = match wanted {
        Some(wanted) if wanted.eq_ignore_ascii_case(install::LIBRARIES) => {
            let in_use = machine.toolchain(None, machine.host.attached_arch()).map(|toolchain| toolchain.release);
            install::libraries_for(in_use.unwrap_or_else(|_| suited_release(machine.needs()).0)).into()
        }
        Some(wanted) => wanted,
        None => {
            let (release, why) = suited_release(machine.needs());
            remarks.extend(why);
            release.to_string()
        }
    };
    let line = ProgressLine::bar();
    let logged = RefCell::new(Phase::Starting);
    let show = |progress: Progress| {
        line.show(&progress);
        // A log has no bar, so each step gets a line.
        if !std::io::stderr().is_terminal() && logged.replace(progress.phase.clone()) != progress.phase {
            say(&format!("[{}/{}] {}", progress.done + 1, figure(progress.total), progress.phase));
        }
    };
    let cupti = || {
        let driver = machine.host.driver_release();
        install::install_cupti(driver.unwrap_or(install::DEFAULT), &show, &Cancel::default())
    };
    let folder = if wanted.eq_ignore_ascii_case(install::CUPTI) {
        cupti()?
    } else {
        let Installed { folder, warning } = install::install(&wanted, &show, &Cancel::default())?;
        remarks.extend(warning);
        if !wanted.to_lowercase().starts_with(install::LIBRARIES)
            && let Err(error) = cupti()
        {
            remarks.push(Diagnostic::warning(format!("`record`, `run` and `profile` will lack CUPTI: {error}")));
        }
        // The install has succeeded, whatever keeps it from being looked at.
        remarks.extend(mismatches(&folder, &machine).unwrap_or_default());
        folder
    };
    remarks.extend(machine.host.remark());
    let folder = folder.display().to_string();
    Ok(Outcome::new(format!("installed in {}\n", text::printable(&folder)), json!({ "path": folder })).with(remarks))
}

/// The release for this machine, and a note on why if that is not the default.
fn suited_release(needs: Needs) -> (Release, Option<Diagnostic>) {
    let for_driver = || install::suited_to(Needs { target: None, ..needs });
    let release = install::suited_to(needs).or_else(for_driver).unwrap_or(install::DEFAULT);
    if release == install::DEFAULT {
        return (release, None);
    }
    let why = match (needs.driver, needs.target) {
        (Some(driver), _) if !needs.driver_loads(install::DEFAULT) => format!("the driver is for CUDA {driver}"),
        (_, target) => format!("the GPU is {}", figure(target)),
    };
    (release, Some(Diagnostic::note(format!("CUDA {release} was chosen, because {why}")).with_code(toolchain::CODE)))
}

/// What keeps the toolchain in `folder` from serving this machine's GPU.
fn mismatches(folder: &Path, machine: &Machine) -> Result<Vec<Diagnostic>> {
    machine.toolchains.forget_choices();
    let toolchain = machine.toolchain(Some(&folder.to_string_lossy()), None)?;
    Ok(toolchain.mismatches(machine.needs()))
}

fn list(global: &Global) -> Result<Outcome> {
    let machine = global.machine()?;
    let default = machine.toolchain(None, machine.host.attached_arch()).ok();
    let found: Vec<_> = machine.toolchains.all().collect();
    let (text, json) = report::list(&found, default.as_deref(), &install::releases());
    Ok(Outcome::new(text, json).with(machine.host.remark()))
}

fn pin(file: &Path, global: &Global) -> Result<Outcome> {
    let workspace = shared::open(global.machine()?, file, Opening::default(), global)?;
    let (text, json) = report::pinned(&workspace.pin_toolchains()?, &workspace.project.file);
    Ok(Outcome::new(text, json))
}
