//! `warpdial toolchain`.

use std::io::IsTerminal;

use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;

use super::outcome::{Outcome, say};
use super::shared::Global;
use crate::diagnostic::Result;
use crate::process::Cancel;
use crate::report::table::Table;
use crate::toolchain::install::{self, Progress};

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
}

impl Args {
    pub fn run(self, global: &Global) -> Result<Outcome> {
        match self.command {
            Command::Install { wanted } => install(&wanted),
            Command::List => list(global),
        }
    }
}

fn install(wanted: &str) -> Result<Outcome> {
    let style =
        ProgressStyle::with_template("{spinner} {bar:24} {pos}/{len} {msg}").unwrap_or(ProgressStyle::default_bar());
    let bar = ProgressBar::no_length().with_style(style);
    let show = |Progress { done, total, step }| {
        if !std::io::stderr().is_terminal() && bar.message() != step {
            say(&format!("[{}/{total}] {step}", done + 1));
        }
        bar.enable_steady_tick(std::time::Duration::from_millis(100));
        bar.set_length(total as u64);
        bar.set_position(done as u64);
        bar.set_message(step);
    };
    let folder = install::install(wanted, &show, &Cancel::default());
    bar.finish_and_clear();
    let folder = folder?.display().to_string();
    Ok(Outcome::new(format!("installed in {}\n", crate::text::printable(&folder)), json!({ "path": folder })))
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
