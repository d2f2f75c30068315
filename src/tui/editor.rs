//! Typing: a one-line field, and the small editor for the project file that is made of them.

use crossterm::event::{KeyCode, KeyModifiers};
use tui_input::{Input, InputRequest};

use super::keymap::Key;

/// Applies `key` to a field, with the keys of a shell.
pub fn edit_line(input: &mut Input, key: Key) {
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

/// Several lines, of which there is always one.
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

    pub fn key(&mut self, key: Key) {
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
            _ => edit_line(&mut self.lines[self.row], key),
        }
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
        "left left enter x up end delete home backspace".split(' ').for_each(|key| editor.key(key.parse().unwrap()));
        assert_eq!(editor.text(), "grid = [1]# gröxße\n");
    }
}
