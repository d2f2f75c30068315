//! The figures of each kernel in a cubin.

use std::collections::{BTreeSet, HashMap};

use super::calls::Calls;
use super::code::{self, Instruction};
use super::{Elf, Section, attribute, records};
use crate::asm::kernel::{Callee, Kernel, Parameter, Spills, UnknownStack};

/// From sm_90 on, a linked kernel's shared section includes this much for the system.
const RESERVED_SHARED: u32 = 1024;
/// The stack size that the linker records for a kernel that recurses.
const UNBOUNDED: u32 = u32::MAX;

/// What is read once for all the kernels of a module.
struct Reader<'a> {
    elf: &'a Elf<'a>,
    /// The module-wide records, by their attribute and the index of their function's symbol.
    figures: HashMap<(u8, usize), u32>,
    calls: Calls<'a>,
    data_hash: [u8; 32],
    may_declare_dynamic_shared: bool,
    marks_spills: bool,
}

pub(super) fn read(elf: &Elf) -> Vec<Kernel> {
    let figures = records(elf.data(".nv.info"))
        .filter_map(|(attribute, words)| Some(((attribute, *words.first()? as usize), *words.get(1)?)));
    let reader = Reader {
        elf,
        figures: figures.collect(),
        calls: Calls::read(elf),
        data_hash: elf.hash_data(),
        may_declare_dynamic_shared: elf.may_declare_dynamic_shared(),
        marks_spills: elf.marks_spills(),
    };
    let entries = elf.symbols.iter().enumerate().filter(|(_, symbol)| symbol.is_kernel);
    entries.filter_map(|(index, _)| reader.kernel(index)).collect()
}

impl Reader<'_> {
    fn figure(&self, attribute: u8, function: usize) -> Option<u32> {
        self.figures.get(&(attribute, function)).copied()
    }

    fn kernel(&self, index: usize) -> Option<Kernel> {
        let (elf, symbol) = (self.elf, &self.elf.symbols[index]);
        let text = symbol.section?;
        let shared = elf.size(&format!(".nv.shared.{}", symbol.name));
        let reserved = if elf.linked && elf.arch.number >= 90 { RESERVED_SHARED } else { 0 };
        let literals = elf.size(&format!(".nv.constant2.{}", symbol.name));
        let mut kernel = Kernel {
            registers: self.figure(attribute::REGISTERS, index)?,
            stack_bytes: self.figure(attribute::STACK, index).filter(|&bytes| bytes != UNBOUNDED),
            shared_bytes: shared.saturating_sub(reserved),
            constant_bytes: elf.size(".nv.constant3").saturating_add(literals),
            // Older cubins keep this in the section's flags.
            barriers: (elf.sections[text].flags >> 20) as u32 & 0x1f,
            ..Kernel::named(symbol.name.into())
        };
        read_attributes(&mut kernel, elf.data(&format!(".nv.info.{}", symbol.name)));
        let functions = elf.reachable(text);
        kernel.instructions = functions.iter().map(|&f| code::instruction_count(elf.sections[f].data)).sum();
        (kernel.code_hash, kernel.data_hash) = elf.hash_kernel(&kernel, &functions, &self.data_hash);
        self.follow_calls(&mut kernel, index);
        Some(kernel)
    }

    /// Adds the figures that depend on what the kernel calls.
    fn follow_calls(&self, kernel: &mut Kernel, index: usize) {
        let elf = self.elf;
        let callees = self.calls.callees(index);
        // The header of an extensible program says that it is linked, while it still lacks this record.
        let is_linked = self.figure(attribute::STACK, index).is_some();
        if let Some(why) = self.calls.unknown_stack(index, &callees, is_linked) {
            kernel.set_unknown_stack(why);
        } else if !is_linked {
            kernel.stack_bytes = self.figure(attribute::FRAME, index);
        } else if kernel.stack_bytes.is_none() {
            kernel.set_unknown_stack(UnknownStack::Undetermined);
        }
        for callee in self.calls.users_callees(index) {
            let may_spill = self.figure(attribute::FRAME, callee) != Some(0);
            kernel.callees.push(Callee { symbol: elf.symbols[callee].name.into(), may_spill });
        }
        let sections: BTreeSet<_> = callees.iter().chain([&index]).filter_map(|&f| elf.symbols[f].section).collect();
        let sections = Vec::from_iter(sections);
        kernel.setmaxnreg = sections.iter().filter_map(|&section| register_limit(&elf.sections[section])).max();
        kernel.dynamic_shared = elf.dynamic_shared(kernel, &sections, self.may_declare_dynamic_shared);
        // ptxas fits the callees in the kernel's own section to their callers, unless they recurse or are pointed to.
        let is_unfitted = kernel.unknown_stack == Some(UnknownStack::Recursion)
            || callees.iter().chain([&index]).any(|&caller| self.calls.calls_through_pointer(caller));
        let has_standard_calls = |section| is_unfitted || Some(section) != elf.symbols[index].section;
        // Code that is yet to be linked may spill in what it calls, and code without a stack has nowhere to spill to.
        if self.marks_spills
            && callees.iter().all(|&callee| elf.symbols[callee].section.is_some())
            && let Some(spills) = elf.marked_spills(&sections, has_standard_calls)
        {
            kernel.set_spills(spills);
        } else if kernel.stack_bytes == Some(0) {
            kernel.set_spills(Spills::default());
        }
    }
}

fn register_limit(section: &Section) -> Option<u32> {
    let find = || code::instructions(section.data).filter_map(Instruction::register_limit).max();
    *section.register_limit.get_or_init(find)
}

/// Reads the records of the kernel's own info section.
fn read_attributes(kernel: &mut Kernel, info: &[u8]) {
    let mut parameters = Vec::new();
    for (attribute, words) in records(info) {
        match (attribute, &words[..]) {
            (attribute::PARAMETER, &[_, place, size]) => parameters.push((place, size >> 18)),
            (attribute::LARGE_PARAMETER, &[_, place, size]) => parameters.push((place, size & 0xffff)),
            (attribute::MAX_THREADS, &[x, y, z]) => kernel.max_threads = Some(x.saturating_mul(y).saturating_mul(z)),
            (attribute::REQUIRED_BLOCK, &[x, y, z]) => kernel.required_block = Some([x, y, z]),
            (attribute::CLUSTER, &[x, y, z]) => kernel.cluster = Some([x, y, z]),
            (attribute::MAX_CLUSTER_BLOCKS, &[blocks]) => kernel.max_cluster_blocks = Some(blocks),
            (attribute::MAX_REGISTERS, &[count]) => kernel.max_registers = Some(count),
            (attribute::BARRIERS, &[count]) => kernel.barriers = count,
            _ => {}
        }
    }
    parameters.sort_by_key(|(place, _)| place & 0xffff);
    kernel.parameters = parameters.into_iter().map(|(place, size)| Parameter { offset: place >> 16, size }).collect();
}
