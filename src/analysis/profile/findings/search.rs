//! Looks through a profile for each kind of finding, and puts its evidence into words.

use std::collections::BTreeMap;

use super::{Finding, Kind};
use crate::analysis::Code;
use crate::analysis::profile::breakdown::Part;
use crate::analysis::profile::{Counts, Profile, divergence, reasons};
use crate::asm::listing::Line;
use crate::asm::opcodes::Class;
use crate::asm::work::Load;
use crate::support::text::{grouped, percent};

/// Wasteful accesses are worth a finding if they cause this share of the samples.
const LEAST_SHARE: f64 = 0.03;
/// Divergence is worth one if this share of the samples, and of the instructions executed, is lost to idle threads.
const LEAST_DIVERGENCE: f64 = 0.1;
/// A kernel that does wait has a finding for each line that causes this share of the samples.
const LEAST_WAITING: f64 = 0.15;

pub struct Search<'a> {
    code: &'a Code,
    profile: &'a Profile,
    pub findings: Vec<Finding>,
    /// The wait for each of these lines has a finding already.
    explained: Vec<bool>,
}

impl<'a> Search<'a> {
    pub fn new(code: &'a Code, profile: &'a Profile) -> Self {
        Self { code, profile, findings: vec![], explained: vec![false; code.lines().len()] }
    }

    pub fn uncoalesced(&mut self) {
        for lines in self.by_line(|_, counts| counts.wasted_sectors() > 0) {
            let counts = self.counts(&lines);
            let evidence = format!(
                "Its {} touch {} sectors of global memory where {} would do.",
                self.accesses(&lines),
                grouped(counts.sectors),
                grouped(counts.ideal_sectors)
            );
            self.add_if_hot(Kind::Uncoalesced, &lines, self.hottest(&lines), evidence);
        }
    }

    pub fn bank_conflicts(&mut self) {
        for lines in self.by_line(|_, counts| counts.wasted_wavefronts() > 0) {
            let counts = self.counts(&lines);
            let evidence = format!(
                "Its {} take {} wavefronts of shared memory where {} would do.",
                self.accesses(&lines),
                grouped(counts.wavefronts),
                grouped(counts.ideal_wavefronts)
            );
            self.add_if_hot(Kind::BankConflict, &lines, self.hottest(&lines), evidence);
        }
    }

    /// Spills are strewn over many lines, so they make one finding, which is in the loop where they cost most.
    pub fn stack(&mut self, spills: Option<bool>) {
        let is_spill = |line: &Line| line.on_stack && spills == Some(true);
        for kind in [Kind::Spill, Kind::LocalArray] {
            let lines = self.matching(|line, _| line.accesses_stack() && is_spill(line) == (kind == Kind::Spill));
            let loops = group(lines.clone(), |line| Part::loop_of(self.code, line, 0));
            let share_of = |lines: &[usize]| self.profile.caused_share(lines);
            let Some(worst) = loops.iter().max_by(|a, b| share_of(a).total_cmp(&share_of(b))) else { continue };
            let what = match (kind, spills) {
                (Kind::Spill, _) => "spilled registers",
                (_, None) => "the stack, for an array or for spills,",
                _ => "the stack",
            };
            let counts = self.counts(&lines);
            let evidence = format!(
                "Warps load and store {what} {} times, in {} sectors of local memory{} {}.",
                grouped(counts.executed),
                grouped(counts.local_sectors),
                if loops.len() > 1 { "; that costs most" } else { ", all" },
                self.code.surroundings(worst[0])
            );
            self.add_if_hot(kind, &lines, self.hottest(worst), evidence);
        }
    }

    pub fn divergence(&mut self) {
        let (Some(full), Some(all)) = (divergence::full_warp(self.profile), self.profile.counts) else { return };
        let regions = divergence::by_branch(self.code, self.profile);
        for branches in group(regions.keys().copied().collect(), |branch| self.part_of(branch)) {
            let lines: Vec<_> = branches.iter().flat_map(|branch| regions[branch].clone()).collect();
            let counts = self.counts(&lines);
            let active = counts.active_threads().unwrap_or(full);
            let share = self.profile.caused_share(&lines);
            let share_executed = counts.executed as f64 / all.executed as f64;
            if share.min(share_executed) * (1.0 - active / full) >= LEAST_DIVERGENCE {
                let evidence = format!(
                    "Warps split here, and run {} of their instructions with {active:.1} of {full:.0} threads active.",
                    percent(share_executed)
                );
                let branch = branches.iter().max_by_key(|&&branch| self.counts(&regions[&branch]).executed);
                self.add(Kind::Divergence, branch.copied().unwrap_or(lines[0]), share, evidence);
            }
        }
    }

    /// Says whether it found any. Slow atomics hold up the accesses behind them, whose waits then mean nothing.
    pub fn atomics(&mut self) -> bool {
        let before = self.findings.len();
        for lines in self.by_line(|line, _| matches!(line.opcode(), "ATOM" | "ATOMG" | "RED" | "REDG")) {
            let share = self.profile.caused_share(&lines);
            if share >= LEAST_WAITING {
                let evidence = format!(
                    "Warps wait for these atomics, which they run {} times, and which are serialised where they share \
                     an address.",
                    grouped(self.counts(&lines).executed)
                );
                self.add(Kind::Atomic, self.hottest(&lines), share, evidence);
            }
        }
        self.findings.len() > before
    }

    pub fn barriers(&mut self) {
        for lines in self.by_line(|line, _| line.opcode() == "BAR") {
            let share = self.share_of(&lines, reasons::BARRIER);
            if share >= LEAST_WAITING {
                let evidence = format!(
                    "Warps wait here for the rest of their block, and the schedulers are idle {} of the time.",
                    percent(self.profile.idle_share)
                );
                self.add(Kind::Barrier, self.hottest(&lines), share, evidence);
            }
        }
    }

    pub fn latency(&mut self) {
        let mut loads = self.matching(|line, _| line.class == Class::Global);
        loads.retain(|&load| !self.explained[load]);
        for lines in group(loads, |line| self.part_of(line)) {
            let share = self.share_of(&lines, reasons::LONG_SCOREBOARD);
            if share < LEAST_WAITING {
                continue;
            }
            let load = self.hottest(&lines);
            let waiters = (0..self.code.lines().len()).filter(|&line| self.profile.lines[line].waits_for == Some(load));
            let waiter = waiters.max_by_key(|&line| self.profile.lines[line].samples());
            let place = waiter.and_then(|waiter| self.code.listing.place(waiter));
            let evidence = format!(
                "Warps wait{} for this {}, and the schedulers are idle {} of the time, although memory traffic is low.",
                place.map_or(String::new(), |place| format!(" at {place}")),
                if Load::of(&self.code.lines()[load]).is_some() { "load" } else { "access" },
                percent(self.profile.idle_share)
            );
            self.add(Kind::Latency, load, share, evidence);
        }
    }

    fn add_if_hot(&mut self, kind: Kind, lines: &[usize], instruction: usize, evidence: String) {
        let share = self.profile.caused_share(lines);
        if share >= LEAST_SHARE {
            self.add(kind, instruction, share, evidence);
            for &line in lines {
                self.explained[line] = true;
            }
        }
    }

    fn add(&mut self, kind: Kind, instruction: usize, share: f64, evidence: String) {
        let place = self.code.listing.place(instruction).cloned();
        self.findings.push(Finding { kind, instruction, place, share, evidence });
    }

    /// The instructions that ran and are `wanted`.
    fn matching(&self, wanted: impl Fn(&Line, Counts) -> bool) -> Vec<usize> {
        let ran = (0..self.code.lines().len()).filter(|&line| self.profile.has_run(line));
        ran.filter(|&line| wanted(&self.code.lines()[line], self.counts(&[line]))).collect()
    }

    pub fn has_run(&self, wanted: impl Fn(&Line) -> bool) -> bool {
        !self.matching(|line, _| wanted(line)).is_empty()
    }

    fn by_line(&self, wanted: impl Fn(&Line, Counts) -> bool) -> Vec<Vec<usize>> {
        group(self.matching(wanted), |line| self.part_of(line))
    }

    /// An instruction belongs with the others of its source line, or without one with those of its loop.
    fn part_of(&self, line: usize) -> Part {
        match Part::line_of(self.code, line) {
            Part::NoLine => Part::loop_of(self.code, line, 0),
            part => part,
        }
    }

    fn counts(&self, lines: &[usize]) -> Counts {
        self.profile.counts_of(lines).unwrap_or_default()
    }

    fn share_of(&self, lines: &[usize], reason: &str) -> f64 {
        self.profile.share(lines.iter().map(|&line| self.profile.lines[line].caused_by(reason)).sum())
    }

    fn hottest(&self, lines: &[usize]) -> usize {
        let caused = |line: usize| self.profile.lines[line].caused_samples();
        lines.iter().copied().max_by(|&a, &b| caused(a).total_cmp(&caused(b))).unwrap_or_default()
    }

    fn accesses(&self, lines: &[usize]) -> &'static str {
        let all = |opcodes: &[&str]| lines.iter().all(|&line| opcodes.contains(&self.code.lines()[line].opcode()));
        if all(&["LDG", "LDS", "LDSM", "LD"]) {
            "loads"
        } else if all(&["STG", "STS", "STSM", "ST"]) {
            "stores"
        } else {
            "accesses"
        }
    }
}

fn group(lines: Vec<usize>, part_of: impl Fn(usize) -> Part) -> Vec<Vec<usize>> {
    let mut groups = BTreeMap::<Part, Vec<usize>>::new();
    for line in lines {
        groups.entry(part_of(line)).or_default().push(line);
    }
    groups.into_values().collect()
}
