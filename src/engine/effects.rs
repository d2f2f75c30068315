//! The effect map: what each option, changed alone, does to the code.

use std::time::{Duration, Instant};

use serde::Serialize;

use super::{Compiled, Workspace};
use crate::asm::Kernel;
use crate::compile::FrontEnd;
use crate::options::{self, Consumer, Group, Setting, Settings, Spec, TABLE};
use crate::support::diagnostic::{Cause, Result};
use crate::support::pool;
use crate::support::process::Cancel;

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

impl Change {
    /// What happened to `kernels` of `before`.
    pub fn between(before: &Compiled, kernels: &[&Kernel], after: &Result<Compiled>) -> Self {
        let after = match after {
            Ok(after) => after,
            Err(error) => {
                let error = Some(error.to_string());
                return Self { effect: Effect::Error, registers: None, spill_bytes: None, instructions: None, error };
            }
        };
        let pairs: Vec<_> = kernels.iter().map(|&kernel| (kernel, after.counterpart(kernel))).collect();
        let grew = |figure: fn(&Kernel) -> Option<u32>| {
            let changes =
                pairs.iter().filter_map(|&(old, new)| Some(i64::from(figure(new?)?) - i64::from(figure(old)?)));
            changes.max_by_key(|change| change.abs())
        };
        let effect = if pairs.iter().any(|(old, new)| new.is_none_or(|new| new.code_hash != old.code_hash)) {
            Effect::Code
        } else if before.build.ptx != after.build.ptx {
            Effect::Ptx
        } else {
            Effect::None
        };
        Self {
            effect,
            registers: grew(|kernel| Some(kernel.registers)),
            spill_bytes: grew(Kernel::spill_bytes),
            instructions: grew(|kernel| Some(kernel.instructions)),
            error: None,
        }
    }
}

/// Why `settings` cannot be compiled as `like` was, if the table alone can tell.
pub fn refusal(like: &Compiled, settings: &Settings) -> Option<String> {
    let build = &like.build;
    let first = build.front_end.map(FrontEnd::consumer).or(build.ptx.as_ref().map(|_| Consumer::Ptxas));
    options::check(settings, first, build.toolchain.release, build.arch).err().map(|error| error.message().into())
}

/// The single changes that apply to `compiled`. One value of every option comes before any second value, and
/// the assembler's options, which are quick, before the others. So a map that is cut short is still of use.
pub fn candidates(compiled: &Compiled) -> Vec<Setting> {
    let of = |spec: &'static Spec| {
        let mut values = spec.values();
        let current = compiled.settings.value(spec.key);
        // The neighbours of the current value are what a key press reaches first.
        let here = values.iter().position(|value| Some(value) == current.as_ref()).map_or(0, |index| index + 1);
        values.rotate_left(here);
        values.retain(|value| Some(value) != current.as_ref());
        values.retain(|value| refusal(compiled, &compiled.settings.clone().with(spec.key, value.clone())).is_none());
        values.into_iter().enumerate().map(move |(rank, value)| (rank, spec, value))
    };
    let mut all: Vec<_> = TABLE.iter().filter(|spec| spec.group != Group::Tools).flat_map(of).collect();
    all.sort_by_key(|(rank, spec, _)| (*rank > 0, spec.group != Group::Math && !spec.is_assembler_only()));
    all.into_iter().map(|(_, spec, value)| (spec.key.to_owned(), value)).collect()
}

pub struct EffectMap {
    pub start: Compiled,
    /// In the table's order.
    pub changes: Vec<(Setting, Change)>,
    /// How many changes the time did not suffice for.
    pub untried: usize,
}

impl Workspace {
    /// The effect map of the variant `own`. No compile starts after `budget`. `progress` gets done and total.
    pub fn effects(
        &self,
        own: &Settings,
        budget: Duration,
        cancel: &Cancel,
        progress: &(dyn Fn(usize, usize) + Sync),
    ) -> Result<EffectMap> {
        let start = self.compile(own, cancel)?;
        // These are compiled once, and must not push out the headers that are kept for the variants on screen.
        let once = self.without_kept_headers();
        let (candidates, kernels, started) = (candidates(&start), start.kernels(), Instant::now());
        let done = std::sync::atomic::AtomicUsize::new(0);
        let tried = pool::map(&candidates, |(key, value)| {
            let in_time = started.elapsed() < budget && !cancel.is_cancelled();
            let after = in_time.then(|| once.compile(&own.clone().with(key, value.clone()), cancel))?;
            progress(done.fetch_add(1, std::sync::atomic::Ordering::Relaxed) + 1, candidates.len());
            let finished = after.as_ref().err().is_none_or(|error| error.cause != Cause::Cancelled);
            finished.then(|| ((key.clone(), value.clone()), Change::between(&start, &kernels, &after)))
        });
        let mut changes: Vec<_> = tried.into_iter().flatten().collect();
        let place = |(key, value): &Setting| {
            let row = TABLE.iter().position(|spec| spec.key == key);
            (row, row.and_then(|row| TABLE[row].values().iter().position(|listed| listed == value)))
        };
        changes.sort_by_cached_key(|(setting, _)| place(setting));
        Ok(EffectMap { untried: candidates.len() - changes.len(), start, changes })
    }
}

impl Compiled {
    /// The kernel here that stands for `kernel` of another variant.
    pub fn counterpart(&self, kernel: &Kernel) -> Option<&Kernel> {
        let all = &self.build.module.kernels;
        let family = |k: &Kernel| crate::asm::names::template_name(k.short_name()).to_owned();
        let asked = self.kernels();
        let mut kin = asked.into_iter().filter(|other| family(other) == family(kernel));
        let same = all.iter().find(|other| other.symbol == kernel.symbol);
        same.or_else(|| all.iter().find(|other| other.name == kernel.name))
            .or_else(|| kin.next().filter(|_| kin.next().is_none()))
    }
}
