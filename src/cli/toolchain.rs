//! `warpdial toolchain`.

use std::cell::RefCell;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::outcome::{Outcome, say};
use super::progress::ProgressLine;
use super::shared::Global;
use crate::engine::{Opening, Workspace};
use crate::report::table::{Table, figure};
use crate::support::diagnostic::Result;
use crate::support::process::Cancel;
use crate::support::progress::{Phase, Progress};
use crate::support::{files, text};
use crate::toolchain::install;
use crate::toolchain::{Pin, Setup};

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
    let chosen = toolchains.get(None).ok();
    let mut table = Table::new(["", "release", "found", "path"]);
    let mut listed = Vec::new();
    for toolchain in toolchains.all() {
        let is_default = chosen.as_ref().is_some_and(|chosen| chosen.root == toolchain.root);
        let (release, path) = (toolchain.release.to_string(), toolchain.root.display().to_string());
        listed.push(json!({ "release": release, "path": path, "reason": toolchain.reason, "default": is_default }));
        table.push([if is_default { "*" } else { "" }.into(), release, toolchain.reason, path]);
    }
    let found = if listed.is_empty() { "No toolchain was found.\n".into() } else { table.text() };
    let text = format!("{found}`warpdial toolchain install` can get {}.\n", install::releases().join(", "));
    Ok(Outcome::new(text, json!({ "toolchains": listed, "installable": install::releases() })))
}

fn pin(file: &Path, global: &Global) -> Result<Outcome> {
    let workspace = super::consent::asking(global, || Workspace::open(global.machine()?, file, Opening::default()))?;
    let (project, machine) = (&workspace.project, &workspace.machine);
    files::read(&project.source)?;
    let unpinned = machine.toolchains.under(&Setup { pins: vec![], ..project.toolchain.clone() });
    let variants = project.all_variants().map(|variant| variant.settings.over(&project.base).text("toolchain"));
    let swept = project
        .tune
        .vary
        .iter()
        .filter(|axis| axis.key == crate::options::Key::TOOLCHAIN)
        .flat_map(|axis| &axis.values);
    let mut pins = Vec::new();
    for name in variants.chain(swept.map(|value| Some(value.to_string()))) {
        // A pin that can still be met keeps its toolchain, wherever that comes in the search.
        let toolchain = machine.toolchains.get(name.as_deref()).or_else(|_| unpinned.get(name.as_deref()))?;
        let pin = Pin::of(&toolchain, &machine.cache)?;
        if !pins.contains(&pin) {
            pins.push(pin);
        }
    }
    project.replace(&project.text_with_pins(&pins)?)?;

    let mut table = Table::new(["tool", "version", "sha256"]);
    for (tool, print) in pins.iter().flat_map(|pin| &pin.0) {
        table.push([tool.to_string(), figure(print.version.as_ref()), figure(print.sha256.as_ref())]);
    }
    let text = format!("{}pinned in {}\n", table.text(), text::printable(&files::short(&project.file)));
    Ok(Outcome::new(text, json!({ "path": project.file, "pins": pins })))
}
