//! The variant's module has variables of its own. This finds those that must be kept in step with the program's.

use crate::asm::cubin::{Data, Module, Object};
use crate::asm::listing::Listing;
use crate::asm::names;
use crate::compile::Build;
use crate::launch::recording::{Place, Recording};
use crate::record::LoadedModule;
use crate::record::wire::SharedVariable;

/// `listing` is the variant's SASS. The error names a variable that cannot be made to agree.
pub fn shared(
    variant: &Build,
    listing: &Listing,
    program: &LoadedModule,
    recording: Option<&Recording>,
) -> Result<Vec<SharedVariable>, String> {
    let (Some(ours), Some(theirs), Ok(module)) =
        (Data::read(&variant.cubin), Data::read(&program.cubin), program.parsed())
    else {
        return Err("its module cannot be read".into());
    };
    let mut shared = Vec::new();
    for (name, object) in ours.used_by(&listing.lines) {
        // The compiler's own strings and tables never change, and an address in a variable holds for one module only.
        let is_compiler_s = name.starts_with('$') || name.starts_with("__");
        let Some(own) = symbol_of(&variant.module, &name).filter(|_| !is_compiler_s && object.pointers.is_empty())
        else {
            continue;
        };
        if object.is_managed {
            return Err(format!("`{name}` is in managed memory"));
        }
        let (Some(original), Some(other)) = (symbol_of(module, &name), theirs.all.get(&name)) else {
            if initial_bytes(&object).is_empty() {
                return Err(format!(
                    "the variant uses the variable `{name}`, which the program does not have, and so never sets"
                ));
            }
            continue;
        };
        if other.size != object.size {
            return Err(format!(
                "`{name}` has {} bytes in the program, and {} in the variant",
                other.size, object.size
            ));
        }
        if initial_bytes(other) != initial_bytes(&object) {
            let Some(recording) = recording else {
                return Err(format!(
                    "`{name}` has another initialiser, and only a recording tells whether the program sets it"
                ));
            };
            let is_set = |place: &Place| matches!(place, Place::Variable(symbol) if names::of_variable(symbol) == name);
            if !recording.regions.iter().any(|region| is_set(&region.place)) {
                continue;
            }
        }
        shared.push(SharedVariable { original, own, bytes: object.size, is_constant: object.is_constant });
    }
    Ok(shared)
}

fn symbol_of(module: &Module, name: &str) -> Option<String> {
    Some(module.variables.iter().find(|variable| names::of_variable(&variable.symbol) == name)?.symbol.clone())
}

/// The zeros at their end are left out.
fn initial_bytes<'a>(object: &Object<'a>) -> &'a [u8] {
    &object.bytes[..object.bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)]
}
