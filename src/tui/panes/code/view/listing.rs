//! The SASS and PTX tabs.

use ratatui::layout::{Constraint, Layout, Rect};
use unicode_width::UnicodeWidthStr;

use super::gutters::{Gutters, column_width};
use super::{Regions, heat, instruction_rows, regions, source, viewport};
use crate::analysis::diff::{A, B, Change};
use crate::asm::listing::{self, Language, Line};
use crate::asm::opcodes;
use crate::asm::sass::Control;
use crate::engine::diff::SIDE_NAMES;
use crate::report::diff::text::unified_signs;
use crate::report::diff::{Tone, summary};
use crate::support::text;
use crate::tui::highlight::Grammar;
use crate::tui::panes::code::listing::{ListingView, Spot};
use crate::tui::panes::code::reading::Listings;
use crate::tui::panes::code::{CodeComparison, CodePane, Tab, arrows};
use crate::tui::theme::Role;
use crate::tui::widgets::canvas::{Canvas, Pen, Snippet, role_of};

struct Painter<'a> {
    pane: &'a CodePane,
    comparison: &'a CodeComparison,
    view: &'a ListingView,
    listings: &'a Listings,
    gutters: Gutters,
}

pub fn draw(pane: &CodePane, comparison: &CodeComparison, language: Language, canvas: &mut Canvas, area: Rect) {
    let Some(view) = pane.listing(language) else {
        return canvas.notice(area, comparison.why_no(language));
    };
    let tab = Tab::Listing(language);
    let Regions { headings, body, instruction, status, aside } = regions(pane, tab, area);
    let whole = headings.union(body);
    // The one column of a unified diff belongs to neither side.
    let columns = if view.has_two_columns() {
        let left_width = column_width(view, whole.width, A) as u16;
        let [left, right] = Layout::horizontal([Constraint::Length(left_width), Constraint::Fill(1)]).areas(whole);
        vec![(Some(A), left), (Some(B), canvas.rule(right))]
    } else {
        vec![(view.alone(), whole)]
    };
    let gutters = Gutters::new(pane, view, whole.width);
    let painter = Painter { pane, comparison, view, listings: &view.listings, gutters };
    for &(side, column) in &columns {
        painter.headings(side, canvas, column.intersection(headings));
    }
    let visible = view.cursor.visible(viewport(pane, tab, area));
    for (y, row) in visible.clone().enumerate() {
        if view.rows[row].lines == [None; 2]
            && let Some(fold) = view.rows[row].fold
        {
            painter.closed_fold(row, fold, canvas.pen(body, y));
            continue;
        }
        if let (Some(heading), Some(times), Some(profile)) = (view.rows[row].heading, &view.times, &pane.profile) {
            let mut pen = canvas.pen(body, y);
            pen.tint(if row == view.cursor.row { Role::Selected } else { Role::Header });
            heat::group_heading(profile, times.get(heading), &mut pen);
            continue;
        }
        for &(side, column) in &columns {
            painter.cell(row, side, canvas.pen(column.intersection(body), y));
        }
    }
    painter.whole_instruction(canvas, instruction);
    painter.status(canvas, status);
    let topmost = view.rows[visible.start..].iter().take(2).find_map(|row| row.spots().next_back());
    let aside = canvas.rule(aside);
    if let Some(spot) = view.spot().or(topmost) {
        source::draw_aside(comparison, &view.listings.sides[spot.side].code.listing, spot.line, canvas, aside);
    }
}

impl Painter<'_> {
    fn headings(&self, side: Option<usize>, canvas: &mut Canvas, area: Rect) {
        let mut pen = canvas.pen(area, 0);
        pen.tint(Role::Header);
        for own in side.map_or(A..B + 1, |side| side..side + 1) {
            let room = if side.is_none() && own == A { pen.room() / 2 } else { pen.room() };
            pen.put(&format!(" {} ", SIDE_NAMES[own]), role_of(Tone::Side(own)));
            pen.put(&self.label(own, room.saturating_sub(4)), Role::Text).skip(1);
        }
        let Gutters { signs, digits, control, heat, live, address, .. } = self.gutters;
        let heat = heat.map(heat::heading).unwrap_or_default();
        let line = format!("{:>digits$} ", if digits >= 4 { "line" } else { "" });
        let names = [(address, " addr "), (true, &*line), (live, "live "), (true, &*heat), (control, Control::HEADING)];
        let names: String = names.iter().filter(|(shown, _)| *shown).map(|(_, name)| *name).collect();
        canvas.pen(area, 1).skip(signs + 1).put(&names, Role::Dim);
    }

    /// Where the whole label does not fit, the settings that both sides have give way to those that tell them apart.
    fn label(&self, side: usize, width: usize) -> String {
        let label = &self.comparison.sides[side].label;
        let mut words: Vec<_> = label.split(' ').collect();
        if label.width() > width
            && let Some(other) = self.comparison.sides.get(1 - side)
        {
            for word in &mut words[1..] {
                if other.label.split(' ').any(|theirs| theirs == *word) {
                    *word = "…";
                }
            }
            words.dedup();
        }
        text::clip(&words.join(" "), width).into()
    }

    fn closed_fold(&self, row: usize, fold: usize, mut pen: Pen) {
        let is_cursor = row == self.view.cursor.row;
        if is_cursor {
            pen.tint(Role::Selected);
        }
        pen.put(&format!(" ▸ {} ", self.listings.folds[fold]), if is_cursor { Role::Text } else { Role::Dim });
        if let Some(next) = self.view.rows.get(row + 1).and_then(|next| next.spots().next_back()) {
            pen.put_last(&format!("↓ {} ", self.listings.sides[next.side].code.surroundings(next.line)), Role::Dim, 2);
        }
        pen.put(&"┄".repeat(pen.room()), Role::Border);
    }

    /// Draws one side of a row; in a unified diff, whichever side the row has.
    fn cell(&self, row: usize, side: Option<usize>, mut pen: Pen) {
        let Some(spot) = self.view.rows[row].spots().find(|spot| side.is_none_or(|side| side == spot.side)) else {
            return self.gutter(row, side.unwrap_or(B), None, &mut pen);
        };
        let change = match self.listings.change(spot) {
            Change::Changed if side.is_none() => [Change::Removed, Change::Added][spot.side],
            change => change,
        };
        match change {
            Change::Added => _ = pen.tint(Role::AddedRow),
            Change::Removed => _ = pen.tint(Role::RemovedRow),
            Change::Changed => _ = pen.tint(Role::ChangedRow),
            _ => {}
        }
        if let Some(cursor) = self.view.spot() {
            if cursor == spot {
                pen.tint(Role::Selected);
            } else if self.listings.partner(cursor) == Some(spot) {
                pen.tint(Role::SelectedUnfocused);
            }
        }
        self.gutter(row, spot.side, Some(spot), &mut pen);
        let indent = usize::from(self.listings.line(spot).is_instruction() && self.gutters.arrows);
        pen.skip(indent).code(self.snippet(spot));
    }

    /// `spot` is missing where only the other side has a line in this row.
    fn gutter(&self, row: usize, side: usize, spot: Option<Spot>, pen: &mut Pen) {
        match (spot, &self.listings.diff) {
            (Some(spot), Some(diff)) => {
                let change = self.listings.change(spot);
                let signs =
                    if self.gutters.signs > 1 { unified_signs(diff, side, spot.line) } else { change.sign().into() };
                pen.put(&signs, role_of(Tone::Change(change)));
            }
            _ => _ = pen.skip(self.gutters.signs),
        }
        let is_linked = spot.is_some_and(|spot| self.is_linked(spot));
        pen.put(if is_linked { "▌" } else { " " }, Role::Accent);
        self.figures(spot.filter(|&spot| self.listings.line(spot).is_instruction()), is_linked, pen);
        self.arrows(row, side, spot, pen);
    }

    fn is_linked(&self, spot: Spot) -> bool {
        let Some(link) = &self.pane.link else { return false };
        link.from != Tab::Listing(self.listings.language) && link.marks(self.listings, spot)
    }

    /// Draws the address, source line, live registers, heat and control bits of an instruction, or leaves their room blank.
    fn figures(&self, instruction: Option<Spot>, is_linked: bool, pen: &mut Pen) {
        let Gutters { digits, control, heat, live, address, .. } = self.gutters;
        let line = instruction.map(|spot| self.listings.line(spot));
        if address {
            figure(pen, 5, line.and_then(|line| line.address).map(|address| format!("{address:04x}")), Role::Dim);
        }
        let place = instruction.and_then(|spot| self.listings.place(spot));
        figure(pen, digits, place.map(|place| place.line), if is_linked { Role::Linked } else { Role::Dim });
        if live {
            let (mut count, mut role) = (None, Role::Bar);
            if let Some(spot) = instruction {
                let reading = &self.listings.sides[spot.side];
                count = Some(reading.live[spot.line]);
                if reading.peak.map(|peak| reading.live[peak]) == count {
                    role = Role::Warning;
                }
            }
            figure(pen, 4, count, role);
        }
        if let Some(counts) = heat {
            match instruction.and_then(|spot| Some((spot, self.pane.side_profile(Language::Sass, spot.side)?))) {
                Some((spot, variant)) => heat::of_instruction(&variant.profile, spot.line, counts, pen),
                None => _ = pen.skip(heat::width(counts)),
            }
        }
        if control {
            let bits = instruction.and_then(|spot| {
                Control::of(self.comparison.sides[spot.side].arch, self.listings.line(spot).encoding?)
            });
            figure(pen, Control::HEADING.len(), bits, Role::Dim);
        }
    }

    /// Draws the branches and loops, or without room for them the depth of the loops.
    fn arrows(&self, row: usize, side: usize, spot: Option<Spot>, pen: &mut Pen) {
        let reading = &self.listings.sides[side];
        // Where this side has no line, what passes the line above goes on through the row.
        let above = self.view.row_of[side].partition_point(|&other| other < row).checked_sub(1);
        let line = match (spot, above) {
            (Some(spot), _) => spot.line,
            (None, Some(above)) if self.view.times.is_none() => above,
            (None, _) => return,
        };
        if !self.gutters.arrows {
            pen.put([" ", "│", "┃"][reading.code.graph.depth(line).min(2)], Role::Label);
            return;
        }
        let gutter = &reading.gutters[line];
        for cell in if spot.is_some() { *gutter } else { arrows::below(gutter) } {
            pen.put(&cell.to_string(), if "┏┃┗━".contains(cell) { Role::Label } else { Role::Dim });
        }
    }

    fn snippet(&self, spot: Spot) -> Snippet<'_> {
        let (line, language) = (self.listings.line(spot), self.listings.language);
        let changed = self.listings.diff.iter().flat_map(|diff| &diff.marks[spot.side][spot.line].spans);
        let mut marks: Vec<_> = changed.map(|span| (span.clone(), Role::ChangedOperand)).collect();
        if let Some(marked) = self.pane.marked
            && (marked.language, marked.spot.side) == (language, spot.side)
        {
            for (span, access) in line.accesses().filter(|&(_, access)| marked.is_in(access)) {
                let role = if access.role == listing::Role::Read { Role::Use } else { Role::Definition };
                marks.push((span.clone(), role));
            }
        }
        Snippet { marks, search: &self.pane.search, scroll: self.view.scroll, ..snippet(language, line) }
    }

    /// Draws the instruction under the cursor on as many rows as `area` has. The last row ends in an ellipsis if need be.
    fn whole_instruction(&self, canvas: &mut Canvas, area: Rect) {
        let Some(spot) = self.view.spot() else { return };
        let (text, height) = (&self.listings.line(spot).text, usize::from(area.height));
        let mut start = 0;
        for (y, part) in instruction_rows(text, area.width).iter().take(height).enumerate() {
            let end = if y + 1 < height { start + part.len() } else { text.len() };
            let scroll = text[..start].width() as u16;
            let snippet = Snippet { text: text[..end].trim_end(), scroll, ..self.snippet(spot) };
            canvas.pen(area, y).tint(Role::Header).skip(1).code(snippet);
            start = end;
        }
    }

    /// Says what the instruction under the cursor does. Away from an instruction it gives the verdict.
    fn status(&self, canvas: &mut Canvas, area: Rect) {
        let mut pen = canvas.pen(area, usize::from(area.height).saturating_sub(1));
        pen.tint(Role::Header).put_last(&self.position(), Role::Accent, 20).skip(1);
        if let Some(spot) = self.view.spot()
            && self.listings.line(spot).is_instruction()
        {
            let opcode = self.listings.line(spot).opcode();
            let help = opcodes::help(self.listings.language, opcode);
            pen.put(opcode, Role::Opcode).skip(1);
            pen.put(help.as_deref().unwrap_or("warpdial does not know this opcode"), Role::Dim);
            let has_heat = self.gutters.heat.is_some();
            if let Some(variant) = self.pane.side_profile(self.listings.language, spot.side) {
                heat::status(variant, spot.line, &mut canvas.pen(area, 0));
            }
            if area.height > 1 + u16::from(has_heat) {
                self.origin(spot, canvas.pen(area, has_heat.into()));
            }
        } else if let Some(diff) = &self.listings.diff {
            pen.pieces(&[summary::verdict(diff.verdict), Tone::Dim.on(format!(": {}", summary::explanation(diff)))]);
        }
    }

    fn position(&self) -> String {
        let ListingView { stops, cursor, rows, .. } = self.view;
        let passed = stops.partition_point(|&stop| stop <= cursor.row);
        match &self.listings.diff {
            _ if self.view.times.is_some() => format!("by time {passed}/{} ", stops.len()),
            Some(diff) if stops.is_empty() => format!("{} ", diff.verdict),
            Some(_) => format!("change {passed}/{} ", stops.len()),
            None => format!("{}/{} ", cursor.row + 1, rows.len()),
        }
    }

    /// Says what happened to an instruction, and where it comes from.
    fn origin(&self, spot: Spot, mut pen: Pen) {
        let reading = &self.listings.sides[spot.side];
        let mut facts = vec![reading.code.surroundings(spot.line)];
        facts.extend(reading.live.get(spot.line).map(|live| format!("{live} live registers")));
        pen.tint(Role::Header).put_last(&format!("{} ", facts.join(" · ")), Role::Dim, 30).skip(1);
        let change = self.listings.change(spot);
        if change != Change::Same {
            pen.pieces(&[Tone::Change(change).on(format!("{} {change}  ", change.sign()))]);
        }
        let chain: Vec<_> = self.listings.chain(spot).map(ToString::to_string).collect();
        pen.put(&chain.join(" ← "), Role::Text);
    }
}

fn figure(pen: &mut Pen, width: usize, value: Option<impl ToString>, role: Role) {
    pen.put(&format!("{:>width$} ", value.map(|value| value.to_string()).unwrap_or_default()), role);
}

pub fn snippet(language: Language, line: &Line) -> Snippet<'_> {
    let grammar = if language == Language::Sass { Grammar::Sass } else { Grammar::Ptx };
    Snippet { text: &line.text, grammar, in_comment: false, marks: Vec::new(), search: "", scroll: 0 }
}
