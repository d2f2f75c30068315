//! What a kernel's PTX does with its parameters: which are pointers, and whether it reads or writes through them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use crate::asm::listing::Line;
use crate::asm::ptx;
use crate::launch::{Declared, Element, Signature, Type};

pub const POINTER_BYTES: usize = 8;
/// The order of the instructions is ignored, so going over them this often is enough for loops.
const PASSES: usize = 3;
/// The most registers that one load fills.
const WIDEST_VECTOR: usize = 8;

/// A parameter's number, and a byte offset into it.
pub type Slot = (usize, usize);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Access {
    pub read: bool,
    pub written: bool,
    pub atomic: bool,
    pub element: Option<Element>,
    floats: Floats,
}

/// The type of float that memory is accessed as. Integer accesses tell nothing, as compilers copy anything with them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Floats {
    #[default]
    Unseen,
    Only(Type),
    Unclear,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    /// It has one only where a person chose it.
    pub name: Option<String>,
    pub element: Option<Element>,
    pub marked_pointer: bool,
    /// It is declared as a signed or unsigned integer, and not as mere bits.
    is_integer: bool,
}

#[derive(Default)]
pub struct Usage {
    pub parameters: Vec<Parameter>,
    /// The parts of parameters that are loaded.
    pub loads: BTreeMap<Slot, Element>,
    /// The parts that addresses are made from.
    pub accesses: BTreeMap<Slot, Access>,
    pub has_loop: bool,
    lines: Vec<Line>,
}

/// The element of a PTX type such as `u32`. Untyped bits are taken for floats in memory, and for integers elsewhere.
fn element(ptx_type: &str, in_memory: bool) -> Option<Element> {
    let name = match ptx_type.split_at_checked(1)? {
        ("b", bits @ ("16" | "32")) if in_memory => format!("f{bits}"),
        ("b" | "u" | "s", bits @ ("16" | "32" | "64")) => format!("i{bits}"),
        ("b" | "s", "8") => "u8".into(),
        _ => ptx_type.into(),
    };
    Some(name.parse::<Type>().ok()?.element)
}

fn element_of_instruction(line: &Line, in_memory: bool) -> Option<Element> {
    line.modifiers().filter_map(|modifier| element(modifier, in_memory)).last()
}

fn float_of_access(line: &Line) -> Option<Type> {
    let element = element_of_instruction(line, false).filter(|element| element.is_float())?;
    let lanes = line.modifiers().find_map(|modifier| modifier.strip_prefix('v')?.parse().ok());
    Some(Type { element, lanes: lanes.unwrap_or(1) })
}

impl Usage {
    pub fn of(text: &str, symbol: &str) -> Option<Self> {
        let listing = ptx::parse(text, &[symbol]).pop()??;
        let has_loop = listing.lines.iter().enumerate().any(|(at, line)| line.targets().any(|target| target < at));
        let lines: Vec<_> = listing.lines.into_iter().filter(Line::is_instruction).collect();
        let declared = ptx::find(text, symbol)?.parameters();

        let mut tracer = PointerTracer::new(&declared);
        for _ in 0..PASSES {
            for line in lines.iter().filter(|line| line.operands.len() > 1) {
                tracer.follow(line);
            }
        }
        let PointerTracer { loads, accesses, .. } = tracer;

        let parameters = declared.iter().map(Parameter::new).collect();
        Some(Self { parameters, loads, accesses, has_loop, lines })
    }

    /// What the code shows for certain of its parameters' types.
    pub fn types(&self) -> Signature {
        let mut types = Signature::new();
        let number = |element| Declared::Number(Type { element, lanes: 1 });
        for (index, parameter) in self.parameters.iter().enumerate() {
            let declared = match parameter.element {
                _ if parameter.marked_pointer => Declared::Pointer(None),
                Some(element) if element.is_float() => number(element),
                Some(Element::I64) if parameter.is_integer => Declared::IntegerOrPointer,
                Some(Element::I32) if parameter.is_integer => number(Element::I32),
                _ => continue,
            };
            types.insert((index, 0), declared);
        }
        for (&slot, &element) in &self.loads {
            match self.accesses.get(&slot).map(|access| access.floats) {
                _ if element.is_float() => _ = types.insert(slot, number(element)),
                Some(Floats::Only(pointee)) => _ = types.insert(slot, Declared::UsedFor(pointee)),
                Some(_) => _ = types.entry(slot).or_insert(Declared::IntegerOrPointer),
                None => {}
            }
        }
        types
    }

    /// The type of all its stores and atomics outside shared and local memory, if that is one kind of float.
    pub fn only_float_written(&self) -> Option<Element> {
        let is_own = |modifier: &str| ["shared", "local", "param"].iter().any(|space| modifier.starts_with(space));
        let writes = self.lines.iter().filter(|line| matches!(line.opcode(), "st" | "atom" | "red"));
        let mut elements = writes.filter(|line| !line.modifiers().any(is_own)).map(float_of_access);
        let first = elements.next()??.element;
        let has_other_ways = ["cp.async.bulk", "cp.reduce", "wmma.store"].iter().any(|opcode| self.mentions(opcode));
        (!has_other_ways && elements.all(|other| other.is_some_and(|other| other.element == first))).then_some(first)
    }

    /// Whether any instruction has `text` in it, such as `%tid.y`.
    pub fn mentions(&self, text: &str) -> bool {
        self.lines.iter().any(|line| line.text.contains(text))
    }

    /// Whether the number of the block is multiplied by its size, to give each thread an element of its own.
    pub fn numbers_threads_across_blocks(&self) -> bool {
        let (block_index, block_size) = (self.copies_of("%ctaid.x"), self.copies_of("%ntid.x"));
        let mut products = self.lines.iter().filter(|line| matches!(line.opcode(), "mad" | "mul"));
        products.any(|line| {
            let has_factor = |among: &[&str]| among.contains(&line.operand(1)) || among.contains(&line.operand(2));
            has_factor(&block_index) && has_factor(&block_size)
        })
    }

    /// The registers that a special register is moved to.
    fn copies_of(&self, special: &str) -> Vec<&str> {
        let moves = self.lines.iter().filter(|line| line.operands.len() == 2 && line.operand(1) == special);
        moves.map(|line| line.operand(0)).collect()
    }
}

impl Parameter {
    fn new(declared: &ptx::Parameter) -> Self {
        let is_generated = declared.name.contains("param_");
        Self {
            name: if is_generated { None } else { Some(declared.name.into()) },
            element: element(declared.type_name, false),
            marked_pointer: declared.is_pointer,
            is_integer: declared.type_name.starts_with(['u', 's']),
        }
    }
}

/// Follows each value that is loaded from a parameter through the arithmetic that keeps a pointer one.
#[derive(Default)]
struct PointerTracer<'a> {
    /// The number of each parameter, by its name and by each register that holds its address.
    parameters: HashMap<&'a str, usize>,
    /// The slots that each register's value may have come from.
    origins: HashMap<&'a str, BTreeSet<Slot>>,
    loads: BTreeMap<Slot, Element>,
    accesses: BTreeMap<Slot, Access>,
}

impl<'a> PointerTracer<'a> {
    fn new(declared: &[ptx::Parameter<'a>]) -> Self {
        Self { parameters: declared.iter().map(|parameter| parameter.name).zip(0..).collect(), ..Self::default() }
    }

    fn follow(&mut self, line: &'a Line) {
        match (line.opcode(), self.slot_at(line.operand(1))) {
            ("ld", Some(slot)) => self.load_parameter(line, slot),
            ("mov", Some((parameter, _))) => _ = self.parameters.insert(line.operand(0), parameter),
            ("mov" | "cvta" | "add" | "selp" | "or" | "and", _) => self.pass_on(line, 1..3),
            ("sub", _) => self.pass_on(line, 1..2),
            ("mad", _) => self.pass_on(line, 3..4),
            _ => self.note_accesses(line),
        }
    }

    /// The part of a parameter that an operand is the address of.
    fn slot_at(&self, operand: &str) -> Option<Slot> {
        let (base, offset) = ptx::address(operand)?;
        Some((*self.parameters.get(base)?, offset))
    }

    fn load_parameter(&mut self, line: &'a Line, (parameter, offset): Slot) {
        let Some(element) = element_of_instruction(line, false) else { return };
        for (lane, register) in line.operand_names(0..1).take(WIDEST_VECTOR).enumerate() {
            let slot = (parameter, offset + lane * element.size());
            self.loads.insert(slot, element);
            if element.size() == POINTER_BYTES {
                self.origins.entry(register).or_default().insert(slot);
            }
        }
    }

    /// Gives the result of `line` the origins of these operands.
    fn pass_on(&mut self, line: &'a Line, operands: Range<usize>) {
        let origins = self.origins_of(line, operands);
        self.origins.entry(line.operand(0)).or_default().extend(origins);
    }

    fn note_accesses(&mut self, line: &Line) {
        for index in (0..line.operands.len()).filter(|&index| line.operand(index).starts_with('[')) {
            let origins = self.origins_of(line, index..index + 1);
            // Of a pointer and an offset that are added, nothing tells which is which.
            let float = if origins.len() == 1 { float_of_access(line) } else { None };
            for slot in origins {
                let access = self.accesses.entry(slot).or_default();
                access.floats = match (access.floats, float) {
                    (Floats::Unseen, Some(of)) => Floats::Only(of),
                    (Floats::Only(earlier), Some(of)) if earlier.element == of.element => Floats::Only(earlier),
                    _ => Floats::Unclear,
                };
                access.atomic |= matches!(line.opcode(), "atom" | "red");
                access.element = access.element.or(element_of_instruction(line, true));
                if line.opcode() != "prefetch" {
                    access.written |= index == 0;
                    access.read |= index > 0;
                }
            }
        }
    }

    fn origins_of(&self, line: &Line, operands: Range<usize>) -> BTreeSet<Slot> {
        line.operand_names(operands).filter_map(|register| self.origins.get(register)).flatten().copied().collect()
    }
}
