//! All that the code tabs show of one or two variants, worked out once and away from the screen.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;

use super::arrows::{self, Gutter};
use super::file::SourceFile;
use crate::analysis::diff::{A, B, Change, Diff, Fold, Tally};
use crate::analysis::{Code, live};
use crate::asm;
use crate::asm::listing::{Language, Listing, Place};
use crate::report::diff::Side;
use crate::report::diff::summary::{self, Section};
use crate::tui::highlight;

/// Rows shown on each side of a change.
const CONTEXT: usize = 2;
/// A chart is drawn from at most this many points, however long the listing.
const CHART_POINTS: usize = 1024;

pub struct Comparison {
    /// A, and B if there is one.
    pub(super) sides: Vec<Side>,
    sass: Option<Listings>,
    ptx: Option<Listings>,
    /// The kernel's own file first, each with the name that the listings know it by.
    pub(super) files: Vec<(Arc<str>, Arc<SourceFile>)>,
    pub(super) summary: Vec<Section>,
}

/// The sides' code in one language.
pub struct Listings {
    pub sides: Vec<Reading>,
    pub diff: Option<Diff>,
    pub folds: Vec<Fold>,
}

/// One listing, with what its gutters, links and charts need.
pub struct Reading {
    pub code: Code,
    pub gutters: Vec<Gutter>,
    /// Empty for PTX, whose registers are not the machine's.
    pub live: Vec<u16>,
    /// The first line with the most live registers.
    pub peak: Option<usize>,
    /// The most live registers and the deepest loop in each of equal parts of the listing.
    pub profile: Vec<(u16, usize)>,
    /// An instruction counts for each line of its inline chain.
    pub by_place: HashMap<Place, Share>,
    /// The first line for each line of the PTX file.
    pub by_ptx_line: HashMap<u32, usize>,
    /// The columns that its source lines' numbers need.
    pub digits: usize,
    pub uses_stack: bool,
}

/// What one source line became.
#[derive(Default)]
pub struct Share {
    pub lines: Vec<usize>,
    pub on_stack: usize,
    /// The most that happened to any of them.
    pub change: Change,
}

impl Comparison {
    pub fn prepare(a: Side, b: Option<Side>) -> Self {
        highlight::load();
        let sides: Vec<_> = [a].into_iter().chain(b).collect();
        let parse = |language, text: fn(&Side) -> Option<&str>| -> Option<Vec<Listing>> {
            sides.iter().map(|side| asm::listings(language, text(side)?, &[&side.kernel.symbol]).pop()?).collect()
        };
        let parsed =
            [parse(Language::Sass, |side| side.sass.as_deref()), parse(Language::Ptx, |side| side.ptx.as_deref())];
        let files = read_files(&sides[sides.len() - 1].source, parsed.iter().flatten().flatten());
        let [sass, ptx] = parsed.map(|listings| Some(Listings::new(listings?, &sides, &files)));
        let summary = match &sides[..] {
            [a, b] => {
                let [of_sass, of_ptx] = [&sass, &ptx].map(|listings| listings.as_ref()?.diff.as_ref());
                let mut sections = summary::of_two([a, b], Language::Sass, of_sass);
                // Before the opcodes, if there are any, which a wide screen shows in a column of their own.
                let at = (sections.len() - 1).max(1);
                sections.splice(at..at, of_ptx.map(|diff| vec![summary::headline([a, b], Language::Ptx, diff)]));
                sections
            }
            _ => summary::of_one(&sides[A], sass.as_ref().map(|sass| Tally::of(&sass.sides[A].code)).as_ref()),
        };
        Self { sides, sass, ptx, files, summary }
    }

    pub(super) fn listings(&self, language: Language) -> Option<&Listings> {
        if language == Language::Sass { self.sass.as_ref() } else { self.ptx.as_ref() }
    }

    /// B, or A when it is alone.
    pub(super) fn newest(&self) -> usize {
        self.sides.len() - 1
    }

    pub(super) fn file(&self, place: &Place) -> Option<&Arc<SourceFile>> {
        self.files.iter().find(|(name, _)| *name == place.file).map(|(_, file)| file)
    }
}

fn read_files<'a>(source: &Path, listings: impl Iterator<Item = &'a Listing>) -> Vec<(Arc<str>, Arc<SourceFile>)> {
    let names: BTreeSet<_> = listings.flat_map(|listing| listing.places.all()).map(|place| &place.file).collect();
    let folder = source.parent().unwrap_or(source);
    let mut paths: Vec<_> = names.into_iter().map(|name| (name.clone(), folder.join(&**name))).collect();
    let real = source.canonicalize().ok();
    for (_, path) in paths.iter_mut().filter(|(_, path)| real.is_some() && path.canonicalize().ok() == real) {
        *path = source.into();
    }
    if paths.iter().all(|(_, path)| path != source) {
        paths.push(("".into(), source.into()));
    }
    let mut files: Vec<_> = paths.into_iter().map(|(name, path)| (name, Arc::new(SourceFile::read(&path)))).collect();
    files.sort_by_key(|(name, file)| {
        (file.fault.is_some(), name.is_empty(), file.path != source, !file.path.starts_with(folder))
    });
    files
}

impl Listings {
    fn new(mut listings: Vec<Listing>, sides: &[Side], files: &[(Arc<str>, Arc<SourceFile>)]) -> Self {
        for (listing, side) in listings.iter_mut().zip(sides) {
            let main = files.iter().find(|(_, file)| file.path == side.source);
            if let Some((earlier, (name, file))) = side.earlier_source.as_ref().zip(main) {
                let moved = file.lines_since(earlier);
                listing
                    .places
                    .renumber(name, |line| moved.get((line as usize).wrapping_sub(1)).copied().unwrap_or(line));
            }
        }
        let code: Vec<_> = listings.into_iter().map(Code::new).collect();
        let diff = code.get(B).map(|b| Diff::new([&code[A], b], [&sides[A].kernel, &sides[B].kernel]));
        // With nothing to read, one fold would be all that there is to see.
        let folds = diff.as_ref().filter(|diff| diff.rows_changed > 0).map_or(Vec::new(), |diff| diff.folds(CONTEXT));
        let change = |side: usize, at: usize| diff.as_ref().map_or(Change::Same, |diff| diff.marks[side][at].change);
        let sides =
            code.into_iter().enumerate().map(|(side, code)| Reading::new(code, |at| change(side, at))).collect();
        Self { sides, diff, folds }
    }

    pub fn change(&self, side: usize, line: usize) -> Change {
        self.diff.as_ref().map_or(Change::Same, |diff| diff.marks[side][line].change)
    }

    pub fn partner(&self, side: usize, line: usize) -> Option<usize> {
        self.diff.as_ref()?.marks[side][line].partner
    }
}

impl Reading {
    fn new(code: Code, change: impl Fn(usize) -> Change) -> Self {
        let (mut by_place, mut by_ptx_line) = (HashMap::<_, Share>::new(), HashMap::new());
        for (at, line) in code.lines().iter().enumerate().filter(|(_, line)| line.is_instruction()) {
            line.ptx_line.into_iter().for_each(|number| _ = by_ptx_line.entry(number).or_insert(at));
            for place in code.listing.places.chain(line.place) {
                let share = by_place.entry(place.clone()).or_default();
                if share.lines.last() != Some(&at) {
                    share.lines.push(at);
                    share.on_stack += usize::from(line.on_stack);
                    share.change = share.change.max(change(at));
                }
            }
        }
        let live = if code.listing.language == Language::Sass { live::counts(&code) } else { Vec::new() };
        let instructions: Vec<_> = (0..live.len()).filter(|&at| code.lines()[at].is_instruction()).collect();
        let most = |part: &[usize]| {
            part.iter().fold((0, 0), |(n, depth), &at| (live[at].max(n), code.graph.depth(at).max(depth)))
        };
        let profile = instructions.chunks(instructions.len().div_ceil(CHART_POINTS).max(1)).map(most).collect();
        let peak = instructions.iter().copied().rev().max_by_key(|&at| live[at]);
        let last_line = (0..code.lines().len()).filter_map(|at| code.listing.place(at)).map(|place| place.line).max();
        let digits = last_line.map_or(0, |line| line.to_string().len());
        let uses_stack = code.lines().iter().any(|line| line.on_stack);
        Self { gutters: arrows::gutters(&code), uses_stack, code, live, peak, profile, by_place, by_ptx_line, digits }
    }
}
