//! The effect map: what each option, changed alone, does to the code.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use serde::Serialize;

use super::{Compiled, Workspace};
use crate::asm::{Kernel, ptx};
use crate::compile::FrontEnd;
use crate::options::{self, Assignment, Consumer, Group, Key, Settings, TABLE, Value};
use crate::project::Variant;
use crate::support::diagnostic::{Error, Result};
use crate::support::pool;
use crate::support::process::Cancel;
use crate::support::progress::{Phase, Progress};

/// How far a change reaches, the least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    None,
    Error,
    Ptx,
    Code,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub effect: Effect,
    /// By how much these grew, in the kernel where that is most.
    pub registers: Option<i64>,
    pub spill_bytes: Option<i64>,
    pub instructions: Option<i64>,
    pub error: Option<String>,
}

/// One option set to one other value.
#[derive(Clone, Debug)]
pub struct Toggle {
    pub assignment: Assignment,
    /// It is `None` until that has been compiled.
    pub change: Option<Change>,
}

/// A command fills it in at one go, and the TUI a toggle at a time.
#[derive(Clone, Debug)]
pub struct EffectMap {
    pub start: Compiled,
    kernels: Vec<Kernel>,
    /// They are in the order in which to try them.
    toggles: Vec<Toggle>,
}

impl EffectMap {
    /// The map of `kernels` of `start`, with nothing tried yet.
    pub fn new(start: Compiled, kernels: Vec<Kernel>) -> Self {
        let toggles =
            single_changes(&start).into_iter().map(|assignment| Toggle { assignment, change: None }).collect();
        Self { start, kernels, toggles }
    }

    pub fn toggles(&self) -> &[Toggle] {
        &self.toggles
    }

    pub fn untried(&self) -> impl Iterator<Item = &Assignment> + Clone {
        self.toggles.iter().filter(|toggle| toggle.change.is_none()).map(|toggle| &toggle.assignment)
    }

    /// Takes in what the start compiled to with `assignment`. A compile that was cancelled leaves it untried.
    pub fn record(&mut self, assignment: &Assignment, after: &Result<Compiled>) {
        let change = self.change_to(after);
        self.set(assignment, change);
    }

    /// The changes that are known, in the order of the table of options.
    pub fn changes(&self) -> Vec<(&Assignment, &Change)> {
        let mut known = vec![];
        for option in TABLE {
            for value in option.values() {
                let wanted = Assignment { key: option.key(), value };
                if let Some(toggle) = self.toggles.iter().find(|toggle| toggle.assignment == wanted)
                    && let Some(change) = &toggle.change
                {
                    known.push((&toggle.assignment, change));
                }
            }
        }
        known
    }

    /// The toggle that stands for an option: the first, in the order that a key steps through them, that changes the
    /// code, or else the one that reaches furthest. It is given only once no result that is still to come can replace it.
    pub fn summary(&self, key: &Key) -> Option<(&Value, &Change)> {
        let mut furthest: Option<(&Value, &Change)> = None;
        for toggle in self.toggles.iter().filter(|toggle| toggle.assignment.key == *key) {
            let change = toggle.change.as_ref()?;
            if furthest.is_none_or(|(_, known)| change.effect > known.effect) {
                furthest = Some((&toggle.assignment.value, change));
            }
            if change.effect == Effect::Code {
                break;
            }
        }
        furthest
    }

    pub fn progress(&self) -> Progress {
        Progress::of(Phase::Mapping, self.toggles.len() - self.untried().count(), self.toggles.len())
    }

    fn change_to(&self, after: &Result<Compiled>) -> Option<Change> {
        match after {
            // What the other front end makes of it says nothing of the option.
            Ok(after) if after.build.front_end != self.start.build.front_end => {
                let message = "the front end in use refuses it; set front_end=nvcc to see its effect";
                Some(Change::failed(&Error::failed(message)))
            }
            Ok(after) => Some(Change::of(&self.start, &self.kernels, after)),
            Err(error) if error.is_cancelled() => None,
            Err(error) => Some(Change::failed(error)),
        }
    }

    fn set(&mut self, assignment: &Assignment, change: Option<Change>) {
        if let Some(toggle) = self.toggles.iter_mut().find(|toggle| toggle.assignment == *assignment) {
            toggle.change = change;
        }
    }
}

impl Workspace {
    /// The effect map of `variant`, for the options that are `wanted`. No compile starts after `budget`.
    pub fn effects(
        &self,
        variant: &Variant,
        wanted: impl Fn(&Key) -> bool,
        budget: Duration,
        progress: &(dyn Fn(Progress) + Sync),
        cancel: &Cancel,
    ) -> Result<EffectMap> {
        let start = self.compile_variant(variant, cancel)?;
        let kernels = start.kernels().into_iter().cloned().collect();
        let mut map = EffectMap::new(start, kernels);
        map.toggles.retain(|toggle| wanted(&toggle.assignment.key));
        let untried: Vec<_> = map.untried().cloned().collect();
        let (started, done) = (Instant::now(), AtomicUsize::new(0));
        let changes = pool::map(&untried, |Assignment { key, value }| {
            if started.elapsed() >= budget || cancel.is_cancelled() {
                return None;
            }
            let after = self.compile_one_of_many(&variant.settings.clone().with(key, value.clone()), cancel);
            progress(Progress::of(Phase::Mapping, done.fetch_add(1, Ordering::Relaxed) + 1, untried.len()));
            map.change_to(&after)
        });
        for (assignment, change) in untried.iter().zip(changes) {
            map.set(assignment, change);
        }
        Ok(map)
    }
}

impl Change {
    /// What happened to `kernels` of `before`.
    pub fn of(before: &Compiled, kernels: &[Kernel], after: &Compiled) -> Self {
        let siblings = before.kernel_names();
        let pairs: Vec<_> = kernels.iter().map(|kernel| (kernel, after.counterpart(kernel, &siblings))).collect();
        let effect = if pairs.iter().any(|(old, new)| new.is_none_or(|new| new.code_hash != old.code_hash)) {
            Effect::Code
        } else if has_other_ptx(before, kernels, after) {
            Effect::Ptx
        } else {
            Effect::None
        };
        let largest_growth = |figure: fn(&Kernel) -> Option<u32>| {
            let mut growths = vec![];
            for &(old, new) in &pairs {
                match new {
                    Some(new) if new.code_hash == old.code_hash => growths.push(0),
                    // One change that is unknown may be the largest.
                    Some(new) => growths.push(i64::from(figure(new)?) - i64::from(figure(old)?)),
                    None => {}
                }
            }
            growths.into_iter().max_by_key(|growth| growth.abs())
        };
        Self {
            effect,
            registers: largest_growth(|kernel| Some(kernel.registers)),
            spill_bytes: largest_growth(Kernel::spill_bytes),
            instructions: largest_growth(|kernel| Some(kernel.instructions)),
            error: None,
        }
    }

    fn failed(error: &Error) -> Self {
        let error = Some(error.to_string());
        Self { effect: Effect::Error, registers: None, spill_bytes: None, instructions: None, error }
    }
}

/// The PTX of the file's other kernels does not count.
fn has_other_ptx(before: &Compiled, kernels: &[Kernel], after: &Compiled) -> bool {
    let (Some(old), Some(new)) = (&before.build.ptx, &after.build.ptx) else { return false };
    let symbols: Vec<_> = kernels.iter().map(|kernel| kernel.symbol.as_str()).collect();
    !ptx::has_same_functions([old, new], &symbols)
}

/// Why `settings` cannot be compiled as `like` was, if the table alone can tell.
pub fn refusal(like: &Compiled, settings: &Settings) -> Option<options::Refusal> {
    let build = &like.build;
    let first_tool = build.front_end.map(FrontEnd::consumer).or(build.ptx.as_ref().map(|_| Consumer::Ptxas));
    options::refusal(settings, first_tool, build.toolchain.release, build.arch)
}

/// The single changes that apply to `compiled`. One value of every option comes before any second value, and the
/// options that are quick or most often matter before the others. So a map that is cut short is still of use.
fn single_changes(compiled: &Compiled) -> Vec<Assignment> {
    let mut ranked = vec![];
    for option in TABLE.iter().filter(|option| option.group != Group::Tools) {
        let (key, mut values) = (option.key(), option.values());
        // The values after the current one are what a key press reaches first.
        let current = compiled.settings.value(&key);
        if let Some(here) = values.iter().position(|value| Some(value) == current.as_ref()) {
            values.rotate_left(here);
            values.remove(0);
        }
        values.retain(|value| refusal(compiled, &compiled.settings.clone().with(&key, value.clone())).is_none());
        let comes_late = option.group != Group::Math && !option.is_assembler_only();
        for (index, value) in values.into_iter().enumerate() {
            ranked.push(((index > 0, comes_late), Assignment { key: key.clone(), value }));
        }
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, assignment)| assignment).collect()
}
