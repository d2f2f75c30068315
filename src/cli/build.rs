//! `warpdial build`.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::outcome::Outcome;
use super::shared::{Global, OneVariant};
use crate::engine::{Compiled, Workspace};
use crate::report::kernels;
use crate::support::diagnostic::{Error, Result};
use crate::support::process::Cancel;
use crate::support::{files, text};

/// Compile one variant, and show each kernel's registers, spills and occupancy
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  warpdial build k.cu -s max_registers=64\n  warpdial build k.cu --emit sass -k gemm | less"
)]
pub struct Args {
    /// Write the code instead
    #[arg(long)]
    emit: Option<Emit>,
    /// Where to write it [default: standard output]
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    #[command(flatten)]
    variant: OneVariant,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Emit {
    Ptx,
    Sass,
    Cubin,
}

impl Args {
    pub fn run(self, global: &Global) -> Result<Outcome> {
        let (workspace, variant) = self.variant.open(global)?;
        let output = self.output.as_deref().filter(|path| *path != Path::new("-"));
        let emit = self.emit.map(Ok).or_else(|| output.map(kind_by_suffix)).transpose()?;
        if emit == Some(Emit::Cubin) && output.is_none() && (global.json || std::io::stdout().is_terminal()) {
            return Err(Error::input("a cubin is binary; name a file for it with -o"));
        }
        let compiled = workspace.compile(&variant.settings, &Cancel::default())?;
        let build = &compiled.build;
        let figures: Vec<_> = compiled.kernels().iter().map(|k| kernels::json(&workspace, &compiled, k)).collect();
        let json = json!({
            "variant": variant.name,
            "settings": compiled.settings,
            "front_end": build.front_end,
            "arch": build.arch,
            "toolchain": build.toolchain.release.to_string(),
            "commands": build.commands,
            "kernels": figures,
        });
        let mut outcome = Outcome::new(kernels::text(&workspace, &compiled), json).with(compiled.diagnostics());
        match (emit.map(|emit| code(&workspace, &compiled, emit)).transpose()?, output) {
            (Some(code), Some(path)) => write(&workspace, path, &code)?,
            (Some(code), None) if global.json => {
                drop(outcome.json.insert("output".into(), files::decode(&code).into()))
            }
            (Some(code), None) if std::io::stdout().is_terminal() => {
                outcome.text = files::decode(&code)
                    .lines()
                    .flat_map(|line| (text::printable(line) + "\n").into_owned().into_bytes())
                    .collect();
            }
            (Some(code), None) => outcome.text = code,
            (None, _) => {}
        }
        Ok(outcome)
    }
}

fn kind_by_suffix(path: &Path) -> Result<Emit> {
    let suffix = path.extension().unwrap_or_default().to_string_lossy();
    clap::ValueEnum::from_str(&suffix, true)
        .map_err(|_| Error::input("say what to write, with --emit ptx, sass or cubin"))
}

fn code(workspace: &Workspace, compiled: &Compiled, emit: Emit) -> Result<Vec<u8>> {
    let build = &compiled.build;
    match emit {
        Emit::Cubin => Ok(build.cubin.to_vec()),
        Emit::Ptx => Ok(build
            .ptx
            .as_ref()
            .ok_or_else(|| Error::input("a cubin holds no PTX; use --emit sass"))?
            .as_bytes()
            .into()),
        Emit::Sass => {
            Ok(workspace.machine.compiler.sass(build, compiled.kernel().ok(), &Cancel::default())?.as_bytes().into())
        }
    }
}

fn write(workspace: &Workspace, path: &Path, bytes: &[u8]) -> Result<()> {
    let inputs = workspace.machine.compiler.consulted().into_iter().chain([workspace.project.file.clone()]);
    if path
        .canonicalize()
        .is_ok_and(|path| inputs.into_iter().any(|input| input.canonicalize().is_ok_and(|i| i == path)))
    {
        return Err(Error::input(format!("{} is an input of this build; write to another file", files::short(path))));
    }
    files::write_atomically(path, bytes)
}
