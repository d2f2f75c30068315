//! Where the user is in the SASS or the PTX: which rows are laid out, which folds are open, and the way back.

use std::collections::BTreeSet;
use std::ops::Range;

use super::comparison::Listings;
use super::cursor::Cursor;
use crate::analysis::diff::{A, B, Change};

/// A side, and a line of its listing.
pub type Spot = (usize, usize);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Arrangement {
    /// The side that is shown alone, in place of the diff.
    pub only: Option<usize>,
    pub unified: bool,
}

impl Arrangement {
    /// The side that is shown alone, by choice or because there is no other.
    pub fn alone(self, listings: &Listings) -> Option<usize> {
        if listings.diff.is_some() { self.only } else { Some(A) }
    }

    pub fn has_two_columns(self, listings: &Listings) -> bool {
        self.alone(listings).is_none() && !self.unified
    }
}

/// One row on the screen. A closed fold has no lines.
#[derive(Clone, Copy)]
pub struct Item {
    pub lines: [Option<usize>; 2],
    pub fold: Option<usize>,
}

impl Item {
    pub fn spots(self) -> impl DoubleEndedIterator<Item = Spot> {
        [A, B].into_iter().filter_map(move |side| Some((side, self.lines[side]?)))
    }
}

#[derive(Default)]
pub struct Pane {
    pub cursor: Cursor,
    pub items: Vec<Item>,
    /// The items at which a change starts, or with one variant a loop.
    pub stops: Vec<usize>,
    /// For each line of each side, its item or the fold that hides it.
    pub item_of: [Vec<usize>; 2],
    /// The line that the cursor stands for: it picks the side, and within a closed fold the line.
    aim: Option<Spot>,
    open: BTreeSet<usize>,
    all_open: bool,
    back: Vec<Spot>,
}

impl Pane {
    /// Starts on other listings, at the first change.
    pub fn restart(&mut self, listings: Option<&Listings>, arrangement: Arrangement) {
        *self = Self { all_open: self.all_open, ..Self::default() };
        if let Some(listings) = listings {
            self.lay_out(listings, arrangement);
            self.cursor.jump(self.stops.first().copied().filter(|_| listings.diff.is_some()).unwrap_or(0));
        }
    }

    /// The line under the cursor.
    pub fn spot(&self) -> Option<Spot> {
        let item = self.items.get(self.cursor.at)?;
        let side = self.aim.map_or(B, |(side, _)| side);
        item.lines[side].map(|line| (side, line)).or_else(|| item.spots().next())
    }

    /// The line under the cursor, or the one that it stands for in a closed fold.
    pub fn intended(&self) -> Option<Spot> {
        let hidden =
            |side: usize| self.item_of[side].iter().position(|&item| item == self.cursor.at).map(|line| (side, line));
        let aim = self.aim.filter(|&(side, line)| self.item_of[side].get(line) == Some(&self.cursor.at));
        self.spot().or(aim).or_else(|| hidden(B)).or_else(|| hidden(A))
    }

    /// Goes to a line, or to the fold that hides it.
    pub fn point_at(&mut self, spot @ (side, line): Spot) {
        if let Some(&item) = self.item_of[side].get(line) {
            self.aim = Some(spot);
            if item != self.cursor.at {
                self.cursor.jump(item);
            }
        }
    }

    pub fn prefer_side(&mut self, side: usize) {
        self.aim = Some((side, usize::MAX));
    }

    pub fn reveal(&mut self, spot: Spot, listings: &Listings, arrangement: Arrangement) {
        self.point_at(spot);
        if self.spot().is_none() {
            self.toggle_fold(listings, arrangement);
        }
    }

    pub fn jump(&mut self, to: Spot, listings: &Listings, arrangement: Arrangement) {
        self.back.extend(self.spot());
        self.reveal(to, listings, arrangement);
    }

    pub fn go_back(&mut self, listings: &Listings, arrangement: Arrangement) {
        if let Some(spot) = self.back.pop() {
            self.reveal(spot, listings, arrangement);
        }
    }

    /// Goes round at either end.
    pub fn go_to_stop(&mut self, forward: bool) {
        let (before, after) =
            self.stops.split_at(self.stops.partition_point(|&at| at < self.cursor.at + usize::from(forward)));
        let stop = if forward { after.first().or(before.first()) } else { before.last().or(after.last()) };
        stop.into_iter().for_each(|&at| self.cursor.jump(at));
    }

    pub fn toggle_fold(&mut self, listings: &Listings, arrangement: Arrangement) {
        if let Some(fold) = self.items.get(self.cursor.at).and_then(|item| item.fold) {
            if !self.open.remove(&fold) {
                self.open.insert(fold);
            }
            self.lay_out(listings, arrangement);
        }
    }

    pub fn toggle_all_folds(&mut self, listings: &Listings, arrangement: Arrangement) {
        self.all_open = !self.all_open;
        self.open.clear();
        self.lay_out(listings, arrangement);
    }

    /// Keeps the cursor on its line.
    pub fn lay_out(&mut self, listings: &Listings, arrangement: Arrangement) {
        let spot = self.intended();
        self.items.clear();
        self.item_of =
            [A, B].map(|side| vec![0; listings.sides.get(side).map_or(0, |reading| reading.code.lines().len())]);
        match (arrangement.alone(listings), &listings.diff) {
            (None, Some(diff)) => {
                let mut next = 0;
                for (index, fold) in listings.folds.iter().enumerate() {
                    self.push_rows(listings, next..fold.rows.start, None, arrangement);
                    // `open` holds the folds that are not as the rest.
                    if self.open.contains(&index) != self.all_open {
                        self.push_rows(listings, fold.rows.clone(), Some(index), arrangement);
                    } else {
                        diff.rows[fold.rows.clone()].iter().for_each(|row| self.file_under_next(row.lines));
                        self.items.push(Item { lines: [None; 2], fold: Some(index) });
                    }
                    next = fold.rows.end;
                }
                self.push_rows(listings, next..diff.rows.len(), None, arrangement);
            }
            (alone, _) => {
                let side = alone.unwrap_or(A);
                (0..self.item_of[side].len()).for_each(|line| self.push(alone_on(side, line), None));
            }
        }
        self.file_unshown(listings, arrangement);
        self.find_stops(listings);
        self.cursor.at = self.cursor.at.min(self.items.len().saturating_sub(1));
        spot.into_iter().for_each(|spot| self.point_at(spot));
    }

    fn push_rows(&mut self, listings: &Listings, rows: Range<usize>, fold: Option<usize>, arrangement: Arrangement) {
        let Some(diff) = &listings.diff else { return };
        if arrangement.unified {
            diff.unified(rows).into_iter().for_each(|(side, line)| self.push(alone_on(side, line), fold));
        } else {
            diff.rows[rows].iter().for_each(|row| self.push(row.lines, fold));
        }
    }

    fn push(&mut self, lines: [Option<usize>; 2], fold: Option<usize>) {
        self.file_under_next(lines);
        self.items.push(Item { lines, fold });
    }

    fn file_under_next(&mut self, lines: [Option<usize>; 2]) {
        Item { lines, fold: None }.spots().for_each(|(side, line)| self.item_of[side][line] = self.items.len());
    }

    /// In one column, a line that is not shown goes by its counterpart, or else by the line before it.
    fn file_unshown(&mut self, listings: &Listings, arrangement: Arrangement) {
        let side = arrangement.alone(listings).map_or(A, |shown| 1 - shown);
        for line in (0..self.item_of[side].len()).filter(|_| !arrangement.has_two_columns(listings)) {
            if arrangement.only.is_some() || listings.change(side, line) < Change::Rewritten {
                let before = line.checked_sub(1).map_or(0, |before| self.item_of[side][before]);
                self.item_of[side][line] = listings.partner(side, line).map_or(before, |at| self.item_of[1 - side][at]);
            }
        }
    }

    fn find_stops(&mut self, listings: &Listings) {
        let least = if listings.diff.as_ref().is_some_and(|diff| diff.rows_changed > 0) {
            Change::Removed
        } else {
            Change::Rewritten
        };
        let counts = |at: usize| self.items[at].spots().any(|(side, line)| listings.change(side, line) >= least);
        self.stops = match listings.diff {
            Some(_) => (0..self.items.len()).filter(|&at| counts(at) && (at == 0 || !counts(at - 1))).collect(),
            None => listings.sides[A].code.graph.loops.iter().map(|found| found.lines.start).collect(),
        };
        self.stops.sort_unstable();
    }
}

fn alone_on(side: usize, line: usize) -> [Option<usize>; 2] {
    [A, B].map(|own| (own == side).then_some(line))
}
