//! Drawing, one file a pane. Nothing here changes the state.

mod footer;
mod header;
mod options;
mod overlay;
mod tabs;
mod timing;
mod variants;

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType};

use super::layout::Areas;
use super::pages::PageLine;
use super::state::{Pane, State};
use super::theme::{Role, Theme};
use crate::support::text;

pub fn view(state: &State, frame: &mut Frame) {
    // The terminal may have been resized since the state last heard of it.
    if frame.area() != state.size {
        return;
    }
    let areas = Areas::of(state);
    frame.render_widget(Block::new().style(state.config.theme.style(Role::Text)), frame.area());
    header::draw(state, frame, areas.header);
    options::draw(state, frame, &areas);
    variants::draw(state, frame, &areas);
    tabs::draw(state, frame, &areas);
    footer::draw(state, frame, &areas);
    overlay::draw(state, frame, &areas);
}

/// Any text, made printable.
fn span(theme: &Theme, role: Role, text: impl AsRef<str>) -> Span<'static> {
    // Plain text takes on the style of the row that it stands in.
    let style = if role == Role::Text { Default::default() } else { theme.style(role) };
    Span::styled(text::printable(text.as_ref()).into_owned(), style)
}

fn page_line(theme: &Theme, line: &PageLine) -> Line<'static> {
    line.runs.iter().map(|(role, text)| span(theme, *role, text)).collect()
}

/// The focus shows in the border's weight as well as in its colour.
fn border(theme: &Theme, focused: bool) -> Block<'static> {
    let (kind, role) =
        if focused { (BorderType::Thick, Role::BorderFocused) } else { (BorderType::Rounded, Role::Border) };
    Block::bordered().border_type(kind).border_style(theme.style(role))
}

fn pane(state: &State, pane: Pane) -> Block<'static> {
    border(&state.config.theme, state.focus == pane && state.overlay.is_none())
}

/// Draws `lines` down `area`, with `selected` marked by its index among them.
fn rows<'a>(
    frame: &mut Frame,
    area: Rect,
    lines: impl IntoIterator<Item = Line<'a>>,
    selected: Option<(usize, ratatui::style::Style)>,
) {
    for (index, (line, row)) in lines.into_iter().zip(area.rows()).enumerate() {
        frame.render_widget(line, row);
        if let Some((_, style)) = selected.filter(|(at, _)| *at == index) {
            frame.buffer_mut().set_style(row, style);
        }
    }
}

fn selection(state: &State, pane: Pane) -> ratatui::style::Style {
    state.config.theme.style(if state.focus == pane { Role::Selected } else { Role::SelectedUnfocused })
}

/// `left` and `right` at the two ends of a line of `width` columns. `left` gives way.
fn spread(mut left: Vec<Span<'static>>, right: Vec<Span<'static>>, width: u16) -> Line<'static> {
    let mut room = usize::from(width).saturating_sub(right.iter().map(Span::width).sum());
    for part in &mut left {
        part.content = text::clip(&part.content, room).into_owned().into();
        room = room.saturating_sub(part.width());
    }
    left.into_iter().chain([Span::raw(" ".repeat(room))]).chain(right).collect()
}
