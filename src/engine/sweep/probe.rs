//! What a sweep does when its base does not compile: it probes a few combinations, to see whether any does.
//!
//! A base may lack what only the axes give, such as a macro or the choice of a kernel, and then the sweep goes on.
//! But a plain mistake in the file should not be found out thousands of times.

use super::Dimension;
use super::scope::Scope;
use super::space::Point;
use crate::asm::log;
use crate::engine::{Compiled, Workspace};
use crate::options::Settings;
use crate::support::diagnostic::{Cause, Error, Result};
use crate::support::pool;
use crate::support::process::Cancel;

/// This many combinations are drawn at random, beside the first.
const PROBES: usize = 12;

/// Why a compile gave no one kernel to judge, if it did not.
pub fn fault_of(compiled: &Result<Compiled>) -> Option<Error> {
    match compiled {
        Ok(compiled) => compiled.kernel().err(),
        Err(error) => Some(error.clone()),
    }
}

/// The workspace to compile the combinations in, or `base_error` if they are all bound to fail as the base did.
pub fn workspace_for_variants(
    workspace: &Workspace,
    scope: &Scope,
    base_error: Error,
    cancel: &Cancel,
) -> Result<Workspace> {
    let mut all_fail_alike = true;
    for batch in probes(scope).chunks(pool::limit()) {
        for probed in pool::map(batch, |point| probe(workspace, scope, point, cancel)) {
            match probed {
                Ok(completed) => return Ok(completed),
                Err(error) => all_fail_alike &= error.first() == base_error.first(),
            }
        }
    }
    cancel.check()?;
    if all_fail_alike && !is_worth_every_try(&base_error, scope) {
        return Err(base_error);
    }
    Ok(workspace.clone())
}

fn probes(scope: &Scope) -> Vec<Point> {
    let mut random = fastrand::Rng::with_seed(scope.seed);
    let drawn = (0..PROBES).filter_map(|_| scope.space.draw(&mut random));
    scope.space.walk().take(1).chain(drawn).collect()
}

/// Compiles one combination over a base that is completed by it. The base chooses the front end for all variants,
/// and a base that NVRTC refuses would send them all to nvcc.
fn probe(workspace: &Workspace, scope: &Scope, point: &Point, cancel: &Cancel) -> Result<Workspace> {
    let own = scope.space.settings(point);
    // Every variant replaces these, so in the base they change none of them.
    let always_set: Settings = own.filtered(|key, _| scope.space.dimension(key).is_some_and(Dimension::is_always_set));
    let completed = Workspace { base: always_set.over(&workspace.base), ..workspace.clone() };
    completed.compile(&own, cancel)?.kernel()?;
    Ok(completed)
}

/// A compile error is worth a row for each combination where they are few, or where the source has an assertion that
/// only a few of them may pass.
fn is_worth_every_try(error: &Error, scope: &Scope) -> bool {
    let is_small = scope.combinations.is_some_and(|count| count <= PROBES);
    error.cause == Cause::Failed && (is_small || error.first().is_some_and(log::is_assertion))
}
