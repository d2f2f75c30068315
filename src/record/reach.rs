//! Finds the memory that a launch can reach, by asking the driver about each word that could be an address.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;

use super::capture::{Gpu, Halt};
use super::wire::{Allocation, Bytes, Memory};
use crate::launch::recording::{ADDRESS_LIMIT, PAGE_BYTES, WORD_BYTES};
use crate::support::ranges;

/// Device addresses lie above all 32-bit numbers.
const LOWEST_ADDRESS: u64 = 1 << 32;
/// So much is searched for pointers where one leads, and as much again for as long as there are some.
const TABLE_BYTES: u64 = 64 << 10;
/// Beyond so many, only the first pointer into each allocation is kept, as for the nodes of a list.
const MOST_POINTERS: usize = 256;

/// Where a chain of pointers starts.
#[derive(Clone, Debug, PartialEq)]
pub enum Root {
    /// It starts this many bytes into the argument with this index.
    Argument {
        index: usize,
        at: usize,
    },
    Variable(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Pointer {
    pub address: u64,
    pub root: Root,
    /// It was found at these indices of tables, one after the other.
    pub path: Vec<u64>,
}

#[derive(Default)]
pub struct Reach {
    /// Those in the arguments come first.
    pub pointers: Vec<Pointer>,
    pub foreign: Option<String>,
    pub is_partial: bool,
    /// Each allocation's end is under its start.
    allocations: BTreeMap<u64, u64>,
    /// This is the memory that is still to be searched, with the pointer that leads there.
    tables: VecDeque<(Range<u64>, Pointer)>,
    searched: BTreeSet<u64>,
}

/// Each word that could be an address, with its offset.
fn candidates(bytes: &[u8]) -> Vec<(u64, u64)> {
    let words = bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
    (0..)
        .step_by(WORD_BYTES as usize)
        .zip(words)
        .filter(|(_, word)| (LOWEST_ADDRESS..ADDRESS_LIMIT).contains(word))
        .collect()
}

impl Reach {
    pub fn from_arguments(arguments: &[Bytes], gpu: &mut dyn Gpu) -> Result<Self, Halt> {
        let mut reach = Self::default();
        for (index, Bytes(bytes)) in arguments.iter().enumerate() {
            let pointer =
                |at: u64, address| Pointer { address, root: Root::Argument { index, at: at as usize }, path: vec![] };
            let found = candidates(bytes).into_iter().map(|(at, address)| pointer(at, address)).collect();
            let earlier = reach.foreign.take();
            reach.add(found, gpu)?;
            // A struct's padding may hold any old address, and an argument that is one word means it.
            if let Some(why) = reach.foreign.take_if(|_| bytes.len() == WORD_BYTES as usize) {
                return Err(Halt::Refused(why));
            }
            reach.foreign = earlier.or(reach.foreign);
        }
        Ok(reach)
    }

    pub fn add_variable(&mut self, symbol: &str, addresses: Range<u64>, gpu: &mut dyn Gpu) -> Result<(), Halt> {
        let pointer = Pointer { address: addresses.start, root: Root::Variable(symbol.into()), path: vec![] };
        self.search(addresses, pointer, gpu)
    }

    pub fn follow_tables(&mut self, gpu: &mut dyn Gpu) -> Result<(), Halt> {
        while let Some((range, pointer)) = self.tables.pop_front() {
            self.search(range, pointer, gpu)?;
        }
        Ok(())
    }

    /// Searches the start of `range`, and leaves the rest for later if there were pointers.
    fn search(&mut self, range: Range<u64>, table: Pointer, gpu: &mut dyn Gpu) -> Result<(), Halt> {
        let end = range.end.min(range.start + TABLE_BYTES);
        let mut found = Vec::new();
        for (at, address) in candidates(&gpu.read(range.start, end - range.start)?) {
            let index = (range.start + at).saturating_sub(table.address) / WORD_BYTES;
            found.push(Pointer { address, root: table.root.clone(), path: [&table.path[..], &[index]].concat() });
        }
        if self.add(found, gpu)? && end < range.end && self.searched.insert(end) {
            self.tables.push_back((end..range.end, table));
        }
        Ok(())
    }

    /// Keeps those of `found` that lead to device memory, and tells whether any does.
    fn add(&mut self, found: Vec<Pointer>, gpu: &mut dyn Gpu) -> Result<bool, Halt> {
        let unknown: BTreeSet<_> =
            found.iter().map(|own| own.address).filter(|&own| self.allocation_of(own).is_none()).collect();
        let mut new = BTreeSet::new();
        let located = if unknown.is_empty() { vec![] } else { gpu.locate(Vec::from_iter(unknown))? };
        for Allocation { start, bytes, memory } in located.into_iter().flatten() {
            let kind = match memory {
                Memory::Device => {
                    self.allocations.insert(start, start + bytes);
                    new.insert(start);
                    continue;
                }
                Memory::Host => "host memory",
                Memory::Managed => "managed memory",
                Memory::Peer => "another GPU's memory",
            };
            self.foreign.get_or_insert(format!("it is passed a pointer to {kind}, which cannot be recorded"));
        }
        let mut has_any = false;
        for pointer in found {
            let Some(allocation) = self.allocation_of(pointer.address) else { continue };
            has_any = true;
            let is_kept =
                new.remove(&allocation.start) || pointer.path.is_empty() || self.pointers.len() < MOST_POINTERS;
            // Without this, each node of a list would have its own search.
            let unit = if is_kept { WORD_BYTES } else { TABLE_BYTES };
            let start = (pointer.address / unit * unit).max(allocation.start);
            if self.searched.insert(start) {
                let path = pointer.path.iter().copied().take(3).collect();
                self.tables.push_back((start..allocation.end, Pointer { path, ..pointer.clone() }));
            }
            if is_kept {
                self.pointers.push(pointer);
            }
        }
        Ok(has_any)
    }

    fn allocation_of(&self, address: u64) -> Option<Range<u64>> {
        let (&start, &end) = self.allocations.range(..=address).next_back()?;
        (address < end).then_some(start..end)
    }

    /// The allocations by rising address. If they exceed the budget, each large one gives only a part from each pointer
    /// on, as a program may carve all its arrays out of one. The replay shows whether that was enough.
    pub fn ranges_within(&mut self, budget_bytes: u64) -> Result<Vec<Range<u64>>, Halt> {
        let size = |ranges: &[Range<u64>]| ranges.iter().map(|range| range.end - range.start).sum::<u64>();
        let whole: Vec<_> = self.allocations.iter().map(|(&start, &end)| start..end).collect();
        if whole.iter().any(|range| !range.start.is_multiple_of(WORD_BYTES)) {
            return Err(Halt::Refused("it is passed a pointer to a variable that is not aligned to 8 bytes".into()));
        }
        if size(&whole) <= budget_bytes {
            return Ok(whole);
        }
        self.is_partial = true;
        let window = (budget_bytes / 2 / self.pointers.len() as u64).next_multiple_of(PAGE_BYTES).max(PAGE_BYTES);
        let mut ranges = Vec::new();
        for allocation in &whole {
            let inside = self.pointers.iter().map(|own| own.address).filter(|address| allocation.contains(address));
            let pages: BTreeSet<_> = inside.map(|address| address / PAGE_BYTES * PAGE_BYTES).collect();
            let windows = pages.into_iter().map(|page| page.max(allocation.start)..allocation.end.min(page + window));
            ranges.extend(ranges::merged(windows));
        }
        if size(&ranges) > budget_bytes {
            let (needed, budget) = (size(&whole).div_ceil(1 << 20), budget_bytes >> 20);
            return Err(Halt::Refused(format!(
                "it reaches {needed} MB, and the budget is {budget} MB; raise --budget"
            )));
        }
        Ok(ranges)
    }
}

#[cfg(test)]
mod tests {
    use std::io;

    use super::*;

    const MB: u64 = 1 << 20;
    const START: u64 = 0x7f00_0000_0000;

    /// Its memory is zero but for these words.
    struct Sparse {
        allocations: Vec<Allocation>,
        words: BTreeMap<u64, u64>,
    }

    impl Gpu for Sparse {
        fn locate(&mut self, addresses: Vec<u64>) -> io::Result<Vec<Option<Allocation>>> {
            let find =
                |address| self.allocations.iter().find(|own| (own.start..own.start + own.bytes).contains(&address));
            Ok(addresses.into_iter().map(|address| find(address).cloned()).collect())
        }

        fn variables(&mut self, _: Vec<String>) -> io::Result<Vec<Option<u64>>> {
            Ok(vec![])
        }

        fn read(&mut self, address: u64, bytes: u64) -> Result<Vec<u8>, Halt> {
            let words = (address..address + bytes).step_by(8).map(|at| self.words.get(&at).copied().unwrap_or(0));
            Ok(words.flat_map(u64::to_le_bytes).collect())
        }
    }

    /// Allocations lie a gigabyte apart.
    fn at(index: u64) -> u64 {
        START + index * 1024 * MB
    }

    fn reach(sizes: &[(u64, Memory)], words: &[(u64, u64)], argument: &[u64]) -> Result<Reach, Halt> {
        let allocations = (0..).zip(sizes).map(|(index, (bytes, memory))| Allocation {
            start: at(index),
            bytes: *bytes,
            memory: memory.clone(),
        });
        let mut gpu = Sparse { allocations: allocations.collect(), words: words.iter().copied().collect() };
        let mut reach =
            Reach::from_arguments(&[Bytes(argument.iter().flat_map(|word| word.to_le_bytes()).collect())], &mut gpu)?;
        reach.follow_tables(&mut gpu)?;
        Ok(reach)
    }

    #[test]
    fn a_list_is_followed_round_its_cycle_and_out_of_its_allocation() {
        let mut words: Vec<_> =
            (0..20_000).map(|node| (at(0) + 16 * node, at(0) + 16 * ((node + 1) % 20_000))).collect();
        words.extend([(at(0) + 16 * 19_999 + 8, at(1) + 40), (at(1) + 48, at(3))]);
        let mut reach = reach(&vec![(MB, Memory::Device); 4], &words, &[at(0)]).unwrap();
        assert_eq!(reach.ranges_within(u64::MAX).unwrap(), [0, 1, 3].map(|index| at(index)..at(index) + MB));
        assert!(reach.pointers.len() < 2 * MOST_POINTERS);
    }

    #[test]
    fn foreign_memory_is_refused_in_an_argument_and_doubted_in_a_struct() {
        for (memory, words) in [(Memory::Host, "host"), (Memory::Managed, "managed"), (Memory::Peer, "another GPU")] {
            let sizes = [(MB, Memory::Device), (MB, memory)];
            assert!(reach(&sizes, &[], &[at(1)]).err().unwrap().to_string().contains(words));
            assert!(reach(&sizes, &[], &[at(0), at(1)]).unwrap().foreign.unwrap().contains(words));
        }
    }

    #[test]
    fn an_allocation_over_the_budget_gives_a_part_from_each_pointer() {
        let mut reach = reach(&[(900 * MB, Memory::Device)], &[], &[at(0) + 3 * MB, at(0) + 896 * MB]).unwrap();
        let expected = [at(0) + 2 * MB..at(0) + 18 * MB, at(0) + 896 * MB..at(0) + 900 * MB];
        assert_eq!((reach.ranges_within(64 * MB).unwrap(), reach.is_partial), (expected.into(), true));
        assert!(reach.ranges_within(MB).unwrap_err().to_string().contains("it reaches 900 MB"));
    }
}
