//! Adds to each kernel what only the assembler's log and the PTX tell of it.

use std::collections::HashMap;

use crate::asm::kernel::{DynamicShared, Spills, UnknownStack};
use crate::asm::ptx::CallGraph;
use crate::asm::{Kernel, log};

/// `logs` are those of all the objects that the kernels were made of.
pub fn complete(kernels: &mut [Kernel], calls: &CallGraph, logs: &[&str]) {
    let spills: HashMap<_, _> = logs.iter().flat_map(|text| log::spills(text)).collect();
    for kernel in kernels {
        if let Some(logged) = total_spills(kernel, &spills) {
            kernel.set_spills(logged);
        }
        // Only the cubin knows where a call through a pointer leads, and only the PTX knows what ptxas inlined.
        let own_copy = kernel.own_copy_prefix();
        let callees = kernel.callees.iter().map(|callee| callee.symbol.trim_start_matches(&own_copy));
        let functions: Vec<_> = callees.chain([kernel.symbol.as_str()]).collect();
        let dynamic_shared = dynamic_shared(kernel, &functions, calls);
        if matches!(kernel.unknown_stack, None | Some(UnknownStack::Undetermined)) && calls.uses(&functions, "alloca") {
            kernel.set_unknown_stack(UnknownStack::Alloca);
        }
        kernel.dynamic_shared = dynamic_shared;
    }
}

/// For the kernels of a binary's cubin that was made of this PTX.
pub fn complete_from_ptx(kernels: &mut [Kernel], ptx: &str) {
    complete(kernels, &CallGraph::new([ptx]), &[]);
}

/// The spills of a kernel and of all that it can call, if the logs have them all.
fn total_spills(kernel: &Kernel, spills: &HashMap<String, Spills>) -> Option<Spills> {
    let mut total = *spills.get(&kernel.symbol)?;
    for callee in &kernel.callees {
        match spills.get(&callee.symbol) {
            Some(&own) => total = total.plus(own),
            None if callee.may_spill => return None,
            None => {}
        }
    }
    Some(total)
}

fn dynamic_shared(kernel: &Kernel, functions: &[&str], calls: &CallGraph) -> DynamicShared {
    if calls.uses_dynamic_shared(functions) {
        DynamicShared::Used
    } else if kernel.dynamic_shared == DynamicShared::Possible && functions.iter().all(|name| calls.defines(name)) {
        DynamicShared::Unused
    } else {
        kernel.dynamic_shared
    }
}
