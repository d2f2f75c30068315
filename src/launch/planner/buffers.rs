//! Works out each buffer's length and contents.

use super::{Planner, tensor_file};
use crate::launch::plan::{Buffer, BufferOffset, Contents, Pattern, Role};
use crate::launch::{Argument, Element, Fill, Formula, Kind, description};
use crate::support::diagnostic::{Error, Result};
use crate::support::{files, text};

/// The checking kernel packs an element's index into 40 bits.
const MOST_ELEMENTS: u64 = 1 << 40;

impl Planner<'_> {
    /// Where a pointer points. If it has a buffer of its own with no `len`, that gets `default_len`.
    pub(super) fn pointer_target(
        &mut self,
        argument: &Argument,
        data: &Kind,
        default_len: Option<u64>,
    ) -> Result<BufferOffset> {
        match data {
            Kind::Buffer(buffer) => {
                Ok(BufferOffset { buffer: self.add_buffer(argument, buffer, default_len)?, bytes: 0 })
            }
            Kind::Alias { target, offset } => self.alias(argument, target, offset),
            _ => Err(self.error(argument, format!("`{}` is not a buffer", argument.name))),
        }
    }

    fn alias(&self, argument: &Argument, target: &str, offset: &Option<Formula>) -> Result<BufferOffset> {
        let Some(index) = self.buffers.iter().position(|buffer| buffer.name == target) else {
            let hint = text::did_you_mean(target, self.buffers.iter().map(|buffer| buffer.name.as_str()));
            let message = format!("`same_as` must name an earlier buffer, which `{target}` is not{hint}");
            return Err(self.error(argument, message));
        };
        let buffer = &self.buffers[index];
        let offset = self.count_or(offset, 0)?;
        if offset > buffer.len {
            return Err(
                self.error(argument, format!("`offset` is {offset}, and `{target}` has {} elements", buffer.len))
            );
        }
        Ok(BufferOffset { buffer: index, bytes: offset * buffer.element.size() as u64 })
    }

    /// Returns the new buffer's index.
    pub(super) fn add_buffer(
        &mut self,
        argument: &Argument,
        given: &description::Buffer,
        default_len: Option<u64>,
    ) -> Result<usize> {
        let (name, element) = (&argument.name, given.of.element);
        if self.buffers.iter().any(|buffer| buffer.name == *name) {
            return Err(self.error(argument, format!("two buffers are named `{name}`; rename the argument")));
        }
        let contents = given.fill.as_ref().map(|fill| self.contents(fill, element, argument.line)).transpose()?;
        let expect = given.expect.as_ref().map(|fill| self.contents(fill, element, argument.line)).transpose()?;

        let vectors = match &given.len {
            Some(len) => Some(self.count(len)?),
            None => default_len,
        };
        let len = match vectors {
            Some(vectors) => Some(vectors.saturating_mul(given.of.lanes as u64)),
            None => contents.iter().chain(&expect).find_map(|contents| contents.len(element)),
        };
        let Some(len) = len else { return Err(self.error(argument, format!("`{name}` needs a `len`"))) };
        if len >= MOST_ELEMENTS {
            let message = format!("`{name}` would have {len} elements, far more than a GPU's memory holds");
            return Err(self.error(argument, message));
        }
        for (fill, contents) in given.fill.iter().zip(&contents).chain(given.expect.iter().zip(&expect)) {
            self.check_fit(argument, fill, contents, element, len)?;
        }

        self.buffers.push(Buffer {
            name: name.clone(),
            element,
            len,
            role: given.role,
            contents: contents.or(default_contents(given.role, element)),
            expect,
            seed: given.seed.unwrap_or(seed_of(name)).wrapping_add(self.launch.seed.rotate_left(32)),
            tolerance: given.tolerance,
            replayed: None,
        });
        Ok(self.buffers.len() - 1)
    }

    /// Checks that `contents`, which were made from `fill`, suit a buffer of `len` elements.
    fn check_fit(
        &self,
        argument: &Argument,
        fill: &Fill,
        contents: &Contents,
        element: Element,
        len: u64,
    ) -> Result<()> {
        let name = &argument.name;
        let last_index = len.saturating_sub(1) as f64;
        if let Fill::File { path, .. } = fill
            && let Some(held) = contents.len(element)
            && held != len
        {
            let message = format!("`{name}` has {len} elements, and {} holds {held}", files::short(path));
            return Err(self.error(argument, message));
        }
        match contents {
            Contents::Pattern(Pattern::Values(values)) if values.len() as u64 > len.max(1) => {
                Err(self.error(argument, format!("`{name}` has {len} elements, and {} are listed", values.len())))
            }
            Contents::Pattern(Pattern::Sequence { start, step }) => {
                self.check_range(start + step * last_index, element, argument.line)
            }
            Contents::Pattern(Pattern::Permutation) => self.check_range(last_index, element, argument.line),
            _ => Ok(()),
        }
    }

    fn contents(&mut self, fill: &Fill, element: Element, line: u32) -> Result<Contents> {
        let (launch, names) = (self.launch, self.names);
        let pattern = match fill {
            Fill::File { path, tensor } => {
                let blob =
                    tensor_file::locate(path, tensor.as_deref(), element).map_err(|why| launch.error(line, why))?;
                let id = blob.id;
                self.blobs.push(blob);
                return Ok(Contents::Blob(id));
            }
            Fill::Values(formulas) => {
                Pattern::Values(formulas.iter().map(|formula| self.bits(formula, element)).collect::<Result<_>>()?)
            }
            Fill::Uniform([low, high]) if element.is_float() => {
                let (low, high) = (launch.real(low, names)?, launch.real(high, names)?);
                self.check_range(low, element, line)?;
                self.check_range(high, element, line)?;
                if low > high {
                    return Err(self.empty_range(low, high, line));
                }
                Pattern::Uniform { low, high }
            }
            Fill::Uniform([low, high]) | Fill::Integers([low, high]) => {
                let (low, high) = (launch.integer(low, names)?, launch.integer(high, names)?);
                if low >= high {
                    return Err(self.empty_range(low as f64, high as f64, line));
                }
                self.check_range(low as f64, element, line)?;
                self.check_range((high - 1) as f64, element, line)?;
                Pattern::Integers { low, high }
            }
            Fill::Normal([mean, deviation]) => {
                let mean = launch.real(mean, names)?;
                self.check_range(mean, element, line)?;
                Pattern::Normal { mean, deviation: launch.real(deviation, names)? }
            }
            Fill::Sequence([start, step]) => {
                let start = self.number(start, element)?;
                self.check_range(start, element, line)?;
                Pattern::Sequence { start, step: self.number(step, element)? }
            }
            Fill::Permutation => Pattern::Permutation,
        };
        Ok(Contents::Pattern(pattern))
    }

    /// A formula is worked out in the arithmetic of the elements that it gives.
    fn number(&self, formula: &Formula, element: Element) -> Result<f64> {
        if element.is_float() {
            return self.launch.real(formula, self.names);
        }
        Ok(self.launch.integer(formula, self.names)? as f64)
    }

    fn empty_range(&self, low: f64, high: f64, line: u32) -> Error {
        self.launch.error(line, format!("there are no values from {low} up to {high}"))
    }
}

fn default_contents(role: Role, element: Element) -> Option<Contents> {
    let pattern = match role {
        Role::Out => return None,
        Role::In | Role::InOut if element.is_float() => Pattern::Uniform { low: -1.0, high: 1.0 },
        // Zero is a valid index and a valid count.
        _ => Pattern::Values(vec![0]),
    };
    Some(Contents::Pattern(pattern))
}

/// Each name draws its own numbers, so a buffer holds the same wherever it stands among the arguments, and adding an
/// argument changes no other. The hash is FNV-1a.
fn seed_of(name: &str) -> u64 {
    name.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}
