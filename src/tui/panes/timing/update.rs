//! Starting a benchmark, and matching its results to the variants as they change.

use super::state::{LaunchQuery, Match, TimedVariant, Timings};
use super::summary_of_selected;
use crate::bench::Mode;
use crate::support::diagnostic::{Error, Result};
use crate::tui::action::Action;
use crate::tui::app::{GpuWork, Measurement, Operation, State};

pub fn start(state: &mut State) {
    if !prepare_to_launch(state) {
        return;
    }
    let variants = state.variants.rows.iter().map(|row| row.variant.clone()).collect();
    let work = GpuWork::Benchmark { variants, launched: state.variants_to_launch() };
    state.start_measurement(state.workspace.clone(), work);
}

/// Says whether anything can be launched now. If not, it drafts the launch that is lacking, or tells the user why.
pub fn prepare_to_launch(state: &mut State) -> bool {
    if state.workspace.project.launch.is_none() {
        match state.current_as_shown(0) {
            Some(base) => state.request(Operation::Draft(state.workspace_for(0), base.into())),
            None => state.complain(&Error::input("a launch can be drafted once the base has compiled")),
        }
        return false;
    }
    let Some(error) = obstacle(state) else { return true };
    state.complain(&error);
    false
}

fn obstacle(state: &State) -> Option<Error> {
    if let Some(mismatch) = launch_mismatch(state, 0) {
        return Some(Error::input(mismatch));
    }
    match &state.gpu.device {
        Some(Err(no_gpu)) => Some(no_gpu.clone()),
        _ if state.is_snapshot_stale => state.project_error.clone(),
        _ => None,
    }
}

/// Says so if the launch is not meant for the kernel that the variant in `row` shows.
pub fn launch_mismatch(state: &State, row: usize) -> Option<String> {
    let compiled = state.current_as_shown(row)?;
    let kernel = compiled.kernel().ok()?;
    if compiled.launch.is_none() || state.workspace.is_launched(&compiled, kernel) {
        return None;
    }
    let (name, key) = (kernel.short_name(), state.key(Action::EditProject));
    Some(format!("the project's launch is for another kernel than {name}; {key} edits it"))
}

pub fn switch_mode(state: &mut State) {
    state.timing.mode = match state.timing.mode {
        Mode::Cold => Mode::Hot,
        Mode::Hot => Mode::Graph,
        Mode::Graph => Mode::Cold,
    };
    state.say(format!("the next benchmark is with {}", state.timing.mode));
}

pub fn take_timings(state: &mut State, timings: Result<Timings>) {
    match timings {
        Ok(timings) => {
            state.notice = timings.comparison.diagnostics.first().cloned();
            state.timing.timings = Some(timings);
            settle(state);
            // The result goes before the compiler's warnings, which were there all along, but not before its own.
            let has_remarks = state.timing.result_of(state.variants.b).is_some_and(|own| !own.diagnostics.is_empty());
            if state.notice.is_none()
                && !has_remarks
                && let Some(summary) = summary_of_selected(state)
            {
                state.say(summary);
            }
        }
        Err(error) if error.is_cancelled() => state.say("stopped"),
        Err(error) => state.complain(&error),
    }
}

/// Launches are planned while a benchmark runs too, so that its results show as soon as they arrive.
fn needs_plans(state: &State) -> bool {
    state.timing.timings.is_some() || state.gpu.is_running(Measurement::Benchmark)
}

pub fn unplanned_launches(state: &State) -> Vec<LaunchQuery> {
    if !needs_plans(state) {
        return vec![];
    }
    let queries = (0..state.variants.rows.len()).filter_map(|row| launch_query(state, row));
    queries.filter(|query| state.timing.plan_of(query).is_none()).collect()
}

fn launch_query(state: &State, row: usize) -> Option<LaunchQuery> {
    let built = state.status(row).current()?;
    let launch_keys = state.variants.rows[row].variant.launch.clone();
    Some(LaunchQuery { serial: built.serial, launch_keys, compiled: state.as_shown(row, built)? })
}

pub fn settle(state: &mut State) {
    if !needs_plans(state) {
        return;
    }
    let queries: Vec<_> = (0..state.variants.rows.len()).map(|row| launch_query(state, row)).collect();
    state.timing.plans.retain(|(planned, _)| queries.iter().flatten().any(|query| query == planned));
    state.timing.matches =
        queries.iter().enumerate().map(|(row, query)| match_of(state, row, query.as_ref())).collect();
}

fn match_of(state: &State, row: usize, query: Option<&LaunchQuery>) -> Match {
    let Some(timings) = &state.timing.timings else { return Match::Untimed };
    let candidate = match (query, state.status(row).error) {
        (Some(query), _) => match state.timing.plan_of(query) {
            Some(key) => key.clone(),
            None => return Match::Unknown,
        },
        (None, Some(compile_error)) => Err(compile_error.clone()),
        (None, None) => return Match::Untimed,
    };
    let timed_variant = TimedVariant::new(&state.variants.rows[row].variant, candidate);
    timings.timed_variants.iter().position(|timed| *timed == timed_variant).map_or(Match::Untimed, Match::Result)
}

/// Says whether the tab shows a result that is of no variant as it is now.
pub fn has_old_results(state: &State) -> bool {
    let (Some(timings), matches) = (&state.timing.timings, &state.timing.matches) else { return false };
    // Two variants that are alike both match the first of their results.
    let is_current = |timed_variant: &TimedVariant| {
        matches
            .iter()
            .any(|found| matches!(*found, Match::Result(index) if timings.timed_variants[index] == *timed_variant))
    };
    !matches.contains(&Match::Unknown) && !timings.timed_variants.iter().all(is_current)
}
