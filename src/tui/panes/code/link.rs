//! What ties a line of source, PTX or SASS to the lines of the other two, and to the code that takes its place.

use std::sync::Arc;

use super::Tab;
use super::comparison::CodeComparison;
use super::listing::Spot;
use super::reading::Listings;
use crate::asm::listing::{Language, Place};

pub struct Link {
    /// The line was selected in this tab.
    pub from: Tab,
    /// The source lines that it comes from start with the innermost of those that were inlined.
    pub chain: Vec<Place>,
    /// This is the one of `chain` that is in the kernel's own file.
    pub own: Option<Place>,
    /// Each side has its own PTX, and so its own line there.
    ptx_lines: [Option<u32>; 2],
}

impl Link {
    pub fn of_source(place: Place) -> Self {
        Self { from: Tab::Source, chain: vec![place.clone()], own: Some(place), ptx_lines: [None; 2] }
    }

    pub fn of_listing(listings: &Listings, spot: Spot) -> Self {
        let mut ptx_lines = [None; 2];
        for spot in listings.with_partner(spot) {
            ptx_lines[spot.side] = listings.line(spot).ptx_line;
        }
        let chain = listings.chain(spot).cloned().collect();
        Self { from: Tab::Listing(listings.language), chain, own: listings.place(spot).cloned(), ptx_lines }
    }

    /// Says whether the line at `spot` is one of the linked.
    pub fn marks(&self, listings: &Listings, spot: Spot) -> bool {
        match self.ptx_lines[spot.side] {
            Some(number) if listings.sides[spot.side].by_ptx_line.contains_key(&number) => {
                listings.line(spot).ptx_line == Some(number)
            }
            // The selected line is on the other side alone.
            None if self.ptx_lines.iter().any(Option::is_some) => false,
            // There is no line of PTX, or ptxas folded it into another, which leaves only the source to go by.
            _ => listings.chain(spot).any(|place| self.chain.first() == Some(place)),
        }
    }

    /// Gives the first line that it marks, in B if there is any.
    pub fn first(&self, listings: &Listings) -> Option<Spot> {
        for (side, reading) in listings.sides.iter().enumerate().rev() {
            if let Some(number) = self.ptx_lines[side]
                && let Some(&line) = reading.by_ptx_line.get(&number)
            {
                return Some(Spot { side, line });
            }
        }
        self.first_by_source(listings)
    }

    fn first_by_source(&self, listings: &Listings) -> Option<Spot> {
        for place in &self.chain {
            for (side, reading) in listings.sides.iter().enumerate().rev() {
                if let Some(code) = reading.by_place.get(place) {
                    return Some(Spot { side, line: code.lines[0] });
                }
            }
        }
        None
    }
}

/// Where the user last went in a listing.
pub struct Bookmark {
    pub comparison: Arc<CodeComparison>,
    pub language: Language,
    pub spot: Spot,
}

impl Bookmark {
    /// Gives the same line if `new` has the same code on either side, and else the first from the same source line.
    pub fn find_in(&self, new: &CodeComparison) -> Option<Spot> {
        let old_listings = self.comparison.listings(self.language)?;
        let new_listings = new.listings(self.language)?;
        for side in 0..new.sides.len() {
            for old in old_listings.with_partner(self.spot) {
                let same_hash = new.sides[side].kernel.code_hash == self.comparison.sides[old.side].kernel.code_hash;
                if same_hash && new_listings.length(side) == old_listings.length(old.side) {
                    return Some(Spot { side, line: old.line });
                }
            }
        }
        Link::of_listing(old_listings, self.spot).first_by_source(new_listings)
    }
}
