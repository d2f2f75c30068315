//! The hashes of a kernel's code and data.
//!
//! Baselines and saved sweeps hold these hashes, so every byte that goes into one is part of their format.

use super::{Elf, Section, Symbol, is_data};
use crate::asm::kernel::{Kernel, Parameter};
use crate::support::hash::ContentHash;

impl Elf<'_> {
    /// The hash of the data that all kernels of the module share.
    pub(super) fn hash_data(&self) -> [u8; 32] {
        let mut sections: Vec<_> = self.sections.iter().filter(|s| is_data(s.name) && s.size > 0).collect();
        sections.sort_by_key(|section| section.name);
        let mut hasher = blake3::Hasher::new();
        for section in sections {
            self.hash_section(section, hasher.update(section.name.as_bytes()));
        }
        for symbol in self.symbols.iter().filter(|symbol| symbol.is_variable && symbol.is_managed) {
            hasher.update(format!("managed {}", self.identity(symbol)).as_bytes());
        }
        hasher.finalize().into()
    }

    /// The code hash and the data hash of a kernel that can run the code in the sections `functions`.
    ///
    /// The kernel's `stack_bytes` must be the size that the cubin records, even where that is no bound.
    pub(super) fn hash_kernel(
        &self,
        kernel: &Kernel,
        functions: &[usize],
        shared_data: &[u8],
    ) -> (ContentHash, ContentHash) {
        let mut data = blake3::Hasher::new();
        data.update(format!("{} {}", self.arch.number, resources(kernel)).as_bytes()).update(shared_data);
        let mut code = blake3::Hasher::new();
        for &function in functions {
            let name = self.sections[function].name.trim_start_matches(".text.");
            if let Some(literals) = self.section(&format!(".nv.constant2.{name}")) {
                self.hash_section(literals, &mut data);
            }
            self.hash_section(&self.sections[function], &mut code);
        }
        code.update(data.finalize().as_bytes()).update(&kernel.registers.to_le_bytes());
        (code.finalize().into(), data.finalize().into())
    }

    fn hash_section(&self, section: &Section, hasher: &mut blake3::Hasher) {
        hasher.update(&section.size.to_le_bytes()).update(section.data);
        for relocation in &section.relocations {
            let symbol = self.symbols.get(relocation.symbol);
            let target = optional(symbol.map(|symbol| format!("\"{}\"", self.identity(symbol))));
            hasher
                .update(format!("{} {} {target} {}", relocation.offset, relocation.kind, relocation.addend).as_bytes());
        }
    }

    /// Internal symbols carry the file's name, so one that is defined here is known by where it lies.
    fn identity(&self, symbol: &Symbol) -> String {
        match symbol.section.map(|index| &self.sections[index]) {
            Some(home) if is_data(home.name) && self.linked => format!("{}+{}", home.name, symbol.value),
            Some(home) => {
                let hash = home.hash.get_or_init(|| blake3::hash(home.data));
                format!("{hash}+{}/{}", symbol.value, symbol.size)
            }
            None => symbol.name.into(),
        }
    }
}

/// The text that stands for what a kernel needs of its launch.
fn resources(kernel: &Kernel) -> String {
    let parameter = |Parameter { offset, size }: &Parameter| format!("Parameter {{ offset: {offset}, size: {size} }}");
    let parameters: Vec<_> = kernel.parameters.iter().map(parameter).collect();
    let dimensions = |[x, y, z]: [u32; 3]| format!("[{x}, {y}, {z}]");
    let parts = [
        optional(kernel.stack_bytes),
        kernel.shared_bytes.to_string(),
        kernel.barriers.to_string(),
        format!("[{}]", parameters.join(", ")),
        optional(kernel.max_threads),
        optional(kernel.required_block.map(dimensions)),
        optional(kernel.cluster.map(dimensions)),
    ];
    // Stored hashes of kernels without this limit have nothing in its place.
    let limit = kernel.max_cluster_blocks.map_or(String::new(), |blocks| format!(" {blocks}"));
    format!("({}){limit}", parts.join(", "))
}

fn optional(value: Option<impl std::fmt::Display>) -> String {
    match value {
        Some(value) => format!("Some({value})"),
        None => "None".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn resources_are_spelt_as_in_the_stored_hashes() {
        let kernel = Kernel {
            stack_bytes: Some(8),
            barriers: 1,
            parameters: vec![Parameter { offset: 0, size: 8 }, Parameter { offset: 8, size: 4 }],
            cluster: Some([2, 1, 1]),
            ..Kernel::default()
        };
        let expected = "(Some(8), 0, 1, [Parameter { offset: 0, size: 8 }, Parameter { offset: 8, size: 4 }], \
                        None, None, Some([2, 1, 1]))";
        assert_eq!(resources(&kernel), expected);
    }
}
