//! The kernels of a folder of recordings, as the list shows them.

use std::cmp::Ordering;
use std::path::{Path, PathBuf};

use ratatui::text::Span;

use super::kernels::{GAP, Kernels, Line};
use crate::record::{Index, RankedKernel, Replay};
use crate::report::recordings::{self as report, Column};
use crate::support::diagnostic::{Error, Result};
use crate::support::filter::Filter;
use crate::support::{files, text};
use crate::tui::theme::{Role, Theme};
use crate::tui::widgets::page::{self, PageLine};
use crate::tui::widgets::table::{self, Cell, Table};

/// Where room is short, the columns are given up from the end of this list.
const BY_IMPORTANCE: [Column; 6] =
    [Column::Kernel, Column::Time, Column::Share, Column::Replay, Column::Launches, Column::Tunable];

pub struct Recorded {
    folder: PathBuf,
    index: Index,
    /// This has the width of each column's widest cell, in the order of importance.
    widths: [usize; 6],
}

impl Recorded {
    pub fn read(folder: &Path) -> Result<Self> {
        let index = Index::read(folder)?;
        let widest = |column: Column| {
            let cells = index.kernels.iter().map(|kernel| Cell::new(Role::Text, column.cell(&index, kernel)));
            cells.map(|cell| cell.width()).max().unwrap_or(0)
        };
        Ok(Self { folder: folder.into(), widths: BY_IMPORTANCE.map(widest), index })
    }

    /// The project file if just one kernel was recorded, and the folder if several were.
    pub fn path_to_open(&self) -> Result<PathBuf> {
        let kernels = &self.index.kernels;
        let recorded: Vec<_> = kernels.iter().filter(|kernel| kernel.project.is_some()).collect();
        match recorded[..] {
            [only] => self.project_file(only),
            [] => match kernels.iter().find(|kernel| kernel.reason.is_some()) {
                Some(kernel) => self.project_file(kernel),
                None => Err(Error::failed("no kernel was recorded")),
            },
            _ => Ok(self.folder.clone()),
        }
    }

    /// A folder may come from anyone, so its index may name nothing outside it.
    fn project_file(&self, kernel: &RankedKernel) -> Result<PathBuf> {
        let Some(name) = &kernel.project else {
            let why = kernel.reason.as_deref().unwrap_or("the index gives no reason");
            return Err(Error::input(format!("it was not recorded: {why}")));
        };
        let path = self.folder.join(name);
        if name.file_name() != Some(name.as_os_str()) || path.is_symlink() || path.is_dir() {
            let message = format!("its project `{}` is not a plain file in this folder; record again", name.display());
            return Err(Error::input(message));
        }
        Ok(path)
    }
}

impl Kernels for Recorded {
    type Column = Column;
    type Selection = PathBuf;

    const LEGEND: &str = report::LEGEND;
    const FILTER_EXAMPLE: &str = "gemm share>5% time>=2ms !differs";

    fn count(&self) -> usize {
        self.index.kernels.len()
    }

    fn columns(&self) -> Vec<Column> {
        Column::ALL.into_iter().filter(|column| BY_IMPORTANCE.contains(column)).collect()
    }

    fn table(&self, width: u16, sorted: Option<Column>) -> Table<Column> {
        let room = usize::from(width);
        let mut table = Table::new(room, GAP);
        let mut by_importance = Vec::from_iter(BY_IMPORTANCE.into_iter().zip(self.widths));
        by_importance.sort_by_key(|&(column, _)| column != Column::Kernel && sorted != Some(column));
        for (column, widest) in by_importance {
            table.add_if_room(table::Column::new(column, column.heading(), column.align(), widest.min(room / 3)));
        }
        table.widen(Column::Kernel, self.widths[0]);
        table.place_in_key_order(1);
        table
    }

    fn cell(&self, column: &table::Column<Column>, row: usize) -> Cell {
        let kernel = &self.index.kernels[row];
        let role = match (column.key, kernel.replay) {
            _ if kernel.project.is_none() => Role::Dim,
            (Column::Replay, Some(Replay::Exact)) => Role::Good,
            (Column::Replay, Some(Replay::Differs)) => Role::Bad,
            (Column::Tunable, _) if kernel.reproduces == Some(false) => Role::Warning,
            _ => Role::Text,
        };
        Cell::new(role, column.key.cell(&self.index, kernel))
    }

    fn falls(column: Column) -> bool {
        column.is_figure()
    }

    fn order(&self, column: Column, a: usize, b: usize, is_reversed: bool) -> Ordering {
        column.order(&self.index, &self.index.kernels[a], &self.index.kernels[b], is_reversed)
    }

    fn passes(&self, filter: &Filter, row: usize) -> bool {
        report::passes(filter, &self.index, &self.index.kernels[row])
    }

    fn check_filter(&self, filter: &Filter) -> Result<()> {
        report::check_filter(filter, &self.index)
    }

    fn header(&self, theme: &Theme, width: u16) -> [Vec<Span<'static>>; 2] {
        let clipped = |label: &str| text::clip(label, usize::from(width) / 4).into_owned();
        let left = vec![
            theme.span(Role::Title, format!(" {}", clipped(&files::short(&self.folder)))),
            theme.span(Role::Accent, format!(" of {}", clipped(&self.index.program))),
            theme.span(Role::Text, format!("  {}", report::headline(&self.index))),
        ];
        [left, vec![]]
    }

    /// The name comes last, since a long one would leave no room for the rest.
    fn detail(&self, row: usize, width: u16) -> Vec<PageLine> {
        let kernel = &self.index.kernels[row];
        let mut lines = Vec::new();
        if kernel.reproduces == Some(false) {
            lines.push(PageLine::new(Role::Warning, " the project's base does not reproduce the program's code"));
        }
        if let Some(reason) = &kernel.reason {
            lines.extend(page::paragraph((Role::Text, " "), Role::Warning, reason, width));
        }
        lines.extend(page::paragraph((Role::Text, " "), Role::Text, &kernel.name, width));
        lines
    }

    fn selection(&self, line: Line) -> Result<PathBuf> {
        let (Line::Kernel(row) | Line::Failure(row)) = line;
        self.project_file(&self.index.kernels[row])
    }
}
