//! Draws the code tabs. Nothing here changes state, or looks at more of a listing than is in view.

mod gutters;
mod heat;
mod listing;
mod registers;
mod source;
mod summary;

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};

pub use summary::height as summary_height;

use super::{CodePane, Tab};
use crate::support::text;
use crate::tui::widgets::Canvas;
use crate::tui::widgets::list::Viewport;

/// From this height on, there is room for a second line of headings and of status.
const TALL: u16 = 20;
const NARROWEST_ASIDE: u16 = 48;

impl CodePane {
    pub fn draw(&self, tab: Tab, canvas: &mut Canvas, area: Rect) {
        match (tab, &self.comparison) {
            (Tab::Source, _) => source::draw(self, canvas, area),
            (_, None) => canvas.notice(area, "there is no code to show yet"),
            (Tab::Listing(language), Some(comparison)) => listing::draw(self, comparison, language, canvas, area),
            (Tab::Registers, Some(comparison)) => registers::draw(comparison, canvas, area),
            (Tab::Summary, Some(comparison)) => summary::draw(self, comparison, canvas, area),
        }
    }
}

/// The parts of a tab with a cursor.
struct Regions {
    headings: Rect,
    body: Rect,
    /// An instruction under the cursor that is cut off is shown whole here.
    instruction: Rect,
    status: Rect,
    /// A wide screen shows the linked lines of another tab here.
    aside: Rect,
}

fn regions(pane: &CodePane, tab: Tab, area: Rect) -> Regions {
    let extra = u16::from(area.height >= TALL);
    let (headings, status) = if tab == Tab::Source { (1, 0) } else { (1 + extra, 1 + extra) };
    let status = status + u16::from(tab == Tab::SASS && pane.profile.is_some());
    let aside = aside_width(pane, tab, area.width);
    let mut instruction = 0;
    if let Tab::Listing(language) = tab
        && let Some(listing) = pane.listing(language)
        && let Some(text) = gutters::cut_instruction(pane, listing, area.width - aside)
    {
        instruction = instruction_rows(text, area.width).len().min((area.height / 2).into()) as u16;
    }
    let [upper, instruction, status] = Layout::vertical([Fill(1), Length(instruction), Length(status)]).areas(area);
    let [main, aside] = Layout::horizontal([Fill(1), Length(aside)]).areas(upper);
    let [headings, body] = Layout::vertical([Length(headings), Fill(1)]).areas(main);
    Regions { headings, body, instruction, status, aside }
}

fn instruction_rows(text: &str, width: u16) -> Vec<String> {
    text::wrap(text, usize::from(width).saturating_sub(2))
}

fn aside_width(pane: &CodePane, tab: Tab, width: u16) -> u16 {
    let Some(comparison) = &pane.comparison else { return 0 };
    if !comparison.files.iter().any(|used| used.name.is_some() && used.file.is_readable()) {
        return 0;
    }
    let listing = if let Tab::Listing(language) = tab { pane.listing(language) } else { None };
    let spare = match listing {
        Some(listing) if listing.has_two_columns() => width.saturating_sub(144).min(width * 2 / 5),
        Some(_) => width.saturating_sub(84),
        None => width.saturating_sub(110).min(width / 2),
    };
    if spare < NARROWEST_ASIDE { 0 } else { spare }
}

/// Gives where the rows of a tab are.
pub fn body(pane: &CodePane, tab: Tab, area: Rect) -> Rect {
    regions(pane, tab, area).body
}

/// Code is read with up to two rows in view beyond the cursor.
pub fn viewport(pane: &CodePane, tab: Tab, area: Rect) -> Viewport {
    let rows = match tab {
        Tab::Listing(language) => pane.listing(language).map_or(0, |listing| listing.rows.len()),
        _ => pane.source.lines().len(),
    };
    let height = body(pane, tab, area).height;
    Viewport::new(rows, height).with_margin(usize::from(height.saturating_sub(1) / 4).min(2))
}
