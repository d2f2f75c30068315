//! Where the user is in the Source tab.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::file::SourceFile;
use crate::asm::listing::Place;
use crate::support::diagnostic::Diagnostic;
use crate::tui::widgets::list::Cursor;

/// A file on disk, and a line of it that is counted from 1.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourcePlace {
    pub path: PathBuf,
    pub line: Option<u32>,
}

impl SourcePlace {
    pub fn of(diagnostic: &Diagnostic) -> Option<Self> {
        Some(Self { path: diagnostic.path()?, line: diagnostic.line })
    }
}

#[derive(Default)]
pub struct SourceView {
    pub file: Option<Arc<SourceFile>>,
    /// The listings call the file this. There is no name if they do not use it, or if it has been edited since.
    pub name: Option<Arc<str>>,
    pub cursor: Cursor,
    /// So many columns are scrolled out of view on the left.
    pub scroll: u16,
}

impl SourceView {
    pub fn readable(&self) -> Option<&Arc<SourceFile>> {
        self.file.as_ref().filter(|file| file.is_readable())
    }

    pub fn shows(&self, path: &Path) -> bool {
        self.file.as_ref().is_some_and(|file| file.path == path)
    }

    pub fn lines(&self) -> &[String] {
        self.file.as_ref().map_or(&[], |file| &file.lines)
    }

    /// The cursor stays where it is if this is only a newer copy of the file in view.
    pub fn open(&mut self, file: Arc<SourceFile>, name: Option<Arc<str>>) {
        if !self.shows(&file.path) {
            *self = Self::default();
        }
        self.cursor.row = self.cursor.row.min(file.lines.len().saturating_sub(1));
        self.file = Some(file);
        self.name = name;
    }

    pub fn go_to_line(&mut self, line: u32) {
        let row = (line as usize).min(self.lines().len()).saturating_sub(1);
        if row != self.cursor.row {
            self.cursor.jump(row);
        }
    }

    /// Gives what the listings call a row, if they know this file.
    pub fn place_of(&self, row: usize) -> Option<Place> {
        Some(Place { file: self.name.clone()?, line: row as u32 + 1 })
    }
}
