//! Which two sides the code tabs are to show, and the comparisons that have been worked out.

use std::collections::VecDeque;
use std::sync::Arc;

use super::{Built, State};
use crate::asm::Kernel;
use crate::engine::Compiled;
use crate::engine::diff::{self, Side};
use crate::options::Settings;
use crate::project::Variant;
use crate::tui::panes::code::CodeComparison;

/// So many are kept, so that going back to one is instant.
const KEPT: usize = 8;

/// Two comparisons with equal ids show the same.
#[derive(Clone, Debug, PartialEq)]
pub struct ComparisonId {
    epoch: u64,
    sides: Vec<SideId>,
}

#[derive(Clone, Debug, PartialEq)]
struct SideId {
    serial: u64,
    symbol: String,
    label: String,
}

#[derive(Clone)]
pub struct Known {
    pub id: ComparisonId,
    pub comparison: Arc<CodeComparison>,
}

#[derive(Default)]
pub struct Comparisons {
    /// The newest comes first.
    recent: VecDeque<Known>,
    /// The code tabs have this one.
    pub shown: Option<Known>,
    pub previous_save: PreviousSave,
}

/// Whether side A is the previous save of B, and not a variant.
#[derive(Default, PartialEq)]
pub enum PreviousSave {
    #[default]
    Hidden,
    /// A save has changed the code of the build with this key. That is shown while no two variants are compared.
    Unasked(Settings),
    Asked,
}

impl Comparisons {
    pub fn insert(&mut self, id: ComparisonId, comparison: Arc<CodeComparison>) {
        if !self.is_complete(&id) {
            self.recent.retain(|known| known.id != id);
            self.recent.push_front(Known { id, comparison });
            self.recent.truncate(KEPT);
        }
    }

    pub fn forget_recent(&mut self) {
        self.recent.clear();
    }

    fn get(&self, id: &ComparisonId) -> Option<&Known> {
        self.recent.iter().chain(&self.shown).find(|known| known.id == *id)
    }

    pub fn is_complete(&self, id: &ComparisonId) -> bool {
        self.get(id).is_some_and(|known| !known.comparison.awaits_sass())
    }
}

/// One side, as the variants and their builds have it now.
struct SelectedSide<'a> {
    row: usize,
    built: &'a Built,
    kernel: &'a Kernel,
    label: String,
}

impl State {
    pub fn is_against_previous_save(&self) -> bool {
        match &self.comparisons.previous_save {
            PreviousSave::Hidden => false,
            PreviousSave::Unasked(key) => {
                let is_alone = self.variants.a == self.variants.b && *key == self.build_key(self.variants.b);
                is_alone && self.builds.previous(key).is_some()
            }
            PreviousSave::Asked => true,
        }
    }

    /// Gives the comparison of the sides that are selected. There is none while a side compiles, or if B has no code.
    pub fn selected_comparison(&self) -> Option<ComparisonId> {
        let id = |SelectedSide { built, kernel, label, .. }| SideId {
            serial: built.serial,
            symbol: kernel.symbol.clone(),
            label,
        };
        Some(ComparisonId { epoch: self.builds.epoch, sides: self.selected_sides()?.into_iter().map(id).collect() })
    }

    /// The one on the screen stays there until another can take its place, and so it is still worth finishing.
    pub(super) fn wanted_comparison(&self) -> Option<ComparisonId> {
        let shown = self.comparisons.shown.as_ref();
        self.selected_comparison().or_else(|| shown.map(|shown| shown.id.clone()))
    }

    /// Gives the sides of [`Self::wanted_comparison`], A first.
    pub(super) fn wanted_sides(&self) -> Vec<Side> {
        let Some(selected) = self.selected_sides() else {
            return self.comparisons.shown.as_ref().map_or(vec![], |shown| shown.comparison.sides.clone());
        };
        let mut sides = Vec::new();
        for SelectedSide { row, built, kernel, label } in selected {
            let compiled = self.as_shown(row, built).unwrap_or_else(|| built.compiled.clone());
            sides.push(Side::new(&self.workspace, &compiled, kernel, label));
        }
        sides
    }

    /// Gives the sides of [`Self::selected_comparison`], A first, as variants that can be launched.
    pub fn sides_to_launch(&self) -> Option<Vec<(Variant, Compiled)>> {
        let selected = self.selected_sides()?;
        if selected.iter().any(|side| side.built.compiled.is_preview()) {
            return None;
        }
        let mut sides = Vec::new();
        for (position, SelectedSide { row, built, .. }) in selected.iter().enumerate() {
            let mut variant = self.variants.rows[*row].variant.clone();
            if position + 1 < selected.len() && self.is_against_previous_save() {
                variant.name = "the previous save".into();
            }
            sides.push((variant, self.as_shown(*row, built)?));
        }
        Some(sides)
    }

    /// Hands the code tabs the wanted comparison, if it has been worked out and they do not have it.
    pub(super) fn show_comparison(&mut self) {
        let Some(id) = self.wanted_comparison() else { return };
        let Some(known) = self.comparisons.get(&id).cloned() else { return };
        if self.comparisons.shown.as_ref().is_none_or(|shown| !Arc::ptr_eq(&shown.comparison, &known.comparison)) {
            self.code.show(known.comparison.clone());
            self.comparisons.shown = Some(known);
        }
    }

    fn selected_sides(&self) -> Option<Vec<SelectedSide<'_>>> {
        let (row_a, row_b) = (self.variants.a, self.variants.b);
        let (status_a, status_b) = (self.status(row_a), self.status(row_b));
        let is_against_previous_save = self.is_against_previous_save();
        if !status_b.has_result() || (!is_against_previous_save && !status_a.has_result()) {
            return None;
        }
        let mut b = self.side(row_b, status_b.last_built?)?;
        let mut a = if is_against_previous_save {
            let Some(previous) = self.builds.previous(&self.build_key(row_b)) else { return Some(vec![b]) };
            SelectedSide { label: format!("previous save of {}", b.label), ..self.side(row_b, previous)? }
        } else {
            let Some(built) = status_a.last_built else { return Some(vec![b]) };
            if row_a == row_b {
                return Some(vec![b]);
            }
            self.side(row_a, built)?
        };
        self.name_code_beside(&mut a, &b);
        self.name_code_beside(&mut b, &a);
        Some(vec![a, b])
    }

    fn side<'a>(&self, row: usize, built: &'a Built) -> Option<SelectedSide<'a>> {
        Some(SelectedSide { row, built, kernel: self.kernel_of(built)?, label: self.variants.label(row) })
    }

    /// Where the sides are of two files or two kernels, each label says which, also if its variant does not set that.
    fn name_code_beside(&self, side: &mut SelectedSide, other: &SelectedSide) {
        let differences = self.variants.settings(side.row).differing_from(&self.variants.base);
        let keys = diff::distinguishing_keys(
            (&side.built.compiled, Some(side.kernel)),
            (&other.built.compiled, Some(other.kernel)),
        );
        let unsaid = keys.filtered(|key, _| differences.get(key).is_none());
        if !unsaid.is_empty() {
            let is_bare_name = self.variants.differences(side.row).is_empty();
            side.label += &format!("{} {unsaid}", if is_bare_name { ":" } else { "" });
        }
    }
}
