//! A profile as the code tabs show it, and where its keys lead.

use std::path::PathBuf;
use std::sync::Arc;

use super::listing::Spot;
use super::{CodePane, Tab};
use crate::analysis::profile::breakdown::{self, By, PartTime};
use crate::asm::listing::Language;
use crate::engine::profile::{Advice, Profiles, VariantProfile};
use crate::options::Assignment;
use crate::report::diff::summary::Section;
use crate::report::profile as report;
use crate::tui::widgets::list::{Direction, round_from};

/// The keys go round among so many of the hottest instructions or lines.
const HOTTEST: usize = 20;

pub struct ShownProfile {
    /// It has one variant for each side.
    pub profiles: Profiles,
    /// These open the summary.
    pub(super) summary: Vec<Section>,
    /// These are the source lines by the difference in their time, or with one side by their time. There are none if the
    /// sides cannot be compared.
    pub(super) line_times: Option<Arc<[PartTime]>>,
}

/// The figures that stand beside the heat of each instruction and source line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Counts {
    #[default]
    None,
    Stalls,
    Executed,
    Memory,
}

impl Counts {
    pub fn next(self) -> Self {
        match self {
            Self::None => Self::Stalls,
            Self::Stalls => Self::Executed,
            Self::Executed => Self::Memory,
            Self::Memory => Self::None,
        }
    }
}

impl ShownProfile {
    /// `offer` says how to try a lever of B, and is told whether that is the first.
    pub fn new(profiles: Profiles, offer: &dyn Fn(&Assignment, bool) -> String) -> Self {
        let line_times = match (&profiles.variants[..], profiles.comparable(1)) {
            ([Some(only)], _) => Some(breakdown::times(&[only.timed()], By::Line).into()),
            (_, Some([a, b])) => Some(breakdown::times(&[a.timed(), b.timed()], By::Line).into()),
            _ => None,
        };
        Self { summary: report::of_sides(&profiles, offer), line_times, profiles }
    }

    pub fn side(&self, side: usize) -> Option<&VariantProfile> {
        self.profiles.variants.get(side)?.as_deref()
    }

    pub fn is_newest(&self, variant: &VariantProfile) -> bool {
        self.side(self.profiles.variants.len() - 1).is_some_and(|newest| std::ptr::eq(newest, variant))
    }

    /// B's findings come first, and then A's.
    fn findings(&self) -> Vec<(usize, &Advice)> {
        let mut findings = Vec::new();
        for side in (0..self.profiles.variants.len()).rev() {
            let advice = self.side(side).and_then(|variant| variant.advice.as_ref());
            findings.extend(advice.into_iter().flatten().map(|advice| (side, advice)));
        }
        findings
    }

    pub fn finding(&self, index: usize) -> Option<(&VariantProfile, &Advice)> {
        let (side, advice) = *self.findings().get(index)?;
        Some((self.side(side)?, advice))
    }
}

impl CodePane {
    pub fn profile(&self) -> Option<&Arc<ShownProfile>> {
        self.profile.as_ref()
    }

    /// `profile` must be of the code that is shown.
    pub fn show_profile(&mut self, profile: Option<Arc<ShownProfile>>) {
        self.profile = profile;
        self.order_sass();
    }

    pub fn scroll_summary_to_top(&mut self) {
        self.summary_top = 0;
    }

    /// Lays the SASS out by time if that is wanted and there are times.
    pub(super) fn order_sass(&mut self) {
        let times = match &self.profile {
            Some(profile) if self.orders_by_time => profile.line_times.clone(),
            _ => None,
        };
        if let Some(sass) = self.listing_mut(Language::Sass) {
            sass.order_by(times);
        }
    }

    /// The profile of one side of a listing. PTX has none.
    pub(super) fn side_profile(&self, language: Language, side: usize) -> Option<&VariantProfile> {
        if language == Language::Sass { self.profile.as_ref()?.side(side) } else { None }
    }

    /// Puts the SASS's cursor on the finding after the one that it is on, and gives that one's index.
    pub fn go_to_next_finding(&mut self) -> Option<usize> {
        let profile = self.profile.clone()?;
        let spot_of = |(side, advice): (usize, &Advice)| Spot { side, line: advice.finding.instruction };
        let spots: Vec<_> = profile.findings().into_iter().map(spot_of).collect();
        let here = self.listing(Language::Sass)?.spot();
        let last = self.last_finding.filter(|&last| spots.get(last).is_some_and(|&spot| Some(spot) == here));
        let next = last.map_or(0, |last| (last + 1) % spots.len());
        self.open_sass_at(Some(*spots.get(next)?));
        self.last_finding = Some(next);
        Some(next)
    }

    /// The lever of B's finding on the source line under the cursor of `tab`, or else the first.
    pub fn lever(&self, tab: Tab) -> Option<Assignment> {
        let newest = self.profile.as_ref()?.side(self.comparison.as_ref()?.newest())?;
        let with_levers: Vec<_> = newest.advice.iter().flatten().filter(|advice| advice.lever.is_some()).collect();
        let here = self.link_under_cursor(tab).and_then(|link| link.own);
        let on_line = with_levers.iter().find(|advice| here.is_some() && advice.finding.place == here);
        on_line.or(with_levers.first())?.lever.clone()
    }

    /// The files and lines that the cursor of `tab` stands for. Inlined code has several, the innermost first.
    pub fn places_under_cursor(&self, tab: Tab) -> Vec<(PathBuf, u32)> {
        if tab == Tab::Source {
            let place = self.source.readable().map(|file| (file.path.clone(), self.source.cursor.row as u32 + 1));
            return place.into_iter().collect();
        }
        let (Some(comparison), Some(link)) = (&self.comparison, self.link_under_cursor(tab)) else { return vec![] };
        link.chain.iter().filter_map(|place| Some((comparison.file(place)?.path.clone(), place.line))).collect()
    }

    /// Goes to the next hottest instruction of the side that the cursor is on, or from any other to the hottest.
    pub(super) fn go_to_hot_instruction(&mut self, direction: Direction) -> Tab {
        let (Some(profile), Some(sass)) = (&self.profile, self.listing(Language::Sass)) else { return Tab::SASS };
        let Some(variant) = profile.side(sass.side()) else { return Tab::SASS };
        let samples = variant.profile.lines.iter().map(|line| line.samples() as f64);
        let line = next_hottest(samples, sass.spot().map(|spot| spot.line), direction);
        self.open_sass_at(line.map(|line| Spot { side: sass.side(), line }))
    }

    /// A line counts here without the lines of its file that are inlined at it.
    pub(super) fn go_to_hot_source_line(&mut self, direction: Direction) {
        let Some(variant) = self.source_side().and_then(|side| self.side_profile(Language::Sass, side)) else { return };
        let mut samples = vec![0.0; self.source.lines().len()];
        for (line, own) in variant.code.lines().iter().zip(&variant.profile.lines) {
            let mut chain = variant.code.listing.places.chain(line.place);
            if let Some(place) = chain.find(|place| Some(&place.file) == self.source.name.as_ref())
                && let Some(sum) = samples.get_mut((place.line as usize).wrapping_sub(1))
            {
                *sum += own.caused_samples();
            }
        }
        if let Some(row) = next_hottest(samples.into_iter(), Some(self.source.cursor.row), direction) {
            self.source.cursor.jump(row);
        }
    }
}

/// The index after `here` in the order of heat, or the hottest if `here` is not among the hottest.
fn next_hottest(samples: impl Iterator<Item = f64>, here: Option<usize>, direction: Direction) -> Option<usize> {
    let mut ranked: Vec<_> = samples.enumerate().filter(|&(_, samples)| samples > 0.0).collect();
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    ranked.truncate(HOTTEST);
    let rank = match ranked.iter().position(|&(index, _)| Some(index) == here) {
        Some(rank) => round_from(rank, ranked.len(), direction).next()?,
        None => 0,
    };
    ranked.get(rank).map(|&(index, _)| index)
}
