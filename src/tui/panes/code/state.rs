//! What the code tabs show, and where the user is in each.

use std::path::Path;
use std::sync::Arc;

use super::comparison::CodeComparison;
use super::file::SourceFile;
use super::link::{Bookmark, Link};
use super::listing::{Arrangement, ListingView};
use super::profile::{Counts, ShownProfile};
use super::reading::LineCode;
use super::search::MarkedRegister;
use super::source::{SourcePlace, SourceView};
use crate::asm::listing::{Language, Place};

pub const LANGUAGES: [Language; 2] = [Language::Sass, Language::Ptx];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tab {
    Summary,
    /// The SASS tab or the PTX tab.
    Listing(Language),
    Source,
    Registers,
}

impl Tab {
    pub const SASS: Self = Self::Listing(Language::Sass);
    pub const PTX: Self = Self::Listing(Language::Ptx);

    pub fn title(self) -> &'static str {
        match self {
            Self::Summary => "Summary",
            Self::Listing(Language::Sass) => "SASS",
            Self::Listing(Language::Ptx) => "PTX",
            Self::Source => "Source",
            Self::Registers => "Registers",
        }
    }
}

#[derive(Default)]
pub struct CodePane {
    pub(super) comparison: Option<Arc<CodeComparison>>,
    /// These are in the order of `LANGUAGES`.
    listings: [ListingTab; 2],
    pub(super) source: SourceView,
    pub(super) summary_top: usize,
    pub(super) arrangement: Arrangement,
    pub(super) shows_control_bits: bool,
    /// It is of the sides of `comparison`.
    pub(super) profile: Option<Arc<ShownProfile>>,
    pub(super) counts: Counts,
    pub(super) orders_by_time: bool,
    /// This is the index of the finding that the user went to last.
    pub(super) last_finding: Option<usize>,
    /// The text that is searched for is kept in lower case.
    pub(super) search: String,
    pub(super) marked: Option<MarkedRegister>,
    /// The other tabs mark the lines that belong to the one that was selected last.
    pub(super) link: Option<Link>,
    /// The pane reads no file. It asks for one here, and is given it through [`Self::take_source`].
    pub file_to_read: Option<SourcePlace>,
}

/// What the SASS tab or the PTX tab shows, and what it remembers when other code takes its place.
#[derive(Default)]
struct ListingTab {
    view: Option<ListingView>,
    bookmark: Option<Bookmark>,
    folds_are_open: bool,
}

impl CodePane {
    /// Keeps the user's place where the same code, or else the same source line, is there to go to.
    pub fn show(&mut self, comparison: Arc<CodeComparison>) {
        let old = self.comparison.take();
        self.clear();
        self.comparison = Some(comparison.clone());
        for (tab, language) in self.listings.iter_mut().zip(LANGUAGES) {
            let Some(listings) = comparison.listings(language) else { continue };
            let mut view = ListingView::new(listings.clone(), self.arrangement, tab.folds_are_open);
            if let Some(spot) = tab.bookmark.as_ref().and_then(|bookmark| bookmark.find_in(&comparison)) {
                view.point_at(spot);
            }
            tab.view = Some(view);
        }

        let new = comparison.newest_side();
        let old = old.as_deref().map(CodeComparison::newest_side);
        let is_other_file = old.is_some_and(|old| old.source != new.source);
        self.match_source_to(&comparison, is_other_file);
        let is_other_kernel = old.is_none_or(|old| old.kernel.symbol != new.kernel.symbol);
        if (is_other_kernel || is_other_file)
            && let Some(start) = comparison.first_place()
        {
            self.go_to_place(start);
        }
    }

    fn match_source_to(&mut self, comparison: &CodeComparison, is_other_file: bool) {
        match self.source.readable().cloned() {
            Some(shown) if !is_other_file => {
                // Where the file in view is not the comparison's copy, either may be the newer.
                if comparison.file_at(&shown.path).is_some_and(|own| own.file.lines != shown.lines) {
                    self.reread_source(&shown.path);
                }
                self.open(shown);
            }
            _ => self.open(comparison.files[0].file.clone()),
        }
    }

    /// Shows no code until the next comparison. The source stays.
    pub fn clear(&mut self) {
        self.comparison = None;
        self.profile = None;
        self.source.name = None;
        self.marked = None;
        self.link = None;
        for tab in &mut self.listings {
            if let Some(view) = tab.view.take() {
                tab.folds_are_open = view.folds_are_open;
            }
        }
    }

    /// Asks for the file in view as it is now, or for `main` if none is in view.
    pub fn reread_source(&mut self, main: &Path) {
        let path = self.source.readable().map_or(main, |file| &file.path);
        self.file_to_read.get_or_insert(SourcePlace { path: path.into(), line: None });
    }

    /// Goes to a line of any file, as that file is now.
    pub fn show_source(&mut self, path: &Path, line: u32) {
        if self.source.shows(path) {
            self.source.go_to_line(line);
        }
        self.file_to_read = Some(SourcePlace { path: path.into(), line: Some(line) });
    }

    /// Takes a file that was asked for. One that was only read again is dropped if the user has left it meanwhile.
    pub fn take_source(&mut self, file: Arc<SourceFile>, line: Option<u32>) {
        if let Some(line) = line {
            self.open(file);
            self.source.go_to_line(line);
        } else if self.source.readable().is_none() || self.source.shows(&file.path) {
            self.open(file);
        }
    }

    /// Gives the file and line that an editor should open.
    pub fn source_place(&self, tab: Tab) -> Option<SourcePlace> {
        if let Tab::Listing(language) = tab
            && let Some(view) = self.listing(language)
            && let Some(spot) = view.spot()
            && let Some(place) = view.listings.place(spot)
            && let Some(file) = self.readable_file(place)
        {
            return Some(SourcePlace { path: file.path.clone(), line: Some(place.line) });
        }
        let file = self.source.readable()?;
        Some(SourcePlace { path: file.path.clone(), line: Some(self.source.cursor.row as u32 + 1) })
    }

    pub(super) fn listing(&self, language: Language) -> Option<&ListingView> {
        self.listings[language as usize].view.as_ref()
    }

    pub(super) fn listing_mut(&mut self, language: Language) -> Option<&mut ListingView> {
        self.listings[language as usize].view.as_mut()
    }

    /// Remembers the line under the cursor of a listing, for when other code takes its place.
    pub(super) fn set_bookmark(&mut self, language: Language) {
        if let Some(comparison) = self.comparison.clone()
            && let Some(spot) = self.listing(language).and_then(ListingView::spot)
        {
            self.listings[language as usize].bookmark = Some(Bookmark { comparison, language, spot });
        }
    }

    pub(super) fn open(&mut self, file: Arc<SourceFile>) {
        let name = self.comparison.as_ref().and_then(|comparison| comparison.name_of(&file));
        self.source.open(file, name);
    }

    pub(super) fn go_to_place(&mut self, place: &Place) {
        let Some(file) = self.readable_file(place).cloned() else { return };
        if !self.source.shows(&file.path) {
            self.open(file);
        }
        self.source.go_to_line(place.line);
    }

    fn readable_file(&self, place: &Place) -> Option<&Arc<SourceFile>> {
        self.comparison.as_ref()?.file(place).filter(|file| file.is_readable())
    }

    /// Gives the side that the source in view is shown for: B, unless only A is made of that file.
    pub(super) fn source_side(&self) -> Option<usize> {
        let comparison = self.comparison.as_ref()?;
        let name = self.source.name.as_ref()?;
        let user = (0..comparison.sides.len()).rfind(|&side| comparison.uses(side, name));
        Some(user.unwrap_or(comparison.newest()))
    }

    /// Gives what a row of the source in view became on one side.
    pub(super) fn line_code(&self, language: Language, side: usize, row: usize) -> Option<&LineCode> {
        self.listing(language)?.listings.sides.get(side)?.by_place.get(&self.source.place_of(row)?)
    }
}
