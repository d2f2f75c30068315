//! The last benchmark in one line, for the status line.

use super::table;
use crate::report::timing;
use crate::tui::app::State;

/// Gives the selected variant's time and the check of its output, and says which variant has won.
pub fn summary_of_selected(state: &State) -> Option<String> {
    let row = state.variants.b;
    let result = state.timing.result_of(row)?;
    let mut parts = vec![timing::duration(result.time_us?.median)];
    if row > 0 && state.timing.result_of(0).is_some() {
        parts.push(timing::versus_base(result));
    }
    if let Some(error) = timing::error(result) {
        let kind = if table::relative_error(result).is_some() { "worst relative error " } else { "" };
        parts.push(format!("output checked: {kind}{error}"));
    }
    let own = format!("{}: {}", state.variants.selected().name, parts.join(" · "));
    Some(match winner(state) {
        Some(winner) if row == 0 => format!("{winner} · {own}"),
        Some(winner) => format!("{own} · {winner}"),
        None => own,
    })
}

/// There is none without a contest, or once the base or the winner is no longer what was timed.
fn winner(state: &State) -> Option<String> {
    let comparison = &state.timing.timings.as_ref()?.comparison;
    if comparison.outcomes.len() < 2 {
        return None;
    }
    let best = comparison.best.as_ref()?;
    state.timing.result_of(0)?.time_us?;
    let is_best = |row: &usize| state.timing.result_of(*row).is_some_and(|result| result.name == *best);
    let row = (0..state.variants.rows.len()).find(is_best)?;
    let (name, result) = (&state.variants.rows[row].variant.name, state.timing.result_of(row)?);
    let mut line = if row == 0 {
        "no variant is clearly faster than base".into()
    } else if row == state.variants.b {
        "it wins".into()
    } else {
        format!("{name} wins: {}, {}", timing::duration(result.time_us?.median), timing::versus_base(result))
    };
    if let Some(doubt) = timing::doubt(result) {
        line += &format!(" ({doubt})");
    }
    let untimed = comparison.outcomes.iter().filter(|result| !result.is_ok()).count();
    if untimed > 0 {
        line += &format!("; {untimed} did not work");
    }
    Some(line)
}
