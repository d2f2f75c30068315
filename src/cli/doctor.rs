//! `warpdial doctor`.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::outcome::Outcome;
use super::shared::{Global, Open};
use crate::engine::{ArchOrigin, Workspace};
use crate::gpu;
use crate::report::table::{Table, figure};
use crate::support::diagnostic::{Diagnostic, Result};
use crate::support::{files, pool, text};
use crate::toolchain::{Tool, Toolchain};

/// Show each tool, why it was chosen, the GPU, and how to get what is missing
#[derive(clap::Args)]
pub struct Args {
    /// Show what this file gets, under its project file's settings and pins
    #[arg(value_hint = clap::ValueHint::FilePath)]
    file: Option<PathBuf>,
    #[command(flatten)]
    open: Open,
}

impl Args {
    pub fn run(self, global: &Global) -> Result<Outcome> {
        let workspace = self.file.as_deref().map(|file| self.open.workspace(file, global)).transpose()?;
        let toolchain = match &workspace {
            Some(workspace) => workspace.machine.toolchains.get(workspace.base.text("toolchain").as_deref()),
            None => global.machine()?.toolchains.get(self.open.opening()?.settings.text("toolchain").as_deref()),
        };
        let (file, tools) = match toolchain {
            Ok(toolchain) => (workspace.as_ref().map(file).transpose()?, tools(&toolchain)),
            Err(error) => (None, Outcome { text: "Toolchain  none\n".into(), ..error.into() }),
        };
        let join = |mut all: Outcome, part: Outcome| {
            all.text.extend([&b"\n"[..usize::from(!all.text.is_empty())], &part.text].concat());
            all.json.extend(part.json);
            Outcome { failure: all.failure.or(part.failure), ..all }.with(part.diagnostics)
        };
        Ok(file.into_iter().chain([tools, gpus(), folders()]).fold(Outcome::default(), join))
    }
}

/// Lines that each start with their subject.
fn lines(rows: impl IntoIterator<Item = (&'static str, String)>) -> String {
    rows.into_iter().map(|(subject, fact)| format!("{subject:11}{}\n", text::printable(&fact))).collect()
}

fn file(workspace: &Workspace) -> Result<Outcome> {
    let (request, origin) = workspace.request(&workspace.base)?;
    request.toolchain.check_target(request.arch)?;
    let (project, setup) = (&workspace.project, &workspace.project.toolchain);
    let project_file: Option<&Path> = project.text.as_ref().map(|_| &*project.file);
    let origin = match origin {
        ArchOrigin::Setting => "as set",
        ArchOrigin::File => "as the file states",
        ArchOrigin::Gpu => "the attached GPU",
        ArchOrigin::Default => "the default",
    };
    let mut rows = vec![
        ("Source", files::short(&project.source)),
        ("Project", project_file.map_or("none".into(), files::short)),
        ("Target", format!("{}, {origin}", request.arch)),
        ("Pinned", if setup.pins.is_empty() { "no; `warpdial toolchain pin FILE` pins it" } else { "yes" }.into()),
    ];
    rows.extend((!workspace.base.is_empty()).then(|| ("Settings", workspace.base.to_string())));
    rows.extend(setup.flags.iter().map(|(tool, flags)| ("Prepended", format!("{tool} {}", text::shell_line(flags)))));
    rows.extend(setup.env.iter().map(|(name, value)| ("Variable", format!("{name}={value}"))));
    let json = json!({
        "source": project.source,
        "project": project_file,
        "arch": request.arch,
        "pinned": !setup.pins.is_empty(),
        "settings": workspace.base,
        "flags": setup.flags,
        "env": setup.env,
    });
    Ok(Outcome::new(lines(rows), json))
}

fn tools(toolchain: &Toolchain) -> Outcome {
    let versions = pool::map(&Tool::ALL, |&tool| toolchain.version(tool));
    let mut table = Table::new(["tool", "version", "path"]);
    let (mut listed, mut problems) = (Vec::<Value>::new(), Vec::new());
    for (tool, version) in Tool::ALL.into_iter().zip(versions) {
        let path = toolchain.path(tool).ok().map(|path| path.display().to_string());
        let version = version.unwrap_or_else(|error| {
            problems.push(Diagnostic::warning(format!("{error} ({tool}: {})", tool.purpose())));
            None
        });
        let explicit = toolchain.setup.paths.contains_key(&tool);
        listed.push(json!({ "tool": tool, "version": version, "path": path, "explicit": explicit }));
        let remark = if explicit { " (named by the project file)" } else { "" };
        table.push([tool.to_string(), figure(version), path.unwrap_or("missing".into()) + remark]);
    }
    let host = crate::toolchain::on_path("g++").map(|path| path.display().to_string());
    if host.is_none() {
        problems
            .push(Diagnostic::warning("nvcc needs g++, which is not on PATH; install it to open files with host code"));
    }
    table.push(["g++".into(), figure(None::<&str>), host.clone().unwrap_or("missing".into())]);
    let root = toolchain.root.display().to_string();
    let head = lines([("Toolchain", format!("CUDA {} in {root}, chosen as: {}", toolchain.release, toolchain.reason))]);
    let json = json!({
        "toolchain": { "release": toolchain.release.to_string(), "path": root, "reason": toolchain.reason, "targets": toolchain.targets },
        "tools": listed,
        "host_compiler": host,
    });
    Outcome::new(format!("{head}\n{}", table.text()), json).with(problems)
}

/// Only timing needs a GPU, so the lack of one is no failure.
fn gpus() -> Outcome {
    match gpu::devices() {
        Ok(devices) => {
            let row = |device: &gpu::Device| {
                let gpu::Device { index, name, arch, cuda, .. } = device;
                let (memory, driver) = (device.memory_bytes >> 30, figure(device.driver.as_ref()));
                ("GPU", format!("{index}: {name}, {arch}, {memory} GiB, driver {driver} for CUDA {cuda}"))
            };
            Outcome::new(lines(devices.iter().map(row)), json!({ "gpus": devices }))
        }
        Err(error) => {
            let why = error.message();
            Outcome::new(lines([("GPU", format!("none: {why}"))]), json!({ "gpus": [], "no_gpu": why }))
        }
    }
}

fn folders() -> Outcome {
    let folders =
        [("cache", files::cache_folder()), ("data", files::data_folder()), ("config", files::config_folder())];
    let mut outcome = Outcome::default();
    let mut table = Table::new(["folder", "path"]);
    for (name, folder) in folders {
        outcome.json.insert(format!("{name}_folder"), folder.display().to_string().into());
        table.push([name.into(), folder.display().to_string()]);
    }
    Outcome { text: table.text().into(), ..outcome }
}
