//! Passes on to wasteful accesses the waits of those that queue behind them.
//!
//! Global accesses go through one queue, and shared ones through another. A store does not wait for its own turn, so
//! its waste shows only as the wait of a later load. Within one loop, the waste therefore gets as large a part of all
//! waits for its queue as it has of the work in that queue.

use std::collections::BTreeMap;

use super::{Counts, LineProfile, reasons};
use crate::analysis::Code;

struct Queue {
    reasons: [&'static str; 2],
    work: fn(&Counts) -> u64,
    waste: fn(&Counts) -> u64,
}

const QUEUES: [Queue; 2] = [
    Queue {
        reasons: [reasons::LONG_SCOREBOARD, reasons::LG_THROTTLE],
        work: |counts| counts.sectors,
        waste: Counts::wasted_sectors,
    },
    Queue {
        reasons: [reasons::SHORT_SCOREBOARD, reasons::MIO_THROTTLE],
        work: |counts| counts.wavefronts,
        waste: Counts::wasted_wavefronts,
    },
];

/// Moves samples between the `caused` of the lines. Without counts, nothing is known to be wasteful.
pub fn blame_waste(code: &Code, lines: &mut [LineProfile]) {
    for queue in QUEUES {
        let mut by_loop = BTreeMap::<usize, Vec<(usize, Counts)>>::new();
        for (index, line) in lines.iter().enumerate() {
            if let Some(counts) = line.counts.filter(|counts| (queue.work)(counts) > 0) {
                by_loop.entry(code.graph.site(index)).or_default().push((index, counts));
            }
        }
        for accesses in by_loop.values() {
            queue.share_out(accesses, lines);
        }
    }
}

impl Queue {
    fn share_out(&self, accesses: &[(usize, Counts)], lines: &mut [LineProfile]) {
        let work: u64 = accesses.iter().map(|(_, counts)| (self.work)(counts)).sum();
        let waste: u64 = accesses.iter().map(|(_, counts)| (self.waste)(counts)).sum();
        if waste == 0 {
            return;
        }
        for reason in self.reasons {
            let mut moved = 0.0;
            for &(line, _) in accesses {
                if let Some(caused) = lines[line].caused.get_mut(reason) {
                    let part = *caused * waste as f64 / work as f64;
                    *caused -= part;
                    moved += part;
                }
            }
            for (line, counts) in accesses.iter().filter(|(_, counts)| moved > 0.0 && (self.waste)(counts) > 0) {
                *lines[*line].caused.entry(reason.into()).or_default() +=
                    moved * (self.waste)(counts) as f64 / waste as f64;
            }
        }
    }
}
