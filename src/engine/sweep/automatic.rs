//! The axes of a sweep that was given none: the options that the effect map shows to change the code.

use std::collections::HashSet;
use std::time::Duration;

use super::SweepAxis;
use crate::engine::Workspace;
use crate::engine::effects::{Effect, EffectMap};
use crate::options::{Assignment, Group, Key, OptionSpec, Settings, TABLE, Value};
use crate::project::{BASE, Variant};
use crate::support::diagnostic::{Diagnostic, Error, Result};
use crate::support::hash::ContentHash;
use crate::support::process::Cancel;
use crate::support::progress::Progress;
use crate::support::{pool, text};

/// Debugging aids and shortcuts for the compiler change the code too, but would only dilute the search.
const DILUTING: [&str; 5] = ["fast_compile", "split_compile", "dont_merge_blocks", "return_at_end", "max_threads"];
const MOST_NAMED: usize = 3;

/// With `numerics`, options that can change results are taken too. No compile of the map starts after `limit`, and a
/// warning says if that left some untried.
pub fn axes(
    workspace: &Workspace,
    numerics: bool,
    limit: Duration,
    progress: &(dyn Fn(Progress) + Sync),
    cancel: &Cancel,
) -> Result<(Vec<SweepAxis>, Option<Diagnostic>)> {
    let considered = options_to_consider(numerics);
    let is_considered = |key: &Key| considered.iter().any(|spec| spec.key() == *key);
    let map = workspace.effects(&Variant::new(BASE, Settings::default()), is_considered, limit, progress, cancel)?;
    cancel.check()?;

    let mut codes_seen = HashSet::from([map.start.kernel()?.code_hash]);
    let mut chosen: Vec<&OptionSpec> = Vec::new();
    let mut axes = Vec::new();
    for spec in considered {
        if chosen.iter().any(|other| excludes(spec, other) || excludes(other, spec)) {
            continue;
        }
        let key = spec.key();
        let changing = values_that_change_code(&map, &key);
        let codes = pool::map(&changing, |value| code_with(workspace, &key, value, cancel));
        // An axis has the base's value, and each other value whose code is new.
        let mut values = vec![workspace.base.get(&key).cloned()];
        for (value, code) in changing.into_iter().zip(codes) {
            if let Ok(code) = code
                && codes_seen.insert(code)
            {
                values.push(Some(value));
            }
        }
        if values.len() > 1 {
            chosen.push(spec);
            axes.push(SweepAxis { key, values });
        }
    }
    cancel.check()?;
    let untried = untried_settings(&map);
    if axes.is_empty() {
        if let Some(untried) = untried {
            return Err(Error::input(format!("there is nothing to vary yet: {untried}")));
        }
        let further = if numerics { "" } else { ", or add --numerics for the options that can change results" };
        return Err(Error::input(format!("no option changes this kernel's code; name axes with --vary{further}")));
    }
    Ok((axes, untried.map(|untried| Diagnostic::warning(untried).with_code("axes-left-out"))))
}

fn untried_settings(map: &EffectMap) -> Option<String> {
    let untried: Vec<_> = map.untried().map(|Assignment { key, value }| format!("{key}={value}")).collect();
    if untried.is_empty() {
        return None;
    }
    let settings = text::some_of(untried, MOST_NAMED);
    Some(format!(
        "the time for choosing axes ran out before {settings} could be tried; \
         run it again to go on from there, give a longer --budget, or name axes with --vary"
    ))
}

/// The assembler's options come first: of two that do the same, it is the one that reuses the PTX.
fn options_to_consider(numerics: bool) -> Vec<&'static OptionSpec> {
    let mut specs: Vec<_> =
        TABLE.iter().filter(|spec| may_speed_up(spec) && (numerics || !spec.changes_results)).collect();
    specs.sort_by_key(|spec| !spec.is_assembler_only());
    specs
}

fn may_speed_up(spec: &OptionSpec) -> bool {
    let is_for_speed = matches!(spec.group, Group::Math | Group::Registers | Group::Optimisation | Group::Memory);
    is_for_speed && !DILUTING.contains(&spec.key.trim_start_matches("ptxas."))
}

/// Whether `spec` conflicts with `other`, or is the assembler's form of it.
fn excludes(spec: &OptionSpec, other: &OptionSpec) -> bool {
    spec.conflicts.contains(&other.key) || spec.key.strip_prefix("ptxas.") == Some(other.key)
}

fn values_that_change_code(map: &EffectMap, key: &Key) -> Vec<Value> {
    let mut values = Vec::new();
    for (assignment, change) in map.changes() {
        if assignment.key == *key && change.effect == Effect::Code {
            values.push(assignment.value.clone());
        }
    }
    values
}

fn code_with(workspace: &Workspace, key: &Key, value: &Value, cancel: &Cancel) -> Result<ContentHash> {
    let compiled = workspace.compile_one_of_many(&Settings::default().with(key, value.clone()), cancel)?;
    Ok(compiled.kernel()?.code_hash)
}
