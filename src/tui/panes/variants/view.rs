//! Draws the table of variants.

use std::collections::BTreeMap;
use std::ops::Range;

use ratatui::text::Line;

use super::update::viewport;
use crate::asm::Kernel;
use crate::bench::stats::Verdict;
use crate::report::kernels;
use crate::report::table::figure;
use crate::report::timing;
use crate::tui::action::Action;
use crate::tui::app::layout::Areas;
use crate::tui::app::{Built, Measurement, Pane, State};
use crate::tui::theme::Role;
use crate::tui::widgets::canvas::{Canvas, inside};
use crate::tui::widgets::chart;
use crate::tui::widgets::table::{Align, Cell, Column, Table};

/// The mark of side A or B stands in the gutter.
const GUTTER: usize = 2;
/// From this width on, two spaces part the columns.
const ROOMY: usize = 91;
const BAR_WIDTH: usize = 16;

/// The columns, in the order of reading.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Field {
    Name,
    Differences,
    Registers,
    Spills,
    Stack,
    Shared,
    Instructions,
    Occupancy,
    SameCode,
    Time,
    VersusBase,
    Bar,
}

/// Where room is short, the columns are given up from the end of this list.
const BY_IMPORTANCE: [(Field, &str, Align); 12] = [
    (Field::Name, "name", Align::Left),
    (Field::Registers, "regs", Align::Right),
    (Field::VersusBase, "vs base", Align::Left),
    (Field::Time, "time", Align::Right),
    (Field::Spills, "spill", Align::Right),
    (Field::Differences, "differs by", Align::Left),
    (Field::Occupancy, "occ", Align::Right),
    (Field::Instructions, "instr", Align::Right),
    (Field::Shared, "shared", Align::Right),
    (Field::Stack, "stack", Align::Right),
    (Field::SameCode, "code", Align::Left),
    (Field::Bar, "", Align::Left),
];

type Cells = BTreeMap<Field, Cell>;

pub fn draw(state: &State, canvas: &mut Canvas, areas: &Areas) {
    draw_border(state, canvas, areas);
    let area = inside(areas.variants);
    let visible = visible_rows(state, areas);
    let rows: Vec<_> = visible.clone().map(|row| cells(state, row, row == visible.start)).collect();
    let table = fit(&rows, area.width.into());
    for column in &table.columns {
        column.draw_heading(canvas, area, Role::Dim);
    }
    for (y, (row, cells)) in (1..).zip(visible.zip(&rows)) {
        if row == state.variants.a && !state.is_against_previous_save() {
            canvas.pen(area, y).put(" A", Role::SideA);
        } else if row == state.variants.b {
            canvas.pen(area, y).put(" B", Role::SideB);
        }
        for column in &table.columns {
            if let Some(cell) = cells.get(&column.key) {
                column.draw(canvas, area, y, cell);
            }
        }
        if row == state.variants.b {
            canvas.pen(area, y).tint(state.selection_in(Pane::Variants));
        }
    }
}

pub fn visible_rows(state: &State, areas: &Areas) -> Range<usize> {
    state.table.cursor.visible(viewport(state, areas))
}

fn draw_border(state: &State, canvas: &mut Canvas, areas: &Areas) {
    let theme = canvas.theme;
    let mut notes = Line::default().right_aligned();
    if !state.table.kept.is_empty() {
        notes.push_span(theme.span(Role::Dim, format!(" * unsaved: {} saves ", state.key(Action::Save))));
    }
    if let Some(timings) = &state.timing.timings {
        notes.push_span(theme.span(Role::Dim, format!(" {} ", timings.comparison.mode)));
    }
    let border = canvas.border(state.has_focus(Pane::Variants));
    canvas.render(border.title(theme.span(Role::Title, " Variants ")).title_bottom(notes), areas.variants);
}

/// The two columns of text start with a quarter of the room, and get what the figures leave.
fn fit(rows: &[Cells], width: usize) -> Table<Field> {
    let room = width.saturating_sub(GUTTER + 1);
    let gap = if room >= ROOMY { 2 } else { 1 };
    let mut table = Table::new(room, gap);
    let mut shortened = Vec::new();
    for (field, heading, align) in BY_IMPORTANCE {
        let widest = rows.iter().filter_map(|cells| cells.get(&field)).map(Cell::width).max().unwrap_or(0);
        let mut column = Column::new(field, heading, align, widest);
        if matches!(field, Field::Name | Field::Differences) {
            shortened.push((field, column.width));
            column.width = column.width.min((room / 4).max(11) - gap);
        } else if widest == 0 {
            continue;
        }
        table.add_if_room(column);
    }
    for (field, whole_width) in shortened {
        table.widen(field, whole_width);
    }
    table.place_in_key_order(GUTTER + gap);
    table
}

fn cells(state: &State, row: usize, is_first_in_view: bool) -> Cells {
    let status = state.status(row);
    let mut cells = Cells::new();
    if let Some(built) = status.last_built
        && let Some(kernel) = state.kernel_of(built)
    {
        cells.extend(figures(state, row, built, kernel));
    } else {
        let why_none = match (status.error, status.is_settled) {
            (Some(_), _) => Cell::new(Role::Bad, "error"),
            (None, true) => Cell::new(Role::Dim, "absent"),
            (None, false) => Cell::new(Role::Dim, "…"),
        };
        cells.insert(Field::Registers, why_none);
    }
    cells.extend(times(state, row, is_first_in_view));
    if status.is_old() {
        for (&field, cell) in &mut cells {
            cell.role = Role::Dim;
            if field == Field::Registers {
                *cell = Cell::new(Role::Warning, format!("old {}", cell.text));
            }
        }
    }
    if status.is_preview
        && status.error.is_none()
        && let Some(cell) = cells.get_mut(&Field::Registers)
    {
        *cell = Cell::new(Role::Warning, format!("preview {}", cell.text));
    }
    let edited = &state.variants.rows[row];
    let star = if edited.is_saved_in(&state.saved) { "" } else { "*" };
    cells.insert(Field::Name, Cell::new(Role::Text, format!("{}{star}", edited.variant.name)));
    cells.insert(Field::Differences, Cell::new(Role::Note, state.variants.differences(row)));
    cells
}

fn figures(state: &State, row: usize, built: &Built, kernel: &Kernel) -> Cells {
    let base = state.current_kernel(0).map(|(_, kernel)| kernel);
    let against_base = |read: fn(&Kernel) -> Option<u32>| {
        let differs = matches!((base.and_then(read), read(kernel)), (Some(base), Some(own)) if own != base);
        Cell::new(if differs { Role::Changed } else { Role::Text }, figure(read(kernel)))
    };
    let spill_role = if kernel.spill_bytes() > Some(0) { Role::Bad } else { Role::Text };
    let mut cells = Cells::from([
        (Field::Registers, against_base(|kernel| Some(kernel.registers))),
        (Field::Spills, Cell::new(spill_role, figure(kernel.spill_bytes()))),
        (Field::Stack, against_base(|kernel| kernel.stack_bytes)),
        (Field::Shared, against_base(|kernel| Some(kernel.shared_bytes))),
        (Field::Instructions, against_base(|kernel| Some(kernel.instructions))),
        (Field::Occupancy, Cell::new(Role::Text, figure(occupancy(state, row, built, kernel)))),
    ]);
    let has_same_code =
        |&other: &usize| state.current_kernel(other).is_some_and(|(_, k)| k.code_hash == kernel.code_hash);
    if let Some(other) = (0..row).find(has_same_code) {
        cells.insert(Field::SameCode, Cell::new(Role::Dim, format!("= {}", state.variants.rows[other].variant.name)));
    }
    cells
}

fn occupancy(state: &State, row: usize, built: &Built, kernel: &Kernel) -> Option<String> {
    let compiled = state.as_shown(row, built)?;
    Some(kernels::occupancy_cell(&state.workspace.figures(&compiled, kernel)))
}

/// Gives the time, the verdict and a bar, or why there are none.
fn times(state: &State, row: usize, is_first_in_view: bool) -> Cells {
    let Some(result) = state.timing.result_of(row) else {
        let why_none = match &state.gpu.device {
            _ if state.gpu.is_running(Measurement::Benchmark) => "…".into(),
            Some(Err(_)) if is_first_in_view => "no GPU".into(),
            Some(Ok(_)) if row == state.variants.b => format!("press {}", state.key(Action::Bench)),
            _ => String::new(),
        };
        return Cells::from([(Field::Time, Cell::new(Role::Dim, why_none))]);
    };
    let Some(time) = result.time_us else {
        return Cells::from([(Field::Time, Cell::new(Role::Bad, result.status.to_string()))]);
    };
    let medians = (0..state.variants.rows.len()).filter_map(|row| Some(state.timing.result_of(row)?.time_us?.median));
    let slowest = medians.fold(time.median, f64::max);
    let mut cells = Cells::from([
        (Field::Time, Cell::new(Role::Text, timing::duration(time.median))),
        (Field::Bar, Cell::new(Role::Bar, chart::thick_bar(time.median / slowest, BAR_WIDTH))),
    ]);
    if row > 0 && state.timing.result_of(0).is_some() {
        let role = match result.verdict {
            Some(Verdict::Faster) => Role::Good,
            Some(Verdict::Slower) => Role::Bad,
            _ => Role::Dim,
        };
        cells.insert(Field::VersusBase, Cell::new(role, timing::versus_base(result)));
    }
    cells
}
