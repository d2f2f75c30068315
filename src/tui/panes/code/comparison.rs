//! All that the code tabs show of one or two variants, worked out once and away from the screen.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use super::file::SourceFile;
use super::listing::Spot;
use super::reading::Listings;
use crate::analysis::diff::{A, Tally};
use crate::asm::listing::{Language, Listing, Place};
use crate::engine::Workspace;
use crate::engine::diff::Side;
use crate::report::diff::summary::{self, Section};
use crate::source::Snapshot;
use crate::support::diagnostic::{Error, Result};
use crate::tui::highlight;
use crate::tui::widgets::list::{Direction, round_from};

pub struct CodeComparison {
    /// These are A, and B if there is one.
    pub sides: Vec<Side>,
    sass: Option<Arc<Listings>>,
    sass_error: Option<Error>,
    ptx: Option<Arc<Listings>>,
    /// The newest side's own file comes first. There is always at least that one.
    pub(super) files: Vec<UsedFile>,
    pub(super) summary: Vec<Section>,
}

/// A file that a side was compiled from.
pub struct UsedFile {
    /// The listings call it this. Code without line information has no name for its source.
    pub name: Option<Arc<str>>,
    pub file: Arc<SourceFile>,
}

impl CodeComparison {
    /// `sass` is `None` while it is being disassembled. This reads the source files, and so belongs in the background.
    pub fn new(
        workspace: &Workspace,
        sides: Vec<Side>,
        sass: Option<Result<Arc<Listings>>>,
        ptx: Option<Arc<Listings>>,
    ) -> Self {
        highlight::load();
        let (sass, sass_error) = match sass {
            Some(Ok(sass)) => (Some(sass), None),
            Some(Err(error)) => (None, Some(error)),
            None => (None, None),
        };
        let mut files = Vec::new();
        for (index, side) in sides.iter().enumerate().rev() {
            let listings = sass.iter().chain(&ptx).map(|listings| &listings.sides[index].code.listing);
            add_files(&mut files, &workspace.snapshot, &side.source, listings);
        }
        let summary = summarise(&sides, sass.as_deref(), ptx.as_deref());
        Self { sides, sass, sass_error, ptx, files, summary }
    }

    pub fn awaits_sass(&self) -> bool {
        self.sass.is_none() && self.sass_error.is_none()
    }

    pub fn sass_error(&self) -> Option<&Error> {
        self.sass_error.as_ref()
    }

    /// Says why there is no listing in `language`.
    pub(super) fn why_no(&self, language: Language) -> &'static str {
        match language {
            Language::Sass if self.awaits_sass() => "waiting for the SASS…",
            Language::Sass => "there is no SASS; the log says why",
            Language::Ptx => "there is no PTX of this kernel",
        }
    }

    pub(super) fn listings(&self, language: Language) -> Option<&Arc<Listings>> {
        match language {
            Language::Sass => self.sass.as_ref(),
            Language::Ptx => self.ptx.as_ref(),
        }
    }

    /// Gives B, or A when it is alone.
    pub(super) fn newest(&self) -> usize {
        self.sides.len() - 1
    }

    pub(super) fn newest_side(&self) -> &Side {
        &self.sides[self.newest()]
    }

    /// Gives the source line at which the newest side's code starts.
    pub(super) fn first_place(&self) -> Option<&Place> {
        let side = self.newest();
        let mut listings = self.sass.iter().chain(&self.ptx);
        listings.find_map(|listings| (0..listings.length(side)).find_map(|line| listings.place(Spot { side, line })))
    }

    /// Says whether a side has code from the file that the listings call `name`.
    pub(super) fn uses(&self, side: usize, name: &str) -> bool {
        self.sass.iter().chain(&self.ptx).any(|listings| listings.sides[side].files.contains(name))
    }

    pub(super) fn file(&self, place: &Place) -> Option<&Arc<SourceFile>> {
        self.files.iter().find(|used| used.name.as_ref() == Some(&place.file)).map(|used| &used.file)
    }

    pub(super) fn file_at(&self, path: &Path) -> Option<&UsedFile> {
        self.files.iter().find(|used| used.file.path == path)
    }

    /// Gives what the listings call `file`, unless it has been edited since they were made.
    pub(super) fn name_of(&self, file: &SourceFile) -> Option<Arc<str>> {
        let used = self.file_at(&file.path)?;
        if used.file.lines == file.lines { used.name.clone() } else { None }
    }

    /// Gives the next file that can be read, and goes round at the end.
    pub(super) fn file_after(&self, shown: Option<&SourceFile>) -> Option<&Arc<SourceFile>> {
        let here = shown.and_then(|shown| self.files.iter().position(|used| used.file.path == shown.path));
        let following = round_from(here.unwrap_or(0), self.files.len(), Direction::Forward);
        following.map(|index| &self.files[index].file).find(|file| file.is_readable())
    }
}

fn summarise(sides: &[Side], sass: Option<&Listings>, ptx: Option<&Listings>) -> Vec<Section> {
    let [a, b] = sides else {
        return summary::of_one(&sides[A], sass.map(|sass| Tally::of(&sass.sides[A].code)).as_ref());
    };
    let mut sections = summary::of_two([a, b], Language::Sass, sass.and_then(|sass| sass.diff.as_ref()));
    if let Some(diff) = ptx.and_then(|ptx| ptx.diff.as_ref()) {
        // It goes before the opcodes, if there are any, which a wide screen shows in a column of their own.
        let index = (sections.len() - 1).max(1);
        sections.insert(index, vec![summary::headline([a, b], Language::Ptx, diff)]);
    }
    sections
}

/// Adds the files of one side that are not there yet: its own `source` first, then those beside it, then the rest.
fn add_files<'a>(
    files: &mut Vec<UsedFile>,
    snapshot: &Snapshot,
    source: &Path,
    listings: impl Iterator<Item = &'a Listing>,
) {
    let names: BTreeSet<_> = listings.flat_map(|listing| listing.places.all()).map(|place| &place.file).collect();
    let folder = source.parent().unwrap_or(source);
    let real_source = source.canonicalize().ok();
    let mut own = Vec::new();
    for name in names {
        if files.iter().any(|used| used.name.as_ref() == Some(name)) {
            continue;
        }
        let path = folder.join(&**name);
        let is_source = real_source.is_some() && path.canonicalize().ok() == real_source;
        let file = SourceFile::read(snapshot, if is_source { source } else { &path }).into();
        own.push(UsedFile { name: Some(name.clone()), file });
    }
    if files.iter().chain(&own).all(|used| used.file.path != source) {
        own.push(UsedFile { name: None, file: SourceFile::read(snapshot, source).into() });
    }
    own.sort_by_key(|UsedFile { name, file }| {
        (!file.is_readable(), name.is_none(), file.path != source, !file.path.starts_with(folder))
    });
    files.extend(own);
}
