//! What each parameter is, from the best evidence there is: the source, the mangled name, the PTX, its size.

use super::usage::{Access, POINTER_BYTES, Slot, Usage};
use crate::asm::{Kernel, names};
use crate::launch::{Element, Role, Type};
use crate::source::cxx::{Signatures, Variable};

const DEEPEST_STRUCT: usize = 4;
pub const LONGEST_ALIAS_CHAIN: usize = 4;
const LONGEST_ARRAY: u64 = (1 << 15) - 1;
/// No instruction uses this slot. It stands in where only a type's size is wanted.
const NOWHERE: Slot = (usize::MAX, 0);

pub struct Argument {
    pub name: String,
    pub shape: Shape,
    /// A field that is placed by hand has this offset.
    pub at: Option<usize>,
    /// Its shape is that of a declaration, and was not inferred from its use or its size.
    pub is_declared: bool,
}

pub enum Shape {
    /// There are `count` values. The type is a guess unless `declared`.
    Value {
        of: Type,
        count: usize,
        declared: bool,
    },
    Buffer(Buffer),
    /// The text says why the pointer is null.
    Null(&'static str),
    Struct(Vec<Argument>),
    TensorMap,
    /// A texture or surface object, with the name of its type.
    Texture(String),
}

pub struct Buffer {
    pub of: Type,
    /// How many of `of` make one of what it points to.
    pub each: usize,
    pub declared: bool,
    pub role: Role,
    pub accumulates: bool,
}

fn single(element: Element) -> Type {
    Type { element, lanes: 1 }
}

impl Shape {
    fn guessed_value(element: Element) -> Self {
        Self::Value { of: single(element), count: 1, declared: false }
    }

    fn size(&self) -> usize {
        match self {
            Self::Value { of, count, .. } => of.size() * count,
            Self::Buffer(_) | Self::Null(_) | Self::Texture(_) => POINTER_BYTES,
            Self::TensorMap => 128,
            Self::Struct(fields) => {
                let end = fields.iter().zip(offsets(fields)).map(|(field, at)| at + field.shape.size()).max();
                end.unwrap_or(1).next_multiple_of(self.alignment())
            }
        }
    }

    fn alignment(&self) -> usize {
        match self {
            Self::Value { of, .. } => of.align(),
            Self::Buffer(_) | Self::Null(_) | Self::Texture(_) => POINTER_BYTES,
            Self::TensorMap => 64,
            Self::Struct(fields) => fields.iter().map(|field| field.shape.alignment()).max().unwrap_or(1),
        }
    }
}

/// Where C puts each of a struct's fields.
pub fn offsets(fields: &[Argument]) -> Vec<usize> {
    let (mut offsets, mut end) = (Vec::new(), 0_usize);
    for Argument { shape, .. } in fields {
        let at = end.next_multiple_of(shape.alignment());
        offsets.push(at);
        end = at + shape.size();
    }
    offsets
}

pub struct Evidence<'a> {
    pub source: &'a Signatures<'a>,
    pub usage: Option<&'a Usage>,
    /// No name is followed that could mean something else to the compiler, which reads one side of each `#if`.
    pub is_strict: bool,
}

impl Evidence<'_> {
    pub fn arguments(&self, kernel: &Kernel) -> Vec<Argument> {
        let (name, count) = (names::unqualified(names::template_name(kernel.short_name())), kernel.parameters.len());
        let in_source = if self.doubts(&name) { None } else { self.source.kernel_parameters(&name, count) };
        let in_symbol = demangled_parameters(kernel);
        let mut arguments: Vec<Argument> = Vec::new();
        for (index, parameter) in kernel.parameters.iter().enumerate() {
            let (written, size) = (in_source.as_ref().map(|list| decayed(&list[index])), parameter.size as usize);
            let declared = match &written {
                Some(Variable { type_name, .. }) if is_texture(type_name) => Some(Shape::Texture(type_name.clone())),
                // The mangled name has no parameter names, but its templates and aliases are resolved.
                _ => self.first_of_size(in_symbol.iter().map(|list| &list[index]).chain(&written), index, size),
            };
            let name = match written.and_then(|variable| variable.name).or_else(|| self.name_in_ptx(index)) {
                Some(name) if arguments.iter().all(|other| other.name != name) => name,
                _ => format!("arg{index}"),
            };
            let is_declared = declared.is_some();
            let shape = declared.unwrap_or_else(|| self.inferred(index, size));
            arguments.push(Argument { name, shape, at: None, is_declared });
        }
        arguments
    }

    fn doubts(&self, name: &str) -> bool {
        self.is_strict && (self.source.alias(name).is_some() || self.source.has_several_meanings(name))
    }

    /// The shape of the first of `declarations` that has the parameter's size.
    fn first_of_size<'v>(
        &self,
        declarations: impl Iterator<Item = &'v Variable>,
        index: usize,
        size: usize,
    ) -> Option<Shape> {
        let mut shapes = declarations.filter_map(|declaration| self.declared(declaration, (index, 0), 0));
        shapes.find(|shape| shape.size() == size || matches!(shape, Shape::TensorMap))
    }

    fn name_in_ptx(&self, index: usize) -> Option<String> {
        self.usage?.parameters.get(index)?.name.clone()
    }

    fn access(&self, slot: Slot) -> Option<Access> {
        self.usage?.accesses.get(&slot).copied()
    }

    /// The number type that `name` is, or is an alias of.
    fn number_type(&self, name: &str) -> Option<Type> {
        if self.doubts(name) {
            return None;
        }
        let aliases = std::iter::successors(Some(name), |name| self.source.alias(name));
        aliases.take(LONGEST_ALIAS_CHAIN).find_map(|name| name.parse().ok())
    }

    fn declared(&self, variable: &Variable, slot: Slot, depth: usize) -> Option<Shape> {
        let count = match &variable.extent {
            Some(extent) => self.source.constant(extent)?,
            None => 1,
        };
        if !(1..=LONGEST_ARRAY).contains(&count) {
            return None;
        }
        if ["tensormap", "tmadesc"].iter().any(|sign| variable.type_name.to_lowercase().contains(sign)) {
            return Some(Shape::TensorMap);
        }
        match (variable.pointer_depth, self.number_type(&variable.type_name)) {
            (0, Some(of)) => Some(Shape::Value { of, count: count as usize, declared: true }),
            _ if count > 1 => None,
            (0, None) => self.structure(&variable.type_name, slot, depth),
            (1, Some(of)) => {
                Some(Shape::Buffer(Buffer { of, declared: true, ..self.buffer(slot, variable.read_only) }))
            }
            (1, None) => {
                let mut buffer = self.buffer(slot, variable.read_only);
                if let Some(pointee) = self.structure(&variable.type_name, NOWHERE, depth) {
                    buffer.each = pointee.size().div_ceil(buffer.of.size());
                }
                Some(Shape::Buffer(buffer))
            }
            _ => Some(Shape::Null("a table of pointers cannot be described")),
        }
    }

    fn structure(&self, name: &str, (parameter, start): Slot, depth: usize) -> Option<Shape> {
        if depth >= DEEPEST_STRUCT || self.doubts(name) {
            return None;
        }
        let (mut fields, mut end) = (Vec::new(), 0_usize);
        for field in self.source.fields(name)? {
            // Its alignment tells where it lies, and where it lies tells how it is used.
            let unplaced = self.declared(&field, NOWHERE, depth + 1)?;
            let at = end.next_multiple_of(unplaced.alignment());
            let shape = self.declared(&field, (parameter, start + at), depth + 1)?;
            fields.push(Argument { name: field.name?, shape, at: None, is_declared: true });
            end = at + unplaced.size();
        }
        Some(Shape::Struct(fields))
    }

    fn buffer(&self, slot: Slot, read_only: bool) -> Buffer {
        let access = self.access(slot).unwrap_or_default();
        let role = match access {
            _ if read_only => Role::In,
            Access { atomic: false, read: true, written: false, .. } => Role::In,
            Access { atomic: false, read: false, written: true, .. } => Role::Out,
            _ => Role::InOut,
        };
        let of = single(access.element.unwrap_or(Element::F32));
        Buffer { of, each: 1, declared: false, role, accumulates: access.atomic }
    }

    /// The shape of a parameter that has no declaration to go by.
    fn inferred(&self, index: usize, size: usize) -> Shape {
        let in_ptx = self.usage.and_then(|usage| usage.parameters.get(index));
        let loads = self.usage.iter().flat_map(|usage| usage.loads.range((index, 0)..(index, size)));
        let loads: Vec<_> = loads.map(|(&slot, &element)| (slot, element)).collect();
        if size == POINTER_BYTES && self.may_be_pointer(index) {
            if in_ptx.is_some() && loads.is_empty() {
                return Shape::Null("the code never uses it");
            }
            return Shape::Buffer(self.buffer((index, 0), false));
        }
        match in_ptx.and_then(|parameter| parameter.element) {
            Some(element) if element.size() == size => Shape::guessed_value(element),
            _ if size == 4 && loads.is_empty() => Shape::guessed_value(Element::I32),
            _ => self.struct_of_loads(loads, size),
        }
    }

    fn may_be_pointer(&self, index: usize) -> bool {
        let Some(usage) = self.usage else { return true };
        let Some(parameter) = usage.parameters.get(index) else { return true };
        let marks_pointers = usage.parameters.iter().any(|parameter| parameter.marked_pointer);
        if marks_pointers { parameter.marked_pointer } else { self.access((index, 0)).is_some() }
    }

    /// A struct of `size` bytes with a field wherever the code loads one.
    fn struct_of_loads(&self, loads: Vec<(Slot, Element)>, size: usize) -> Shape {
        let (mut fields, mut end) = (Vec::new(), 0);
        for (slot @ (_, at), element) in loads {
            if at < end || at + element.size() > size {
                continue;
            }
            let shape = match self.access(slot) {
                Some(_) => Shape::Buffer(self.buffer(slot, false)),
                None => Shape::guessed_value(element),
            };
            fields.push(Argument { name: format!("at{at}"), shape, at: Some(at), is_declared: false });
            end = at + element.size();
        }
        if end < size {
            fields.push(Argument {
                name: "end".into(),
                shape: Shape::guessed_value(Element::U8),
                at: Some(size - 1),
                is_declared: false,
            });
        }
        Shape::Struct(fields)
    }
}

fn is_texture(type_name: &str) -> bool {
    type_name.contains("TextureObject") || type_name.contains("SurfaceObject")
}

fn demangled_parameters(kernel: &Kernel) -> Option<Vec<Variable>> {
    let (_, signature) = kernel.name.split_once(kernel.short_name())?;
    Variable::list(signature).filter(|list| list.len() == kernel.parameters.len())
}

/// As a parameter, an array is a pointer.
fn decayed(parameter: &Variable) -> Variable {
    let pointer_depth = parameter.pointer_depth + usize::from(parameter.extent.is_some());
    Variable { pointer_depth, extent: None, ..parameter.clone() }
}
