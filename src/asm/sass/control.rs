//! The bits of an instruction that schedule it. nvdisasm prints them only as part of the encoding.

use std::fmt;

use crate::support::arch::Arch;

const NO_SCOREBOARD: u8 = 7;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Control {
    /// Cycles before the warp's next instruction.
    pub stall: u8,
    /// The scheduler should prefer another warp.
    pub yields: bool,
    /// The scoreboard that is released once the result is written.
    pub write: Option<u8>,
    /// The scoreboard that is released once the operands are read.
    pub read: Option<u8>,
    /// One bit for each scoreboard that it waits on.
    pub wait: u8,
}

impl Control {
    /// The targets on which the tests hold this layout against the compiler's own output.
    pub const VERIFIED: [u32; 13] = [75, 80, 86, 87, 88, 89, 90, 100, 103, 107, 110, 120, 121];
    /// A heading for the column that `Display` writes.
    pub const HEADING: &str = "wait   r w stall";

    pub fn of(arch: Arch, encoding: u128) -> Option<Self> {
        let field = |low: u32, bits: u32| (encoding >> low) as u8 & ((1 << bits) - 1);
        let scoreboard = |low| Some(field(low, 3)).filter(|&number| number != NO_SCOREBOARD);
        Self::VERIFIED.contains(&arch.number).then(|| Self {
            stall: field(105, 4),
            yields: field(109, 1) == 0,
            write: scoreboard(110),
            read: scoreboard(113),
            wait: field(116, 6),
        })
    }
}

/// `0·2··· · 1  4 Y`, in the columns of `HEADING`.
impl fmt::Display for Control {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digit = |scoreboard: Option<u8>| scoreboard.map_or('·', |number| char::from(b'0' + number));
        let wait: String = (0..6).map(|bit| digit((self.wait >> bit & 1 == 1).then_some(bit))).collect();
        let yields = if self.yields { 'Y' } else { ' ' };
        write!(f, "{wait} {} {} {:3} {yields}", digit(self.read), digit(self.write), self.stall)
    }
}
