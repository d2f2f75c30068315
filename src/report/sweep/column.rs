//! The columns of a sweep's table, which every format and the TUI share.

use std::cmp::Ordering;

use crate::engine::Figures;
use crate::engine::sweep::{Row, Sweep, SweepAxis, labels};
use crate::report::table::{Align, figure};
use crate::report::{kernels, timing};
use crate::support::text;

const WIDEST_VALUE: usize = 40;
/// The headings of all axes together may be this wide.
const WIDEST_AXES: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Column {
    /// `base`, `best`, `tie` or `pareto`.
    Role,
    Axis(usize),
    Registers,
    Spills,
    Occupancy,
    Shared,
    Instructions,
    /// The estimate by which a sweep without times is ranked.
    Cost,
    Time,
    /// The change against the base, or the status of a variant that does not work.
    Result,
    Error,
    /// All that differs from the base, in place of axes that are too many for a column each.
    Settings,
}

impl Column {
    /// The columns that say something. An axis has one only if it differs from the base, and the error only if
    /// results differ.
    pub fn all(sweep: &Sweep) -> Vec<Self> {
        let axes: Vec<_> = (0..sweep.axes.len()).filter(|&axis| leaves_the_base(sweep, axis)).map(Self::Axis).collect();
        let is_crowded = axes.iter().map(|axis| axis.heading(sweep).len() + 2).sum::<usize>() > WIDEST_AXES;
        let mut outputs = sweep.variants.iter().flat_map(|row| &row.outcome.outputs);

        let mut columns = vec![Self::Role];
        if !is_crowded {
            columns.extend(axes);
        }
        columns.extend([Self::Registers, Self::Spills, Self::Occupancy, Self::Shared, Self::Instructions]);
        if sweep.variants.iter().any(|row| row.estimated_cost.is_some()) {
            columns.push(Self::Cost);
        }
        if sweep.timing.is_some() {
            columns.extend([Self::Time, Self::Result]);
        } else if sweep.variants.iter().any(|row| !row.outcome.is_ok()) {
            columns.push(Self::Result);
        }
        if outputs.any(|output| output.abs.error != Some(0.0)) {
            columns.push(Self::Error);
        }
        if is_crowded {
            columns.push(Self::Settings);
        }
        columns
    }

    pub fn heading(self, sweep: &Sweep) -> &str {
        match self {
            Self::Role => "",
            Self::Axis(axis) => labels(&sweep.axes)[axis],
            Self::Registers => "regs",
            Self::Spills => "spill",
            Self::Occupancy => "occ",
            Self::Shared => "shared",
            Self::Instructions => "instr",
            Self::Cost => "cost",
            Self::Time => "time",
            Self::Result if sweep.timing.is_some() => "vs base",
            Self::Result => "status",
            Self::Error => "error",
            Self::Settings => "differs by",
        }
    }

    pub fn align(self) -> Align {
        if matches!(self, Self::Role | Self::Result | Self::Settings) { Align::Left } else { Align::Right }
    }

    /// The text is raw: the caller makes it printable.
    pub fn cell(self, sweep: &Sweep, row: &Row) -> String {
        match self {
            Self::Role => Role::of(sweep, row).word().into(),
            Self::Axis(axis) => {
                text::clip(&sweep.axes[axis].word(sweep.value(row, axis).as_ref()), WIDEST_VALUE).into()
            }
            Self::Occupancy => figure(row.kernel.as_ref().map(kernels::occupancy_cell)),
            Self::Cost => figure(row.estimated_cost.map(|cost| format!("{cost:.2}"))),
            Self::Time => figure(row.time().map(timing::duration)),
            Self::Result if sweep.timing.is_none() => row.outcome.status.to_string(),
            Self::Result if row.ranked && (row.is_base() || row.outcome.ratio.is_none()) => String::new(),
            Self::Result => timing::versus_base(&row.outcome),
            Self::Error => timing::error(&row.outcome).unwrap_or_default(),
            Self::Settings => row.settings.differing_from(&sweep.base).to_string(),
            _ => figure(self.number(row)),
        }
    }

    /// The figure behind the cell.
    pub fn number(self, row: &Row) -> Option<f64> {
        let kernel = row.kernel.as_ref();
        match self {
            Self::Role | Self::Axis(_) | Self::Settings => None,
            Self::Registers => kernel.map(|kernel| kernel.registers.into()),
            Self::Spills => kernel.and_then(Figures::spill_bytes).map(f64::from),
            Self::Occupancy => kernel?.occupancy,
            Self::Shared => kernel.map(|kernel| kernel.shared_bytes.into()),
            Self::Instructions => kernel.map(|kernel| kernel.instructions.into()),
            Self::Cost => row.estimated_cost,
            Self::Time => row.time(),
            Self::Result => Some(row.outcome.ratio?.median),
            Self::Error => row.outcome.worst_output()?.rel.error,
        }
    }

    /// Orders two rows, rising or falling, with what is unknown last either way. `Role` and `Result` go from best to worst.
    pub fn compare(self, sweep: &Sweep, falling: bool, a: &Row, b: &Row) -> Ordering {
        let turn = |order: Ordering| if falling { order.reverse() } else { order };
        let is_best = |row: &Row| sweep.best.as_deref() == Some(row.name());
        match (self, self.number(a), self.number(b)) {
            (Self::Role | Self::Result, ..) => turn(is_best(b).cmp(&is_best(a)).then_with(|| a.standing(b))),
            (Self::Axis(axis), ..) => turn(sweep.value(a, axis).cmp(&sweep.value(b, axis))),
            (Self::Settings, ..) => turn(a.settings.keys().count().cmp(&b.settings.keys().count())),
            (_, Some(a), Some(b)) => turn(a.total_cmp(&b)),
            (_, a, b) => a.is_none().cmp(&b.is_none()),
        }
    }
}

pub fn has_spills(row: &Row) -> bool {
    Column::Spills.number(row).is_some_and(|bytes| bytes > 0.0)
}

/// Whether an axis has a value other than the base's.
fn leaves_the_base(sweep: &Sweep, axis: usize) -> bool {
    let SweepAxis { key, values } = &sweep.axes[axis];
    let of_base = sweep.base.value(key);
    values.iter().any(|value| value.is_some() && *value != of_base)
}

/// What a row stands out as. The more it does, the later it comes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    None,
    Pareto,
    Tie,
    Base,
    Best,
}

impl Role {
    pub(super) fn of(sweep: &Sweep, row: &Row) -> Self {
        if row.is_base() {
            Self::Base
        } else if sweep.best.as_deref() == Some(row.name()) {
            Self::Best
        } else if row.tied {
            Self::Tie
        } else if row.pareto && sweep.timing.is_none() {
            Self::Pareto
        } else {
            Self::None
        }
    }

    pub(super) fn word(self) -> &'static str {
        match self {
            Self::None => "",
            Self::Pareto => "pareto",
            Self::Tie => "tie",
            Self::Base => "base",
            Self::Best => "best",
        }
    }
}
