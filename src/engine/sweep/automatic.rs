//! The axes of a sweep that was given none: the options that the effect map shows to change the code.

use std::collections::HashSet;
use std::time::Duration;

use super::Dimension;
use crate::engine::Workspace;
use crate::engine::effects::Effect;
use crate::options::{Group, Settings, Spec, TABLE};
use crate::support::diagnostic::{Error, Result};
use crate::support::pool;
use crate::support::process::Cancel;

/// With `numerics`, also the options that can change results. No compile of the map starts after `budget`.
pub fn axes(
    workspace: &Workspace,
    numerics: bool,
    budget: Duration,
    cancel: &Cancel,
    progress: &(dyn Fn(usize, usize) + Sync),
) -> Result<Vec<Dimension>> {
    let map = workspace.effects(&Settings::default(), budget, cancel, progress)?;
    cancel.check()?;
    let base_code = &map.start.kernel()?.code_hash;
    let mut chosen: Vec<(&Spec, Dimension)> = Vec::new();
    // The assembler's options come first: of two that do the same, it is the one that reuses the PTX.
    let mut specs: Vec<_> =
        TABLE.iter().filter(|spec| may_speed_up(spec) && (numerics || !spec.changes_results)).collect();
    specs.sort_by_key(|spec| !spec.is_assembler_only());
    let mut seen = HashSet::from([base_code.clone()]);
    for spec in specs {
        if chosen.iter().any(|(other, _)| clash(spec, other) || clash(other, spec)) {
            continue;
        }
        let changes = map.changes.iter().filter(|((key, _), change)| key == spec.key && change.effect == Effect::Code);
        let values: Vec<_> = changes.map(|((_, value), _)| value.clone()).collect();
        let codes = pool::map(&values, |value| {
            let compiled = workspace.compile(&Settings::default().with(spec.key, value.clone()), cancel).ok()?;
            Some(compiled.kernel().ok()?.code_hash.clone())
        });
        let novel = values.into_iter().zip(codes).filter_map(|(value, code)| seen.insert(code?).then_some(Some(value)));
        let values: Vec<_> = std::iter::once(workspace.base.get(spec.key).cloned()).chain(novel).collect();
        if values.len() > 1 {
            chosen.push((spec, Dimension { key: spec.key.into(), values }));
        }
    }
    if chosen.is_empty() {
        let further = if numerics { "" } else { ", or add --numerics for the options that can change results" };
        return Err(Error::input(format!("no option changes this kernel's code; name axes with --vary{further}")));
    }
    Ok(chosen.into_iter().map(|(_, dimension)| dimension).collect())
}

/// Debugging aids and shortcuts for the compiler change the code too, but would only dilute the search.
fn may_speed_up(spec: &Spec) -> bool {
    let is_for_speed = matches!(spec.group, Group::Math | Group::Registers | Group::Optimisation | Group::Memory);
    let diluting = ["fast_compile", "split_compile", "dont_merge_blocks", "return_at_end", "max_threads"];
    is_for_speed && !diluting.contains(&spec.key.trim_start_matches("ptxas."))
}

fn clash(spec: &Spec, other: &Spec) -> bool {
    spec.conflicts.contains(&other.key) || spec.key.strip_prefix("ptxas.") == Some(other.key)
}
