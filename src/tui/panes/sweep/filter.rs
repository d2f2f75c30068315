//! Choosing rows by words such as `TM=8`, `regs<128`, `pareto` and `!wrong`.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use crate::engine::sweep::{Row, Sweep};
use crate::report::sweep::Column;

const OPERATORS: [(&str, &[Ordering]); 7] = [
    ("<=", &[Less, Equal]),
    (">=", &[Greater, Equal]),
    ("!=", &[Less, Greater]),
    ("==", &[Equal]),
    ("<", &[Less]),
    (">", &[Greater]),
    ("=", &[Equal]),
];
const FIGURES: [(&str, Column); 7] = [
    ("regs registers", Column::Registers),
    ("spills", Column::Spills),
    ("occupancy", Column::Occupancy),
    ("shared", Column::Shared),
    ("instructions", Column::Instructions),
    ("time", Column::Time),
    ("error", Column::Error),
];

#[derive(Default)]
pub struct Filter {
    typed: String,
    words: Vec<String>,
}

impl Filter {
    pub fn new(typed: &str) -> Self {
        // `regs < 128` is one word.
        let mut words: Vec<String> = Vec::new();
        for word in typed.to_lowercase().split_whitespace() {
            let is_operator = word.starts_with(['<', '>', '=']) || word.starts_with("!=");
            match words.last_mut().filter(|last| is_operator || last.ends_with(['<', '>', '='])) {
                Some(last) => last.push_str(word),
                None => words.push(word.into()),
            }
        }
        Self { typed: typed.trim().into(), words }
    }

    pub fn text(&self) -> &str {
        &self.typed
    }

    pub fn passes(&self, sweep: &Sweep, row: &Row) -> bool {
        self.words.iter().all(|word| match word.strip_prefix('!') {
            Some(word) => !holds(word, sweep, row),
            None => holds(word, sweep, row),
        })
    }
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
    let ((name, wanted), orders) =
        OPERATORS.iter().find_map(|(sign, orders)| Some((word.split_once(sign)?, orders)))?;
    let is_named =
        |&axis: &usize| format!(".{}", sweep.axes[axis].key.as_str().to_lowercase()).ends_with(&format!(".{name}"));
    let order = match (0..sweep.axes.len()).find(is_named) {
        Some(axis) => {
            let value = Column::Axis(axis).cell(sweep, row).to_lowercase();
            match (value.parse::<f64>(), wanted.parse()) {
                (Ok(value), Ok(wanted)) => value.partial_cmp(&wanted),
                _ => return Some((value == wanted) == orders.contains(&Equal)),
            }
        }
        None => {
            let is_meant = |names: &str| name.len() >= 3 && names.split(' ').any(|full| full.starts_with(name));
            let &(_, column) = FIGURES.iter().find(|(names, _)| is_meant(names))?;
            let wanted = quantity(wanted, column)?;
            column.number(row).and_then(|figure| figure.partial_cmp(&wanted))
        }
    };
    Some(order.is_some_and(|order| orders.contains(&order)))
}

/// Reads a figure in the unit of [`Column::number`].
fn quantity(typed: &str, column: Column) -> Option<f64> {
    let units = [("us", 1.0), ("µs", 1.0), ("ms", 1e3), ("s", 1e6), ("%", 1.0), ("k", 1024.0), ("", 1.0)];
    let number =
        units.iter().find_map(|(unit, factor)| Some(typed.strip_suffix(unit)?.parse::<f64>().ok()? * factor))?;
    Some(if column == Column::Occupancy && number > 1.0 { number / 100.0 } else { number })
}
