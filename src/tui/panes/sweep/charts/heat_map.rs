//! The best result for each pair of values of two axes.

use std::collections::HashMap;

use unicode_width::UnicodeWidthStr;

use super::{Panel, WIDEST_VALUE};
use crate::engine::sweep::{Sweep, SweepAxis, labels};
use crate::report::sweep::{Scale, format_measure, measure_name};
use crate::support::text;
use crate::tui::theme::Role;

/// These go from the best to the worst.
const SHADES: [(&str, Role); 5] =
    [("█", Role::Good), ("▓", Role::Good), ("▒", Role::Bar), ("░", Role::Bar), ("·", Role::Dim)];
/// The title and the values of the axis across come above the cells.
const TOP: usize = 2;

/// How one axis is divided into cells.
struct Division {
    /// Where there are more values than room, a cell stands for so many, and shows the best of them.
    values_per_cell: usize,
    cell_size: usize,
}

impl Division {
    fn new(values: usize, room: usize, smallest: usize, largest: usize) -> Self {
        let room = room.max(1);
        let values_per_cell = (values * smallest).div_ceil(room);
        let cells = values.div_ceil(values_per_cell);
        Self { values_per_cell, cell_size: (room / cells).clamp(smallest, largest) }
    }

    fn offset_of(&self, value: usize) -> usize {
        value / self.values_per_cell * self.cell_size
    }
}

pub fn draw(sweep: &Sweep, turns: usize, panel: &mut Panel) -> Option<()> {
    panel.title("Heat map", &[]);
    let pair = pair_of_axes(sweep, turns)?;
    let [down, across] = pair.map(|axis| labels(&sweep.axes)[axis]);
    let solid = if sweep.timing.is_some() { "best" } else { "fewest" };
    let legend = format!("lowest {}, solid is {solid}", measure_name(sweep));
    panel.title(&format!("{down} ↓  {across} →"), &[(Role::Dim, &legend)]);
    let measures = sweep.by_pair(pair);
    let scale = Scale::over(measures.values().copied(), true)?;

    let [down, across] = pair.map(|axis| words(&sweep.axes[axis]));
    let left = widest(&down) + 1;
    let rows = Division::new(down.len(), panel.height().checked_sub(TOP)?, 1, 4);
    let columns = Division::new(across.len(), panel.width().checked_sub(left)?, 2, 18);
    // An odd number of lines has a middle one for the figure.
    let middle = (rows.cell_size - 1) / 2;
    let shade_width = columns.cell_size - 1;

    for (index, value) in down.iter().enumerate().step_by(rows.values_per_cell) {
        panel.write_before(left - 1, left - 1, TOP + rows.offset_of(index) + middle, Role::Dim, value);
    }
    let cells_per_label = (widest(&across) + 1).div_ceil(columns.cell_size);
    for (index, value) in across.iter().enumerate().step_by(columns.values_per_cell * cells_per_label) {
        let value = text::clip(value, columns.cell_size * cells_per_label - 1);
        let indent = shade_width.saturating_sub(value.width()) / 2;
        panel.write(left + columns.offset_of(index) + indent, 1, Role::Dim, &value);
    }

    let mut cells = HashMap::new();
    for ([row, column], measure) in measures {
        let best = cells.entry((left + columns.offset_of(column), TOP + rows.offset_of(row))).or_insert(measure);
        *best = measure.min(*best);
    }
    for ((x, y), measure) in cells {
        let (shade, role) = SHADES[(scale.share(measure).sqrt() * (SHADES.len() - 1) as f64).round() as usize];
        for line in y..=y + 2 * middle {
            panel.write(x, line, role, &shade.repeat(shade_width));
        }
        let figure = format!(" {} ", format_measure(sweep, measure));
        if figure.width() < shade_width {
            panel.write(x + (shade_width - figure.width()).div_ceil(2), y + middle, Role::Text, &figure);
        }
    }
    Some(())
}

/// The turns go through all pairs, starting with the two axes that matter most.
fn pair_of_axes(sweep: &Sweep, turns: usize) -> Option<[usize; 2]> {
    let axes = sweep.axes_by_weight();
    let mut pairs = Vec::new();
    for (index, &second) in axes.iter().enumerate() {
        pairs.extend(axes[..index].iter().map(|&first| [first, second]));
    }
    Some(pairs[turns.checked_rem(pairs.len())?])
}

fn words(axis: &SweepAxis) -> Vec<String> {
    axis.values.iter().map(|value| axis.word(value.as_ref())).collect()
}

fn widest(values: &[String]) -> usize {
    values.iter().map(|value| value.width()).max().unwrap_or(0).min(WIDEST_VALUE)
}
