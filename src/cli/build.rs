//! `warpdial build`.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::outcome::Outcome;
use super::progress::ProgressLine;
use super::scan::{self, Against, Reports};
use super::shared::{Global, OneVariant, Opened};
use crate::compile::Extent;
use crate::engine::{Compiled, Workspace};
use crate::options::Settings;
use crate::report::stack::Stack;
use crate::report::{kernels, scan as report};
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
        let (workspace, variant) = match self.variant.open_unless_several(None, global)? {
            Opened::One(workspace, variant) => (*workspace, variant),
            Opened::Several(own) if self.emit.is_none() && self.output.is_none() => return self.list_all(&own, global),
            Opened::Several(_) => self.variant.open(global)?,
        };
        let output = self.output.as_deref().filter(|path| *path != Path::new("-"));
        let emit = match (self.emit, output) {
            (None, Some(path)) => Some(kind_by_suffix(path)?),
            (emit, _) => emit,
        };
        if emit == Some(Emit::Cubin) && output.is_none() && (global.json || std::io::stdout().is_terminal()) {
            return Err(Error::input("a cubin is binary; name a file for it with -o"));
        }
        let workspace = if emit == Some(Emit::Cubin) { workspace.with_extent(Extent::WholeFile) } else { workspace };
        let compiled = match workspace.compile_variant(&variant, &Cancel::default()) {
            Ok(compiled) if emit.is_none() => workspace.checked_against_its_ptx(compiled, &Cancel::default()),
            Ok(compiled) => compiled,
            Err(error) if emit == Some(Emit::Ptx) => {
                let Some(ptx) = error.ptx().map(Vec::from) else { return Err(error) };
                return deliver(ptx, error.into(), output, &workspace, global);
            }
            Err(error) => return Err(error),
        };
        let build = &compiled.build;
        let figures: Vec<_> = compiled.kernels().iter().map(|k| kernels::json(&workspace, &compiled, k)).collect();
        let stacks = Stack::of_each(&workspace, &compiled);
        let json = json!({
            "variant": variant.name,
            "settings": compiled.settings,
            "front_end": build.front_end,
            "arch": build.arch,
            "toolchain": build.toolchain.release.to_string(),
            "commands": build.commands,
            "reproduces": compiled.reproduces,
            "kernels": figures,
            "stacks": stacks.iter().map(Stack::json).collect::<Vec<_>>(),
        });
        let outcome = Outcome::new(kernels::text(&workspace, &compiled, &stacks), json).with(compiled.diagnostics());
        let Some(emit) = emit else { return Ok(outcome) };
        deliver(code(&workspace, &compiled, emit)?, outcome, output, &workspace, global)
    }

    fn list_all(&self, own: &Settings, global: &Global) -> Result<Outcome> {
        let OneVariant { file, open, .. } = &self.variant;
        let survey =
            Against::default().survey(std::slice::from_ref(file), scan::request(open, own, global)?, global)?;
        let found = scan::run_for_kernel(&survey, open, &ProgressLine::bar())?;
        let text = if global.json { String::new() } else { report::text::whole(&found) };
        let outcome = Outcome::new(text, report::json::head(&found));
        Ok(Reports::default().write(found, outcome, report::json::kernel))
    }
}

/// Writes `code` to `output`, or else puts it in `outcome`.
fn deliver(
    code: Vec<u8>,
    mut outcome: Outcome,
    output: Option<&Path>,
    workspace: &Workspace,
    global: &Global,
) -> Result<Outcome> {
    if let Some(path) = output {
        write(workspace, path, &code)?;
    } else if global.json {
        outcome.json.insert("output".into(), files::decode(&code).into());
    } else if std::io::stdout().is_terminal() {
        outcome.text = text::printable_lines(&files::decode(&code)).into();
    } else {
        outcome.text = code;
    }
    Ok(outcome)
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
        Emit::Ptx => match &build.ptx {
            Some(ptx) => Ok(ptx.as_bytes().into()),
            None => Err(Error::input("this binary holds no PTX for it; use --emit sass")),
        },
        Emit::Sass => {
            Ok(workspace.machine.compiler.sass(build, &compiled.kernels(), &Cancel::default())?.as_bytes().into())
        }
    }
}

fn write(workspace: &Workspace, path: &Path, bytes: &[u8]) -> Result<()> {
    let mut inputs = workspace.snapshot.paths().into_iter().chain([workspace.project.file.clone()]);
    if let Ok(output) = path.canonicalize()
        && inputs.any(|input| input.canonicalize().is_ok_and(|input| input == output))
    {
        return Err(Error::input(format!("{} is an input of this build; write to another file", files::short(path))));
    }
    files::write_atomically(path, bytes)
}
