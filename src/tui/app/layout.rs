//! Where each pane lies. Drawing and the mouse both read it from here.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use unicode_width::UnicodeWidthStr;

use super::{Pane, State, Tab};
use crate::tui::action::Action;
use crate::tui::widgets::canvas::inside;

/// From this width on the options get a column of their own, and from the next the summary does.
const TWO_COLUMNS: u16 = 116;
const THREE_COLUMNS: u16 = 215;
/// Below this height, code that is being read takes rows from the panes above it.
const ROOMY_HEIGHT: u16 = 30;

/// Areas include their borders. That of a hidden pane is empty.
#[derive(Clone, Copy, Debug, Default)]
pub struct Areas {
    pub header: Rect,
    pub options: Rect,
    pub variants: Rect,
    pub tabs: Rect,
    pub aside: Rect,
    pub status: Rect,
    pub hints: Rect,
}

impl Areas {
    pub fn of(state: &State) -> Self {
        let [header, body, status, hints] =
            Layout::vertical([Length(1), Fill(1), Length(1), Length(1)]).areas(state.size);
        let bare = Self { header, status, hints, ..Self::default() };
        if state.is_zoomed || body.width < 60 || body.height < 12 {
            return match state.focus {
                Pane::Options => Self { options: body, ..bare },
                Pane::Variants => Self { variants: body, ..bare },
                Pane::Tabs => Self { tabs: body, ..bare },
            };
        }
        let [options, variants, below] = if body.width < TWO_COLUMNS || !state.has_options() {
            let [top, below] = Layout::vertical([Length(top_height(state, body)), Fill(1)]).areas(body);
            let [options, variants] = Layout::horizontal([Length((body.width * 2 / 5).min(42)), Fill(1)]).areas(top);
            [options, variants, below]
        } else {
            let [options, right] = Layout::horizontal([Length((body.width / 4 + 8).min(48)), Fill(1)]).areas(body);
            let table = table_height(state).min(body.height / 3);
            let [variants, below] = Layout::vertical([Length(table), Fill(1)]).areas(right);
            [options, variants, below]
        };
        let has_aside = body.width >= THREE_COLUMNS && state.tab != Tab::Tune;
        let [tabs, aside] =
            Layout::horizontal([Fill(1), Length(if has_aside { below.width / 3 } else { 0 })]).areas(below);
        Self { options, variants, tabs, aside, ..bare }
    }

    /// Gives the options pane's list, and the help under it.
    pub fn option_parts(&self) -> [Rect; 2] {
        let inner = inside(self.options);
        let help = match inner.height {
            0..12 => 0,
            12..24 => 4,
            _ => 9,
        };
        Layout::vertical([Fill(1), Length(help)]).areas(inner)
    }

    /// Gives where the variants' rows are, under their headings.
    pub fn variant_rows(&self) -> Rect {
        Layout::vertical([Length(1), Fill(1)]).areas::<2>(inside(self.variants))[1]
    }

    /// Gives where the open tab is drawn.
    pub fn tab_content(&self) -> Rect {
        inside(self.tabs)
    }

    /// Gives each tab's label and its place on the border. Where room is short, only the open tab has its title.
    pub fn tab_labels(&self, state: &State) -> Vec<TabLabel> {
        let titled = |tab: Tab| format!(" {} {} ", state.key(Action::Show(tab)), tab.title());
        let all_fit = Tab::ALL.iter().map(|&tab| titled(tab).width()).sum::<usize>() + 2 <= self.tabs.width.into();
        let (mut labels, mut x) = (Vec::new(), self.tabs.x + 1);
        for tab in Tab::ALL {
            let text =
                if all_fit || tab == state.tab { titled(tab) } else { format!(" {} ", state.key(Action::Show(tab))) };
            let area = Rect::new(x, self.tabs.y, text.width() as u16, 1).intersection(self.tabs);
            x = x.saturating_add(text.width() as u16);
            labels.push(TabLabel { tab, text, area });
        }
        labels
    }
}

fn table_height(state: &State) -> u16 {
    (state.variants.rows.len().min(100) as u16 + 3).max(5)
}

/// Gives the height of the options and the variants, where they lie side by side above the tabs.
fn top_height(state: &State, body: Rect) -> u16 {
    let tallest = (body.height * 3 / 7).min(16);
    let is_cramped = body.height < ROOMY_HEIGHT && matches!(state.tab, Tab::SASS | Tab::PTX | Tab::SOURCE);
    match state.focus {
        Pane::Tabs if is_cramped => 0,
        Pane::Options if is_cramped => table_height(state).min(body.height * 2 / 7),
        Pane::Options | Pane::Variants if state.has_options() && !is_cramped => tallest,
        _ => table_height(state).min(tallest),
    }
}

pub struct TabLabel {
    pub tab: Tab,
    pub text: String,
    pub area: Rect,
}

/// Gives the box of an overlay that would like this size.
pub fn floating(screen: Rect, width: u16, height: u16) -> Rect {
    let room = Rect { height: screen.height.saturating_sub(2), ..screen };
    room.centered(Length(width.min(room.width)), Length(height.min(room.height)))
}

/// Gives the box of the help, of text to read and of the project file.
pub fn sheet(screen: Rect) -> Rect {
    floating(screen, 124, 44)
}

pub fn picker(screen: Rect) -> Rect {
    floating(screen, 110.min(screen.width.saturating_sub(4)), 22.min(screen.height.saturating_sub(6)).max(4))
}
