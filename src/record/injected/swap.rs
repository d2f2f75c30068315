//! Launches a variant in place of the program's kernel. A launch that it does not suit is left alone.

use std::sync::OnceLock;

use crate::call::{Changes, LaunchCall};
use crate::cupti::ApiCall;
use crate::driver::{Driver, Handle, attribute};
use crate::launches::Function;
use crate::wire::{ArgumentBytes, Bytes, Replacement, Reshape, Shape};

/// The variant, as one context has loaded it.
pub struct Swap {
    function: Handle,
    variables: Vec<Variable>,
    max_threads: u32,
    required_block: Option<[u32; 3]>,
    reshape: Option<Reshape>,
    /// Variables that the kernel can change are copied in and out on this stream, and would race on a second.
    stream: OnceLock<Handle>,
}

#[derive(Clone, Copy)]
struct Variable {
    original: u64,
    own: u64,
    bytes: u64,
    is_constant: bool,
}

/// A launch that the driver has been told to make with the variant.
pub struct Swapped {
    _changes: Changes,
    stream: Handle,
    variables: Vec<Variable>,
}

fn failed(what: &str) -> impl Fn(i32) -> String {
    move |status| format!("the driver could not {what}: CUDA error {status}")
}

impl Swap {
    pub fn load(driver: &Driver, original: Handle, replacement: Replacement) -> Result<Self, String> {
        let module = driver.load_module(&replacement.cubin.0).map_err(failed("load the variant"))?;
        let function = driver.function(module, &replacement.symbol).map_err(failed("load the variant"))?;
        let home = driver.module_of(original).map_err(failed("find the kernel's module"))?;
        let mut variables = Vec::new();
        for shared in &replacement.variables {
            variables.push(Variable {
                original: driver.variable(home, &shared.original).map_err(failed("find a variable of the program"))?,
                own: driver.variable(module, &shared.own).map_err(failed("find a variable of the variant"))?,
                bytes: shared.bytes,
                is_constant: shared.is_constant,
            });
        }
        let max_threads = driver.attribute(function, attribute::MAX_THREADS).map_err(failed("read its limits"))? as u32;
        let Replacement { required_block, reshape, .. } = replacement;
        Ok(Self { function, variables, max_threads, required_block, reshape, stream: OnceLock::new() })
    }

    pub fn put_in(&self, driver: &Driver, original: &Function, call: &LaunchCall) -> Result<Swapped, String> {
        let (mut shape, mut arguments) = (call.shape(), None);
        if let Some(reshape) = &self.reshape {
            let given = call.arguments(&original.parameters).ok_or("its arguments could not be read")?;
            arguments = Some(reshaped(reshape, &shape, given)?);
            shape = reshape.to.clone();
        }
        self.check_block(shape.block)?;
        let has_changing_variables = self.variables.iter().any(|variable| !variable.is_constant);
        if has_changing_variables && *self.stream.get_or_init(|| call.stream) != call.stream {
            return Err(
                "it runs on several streams, and its __device__ variables can be kept in step on one only".into()
            );
        }
        self.take_attributes(driver, original.handle, shape.shared_bytes)?;
        for variable in &self.variables {
            let copied = driver.queue_copy(variable.own, variable.original, variable.bytes, call.stream);
            copied.map_err(failed("copy a variable to the variant"))?;
        }
        let _changes = call.redirect(self.function, arguments.map(|arguments| (&shape, arguments)));
        Ok(Swapped { _changes, stream: call.stream, variables: self.variables.clone() })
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

impl Swapped {
    pub fn finish(self, driver: &Driver, call: &ApiCall) -> Result<(), String> {
        if !call.has_succeeded() {
            return Err("the driver refused to launch the variant, and the program got that error".into());
        }
        for variable in self.variables.iter().filter(|variable| !variable.is_constant) {
            let copied = driver.queue_copy(variable.original, variable.own, variable.bytes, self.stream);
            copied.map_err(failed("copy a variable back from the variant"))?;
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
