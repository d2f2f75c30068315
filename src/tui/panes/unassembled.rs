//! The PTX tab of a variant whose PTX the assembler refused: the errors, and the PTX under them.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::Line;

use crate::support::diagnostic::Error;
use crate::support::text;
use crate::tui::app::layout::Areas;
use crate::tui::app::{Pane, State, Tab};
use crate::tui::theme::Role;
use crate::tui::widgets::Canvas;
use crate::tui::widgets::list::{Cursor, Move, Viewport};
use crate::tui::widgets::page::{self, PageLine};

#[derive(Default)]
pub struct UnassembledPane {
    cursor: Cursor,
}

/// Gives the selected variant's error and its PTX, if those take the place of the present tab.
fn content(state: &State) -> Option<(&Error, &str)> {
    let error = state.status(state.variants.b).error?;
    if state.tab == Tab::PTX { Some((error, error.ptx()?)) } else { None }
}

pub fn is_shown(state: &State) -> bool {
    content(state).is_some()
}

/// The errors take up to a third of `area`, and the log has all of them.
fn error_lines(error: &Error, area: Rect) -> Vec<PageLine> {
    let mut lines = Vec::new();
    for diagnostic in error.diagnostics.iter().filter(|diagnostic| diagnostic.is_error()) {
        let (role, sign) = page::sign(diagnostic.severity);
        lines.extend(page::paragraph((role, &format!(" {sign} ")), Role::Text, &diagnostic.to_string(), area.width));
    }
    lines.truncate(usize::from(area.height / 3));
    lines
}

pub fn draw(state: &State, canvas: &mut Canvas, area: Rect) {
    let Some((error, ptx)) = content(state) else { return };
    let (theme, errors) = (canvas.theme, error_lines(error, area));
    let [top, body] = Layout::vertical([Length(errors.len() as u16), Fill(1)]).areas(area);
    for (line, place) in errors.iter().zip(top.rows()) {
        canvas.render(line.styled(theme), place);
    }
    let lines: Vec<_> = ptx.lines().collect();
    let numbered = |row: usize| {
        let code = lines.get(row).unwrap_or(&"").replace('\t', "  ");
        Line::from(vec![
            theme.span(Role::Dim, format!("{:>5} ", row + 1)),
            theme.span(Role::Text, text::printable(&code)),
        ])
    };
    let selection = if state.focus == Pane::Tabs { Some(Role::Selected) } else { None };
    state.unassembled.cursor.draw(canvas, body, Viewport::new(lines.len(), body.height), selection, numbered);
}

pub fn step(state: &mut State, step: Move) {
    let Some((error, ptx)) = content(state) else { return };
    let area = Areas::of(state).tab_content();
    let viewport = Viewport::new(ptx.lines().count(), area.height - error_lines(error, area).len() as u16);
    state.unassembled.cursor.step(step, viewport);
}
