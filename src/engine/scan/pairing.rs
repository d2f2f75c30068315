//! Which kernel of an earlier scan stands for which of this one.
//!
//! Kernels are paired within their files first, as in a diff. Those that are left may have moved to another file.

use std::collections::HashMap;
use std::hash::Hash;
use std::path::Path;

use super::Row;
use crate::asm::{Kernel, names};
use crate::engine::pairing;
use crate::support::arch::Arch;

/// The indices of some rows of this scan, and of some of the earlier one.
type Group = [Vec<usize>; 2];

struct Pairs<'a> {
    rows: [&'a [Row]; 2],
    partners: [Vec<Option<usize>>; 2],
    /// A kernel is there for several targets, and so must be paired for each.
    has_several_targets: bool,
}

/// For each row of `now`, the index of its earlier self.
pub fn partners(now: &[Row], earlier: &[Row], has_several_targets: bool) -> Vec<Option<usize>> {
    let partners = [vec![None; now.len()], vec![None; earlier.len()]];
    let mut pairs = Pairs { rows: [now, earlier], partners, has_several_targets };
    for group in pairs.same_files() {
        // A template's instance may be in several modules of one library, each time with other code.
        for copies in pairs.unpaired_by(&group, |row| row.figures.symbol.clone()) {
            if copies.iter().any(|side| side.len() > 1) {
                pairs.join_by(&copies, |row| row.figures.code_hash);
            }
        }
        for group in pairs.unpaired_by(&group, |_| ()) {
            pairs.join_namesakes(&group);
        }
    }
    let all = [Vec::from_iter(0..now.len()), Vec::from_iter(0..earlier.len())];
    pairs.join_by(&all, |row| (names::stable(&row.figures.name), row.figures.code_hash));
    pairs.join_by(&all, |row| names::stable(&row.figures.name));
    std::mem::take(&mut pairs.partners[0])
}

impl Pairs<'_> {
    /// Two files are the same if each has the longest end of its path in common with the other, or is its side's only one.
    fn same_files(&self) -> Vec<Group> {
        let [own, others] = self.rows.map(|rows| {
            let mut by_file = HashMap::<&Path, Vec<usize>>::new();
            for (index, row) in rows.iter().enumerate() {
                by_file.entry(&row.home.file).or_default().push(index);
            }
            by_file
        });
        let are_only = own.len() == 1 && others.len() == 1;
        let mut groups = vec![];
        for (file, rows) in &own {
            let other = if are_only { others.keys().next().copied() } else { nearest(file, others.keys().copied()) };
            if let Some(other) = other.filter(|other| are_only || nearest(other, own.keys().copied()) == Some(file)) {
                groups.push([rows.clone(), others[other].clone()]);
            }
        }
        groups
    }

    fn unpaired_by<K: Eq + Hash>(&self, group: &Group, key_of: impl Fn(&Row) -> K) -> Vec<Group> {
        let mut groups = HashMap::<(K, Option<Arch>), Group>::new();
        for (side, indices) in group.iter().enumerate() {
            for &index in indices.iter().filter(|&&index| self.partners[side][index].is_none()) {
                let row = &self.rows[side][index];
                groups.entry((key_of(row), self.has_several_targets.then_some(row.home.arch))).or_default()[side]
                    .push(index);
            }
        }
        groups.into_values().collect()
    }

    fn join_by<K: Eq + Hash>(&mut self, group: &Group, key_of: impl Fn(&Row) -> K) {
        for [own, others] in self.unpaired_by(group, key_of) {
            own.into_iter().zip(others).for_each(|(own, other)| self.join(own, other));
        }
    }

    fn join_namesakes(&mut self, group: &Group) {
        let [own, others] = [0, 1].map(|side| {
            Vec::<Kernel>::from_iter(group[side].iter().map(|&index| self.rows[side][index].figures.kernel()))
        });
        let found = pairing::partners(&Vec::from_iter(&own), &Vec::from_iter(&others));
        for (&index, partner) in group[0].iter().zip(found) {
            if let Some(partner) = partner {
                self.join(index, group[1][partner]);
            }
        }
    }

    fn join(&mut self, own: usize, other: usize) {
        self.partners[0][own] = Some(other);
        self.partners[1][other] = Some(own);
    }
}

/// The only one of `others` that ends as `file` does for the most steps.
fn nearest<'a>(file: &Path, others: impl Iterator<Item = &'a Path>) -> Option<&'a Path> {
    let shared = |other: &Path| other.iter().rev().zip(file.iter().rev()).take_while(|(a, b)| a == b).count();
    let scored: Vec<_> = others.map(|other| (shared(other), other)).filter(|(steps, _)| *steps > 0).collect();
    let most = scored.iter().map(|(steps, _)| *steps).max()?;
    let mut best = scored.into_iter().filter(|(steps, _)| *steps == most);
    match (best.next(), best.next()) {
        (Some((_, only)), None) => Some(only),
        _ => None,
    }
}
