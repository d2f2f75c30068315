//! A scan as JSON, which is also the format of a project's baseline.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::complaint;
use crate::engine::scan::{Fate, Origin, Row, Scan};
use crate::report::diff::json as diff_json;
use crate::report::diff::summary::explanation;
use crate::report::diff::variants::Rows;
use crate::support::files;

/// All but the kernels, which are too many to be held as JSON at one time.
pub fn head(scan: &Scan) -> Value {
    let failure = |failure| {
        let complaint = complaint(scan, failure);
        json!({ "file": files::short(&failure.file), "line": complaint.line, "message": complaint.message, "earlier": failure.is_earlier })
    };
    json!({ "arch": scan.arch(), "against": scan.against, "failures": Vec::from_iter(scan.failures.iter().map(failure)) })
}

pub fn kernel(row: &Row) -> Value {
    let home = &row.home;
    let mut kernel = json!(row.figures);
    kernel["file"] = files::short(&home.file).into();
    kernel["module"] = if home.module.is_empty() { Value::Null } else { json!(home.module) };
    kernel["arch"] = json!(home.arch);
    kernel["origin"] = match &home.origin {
        Origin::Compiled => "compiled",
        Origin::Object(_) => "object",
        Origin::Binary => "binary",
        Origin::Assembled => "assembled",
        Origin::Baseline => "baseline",
    }
    .into();
    if let Some(change) = &row.change {
        kernel["verdict"] = json!((change.fate != Fate::Unknown).then(|| change.fate.to_string()));
        kernel["explanation"] = json!(row.diff().map(|found| explanation(&found.diff)));
        kernel["before"] = match &change.before {
            Some(before) if change.fate != Fate::Identical => self::kernel(before),
            _ => Value::Null,
        };
    }
    kernel
}

/// What `diff` says of all kernels together, in the fields that it has for two sources.
pub fn head_of_diff(scan: &Scan) -> Value {
    let diffs = || scan.rows.iter().filter_map(Row::diff).map(|found| &found.diff);
    let mut opcodes = BTreeMap::<&str, i64>::new();
    for (opcode, delta) in diffs().flat_map(|diff| &diff.tally.opcodes) {
        *opcodes.entry(opcode).or_default() += delta;
    }
    opcodes.retain(|_, delta| *delta != 0);
    let worst = match scan.rows.iter().filter_map(Row::fate).min() {
        Some(Fate::Added | Fate::Removed | Fate::Unknown) => Fate::Changed,
        _ if !scan.failures.is_empty() => Fate::Changed,
        worst => worst.unwrap_or(Fate::Identical),
    };
    let mut head = head(scan);
    head["verdict"] = worst.to_string().into();
    head["rows_changed"] = diffs().map(|diff| diff.rows_changed).sum::<usize>().into();
    head["rewrites"] = json!(Vec::from_iter(diffs().flat_map(|diff| &diff.rewrites)));
    head["opcodes"] = json!(opcodes);
    head["view"] = "sass".into();
    head["a"] = json!({ "file": scan.against });
    head["b"] = json!({ "file": scan.label });
    head
}

pub fn kernel_of_diff(row: &Row, rows: Rows) -> Value {
    let mut entry = kernel(row);
    entry["kernel"] = row.figures.name.clone().into();
    if let Some(found) = row.diff()
        && let (Value::Object(entry), Value::Object(summary)) = (&mut entry, diff_json::summary(&found.diff))
    {
        entry.extend(summary);
        entry.insert("a".into(), json!({ "kernel": row.before() }));
        entry.insert("b".into(), json!({ "kernel": row.figures }));
        if rows != Rows::None {
            entry.insert("rows".into(), diff_json::rows(found.code.each_ref(), &found.diff, rows == Rows::All));
        }
    }
    entry
}
