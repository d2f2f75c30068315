//! A place in a list, and the part of the list that is in view.

use super::action::Move;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cursor {
    pub at: usize,
    pub top: usize,
}

impl Cursor {
    /// Where a move from `at` leads in a list of `length`.
    pub fn moved(at: usize, step: Move, length: usize, page: usize) -> usize {
        let to = match step {
            Move::Up => at.saturating_sub(1),
            Move::Down => at + 1,
            Move::PageUp => at.saturating_sub(page.max(1)),
            Move::PageDown => at + page.max(1),
            Move::First => 0,
            Move::Last => length,
        };
        to.min(length.saturating_sub(1))
    }

    /// Scrolls as little as keeps the cursor in view, with a row around it where there is room.
    pub fn follow(&mut self, length: usize, height: usize) {
        let margin = usize::from(height > 3);
        self.at = self.at.min(length.saturating_sub(1));
        let lowest = (self.at + margin + 1).saturating_sub(height.max(1));
        self.top = self.top.max(lowest).min(self.at.saturating_sub(margin)).min(length.saturating_sub(height));
    }
}
