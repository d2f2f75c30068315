//! Clicks and the wheel.

use crossterm::event::{KeyCode, KeyEvent, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::{Position, Rect};

use crate::tui::action::{Action, Move};
use crate::tui::layout::{self, Areas, inside};
use crate::tui::message::Effect;
use crate::tui::overlay::Overlay;
use crate::tui::state::{Pane, State, Tab};
use crate::tui::{code, sweep};

/// The columns at the start of an option's row that hold its box.
const BOX_WIDTH: u16 = 4;

impl State {
    pub(super) fn mouse(&mut self, event: MouseEvent) -> Option<Effect> {
        let at = Position::new(event.column, event.row);
        let areas = Areas::of(self);
        let panes = [(Pane::Options, areas.options), (Pane::Variants, areas.variants), (Pane::Tabs, areas.tabs)];
        let pane = panes.into_iter().find(|(_, area)| area.contains(at)).map(|(pane, _)| pane);
        match event.kind {
            MouseEventKind::ScrollDown => self.wheel(pane, Move::Down),
            MouseEventKind::ScrollUp => self.wheel(pane, Move::Up),
            MouseEventKind::Down(MouseButton::Left) if self.overlay.is_some() => self.click_overlay(at),
            MouseEventKind::Down(MouseButton::Left) => {
                self.focus = pane?;
                self.click(&areas, at)
            }
            _ => None,
        }
    }

    /// Moves in the pane under the pointer, as its own keys would, and leaves the focus where it is.
    fn wheel(&mut self, pane: Option<Pane>, step: Move) -> Option<Effect> {
        if self.overlay.is_some() {
            return self.press(KeyEvent::from(if step == Move::Down { KeyCode::Down } else { KeyCode::Up }).into());
        }
        match (pane?, self.tab) {
            (Pane::Tabs, Tab::Tune) => {
                return self.act(Action::Sweep(if step == Move::Down {
                    sweep::Action::Down
                } else {
                    sweep::Action::Up
                }));
            }
            (Pane::Tabs, tab) if tab.code().is_some() => {
                let action = if step == Move::Down { code::Action::Down } else { code::Action::Up };
                (0..3).for_each(|_| self.code_action(action));
            }
            (pane, _) => self.move_in(pane, step),
        }
        None
    }

    fn click(&mut self, areas: &Areas, at: Position) -> Option<Effect> {
        let row_in = |area: Rect, top: usize| area.contains(at).then(|| top + usize::from(at.y - area.y));
        let content = inside(areas.tabs);
        match self.focus {
            Pane::Options => {
                let list = areas.option_parts()[0];
                let key = self.option_rows().get(row_in(list, self.options.cursor.top)?)?.key()?.to_owned();
                let toggles = key == self.options.key || at.x < list.x + BOX_WIDTH;
                self.options.key = key;
                return toggles.then(|| self.act(Action::Toggle))?;
            }
            Pane::Variants => {
                self.variants.b =
                    row_in(areas.table_rows(), self.table.top).filter(|&row| row < self.variants.rows.len())?;
            }
            Pane::Tabs if !content.contains(at) => {
                self.tab = areas.tab_labels(self).iter().find(|(.., area)| area.contains(at))?.0
            }
            Pane::Tabs => match self.tab.code() {
                Some(tab) => self.viewer.click(tab, content, at.x, at.y),
                None if self.tab == Tab::Tune => self.sweep.click(content, at.x, at.y),
                None if self.tab == Tab::Log => self.log.at = row_in(content, self.log.top)?,
                None => {}
            },
        }
        None
    }

    /// A click chooses an item, and one beside a list or the help closes it. Typed text is never lost to a click.
    fn click_overlay(&mut self, at: Position) -> Option<Effect> {
        let area = inside(layout::picker(self.size));
        match &mut self.overlay {
            Some(Overlay::Picker(picker)) if area.contains(at) => {
                let row = picker.cursor.top + usize::from(at.y.checked_sub(area.y + 1)?);
                picker.cursor.at = Some(row).filter(|&row| row < picker.count())?;
                return self.press(KeyEvent::from(KeyCode::Enter).into());
            }
            Some(Overlay::Picker(_) | Overlay::Help(_) | Overlay::Text(..)) => self.overlay = None,
            _ => {}
        }
        None
    }
}
