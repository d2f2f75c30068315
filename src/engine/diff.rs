//! The one way from two compiled variants to a diff of their code, under the command, a sweep's report and the TUI.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use super::{Block, Compiled, Workspace};
use crate::analysis::Code;
use crate::analysis::diff::{A, B, Diff, Verdict};
use crate::analysis::occupancy::Occupancy;
use crate::asm::listing::{Language, Listing};
use crate::asm::{self, Kernel, names};
use crate::compile::Build;
use crate::options::{Key, Settings};
use crate::source::{self, Snapshot};
use crate::support::arch::Arch;
use crate::support::diagnostic::{Diagnostic, Error, Result};
use crate::support::process::Cancel;
use crate::support::{files, pool};

pub const SIDE_NAMES: [&str; 2] = ["A", "B"];

/// One kernel of one variant.
#[derive(Clone, Debug)]
pub struct Side {
    /// The variant's name and settings.
    pub label: String,
    pub kernel: Kernel,
    pub arch: Arch,
    pub block: Block,
    pub source: PathBuf,
    /// The sources as they were when it was compiled.
    pub snapshot: Arc<Snapshot>,
    pub build: Arc<Build>,
}

/// Two kernels' code in one language, and what differs.
pub struct KernelDiff {
    pub sides: [Side; 2],
    pub code: [Code; 2],
    pub diff: Diff,
}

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

impl Side {
    pub fn new(workspace: &Workspace, compiled: &Compiled, kernel: &Kernel, label: String) -> Self {
        Self {
            label,
            kernel: kernel.clone(),
            arch: compiled.build.arch,
            block: workspace.block(compiled, kernel),
            source: compiled.spec.input.source.clone(),
            snapshot: compiled.spec.snapshot.clone(),
            build: compiled.build.clone(),
        }
    }

    pub fn occupancy(&self) -> Option<Occupancy> {
        Occupancy::of(self.arch, &self.kernel, self.block.threads, self.block.dynamic_shared_bytes)
    }

    /// What to call its loads and stores at fixed places of the stack.
    pub fn stack_word(&self) -> &'static str {
        if self.kernel.spill_bytes().is_some_and(|bytes| bytes > 0) { "spill" } else { "stack" }
    }
}

impl Workspace {
    pub fn diff(&self, sides: [Side; 2], language: Language, cancel: &Cancel) -> Result<KernelDiff> {
        Ok(self.diff_all(vec![sides], language, cancel)?.remove(0))
    }

    /// A diff for each pair. All the A sides are of one build, and all the B sides of one.
    fn diff_all(&self, pairs: Vec<[Side; 2]>, language: Language, cancel: &Cancel) -> Result<Vec<KernelDiff>> {
        let read = |side: usize| {
            self.code_of_build(&pairs.iter().map(|pair| &pair[side]).collect::<Vec<_>>(), language, cancel)
        };
        let (of_a, of_b) = pool::join(|| read(A), || read(B));
        let code = of_a?.into_iter().zip(of_b?).map(|(a, b)| [a, b]);
        let read_pairs: Vec<_> = pairs.into_iter().zip(code).collect();
        let diffs = pool::map(&read_pairs, |([a, b], code)| Diff::new(code.each_ref(), [&a.kernel, &b.kernel]));
        Ok(read_pairs.into_iter().zip(diffs).map(|((sides, code), diff)| KernelDiff { sides, code, diff }).collect())
    }

    /// The code of one side by itself.
    pub fn code(&self, side: &Side, language: Language, cancel: &Cancel) -> Result<Code> {
        Ok(self.code_of_build(&[side], language, cancel)?.remove(0))
    }

    /// The code of some kernels of one build. Its source lines are numbered as this workspace's snapshot has them, so
    /// that a side from an earlier save points at the text that the user sees now.
    fn code_of_build(&self, sides: &[&Side], language: Language, cancel: &Cancel) -> Result<Vec<Code>> {
        let Some(first) = sides.first() else { return Ok(vec![]) };
        let file = files::short(&first.source);
        let mut texts = vec![];
        if language == Language::Sass {
            let only = if sides.len() == 1 { Some(&first.kernel) } else { None };
            texts.resize(sides.len(), self.machine.compiler.sass(&first.build, only, cancel)?);
        } else {
            // The kernels of a linked build may lie in several PTX files.
            for side in sides {
                let no_ptx = || Error::input(format!("{file} holds no PTX; use --view sass"));
                texts.push(side.build.ptx_of(&side.kernel).ok_or_else(no_ptx)?.clone());
            }
        }

        let mut code = vec![];
        for same_text in texts.chunk_by(Arc::ptr_eq) {
            let sides = &sides[code.len()..][..same_text.len()];
            let symbols: Vec<_> = sides.iter().map(|side| side.kernel.symbol.as_str()).collect();
            for (listing, side) in asm::listings(language, &same_text[0], &symbols).into_iter().zip(sides) {
                let Some(mut listing) = listing else {
                    let symbol = &side.kernel.symbol;
                    return Err(Error::input(format!(
                        "the {language} of {file} has no `{symbol}`; pick another kernel with -k"
                    )));
                };
                self.renumber(&mut listing, side);
                code.push(Code::new(listing));
            }
        }
        Ok(code)
    }

    fn renumber(&self, listing: &mut Listing, side: &Side) {
        if Arc::ptr_eq(&side.snapshot, &self.snapshot) {
            return;
        }
        let names: BTreeSet<_> = listing.places.all().map(|place| place.file.clone()).collect();
        for name in names {
            let path = side.source.with_file_name("").join(&*name);
            if side.snapshot.has_seen(&path)
                && let (Ok(earlier), Ok(now)) = (side.snapshot.text(&path), self.snapshot.text(&path))
                && earlier != now
            {
                let moved = source::moved_lines(&earlier, &now);
                listing
                    .places
                    .renumber(&name, |line| moved.get((line as usize).wrapping_sub(1)).copied().unwrap_or(line));
            }
        }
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
