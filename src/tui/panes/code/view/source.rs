//! The Source tab, and the source that a wide screen shows beside a listing.

use ratatui::layout::{Constraint, Layout, Rect};

use super::{Regions, heat, listing, regions, viewport};
use crate::analysis::diff::{A, B, Change};
use crate::asm::listing::{Language, Listing};
use crate::engine::diff::SIDE_NAMES;
use crate::report::diff::Tone;
use crate::support::{files, text};
use crate::tui::panes::code::file::SourceFile;
use crate::tui::panes::code::listing::Spot;
use crate::tui::panes::code::{CodeComparison, CodePane, Tab};
use crate::tui::theme::Role;
use crate::tui::widgets::canvas::{Canvas, Pen, Snippet, role_of};

/// The width from which an aside holds both the PTX and the SASS.
const ROOM_FOR_BOTH: u16 = 96;

/// Which figures stand beside each line.
struct Figures {
    side: usize,
    /// B's figures are compared with A's only in a file that both sides are made of.
    against_a: bool,
    /// The column of spills has this heading, if there are any.
    stack: Option<&'static str>,
    has_heat: bool,
    /// Both sides have been profiled, so each line has its difference in time.
    has_times: bool,
}

pub fn draw(pane: &CodePane, canvas: &mut Canvas, area: Rect) {
    let Some(file) = &pane.source.file else { return canvas.notice(area, "no source file is open") };
    if let Some(fault) = &file.fault {
        return canvas.notice(area, fault);
    }
    let Regions { headings, body, aside, .. } = regions(pane, Tab::Source, area);
    let (figures, digits) = (figures(pane), file.lines.len().to_string().len());
    heading(pane, file, figures.as_ref(), canvas.pen(headings, 0).tint(Role::Header).skip(digits + 2));
    for (y, row) in pane.source.cursor.visible(viewport(pane, Tab::Source, area)).enumerate() {
        let mut pen = canvas.pen(body, y);
        if row == pane.source.cursor.row {
            pen.tint(Role::Selected);
        }
        number(&mut pen, row, digits, is_linked(pane, row));
        if let Some(figures) = &figures {
            line_figures(pane, figures, row, &mut pen);
        }
        pen.code(Snippet { search: &pane.search, scroll: pane.source.scroll, ..snippet(file, row) });
    }
    let languages: &[_] =
        if aside.width < ROOM_FOR_BOTH { &[Language::Sass] } else { &[Language::Ptx, Language::Sass] };
    let columns = Layout::horizontal(languages.iter().map(|_| Constraint::Fill(1))).split(aside);
    for (&language, &column) in languages.iter().zip(&*columns) {
        draw_line_code(pane, language, canvas, column);
    }
}

fn heading(pane: &CodePane, file: &SourceFile, figures: Option<&Figures>, pen: &mut Pen) {
    if let Some(Figures { against_a, stack, has_heat, has_times, .. }) = figures {
        pen.put(&if *has_heat { heat::heading(pane.counts) } else { String::new() }, Role::Dim);
        pen.put(if *has_times { "time vs A " } else { "" }, Role::Dim);
        pen.put(" SASS", Role::Dim).put(if *against_a { "  vs A" } else { "" }, Role::Dim);
        pen.put(&stack.map_or(String::new(), |word| format!("{word:>8}")), Role::Dim).skip(2);
    }
    if let Some(comparison) = &pane.comparison {
        let was_compiled = comparison.file_at(&file.path).is_some_and(|used| used.name.is_some());
        if was_compiled && pane.source.name.is_none() {
            pen.put_last("edited since it compiled ", Role::Warning, 12);
        } else if let Some(&Figures { side, .. }) = figures {
            let label = text::clip(&comparison.sides[side].label, pen.room() / 2);
            pen.put_last(&format!("{} {label} ", SIDE_NAMES[side]), Role::Dim, 16);
        }
    }
    pen.put(&files::name(&file.path), Role::Title);
}

fn is_linked(pane: &CodePane, row: usize) -> bool {
    let (Some(link), Some(place)) = (&pane.link, pane.source.place_of(row)) else { return false };
    link.from != Tab::Source && link.chain.contains(&place)
}

fn figures(pane: &CodePane) -> Option<Figures> {
    let (comparison, name) = (pane.comparison.as_ref()?, pane.source.name.as_ref()?);
    let sass = comparison.listings(Language::Sass)?;
    let using_stack = sass.sides.iter().zip(&comparison.sides).rfind(|(reading, _)| reading.uses_stack);
    let side = pane.source_side()?;
    let is_shared = comparison.sides[A].source == comparison.sides[side].source || comparison.uses(A, name);
    let are_at_fixed_places = sass.sides.iter().all(|reading| !reading.indexes_stack);
    let stack = using_stack.map(|(_, side)| side.stack_word(are_at_fixed_places));
    let against_a = side == B && is_shared;
    let has_times = against_a && pane.profile.as_ref().is_some_and(|shown| shown.profiles.comparable(B).is_some());
    Some(Figures { side, against_a, stack, has_heat: pane.side_profile(Language::Sass, side).is_some(), has_times })
}

fn line_heat(pane: &CodePane, figures: &Figures, row: usize, pen: &mut Pen) {
    let lines = |side| pane.line_code(Language::Sass, side, row).map_or(&[][..], |code| &code.lines);
    if let Some(variant) = pane.side_profile(Language::Sass, figures.side) {
        heat::of_source_line(&variant.profile, lines(figures.side), pane.counts, pen);
    }
    if figures.has_times
        && let Some(variants) = pane.profile.as_ref().and_then(|shown| shown.profiles.comparable(B))
    {
        heat::difference(variants, [lines(A), lines(B)], pen);
    }
}

fn line_figures(pane: &CodePane, figures: &Figures, row: usize, pen: &mut Pen) {
    line_heat(pane, figures, row, pen);
    let codes = [if figures.against_a { A } else { figures.side }, figures.side]
        .map(|side| pane.line_code(Language::Sass, side, row));
    let [before, now] = codes.map(|code| code.map_or(0, |code| code.lines.len() as i64));
    pen.put(&format!("{:>5}", if before + now > 0 { now.to_string() } else { String::new() }), Role::Bar);
    if figures.against_a {
        let most = codes.iter().flatten().map(|code| code.change).max().unwrap_or_default().min(Change::Changed);
        let (text, change) = match now - before {
            0 if most.needs_reading() => (Change::Changed.sign().into(), Change::Changed),
            0 if most == Change::Rewritten => (most.sign().into(), most),
            0 => (String::new(), Change::Same),
            delta => (format!("{delta:+}"), if delta > 0 { Change::Added } else { Change::Removed }),
        };
        pen.put(&format!("{text:>6}"), role_of(Tone::Change(change)));
    }
    if figures.stack.is_some() {
        let (text, role) = match codes.map(|code| code.map_or(0, |code| code.on_stack)) {
            [0, 0] => (String::new(), Role::Text),
            [before, now] if before == now => (now.to_string(), Role::Warning),
            [before, now] => (format!("{before}→{now}"), if now > before { Role::Bad } else { Role::Good }),
        };
        pen.put(&format!("{text:>8}"), role);
    }
    pen.put(" │", Role::Border);
}

fn number(pen: &mut Pen, row: usize, digits: usize, is_linked: bool) {
    pen.put(if is_linked { "▌" } else { " " }, Role::Accent);
    pen.put(&format!("{:digits$} ", row + 1), if is_linked { Role::Linked } else { Role::Dim });
}

fn snippet(file: &SourceFile, row: usize) -> Snippet<'_> {
    let (text, in_comment) = (&file.lines[row], file.in_comment[row]);
    Snippet { text, grammar: file.grammar, in_comment, marks: Vec::new(), search: "", scroll: 0 }
}

/// Draws the instructions that the line under the cursor became.
fn draw_line_code(pane: &CodePane, language: Language, canvas: &mut Canvas, area: Rect) {
    let area = canvas.rule(area);
    let side = pane.source_side().unwrap_or(A);
    let lines = pane.line_code(language, side, pane.source.cursor.row).map_or(&[][..], |code| &code.lines);
    let mut pen = canvas.pen(area, 0);
    pen.tint(Role::Header).put(&format!(" {language} "), Role::Title);
    pen.put(&format!("of line {}: {}", pane.source.cursor.row + 1, text::count(lines.len(), "instruction")), Role::Dim);
    let Some(view) = pane.listing(language) else { return };
    for (y, &line) in (1..area.height).zip(lines) {
        let spot = Spot { side, line };
        let change = view.listings.change(spot);
        let mut pen = canvas.pen(area, y.into());
        pen.put(&format!("{} ", change.sign()), role_of(Tone::Change(change)));
        pen.code(listing::snippet(language, view.listings.line(spot)));
    }
}

/// Draws the source around the line that an instruction comes from, and below it the innermost inlined line if that
/// is in another file.
pub fn draw_aside(comparison: &CodeComparison, listing: &Listing, line: usize, canvas: &mut Canvas, area: Rect) {
    if area.is_empty() {
        return;
    }
    // A label has no place of its own.
    let place = listing.lines[line..].iter().take(3).find_map(|line| line.place);
    let chain: Vec<_> = listing.places.chain(place).collect();
    let mut shown: Vec<_> = listing.places.own(place).into_iter().chain(chain.first().copied()).collect();
    shown.dedup_by_key(|place| &place.file);
    let shown: Vec<_> = shown.into_iter().filter_map(|place| Some((place, comparison.file(place)?))).collect();
    let parts = Layout::vertical(shown.iter().map(|_| Constraint::Fill(1))).split(area);
    for ((place, file), &part) in shown.into_iter().zip(&*parts) {
        canvas.pen(part, 0).tint(Role::Header).put(&format!(" {place}"), Role::Title);
        let height = usize::from(part.height).saturating_sub(1);
        let first = (place.line as usize).saturating_sub(height / 2 + 1).min(file.lines.len().saturating_sub(height));
        for (offset, row) in (first..file.lines.len()).take(height).enumerate() {
            let mut pen = canvas.pen(part, offset + 1);
            let is_linked = chain.iter().any(|frame| frame.file == place.file && frame.line as usize == row + 1);
            if is_linked {
                pen.tint(Role::Linked);
            }
            number(&mut pen, row, file.lines.len().to_string().len(), is_linked);
            pen.code(snippet(file, row));
        }
    }
}
