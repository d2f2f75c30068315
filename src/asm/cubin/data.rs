//! What a cubin's variables and constant banks hold when it is loaded.

use std::collections::BTreeMap;

use super::{Elf, Section, is_data};
use crate::asm::listing::{self, Line};
use crate::asm::{Kernel, names};
use crate::support::arch::Arch;

const ADDRESS_TABLE: &str = ".nv.constant4";
const ADDRESS_BYTES: u64 = 8;

/// A variable, or a bank of constants that the compiler fills.
#[derive(Clone)]
pub struct Object<'a> {
    /// Its offset in its section.
    pub start: u64,
    pub size: u64,
    /// What lies beyond them is zero.
    pub bytes: &'a [u8],
    /// The addresses in it, by their offsets, each as the name of what it points at and an offset from that.
    pub pointers: BTreeMap<u64, (String, i64)>,
    pub is_managed: bool,
    pub is_constant: bool,
}

/// Variables go by their stable names, and banks by the names that SASS has for them.
pub type Objects<'a> = BTreeMap<String, Object<'a>>;

pub struct Data<'a> {
    pub arch: Arch,
    /// The variables, and the table of their addresses.
    pub all: Objects<'a>,
    elf: Elf<'a>,
}

impl<'a> Data<'a> {
    pub fn read(cubin: &'a [u8]) -> Option<Self> {
        let elf = Elf::parse(cubin).ok()?;
        let mut all = Objects::new();
        for symbol in elf.symbols.iter().filter(|symbol| symbol.is_variable) {
            let Some(section) = symbol.section.map(|index| &elf.sections[index]) else { continue };
            if is_data(section.name) {
                let object = Object { is_managed: symbol.is_managed, ..elf.object(section, symbol.value, symbol.size) };
                all.insert(names::of_variable(symbol.name), object);
            }
        }
        if let Some(table) = elf.section(ADDRESS_TABLE) {
            all.insert("c[0x4]".into(), Object { is_constant: false, ..elf.object(table, 0, table.size) });
        }
        Some(Self { arch: elf.arch, all, elf })
    }

    /// The constants that the compiler has put into a bank for `kernel` alone.
    pub fn literals(&self, kernel: &Kernel) -> Option<Object<'a>> {
        let section = self.elf.section(&format!(".nv.constant2.{}", kernel.symbol))?;
        Some(self.elf.object(section, 0, section.size))
    }

    /// Whether `kernel` differs from `theirs` in `other` by no more than the module's strings. Those hold the paths under
    /// which the files were compiled, for any `assert` in any kernel.
    pub fn is_same_but_for_strings(&self, kernel: &Kernel, other: &Self, theirs: &Kernel) -> bool {
        let resources = |own: &Kernel| (own.registers, own.shared_bytes, own.stack_bytes, own.max_threads, own.cluster);
        resources(kernel) == resources(theirs) && self.code_and_data(kernel) == other.code_and_data(theirs)
    }

    fn code_and_data(&self, kernel: &Kernel) -> Vec<(&str, &[u8])> {
        let text = self.elf.by_name.get(format!(".text.{}", kernel.symbol).as_str());
        let code = text
            .into_iter()
            .flat_map(|&text| self.elf.reachable(text))
            .map(|index| ("", self.elf.sections[index].data));
        let literals = self.literals(kernel).map(|literals| ("", literals.bytes));
        let variables = self.all.iter().filter(|(name, _)| !name.starts_with("$str") && !name.starts_with("__unnamed"));
        code.chain(literals).chain(variables.map(|(name, object)| (name.as_str(), object.bytes))).collect()
    }

    /// The variables that this SASS names, and those that they point at. An offset into the bank of `__constant__`
    /// variables may be computed, so one use of that bank counts for them all.
    pub fn used_by(&self, lines: &[Line]) -> Objects<'a> {
        let mut pending = Vec::new();
        if lines.iter().any(|line| line.text.contains("c[0x3]")) {
            pending.extend(self.all.iter().filter(|(_, object)| object.is_constant).map(|(name, _)| name.clone()));
        }
        for line in lines {
            pending.extend(self.addresses_loaded_by(line));
            if let Some(start) = line.text.find('(') {
                pending.extend(
                    listing::words(&line.text, start..line.text.len()).map(|at| names::of_variable(&line.text[at])),
                );
            }
        }
        let mut used = Objects::new();
        while let Some(name) = pending.pop() {
            if let Some(object) = self.all.get(&name)
                && used.insert(name, object.clone()).is_none()
            {
                pending.extend(object.pointers.values().map(|(target, _)| target.clone()));
            }
        }
        used
    }

    fn addresses_loaded_by(&self, line: &Line) -> Vec<String> {
        let (Some((_, rest)), Some(table)) = (line.text.split_once("c[0x4]["), self.all.get("c[0x4]")) else {
            return vec![];
        };
        let digits = rest.trim_start_matches("0x").split(']').next().unwrap_or_default();
        // The first entry is written with `RZ`, and an instruction may read half of an entry, or two.
        let start = u64::from_str_radix(digits, 16).unwrap_or(0) / ADDRESS_BYTES * ADDRESS_BYTES;
        let end = start.saturating_add(if line.has("128") { 2 * ADDRESS_BYTES } else { ADDRESS_BYTES });
        table.pointers.range(start..end).map(|(_, (target, _))| target.clone()).collect()
    }
}

impl<'a> Elf<'a> {
    fn object(&self, section: &Section<'a>, start: u64, size: u64) -> Object<'a> {
        let from_start = section.data.get(start as usize..).unwrap_or_default();
        let mut pointers = BTreeMap::new();
        for relocation in &section.relocations {
            if let Some(offset) = relocation.offset.checked_sub(start)
                && offset < size
                && let Some(symbol) = self.symbols.get(relocation.symbol)
            {
                pointers.insert(offset, (names::of_variable(symbol.name), relocation.addend));
            }
        }
        let bytes = from_start.get(..size as usize).unwrap_or(from_start);
        Object {
            start,
            size,
            bytes,
            pointers,
            is_managed: false,
            is_constant: section.name.starts_with(".nv.constant"),
        }
    }
}
