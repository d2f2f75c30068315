//! A quick first result for one kernel of a file that takes nvcc long: the bodies of the other kernels are skipped.
//!
//! Each body is put under an `if constexpr` on a hash of its `__PRETTY_FUNCTION__`, so that one instance of a template
//! can be kept without spelling its arguments. A skipped kernel leaves that hash in the PTX, which is how it is learnt.
//!
//! The compiler may inline differently with fewer callers, and does not see the errors of the instances that it skips.
//! So a preview is always followed by a compile of the whole file, and nothing is timed, saved or exported from one.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;
use std::time::Duration;

use super::super::{Prepared, Run};
use crate::asm::ptx::{self, CallGraph, Entries};
use crate::compile::{Build, Compilation, Extent, FrontEnd, VariantSpec};
use crate::source::cxx;
use crate::source::tree::Tree;
use crate::support::diagnostic::{Diagnostic, Result};
use crate::support::files;
use crate::support::hash::ContentHash;
use crate::support::process::Cancel;
use crate::support::sync::lock;

/// The code of the note that marks a build, or a compile error, as that of a preview.
pub const PREVIEW: &str = "preview";
/// A preview costs a further reading of the headers, so it has to promise a result this much sooner.
const DEFAULT_LEAST_GAIN_MS: u64 = 2000;
const SKIPPED: &str = "// warpdial skipped ";
const HASH_FUNCTION: &str = "constexpr __host__ __device__ unsigned long long warpdial_hash(const char* name) { \
    unsigned long long hash = 0; while (*name) hash = hash * 131 + *name++; return hash >> 1; }\n";

/// How to preview one kernel, as an earlier build of the whole file shows.
#[derive(Debug)]
pub struct Preview {
    pub symbol: String,
    /// These are the symbols of that kernel, and of those without which the module would have other data.
    kept: Vec<String>,
    data: ContentHash,
    /// That build was made of this.
    earlier: VariantSpec,
}

/// The hash of each kernel's name in C++, by its symbol.
#[derive(Default)]
pub struct NameHashes(Mutex<HashMap<String, u64>>);

impl Preview {
    /// `whole` is a build of `spec`. There is no plan if a preview would gain little, or is likely to give other code.
    pub fn plan(spec: &VariantSpec, whole: &Build, symbol: &str) -> Result<Option<Self>> {
        let least_gain = Duration::from_millis(files::limit("WARPDIAL_PREVIEW_MS", DEFAULT_LEAST_GAIN_MS)?);
        let Some(text) = whole.ptx.as_deref() else { return Ok(None) };
        if whole.front_end != Some(FrontEnd::Nvcc) || whole.front_end_time < least_gain || !whole.linked_ptx.is_empty()
        {
            return Ok(None);
        }
        let (entries, calls) = (Entries::of(text), CallGraph::new([text]));
        if !is_self_contained(symbol, &calls) {
            return Ok(None);
        }
        let mut kept = entries.needed_for(&[symbol]);
        for variable in variables(text).filter_map(|item| item.name()) {
            if !kept.iter().any(|kernel| calls.names(kernel, variable)) {
                kept.extend(entries.last_user_of(variable, &calls));
            }
        }
        let skipped_share = entries.bytes_outside(&kept) as f64 / text.len() as f64;
        if whole.front_end_time.mul_f64(skipped_share) < least_gain {
            return Ok(None);
        }
        let kept = kept.into_iter().map(String::from).collect();
        let earlier = VariantSpec { extent: Extent::default(), ..spec.clone() };
        Ok(Some(Self { symbol: symbol.into(), kept, data: hash_of_data(text), earlier }))
    }
}

impl Compilation<'_> {
    /// The preview with the files that it was made of. There is none if the cache has the whole file, or if the kernel
    /// or the data turn out to be others than planned.
    pub(super) fn preview(self, preview: &Preview, whole: &Prepared) -> Result<Option<(Prepared, Run)>> {
        // A cancelled build gets what the cache has, and starts no tool.
        let cancelled = Cancel::default();
        cancelled.cancel();
        if (Compilation { cancel: &cancelled, ..self }).run_nvcc(&mut whole.clone()).is_ok() {
            return Ok(None);
        }
        let Some(hashes) = self.hashes_of_kept(preview)? else { return Ok(None) };
        tracing::info!("nvcc makes a preview of {} of the file's kernels", hashes.len());
        let (mut prepared, run) = self.run_with_only(&hashes, whole)?;
        if let Some(text) = &run.ptx {
            let is_skipped = skipped_kernels(text).contains_key(&preview.symbol);
            if is_skipped || !is_self_contained(&preview.symbol, &CallGraph::new([text.as_str()])) {
                return Ok(None);
            }
            if hash_of_data(text) != preview.data {
                return Ok(None);
            }
        }
        let message = "this is a preview, for which nvcc skipped the other kernels; the whole file is being compiled";
        prepared.notes.push(Diagnostic::note(message).with_code(PREVIEW));
        Ok(Some((prepared, run)))
    }

    /// The first time, this skips every kernel of the earlier text. That is known to compile, so a failure shows that
    /// the skipping does not work in this file.
    fn hashes_of_kept(self, preview: &Preview) -> Result<Option<Vec<u64>>> {
        let known = &self.compiler.name_hashes.0;
        let look_up = || preview.kept.iter().map(|symbol| lock(known).get(symbol).copied()).collect::<Option<_>>();
        if look_up().is_none() {
            let earlier = self.of(&preview.earlier);
            let (_, run) = earlier.run_with_only(&[], &earlier.prepare(FrontEnd::Nvcc)?)?;
            lock(known).extend(skipped_kernels(&run.ptx.unwrap_or_default()));
        }
        Ok(look_up())
    }

    fn run_with_only(self, hashes: &[u64], whole: &Prepared) -> Result<(Prepared, Run)> {
        let mut prepared = Prepared { head: HASH_FUNCTION, ..whole.clone() };
        skip_other_bodies(&mut prepared.tree, hashes);
        let run = self.run_nvcc(&mut prepared)?;
        Ok((prepared, run))
    }
}

/// No line moves.
fn skip_other_bodies(tree: &mut Tree, kept: &[u64]) {
    let own_hash = "warpdial_hash(__PRETTY_FUNCTION__)";
    let mut conditions: Vec<_> = kept.iter().map(|hash| format!("{own_hash} == {hash}ull")).collect();
    conditions.sort();
    conditions.push("false".into());
    let before = format!("if constexpr ({}) {{", conditions.join(" || "));
    let after =
        format!("}} else {{ constexpr auto hash = {own_hash}; asm volatile(\"{SKIPPED}%0\" :: \"n\"(hash)); }}");
    for file in tree.files.iter_mut().filter(|file| cxx::mentions(&file.text, "__global__")) {
        let mut edits = Vec::new();
        for kernel in cxx::declarations(&file.text).iter().filter(|declaration| declaration.kernel().is_some()) {
            if let Some(body) = kernel.body() {
                edits.extend([(body.start..body.start, before.clone()), (body.end..body.end, after.clone())]);
            }
        }
        if !edits.is_empty() {
            file.set_text(cxx::splice(&file.text, edits));
        }
    }
}

/// The hash that each skipped kernel has left, by its symbol.
fn skipped_kernels(text: &str) -> HashMap<String, u64> {
    let mut hashes = HashMap::new();
    for item in ptx::items(text) {
        if let Some((_, rest)) = item.body.and_then(|body| body.split_once(SKIPPED))
            && let Some(hash) = rest.split_whitespace().next().and_then(|word| word.parse().ok())
            && let Some(symbol) = item.name()
        {
            hashes.insert(symbol.to_owned(), hash);
        }
    }
    hashes
}

/// Whether the kernel is there, and has all its callees inlined. The code of one that is not depends on all its callers.
fn is_self_contained(symbol: &str, calls: &CallGraph) -> bool {
    let defined: HashSet<_> = calls.reachable(&[symbol]).into_iter().filter(|name| calls.defines(name)).collect();
    defined == [symbol].into()
}

/// An array in dynamic shared memory is among them, since ptxas pads each kernel's static shared memory to align it.
fn variables(text: &str) -> impl Iterator<Item = ptx::Item<'_>> {
    ptx::items(text).filter(|item| item.is_data() || item.is_dynamic_shared())
}

/// Stands for the module's variables in their order. Their names are left out, since those of strings are numbered.
fn hash_of_data(text: &str) -> ContentHash {
    let mut declarations = Vec::new();
    for item in variables(text) {
        declarations.push(item.head.replacen(item.name().unwrap_or_default(), "", 1));
    }
    ContentHash::of(&declarations)
}
