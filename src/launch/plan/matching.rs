//! Matches the buffers of two plans by name, to tell whether one can be checked and ranked against the other.

use std::collections::BTreeMap;
use std::fmt;

use super::{Buffer, Contents, Plan, Role};
use crate::launch::Element;
use crate::support::diagnostic::Diagnostic;
use crate::support::hash::ContentHash;

/// Why a launch cannot be ranked against a base. It prints as a clause, such as "`in` has 50 elements, not 100".
#[derive(Clone, Debug, PartialEq)]
pub enum Difference {
    Type {
        buffer: String,
        own: Element,
        base: Element,
    },
    Length {
        buffer: String,
        own: u64,
        base: u64,
    },
    Contents {
        buffer: String,
    },
    Expectation {
        buffer: String,
    },
    Flops,
    /// The launch has none of the base's outputs.
    NoCommonOutput {
        missing: Vec<String>,
    },
    /// The launch has only some of the base's outputs.
    MissingOutputs {
        missing: Vec<String>,
    },
}

impl Difference {
    /// Whether the outputs that both launches have must still agree.
    pub fn allows_checking(&self) -> bool {
        matches!(self, Self::MissingOutputs { .. })
    }

    /// Says what follows from the difference for a variant that is compared with `base`, and what would remove it.
    pub fn explain(&self, base: &str) -> Diagnostic {
        const SCRATCH: &str = "a temporary buffer that may differ needs role = \"scratch\"";
        let diagnostic = match self {
            Self::NoCommonOutput { .. } => Diagnostic::warning(format!(
                "not ranked or checked against {base}: {self}; outputs are matched by `name`"
            )),
            Self::MissingOutputs { .. } => Diagnostic::warning(format!(
                "not ranked against {base}: {self}; outputs are matched by `name`, and {SCRATCH}"
            )),
            _ => Diagnostic::note(format!(
                "not ranked or checked against {base}, whose inputs or outputs differ: {self}; {SCRATCH}"
            )),
        };
        diagnostic.with_code("not-ranked")
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Type { buffer, own, base } => write!(f, "`{buffer}` holds {own}, not {base}"),
            Self::Length { buffer, own, base } => write!(f, "`{buffer}` has {own} elements, not {base}"),
            Self::Contents { buffer } => write!(f, "`{buffer}` holds other values"),
            Self::Expectation { buffer } => write!(f, "`{buffer}` has another `expect`"),
            Self::Flops => write!(f, "its `flops` differ"),
            Self::NoCommonOutput { missing } => {
                write!(f, "it has no output in common, and lacks `{}`", missing.join("`, `"))
            }
            Self::MissingOutputs { missing } => write!(f, "it has no output `{}`", missing.join("`, `")),
        }
    }
}

impl Plan {
    /// The buffers that make up the problem, as against how it is solved.
    fn data(&self) -> impl Iterator<Item = &Buffer> {
        self.buffers.iter().filter(|buffer| buffer.role != Role::Scratch)
    }

    pub fn outputs(&self) -> impl Iterator<Item = &Buffer> {
        self.buffers.iter().filter(|buffer| buffer.is_output())
    }

    pub fn output(&self, name: &str) -> Option<&Buffer> {
        self.outputs().find(|buffer| buffer.name == name)
    }

    /// Launches with equal hashes do the same work on the very same buffers, in whatever order they take them.
    /// Launches with different ones may still be comparable, which [`Self::difference_from`] tells.
    pub fn problem(&self) -> ContentHash {
        let mut data: Vec<_> = self.data().collect();
        data.sort_by_key(|buffer| &buffer.name);
        ContentHash::of(&(data, self.flops))
    }

    /// Why this launch cannot be ranked against `base`, if it cannot. Scalars, working space, and inputs that only
    /// one of the two has make no difference: the outputs show whether they matter.
    pub fn difference_from(&self, base: &Self) -> Option<Difference> {
        for own in self.data() {
            if let Some(namesake) = base.data().find(|buffer| buffer.name == own.name)
                && let Some(difference) = own.difference(namesake)
            {
                return Some(difference);
            }
        }
        if self.flops != base.flops {
            return Some(Difference::Flops);
        }
        let missing = base.outputs().filter(|output| self.output(&output.name).is_none());
        let missing: Vec<_> = missing.map(|output| output.name.clone()).collect();
        if missing.is_empty() {
            None
        } else if missing.len() == base.outputs().count() {
            Some(Difference::NoCommonOutput { missing })
        } else {
            Some(Difference::MissingOutputs { missing })
        }
    }

    /// A warning for each way in which this launch is checked less strictly than `base`, which is called `name`.
    pub fn looser_checks(&self, base: &Self, name: &str) -> Vec<Diagnostic> {
        let mut warnings = Vec::new();
        for own in &self.buffers {
            let Some(namesake) = base.data().find(|buffer| buffer.name == own.name) else { continue };
            let mut warn = |what: String| {
                warnings.push(Diagnostic::warning(format!("`{}` {what}", own.name)).with_code("looser-check"));
            };
            if namesake.role == Role::In && own.role != Role::In {
                warn(format!("is an input of {name}, but has another `role` here, so this variant may overwrite it"));
            }
            if !own.is_output() || !namesake.is_output() {
                continue;
            }
            if own.expect.is_some() && namesake.expect.is_none() {
                warn(format!("is checked against this variant's own `expect`, and not against {name}"));
            }
            if own.tolerates_more_than(namesake) {
                warn(format!("has a `tolerance` that lets errors pass which that of {name} would reject"));
            }
        }
        warnings
    }

    /// Whether both take arguments of the same names and the same numbers, in whatever order.
    pub fn has_arguments_of(&self, other: &Self) -> bool {
        self.bytes_by_name() == other.bytes_by_name()
    }

    fn bytes_by_name(&self) -> BTreeMap<&str, &[u8]> {
        self.parameters.iter().map(|parameter| (parameter.name.as_str(), parameter.value.bytes.as_slice())).collect()
    }

    /// The inputs for which `other` has no buffer of the same name.
    pub fn inputs_unknown_to(&self, other: &Self) -> Vec<&str> {
        let inputs = self.buffers.iter().filter(|buffer| buffer.role == Role::In).map(|buffer| buffer.name.as_str());
        inputs.filter(|name| other.buffers.iter().all(|buffer| buffer.name != *name)).collect()
    }
}

impl Buffer {
    /// Whether any one part of its tolerance is wider than that of `base`.
    fn tolerates_more_than(&self, base: &Self) -> bool {
        let (own, other) = (self.tolerance, base.tolerance);
        self.relative_tolerance() > base.relative_tolerance()
            || own.abs.unwrap_or(0.0) > other.abs.unwrap_or(0.0)
            || own.ulp.unwrap_or(0) > other.ulp.unwrap_or(0)
            || (self.allows_for_cancellation() && !base.allows_for_cancellation())
    }

    fn difference(&self, base: &Self) -> Option<Difference> {
        let buffer = self.name.clone();
        // One kernel may add to an output that it is handed zeroed, while another overwrites it.
        let conflict = |own: &Option<Contents>, other: &Option<Contents>| match (own, other) {
            (Some(own), Some(other)) => own != other || (own.is_random() && self.seed != base.seed),
            _ => false,
        };
        if self.element != base.element {
            Some(Difference::Type { buffer, own: self.element, base: base.element })
        } else if self.len != base.len {
            Some(Difference::Length { buffer, own: self.len, base: base.len })
        } else if conflict(&self.contents, &base.contents) {
            Some(Difference::Contents { buffer })
        } else if conflict(&self.expect, &base.expect) {
            Some(Difference::Expectation { buffer })
        } else {
            None
        }
    }
}
