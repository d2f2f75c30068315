//! Giving each kernel its verdict. Equal hashes and unequal sizes decide most, so few kernels are disassembled.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Change, Failure, Fate, Home, Origin, Row, Scan, pairing};
use crate::analysis::diff::{A, B};
use crate::asm::Kernel;
use crate::asm::listing::Language;
use crate::engine::diff::{KernelDiff, KernelPair, Side, VariantDiff, VariantSide};
use crate::engine::{Compiled, Figures, Workspace};
use crate::support::diagnostic::{Diagnostic, Error, Result};
use crate::support::pool;
use crate::support::process::Cancel;
use crate::support::progress::{Phase, Progress};

impl Scan {
    /// Pairs its kernels with those of `earlier`, the worst first. Until [`Self::settle`], all that differ are `changed`.
    pub(super) fn held_against(mut self, earlier: Self, has_several_targets: bool) -> Self {
        let partners = pairing::partners(&self.rows, &earlier.rows, has_several_targets);
        let mut unpaired: Vec<_> = earlier.rows.into_iter().map(Some).collect();
        for (row, partner) in self.rows.iter_mut().zip(partners) {
            let before = partner.and_then(|index| unpaired[index].take());
            let fate = match &before {
                Some(before) if before.figures.code_hash == row.figures.code_hash => Fate::Identical,
                Some(_) => Fate::Changed,
                None if may_be_in(&earlier.failures, row) => Fate::Unknown,
                None => Fate::Added,
            };
            row.change = Some(Change { fate, before, diff: None }.into());
        }
        for row in unpaired.into_iter().flatten() {
            let fate = if may_be_in(&self.failures, &row) { Fate::Unknown } else { Fate::Removed };
            self.rows.push(Row { change: Some(Change { fate, before: None, diff: None }.into()), ..row });
        }
        let failures = earlier.failures.into_iter().map(|failure| Failure { is_earlier: true, ..failure }).collect();
        self.add(Self { failures, diagnostics: earlier.diagnostics, ..Self::default() });
        self.diagnostics.extend(self.other_target());
        self.against = Some(earlier.label);
        self.sort_worst_first();
        self
    }

    fn other_target(&self) -> Option<Diagnostic> {
        let mut targets =
            self.rows.iter().filter_map(|row| Some((row.change.as_ref()?.before.as_ref()?.home.arch, row.home.arch)));
        let (before, now) = targets.find(|(before, now)| before != now)?;
        let message = format!("code for {before} is compared with code for {now}; --arch gives both sides one target");
        Some(Diagnostic::warning(message).with_code("other-target"))
    }

    /// Of two kernels with one verdict, the worse is the one whose figures grew more, of which spills count first.
    fn sort_worst_first(&mut self) {
        self.rows.sort_by_cached_key(|row| {
            let growth = |figure: fn(&Figures) -> Option<u32>| {
                let before = row.before().map_or(Some(0), figure);
                figure(&row.figures).zip(before).map_or(0, |(now, before)| i64::from(now) - i64::from(before))
            };
            let figures: [fn(&Figures) -> Option<u32>; 5] = [
                Figures::spill_bytes,
                |figures| figures.stack_bytes,
                |figures| Some(figures.registers),
                |figures| Some(figures.shared_bytes),
                |figures| Some(figures.instructions),
            ];
            (row.fate(), Reverse(figures.map(growth)))
        });
    }

    /// Tells the renamed and the reordered kernels from the changed ones. Only those with as many instructions can be.
    pub(super) fn settle(&mut self, progress: &(dyn Fn(Progress) + Sync), cancel: &Cancel) -> Result<()> {
        let may_be_harmless =
            |row: &Row| row.before().is_some_and(|before| before.instructions == row.figures.instructions);
        let indices = self.lacking_diffs(usize::MAX, may_be_harmless);
        if !indices.is_empty() {
            self.add_diffs(&indices, progress, cancel)?;
            self.sort_worst_first();
        }
        Ok(())
    }

    /// Gives a diff to each of the first `count` kernels that differ.
    pub fn explain(&mut self, count: usize, progress: &(dyn Fn(Progress) + Sync), cancel: &Cancel) -> Result<()> {
        self.add_diffs(&self.lacking_diffs(count, |_| true), progress, cancel)
    }

    fn lacking_diffs(&self, count: usize, is_wanted: impl Fn(&Row) -> bool) -> Vec<usize> {
        let differing = (0..self.rows.len()).filter(|&index| self.rows[index].homes_that_differ().is_some());
        differing
            .take(count)
            .filter(|&index| self.rows[index].diff().is_none() && is_wanted(&self.rows[index]))
            .collect()
    }

    fn add_diffs(&mut self, indices: &[usize], progress: &(dyn Fn(Progress) + Sync), cancel: &Cancel) -> Result<()> {
        let mut by_homes = HashMap::<_, Vec<usize>>::new();
        for &index in indices {
            by_homes
                .entry(self.rows[index].homes_that_differ().map(|homes| homes.map(Arc::as_ptr)))
                .or_default()
                .push(index);
        }
        let groups: Vec<_> = by_homes.into_values().collect();
        let done = AtomicUsize::new(0);
        let found = pool::map(&groups, |group| {
            progress(Progress::of(Phase::Comparing, done.fetch_add(1, Ordering::Relaxed), groups.len()));
            diffs(
                &Vec::from_iter(group.iter().map(|&index| &self.rows[index])),
                self.against.as_deref().unwrap_or_default(),
                cancel,
            )
        });
        cancel.check()?;
        for (group, diffs) in groups.iter().zip(found) {
            match diffs {
                Ok(diffs) => {
                    for (&index, diff) in group.iter().zip(diffs) {
                        self.rows[index].take_diff(diff);
                    }
                }
                Err(error) => {
                    let message =
                        format!("its kernels differ, and count as changed without a closer look: {}", error.message());
                    let warning = Diagnostic::warning(message).at(&self.rows[group[0]].home.file, None);
                    self.add(Self { diagnostics: vec![warning], ..Self::default() });
                }
            }
        }
        Ok(())
    }

    /// The diff of two variants as a scan, for the reports that take one.
    pub fn of_variants(variants: &[VariantSide; 2], compared: VariantDiff) -> Self {
        let homes = variants.each_ref().map(|VariantSide { workspace, compiled, .. }| {
            let (file, budget) = (compiled.spec.input.named().into(), workspace.project.budget);
            Arc::new(Home {
                file,
                module: String::new(),
                arch: compiled.build.arch,
                origin: Origin::of(compiled),
                budget,
                unit: None,
            })
        });
        let row = |side: usize, kernel: &Kernel| {
            let figures = variants[side].workspace.figures(&variants[side].compiled, kernel);
            Row { home: homes[side].clone(), figures, change: None }
        };
        let mut scan =
            Self { label: variants[B].label.clone(), against: Some(variants[A].label.clone()), ..Self::default() };
        scan.only_path = Some(homes[B].file.clone());
        for pair in compared.pairs {
            let (now, change) = match pair {
                KernelPair::Both(found) => {
                    let [before, now] = [A, B].map(|side| row(side, &found.sides[side].kernel));
                    (now, Change { fate: found.diff.verdict.into(), before: Some(before), diff: Some(found.into()) })
                }
                KernelPair::Only { side, kernel } => {
                    (row(side, &kernel), Change { fate: [Fate::Removed, Fate::Added][side], before: None, diff: None })
                }
            };
            scan.rows.push(Row { change: Some(change.into()), ..now });
        }
        scan.sort_worst_first();
        scan
    }
}

impl Row {
    /// Where it was and where it is, if its code differs and both can be opened.
    fn homes_that_differ(&self) -> Option<[&Arc<Home>; 2]> {
        let before = self.change.as_ref()?.before.as_ref()?;
        let homes = [&before.home, &self.home];
        (before.figures.code_hash != self.figures.code_hash && homes.iter().all(|home| home.unit.is_some()))
            .then_some(homes)
    }

    fn take_diff(&mut self, found: KernelDiff) {
        if let Some(change) = &mut self.change {
            change.fate = found.diff.verdict.into();
            change.diff = Some(found.into());
        }
    }
}

/// Whether the kernel of `row` may be missing on the other side only because its file has failed there.
fn may_be_in(failures: &[Failure], row: &Row) -> bool {
    let is_binary = matches!(row.home.origin, Origin::Binary | Origin::Assembled);
    failures.iter().any(|failure| is_binary || Path::file_name(&failure.file) == row.home.file.file_name())
}

/// The diffs of `rows`, which all lie in one home and lay in one.
fn diffs(rows: &[&Row], against: &str, cancel: &Cancel) -> Result<Vec<KernelDiff>> {
    let Some([before, now]) = rows.first().and_then(|row| row.homes_that_differ()) else { return Ok(vec![]) };
    let (Some(earlier), Some(later)) = pool::join(|| before.reopen(cancel), || now.reopen(cancel)) else {
        return Ok(vec![]);
    };
    let (earlier, later) = (earlier?, later?);
    let label_before =
        if before.place() == now.place() { format!("{} at {against}", before.place()) } else { before.place() };
    let mut pairs = vec![];
    for row in rows {
        let was = row.before().unwrap_or(&row.figures);
        pairs.push([side(&earlier, was, label_before.clone())?, side(&later, &row.figures, now.place())?]);
    }
    later.0.diff_all(pairs, Language::Sass, cancel)
}

fn side((workspace, compiled): &(Workspace, Compiled), figures: &Figures, label: String) -> Result<Side> {
    let mut modules = [&compiled.build.module, compiled.build.object_module()].into_iter();
    let has_it = modules.any(|module| module.kernels.iter().any(|kernel| kernel.code_hash == figures.code_hash));
    match compiled.build.module.kernels.iter().find(|kernel| kernel.symbol == figures.symbol) {
        Some(kernel) if has_it => Ok(Side::new(workspace, compiled, kernel, label)),
        _ => Err(Error::failed("it has changed during the scan")),
    }
}
