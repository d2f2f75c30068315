//! The one way from two compiled variants to a diff of their code, under the command, a sweep's report and the TUI.

mod remarks;
mod sources;
mod steps;
mod variants;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::stack::{SpillCause, StackArray, stack_arrays};
use super::{Block, Compiled, Workspace};
use crate::analysis::Code;
use crate::analysis::diff::{A, B, Context, Diff};
use crate::analysis::occupancy::Occupancy;
use crate::asm::cubin::Data;
use crate::asm::listing::{Language, Listing};
use crate::asm::{self, Kernel, names};
use crate::compile::Build;
use crate::options::{KeyKind, Settings};
use crate::source::{self, Snapshot};
use crate::support::arch::Arch;
use crate::support::diagnostic::{Error, Result};
use crate::support::process::Cancel;
use crate::support::{files, pool};
pub use remarks::{diagnostics, differing_flags, distinguishing_keys, own_flags};
use steps::SourceLoops;
pub use variants::{KernelPair, VariantDiff, VariantSide, of_variants, on_side};

pub const SIDE_NAMES: [&str; 2] = ["A", "B"];

/// One kernel of one variant.
#[derive(Clone, Debug)]
pub struct Side {
    /// The variant's name and settings.
    pub label: String,
    pub kernel: Kernel,
    pub arch: Arch,
    pub block: Block,
    pub spill_cause: Option<SpillCause>,
    pub source: PathBuf,
    /// The sources as they were when it was compiled.
    pub snapshot: Arc<Snapshot>,
    pub build: Arc<Build>,
    macros: Settings,
}

/// Two kernels' code in one language, and what differs.
pub struct KernelDiff {
    pub sides: [Side; 2],
    pub code: [Code; 2],
    pub diff: Diff,
}

impl Side {
    pub fn new(workspace: &Workspace, compiled: &Compiled, kernel: &Kernel, label: String) -> Self {
        Self {
            label,
            kernel: kernel.clone(),
            arch: compiled.build.arch,
            block: workspace.block(compiled, kernel),
            spill_cause: workspace.spill_cause(compiled, kernel),
            source: compiled.spec.input.source.clone(),
            snapshot: compiled.spec.snapshot.clone(),
            build: compiled.build.clone(),
            macros: compiled.settings.filtered(|key, _| matches!(key.kind(), KeyKind::Define)),
        }
    }

    /// Where the file is that the line information calls `name`.
    pub fn path_of(&self, name: &str) -> PathBuf {
        self.source.with_file_name("").join(name)
    }

    pub fn occupancy(&self) -> Option<Occupancy> {
        self.block.occupancy(self.arch, &self.kernel)
    }

    /// This parses its PTX, so it belongs in the background.
    pub fn stack_arrays(&self) -> Vec<StackArray> {
        stack_arrays(&self.build, &self.snapshot, &[&self.kernel]).remove(0)
    }

    /// What to call some of its loads and stores on the stack. One at a computed place is to an array, and no spill.
    pub fn stack_word(&self, are_at_fixed_places: bool) -> &'static str {
        if are_at_fixed_places && self.kernel.spill_bytes() > Some(0) { "spill" } else { "stack" }
    }
}

impl Workspace {
    pub fn diff(&self, sides: [Side; 2], language: Language, cancel: &Cancel) -> Result<KernelDiff> {
        Ok(self.diff_all(vec![sides], language, cancel)?.remove(0))
    }

    /// A diff for each pair. All the A sides are of one build, and all the B sides of one.
    pub(super) fn diff_all(
        &self,
        pairs: Vec<[Side; 2]>,
        language: Language,
        cancel: &Cancel,
    ) -> Result<Vec<KernelDiff>> {
        let read = |side: usize| {
            self.code_of_build(&pairs.iter().map(|pair| &pair[side]).collect::<Vec<_>>(), language, cancel)
        };
        let (of_a, of_b) = pool::join(|| read(A), || read(B));
        let code = of_a?.into_iter().zip(of_b?).map(|(a, b)| [a, b]);
        let read_pairs: Vec<_> = pairs.into_iter().zip(code).collect();
        let diffs = compare(&read_pairs, language);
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
            let kernels: Vec<_> = sides.iter().map(|side| &side.kernel).collect();
            texts.resize(sides.len(), self.machine.compiler.sass(&first.build, &kernels, cancel)?);
        } else {
            // The kernels of a linked build may lie in several PTX files.
            for side in sides {
                let no_ptx = || Error::input(format!("{file} holds no PTX; use --view sass"));
                texts.push(side.build.ptx_of(&side.kernel).ok_or_else(no_ptx)?.clone());
            }
        }

        let mut code = vec![];
        let mut source_loops = SourceLoops::default();
        for same_text in texts.chunk_by(Arc::ptr_eq) {
            let sides = &sides[code.len()..][..same_text.len()];
            let symbols: Vec<_> = sides.iter().map(|side| side.kernel.symbol.as_str()).collect();
            for (listing, side) in asm::listings(language, &same_text[0], &symbols).into_iter().zip(sides) {
                let Some(listing) = listing else {
                    let symbol = &side.kernel.symbol;
                    return Err(Error::input(format!(
                        "the {language} of {file} has no `{symbol}`; pick another kernel with -k"
                    )));
                };
                let mut own = Code::new(listing);
                own.source_steps = source_loops.steps(&own, side);
                self.renumber(&mut own.listing, side);
                code.push(own);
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
            let path = side.path_of(&name);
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

/// All the A sides are of one build, and all the B sides of one.
fn compare(pairs: &[([Side; 2], [Code; 2])], language: Language) -> Vec<Diff> {
    let Some(([first_a, first_b], _)) = pairs.first() else { return vec![] };
    let mut data = None;
    if language == Language::Sass {
        data = Data::read(&first_a.build.cubin).zip(Data::read(&first_b.build.cubin));
    }
    let has_other_source = sources::is_edit([first_a, first_b]);
    let is_same_program = sources::is_same_program([first_a, first_b]);
    let moved_lines = sources::MovedLines::new([first_a, first_b]);
    pool::map(pairs, |([a, b], code)| {
        let is_one_kernel = names::stable(&a.kernel.name) == names::stable(&b.kernel.name);
        let context = Context {
            kernels: [&a.kernel, &b.kernel],
            data: data.as_ref().map(|(a, b)| [a, b]),
            is_edit: has_other_source || !is_one_kernel,
            is_same_source: is_same_program && is_one_kernel,
            line_in_b: &|place| moved_lines.line_in_b(place),
        };
        Diff::new(code.each_ref(), &context)
    })
}
