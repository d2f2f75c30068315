//! The table of variants, side by side.

use ratatui::Frame;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::{pane, rows, selection, span};
use crate::asm::Kernel;
use crate::bench::Outcome;
use crate::bench::stats::Verdict;
use crate::engine::BlockOrigin;
use crate::report::table::figure;
use crate::support::text;
use crate::tui::action::Action;
use crate::tui::layout::{Areas, inside};
use crate::tui::state::{Pane, State};
use crate::tui::theme::Role;
use crate::tui::variants::is_saved;

type Cell = (Role, String);

/// Each heading, whether its cells are figures, and its rank: where room is short, the highest go first.
const COLUMNS: [(&str, bool, u8); 12] = [
    ("name", false, 0),
    ("differs by", false, 4),
    ("regs", true, 0),
    ("spill", true, 3),
    ("stack", true, 8),
    ("shared", true, 7),
    ("instr", true, 6),
    ("occ", true, 5),
    ("code", false, 9),
    ("time", true, 2),
    ("vs base", false, 1),
    ("", false, 10),
];
const DIFFERENCES: usize = 1;
const BAR_WIDTH: usize = 16;

pub fn draw(state: &State, frame: &mut Frame, areas: &Areas) {
    let theme = &state.config.theme;
    let unsaved = (!state.kept.is_empty())
        .then(|| span(theme, Role::Dim, format!(" * unsaved: {} saves ", state.key(Action::Save))));
    let mode =
        state.gpu.timings.as_ref().map(|timings| span(theme, Role::Dim, format!(" {} ", timings.comparison.mode)));
    let block = pane(state, Pane::Variants).title(span(theme, Role::Title, " Variants "));
    frame.render_widget(
        block.title_bottom(Line::from_iter(unsaved.into_iter().chain(mode)).right_aligned()),
        areas.variants,
    );

    let (area, body) = (inside(areas.variants), areas.table_rows());
    let visible = state.table.top..state.variants.rows.len().min(state.table.top + usize::from(body.height));
    let table: Vec<_> = visible.clone().map(|row| cells(state, row)).collect();
    let room = usize::from(area.width).saturating_sub(3);
    let gap = if room > 90 { "  " } else { " " };
    let widths = widths(&table, room, gap.len());
    let line = |lead: Span<'static>, cells: &[Cell]| {
        let padded = cells.iter().zip(COLUMNS).zip(&widths).filter(|(_, width)| **width > 0).map(
            |(((role, cell), column), &width)| {
                let cell = text::printable(cell);
                let cell = text::clip(&cell, width - gap.len());
                let padding = " ".repeat(width - gap.len() - cell.width());
                span(
                    theme,
                    *role,
                    if column.1 { format!("{gap}{padding}{cell}") } else { format!("{gap}{cell}{padding}") },
                )
            },
        );
        Line::from_iter(std::iter::once(lead).chain(padded))
    };
    let headings = line(Span::raw("  "), &COLUMNS.map(|(heading, ..)| (Role::Dim, heading.to_owned())));
    let lines = visible.zip(&table).map(|(row, cells)| {
        let is_a = row == state.variants.a && !state.against_previous;
        let side = if is_a {
            (Role::SideA, " A")
        } else if row == state.variants.b {
            (Role::SideB, " B")
        } else {
            (Role::Text, "  ")
        };
        line(span(theme, side.0, side.1), cells)
    });
    let at = 1 + state.variants.b.saturating_sub(state.table.top);
    rows(frame, area, std::iter::once(headings).chain(lines), Some((at, selection(state, Pane::Variants))));
}

/// Each column's width with the space before it, or 0 if it is left out.
fn widths(table: &[Vec<Cell>], room: usize, gap: usize) -> Vec<usize> {
    let natural = |column: usize| {
        let widest = table.iter().map(|row| text::printable(&row[column].1).width()).max().unwrap_or(0);
        if widest == 0 && column != DIFFERENCES { 0 } else { gap + widest.max(COLUMNS[column].0.len()) }
    };
    let mut order: Vec<_> = (0..COLUMNS.len()).collect();
    order.sort_by_key(|&column| COLUMNS[column].2);
    let (mut widths, mut left) = (vec![0; COLUMNS.len()], room);
    for &column in &order {
        let wanted = natural(column).min(if column <= DIFFERENCES { (room / 4).max(11) } else { usize::MAX });
        widths[column] = if wanted <= left { wanted } else { 0 };
        left -= widths[column];
    }
    for column in [0, DIFFERENCES].into_iter().filter(|&column| widths[column] > 0).collect::<Vec<_>>() {
        let more = (natural(column) - widths[column]).min(left);
        (widths[column], left) = (widths[column] + more, left - more);
    }
    widths
}

fn cells(state: &State, row: usize) -> Vec<Cell> {
    let (status, edited) = (state.status(row), &state.variants.rows[row]);
    let differences = state.differences(row);
    let name = format!("{}{}", edited.variant.name, if is_saved(edited, &state.saved) { "" } else { "*" });
    let mut cells = vec![(Role::Text, name), (Role::Note, differences)];
    let found = status.good.and_then(|good| Some((&good.compiled, state.kernel(good)?)));
    if let Some((compiled, kernel)) = found {
        let base = state.status(0).current().and_then(|good| state.kernel(good));
        let against_base = |of: fn(&Kernel) -> Option<u32>| match base.and_then(of).zip(of(kernel)) {
            Some((base, own)) if own != base => (Role::Changed, own.to_string()),
            _ => (Role::Text, figure(of(kernel))),
        };
        let spills =
            (if kernel.spill_bytes() > Some(0) { Role::Bad } else { Role::Text }, figure(kernel.spill_bytes()));
        let guess = if state.workspace.block(compiled, kernel).origin == BlockOrigin::Guess { "?" } else { "" };
        let occupancy =
            figure(state.workspace.occupancy(compiled, kernel).map(|o| format!("{:.0}%{guess}", o.fraction() * 100.0)));
        let same = (0..row).find(|&other| {
            state
                .status(other)
                .current()
                .and_then(|good| state.kernel(good))
                .is_some_and(|k| k.code_hash == kernel.code_hash)
        });
        cells.extend([against_base(|k| Some(k.registers)), spills, against_base(|k| k.stack_bytes)]);
        cells.extend([
            against_base(|k| Some(k.shared_bytes)),
            against_base(|k| Some(k.instructions)),
            (Role::Text, occupancy),
        ]);
        cells.push((
            Role::Dim,
            same.map(|other| format!("= {}", state.variants.rows[other].variant.name)).unwrap_or_default(),
        ));
    } else {
        cells.push(match (status.error, status.settled) {
            (Some(_), _) => (Role::Bad, "error".into()),
            (None, true) => (Role::Dim, "absent".into()),
            (None, false) => (Role::Dim, "…".into()),
        });
        cells.resize(COLUMNS.len() - 3, (Role::Text, String::new()));
    }
    cells.extend(timing(state, row));
    if status.is_old() {
        cells[2..].iter_mut().for_each(|cell| cell.0 = Role::Dim);
        cells[2] = (Role::Warning, format!("old {}", cells[2].1));
    }
    cells
}

/// The time, the verdict and a bar.
fn timing(state: &State, row: usize) -> [Cell; 3] {
    let blank = || (Role::Dim, String::new());
    let Some(outcome) = state.outcome(row) else {
        let why = match &state.gpu.device {
            _ if state.gpu.running.as_ref().is_some_and(|running| !running.is_sweep) => "…".into(),
            Some(Err(_)) if row == state.table.top => "no GPU".into(),
            Some(Ok(_)) if row == state.variants.b => format!("press {}", state.key(Action::Bench)),
            _ => String::new(),
        };
        return [(Role::Dim, why), blank(), blank()];
    };
    let Some(time) = outcome.time_us else { return [(Role::Bad, outcome.status.to_string()), blank(), blank()] };
    let times = (0..state.variants.rows.len()).filter_map(|row| Some(state.outcome(row)?.time_us?.median));
    let cells = (time.median / times.fold(time.median, f64::max) * BAR_WIDTH as f64).round().max(1.0) as usize;
    let verdict = if row == 0 || state.outcome(0).is_none() { blank() } else { verdict(outcome) };
    [(Role::Text, crate::report::timing::duration(time.median)), verdict, (Role::Bar, "▇".repeat(cells))]
}

fn verdict(outcome: &Outcome) -> Cell {
    let role = match outcome.verdict {
        Some(Verdict::Faster) => Role::Good,
        Some(Verdict::Slower) => Role::Bad,
        _ => Role::Dim,
    };
    (role, crate::report::timing::versus_base(outcome))
}
