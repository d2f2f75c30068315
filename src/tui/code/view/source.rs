//! The Source tab, and the source that a wide screen shows beside a listing.

use ratatui::layout::{Constraint, Layout, Rect};

use super::pen::{Canvas, Pen, Snippet, role_of};
use super::{Regions, listing, regions};
use crate::analysis::diff::{A, B, Change};
use crate::asm::listing::{Language, Listing};
use crate::report::diff::{SIDE_NAMES, Tone};
use crate::support::{files, text};
use crate::tui::code::file::SourceFile;
use crate::tui::code::{Comparison, Tab, Viewer};
use crate::tui::theme::Role;

/// The width from which an aside holds both the PTX and the SASS.
const ROOM_FOR_BOTH: u16 = 96;

/// Which figures stand beside each line.
struct Figures {
    side: usize,
    /// The heading of the column of spills, if there are any.
    stack: Option<&'static str>,
}

pub fn draw(viewer: &Viewer, canvas: &mut Canvas, area: Rect) {
    let Some(file) = &viewer.file else { return canvas.notice(area, "no source file is open") };
    if let Some(fault) = &file.fault {
        return canvas.notice(area, fault);
    }
    let Regions { headings, body, aside, .. } = regions(viewer, Tab::Source, area);
    let (figures, digits) = (figures(viewer), file.lines.len().to_string().len());
    let mut pen = canvas.pen(headings, 0);
    pen.tint(Role::Header).skip(digits + 2);
    if let Some(Figures { side, stack }) = figures {
        pen.put(" SASS", Role::Dim).put(if side == B { "  vs A" } else { "" }, Role::Dim);
        pen.put(&stack.map_or(String::new(), |word| format!("{word:>8}")), Role::Dim).skip(2);
    }
    let known =
        viewer.comparison.iter().flat_map(|c| &c.files).any(|(name, own)| !name.is_empty() && own.path == file.path);
    if known && viewer.file_name.is_none() {
        pen.put_last("edited since it compiled ", Role::Warning, 12);
    } else if let Some((comparison, figures)) = viewer.comparison.as_ref().zip(figures.as_ref()) {
        let label = format!(
            "{} {} ",
            SIDE_NAMES[figures.side],
            text::clip(&comparison.sides[figures.side].label, pen.room() / 2)
        );
        pen.put_last(&label, Role::Dim, 16);
    }
    pen.put(&files::name(&file.path), Role::Title);

    let first = viewer.source.first(file.lines.len(), body.height.into());
    for (offset, row) in (first..file.lines.len()).take(body.height.into()).enumerate() {
        let mut pen = canvas.pen(body, offset);
        if row == viewer.source.at {
            pen.tint(Role::Selected);
        }
        let link = viewer.link.as_ref().filter(|link| link.from != Tab::Source);
        let is_linked = link.zip(viewer.place_at(row)).is_some_and(|(link, place)| link.chain.contains(&place));
        number(&mut pen, row, digits, is_linked);
        figures.iter().for_each(|figures| line_figures(viewer, figures, row, &mut pen));
        pen.code(Snippet { search: &viewer.search, scroll: viewer.source.column, ..snippet(file, row) });
    }
    let languages = &[Language::Ptx, Language::Sass][usize::from(aside.width < ROOM_FOR_BOTH)..];
    let columns = Layout::horizontal(languages.iter().map(|_| Constraint::Fill(1))).split(aside);
    languages.iter().zip(&*columns).for_each(|(&language, &column)| draw_share(viewer, language, canvas, column));
}

fn figures(viewer: &Viewer) -> Option<Figures> {
    let comparison = viewer.comparison.as_ref().filter(|_| viewer.file_name.is_some())?;
    let sass = comparison.listings(Language::Sass)?;
    let using_stack = sass.sides.iter().zip(&comparison.sides).rfind(|(reading, _)| reading.uses_stack);
    Some(Figures { side: comparison.newest(), stack: using_stack.map(|(_, side)| side.stack_word()) })
}

fn line_figures(viewer: &Viewer, figures: &Figures, row: usize, pen: &mut Pen) {
    let shares = [A, figures.side].map(|side| viewer.share(Language::Sass, side, row));
    let [before, now] = shares.map(|share| share.map_or(0, |share| share.lines.len() as i64));
    pen.put(&format!("{:>5}", if before + now > 0 { now.to_string() } else { String::new() }), Role::Bar);
    if figures.side == B {
        let most = shares.iter().flatten().map(|share| share.change).max().unwrap_or_default().min(Change::Changed);
        let (text, change) = match now - before {
            0 if most.needs_reading() => (Change::Changed.sign().into(), Change::Changed),
            0 if most == Change::Rewritten => (most.sign().into(), most),
            0 => (String::new(), Change::Same),
            delta => (format!("{delta:+}"), if delta > 0 { Change::Added } else { Change::Removed }),
        };
        pen.put(&format!("{text:>6}"), role_of(Tone::Change(change)));
    }
    if figures.stack.is_some() {
        let (text, role) = match shares.map(|share| share.map_or(0, |share| share.on_stack)) {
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

/// The instructions that the line under the cursor became.
fn draw_share(viewer: &Viewer, language: Language, canvas: &mut Canvas, area: Rect) {
    let area = canvas.rule(area);
    let side = viewer.comparison.as_ref().map_or(A, |comparison| comparison.newest());
    let lines = viewer.share(language, side, viewer.source.at).map_or(&[][..], |share| &share.lines);
    let mut pen = canvas.pen(area, 0);
    pen.tint(Role::Header).put(&format!(" {language} "), Role::Title);
    pen.put(&format!("of line {}: {}", viewer.source.at + 1, text::count(lines.len(), "instruction")), Role::Dim);
    let Some(listings) = viewer.listings(language) else { return };
    for (row, &at) in (1..area.height).zip(lines) {
        let change = listings.change(side, at);
        let mut pen = canvas.pen(area, row.into());
        pen.put(&format!("{} ", change.sign()), role_of(Tone::Change(change)));
        pen.code(listing::snippet(language, &listings.sides[side].code.lines()[at]));
    }
}

/// The source around the line that an instruction comes from, and below it the innermost inlined line if that is
/// in another file.
pub fn draw_aside(comparison: &Comparison, spot: Option<(&Listing, usize)>, canvas: &mut Canvas, area: Rect) {
    let area = canvas.rule(area);
    let Some((listing, at)) = spot.filter(|_| !area.is_empty()) else { return };
    // A label has no place of its own.
    let place = listing.lines[at..].iter().take(3).find_map(|line| line.place);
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
