//! The one table: columns that share a width, and cells that are clipped and aligned in them.

use ratatui::layout::Rect;
use unicode_width::UnicodeWidthStr;

use super::Canvas;
pub use crate::report::table::Align;
use crate::support::text;
use crate::tui::theme::Role;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cell {
    pub role: Role,
    pub text: String,
}

impl Cell {
    pub fn new(role: Role, text: impl Into<String>) -> Self {
        Self { role, text: text.into() }
    }

    pub fn width(&self) -> usize {
        text::printable(&self.text).width()
    }
}

/// `Key` is the pane's own name for a column.
pub struct Column<Key> {
    pub key: Key,
    pub heading: String,
    pub align: Align,
    pub width: usize,
    /// This is counted from the table's left edge, once the columns have been placed.
    pub x: usize,
}

impl<Key> Column<Key> {
    /// The column is as wide as its heading or its widest cell.
    pub fn new(key: Key, heading: impl Into<String>, align: Align, widest_cell: usize) -> Self {
        let heading = heading.into();
        Self { key, align, width: heading.width().max(widest_cell), heading, x: 0 }
    }

    pub fn end(&self) -> usize {
        self.x + self.width
    }

    /// Draws `cell` on line `y` of the table's `area`.
    pub fn draw(&self, canvas: &mut Canvas, area: Rect, y: usize, cell: &Cell) {
        let printable = text::printable(&cell.text);
        let shown = text::clip(&printable, self.width);
        let x = match self.align {
            Align::Left => self.x,
            Align::Right => self.end() - shown.width(),
        };
        canvas.put_line(area, x, y, canvas.theme.span(cell.role, shown));
    }

    pub fn draw_heading(&self, canvas: &mut Canvas, area: Rect, role: Role) {
        self.draw(canvas, area, 0, &Cell::new(role, &self.heading));
    }

    /// `is_falling` is given for the column that the rows are sorted by.
    pub fn draw_sortable_heading(&self, canvas: &mut Canvas, area: Rect, is_falling: Option<bool>) {
        let Some(is_falling) = is_falling else { return self.draw_heading(canvas, area, Role::Text) };
        self.draw_heading(canvas, area, Role::Accent);
        let after = if self.align == Align::Right { self.end() } else { self.x + self.heading.width() };
        canvas.put(area, after, 0, if is_falling { "▾" } else { "▴" }, Role::Accent);
    }
}

/// A pane adds its columns with the most important first, and then places them in the order of reading.
pub struct Table<Key> {
    pub columns: Vec<Column<Key>>,
    room: usize,
    gap: usize,
}

impl<Key: Copy + PartialEq> Table<Key> {
    /// Each column takes its width and one `gap` out of `room`.
    pub fn new(room: usize, gap: usize) -> Self {
        Self { columns: Vec::new(), room, gap }
    }

    /// Gives the room that is left with this gap, or `None` if the columns do not fit with it.
    pub fn spare_with_gap(&self, gap: usize) -> Option<usize> {
        self.room.checked_sub(self.columns.iter().map(|column| column.width + gap).sum())
    }

    pub fn spare(&self) -> usize {
        self.spare_with_gap(self.gap).unwrap_or(0)
    }

    pub fn add(&mut self, column: Column<Key>) {
        self.columns.push(column);
    }

    pub fn add_if_room(&mut self, column: Column<Key>) {
        if column.width + self.gap <= self.spare() {
            self.add(column);
        }
    }

    pub fn remove(&mut self, key: Key) {
        self.columns.retain(|column| column.key != key);
    }

    /// Gives a column as much of the spare room as makes it `width` wide.
    pub fn widen(&mut self, key: Key, width: usize) {
        let spare = self.spare();
        if let Some(column) = self.columns.iter_mut().find(|column| column.key == key) {
            column.width += width.saturating_sub(column.width).min(spare);
        }
    }

    /// Places the columns from `indent` on. `gap_after` is given each column's index.
    pub fn place(&mut self, indent: usize, gap_after: impl Fn(usize) -> usize) {
        let mut x = indent;
        for (index, column) in self.columns.iter_mut().enumerate() {
            column.x = x;
            x = column.end() + gap_after(index);
        }
    }

    pub fn place_in_key_order(&mut self, indent: usize)
    where
        Key: Ord,
    {
        self.columns.sort_by_key(|column| column.key);
        let gap = self.gap;
        self.place(indent, |_| gap);
    }

    /// Gives where a further column would start.
    pub fn end(&self) -> usize {
        self.columns.last().map_or(0, |last| last.end() + self.gap)
    }

    /// The gap after a column belongs to it.
    pub fn key_at(&self, x: usize) -> Option<Key> {
        self.columns.iter().rfind(|column| column.x <= x).map(|column| column.key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_important_column_gives_way_and_the_rest_keep_their_order() {
        let mut table = Table::new(20, 1);
        for (key, width) in [(2, 8), (0, 5), (1, 9), (3, 2)] {
            table.add_if_room(Column::new(key, "", Align::Left, width));
        }
        table.widen(0, 30);
        table.place_in_key_order(0);
        let placed: Vec<_> = table.columns.iter().map(|column| (column.key, column.x..column.end())).collect();
        assert_eq!(placed, [(0, 0..7), (2, 8..16), (3, 17..19)]);
        assert_eq!(table.key_at(16), Some(2));
    }
}
