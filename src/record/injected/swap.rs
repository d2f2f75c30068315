//! Launches a variant in place of the program's kernel. A launch that it does not suit is left alone.

use crate::call::{Changes, LaunchCall};
use crate::driver::{Driver, Handle, attribute};
use crate::launches::Function;
use crate::wire::{ArgumentBytes, Bytes, Replacement, Reshape, Shape};

/// The variant, as one context has loaded it.
pub struct Swap {
    function: Handle,
    constants: Vec<Constant>,
    max_threads: u32,
    required_block: Option<[u32; 3]>,
    reshape: Option<Reshape>,
}

struct Constant {
    original: u64,
    own: u64,
    bytes: u64,
}

fn failed(what: &str) -> impl Fn(i32) -> String {
    move |status| format!("the driver could not {what}: CUDA error {status}")
}

impl Swap {
    /// `home` is the module of the program's kernel.
    pub fn load(driver: &Driver, home: Handle, replacement: Replacement) -> Result<Self, String> {
        let Replacement { cubin: Bytes(mut cubin), required_block, reshape, .. } = replacement;
        let in_program = |symbol| driver.variable(home, symbol).map_err(failed("find a variable of the program"));
        for variable in &replacement.variables {
            let address = in_program(&variable.original)?;
            for slot in &variable.slots {
                cubin[slot.at as usize..][..8].copy_from_slice(&address.wrapping_add(slot.addend).to_le_bytes());
            }
        }
        let module = driver.load_module(&cubin).map_err(failed("load the variant"))?;
        let function = driver.function(module, &replacement.symbol).map_err(failed("load the variant"))?;
        let mut constants = Vec::new();
        for constant in &replacement.constants {
            let own = driver.variable(module, &constant.own).map_err(failed("find a variable of the variant"))?;
            constants.push(Constant { original: in_program(&constant.original)?, own, bytes: constant.bytes });
        }
        let max_threads = driver.attribute(function, attribute::MAX_THREADS).map_err(failed("read its limits"))? as u32;
        Ok(Self { function, constants, max_threads, required_block, reshape })
    }

    pub fn put_in(&self, driver: &Driver, original: &Function, call: &LaunchCall) -> Result<Changes, String> {
        let (mut shape, mut arguments) = (call.shape(), None);
        let allowed = driver.attribute(original.handle, attribute::MAX_DYNAMIC_SHARED).unwrap_or(i32::MAX);
        if i64::from(shape.shared_bytes) > allowed.into() {
            return Err("it asks for more shared memory than the program has allowed its kernel".into());
        }
        if let Some(reshape) = &self.reshape {
            let given = call.arguments(&original.parameters).ok_or("its arguments could not be read")?;
            arguments = Some(reshaped(reshape, &shape, given)?);
            shape = reshape.to.clone();
        }
        self.check_block(shape.block)?;
        self.take_attributes(driver, original.handle, shape.shared_bytes)?;
        for constant in &self.constants {
            let copied = driver.queue_copy(constant.own, constant.original, constant.bytes, call.stream);
            copied.map_err(failed("copy a variable to the variant"))?;
        }
        Ok(call.redirect(self.function, arguments.map(|arguments| (&shape, arguments))))
    }

    fn check_block(&self, block: [u32; 3]) -> Result<(), String> {
        let threads: u64 = block.into_iter().map(u64::from).product();
        if let Some(required) = self.required_block.filter(|&required| required != block) {
            return Err(format!("it has a block of {block:?}, and the variant requires {required:?}"));
        }
        if threads > self.max_threads.into() {
            return Err(format!("it has {threads} threads in a block, and the variant takes {}", self.max_threads));
        }
        Ok(())
    }

    /// The program may change its function's attributes between any two launches.
    fn take_attributes(&self, driver: &Driver, original: Handle, shared_bytes: u32) -> Result<(), String> {
        let hints = [attribute::CARVEOUT, attribute::LARGE_CLUSTERS, attribute::CLUSTER_POLICY];
        for which in hints.into_iter().chain(attribute::CLUSTER) {
            if let Ok(value) = driver.attribute(original, which)
                && driver.attribute(self.function, which) != Ok(value)
            {
                driver.set_attribute(self.function, which, value).map_err(failed("give the variant its attributes"))?;
            }
        }
        let (which, wanted) = (attribute::MAX_DYNAMIC_SHARED, shared_bytes as i32);
        if driver.attribute(self.function, which).is_ok_and(|allowed| allowed < wanted) {
            driver.set_attribute(self.function, which, wanted).map_err(failed("give the variant its shared memory"))?;
        }
        Ok(())
    }
}

/// The variant's arguments, if the launch is like the one that `reshape` was worked out for.
fn reshaped(reshape: &Reshape, shape: &Shape, mut arguments: Vec<Bytes>) -> Result<Vec<Bytes>, String> {
    const WHY: &str = "than the one that the variant's own shape or scalars are for";
    fn place<'a>(arguments: &'a mut [Bytes], part: &ArgumentBytes) -> Option<&'a mut [u8]> {
        arguments.get_mut(part.argument as usize)?.0.get_mut(part.at as usize..)?.get_mut(..part.bytes.0.len())
    }
    if (shape.grid, shape.block, shape.shared_bytes)
        != (reshape.from.grid, reshape.from.block, reshape.from.shared_bytes)
    {
        return Err(format!("that launch has another grid, block or shared memory {WHY}"));
    }
    for part in &reshape.expected {
        if place(&mut arguments, part).is_none_or(|bytes| *bytes != part.bytes.0) {
            return Err(format!("that launch has another argument {} {WHY}", part.argument + 1));
        }
    }
    for patch in &reshape.patches {
        place(&mut arguments, patch).ok_or("its parameters are not the variant's")?.copy_from_slice(&patch.bytes.0);
    }
    Ok(arguments)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_launch_like_the_known_one_is_reshaped() {
        let part = |argument, byte| ArgumentBytes { argument, at: 1, bytes: Bytes(vec![byte]) };
        let from = Shape { grid: [4, 1, 1], ..Shape::default() };
        let reshape = Reshape { from, to: Shape::default(), expected: vec![part(0, 7)], patches: vec![part(1, 9)] };
        let arguments = |first, second| vec![Bytes(vec![0, first]), Bytes(vec![0, second])];
        assert_eq!(reshaped(&reshape, &reshape.from, arguments(7, 1)), Ok(arguments(7, 9)));
        assert!(reshaped(&reshape, &reshape.from, arguments(8, 1)).unwrap_err().contains("another argument 1"));
        assert!(reshaped(&reshape, &reshape.to, arguments(7, 1)).unwrap_err().contains("another grid"));
    }
}
