//! Choosing rows by words such as `TM=8`, `regs<128`, `pareto` and `!wrong`.

use std::cmp::Ordering::Equal;

use crate::engine::sweep::{Row, Sweep};
use crate::report::sweep::Column;
use crate::support::diagnostic::Result;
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

pub fn check(filter: &Filter, sweep: &Sweep) -> Result<()> {
    let mut names = Vec::from_iter(sweep.axes.iter().map(|axis| axis.key.short()));
    names.extend(FIGURES.iter().filter_map(|(spellings, _)| spellings.split(' ').next()));
    filter.check(
        &names,
        |comparison| axis_of(comparison, sweep).is_some() || figure_of(comparison).is_some(),
        |word| sweep.variants.iter().any(|row| holds(word, sweep, row)),
    )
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
    if let Some(axis) = axis_of(&comparison, sweep) {
        let value = Column::Axis(axis).cell(sweep, row).to_lowercase();
        return Some(match (value.parse(), comparison.wanted.parse()) {
            (Ok(value), Ok(wanted)) => comparison.holds(value, wanted),
            _ => (value == comparison.wanted) == comparison.orders.contains(&Equal),
        });
    }
    let (column, wanted) = figure_of(&comparison)?;
    Some(column.number(row).is_some_and(|figure| comparison.holds(figure, wanted)))
}

fn axis_of(comparison: &Comparison, sweep: &Sweep) -> Option<usize> {
    let ending = format!(".{}", comparison.name);
    sweep.axes.iter().position(|axis| format!(".{}", axis.key.as_str().to_lowercase()).ends_with(&ending))
}

/// The column that is compared, and the number that it is compared with.
fn figure_of(comparison: &Comparison) -> Option<(Column, f64)> {
    let &(_, column) = FIGURES.iter().find(|(names, _)| comparison.is_about(names))?;
    Some((column, comparison.quantity(column == Column::Occupancy)?))
}
