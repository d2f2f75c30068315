//! Lays arguments out as the compiler does, and holds them to the sizes that the cubin states.

use super::{Form, Gap, Planner, Source, Value, Variable};
use crate::asm::cubin::Module;
use crate::asm::{Kernel, names};
use crate::launch::{Argument, Element, Formula, Kind, Type};
use crate::support::diagnostic::Result;
use crate::support::text;

const POINTER_BYTES: usize = 8;
const MAP_BYTES: usize = 128;
const MAP_ALIGN: usize = 64;
/// All of constant memory, and twice the largest parameter block.
const LARGEST_STRUCT: u64 = 64 << 10;

/// A value and its alignment.
type Aligned = (Value, usize);

fn gap(size: usize, align: usize, (buffer, offset): (usize, u64), form: Form) -> Aligned {
    (Value { bytes: vec![0; size], gaps: vec![Gap { at: 0, buffer, offset, form }] }, align)
}

fn describe(kind: &Kind) -> String {
    match kind {
        Kind::Value(of, _) => format!("a value of type {of}"),
        Kind::Struct { .. } => "a struct".into(),
        Kind::TensorMap(_) => "a tensor map".into(),
        _ => "a pointer".into(),
    }
}

impl Planner<'_> {
    pub(super) fn parameters(&mut self, kernel: &Kernel) -> Result<Vec<Value>> {
        let (launch, name) = (self.launch, text::clip(kernel.short_name(), 60));
        if launch.args.len() != kernel.parameters.len() {
            let sizes: Vec<_> = kernel.parameters.iter().map(|parameter| parameter.size.to_string()).collect();
            let sizes = if sizes.is_empty() { String::new() } else { format!(" (of {} bytes)", sizes.join(", ")) };
            let takes = text::count(kernel.parameters.len(), "argument");
            let message = format!("`{name}` takes {takes}{sizes}, and `args` lists {}", launch.args.len());
            return Err(launch.error(launch.args_line, message));
        }
        let parameter = |(index, argument): (usize, &Argument)| {
            let wanted = kernel.parameters[index].size as usize;
            let (value, _) = self.value(argument, Some(wanted))?;
            if value.bytes.len() == wanted {
                return Ok(value);
            }
            let way_out = match argument.kind {
                Kind::Struct { .. } => "compare its fields with the source; `align` and `at` change the layout",
                Kind::Value(..) if wanted == POINTER_BYTES => "use a 64-bit type, or give a `len` if it is a pointer",
                Kind::Value(..) => "use a type of that size",
                _ => "a scalar has a `value` and no `len`",
            };
            let (own, what, size) = (&argument.name, describe(&argument.kind), value.bytes.len());
            let message = format!(
                "`{own}` is {what}, of {size} bytes, but argument {} of `{name}` has {wanted}; {way_out}",
                index + 1
            );
            Err(launch.error(argument.line, message))
        };
        launch.args.iter().enumerate().map(parameter).collect()
    }

    pub(super) fn variable(&mut self, argument: &Argument, module: &Module) -> Result<Variable> {
        let (launch, name) = (self.launch, argument.name.as_str());
        let spelt: Vec<_> = module.variables.iter().map(|v| (v, names::demangle(&v.symbol))).collect();
        let exact = spelt.iter().find(|(variable, full)| variable.symbol == name || full == name);
        let loose: Vec<_> = spelt.iter().filter(|(_, full)| names::unqualified(full) == name).collect();
        let variable = match (exact, &loose[..]) {
            (Some((variable, _)), _) | (None, [(variable, _)]) => variable,
            (None, []) => {
                let hint = text::did_you_mean(name, spelt.iter().map(|(_, full)| full.as_str()));
                let why = if hint.is_empty() { "; the compiler drops a static one that nothing uses" } else { &hint };
                let message = format!("the code has no __constant__ or __device__ variable `{name}`{why}");
                return Err(launch.error(argument.line, message));
            }
            (None, [(_, one), (_, other), ..]) => {
                return Err(launch.error(argument.line, format!("`{name}` could be `{one}` or `{other}`; say which")));
            }
        };
        let (source, size) = match &argument.kind {
            Kind::Buffer(buffer) => {
                let index = self.buffer(argument, buffer, Some(variable.size / buffer.of.size() as u64))?;
                (Source::Buffer(index), self.buffers[index].bytes())
            }
            _ => {
                let (value, _) = self.value(argument, Some(variable.size as usize))?;
                let size = value.bytes.len() as u64;
                (Source::Value(value), size)
            }
        };
        // The first part of an array may be set alone; a scalar of another size is a mistake.
        if size > variable.size || (size < variable.size && matches!(source, Source::Value(_))) {
            let message = format!(
                "`{name}` has {} bytes in the code, and {size} here; an array takes `fill`, and a pointer is a \
                 struct of one field",
                variable.size
            );
            return Err(launch.error(argument.line, message));
        }
        Ok(Variable { symbol: variable.symbol.clone(), source })
    }

    /// `room` is the size that the code has for it, where that is known.
    fn value(&mut self, argument: &Argument, room: Option<usize>) -> Result<Aligned> {
        Ok(match &argument.kind {
            Kind::Value(of, formulas) => (self.numbers(argument, *of, formulas)?, of.align()),
            Kind::Null => (Value { bytes: vec![0; POINTER_BYTES], gaps: vec![] }, POINTER_BYTES),
            Kind::Struct { fields, align } => self.record(argument, fields, align)?,
            Kind::TensorMap(map) => match self.tensor_map(argument, map)? {
                (place, map) if room == Some(POINTER_BYTES) => {
                    gap(POINTER_BYTES, POINTER_BYTES, place, Form::MapPointer(map))
                }
                (place, map) => gap(MAP_BYTES, MAP_ALIGN, place, Form::Map(map)),
            },
            data => gap(POINTER_BYTES, POINTER_BYTES, self.place(argument, data, None)?, Form::Pointer),
        })
    }

    fn numbers(&self, argument: &Argument, of: Type, formulas: &[Formula]) -> Result<Value> {
        let given = formulas.len();
        if given > 1 && !given.is_multiple_of(of.lanes) {
            let message = format!("`{}` is {of}, so give it 1 or {} values, not {given}", argument.name, of.lanes);
            return Err(self.launch.error(argument.line, message));
        }
        let mut bytes = Vec::new();
        for formula in formulas.iter().cycle().take(given.max(of.lanes)) {
            bytes.extend(&self.bits(formula, of.element)?.to_le_bytes()[..of.element.size()]);
        }
        Ok(Value { bytes, gaps: vec![] })
    }

    pub(super) fn bits(&self, formula: &Formula, element: Element) -> Result<u64> {
        if element.is_float() {
            let value = self.launch.real(formula, self.names)?;
            let bounded = if value.is_finite() { self.within(value, element, formula.line) } else { Ok(()) };
            return bounded.map(|()| element.encode(value));
        }
        let value = self.launch.integer(formula, self.names)?;
        // TOML has no way but a negative number to write the upper half of u64.
        if element != Element::U64 {
            self.within(value as f64, element, formula.line)?;
        }
        Ok(value as u64)
    }

    pub(super) fn within(&self, value: f64, element: Element, line: u32) -> Result<()> {
        let (least, most) = element.range();
        if (least..=most).contains(&value) {
            return Ok(());
        }
        let show = |x: f64| if x.abs() < 1e15 { x.to_string() } else { format!("{x:.3e}") };
        let [value, least, most] = [value, least, most].map(show);
        Err(self.launch.error(line, format!("{value} does not fit in {element}, which holds {least} to {most}")))
    }

    fn record(&mut self, argument: &Argument, fields: &[Argument], align: &Option<Formula>) -> Result<Aligned> {
        let (launch, mut whole) = (self.launch, Value::default());
        let asked = self.count_or(align, 1)?;
        if !asked.is_power_of_two() || asked > LARGEST_STRUCT {
            return Err(launch.error(argument.line, format!("`align` is {asked}; it takes a power of two")));
        }
        let mut align = asked as usize;
        for field in fields {
            let (value, field_align) = self.value(field, None)?;
            let end = whole.bytes.len();
            let at = self.count_or(&field.at, end.next_multiple_of(field_align) as u64)?;
            if !(end as u64..LARGEST_STRUCT).contains(&at) {
                let message = format!("`{}` cannot lie at byte {at}; the field before it ends at {end}", field.name);
                return Err(launch.error(field.line, message));
            }
            if (at as usize).is_multiple_of(field_align) {
                align = align.max(field_align);
            }
            whole.bytes.resize(at as usize, 0);
            whole.bytes.extend(value.bytes);
            whole.gaps.extend(value.gaps.into_iter().map(|gap| Gap { at: at as usize + gap.at, ..gap }));
        }
        // An empty struct takes one byte.
        whole.bytes.resize(whole.bytes.len().max(1).next_multiple_of(align), 0);
        Ok((whole, align))
    }
}
