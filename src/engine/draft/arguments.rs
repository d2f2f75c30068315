//! What each parameter is, from the best evidence there is: the source, the mangled name, the PTX, its size.

use super::source::{Declaration, Source};
use super::usage::{Access, Slot, Usage};
use crate::asm::{Kernel, names};
use crate::launch::{Element, Role, Type};
use crate::support::diagnostic::{Error, Result};

const POINTER_BYTES: usize = 8;
const DEEPEST_STRUCT: usize = 4;

pub struct Argument {
    pub name: String,
    pub shape: Shape,
    /// For a field that is placed by hand.
    pub at: Option<usize>,
}

pub enum Shape {
    /// `count` of them. The type is a guess unless `declared`.
    Value {
        of: Type,
        count: usize,
        declared: bool,
    },
    Buffer(Buffer),
    /// With the reason.
    Null(&'static str),
    Struct(Vec<Argument>),
    TensorMap,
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
    /// Its size and its alignment.
    fn layout(&self) -> (usize, usize) {
        match self {
            Self::Value { of, count, .. } => (of.size() * count, of.align()),
            Self::Buffer(_) | Self::Null(_) => (POINTER_BYTES, POINTER_BYTES),
            Self::TensorMap => (128, 64),
            Self::Struct(fields) => {
                let (end, align) =
                    fields.iter().map(|field| field.shape.layout()).fold((0usize, 1), |(end, most), (size, align)| {
                        (end.next_multiple_of(align) + size, align.max(most))
                    });
                (end.max(1).next_multiple_of(align), align)
            }
        }
    }
}

pub struct Evidence<'a> {
    pub source: &'a Source,
    pub usage: Option<&'a Usage>,
}

impl Evidence<'_> {
    pub fn arguments(&self, kernel: &Kernel) -> Result<Vec<Argument>> {
        let (short, count) = (kernel.short_name(), kernel.parameters.len());
        let written = self.source.parameters(&names::unqualified(names::template_name(short)), count);
        // The mangled name has no parameter names, but its templates and aliases are resolved.
        let mangled = kernel.name.split_once(short).and_then(|(_, list)| list.strip_prefix('(')).map(Declaration::list);
        let mangled = mangled.filter(|list| list.len() == count);
        let mut arguments: Vec<Argument> = Vec::new();
        for (index, parameter) in kernel.parameters.iter().enumerate() {
            let (written, size) = (written.as_ref().map(|list| &list[index]), parameter.size as usize);
            if let Some(handle) = written.filter(|d| d.of.contains("TextureObject") || d.of.contains("SurfaceObject")) {
                return Err(Error::input(format!("`{short}` takes a {}, which warpdial cannot pass", handle.of)));
            }
            // As a parameter, an array is a pointer.
            let decayed = written.map(|d| Declaration {
                stars: d.stars + usize::from(d.extent.is_some()),
                extent: None,
                ..d.clone()
            });
            let declarations = mangled.iter().map(|list| &list[index]).chain(&decayed);
            let mut shapes = declarations.filter_map(|declaration| self.declared(declaration, (index, 0), 0));
            let shape = shapes.find(|shape| shape.layout().0 == size || matches!(shape, Shape::TensorMap));
            let in_ptx = || self.usage?.parameters.get(index)?.name.clone();
            let name = written.and_then(|d| d.name.clone()).or_else(in_ptx);
            let name =
                name.filter(|name| arguments.iter().all(|other| other.name != *name)).unwrap_or(format!("arg{index}"));
            arguments.push(Argument { name, shape: shape.unwrap_or_else(|| self.inferred(index, size)), at: None });
        }
        Ok(arguments)
    }

    fn access(&self, slot: Slot) -> Option<Access> {
        self.usage?.accesses.get(&slot).copied()
    }

    fn declared(&self, declaration: &Declaration, slot: Slot, depth: usize) -> Option<Shape> {
        let count = declaration
            .extent
            .as_ref()
            .map_or(Some(1), |extent| self.source.constant(extent).filter(|n| (1..1 << 15).contains(n)))?;
        let number = self.source.number_type(&declaration.of);
        Some(match (declaration.stars, number) {
            _ if ["tensormap", "tmadesc"].iter().any(|sign| declaration.of.to_lowercase().contains(sign)) => {
                Shape::TensorMap
            }
            (0, Some(of)) => Shape::Value { of, count: count as usize, declared: true },
            _ if count > 1 => return None,
            (0, None) => self.record(&declaration.of, slot, depth)?,
            (1, _) => {
                let mut buffer = self.buffer(slot, declaration.read_only);
                match (number, self.record(&declaration.of, (usize::MAX, 0), depth)) {
                    (Some(of), _) => (buffer.of, buffer.declared) = (of, true),
                    (None, Some(record)) => buffer.each = record.layout().0.div_ceil(buffer.of.size()),
                    (None, None) => {}
                }
                Shape::Buffer(buffer)
            }
            _ => Shape::Null("a table of pointers cannot be described"),
        })
    }

    fn record(&self, name: &str, (parameter, start): Slot, depth: usize) -> Option<Shape> {
        let (mut fields, mut end) = (Vec::new(), 0usize);
        for declaration in self.source.fields(name).filter(|_| depth < DEEPEST_STRUCT)? {
            // Its alignment tells where it lies, and where it lies tells how it is used.
            let (size, align) = self.declared(&declaration, (usize::MAX, 0), depth + 1)?.layout();
            let at = end.next_multiple_of(align);
            let shape = self.declared(&declaration, (parameter, start + at), depth + 1)?;
            fields.push(Argument { name: declaration.name?, shape, at: None });
            end = at + size;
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
        Buffer {
            of: single(access.element.unwrap_or(Element::F32)),
            each: 1,
            declared: false,
            role,
            accumulates: access.atomic,
        }
    }

    /// With no declaration to go by.
    fn inferred(&self, index: usize, size: usize) -> Shape {
        let value = |element| Shape::Value { of: single(element), count: 1, declared: false };
        let parameter = self.usage.and_then(|usage| usage.parameters.get(index));
        let marks = self.usage.is_some_and(|usage| usage.parameters.iter().any(|parameter| parameter.marked_pointer));
        let loads = self.usage.iter().flat_map(|usage| usage.loads.range((index, 0)..(index, size)));
        let loads: Vec<_> = loads.map(|(&(_, at), &element)| (at, element)).collect();
        let whole = parameter.and_then(|parameter| parameter.element).filter(|element| element.size() == size);
        let pointer =
            parameter.is_none_or(|p| if marks { p.marked_pointer } else { self.access((index, 0)).is_some() });
        match (size, whole) {
            (POINTER_BYTES, _) if pointer && parameter.is_some() && loads.is_empty() => {
                Shape::Null("the code never uses it")
            }
            (POINTER_BYTES, _) if pointer => Shape::Buffer(self.buffer((index, 0), false)),
            (_, Some(element)) => value(element),
            (4, None) if loads.is_empty() => value(Element::I32),
            _ => {
                let (mut fields, mut end) = (Vec::new(), 0);
                for (at, element) in loads {
                    if at >= end && at + element.size() <= size {
                        let shape = self
                            .access((index, at))
                            .map_or(value(element), |_| Shape::Buffer(self.buffer((index, at), false)));
                        fields.push(Argument { name: format!("at{at}"), shape, at: Some(at) });
                        end = at + element.size();
                    }
                }
                fields.extend((end < size).then(|| Argument {
                    name: "end".into(),
                    shape: value(Element::U8),
                    at: Some(size - 1),
                }));
                Shape::Struct(fields)
            }
        }
    }
}
