//! Draws the code tabs. Nothing here changes state, or looks at more of a listing than is in view.

mod listing;
mod pen;
mod registers;
mod source;
mod summary;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};

pub use summary::height as summary_height;

use super::{Tab, Viewer};
use crate::tui::theme::Theme;
use pen::Canvas;

/// From this height on, there is room for a second line of headings and of status.
const TALL: u16 = 16;

impl Viewer {
    pub fn draw(&self, tab: Tab, theme: &Theme, frame: &mut Frame, area: Rect) {
        let area = area.intersection(frame.area());
        let canvas = &mut Canvas { buffer: frame.buffer_mut(), theme };
        match (tab, tab.language(), &self.comparison) {
            (Tab::Source, ..) => source::draw(self, canvas, area),
            (.., None) => canvas.notice(area, "nothing has compiled yet"),
            (_, Some(language), Some(comparison)) => listing::draw(self, comparison, language, canvas, area),
            (Tab::Registers, _, Some(comparison)) => registers::draw(comparison, canvas, area),
            (.., Some(comparison)) => summary::draw(comparison, self.summary_top, canvas, area),
        }
    }
}

/// The parts of a tab with a cursor.
struct Regions {
    headings: Rect,
    body: Rect,
    status: Rect,
    /// For the linked lines of another tab. Empty unless the screen is wide.
    aside: Rect,
}

fn regions(viewer: &Viewer, tab: Tab, area: Rect) -> Regions {
    let listings = tab.language().and_then(|language| viewer.listings(language));
    let has_link = viewer
        .comparison
        .as_ref()
        .is_some_and(|c| c.files.iter().any(|(name, f)| !name.is_empty() && f.fault.is_none()));
    let aside = match listings {
        _ if !has_link => 0,
        Some(listings) if viewer.arrangement.has_two_columns(listings) => {
            area.width.saturating_sub(144).min(area.width * 2 / 5)
        }
        Some(_) => area.width.saturating_sub(84),
        None => area.width.saturating_sub(110).min(area.width / 2),
    };
    let aside = if aside < 48 { 0 } else { aside };
    let extra = u16::from(area.height >= TALL);
    let (headings, status) = if tab == Tab::Source { (1, 0) } else { (1 + extra, 1 + extra) };
    let [upper, status] = Layout::vertical([Constraint::Fill(1), Constraint::Length(status)]).areas(area);
    let [main, aside] = Layout::horizontal([Constraint::Fill(1), Constraint::Length(aside)]).areas(upper);
    let [headings, body] = Layout::vertical([Constraint::Length(headings), Constraint::Fill(1)]).areas(main);
    Regions { headings, body, status, aside }
}

/// Where the rows of a tab are.
pub fn body(viewer: &Viewer, tab: Tab, area: Rect) -> Rect {
    regions(viewer, tab, area).body
}
