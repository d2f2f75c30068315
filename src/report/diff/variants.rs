//! Two variants compared kernel by kernel, as text and as JSON. One pair of kernels is shown whole, and several as an
//! overview.

use serde_json::{Value, json};

use super::text::Layout;
use super::{change, json as diff_json, summary, text as diff_text};
use crate::analysis::diff::{A, B, Verdict};
use crate::asm::listing::Language;
use crate::asm::names;
use crate::engine::diff::{self, KernelDiff, KernelPair, SIDE_NAMES, VariantDiff, VariantSide};
use crate::engine::{Compiled, Figures};
use crate::options::{Key, Settings};
use crate::report::kernels;
use crate::report::table::Table;
use crate::support::{files, pool, text};

const SIDE_KEYS: [&str; 2] = ["a", "b"];

/// Which rows of code follow the summary.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rows {
    None,
    Changed,
    All,
}

/// The heading of the side `own`. Its file and its kernel are named where `other` has another, and `flags` are those
/// that only its file is built with.
pub fn label(own: &Compiled, other: &Compiled, flags: &str, variant: &str, typed: &Settings) -> String {
    let keys = diff::distinguishing_keys((own, own.kernel().ok()), (other, other.kernel().ok()));
    let mut parts = Vec::from_iter(keys.source().map(files::short));
    parts.extend(keys.kernel().map(|name| text::clip(name, 60).into()));
    let typed = typed.filtered(|key, _| ![Key::KERNEL, Key::SOURCE].contains(key));
    let variant = format!("{variant} {typed}");
    if own.spec.module.as_ref().is_some_and(|module| module.is_assembled) && other.spec.is_original() {
        parts.push("assembled again".into());
    }
    parts.extend([flags.into(), variant.trim_end().into(), kernels::target(own), kernels::tools(&own.build)]);
    parts.retain(|part| !part.is_empty());
    // A variant is often named after its kernel.
    parts.dedup();
    parts.join(" · ")
}

pub fn text(variants: &[VariantSide; 2], compared: &VariantDiff, layout: Layout, rows: Rows) -> String {
    if let [KernelPair::Both(only)] = &compared.pairs[..] {
        return kernel_text(only, layout, rows);
    }
    let mut shown = String::new();
    for (name, variant) in SIDE_NAMES.iter().zip(variants) {
        shown += &format!("{name} {}\n", text::printable(&variant.label));
    }
    shown += &format!("\n{}", overview(&compared.pairs).text());
    let differing: Vec<_> = compared.diffs().filter(|found| found.diff.verdict != Verdict::Identical).collect();
    match differing[..] {
        [] => {}
        [only] => {
            let name = text::printable(only.sides[B].kernel.short_name());
            shown += &format!("\n{name}\n{}", kernel_text(only, layout, rows));
        }
        _ => shown += "\nPick a kernel with -k to see what changed in it.\n",
    }
    shown
}

pub fn kernel_text(found: &KernelDiff, layout: Layout, rows: Rows) -> String {
    let (sides, code, diff) = (found.sides.each_ref(), found.code.each_ref(), &found.diff);
    let mut shown = diff_text::summary(sides, code, diff, layout);
    if rows == Rows::All || (rows == Rows::Changed && diff.rows_changed > 0) {
        shown += &format!("\n{}", diff_text::listing(sides, code, diff, layout));
    }
    shown
}

fn overview(pairs: &[KernelPair]) -> Table {
    let mut table = Table::new(["kernel", "registers", "instructions", "verdict", ""]);
    for pair in pairs {
        let (before, after, explanation) = match pair {
            KernelPair::Both(found) => {
                (&found.sides[A].kernel, &found.sides[B].kernel, summary::explanation(&found.diff))
            }
            KernelPair::Only { side, kernel } => (&**kernel, &**kernel, only_on(*side)),
        };
        table.push([
            names::abbreviated(after.short_name(), 60),
            change([before.registers, after.registers]),
            change([before.instructions, after.instructions]),
            pair.verdict().to_string(),
            explanation,
        ]);
    }
    table
}

pub fn json(variants: &[VariantSide; 2], compared: &VariantDiff, language: Language, rows: Rows) -> Value {
    let mut whole = match &compared.pairs[..] {
        [only] => pair_json(only, rows),
        _ => overview_json(compared, rows),
    };
    whole["view"] = language.to_string().to_lowercase().into();
    for (key, VariantSide { compiled, variant, .. }) in SIDE_KEYS.into_iter().zip(variants) {
        whole[key] = json!({
            "file": files::short(&compiled.spec.input.source),
            "variant": variant,
            "settings": compiled.settings,
            "front_end": compiled.build.front_end,
            "arch": compiled.build.arch,
            "toolchain": compiled.build.toolchain.release.to_string(),
            "kernel": whole.get(key).map(|side| &side["kernel"]),
            "spill_cause": whole.get(key).map(|side| &side["spill_cause"]),
        });
    }
    whole
}

fn pair_json(pair: &KernelPair, rows: Rows) -> Value {
    let found = match pair {
        KernelPair::Both(found) => found,
        KernelPair::Only { side, kernel } => {
            return json!({ "verdict": pair.verdict(), "explanation": only_on(*side), "kernel": kernel.name });
        }
    };
    let [a, b] = &found.sides;
    let mut entry = diff_json::summary(&found.diff);
    entry["same_machine_code"] = (a.kernel.code_hash == b.kernel.code_hash).into();
    for (key, side) in SIDE_KEYS.into_iter().zip(&found.sides) {
        entry[key]["kernel"] = json!(Figures::new(side.arch, &side.kernel, side.block));
        entry[key]["spill_cause"] = json!(side.spill_cause);
    }
    if rows != Rows::None {
        entry["rows"] = diff_json::rows(found.code.each_ref(), &found.diff, rows == Rows::All);
    }
    entry["kernel"] = b.kernel.name.clone().into();
    entry
}

fn overview_json(compared: &VariantDiff, rows: Rows) -> Value {
    json!({
        "verdict": compared.verdict(),
        "rows_changed": compared.rows_changed(),
        "rewrites": compared.diffs().flat_map(|found| &found.diff.rewrites).collect::<Vec<_>>(),
        "opcodes": compared.opcodes(),
        "kernels": pool::map(&compared.pairs, |pair| pair_json(pair, rows)),
    })
}

fn only_on(side: usize) -> String {
    format!("only {} has it", SIDE_NAMES[side])
}
