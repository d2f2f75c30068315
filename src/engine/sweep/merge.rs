//! Joining shards into the table that one sweep would have made. It needs no source, no toolchain and no GPU.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use super::ledger::Ledger;
use super::record::{Part, Row, Screen, ShardProgress, Sweep, Timing};
use super::{SweepAxis, caveats, space};
use crate::support::diagnostic::{Diagnostic, Error, Result};
use crate::support::{files, pool, text};

/// The code of the warnings that shards are missing or unfinished.
pub const INCOMPLETE: &str = "missing-shard";
const MOST_NAMED: usize = 20;

/// What comes with rows that are taken over from other runs.
#[derive(Default)]
pub(super) struct Earlier {
    screens: Vec<Screen>,
    diagnostics: Vec<Diagnostic>,
    pub reused: usize,
}

impl Earlier {
    /// Gives the rows of `other` as they would be under `timing`, to whose screens its own are to be added.
    pub fn take_from(&mut self, other: Sweep, timing: Option<&Timing>) -> Vec<Row> {
        let mut rows = other.variants;
        if let (Some(timing), Some(its)) = (timing, other.timing) {
            let factor = timing.base_us.zip(its.base_us).map_or(1.0, |(own_us, its_us)| own_us / its_us);
            let first_screen = timing.screens.len() + self.screens.len();
            for row in &mut rows {
                row.outcome.scale(factor);
                row.screen = row.screen.map(|screen| first_screen + screen);
                row.finalist = false;
            }
            self.screens.extend(its.screens);
            self.reused += its.reused;
        }
        add_new_kinds(&mut self.diagnostics, &other.diagnostics);
        rows
    }

    pub fn add_to(&self, sweep: &mut Sweep) {
        if let Some(timing) = &mut sweep.timing {
            timing.screens.extend(self.screens.iter().cloned());
            timing.reused += self.reused;
        }
        add_new_kinds(&mut sweep.diagnostics, &self.diagnostics);
    }
}

/// Shards repeat each other's remarks, each with an example or a figure of its own, which never opens a message.
fn add_new_kinds(known: &mut Vec<Diagnostic>, others: &[Diagnostic]) {
    let kind = |remark: &Diagnostic| {
        let opening: Vec<_> = remark.message.split(' ').take(3).map(str::to_owned).collect();
        (remark.severity, remark.code.clone(), remark.line, opening)
    };
    let kinds: HashSet<_> = known.iter().map(kind).collect();
    known.extend(others.iter().filter(|other| !kinds.contains(&kind(other))).cloned());
}

/// Puts the base first, and the others into the order in which a whole sweep tries them.
pub(super) fn sort_as_walked(rows: &mut [Row], axes: &[SweepAxis]) {
    let mut wheels = Vec::new();
    for index in space::fastest_first(axes).into_iter().rev() {
        let places: HashMap<_, _> = axes[index].values.iter().map(Option::as_ref).zip(0..).collect();
        wheels.push((&axes[index].key, places));
    }
    rows.sort_by_cached_key(|row| {
        let place: Vec<Option<usize>> =
            wheels.iter().map(|(key, it)| it.get(&row.settings.get(key)).copied()).collect();
        (!row.is_base(), place)
    });
}

/// There is at least one path. It fails if a file is no shard, or one of another sweep than the first.
pub fn files(paths: &[PathBuf]) -> Result<Sweep> {
    let mut shards = Vec::new();
    for (path, read) in paths.iter().zip(pool::map(paths, |path| Sweep::read(path))) {
        let sweep = read?;
        let Some(part) = sweep.shard.filter(|part| (1..=part.count).contains(&part.index)) else {
            let message = "this is a whole sweep or a merge, and no shard; `tune --shard I/N -o NAME.json` writes one";
            return Err(Error::input(message).at(path, None));
        };
        shards.push((part, sweep));
    }
    let (first_part, first) = &shards[0];
    for (path, (part, sweep)) in paths.iter().zip(&shards) {
        let other_count = format!("{} shards in all, and not {}", part.count, first_part.count);
        if let Some(difference) =
            sweep.difference_from(first).or((part.count != first_part.count).then_some(other_count))
        {
            let message =
                format!("this is a shard of another sweep than {}: it has {difference}", files::short(&paths[0]));
            return Err(Error::input(message).at(path, None));
        }
    }
    Ok(join(shards))
}

fn join(given: Vec<(Part, Sweep)>) -> Sweep {
    let count = given[0].0.count;
    let (shards, repeated) = furthest_of_each(given);
    let mut progress: Vec<_> = (1..=count).map(ShardProgress::missing).collect();
    let (mut earlier, mut rows, mut names) = (Earlier::default(), Vec::new(), HashSet::new());
    let mut whole: Option<Sweep> = None;
    for (part, shard) in shards.into_values() {
        progress[part.index as usize - 1] = ShardProgress::of(part, &shard);
        let whole = whole.get_or_insert_with(|| outline_of(&shard));
        whole.seconds += shard.seconds;
        whole.started = whole.started.clone().min(shard.started.clone());
        // Each has the base, and where that does not work, the rows up to the first that does.
        let own = earlier.take_from(shard, whole.timing.as_ref());
        rows.extend(own.into_iter().filter(|row| names.insert(row.name().to_owned())));
    }

    let mut ledger = Ledger::new(whole.expect("there is a shard"));
    sort_as_walked(&mut rows, &ledger.sweep.axes);
    for row in rows {
        ledger.push(row);
    }
    let mut sweep = ledger.sweep;
    earlier.add_to(&mut sweep);
    sweep.rank_and_name_best();
    sweep.diagnostics.extend(repeated);
    sweep.set_shards(progress);
    if sweep.complete {
        sweep.diagnostics.extend(caveats::on_all_rows(&sweep, None));
    }
    sweep
}

/// All of a shard that holds for the whole sweep.
fn outline_of(shard: &Sweep) -> Sweep {
    Sweep {
        sweep_format: shard.sweep_format,
        source: shard.source.clone(),
        started: shard.started.clone(),
        base: shard.base.clone(),
        launch_keys: shard.launch_keys.clone(),
        axes: shard.axes.clone(),
        combinations: shard.combinations,
        fingerprint: shard.fingerprint,
        timing: shard.timing.clone().map(|timing| Timing { reused: 0, screens: vec![], ..timing }),
        ..Sweep::default()
    }
}

/// A shard that was run twice counts once, with a note.
fn furthest_of_each(given: Vec<(Part, Sweep)>) -> (BTreeMap<u32, (Part, Sweep)>, Vec<Diagnostic>) {
    let (mut shards, mut notes) = (BTreeMap::<u32, (Part, Sweep)>::new(), Vec::new());
    let how_far = |sweep: &Sweep| (sweep.complete, sweep.variants.len());
    for (part, sweep) in given {
        if let Some((_, known)) = shards.get(&part.index) {
            let message = format!("shard {} was given more than once; the one that got furthest counts", part.index);
            notes.push(Diagnostic::note(message));
            if how_far(known) >= how_far(&sweep) {
                continue;
            }
        }
        shards.insert(part.index, (part, sweep));
    }
    (shards, notes)
}

impl ShardProgress {
    pub(super) fn missing(index: u32) -> Self {
        Self { index, complete: false, done: 0, combinations: None, state: None }
    }

    fn of(part: Part, shard: &Sweep) -> Self {
        let done = shard.variants.len().saturating_sub(1).min(part.combinations);
        Self { complete: shard.complete, done, combinations: Some(part.combinations), ..Self::missing(part.index) }
    }
}

impl Sweep {
    /// It is complete only if they all are, and else names those that are not.
    pub(super) fn set_shards(&mut self, shards: Vec<ShardProgress>) {
        self.complete = shards.iter().all(|shard| shard.complete);
        for (has_begun, words) in [(false, "missing"), (true, "unfinished")] {
            let lacking = shards.iter().filter(|shard| !shard.complete && shard.combinations.is_some() == has_begun);
            let numbers: Vec<_> = lacking.map(|shard| shard.index.to_string()).collect();
            let (noun, verb) = if numbers.len() == 1 { ("shard", "is") } else { ("shards", "are") };
            if !numbers.is_empty() {
                let message =
                    format!("{noun} {} of {} {verb} {words}", text::some_of(numbers, MOST_NAMED), shards.len());
                self.diagnostics.push(Diagnostic::warning(message).with_code(INCOMPLETE));
            }
        }
        self.shards = shards;
    }
}
