//! `warpdial doctor`.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::outcome::Outcome;
use super::shared::{Global, Open};
use crate::engine::{ArchOrigin, Machine, Workspace};
use crate::gpu::Device;
use crate::options::Settings;
use crate::report::table::{Table, figure};
use crate::support::arch::Arch;
use crate::support::diagnostic::{Diagnostic, Result};
use crate::support::{files, pool, text};
use crate::toolchain::{self, Needs, Tool, Toolchain};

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
        let machine = global.machine_to_launch()?;
        let open = |file| self.open.workspace_on(machine.clone(), None, file, global);
        let workspace = self.file.as_deref().map(open).transpose()?;
        let (machine, settings) = match &workspace {
            Some(workspace) => (workspace.machine.clone(), workspace.base.clone()),
            None => (machine, self.open.opening()?.settings),
        };
        let mut sections = Vec::new();
        let devices = machine.host.devices();
        let target = match &workspace {
            Some(workspace) => workspace.target().ok(),
            None => settings.arch().or_else(|| machine.host.attached_arch()),
        };
        match machine.toolchain(settings.toolchain(), target) {
            Ok(toolchain) => {
                if let Some(workspace) = &workspace {
                    sections.push(file(workspace)?);
                }
                let mut warnings = mismatches(&machine, &settings, target, devices.as_deref().unwrap_or_default())?;
                if toolchain::on_path("g++").is_some() {
                    warnings.extend(machine.nvcc_fault(workspace.as_ref(), &settings));
                }
                sections.push(tools(&toolchain).with(warnings));
            }
            Err(error) => sections.push(Outcome { text: "Toolchain  none\n".into(), ..error.into() }),
        }
        if let Some(via) = machine.host.command() {
            sections.push(Outcome::new(lines([("Via", via.into())]), json!({ "via": via })));
        }
        sections.push(gpus(devices));
        sections.push(folders());
        Ok(joined(sections))
    }
}

/// The sections one after another, with an empty line between them.
fn joined(sections: Vec<Outcome>) -> Outcome {
    let mut all = Outcome::default();
    for section in sections {
        if !all.text.is_empty() {
            all.text.push(b'\n');
        }
        all.text.extend(section.text);
        all.json.extend(section.json);
        all.diagnostics.extend(section.diagnostics);
        all.failure = all.failure.or(section.failure);
    }
    all
}

/// Lines that each start with their subject.
fn lines(rows: impl IntoIterator<Item = (&'static str, String)>) -> String {
    rows.into_iter().map(|(subject, fact)| format!("{subject:11}{}\n", text::printable(&fact))).collect()
}

fn file(workspace: &Workspace) -> Result<Outcome> {
    let (spec, origin) = workspace.spec(&Settings::default())?;
    spec.toolchain.check_target(spec.arch)?;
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
        ("Target", format!("{}, {origin}", spec.arch)),
        ("Pinned", if setup.pins.is_empty() { "no; `warpdial toolchain pin FILE` pins it" } else { "yes" }.into()),
    ];
    if !workspace.base.is_empty() {
        rows.push(("Settings", workspace.base.to_string()));
    }
    rows.extend(setup.flags.iter().map(|(tool, flags)| ("Prepended", format!("{tool} {}", text::shell_line(flags)))));
    rows.extend(setup.env.iter().map(|(name, value)| ("Variable", format!("{name}={value}"))));
    let json = json!({
        "source": project.source,
        "project": project_file,
        "arch": spec.arch,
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
        let version = match version {
            Ok(version) => version,
            Err(error) => {
                problems.push(Diagnostic::warning(format!("{error} ({tool}: {})", tool.purpose())));
                None
            }
        };
        let explicit = toolchain.setup.paths.contains_key(&tool);
        listed.push(json!({ "tool": tool, "version": version, "path": path, "explicit": explicit }));
        let remark = if explicit { " (named by the project file)" } else { "" };
        table.push([tool.to_string(), figure(version), path.unwrap_or("missing".into()) + remark]);
    }
    let host_compiler = toolchain::on_path("g++").map(|path| path.display().to_string());
    if host_compiler.is_none() {
        problems
            .push(Diagnostic::warning("nvcc needs g++, which is not on PATH; install it to open files with host code"));
    }
    problems.extend(toolchain.library_mismatch());
    table.push(["g++".into(), figure(None::<&str>), host_compiler.clone().unwrap_or("missing".into())]);
    let root = toolchain.root.display().to_string();
    let head = lines([("Toolchain", format!("CUDA {} in {root}, chosen as: {}", toolchain.release, toolchain.reason))]);
    let json = json!({
        "toolchain": { "release": toolchain.release.to_string(), "path": root, "reason": toolchain.reason, "targets": toolchain.targets },
        "tools": listed,
        "host_compiler": host_compiler,
    });
    Outcome::new(format!("{head}\n{}", table.text()), json).with(problems)
}

/// What does not fit among the toolchain, the target, the driver and the GPUs.
fn mismatches(
    machine: &Machine,
    settings: &Settings,
    target: Option<Arch>,
    devices: &[Device],
) -> Result<Vec<Diagnostic>> {
    let mut found = Vec::new();
    let of_target = Needs { target, driver: machine.host.driver_release() };
    for needs in devices.iter().map(Device::needs).chain([of_target]) {
        // Each kind of GPU may get another toolchain.
        for mismatch in machine.toolchain(settings.toolchain(), needs.target)?.mismatches(needs) {
            if !found.contains(&mismatch) {
                found.push(mismatch);
            }
        }
    }
    if let (Some(target), Some(first)) = (target, devices.first())
        && !devices.iter().any(|device| target.runs_on(device.arch))
    {
        let (name, its) = (first.short_name(), first.arch);
        let message =
            format!("code for {target} does not run on the {name}, which is {its}; set arch={its} to time it");
        found.push(Diagnostic::warning(message).with_code("target"));
    }
    Ok(found)
}

/// Only timing needs a GPU, so the lack of one is no failure.
fn gpus(devices: Result<Vec<Device>>) -> Outcome {
    match devices {
        Ok(devices) => {
            let row = |device: &Device| {
                let Device { index, name, arch, cuda, .. } = device;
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
