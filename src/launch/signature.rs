//! The types of a kernel's parameters as far as they are known, and whether an argument is of such a type.

use std::collections::BTreeMap;
use std::fmt;

use super::{Argument, Element, Fill, Kind, Role, Type};

/// What is known of each parameter or field, by the parameter's number and the byte offset in it.
pub type Signature = BTreeMap<(usize, usize), Declared>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Declared {
    Number(Type),
    /// What it points to is unknown for `void` or a struct.
    Pointer(Option<Type>),
    /// The code reads and writes nothing but these floats through it, though they may be part of a struct.
    UsedFor(Type),
    /// PTX does not tell a 64-bit integer from a pointer, and `CUdeviceptr` is both.
    IntegerOrPointer,
}

impl fmt::Display for Declared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(of) => write!(f, "a value of type {of}"),
            Self::Pointer(Some(to)) => write!(f, "a pointer to {to}"),
            Self::UsedFor(of) => write!(f, "a pointer that the code uses for {of}"),
            Self::Pointer(None) => f.write_str("a pointer"),
            Self::IntegerOrPointer => f.write_str("a 64-bit integer or a pointer"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fit {
    Right,
    /// Kernels do move data of the one type as the other, but not often.
    Doubtful,
    Wrong,
}

impl Declared {
    /// `pointee` is the element of the buffer that the argument points into, if it does.
    pub fn fit(self, argument: &Argument, pointee: Option<Element>) -> Fit {
        match (&argument.kind, self) {
            _ if argument.reinterpret => Fit::Right,
            (Kind::Recorded(_), _) => Fit::Right,
            // Padding and opaque structs are written as bytes.
            (Kind::Value(given, _), _) if is_byte(given.element) => Fit::Right,
            // Only data in memory is passed as something else, to be moved in wider pieces.
            (Kind::Value(given, _), Self::Number(declared)) => {
                let declared = if given.element.is_float() { Type { lanes: 1, ..declared } } else { declared };
                if fit_of_numbers(declared, given.element) == Fit::Right { Fit::Right } else { Fit::Wrong }
            }
            (Kind::Value(given, _), Self::IntegerOrPointer) if !given.element.is_float() => Fit::Right,
            (Kind::Value(given, values), Self::Pointer(_) | Self::UsedFor(_)) => {
                let is_null = !given.element.is_float() && values.iter().all(|value| value.expr.to_string() == "0");
                if is_null { Fit::Right } else { Fit::Wrong }
            }
            (Kind::Value(..), _) | (_, Self::Number(_)) => Fit::Wrong,
            (Kind::Buffer(buffer), _) if buffer.role == Role::Scratch => Fit::Right,
            (Kind::Buffer(buffer), _)
                if is_byte(buffer.of.element) && matches!(buffer.fill, Some(Fill::File { .. })) =>
            {
                Fit::Right
            }
            // A buffer of bytes may be cut up into arrays of any type.
            (Kind::Alias { .. }, _) if pointee.is_some_and(is_byte) => Fit::Right,
            (_, Self::Pointer(Some(declared))) => pointee.map_or(Fit::Right, |given| fit_of_numbers(declared, given)),
            (_, Self::UsedFor(used)) => match pointee {
                // A pair of halves may be copied as one float.
                Some(given) if given.size() == 2 && used.element == Element::F32 => Fit::Doubtful,
                Some(given) if given.is_float() => fit_of_numbers(used, given),
                Some(given) if !is_byte(given) => Fit::Doubtful,
                _ => Fit::Right,
            },
            _ => Fit::Right,
        }
    }
}

fn is_byte(element: Element) -> bool {
    element.size() == 1 && !element.is_float()
}

fn fit_of_numbers(declared: Type, given: Element) -> Fit {
    let (element, is_vector) = (declared.element, declared.lanes > 1);
    let is_narrow_float = given.is_float() && given.size() <= 2;
    if element == given || is_byte(element) {
        return Fit::Right;
    }
    if element.is_float() {
        // Halves are often loaded sixteen bytes at a time, as a `float4`.
        return if is_vector && element == Element::F32 && is_narrow_float { Fit::Doubtful } else { Fit::Wrong };
    }
    // Integers carry packed data: a `uint32_t` two halves or four bytes, and an `int4` anything.
    let is_unsigned = !element.is_signed_integer();
    if is_vector || (is_narrow_float && (is_unsigned || element.size() == 2)) {
        return Fit::Right;
    }
    if element.size() == given.size() {
        return match given.is_float() {
            false => Fit::Right,
            true if is_unsigned || element.size() == 8 => Fit::Doubtful,
            true => Fit::Wrong,
        };
    }
    let may_be_packed = element.size() == 4 && (is_narrow_float || is_byte(given));
    if may_be_packed { Fit::Doubtful } else { Fit::Wrong }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_type_that_can_carry_the_data_fits() {
        let cases = [
            ("float", "f32", Fit::Right),
            ("float4", "f32", Fit::Right),
            ("unsigned", "i32", Fit::Right),
            ("char", "f64", Fit::Right),
            ("int4", "f16", Fit::Right),
            ("uint32_t", "bf16", Fit::Right),
            ("short", "f16", Fit::Right),
            ("float4", "f16", Fit::Doubtful),
            ("unsigned", "f32", Fit::Doubtful),
            ("int", "i8", Fit::Doubtful),
            ("int", "f32", Fit::Wrong),
            ("float", "i32", Fit::Wrong),
            ("int64_t", "i32", Fit::Wrong),
            ("half", "bf16", Fit::Wrong),
            ("double", "f32", Fit::Wrong),
            ("e4m3", "e5m2", Fit::Wrong),
        ];
        for (declared, given, fit) in cases {
            let element = given.parse::<Type>().unwrap().element;
            assert_eq!(fit_of_numbers(declared.parse().unwrap(), element), fit, "{given} for {declared}");
        }
    }
}
