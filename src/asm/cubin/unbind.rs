//! Cuts a cubin's code loose from some of its variables, so that it can be pointed at those of another module.

use std::collections::BTreeMap;

use object::LittleEndian;
use object::read::elf::{ElfFile64, FileHeader, SectionHeader};

use super::{Relocation, damaged};

const SYMBOL_BYTES: usize = 24;
const ADDRESS_BYTES: usize = 8;
/// A section's header holds its size this far in.
const SIZE_FIELD: usize = 32;

/// Eight bytes of a cubin, where the loader would have written a variable's address plus `addend`.
#[derive(Debug, PartialEq)]
pub struct AddressSlot {
    pub at: usize,
    pub addend: i64,
}

/// Removes the relocations against the variables with these symbols, and gives the slots that each has left to fill.
pub fn unbind(cubin: &mut [u8], symbols: &[&str]) -> Result<BTreeMap<String, Vec<AddressSlot>>, String> {
    let original = cubin.to_vec();
    let bytes = &original[..];
    let file = ElfFile64::<LittleEndian>::parse(bytes).map_err(damaged)?;
    let table = file.elf_header().sections(LittleEndian, bytes).map_err(damaged)?;
    let section = |index: u32| table.section(object::SectionIndex(index as usize)).map_err(damaged);
    let name_of =
        |header| Ok::<_, String>(String::from_utf8_lossy(table.section_name(LittleEndian, header).map_err(damaged)?));
    let offset_of = |part: &[u8]| part.as_ptr().addr() - bytes.as_ptr().addr();

    let mut slots = BTreeMap::<String, Vec<AddressSlot>>::new();
    for header in table.iter() {
        let section_name = name_of(header)?;
        if section_name.contains("debug") {
            continue;
        }
        // From sm_100 on, a cubin has a second set of these sections, with a symbol table of their own.
        let Some(stride) = Relocation::size_in(section_name.trim_start_matches(".nv.merc")) else { continue };
        let (target, symbol_table) = (section(header.sh_info(LittleEndian))?, section(header.sh_link(LittleEndian))?);
        let names = section(symbol_table.sh_link(LittleEndian))?.data(LittleEndian, bytes).map_err(damaged)?;
        let all_symbols = symbol_table.data(LittleEndian, bytes).map_err(damaged)?;
        let (entries, mut kept) = (header.data(LittleEndian, bytes).map_err(damaged)?, Vec::new());
        for entry in entries.chunks_exact(stride) {
            let relocation = Relocation::read(entry);
            let name = symbol_name(all_symbols, names, relocation.symbol);
            let Some(symbol) = symbols.iter().find(|symbol| Some(symbol.as_bytes()) == name) else {
                kept.extend(entry);
                continue;
            };
            if name_of(target)?.contains(".text.") {
                return Err(format!("the address of `{symbol}` is built into its instructions, as with -G or -rdc"));
            }
            let data = target.data(LittleEndian, bytes).map_err(damaged)?;
            let slot = data.get(relocation.offset as usize..).and_then(<[u8]>::first_chunk::<ADDRESS_BYTES>);
            let slot = slot.ok_or("a relocation lies outside its section")?;
            let addend = if stride == Relocation::RELA_BYTES { relocation.addend } else { i64::from_le_bytes(*slot) };
            slots.entry(symbol.to_string()).or_default().push(AddressSlot { at: offset_of(slot), addend });
        }
        if kept.len() < entries.len() {
            cubin[offset_of(entries)..][..kept.len()].copy_from_slice(&kept);
            let size_at = offset_of(object::pod::bytes_of(header)) + SIZE_FIELD;
            cubin[size_at..][..8].copy_from_slice(&(kept.len() as u64).to_le_bytes());
        }
    }
    Ok(slots)
}

fn symbol_name<'a>(symbols: &[u8], names: &'a [u8], index: usize) -> Option<&'a [u8]> {
    let start = u32::from_le_bytes(*symbols.get(index * SYMBOL_BYTES..)?.first_chunk()?);
    names.get(start as usize..)?.split(|&byte| byte == 0).next()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::asm::cubin::Data;

    #[test]
    fn a_variable_leaves_slots_where_its_address_was_and_the_others_stay_bound() {
        for arch in ["sm_75", "sm_90", "sm_120"] {
            let (_, compiled) = crate::samples::compile("programs/variables.cu", &format!("arch={arch}"));
            let mut cubin = compiled.build.cubin.to_vec();
            let slots = unbind(&mut cubin, &["total"]).unwrap().remove("total").unwrap();
            assert!(slots.iter().any(|slot| slot.addend == 4), "{arch}");
            for slot in &slots {
                cubin[slot.at..][..8].fill(0xee);
            }
            let data = Data::read(&cubin).unwrap().all;
            let targets: Vec<_> =
                data.values().flat_map(|object| object.pointers.values()).map(|(name, _)| name).collect();
            assert_eq!(targets, ["second"], "{arch}");
            assert_eq!(data["second"].bytes, [0xee; 8]);
            assert_eq!(data["c[0x4]"].bytes.iter().filter(|&&byte| byte == 0xee).count(), 8);
        }
        let (_, debug) = crate::samples::compile("programs/variables.cu", "debug");
        assert!(
            unbind(&mut debug.build.cubin.to_vec(), &["total"]).unwrap_err().contains("built into its instructions")
        );
    }
}
