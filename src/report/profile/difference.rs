//! Where the difference in time between two variants lies.

use std::path::Path;

use unicode_width::UnicodeWidthStr;

use super::{heading, part_name, with_detail};
use crate::analysis::profile::NOTABLE_SHARE;
use crate::analysis::profile::breakdown::{self, By, Part, PartTime};
use crate::bench::VariantResult;
use crate::bench::stats::Verdict;
use crate::engine::profile::{Profiles, VariantProfile};
use crate::report::diff::summary::Section;
use crate::report::diff::{Paragraph, Tone};
use crate::report::timing::{change, duration};
use crate::support::files;

/// So many parts are listed, and the rest are summed.
const LISTED: usize = 4;

/// The variant at `index` against the first. It is empty unless both have samples, and did the same work.
pub fn difference(profiles: &Profiles, index: usize) -> Section {
    let Some([a, b]) = profiles.comparable(index) else { return vec![] };
    let result = &profiles.comparison.outcomes[index];
    if result.same_as.as_deref() == Some(a.name()) {
        return vec![Paragraph::default().words(Tone::Title, &format!("{} has the code of {}", b.name(), a.name()))];
    }
    let headline = format!(
        "{} takes {} against {} of {}: {}{}",
        b.name(),
        duration(b.time_us),
        duration(a.time_us),
        a.name(),
        signed_duration(b.time_us - a.time_us),
        verdict(result)
    );
    let mut section = vec![Paragraph::default().words(Tone::Title, &headline)];
    for by in By::ALL {
        let times = breakdown::times(&[a.timed(), b.timed()], by);
        if !matches!(&times[..], [PartTime { part: Part::OutsideLoops | Part::NoLine, .. }]) {
            section.push(Paragraph::new(2, [Tone::Title.on(heading(by))]));
            section.extend(rows(&times, [a, b]));
        }
    }
    section
}

fn verdict(result: &VariantResult) -> String {
    let (Some(ratio), Some(verdict)) = (result.ratio, result.verdict) else { return String::new() };
    match verdict {
        Verdict::Faster | Verdict::Slower => format!(", {}", change(ratio.median, verdict)),
        Verdict::Same => ", which counts as the same".into(),
        Verdict::Unclear if ratio.bounds().is_none() => ", from too few launches for a verdict".into(),
        Verdict::Unclear => ", which may be noise".into(),
    }
}

/// The rows add up to the whole difference.
fn rows(times: &[PartTime], variants: [&VariantProfile; 2]) -> Vec<Paragraph> {
    // A smaller difference is within the noise of sampling.
    let least_us = NOTABLE_SHARE * variants[0].time_us.max(variants[1].time_us);
    let mut listed = times.iter().take(LISTED).take_while(|time| time.difference_us().abs() >= least_us).count();
    if times.len() == listed + 1 {
        listed += 1;
    }
    let mut named = Vec::new();
    for time in &times[..listed] {
        let name = match time.part.place() {
            // Two sources may have one name.
            Some(place) if variants[0].side.source != variants[1].side.source => {
                format!("{}:{}", files::short(Path::new(&*place.file)), place.line)
            }
            _ => part_name(&time.part),
        };
        named.push((time.difference_us(), name, Some(&time.part)));
    }
    if listed < times.len() {
        let name = if listed == 0 { "all together" } else { "all else" };
        named.push((times[listed..].iter().map(PartTime::difference_us).sum(), name.into(), None));
    }
    let width = named.iter().map(|(_, name, _)| name.width()).max().unwrap_or(0);
    let mut rows = Vec::new();
    for (difference_us, name, part) in named {
        let tone = match difference_us {
            small if small.abs() < least_us => Tone::Dim,
            ..0.0 => Tone::Good,
            _ => Tone::Bad,
        };
        let start =
            [tone.on(format!("{:>9}  ", signed_duration(difference_us))), Tone::Plain.on(format!("{name:width$}  "))];
        let row = Paragraph::new(4, start);
        rows.push(match part {
            Some(part) => with_detail(row, part, &variants),
            None => row,
        });
    }
    rows
}

/// `+1.20 ms`, `-52.0 µs`.
pub fn signed_duration(microseconds: f64) -> String {
    format!("{}{}", if microseconds < 0.0 { '-' } else { '+' }, duration(microseconds.abs()))
}
