//! What changed, in the order in which it matters: the verdict, the figures, rewrites and places, the opcodes.

use super::{Paragraph, Piece, SIDE_NAMES, Side, Tone};
use crate::analysis::diff::{A, B, Change, Diff, Site, Tally, Verdict};
use crate::asm::listing::Language;
use crate::engine::BlockOrigin;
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
    let rewrites = count(diff.rewrites.len(), "rewrite");
    match (diff.verdict, &diff.doubt, diff.rows_changed, diff.rewrites.len()) {
        (Verdict::Identical, ..) => "nothing differs".into(),
        (Verdict::Renamed, ..) => "the same instructions on the same values, under other names".into(),
        (Verdict::Reordered, ..) => "the same instructions on the same values, in another order".into(),
        (_, Some(doubt), ..) => doubt.to_string(),
        (.., 0, 0) => "only labels differ".into(),
        (.., 0, _) => format!("{rewrites}, and nothing else to read"),
        (.., rows, 0) => format!("{} to read", count(rows, "row")),
        (.., rows, _) => format!("{rewrites}, and {} to read", count(rows, "row")),
    }
}

pub fn headline(sides: [&Side; 2], language: Language, diff: &Diff) -> Paragraph {
    let folded =
        [(Change::Renamed, "renamed"), (Change::Moved, "moved")].map(|(change, word)| (diff.count(change), word));
    let folded: Vec<_> = folded.iter().filter(|(n, _)| *n > 0).map(|(n, word)| format!("{n} {word}")).collect();
    let same_code = sides[A].kernel.code_hash == sides[B].kernel.code_hash;
    let note = match (language, diff.verdict == Verdict::Identical, same_code) {
        (Language::Ptx, true, false) => " in the PTX, but the machine code is not the same",
        (Language::Ptx, false, true) => "; the machine code is identical",
        _ => "",
    };
    let start =
        Paragraph::new(0, [Tone::Title.on(format!("{language} ")), verdict(diff.verdict), Tone::Plain.on(": ")]);
    let line = start.words(Tone::Plain, &(explanation(diff) + note));
    if folded.is_empty() {
        line
    } else {
        Paragraph::new(
            0,
            line.pieces.into_iter().chain([Tone::Plain.on(" "), Tone::Dim.on(format!("({})", folded.join(", ")))]),
        )
    }
}

/// `registers 126 → 80`, and so on: first those that changed, then those that are neither changed nor zero.
fn figures(sides: &[&Side]) -> Paragraph {
    type Figure = (&'static str, &'static str, fn(&Side) -> Option<u32>);
    const FIGURES: [Figure; 7] = [
        ("registers", "", |side| Some(side.kernel.registers)),
        ("spills", " B", |side| side.kernel.spill_bytes()),
        ("stack", " B", |side| side.kernel.stack_bytes),
        ("shared", " B", |side| Some(side.kernel.shared_bytes.saturating_add(side.block.dynamic_shared_bytes))),
        ("constant", " B", |side| Some(side.kernel.constant_bytes)),
        ("occupancy", "%", |side| side.occupancy().map(|o| (o.fraction() * 100.0).round_ties_even() as u32)),
        ("instructions", "", |side| Some(side.kernel.instructions)),
    ];
    let (mut changed, mut same) = (Vec::new(), Vec::new());
    for (name, unit, read) in FIGURES {
        let (a, b) = (read(sides[0]), read(sides[sides.len() - 1]));
        let unit = if b.is_some() { unit } else { "" };
        let guess = name == "occupancy" && sides.iter().any(|side| side.block.origin == BlockOrigin::Guess);
        let end = if guess && sides.len() > 1 { " (block size guessed)   " } else { "   " };
        if a != b {
            let tone = a
                .zip(b)
                .map_or(Tone::Plain, |(a, b)| if (b > a) == (name == "occupancy") { Tone::Good } else { Tone::Bad });
            changed.push(tone.on(format!("{name} {} → {}{unit}{end}", figure(a), figure(b))));
        } else if b != Some(0) || name == "spills" {
            same.push(
                if sides.len() > 1 { Tone::Dim } else { Tone::Plain }.on(format!("{name} {}{unit}{end}", figure(b))),
            );
        }
    }
    Paragraph::new(0, changed.into_iter().chain(same))
}

fn titled(title: &str, items: impl ExactSizeIterator<Item = Vec<Paragraph>>) -> Section {
    let total = items.len();
    let more = (total > LISTED).then(|| Paragraph::new(2, [Tone::Dim.on(format!("and {} more", total - LISTED))]));
    let heading = (total > 0).then(|| Paragraph::new(0, [Tone::Title.on(title)]));
    heading.into_iter().chain(items.take(LISTED).flatten()).chain(more).collect()
}

fn changes_at(site: &Site, side: &Side) -> Vec<Paragraph> {
    let [a, b] = site.instructions;
    let mut facts = vec![if a == b { count(b, "instruction") } else { format!("{a} → {b} instructions") }];
    if site.on_stack[A] != site.on_stack[B] {
        let word = if site.on_stack[B] == 0 { "stack" } else { side.stack_word() };
        facts.push(format!("{} → {} {word} accesses", site.on_stack[A], site.on_stack[B]));
    }
    let counts = [(site.changes, "changed"), (site.rewritten, "rewritten")];
    facts.extend(counts.iter().filter(|(n, _)| *n > 0).map(|(n, word)| format!("{n} {word}")));
    site_paragraphs(site, &facts, true)
}

fn contents_of(site: &Site, side: &Side) -> Vec<Paragraph> {
    let stack = (site.on_stack[B] > 0).then(|| format!("{} {} accesses", site.on_stack[B], side.stack_word()));
    let facts: Vec<_> = [count(site.instructions[B], "instruction")].into_iter().chain(stack).collect();
    site_paragraphs(site, &facts, false)
}

fn site_paragraphs(site: &Site, facts: &[String], signed: bool) -> Vec<Paragraph> {
    let spills_in_loop = site.depth > 0 && site.on_stack[B] > site.on_stack[A];
    let mut name =
        Paragraph::new(2, []).words(if spills_in_loop { Tone::Bad } else { Tone::Plain }, &format!("{}: ", site.name));
    name.pieces.extend(facts.join(", ").split_inclusive(", ").map(|fact| Tone::Dim.on(fact)));
    let mut details = opcodes(&site.opcodes, signed);
    let mut file = None;
    for (place, lines) in site.lines.iter().take(PER_ITEM / 2) {
        let prefix = if file.replace(&place.file) == Some(&place.file) { "" } else { place.file_name() };
        details.push(Tone::Dim.on(format!("{prefix}:{} ×{lines}  ", place.line)));
    }
    let details = Some(Paragraph::new(4, details)).filter(|details| !details.pieces.is_empty());
    [name].into_iter().chain(details).collect()
}

fn opcodes(deltas: &[(String, i64)], signed: bool) -> Vec<Piece> {
    let piece = |(opcode, delta): &(String, i64)| match signed {
        true => {
            Tone::Change(if *delta > 0 { Change::Added } else { Change::Removed }).on(format!("{delta:+} {opcode}  "))
        }
        false => Tone::Plain.on(format!("{delta} {opcode}  ")),
    };
    deltas.iter().take(PER_ITEM).map(piece).chain((deltas.len() > PER_ITEM).then(|| Tone::Dim.on("…  "))).collect()
}

fn classes(tally: &Tally, signed: bool) -> Section {
    let mut classes: Vec<_> = tally.classes.iter().filter(|class| !class.opcodes.is_empty()).collect();
    classes.sort_by_key(|class| std::cmp::Reverse(class.counts[A].abs_diff(class.counts[B])));
    let rows = classes.iter().map(|class| {
        let [a, b] = class.counts;
        let counts = if signed { format!("{a:5} → {b:<5} ") } else { format!("{b:5}  ") };
        let start = [Tone::Plain.on(format!("{:8}", class.class)), Tone::Dim.on(counts)];
        Paragraph::new(2, start.into_iter().chain(opcodes(&class.opcodes, signed)))
    });
    let heading = (!classes.is_empty()).then(|| Paragraph::new(0, [Tone::Title.on("Opcodes")]));
    heading.into_iter().chain(rows).collect()
}
