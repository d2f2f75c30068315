//! The line of a summary that has the figures of one kernel, or of two.

use super::{Paragraph, Tone};
use crate::engine::diff::Side;
use crate::report::table::figure;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Figure {
    Registers,
    Setmaxnreg,
    Spills,
    Stack,
    Shared,
    Constant,
    Occupancy,
    Instructions,
}

impl Figure {
    const ALL: [Self; 8] = [
        Self::Registers,
        Self::Setmaxnreg,
        Self::Spills,
        Self::Stack,
        Self::Shared,
        Self::Constant,
        Self::Occupancy,
        Self::Instructions,
    ];

    fn name_and_unit(self) -> (&'static str, &'static str) {
        match self {
            Self::Registers => ("registers", ""),
            Self::Setmaxnreg => ("setmaxnreg", ""),
            Self::Spills => ("spills", " B"),
            Self::Stack => ("stack", " B"),
            Self::Shared => ("shared", " B"),
            Self::Constant => ("constant", " B"),
            Self::Occupancy => ("occupancy", "%"),
            Self::Instructions => ("instructions", ""),
        }
    }

    fn of(self, side: &Side) -> Option<u32> {
        match self {
            Self::Registers => Some(side.kernel.registers),
            Self::Setmaxnreg => Some(side.kernel.setmaxnreg.unwrap_or(0)),
            Self::Spills => side.kernel.spill_bytes(),
            Self::Stack => side.kernel.stack_bytes,
            Self::Shared => Some(side.kernel.shared_bytes.saturating_add(side.block.dynamic_shared_bytes.unwrap_or(0))),
            Self::Constant => Some(side.kernel.constant_bytes),
            Self::Occupancy => Some((side.occupancy()?.fraction() * 100.0).round_ties_even() as u32),
            Self::Instructions => Some(side.kernel.instructions),
        }
    }

    /// What follows the figure, where that rests on something that one of `sides` does not know.
    fn caveat(self, sides: &[&Side]) -> &'static str {
        let has_guess = |side: &&Side| side.block.is_guessed() && side.occupancy().is_some();
        match self {
            Self::Shared if sides.iter().any(|side| side.block.dynamic_shared_bytes.is_none()) => {
                " (without dynamic memory of unknown size)"
            }
            // One side's occupancy has a line of its own.
            Self::Occupancy if sides.len() > 1 && sides.iter().any(has_guess) => " (block size guessed)",
            _ => "",
        }
    }

    fn improves(self, before: u32, after: u32) -> bool {
        if self == Self::Occupancy { after > before } else { after < before }
    }
}

/// `registers 126 → 80`, and so on: first those that changed, then those that are neither changed nor zero.
pub(super) fn figures(sides: &[&Side]) -> Paragraph {
    let (mut changed, mut same) = (Vec::new(), Vec::new());
    for kind in Figure::ALL {
        let (name, unit) = kind.name_and_unit();
        let (a, b) = (kind.of(sides[0]), kind.of(sides[sides.len() - 1]));
        let unit = if b.is_some() { unit } else { "" };
        let end = format!("{}   ", kind.caveat(sides));
        if a != b {
            let tone = match (a, b) {
                _ if kind == Figure::Setmaxnreg => Tone::Plain,
                (Some(a), Some(b)) if kind.improves(a, b) => Tone::Good,
                (Some(_), Some(_)) => Tone::Bad,
                _ => Tone::Plain,
            };
            changed.push(tone.on(format!("{name} {} → {}{unit}{end}", figure(a), figure(b))));
        } else if b != Some(0) || kind == Figure::Spills {
            let tone = if sides.len() > 1 { Tone::Dim } else { Tone::Plain };
            same.push(tone.on(format!("{name} {}{unit}{end}", figure(b))));
        }
    }
    Paragraph::new(0, changed.into_iter().chain(same))
}
