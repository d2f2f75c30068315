//! One kernel's diff as JSON.

use serde_json::{Map, Value, json};

use super::{main_loop, summary, unrolling};
use crate::analysis::Code;
use crate::analysis::diff::{A, B, Diff, Site};

pub fn summary(diff: &Diff) -> Value {
    let classes = diff.tally.classes.iter().map(|class| (class.class.to_string(), sides(class.counts)));
    let [in_a, in_b] = diff.tally.main_loops.each_ref().map(|found| found.as_ref().map(main_loop::json));
    json!({
        "verdict": diff.verdict,
        "explanation": summary::explanation(diff),
        "rows_changed": diff.rows_changed,
        "rewrites": diff.rewrites,
        "unrolling": diff.unrolling.iter().map(unrolling::json).collect::<Vec<_>>(),
        "data": diff.data,
        "opcodes": deltas(&diff.tally.opcodes),
        "classes": classes.collect::<Map<_, _>>(),
        "main_loop": { "a": in_a, "b": in_b },
        "places": diff.tally.sites.iter().map(place).collect::<Vec<_>>(),
    })
}

/// The rows that need reading, or `all` of them.
pub fn rows(code: [&Code; 2], diff: &Diff, all: bool) -> Value {
    let cell = |side: usize, at: usize| {
        let (line, mark, place) = (&code[side].lines()[at], &diff.marks[side][at], code[side].listing.place(at));
        json!({
            "text": line.text,
            "change": mark.change,
            "marked": mark.spans.iter().map(|span| &line.text[span.clone()]).collect::<Vec<_>>(),
            "address": line.address,
            "file": place.map(|place| &place.file),
            "line": place.map(|place| place.line),
        })
    };
    let shown = diff.rows.iter().filter(|row| all || row.needs_reading());
    let both = shown.map(|row| (row, [A, B].map(|side| row.lines[side].map(|at| cell(side, at)))));
    both.map(|(row, [a, b])| json!({ "change": row.change, "repeat": row.is_repeat, "a": a, "b": b })).collect()
}

fn place(site: &Site) -> Value {
    let lines =
        site.lines.iter().map(|(place, count)| json!({ "file": place.file, "line": place.line, "count": count }));
    json!({
        "description": site.name,
        "loop_depth": site.depth,
        "instructions": sides(site.instructions),
        "stack_accesses": sides(site.on_stack),
        "changed": site.changes,
        "rewritten": site.rewritten,
        "opcodes": deltas(&site.opcodes),
        "lines": lines.collect::<Vec<_>>(),
    })
}

fn sides([a, b]: [usize; 2]) -> Value {
    json!({ "a": a, "b": b })
}

fn deltas(opcodes: &[(String, i64)]) -> Map<String, Value> {
    opcodes.iter().map(|(opcode, delta)| (opcode.clone(), json!(delta))).collect()
}
