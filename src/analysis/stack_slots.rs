//! The objects that a kernel's PTX keeps in local memory, and the source lines that use each.
//!
//! A front end gives each function one `.local` array, and takes each object's address by adding its offset to the start of
//! that. Spills are not among them, since the assembler makes those.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::asm::listing::{Kind, Line, Listing, Place};
use crate::asm::ptx;

/// NVVM keeps the local and the generic address of a function's frame in these.
const FRAME_POINTERS: [&str; 2] = ["%SPL", "%SP"];
/// An address that goes round a loop is written after it is first read, so one pass does not find them all.
const PASSES: usize = 3;

pub struct StackSlot {
    /// It reaches to the next slot.
    pub bytes: u32,
    /// The lines of the kernel's own file that use it, the one that does so most first.
    pub lines: Vec<Place>,
    /// Each distinct line that uses it, with the calls that it was inlined at.
    pub chains: BTreeSet<Vec<Place>>,
}

/// The slots that are indexed or passed on. ptxas may keep one that is only used at fixed places in registers.
pub fn of(listing: &Listing) -> Vec<StackSlot> {
    let functions = listing.lines.split(|line| line.kind == Kind::Function);
    functions.flat_map(|function| of_function(listing, function)).collect()
}

fn of_function(listing: &Listing, lines: &[Line]) -> Vec<StackSlot> {
    let Some(frame_bytes) = lines.iter().find_map(frame_size) else { return vec![] };
    let addresses = addresses(lines);
    let mut uses: BTreeMap<u32, Vec<&Line>> = addresses.values().map(|address| (address.slot, Vec::new())).collect();
    let mut needs_memory = BTreeSet::new();
    for line in lines.iter().filter(|line| matches!(line.opcode(), "ld" | "st" | "atom" | "red")) {
        for operand in (0..line.operands.len()).map(|index| line.operand(index)) {
            let Some(address) = ptx::address(operand).and_then(|(name, _)| addresses.get(name)) else { continue };
            uses.entry(address.slot).or_default().push(line);
            if address.is_computed || !operand.starts_with('[') {
                needs_memory.insert(address.slot);
            }
        }
    }
    let ends = uses.keys().skip(1).copied().chain([frame_bytes]);
    let sized = uses.iter().zip(ends).filter(|((offset, _), _)| needs_memory.contains(offset));
    sized.map(|((offset, uses), end)| slot(listing, end.saturating_sub(*offset), uses)).collect()
}

/// The size in `.local .align 16 .b8 __local_depot0[192]`.
fn frame_size(line: &Line) -> Option<u32> {
    if line.kind != Kind::Directive || line.opcode() != ".local" || !line.text.contains("__local_depot") {
        return None;
    }
    line.text.rsplit_once('[')?.1.trim_end_matches(']').parse().ok()
}

/// A register that points into the slot at an offset of the frame.
#[derive(Clone, Copy)]
struct Address {
    slot: u32,
    /// It is not a fixed place in that slot.
    is_computed: bool,
}

fn addresses(lines: &[Line]) -> HashMap<&str, Address> {
    let mut addresses: HashMap<&str, Address> = HashMap::new();
    for _ in 0..PASSES {
        for line in lines.iter().filter(|line| matches!(line.opcode(), "add" | "or" | "mad" | "mov" | "cvta" | "selp"))
        {
            if let Some(mut address) = result_address(line, &addresses) {
                address.is_computed |= addresses.get(line.operand(0)).is_some_and(|known| known.is_computed);
                addresses.insert(line.operand(0), address);
            }
        }
    }
    addresses
}

fn result_address(line: &Line, addresses: &HashMap<&str, Address>) -> Option<Address> {
    if line.opcode() == "add" && FRAME_POINTERS.contains(&line.operand(1)) {
        return Some(Address { slot: line.operand(2).parse().ok()?, is_computed: false });
    }
    let sources: Vec<_> = line.operand_names(1..line.operands.len()).collect();
    let from = sources.iter().find_map(|name| addresses.get(name))?;
    // A pointer that steps through an array is added to itself.
    let is_computed = from.is_computed || sources.len() > 1 || sources.contains(&line.operand(0));
    Some(Address { slot: from.slot, is_computed })
}

fn slot(listing: &Listing, bytes: u32, uses: &[&Line]) -> StackSlot {
    let mut counts: BTreeMap<&Place, usize> = BTreeMap::new();
    let mut chains = BTreeSet::new();
    for line in uses {
        // Line 0 marks code that the compiler has moved or merged.
        if let Some(place) = listing.places.own(line.place).filter(|place| place.line > 0) {
            *counts.entry(place).or_default() += 1;
            chains.insert(listing.places.chain(line.place).cloned().collect());
        }
    }
    let mut lines: Vec<_> = counts.keys().map(|&place| place.clone()).collect();
    lines.sort_by_key(|place| Reverse(counts[place]));
    StackSlot { bytes, lines, chains }
}
