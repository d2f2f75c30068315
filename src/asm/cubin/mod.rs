//! Reads a cubin's target, kernels and variables straight from the ELF file, with no disassembler.

mod calls;
mod code;
mod data;
mod flops;
mod hashes;
mod kernels;
mod origin;
mod rename;
mod shared;
mod spills;
mod unbind;

use std::collections::{BTreeSet, HashMap};
use std::sync::OnceLock;

use object::read::elf::{ElfFile64, FileHeader, SectionHeader};
use object::{LittleEndian, Object as _, ObjectSection, ObjectSymbol};
use serde::{Deserialize, Serialize};

pub use calls::calls_through_pointer;
pub use data::{Data, Object, Objects};
pub use flops::flops;
pub use origin::{Origin, PTX_SECTION};
pub use rename::renamed;
pub use unbind::unbind;

use super::kernel::Kernel;
use super::names;
use crate::support::arch::Arch;
use crate::support::diagnostic::{Error, Result};

const EM_CUDA: u16 = 190;
/// The bits of `st_other` that mark a kernel, a variable in shared memory, and a managed one.
const ENTRY: u8 = 0x10;
const SHARED: u8 = 0x40;
const MANAGED: u8 = 0x04;

/// Places in the ELF header, and its values. They are read raw, since their meaning is partly NVIDIA's own.
mod header {
    pub const ABI_VERSION: usize = 8;
    pub const TYPE: usize = 16;
    pub const MACHINE: usize = 18;
    pub const VERSION: usize = 20;
    pub const FLAGS: usize = 48;
    pub const RELOCATABLE: u16 = 1;
}

/// The types of symbols.
mod symbol_type {
    pub const OBJECT: u8 = 1;
    pub const FUNCTION: u8 = 2;
    pub const CUDA_OBJECT: u8 = 13;
}

/// Attribute numbers in `.nv.info` and `.nv.compat`.
mod attribute {
    pub const MAX_THREADS: u8 = 0x05;
    pub const EXACT_TARGET: u8 = 0x09;
    pub const REQUIRED_BLOCK: u8 = 0x10;
    pub const FRAME: u8 = 0x11;
    pub const STACK: u8 = 0x12;
    pub const PARAMETER: u8 = 0x17;
    pub const MAX_REGISTERS: u8 = 0x1b;
    pub const REGISTERS: u8 = 0x2f;
    pub const CLUSTER: u8 = 0x3d;
    pub const MAX_CLUSTER_BLOCKS: u8 = 0x3f;
    pub const LARGE_PARAMETER: u8 = 0x45;
    pub const BARRIERS: u8 = 0x4c;
    pub const ANNOTATIONS: u8 = 0x55;
}

/// A `__device__` or `__constant__` variable.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variable {
    pub symbol: String,
    pub size: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Module {
    pub arch: Arch,
    /// It is false for a relocatable object, which must be linked before it can be launched.
    pub linked: bool,
    /// They are sorted by name.
    pub kernels: Vec<Kernel>,
    pub variables: Vec<Variable>,
}

impl Module {
    /// The variable that has this name in every build.
    pub fn variable(&self, name: &str) -> Option<&Variable> {
        self.variables.iter().find(|variable| names::of_variable(&variable.symbol) == name)
    }
}

#[derive(Default)]
struct Section<'a> {
    name: &'a str,
    data: &'a [u8],
    size: u64,
    alignment: u64,
    flags: u64,
    /// The relocations that patch this section, in order.
    relocations: Vec<Relocation>,
    /// These are found once, since in a linked program hundreds of kernels may reach the same functions.
    hash: OnceLock<blake3::Hash>,
    register_limit: OnceLock<Option<u32>>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Relocation {
    offset: u64,
    kind: u32,
    symbol: usize,
    addend: i64,
}

impl Relocation {
    const RELA_BYTES: usize = 24;
    const REL_BYTES: usize = 16;

    /// The size of an entry in the section with this name, if that holds relocations.
    fn size_in(section: &str) -> Option<usize> {
        if section.starts_with(".rela.") {
            Some(Self::RELA_BYTES)
        } else if section.starts_with(".rel.") {
            Some(Self::REL_BYTES)
        } else {
            None
        }
    }

    /// Reads an entry of a `.rela` section, or one of a `.rel` section, which has no addend.
    fn read(entry: &[u8]) -> Self {
        let word = |index: usize| entry.as_chunks().0.get(index).map_or(0, |&bytes| u64::from_le_bytes(bytes));
        Self { offset: word(0), kind: word(1) as u32, symbol: (word(1) >> 32) as usize, addend: word(2) as i64 }
    }
}

#[derive(Default)]
struct Symbol<'a> {
    name: &'a str,
    section: Option<usize>,
    value: u64,
    size: u64,
    is_function: bool,
    is_kernel: bool,
    is_variable: bool,
    is_shared: bool,
    is_managed: bool,
}

struct Elf<'a> {
    arch: Arch,
    version: u32,
    linked: bool,
    sections: Vec<Section<'a>>,
    by_name: HashMap<&'a str, usize>,
    symbols: Vec<Symbol<'a>>,
}

/// Whether `start` is that of an ELF file for an NVIDIA GPU.
pub fn is_cubin(start: &[u8]) -> bool {
    start.starts_with(b"\x7fELF") && start.get(header::MACHINE..header::MACHINE + 2) == Some(&EM_CUDA.to_le_bytes())
}

pub fn target(bytes: &[u8]) -> Result<Arch> {
    Ok(Elf::parse(bytes)?.arch)
}

/// This is quicker than [`parse`], as it reads no code.
pub fn kernel_symbols(bytes: &[u8]) -> Result<Vec<String>> {
    let symbols = Elf::parse(bytes)?.symbols.into_iter();
    Ok(symbols.filter(|symbol| symbol.is_kernel && symbol.section.is_some()).map(|symbol| symbol.name.into()).collect())
}

pub fn parse(bytes: &[u8]) -> Result<Module> {
    let elf = Elf::parse(bytes)?;
    if elf.arch.number < 70 {
        return Err(Error::input(format!("this cubin is for {}; warpdial reads sm_70 and later", elf.arch)));
    }
    let mut kernels = kernels::read(&elf);
    kernels.sort_by(|a, b| a.short_name().cmp(b.short_name()).then_with(|| a.symbol.cmp(&b.symbol)));
    let in_data = |s: &&Symbol| s.is_variable && s.section.is_some_and(|index| is_data(elf.sections[index].name));
    let variables = elf.symbols.iter().filter(in_data).map(|s| Variable { symbol: s.name.into(), size: s.size });
    Ok(Module { arch: elf.arch, linked: elf.linked, kernels, variables: variables.collect() })
}

/// The indices of some kernels' symbols and of those of the functions that they can run, as `nvdisasm -fun` takes them.
pub fn function_indices(bytes: &[u8], kernels: &[&str]) -> Option<Vec<usize>> {
    let elf = Elf::parse(bytes).ok()?;
    let owner = |section: usize| {
        let name = elf.sections[section].name.trim_start_matches(".text.");
        elf.symbols.iter().position(|symbol| symbol.section == Some(section) && symbol.name == name)
    };
    let mut indices = BTreeSet::new();
    for kernel in kernels {
        let text = elf.symbols[elf.kernel_index(kernel)?].section?;
        for section in elf.reachable(text) {
            indices.insert(owner(section)?);
        }
    }
    Some(Vec::from_iter(indices))
}

/// Data that belongs to the module, not to one function.
fn is_data(section: &str) -> bool {
    section.starts_with(".nv.global") || section.strip_prefix(".nv.constant").is_some_and(|bank| !bank.contains('.'))
}

fn damaged(error: object::Error) -> String {
    format!("it is cut short or damaged ({error})")
}

/// The sections by their indices, each with the relocations that patch it.
fn read_sections<'a>(file: &ElfFile64<'a, LittleEndian>) -> Result<Vec<Section<'a>>, String> {
    let table = file.elf_header().sections(LittleEndian, file.data()).map_err(damaged)?;
    let mut sections = vec![Section::default()];
    for section in file.sections() {
        let name = section.name().map_err(damaged)?;
        // A relocatable object gives these a type of NVIDIA's own, and still no bytes.
        let empty = name.starts_with(".nv.shared") || name.starts_with(".nv.local") || name == ".nv.global";
        let data = if empty || name.starts_with(".nv.merc") { &[] } else { section.data().map_err(damaged)? };
        let flags = section.elf_section_header().sh_flags.get(LittleEndian).0;
        sections.push(Section {
            name,
            data,
            size: section.size(),
            alignment: section.align(),
            flags,
            ..Section::default()
        });
    }
    for (index, header) in table.iter().enumerate().take(sections.len()) {
        let Some(stride) = Relocation::size_in(sections[index].name) else { continue };
        let entries = sections[index].data.chunks_exact(stride).map(Relocation::read);
        if let Some(patched) = sections.get_mut(header.sh_info(LittleEndian) as usize) {
            patched.relocations.extend(entries);
            patched.relocations.sort_unstable();
        }
    }
    Ok(sections)
}

/// The symbols by their indices.
fn read_symbols<'a>(file: &ElfFile64<'a, LittleEndian>, section_count: usize) -> Result<Vec<Symbol<'a>>, String> {
    let mut symbols = vec![Symbol::default()];
    for symbol in file.symbols() {
        let raw = object::pod::bytes_of(symbol.elf_symbol());
        let (kind, other) = (raw[4] & 0xf, raw[5]);
        symbols.push(Symbol {
            name: symbol.name().map_err(damaged)?,
            section: symbol.section_index().map(|index| index.0).filter(|&index| index < section_count),
            value: symbol.address(),
            size: symbol.size(),
            is_function: kind == symbol_type::FUNCTION,
            is_kernel: kind == symbol_type::FUNCTION && other & ENTRY != 0,
            is_variable: matches!(kind, symbol_type::OBJECT | symbol_type::CUDA_OBJECT),
            is_shared: other & 0xe0 == SHARED,
            is_managed: other & MANAGED != 0,
        });
    }
    Ok(symbols)
}

impl<'a> Elf<'a> {
    fn parse(bytes: &'a [u8]) -> Result<Self> {
        Self::read(bytes).map_err(|why| {
            Error::input(format!("not a usable cubin: {why}; make one with `nvcc -cubin` or `cuobjdump -xelf all`"))
        })
    }

    fn read(bytes: &'a [u8]) -> Result<Self, String> {
        if !bytes.starts_with(b"\x7fELF") {
            return Err("it is not an ELF file".into());
        }
        let file = ElfFile64::<LittleEndian>::parse(bytes).map_err(damaged)?;
        let field = |at: usize| u16::from_le_bytes([bytes[at], bytes[at + 1]]);
        if !is_cubin(bytes) {
            return Err("it holds code for a CPU, not for an NVIDIA GPU".into());
        }
        let sections = read_sections(&file)?;
        let symbols = read_symbols(&file, sections.len())?;
        let by_name = sections.iter().enumerate().map(|(index, section)| (section.name, index)).collect();
        let linked = field(header::TYPE) != header::RELOCATABLE;
        let version = field(header::VERSION).into();
        let mut elf = Self { arch: Arch::DEFAULT, version, linked, sections, by_name, symbols };
        elf.arch = elf.target(bytes[header::ABI_VERSION], field(header::FLAGS).into());
        Ok(elf)
    }

    /// The layout of the flags changed with version 8 of the ABI, and CUDA 13 moved the `a` of `sm_90a` to a section.
    fn target(&self, abi_version: u8, flags: u32) -> Arch {
        let (number, exact_bit) = if abi_version < 8 { (flags & 0xff, 0x800) } else { (flags >> 8, 0x8) };
        let is_exact = flags & exact_bit != 0
            || records(self.data(".nv.compat")).any(|record| record == (attribute::EXACT_TARGET, vec![1]));
        if is_exact { Arch::sm(number).exact() } else { Arch::sm(number) }
    }

    /// The index of a kernel's symbol.
    fn kernel_index(&self, name: &str) -> Option<usize> {
        self.symbols.iter().position(|symbol| symbol.is_kernel && symbol.name == name)
    }

    fn section(&self, name: &str) -> Option<&Section<'a>> {
        self.by_name.get(name).map(|&index| &self.sections[index])
    }

    fn data(&self, name: &str) -> &'a [u8] {
        self.section(name).map_or(&[], |section| section.data)
    }

    fn size(&self, name: &str) -> u32 {
        self.section(name).map_or(0, |section| section.size as u32)
    }

    /// The code sections that `text` can run: its own, its callees', and those of functions that data points to.
    fn reachable(&self, text: usize) -> Vec<usize> {
        let data = (0..self.sections.len()).filter(|&index| is_data(self.sections[index].name));
        let mut order: Vec<_> = std::iter::once(text).chain(data).collect();
        let mut seen = BTreeSet::from([text]);
        let mut next = 0;
        while let Some(&section) = order.get(next) {
            let targets = self.sections[section].relocations.iter().filter_map(|r| self.symbols.get(r.symbol)?.section);
            let code = targets.filter(|&index| self.sections[index].name.starts_with(".text."));
            order.extend(code.filter(|&index| seen.insert(index)));
            next += 1;
        }
        order.retain(|index| seen.contains(index));
        order
    }
}

/// The records of an info section: each attribute with its value as 32-bit words.
fn records(mut bytes: &[u8]) -> impl Iterator<Item = (u8, Vec<u32>)> {
    const SIZED: u8 = 4;
    std::iter::from_fn(move || {
        let (&[format, attribute, low, high], rest) = bytes.split_first_chunk()?;
        let value = u16::from_le_bytes([low, high]);
        let (payload, rest) = rest.split_at_checked(if format == SIZED { value.into() } else { 0 })?;
        bytes = rest;
        let words = payload.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
        Some((attribute, if format == SIZED { words.collect() } else { vec![value.into()] }))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_cubin_is_read_or_refused_and_never_panics() {
        let (_, compiled) = crate::samples::compile("callee_stack.cu", "");
        let (whole, mut random, mut refused) = (&compiled.build.cubin, fastrand::Rng::with_seed(1), 0);
        for _ in 0..3000 {
            let mut bytes =
                whole[..if random.u8(..8) == 0 { random.usize(1..whole.len()) } else { whole.len() }].to_vec();
            for _ in 0..random.usize(1..20) {
                let at = random.usize(..bytes.len());
                bytes[at] = [0, 0xff, random.u8(..)][random.usize(..3)];
            }
            refused += usize::from(parse(&bytes).is_err());
        }
        assert!((300..2700).contains(&refused), "{refused}: both outcomes should be common");
    }
}
