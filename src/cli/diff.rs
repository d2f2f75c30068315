//! `warpdial diff`.

use std::collections::BTreeMap;
use std::io::{IsTerminal, stdout};
use std::path::PathBuf;
use std::sync::Arc;

use clap::ValueHint;
use serde_json::{Value, json};

use super::outcome::Outcome;
use super::shared::{Global, Open};
use crate::analysis::Code;
use crate::analysis::diff::{A, B, Diff, Verdict};
use crate::asm::listing::Language;
use crate::asm::{self, Kernel};
use crate::engine::{Compiled, Workspace};
use crate::options::{self, Settings};
use crate::project::BASE;
use crate::report::diff::{self as report, SIDE_NAMES, Side, summary, text::Layout};
use crate::report::kernels;
use crate::report::table::Table;
use crate::support::diagnostic::{Diagnostic, Error, Result};
use crate::support::pool;
use crate::support::process::Cancel;
use crate::support::{files, text};

/// The width that text is laid out for when it does not go to a terminal.
const PIPED_WIDTH: usize = 160;
const SIDE_BY_SIDE_FROM: usize = 120;

/// Show what a change of settings, source, target or CUDA release did to the code
#[derive(clap::Args)]
#[command(after_help = "Examples:
  warpdial diff k.cu -b fast_math
  warpdial diff sgemm.cu -a wide -b wide -b max_registers=80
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

/// One side, compiled.
struct Subject {
    workspace: Workspace,
    variant: String,
    compiled: Compiled,
    label: String,
}

/// What there is to say about one pair of kernels.
struct Compared {
    name: String,
    diff: Diff,
    text: String,
    json: Value,
}

impl Args {
    pub fn run(self, global: &Global) -> Result<Outcome> {
        let subjects = self.compile(global)?;
        let pairs = pair_kernels(&subjects)?;
        let both: Vec<_> = pairs.iter().filter_map(|&[a, b]| Some([a?, b?])).collect();
        let mut compared = self.compare(&subjects, &both, global)?;
        let mut outcome = match (&mut compared[..], &both[..], pairs.len()) {
            ([only], &[kernels], 1) => {
                let mut outcome = Outcome::new(std::mem::take(&mut only.text), only.json.take());
                outcome.json.insert("kernel".into(), kernels[B].name.clone().into());
                outcome
            }
            _ => overview(&subjects, &pairs, &compared),
        };
        outcome.json.insert("view".into(), self.language().to_string().to_lowercase().into());
        for (subject, key) in subjects.iter().zip(["a", "b"]) {
            let (build, file) = (&subject.compiled.build, &subject.workspace.input.source);
            let about = json!({
                "file": files::short(file),
                "variant": subject.variant,
                "settings": subject.compiled.settings,
                "front_end": build.front_end,
                "arch": build.arch,
                "toolchain": build.toolchain.release.to_string(),
                "kernel": outcome.json.get(key).map(|side| &side["kernel"]),
            });
            outcome.json.insert(key.into(), about);
        }
        outcome.diagnostics = subjects[B].compiled.diagnostics_against(&subjects[A].compiled);
        let only_of_a = subjects[A].compiled.diagnostics().into_iter().filter(|own| !outcome.diagnostics.contains(own));
        let only_of_a: Vec<_> =
            only_of_a.map(|own| Diagnostic { message: format!("side A: {}", own.message), ..own }).collect();
        outcome.diagnostics.extend(only_of_a);
        let nothing_named = self.file2.is_none() && self.a.is_empty() && self.b.is_empty();
        Ok(outcome
            .with(nothing_named.then(|| Diagnostic::note("both sides are the same; change one, as in -b fast_math"))))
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

    fn compile(&self, global: &Global) -> Result<[Subject; 2]> {
        let first = self.open.workspace(&self.file, global)?;
        let open = |file: &PathBuf| Workspace::open(first.machine.clone(), file, first.opening.clone());
        let second = self.file2.as_ref().map_or_else(|| Ok(first.clone()), open)?;
        let asked = [(self.choose(&first, &self.a)?, first), (self.choose(&second, &self.b)?, second)];
        on_both_sides(|side| {
            let ((variant, own, typed), workspace) = &asked[side];
            let compiled = workspace.compile(own, &Cancel::default());
            let compiled =
                compiled.map_err(|error| error.with(Diagnostic::note(format!("this is side {}", SIDE_NAMES[side]))))?;
            let file = self.file2.as_ref().map(|_| files::short(&workspace.input.source));
            let name = format!("{variant} {typed}").trim_end().to_owned();
            let parts = file.into_iter().chain([name, kernels::target(&compiled), kernels::tools(&compiled.build)]);
            let label = parts.collect::<Vec<_>>().join(" · ");
            Ok(Subject { workspace: workspace.clone(), variant: variant.clone(), compiled, label })
        })
    }

    /// The variant that the words after `-a` or `-b` name, all of the side's own settings, and those that were typed.
    fn choose(&self, workspace: &Workspace, words: &[String]) -> Result<(String, Settings, Settings)> {
        let (mut named, mut typed) = (Vec::new(), Vec::new());
        for word in words {
            match (workspace.project.variant(word.trim()), options::assignment(word)) {
                (Ok(variant), _) => named.push(variant),
                (_, Ok(setting)) => typed.push(setting),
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
        Ok((variant.name, typed.over(&variant.settings), typed))
    }

    fn compare(&self, subjects: &[Subject; 2], pairs: &[[&Kernel; 2]], global: &Global) -> Result<Vec<Compared>> {
        let (language, layout) = (self.language(), self.layout(global));
        let code = on_both_sides(|side| {
            let kernels: Vec<_> = pairs.iter().map(|pair| pair[side]).collect();
            subjects[side].code(language, &kernels)
        })?;
        let indices: Vec<_> = (0..pairs.len()).collect();
        Ok(pool::map(&indices, |&index| {
            let (kernels, code) = (pairs[index], [&code[A][index], &code[B][index]]);
            let diff = Diff::new(code, kernels);
            let sides = [A, B].map(|s| {
                Side::new(&subjects[s].workspace, &subjects[s].compiled, kernels[s], subjects[s].label.clone())
            });
            let mut text = report::text::summary(sides.each_ref(), code, &diff, layout);
            let mut json = report::json::summary(&diff);
            json["same_machine_code"] = (kernels[A].code_hash == kernels[B].code_hash).into();
            for (side, key) in [(A, "a"), (B, "b")] {
                json[key]["kernel"] = kernels::json(&subjects[side].workspace, &subjects[side].compiled, kernels[side]);
            }
            if global.json && !self.summary {
                json["rows"] = report::json::rows(code, &diff, self.all);
            } else if !self.summary && (self.all || diff.rows_changed > 0) {
                text = text + "\n" + &report::text::listing(sides.each_ref(), code, &diff, layout);
            }
            Compared { name: kernels[B].short_name().into(), diff, text, json }
        }))
    }
}

impl Subject {
    fn code(&self, language: Language, kernels: &[&Kernel]) -> Result<Vec<Code>> {
        let (build, file) = (&self.compiled.build, files::short(&self.workspace.input.source));
        let only = kernels.first().copied().filter(|_| kernels.len() == 1);
        let sass =
            (language == Language::Sass).then(|| self.workspace.machine.compiler.sass(build, only, &Cancel::default()));
        let sass = sass.transpose()?;
        // The kernels of a linked build may lie in several PTX files.
        let texts: Option<Vec<_>> =
            kernels.iter().map(|k| Some((sass.as_ref().or_else(|| build.ptx_of(k))?, &*k.symbol))).collect();
        let texts = texts.ok_or_else(|| Error::input(format!("{file} holds no PTX; use --view sass")))?;
        let listings = texts.chunk_by(|a, b| Arc::ptr_eq(a.0, b.0)).flat_map(|run| {
            asm::listings(language, run[0].0, &run.iter().map(|(_, symbol)| *symbol).collect::<Vec<_>>())
        });
        let missing =
            |symbol| Error::input(format!("the {language} of {file} has no `{symbol}`; pick another kernel with -k"));
        listings
            .zip(kernels)
            .map(|(listing, kernel)| listing.map(Code::new).ok_or_else(|| missing(&kernel.symbol)))
            .collect()
    }
}

fn on_both_sides<T: Send>(work: impl Fn(usize) -> Result<T> + Sync) -> Result<[T; 2]> {
    let results: Result<Vec<_>> = pool::map(&[A, B], |&side| work(side)).into_iter().collect();
    results?.try_into().map_err(|_| Error::failed("one side gave no result"))
}

/// Each kernel with its counterpart, if it has one. Two files of one kernel each are compared whatever their names.
fn pair_kernels(subjects: &[Subject; 2]) -> Result<Vec<[Option<&Kernel>; 2]>> {
    let [of_a, mut of_b] = subjects.each_ref().map(|subject| subject.compiled.kernels());
    if let ([a], [b]) = (&of_a[..], &of_b[..]) {
        return Ok(vec![[Some(a), Some(b)]]);
    }
    let mut pairs: Vec<_> = of_a.into_iter().map(|a| [Some(a), None]).collect();
    // Equal symbols go first, so that a new instance of a template cannot take an old one's counterpart.
    for exactly in [true, false] {
        for [a, b] in pairs.iter_mut().filter(|[_, b]| b.is_none()) {
            let found =
                a.and_then(|a| subjects[B].compiled.counterpart(a).filter(|b| !exactly || a.symbol == b.symbol));
            *b = of_b.iter().position(|free| found.is_some_and(|b| b.symbol == free.symbol)).map(|at| of_b.remove(at));
        }
    }
    if pairs.iter().all(|[_, b]| b.is_none()) {
        return Err(Error::input(
            "no kernel has the same name on both sides; `warpdial build` lists each file's kernels",
        ));
    }
    pairs.extend(of_b.into_iter().map(|b| [None, Some(b)]));
    Ok(pairs)
}

/// A line for each of several kernels, and the whole diff if only one of them differs.
fn overview(subjects: &[Subject; 2], pairs: &[[Option<&Kernel>; 2]], compared: &[Compared]) -> Outcome {
    let mut table = Table::new(["kernel", "registers", "instructions", "verdict", ""]);
    let (mut entries, mut results) = (Vec::new(), compared.iter());
    for pair in pairs {
        let Some(kernel) = pair[B].or(pair[A]) else { continue };
        let figure = |read: fn(&Kernel) -> u32| {
            let mut values: Vec<_> = pair.iter().flatten().map(|kernel| read(kernel).to_string()).collect();
            values.dedup();
            values.join(" → ")
        };
        let alone = format!("only {} has it", SIDE_NAMES[usize::from(pair[B].is_some())]);
        let (verdict, why, mut entry) = match pair[A].and(pair[B]).and_then(|_| results.next()) {
            Some(found) => (found.diff.verdict, summary::explanation(&found.diff), found.json.clone()),
            None => (Verdict::Changed, alone.clone(), json!({ "verdict": Verdict::Changed, "explanation": alone })),
        };
        let name = text::clip(kernel.short_name(), 60).into();
        table.push([name, figure(|k| k.registers), figure(|k| k.instructions), verdict.to_string(), why]);
        entry["kernel"] = kernel.name.clone().into();
        entries.push(entry);
    }
    let labels = [A, B].map(|side| format!("{} {}\n", SIDE_NAMES[side], text::printable(&subjects[side].label)));
    let differing: Vec<_> = compared.iter().filter(|found| found.diff.verdict != Verdict::Identical).collect();
    let details = match differing[..] {
        [] => String::new(),
        [only] => format!("\n{}\n{}", text::printable(&only.name), only.text),
        _ => "\nPick a kernel with -k to see what changed in it.\n".into(),
    };
    let mut opcodes: BTreeMap<String, i64> = BTreeMap::new();
    for (opcode, delta) in compared.iter().flat_map(|found| &found.diff.tally.opcodes) {
        *opcodes.entry(opcode.clone()).or_default() += delta;
    }
    opcodes.retain(|_, delta| *delta != 0);
    let unmatched = (compared.len() < pairs.len()).then_some(Verdict::Changed);
    let json = json!({
        "verdict": compared.iter().map(|found| found.diff.verdict).chain(unmatched).max(),
        "rows_changed": compared.iter().map(|found| found.diff.rows_changed).sum::<usize>(),
        "rewrites": compared.iter().flat_map(|found| &found.diff.rewrites).collect::<Vec<_>>(),
        "opcodes": opcodes,
        "kernels": entries,
    });
    Outcome::new(format!("{}\n{}{details}", labels.concat(), table.text()), json)
}
