//! The variant's module has variables of its own, and must use the program's.
//!
//! Its code is pointed at the program's `__device__` variables. `__constant__` ones lie in a bank of the module, so
//! their values are copied before each launch.

use crate::asm::Kernel;
use crate::asm::cubin::{self, Data, Module, Object};
use crate::asm::listing::Listing;
use crate::asm::ptx::CallGraph;
use crate::compile::Build;
use crate::record::LoadedModule;
use crate::record::wire::{AddressSlot, Constant, SharedVariable};

/// The compiler's own strings and tables never change, and their names mean other things in each module.
const GENERATED_PREFIXES: [&str; 5] = ["$", "__unnamed", "__const", "__cudart", "__nv"];

#[derive(Default)]
pub struct Variables {
    pub shared: Vec<SharedVariable>,
    pub constants: Vec<Constant>,
    /// These are the ways in which the results may not be those of a rebuilt program.
    pub doubts: Vec<String>,
}

/// `listing` is the SASS of the variant's `kernel`, and `cubin` a copy of its cubin, which is left with slots for the
/// addresses. The error names a variable that cannot be made to agree.
pub fn bind(
    variant: &Build,
    kernel: &Kernel,
    listing: &Listing,
    program: &LoadedModule,
    cubin: &mut [u8],
) -> Result<Variables, String> {
    let (Some(ours), Some(theirs), Ok(module)) =
        (Data::read(&variant.cubin), Data::read(&program.cubin), program.parsed())
    else {
        return Err("its module cannot be read".into());
    };
    let (mut variables, mut in_memory) = (Variables::default(), Vec::new());
    let mut used = ours.used_by(&listing.lines);
    let ptx = CallGraph::new(variant.ptx.iter().chain(&variant.linked_ptx).map(|ptx| &**ptx));
    let points_to_constants = ptx.points_to_constants(&[&kernel.symbol]);
    if points_to_constants {
        // The SASS of a read through a pointer does not name the bank.
        used.extend(ours.all.clone().into_iter().filter(|(_, object)| object.is_constant));
    }
    for (name, object) in used {
        if is_compiler_generated(&name) {
            continue;
        }
        let Some(own) = symbol_of(&variant.module, &name) else { continue };
        let (Some(original), Some(other)) = (symbol_of(module, &name), theirs.all.get(&name)) else {
            if initial_bytes(&object).is_empty() && object.pointers.is_empty() {
                return Err(format!(
                    "the variant uses the variable `{name}`, which the program does not have, and so never sets"
                ));
            }
            variables.doubts.push(format!(
                "the program does not have `{name}`, so that starts with its initial value, whatever a rebuilt program would set"
            ));
            continue;
        };
        check_agreement((&object, &ours), (other, &theirs)).map_err(|why| format!("`{name}` {why}"))?;
        if object.is_constant {
            variables.constants.push(Constant { original, own, bytes: object.size });
        } else {
            in_memory.push((own, original));
        }
    }
    if points_to_constants {
        variables.doubts.push(
            "it takes the address of a `__constant__` variable, and gets that of a copy; reading through it is right, but \
             storing it, or comparing it with a pointer of the program's, is not"
                .into(),
        );
    }
    let mut slots = cubin::unbind(cubin, &Vec::from_iter(in_memory.iter().map(|(own, _)| own.as_str())))?;
    for (own, original) in in_memory {
        let slots = slots.remove(&own).unwrap_or_default().into_iter();
        let slots = slots.map(|slot| AddressSlot { at: slot.at as u64, addend: slot.addend as u64 }).collect();
        variables.shared.push(SharedVariable { original, slots });
    }
    Ok(variables)
}

fn is_compiler_generated(name: &str) -> bool {
    GENERATED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// Each variable comes with the data of its module.
fn check_agreement((ours, our_data): (&Object, &Data), (theirs, their_data): (&Object, &Data)) -> Result<(), String> {
    if ours.is_managed || theirs.is_managed {
        Err("is in managed memory".into())
    } else if ours.size != theirs.size {
        Err(format!("has {} bytes in the program, and {} in the variant", theirs.size, ours.size))
    } else if initial_bytes(ours) != initial_bytes(theirs) || targets(ours, our_data) != targets(theirs, their_data) {
        Err("has another initialiser in the variant, and warpdial cannot tell whether or when the program sets it"
            .into())
    } else {
        Ok(())
    }
}

/// Each pointer's offset, target and addend. A variable goes by its name, and a string by its text.
fn targets<'a>(object: &'a Object, data: &'a Data) -> Vec<(u64, &'a [u8], i64)> {
    let identity = |name: &'a str| match data.all.get(name) {
        Some(target) if is_compiler_generated(name) => target.bytes,
        _ => name.as_bytes(),
    };
    object.pointers.iter().map(|(&offset, (name, addend))| (offset, identity(name), *addend)).collect()
}

fn symbol_of(module: &Module, name: &str) -> Option<String> {
    Some(module.variable(name)?.symbol.clone())
}

/// The zeros at their end are left out.
fn initial_bytes<'a>(object: &Object<'a>) -> &'a [u8] {
    &object.bytes[..object.bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::process::Cancel;

    fn bind_change(change: u32) -> Result<Variables, String> {
        let compile =
            |change| crate::samples::compile("programs/variables_in_doubt.cu", &format!("define.CHANGE={change}"));
        let ((_, program), (workspace, variant)) = (compile(0), compile(change));
        let listing = variant.sass_listing(&workspace.machine, &Cancel::default()).unwrap();
        let module = LoadedModule::new(program.build.cubin.clone());
        bind(&variant.build, variant.kernel().unwrap(), &listing, &module, &mut variant.build.cubin.to_vec())
    }

    #[test]
    fn what_a_rebuilt_program_may_have_otherwise_is_doubted_or_refused() {
        assert!(bind_change(0).unwrap().doubts.is_empty());
        assert!(bind_change(1).unwrap().doubts[0].contains("does not have `bias`"));
        assert!(bind_change(2).unwrap().doubts[0].contains("takes the address"));
        assert!(bind_change(3).err().unwrap().contains("`text` has another initialiser"));
    }

    #[test]
    fn a_constant_that_is_read_only_through_a_pointer_is_copied() {
        let variables = bind_change(4).unwrap();
        assert_eq!(Vec::from_iter(variables.constants.iter().map(|constant| &constant.original)), ["table"]);
    }
}
