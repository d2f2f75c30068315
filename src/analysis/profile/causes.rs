//! Traces each wait back to the instruction that is waited for.
//!
//! A load names a scoreboard in its control bits, and the first instruction that needs its result waits on that. A warp
//! at a barrier, or one that has ended with stores under way, is found at the instruction after the one that holds it.

use std::collections::HashSet;

use super::{LineProfile, reasons};
use crate::analysis::Code;
use crate::asm::listing::{Line, SideEffect};
use crate::asm::opcodes::Class;
use crate::asm::sass::Control;
use crate::support::arch::Arch;

const SCOREBOARDS: u8 = 6;

/// Sets `caused` and `waits_for` of each line from the stalls of all.
pub fn trace(code: &Code, arch: Arch, lines: &mut [LineProfile]) {
    let controls = code.lines().iter().map(|line| Control::of(arch, line.encoding?)).collect();
    let tracer = Tracer { code, controls };
    for waiting in 0..lines.len() {
        let mut heaviest = 0.0;
        for (reason, samples) in lines[waiting].stalls.clone() {
            let mut causes: Vec<_> =
                tracer.causes(waiting, &reason).into_iter().map(|c| (c, weight(&lines[c]))).collect();
            causes.retain(|&(_, weight)| weight > 0.0);
            if causes.is_empty() {
                causes.push((waiting, 1.0));
            }
            let total: f64 = causes.iter().map(|(_, weight)| weight).sum();
            for (cause, weight) in causes {
                let part = samples as f64 * weight / total;
                *lines[cause].caused.entry(reason.clone()).or_default() += part;
                if cause != waiting && part > heaviest {
                    heaviest = part;
                    lines[waiting].waits_for = Some(cause);
                }
            }
        }
    }
}

/// Where a wait may be for several instructions, they share it by the work that each asked for.
fn weight(line: &LineProfile) -> f64 {
    let Some(counts) = line.counts else { return 1.0 };
    // Four sectors, like one wavefront, are one word for each thread of a warp.
    let sectors = (counts.sectors + counts.local_sectors) as f64 / 4.0;
    sectors.max(counts.wavefronts as f64).max(counts.executed as f64)
}

/// What a walk backwards makes of one line.
struct Step {
    is_cause: bool,
    ends_path: bool,
}

struct Tracer<'a> {
    code: &'a Code,
    /// They are unknown on a target whose encoding has not been verified, where a wait stays where it was found.
    controls: Vec<Option<Control>>,
}

impl Tracer<'_> {
    fn causes(&self, waiting: usize, reason: &str) -> Vec<usize> {
        match reason {
            reasons::LONG_SCOREBOARD => self.producers(waiting, true),
            reasons::SHORT_SCOREBOARD => self.producers(waiting, false),
            reasons::BARRIER => self.nearest(waiting, "BAR"),
            reasons::MEMBAR => self.nearest(waiting, "MEMBAR"),
            reasons::DRAIN => self.stores_before_exit(waiting),
            _ => vec![],
        }
    }

    /// The instructions that hold a scoreboard which `waiting` needs. A long wait is for those that go through L1.
    fn producers(&self, waiting: usize, is_long: bool) -> Vec<usize> {
        let mut holders = Vec::new();
        let mut writers = Vec::new();
        let depbar = self.instruction_before(waiting).filter(|&before| self.line(before).opcode() == "DEPBAR");
        for waiter in [waiting].into_iter().chain(depbar) {
            for scoreboard in (0..SCOREBOARDS).filter(|&scoreboard| self.waits_on(waiter, scoreboard)) {
                for holder in self.holders(waiter, scoreboard) {
                    holders.push(holder);
                    let writes = self.controls[holder].is_some_and(|control| control.write == Some(scoreboard));
                    if writes && goes_through_l1(self.line(holder)) == is_long {
                        writers.push(holder);
                    }
                }
            }
        }
        let mut producers = Vec::new();
        for producer in if writers.is_empty() { holders } else { writers } {
            // This one closes a group of asynchronous copies, and stands for them.
            let copies = if self.line(producer).opcode() == "LDGDEPBAR" { self.copies_of(producer) } else { vec![] };
            producers.extend(if copies.is_empty() { vec![producer] } else { copies });
        }
        producers.sort_unstable();
        producers.dedup();
        producers
    }

    /// The instructions that have taken `scoreboard` since it was last waited on.
    fn holders(&self, waiter: usize, scoreboard: u8) -> Vec<usize> {
        self.walk_back(waiter, |line| Step {
            is_cause: self.controls[line].is_some_and(|own| [own.write, own.read].contains(&Some(scoreboard))),
            ends_path: self.waits_on(line, scoreboard),
        })
    }

    fn waits_on(&self, line: usize, scoreboard: u8) -> bool {
        let by_mask = self.controls[line].is_some_and(|control| control.wait >> scoreboard & 1 == 1);
        by_mask || (self.line(line).opcode() == "DEPBAR" && self.line(line).operand(0) == format!("SB{scoreboard}"))
    }

    fn copies_of(&self, group_end: usize) -> Vec<usize> {
        self.walk_back(group_end, |line| Step {
            is_cause: self.line(line).opcode() == "LDGSTS",
            ends_path: self.line(line).opcode() == "LDGDEPBAR",
        })
    }

    fn nearest(&self, waiting: usize, opcode: &str) -> Vec<usize> {
        self.walk_back(waiting, |line| {
            let is_cause = self.line(line).opcode() == opcode && !self.line(line).has("ARV");
            Step { is_cause, ends_path: is_cause }
        })
    }

    /// No path leads from an exit to the line after it, so the walk starts at the exit.
    fn stores_before_exit(&self, waiting: usize) -> Vec<usize> {
        let exit = self.instruction_before(waiting).filter(|&before| self.line(before).opcode() == "EXIT");
        self.walk_back(exit.unwrap_or(waiting), |line| {
            let line = self.line(line);
            Step { is_cause: matches!(line.effect, SideEffect::Writes(_)) && goes_through_l1(line), ends_path: false }
        })
    }

    /// Goes back along every path that leads to `start` within its function, and gives the causes on them.
    fn walk_back(&self, start: usize, step: impl Fn(usize) -> Step) -> Vec<usize> {
        let graph = &self.code.graph;
        let mut causes = Vec::new();
        let mut entered = HashSet::new();
        let mut pending = vec![(graph.block_index(start), start)];
        'paths: while let Some((block, end)) = pending.pop() {
            for line in (graph.blocks[block].lines.start..end).rev() {
                let Step { is_cause, ends_path } = step(line);
                if is_cause {
                    causes.push(line);
                }
                if ends_path {
                    continue 'paths;
                }
            }
            for &before in &graph.blocks[block].predecessors {
                if entered.insert(before) {
                    pending.push((before, graph.blocks[before].lines.end));
                }
            }
        }
        causes.sort_unstable();
        causes.dedup();
        causes
    }

    fn instruction_before(&self, line: usize) -> Option<usize> {
        self.code.lines()[..line].iter().rposition(Line::is_instruction)
    }

    fn line(&self, line: usize) -> &Line {
        &self.code.lines()[line]
    }
}

fn goes_through_l1(line: &Line) -> bool {
    matches!(line.class, Class::Global | Class::Local | Class::Texture) || line.opcode() == "LDGDEPBAR"
}
