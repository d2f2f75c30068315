//! Writing styled text into a part of the screen, and never beyond it.

use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Position, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Clear, Paragraph, Widget, Wrap};
use unicode_width::UnicodeWidthStr;

use crate::analysis::diff::{A, Change};
use crate::report::diff::{Piece, Tone};
use crate::support::text;
use crate::tui::highlight::{self, Grammar};
use crate::tui::theme::{Role, Theme};

pub struct Canvas<'a> {
    buffer: &'a mut Buffer,
    pub theme: &'a Theme,
    /// The terminal's cursor is shown here, if anywhere.
    pub caret: Option<Position>,
}

impl<'a> Canvas<'a> {
    pub fn new(buffer: &'a mut Buffer, theme: &'a Theme) -> Self {
        Self { buffer, theme, caret: None }
    }

    pub fn render(&mut self, widget: impl Widget, area: Rect) {
        widget.render(area, self.buffer);
    }

    pub fn tint(&mut self, area: Rect, role: Role) {
        self.buffer.set_style(area, self.theme.style(role));
    }

    /// Writes at a place within `area`. Unlike a pen's, plain text here replaces the colour that it covers.
    pub fn put(&mut self, area: Rect, x: usize, y: usize, text: &str, role: Role) {
        self.put_line(area, x, y, Span::styled(text::printable(text), self.theme.style(role)));
    }

    /// Writes at a place within `area`, and ends in an ellipsis where the line does not fit there.
    pub fn put_line<'b>(&mut self, area: Rect, x: usize, y: usize, line: impl Into<Line<'b>>) {
        if x >= area.width.into() || y >= area.height.into() {
            return;
        }
        let (line, x, y) = (line.into(), area.x + x as u16, area.y + y as u16);
        let room = area.right() - x;
        let is_cut = line.width() > room.into();
        let (end, _) = self.buffer.set_line(x, y, &line, room - u16::from(is_cut));
        if is_cut {
            self.buffer.set_string(end, y, "…", line.spans.last().map(|span| span.style).unwrap_or_default());
        }
    }

    /// Fills `area` with a few sentences, wrapped.
    pub fn message(&mut self, area: Rect, role: Role, text: &str) {
        let lines: Vec<_> = text.lines().map(|line| Line::from(self.theme.span(role, line))).collect();
        let paragraph = Paragraph::new(lines).wrap(Wrap { trim: true });
        self.render(paragraph, area.inner(Margin::new(1, 0)));
    }

    /// Gives a pane's border. The focus shows in its weight as well as in its colour.
    pub fn border(&self, is_focused: bool) -> Block<'static> {
        let (kind, role) =
            if is_focused { (BorderType::Thick, Role::BorderFocused) } else { (BorderType::Rounded, Role::Border) };
        Block::bordered().border_type(kind).border_style(self.theme.style(role))
    }

    /// Clears a box that lies over the panes, and gives its inside.
    pub fn window(&mut self, area: Rect, title: &str) -> Rect {
        let title = self.theme.span(Role::Title, format!(" {title} "));
        self.render(Clear, area);
        self.render(self.border(true).style(self.theme.style(Role::Text)).title(title), area);
        inside(area)
    }

    /// Writes on row `offset` of `area`, or nowhere if there is no such row.
    pub fn pen(&mut self, area: Rect, offset: usize) -> Pen<'_> {
        let rest = area.rows().nth(offset).unwrap_or_default();
        Pen { buffer: self.buffer, theme: self.theme, rest }
    }

    /// Centres a few words in an area that is otherwise empty.
    pub fn notice(&mut self, area: Rect, text: &str) {
        let mut pen = self.pen(area, usize::from(area.height / 3));
        pen.skip(usize::from(area.width).saturating_sub(text.width()) / 2).put(text, Role::Dim);
    }

    /// Draws a line down the left of `area`, and gives the rest.
    pub fn rule(&mut self, area: Rect) -> Rect {
        for row in 0..area.height {
            self.pen(area, row.into()).put("│", Role::Border);
        }
        Rect { x: area.x + area.width.min(1), width: area.width.saturating_sub(1), ..area }
    }
}

/// Gives what lies within the border of `area`.
pub fn inside(area: Rect) -> Rect {
    area.inner(Margin::new(1, 1))
}

/// Puts `left` and `right` at the two ends of a line of `width` columns. `left` gives way.
pub fn spread(mut left: Vec<Span<'static>>, right: Vec<Span<'static>>, width: u16) -> Line<'static> {
    let mut room = usize::from(width).saturating_sub(right.iter().map(Span::width).sum());
    for part in &mut left {
        part.content = text::clip(&part.content, room).into_owned().into();
        room = room.saturating_sub(part.width());
    }
    left.into_iter().chain([Span::raw(" ".repeat(room))]).chain(right).collect()
}

/// Draws without a terminal, and gives the lines of `area`.
#[cfg(test)]
pub fn drawn(area: Rect, draw: impl FnOnce(&mut Canvas)) -> String {
    static THEME: std::sync::LazyLock<Theme> = std::sync::LazyLock::new(Theme::default);
    let mut buffer = Buffer::empty(area);
    draw(&mut Canvas::new(&mut buffer, &THEME));
    let line = |row: Rect| row.positions().map(|at| buffer[at].symbol()).collect::<String>() + "\n";
    area.rows().map(line).collect()
}

/// A pen writes along one row.
pub struct Pen<'a> {
    buffer: &'a mut Buffer,
    theme: &'a Theme,
    rest: Rect,
}

/// A line of code, and how to show it.
pub struct Snippet<'a> {
    pub text: &'a str,
    pub grammar: Grammar,
    pub in_comment: bool,
    /// Laid over the syntax colours, in order.
    pub marks: Vec<(Range<usize>, Role)>,
    /// In lower case.
    pub search: &'a str,
    pub scroll: u16,
}

impl Pen<'_> {
    pub fn room(&self) -> usize {
        self.rest.width.into()
    }

    /// Styles the rest of the row.
    pub fn tint(&mut self, role: Role) -> &mut Self {
        self.buffer.set_style(self.rest, self.theme.style(role));
        self
    }

    pub fn skip(&mut self, columns: usize) -> &mut Self {
        let columns = columns.min(self.room()) as u16;
        self.rest = Rect { x: self.rest.x + columns, width: self.rest.width - columns, ..self.rest };
        self
    }

    pub fn put(&mut self, text: &str, role: Role) -> &mut Self {
        let text = text::printable(text);
        let shown = text::clip(&text, self.room());
        if !shown.is_empty() {
            self.buffer.set_stringn(self.rest.x, self.rest.y, &shown, self.room(), self.theme.inline_style(role));
        }
        self.skip(shown.width())
    }

    /// Writes at the far end of the row, if that leaves `keep` columns for what comes before.
    pub fn put_last(&mut self, text: &str, role: Role, keep: usize) -> &mut Self {
        if let Some(before) = self.room().checked_sub(text.width()).filter(|&before| before >= keep) {
            let rest = self.rest;
            self.skip(before).put(text, role);
            self.rest = Rect { width: before.saturating_sub(1) as u16, ..rest };
        }
        self
    }

    pub fn pieces(&mut self, pieces: &[Piece]) -> &mut Self {
        for Piece { tone, text } in pieces {
            // Spaces that do not fit are no reason for an ellipsis.
            let word = text.trim_end();
            self.put(word, role_of(*tone)).skip(text.len() - word.len());
        }
        self
    }

    pub fn code(&mut self, snippet: Snippet) {
        // A table's initialiser may be megabytes on one line.
        let in_reach = usize::from(snippet.scroll) + self.room() + 16;
        let text = snippet.text.char_indices().nth(in_reach).map_or(snippet.text, |(end, _)| &snippet.text[..end]);
        let lower = text.to_ascii_lowercase();
        let matches = lower.match_indices(snippet.search).map(|(at, found)| (at..at + found.len(), Role::Match));
        let mut styles = vec![Style::new(); text.len()];
        let syntax = highlight::spans(snippet.grammar, text, snippet.in_comment);
        for (span, role) in syntax.into_iter().chain(snippet.marks).chain(matches) {
            for style in styles.iter_mut().take(span.end).skip(span.start) {
                *style = style.patch(self.theme.inline_style(role));
            }
        }
        let mut end = 0;
        let spans = styles.chunk_by(Style::eq).map(|run| {
            end += run.len();
            Span::styled(text::printable(text.get(end - run.len()..end).unwrap_or_default()), run[0])
        });
        let line: Line = spans.collect();
        let is_cut = line.width() > usize::from(snippet.scroll) + self.room();
        Paragraph::new(line).scroll((0, snippet.scroll)).render(self.rest, self.buffer);
        if is_cut {
            self.put_last("…", Role::Dim, 0);
        }
    }
}

pub fn role_of(tone: Tone) -> Role {
    match tone {
        Tone::Plain | Tone::Change(Change::Same) => Role::Text,
        Tone::Dim => Role::Dim,
        Tone::Title => Role::Title,
        Tone::Good => Role::Good,
        Tone::Bad => Role::Bad,
        Tone::Side(A) => Role::SideA,
        Tone::Side(_) => Role::SideB,
        Tone::Change(Change::Renamed) => Role::Renamed,
        Tone::Change(Change::Moved) => Role::Moved,
        Tone::Change(Change::Rewritten) => Role::Rewritten,
        Tone::Change(Change::Removed) => Role::Removed,
        Tone::Change(Change::Added) => Role::Added,
        Tone::Change(Change::Changed) => Role::Changed,
        Tone::Marked(_) => Role::ChangedOperand,
    }
}
