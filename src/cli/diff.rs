//! `warpdial diff`.

use std::io::{IsTerminal, stdout};
use std::path::PathBuf;

use clap::ValueHint;

use super::outcome::Outcome;
use super::shared::{self, Global, Open};
use crate::analysis::diff::{A, B};
use crate::asm::listing::Language;
use crate::engine::Workspace;
use crate::engine::diff::{self, VariantSide};
use crate::options::{Assignment, Settings};
use crate::project::{BASE, Variant};
use crate::report::diff::text::Layout;
use crate::report::diff::variants::{self as report, Rows};
use crate::support::diagnostic::{Diagnostic, Error, Result};
use crate::support::pool;
use crate::support::process::Cancel;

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

/// What the words after `-a` or `-b` ask for.
struct Choice {
    /// The variant that they name, with the typed settings over its own.
    variant: Variant,
    typed: Settings,
}

impl Args {
    pub fn run(self, global: &Global) -> Result<Outcome> {
        let first = self.open.workspace(&self.file, global)?;
        let second = match &self.file2 {
            Some(file) => shared::open(first.machine.clone(), file, first.opening.clone(), global)?,
            None => first.clone(),
        };
        let workspaces = [first, second];
        let choices = [self.choose(&workspaces[A], &self.a)?, self.choose(&workspaces[B], &self.b)?];
        let compile = |side: usize| {
            let compiled = workspaces[side].compile_variant(&choices[side].variant, &Cancel::default());
            compiled.map_err(|error| diff::on_side(side, error))
        };
        let (a, b) = pool::join(|| compile(A), || compile(B));
        let compiled = [a?, b?];
        let variants = [(A, B), (B, A)].map(|(side, other)| {
            let Choice { variant, typed } = &choices[side];
            let flags = diff::own_flags(&workspaces[side], &workspaces[other]);
            VariantSide {
                workspace: workspaces[side].clone(),
                compiled: compiled[side].clone(),
                variant: variant.name.clone(),
                label: report::label(&compiled[side], &compiled[other], &flags, &variant.name, typed),
            }
        });
        let compared = diff::of_variants(&variants, self.language(), &Cancel::default())?;

        let mut outcome = if global.json {
            Outcome::new("", report::json(&variants, &compared, self.language(), self.rows()))
        } else {
            Outcome::new(report::text(&variants, &compared, self.layout(global), self.rows()), Default::default())
        };
        outcome.diagnostics = diff::diagnostics(compiled.each_ref());
        outcome.diagnostics.extend(diff::differing_flags(workspaces.each_ref()));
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

    fn choose(&self, workspace: &Workspace, words: &[String]) -> Result<Choice> {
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
        let typed = Settings::from_iter(typed);
        Ok(Choice { variant: Variant { settings: typed.over(&variant.settings), ..variant }, typed })
    }
}
