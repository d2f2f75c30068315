//! One variant's profile: where its time goes, its traffic, and its findings.

use unicode_width::UnicodeWidthStr;

use super::{Offer, heading, own_part_name, spill_cause, with_detail};
use crate::analysis::profile::Traffic;
use crate::analysis::profile::breakdown::{self, By, Part};
use crate::analysis::profile::findings::Finding;
use crate::engine::profile::{Advice, Profiles, VariantProfile};
use crate::report::diff::summary::Section;
use crate::report::diff::{Paragraph, Tone};
use crate::report::timing::{bandwidth, bytes, duration};
use crate::support::text::{grouped, percent};

/// So many parts are listed, if each has the least share.
const LISTED: usize = 4;
const LEAST_SHARE: f64 = 0.02;

pub fn of_variant(profiles: &Profiles, variant: &VariantProfile, offer: Offer) -> Section {
    let profile = &variant.profile;
    let launches = if profile.launches == 1 { "1 launch".into() } else { format!("{} launches", profile.launches) };
    let headline = Paragraph::default()
        .words(Tone::Title, &format!("{} takes {} ", variant.name(), duration(variant.time_us)))
        .words(Tone::Dim, &format!("({} samples of {launches})", grouped(profile.samples)));
    let mut section = vec![headline];
    if let Some(traffic) = variant.traffic {
        let words = traffic_in_words(traffic, variant.time_us, profiles.comparison.copy_gb_per_s);
        section.push(Paragraph::new(2, []).words(Tone::Plain, &words));
    }
    section.extend(findings(profiles, variant, offer));
    for by in By::ALL {
        let mut shares = breakdown::shares(&variant.code, profile, by, 0);
        if matches!(&shares[..], [] | [(Part::OutsideLoops | Part::NoLine, _)]) {
            continue;
        }
        shares.truncate(LISTED);
        shares.retain(|(_, share)| *share >= LEAST_SHARE);
        section.push(Paragraph::new(2, [Tone::Title.on(heading(by))]));
        let width = shares.iter().map(|(part, _)| own_part_name(part).width()).max().unwrap_or(0);
        for (part, share) in shares {
            let start = Tone::Plain.on(format!("{:>5}  {:width$}  ", percent(share), own_part_name(&part)));
            section.push(with_detail(Paragraph::new(4, [start]), &part, &[variant]));
        }
    }
    section
}

fn traffic_in_words(traffic: Traffic, time_us: f64, copy_gb_per_s: Option<f64>) -> String {
    let mut words = format!("Its warps ask for {} of global memory", bytes(traffic.ideal_bytes));
    if bytes(traffic.bytes) != bytes(traffic.ideal_bytes) {
        words += &format!(", and touch {} to get it", bytes(traffic.bytes));
    }
    if let Some(uncounted) = traffic.uncounted {
        words += &format!(", besides {uncounted}, which are not counted; so its rate is unknown");
    }
    if let Some(rate) = traffic.ideal_rate(time_us) {
        words += &format!(": {}", bandwidth(rate));
        words += &match copy_gb_per_s {
            Some(copy) if rate > copy => {
                format!(", which is over the copy rate of {}, thanks to the caches", bandwidth(copy))
            }
            Some(copy) => format!(", or {} of the copy rate of {}", percent(rate / copy), bandwidth(copy)),
            None => String::new(),
        };
    }
    if traffic.local_bytes > 0 {
        words += &format!(". It also moves {} of local memory", bytes(traffic.local_bytes));
    }
    words + "."
}

fn findings(profiles: &Profiles, variant: &VariantProfile, offer: Offer) -> Section {
    let title = |text: &str| Paragraph::new(2, []).words(Tone::Title, text);
    let Some(all) = &variant.advice else {
        let why = if profiles.is_counting { "wait for the counts…" } else { "are unknown" };
        return vec![title("Findings ").words(Tone::Dim, why)];
    };
    let mut section = vec![title(if all.is_empty() { "No findings" } else { "Findings" })];
    let mut is_first_lever = true;
    for Advice { finding, cause, lever } in all {
        let start = [
            Tone::Bad.on(format!("{:>5}  {} ", percent(finding.share), finding.kind.code())),
            Tone::Plain.on(format!("at {}  ", position(variant, finding))),
            Tone::Dim.on(variant.code.lines()[finding.instruction].mnemonic()),
        ];
        section.push(Paragraph::new(4, start));
        let mut words = Paragraph::new(11, []).words(Tone::Plain, &format!("{} ", finding.evidence));
        if let Some(cause) = cause {
            words = words.words(Tone::Plain, &format!("{} ", spill_cause(cause)));
        }
        section.push(words.words(Tone::Dim, finding.kind.cure()));
        if let (Some(lever), Some(offer)) = (lever, offer) {
            section.push(Paragraph::new(11, []).words(Tone::Good, &format!("Try {}", offer(lever, is_first_lever))));
            is_first_lever = false;
        }
    }
    section
}

/// A finding's source line, or without one its address.
fn position(variant: &VariantProfile, finding: &Finding) -> String {
    match &finding.place {
        Some(place) => place.to_string(),
        None => format!("{:04x}", variant.code.lines()[finding.instruction].address.unwrap_or_default()),
    }
}

/// One line, for the status.
pub fn finding_in_brief(variant: &VariantProfile, Advice { finding, .. }: &Advice) -> String {
    format!("{} in {}, {}: {}", finding.kind.code(), variant.name(), percent(finding.share), finding.evidence)
}
