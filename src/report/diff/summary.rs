//! What changed, in the order in which it matters: the verdict, the figures, unrolling, the main loop, rewrites
//! and places, the opcodes.

use super::figures::figures;
use super::{Paragraph, Piece, Tone, count_of_both, main_loop, unrolling};
use crate::analysis::diff::{A, B, Change, Diff, Doubt, Site, StackUse, Tally, Verdict, merge_like_loops};
use crate::asm::listing::{Language, Place};
use crate::engine::diff::{SIDE_NAMES, Side};
use crate::report::{kernels, stack};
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
    for (name, side) in SIDE_NAMES.into_iter().zip(sides) {
        top.extend(spill_cause(name, side));
    }
    top.extend(unknown_figures(sides));
    let mut sections = vec![top];
    if let Some(diff) = diff {
        sections.push(titled("Unrolling", diff.unrolling.iter().map(unrolling::paragraphs)));
        sections.push(main_loop::section(&diff.tally.main_loops, sides[B]));
        let rewrites = diff.rewrites.iter().map(|r| vec![Paragraph::new(2, []).words(Tone::Plain, &r.description)]);
        let sites = merge_like_loops(&diff.tally.sites).into_iter().map(|site| changes_at(&site, sides[B]));
        let mut middle = [titled("Rewrites", rewrites), titled("Where", sites)];
        // A small screen has room for only one of the two.
        if diff.rows_changed > diff.count(Change::Rewritten) {
            middle.reverse();
        }
        sections.extend(middle);
        sections.push(stack_use(&diff.tally, sides[B], "Stack of B"));
        sections.push(classes(&diff.tally, true));
    }
    sections.retain(|section| !section.is_empty());
    sections
}

/// The sections for one kernel.
pub fn of_one(side: &Side, tally: Option<&Tally>) -> Vec<Section> {
    let mut top = vec![Paragraph::default().words(Tone::Title, &side.label), figures(&[side])];
    top.extend(spill_cause("it", side));
    top.extend(occupancy(side).into_iter().map(|text| Paragraph::default().words(Tone::Dim, &text)));
    for remark in kernels::remarks(&side.kernel) {
        top.push(Paragraph::default().words(Tone::Dim, &format!("it {remark}")));
    }
    let mut sections = vec![top];
    if let Some(tally) = tally {
        sections.push(main_loop::section(&tally.main_loops, side));
        let sites = merge_like_loops(&tally.sites).into_iter().map(|site| contents_of(&site, side));
        sections.extend([titled("Where", sites), stack_use(tally, side, "Stack"), classes(tally, false)]);
    }
    sections.retain(|section| !section.is_empty());
    sections
}

fn spill_cause(name: &str, side: &Side) -> Option<Paragraph> {
    let cause = side.spill_cause.as_ref()?;
    Some(Paragraph::default().words(Tone::Bad, &format!("{name} {}", stack::spills(cause))))
}

/// Why a side's stack or occupancy is unknown.
fn unknown_figures(sides: [&Side; 2]) -> Vec<Paragraph> {
    let mut lines = Vec::new();
    for (name, side) in SIDE_NAMES.into_iter().zip(sides) {
        if let Some(why) = side.kernel.unknown_stack {
            lines.push(format!("{name} {why}, so its stack is unknown"));
        }
        if side.occupancy().is_none() {
            lines.extend(occupancy(side).iter().map(|words| format!("{name}: {words}")));
        }
    }
    lines.iter().map(|line| Paragraph::default().words(Tone::Dim, line)).collect()
}

/// How many blocks fit and why, then what would let one more fit.
pub fn occupancy(side: &Side) -> Vec<String> {
    let Some(occupancy) = side.occupancy() else {
        return vec![format!("occupancy {}", kernels::occupancy_in_words(side.arch, &side.kernel, side.block))];
    };
    let guess = if side.block.is_guessed() { "; the block size is a guess" } else { "" };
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
    if let Some(unrolled) = unrolling::in_words(&diff.unrolling) {
        let rewrites = if diff.rewrites.is_empty() { String::new() } else { format!("{rewrites}, and ") };
        return format!("{unrolled}; {rewrites}{} to read", count(diff.rows_changed, "row"));
    }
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
    // Identical machine code can still get other labels from the disassembler.
    if !folded.is_empty() && diff.verdict != Verdict::Identical {
        line.pieces.extend([Tone::Plain.on(" "), Tone::Dim.on(format!("({})", folded.join(", ")))]);
    }
    line
}

/// `3 moved`, for each count that is not zero.
fn counted(counts: [(usize, &str); 2]) -> Vec<String> {
    counts.iter().filter(|(count, _)| *count > 0).map(|(count, word)| format!("{count} {word}")).collect()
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
    let mut facts = vec![count_of_both(site.instructions, "instruction")];
    if site.on_stack[A] != site.on_stack[B] {
        let word = side.stack_word(site.on_stack[B] > 0 && !site.indexes_stack);
        facts.push(count_of_both(site.on_stack, &format!("{word} access")));
    }
    facts.extend(counted([(site.changes, "changed"), (site.rewritten, "rewritten")]));
    site_paragraphs(site, &facts, true)
}

fn contents_of(site: &Site, side: &Side) -> Vec<Paragraph> {
    let mut facts = vec![count(site.instructions[B], "instruction")];
    if site.on_stack[B] > 0 {
        facts.push(count(site.on_stack[B], &format!("{} access", side.stack_word(!site.indexes_stack))));
    }
    site_paragraphs(site, &facts, false)
}

fn site_paragraphs(site: &Site, facts: &[String], signed: bool) -> Vec<Paragraph> {
    let spills_in_loop = site.depth > 0 && site.on_stack[B] > site.on_stack[A];
    let mut name =
        Paragraph::new(2, []).words(if spills_in_loop { Tone::Bad } else { Tone::Plain }, &format!("{}: ", site.name));
    name.pieces.extend(facts.join(", ").split_inclusive(", ").map(|fact| Tone::Dim.on(fact)));
    let mut details = opcodes(&site.opcodes, signed);
    details.extend(source_lines(&site.lines, PER_ITEM / 2));
    if details.is_empty() { vec![name] } else { vec![name, Paragraph::new(4, details)] }
}

/// `k.cu:3 ×24  :4 ×1`, for the first `most` lines.
fn source_lines(lines: &[(Place, usize)], most: usize) -> Vec<Piece> {
    let mut pieces = Vec::new();
    let mut last_file = None;
    for (place, times) in lines.iter().take(most) {
        let prefix = if last_file == Some(&place.file) { "" } else { place.file_name() };
        last_file = Some(&place.file);
        pieces.push(Tone::Dim.on(format!("{prefix}:{} ×{times}  ", place.line)));
    }
    pieces
}

/// Where the stack is used and which arrays are on it, whether or not anything changed there.
fn stack_use(tally: &Tally, side: &Side, title: &str) -> Section {
    let StackUse { accesses, in_loops, lines } = &tally.stack;
    let arrays = side.stack_arrays();
    if *accesses == 0 && arrays.is_empty() {
        return vec![];
    }
    let total = Tone::Plain.on(format!("loads and stores: {accesses}, with {in_loops} in loops  "));
    let places = std::iter::once(total).chain(source_lines(lines, PER_ITEM));
    let mut section = vec![Paragraph::new(0, [Tone::Title.on(title)]), Paragraph::new(2, places)];
    section.extend(stack::arrays(&arrays).iter().map(|array| Paragraph::new(2, []).words(Tone::Plain, array)));
    section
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
