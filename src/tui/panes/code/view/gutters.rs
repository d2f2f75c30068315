//! What stands to the left of each line of a listing, and how much room that leaves for the code.

use unicode_width::UnicodeWidthStr;

use super::heat;
use crate::analysis::diff::{A, B};
use crate::asm::listing::Language;
use crate::asm::sass::Control;
use crate::tui::panes::code::listing::ListingView;
use crate::tui::panes::code::profile::Counts;
use crate::tui::panes::code::{CodePane, arrows};

/// A gutter is added only while this many columns are left for the code.
const CODE_WIDTH: usize = 42;

/// Which gutters there is room for.
#[derive(Clone, Copy)]
pub struct Gutters {
    pub signs: usize,
    pub digits: usize,
    pub control: bool,
    /// With a profile there is the heat, and these counts beside it.
    pub heat: Option<Counts>,
    pub arrows: bool,
    pub live: bool,
    pub address: bool,
}

impl Gutters {
    /// `width` is that of the whole listing.
    pub fn new(pane: &CodePane, view: &ListingView, width: u16) -> Self {
        let width = column_width(view, width, B);
        let is_sass = view.listings.language == Language::Sass;
        let signs = usize::from(view.listings.diff.is_some()) + usize::from(view.is_unified());
        let digits = view.listings.sides.iter().map(|reading| reading.digits).max().unwrap_or(0);
        let control = is_sass && pane.shows_control_bits;
        let heat = (is_sass && pane.profile.is_some()).then_some(pane.counts);
        let control_width = if control { Control::HEADING.len() + 1 } else { 0 };
        let always = signs + digits + 3 + control_width + heat.map_or(0, heat::width);
        let has_arrows = !view.is_unified() && view.times.is_none();
        let with_live = always + if is_sass { 5 } else { 0 };
        let with_arrows = with_live + if has_arrows { arrows::WIDTH } else { 0 };
        let with_address = with_arrows + 6;
        let address = is_sass && with_address + CODE_WIDTH <= width;
        Self {
            signs,
            digits: if address { digits.max(4) } else { digits },
            control,
            heat,
            arrows: has_arrows && with_arrows + CODE_WIDTH <= width,
            live: is_sass && with_live + CODE_WIDTH <= width,
            address,
        }
    }

    fn width(self) -> usize {
        let control = if self.control { Control::HEADING.len() + 1 } else { 0 };
        let figures = usize::from(self.address) * 6 + self.digits + 1 + usize::from(self.live) * 5;
        let arrows = usize::from(self.arrows) * arrows::WIDTH + 1;
        self.signs + 1 + figures + self.heat.map_or(0, heat::width) + control + arrows
    }
}

/// Of two columns, the right one gives up a cell to the rule between them.
pub fn column_width(view: &ListingView, width: u16, side: usize) -> usize {
    let width = usize::from(width);
    match (view.has_two_columns(), side) {
        (false, _) => width,
        (true, A) => width / 2,
        (true, _) => (width - width / 2).saturating_sub(1),
    }
}

/// Gives the text of the instruction under the cursor, if it does not fit beside the gutters.
pub fn cut_instruction<'a>(pane: &CodePane, view: &'a ListingView, width: u16) -> Option<&'a str> {
    let spot = view.spot()?;
    let line = view.listings.line(spot);
    let room = column_width(view, width, spot.side).saturating_sub(Gutters::new(pane, view, width).width());
    if line.is_instruction() && line.text.width() > room { Some(&line.text) } else { None }
}
