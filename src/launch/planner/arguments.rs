//! Lays arguments out as the compiler does, and holds them to the sizes and types of the kernel's parameters.

use std::ops::Range;

use super::{LAUNCH_MISMATCH, Planner};
use crate::asm::cubin::{self, Module};
use crate::asm::{Kernel, names};
use crate::launch::plan::{BufferOffset, Initializer, Parameter, Relocation, RelocationKind, Value, Variable};
use crate::launch::signature::Fit;
use crate::launch::{Argument, Declared, Element, Formula, Kind, Signature, Type};
use crate::support::diagnostic::{Diagnostic, Result};
use crate::support::text;

const POINTER_BYTES: usize = 8;
const MAP_BYTES: usize = 128;
const MAP_ALIGN: usize = 64;
/// This is all of constant memory, and twice the largest parameter block.
const LARGEST_STRUCT: u64 = 64 << 10;

struct AlignedValue<'a> {
    value: Value,
    align: usize,
    /// These are the arguments and fields in it that are no structs, each with the bytes of the value that it fills.
    members: Vec<(Range<usize>, &'a Argument)>,
}

impl<'a> AlignedValue<'a> {
    /// A value that is nothing but one relocation.
    fn relocated(argument: &'a Argument, target: BufferOffset, kind: RelocationKind) -> Self {
        let (size, align) = match kind {
            RelocationKind::TensorMap(_) => (MAP_BYTES, MAP_ALIGN),
            RelocationKind::Pointer | RelocationKind::TensorMapPointer(_) => (POINTER_BYTES, POINTER_BYTES),
        };
        let mut whole = Self::plain(argument, vec![0; size], align);
        whole.value.relocations.push(Relocation { at: 0, target, kind });
        whole
    }

    fn plain(argument: &'a Argument, bytes: Vec<u8>, align: usize) -> Self {
        Self { members: vec![(0..bytes.len(), argument)], value: Value { bytes, relocations: vec![] }, align }
    }
}

impl Planner<'_> {
    pub(super) fn parameters(&mut self, kernel: &Kernel, signature: &Signature) -> Result<Vec<Parameter>> {
        let launch = self.launch;
        let kernel_name = names::abbreviated(kernel.short_name(), 60);
        if launch.args.len() != kernel.parameters.len() {
            let message =
                format!("`{kernel_name}` takes {}, and `args` lists {}", sizes_taken(kernel), launch.args.len());
            return Err(launch.error(launch.args_line, message));
        }
        let mut parameters = Vec::new();
        for (index, argument) in launch.args.iter().enumerate() {
            let wanted = kernel.parameters[index].size as usize;
            let AlignedValue { value, members, .. } = self.value(argument, Some(wanted))?;
            let (size, parameter) = (value.bytes.len(), format!("argument {} of `{kernel_name}`", index + 1));
            if size == wanted {
                self.check_padding(argument, field_in_padding(signature, index, &members), &parameter);
                for (bytes, member) in members {
                    for (&(_, at), &declared) in signature.range((index, bytes.start)..(index, bytes.end)) {
                        let place = match argument.kind {
                            Kind::Struct { .. } => format!("the field at byte {at} of {parameter}"),
                            _ => parameter.clone(),
                        };
                        self.check_type(member, self.pointee(&value, at), declared, &place);
                    }
                }
            } else {
                let (name, given) = (&argument.name, describe(&argument.kind, None));
                let advice = advice_on_size(&argument.kind, wanted);
                let message = format!("`{name}` is {given}, of {size} bytes, but {parameter} has {wanted}; {advice}");
                self.diagnostics.extend(self.error(argument, message).diagnostics);
            }
            parameters.push(Parameter { name: argument.name.clone(), value });
        }
        Ok(parameters)
    }

    /// The element of the buffer that `value` points into at this byte, if it does.
    fn pointee(&self, value: &Value, at: usize) -> Option<Element> {
        let pointer = value.relocations.iter().find(|own| own.at == at && own.kind == RelocationKind::Pointer)?;
        Some(self.buffers[pointer.target.buffer].element)
    }

    fn check_type(&mut self, argument: &Argument, pointee: Option<Element>, declared: Declared, place: &str) {
        let message = format!(
            "`{}` is {}, but {place} is {declared}; correct its type or its place, or add `reinterpret = true` if the \
             kernel casts it",
            argument.name,
            describe(&argument.kind, pointee)
        );
        let diagnostic = match declared.fit(argument, pointee) {
            Fit::Right => return,
            Fit::Doubtful => Diagnostic::warning(message).with_code(LAUNCH_MISMATCH),
            Fit::Wrong => Diagnostic::error(message),
        };
        self.diagnostics.push(diagnostic.at(&self.launch.path, Some(argument.line)));
    }

    /// Whoever places fields with `at` may leave some out on purpose.
    fn check_padding(&mut self, argument: &Argument, unfilled: Option<(usize, Declared)>, parameter: &str) {
        let (Kind::Struct { fields, .. }, Some((at, declared))) = (&argument.kind, unfilled) else { return };
        if fields.iter().any(|field| field.at.is_some()) {
            return;
        }
        let message = format!(
            "the field at byte {at} of {parameter} is {declared}, and `{}` has padding there, which is zero; compare \
             its fields with the source",
            argument.name
        );
        let warning = Diagnostic::warning(message).with_code(LAUNCH_MISMATCH);
        self.diagnostics.push(warning.at(&self.launch.path, Some(argument.line)));
    }

    pub(super) fn variable(&mut self, argument: &Argument, module: &Module) -> Result<Variable> {
        let variable = find_variable(&argument.name, module).map_err(|why| self.error(argument, why))?;
        let (initializer, size) = if let Kind::Buffer(buffer) = &argument.kind {
            let index = self.add_buffer(argument, buffer, Some(variable.size / buffer.of.size() as u64))?;
            (Initializer::Buffer(index), self.buffers[index].bytes())
        } else {
            let value = self.value(argument, Some(variable.size as usize))?.value;
            let size = value.bytes.len() as u64;
            (Initializer::Value(value), size)
        };
        // The first part of an array may be set alone; a scalar of another size is a mistake.
        if size > variable.size || (size < variable.size && matches!(initializer, Initializer::Value(_))) {
            let message = format!(
                "`{}` has {} bytes in the code, and {size} here; an array takes `fill`, and a pointer is a \
                 struct of one field",
                argument.name, variable.size
            );
            return Err(self.error(argument, message));
        }
        Ok(Variable { symbol: variable.symbol.clone(), initializer })
    }

    /// `room` is the size that the code has for the value, where that is known.
    fn value<'a>(&mut self, argument: &'a Argument, room: Option<usize>) -> Result<AlignedValue<'a>> {
        Ok(match &argument.kind {
            Kind::Value(of, formulas) => {
                AlignedValue::plain(argument, self.numbers(argument, *of, formulas)?, of.align())
            }
            Kind::Recorded(_) => AlignedValue::plain(argument, self.recorded_value(argument)?, POINTER_BYTES),
            Kind::Null => AlignedValue::plain(argument, vec![0; POINTER_BYTES], POINTER_BYTES),
            Kind::Struct { fields, align } => self.lay_out_struct(argument, fields, align)?,
            Kind::TensorMap(map) => {
                let (target, map) = self.tensor_map(argument, map)?;
                if room == Some(POINTER_BYTES) {
                    AlignedValue::relocated(argument, target, RelocationKind::TensorMapPointer(map))
                } else {
                    AlignedValue::relocated(argument, target, RelocationKind::TensorMap(map))
                }
            }
            pointer => AlignedValue::relocated(
                argument,
                self.pointer_target(argument, pointer, None)?,
                RelocationKind::Pointer,
            ),
        })
    }

    fn numbers(&self, argument: &Argument, of: Type, formulas: &[Formula]) -> Result<Vec<u8>> {
        let given = formulas.len();
        if given > 1 && !given.is_multiple_of(of.lanes) {
            let message = format!("`{}` is {of}, so give it 1 or {} values, not {given}", argument.name, of.lanes);
            return Err(self.error(argument, message));
        }
        let mut bytes = Vec::new();
        for formula in formulas.iter().cycle().take(given.max(of.lanes)) {
            bytes.extend(&self.bits(formula, of.element)?.to_le_bytes()[..of.element.size()]);
        }
        Ok(bytes)
    }

    pub(super) fn bits(&self, formula: &Formula, element: Element) -> Result<u64> {
        if element.is_float() {
            let value = self.launch.real(formula, self.names)?;
            if value.is_finite() {
                self.check_range(value, element, formula.line)?;
            }
            return Ok(element.encode(value));
        }
        let value = self.launch.integer(formula, self.names)?;
        // TOML has no way but a negative number to write the upper half of u64.
        if element != Element::U64 {
            self.check_range(value as f64, element, formula.line)?;
        }
        Ok(value as u64)
    }

    pub(super) fn check_range(&self, value: f64, element: Element, line: u32) -> Result<()> {
        let (least, most) = element.range();
        if (least..=most).contains(&value) {
            return Ok(());
        }
        let show = |x: f64| if x.abs() < 1e15 { x.to_string() } else { format!("{x:.3e}") };
        let [value, least, most] = [value, least, most].map(show);
        Err(self.launch.error(line, format!("{value} does not fit in {element}, which holds {least} to {most}")))
    }

    fn lay_out_struct<'a>(
        &mut self,
        argument: &Argument,
        fields: &'a [Argument],
        align: &Option<Formula>,
    ) -> Result<AlignedValue<'a>> {
        let asked = self.count_or(align, 1)?;
        if !asked.is_power_of_two() || asked > LARGEST_STRUCT {
            return Err(self.error(argument, format!("`align` is {asked}; it takes a power of two")));
        }
        let (mut whole, mut members) = (Value::default(), Vec::new());
        let mut align = asked as usize;
        for field in fields {
            let member = self.value(field, None)?;
            let end = whole.bytes.len();
            let at = self.count_or(&field.at, end.next_multiple_of(member.align) as u64)?;
            if !(end as u64..LARGEST_STRUCT).contains(&at) {
                let message = format!("`{}` cannot lie at byte {at}; the field before it ends at {end}", field.name);
                return Err(self.error(field, message));
            }
            let at = at as usize;
            // A field that is off its own alignment is packed, and asks nothing of the struct's.
            if at.is_multiple_of(member.align) {
                align = align.max(member.align);
            }
            whole.bytes.resize(at, 0);
            whole.bytes.extend(member.value.bytes);
            for relocation in member.value.relocations {
                whole.relocations.push(Relocation { at: at + relocation.at, ..relocation });
            }
            members.extend(member.members.into_iter().map(|(bytes, inner)| (at + bytes.start..at + bytes.end, inner)));
        }
        // An empty struct takes one byte.
        whole.bytes.resize(whole.bytes.len().max(1).next_multiple_of(align), 0);
        Ok(AlignedValue { value: whole, align, members })
    }
}

/// The first field of a parameter that `members` do not fill to its end, by its offset.
fn field_in_padding(
    signature: &Signature,
    parameter: usize,
    members: &[(Range<usize>, &Argument)],
) -> Option<(usize, Declared)> {
    for (&(_, at), &declared) in signature.range((parameter, 0)..(parameter + 1, 0)) {
        let size = if let Declared::Number(of) = declared { of.size() } else { POINTER_BYTES };
        if !(at..at + size).all(|byte| members.iter().any(|(bytes, _)| bytes.contains(&byte))) {
            return Some((at, declared));
        }
    }
    None
}

/// A variable may be named by its symbol, by its full name, or without its namespaces where that is unambiguous.
fn find_variable<'a>(name: &str, module: &'a Module) -> Result<&'a cubin::Variable, String> {
    let full_names: Vec<_> = module.variables.iter().map(|variable| names::demangle(&variable.symbol)).collect();
    let mut namesakes = Vec::new();
    for (variable, full_name) in module.variables.iter().zip(&full_names) {
        if variable.symbol == name || full_name == name {
            return Ok(variable);
        }
        if names::unqualified(full_name) == name {
            namesakes.push((variable, full_name));
        }
    }
    match namesakes[..] {
        [(variable, _)] => Ok(variable),
        [(_, one), (_, other), ..] => Err(format!("`{name}` could be `{one}` or `{other}`; say which")),
        [] => {
            let hint = text::did_you_mean(name, full_names.iter().map(String::as_str));
            let why = if hint.is_empty() { "; the compiler drops a static one that nothing uses" } else { &hint };
            Err(format!("the code has no __constant__ or __device__ variable `{name}`{why}"))
        }
    }
}

/// `2 arguments (of 8, 4 bytes)`.
fn sizes_taken(kernel: &Kernel) -> String {
    let count = text::count(kernel.parameters.len(), "argument");
    let sizes: Vec<_> = kernel.parameters.iter().map(|parameter| parameter.size.to_string()).collect();
    if sizes.is_empty() { count } else { format!("{count} (of {} bytes)", sizes.join(", ")) }
}

fn describe(kind: &Kind, pointee: Option<Element>) -> String {
    match kind {
        Kind::Value(of, _) => format!("a value of type {of}"),
        Kind::Struct { .. } => "a struct".into(),
        Kind::TensorMap(_) => "a tensor map".into(),
        Kind::Recorded(_) => "as it was recorded".into(),
        _ => pointee.map_or("a pointer".into(), |element| format!("a pointer to {element}")),
    }
}

fn advice_on_size(kind: &Kind, wanted: usize) -> &'static str {
    match kind {
        Kind::Recorded(_) => "if its type has changed, rebuild the program and record it again",
        Kind::Struct { .. } => "compare its fields with the source; `align` and `at` change the layout",
        Kind::Value(..) if wanted == POINTER_BYTES => "use a 64-bit type, or give a `len` if it is a pointer",
        Kind::Value(..) => "use a type of that size",
        _ => "a scalar has a `value` and no `len`",
    }
}
