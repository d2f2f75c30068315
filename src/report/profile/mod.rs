//! A profile as words and as JSON. The command and the TUI share the words.

mod difference;
pub mod json;
mod variant;

pub use difference::signed_duration;
pub use variant::finding_in_brief;

use super::diff::summary::Section;
use super::diff::{Paragraph, Tone};
use super::timing;
use crate::analysis::profile::breakdown::{By, Part};
use crate::analysis::profile::reasons;
use crate::engine::diff::SIDE_NAMES;
use crate::engine::profile::{Profiles, VariantProfile};
use crate::engine::stack::SpillCause;
use crate::options::Assignment;
use crate::support::text::clip;
use difference::difference;
use variant::of_variant;

/// A source line is quoted up to this width.
const QUOTE_WIDTH: usize = 60;

/// Says how to try a lever, and is told whether that is the first of its variant. Without words, it is not offered.
type Offer<'a> = Option<&'a dyn Fn(&Assignment, bool) -> String>;

/// For the command: each variant's difference from the base, and then each variant by itself.
pub fn of_variants(profiles: &Profiles) -> Vec<Section> {
    let offer = |lever: &Assignment, _| format!("{}={}", lever.key, lever.value);
    let mut sections = Vec::from_iter((1..profiles.variants.len()).map(|index| difference(profiles, index)));
    sections.extend(profiles.variants.iter().flatten().map(|variant| of_variant(profiles, variant, Some(&offer))));
    sections.retain(|section| !section.is_empty());
    sections
}

/// For the TUI: what went wrong, the difference between A and B, and then B and A. Only B's levers can be tried.
pub fn of_sides(profiles: &Profiles, offer: &dyn Fn(&Assignment, bool) -> String) -> Vec<Section> {
    let problems =
        profiles.problems().into_iter().map(|problem| Paragraph::default().words(Tone::Bad, &problem.message));
    let mut sections = vec![problems.collect(), difference(profiles, 1)];
    sections[1].push(Paragraph::default().words(Tone::Dim, &timing::setting(&profiles.comparison)));
    for (position, variant) in profiles.variants.iter().rev().enumerate() {
        if let Some(variant) = variant {
            sections.push(of_variant(profiles, variant, (position == 0).then_some(offer)));
        }
    }
    sections.retain(|section| !section.is_empty());
    sections
}

fn spill_cause(cause: &SpillCause) -> String {
    format!("It {}.", super::stack::spills(cause))
}

fn heading(by: By) -> &'static str {
    match by {
        By::Loop => "By loop",
        By::Line => "By source line",
        By::Reason => "By stall reason",
    }
}

/// `k.cu:12`, `long_scoreboard` or `outside any loop`.
pub fn part_name(part: &Part) -> String {
    match part {
        Part::Loop(place) | Part::Line(place) => place.to_string(),
        Part::Label { label, side } => format!("{}'s loop at {label}", SIDE_NAMES[*side]),
        Part::OutsideLoops => "outside any loop".into(),
        Part::Function(name) => format!("in {name}"),
        Part::EmptySms => "SMs without work".into(),
        Part::NoLine => "no source line".into(),
        Part::Reason(reason) => reason.clone(),
    }
}

/// [`part_name`] where there is only one variant.
fn own_part_name(part: &Part) -> String {
    match part {
        Part::Label { label, .. } => format!("the loop at {label}"),
        _ => part_name(part),
    }
}

/// Ends `row` with its [`part_detail`]. A line of code is not wrapped, so that the rows stay a table.
fn with_detail(row: Paragraph, part: &Part, variants: &[&VariantProfile]) -> Paragraph {
    let detail = part_detail(part, variants);
    match part {
        Part::Reason(_) => row.words(Tone::Dim, &detail),
        _ => Paragraph { quote: Some(Tone::Dim.on(detail)), ..row },
    }
}

/// The source line of a part, or what its reason means.
pub fn part_detail(part: &Part, variants: &[&VariantProfile]) -> String {
    if let Part::Reason(reason) = part {
        return reasons::meaning(reason).unwrap_or_default().into();
    }
    let text = part.place().and_then(|place| variants.iter().rev().find_map(|own| own.source_lines.get(place)));
    text.map_or(String::new(), |text| clip(text, QUOTE_WIDTH).into())
}
