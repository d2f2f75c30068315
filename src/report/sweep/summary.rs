//! What a sweep comes to, in sentences of raw text.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use crate::asm;
use crate::bench::Status;
use crate::bench::stats::Verdict;
use crate::engine::sweep::{Contribution, Row, Sweep};
use crate::options::Settings;
use crate::report::timing;
use crate::support::{files, text};

const MOST_TROUBLES: usize = 5;

/// `sgemm.cu › sgemm`.
pub fn title(sweep: &Sweep) -> String {
    let file = files::name(Path::new(&sweep.source));
    match sweep.variants.iter().find_map(|row| row.kernel.as_ref()) {
        Some(kernel) => format!("{file} › {}", text::clip(asm::names::without_signature(&kernel.name), 80)),
        None => file,
    }
}

/// `2026-03-01 09:30 UTC`.
pub fn date(sweep: &Sweep) -> String {
    sweep.started.get(..16).unwrap_or(&sweep.started).replace('T', " ") + " UTC"
}

/// `sm_90 · NVRTC · CUDA 13.0 · H100 · driver 580.1 · 1980 MHz · cold L2`.
pub fn setting(sweep: &Sweep) -> String {
    let distinct = |part: fn(&Row) -> Option<String>| {
        let mut seen = HashSet::new();
        let words: Vec<_> = sweep.variants.iter().filter_map(part).filter(|word| seen.insert(word.clone())).collect();
        (!words.is_empty()).then(|| words.join(", "))
    };
    let mut parts = vec![
        distinct(|row| Some(row.arch?.to_string())),
        distinct(|row| Some(row.front_end?.tool().to_string())),
        distinct(|row| row.toolchain.clone()).map(|releases| format!("CUDA {releases}")),
    ];
    match &sweep.timing {
        Some(timing) => parts.extend([
            Some(timing.gpu.short_name().into()),
            timing.gpu.driver.as_ref().map(|driver| format!("driver {driver}")),
            timing.conditions.clock(),
            Some(timing.mode.to_string()),
        ]),
        None => parts.push(Some("not run".into())),
    }
    parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}

/// `361 variants in 14.2 s: 349 ok, 12 unlaunchable; 252 distinct`.
pub fn census(sweep: &Sweep) -> String {
    let mut statuses = BTreeMap::new();
    sweep.variants.iter().for_each(|row| *statuses.entry(row.outcome.status).or_insert(0) += 1);
    let statuses: Vec<_> = statuses.iter().map(|(status, count)| format!("{count} {status}")).collect();
    let codes: HashSet<_> = sweep.variants.iter().filter_map(|row| Some(&row.kernel.as_ref()?.code_hash)).collect();
    let mut line =
        format!("{} in {:.1} s: {}", text::count(sweep.variants.len(), "variant"), sweep.seconds, statuses.join(", "));
    line += &format!("; {}", text::count(codes.len(), "distinct kernel"));
    if let Some(reused) = sweep.timing.as_ref().map(|timing| timing.reused).filter(|&reused| reused > 0) {
        line += &format!("; {} from earlier sweeps", text::count(reused, "time"));
    }
    let size = sweep.axes.iter().map(|axis| axis.values.len() as f64).product::<f64>();
    let whole = sweep.combinations.map_or(format!("{size:.2e}"), |count| count.to_string());
    match sweep.seed {
        _ if !sweep.complete => format!("{line}; stopped early, of {whole} combinations"),
        Some(seed) => format!("{line}; searched among {whole} combinations with seed {seed}"),
        None => line,
    }
}

/// How the best did: `548 µs, 2.10× faster than base; tied with 3 others`.
pub fn result(sweep: &Sweep) -> Option<String> {
    let winner = sweep.winner()?;
    let mut line = match (winner.outcome.time_us, &winner.kernel) {
        (Some(time), _) => format!("{} {}", timing::duration(time.median), timing::spread(time)).trim_end().into(),
        (None, Some(kernel)) => {
            let occupancy = kernel.occupancy.map(|share| format!(", {:.0}% occupancy", share * 100.0));
            let guess = if kernel.threads.is_none() { " at a guessed block size" } else { "" };
            let spills = kernel.spill_bytes().map(|bytes| format!(", {bytes} bytes of spills")).unwrap_or_default();
            format!("{} registers{spills}{}{guess}", kernel.registers, occupancy.unwrap_or_default())
        }
        (None, None) => return None,
    };
    match winner.outcome.ratio.zip(winner.outcome.verdict) {
        _ if winner.is_base() => line += if sweep.timing.is_some() { "; nothing was clearly faster" } else { "" },
        Some((ratio, verdict)) => line += &format!(", {}", against_base(ratio.median, verdict)),
        None => {}
    }
    if let Some(error) = timing::error(&winner.outcome).filter(|error| error != "exact") {
        line += &format!(", error {error}");
    }
    if !sweep.ties.is_empty() {
        line += &format!("; tied with {}", text::count(sweep.ties.len(), "other"));
    }
    Some(if sweep.timing.is_some() && !winner.finalist { line + "; not confirmed" } else { line })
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

/// `-s define.BM=128 -s fast_math=true`, for a shell.
pub fn flags(settings: &Settings) -> String {
    text::shell_line(settings.iter().flat_map(|(key, value)| ["-s".into(), format!("{key}={value}")]))
}

/// `1.31× slower without it`.
pub fn contribution(share: &Contribution) -> String {
    match (share.ratio_without.zip(share.verdict_without), &share.needed) {
        (Some((ratio, verdict)), _) => match verdict {
            Verdict::Unclear => format!("unclear: {} without it", timing::interval(ratio)),
            _ => format!("{} without it", timing::change(ratio.median, verdict)),
        },
        (None, why) => format!("needed; without it: {}", why.as_deref().unwrap_or("unknown")),
    }
}

/// What went wrong, most frequent first, with one example of each kind.
pub fn troubles(sweep: &Sweep) -> Vec<String> {
    let mut kinds: BTreeMap<(Status, String), (usize, &Row)> = BTreeMap::new();
    for row in sweep.variants.iter().filter(|row| !row.outcome.is_ok()) {
        let wording = row.outcome.problem().unwrap_or_default().chars().filter(|c| c.is_alphabetic());
        kinds.entry((row.outcome.status, wording.collect())).or_insert((0, row)).0 += 1;
    }
    let mut kinds: Vec<_> = kinds.into_values().collect();
    kinds.sort_by_key(|(count, row)| (!row.is_base(), std::cmp::Reverse(*count)));
    let line = |(count, row): &(usize, &Row)| {
        let others = if *count > 1 { format!(" (and {} like it)", count - 1) } else { String::new() };
        format!("{}: {}{others}: {}", row.outcome.status, row.name(), problem(row).unwrap_or_default())
    };
    let rest: usize = kinds.iter().skip(MOST_TROUBLES).map(|(count, _)| count).sum();
    let rest = (rest > 0).then(|| format!("{rest} more did not work; the JSON and CSV say why"));
    kinds.iter().take(MOST_TROUBLES).map(line).chain(rest).collect()
}

/// Why a variant does not work, with the place if there is one.
pub fn problem(row: &Row) -> Option<String> {
    let error = row.outcome.diagnostics.iter().find(|diagnostic| diagnostic.is_error())?;
    Some(error.place().map_or_else(|| error.message.clone(), |place| format!("{place}: {}", error.message)))
}
