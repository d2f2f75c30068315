//! What ties a line of source, PTX or SASS to the lines of the other two.

use super::Tab;
use super::comparison::Listings;
use super::pane::Spot;
use crate::asm::listing::Place;

pub struct Link {
    /// Where the line was selected.
    pub from: Tab,
    /// Innermost first.
    pub chain: Vec<Place>,
    /// The one of `chain` that is in the kernel's own file.
    pub own: Option<Place>,
    /// For each side.
    ptx_lines: [Option<u32>; 2],
}

impl Link {
    pub fn of_source(place: Place) -> Self {
        Self { from: Tab::Source, chain: vec![place.clone()], own: Some(place), ptx_lines: [None; 2] }
    }

    pub fn of_listing(from: Tab, listings: &Listings, (side, at): Spot) -> Self {
        let listing = &listings.sides[side].code.listing;
        let mut ptx_lines = [None; 2];
        for (side, at) in [(side, at)].into_iter().chain(listings.partner(side, at).map(|other| (1 - side, other))) {
            ptx_lines[side] = listings.sides[side].code.lines()[at].ptx_line;
        }
        let chain = listing.places.chain(listing.lines[at].place).cloned().collect();
        Self { from, chain, own: listing.place(at).cloned(), ptx_lines }
    }

    /// For use with other code, whose PTX has other lines.
    pub fn by_source_alone(self) -> Self {
        Self { ptx_lines: [None; 2], ..self }
    }

    /// The line of the PTX on this side, unless ptxas folded it into another, which leaves only the source to go by.
    fn ptx_line(&self, listings: &Listings, side: usize) -> Option<u32> {
        self.ptx_lines[side].filter(|number| listings.sides[side].by_ptx_line.contains_key(number))
    }

    pub fn marks(&self, listings: &Listings, (side, at): Spot) -> bool {
        let listing = &listings.sides[side].code.listing;
        let line = &listing.lines[at];
        match self.ptx_line(listings, side) {
            Some(number) => line.ptx_line == Some(number),
            None if self.ptx_lines.iter().any(Option::is_some) && self.ptx_lines[side].is_none() => false,
            None => listing.places.chain(line.place).any(|place| self.chain.first() == Some(place)),
        }
    }

    /// The first line that it marks, in B if there is any.
    pub fn first(&self, listings: &Listings) -> Option<Spot> {
        let sides = || listings.sides.iter().enumerate().rev();
        let by_ptx =
            sides().find_map(|(side, reading)| Some((side, *reading.by_ptx_line.get(&self.ptx_lines[side]?)?)));
        let by_place =
            |place| sides().find_map(|(side, reading)| Some((side, *reading.by_place.get(place)?.lines.first()?)));
        by_ptx.or_else(|| self.chain.iter().find_map(by_place))
    }
}
