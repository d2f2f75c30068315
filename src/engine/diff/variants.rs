//! Two whole variants: which of their kernels belong together, and what else sets the two apart.

use std::collections::BTreeMap;

use super::{KernelDiff, SIDE_NAMES, Side};
use crate::analysis::diff::{A, B, Verdict};
use crate::asm::listing::Language;
use crate::asm::{Kernel, names};
use crate::engine::{Compiled, Workspace};
use crate::options::{Key, Settings};
use crate::support::diagnostic::{Diagnostic, Error, Result};
use crate::support::files;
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

/// Two variants, compared kernel by kernel.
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

/// The `kernel` and the `source` of the side `own`, as far as the other side has another. A heading must name them even
/// if no variant sets them. A side that stands for several kernels has none.
pub fn distinguishing_keys(own: (&Compiled, Option<&Kernel>), other: (&Compiled, Option<&Kernel>)) -> Settings {
    let mut keys = Settings::default();
    if let (Some(kernel), Some(other_kernel)) = (own.1, other.1)
        && kernel.short_name() != other_kernel.short_name()
    {
        keys.set(&Key::KERNEL, names::unqualified(kernel.short_name()).as_str());
    }
    let source = own.0.spec.input.named();
    if source != other.0.spec.input.named() {
        keys.set(&Key::SOURCE, &*source.to_string_lossy());
    }
    keys
}

/// `error`, saying which side it is about.
pub fn on_side(side: usize, error: Error) -> Error {
    error.with(Diagnostic::note(format!("this is side {}", SIDE_NAMES[side])))
}

/// Each kernel that was asked for, with its counterpart on the other side if it has one.
fn pair_kernels([a, b]: [&Compiled; 2]) -> Result<Vec<[Option<&Kernel>; 2]>> {
    let (of_a, mut unpaired) = (a.kernels(), b.kernels());
    // One kernel on each side is compared whatever their names. If a side chose its own, the other must have one too.
    if (of_a.len() == 1 && unpaired.len() == 1) || a.settings.kernel() != b.settings.kernel() {
        let of_a = a.kernel().map_err(|error| on_side(A, error))?;
        let of_b = b.kernel().map_err(|error| on_side(B, error))?;
        return Ok(vec![[Some(of_a), Some(of_b)]]);
    }
    let mut pairs: Vec<_> = of_a.into_iter().map(|kernel| [Some(kernel), None]).collect();
    // Equal symbols go first, so that a new instance of a template cannot take an old one's counterpart.
    for needs_equal_symbol in [true, false] {
        for pair in &mut pairs {
            if let [Some(kernel), None] = *pair
                && let Some(other) = b.namesake(kernel)
                && (other.symbol == kernel.symbol || !needs_equal_symbol)
                && let Some(at) = unpaired.iter().position(|free| free.symbol == other.symbol)
            {
                pair[B] = Some(unpaired.remove(at));
            }
        }
    }
    if pairs.iter().all(|pair| pair[B].is_none()) {
        return Err(Error::input(
            "no kernel has the same name on both sides; `warpdial build` lists each file's kernels",
        ));
    }
    pairs.extend(unpaired.into_iter().map(|kernel| [None, Some(kernel)]));
    Ok(pairs)
}

/// What there is to say about B beside A, and then what holds for A alone.
pub fn diagnostics([a, b]: [&Compiled; 2]) -> Vec<Diagnostic> {
    let mut all = b.diagnostics_against(a);
    let mut only_of_a = a.diagnostics();
    only_of_a.retain(|own| !all.contains(own));
    all.extend(only_of_a.into_iter().map(|own| Diagnostic { message: format!("side A: {}", own.message), ..own }));
    all
}

/// The flags that `workspace` has and `other` lacks. Two files each come with their own project file and build, and
/// what those set is easily taken for a change in the source.
pub fn own_flags(workspace: &Workspace, other: &Workspace) -> String {
    let mut words = vec![workspace.base.differing_from(&other.base).to_string()];
    for folder in &workspace.input.include {
        if !other.input.include.contains(folder) {
            words.push(format!("-I{}", files::short(folder)));
        }
    }
    words.join(" ").trim().to_owned()
}

/// A warning if two files are compiled with different flags.
pub fn differing_flags([a, b]: [&Workspace; 2]) -> Option<Diagnostic> {
    let [of_a, of_b] = [own_flags(a, b), own_flags(b, a)];
    if of_a.is_empty() && of_b.is_empty() {
        return None;
    }
    let said = |flags: String| if flags.is_empty() { "none of its own".into() } else { flags };
    let message = format!(
        "the two files have different flags, from their project files or their builds: A has {}, and B has {}; \
         --no-project gives both the same",
        said(of_a),
        said(of_b)
    );
    Some(Diagnostic::warning(message).with_code("other-flags"))
}
