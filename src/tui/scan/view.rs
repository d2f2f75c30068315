//! Draws the list of kernels. Only the rows in view cost anything.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::Line as TextLine;

use super::action::{BORROWED, HINTS, SCOPES, SHOW_LOG};
use super::state::{Line, Sheet, State};
use crate::engine::scan::{Fate, Row};
use crate::report::diff::summary::explanation;
use crate::report::scan::{self as report, Column};
use crate::support::diagnostic::Diagnostic;
use crate::support::text;
use crate::tui::action::Scope;
use crate::tui::app::layout;
use crate::tui::panes::footer;
use crate::tui::theme::Role;
use crate::tui::widgets::canvas::{Canvas, inside, spread};
use crate::tui::widgets::field;
use crate::tui::widgets::list::Viewport;
use crate::tui::widgets::page::{self, PageLine};
use crate::tui::widgets::table::{self, Align, Cell, Table};

const GAP: usize = 2;
/// Under this width, the headings are short.
const WIDE: u16 = 150;

/// Where room is short, the columns are given up from the end of this list.
const BY_IMPORTANCE: [(Column, &str); 11] = [
    (Column::Kernel, "kernel"),
    (Column::Verdict, "verdict"),
    (Column::Registers, "regs"),
    (Column::Spills, "spill"),
    (Column::Occupancy, "occ"),
    (Column::Stack, "stack"),
    (Column::Shared, "shared"),
    (Column::Arch, "arch"),
    (Column::File, "file"),
    (Column::Instructions, "instr"),
    (Column::Module, "module"),
];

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
pub fn viewport(state: &State) -> Viewport {
    match &state.sheet {
        Some(sheet) => Viewport::new(sheet_lines(state, sheet).len(), inside(layout::sheet(state.size)).height),
        None => rows_viewport(state),
    }
}

fn rows_viewport(state: &State) -> Viewport {
    Viewport::new(state.lines.len(), Areas::of(state.size).rows.height)
}

/// The two columns of text start with a part of the room, and get what the figures leave.
pub fn table(state: &State) -> Table<Column> {
    let (wanted, room) = (Column::of(&state.scan), usize::from(state.size.width));
    let width_of = |column: Column| state.widths.get(&column).copied().unwrap_or(0);
    let mut by_importance = BY_IMPORTANCE;
    by_importance
        .sort_by_key(|&(column, _)| column != Column::Kernel && state.sort.is_none_or(|sort| sort.column != column));
    let mut table = Table::new(room, GAP);
    for (column, short_heading) in by_importance.into_iter().filter(|(column, _)| wanted.contains(column)) {
        let heading = if state.size.width < WIDE { short_heading } else { column.heading() };
        let (align, most) = match column {
            Column::Kernel => (Align::Left, room / 3),
            Column::File | Column::Module => (Align::Left, room / 6),
            _ if column.is_figure() => (Align::Right, room),
            _ => (Align::Left, room),
        };
        table.add_if_room(table::Column::new(column, heading, align, width_of(column).min(most)));
    }
    table.widen(Column::File, width_of(Column::File).min(room / 5));
    for column in [Column::Kernel, Column::File, Column::Module] {
        table.widen(column, width_of(column));
    }
    table.place_in_key_order(1);
    table
}

pub fn view(state: &State, frame: &mut Frame) {
    // The terminal may have been resized since the state last heard of it.
    if frame.area() != state.size {
        return;
    }
    let areas = Areas::of(state.size);
    let canvas = &mut Canvas::new(frame.buffer_mut(), &state.config.theme);
    canvas.tint(state.size, Role::Text);
    draw_header(state, canvas, areas.header);
    draw_rows(state, canvas, &areas);
    draw_detail(state, canvas, areas.detail);
    draw_status(state, canvas, areas.status);
    match &state.typing {
        Some(input) => field::draw(canvas, areas.hints, " Filter, as in gemm spills>0 regs>=128: ", input),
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

fn draw_header(state: &State, canvas: &mut Canvas, area: Rect) {
    let (theme, scan) = (canvas.theme, &state.scan);
    let mut left = vec![theme.span(Role::Title, format!(" {}", text::clip(&scan.label, usize::from(area.width) / 3)))];
    left.extend(scan.against.iter().map(|against| theme.span(Role::Accent, format!(" against {against}"))));
    if !scan.rows.is_empty() || state.progress.is_none() {
        left.push(theme.span(Role::Text, format!("  {}", state.headline)));
    }
    let right = match (&state.progress, state.is_old) {
        (Some(progress), true) => theme.span(Role::Warning, format!(" old: {progress} ")),
        (Some(progress), false) => theme.span(Role::Warning, format!(" {progress} ")),
        (None, true) => theme.span(Role::Warning, " old "),
        (None, false) => theme.span(Role::Text, ""),
    };
    canvas.render(spread(left, vec![right], area.width).style(theme.style(Role::Header)), area);
}

fn draw_rows(state: &State, canvas: &mut Canvas, areas: &Areas) {
    let table = table(state);
    for column in &table.columns {
        let sort = state.sort.filter(|sort| sort.column == column.key);
        column.draw_sortable_heading(canvas, areas.headings, sort.map(|sort| sort.column.falls() != sort.is_reversed));
    }
    for (y, place) in state.cursor.visible(rows_viewport(state)).enumerate() {
        match state.lines[place] {
            Line::Failure(index) => {
                let complaint = report::complaint(&state.scan, &state.scan.failures[index]);
                canvas.put_line(areas.rows, 0, y, footer::diagnostic_spans(canvas.theme, &complaint));
            }
            Line::Kernel(index) => {
                for column in &table.columns {
                    column.draw(canvas, areas.rows, y, &cell(state, column, &state.scan.rows[index]));
                }
            }
        }
        if place == state.cursor.row {
            canvas.pen(areas.rows, y).tint(Role::Selected);
        }
    }
    if state.lines.is_empty() && !state.scan.rows.is_empty() {
        canvas.notice(areas.rows, "no kernel passes the filter");
    }
}

fn cell(state: &State, column: &table::Column<Column>, row: &Row) -> Cell {
    let role = match (column.key, column.key.is_worse(row), row.fate()) {
        _ if state.is_old => Role::Dim,
        (Column::Verdict, _, Some(Fate::Added)) => Role::Added,
        (Column::Verdict, _, Some(Fate::Removed)) => Role::Removed,
        (Column::Verdict, _, Some(Fate::Changed | Fate::Unknown)) => Role::Changed,
        (Column::Verdict | Column::File | Column::Module | Column::Arch, ..) => Role::Dim,
        (_, Some(true), _) => Role::Bad,
        (_, Some(false), _) => Role::Good,
        (_, None, _) => Role::Text,
    };
    let text = column.key.cell(row);
    // The end of a path says the most.
    let excess = text.chars().count().saturating_sub(column.width);
    if matches!(column.key, Column::File | Column::Module) && excess > 0 {
        return Cell::new(role, format!("…{}", String::from_iter(text.chars().skip(excess + 1))));
    }
    Cell::new(role, text)
}

fn draw_detail(state: &State, canvas: &mut Canvas, area: Rect) {
    canvas.pen(area, 0).put(&"─".repeat(area.width.into()), Role::Border);
    let mut lines = Vec::new();
    if let Some(Line::Failure(index)) = state.lines.get(state.cursor.row) {
        lines = page::diagnostic(&report::complaint(&state.scan, &state.scan.failures[*index]), area.width);
    } else if let Some(row) = state.selected() {
        let verdict = row.diff().map_or(String::new(), |found| format!(": {}", explanation(&found.diff)));
        lines.push(PageLine::new(Role::Dim, format!(" {} for {}{verdict}", row.home.place(), row.home.arch)));
        lines.extend(page::paragraph((Role::Text, " "), Role::Text, &row.figures.name, area.width));
    }
    for (y, line) in (1..).zip(lines) {
        canvas.put_line(area, 0, y, line.styled(canvas.theme));
    }
}

fn draw_status(state: &State, canvas: &mut Canvas, area: Rect) {
    let (theme, notes) = (canvas.theme, &state.scan.diagnostics);
    let shown = match &state.notice {
        Some(notice) => Some(notice.clone()),
        None if state.filter.text().is_empty() => notes.iter().min_by_key(|note| note.severity).cloned(),
        None => {
            let passing = state.lines.len() - state.scan.failures.len();
            Some(Diagnostic::note(format!("{passing} of {} pass `{}`", state.scan.rows.len(), state.filter.text())))
        }
    };
    let left = shown.map_or(vec![], |shown| footer::diagnostic_spans(theme, &shown));
    let log_key = state.config.keymap.key(&SCOPES, SHOW_LOG).filter(|_| !notes.is_empty());
    let right =
        log_key.map(|key| theme.span(Role::Dim, format!(" {} in {key} Log ", text::count(notes.len(), "note"))));
    canvas.render(spread(left, Vec::from_iter(right), area.width), area);
}

fn draw_hints(state: &State, canvas: &mut Canvas, area: Rect) {
    let mut line = TextLine::default();
    for (action, word) in HINTS {
        if let Some(key) = state.config.keymap.key(&SCOPES, action) {
            line.extend(footer::hint(canvas.theme, &key.to_string(), word));
        }
    }
    canvas.render(line, area);
}

fn sheet_lines(state: &State, sheet: &Sheet) -> Vec<PageLine> {
    let width = inside(layout::sheet(state.size)).width;
    if !sheet.is_help {
        let all = report::diagnostics(&state.scan);
        if all.is_empty() {
            return vec![PageLine::new(Role::Dim, " No diagnostics.")];
        }
        return all.iter().flat_map(|diagnostic| page::diagnostic(diagnostic, width)).collect();
    }
    let mut lines = page::paragraph((Role::Text, " "), Role::Text, report::LEGEND, width);
    lines.push(PageLine::default());
    for scope in SCOPES {
        for binding in state.config.keymap.bindings.iter().filter(|binding| binding.scope == scope) {
            if scope != Scope::Global {
                lines.extend(page::key_help(binding, binding.help, width));
            } else if let Some((_, help)) = BORROWED.iter().find(|(action, _)| *action == binding.action) {
                lines.extend(page::key_help(binding, help, width));
            }
        }
    }
    lines
}
