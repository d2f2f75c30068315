//! What keys and clicks do in the code tabs.

use ratatui::layout::{Position, Rect};

use super::comparison::Listings;
use super::cursor::round_from;
use super::link::Link;
use super::pane::Spot;
use super::{Action, Bookmark, LANGUAGES, Marked, Tab, Viewer, view};
use crate::analysis::diff::{A, B, Change};
use crate::asm::listing::{Language, Line};

impl Viewer {
    /// Gives the tab to switch to, if the action leads to another.
    pub fn act(&mut self, tab: Tab, action: Action, area: Rect) -> Option<Tab> {
        let comparison = self.comparison.clone();
        let listings = |language| comparison.as_ref()?.listings(language);
        match (tab.language(), tab, action) {
            (Some(language), ..) => return self.act_in_listing(tab, language, listings(language)?, action, area),
            (_, Tab::Source, _) => return self.act_in_source(action, area),
            (_, Tab::Summary, Action::Follow | Action::NextChange) => {
                let sass = listings(Language::Sass)?;
                let busiest = sass.diff.as_ref().and_then(|diff| diff.tally.sites.first());
                busiest
                    .into_iter()
                    .for_each(|site| self.panes[Language::Sass as usize].reveal(site.start, sass, self.arrangement));
            }
            (_, Tab::Registers, Action::Follow) => {
                let (sass, side) = (listings(Language::Sass)?, comparison.as_ref()?.newest());
                self.panes[Language::Sass as usize].reveal((side, sass.sides[side].peak?), sass, self.arrangement);
            }
            (_, Tab::Summary, _) => {
                let (page, last) =
                    (usize::from(area.height), view::summary_height(self, area).saturating_sub(area.height.into()));
                let top = self.summary_top.min(last);
                self.summary_top = last.min(match action {
                    Action::Down => top + 1,
                    Action::Up => top.saturating_sub(1),
                    Action::PageDown => top + page,
                    Action::PageUp => top.saturating_sub(page),
                    Action::First => 0,
                    Action::Last => last,
                    _ => top,
                });
                return None;
            }
            _ => return None,
        }
        self.select(Tab::Sass);
        Some(Tab::Sass)
    }

    /// Goes to the next line that holds `text`, in any case. Says whether there is one.
    pub fn search(&mut self, tab: Tab, text: &str) -> bool {
        (self.search, self.marked) = (text.to_ascii_lowercase(), None);
        let found = self.find(tab, true);
        self.select(tab);
        found || text.is_empty()
    }

    pub fn click(&mut self, tab: Tab, area: Rect, column: u16, row: u16) {
        let body = view::body(self, tab, area);
        if !body.contains(Position::new(column, row)) {
            return;
        }
        let (height, offset) = (usize::from(body.height), usize::from(row - body.y));
        if let Some((language, comparison)) = tab.language().zip(self.comparison.clone()) {
            let (pane, Some(listings)) = (&mut self.panes[language as usize], comparison.listings(language)) else {
                return;
            };
            let rows = pane.items.len();
            pane.cursor.step(pane.cursor.first(rows, height) + offset, rows, height);
            pane.prefer_side(usize::from(column > body.x + body.width / 2));
            if pane.spot().is_none() {
                pane.toggle_fold(listings, self.arrangement);
            }
        } else if tab == Tab::Source {
            let rows = self.source_rows();
            self.source.step(self.source.first(rows, height) + offset, rows, height);
        }
        self.select(tab);
    }

    fn act_in_listing(
        &mut self,
        tab: Tab,
        language: Language,
        listings: &Listings,
        action: Action,
        area: Rect,
    ) -> Option<Tab> {
        let (height, arrangement) = (view::body(self, tab, area).height.into(), self.arrangement);
        let pane = &mut self.panes[language as usize];
        let spot = pane.spot();
        let target = spot.and_then(|(side, at)| Some((side, listings.sides[side].code.lines()[at].targets().last()?)));
        match action {
            _ if pane.cursor.act(action, pane.items.len(), height) => {}
            Action::NextChange | Action::PreviousChange => pane.go_to_stop(action == Action::NextChange),
            Action::Follow if spot.is_some() => pane.jump(target?, listings, arrangement),
            Action::Fold | Action::Follow => pane.toggle_fold(listings, arrangement),
            Action::FoldAll => pane.toggle_all_folds(listings, arrangement),
            Action::Back => pane.go_back(listings, arrangement),
            Action::OtherSide => {
                let (side, at) = spot.filter(|_| listings.diff.is_some())?;
                match listings.partner(side, at) {
                    Some(other) => pane.reveal((1 - side, other), listings, arrangement),
                    None => pane.prefer_side(1 - side),
                }
            }
            Action::NextMatch | Action::PreviousMatch => _ = self.find(tab, action == Action::NextMatch),
            Action::MarkRegister => self.mark(language, listings, spot?),
            Action::ControlBits => self.control_bits = !self.control_bits,
            Action::Columns | Action::Sides => self.rearrange(action),
            Action::Linked => {
                self.select(tab);
                return Some(if tab == Tab::Ptx { self.reveal_link(Tab::Sass) } else { Tab::Source });
            }
            _ => return None,
        }
        self.select(tab);
        None
    }

    fn act_in_source(&mut self, action: Action, area: Rect) -> Option<Tab> {
        let (rows, height) = (self.source_rows(), view::body(self, Tab::Source, area).height.into());
        match action {
            _ if self.source.act(action, rows, height) => {}
            Action::NextChange | Action::PreviousChange => {
                let least =
                    if self.listings(Language::Sass)?.diff.is_some() { Change::Rewritten } else { Change::Same };
                let changed = |row: &usize| {
                    [A, B]
                        .iter()
                        .any(|&s| self.share(Language::Sass, s, *row).is_some_and(|share| share.change >= least))
                };
                let row = round_from(self.source.at, rows, action == Action::NextChange).find(changed)?;
                self.source.jump(row);
            }
            Action::NextMatch | Action::PreviousMatch => _ = self.find(Tab::Source, action == Action::NextMatch),
            Action::NextFile => {
                let comparison = self.comparison.clone()?;
                let shown = comparison
                    .files
                    .iter()
                    .position(|(_, file)| self.file.as_ref().is_some_and(|own| own.path == file.path));
                let mut others =
                    round_from(shown.unwrap_or(0), comparison.files.len(), true).map(|at| &comparison.files[at].1);
                self.open(others.find(|file| file.fault.is_none())?.clone());
                let has_code = |row: &usize| self.share(Language::Sass, comparison.newest(), *row).is_some();
                self.source.jump((0..self.source_rows()).find(has_code).unwrap_or(0));
            }
            Action::Follow | Action::Linked => {
                self.select(Tab::Source);
                let to_ptx = action == Action::Linked && self.listings(Language::Ptx).is_some();
                return Some(self.reveal_link(if to_ptx { Tab::Ptx } else { Tab::Sass }));
            }
            _ => return None,
        }
        self.select(Tab::Source);
        None
    }

    fn source_rows(&self) -> usize {
        self.file.as_ref().map_or(0, |file| file.lines.len())
    }

    fn rearrange(&mut self, action: Action) {
        let arrangement = &mut self.arrangement;
        match (action, arrangement.only) {
            (Action::Sides, None) => arrangement.only = Some(B),
            (Action::Sides, Some(B)) => arrangement.only = Some(A),
            (_, Some(_)) => arrangement.only = None,
            (_, None) => arrangement.unified = !arrangement.unified,
        }
        for (pane, language) in self.panes.iter_mut().zip(LANGUAGES) {
            let listings = self.comparison.as_ref().and_then(|comparison| comparison.listings(language));
            listings.into_iter().for_each(|listings| pane.lay_out(listings, self.arrangement));
        }
    }

    /// Marks the line's first register, then on each call its next, then none.
    fn mark(&mut self, language: Language, listings: &Listings, (side, at): Spot) {
        let here = self.marked.filter(|old| (old.language, old.side, old.picked.0) == (language, side, at));
        let turn = here.map_or(0, |old| old.picked.1 + 1);
        let mut registers = Vec::new();
        for (_, access) in listings.sides[side].code.lines()[at].accesses() {
            registers.extend(Some(access.first).filter(|register| !registers.contains(register)));
        }
        self.marked = registers.get(turn).map(|&register| Marked { language, side, register, picked: (at, turn) });
    }

    fn find(&mut self, tab: Tab, forward: bool) -> bool {
        let holds = |text: &str| !self.search.is_empty() && text.to_ascii_lowercase().contains(&self.search);
        let Some((language, comparison)) = tab.language().zip(self.comparison.clone()) else {
            let lines = self.file.as_ref().filter(|_| tab == Tab::Source).map_or(&[][..], |file| &file.lines);
            let found = round_from(self.source.at, lines.len(), forward).find(|&row| holds(&lines[row]));
            return found.map(|row| self.source.jump(row)).is_some();
        };
        let Some(listings) = comparison.listings(language) else { return false };
        let pane = self.pane(language);
        let matches = |side: usize, line: &Line| match self.marked.filter(|marked| marked.language == language) {
            Some(marked) => {
                marked.side == side && line.accesses().any(|(_, used)| used.registers().any(|r| r == marked.register))
            }
            None => holds(&line.text),
        };
        // Each side's nearest match, by how far on its row is. Lines within one fold count in their own order.
        let (from, rows) = (pane.intended(), pane.items.len());
        let shown = (0..listings.sides.len())
            .rev()
            .filter(|&side| self.arrangement.alone(listings).is_none_or(|only| only == side));
        let candidates = shown.flat_map(|side| {
            let lines = listings.sides[side].code.lines().iter().enumerate();
            lines.filter(move |(_, line)| matches(side, line)).map(move |(at, _)| (side, at))
        });
        let nearest = candidates.min_by_key(|&(side, at)| {
            let (item, here) = (pane.item_of[side][at], pane.cursor.at);
            let beside = usize::from(pane.spot().is_some());
            let distance = if forward { item + rows - here - beside } else { here + rows - item - beside };
            (distance % rows, from.is_some_and(|(own, _)| own != side), if forward { at } else { usize::MAX - at })
        });
        nearest.map(|spot| self.panes[language as usize].reveal(spot, listings, self.arrangement)).is_some()
    }

    /// Links the line under the cursor of `tab`, and brings the other tabs' cursors to its lines.
    fn select(&mut self, tab: Tab) {
        let Some(comparison) = self.comparison.clone() else { return };
        let link = match tab.language() {
            Some(language) => {
                let spot = comparison.listings(language).zip(self.pane(language).spot());
                spot.map(|(listings, spot)| Link::of_listing(tab, listings, spot))
            }
            None => self.place_at(self.source.at).filter(|_| tab == Tab::Source).map(Link::of_source),
        };
        for (index, language) in LANGUAGES.into_iter().enumerate() {
            let (pane, Some(listings)) = (&mut self.panes[index], comparison.listings(language)) else { continue };
            let elsewhere = |link: &&Link| !pane.spot().is_some_and(|spot| link.marks(listings, spot));
            let linked = link.as_ref().filter(|_| tab.language() != Some(language)).filter(elsewhere);
            linked.and_then(|link| link.first(listings)).into_iter().for_each(|spot| pane.point_at(spot));
            let Some((side, at)) = pane.spot().filter(|_| tab.language() == Some(language)) else { continue };
            let both = [(side, at)].into_iter().chain(listings.partner(side, at).map(|other| (1 - side, other)));
            let identify = |(side, at): Spot| {
                (comparison.sides[side].kernel.code_hash.to_string(), listings.sides[side].code.lines().len(), at)
            };
            let link = Link::of_listing(tab, listings, (side, at)).by_source_alone();
            self.bookmarks[index] = Some(Bookmark { lines: both.map(identify).collect(), link });
        }
        if let Some(link) = link.as_ref().filter(|_| tab != Tab::Source) {
            let in_view = link.chain.iter().find(|place| Some(&place.file) == self.file_name.as_ref());
            in_view.or(link.own.as_ref()).into_iter().for_each(|place| self.go_to_place(place));
        }
        self.link = link;
    }

    /// Opens the fold that hides the linked line of `tab`.
    fn reveal_link(&mut self, tab: Tab) -> Tab {
        if let Some((language, comparison)) = tab.language().zip(self.comparison.as_ref())
            && let Some(listings) = comparison.listings(language)
            && self.pane(language).spot().is_none()
        {
            self.panes[language as usize].toggle_fold(listings, self.arrangement);
        }
        tab
    }
}
