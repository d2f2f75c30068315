//! A list to choose from by typing some of an item's letters.

use std::cmp::Reverse;

use crossterm::event::KeyCode;
use fuzzy_matcher::FuzzyMatcher;
use fuzzy_matcher::skim::SkimMatcherV2;
use ratatui::layout::Rect;
use tui_input::Input;

use super::choices::Choice;
use crate::asm::Kernel;
use crate::tui::app::{KernelOwner, layout};
use crate::tui::keymap::Keystroke;
use crate::tui::widgets::canvas::inside;
use crate::tui::widgets::field;
use crate::tui::widgets::list::{Cursor, Move, Viewport};

pub struct Item {
    pub label: String,
    pub detail: String,
    pub choice: Choice,
}

impl Item {
    pub(super) fn kernel(&self) -> Option<&Kernel> {
        if let Choice::Kernel(_, all, index) = &self.choice { Some(&all[*index]) } else { None }
    }

    pub(super) fn is_of(&self, kernel: &Kernel) -> bool {
        self.kernel().is_some_and(|own| own.symbol == kernel.symbol)
    }
}

/// What a picker lists. That decides what text means that matches no item.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    Kernels(KernelOwner),
    Files,
    Commits,
    Other,
}

pub struct Picker {
    pub(super) title: String,
    pub(super) topic: Topic,
    pub(super) input: Input,
    pub(super) cursor: Cursor,
    items: Vec<Item>,
    /// These are the indices of the items that match, the best first. The cursor moves among them.
    matches: Vec<usize>,
}

impl Picker {
    pub(super) fn new(title: impl Into<String>, topic: Topic, items: Vec<Item>, row: usize) -> Self {
        let matches = (0..items.len()).collect();
        Self { title: title.into(), topic, input: Input::default(), cursor: Cursor::on(row), items, matches }
    }

    /// Adds items that have been looked up since the picker opened.
    pub(super) fn prepend(&mut self, items: Vec<Item>) {
        self.items.splice(..0, items);
        self.refilter();
    }

    /// Puts the kernels that have been looked up in place of those so far. The cursor stays on its kernel.
    pub(super) fn set_kernels(&mut self, items: Vec<Item>) {
        if items.is_empty() {
            return;
        }
        let chosen = self.chosen().and_then(Item::kernel).cloned();
        self.items.retain(|item| item.kernel().is_none());
        self.prepend(items);
        if let Some(row) = chosen.and_then(|kernel| (0..self.count()).find(|&row| self.item(row).is_of(&kernel))) {
            self.cursor = Cursor::on(row);
        }
    }

    pub(super) fn typed(&self) -> &str {
        self.input.value().trim()
    }

    /// Text with `=` in it is a setting, and so matches no item.
    pub(super) fn count(&self) -> usize {
        if self.topic != Topic::Files && self.typed().contains('=') { 0 } else { self.matches.len() }
    }

    pub(super) fn item(&self, row: usize) -> &Item {
        &self.items[self.matches[row]]
    }

    pub(super) fn chosen(&self) -> Option<&Item> {
        if self.cursor.row < self.count() { Some(self.item(self.cursor.row)) } else { None }
    }

    /// Gives where the items are drawn, under the line that is typed.
    pub(super) fn list_area(screen: Rect) -> Rect {
        let area = inside(layout::picker(screen));
        Rect { y: area.y + 1, height: area.height.saturating_sub(1), ..area }
    }

    pub(super) fn viewport(&self, screen: Rect) -> Viewport {
        Viewport::new(self.count(), Self::list_area(screen).height)
    }

    pub(super) fn press(&mut self, key: Keystroke, screen: Rect) {
        let step = match key.code {
            KeyCode::Down | KeyCode::Tab => Move::Down,
            KeyCode::Up | KeyCode::BackTab => Move::Up,
            KeyCode::PageDown => Move::PageDown,
            KeyCode::PageUp => Move::PageUp,
            _ if key.is_ctrl('n') || key.is_ctrl('j') => Move::Down,
            _ if key.is_ctrl('p') => Move::Up,
            _ => {
                field::edit(&mut self.input, key);
                return self.refilter();
            }
        };
        self.cursor.step(step, self.viewport(screen));
    }

    /// A label counts for more than a detail, and a whole word for more than scattered letters.
    pub(super) fn refilter(&mut self) {
        let plain = |text: &str| text.to_lowercase().replace(['-', '_'], " ");
        let (matcher, typed) = (SkimMatcherV2::default().ignore_case(), plain(self.typed()));
        let mut scored = Vec::new();
        for (index, item) in self.items.iter().enumerate() {
            let (label, is_in_detail) = (plain(&item.label), item.detail.to_lowercase().contains(&typed));
            // A name such as `main` or `v1.2` is not meant as scattered letters of a hash and a date.
            let may_match = self.topic != Topic::Commits || label.contains(&typed);
            let fuzzy = if may_match { matcher.fuzzy_match(&label, &typed) } else { None };
            let has_each_word = may_match && self.typed().split_whitespace().all(|word| label.contains(&plain(word)));
            if fuzzy.is_some() || is_in_detail || has_each_word {
                let closeness = [label == typed, label.starts_with(&typed), label.contains(&typed), is_in_detail];
                scored.push((index, (closeness, fuzzy)));
            }
        }
        if !typed.is_empty() {
            scored.sort_by_key(|&(_, score)| Reverse(score));
        }
        self.matches = scored.into_iter().map(|(index, _)| index).collect();
        self.cursor = Cursor::on(0);
    }
}
