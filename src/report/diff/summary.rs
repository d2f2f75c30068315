//! What changed, in the order in which it matters: the verdict, the figures, rewrites and places, the opcodes.

use super::{Paragraph, Piece, Tone};
use crate::analysis::diff::{A, B, Change, Diff, Doubt, Site, Tally, Verdict};
use crate::asm::listing::Language;
use crate::engine::BlockOrigin;
use crate::engine::diff::{SIDE_NAMES, Side};
use crate::report::table::figure;
use crate::support::text::count;

/// The most rewrites or places that are listed, and the most opcodes or source lines for each. JSON has them all.
const LISTED: usize = 8;
const PER_ITEM: usize = 6;

pub type Section = Vec<Paragraph>;

/// The sections for two kernels. Without a `diff` yet, there are the figures alone.
pub fn of_two(sides: [&Side; 2], language: Language, diff: Option<&Diff>) -> Vec<Section> {
    let mut top = Vec::from_iter(diff.map(|diff| headline(sides, language, diff)));
    let labelled = |side: usize| {
        Paragraph::new(0, [Tone::Side(side).on(format!("{} ", SIDE_NAMES[side]))])
            .words(Tone::Plain, &sides[side].label)
    };
    top.extend([labelled(A), labelled(B), figures(&sides)]);
    let mut sections = vec![top];
    if let Some(diff) = diff {
        let rewrites = diff.rewrites.iter().map(|r| vec![Paragraph::new(2, []).words(Tone::Plain, &r.description)]);
        let sites = diff.tally.sites.iter().map(|site| changes_at(site, sides[B]));
        let mut middle = [titled("Rewrites", rewrites), titled("Where", sites)];
        // A small screen has room for only one of the two.
        if diff.rows_changed > diff.count(Change::Rewritten) {
            middle.reverse();
        }
        sections.extend(middle);
        sections.push(classes(&diff.tally, true));
    }
    sections.retain(|section| !section.is_empty());
    sections
}

/// The sections for one kernel.
pub fn of_one(side: &Side, tally: Option<&Tally>) -> Vec<Section> {
    let mut top = vec![Paragraph::default().words(Tone::Title, &side.label), figures(&[side])];
    top.extend(occupancy(side).into_iter().map(|text| Paragraph::default().words(Tone::Dim, &text)));
    let mut sections = vec![top];
    if let Some(tally) = tally {
        sections
            .extend([titled("Where", tally.sites.iter().map(|site| contents_of(site, side))), classes(tally, false)]);
    }
    sections
}

/// How many blocks fit and why, then what would let one more fit.
pub fn occupancy(side: &Side) -> Vec<String> {
    let Some(occupancy) = side.occupancy() else { return vec![format!("the limits of {} are not known", side.arch)] };
    let guess = if side.block.origin == BlockOrigin::Guess { "; the block size is a guess" } else { "" };
    [format!("{occupancy}{guess}")].into_iter().chain(occupancy.next_step().map(|step| step.to_string())).collect()
}

pub fn verdict(verdict: Verdict) -> Piece {
    if verdict == Verdict::Changed { Tone::Change(Change::Changed) } else { Tone::Good }.on(verdict.to_string())
}

/// What the verdict amounts to.
pub fn explanation(diff: &Diff) -> String {
    let in_code = explanation_of_code(diff);
    if diff.data.is_empty() {
        return in_code;
    }
    let mut listed = diff.data.iter().take(PER_ITEM / 2).cloned().collect::<Vec<_>>();
    if diff.data.len() > listed.len() {
        listed.push(format!("and {} more", diff.data.len() - listed.len()));
    }
    let joint = if diff.doubt == Some(Doubt::Data) { ", but" } else { "; besides," };
    format!("{in_code}{joint} {}", listed.join("; "))
}

fn explanation_of_code(diff: &Diff) -> String {
    let rewrites = count(diff.rewrites.len(), "rewrite");
    match (diff.verdict, &diff.doubt, diff.rows_changed, diff.rewrites.len()) {
        (Verdict::Identical, ..) => "nothing differs".into(),
        (Verdict::Renamed, ..) => "the same instructions on the same values, under other names".into(),
        (Verdict::Reordered, ..) => "the same instructions on the same values, in another order".into(),
        (_, Some(doubt), ..) => doubt.to_string(),
        (.., 0, 0) => "only labels differ".into(),
        (.., 0, _) if !diff.data.is_empty() => rewrites,
        (.., 0, _) => format!("{rewrites}, and nothing else to read"),
        (.., rows, 0) => format!("{} to read", count(rows, "row")),
        (.., rows, _) => format!("{rewrites}, and {} to read", count(rows, "row")),
    }
}

pub fn headline(sides: [&Side; 2], language: Language, diff: &Diff) -> Paragraph {
    let folded = counted([(diff.count(Change::Renamed), "renamed"), (diff.count(Change::Moved), "moved")]);
    let same_code = sides[A].kernel.code_hash == sides[B].kernel.code_hash;
    let note = match (language, diff.verdict == Verdict::Identical, same_code) {
        (Language::Ptx, true, false) => " in the PTX, but the machine code is not the same",
        (Language::Ptx, false, true) => "; the machine code is identical",
        _ => "",
    };
    let start =
        Paragraph::new(0, [Tone::Title.on(format!("{language} ")), verdict(diff.verdict), Tone::Plain.on(": ")]);
    let mut line = start.words(Tone::Plain, &(explanation(diff) + note));
    if !folded.is_empty() {
        line.pieces.extend([Tone::Plain.on(" "), Tone::Dim.on(format!("({})", folded.join(", ")))]);
    }
    line
}

/// `3 moved`, for each count that is not zero.
fn counted(counts: [(usize, &str); 2]) -> Vec<String> {
    counts.iter().filter(|(count, _)| *count > 0).map(|(count, word)| format!("{count} {word}")).collect()
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Figure {
    Registers,
    Spills,
    Stack,
    Shared,
    Constant,
    Occupancy,
    Instructions,
}

impl Figure {
    const ALL: [Self; 7] =
        [Self::Registers, Self::Spills, Self::Stack, Self::Shared, Self::Constant, Self::Occupancy, Self::Instructions];

    fn name_and_unit(self) -> (&'static str, &'static str) {
        match self {
            Self::Registers => ("registers", ""),
            Self::Spills => ("spills", " B"),
            Self::Stack => ("stack", " B"),
            Self::Shared => ("shared", " B"),
            Self::Constant => ("constant", " B"),
            Self::Occupancy => ("occupancy", "%"),
            Self::Instructions => ("instructions", ""),
        }
    }

    fn of(self, side: &Side) -> Option<u32> {
        match self {
            Self::Registers => Some(side.kernel.registers),
            Self::Spills => side.kernel.spill_bytes(),
            Self::Stack => side.kernel.stack_bytes,
            Self::Shared => Some(side.kernel.shared_bytes.saturating_add(side.block.dynamic_shared_bytes)),
            Self::Constant => Some(side.kernel.constant_bytes),
            Self::Occupancy => Some((side.occupancy()?.fraction() * 100.0).round_ties_even() as u32),
            Self::Instructions => Some(side.kernel.instructions),
        }
    }

    fn improves(self, before: u32, after: u32) -> bool {
        if self == Self::Occupancy { after > before } else { after < before }
    }
}

/// `registers 126 → 80`, and so on: first those that changed, then those that are neither changed nor zero.
fn figures(sides: &[&Side]) -> Paragraph {
    let (mut changed, mut same) = (Vec::new(), Vec::new());
    for kind in Figure::ALL {
        let (name, unit) = kind.name_and_unit();
        let (a, b) = (kind.of(sides[0]), kind.of(sides[sides.len() - 1]));
        let unit = if b.is_some() { unit } else { "" };
        let is_guess = kind == Figure::Occupancy && sides.iter().any(|side| side.block.origin == BlockOrigin::Guess);
        let end = if is_guess && sides.len() > 1 { " (block size guessed)   " } else { "   " };
        if a != b {
            let tone = match (a, b) {
                (Some(a), Some(b)) if kind.improves(a, b) => Tone::Good,
                (Some(_), Some(_)) => Tone::Bad,
                _ => Tone::Plain,
            };
            changed.push(tone.on(format!("{name} {} → {}{unit}{end}", figure(a), figure(b))));
        } else if b != Some(0) || kind == Figure::Spills {
            let tone = if sides.len() > 1 { Tone::Dim } else { Tone::Plain };
            same.push(tone.on(format!("{name} {}{unit}{end}", figure(b))));
        }
    }
    Paragraph::new(0, changed.into_iter().chain(same))
}

fn titled(title: &str, items: impl ExactSizeIterator<Item = Vec<Paragraph>>) -> Section {
    let total = items.len();
    if total == 0 {
        return vec![];
    }
    let mut section = vec![Paragraph::new(0, [Tone::Title.on(title)])];
    section.extend(items.take(LISTED).flatten());
    if total > LISTED {
        section.push(Paragraph::new(2, [Tone::Dim.on(format!("and {} more", total - LISTED))]));
    }
    section
}

fn changes_at(site: &Site, side: &Side) -> Vec<Paragraph> {
    let [a, b] = site.instructions;
    let mut facts = vec![if a == b { count(b, "instruction") } else { format!("{a} → {b} instructions") }];
    if site.on_stack[A] != site.on_stack[B] {
        let word = if site.on_stack[B] == 0 { "stack" } else { side.stack_word() };
        facts.push(format!("{} → {} {word} accesses", site.on_stack[A], site.on_stack[B]));
    }
    facts.extend(counted([(site.changes, "changed"), (site.rewritten, "rewritten")]));
    site_paragraphs(site, &facts, true)
}

fn contents_of(site: &Site, side: &Side) -> Vec<Paragraph> {
    let mut facts = vec![count(site.instructions[B], "instruction")];
    if site.on_stack[B] > 0 {
        facts.push(format!("{} {} accesses", site.on_stack[B], side.stack_word()));
    }
    site_paragraphs(site, &facts, false)
}

fn site_paragraphs(site: &Site, facts: &[String], signed: bool) -> Vec<Paragraph> {
    let spills_in_loop = site.depth > 0 && site.on_stack[B] > site.on_stack[A];
    let mut name =
        Paragraph::new(2, []).words(if spills_in_loop { Tone::Bad } else { Tone::Plain }, &format!("{}: ", site.name));
    name.pieces.extend(facts.join(", ").split_inclusive(", ").map(|fact| Tone::Dim.on(fact)));
    let mut details = opcodes(&site.opcodes, signed);
    let mut last_file = None;
    for (place, lines) in site.lines.iter().take(PER_ITEM / 2) {
        let prefix = if last_file == Some(&place.file) { "" } else { place.file_name() };
        last_file = Some(&place.file);
        details.push(Tone::Dim.on(format!("{prefix}:{} ×{lines}  ", place.line)));
    }
    if details.is_empty() { vec![name] } else { vec![name, Paragraph::new(4, details)] }
}

fn opcodes(deltas: &[(String, i64)], signed: bool) -> Vec<Piece> {
    let mut pieces = Vec::new();
    for (opcode, delta) in deltas.iter().take(PER_ITEM) {
        if signed {
            let change = if *delta > 0 { Change::Added } else { Change::Removed };
            pieces.push(Tone::Change(change).on(format!("{delta:+} {opcode}  ")));
        } else {
            pieces.push(Tone::Plain.on(format!("{delta} {opcode}  ")));
        }
    }
    if deltas.len() > PER_ITEM {
        pieces.push(Tone::Dim.on("…  "));
    }
    pieces
}

fn classes(tally: &Tally, signed: bool) -> Section {
    let mut classes: Vec<_> = tally.classes.iter().filter(|class| !class.opcodes.is_empty()).collect();
    classes.sort_by_key(|class| std::cmp::Reverse(class.counts[A].abs_diff(class.counts[B])));
    if classes.is_empty() {
        return vec![];
    }
    let mut section = vec![Paragraph::new(0, [Tone::Title.on("Opcodes")])];
    for class in classes {
        let [a, b] = class.counts;
        let counts = if signed { format!("{a:5} → {b:<5} ") } else { format!("{b:5}  ") };
        let start = [Tone::Plain.on(format!("{:8}", class.class)), Tone::Dim.on(counts)];
        section.push(Paragraph::new(2, start.into_iter().chain(opcodes(&class.opcodes, signed))));
    }
    section
}
