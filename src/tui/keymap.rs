//! Which key does what: the defaults with the user's changes. Help and hints are read from here.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::action::{self, Action, Scope};
use super::panes::sweep;
use crate::support::diagnostic::{Error, Result};
use crate::support::text;

const NAMED: [(&str, KeyCode); 16] = [
    ("space", KeyCode::Char(' ')),
    ("enter", KeyCode::Enter),
    ("esc", KeyCode::Esc),
    ("tab", KeyCode::Tab),
    ("shift-tab", KeyCode::BackTab),
    ("backspace", KeyCode::Backspace),
    ("delete", KeyCode::Delete),
    ("insert", KeyCode::Insert),
    ("up", KeyCode::Up),
    ("down", KeyCode::Down),
    ("left", KeyCode::Left),
    ("right", KeyCode::Right),
    ("home", KeyCode::Home),
    ("end", KeyCode::End),
    ("pageup", KeyCode::PageUp),
    ("pagedown", KeyCode::PageDown),
];
const HELD: [(&str, KeyModifiers); 2] = [("ctrl", KeyModifiers::CONTROL), ("alt", KeyModifiers::ALT)];

/// Shift is part of the character, and so is not kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Keystroke {
    pub code: KeyCode,
    pub held: KeyModifiers,
}

impl From<KeyEvent> for Keystroke {
    fn from(event: KeyEvent) -> Self {
        Self { code: event.code, held: event.modifiers & (KeyModifiers::CONTROL | KeyModifiers::ALT) }
    }
}

impl From<KeyCode> for Keystroke {
    fn from(code: KeyCode) -> Self {
        Self { code, held: KeyModifiers::NONE }
    }
}

impl Keystroke {
    pub fn is_motion(self) -> bool {
        use KeyCode::{Down, End, Home, Left, PageDown, PageUp, Right, Up};
        matches!(self.code, Up | Down | Left | Right | Home | End | PageUp | PageDown)
    }

    pub fn is_ctrl(self, letter: char) -> bool {
        self == Self { code: KeyCode::Char(letter), held: KeyModifiers::CONTROL }
    }
}

impl FromStr for Keystroke {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.to_lowercase();
        for (name, modifier) in HELD {
            if let Some(rest) = lower.strip_prefix(name).and_then(|rest| rest.strip_prefix(['-', '+'])) {
                return rest.parse().map(|key: Self| Self { held: key.held | modifier, ..key });
            }
        }
        if let Ok(character) = text.parse() {
            return Ok(KeyCode::Char(character).into());
        }
        if let Some(&(_, code)) = NAMED.iter().find(|(name, _)| *name == lower) {
            return Ok(code.into());
        }
        if let Some(Ok(number)) = lower.strip_prefix('f').map(str::parse) {
            return Ok(KeyCode::F(number).into());
        }
        Err(format!("`{text}` is not a key; write one like b, B, ctrl-b, f5, space or pagedown"))
    }
}

impl fmt::Display for Keystroke {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let held =
            HELD.iter().filter(|(_, modifier)| self.held.contains(*modifier)).map(|(name, _)| format!("{name}-"));
        let name = match (self.code, NAMED.iter().find(|(_, code)| *code == self.code)) {
            (_, Some((name, _))) => (*name).into(),
            (KeyCode::Char(c), _) => c.to_string(),
            (other, _) => other.to_string().to_lowercase(),
        };
        f.pad(&held.chain([name]).collect::<String>())
    }
}

#[derive(Clone, Debug)]
pub struct Binding {
    pub scope: Scope,
    pub action: Action,
    pub name: &'static str,
    pub keys: Vec<Keystroke>,
    pub help: &'static str,
}

impl Binding {
    pub fn key_list(&self) -> String {
        self.keys.iter().map(Keystroke::to_string).collect::<Vec<_>>().join(" ")
    }
}

#[derive(Clone, Debug)]
pub struct Keymap {
    pub bindings: Vec<Binding>,
}

impl Keymap {
    /// `changes` gives some actions, by name, the keys that replace their defaults. Such a key does nothing else.
    pub fn new(changes: &BTreeMap<String, Vec<String>>) -> Result<Self> {
        let keys = |list: Vec<&str>| {
            list.into_iter().map(|key| key.parse().map_err(Error::input)).collect::<Result<Vec<Keystroke>>>()
        };
        let mut bindings = Vec::new();
        for (scope, (action, name, default, help)) in action::defaults() {
            bindings.push(Binding { scope, action, name, help, keys: keys(default.split_whitespace().collect())? });
        }
        let first_of_sweep = bindings.iter().take_while(|binding| binding.scope != Scope::Sweep).count();
        for (step, name, help) in sweep::OLD_MOVES.into_iter().rev() {
            if changes.contains_key(name) {
                let action = Action::Sweep(sweep::Action::Move(step));
                bindings.insert(first_of_sweep, Binding { scope: Scope::Sweep, action, name, help, keys: vec![] });
            }
        }
        let mut taken: Vec<(Keystroke, &str)> = Vec::new();
        for (name, list) in changes {
            if bindings.iter().all(|binding| binding.name != name) {
                let hint = text::did_you_mean(name, bindings.iter().map(|binding| binding.name));
                return Err(Error::input(format!("no action is called `{name}`{hint}")));
            }
            let wanted = keys(list.iter().map(String::as_str).collect())?;
            if let Some((key, other)) = taken.iter().find(|(key, _)| wanted.contains(key)) {
                return Err(Error::input(format!("`{key}` is given to both {other} and {name}; change one")));
            }
            taken.extend(wanted.iter().map(|key| (*key, name.as_str())));
            for binding in &mut bindings {
                binding.keys.retain(|key| !wanted.contains(key));
                if binding.name == name {
                    binding.keys.clone_from(&wanted);
                }
            }
        }
        Ok(Self { bindings })
    }

    /// `scopes` starts with the innermost.
    pub fn action(&self, scopes: &[Scope], key: Keystroke) -> Option<Action> {
        let within = |scope: &Scope| self.bindings.iter().find(|b| b.scope == *scope && b.keys.contains(&key));
        scopes.iter().find_map(within).map(|binding| binding.action)
    }

    /// Gives a key that does `action` in `scopes`.
    pub fn key(&self, scopes: &[Scope], action: Action) -> Option<Keystroke> {
        let keys = self.bindings.iter().filter(|binding| binding.action == action).flat_map(|binding| &binding.keys);
        keys.copied().find(|key| self.action(scopes, *key) == Some(action))
    }

    /// Gives a key that does `action` in its own scope.
    pub fn first_key(&self, action: Action) -> Option<Keystroke> {
        self.bindings.iter().find(|binding| binding.action == action)?.keys.first().copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plus_may_join_a_modifier_or_be_the_key() {
        let shown = ["Ctrl+B", "alt-+", "ctrl+alt+-"].map(|text| text.parse::<Keystroke>().unwrap().to_string());
        assert_eq!(shown, ["ctrl-b", "alt-+", "ctrl-alt--"]);
    }

    fn keymap(changes: &[(&str, &str)]) -> Result<Keymap> {
        Keymap::new(&changes.iter().map(|&(name, key)| (name.into(), vec![key.into()])).collect())
    }

    #[test]
    fn no_two_actions_of_a_scope_share_a_key_and_keys_read_back() {
        let keymap = keymap(&[]).unwrap();
        for binding in &keymap.bindings {
            for key in &binding.keys {
                assert_eq!(keymap.action(&[binding.scope], *key), Some(binding.action), "{key} of {}", binding.name);
                assert_eq!(key.to_string().parse(), Ok(*key));
            }
        }
    }

    #[test]
    fn the_manual_lists_every_binding() {
        let row = |binding: &Binding| {
            let keys: Vec<_> = binding.keys.iter().map(|key| format!("`{key}`")).collect();
            format!("| {} | `{}` | {} |\n", keys.join(" "), binding.name, binding.help)
        };
        let bindings = keymap(&[]).unwrap().bindings;
        let table = |same: &[Binding]| {
            let rows: String = same.iter().map(row).collect();
            format!("\n### {}\n\n| Keys | Name | Does |\n| --- | --- | --- |\n{rows}", same[0].scope.title())
        };
        let tables: String = bindings.chunk_by(|a, b| a.scope == b.scope).map(table).collect();
        assert!(include_str!("../../docs/keys.md").ends_with(&tables), "docs/keys.md should end with:\n{tables}");
    }

    #[test]
    fn a_rebound_key_does_only_its_new_action() {
        let keymap = keymap(&[("bench", "Space"), ("quit", "Ctrl+Q")]).unwrap();
        let action = |key: &str| keymap.action(&[Scope::Options, Scope::Global], key.parse().unwrap());
        assert_eq!([action("space"), action("b"), action("ctrl-q")], [Some(Action::Bench), None, Some(Action::Quit)]);
        assert!(self::keymap(&[("bnech", "b")]).unwrap_err().message().contains("`bench`"));
        assert!(self::keymap(&[("bench", "x"), ("tune", "x")]).unwrap_err().message().contains("both"));
    }
}
