//! Two whole variants, compared kernel by kernel.

use std::collections::BTreeMap;

use super::{KernelDiff, SIDE_NAMES, Side};
use crate::analysis::diff::{A, B, Verdict};
use crate::asm::Kernel;
use crate::asm::listing::Language;
use crate::engine::{Compiled, Workspace, pairing};
use crate::support::diagnostic::{Diagnostic, Error, Result};
use crate::support::process::Cancel;

/// One of two variants whose kernels are all to be compared.
pub struct VariantSide {
    pub workspace: Workspace,
    pub compiled: Compiled,
    pub variant: String,
    pub label: String,
}

/// What became of one kernel between two variants.
pub enum KernelPair {
    Both(Box<KernelDiff>),
    Only { side: usize, kernel: Box<Kernel> },
}

pub struct VariantDiff {
    pub pairs: Vec<KernelPair>,
}

impl KernelPair {
    /// A kernel that only one side has counts as changed.
    pub fn verdict(&self) -> Verdict {
        match self {
            Self::Both(found) => found.diff.verdict,
            Self::Only { .. } => Verdict::Changed,
        }
    }
}

impl VariantDiff {
    /// The diffs of the kernels that both sides have.
    pub fn diffs(&self) -> impl Iterator<Item = &KernelDiff> {
        self.pairs.iter().filter_map(|pair| match pair {
            KernelPair::Both(found) => Some(&**found),
            KernelPair::Only { .. } => None,
        })
    }

    /// The worst verdict of any kernel.
    pub fn verdict(&self) -> Option<Verdict> {
        self.pairs.iter().map(KernelPair::verdict).max()
    }

    pub fn rows_changed(&self) -> usize {
        self.diffs().map(|found| found.diff.rows_changed).sum()
    }

    /// By how much the count of each opcode has changed, over all kernels.
    pub fn opcodes(&self) -> BTreeMap<&str, i64> {
        let mut opcodes = BTreeMap::new();
        for (opcode, delta) in self.diffs().flat_map(|found| &found.diff.tally.opcodes) {
            *opcodes.entry(opcode.as_str()).or_default() += delta;
        }
        opcodes.retain(|_, delta| *delta != 0);
        opcodes
    }
}

/// Compares each kernel that was asked for with its counterpart.
pub fn of_variants(variants: &[VariantSide; 2], language: Language, cancel: &Cancel) -> Result<VariantDiff> {
    let pairs = pair_kernels(variants.each_ref().map(|variant| &variant.compiled))?;
    let side =
        |variant: &VariantSide, kernel| Side::new(&variant.workspace, &variant.compiled, kernel, variant.label.clone());
    let mut on_both_sides = vec![];
    for pair in &pairs {
        if let [Some(a), Some(b)] = *pair {
            on_both_sides.push([side(&variants[A], a), side(&variants[B], b)]);
        }
    }
    let mut diffs = variants[B].workspace.diff_all(on_both_sides, language, cancel)?.into_iter();
    let mut compared = vec![];
    for pair in pairs {
        match pair {
            [Some(kernel), None] => compared.push(KernelPair::Only { side: A, kernel: kernel.clone().into() }),
            [None, Some(kernel)] => compared.push(KernelPair::Only { side: B, kernel: kernel.clone().into() }),
            _ => compared.extend(diffs.next().map(|diff| KernelPair::Both(diff.into()))),
        }
    }
    Ok(VariantDiff { pairs: compared })
}

/// `error`, saying which side it is about.
pub fn on_side(side: usize, error: Error) -> Error {
    error.with(Diagnostic::note(format!("this is side {}", SIDE_NAMES[side])))
}

/// Each kernel that was asked for, with its counterpart on the other side if it has one.
fn pair_kernels([a, b]: [&Compiled; 2]) -> Result<Vec<[Option<&Kernel>; 2]>> {
    let (of_a, of_b) = (a.kernels(), b.kernels());
    // One kernel on each side is compared whatever their names. If a side chose its own, the other must have one too.
    if (of_a.len() == 1 && of_b.len() == 1) || a.settings.kernel() != b.settings.kernel() {
        let of_a = a.kernel().map_err(|error| on_side(A, error))?;
        let of_b = b.kernel().map_err(|error| on_side(B, error))?;
        return Ok(vec![[Some(of_a), Some(of_b)]]);
    }
    let (mut pairs, mut unpaired) = (vec![], of_b.clone());
    for (&kernel, other) in of_a.iter().zip(pairing::namesakes(&of_a, &of_b)) {
        unpaired.retain(|free| other.is_none_or(|other| other.symbol != free.symbol));
        pairs.push([Some(kernel), other]);
    }
    if pairs.iter().all(|pair| pair[B].is_none()) {
        return Err(Error::input(
            "no kernel has the same name on both sides; `warpdial build` lists each file's kernels",
        ));
    }
    pairs.extend(unpaired.into_iter().map(|kernel| [None, Some(kernel)]));
    Ok(pairs)
}
