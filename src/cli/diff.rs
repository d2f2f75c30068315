//! `warpdial diff`.

use std::io::stdout;
use std::path::PathBuf;

use clap::ValueHint;

use super::outcome::Outcome;
use super::progress::ProgressLine;
use super::scan::{self, Against, Reports};
use super::shared::{self, Global, Open, terminal_columns};
use crate::analysis::diff::{A, B};
use crate::asm::listing::Language;
use crate::engine::Workspace;
use crate::engine::diff::{self, VariantSide};
use crate::engine::scan::{Earlier, Fate, Scan, Survey, is_project};
use crate::options::{Assignment, Key, Settings};
use crate::project::{BASE, Project, Variant};
use crate::report::diff::text::Layout;
use crate::report::diff::variants::{self as report, Rows};
use crate::report::scan as scan_report;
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
  warpdial diff k.cu --rev HEAD~3
  warpdial diff old.cu new.cubin -k gemm
  warpdial diff old/libfoo.so new/libfoo.so -o page.html

Rows:  - removed   + added   ! changed   ~ rewritten   ↕ moved   · renamed")]
pub struct Args {
    /// A .cu, .cuh, .ptx, .ll or .warpdial.toml file, a binary, a folder or a compile_commands.json
    #[arg(value_hint = ValueHint::AnyPath)]
    file: PathBuf,
    /// The file of side B [default: the same]
    #[arg(value_hint = ValueHint::AnyPath)]
    file2: Option<PathBuf>,
    /// Side A is as git has it at this revision; short for -a revision=REV
    #[arg(long, value_name = "REV")]
    rev: Option<String>,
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
    reports: Reports,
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
    pub fn run(mut self, global: &Global) -> Result<Outcome> {
        self.reports.most_diffs()?;
        self.a.extend(self.rev.iter().map(|revision| format!("{}={revision}", Key::REVISION)));
        if self.files().iter().any(|file| is_project(file)) || self.open.without_all_targets().1 {
            let project = Project::default();
            return self.diff_all([self.choose(&project, &self.a)?, self.choose(&project, &self.b)?], global);
        }
        let first = self.open.workspace(&self.file, global)?;
        let second = match &self.file2 {
            Some(file) => shared::open(first.machine.clone(), file, first.opening.clone(), global)?,
            None => first.clone(),
        };
        let mut workspaces = [first, second];
        let choices = [self.choose(&workspaces[A].project, &self.a)?, self.choose(&workspaces[B].project, &self.b)?];
        let own = choices.each_ref().map(|choice| &choice.variant.settings);
        if [A, B].into_iter().any(|side| workspaces[side].has_several_modules(own[side])) {
            return self.diff_all(choices, global);
        }
        if self.file2.is_none() && own.iter().flat_map(|own| own.keys()).any(Key::is_for_tools) {
            workspaces = workspaces.map(Workspace::trying_options);
        }
        self.diff_variants(&workspaces, &choices, global)
    }

    fn files(&self) -> [&PathBuf; 2] {
        [&self.file, self.file2.as_ref().unwrap_or(&self.file)]
    }

    fn diff_variants(&self, workspaces: &[Workspace; 2], choices: &[Choice; 2], global: &Global) -> Result<Outcome> {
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

        let mut outcome = Outcome::default();
        if global.json || self.reports.have_json() {
            outcome = Outcome::new("", report::json(&variants, &compared, self.language(), self.rows()));
        }
        if !global.json {
            outcome.text = report::text(&variants, &compared, self.layout(global), self.rows()).into();
        }
        outcome.diagnostics = diff::diagnostics(compiled.each_ref());
        outcome.diagnostics.extend(diff::differing_flags(workspaces.each_ref()));
        if self.file2.is_none() && self.a.is_empty() && self.b.is_empty() {
            outcome.diagnostics.push(Diagnostic::note("both sides are the same; change one, as in -b fast_math"));
        }
        let mut as_scan = Scan::of_variants(&variants, compared);
        as_scan.diagnostics.clone_from(&outcome.diagnostics);
        Ok(self.reports.write_pages(self.reports.pages(&as_scan), outcome))
    }

    /// Compares kernels that lie in several files or modules. Only those that differ are disassembled.
    fn diff_all(&self, choices: [Choice; 2], global: &Global) -> Result<Outcome> {
        if self.language() == Language::Ptx {
            return Err(Error::input("--view ptx compares one file or module; name a source, or a kernel with -k"));
        }
        let [of_a, of_b] = choices.map(|choice| choice.variant.settings);
        let plan = |side: usize, own: &Settings| {
            let mut plan =
                scan::plan(std::slice::from_ref(self.files()[side]), scan::request(&self.open, own, global)?, global)?;
            plan.add_to_label(own);
            Ok(plan)
        };
        let survey = match of_a.revision() {
            // This way also finds the sources that are gone since.
            Some(revision)
                if self.file2.is_none()
                    && of_b.revision().is_none()
                    && of_a == of_b.clone().with(&Key::REVISION, revision) =>
            {
                let against = Against { rev: Some(revision.into()), baseline: None };
                against.survey(std::slice::from_ref(&self.file), scan::request(&self.open, &of_b, global)?, global)?
            }
            _ => {
                let earlier = plan(A, &of_a).map_err(|error| diff::on_side(A, error))?;
                Survey {
                    earlier: Some(Earlier::Plan(earlier)),
                    plan: plan(B, &of_b).map_err(|error| diff::on_side(B, error))?,
                }
            }
        };
        let line = ProgressLine::bar();
        let mut found = scan::run_for_kernel(&survey, &self.open, &line)?;
        let differing = found.rows.iter().filter(|row| row.before().is_some() && row.fate() != Some(Fate::Identical));
        let is_all_needed = global.json || self.reports.have_json() || differing.count() == 1;
        let most_diffs = if is_all_needed { usize::MAX } else { self.reports.most_diffs()? };
        found.explain(most_diffs, &|progress| line.show(&progress), &Cancel::default())?;
        let rows = self.rows();
        let text =
            if global.json { String::new() } else { scan_report::text::differences(&found, self.layout(global), rows) };
        let outcome = Outcome::new(text, scan_report::json::head_of_diff(&found));
        Ok(self.reports.write(found, outcome, move |row| scan_report::json::kernel_of_diff(row, rows)))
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
        let columns = terminal_columns();
        Layout {
            width: self.width.map(usize::from).or(columns).unwrap_or(PIPED_WIDTH),
            side_by_side: self.side_by_side || !self.unified && columns.is_some_and(|n| n >= SIDE_BY_SIDE_FROM),
            context: (!self.all).then_some(self.context),
            colour: global.colours(&stdout()),
        }
    }

    fn choose(&self, project: &Project, words: &[String]) -> Result<Choice> {
        let (mut named, mut typed) = (Vec::new(), Vec::new());
        for word in words {
            match (project.variant(word.trim()), Assignment::parse(word)) {
                (Ok(variant), _) => named.push(variant),
                (_, Ok(assignment)) => typed.push(assignment),
                (Err(unknown), Err(error)) if !word.contains('=') && !project.variants.is_empty() => {
                    return Err(error.with(Diagnostic::note(unknown.message())));
                }
                (_, Err(error)) => return Err(error),
            }
        }
        let variant = match &named[..] {
            [] => project.variant(&self.variant)?,
            [only] => only.clone(),
            [a, b, ..] => {
                return Err(Error::input(format!("a side is one variant; pick `{}` or `{}`", a.name, b.name)));
            }
        };
        let typed = Settings::from_iter(typed);
        Ok(Choice { variant: Variant { settings: typed.over(&variant.settings), ..variant }, typed })
    }
}
