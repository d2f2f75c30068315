//! The lines of the log. Only the cursor is kept; the text follows from the builds.

use crate::support::diagnostic::Diagnostic;
use crate::tui::app::State;
use crate::tui::app::layout::Areas;
use crate::tui::panes::code::SourcePlace;
use crate::tui::theme::Role;
use crate::tui::widgets::list::Cursor;
use crate::tui::widgets::page::{self, PageLine, heading, paragraph};

#[derive(Default)]
pub struct LogPane {
    pub(super) cursor: Cursor,
    /// These are the warnings of the last check for macros that change nothing.
    pub idle_macros: Option<(MacroCheck, Vec<Diagnostic>)>,
}

/// One kernel of one build, whose macros are to be checked. That takes compiles, so the figures do not wait for it.
#[derive(Clone, Debug, PartialEq)]
pub struct MacroCheck {
    build: u64,
    symbol: String,
}

/// Gives the check that holds for the screen, if the selected variant has macros.
fn macro_check(state: &State) -> Option<MacroCheck> {
    let (built, kernel) = state.current_kernel(state.variants.b)?;
    built.compiled.settings.defines().next()?;
    Some(MacroCheck { build: built.serial, symbol: kernel.symbol.clone() })
}

/// Gives that check, unless it has been made.
pub fn wanted_macro_check(state: &State) -> Option<MacroCheck> {
    let check = macro_check(state)?;
    let is_made = state.log.idle_macros.as_ref().is_some_and(|(made, _)| *made == check);
    if is_made { None } else { Some(check) }
}

pub struct LogLine {
    pub text: PageLine,
    /// A line of a diagnostic points at its place.
    pub place: Option<SourcePlace>,
}

/// Gives what there is to say about the selected variant, the gravest first.
pub fn diagnostics(state: &State) -> Vec<Diagnostic> {
    let (a, b) = (state.variants.a, state.variants.b);
    let compile_error = state.status(b).error.or(state.status(a).error);
    let sass_error = state.comparisons.shown.as_ref().and_then(|shown| shown.comparison.sass_error());
    let mut all = Vec::new();
    for error in [state.project_error.as_ref(), compile_error, sass_error].into_iter().flatten() {
        all.extend(error.diagnostics.clone());
    }
    match (state.current_as_shown(a), state.current_as_shown(b)) {
        (Some(a), Some(b)) => all.extend(b.diagnostics_against(&a)),
        (None, Some(b)) => all.extend(b.diagnostics()),
        (_, None) => {}
    }
    if let Some((made, warnings)) = &state.log.idle_macros
        && macro_check(state).as_ref() == Some(made)
    {
        all.extend(warnings.clone());
    }
    if let Some(result) = state.timing.result_of(b) {
        all.extend(result.diagnostics.clone());
    }
    all.sort_by_key(|diagnostic| diagnostic.severity);
    all
}

pub fn lines(state: &State, width: u16) -> Vec<LogLine> {
    let mut lines = Vec::new();
    for diagnostic in diagnostics(state) {
        let own = page::diagnostic(&diagnostic, width);
        lines.extend(own.into_iter().map(|text| LogLine { text, place: SourcePlace::of(&diagnostic) }));
    }

    let status = state.status(state.variants.b);
    let mut rest = Vec::new();
    if lines.is_empty() {
        let text = if status.is_settled { "No diagnostics." } else { "Compiling…" };
        rest.extend(paragraph((Role::Dim, " "), Role::Dim, text, width));
    }
    if let Some(built) = status.last_built
        && !built.compiled.build.commands.is_empty()
    {
        rest.extend(heading(if status.is_old() { "Commands of the last good build" } else { "Commands" }));
        for command in &built.compiled.build.commands {
            rest.extend(paragraph((Role::Accent, " $ "), Role::Text, &command.line(), width));
        }
    }
    lines.extend(rest.into_iter().map(|text| LogLine { text, place: None }));
    lines
}

pub fn place_under_cursor(state: &State) -> Option<SourcePlace> {
    lines(state, Areas::of(state).tab_content().width).into_iter().nth(state.log.cursor.row)?.place
}
