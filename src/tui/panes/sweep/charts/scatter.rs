//! Time, or without timings the spills, against registers, for the rows that pass the filter.

use super::{FIGURE_WIDTH, Panel};
use crate::engine::sweep::Row;
use crate::report::sweep::{Column, Scale, format_measure, has_spills};
use crate::tui::panes::sweep::SweepPane;
use crate::tui::theme::Role;
use crate::tui::widgets::chart::Plot;

const LEGEND: [(Role, &str); 4] =
    [(Role::Good, "★ best  "), (Role::SideA, "◆ base  "), (Role::SideB, "● cursor  "), (Role::Dim, "× spills")];

struct Point {
    registers: f64,
    measure: f64,
    role: Role,
    sign: &'static str,
}

pub fn draw(pane: &SweepPane, panel: &mut Panel) -> Option<()> {
    let sweep = &pane.sweep;
    let (measure, name) = if sweep.timing.is_some() { (Column::Time, "Time") } else { (Column::Spills, "Spills") };
    let legend = if sweep.timing.is_some() { &LEGEND[..] } else { &LEGEND[1..] };
    panel.title(&format!("{name} against registers"), legend);
    let points = points(pane, measure);
    let across = Scale::over(points.iter().map(|point| point.registers), false)?;
    let upward = Scale::over(points.iter().map(|point| point.measure), measure == Column::Time)?;
    let left = FIGURE_WIDTH + 2;
    let width = panel.width().checked_sub(left + 2)?.max(1);
    let height = panel.height().checked_sub(2)?.max(1);
    let plot = Plot { area: panel.area, left, width, top: 1, height };
    plot.draw_axes(panel.canvas, Role::Border);
    for y in (1..height - 1).step_by(3).chain([height]) {
        let share = (height - y) as f64 / (height - 1).max(1) as f64;
        let has_own_value = y == height || upward.high > upward.low;
        let label = if has_own_value { format_measure(sweep, upward.at(share)) } else { String::new() };
        plot.label_line(panel.canvas, y, &label, Role::Border);
    }
    for tick in across.ticks((width / 8).max(1)).into_iter().filter(|tick| tick.fract() == 0.0) {
        plot.label_column(panel.canvas, plot.column(across.share(tick)) - 1, &tick.to_string());
    }
    for Point { registers, measure, role, sign } in points {
        panel.write(plot.column(across.share(registers)), plot.line(upward.share(measure)), role, sign);
    }
    Some(())
}

/// A later point covers an earlier one in the same place.
fn points(pane: &SweepPane, measure: Column) -> Vec<Point> {
    let mut points = Vec::new();
    let mut add = |row: Option<&Row>, role, sign| {
        if let Some(row) = row
            && row.ranked
            && let (Some(registers), Some(measure)) = (Column::Registers.number(row), measure.number(row))
        {
            points.push(Point { registers, measure, role, sign });
        }
    };
    for row in pane.shown_rows().filter(|row| has_spills(row)) {
        add(Some(row), Role::Dim, "×");
    }
    for row in pane.shown_rows().filter(|row| !has_spills(row)) {
        add(Some(row), Role::Bar, "•");
    }
    add(pane.current(), Role::SideB, "●");
    add(pane.sweep.variants.first(), Role::SideA, "◆");
    add(pane.sweep.winner(), Role::Good, "★");
    points
}
