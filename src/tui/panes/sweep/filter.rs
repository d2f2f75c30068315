//! Choosing rows by words such as `TM=8`, `regs<128`, `pareto` and `!wrong`.

use std::cmp::Ordering::Equal;

use crate::engine::sweep::{Row, Sweep};
use crate::report::sweep::Column;
use crate::support::filter::{Comparison, Filter};

const FIGURES: [(&str, Column); 8] = [
    ("regs registers", Column::Registers),
    ("spills", Column::Spills),
    ("occupancy", Column::Occupancy),
    ("shared", Column::Shared),
    ("instructions", Column::Instructions),
    ("cost", Column::Cost),
    ("time", Column::Time),
    ("error", Column::Error),
];

pub fn passes(filter: &Filter, sweep: &Sweep, row: &Row) -> bool {
    filter.passes(|word| Some(holds(word, sweep, row)))
}

fn holds(word: &str, sweep: &Sweep, row: &Row) -> bool {
    if let Some(is_met) = comparison(word, sweep, row) {
        return is_met;
    }
    let cells = [Column::Role, Column::Result].map(|column| column.cell(sweep, row)).join(" ");
    let pareto = if row.pareto { "pareto" } else { "" };
    format!("{} {cells} {} {pareto}", row.name(), row.outcome.status).to_lowercase().contains(word)
}

/// Gives `None` if `word` compares no column.
fn comparison(word: &str, sweep: &Sweep, row: &Row) -> Option<bool> {
    let comparison = Comparison::of(word)?;
    let is_named = |&axis: &usize| {
        format!(".{}", sweep.axes[axis].key.as_str().to_lowercase()).ends_with(&format!(".{}", comparison.name))
    };
    if let Some(axis) = (0..sweep.axes.len()).find(is_named) {
        let value = Column::Axis(axis).cell(sweep, row).to_lowercase();
        return Some(match (value.parse(), comparison.wanted.parse()) {
            (Ok(value), Ok(wanted)) => comparison.holds(value, wanted),
            _ => (value == comparison.wanted) == comparison.orders.contains(&Equal),
        });
    }
    let &(_, column) = FIGURES.iter().find(|(names, _)| comparison.is_about(names))?;
    let wanted = comparison.quantity(column == Column::Occupancy)?;
    Some(column.number(row).is_some_and(|figure| comparison.holds(figure, wanted)))
}
