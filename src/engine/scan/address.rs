//! How to open one row of a scan by itself, as a workspace with variants.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::plan::{Unit, UnitKind};
use super::{Fate, Home, Origin, Row};
use crate::engine::{BuildFlags, Opening};
use crate::options::{Key, Settings};
use crate::project::Variant;

/// What opens a source of a project, or a module of a binary.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Address {
    pub file: PathBuf,
    /// These pick its code in that file.
    settings: Settings,
    /// The `compile_commands.json` that was scanned.
    database: Option<PathBuf>,
}

/// A row, with all that it takes to show it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Selection {
    pub address: Address,
    pub symbol: Option<String>,
    /// The variants that are A and B, where that is not the base.
    pub sides: [Option<Variant>; 2],
}

impl Address {
    pub fn opening(&self, of_scan: Opening) -> Opening {
        Opening {
            settings: self.settings.over(&of_scan.settings),
            build_flags: self.database.clone().map_or(of_scan.build_flags, BuildFlags::Database),
            kernel: None,
            ..of_scan
        }
    }
}

impl From<Address> for Selection {
    fn from(address: Address) -> Self {
        Self { address, symbol: None, sides: [None, None] }
    }
}

impl Unit {
    pub(super) fn address(&self) -> Address {
        let (file, database) = match &self.kind {
            UnitKind::Source { opened, opening } => match &opening.build_flags {
                BuildFlags::Database(path) => (opened, Some(path.clone())),
                _ => (opened, None),
            },
            UnitKind::Module { binary, .. } => (&binary.path, None),
        };
        Address { file: file.clone(), settings: self.own.clone(), database }
    }
}

impl Home {
    fn address(&self) -> Option<Address> {
        self.unit.as_ref().map(Unit::address)
    }

    /// The settings that give the very code that was scanned. For a binary's, the base may be assembled again.
    fn as_scanned(&self) -> Settings {
        if self.origin == Origin::Binary { Settings::default().with(&Key::ORIGINAL, true) } else { Settings::default() }
    }
}

impl Row {
    /// There is none for a kernel that only a baseline has.
    pub fn selection(&self) -> Option<Selection> {
        let address = self.home.address()?;
        let mut selection = Selection { symbol: Some(self.figures.symbol.clone()), ..address.clone().into() };
        if let Some(before) = self.change.as_ref().and_then(|change| change.before.as_ref())
            && let Some(earlier) = before.home.address()
            && self.fate() != Some(Fate::Identical)
        {
            let mut settings = earlier.settings.over(&before.home.as_scanned());
            if earlier.file != address.file && settings.source().is_none() {
                settings.set(&Key::SOURCE, &*earlier.file.to_string_lossy());
            }
            let own = self.home.as_scanned();
            let now = if own.is_empty() { None } else { Some(Variant::new("original", own)) };
            selection.sides = [Some(Variant::new("before", settings)), now];
        }
        Some(selection)
    }
}
