//! A line that is being typed.

use crossterm::event::{KeyCode, KeyModifiers};
use ratatui::layout::{Position, Rect};
use ratatui::text::Line;
use ratatui::widgets::Paragraph;
use tui_input::{Input, InputRequest};
use unicode_width::UnicodeWidthStr;

use super::Canvas;
use crate::support::text;
use crate::tui::keymap::Keystroke;
use crate::tui::theme::Role;

/// Applies `key` to a field, with the keys of a shell.
pub fn edit(input: &mut Input, key: Keystroke) {
    let held = !key.held.is_empty();
    let request = match key.code {
        KeyCode::Char(c) if !held => InputRequest::InsertChar(c),
        KeyCode::Char(c) if key.held == KeyModifiers::CONTROL => match c {
            'a' => InputRequest::GoToStart,
            'e' => InputRequest::GoToEnd,
            'h' => InputRequest::DeletePrevChar,
            'w' => InputRequest::DeletePrevWord,
            'u' => InputRequest::DeleteFromStart,
            'k' => InputRequest::DeleteTillEnd,
            _ => return,
        },
        KeyCode::Backspace => InputRequest::DeletePrevChar,
        KeyCode::Delete => InputRequest::DeleteNextChar,
        KeyCode::Left if held => InputRequest::GoToPrevWord,
        KeyCode::Right if held => InputRequest::GoToNextWord,
        KeyCode::Left => InputRequest::GoToPrevChar,
        KeyCode::Right => InputRequest::GoToNextChar,
        KeyCode::Home => InputRequest::GoToStart,
        KeyCode::End => InputRequest::GoToEnd,
        _ => return,
    };
    input.handle(request);
}

/// Gives pasted text with its lines joined, those that a backslash continues too.
pub fn one_line(text: &str) -> String {
    text.replace("\\\r", " ").replace("\\\n", " ").replace(char::is_control, " ")
}

pub fn insert(input: &mut Input, text: &str) {
    for character in text.chars() {
        input.handle(InputRequest::InsertChar(character));
    }
}

/// Draws the field after `lead`, scrolled so that the terminal's cursor stays in it.
pub fn draw(canvas: &mut Canvas, area: Rect, lead: &str, input: &Input) {
    let lead = canvas.theme.span(Role::Key, lead);
    let before: String = input.value().chars().take(input.cursor()).collect();
    let column = lead.width() + text::printable(&before).width();
    // An odd number of columns could split a wide character.
    let scroll = (column + 1).saturating_sub(area.width.into()).min(u16::MAX.into()) / 2 * 2;
    let line = Line::from_iter([lead, canvas.theme.span(Role::Text, input.value())]);
    canvas.render(Paragraph::new(line).scroll((0, scroll as u16)), area);
    if !area.is_empty() {
        let x = (column - scroll).min(usize::from(area.width) - 1) as u16;
        canvas.caret = Some(Position::new(area.x + x, area.y));
    }
}
