//! `warpdial doctor`.

use serde_json::{Value, json};

use super::outcome::Outcome;
use super::shared::Global;
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::parallel;
use crate::report::table::{Table, figure};
use crate::toolchain::{Tool, Toolchain};
use crate::{files, text};

/// Show each tool, why it was chosen, the GPU, and how to get what is missing
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self, global: &Global) -> Result<Outcome> {
        let mut outcome = match global.machine()?.toolchains.get(None) {
            Ok(toolchain) => tools(&toolchain),
            Err(error) => Outcome { text: "Toolchain  none\n".into(), ..error.into() },
        };
        let folders =
            [("cache", files::cache_folder()), ("data", files::data_folder()), ("config", files::config_folder())];
        let mut table = Table::new(["folder", "path"]);
        for (name, folder) in folders {
            outcome.json.insert(format!("{name}_folder"), folder.display().to_string().into());
            table.push([name.into(), folder.display().to_string()]);
        }
        outcome.text.extend(format!("\n{}", table.text()).bytes());
        Ok(outcome)
    }
}

fn tools(toolchain: &Toolchain) -> Outcome {
    let versions = parallel::map(&Tool::ALL, Tool::ALL.len(), |&tool| toolchain.version(tool));
    let mut table = Table::new(["tool", "version", "path"]);
    let (mut listed, mut problems) = (Vec::<Value>::new(), Vec::new());
    for (tool, version) in Tool::ALL.into_iter().zip(versions) {
        let path = toolchain.path(tool).ok().map(|path| path.display().to_string());
        let version = version.unwrap_or_else(|error| {
            problems.push(Diagnostic::warning(format!("{error} ({tool}: {})", tool.purpose())));
            None
        });
        listed.push(json!({ "tool": tool, "version": version, "path": path }));
        table.push([tool.to_string(), figure(version), path.unwrap_or("missing".into())]);
    }
    let host = crate::toolchain::on_path("g++").map(|path| path.display().to_string());
    if host.is_none() {
        problems
            .push(Diagnostic::warning("nvcc needs g++, which is not on PATH; install it to open files with host code"));
    }
    table.push(["g++".into(), figure(None::<&str>), host.clone().unwrap_or("missing".into())]);
    let root = toolchain.root.display().to_string();
    let head = format!("Toolchain  CUDA {} in {root}, chosen as: {}", toolchain.release, toolchain.reason);
    let json = json!({
        "toolchain": { "release": toolchain.release.to_string(), "path": root, "reason": toolchain.reason, "targets": toolchain.targets },
        "tools": listed,
        "host_compiler": host,
    });
    Outcome::new(format!("{}\n\n{}", text::printable(&head), table.text()), json).with(problems)
}
