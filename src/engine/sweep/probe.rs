//! What a sweep does when its base does not compile: it probes a few combinations, to see whether any does.
//!
//! A base may lack what only the axes give, such as a macro or the choice of a kernel, and then the sweep goes on.
//! But a plain mistake in the file should not be found out thousands of times.

use super::scope::Scope;
use super::space::Point;
use crate::asm::log;
use crate::engine::{Compiled, Workspace};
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

/// Fails with `base_error` if all combinations are bound to fail as the base did.
pub fn refuse_common_fault(workspace: &Workspace, scope: &Scope, base_error: Error, cancel: &Cancel) -> Result<()> {
    if is_worth_every_try(&base_error, scope) {
        return Ok(());
    }
    let is_other = |fault: Option<Error>| fault.is_none_or(|error| error.first() != base_error.first());
    if any_probe(workspace, scope, is_other, cancel) {
        return cancel.check();
    }
    Err(base_error)
}

/// Before a wait in a queue, it is reason enough to fail with `base_error` that no probe compiles either.
pub fn refuse_unless_one_compiles(
    workspace: &Workspace,
    scope: &Scope,
    base_error: Error,
    cancel: &Cancel,
) -> Result<()> {
    if base_error.first().is_some_and(log::is_assertion) || any_probe(workspace, scope, |fault| fault.is_none(), cancel)
    {
        return cancel.check();
    }
    Err(base_error)
}

fn any_probe(
    workspace: &Workspace,
    scope: &Scope,
    passes: impl Fn(Option<Error>) -> bool + Sync,
    cancel: &Cancel,
) -> bool {
    let try_one =
        |point: &Point| passes(fault_of(&workspace.compile_one_of_many(&scope.space.settings(point), cancel)));
    probes(scope).chunks(pool::limit()).any(|batch| pool::map(batch, try_one).contains(&true))
}

fn probes(scope: &Scope) -> Vec<Point> {
    let mut random = fastrand::Rng::with_seed(scope.seed);
    let drawn = (0..PROBES).filter_map(|_| scope.space.draw(&mut random));
    scope.space.walk().take(1).chain(drawn).collect()
}

/// A compile error is worth a row for each combination where they are few, or where the source has an assertion that
/// only a few of them may pass.
fn is_worth_every_try(error: &Error, scope: &Scope) -> bool {
    let is_small = scope.combinations.is_some_and(|count| count <= PROBES);
    error.cause == Cause::Failed && (is_small || error.first().is_some_and(log::is_assertion))
}
