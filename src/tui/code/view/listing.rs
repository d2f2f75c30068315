//! The SASS and PTX tabs.

use ratatui::layout::{Constraint, Layout, Rect};
use unicode_width::UnicodeWidthStr;

use super::pen::{Canvas, Pen, Snippet, role_of};
use super::{Regions, regions, source};
use crate::analysis::diff::{A, B, Change};
use crate::asm::listing::{self, Language, Line};
use crate::asm::opcodes;
use crate::asm::sass::Control;
use crate::report::diff::text::unified_signs;
use crate::report::diff::{SIDE_NAMES, Tone, summary};
use crate::support::text;
use crate::tui::code::comparison::Listings;
use crate::tui::code::pane::{Pane, Spot};
use crate::tui::code::{Comparison, Tab, Viewer, arrows};
use crate::tui::highlight::Grammar;
use crate::tui::theme::Role;

pub const WAITING: &str = "waiting for the SASS…";
/// A gutter is added only while this many columns are left for the code.
const CODE_WIDTH: usize = 42;

/// Which gutters there is room for.
#[derive(Clone, Copy)]
struct Gutters {
    signs: usize,
    digits: usize,
    control: bool,
    arrows: bool,
    live: bool,
    address: bool,
}

struct View<'a> {
    viewer: &'a Viewer,
    comparison: &'a Comparison,
    listings: &'a Listings,
    pane: &'a Pane,
    tab: Tab,
    language: Language,
    gutters: Gutters,
}

pub fn draw(viewer: &Viewer, comparison: &Comparison, language: Language, canvas: &mut Canvas, area: Rect) {
    let Some(listings) = comparison.listings(language) else {
        return canvas
            .notice(area, if language == Language::Sass { WAITING } else { "there is no PTX of this kernel" });
    };
    let tab = if language == Language::Sass { Tab::Sass } else { Tab::Ptx };
    let Regions { headings, body, status, aside } = regions(viewer, tab, area);
    let whole = headings.union(body);
    let columns = match viewer.arrangement.has_two_columns(listings) {
        true => {
            let [left, right] =
                Layout::horizontal([Constraint::Length(whole.width / 2), Constraint::Fill(1)]).areas(whole);
            vec![(Some(A), left), (Some(B), canvas.rule(right))]
        }
        false => vec![(viewer.arrangement.alone(listings), whole)],
    };
    let gutters = gutters(viewer, listings, language, columns[columns.len() - 1].1.width.into());
    let view = View { viewer, comparison, listings, pane: viewer.pane(language), tab, language, gutters };
    for &(side, column) in &columns {
        view.headings(side, canvas, column.intersection(headings));
    }
    let first = view.pane.cursor.first(view.pane.items.len(), body.height.into());
    for (row, index) in (first..view.pane.items.len()).take(body.height.into()).enumerate() {
        let item = view.pane.items[index];
        match item.fold.filter(|_| item.lines == [None; 2]) {
            Some(fold) => view.fold(index, fold, canvas.pen(body, row)),
            None => columns
                .iter()
                .for_each(|&(side, column)| view.cell(index, side, canvas.pen(column.intersection(body), row))),
        }
    }
    view.status(canvas, status);
    let spot =
        view.pane.spot().or_else(|| view.pane.items[first..].iter().take(2).find_map(|item| item.spots().next_back()));
    source::draw_aside(comparison, spot.map(|(side, at)| (&listings.sides[side].code.listing, at)), canvas, aside);
}

fn gutters(viewer: &Viewer, listings: &Listings, language: Language, width: usize) -> Gutters {
    let is_sass = language == Language::Sass;
    let is_unified = viewer.arrangement.unified && viewer.arrangement.alone(listings).is_none();
    let signs = usize::from(listings.diff.is_some()) + usize::from(is_unified);
    let digits = listings.sides.iter().map(|reading| reading.digits).max().unwrap_or(0);
    let control = is_sass && viewer.control_bits;
    let mut used = signs + digits + 3 + if control { Control::HEADING.len() + 1 } else { 0 };
    let mut fits = |wanted: bool, columns: usize| {
        used += if wanted { columns } else { 0 };
        wanted && used + CODE_WIDTH <= width
    };
    let (live, arrows, address) = (fits(is_sass, 5), fits(!is_unified, arrows::WIDTH), fits(is_sass, 6));
    Gutters { signs, digits: digits.max(if address { 4 } else { 0 }), control, arrows, live, address }
}

impl View<'_> {
    fn line(&self, (side, at): Spot) -> &Line {
        &self.listings.sides[side].code.lines()[at]
    }

    fn headings(&self, side: Option<usize>, canvas: &mut Canvas, area: Rect) {
        let mut pen = canvas.pen(area, 0);
        pen.tint(Role::Header);
        for own in side.map_or(A..B + 1, |side| side..side + 1) {
            let room = if side.is_none() && own == A { pen.room() / 2 } else { pen.room() };
            pen.put(&format!(" {} ", SIDE_NAMES[own]), role_of(Tone::Side(own)));
            pen.put(&self.label(own, room.saturating_sub(4)), Role::Text).skip(1);
        }
        let Gutters { signs, digits, control, live, address, .. } = self.gutters;
        let line = format!("{:>digits$} ", if digits >= 4 { "line" } else { "" });
        let names = [(address, " addr "), (true, &*line), (live, "live "), (control, Control::HEADING)];
        let names: String = names.iter().filter(|(shown, _)| *shown).map(|(_, name)| *name).collect();
        canvas.pen(area, 1).skip(signs + 1).put(&names, Role::Dim);
    }

    /// Where the whole label does not fit, the settings that both sides have give way to those that tell them apart.
    fn label(&self, side: usize, width: usize) -> String {
        let label = &self.comparison.sides[side].label;
        let other =
            self.comparison.sides.get(1 - side).filter(|_| label.width() > width).map_or("", |other| &other.label);
        let shared = |index: usize, word: &str| index > 0 && other.split(' ').any(|theirs| theirs == word);
        let mut words: Vec<_> =
            label.split(' ').enumerate().map(|(index, word)| if shared(index, word) { "…" } else { word }).collect();
        words.dedup();
        text::clip(&words.join(" "), width).into()
    }

    fn fold(&self, index: usize, fold: usize, mut pen: Pen) {
        let is_cursor = index == self.pane.cursor.at;
        if is_cursor {
            pen.tint(Role::Selected);
        }
        pen.put(&format!(" ▸ {} ", self.listings.folds[fold]), if is_cursor { Role::Text } else { Role::Dim });
        let next = self.pane.items.get(index + 1).and_then(|item| item.spots().next_back());
        if let Some((side, at)) = next {
            pen.put_last(&format!("↓ {} ", self.listings.sides[side].code.surroundings(at)), Role::Dim, 2);
        }
        pen.put(&"┄".repeat(pen.room()), Role::Border);
    }

    /// One side of a row; in a unified diff, whichever side the row has.
    fn cell(&self, index: usize, side: Option<usize>, mut pen: Pen) {
        let (item, cursor) = (self.pane.items[index], self.pane.spot());
        let spot = item.spots().find(|spot| side.is_none_or(|side| side == spot.0));
        let change = spot.map_or(Change::Same, |(side, at)| self.listings.change(side, at));
        let change = match (side, spot) {
            (None, Some((own, _))) if change == Change::Changed => [Change::Removed, Change::Added][own],
            _ => change,
        };
        let counterpart = cursor.and_then(|(side, at)| Some((1 - side, self.listings.partner(side, at)?)));
        let tints = [
            (change == Change::Added, Role::AddedRow),
            (change == Change::Removed, Role::RemovedRow),
            (change == Change::Changed, Role::ChangedRow),
            (spot.is_some() && spot == counterpart, Role::SelectedUnfocused),
            (spot.is_some() && spot == cursor, Role::Selected),
        ];
        tints.iter().filter(|(applies, _)| *applies).for_each(|&(_, role)| _ = pen.tint(role));
        self.gutter(index, side.unwrap_or(B), spot, &mut pen);
        if let Some(spot) = spot {
            pen.skip(usize::from(self.line(spot).is_instruction() && self.gutters.arrows)).code(self.snippet(spot));
        }
    }

    fn gutter(&self, index: usize, column: usize, spot: Option<Spot>, pen: &mut Pen) {
        let Gutters { signs, digits, control, arrows, live, address } = self.gutters;
        let side = spot.map_or(column, |(side, _)| side);
        let reading = &self.listings.sides[side];
        let sign = spot.zip(self.listings.diff.as_ref()).map(|((side, at), diff)| {
            let change = diff.marks[side][at].change;
            (
                if signs > 1 { unified_signs(diff, side, at) } else { change.sign().into() },
                role_of(Tone::Change(change)),
            )
        });
        let (sign, role) = sign.unwrap_or((" ".repeat(signs), Role::Text));
        let link = self.viewer.link.as_ref().filter(|link| link.from != self.tab);
        let is_linked = link.zip(spot).is_some_and(|(link, spot)| link.marks(self.listings, spot));
        pen.put(&sign, role).put(if is_linked { "▌" } else { " " }, Role::Accent);

        let instruction = spot.map(|spot| (spot.1, self.line(spot))).filter(|(_, line)| line.is_instruction());
        let mut column = |width: usize, text: Option<String>, role| {
            _ = pen.put(&format!("{:>width$} ", text.unwrap_or_default()), role)
        };
        if address {
            column(
                5,
                instruction.and_then(|(_, line)| line.address).map(|address| format!("{address:04x}")),
                Role::Dim,
            );
        }
        let source = instruction.and_then(|(at, _)| reading.code.listing.place(at)).map(|place| place.line.to_string());
        column(digits, source, if is_linked { Role::Linked } else { Role::Dim });
        if live {
            let at_peak =
                instruction.zip(reading.peak).is_some_and(|((at, _), peak)| reading.live[at] == reading.live[peak]);
            column(
                4,
                instruction.map(|(at, _)| reading.live[at].to_string()),
                if at_peak { Role::Warning } else { Role::Bar },
            );
        }
        if control {
            let bits = instruction.and_then(|(_, line)| Control::of(self.comparison.sides[side].arch, line.encoding?));
            column(Control::HEADING.len(), bits.map(|bits| bits.to_string()), Role::Dim);
        }
        // Where this side has no line, what passes the row goes on through it.
        let above = spot
            .map(|(_, at)| at)
            .or_else(|| self.pane.item_of[side].partition_point(|&item| item < index).checked_sub(1));
        match above.map(|at| (at, &reading.gutters[at])) {
            Some((_, gutter)) if arrows => {
                for cell in if spot.is_some() { *gutter } else { arrows::below(gutter) } {
                    pen.put(&cell.to_string(), if "┏┃┗━".contains(cell) { Role::Label } else { Role::Dim });
                }
            }
            Some((at, _)) => _ = pen.put([" ", "│", "┃"][reading.code.graph.depth(at).min(2)], Role::Label),
            None => {}
        }
    }

    fn snippet(&self, spot @ (side, at): Spot) -> Snippet<'_> {
        let line = self.line(spot);
        let changed = self.listings.diff.iter().flat_map(|diff| &diff.marks[side][at].spans);
        let mut marks: Vec<_> = changed.map(|span| (span.clone(), Role::ChangedOperand)).collect();
        if let Some(marked) =
            self.viewer.marked.filter(|marked| (marked.language, marked.side) == (self.language, side))
        {
            let uses =
                line.accesses().filter(|(_, access)| access.registers().any(|register| register == marked.register));
            let role = |role| if role == listing::Role::Read { Role::Use } else { Role::Definition };
            marks.extend(uses.map(|(span, access)| (span.clone(), role(access.role))));
        }
        Snippet { marks, search: &self.viewer.search, scroll: self.pane.cursor.column, ..snippet(self.language, line) }
    }

    /// What the instruction under the cursor does, and where it comes from.
    fn status(&self, canvas: &mut Canvas, area: Rect) {
        let stops = &self.pane.stops;
        let position = match (&self.listings.diff, stops.partition_point(|&stop| stop <= self.pane.cursor.at)) {
            (Some(diff), _) if stops.is_empty() => format!("{} ", diff.verdict),
            (Some(_), passed) => format!("change {passed}/{} ", stops.len()),
            (None, _) => format!("{}/{} ", self.pane.cursor.at + 1, self.pane.items.len()),
        };
        let mut pen = canvas.pen(area, usize::from(area.height).saturating_sub(1));
        pen.tint(Role::Header).put_last(&position, Role::Accent, 20).skip(1);
        let spot = self.pane.spot().filter(|&spot| self.line(spot).is_instruction());
        let Some(spot @ (side, at)) = spot else {
            let diff = self.listings.diff.iter();
            return diff.for_each(|diff| {
                _ = pen.pieces(&[
                    summary::verdict(diff.verdict),
                    Tone::Dim.on(format!(": {}", summary::explanation(diff))),
                ])
            });
        };
        let (line, reading) = (self.line(spot), &self.listings.sides[side]);
        let help = opcodes::help(self.language, line.opcode()).unwrap_or("warpdial does not know this opcode".into());
        pen.put(line.opcode(), Role::Opcode).skip(1).put(&help, Role::Dim);
        if area.height > 1 {
            let mut facts = vec![reading.code.surroundings(at)];
            facts.extend(reading.live.get(at).map(|live| format!("{live} live registers")));
            let mut pen = canvas.pen(area, 0);
            pen.tint(Role::Header).put_last(&format!("{} ", facts.join(" · ")), Role::Dim, 30).skip(1);
            let change = self.listings.change(side, at);
            if change != Change::Same {
                pen.pieces(&[Tone::Change(change).on(format!("{} {change}  ", change.sign()))]);
            }
            let chain: Vec<_> = reading.code.listing.places.chain(line.place).map(ToString::to_string).collect();
            pen.put(&chain.join(" ← "), Role::Text);
        }
    }
}

pub fn snippet(language: Language, line: &Line) -> Snippet<'_> {
    let grammar = if language == Language::Sass { Grammar::Sass } else { Grammar::Ptx };
    Snippet { text: &line.text, grammar, in_comment: false, marks: Vec::new(), search: "", scroll: 0 }
}
