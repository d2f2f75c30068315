//! Which kernel of an earlier scan stands for which of this one.
//!
//! Kernels are paired within their files first, as in a diff. Those that are left may have moved to another file.

use std::collections::HashMap;
use std::path::Path;

use super::Row;
use crate::asm::{Kernel, names};
use crate::engine::pairing::{self, Group, Pairs};

/// For each row of `now`, the index of its earlier self. With `has_several_targets`, a kernel is paired for each target.
pub fn partners(now: &[Row], earlier: &[Row], has_several_targets: bool) -> Vec<Option<usize>> {
    let mut pairs = Pairs::new(now, earlier);
    let target = |row: &Row| has_several_targets.then_some(row.home.arch);
    for group in same_files(now, earlier) {
        // A template's instance may be in several modules of one library, each time with other code.
        for copies in pairs.unpaired_by(&group, |row| Some((row.figures.symbol.clone(), target(row)))) {
            if copies.iter().any(|side| side.len() > 1) {
                pairs.join_by(&copies, |row| Some(row.figures.code_hash));
            }
        }
        for group in pairs.unpaired_by(&group, |row| Some(target(row))) {
            join_namesakes(&mut pairs, &group);
        }
    }
    let all = pairs.all();
    pairs.join_by(&all, |row| Some((names::stable(&row.figures.name), row.figures.code_hash, target(row))));
    pairs.join_by(&all, |row| Some((names::stable(&row.figures.name), target(row))));
    pairs.into_partners()
}

/// Two files are the same if each has the longest end of its path in common with the other, or is its side's only one.
fn same_files(now: &[Row], earlier: &[Row]) -> Vec<Group> {
    let [own, others] = [now, earlier].map(|rows| {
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
        if let Some(other) = other
            && (are_only || nearest(other, own.keys().copied()) == Some(file))
        {
            groups.push([rows.clone(), others[other].clone()]);
        }
    }
    groups
}

fn join_namesakes(pairs: &mut Pairs<Row>, group: &Group) {
    let [own, others] = [0, 1].map(|side| {
        Vec::<Kernel>::from_iter(group[side].iter().map(|&index| pairs.items[side][index].figures.kernel()))
    });
    let found = pairing::partners(&Vec::from_iter(&own), &Vec::from_iter(&others));
    for (&index, partner) in group[0].iter().zip(found) {
        if let Some(partner) = partner {
            pairs.join(index, group[1][partner]);
        }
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
