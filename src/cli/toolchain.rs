//! `warpdial toolchain`.

use std::cell::RefCell;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::outcome::{Outcome, say};
use super::progress::ProgressLine;
use super::shared::{self, Global};
use crate::engine::Opening;
use crate::report::table::figure;
use crate::report::toolchain as report;
use crate::support::diagnostic::Result;
use crate::support::process::Cancel;
use crate::support::progress::{Phase, Progress};
use crate::support::text;
use crate::toolchain::install;

/// Install, list and pin CUDA toolchains
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Install NVIDIA's wheels into the data folder, through pip, at pinned versions and hashes
    Install {
        /// A release, `latest`, or `libraries` for the headers of cuBLAS, cuRAND and their kin
        #[arg(default_value = install::DEFAULT, id = "VERSION")]
        wanted: String,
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
            Command::Install { wanted } => install(&wanted),
            Command::List => list(global),
            Command::Pin { file } => pin(&file, global),
        }
    }
}

fn install(wanted: &str) -> Result<Outcome> {
    let line = ProgressLine::bar();
    let logged = RefCell::new(Phase::Starting);
    let show = |progress: Progress| {
        line.show(&progress);
        // A log has no bar, so each step gets a line.
        if !std::io::stderr().is_terminal() && logged.replace(progress.phase.clone()) != progress.phase {
            say(&format!("[{}/{}] {}", progress.done + 1, figure(progress.total), progress.phase));
        }
    };
    let folder = install::ensure(wanted, &show, &Cancel::default())?.display().to_string();
    Ok(Outcome::new(format!("installed in {}\n", text::printable(&folder)), json!({ "path": folder })))
}

fn list(global: &Global) -> Result<Outcome> {
    let toolchains = global.machine()?.toolchains;
    let default = toolchains.get(None).ok();
    let found: Vec<_> = toolchains.all().collect();
    let (text, json) = report::list(&found, default.as_deref(), &install::releases());
    Ok(Outcome::new(text, json))
}

fn pin(file: &Path, global: &Global) -> Result<Outcome> {
    let workspace = shared::open(global.machine()?, file, Opening::default(), global)?;
    let (text, json) = report::pinned(&workspace.pin_toolchains()?, &workspace.project.file);
    Ok(Outcome::new(text, json))
}
