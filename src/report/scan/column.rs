//! The columns of a scan, which every format and the TUI share, and sorting and filtering by them.

use std::cmp::Ordering;

use crate::engine::Figures;
use crate::engine::scan::{Fate, Row, Scan};
use crate::report::kernels::occupancy_cell;
use crate::report::table::{Align, figure};
use crate::support::diagnostic::Result;
use crate::support::files;
use crate::support::filter::{Comparison, Filter};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Column {
    Verdict,
    #[value(alias = "regs")]
    Registers,
    #[value(alias = "spill")]
    Spills,
    Stack,
    Shared,
    Occupancy,
    Instructions,
    Arch,
    File,
    Module,
    #[value(alias = "name")]
    Kernel,
}

impl Column {
    const FIGURES: [Self; 6] =
        [Self::Registers, Self::Spills, Self::Stack, Self::Shared, Self::Occupancy, Self::Instructions];

    pub fn all() -> Vec<Self> {
        <Self as clap::ValueEnum>::value_variants().into()
    }

    /// Those that tell its rows apart. A kernel that was removed may lie in the other side's file.
    pub fn of(scan: &Scan) -> Vec<Self> {
        let is_elsewhere =
            |row: &Row| row.fate() != Some(Fate::Removed) && Some(&row.home.file) != scan.only_path.as_ref();
        let mut columns = Self::all();
        columns.retain(|column| match column {
            Self::Verdict => scan.against.is_some(),
            Self::Arch => scan.arch().is_none() && !scan.rows.is_empty(),
            Self::File => scan.rows.iter().any(is_elsewhere),
            Self::Module => scan.rows.iter().any(|row| !row.home.module.is_empty()),
            _ => true,
        });
        columns
    }

    pub fn heading(self) -> &'static str {
        match self {
            Self::Verdict => "verdict",
            Self::Registers => "registers",
            Self::Spills => "spills",
            Self::Stack => "stack",
            Self::Shared => "shared",
            Self::Occupancy => "occupancy",
            Self::Instructions => "instructions",
            Self::Arch => "arch",
            Self::File => "file",
            Self::Module => "module",
            Self::Kernel => "kernel",
        }
    }

    pub fn align(self) -> Align {
        if self.is_figure() { Align::Right } else { Align::Left }
    }

    pub fn is_figure(self) -> bool {
        Self::FIGURES.contains(&self)
    }

    /// An occupancy that is unknown counts as its ceiling.
    pub fn number(self, figures: &Figures) -> Option<f64> {
        let whole = match self {
            Self::Occupancy => return figures.occupancy.or(figures.occupancy_ceiling.map(|ceiling| ceiling.occupancy)),
            Self::Registers => Some(figures.registers),
            Self::Spills => figures.spill_bytes(),
            Self::Stack => figures.stack_bytes,
            Self::Shared => Some(figures.shared_bytes),
            Self::Instructions => Some(figures.instructions),
            Self::Verdict | Self::Arch | Self::File | Self::Module | Self::Kernel => None,
        };
        whole.map(f64::from)
    }

    /// A figure that has changed reads `32 → 40`.
    pub fn cell(self, row: &Row) -> String {
        let shown = |figures: &Figures| {
            if self == Self::Occupancy { occupancy_cell(figures) } else { figure(self.number(figures)) }
        };
        match self {
            Self::Verdict => figure(row.fate()),
            Self::Arch => row.home.arch.to_string(),
            Self::File => files::short(&row.home.file),
            Self::Module => row.home.module.clone(),
            Self::Kernel => row.figures.short_name().into(),
            _ => match (row.before().map(shown), shown(&row.figures)) {
                (Some(before), now) if before != now => format!("{before} → {now}"),
                (_, now) => now,
            },
        }
    }

    /// Whether its figure got worse or better. Any spill is bad where there is nothing to compare with.
    pub fn is_worse(self, row: &Row) -> Option<bool> {
        let now = self.number(&row.figures)?;
        let Some(before) = row.before() else { return (self == Self::Spills && now > 0.0).then_some(true) };
        let before = self.number(before).filter(|&before| before != now)?;
        Some((now > before) == self.falls())
    }

    /// The worst comes first: the most of a resource, the least occupancy. What is unknown comes last, either way round.
    pub fn order(self, a: &Row, b: &Row, is_reversed: bool) -> Ordering {
        let order = match self {
            Self::Verdict => a.fate().cmp(&b.fate()),
            Self::Arch => a.home.arch.cmp(&b.home.arch),
            Self::File => a.home.file.cmp(&b.home.file),
            // `#9` comes before `#10`.
            Self::Module => (a.home.module.len(), &a.home.module).cmp(&(b.home.module.len(), &b.home.module)),
            Self::Kernel => a.figures.short_name().cmp(b.figures.short_name()),
            _ => match (self.number(&a.figures), self.number(&b.figures)) {
                (Some(a), Some(b)) if self.falls() => b.total_cmp(&a),
                (Some(a), Some(b)) => a.total_cmp(&b),
                (a, b) => return a.is_none().cmp(&b.is_none()),
            },
        };
        if is_reversed { order.reverse() } else { order }
    }

    /// Whether the worst is the largest.
    pub fn falls(self) -> bool {
        self.is_figure() && self != Self::Occupancy
    }

    /// The column and the figure that a word such as `regs>128` compares.
    fn compared_by(comparison: &Comparison) -> Option<(Self, f64)> {
        let is_meant = |column: &Self| {
            comparison.is_about(column.heading()) || (*column == Self::Registers && comparison.is_about("regs"))
        };
        let column = Self::FIGURES.into_iter().find(is_meant)?;
        Some((column, comparison.quantity(column == Self::Occupancy)?))
    }
}

/// A word that compares no figure is looked for in the verdict, the target, the file, the module and the kernel's name.
pub fn passes(filter: &Filter, row: &Row) -> bool {
    filter.passes(|word| {
        if let Some(comparison) = Comparison::of(word)
            && let Some((column, wanted)) = Column::compared_by(&comparison)
        {
            // A kernel whose occupancy has only a ceiling may lie anywhere below that.
            let figure = column.number(&row.figures)?;
            let holds = comparison.holds(figure, wanted);
            let is_ceiling = column == Column::Occupancy && row.figures.occupancy.is_none();
            return if is_ceiling && holds != comparison.holds(0.0, wanted) { None } else { Some(holds) };
        }
        let cells = [Column::Verdict, Column::Arch, Column::File, Column::Module, Column::Kernel]
            .map(|column| column.cell(row));
        Some(cells.join(" ").to_lowercase().contains(word) || row.figures.symbol.eq_ignore_ascii_case(word))
    })
}

pub fn check_filter(filter: &Filter, scan: &Scan) -> Result<()> {
    let is_in_a_name = |word: &str| scan.rows.iter().any(|row| row.figures.name.to_lowercase().contains(word));
    let figures = Column::FIGURES.map(Column::heading);
    filter.check(&figures, |comparison| Column::compared_by(comparison).is_some(), is_in_a_name)
}
