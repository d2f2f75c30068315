//! A variant's settings written into the text of its files, for those who want to keep them there.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::Prepared;
use crate::asm::Kernel;
use crate::compile::{Compilation, Compiler, FrontEnd, Purpose, SourceLanguage, VariantSpec, shared_spills};
use crate::options::{Key, Settings};
use crate::source::lines::{self, Layout};
use crate::source::overrides::{self, Defaults};
use crate::source::tree::Tree;
use crate::source::{cxx, unroll};
use crate::support::diagnostic::Result;
use crate::support::process::Cancel;

/// What is written into the files, and how.
#[derive(Clone, Copy)]
pub struct EditRequest<'a> {
    pub front_end: FrontEnd,
    pub style: EditStyle,
    /// These kernels get the pragma of `shared_spills`.
    pub spilling_to_shared: &'a [&'a Kernel],
}

#[derive(Clone, Copy)]
pub struct EditStyle {
    pub layout: Layout,
    pub defaults: Defaults,
    pub asm_place: AsmPlace,
}

/// Where a kernel gets its inline PTX. Ahead of `blockIdx.x * blockDim.x`, that makes the front end swap the factors.
#[derive(Clone, Copy)]
pub enum AsmPlace {
    AfterIndices,
    First,
    Last,
}

#[derive(Default)]
pub struct EditedFiles {
    /// The new text of each file that changes, as a compiler must get it.
    pub texts: BTreeMap<PathBuf, Arc<[u8]>>,
    /// The settings that the files do not hold.
    pub remaining: Settings,
}

impl Compiler {
    /// The files of a variant of CUDA source, with its overrides, its unroll counts and `shared_spills` in them.
    pub fn edited_files(&self, spec: &VariantSpec, request: EditRequest, cancel: &Cancel) -> Result<EditedFiles> {
        let mut sources = vec![spec.clone()];
        for path in spec.input.link.iter().filter(|path| SourceLanguage::of(path) == Ok(SourceLanguage::Cuda)) {
            sources.push(spec.of_linked_source(path)?);
        }
        let mut edited = EditedFiles::default();
        for spec in &sources {
            let compilation = Compilation { compiler: self, spec, purpose: Purpose::Once, cancel };
            let untouched = compilation.gather(request.front_end)?;
            let Prepared { spec: rest, mut tree, .. } =
                compilation.with_overrides(request.front_end, untouched, request.style.defaults)?;
            // The lines of the loops are those of the file as it is, so they come before all else that adds a line.
            unroll::apply(&mut tree, spec.input.named(), &spec.settings, request.style.layout)?;
            let mut remaining = rest.settings.filtered(|key, _| key.unroll_line().is_none());
            if add_shared_spills(&mut tree, request) {
                remaining.remove(&Key::SHARED_SPILLS);
            }
            edited.remaining = remaining.over(&edited.remaining);
            for file in tree.files {
                if file.in_memory && file.text != spec.snapshot.file(&file.path)?.text()? {
                    edited.texts.insert(file.path, file.text);
                }
            }
        }
        Ok(edited)
    }
}

/// Gives `false`, and changes nothing, if the text does not show the definition of each kernel.
fn add_shared_spills(tree: &mut Tree, request: EditRequest) -> bool {
    let symbols: Vec<_> = request.spilling_to_shared.iter().map(|kernel| kernel.symbol.as_str()).collect();
    let Some(bodies) = overrides::kernel_bodies(tree, &symbols) else { return false };
    // From the last to the first, so that no edit moves the next.
    for (index, body) in bodies.into_iter().rev() {
        let file = &mut tree.files[index];
        if cxx::mentions(&file.text[body.clone()], shared_spills::PRAGMA_NAME) {
            continue;
        }
        let code = &file.text[body.clone()];
        let offset = match request.style.asm_place {
            AsmPlace::AfterIndices => end_of_indices(code),
            AsmPlace::First => 0,
            AsmPlace::Last => {
                cxx::tokens(code).filter(|token| token.is_any(&[";", "}"])).last().map_or(0, |end| end.end())
            }
        };
        let start = body.start + offset;
        let (at, new) = lines::new_statement(&file.text, start, &shared_spills::inline_asm(), request.style.layout);
        file.set_text(cxx::splice(&file.text, [(at..at, new)]));
    }
    true
}

/// The end of the last outermost statement that reads a thread's or a block's index, or else 0. The search ends at the
/// first loop, `else` or directive of `body`.
fn end_of_indices(body: &[u8]) -> usize {
    let (mut end, mut depth, mut reads_index) = (0, 0, false);
    let mut tokens = cxx::tokens(body).peekable();
    while let Some(token) = tokens.next() {
        let comes_before_else = tokens.peek().is_some_and(|next| next.is("else"));
        if comes_before_else || token.is_any(&["for", "while", "do"]) || token.kind == cxx::Kind::Directive {
            break;
        }
        depth += token.nesting();
        reads_index |= token.is_any(&["threadIdx", "blockIdx"]);
        if reads_index && depth == 0 && token.is(";") {
            (end, reads_index) = (token.end(), false);
        }
    }
    end
}
