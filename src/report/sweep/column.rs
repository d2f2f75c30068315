//! The columns of a sweep's table, which every format and the TUI share.

use std::cmp::Ordering;

use crate::engine::sweep::{Figures, Row, Sweep, labels, word};
use crate::options::Settings;
use crate::report::table::figure;
use crate::report::timing;
use crate::support::text;

const WIDEST_VALUE: usize = 40;
/// For the headings of all axes together.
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
    Time,
    /// Against the base, or the status of one that does not work.
    Result,
    Error,
    /// All that differs from the base, in place of axes that are too many for a column each.
    Settings,
}

impl Column {
    /// Those that say something: only the settings that differ, and an error only where results do.
    pub fn all(sweep: &Sweep) -> Vec<Self> {
        let differs = |&axis: &usize| {
            let (key, values) = (&sweep.axes[axis].key, &sweep.axes[axis].values);
            values.iter().any(|value| value.is_some() && *value != sweep.base.value(key))
        };
        let mut axes: Vec<_> = (0..sweep.axes.len()).filter(differs).map(Self::Axis).collect();
        let is_crowded = axes.iter().map(|axis| axis.heading(sweep).len() + 2).sum::<usize>() > WIDEST_AXES;
        axes.retain(|_| !is_crowded);
        let mut outputs = sweep.variants.iter().flat_map(|row| &row.outcome.outputs);
        let further = [
            (Self::Time, sweep.timing.is_some()),
            (Self::Result, sweep.timing.is_some() || sweep.variants.iter().any(|row| !row.outcome.is_ok())),
            (Self::Error, outputs.any(|output| output.abs.error != Some(0.0))),
            (Self::Settings, is_crowded),
        ];
        std::iter::once(Self::Role)
            .chain(axes)
            .chain([Self::Registers, Self::Spills, Self::Occupancy, Self::Shared, Self::Instructions])
            .chain(further.into_iter().filter_map(|(column, is_shown)| is_shown.then_some(column)))
            .collect()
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
            Self::Time => "time",
            Self::Result if sweep.timing.is_some() => "vs base",
            Self::Result => "status",
            Self::Error => "error",
            Self::Settings => "differs by",
        }
    }

    pub fn is_right_aligned(self) -> bool {
        !matches!(self, Self::Role | Self::Result | Self::Settings)
    }

    /// Raw text.
    pub fn cell(self, sweep: &Sweep, row: &Row) -> String {
        match self {
            Self::Role => role(sweep, row).into(),
            Self::Axis(axis) => text::clip(&word(sweep.value(row, axis).as_ref()), WIDEST_VALUE).into(),
            Self::Occupancy => figure(self.number(row).map(|share| format!("{:.0}%", share * 100.0))),
            Self::Time => figure(row.time().map(timing::duration)),
            Self::Result if sweep.timing.is_none() => row.outcome.status.to_string(),
            Self::Result if row.ranked && (row.is_base() || row.outcome.ratio.is_none()) => String::new(),
            Self::Result => timing::versus_base(&row.outcome),
            Self::Error => timing::error(&row.outcome).unwrap_or_default(),
            Self::Settings => {
                let differing =
                    row.settings.iter().filter(|(key, value)| sweep.base.value(key).as_ref() != Some(value));
                differing.map(|(key, value)| (key.into(), value.clone())).collect::<Settings>().to_string()
            }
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
            Self::Time => row.time(),
            Self::Result => Some(row.outcome.ratio?.median),
            Self::Error => row.outcome.worst_output()?.rel.error,
        }
    }

    /// Rising or falling, with what is unknown last either way. `Role` and `Result` go from best to worst.
    pub fn compare(self, sweep: &Sweep, falling: bool, a: &Row, b: &Row) -> Ordering {
        let turn = |order: Ordering| if falling { order.reverse() } else { order };
        let is_best = |row: &Row| sweep.best.as_deref() == Some(row.name());
        match (self, self.number(a), self.number(b)) {
            (Self::Role | Self::Result, ..) => turn(is_best(b).cmp(&is_best(a)).then_with(|| a.standing(b))),
            (Self::Axis(axis), ..) => turn(sweep.value(a, axis).cmp(&sweep.value(b, axis))),
            (Self::Settings, ..) => turn(a.settings.iter().count().cmp(&b.settings.iter().count())),
            (_, Some(a), Some(b)) => turn(a.total_cmp(&b)),
            (_, a, b) => a.is_none().cmp(&b.is_none()),
        }
    }
}

fn role(sweep: &Sweep, row: &Row) -> &'static str {
    let best = sweep.best.as_deref();
    if row.is_base() {
        "base"
    } else if best == Some(row.name()) {
        "best"
    } else if row.tied {
        "tie"
    } else if row.pareto && sweep.timing.is_none() {
        "pareto"
    } else {
        ""
    }
}
