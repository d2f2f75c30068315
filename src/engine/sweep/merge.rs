//! Joining shards into the table that one sweep would have made. It needs no source, no toolchain and no GPU.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::ledger::Ledger;
use super::record::{Part, Row, Screen, ShardProgress, Sweep, Timing};
use super::{MOST_SHARDS, SweepAxis, caveats, space};
use crate::support::diagnostic::{Diagnostic, Error, Result};
use crate::support::{files, pool, text};

/// The code of the warnings that shards are missing or unfinished.
pub const INCOMPLETE: &str = "missing-shard";
/// The code of the warnings that say why.
pub const SHARD_FAILED: &str = "shard-failed";
const MOST_NAMED: usize = 20;

/// What comes with rows that are taken over from other runs.
#[derive(Default)]
pub(super) struct Earlier {
    pub screens: Vec<Screen>,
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

/// What a merge does with a shard that does not belong with the others.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Misfits {
    Refused,
    /// They are left out with a warning, as among a job's own shards, which the user has not chosen.
    LeftOut,
}

/// There is at least one path. A shard whose base has failed, unlike another's, is always left out with a warning.
pub fn files(paths: &[PathBuf], misfits: Misfits) -> Result<Sweep> {
    let shards = pool::map(paths, |path| read_shard(path)).into_iter().collect::<Result<Vec<_>>>()?;
    let model = (0..shards.len()).min_by_key(|&index| trouble(&shards[index].1)).expect("there is a path");
    let (model_part, model_sweep) = &shards[model];
    let Some(mut fingerprint) = model_sweep.fingerprint.clone() else {
        return Err(
            Error::input("this shard was interrupted before it had begun; run it again").at(&paths[model], None)
        );
    };
    let (mut fits, mut warnings) = (Vec::new(), Vec::new());
    for (path, (part, sweep)) in paths.iter().zip(&shards) {
        let has_failed = trouble(sweep) > trouble(model_sweep) && sweep.difference_in_setup_from(model_sweep).is_none();
        let difference = if has_failed {
            let problem = sweep.variants[0].outcome.problem().unwrap_or_default();
            Some(format!("a base that does not work there: {problem}"))
        } else if part.count != model_part.count {
            Some(format!("{} shards in all, and not {}", part.count, model_part.count))
        } else {
            sweep.difference_from(model_sweep).or_else(|| fingerprint.add_files_of(sweep).err())
        };
        fits.push(difference.is_none());
        let Some(difference) = difference else { continue };
        if misfits == Misfits::Refused && !has_failed {
            let other = files::short(&paths[model]);
            let message = format!("this is a shard of another sweep than {other}: it has {difference}");
            return Err(Error::input(message).at(path, None));
        }
        let message = format!("shard {} is left out, as it has {difference}", part.index);
        warnings.push(Diagnostic::warning(message).with_code(SHARD_FAILED));
    }
    let mut sweep = join(shards.into_iter().zip(fits).filter(|(_, fits)| *fits).map(|(shard, _)| shard).collect());
    sweep.fingerprint = Some(fingerprint);
    sweep.diagnostics.extend(warnings);
    Ok(sweep)
}

fn read_shard(path: &Path) -> Result<(Part, Sweep)> {
    let sweep = Sweep::read(path)?;
    if let Some(part) = sweep.shard
        && (1..=part.count).contains(&part.index)
        && part.count <= MOST_SHARDS
        && sweep.variants.first().is_some_and(Row::is_base)
    {
        return Ok((part, sweep));
    }
    let message = "this is a whole sweep or a merge, and no shard; `tune --shard I/N -o NAME.json` writes one";
    Err(Error::input(message).at(path, None))
}

/// It is 0 if the base works, 1 if only other variants do, and 2 if none does.
fn trouble(shard: &Sweep) -> u8 {
    u8::from(!shard.variants[0].ranked) + u8::from(!shard.has_working_variant())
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
        let own = earlier.take_from(with_errors_named(part, shard), whole.timing.as_ref());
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

/// The error that has ended a shard is no error of the merge.
fn with_errors_named(part: Part, mut shard: Sweep) -> Sweep {
    for remark in shard.diagnostics.iter_mut().filter(|remark| remark.is_error()) {
        *remark =
            Diagnostic::warning(format!("shard {} failed: {}", part.index, remark.message)).with_code(SHARD_FAILED);
    }
    shard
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
