//! Says what differs between two kernels that their SASS does not show: the data of their cubins, and what they ask of
//! a launch.

use std::collections::BTreeSet;

use super::{A, B, Context};
use crate::analysis::Code;
use crate::asm::Kernel;
use crate::asm::cubin::{Object, Objects};
use crate::support::text::{clip, count};

const WORD: usize = 4;
const LONGEST_NAME: usize = 60;

/// A clause for each difference. The target and the sizes of resources are among the figures, so they are named only
/// `when_alone`, with no row to read.
pub fn differences(code: [&Code; 2], context: &Context, when_alone: bool) -> Vec<String> {
    let [a, b] = context.kernels;
    let Some(data) = context.data else { return vec![] };
    if a.data_hash == b.data_hash {
        return vec![];
    }
    let mut found = Vec::new();
    if when_alone {
        found.extend(changed("the target", [A, B].map(|side| data[side].arch.to_string())));
        found.extend(changed("shared memory", [a, b].map(|kernel| bytes(Some(kernel.shared_bytes)))));
        found.extend(changed("the stack", [a, b].map(|kernel| bytes(kernel.stack_bytes))));
        found.extend(changed("the count of barriers", [a, b].map(|kernel| kernel.barriers.to_string())));
        found.extend(changed("the list of parameters' sizes", [a, b].map(parameter_sizes)));
    }
    found.extend(changed("the limit of threads", [a, b].map(|kernel| or_none(kernel.max_threads))));
    found.extend(changed("the required block", [a, b].map(|kernel| dimensions(kernel.required_block))));
    found.extend(changed("the cluster", [a, b].map(|kernel| dimensions(kernel.cluster))));
    found.extend(changed("the limit of blocks in a cluster", [a, b].map(|kernel| or_none(kernel.max_cluster_blocks))));
    let used = [A, B].map(|side| data[side].used_by(code[side].lines()));
    found.extend(of_objects(used.each_ref(), when_alone));
    // Each target has its own literals, and a change of their number shows in the rows that read them.
    if let [Some(of_a), Some(of_b)] = [data[A].literals(a), data[B].literals(b)]
        && data[A].arch == data[B].arch
        && (when_alone || of_a.size == of_b.size)
    {
        found.extend(difference(&of_a, &of_b).map(|what| format!("`c[0x2]` {what}")));
    }
    if found.is_empty() && when_alone {
        found.push(match of_objects([&data[A].all, &data[B].all], true).first() {
            Some(first) => format!("the file's other data differs: {first}"),
            None => "the file's data is laid out in another way".into(),
        });
    }
    found
}

/// Code knows a variable by its place and the host by its name, so where two have swapped places, equal code does
/// something else. No hash has their names.
pub fn moved_variables(code: [&Code; 2], context: &Context) -> Vec<String> {
    let Some(data) = context.data else { return vec![] };
    let mut found = Vec::new();
    for (name, before) in data[A].used_by(code[A].lines()) {
        if let Some(now) = data[B].all.get(&name).filter(|now| now.start != before.start) {
            found.push(format!("`{}` lies at byte {}, not {}", clip(&name, LONGEST_NAME), now.start, before.start));
        }
    }
    found
}

fn changed(what: &str, [a, b]: [String; 2]) -> Option<String> {
    (a != b).then(|| format!("{what} is {b}, not {a}"))
}

fn bytes(size: Option<u32>) -> String {
    size.map_or("unknown".into(), |size| format!("{size} B"))
}

fn or_none(value: Option<impl ToString>) -> String {
    value.map_or("none".into(), |value| value.to_string())
}

fn dimensions(sizes: Option<[u32; 3]>) -> String {
    or_none(sizes.map(|[x, y, z]| format!("{x}×{y}×{z}")))
}

fn parameter_sizes(kernel: &Kernel) -> String {
    let sizes: Vec<_> = kernel.parameters.iter().map(|parameter| parameter.size.to_string()).collect();
    format!("({})", sizes.join(", "))
}

/// An object that came or went shows in the rows that use it, so it is named only `when_alone`.
fn of_objects(objects: [&Objects; 2], when_alone: bool) -> Vec<String> {
    let mut found = Vec::new();
    for name in BTreeSet::from_iter(objects[A].keys().chain(objects[B].keys())) {
        let shown = clip(name, LONGEST_NAME);
        match objects.map(|side| side.get(name)) {
            [Some(a), Some(b)] => found.extend(difference(a, b).map(|what| format!("`{shown}` {what}"))),
            [Some(_), None] if when_alone => found.push(format!("only A has `{shown}`")),
            [None, Some(_)] if when_alone => found.push(format!("only B has `{shown}`")),
            _ => {}
        }
    }
    found
}

/// Completes "`gain` ...".
fn difference(a: &Object, b: &Object) -> Option<String> {
    if a.size != b.size {
        return Some(format!("has {} B, not {} B", b.size, a.size));
    }
    if a.is_managed != b.is_managed {
        return Some(format!("is managed only in {}", if a.is_managed { "A" } else { "B" }));
    }
    let starts = (0..a.bytes.len().max(b.bytes.len())).step_by(WORD);
    let mut differing = starts.filter(|&start| word(a, start) != word(b, start));
    if let Some(start) = differing.next() {
        let first = format!("holds {:#x} at byte {start}, not {:#x}", word(b, start), word(a, start));
        return Some(match differing.count() {
            0 => first,
            more => format!("{first}, and differs in {}", count(more, "more word")),
        });
    }
    let start = a.pointers.keys().chain(b.pointers.keys()).find(|at| a.pointers.get(at) != b.pointers.get(at))?;
    let [of_a, of_b] = [a, b].map(|object| match object.pointers.get(start) {
        Some((target, 0)) => format!("`{}`", clip(target, LONGEST_NAME)),
        Some((target, offset)) => format!("`{}{offset:+}`", clip(target, LONGEST_NAME)),
        None => "nothing".into(),
    });
    Some(format!("points at {of_b} at byte {start}, not at {of_a}"))
}

fn word(object: &Object, start: usize) -> u32 {
    u32::from_le_bytes(std::array::from_fn(|index| object.bytes.get(start + index).copied().unwrap_or(0)))
}
