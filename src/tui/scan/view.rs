//! Draws the list of kernels. Only the rows in view cost anything.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::Line as TextLine;

use super::action::{Action, BORROWED, FIRST_HINTS, LAST_HINTS, SCOPES, SHOW_LOG};
use super::kernels::{Kernels, Line};
use super::state::{Sheet, State};
use crate::support::diagnostic::Diagnostic;
use crate::support::text;
use crate::tui::action::{self, Scope};
use crate::tui::app::layout;
use crate::tui::panes::footer;
use crate::tui::theme::Role;
use crate::tui::widgets::canvas::{Canvas, inside, spread};
use crate::tui::widgets::field;
use crate::tui::widgets::list::Viewport;
use crate::tui::widgets::page::{self, PageLine};

pub struct Areas {
    header: Rect,
    pub headings: Rect,
    pub rows: Rect,
    /// The selected row is told in full here.
    detail: Rect,
    status: Rect,
    hints: Rect,
}

impl Areas {
    pub fn of(screen: Rect) -> Self {
        let [header, headings, rows, detail, status, hints] =
            Layout::vertical([Length(1), Length(1), Fill(1), Length(4), Length(1), Length(1)]).areas(screen);
        Self { header, headings, rows, detail, status, hints }
    }
}

/// Gives that of the sheet while one is open, and otherwise that of the rows.
pub fn viewport<K: Kernels>(state: &State<K>) -> Viewport {
    match &state.sheet {
        Some(sheet) => Viewport::new(sheet_lines(state, sheet).len(), inside(layout::sheet(state.size)).height),
        None => rows_viewport(state),
    }
}

fn rows_viewport<K: Kernels>(state: &State<K>) -> Viewport {
    Viewport::new(state.lines.len(), Areas::of(state.size).rows.height)
}

pub fn view<K: Kernels>(state: &State<K>, frame: &mut Frame) {
    // The terminal may have been resized since the state last heard of it.
    if frame.area() != state.size {
        return;
    }
    let areas = Areas::of(state.size);
    let canvas = &mut Canvas::new(frame.buffer_mut(), &state.config.theme);
    canvas.tint(state.size, Role::Text);
    let [left, right] = state.kernels.header(canvas.theme, areas.header.width);
    canvas.render(spread(left, right, areas.header.width).style(canvas.theme.style(Role::Header)), areas.header);
    draw_rows(state, canvas, &areas);
    draw_detail(state, canvas, areas.detail);
    draw_status(state, canvas, areas.status);
    match &state.typing {
        Some(input) => field::draw(canvas, areas.hints, &format!(" Filter, as in {}: ", K::FILTER_EXAMPLE), input),
        None => draw_hints(state, canvas, areas.hints),
    }
    if let Some(sheet) = &state.sheet {
        let area = canvas.window(layout::sheet(state.size), if sheet.is_help { "Keys" } else { "Log" });
        for (line, row) in sheet_lines(state, sheet).iter().skip(sheet.top).zip(area.rows()) {
            canvas.render(line.styled(canvas.theme), row);
        }
    }
    if let Some(caret) = canvas.caret {
        frame.set_cursor_position(caret);
    }
}

fn draw_rows<K: Kernels>(state: &State<K>, canvas: &mut Canvas, areas: &Areas) {
    let table = state.table();
    for column in &table.columns {
        let sort = state.sort.filter(|sort| sort.column == column.key);
        column.draw_sortable_heading(
            canvas,
            areas.headings,
            sort.map(|sort| K::falls(sort.column) != sort.is_reversed),
        );
    }
    for (y, place) in state.cursor.visible(rows_viewport(state)).enumerate() {
        match state.lines[place] {
            Line::Failure(index) => {
                let complaint = &state.kernels.complaints()[index];
                canvas.put_line(areas.rows, 0, y, footer::diagnostic_spans(canvas.theme, complaint));
            }
            Line::Kernel(index) => {
                for column in &table.columns {
                    column.draw(canvas, areas.rows, y, &state.kernels.cell(column, index));
                }
            }
        }
        if place == state.cursor.row {
            canvas.pen(areas.rows, y).tint(Role::Selected);
        }
    }
    if state.lines.is_empty() && state.kernels.count() > 0 {
        canvas.notice(areas.rows, "no kernel passes the filter");
    }
}

fn draw_detail<K: Kernels>(state: &State<K>, canvas: &mut Canvas, area: Rect) {
    canvas.pen(area, 0).put(&"─".repeat(area.width.into()), Role::Border);
    let lines = match state.lines.get(state.cursor.row) {
        Some(Line::Failure(index)) => page::diagnostic(&state.kernels.complaints()[*index], area.width),
        Some(Line::Kernel(row)) => state.kernels.detail(*row, area.width),
        None => vec![],
    };
    for (y, line) in (1..).zip(lines) {
        canvas.put_line(area, 0, y, line.styled(canvas.theme));
    }
}

fn draw_status<K: Kernels>(state: &State<K>, canvas: &mut Canvas, area: Rect) {
    let (theme, notes) = (canvas.theme, state.kernels.notes());
    let shown = match &state.notice {
        Some(notice) => Some(notice.clone()),
        None if state.filter.text().is_empty() => notes.iter().min_by_key(|note| note.severity).cloned(),
        None => {
            let passing = state.lines.len() - state.kernels.complaints().len();
            Some(Diagnostic::note(format!("{passing} of {} pass `{}`", state.kernels.count(), state.filter.text())))
        }
    };
    let left = shown.map_or(vec![], |shown| footer::diagnostic_spans(theme, &shown));
    let mut right = Vec::new();
    if !notes.is_empty()
        && let Some(key) = state.config.keymap.key(&SCOPES, SHOW_LOG)
    {
        right.push(theme.span(Role::Dim, format!(" {} in {key} Log ", text::count(notes.len(), "note"))));
    }
    canvas.render(spread(left, right, area.width), area);
}

fn draw_hints<K: Kernels>(state: &State<K>, canvas: &mut Canvas, area: Rect) {
    let mut line = TextLine::default();
    let own = K::BORROWED.iter().map(|&(action, word, _)| (action, word));
    for (action, word) in FIRST_HINTS.into_iter().chain(own).chain(LAST_HINTS) {
        if let Some(key) = state.config.keymap.key(&SCOPES, action) {
            line.extend(footer::hint(canvas.theme, &key.to_string(), word));
        }
    }
    canvas.render(line, area);
}

fn sheet_lines<K: Kernels>(state: &State<K>, sheet: &Sheet) -> Vec<PageLine> {
    let width = inside(layout::sheet(state.size)).width;
    if !sheet.is_help {
        let all = [state.kernels.complaints(), state.kernels.notes()].concat();
        if all.is_empty() {
            return vec![PageLine::new(Role::Dim, " No diagnostics.")];
        }
        return all.iter().flat_map(|diagnostic| page::diagnostic(diagnostic, width)).collect();
    }
    let mut lines = page::paragraph((Role::Text, " "), Role::Text, K::LEGEND, width);
    lines.push(PageLine::default());
    for scope in SCOPES {
        for binding in state.config.keymap.bindings.iter().filter(|binding| binding.scope == scope) {
            let own = K::BORROWED.iter().map(|&(action, _, help)| (action, help));
            if binding.action == action::Action::Scan(Action::Filter) {
                lines.extend(page::key_help(binding, &format!("Filter, as in {}", K::FILTER_EXAMPLE), width));
            } else if scope != Scope::Global {
                lines.extend(page::key_help(binding, binding.help, width));
            } else if let Some((_, help)) = own.chain(BORROWED).find(|(action, _)| *action == binding.action) {
                lines.extend(page::key_help(binding, help, width));
            }
        }
    }
    lines
}
