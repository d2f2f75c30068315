//! The user's configuration file.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;

use super::keymap::Keymap;
use super::theme::{self, Depth, Theme};
use crate::support::diagnostic::Result;
use crate::support::files;

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a key in quotes, or a list of keys")]
enum Keys {
    One(String),
    Several(Vec<String>),
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    theme: Option<String>,
    mouse: Option<bool>,
    effect_map: Option<bool>,
    keys: BTreeMap<String, Keys>,
    /// Every command has read this already.
    #[serde(rename = "via")]
    _via: Option<String>,
}

pub struct Config {
    pub theme: Theme,
    pub depth: Depth,
    pub keymap: Keymap,
    pub mouse: bool,
    pub effect_map: bool,
    /// These are the bundled themes and the user's own.
    pub theme_names: Vec<String>,
    /// A toolchain would be installed under this folder.
    pub data_folder: PathBuf,
}

impl Config {
    pub fn for_terminal(colours: bool) -> Result<Self> {
        crossterm::style::force_color_output(colours);
        let depth = if colours { Depth::of_terminal() } else { Depth::None };
        let path = files::config_file();
        let text = if path.exists() { files::read_text(&path)? } else { String::new() };
        Self::parse(&text, depth).map_err(|mut error| {
            error.diagnostics[0].file.get_or_insert(path.to_string_lossy().into());
            error
        })
    }

    fn parse(text: &str, depth: Depth) -> Result<Self> {
        let file: File = files::parse_toml(text, &files::config_file())?;
        let list = |keys| match keys {
            Keys::One(key) => vec![key],
            Keys::Several(keys) => keys,
        };
        Ok(Self {
            theme: Theme::load(file.theme.as_deref().unwrap_or(theme::DEFAULT), depth)?,
            depth,
            keymap: Keymap::new(&file.keys.into_iter().map(|(name, keys)| (name, list(keys))).collect())?,
            mouse: file.mouse.unwrap_or(true),
            effect_map: file.effect_map.unwrap_or(true),
            theme_names: Theme::names(),
            data_folder: files::data_folder(),
        })
    }

    /// Gives the defaults, and reads nothing of the user's.
    #[cfg(test)]
    pub fn for_tests() -> Self {
        Self {
            theme: Theme::default(),
            depth: Depth::Full,
            keymap: Keymap::new(&BTreeMap::new()).unwrap(),
            mouse: true,
            effect_map: true,
            theme_names: vec![theme::DEFAULT.into()],
            data_folder: PathBuf::new(),
        }
    }
}
