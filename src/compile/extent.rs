//! Assembling only the kernels that were asked for, where a file has many.

use super::assemble::{Assembler, Object, Unit};
use super::{Compilation, Extent, Purpose, VariantSpec};
use crate::asm::ptx::Entries;
use crate::asm::{Kernel, names};
use crate::options::{AssemblerChoice, Consumer};
use crate::support::diagnostic::Result;

/// Less PTX than this takes ptxas too little time to be worth leaving out.
const LEAST_BYTES_SAVED: usize = 64 << 10;
/// With these flags of ptxas, kernels share the code of their callees or checks, or the user chooses among them.
const WHOLE_FILE_FLAGS: [&str; 10] = [
    "--compile-only",
    "-c",
    "--extensible-whole-program",
    "-ewp",
    "--device-debug",
    "-g",
    "--entry",
    "-e",
    "--sanitize",
    "-sanitize",
];

/// The part of a source's PTX that is assembled.
pub(super) struct Part {
    pub unit: Unit,
    /// The file's kernels, by name only.
    pub all_kernels: Vec<Kernel>,
    /// The symbols of those that the build is for. The unit may hold a few more.
    wanted: Vec<String>,
}

impl VariantSpec {
    /// Those of a file's kernels that a build must have. It is empty if a name matches none.
    fn wanted_among<'k>(&self, kernels: &'k [Kernel], instance: Option<&str>) -> Vec<&'k Kernel> {
        let asked_for = names::asked_for(kernels, instance.or(self.kernel.as_deref()));
        let mut named = match &self.extent {
            Extent::WholeFile => return kernels.iter().collect(),
            Extent::AskedFor => return asked_for,
            Extent::Named(name) => names::matching(kernels, name),
            Extent::Preview(preview) => names::matching(kernels, &preview.symbol),
        };
        named.retain(|kernel| asked_for.iter().any(|asked| asked.symbol == kernel.symbol));
        if named.is_empty() { asked_for } else { named }
    }
}

impl Compilation<'_> {
    /// The machine code of the wanted kernels alone. There is none where that saves little, or may be other code.
    pub(super) fn assemble_part(self, assembler: &dyn Assembler, unit: &Unit) -> Result<Option<(Part, Object)>> {
        let Some(part) = self.part_of(unit) else { return Ok(None) };
        let mut objects = assembler.assemble(self, std::slice::from_ref(&part.unit))?;
        let Some(mut object) = objects.pop() else { return Ok(None) };
        object.module.kernels.retain(|kernel| part.wanted.contains(&kernel.symbol));
        if object.module.kernels.iter().any(shares_a_callee) {
            return Ok(None);
        }
        Ok(Some((part, object)))
    }

    fn part_of(self, unit: &Unit) -> Option<Part> {
        let spec = self.spec;
        let needs_whole_file = |flag: &String| WHOLE_FILE_FLAGS.contains(&flag.split('=').next().unwrap_or_default());
        if unit.ptx.len() < LEAST_BYTES_SAVED
            || self.purpose == Purpose::Scan
            || matches!((&spec.extent, &spec.kernel), (Extent::WholeFile, _) | (Extent::AskedFor, None))
            || spec.settings.assembler() != AssemblerChoice::Ptxas
            || spec.flags(Consumer::Ptxas).iter().any(needs_whole_file)
        {
            return None;
        }
        let entries = Entries::of(&unit.ptx);
        let all_kernels: Vec<_> = entries.symbols().map(|symbol| Kernel::named(symbol.into())).collect();
        let wanted = spec.wanted_among(&all_kernels, unit.instance.as_deref());
        let wanted: Vec<_> = wanted.iter().map(|kernel| kernel.symbol.clone()).collect();
        let kept = entries.needed_for(&Vec::from_iter(wanted.iter().map(String::as_str)));
        if wanted.is_empty() || entries.bytes_outside(&kept) < LEAST_BYTES_SAVED {
            return None;
        }
        let ptx = entries.only(&kept)?;
        tracing::info!("assembling {} of the file's {} kernels", kept.len(), all_kernels.len());
        Some(Part { unit: unit.with_ptx(ptx), all_kernels, wanted })
    }
}

/// ptxas gives a kernel its own copy of a function where it can. The code of any other depends on all its callers.
fn shares_a_callee(kernel: &Kernel) -> bool {
    let own_copy = kernel.own_copy_prefix();
    kernel.callees.iter().any(|callee| !callee.symbol.starts_with(&own_copy))
}
