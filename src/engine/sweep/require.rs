//! One condition of `[tune] require`, bound to the axes that it reads.

use super::SweepAxis;
use crate::options::{Key, MacroHead, Settings};
use crate::support::diagnostic::{Error, Result};
use crate::support::expr::{Expr, Names};

pub struct Requirement {
    condition: Expr,
    /// The base's values of the names that the condition reads.
    constants: Names,
    variables: Vec<Variable>,
}

/// A name in the condition that stands for an axis.
struct Variable {
    name: String,
    axis: usize,
    /// The axis's values, as numbers.
    numbers: Vec<i64>,
}

impl Requirement {
    pub fn new(text: &str, axes: &[SweepAxis], base: &Settings) -> Result<Self> {
        let condition = Expr::parse(text)?;
        let mut known = base.names();
        for SweepAxis { key, .. } in axes {
            if let Some(name) = key.define_name().or(key.param_name()) {
                known.insert(MacroHead::read(name).name.into(), 0);
            }
        }
        condition.check_names(&known)?;

        let mut variables = Vec::new();
        for name in condition.names() {
            if let Some(axis) = axis_named(name, axes, base) {
                let numbers = numbers(&axes[axis], text)?;
                variables.push(Variable { name: name.into(), axis, numbers });
            }
        }
        let mut constants = base.names();
        constants.retain(|name, _| condition.names().contains(&name.as_str()));
        Ok(Self { condition, constants, variables })
    }

    pub fn holds_at(&self, point: &[usize]) -> bool {
        let mut names = self.constants.clone();
        for Variable { name, axis, numbers } in &self.variables {
            names.insert(name.clone(), numbers[point[*axis]]);
        }
        self.holds_with(&names)
    }

    /// A condition that divides by zero does not hold.
    pub fn holds_with(&self, names: &Names) -> bool {
        self.condition.holds(names).unwrap_or(false)
    }

    /// The indices of the axes that it reads.
    pub fn axes(&self) -> impl Iterator<Item = usize> {
        self.variables.iter().map(|variable| variable.axis)
    }

    pub fn reads(&self, axis: usize) -> bool {
        self.axes().any(|index| index == axis)
    }
}

/// The index of the axis that `name` stands for. A parameter hides a macro of its name, even one of the base.
fn axis_named(name: &str, axes: &[SweepAxis], base: &Settings) -> Option<usize> {
    let parameter = Key::param(name);
    let is_parameter = base.get(&parameter).is_some() || axes.iter().any(|axis| axis.key == parameter);
    let is_macro = |key: &Key| key.define_name().is_some_and(|head| MacroHead::read(head).name == name);
    axes.iter().position(|axis| if is_parameter { axis.key == parameter } else { is_macro(&axis.key) })
}

fn numbers(axis: &SweepAxis, condition: &str) -> Result<Vec<i64>> {
    let key = &axis.key;
    let mut numbers = Vec::new();
    for value in &axis.values {
        let mut settings = Settings::default();
        if let Some(value) = value {
            settings.set(key, value.clone());
        }
        let Some(number) = settings.names().into_values().next() else {
            let value = axis.word(value.as_ref());
            return Err(Error::input(format!("`{condition}` needs whole numbers, and {key} goes through `{value}`")));
        };
        numbers.push(number);
    }
    Ok(numbers)
}
