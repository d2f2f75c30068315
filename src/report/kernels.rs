//! The figures of compiled kernels.

use serde_json::{Value, json};

use super::stack::Stack;
use super::table::{Table, figure};
use crate::analysis::occupancy::Resource;
use crate::asm::kernel::{DynamicShared, UnknownStack};
use crate::asm::{Kernel, names};
use crate::compile::Build;
use crate::engine::{ArchOrigin, Block, Compiled, Figures, Workspace};
use crate::support::arch::Arch;
use crate::support::text;

pub const HOW_TO_GIVE_SHARED: &str = "--dynamic-shared BYTES or the launch's `shared_bytes` gives the size";
pub const LONGEST_NAME: usize = 100;
/// So many remarks on single kernels stand under the table.
const MOST_REMARKS: usize = 5;

pub fn json(workspace: &Workspace, compiled: &Compiled, kernel: &Kernel) -> Value {
    json!(workspace.figures(compiled, kernel))
}

/// `50%` for a narrow column. `≤50%` lacks the size of the dynamic shared memory, and `50%?` that of the block.
pub fn occupancy_cell(figures: &Figures) -> String {
    let guess = if figures.threads.is_none() { "?" } else { "" };
    match (figures.occupancy, figures.occupancy_ceiling) {
        (Some(share), _) => format!("{}{guess}", whole_percent(share)),
        (None, Some(ceiling)) => format!("≤{}{guess}", whole_percent(ceiling.occupancy)),
        (None, None) => figure(None::<u32>),
    }
}

fn whole_percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

/// `50% at 256 threads`, with all that this rests on.
pub fn occupancy_in_words(arch: Arch, kernel: &Kernel, block: Block) -> String {
    let Some(ceiling) = block.occupancy_ceiling(arch, kernel) else {
        return match kernel.unknown_stack {
            Some(UnknownStack::Unlinked) => "unknown until it is linked".into(),
            _ => format!("unknown, as the limits of {arch} are"),
        };
    };
    if ceiling.limited_by().contains(&Resource::LaunchBounds) {
        return format!("0%: {ceiling}");
    }
    let guess = if block.is_guessed() { " (a guess)" } else { "" };
    let share = format!("{} at {} threads{guess}", whole_percent(ceiling.fraction()), block.threads);
    match block.dynamic_shared_bytes {
        None if ceiling.blocks > 0 => {
            format!("unknown; {share} if it uses at most {} bytes of dynamic shared memory", ceiling.spare_shared())
        }
        None | Some(0) => share,
        Some(bytes) => format!("{share} and {bytes} bytes of dynamic shared memory"),
    }
}

/// What a kernel's figures leave unsaid. Each remark follows its name.
pub fn remarks(kernel: &Kernel) -> Vec<String> {
    let mut remarks = vec![];
    if let Some(why) = kernel.unknown_stack {
        remarks.push(format!("{why}, so its stack is unknown"));
    }
    if let Some(limit) = kernel.setmaxnreg {
        remarks.push(format!("starts with {} registers, and setmaxnreg gives a warp up to {limit}", kernel.registers));
    }
    remarks
}

/// `NVRTC → ptxas · CUDA 13.0`.
pub fn tools(build: &Build) -> String {
    let mut names: Vec<_> = build.commands.iter().map(|command| command.tool.to_string()).collect();
    names.dedup();
    if names.is_empty() {
        "cubin".into()
    } else {
        format!("{} · CUDA {}", names.join(" → "), build.toolchain.release)
    }
}

/// `sm_90 (default)`.
pub fn target(compiled: &Compiled) -> String {
    let label = if compiled.arch_origin == ArchOrigin::Default { " (default)" } else { "" };
    format!("{}{label}", compiled.build.arch)
}

pub fn text(workspace: &Workspace, compiled: &Compiled, stacks: &[Stack]) -> String {
    let headings = ["kernel", ">registers", ">spill st", ">spill ld", ">stack", ">shared", ">const", ">barriers"];
    let mut table = Table::new(headings.into_iter().chain([">instructions", "occupancy"]));
    let kernels = compiled.kernels();
    for kernel in &kernels {
        table.push([
            names::abbreviated(kernel.short_name(), LONGEST_NAME),
            kernel.registers.to_string(),
            figure(kernel.spill_stores),
            figure(kernel.spill_loads),
            figure(kernel.stack_bytes),
            kernel.shared_bytes.to_string(),
            kernel.constant_bytes.to_string(),
            kernel.barriers.to_string(),
            kernel.instructions.to_string(),
            occupancy_in_words(compiled.build.arch, kernel, workspace.block(compiled, kernel)),
        ]);
    }
    let mut shown = format!("{} · {}\n{}", target(compiled), tools(&compiled.build), table.text());
    for line in footnotes(workspace, compiled, &kernels, stacks) {
        shown += &format!("{}\n", text::printable(&line));
    }
    shown
}

fn footnotes(workspace: &Workspace, compiled: &Compiled, kernels: &[&Kernel], stacks: &[Stack]) -> Vec<String> {
    let mut lines = vec![];
    for kernel in kernels {
        let name = names::abbreviated(kernel.short_name(), LONGEST_NAME);
        let mut own = remarks(kernel);
        if let Some(stack) = stacks.iter().find(|stack| stack.kernel.symbol == kernel.symbol) {
            own.extend(stack.remarks());
        }
        lines.extend(own.iter().map(|remark| format!("{name} {remark}")));
    }
    if lines.len() > MOST_REMARKS {
        let more = lines.split_off(MOST_REMARKS).len();
        lines.push(format!("and {more} more like these; -k shows one kernel's"));
    }
    let mut without_size = kernels.to_vec();
    without_size.retain(|kernel| workspace.block(compiled, kernel).dynamic_shared_bytes.is_none());
    if without_size.iter().any(|kernel| kernel.dynamic_shared == DynamicShared::Possible) {
        lines.push("a cubin does not always tell whether a kernel uses dynamic shared memory".into());
    }
    if !without_size.is_empty() {
        lines.push(HOW_TO_GIVE_SHARED.into());
    }
    if let [only] = kernels
        && let Some(occupancy) = workspace.block(compiled, only).occupancy(compiled.build.arch, only)
        && let Some(step) = occupancy.next_step()
    {
        lines.push(step.to_string());
    }
    lines
}
