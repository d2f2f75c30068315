//! All that the code tabs show of one or two variants, worked out once and away from the screen.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;

use super::arrows::{self, Gutter};
use super::file::SourceFile;
use super::listing::Spot;
use crate::analysis::diff::{A, Change, Diff, Fold, Tally};
use crate::analysis::{Code, live};
use crate::asm::listing::{Language, Line, Listing, Place};
use crate::engine::Workspace;
use crate::engine::diff::{KernelDiff, Side};
use crate::report::diff::summary::{self, Section};
use crate::source::Snapshot;
use crate::support::diagnostic::{Error, Result};
use crate::support::process::Cancel;
use crate::tui::highlight;
use crate::tui::widgets::list::{Direction, round_from};

/// So many rows are shown on each side of a change.
const CONTEXT: usize = 2;
/// A chart is drawn from at most this many points, however long the listing.
const CHART_POINTS: usize = 1024;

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

/// The sides' code in one language.
pub struct Listings {
    pub language: Language,
    pub sides: Vec<Reading>,
    pub diff: Option<Diff>,
    pub folds: Vec<Fold>,
}

/// One listing, with what its gutters, links and charts need.
pub struct Reading {
    pub code: Code,
    pub gutters: Vec<Gutter>,
    /// The count of live registers is empty for PTX, whose registers are not the machine's.
    pub live: Vec<u16>,
    /// This is the first line with the most live registers.
    pub peak: Option<usize>,
    /// The chart has one point for each of equal parts of the listing.
    pub profile: Vec<Pressure>,
    /// An instruction counts for each line of its inline chain.
    pub by_place: HashMap<Place, Share>,
    /// This gives the first line for each line of the PTX file.
    pub by_ptx_line: HashMap<u32, usize>,
    /// These are the names of the files that its instructions come from.
    files: BTreeSet<Arc<str>>,
    /// Its source lines' numbers need so many columns.
    pub digits: usize,
    pub uses_stack: bool,
}

/// The most live registers and the deepest loop in a part of a listing.
#[derive(Clone, Copy, Default)]
pub struct Pressure {
    pub live: u16,
    pub loop_depth: usize,
}

impl Pressure {
    pub fn max(self, other: Self) -> Self {
        Self { live: self.live.max(other.live), loop_depth: self.loop_depth.max(other.loop_depth) }
    }
}

/// What one source line became, which is at least one instruction.
#[derive(Default)]
pub struct Share {
    pub lines: Vec<usize>,
    pub on_stack: usize,
    /// This is the most that happened to any of them.
    pub change: Change,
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

impl Listings {
    /// Has the engine diff two sides, or read the code of one. This may disassemble, and so belongs in the background.
    pub fn read(workspace: &Workspace, sides: &[Side], language: Language, cancel: &Cancel) -> Result<Arc<Self>> {
        let (code, diff) = if let [a, b] = sides {
            let KernelDiff { code, diff, .. } = workspace.diff([a.clone(), b.clone()], language, cancel)?;
            (Vec::from(code), Some(diff))
        } else {
            (vec![workspace.code(&sides[A], language, cancel)?], None)
        };
        // With nothing to read, one fold would be all that there is to see.
        let folds = match &diff {
            Some(diff) if diff.rows_changed > 0 => diff.folds(CONTEXT),
            _ => Vec::new(),
        };
        let sides = code.into_iter().enumerate().map(|(side, code)| Reading::new(code, diff.as_ref(), side)).collect();
        Ok(Arc::new(Self { language, sides, diff, folds }))
    }

    /// A side that is not there has no lines.
    pub fn length(&self, side: usize) -> usize {
        self.sides.get(side).map_or(0, |reading| reading.code.lines().len())
    }

    pub fn line(&self, spot: Spot) -> &Line {
        &self.sides[spot.side].code.lines()[spot.line]
    }

    /// Gives the line of the kernel's own file that an instruction comes from.
    pub fn place(&self, spot: Spot) -> Option<&Place> {
        self.sides[spot.side].code.listing.place(spot.line)
    }

    /// Gives every source line that an instruction comes from, the innermost first.
    pub fn chain(&self, spot: Spot) -> impl Iterator<Item = &Place> {
        self.sides[spot.side].code.listing.places.chain(self.line(spot).place)
    }

    pub fn change(&self, spot: Spot) -> Change {
        self.diff.as_ref().map_or(Change::Same, |diff| diff.marks[spot.side][spot.line].change)
    }

    /// Gives the line that the diff pairs this one with.
    pub fn partner(&self, spot: Spot) -> Option<Spot> {
        let line = self.diff.as_ref()?.marks[spot.side][spot.line].partner?;
        Some(Spot { side: 1 - spot.side, line })
    }

    pub fn with_partner(&self, spot: Spot) -> impl Iterator<Item = Spot> {
        [spot].into_iter().chain(self.partner(spot))
    }

    /// Gives the start of the place where most has changed.
    pub fn largest_change(&self) -> Option<Spot> {
        let (side, line) = self.diff.as_ref()?.tally.sites.first()?.start;
        Some(Spot { side, line })
    }

    /// Gives the line of the newest side at which most registers are live.
    pub fn register_peak(&self) -> Option<Spot> {
        let side = self.sides.len() - 1;
        Some(Spot { side, line: self.sides[side].peak? })
    }
}

impl Reading {
    fn new(code: Code, diff: Option<&Diff>, side: usize) -> Self {
        let mut by_place = HashMap::<Place, Share>::new();
        let mut by_ptx_line = HashMap::new();
        for (index, line) in code.lines().iter().enumerate().filter(|(_, line)| line.is_instruction()) {
            if let Some(number) = line.ptx_line {
                by_ptx_line.entry(number).or_insert(index);
            }
            let change = diff.map_or(Change::Same, |diff| diff.marks[side][index].change);
            for place in code.listing.places.chain(line.place) {
                let share = by_place.entry(place.clone()).or_default();
                if share.lines.last() != Some(&index) {
                    share.lines.push(index);
                    share.on_stack += usize::from(line.on_stack);
                    share.change = share.change.max(change);
                }
            }
        }
        let live = if code.listing.language == Language::Sass { live::counts(&code) } else { Vec::new() };
        let instructions: Vec<_> = (0..live.len()).filter(|&line| code.lines()[line].is_instruction()).collect();
        let mut profile = Vec::new();
        for part in instructions.chunks(instructions.len().div_ceil(CHART_POINTS).max(1)) {
            let each = part.iter().map(|&line| Pressure { live: live[line], loop_depth: code.graph.depth(line) });
            profile.push(each.fold(Pressure::default(), Pressure::max));
        }
        let places = (0..code.lines().len()).filter_map(|line| code.listing.place(line));
        Self {
            gutters: arrows::gutters(&code),
            peak: instructions.iter().copied().rev().max_by_key(|&line| live[line]),
            digits: places.map(|place| place.line).max().map_or(0, |last| last.to_string().len()),
            uses_stack: code.lines().iter().any(|line| line.on_stack),
            files: by_place.keys().map(|place| place.file.clone()).collect(),
            code,
            live,
            profile,
            by_place,
            by_ptx_line,
        }
    }
}
