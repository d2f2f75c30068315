//! The tabs that show code: the summary, SASS, PTX, the source and the registers.

mod action;
mod arrows;
mod comparison;
mod cursor;
mod file;
mod link;
mod pane;
#[cfg(test)]
mod tests;
mod update;
mod view;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use action::{Action, BINDINGS, hints};
pub use comparison::Comparison;

use crate::asm::listing::{Language, Place, Register};
pub use crate::report::diff::Side;
use comparison::{Listings, Share};
use cursor::Cursor;
use file::SourceFile;
use link::Link;
use pane::{Arrangement, Pane};

const LANGUAGES: [Language; 2] = [Language::Sass, Language::Ptx];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tab {
    Summary,
    Sass,
    Ptx,
    Source,
    Registers,
}

impl Tab {
    fn language(self) -> Option<Language> {
        match self {
            Self::Sass => Some(Language::Sass),
            Self::Ptx => Some(Language::Ptx),
            _ => None,
        }
    }
}

#[derive(Default)]
pub struct Viewer {
    comparison: Option<Arc<Comparison>>,
    /// In the order of `LANGUAGES`.
    panes: [Pane; 2],
    /// Where the user last went in each, for when other code takes its place.
    bookmarks: [Option<Bookmark>; 2],
    arrangement: Arrangement,
    control_bits: bool,
    file: Option<Arc<SourceFile>>,
    /// What the listings call `file`. `None` if they do not use it, or it has been edited since they were made.
    file_name: Option<Arc<str>>,
    source: Cursor,
    summary_top: usize,
    /// In lower case.
    search: String,
    marked: Option<Marked>,
    link: Option<Link>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Marked {
    language: Language,
    side: usize,
    register: Register,
    /// The line that it was picked on, and its turn among that line's registers.
    picked: (usize, usize),
}

struct Bookmark {
    /// The line on each side, with that side's code hash and length.
    lines: Vec<(String, usize, usize)>,
    link: Link,
}

impl Viewer {
    /// Keeps the user's place where the same code, or else the same source line, is there to go to.
    pub fn set(&mut self, comparison: Arc<Comparison>) {
        if self.comparison.as_ref().is_some_and(|old| Arc::ptr_eq(old, &comparison)) {
            return;
        }
        let symbol = |comparison: &Comparison| comparison.sides[comparison.newest()].kernel.symbol.clone();
        let other_kernel = self.comparison.as_deref().map(symbol) != Some(symbol(&comparison));
        (self.marked, self.link) = (None, None);
        for (index, language) in LANGUAGES.into_iter().enumerate() {
            let listings = comparison.listings(language);
            self.panes[index].restart(listings, self.arrangement);
            let Some((listings, bookmark)) = listings.zip(self.bookmarks[index].as_ref()) else { continue };
            let same_code = listings.sides.iter().enumerate().find_map(|(side, reading)| {
                let identity = (&comparison.sides[side].kernel.code_hash.to_string(), reading.code.lines().len());
                bookmark.lines.iter().find(|(hash, length, _)| (hash, *length) == identity).map(|found| (side, found.2))
            });
            same_code
                .or_else(|| bookmark.link.first(listings))
                .into_iter()
                .for_each(|spot| self.panes[index].point_at(spot));
        }
        let start = LANGUAGES.iter().find_map(|&language| {
            let listing = &comparison.listings(language)?.sides.last()?.code.listing;
            (0..listing.lines.len()).find_map(|at| listing.place(at)).cloned()
        });
        // Where the file in view is not the comparison's copy, either may be the newer.
        let current = |file: Arc<SourceFile>| match comparison.files.iter().find(|(_, own)| own.path == file.path) {
            Some((_, own)) if own.lines != file.lines => SourceFile::read(&file.path).into(),
            _ => file,
        };
        let file = self.file.clone().filter(|file| file.fault.is_none()).map(current);
        let file = file.or_else(|| comparison.files.first().map(|(_, file)| file.clone()));
        self.comparison = Some(comparison);
        file.into_iter().for_each(|file| self.open(file));
        start.filter(|_| other_kernel).into_iter().for_each(|place| self.go_to_place(&place));
    }

    /// Shows no code until the next `set`. The source stays.
    pub fn clear(&mut self) {
        (self.comparison, self.file_name, self.marked, self.link) = (None, None, None, None);
        self.panes.iter_mut().for_each(|pane| pane.restart(None, self.arrangement));
    }

    /// Shows a line of a file as it is now. Without a `line`, a file that is in view stays there and is read again.
    pub fn show_source(&mut self, path: &Path, line: Option<u32>) {
        let in_view = self.file.as_ref().filter(|file| line.is_none() && file.fault.is_none());
        self.open(SourceFile::read(in_view.map_or(path, |file| &file.path)).into());
        line.into_iter().for_each(|line| self.go_to_line(line));
    }

    /// The file and line that an editor should open.
    pub fn source_place(&self, tab: Tab) -> Option<(PathBuf, u32)> {
        let of_listing = tab.language().and_then(|language| {
            let (side, at) = self.pane(language).spot()?;
            let place = self.listings(language)?.sides[side].code.listing.place(at)?;
            Some((self.comparison.as_ref()?.file(place)?, place.line))
        });
        let in_view = self.file.as_ref().map(|file| (file, self.source.at as u32 + 1));
        [of_listing, in_view]
            .into_iter()
            .flatten()
            .find(|(file, _)| file.fault.is_none())
            .map(|(file, line)| (file.path.clone(), line))
    }

    fn listings(&self, language: Language) -> Option<&Listings> {
        self.comparison.as_ref()?.listings(language)
    }

    fn pane(&self, language: Language) -> &Pane {
        &self.panes[language as usize]
    }

    fn open(&mut self, file: Arc<SourceFile>) {
        if self.file.as_ref().is_none_or(|old| old.path != file.path) {
            self.source = Cursor::default();
        }
        self.source.at = self.source.at.min(file.lines.len().saturating_sub(1));
        let mut known = self.comparison.iter().flat_map(|comparison| &comparison.files);
        let same = known.find(|(_, own)| Arc::ptr_eq(own, &file) || own.path == file.path && own.lines == file.lines);
        self.file_name = same.map(|(name, _)| name.clone()).filter(|name| !name.is_empty());
        self.file = Some(file);
    }

    fn go_to_line(&mut self, line: u32) {
        let at = (line as usize).min(self.file.as_ref().map_or(0, |file| file.lines.len())).saturating_sub(1);
        if at != self.source.at {
            self.source.jump(at);
        }
    }

    fn go_to_place(&mut self, place: &Place) {
        let Some(file) = self.comparison.as_ref().and_then(|comparison| comparison.file(place)).cloned() else {
            return;
        };
        if file.fault.is_none() {
            if self.file.as_ref().is_none_or(|shown| shown.path != file.path) {
                self.open(file);
            }
            self.go_to_line(place.line);
        }
    }

    /// The place of a row of the source in view, if the listings know that file.
    fn place_at(&self, row: usize) -> Option<Place> {
        Some(Place { file: self.file_name.clone()?, line: row as u32 + 1 })
    }

    /// What a row of the source in view became on one side.
    fn share(&self, language: Language, side: usize, row: usize) -> Option<&Share> {
        self.listings(language)?.sides.get(side)?.by_place.get(&self.place_at(row)?)
    }
}
