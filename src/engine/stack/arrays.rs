//! The arrays on a kernel's stack, with the names that its source suggests. PTX has no names for them.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use crate::analysis::stack_slots::{self, StackSlot};
use crate::asm::Kernel;
use crate::asm::listing::Place;
use crate::asm::ptx;
use crate::compile::Build;
use crate::source::Snapshot;
use crate::source::cxx::{self, LocalArray};

/// An array or a struct that the front end could not keep in registers.
#[derive(Clone, Debug)]
pub struct StackArray {
    /// It includes any padding before the next.
    pub bytes: u32,
    /// The lines that use it, the one that does so most first. There are none without line info.
    pub lines: Vec<Place>,
    /// The one local array that most of those lines name, and its declaration. This is a guess.
    pub likely_variable: Option<(String, Place)>,
}

/// The arrays of each of `kernels`, with those of its callees, the largest first. A build without PTX shows none.
pub fn stack_arrays(build: &Build, snapshot: &Snapshot, kernels: &[&Kernel]) -> Vec<Vec<StackArray>> {
    let mut arrays = vec![Vec::new(); kernels.len()];
    let mut sources = Sources { build, snapshot, arrays: HashMap::new() };
    for text in build.ptx.iter().chain(&build.linked_ptx).filter(|text| text.contains(".local")) {
        let has_stack = |&index: &usize| kernels[index].stack_bytes != Some(0);
        let indices: Vec<_> = (0..kernels.len()).filter(has_stack).collect();
        if indices.is_empty() {
            break;
        }
        let symbols: Vec<_> = indices.iter().map(|&index| kernels[index].symbol.as_str()).collect();
        for (listing, index) in ptx::parse(text, &symbols).into_iter().zip(indices) {
            for slot in listing.iter().flat_map(stack_slots::of) {
                let likely_variable = sources.likely_variable(&slot);
                arrays[index].push(StackArray { bytes: slot.bytes, lines: slot.lines, likely_variable });
            }
            arrays[index].sort_by_key(|array| std::cmp::Reverse(array.bytes));
        }
    }
    arrays
}

/// The local arrays of the user's files, each of which is read once.
struct Sources<'a> {
    build: &'a Build,
    snapshot: &'a Snapshot,
    arrays: HashMap<Arc<str>, Vec<LocalArray>>,
}

impl Sources<'_> {
    fn likely_variable(&mut self, slot: &StackSlot) -> Option<(String, Place)> {
        let mut votes: BTreeMap<(String, Place), usize> = BTreeMap::new();
        for chain in &slot.chains {
            let mut named = Vec::new();
            for place in chain {
                for array in self.arrays_in(&place.file).iter().filter(|array| array.named_at.contains(&place.line)) {
                    // A slot is padded to the alignment of the next.
                    let fits =
                        |bytes: u32| [1, 2, 4, 8, 16].map(|step| bytes.next_multiple_of(step)).contains(&slot.bytes);
                    if !array.bytes.is_none_or(fits) {
                        continue;
                    }
                    named.push((array.name.clone(), Place { file: place.file.clone(), line: array.line }));
                }
            }
            named.dedup();
            for variable in named {
                *votes.entry(variable).or_default() += 1;
            }
        }
        let most = *votes.values().max()?;
        votes.retain(|_, count| *count == most);
        if votes.len() > 1 || most * 2 < slot.chains.len() {
            return None;
        }
        votes.into_keys().next()
    }

    fn arrays_in(&mut self, file: &Arc<str>) -> &[LocalArray] {
        let Self { build, snapshot, arrays } = self;
        arrays.entry(file.clone()).or_insert_with(|| {
            let Some(source) = build.dependencies.first() else { return vec![] };
            let path = source.with_file_name("").join(&**file);
            // Only what the build was made of is sure to have the lines that the PTX means.
            if !build.dependencies.contains(&path) {
                return vec![];
            }
            snapshot.text(&path).map_or(vec![], |text| cxx::local_arrays(text.as_bytes()))
        })
    }
}
