//! The kernels of a recorded program: their columns, and sorting and filtering by those.

use std::cmp::Ordering;

use super::table::{Align, Table, figure};
use super::timing::duration;
use crate::asm::names;
use crate::record::{Index, RankedKernel};
use crate::support::diagnostic::Result;
use crate::support::filter::{Comparison, Filter};
use crate::support::text::count;

const WIDEST_NAME: usize = 60;

/// What the cells leave unsaid.
pub const LEGEND: &str = "GPU time is that of all a kernel's launches, and share its part of all kernels' time. \
    Replay says how a replay's output compares with the program's, and tunable whether variants are built from \
    source or from PTX. - is unknown.";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Column {
    Kernel,
    Launches,
    Time,
    Share,
    Replay,
    Tunable,
    Project,
}

impl Column {
    pub const ALL: [Self; 7] =
        [Self::Kernel, Self::Launches, Self::Time, Self::Share, Self::Replay, Self::Tunable, Self::Project];
    const FIGURES: [(Self, &str); 3] = [(Self::Launches, "launches"), (Self::Time, "time"), (Self::Share, "share")];

    pub fn heading(self) -> &'static str {
        match self {
            Self::Kernel => "kernel",
            Self::Launches => "launches",
            Self::Time => "GPU time",
            Self::Share => "share",
            Self::Replay => "replay",
            Self::Tunable => "tunable",
            Self::Project => "project",
        }
    }

    pub fn align(self) -> Align {
        if self.is_figure() { Align::Right } else { Align::Left }
    }

    pub fn is_figure(self) -> bool {
        Self::FIGURES.iter().any(|(column, _)| *column == self)
    }

    fn number(self, index: &Index, kernel: &RankedKernel) -> Option<f64> {
        match self {
            Self::Launches => Some(kernel.launches as f64),
            Self::Time => kernel.total_us,
            Self::Share => index.share(kernel),
            Self::Kernel | Self::Replay | Self::Tunable | Self::Project => None,
        }
    }

    /// It is raw text, which each format makes safe.
    pub fn cell(self, index: &Index, kernel: &RankedKernel) -> String {
        match self {
            Self::Kernel => names::without_signature(&kernel.name).into(),
            Self::Launches => kernel.launches.to_string(),
            Self::Time => figure(kernel.total_us.map(duration)),
            Self::Share => figure(index.share(kernel).map(|share| format!("{:.1}%", 100.0 * share))),
            Self::Replay => figure(kernel.replay),
            Self::Tunable => figure(kernel.tunable),
            Self::Project => figure(kernel.project.as_ref().map(|name| name.display())),
        }
    }

    /// The largest figure comes first. What is unknown comes last, either way round.
    pub fn order(self, index: &Index, a: &RankedKernel, b: &RankedKernel, is_reversed: bool) -> Ordering {
        // A share is in the order of its time, which takes no sum.
        let column = if self == Self::Share { Self::Time } else { self };
        let order = match (column.number(index, a), column.number(index, b)) {
            (Some(a), Some(b)) => b.total_cmp(&a),
            (a, b) if self.is_figure() => return a.is_none().cmp(&b.is_none()),
            _ => self.cell(index, a).cmp(&self.cell(index, b)),
        };
        if is_reversed { order.reverse() } else { order }
    }

    /// The column and the figure that a word such as `share>5%` compares.
    fn compared_by(comparison: &Comparison) -> Option<(Self, f64)> {
        let (column, _) = Self::FIGURES.into_iter().find(|(_, name)| comparison.is_about(name))?;
        let wanted = comparison.quantity(false)?;
        Some((column, if column == Self::Share { wanted / 100.0 } else { wanted }))
    }
}

/// The kernels in the index's order.
pub fn table(index: &Index) -> Table {
    let mut table = Table::with_columns(Column::ALL.map(|column| (column.heading(), column.align())));
    for kernel in &index.kernels {
        let mut cells = Column::ALL.map(|column| column.cell(index, kernel));
        cells[0] = names::abbreviated(&cells[0], WIDEST_NAME);
        table.push(cells);
    }
    table
}

pub(super) fn recorded_count(index: &Index) -> usize {
    index.kernels.iter().filter(|kernel| kernel.project.is_some()).count()
}

/// `12 kernels, 3 recorded`.
pub fn headline(index: &Index) -> String {
    format!("{}, {} recorded", count(index.kernels.len(), "kernel"), recorded_count(index))
}

/// A word that compares no figure is looked for in the kernel's name, its replay and what is tunable.
pub fn passes(filter: &Filter, index: &Index, kernel: &RankedKernel) -> bool {
    filter.passes(|word| {
        if let Some(comparison) = Comparison::of(word)
            && let Some((column, wanted)) = Column::compared_by(&comparison)
        {
            return Some(comparison.holds(column.number(index, kernel)?, wanted));
        }
        let cells = [Column::Kernel, Column::Replay, Column::Tunable].map(|column| column.cell(index, kernel));
        Some(cells.join(" ").to_lowercase().contains(word) || kernel.symbol.eq_ignore_ascii_case(word))
    })
}

pub fn check_filter(filter: &Filter, index: &Index) -> Result<()> {
    let is_in_a_name = |word: &str| index.kernels.iter().any(|kernel| kernel.name.to_lowercase().contains(word));
    let figures = Column::FIGURES.map(|(_, name)| name);
    filter.check(&figures, |comparison| Column::compared_by(comparison).is_some(), is_in_a_name)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::{Replay, Tunable};

    #[test]
    fn what_is_unknown_is_shown_so_and_a_name_stays_text() {
        let recorded = RankedKernel {
            name: "void gemm<64>(float*)".into(),
            launches: 12,
            total_us: Some(1500.0),
            project: Some("gemm.warpdial.toml".into()),
            tunable: Some(Tunable::Source),
            replay: Some(Replay::Exact),
            ..RankedKernel::default()
        };
        let untimed = RankedKernel { name: "a\x1b[2J".into(), launches: 1, ..RankedKernel::default() };
        let expected = "kernel    launches  GPU time   share  replay  tunable  project\n\
                        gemm<64>        12   1.50 ms  100.0%  exact   source   gemm.warpdial.toml\n\
                        a␛[2J            1         -       -  -       -        -\n";
        assert_eq!(table(&Index { program: "app".into(), kernels: vec![recorded, untimed] }).text(), expected);
    }
}
