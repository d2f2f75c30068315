//! A small editor, in which each line is a field.

use std::ops::Range;

use crossterm::event::KeyCode;
use tui_input::{Input, InputRequest};

use super::field;
use super::list::{Cursor, Viewport};
use crate::tui::keymap::Keystroke;

/// There is always at least one line.
pub struct Editor {
    pub lines: Vec<Input>,
    pub row: usize,
}

impl Editor {
    pub fn new(text: &str, row: usize) -> Self {
        let lines: Vec<_> = text.trim_end().split('\n').map(|line| Input::from(line.trim_end_matches('\r'))).collect();
        Self { row: row.min(lines.len() - 1), lines }
    }

    pub fn text(&self) -> String {
        self.lines.iter().flat_map(|line| [line.value(), "\n"]).collect()
    }

    /// Gives the lines in view, with the cursor's a third of the way down.
    pub fn visible(&self, height: u16) -> Range<usize> {
        let mut cursor = Cursor::default();
        cursor.jump(self.row);
        cursor.visible(Viewport::new(self.lines.len(), height).with_margin(0))
    }

    pub fn key(&mut self, key: Keystroke) {
        const PAGE: usize = 10;
        let line = &self.lines[self.row];
        let (column, has_next) = (line.cursor(), self.row + 1 < self.lines.len());
        match key.code {
            KeyCode::Up => self.go(self.row.saturating_sub(1), column),
            KeyCode::Down => self.go(self.row + 1, column),
            KeyCode::PageUp => self.go(self.row.saturating_sub(PAGE), column),
            KeyCode::PageDown => self.go(self.row + PAGE, column),
            KeyCode::Enter => {
                let [head, tail]: [String; 2] =
                    [line.value().chars().take(column).collect(), line.value().chars().skip(column).collect()];
                self.lines.splice(self.row..=self.row, [head.into(), tail.into()]);
                self.go(self.row + 1, 0);
            }
            KeyCode::Backspace if column == 0 && self.row > 0 => self.join(self.row - 1),
            KeyCode::Delete if column == line.value().chars().count() && has_next => self.join(self.row),
            _ => field::edit(&mut self.lines[self.row], key),
        }
    }

    pub fn paste(&mut self, text: &str) {
        for character in text.replace("\r\n", "\n").chars() {
            let code = if matches!(character, '\n' | '\r') { KeyCode::Enter } else { KeyCode::Char(character) };
            self.key(code.into());
        }
    }

    pub fn go_to_row(&mut self, row: usize) {
        self.go(row, usize::MAX);
    }

    fn go(&mut self, row: usize, column: usize) {
        self.row = row.min(self.lines.len() - 1);
        self.lines[self.row].handle(InputRequest::SetCursor(column));
    }

    /// Joins `row` and the next.
    fn join(&mut self, row: usize) {
        let (next, seam) = (self.lines.remove(row + 1), self.lines[row].value().chars().count());
        self.lines[row] = format!("{}{}", self.lines[row].value(), next.value()).into();
        self.go(row, seam);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_split_and_join_at_the_cursor() {
        let mut editor = Editor::new("grid = [1]\r\n# größe\r\n", 1);
        for key in "left left enter x up end delete home backspace".split(' ') {
            editor.key(key.parse().unwrap());
        }
        assert_eq!(editor.text(), "grid = [1]# gröxße\n");
    }
}
