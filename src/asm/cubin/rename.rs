//! Gives a kernel another name in its cubin.

use super::Elf;
use crate::support::diagnostic::{Error, Result};

/// `cubin` with the kernel `from` called `to`, in its symbol and in the names of its sections. Both names are equally
/// long, so nothing moves.
pub fn renamed(cubin: &[u8], from: &str, to: &str) -> Result<Vec<u8>> {
    let elf = Elf::parse(cubin)?;
    if from.len() != to.len() || elf.symbols.iter().any(|symbol| symbol.name == to) {
        return Err(Error::failed(format!("the kernel cannot be renamed to `{to}`")));
    }
    let of_section =
        |name: &&str| name.starts_with('.') && name.strip_suffix(from).is_some_and(|rest| rest.ends_with('.'));
    let names = elf.symbols.iter().map(|symbol| symbol.name).chain(elf.sections.iter().map(|section| section.name));
    let mut renamed = cubin.to_vec();
    for name in names.filter(|name| *name == from || of_section(name)) {
        let end = name.as_ptr().addr() + name.len() - cubin.as_ptr().addr();
        renamed[end - to.len()..end].copy_from_slice(to.as_bytes());
    }
    Ok(renamed)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::asm::cubin::parse;

    #[test]
    fn only_the_name_changes() {
        let (_, compiled) = crate::samples::compile("nbody.cu", "");
        let (cubin, before) = (&compiled.build.cubin, &parse(&compiled.build.cubin).unwrap().kernels[0]);
        let name = format!("W{}", &before.symbol[1..]);
        let after = parse(&renamed(cubin, &before.symbol, &name).unwrap()).unwrap().kernels.remove(0);
        assert_eq!(
            (after.symbol, after.code_hash, after.parameters),
            (name, before.code_hash, before.parameters.clone())
        );
    }
}
