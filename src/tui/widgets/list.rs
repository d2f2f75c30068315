//! The one list: a cursor on one of its rows, and the part of it that is in view.

use std::ops::Range;

use ratatui::layout::{Position, Rect};
use ratatui::text::Line;

use super::Canvas;
use crate::tui::theme::Role;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    Up,
    Down,
    PageUp,
    PageDown,
    First,
    Last,
}

impl Move {
    /// Gives the row that this leads to from `row`, in a list of `rows`.
    pub fn apply(self, row: usize, rows: usize, page: usize) -> usize {
        let wanted = match self {
            Self::Up => row.saturating_sub(1),
            Self::Down => row + 1,
            Self::PageUp => row.saturating_sub(page.max(1)),
            Self::PageDown => row + page.max(1),
            Self::First => 0,
            Self::Last => rows,
        };
        wanted.min(rows.saturating_sub(1))
    }
}

/// How long a list is, and how much of it there is room for.
#[derive(Clone, Copy, Debug)]
pub struct Viewport {
    pub rows: usize,
    pub height: usize,
    /// So many rows stay in view beyond the cursor.
    pub margin: usize,
}

impl Viewport {
    /// A list keeps one row in view beyond the cursor, where there is room.
    pub fn new(rows: usize, height: u16) -> Self {
        Self { rows, height: height.into(), margin: usize::from(height > 3) }
    }

    pub fn with_margin(self, margin: usize) -> Self {
        Self { margin, ..self }
    }

    /// Gives the first row in view after `step`, for text that has no cursor and is now shown from `top`.
    pub fn scroll(self, top: usize, step: Move) -> usize {
        step.apply(top.min(self.last_top()), self.last_top() + 1, self.height)
    }

    fn last_top(self) -> usize {
        self.rows.saturating_sub(self.height)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cursor {
    pub row: usize,
    /// The first row in view after the last step. After a jump there is none, and the cursor is shown a third down.
    top: Option<usize>,
}

impl Cursor {
    /// Starts on `row` of a list that has not been scrolled.
    pub fn on(row: usize) -> Self {
        Self { row, top: Some(0) }
    }

    /// Goes to a row that may be far away, and so is shown with its surroundings.
    pub fn jump(&mut self, row: usize) {
        *self = Self { row, top: None };
    }

    /// Goes to a row, and scrolls no more than it takes.
    pub fn go_to(&mut self, row: usize, viewport: Viewport) {
        self.top = Some(self.top(viewport));
        self.row = row.min(viewport.rows.saturating_sub(1));
        self.top = Some(self.top(viewport));
    }

    pub fn step(&mut self, step: Move, viewport: Viewport) {
        self.go_to(step.apply(self.row, viewport.rows, viewport.height), viewport);
    }

    /// Steps as a pager does: a page turns under the cursor, and one row of the old page stays in view.
    pub fn step_or_turn_page(&mut self, step: Move, viewport: Viewport) {
        let page = viewport.height.saturating_sub(1);
        let mut top = self.top(viewport);
        if matches!(step, Move::PageUp | Move::PageDown) {
            top = step.apply(top, viewport.rows, page);
        }
        *self = Self { row: step.apply(self.row, viewport.rows, page), top: Some(top) };
        self.top = Some(self.top(viewport));
    }

    /// Keeps the cursor on its row when another is inserted at `index`.
    pub fn note_insertion(&mut self, index: usize) {
        if index > self.row {
            return;
        }
        self.row += 1;
        if let Some(top) = &mut self.top
            && index <= *top
        {
            *top += 1;
        }
    }

    /// Gives the first row in view.
    pub fn top(&self, viewport: Viewport) -> usize {
        let Viewport { height, margin, .. } = viewport;
        let wanted = self.top.unwrap_or(self.row.saturating_sub(height / 3));
        let earliest = (self.row + margin + 1).saturating_sub(height.max(1));
        let latest = self.row.saturating_sub(margin);
        wanted.max(earliest).min(latest).min(viewport.last_top())
    }

    pub fn visible(&self, viewport: Viewport) -> Range<usize> {
        let top = self.top(viewport);
        top..viewport.rows.min(top + viewport.height)
    }

    /// Gives the row that is drawn at `point` of `area`. It may lie beyond the list's end.
    pub fn row_at(&self, point: Position, area: Rect, viewport: Viewport) -> Option<usize> {
        if !area.contains(point) {
            return None;
        }
        Some(self.top(viewport) + usize::from(point.y - area.y))
    }

    /// Draws the rows that are in view, and tints the cursor's with `selection`.
    pub fn draw<'a>(
        &self,
        canvas: &mut Canvas,
        area: Rect,
        viewport: Viewport,
        selection: Option<Role>,
        line: impl Fn(usize) -> Line<'a>,
    ) {
        for (row, place) in self.visible(viewport).zip(area.rows()) {
            canvas.render(line(row), place);
            if row == self.row
                && let Some(role) = selection
            {
                canvas.tint(place, role);
            }
        }
    }
}

/// Gives each of `rows` once, starting beside `row` and going round at the end.
pub fn round_from(row: usize, rows: usize, direction: Direction) -> impl Iterator<Item = usize> {
    (1..=rows).map(move |step| match direction {
        Direction::Forward => (row + step) % rows,
        Direction::Backward => (row + rows - step) % rows,
    })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Backward,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_scrolls_least_and_a_jump_shows_the_surroundings() {
        let (mut cursor, viewport) = (Cursor::default(), Viewport::new(100, 9));
        cursor.go_to(7, viewport);
        assert_eq!(cursor.visible(viewport), 0..9);
        cursor.step(Move::Down, viewport);
        assert_eq!(cursor.visible(viewport), 1..10);
        cursor.step_or_turn_page(Move::PageDown, viewport);
        assert_eq!((cursor.row, cursor.visible(viewport)), (16, 9..18));
        cursor.jump(50);
        assert_eq!(cursor.visible(viewport), 47..56);
        cursor.step(Move::Last, viewport);
        assert_eq!((cursor.row, cursor.visible(viewport)), (99, 91..100));
    }
}
