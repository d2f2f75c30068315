//! What keys and clicks do in the code tabs.
//!
//! An action first moves the cursor of the open tab, or changes what that tab shows. Then `link_from` brings the other
//! tabs to the same line, so that source, PTX and SASS always point at one another.

use ratatui::layout::{Position, Rect};

use super::link::Link;
use super::listing::{Arrangement, Spot};
use super::search::MarkedRegister;
use super::state::LANGUAGES;
use super::{Action, CodePane, Tab, view};
use crate::analysis::diff::{A, B, Change};
use crate::asm::listing::Language;
use crate::tui::widgets::list::{Direction, Viewport, round_from};

/// One press scrolls sideways by so many columns, up to the limit.
const SCROLL_STEP: u16 = 8;
const SCROLL_LIMIT: u16 = 2000;

impl CodePane {
    /// Does `action` in `tab`, which is drawn in `area`. Gives the tab to show next, which is mostly the same.
    pub fn act(&mut self, tab: Tab, action: Action, area: Rect) -> Tab {
        if action.needs_profile() {
            return self.act_on_profile(tab, action);
        }
        match tab {
            Tab::Summary => self.act_in_summary(action, area),
            Tab::Registers => self.act_in_registers(action),
            Tab::Listing(language) => self.act_in_listing(language, action, area),
            Tab::Source => self.act_in_source(action, area),
        }
    }

    /// A profile shows in the source and in the SASS, to which its keys lead from any other tab.
    fn act_on_profile(&mut self, tab: Tab, action: Action) -> Tab {
        match action {
            Action::ToHottest(direction) if tab == Tab::Source => {
                self.go_to_hot_source_line(direction);
                self.link_from(tab);
            }
            Action::ToHottest(direction) => return self.go_to_hot_instruction(direction),
            Action::Counts => self.counts = self.counts.next(),
            _ => {
                self.orders_by_time = !self.orders_by_time;
                self.order_sass();
                if let Some(sass) = self.listing_mut(Language::Sass).filter(|sass| sass.times.is_some()) {
                    sass.cursor = Default::default();
                }
                return Tab::SASS;
            }
        }
        if tab == Tab::Source { tab } else { Tab::SASS }
    }

    /// The summary scrolls, and leads to the place where most has changed.
    fn act_in_summary(&mut self, action: Action, area: Rect) -> Tab {
        match action {
            Action::Move(step) => {
                let viewport = Viewport::new(view::summary_height(self, area), area.height);
                self.summary_top = viewport.scroll(self.summary_top, step);
            }
            Action::Follow | Action::ToChange(Direction::Forward) => {
                if let Some(sass) = self.listing(Language::Sass) {
                    return self.open_sass_at(sass.listings.largest_change());
                }
            }
            _ => {}
        }
        Tab::Summary
    }

    /// The chart of registers leads to the instruction at which most are live.
    fn act_in_registers(&mut self, action: Action) -> Tab {
        if action == Action::Follow
            && let Some(sass) = self.listing(Language::Sass)
            && let Some(peak) = sass.listings.register_peak()
        {
            return self.open_sass_at(Some(peak));
        }
        Tab::Registers
    }

    /// Without a `spot`, the cursor of the SASS stays where it is.
    pub(super) fn open_sass_at(&mut self, spot: Option<Spot>) -> Tab {
        if let Some(spot) = spot
            && let Some(sass) = self.listing_mut(Language::Sass)
        {
            sass.reveal(spot);
        }
        self.link_from(Tab::SASS);
        Tab::SASS
    }

    fn act_in_listing(&mut self, language: Language, action: Action, area: Rect) -> Tab {
        let tab = Tab::Listing(language);
        let viewport = view::viewport(self, tab, area);
        let Some(listing) = self.listing_mut(language) else { return tab };
        match action {
            Action::Move(step) => listing.cursor.step_or_turn_page(step, viewport),
            Action::Scroll(direction) => scroll_sideways(&mut listing.scroll, direction),
            Action::ToChange(direction) => listing.go_to_stop(direction),
            Action::Follow if listing.is_on_closed_fold() => listing.toggle_fold(),
            Action::Follow => listing.follow_branch(),
            Action::Back => listing.go_back(),
            Action::Fold => listing.toggle_fold(),
            Action::FoldAll => listing.toggle_all_folds(),
            Action::OtherSide => listing.go_to_other_side(),
            Action::ToMatch(direction) => _ = self.go_to_match(tab, direction),
            Action::MarkRegister => self.mark_next_register(language),
            Action::ControlBits => self.shows_control_bits = !self.shows_control_bits,
            Action::Columns => self.rearrange(self.arrangement.with_other_columns()),
            Action::Sides => self.rearrange(self.arrangement.with_next_side()),
            // The key goes round: from the source to the PTX, on to the SASS, and back to the source.
            Action::Linked if language == Language::Ptx => return self.follow_link(tab, Tab::SASS),
            Action::Linked => return self.follow_link(tab, Tab::Source),
            Action::Search | Action::NextFile | Action::Unroll(_) => return tab,
            Action::ToHottest(_) | Action::Counts | Action::ByTime => return tab,
        }
        self.link_from(tab);
        tab
    }

    fn act_in_source(&mut self, action: Action, area: Rect) -> Tab {
        let viewport = view::viewport(self, Tab::Source, area);
        let has_ptx = self.listing(Language::Ptx).is_some();
        match action {
            Action::Move(step) => self.source.cursor.step_or_turn_page(step, viewport),
            Action::Scroll(direction) => scroll_sideways(&mut self.source.scroll, direction),
            Action::ToChange(direction) => self.go_to_changed_source_line(direction),
            Action::ToMatch(direction) => _ = self.go_to_match(Tab::Source, direction),
            Action::NextFile => self.open_next_file(),
            Action::Linked if has_ptx => return self.follow_link(Tab::Source, Tab::PTX),
            Action::Linked | Action::Follow => return self.follow_link(Tab::Source, Tab::SASS),
            _ => return Tab::Source,
        }
        self.link_from(Tab::Source);
        Tab::Source
    }

    /// A click puts the cursor on its row. In a listing it also picks the side, and opens a closed fold.
    pub fn click(&mut self, tab: Tab, area: Rect, point: Position) {
        let body = view::body(self, tab, area);
        let viewport = view::viewport(self, tab, area);
        match tab {
            Tab::Listing(language) => {
                let Some(listing) = self.listing_mut(language) else { return };
                let Some(row) = listing.cursor.row_at(point, body, viewport) else { return };
                listing.cursor.go_to(row, viewport);
                listing.prefer_side(if point.x > body.x + body.width / 2 { B } else { A });
                listing.open_fold();
            }
            Tab::Source => {
                let Some(row) = self.source.cursor.row_at(point, body, viewport) else { return };
                self.source.cursor.go_to(row, viewport);
            }
            Tab::Summary | Tab::Registers => return,
        }
        self.link_from(tab);
    }

    /// The SASS and the PTX are always arranged alike.
    fn rearrange(&mut self, arrangement: Arrangement) {
        self.arrangement = arrangement;
        for language in LANGUAGES {
            if let Some(listing) = self.listing_mut(language) {
                listing.rearrange(arrangement);
            }
        }
    }

    /// Marks the first register of the line under the cursor, on each further call its next, and at last none.
    fn mark_next_register(&mut self, language: Language) {
        let Some(listing) = self.listing(language) else { return };
        let Some(spot) = listing.spot() else { return };
        self.marked = MarkedRegister::after(self.marked, &listing.listings, spot);
    }

    /// Goes to the next source line whose SASS has changed. With one variant, any line that has SASS will do.
    fn go_to_changed_source_line(&mut self, direction: Direction) {
        let Some(sass) = self.listing(Language::Sass) else { return };
        let least_change = if sass.listings.diff.is_some() { Change::Rewritten } else { Change::Same };
        for row in round_from(self.source.cursor.row, self.source.lines().len(), direction) {
            let codes = [A, B].map(|side| self.line_code(Language::Sass, side, row));
            if codes.iter().flatten().any(|code| code.change >= least_change) {
                self.source.cursor.jump(row);
                return;
            }
        }
    }

    /// Opens the next file that either side was compiled from, at its first line that has SASS.
    fn open_next_file(&mut self) {
        let Some(comparison) = &self.comparison else { return };
        let Some(next) = comparison.file_after(self.source.file.as_deref()) else { return };
        self.open(next.clone());
        let side = self.source_side().unwrap_or(A);
        let first_with_code =
            (0..self.source.lines().len()).find(|&row| self.line_code(Language::Sass, side, row).is_some());
        self.source.cursor.jump(first_with_code.unwrap_or(0));
    }

    /// Leaves the tab `from` for the same line in the tab `to`, and opens the fold that hides it there.
    fn follow_link(&mut self, from: Tab, to: Tab) -> Tab {
        self.link_from(from);
        if let Tab::Listing(language) = to
            && let Some(listing) = self.listing_mut(language)
        {
            listing.open_fold();
        }
        to
    }

    /// Brings the cursors of the other tabs to the lines that belong to the one under the cursor of `tab`.
    pub(super) fn link_from(&mut self, tab: Tab) {
        if let Tab::Listing(language) = tab {
            self.set_bookmark(language);
        }
        let link = self.link_under_cursor(tab);
        if let Some(link) = &link {
            for language in LANGUAGES {
                if tab != Tab::Listing(language) {
                    self.bring_listing_to(language, link);
                }
            }
            if tab != Tab::Source {
                self.bring_source_to(link);
            }
        }
        self.link = link;
    }

    pub(super) fn link_under_cursor(&self, tab: Tab) -> Option<Link> {
        match tab {
            Tab::Listing(language) => {
                let listing = self.listing(language)?;
                Some(Link::of_listing(&listing.listings, listing.spot()?))
            }
            Tab::Source => Some(Link::of_source(self.source.place_of(self.source.cursor.row)?)),
            Tab::Summary | Tab::Registers => None,
        }
    }

    /// A cursor that is on one of the linked lines already stays there.
    fn bring_listing_to(&mut self, language: Language, link: &Link) {
        let Some(listing) = self.listing_mut(language) else { return };
        if listing.spot().is_some_and(|spot| link.marks(&listing.listings, spot)) {
            return;
        }
        if let Some(spot) = link.first(&listing.listings) {
            listing.point_at(spot);
            self.set_bookmark(language);
        }
    }

    /// Inlined code comes from a line in each of several files. The file in view stays if it is one of them.
    fn bring_source_to(&mut self, link: &Link) {
        let in_view = link.chain.iter().find(|place| Some(&place.file) == self.source.name.as_ref());
        if let Some(place) = in_view.or(link.own.as_ref()) {
            self.go_to_place(place);
        }
    }
}

fn scroll_sideways(scroll: &mut u16, direction: Direction) {
    *scroll = match direction {
        Direction::Forward => (*scroll + SCROLL_STEP).min(SCROLL_LIMIT),
        Direction::Backward => scroll.saturating_sub(SCROLL_STEP),
    };
}
