//! Where the user is in the SASS or the PTX: which rows are laid out, which folds are open, and the way back.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use super::by_time;
use super::reading::Listings;
use crate::analysis::diff::{A, B, Change, Diff};
use crate::analysis::profile::breakdown::PartTime;
use crate::tui::widgets::list::{Cursor, Direction};

/// A line of one side's listing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spot {
    pub side: usize,
    pub line: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Arrangement {
    /// This side is shown alone, in place of the diff.
    only: Option<usize>,
    unified: bool,
}

impl Arrangement {
    /// Goes round from the diff to B alone and to A alone.
    pub fn with_next_side(self) -> Self {
        let only = match self.only {
            None => Some(B),
            Some(B) => Some(A),
            Some(_) => None,
        };
        Self { only, ..self }
    }

    /// Switches the diff between two columns and one, or comes back to it from one side alone.
    pub fn with_other_columns(self) -> Self {
        match self.only {
            Some(_) => Self { only: None, ..self },
            None => Self { unified: !self.unified, ..self },
        }
    }
}

/// One row on the screen, with each side's line in it. A closed fold has no lines, and nor has a heading.
#[derive(Clone, Copy, Default)]
pub struct Row {
    pub lines: [Option<usize>; 2],
    pub fold: Option<usize>,
    /// This is an index into the times that the rows are ordered by.
    pub heading: Option<usize>,
}

impl Row {
    pub fn of_one_side(Spot { side, line }: Spot, fold: Option<usize>) -> Self {
        let mut lines = [None; 2];
        lines[side] = Some(line);
        Self { lines, fold, heading: None }
    }

    pub fn spots(self) -> impl DoubleEndedIterator<Item = Spot> {
        [A, B].into_iter().filter_map(move |side| Some(Spot { side, line: self.lines[side]? }))
    }
}

pub struct ListingView {
    pub listings: Arc<Listings>,
    arrangement: Arrangement,
    pub cursor: Cursor,
    /// So many columns are scrolled out of view on the left.
    pub scroll: u16,
    pub rows: Vec<Row>,
    /// At each of these rows a change starts, or with one variant a loop.
    pub stops: Vec<usize>,
    /// This gives for each line of each side its row, or the row of the fold that hides it.
    pub row_of: [Vec<usize>; 2],
    /// The cursor is on this side, where its row has both.
    side: usize,
    /// The cursor was last sent to this line of that side, which a closed fold may hide.
    aimed_line: Option<usize>,
    pub folds_are_open: bool,
    /// These folds are not as the rest.
    toggled_folds: BTreeSet<usize>,
    way_back: Vec<Spot>,
    /// With these, the rows are gathered by source line and in this order, and nothing is folded.
    pub times: Option<Arc<[PartTime]>>,
}

impl ListingView {
    /// Starts at the first change.
    pub fn new(listings: Arc<Listings>, arrangement: Arrangement, folds_are_open: bool) -> Self {
        let mut view = Self {
            listings,
            arrangement,
            cursor: Cursor::default(),
            scroll: 0,
            rows: Vec::new(),
            stops: Vec::new(),
            row_of: Default::default(),
            side: B,
            aimed_line: None,
            folds_are_open,
            toggled_folds: BTreeSet::new(),
            way_back: Vec::new(),
            times: None,
        };
        view.lay_out();
        if view.listings.diff.is_some()
            && let Some(&first_change) = view.stops.first()
        {
            view.cursor.jump(first_change);
        }
        view
    }

    /// Gives the side that is shown alone, by choice or because there is no other.
    pub fn alone(&self) -> Option<usize> {
        if self.listings.diff.is_some() { self.arrangement.only } else { Some(A) }
    }

    pub fn has_two_columns(&self) -> bool {
        self.alone().is_none() && !self.arrangement.unified
    }

    pub fn is_unified(&self) -> bool {
        self.alone().is_none() && self.arrangement.unified
    }

    /// Gives the side that the cursor is on, or would be on a row that has both.
    pub fn side(&self) -> usize {
        self.alone().or(self.spot().map(|spot| spot.side)).unwrap_or(self.side)
    }

    /// Gives every line of the sides that are shown, B's first, also those in closed folds.
    pub fn shown_spots(&self) -> impl Iterator<Item = Spot> {
        let sides = [B, A].into_iter().filter(|&side| self.alone().is_none_or(|alone| alone == side));
        sides.flat_map(|side| (0..self.listings.length(side)).map(move |line| Spot { side, line }))
    }

    /// Gives the line under the cursor. There is none on a closed fold.
    pub fn spot(&self) -> Option<Spot> {
        let row = self.rows.get(self.cursor.row)?;
        row.spots().find(|spot| spot.side == self.side).or_else(|| row.spots().next())
    }

    pub fn is_on_closed_fold(&self) -> bool {
        self.spot().is_none()
    }

    /// Gives the line under the cursor, or the one that the cursor stands for in a closed fold.
    pub fn intended(&self) -> Option<Spot> {
        if let Some(spot) = self.spot() {
            return Some(spot);
        }
        if let Some(line) = self.aimed_line
            && self.row_of[self.side].get(line) == Some(&self.cursor.row)
        {
            return Some(Spot { side: self.side, line });
        }
        for side in [B, A] {
            if let Some(line) = self.row_of[side].iter().position(|&row| row == self.cursor.row) {
                return Some(Spot { side, line });
            }
        }
        None
    }

    /// Goes to a line, or to the fold that hides it.
    pub fn point_at(&mut self, Spot { side, line }: Spot) {
        let Some(&row) = self.row_of[side].get(line) else { return };
        self.side = side;
        self.aimed_line = Some(line);
        if row != self.cursor.row {
            self.cursor.jump(row);
        }
    }

    /// Goes to a line, and opens the fold that hides it.
    pub fn reveal(&mut self, spot: Spot) {
        self.point_at(spot);
        self.open_fold();
    }

    pub fn prefer_side(&mut self, side: usize) {
        self.side = side;
        self.aimed_line = None;
    }

    pub fn go_to_other_side(&mut self) {
        let Some(spot) = self.spot() else { return };
        match self.listings.partner(spot) {
            Some(partner) => self.reveal(partner),
            None => self.prefer_side(1 - spot.side),
        }
    }

    /// Goes to the target of the branch under the cursor, if there is one.
    pub fn follow_branch(&mut self) {
        let Some(spot) = self.spot() else { return };
        let Some(line) = self.listings.line(spot).targets().last() else { return };
        self.way_back.push(spot);
        self.reveal(Spot { line, ..spot });
    }

    pub fn go_back(&mut self) {
        if let Some(spot) = self.way_back.pop() {
            self.reveal(spot);
        }
    }

    /// Goes to the next change or loop, and round at either end.
    pub fn go_to_stop(&mut self, direction: Direction) {
        let here = self.cursor.row;
        let stop = match direction {
            Direction::Forward => self.stops.iter().find(|&&stop| stop > here).or(self.stops.first()),
            Direction::Backward => self.stops.iter().rfind(|&&stop| stop < here).or(self.stops.last()),
        };
        if let Some(&stop) = stop {
            self.cursor.jump(stop);
        }
    }

    pub fn open_fold(&mut self) {
        if self.is_on_closed_fold() {
            self.toggle_fold();
        }
    }

    pub fn toggle_fold(&mut self) {
        let Some(fold) = self.rows.get(self.cursor.row).and_then(|row| row.fold) else { return };
        if !self.toggled_folds.remove(&fold) {
            self.toggled_folds.insert(fold);
        }
        self.lay_out();
    }

    pub fn toggle_all_folds(&mut self) {
        self.folds_are_open = !self.folds_are_open;
        self.toggled_folds.clear();
        self.lay_out();
    }

    pub fn rearrange(&mut self, arrangement: Arrangement) {
        self.arrangement = arrangement;
        self.lay_out();
    }

    pub fn order_by(&mut self, times: Option<Arc<[PartTime]>>) {
        if self.times.as_ref().map(Arc::as_ptr) != times.as_ref().map(Arc::as_ptr) {
            self.times = times;
            self.lay_out();
        }
    }

    /// Makes the rows anew, and keeps the cursor on its line.
    fn lay_out(&mut self) {
        let (listings, intended) = (self.listings.clone(), self.intended());
        self.rows.clear();
        self.row_of = [A, B].map(|side| vec![0; listings.length(side)]);
        if let Some(side) = self.alone() {
            for line in 0..listings.length(side) {
                self.push(Row::of_one_side(Spot { side, line }, None));
            }
        } else if let Some(diff) = &listings.diff {
            match self.times {
                Some(_) => self.push_part(diff, 0..diff.rows.len(), None),
                None => self.push_diff(&listings, diff),
            }
        }
        if let Some(times) = self.times.clone() {
            for row in by_time::gather(&listings, std::mem::take(&mut self.rows), &times) {
                self.push(row);
            }
            by_time::place_labels(&listings, &mut self.row_of);
        }
        if !self.has_two_columns() {
            self.place_unshown_lines();
        }
        self.stops = self.find_stops();
        self.cursor.row = self.cursor.row.min(self.rows.len().saturating_sub(1));
        if let Some(spot) = intended {
            self.point_at(spot);
        }
    }

    fn push_diff(&mut self, listings: &Listings, diff: &Diff) {
        let mut next = 0;
        for (index, fold) in listings.folds.iter().enumerate() {
            self.push_part(diff, next..fold.rows.start, None);
            let is_open = self.folds_are_open != self.toggled_folds.contains(&index);
            if is_open {
                self.push_part(diff, fold.rows.clone(), Some(index));
            } else {
                for hidden in &diff.rows[fold.rows.clone()] {
                    self.place_in_next_row(Row { lines: hidden.lines, ..Row::default() });
                }
                self.rows.push(Row { fold: Some(index), ..Row::default() });
            }
            next = fold.rows.end;
        }
        self.push_part(diff, next..diff.rows.len(), None);
    }

    fn push_part(&mut self, diff: &Diff, part: Range<usize>, fold: Option<usize>) {
        if self.arrangement.unified {
            for (side, line) in diff.unified(part) {
                self.push(Row::of_one_side(Spot { side, line }, fold));
            }
        } else {
            for row in &diff.rows[part] {
                self.push(Row { lines: row.lines, fold, heading: None });
            }
        }
    }

    fn push(&mut self, row: Row) {
        self.place_in_next_row(row);
        self.rows.push(row);
    }

    fn place_in_next_row(&mut self, row: Row) {
        for spot in row.spots() {
            self.row_of[spot.side][spot.line] = self.rows.len();
        }
    }

    /// In one column, a line that is not shown goes by its partner, or else by the line before it.
    fn place_unshown_lines(&mut self) {
        let side = self.alone().map_or(A, |shown| 1 - shown);
        for line in 0..self.row_of[side].len() {
            let spot = Spot { side, line };
            let has_own_row = self.is_unified() && self.listings.change(spot) >= Change::Rewritten;
            if has_own_row {
                continue;
            }
            self.row_of[side][line] = match self.listings.partner(spot) {
                Some(partner) => self.row_of[partner.side][partner.line],
                None if line > 0 => self.row_of[side][line - 1],
                None => 0,
            };
        }
    }

    fn find_stops(&self) -> Vec<usize> {
        if self.times.is_some() {
            return (0..self.rows.len()).filter(|&row| self.rows[row].heading.is_some()).collect();
        }
        let Some(diff) = &self.listings.diff else {
            let mut loops: Vec<_> = self.listings.sides[A].code.graph.loops.iter().map(|l| l.lines.start).collect();
            loops.sort_unstable();
            return loops;
        };
        // Where nothing is left to read, the rewrites are all that there is to stop at.
        let is_stop = |spot| match diff.rows_changed {
            0 => self.listings.change(spot) >= Change::Rewritten,
            _ => self.listings.needs_reading(spot),
        };
        let is_changed = |row: usize| self.rows[row].spots().any(is_stop);
        (0..self.rows.len()).filter(|&row| is_changed(row) && (row == 0 || !is_changed(row - 1))).collect()
    }
}
