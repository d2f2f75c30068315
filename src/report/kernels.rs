//! The figures of compiled kernels.

use serde_json::{Value, json};

use super::table::{Table, figure};
use crate::analysis::occupancy::Occupancy;
use crate::asm::Kernel;
use crate::compile::Build;
use crate::engine::{ArchOrigin, Block, BlockOrigin, Compiled, Workspace};
use crate::support::text;

pub fn json(workspace: &Workspace, compiled: &Compiled, kernel: &Kernel) -> Value {
    figures(kernel, workspace.block(compiled, kernel), workspace.occupancy(compiled, kernel))
}

pub fn figures(kernel: &Kernel, block: Block, occupancy: Option<Occupancy>) -> Value {
    let limits = occupancy.map(|o| o.limited_by().iter().map(ToString::to_string).collect::<Vec<_>>());
    json!({
        "name": kernel.name,
        "symbol": kernel.symbol,
        "registers": kernel.registers,
        "spill_stores": kernel.spill_stores,
        "spill_loads": kernel.spill_loads,
        "stack_bytes": kernel.stack_bytes,
        "unknown_stack": kernel.unknown_stack,
        "shared_bytes": kernel.shared_bytes,
        "dynamic_shared": kernel.dynamic_shared,
        "constant_bytes": kernel.constant_bytes,
        "barriers": kernel.barriers,
        "instructions": kernel.instructions,
        "occupancy": occupancy.map(|o| o.fraction()),
        "blocks_per_sm": occupancy.map(|o| o.blocks),
        "limited_by": limits,
        "block": block,
        "code_hash": kernel.code_hash,
    })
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

pub fn text(workspace: &Workspace, compiled: &Compiled) -> String {
    let headings = ["kernel", ">registers", ">spill st", ">spill ld", ">stack", ">shared", ">const", ">barriers"];
    let mut table = Table::new(headings.into_iter().chain([">instructions", "occupancy"]));
    let kernels = compiled.kernels();
    for kernel in &kernels {
        let block = workspace.block(compiled, kernel);
        let guess = if block.origin == BlockOrigin::Guess { " (a guess)" } else { "" };
        let occupancy = workspace.occupancy(compiled, kernel);
        table.push([
            text::clip(kernel.short_name(), 100).into(),
            kernel.registers.to_string(),
            figure(kernel.spill_stores),
            figure(kernel.spill_loads),
            figure(kernel.stack_bytes),
            kernel.shared_bytes.to_string(),
            kernel.constant_bytes.to_string(),
            kernel.barriers.to_string(),
            kernel.instructions.to_string(),
            figure(occupancy.map(|o| format!("{:.0}% at {} threads{guess}", o.fraction() * 100.0, block.threads))),
        ]);
    }
    let mut shown = format!("{} · {}\n{}", target(compiled), tools(&compiled.build), table.text());
    if let [only] = kernels[..]
        && let Some(step) = workspace.occupancy(compiled, only).and_then(|occupancy| occupancy.next_step())
    {
        shown += &format!("{step}\n");
    }
    shown
}
