//! The listings of the sides in one language, with all that their gutters, links and charts need.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::arrows::{self, Gutter};
use super::listing::Spot;
use crate::analysis::diff::{A, Change, Diff, Fold};
use crate::analysis::{Code, live};
use crate::asm::listing::{Language, Line, Place};
use crate::engine::Workspace;
use crate::engine::diff::{KernelDiff, Side};
use crate::support::diagnostic::Result;
use crate::support::process::Cancel;

/// So many rows are shown on each side of a change.
const CONTEXT: usize = 2;
/// A chart is drawn from at most this many points, however long the listing.
const CHART_POINTS: usize = 1024;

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
    pub pressure: Vec<Pressure>,
    /// An instruction counts for each line of its inline chain.
    pub by_place: HashMap<Place, LineCode>,
    /// This gives the first line for each line of the PTX file.
    pub by_ptx_line: HashMap<u32, usize>,
    /// These are the names of the files that its instructions come from.
    pub files: BTreeSet<Arc<str>>,
    /// Its source lines' numbers need so many columns.
    pub digits: usize,
    pub uses_stack: bool,
    /// It uses the stack at computed places, as for an array.
    pub indexes_stack: bool,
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
pub struct LineCode {
    pub lines: Vec<usize>,
    pub on_stack: usize,
    /// This is the most that happened to any of them.
    pub change: Change,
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

    pub fn needs_reading(&self, spot: Spot) -> bool {
        self.diff.as_ref().is_some_and(|diff| diff.marks[spot.side][spot.line].needs_reading())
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
        let mut by_place = HashMap::<Place, LineCode>::new();
        let mut by_ptx_line = HashMap::new();
        for (index, line) in code.lines().iter().enumerate().filter(|(_, line)| line.is_instruction()) {
            if let Some(number) = line.ptx_line {
                by_ptx_line.entry(number).or_insert(index);
            }
            let change = diff.map_or(Change::Same, |diff| diff.marks[side][index].change);
            for place in code.listing.places.chain(line.place) {
                let own = by_place.entry(place.clone()).or_default();
                if own.lines.last() != Some(&index) {
                    own.lines.push(index);
                    own.on_stack += usize::from(line.accesses_stack());
                    own.change = own.change.max(change);
                }
            }
        }
        let live = if code.listing.language == Language::Sass { live::counts(&code) } else { Vec::new() };
        let instructions: Vec<_> = (0..live.len()).filter(|&line| code.lines()[line].is_instruction()).collect();
        let mut pressure = Vec::new();
        for part in instructions.chunks(instructions.len().div_ceil(CHART_POINTS).max(1)) {
            let each = part.iter().map(|&line| Pressure { live: live[line], loop_depth: code.graph.depth(line) });
            pressure.push(each.fold(Pressure::default(), Pressure::max));
        }
        let places = (0..code.lines().len()).filter_map(|line| code.listing.place(line));
        Self {
            gutters: arrows::gutters(&code),
            peak: instructions.iter().copied().rev().max_by_key(|&line| live[line]),
            digits: places.map(|place| place.line).max().map_or(0, |last| last.to_string().len()),
            uses_stack: code.lines().iter().any(|line| line.accesses_stack()),
            indexes_stack: code.lines().iter().any(|line| line.accesses_stack() && !line.on_stack),
            files: by_place.keys().map(|place| place.file.clone()).collect(),
            code,
            live,
            pressure,
            by_place,
            by_ptx_line,
        }
    }
}
