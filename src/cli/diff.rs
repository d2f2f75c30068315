//! `warpdial diff`.

use std::io::{IsTerminal, stdout};
use std::path::PathBuf;

use clap::ValueHint;

use super::outcome::Outcome;
use super::shared::{self, Global, Open};
use crate::analysis::diff::{A, B};
use crate::asm::listing::Language;
use crate::engine::Workspace;
use crate::engine::diff::{self, Subject};
use crate::options::{Assignment, Settings};
use crate::project::{BASE, Variant};
use crate::report::diff::text::Layout;
use crate::report::diff::variants::{self as report, Rows};
use crate::report::kernels;
use crate::support::diagnostic::{Diagnostic, Error, Result};
use crate::support::process::Cancel;
use crate::support::{files, pool};

/// The width that text is laid out for when it does not go to a terminal.
const PIPED_WIDTH: usize = 160;
const SIDE_BY_SIDE_FROM: usize = 120;

/// Show what a change of settings, source, target or CUDA release did to the code
#[derive(clap::Args)]
#[command(after_help = "Examples:
  warpdial diff k.cu -b fast_math
  warpdial diff sgemm.cu -a wide -b wide -b max_registers=80
  warpdial diff transpose.cu -a kernel=direct -b kernel=tiled
  warpdial diff k.cu -a arch=sm_80 -b arch=sm_90 --view ptx
  warpdial diff k.cu -a toolchain=13.0 -b toolchain=13.5
  warpdial diff old.cu new.cubin -k gemm

Rows:  - removed   + added   ! changed   ~ rewritten   ↕ moved   · renamed")]
pub struct Args {
    /// A .cu, .cuh, .ptx, .ll, .cubin or .warpdial.toml file
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,
    /// The file of side B [default: the same]
    #[arg(value_hint = ValueHint::FilePath)]
    file2: Option<PathBuf>,
    /// A setting for side A, or the name of a variant
    #[arg(short, value_name = "KEY=VALUE", allow_hyphen_values = true)]
    a: Vec<String>,
    /// A setting for side B, or the name of a variant
    #[arg(short, value_name = "KEY=VALUE", allow_hyphen_values = true)]
    b: Vec<String>,
    /// The variant that a side starts from when it names none
    #[arg(long, value_name = "NAME", default_value = BASE)]
    variant: String,
    /// Which code to compare
    #[arg(long, default_value = "sass", ignore_case = true)]
    view: View,
    /// Two columns [default: on a terminal of 120 columns or more]
    #[arg(short = 'y', long, overrides_with = "unified")]
    side_by_side: bool,
    /// One column
    #[arg(short, long)]
    unified: bool,
    /// Rows to show around each change
    #[arg(short = 'U', long, value_name = "N", default_value = "2")]
    context: usize,
    /// Fold nothing: show renamed, moved and rewritten rows too
    #[arg(long, conflicts_with = "summary")]
    all: bool,
    /// Leave out the rows
    #[arg(long)]
    summary: bool,
    /// Columns to lay the text out for [default: the terminal's, else 160]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(40..))]
    width: Option<u16>,
    #[command(flatten)]
    open: Open,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum View {
    Sass,
    Ptx,
}

impl Args {
    pub fn run(self, global: &Global) -> Result<Outcome> {
        let first = self.open.workspace(&self.file, global)?;
        let second = match &self.file2 {
            Some(file) => shared::open(first.machine.clone(), file, first.opening.clone(), global)?,
            None => first.clone(),
        };
        let (of_a, of_b) = (self.choose(&first, &self.a)?, self.choose(&second, &self.b)?);
        let (a, b) = pool::join(|| self.compile(&first, of_a, &second), || self.compile(&second, of_b, &first));
        let subjects = [a.map_err(|error| diff::on_side(A, error))?, b.map_err(|error| diff::on_side(B, error))?];
        let pairs = diff::of_variants(&subjects, self.language(), &Cancel::default())?;

        let mut outcome = if global.json {
            Outcome::new("", report::json(&subjects, &pairs, self.language(), self.rows()))
        } else {
            Outcome::new(report::text(&subjects, &pairs, self.layout(global), self.rows()), Default::default())
        };
        outcome.diagnostics = diff::diagnostics(subjects.each_ref().map(|subject| &subject.compiled));
        outcome.diagnostics.extend(diff::differing_flags([&first, &second]));
        if self.file2.is_none() && self.a.is_empty() && self.b.is_empty() {
            outcome.diagnostics.push(Diagnostic::note("both sides are the same; change one, as in -b fast_math"));
        }
        Ok(outcome)
    }

    fn rows(&self) -> Rows {
        match (self.summary, self.all) {
            (true, _) => Rows::None,
            (_, true) => Rows::All,
            _ => Rows::Changed,
        }
    }

    fn language(&self) -> Language {
        match self.view {
            View::Sass => Language::Sass,
            View::Ptx => Language::Ptx,
        }
    }

    fn layout(&self, global: &Global) -> Layout {
        let terminal = stdout().is_terminal().then(|| crossterm::terminal::size().ok()).flatten();
        let columns = terminal.map(|(columns, _)| usize::from(columns)).filter(|&columns| columns > 0);
        Layout {
            width: self.width.map(usize::from).or(columns).unwrap_or(PIPED_WIDTH),
            side_by_side: self.side_by_side || !self.unified && columns.is_some_and(|n| n >= SIDE_BY_SIDE_FROM),
            context: (!self.all).then_some(self.context),
            colour: global.colours(&stdout()),
        }
    }

    /// The variant that the words after `-a` or `-b` name, and the settings that they lay over it.
    fn choose(&self, workspace: &Workspace, words: &[String]) -> Result<(Variant, Settings)> {
        let (mut named, mut typed) = (Vec::new(), Vec::new());
        for word in words {
            match (workspace.project.variant(word.trim()), Assignment::parse(word)) {
                (Ok(variant), _) => named.push(variant),
                (_, Ok(assignment)) => typed.push(assignment),
                (Err(unknown), Err(error)) if !word.contains('=') && !workspace.project.variants.is_empty() => {
                    return Err(error.with(Diagnostic::note(unknown.message())));
                }
                (_, Err(error)) => return Err(error),
            }
        }
        let variant = match &named[..] {
            [] => workspace.project.variant(&self.variant)?,
            [only] => only.clone(),
            [a, b, ..] => {
                return Err(Error::input(format!("a side is one variant; pick `{}` or `{}`", a.name, b.name)));
            }
        };
        Ok((variant, Settings::from_iter(typed)))
    }

    /// One side. `other` is the workspace of the other side.
    fn compile(
        &self,
        workspace: &Workspace,
        (named, typed): (Variant, Settings),
        other: &Workspace,
    ) -> Result<Subject> {
        let variant = Variant { settings: typed.over(&named.settings), ..named };
        let compiled = workspace.compile_variant(&variant, &Cancel::default())?;
        let mut parts = vec![];
        if self.file2.is_some() {
            parts.push(files::short(&compiled.spec.input.source));
            parts.push(diff::own_flags(workspace, other));
        }
        parts.push(format!("{} {typed}", variant.name).trim_end().to_owned());
        parts.extend([kernels::target(&compiled), kernels::tools(&compiled.build)]);
        parts.retain(|part| !part.is_empty());
        Ok(Subject { workspace: workspace.clone(), compiled, variant: variant.name, label: parts.join(" · ") })
    }
}
