//! The variant's module has variables of its own, and must use the program's.
//!
//! Its code is pointed at the program's `__device__` variables. `__constant__` ones lie in a bank of the module, so
//! their values are copied before each launch.

use crate::asm::cubin::{self, Data, Module, Object};
use crate::asm::listing::Listing;
use crate::asm::names;
use crate::compile::Build;
use crate::record::LoadedModule;
use crate::record::wire::{AddressSlot, Constant, SharedVariable};

/// The compiler's own strings and tables never change, and their names mean other things in each module.
const COMPILER_S_PREFIXES: [&str; 5] = ["$", "__unnamed", "__const", "__cudart", "__nv"];

#[derive(Default)]
pub struct Variables {
    pub shared: Vec<SharedVariable>,
    pub constants: Vec<Constant>,
}

/// `listing` is the variant's SASS, and `cubin` a copy of its cubin, which is left with slots for the addresses. The error
/// names a variable that cannot be made to agree.
pub fn bind(variant: &Build, listing: &Listing, program: &LoadedModule, cubin: &mut [u8]) -> Result<Variables, String> {
    let (Some(ours), Some(theirs), Ok(module)) =
        (Data::read(&variant.cubin), Data::read(&program.cubin), program.parsed())
    else {
        return Err("its module cannot be read".into());
    };
    let (mut variables, mut in_memory) = (Variables::default(), Vec::new());
    for (name, object) in ours.used_by(&listing.lines) {
        let is_compiler_s = COMPILER_S_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
        let Some(own) = symbol_of(&variant.module, &name).filter(|_| !is_compiler_s) else { continue };
        let (Some(original), Some(other)) = (symbol_of(module, &name), theirs.all.get(&name)) else {
            if initial_bytes(&object).is_empty() && object.pointers.is_empty() {
                return Err(format!(
                    "the variant uses the variable `{name}`, which the program does not have, and so never sets"
                ));
            }
            continue;
        };
        check_agreement(&object, other).map_err(|why| format!("`{name}` {why}"))?;
        if object.is_constant {
            variables.constants.push(Constant { original, own, bytes: object.size });
        } else {
            in_memory.push((own, original));
        }
    }
    let mut slots = cubin::unbind(cubin, &Vec::from_iter(in_memory.iter().map(|(own, _)| own.as_str())))?;
    for (own, original) in in_memory {
        let slots = slots.remove(&own).unwrap_or_default().into_iter();
        let slots = slots.map(|slot| AddressSlot { at: slot.at as u64, addend: slot.addend as u64 }).collect();
        variables.shared.push(SharedVariable { original, slots });
    }
    Ok(variables)
}

fn check_agreement(ours: &Object, theirs: &Object) -> Result<(), String> {
    if ours.is_managed || theirs.is_managed {
        Err("is in managed memory".into())
    } else if ours.size != theirs.size {
        Err(format!("has {} bytes in the program, and {} in the variant", theirs.size, ours.size))
    } else if (initial_bytes(ours), &ours.pointers) != (initial_bytes(theirs), &theirs.pointers) {
        Err("has another initialiser in the variant, and nothing tells whether or when the program sets it".into())
    } else {
        Ok(())
    }
}

fn symbol_of(module: &Module, name: &str) -> Option<String> {
    Some(module.variables.iter().find(|variable| names::of_variable(&variable.symbol) == name)?.symbol.clone())
}

/// The zeros at their end are left out.
fn initial_bytes<'a>(object: &Object<'a>) -> &'a [u8] {
    &object.bytes[..object.bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)]
}
