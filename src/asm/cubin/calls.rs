//! Which functions of a cubin a kernel can run, and whether its stack has a bound.
//!
//! The stack size that a cubin records cannot be taken at its word: for a whole program that recurses, and for
//! `alloca` anywhere, it leaves out all that has no bound and says nothing of that.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::code::{self, INSTRUCTION_BYTES, Instruction};
use super::{Elf, Symbol};
use crate::asm::kernel::UnknownStack;

/// The driver supplies these functions, and those that start with [`DRIVER_PREFIXES`], when it loads a cubin.
const DRIVER_FUNCTIONS: [&str; 6] = ["vprintf", "vfprintf", "malloc", "free", "__assertfail", "__profile"];
const DRIVER_PREFIXES: [&str; 2] = ["__cuda_syscall", "cnp"];

/// `.nv.callgraph` holds lists of pairs, each of which opens with a pair of 0 and its number.
mod list {
    /// A caller and its callee.
    pub const CALLS: i32 = -1;
    /// A function whose address is taken, and its prototype.
    pub const ADDRESS_TAKEN: i32 = -2;
    /// A caller, and the prototype of what it calls through a pointer.
    pub const INDIRECT_CALLS: i32 = -3;
}

#[derive(Default)]
struct Function {
    /// They include all that a call through a pointer may lead to.
    callees: BTreeSet<usize>,
    calls_through_pointer: bool,
    /// It calls through a pointer, and the cubin has no function that could be meant.
    calls_unknown_code: bool,
    uses_alloca: bool,
}

/// Whether the kernel with this symbol, or any function that it can run, calls through a pointer.
pub fn calls_through_pointer(cubin: &[u8], symbol: &str) -> bool {
    let Ok(elf) = Elf::parse(cubin) else { return false };
    let Some(kernel) = elf.kernel_index(symbol) else { return false };
    let calls = Calls::read(&elf);
    calls.users_callees(kernel).into_iter().chain([kernel]).any(|caller| calls.calls_through_pointer(caller))
}

/// The functions of a cubin, by the indices of their symbols.
pub(super) struct Calls<'a> {
    elf: &'a Elf<'a>,
    functions: HashMap<usize, Function>,
}

impl<'a> Calls<'a> {
    pub(super) fn read(elf: &'a Elf<'a>) -> Self {
        let mut starts_by_section = HashMap::<usize, BTreeMap<u64, usize>>::new();
        for (index, symbol) in elf.symbols.iter().enumerate() {
            if symbol.is_function
                && let Some(section) = symbol.section
            {
                starts_by_section.entry(section).or_default().insert(symbol.value, index);
            }
        }
        let mut calls = Self { elf, functions: HashMap::new() };
        for (section, starts) in &starts_by_section {
            for (position, instruction) in code::instructions(elf.sections[*section].data).enumerate() {
                calls.read_instruction(instruction, (position * INSTRUCTION_BYTES) as u64, starts);
            }
        }
        calls.read_calls_between_sections();
        calls
    }

    /// In a whole program, each kernel has copies of its callees in its own section, at the offsets of `starts`.
    fn read_instruction(&mut self, instruction: Instruction, offset: u64, starts: &BTreeMap<u64, usize>) {
        let distance = instruction.call_distance(self.elf.arch);
        if distance.is_none() && !instruction.is_indirect_call() && !instruction.is_alloca() {
            return;
        }
        let Some((_, &owner)) = starts.range(..=offset).next_back() else { return };
        let function = self.functions.entry(owner).or_default();
        if let Some(distance) = distance {
            // ptxas also makes plain jumps of this instruction, and those lead to the start of no function.
            let target = (offset + INSTRUCTION_BYTES as u64).saturating_add_signed(distance);
            if target > 0 {
                function.callees.extend(starts.get(&target));
            }
        } else if instruction.is_indirect_call() {
            let copies = starts.range(1..).map(|(_, &index)| index);
            function.call_one_of(copies.filter(|&index| !is_built_in(&self.elf.symbols[index])).collect());
        } else {
            function.uses_alloca = true;
        }
    }

    fn read_calls_between_sections(&mut self) {
        let mut lists = HashMap::<i32, Vec<(usize, usize)>>::new();
        let mut current = 0;
        for &[first, second] in self.elf.data(".nv.callgraph").as_chunks::<4>().0.as_chunks().0 {
            match (u32::from_le_bytes(first), i32::from_le_bytes(second)) {
                (0, number) => current = number,
                (symbol, other) => lists.entry(current).or_default().push((symbol as usize, other as usize)),
            }
        }
        let pairs = |number| lists.get(&number).into_iter().flatten().copied();
        for (caller, callee) in pairs(list::CALLS) {
            self.functions.entry(caller).or_default().callees.insert(callee);
        }
        for (caller, prototype) in pairs(list::INDIRECT_CALLS) {
            let targets = pairs(list::ADDRESS_TAKEN).filter(|&(_, own)| own == prototype).map(|(symbol, _)| symbol);
            self.functions.entry(caller).or_default().call_one_of(targets.collect());
        }
    }

    /// The functions that `kernel` can call at any depth, without those of the driver.
    pub(super) fn callees(&self, kernel: usize) -> Vec<usize> {
        self.walk(kernel, |_| true)
    }

    /// The same without those that are built in, and without what only those call.
    pub(super) fn users_callees(&self, kernel: usize) -> Vec<usize> {
        self.walk(kernel, |symbol| !is_built_in(symbol) || symbol.section.is_none())
    }

    pub(super) fn calls_through_pointer(&self, caller: usize) -> bool {
        self.functions.get(&caller).is_some_and(|function| function.calls_through_pointer)
    }

    fn walk(&self, kernel: usize, is_followed: fn(&Symbol) -> bool) -> Vec<usize> {
        let mut seen = BTreeSet::new();
        let mut pending = vec![kernel];
        while let Some(caller) = pending.pop() {
            for callee in self.direct_callees(caller) {
                if is_followed(&self.elf.symbols[callee]) && seen.insert(callee) {
                    pending.push(callee);
                }
            }
        }
        seen.into_iter().collect()
    }

    fn direct_callees(&self, caller: usize) -> impl Iterator<Item = usize> {
        let all = self.functions.get(&caller).into_iter().flat_map(|function| function.callees.iter().copied());
        // A kernel that another one launches has a stack and shared memory of its own.
        all.filter(|&index| self.elf.symbols.get(index).is_some_and(|s| !s.is_kernel && !is_from_driver(s)))
    }

    /// Why the stack of `kernel`, which can run `callees`, has no known bound.
    pub(super) fn unknown_stack(&self, kernel: usize, callees: &[usize], is_linked: bool) -> Option<UnknownStack> {
        let symbols = || callees.iter().map(|&index| &self.elf.symbols[index]);
        let has_own_callees = symbols().any(|symbol| !is_built_in(symbol));
        if symbols().any(|symbol| symbol.section.is_none()) || (has_own_callees && !is_linked) {
            return Some(UnknownStack::Unlinked);
        }
        let functions = || callees.iter().chain([&kernel]).filter_map(|index| self.functions.get(index));
        let on_cycles = self.callers_of_cycles(callees);
        if on_cycles.iter().any(|index| self.functions[index].calls_through_pointer) {
            Some(UnknownStack::IndirectCall)
        } else if !on_cycles.is_empty() {
            Some(UnknownStack::Recursion)
        } else if functions().any(|function| function.uses_alloca) {
            Some(UnknownStack::Alloca)
        } else if functions().any(|function| function.calls_unknown_code) {
            Some(UnknownStack::IndirectCall)
        } else {
            None
        }
    }

    /// Those of `functions` that lead into a cycle of calls. They are what is left when leaves are taken off.
    fn callers_of_cycles(&self, functions: &[usize]) -> BTreeSet<usize> {
        let mut left: BTreeSet<_> = functions.iter().copied().collect();
        loop {
            let has_callee_left = |&caller: &usize| self.direct_callees(caller).any(|callee| left.contains(&callee));
            let kept: BTreeSet<_> = left.iter().copied().filter(has_callee_left).collect();
            if kept.len() == left.len() {
                return kept;
            }
            left = kept;
        }
    }
}

impl Function {
    fn call_one_of(&mut self, targets: Vec<usize>) {
        self.calls_through_pointer = true;
        self.calls_unknown_code |= targets.is_empty();
        self.callees.extend(targets);
    }
}

fn is_from_driver(symbol: &Symbol) -> bool {
    let has_prefix = DRIVER_PREFIXES.iter().any(|prefix| symbol.name.starts_with(prefix));
    symbol.section.is_none() && (has_prefix || DRIVER_FUNCTIONS.contains(&symbol.name))
}

/// Whether it is a routine that ptxas adds by itself, such as that for a division, or one of the device runtime.
fn is_built_in(symbol: &Symbol) -> bool {
    symbol.name.rsplit('$').next().is_some_and(|name| name.starts_with("__cuda"))
}
