//! A place in a list of rows, with how far the list is scrolled.

use super::Action;

/// Rows kept in view beyond the cursor.
const MARGIN: usize = 2;
const COLUMN_STEP: u16 = 8;
const LAST_COLUMN: u16 = 2000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cursor {
    pub at: usize,
    pub column: u16,
    /// The first row in view after the last step. After a jump there is none, and the cursor is shown a third down.
    top: Option<usize>,
}

impl Cursor {
    pub fn jump(&mut self, at: usize) {
        (self.at, self.top) = (at, None);
    }

    /// Goes to a row without scrolling more than it takes.
    pub fn step(&mut self, at: usize, rows: usize, height: usize) {
        self.top = Some(self.first(rows, height));
        self.at = at.min(rows.saturating_sub(1));
        self.top = Some(self.first(rows, height));
    }

    /// The first row in view.
    pub fn first(&self, rows: usize, height: usize) -> usize {
        let margin = MARGIN.min(height.saturating_sub(1) / 4);
        let wanted = self.top.unwrap_or(self.at.saturating_sub(height / 3));
        let in_view = wanted.max((self.at + margin + 1).saturating_sub(height)).min(self.at.saturating_sub(margin));
        in_view.min(rows.saturating_sub(height))
    }

    /// Whether `action` is a plain movement, which is then made.
    pub fn act(&mut self, action: Action, rows: usize, height: usize) -> bool {
        let (page, top) = (height.saturating_sub(1).max(1), self.first(rows, height));
        let (at, top) = match action {
            Action::Down => (self.at + 1, top),
            Action::Up => (self.at.saturating_sub(1), top),
            Action::PageDown => (self.at + page, top + page),
            Action::PageUp => (self.at.saturating_sub(page), top.saturating_sub(page)),
            Action::First => (0, top),
            Action::Last => (rows, top),
            Action::Left | Action::Right => {
                let wanted = if action == Action::Left {
                    self.column.saturating_sub(COLUMN_STEP)
                } else {
                    self.column + COLUMN_STEP
                };
                self.column = wanted.min(LAST_COLUMN);
                return true;
            }
            _ => return false,
        };
        (self.at, self.top) = (at.min(rows.saturating_sub(1)), Some(top));
        self.top = Some(self.first(rows, height));
        true
    }
}

/// Every row of `rows` once, starting beside `at` and going round.
pub fn round_from(at: usize, rows: usize, forward: bool) -> impl Iterator<Item = usize> {
    (1..=rows).map(move |step| if forward { (at + step) % rows } else { (at + rows - step) % rows })
}
