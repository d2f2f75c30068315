//! Draws a profile beside the SASS and the source: the heat of each line, the optional counts, and the status line.

use crate::analysis::profile::breakdown::{Part, PartTime};
use crate::analysis::profile::{self, NOTABLE_SHARE, Profile, reasons};
use crate::engine::profile::VariantProfile;
use crate::report::profile::{part_detail, part_name, signed_duration};
use crate::report::timing::{compact, duration};
use crate::support::text::{clip, grouped, percent};
use crate::tui::panes::code::profile::{Counts, ShownProfile};
use crate::tui::theme::Role;
use crate::tui::widgets::canvas::Pen;
use crate::tui::widgets::chart::EIGHTHS;

/// A smaller share is left blank.
const LEAST_SHARE: f64 = 0.0005;
const WARM: f64 = 0.02;
const HOT: f64 = 0.1;
const REASON_WIDTH: usize = 16;

pub fn heading(counts: Counts) -> String {
    let rest = match counts {
        Counts::None => String::new(),
        Counts::Stalls => format!("{:REASON_WIDTH$} ", "stall"),
        Counts::Executed => "   runs threads ".into(),
        Counts::Memory => "     used ideal ".into(),
    };
    format!(" heat {rest}")
}

pub fn width(counts: Counts) -> usize {
    heading(counts).len()
}

/// Draws the figures of one instruction, whose heat is that of the samples found there.
pub fn of_instruction(profile: &Profile, line: usize, counts: Counts, pen: &mut Pen) {
    let own = &profile.lines[line];
    heat(profile.share(own.samples() as f64), pen);
    columns(own.reasons().first().map(|(reason, _)| *reason), own.counts, counts, pen);
}

/// Draws the figures of a source line, whose heat is that of the samples that its instructions cause.
pub fn of_source_line(profile: &Profile, lines: &[usize], counts: Counts, pen: &mut Pen) {
    heat(profile.caused_share(lines), pen);
    let own = if lines.is_empty() { None } else { profile.counts_of(lines) };
    columns(profile.main_cause(lines), own, counts, pen);
}

/// Draws how much longer B takes than A in these instructions of each.
pub fn difference(variants: [&VariantProfile; 2], lines: [&[usize]; 2], pen: &mut Pen) {
    let [a, b] = [0, 1].map(|side| variants[side].profile.caused_share(lines[side]) * variants[side].timed().busy_us());
    let is_notable = (b - a).abs() >= NOTABLE_SHARE * variants[0].time_us.max(variants[1].time_us);
    let text = if is_notable { signed_duration(b - a) } else { String::new() };
    pen.put(&format!("{text:>9} "), if b < a { Role::Good } else { Role::Bad });
}

fn heat(share: f64, pen: &mut Pen) {
    if share < LEAST_SHARE {
        pen.skip(width(Counts::None));
        return;
    }
    let role = match share {
        HOT.. => Role::Bad,
        WARM.. => Role::Warning,
        _ => Role::Dim,
    };
    // The root lets the many lines of a few percent be told apart.
    let bar = EIGHTHS[1 + ((share.sqrt() * 2.0 * 8.0) as usize).min(7)];
    pen.put(&format!("{:>4}{bar} ", percent(share)), role);
}

fn columns(reason: Option<&str>, own: Option<profile::Counts>, counts: Counts, pen: &mut Pen) {
    let (text, role) = match (counts, own) {
        (Counts::None, _) => return,
        (Counts::Stalls, _) => (format!("{:REASON_WIDTH$}", clip(reason.unwrap_or_default(), REASON_WIDTH)), Role::Dim),
        (Counts::Executed, Some(own)) => {
            let active = own.active_threads().map_or(String::new(), |active| format!("{active:.1}"));
            (format!("{:>7} {active:>7}", compact(own.executed)), Role::Bar)
        }
        (Counts::Memory, Some(own)) => memory(own),
        (_, None) => (String::new(), Role::Dim),
    };
    pen.put(&format!("{text:<0$} ", width(counts) - width(Counts::None) - 1), role);
}

/// Of global sectors, shared wavefronts and local sectors, this gives the kind that is most wasteful, or else busiest.
fn memory(own: profile::Counts) -> (String, Role) {
    let kinds = [
        ("glb", own.sectors, Some(own.ideal_sectors)),
        ("shr", own.wavefronts, Some(own.ideal_wavefronts)),
        ("loc", own.local_sectors, None),
    ];
    let excess = |used: u64, ideal: Option<u64>| used.saturating_sub(ideal.unwrap_or(0));
    let worst =
        kinds.into_iter().filter(|(_, used, _)| *used > 0).max_by_key(|&(_, used, ideal)| (excess(used, ideal), used));
    let Some((kind, used, ideal)) = worst else { return (String::new(), Role::Dim) };
    let role = if excess(used, ideal) > 0 { Role::Warning } else { Role::Bar };
    (format!("{kind} {:>5} {:>5}", compact(used), ideal.map(compact).unwrap_or_default()), role)
}

/// Says all that is known of one instruction.
pub fn status(variant: &VariantProfile, line: usize, pen: &mut Pen) {
    let (profile, own) = (&variant.profile, &variant.profile.lines[line]);
    let mut facts = Vec::new();
    if let Some(&(reason, samples)) = own.reasons().first() {
        let meaning = match own.waits_for.map(|cause| &variant.code.lines()[cause]) {
            Some(cause) => format!("waits for {} at {:04x}", cause.opcode(), cause.address.unwrap_or_default()),
            None => reasons::meaning(reason).unwrap_or_default().into(),
        };
        let (share, of_own) = (profile.share(own.samples() as f64), samples as f64 / own.samples() as f64);
        facts.push(format!("{} of samples, {} of them {reason}: {meaning}", percent(share), percent(of_own)));
    }
    let caused = profile.caused_share(&[line]);
    if caused >= profile.share(own.samples() as f64) + LEAST_SHARE {
        facts = vec![format!("causes {} of samples", percent(caused))];
    }
    if let Some(counts) = own.counts {
        for (unit, used, ideal) in [
            ("sectors", counts.sectors, counts.ideal_sectors),
            ("wavefronts", counts.wavefronts, counts.ideal_wavefronts),
        ] {
            if used > 0 {
                facts.push(format!("{} {unit} ({} ideal)", grouped(used), grouped(ideal)));
            }
        }
        if counts.local_sectors > 0 {
            facts.push(format!("{} local sectors", grouped(counts.local_sectors)));
        }
        let runs = grouped(counts.executed);
        let is_guarded = !variant.code.lines()[line].guard().is_empty();
        facts.push(match counts.active_threads() {
            Some(active) if is_guarded => format!("{runs} runs of {active:.1} threads, before its predicate"),
            Some(active) => format!("{runs} runs of {active:.1} threads"),
            None => "never runs".into(),
        });
    }
    pen.tint(Role::Header).skip(1).put(&facts.join(" · "), Role::Text);
}

/// Draws the heading of one source line's instructions. Those without a `time` have no samples.
pub fn group_heading(profile: &ShownProfile, time: Option<&PartTime>, pen: &mut Pen) {
    let Some(time) = time else {
        pen.put(" lines without samples ", Role::Title);
        pen.put(&"┄".repeat(pen.room()), Role::Border);
        return;
    };
    let variants: Vec<_> = profile.profiles.variants.iter().flatten().map(|variant| &**variant).collect();
    let [a, b] = time.time_us.map(duration);
    if variants.len() > 1 {
        let role = if time.difference_us() < 0.0 { Role::Good } else { Role::Bad };
        pen.put(&format!(" {} ", signed_duration(time.difference_us())), role).put(&format!("({a} → {b}) "), Role::Dim);
    } else {
        pen.put(&format!(" {a} "), Role::Warning);
    }
    pen.put(&format!("{} ", part_name(&time.part)), Role::Title);
    if matches!(time.part, Part::Line(_)) {
        pen.put(&format!("{} ", part_detail(&time.part, &variants)), Role::Dim);
    }
    pen.put(&"┄".repeat(pen.room()), Role::Border);
}
