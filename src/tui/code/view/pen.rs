//! Writing styled text into a row of the screen, and never beyond it.

use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Paragraph, Widget};
use unicode_width::UnicodeWidthStr;

use crate::analysis::diff::{A, Change};
use crate::report::diff::{Piece, Tone};
use crate::support::text;
use crate::tui::highlight::{self, Grammar};
use crate::tui::theme::{Role, Theme};

pub struct Canvas<'a> {
    pub buffer: &'a mut Buffer,
    pub theme: &'a Theme,
}

impl Canvas<'_> {
    /// Writes on row `offset` of `area`, or nowhere if there is no such row.
    pub fn pen(&mut self, area: Rect, offset: usize) -> Pen<'_> {
        let rest = area.rows().nth(offset).unwrap_or_default();
        Pen { buffer: self.buffer, theme: self.theme, rest }
    }

    pub fn notice(&mut self, area: Rect, text: &str) {
        let mut pen = self.pen(area, usize::from(area.height / 3));
        pen.skip(usize::from(area.width).saturating_sub(text.width()) / 2).put(text, Role::Dim);
    }

    /// Draws a line down the left of `area`, and gives the rest.
    pub fn rule(&mut self, area: Rect) -> Rect {
        (0..area.height).for_each(|row| _ = self.pen(area, row.into()).put("│", Role::Border));
        Rect { x: area.x + area.width.min(1), width: area.width.saturating_sub(1), ..area }
    }
}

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
            self.buffer.set_stringn(self.rest.x, self.rest.y, &shown, self.room(), self.style(role));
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
        pieces.iter().fold(self, |pen, Piece { tone, text }| {
            // Spaces that do not fit are no reason for an ellipsis.
            let word = text.trim_end();
            pen.put(word, role_of(*tone)).skip(text.len() - word.len())
        })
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
            styles.iter_mut().take(span.end).skip(span.start).for_each(|style| *style = style.patch(self.style(role)));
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

    /// Plain text has been styled already, and doing so again would wipe out a row's tint.
    fn style(&self, role: Role) -> Style {
        if role == Role::Text { Style::new() } else { self.theme.style(role) }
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
