//! Finding the next line that holds some text, or that uses the marked register.

use super::listing::{ListingView, Spot};
use super::reading::Listings;
use super::{CodePane, Tab};
use crate::asm::listing::{Access, Language, Register};
use crate::tui::widgets::list::{Direction, round_from};

/// A register whose definitions and uses are highlighted, in one language and on one side.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct MarkedRegister {
    pub language: Language,
    /// It was picked on this line.
    pub spot: Spot,
    register: Register,
}

impl MarkedRegister {
    /// Gives the register that follows `old` on the line at `spot`, or that line's first if `old` is from elsewhere.
    pub fn after(old: Option<Self>, listings: &Listings, spot: Spot) -> Option<Self> {
        let mut on_line = Vec::new();
        for (_, access) in listings.line(spot).accesses() {
            let marked = Self { language: listings.language, spot, register: access.first };
            if !on_line.contains(&marked) {
                on_line.push(marked);
            }
        }
        let next = on_line.iter().position(|&marked| Some(marked) == old).map_or(0, |index| index + 1);
        on_line.get(next).copied()
    }

    pub fn is_in(self, access: Access) -> bool {
        access.registers().any(|register| register == self.register)
    }
}

impl CodePane {
    /// Goes to the next line that holds `text`, in any case. Says whether there is one.
    pub fn search(&mut self, tab: Tab, text: &str) -> bool {
        self.search = text.to_ascii_lowercase();
        self.marked = None;
        let found = self.go_to_match(tab, Direction::Forward);
        self.link_from(tab);
        found || text.is_empty()
    }

    /// Says whether there is a match.
    pub(super) fn go_to_match(&mut self, tab: Tab, direction: Direction) -> bool {
        match tab {
            Tab::Source => {
                let lines = self.source.lines();
                let mut rows = round_from(self.source.cursor.row, lines.len(), direction);
                let Some(row) = rows.find(|&row| self.holds_search(&lines[row])) else { return false };
                self.source.cursor.jump(row);
            }
            Tab::Listing(language) => {
                let Some(listing) = self.listing(language) else { return false };
                let Some(spot) = self.nearest_match(listing, direction) else { return false };
                if let Some(listing) = self.listing_mut(language) {
                    listing.reveal(spot);
                }
            }
            Tab::Summary | Tab::Registers => return false,
        }
        true
    }

    fn nearest_match(&self, listing: &ListingView, direction: Direction) -> Option<Spot> {
        let (cursor, rows) = (listing.cursor.row, listing.rows.len());
        // The cursor's own row comes last, unless it is a closed fold, whose lines have not been seen yet.
        let skipped = usize::from(!listing.is_on_closed_fold());
        let own_side = listing.intended().map(|spot| spot.side);
        let matches = listing.shown_spots().filter(|&spot| self.is_match(&listing.listings, spot));
        matches.min_by_key(|&spot| {
            let row = listing.row_of[spot.side][spot.line];
            let (rows_away, order_within_fold) = match direction {
                Direction::Forward => (row + rows - cursor - skipped, spot.line),
                Direction::Backward => (cursor + rows - row - skipped, usize::MAX - spot.line),
            };
            let is_other_side = own_side.is_some_and(|side| side != spot.side);
            (rows_away % rows, is_other_side, order_within_fold)
        })
    }

    /// A marked register takes the place of the text that is searched for.
    fn is_match(&self, listings: &Listings, spot: Spot) -> bool {
        let line = listings.line(spot);
        match self.marked {
            Some(marked) if marked.language == listings.language => {
                marked.spot.side == spot.side && line.accesses().any(|(_, access)| marked.is_in(access))
            }
            _ => self.holds_search(&line.text),
        }
    }

    fn holds_search(&self, text: &str) -> bool {
        !self.search.is_empty() && text.to_ascii_lowercase().contains(&self.search)
    }
}
