//! A profile summed by loop, by source line or by stall reason, and the difference in time between two.

use std::collections::BTreeMap;

use super::Profile;
use crate::analysis::Code;
use crate::asm::listing::Place;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum By {
    Loop,
    Line,
    Reason,
}

impl By {
    pub const ALL: [Self; 3] = [Self::Loop, Self::Line, Self::Reason];
}

/// A loop, a source line or a reason. Equal parts of two kernels are the same thing.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Part {
    /// All the loops that were made of the one at this line. What is in a loop within them is not counted.
    Loop(Place),
    /// A loop without a source line, by its label and the side that has it.
    Label {
        label: String,
        side: usize,
    },
    OutsideLoops,
    Line(Place),
    /// The code of a callee that has no source lines, or that lies in none of its loops.
    Function(String),
    NoLine,
    Reason(String),
    /// The time for which SMs had no warps, as while a few run on after all others.
    EmptySms,
}

impl Part {
    /// The source line that the instruction at `line` comes from.
    pub fn line_of(code: &Code, line: usize) -> Self {
        match code.listing.place(line) {
            Some(place) => Self::Line(place.clone()),
            None => Self::callee_of(code, line).unwrap_or(Self::NoLine),
        }
    }

    /// The innermost loop around the instruction at `line`.
    pub fn loop_of(code: &Code, line: usize, side: usize) -> Self {
        let Some(index) = code.graph.block_at(line).in_loop else {
            return Self::callee_of(code, line).unwrap_or(Self::OutsideLoops);
        };
        match code.loop_place(index) {
            Some(place) => Self::Loop(place.clone()),
            None => Self::Label { label: code.loop_position(index), side },
        }
    }

    fn callee_of(code: &Code, line: usize) -> Option<Self> {
        let is_callee = code.graph.block_at(line).function > 0;
        is_callee.then(|| Self::Function(code.listing.function_name(code.graph.heading(line))))
    }

    pub fn place(&self) -> Option<&Place> {
        match self {
            Self::Loop(place) | Self::Line(place) => Some(place),
            _ => None,
        }
    }
}

/// The instructions of each loop, or else of each source line.
pub fn lines_by_part(code: &Code, by: By) -> BTreeMap<Part, Vec<usize>> {
    let mut parts = BTreeMap::<Part, Vec<usize>>::new();
    for line in (0..code.lines().len()).filter(|&line| code.lines()[line].is_instruction()) {
        let part = if by == By::Loop { Part::loop_of(code, line, 0) } else { Part::line_of(code, line) };
        parts.entry(part).or_default().push(line);
    }
    parts
}

/// Each part's share of the samples, the largest first. The shares add up to 1.
pub fn shares(code: &Code, profile: &Profile, by: By, side: usize) -> Vec<(Part, f64)> {
    let mut samples = BTreeMap::<Part, f64>::new();
    for (index, line) in profile.lines.iter().enumerate() {
        for (reason, caused) in &line.caused {
            let part = match by {
                By::Loop => Part::loop_of(code, index, side),
                By::Line => Part::line_of(code, index),
                By::Reason => Part::Reason(reason.clone()),
            };
            *samples.entry(part).or_default() += caused;
        }
    }
    let mut shares: Vec<_> = samples.into_iter().map(|(part, samples)| (part, profile.share(samples))).collect();
    shares.sort_by(|a, b| b.1.total_cmp(&a.1));
    shares
}

/// One kernel of a comparison, with its measured time.
#[derive(Clone, Copy)]
pub struct Timed<'a> {
    pub code: &'a Code,
    pub profile: &'a Profile,
    pub time_us: f64,
}

impl Timed<'_> {
    /// The time that the samples stand for.
    pub fn busy_us(&self) -> f64 {
        self.time_us * self.profile.busy_share.unwrap_or(1.0)
    }
}

/// The time that one part takes on each side: its share of that side's samples, of that side's time.
#[derive(Clone, Debug, PartialEq)]
pub struct PartTime {
    pub part: Part,
    pub time_us: [f64; 2],
}

impl PartTime {
    /// It is negative where B saves time.
    pub fn difference_us(&self) -> f64 {
        self.time_us[1] - self.time_us[0]
    }
}

/// The parts of one or two sides, the largest difference first. Their differences add up to that of the times.
pub fn times(sides: &[Timed], by: By) -> Vec<PartTime> {
    let mut times = BTreeMap::<Part, [f64; 2]>::new();
    for (side, timed) in sides.iter().enumerate() {
        for (part, share) in shares(timed.code, timed.profile, by, side) {
            times.entry(part).or_default()[side] = share * timed.busy_us();
        }
        if timed.profile.busy_share.is_some() {
            times.entry(Part::EmptySms).or_default()[side] = timed.time_us - timed.busy_us();
        }
    }
    let mut times: Vec<_> = times.into_iter().map(|(part, time_us)| PartTime { part, time_us }).collect();
    times.sort_by(|a, b| b.difference_us().abs().total_cmp(&a.difference_us().abs()));
    times
}
