//! Works out each buffer's length and contents.

use super::{Buffer, Contents, Planner, tensor_file};
use crate::launch::description::{self as launch, Argument, Element, Fill, Formula, Kind, Role};
use crate::support::diagnostic::Result;
use crate::support::text;

/// The checking kernel packs an element's index into 40 bits.
const MOST_ELEMENTS: u64 = 1 << 40;

impl Planner<'_> {
    /// The buffer that a pointer points into, and how many bytes in. `len` is the length to use if none is written.
    pub(super) fn place(&mut self, argument: &Argument, data: &Kind, len: Option<u64>) -> Result<(usize, u64)> {
        let refuse = |message: String| self.launch.error(argument.line, message);
        match data {
            Kind::Buffer(buffer) => Ok((self.buffer(argument, buffer, len)?, 0)),
            Kind::Alias { target, offset } => {
                let Some(index) = self.buffers.iter().position(|buffer| buffer.name == *target) else {
                    let hint = text::did_you_mean(target, self.buffers.iter().map(|buffer| buffer.name.as_str()));
                    return Err(refuse(format!(
                        "`same_as` must name an earlier buffer, which `{target}` is not{hint}"
                    )));
                };
                let (buffer, offset) = (&self.buffers[index], self.count_or(offset, 0)?);
                if offset > buffer.len {
                    return Err(refuse(format!("`offset` is {offset}, and `{target}` has {} elements", buffer.len)));
                }
                Ok((index, offset * buffer.element.size() as u64))
            }
            _ => Err(refuse(format!("`{}` is not a buffer", argument.name))),
        }
    }

    pub(super) fn buffer(&mut self, argument: &Argument, given: &launch::Buffer, len: Option<u64>) -> Result<usize> {
        let (name, line, element) = (&argument.name, argument.line, given.of.element);
        let refuse = |message: String| self.launch.error(line, message);
        if self.buffers.iter().any(|buffer| buffer.name == *name) {
            return Err(refuse(format!("two buffers are named `{name}`; rename the argument")));
        }
        let resolve = |fill: &Option<Fill>| fill.as_ref().map(|fill| self.contents(fill, element, line)).transpose();
        let (contents, expect) = (resolve(&given.fill)?, resolve(&given.expect)?);
        let written = given.len.as_ref().map(|len| self.count(len)).transpose()?;
        let stated = written.or(len).map(|len| len.saturating_mul(given.of.lanes as u64));
        let len = stated.or_else(|| contents.iter().chain(&expect).find_map(|contents| contents.len(element)));
        let len = len.ok_or_else(|| refuse(format!("`{name}` needs a `len`")))?;
        if len >= MOST_ELEMENTS {
            return Err(refuse(format!("`{name}` would have {len} elements, far more than a GPU's memory holds")));
        }
        for contents in contents.iter().chain(&expect) {
            match contents {
                Contents::File(extent) if contents.len(element) != Some(len) => {
                    let (file, held) =
                        (crate::support::files::short(&extent.path), extent.bytes / element.size() as u64);
                    return Err(refuse(format!("`{name}` has {len} elements, and {file} holds {held}")));
                }
                Contents::Values(values) if values.len() as u64 > len.max(1) => {
                    return Err(refuse(format!("`{name}` has {len} elements, and {} are listed", values.len())));
                }
                Contents::Sequence { start, step } => {
                    self.within(start + step * len.saturating_sub(1) as f64, element, line)?;
                }
                Contents::Permutation => self.within(len.saturating_sub(1) as f64, element, line)?,
                _ => {}
            }
        }
        let contents = contents.or(match given.role {
            Role::Out => None,
            Role::In | Role::InOut if element.is_float() => Some(Contents::Uniform { low: -1.0, high: 1.0 }),
            // Zero is a valid index and a valid count.
            _ => Some(Contents::Values(vec![0])),
        });
        // Each name draws its own numbers, so adding an argument changes no other.
        let own =
            name.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, b| (hash ^ u64::from(b)).wrapping_mul(0x100_0000_01b3));
        let seed = given.seed.unwrap_or(own).wrapping_add(self.launch.seed.rotate_left(32));
        let (name, role, tolerance) = (name.clone(), given.role, given.tolerance);
        self.buffers.push(Buffer { name, element, len, role, contents, expect, seed, tolerance });
        Ok(self.buffers.len() - 1)
    }

    fn contents(&self, fill: &Fill, element: Element, line: u32) -> Result<Contents> {
        let (launch, names) = (self.launch, self.names);
        let number = |formula: &Formula| match element.is_float() {
            true => launch.real(formula, names),
            false => launch.integer(formula, names).map(|value| value as f64),
        };
        let held = |value: f64| self.within(value, element, line).map(|()| value);
        let empty = |low, high| launch.error(line, format!("there are no values from {low} up to {high}"));
        Ok(match fill {
            Fill::Values(formulas) => {
                Contents::Values(formulas.iter().map(|formula| self.bits(formula, element)).collect::<Result<_>>()?)
            }
            Fill::Uniform([low, high]) if element.is_float() => match (held(number(low)?)?, held(number(high)?)?) {
                (low, high) if low > high => return Err(empty(low, high)),
                (low, high) => Contents::Uniform { low, high },
            },
            Fill::Uniform([low, high]) | Fill::Integers([low, high]) => {
                let (low, high) = (launch.integer(low, names)?, launch.integer(high, names)?);
                if low >= high {
                    return Err(empty(low as f64, high as f64));
                }
                held(low as f64).and(held((high - 1) as f64))?;
                Contents::Integers { low, high }
            }
            Fill::Normal([mean, deviation]) => {
                Contents::Normal { mean: held(launch.real(mean, names)?)?, deviation: launch.real(deviation, names)? }
            }
            Fill::Sequence([start, step]) => Contents::Sequence { start: held(number(start)?)?, step: number(step)? },
            Fill::Permutation => Contents::Permutation,
            Fill::File { path, tensor } => Contents::File(
                tensor_file::locate(path, tensor.as_deref(), element).map_err(|why| launch.error(line, why))?,
            ),
        })
    }
}
