//! Reads the kernel's `<<<grid, block, shared>>>(arguments)` in the source. What is not certain is left out.

mod formula;
mod parameters;
mod reader;
mod search;
mod values;

use std::collections::BTreeMap;

use reader::{Reader, Site};
pub use search::{Found, Search};
use values::AXES;

use super::sizes::Sizes;
use crate::analysis::occupancy::MAX_THREADS_PER_BLOCK;
use crate::engine::signature::arguments::{Argument, Buffer, Shape};
use crate::launch::Element;
use crate::source::cxx::Token;
use crate::source::cxx::host::{Call, SourceLine};
use crate::support::expr::{Expr, Names};

/// A variable of the host code that has become a `param`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    Known(i64, SourceLine),
    /// The program sets it as it runs.
    Unknown,
}

/// What is passed for an argument or a field.
#[derive(Clone, Debug, PartialEq)]
pub enum Passed {
    Value(Expr),
    /// A buffer has this many elements, by the allocation on that line.
    Elements(Expr, SourceLine),
    Null,
}

/// One launch, as far as the source gives it.
#[derive(Clone, Debug)]
pub struct SourceLaunch {
    pub line: SourceLine,
    /// This is the line of the outermost call that leads to it.
    pub called_from: Option<SourceLine>,
    pub grid: Option<Vec<Expr>>,
    pub block: Option<Vec<Expr>>,
    pub shared_bytes: Option<Expr>,
    /// The key is an argument's name, or `argument.field`.
    pub passed: BTreeMap<String, Passed>,
    pub parameters: BTreeMap<String, Parameter>,
    /// These are the values of the settings, and of the `param`s whether known or guessed.
    pub names: Names,
}

/// An argument of the kernel or a field of one, with the expression that is passed for that argument.
struct Slot<'a> {
    key: String,
    argument: &'a Argument,
    tokens: &'a [Token<'a>],
    field: Option<&'a str>,
}

fn slots<'a>(arguments: &'a [Argument], call: &Call<'a>) -> Vec<Slot<'a>> {
    let mut slots = Vec::new();
    for (argument, &tokens) in arguments.iter().zip(&call.arguments) {
        let Shape::Struct(fields) = &argument.shape else {
            slots.push(Slot { key: argument.name.clone(), argument, tokens, field: None });
            continue;
        };
        for field in fields.iter().filter(|field| field.is_declared && tokens.len() == 1) {
            let key = format!("{}.{}", argument.name, field.name);
            slots.push(Slot { key, argument: field, tokens, field: Some(&field.name) });
        }
    }
    slots
}

impl SourceLaunch {
    /// `guesses` give the sizes that become `param`s, and the values of those that are unknown.
    fn read<'a>(
        mut reader: Reader<'a>,
        call: &Call<'a>,
        site: &Site<'a>,
        arguments: &'a [Argument],
        guesses: &Sizes,
    ) -> Option<Self> {
        let [grid, block, rest @ ..] = &call.configuration[..] else { return None };
        let slots = slots(arguments, call);
        let mut names: Names = guesses.dimensions.iter().cloned().collect();
        for slot in slots.iter().filter(|slot| matches!(slot.argument.shape, Shape::Value { .. })) {
            // Two structs may each have a field of this name.
            let is_taken = reader.named.iter().any(|(_, name)| *name == slot.argument.name);
            if names.contains_key(&slot.argument.name) && !is_taken {
                reader.name_after(&slot.argument.name, slot.tokens, slot.field, site);
            }
        }
        let mut taken = reader.settings.names();
        taken.extend(names.clone());
        for slot in slots.iter().filter(|slot| slot.field.is_none() && names.contains_key(&slot.key)) {
            reader.name_factors(slot.tokens, site, &taken);
        }
        // A block whose size is chosen at run time still has its say in the grid.
        if let [only] = block
            && let Some(name) = only.word()
            && !taken.contains_key(name)
            && reader.term(block, site).is_none()
        {
            reader.name_after(name, block, None, site);
            names.insert(name.into(), guesses.threads() as i64);
        }

        let mut launch = Self {
            line: site.line()?,
            called_from: outermost_call(site),
            grid: reader.dimensions(grid, site),
            block: reader.dimensions(block, site),
            shared_bytes: match rest.first() {
                Some(bytes) => reader.term(bytes, site).and_then(|term| term.whole()),
                None => Some(0.into()),
            },
            passed: slots.iter().filter_map(|slot| Some((slot.key.clone(), reader.passed(slot, site)?))).collect(),
            parameters: reader.parameters.take(),
            names,
        };
        launch.give_values(guesses);
        launch.names.extend(reader.settings.names());
        launch.drop_impossible();
        Some(launch)
    }

    fn give_values(&mut self, guesses: &Sizes) {
        for (name, parameter) in &self.parameters {
            let is_in_block = self.block.iter().flatten().any(|size| size.names().contains(&name.as_str()));
            let value = match parameter {
                Parameter::Known(value, _) => *value,
                Parameter::Unknown if is_in_block && self.is_block_flat() => guesses.threads() as i64,
                Parameter::Unknown if is_in_block => guesses.threads().isqrt() as i64,
                Parameter::Unknown => continue,
            };
            self.names.insert(name.clone(), value);
        }
    }

    /// A formula that no launch could have, perhaps because of a guess in it, is of no use.
    fn drop_impossible(&mut self) {
        let names = &self.names;
        let is_from = |least: i64, expr: &Expr| expr.eval(names).is_ok_and(|value| value >= least);
        self.grid.take_if(|grid| !grid.iter().all(|size| is_from(1, size)));
        self.block.take_if(|block| {
            let threads = block.iter().fold(1_i64, |all, size| all.saturating_mul(size.eval(names).unwrap_or(0)));
            threads > i64::from(MAX_THREADS_PER_BLOCK) || !block.iter().all(|size| is_from(1, size))
        });
        self.shared_bytes.take_if(|bytes| !is_from(0, bytes));
        self.passed.retain(|_, passed| match passed {
            Passed::Value(value) => value.eval_real(names).is_ok_and(f64::is_finite),
            Passed::Elements(len, _) => is_from(1, len),
            Passed::Null => true,
        });
    }

    pub fn is_block_flat(&self) -> bool {
        self.block.as_ref().is_some_and(|block| block.len() == 1)
    }

    /// The formula of the size that is passed for the argument `name`, as a factor of a product.
    pub fn factor(&self, name: &str) -> String {
        match self.passed.get(name) {
            Some(Passed::Value(size)) if size.eval(&self.names).is_ok_and(|size| size > 0) => {
                let is_plain = size.to_string().chars().all(|c| c.is_alphanumeric() || "_* ".contains(c));
                if is_plain { size.to_string() } else { format!("({size})") }
            }
            _ => name.into(),
        }
    }

    /// How many of its keys the source gives.
    fn known_keys(&self) -> usize {
        let known = self.parameters.values().filter(|parameter| **parameter != Parameter::Unknown).count();
        3 * (usize::from(self.grid.is_some()) + usize::from(self.block.is_some())) + self.passed.len() + known
    }

    /// Whether the two come to the same, whatever their lines.
    fn agrees_with(&self, other: &Self) -> bool {
        let passed = |launch: &Self| {
            let formula = |passed: &Passed| match passed {
                Passed::Value(expr) | Passed::Elements(expr, _) => expr.to_string(),
                Passed::Null => String::new(),
            };
            launch.passed.iter().map(|(key, passed)| (key.clone(), formula(passed))).collect::<Vec<_>>()
        };
        (&self.grid, &self.block, &self.shared_bytes) == (&other.grid, &other.block, &other.shared_bytes)
            && self.names == other.names
            && passed(self) == passed(other)
    }
}

fn outermost_call(site: &Site) -> Option<SourceLine> {
    let (caller, _) = site.frame.as_ref()?.caller.as_ref()?;
    outermost_call(caller).or(caller.line())
}

impl<'a> Reader<'a> {
    /// A grid or a block, without the sizes of 1 at its end.
    fn dimensions(&self, tokens: &[Token<'a>], site: &Site<'a>) -> Option<Vec<Expr>> {
        let mut sizes = Vec::new();
        for axis in AXES {
            sizes.push(self.member_of(tokens, Some(axis), site)?.whole()?);
        }
        while sizes.len() > 1 && sizes.last() == Some(&1.into()) {
            sizes.pop();
        }
        Some(sizes)
    }

    fn passed(&self, slot: &Slot<'a>, site: &Site<'a>) -> Option<Passed> {
        match slot.argument.shape {
            Shape::Value { of, count: 1, .. } if of.lanes == 1 => {
                let term = self.member_of(slot.tokens, slot.field, site)?;
                match of.element {
                    element if element.is_float() => term.real().map(Passed::Value),
                    Element::Bool => term.whole().filter(|value| value.names().is_empty()).map(Passed::Value),
                    element => term.converted_to(element)?.whole().map(Passed::Value),
                }
            }
            Shape::Buffer(_) if matches!(slot.tokens, [only] if only.is_any(&["NULL", "nullptr", "0"])) => {
                Some(Passed::Null)
            }
            Shape::Buffer(Buffer { of, declared, .. }) => {
                let (bytes, line) = self.allocation(slot.tokens, slot.field, declared.then_some(of.size()), site)?;
                Some(Passed::Elements(bytes.whole()?.divided_by(of.size() as i64), line))
            }
            _ => None,
        }
    }
}
