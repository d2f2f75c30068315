//! What a sweep comes to, in sentences of raw text.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use crate::asm::names;
use crate::bench::stats::Verdict;
use crate::engine::sweep::{Contribution, Row, Sweep};
use crate::options::{Key, Settings};
use crate::report::{kernels, timing};
use crate::support::{files, text};

const MOST_FAILURES: usize = 5;

/// Gives `sgemm.cu › sgemm`, or the file alone where the sweep goes through several kernels or sources.
pub fn title(sweep: &Sweep) -> String {
    let opened = Path::new(&sweep.source);
    let file = files::name_beside(sweep.base.source().unwrap_or(opened), opened);
    let has_one_kernel = sweep.axes.iter().all(|axis| axis.key != Key::KERNEL && axis.key != Key::SOURCE);
    if has_one_kernel && let Some(kernel) = sweep.variants.iter().find_map(|row| row.kernel.as_ref()) {
        return format!("{file} › {}", names::abbreviated(names::without_signature(&kernel.name), 80));
    }
    file
}

/// Gives `2026-03-01 09:30 UTC`.
pub fn date(sweep: &Sweep) -> String {
    sweep.started.get(..16).unwrap_or(&sweep.started).replace('T', " ") + " UTC"
}

/// Gives `sm_90 · NVRTC · CUDA 13.0 · H100 · driver 580.1 · 1980 MHz · cold L2`.
pub fn setting(sweep: &Sweep) -> String {
    let mut parts = Vec::new();
    parts.extend(distinct(sweep, |row| row.arch.map(|arch| arch.to_string())));
    parts.extend(distinct(sweep, |row| row.front_end.map(|front_end| front_end.tool().to_string())));
    if let Some(releases) = distinct(sweep, |row| row.toolchain.clone()) {
        parts.push(format!("CUDA {releases}"));
    }
    if let Some(timing) = &sweep.timing {
        parts.push(timing.gpu.short_name().into());
        if let Some(driver) = &timing.gpu.driver {
            parts.push(format!("driver {driver}"));
        }
        parts.extend(timing.conditions.clock());
        parts.push(timing.mode.to_string());
    } else if sweep.variants.is_empty() {
        parts.push("no results yet".into());
    } else {
        parts.push("not run".into());
    }
    parts.join(" · ")
}

/// Lists the words that the rows have, each once. There is no list if no row has a word.
fn distinct(sweep: &Sweep, word_of: fn(&Row) -> Option<String>) -> Option<String> {
    let mut words = Vec::new();
    for word in sweep.variants.iter().filter_map(word_of) {
        if !words.contains(&word) {
            words.push(word);
        }
    }
    if words.is_empty() { None } else { Some(words.join(", ")) }
}

/// Gives `361 variants in 14.2 s: 349 ok, 12 unlaunchable; 252 distinct kernels`.
pub fn status_counts(sweep: &Sweep) -> String {
    if sweep.variants.is_empty() && !sweep.shards.is_empty() {
        return format!("none of {} has rows", text::count(sweep.shards.len(), "shard"));
    }
    let mut statuses = BTreeMap::new();
    let mut codes = HashSet::new();
    for row in &sweep.variants {
        *statuses.entry(row.outcome.status).or_insert(0) += 1;
        if let Some(kernel) = &row.kernel {
            codes.insert(kernel.code_hash);
        }
    }
    let statuses: Vec<_> = statuses.iter().map(|(status, count)| format!("{count} {status}")).collect();
    let variants = text::count(sweep.variants.len(), "variant");
    let mut line = format!("{variants} in {:.1} s: {}", sweep.seconds, statuses.join(", "));
    line += &format!("; {}", text::count(codes.len(), "distinct kernel"));
    if let Some(timing) = &sweep.timing
        && timing.reused > 0
    {
        line += &format!("; {} from earlier sweeps", text::count(timing.reused, "time"));
    }
    if let Some(part) = sweep.shard {
        let state = if sweep.complete { "" } else { "unfinished " };
        let (index, count, own) = (part.index, part.count, part.combinations);
        line += &format!("; {state}shard {index} of {count}, which has {own} of {} combinations", combinations(sweep));
    } else if !sweep.shards.is_empty() {
        line += &format!("; {} of {} done", shards_done(sweep), text::count(sweep.shards.len(), "shard"));
    } else if !sweep.complete {
        line += &format!("; stopped early, of {} combinations", combinations(sweep));
    } else if let Some(seed) = sweep.seed {
        line += &format!("; searched among {} combinations with seed {seed}", combinations(sweep));
    }
    line
}

/// A short sentence to put before the result of a sweep that is not whole, and else nothing.
pub fn incompleteness(sweep: &Sweep) -> String {
    let (done, all) = (shards_done(sweep), sweep.shards.len());
    match sweep.shard {
        Some(part) => format!("Shard {} of {}. ", part.index, part.count),
        None if sweep.complete && sweep.winner().is_some_and(|winner| !winner.finalist) => "No final. ".into(),
        None if sweep.complete => String::new(),
        None if sweep.job_under_way().is_some() => format!("Running, {done} of {all} shards done. "),
        None if done < all => format!("Only {done} of {all} shards done. "),
        None => "Stopped. ".into(),
    }
}

fn shards_done(sweep: &Sweep) -> usize {
    sweep.shards.iter().filter(|shard| shard.complete).count()
}

/// How many combinations there are, or roughly how many where they could not be counted.
fn combinations(sweep: &Sweep) -> String {
    match sweep.combinations {
        Some(count) => count.to_string(),
        None => format!("{:.2e}", sweep.axes.iter().map(|axis| axis.values.len() as f64).product::<f64>()),
    }
}

/// Says how the best did: `548 µs, 2.10× faster than base; tied with 3 others`.
pub fn result(sweep: &Sweep) -> Option<String> {
    let winner = sweep.winner()?;
    let time = timing::duration(winner.time()?);
    let mut line = format!("{time} {}", timing::spread(&winner.outcome)).trim_end().to_owned();
    if let Some(doubt) = timing::doubt(&winner.outcome) {
        line += &format!(" ({doubt})");
    }
    if winner.is_base() {
        line += "; nothing was clearly faster";
    } else if let (Some(ratio), Some(verdict)) = (winner.outcome.ratio, winner.outcome.verdict) {
        line += &format!(", {}", against_base(ratio.median, verdict));
    }
    if let Some(error) = timing::error(&winner.outcome)
        && winner.outcome.worst_output().is_some_and(|output| output.abs.error != Some(0.0))
    {
        line += &format!(", error {error}");
    }
    if !sweep.ties.is_empty() {
        line += &format!("; tied with {}", text::count(sweep.ties.len(), "other"));
    }
    if !winner.finalist {
        line += "; not confirmed";
    }
    Some(line)
}

/// Says what the order rests on, for a sweep that ran nothing and has variants that work.
pub fn short_list(sweep: &Sweep) -> Option<&'static str> {
    if sweep.timing.is_some() || !sweep.has_working_variant() {
        return None;
    }
    if sweep.variants.iter().all(|row| row.estimated_cost.is_none()) {
        return Some("Nothing was timed. The order is by spills, occupancy and registers, and says little of speed.");
    }
    Some(
        "Nothing was timed, so time the first rows, up to ten. The order is by an estimated cost: instructions per floating-point \
         operation, raised where an SM has under 16 warps. Variants that spill, and then repeats of a kernel, come last.",
    )
}

/// Explains the marks that the column of the occupancy has, and times that are scaled.
pub fn legend(sweep: &Sweep) -> Vec<String> {
    let kernels = || sweep.variants.iter().filter_map(|row| row.kernel.as_ref());
    let mut lines = Vec::new();
    if kernels().any(|kernel| kernel.threads.is_none()) {
        lines.push("? after an occupancy: the block size is a guess; --block N gives it".into());
    }
    if kernels().any(|kernel| kernel.occupancy_ceiling.is_some()) {
        lines.push(format!(
            "≤ before an occupancy: it leaves out dynamic shared memory; {}",
            kernels::HOW_TO_GIVE_SHARED
        ));
    }
    lines.extend(scaling(sweep));
    lines
}

/// Says that the times are not all as they were measured, where several GPUs or runs have taken them.
fn scaling(sweep: &Sweep) -> Option<String> {
    let timed = sweep.timing.as_ref()?;
    let [low, high] = timed.span_of_base_us()?.map(timing::duration);
    let span = if low == high { low } else { format!("{low} to {high}") };
    let used: Vec<_> = timed.screens.iter().filter(|screen| screen.base_us.is_some()).collect();
    let cards: HashSet<_> = used.iter().map(|screen| &screen.gpu.uuid).collect();
    let (workers, cards) = (used.len(), text::count(cards.len(), "GPU"));
    Some(format!("{workers} workers on {cards} screened these; times are scaled by the base's in each ({span})"))
}

/// How the reduced winner did in its own measurement.
pub fn remeasured(sweep: &Sweep) -> Option<String> {
    let (reduced, margin) = (sweep.reduced.as_ref()?, sweep.timing.as_ref()?.margin);
    let (time, ratio) = (timing::duration(reduced.time_us?.median), reduced.ratio?);
    Some(format!("measured again: {time}, {}", against_base(ratio.median, ratio.verdict(margin))))
}

fn against_base(ratio: f64, verdict: Verdict) -> String {
    match verdict {
        Verdict::Faster | Verdict::Slower => format!("{} than base", timing::change(ratio, verdict)),
        Verdict::Same | Verdict::Unclear => "not clearly apart from base".into(),
    }
}

/// Gives `-s define.BM=128 -s fast_math=true`, for a shell.
pub fn flags(settings: &Settings) -> String {
    text::shell_line(settings.entries().flat_map(|(key, value)| ["-s".into(), format!("{key}={value}")]))
}

/// Gives `define.BM=128`.
pub fn setting_of(share: &Contribution) -> String {
    format!("{}={}", share.key, share.key.label_of(&share.value))
}

/// Gives `1.31× slower without it`.
pub fn contribution(share: &Contribution) -> String {
    match (share.ratio_without, share.verdict_without) {
        (Some(ratio), Some(Verdict::Unclear)) => format!("unclear: {} without it", timing::interval(ratio)),
        (Some(ratio), Some(verdict)) => format!("{} without it", timing::change(ratio.median, verdict)),
        _ => format!("needed; without it: {}", share.needed.as_deref().unwrap_or("unknown")),
    }
}

/// Variants that went wrong in one way.
struct FailureGroup<'a> {
    example: &'a Row,
    count: usize,
}

/// Says what went wrong, with one example of each kind. The base's failure comes first, and then the most frequent.
pub fn failures(sweep: &Sweep) -> Vec<String> {
    let mut kinds = BTreeMap::new();
    for row in sweep.variants.iter().filter(|row| !row.outcome.is_ok()) {
        // Messages that differ only in their numbers are of one kind.
        let wording: String = row.outcome.problem().unwrap_or_default().matches(char::is_alphabetic).collect();
        kinds.entry((row.outcome.status, wording)).or_insert(FailureGroup { example: row, count: 0 }).count += 1;
    }
    let mut failures: Vec<_> = kinds.into_values().collect();
    failures.sort_by_key(|failure| (!failure.example.is_base(), Reverse(failure.count)));

    let mut lines = Vec::new();
    for &FailureGroup { example, count } in failures.iter().take(MOST_FAILURES) {
        let others = if count > 1 { format!(" (and {} like it)", count - 1) } else { String::new() };
        let why = problem(example).unwrap_or_default();
        lines.push(format!("{}: {}{others}: {why}", example.outcome.status, example.name()));
    }
    let rest: usize = failures.iter().skip(MOST_FAILURES).map(|failure| failure.count).sum();
    if rest > 0 {
        lines.push(format!("{rest} more did not work; the JSON and CSV say why"));
    }
    lines
}

/// The failures, the legend and the sweep's diagnostics, for a report that stands by itself.
pub fn notes(sweep: &Sweep) -> Vec<String> {
    let mut notes = failures(sweep);
    notes.extend(legend(sweep));
    notes.extend(sweep.diagnostics.iter().map(ToString::to_string));
    notes
}

/// Why a variant does not work, with the place if there is one.
pub fn problem(row: &Row) -> Option<String> {
    let error = row.outcome.diagnostics.iter().find(|diagnostic| diagnostic.is_error())?;
    Some(error.message_with_place())
}
