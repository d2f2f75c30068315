//! Gives a plan the memory of a recording, at the addresses that it had in the program.

use std::ops::Range;

use super::Planner;
use crate::asm::cubin::Module;
use crate::asm::names;
use crate::launch::description::Recorded;
use crate::launch::plan::{Buffer, Contents, Initializer, Pattern, Replayed, Variable};
use crate::launch::recording::{
    CHUNK_BYTES, PAGE_BYTES, Part, Place, RESERVATION_BYTES, Recording, Region, WORD_BYTES,
};
use crate::launch::{Argument, Element, Kind, Role, Tolerance};
use crate::support::diagnostic::{Diagnostic, Result};
use crate::support::hash::ContentHash;
use crate::support::text;

/// At least this much on each side of an allocation is watched for stray writes, and all the rest of that page.
const LEAST_MARGIN: u64 = 64 << 10;
/// It is NaN as any float, so reading past an input shows too.
const MARGIN_WORD: u64 = 0xffe5_ff85_ffe5_ff85;

impl<'a> Planner<'a> {
    fn recording(&self, argument: &Argument) -> Result<&'a Recording> {
        let message = || format!("`{}` is `recorded`, and [launch] names no `recording`", argument.name);
        Ok(&self.launch.recording.as_ref().ok_or_else(|| self.error(argument, message()))?.recording)
    }

    /// The bytes that the program passed.
    pub(super) fn recorded_value(&self, argument: &Argument) -> Result<Vec<u8>> {
        let (all, name) = (&self.recording(argument)?.arguments, &argument.name);
        if let Some(found) = all.iter().find(|recorded| recorded.name == *name) {
            return Ok(found.bytes.clone());
        }
        let names = text::some_of(all.iter().map(|recorded| recorded.name.clone()), 12);
        Err(self.error(argument, format!("the recording has no argument `{name}`; it has {names}")))
    }

    /// Adds the buffers, and gives the variables that the program had set or the launch changed.
    pub(super) fn add_recorded_memory(&mut self, module: &Module) -> Result<Vec<Variable>> {
        let launch = self.launch;
        self.check_recorded_keys()?;
        let Some(stored) = &launch.recording else { return Ok(vec![]) };
        self.blobs.extend_from_slice(stored.blobs()?);
        let (mut variables, mut untyped, mut mixed, mut idle) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for region in &stored.recording.regions {
            if let Place::Variable(symbol) = &region.place {
                let Some(symbol) = self.counterpart(symbol, region, module)? else { continue };
                variables.push(Variable { symbol, initializer: Initializer::Buffer(self.buffers.len()) });
            }
            let mut offset = 0;
            for part in &region.parts {
                let buffer = self.part(region, part, offset)?;
                if buffer.is_output() && part.element.or(self.keys_of(part).0.element).is_none() {
                    let names = if part.may_hold_integers { &mut mixed } else { &mut untyped };
                    names.push(format!("`{}`", part.name));
                }
                if part.is_idle_output && buffer.role == Role::In {
                    idle.push(format!("`{}`", part.name));
                }
                self.buffers.push(buffer);
                offset += part.bytes;
            }
        }
        self.note(
            untyped,
            "untyped",
            "compared exactly, since its element type is unknown or mixed; `type` on the argument allows for rounding",
        );
        self.note(
            mixed,
            "untyped",
            "compared exactly, since its subnormal values may be integers; if it has only floats, `type` on the \
             argument allows for rounding",
        );
        self.note(
            idle,
            "idle-output",
            "the kernel can write there, but this launch changed nothing, so a variant that omits those writes still \
             passes",
        );
        self.buffers.extend(margins(&stored.recording));
        let memory = ContentHash::of(&Vec::from_iter(self.buffers.iter().filter(|buffer| buffer.address().is_some())));
        for replayed in self.buffers.iter_mut().filter_map(|buffer| buffer.replayed.as_mut()) {
            replayed.memory = memory;
        }
        Ok(variables)
    }

    fn note(&mut self, parts: Vec<String>, code: &str, message: &str) {
        if !parts.is_empty() {
            let note = Diagnostic::note(format!("{}: {message}", text::some_of(parts, 4))).with_code(code);
            self.diagnostics.push(note.at(&self.launch.path, Some(self.launch.args_line)));
        }
    }

    /// A key that would have no effect is refused.
    fn check_recorded_keys(&self) -> Result<()> {
        for argument in self.launch.args.iter().chain(&self.launch.symbols) {
            let Kind::Recorded(keys) = &argument.kind else { continue };
            let mut parts = self.recording(argument)?.regions.iter().flat_map(|region| &region.parts);
            let is_owned = |part: &Part| part.owner.as_ref() == Some(&argument.name);
            let needs_output = keys.tolerance != Tolerance::default();
            let needs_memory = *keys != Recorded::default() || self.launch.symbols.contains(argument);
            if needs_memory && !parts.any(|part| is_owned(part) && (part.changed.is_some() || !needs_output)) {
                let what = if needs_output { "output" } else { "memory" };
                let message = format!(
                    "the recording has no {what} that `{}` leads to, so its keys mean nothing; a scalar takes `type` \
                     and `value` in place of `recorded`",
                    argument.name
                );
                return Err(self.error(argument, message));
            }
        }
        Ok(())
    }

    /// The symbol that a recorded variable has in this code. There is none if the launch sets it by itself, or if
    /// the code has no use for it.
    fn counterpart(&self, symbol: &str, region: &Region, module: &Module) -> Result<Option<String>> {
        let (launch, name) = (self.launch, names::of_variable(symbol));
        let is_described = |own: &Argument| own.name == name && !matches!(own.kind, Kind::Recorded(_));
        let why = match module.variable(&name) {
            _ if launch.symbols.iter().any(is_described) => return Ok(None),
            Some(variable) if variable.size == region.bytes => return Ok(Some(variable.symbol.clone())),
            Some(variable) => format!("has {} bytes in the recording and {} in this code", region.bytes, variable.size),
            None if region.parts.iter().all(|part| part.changed.is_none()) => return Ok(None),
            None => "is an output of the recorded launch, and this code does not have it".into(),
        };
        Err(launch.error(launch.line, format!("the variable `{name}` {why}; rebuild the program and record it again")))
    }

    /// What the launch says of the argument or variable that leads to `part`, and on which line.
    fn keys_of(&self, part: &Part) -> (Recorded, u32) {
        let launch = self.launch;
        match launch.args.iter().chain(&launch.symbols).find(|own| Some(&own.name) == part.owner.as_ref()) {
            Some(Argument { kind: Kind::Recorded(keys), line, .. }) => (*keys, *line),
            _ => (Recorded::default(), launch.line),
        }
    }

    fn part(&self, region: &Region, part: &Part, offset: u64) -> Result<Buffer> {
        let (launch, (keys, line)) = (self.launch, self.keys_of(part));
        let known = keys.element.or(part.element);
        let element = known.unwrap_or(Element::U8);
        if !part.bytes.is_multiple_of(element.size() as u64) {
            let message = format!("`{}` has {} bytes, which is no whole number of {element}", part.name, part.bytes);
            return Err(launch.error(line, message));
        }
        let role = match part.changed {
            _ if keys.is_scratch => Role::Scratch,
            Some(_) => Role::InOut,
            None => Role::In,
        };
        if role == Role::InOut && known.is_none() && keys.tolerance != Tolerance::default() {
            return Err(launch.error(line, format!("`tolerance` needs the `type` of `{}`", part.name)));
        }
        let image = |image: &[ContentHash]| {
            let chunks = (offset / CHUNK_BYTES) as usize..(offset + part.bytes).div_ceil(CHUNK_BYTES) as usize;
            Contents::Chunks { chunks: region.chunks(image)[chunks].into(), skip: offset % CHUNK_BYTES }
        };
        let replayed = Replayed {
            memory: ContentHash::default(),
            address: if let Place::Address(start) = region.place { Some(start + offset) } else { None },
            changed: part.changed.map_or(0, |counts| counts[element.size().ilog2() as usize]),
        };
        Ok(Buffer {
            name: part.name.clone(),
            element,
            len: part.bytes / element.size() as u64,
            role,
            contents: Some(image(&region.start)),
            expect: (role == Role::InOut).then(|| image(&region.after)),
            seed: offset,
            tolerance: match part.tolerance {
                Some(rel) if keys == Recorded::default() => Tolerance { rel: Some(rel), ..keys.tolerance },
                _ => keys.tolerance,
            },
            replayed: Some(replayed),
        })
    }
}

/// The memory beside the allocations, which no launch may write to.
fn margins(recording: &Recording) -> Vec<Buffer> {
    let mut allocations = Vec::new();
    for region in &recording.regions {
        if let (Place::Address(start), Some(first), Some(last)) =
            (&region.place, region.parts.first(), region.parts.last())
        {
            allocations.push((*start..start + region.bytes, first, last));
        }
    }
    let name =
        |side: &str, part: &Part| format!("{side} the allocation of {}", part.owner.as_ref().unwrap_or(&part.name));
    let (mut margins, mut covered) = (Vec::new(), 0);
    for (index, (Range { start, end }, first, last)) in allocations.iter().enumerate() {
        // The pool of `cudaMallocAsync` starts just above addresses that every process has taken.
        let lowest = covered.max(start / RESERVATION_BYTES * RESERVATION_BYTES);
        let from = (start.saturating_sub(LEAST_MARGIN) / PAGE_BYTES * PAGE_BYTES).max(lowest);
        let next = allocations.get(index + 1).map_or(u64::MAX, |(range, ..)| range.start);
        covered = (end + LEAST_MARGIN).next_multiple_of(PAGE_BYTES).min(next);
        margins.extend(margin(name("before", first), from..*start));
        margins.extend(margin(name("past", last), *end..covered));
    }
    margins
}

fn margin(name: String, range: Range<u64>) -> Option<Buffer> {
    (!range.is_empty()).then(|| Buffer {
        name: format!("{name}, at {:#x}", range.start),
        element: Element::U64,
        len: (range.end - range.start) / WORD_BYTES,
        role: Role::In,
        contents: Some(Contents::Pattern(Pattern::Values(vec![MARGIN_WORD]))),
        expect: None,
        seed: 0,
        tolerance: Tolerance::default(),
        replayed: Some(Replayed { memory: ContentHash::default(), address: Some(range.start), changed: 0 }),
    })
}
