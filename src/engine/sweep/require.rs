//! One condition of `[tune] require`, bound to the dimensions that it reads.

use super::Dimension;
use crate::options::{Key, Settings};
use crate::support::diagnostic::{Error, Result};
use crate::support::expr::{Expr, Names};

pub struct Requirement {
    condition: Expr,
    /// The base's values of the names that the condition reads.
    constants: Names,
    variables: Vec<Variable>,
}

/// A name in the condition that stands for a dimension.
struct Variable {
    name: String,
    dimension: usize,
    /// The dimension's values, as numbers.
    numbers: Vec<i64>,
}

impl Requirement {
    pub fn new(text: &str, dimensions: &[Dimension], base: &Settings) -> Result<Self> {
        let condition = Expr::parse(text)?;
        let mut known = base.names();
        for Dimension { key, .. } in dimensions {
            if let Some(name) = key.define_name().or(key.param_name()) {
                known.insert(name.into(), 0);
            }
        }
        condition.check_names(&known)?;

        let mut variables = Vec::new();
        for name in condition.names() {
            if let Some(dimension) = dimension_named(name, dimensions, base) {
                let numbers = numbers(&dimensions[dimension], text)?;
                variables.push(Variable { name: name.into(), dimension, numbers });
            }
        }
        let mut constants = base.names();
        constants.retain(|name, _| condition.names().contains(&name.as_str()));
        Ok(Self { condition, constants, variables })
    }

    pub fn holds_at(&self, point: &[usize]) -> bool {
        let mut names = self.constants.clone();
        for Variable { name, dimension, numbers } in &self.variables {
            names.insert(name.clone(), numbers[point[*dimension]]);
        }
        self.holds_with(&names)
    }

    /// A condition that divides by zero does not hold.
    pub fn holds_with(&self, names: &Names) -> bool {
        self.condition.holds(names).unwrap_or(false)
    }

    /// The indices of the dimensions that it reads.
    pub fn dimensions(&self) -> impl Iterator<Item = usize> {
        self.variables.iter().map(|variable| variable.dimension)
    }

    pub fn reads(&self, dimension: usize) -> bool {
        self.dimensions().any(|index| index == dimension)
    }
}

/// The index of the dimension that `name` stands for. A parameter hides a macro of its name, even one of the base.
fn dimension_named(name: &str, dimensions: &[Dimension], base: &Settings) -> Option<usize> {
    let parameter = Key::param(name);
    let is_parameter = base.get(&parameter).is_some() || dimensions.iter().any(|dimension| dimension.key == parameter);
    let key = if is_parameter { parameter } else { Key::define(name) };
    dimensions.iter().position(|dimension| dimension.key == key)
}

fn numbers(dimension: &Dimension, condition: &str) -> Result<Vec<i64>> {
    let key = &dimension.key;
    let mut numbers = Vec::new();
    for value in &dimension.values {
        let mut settings = Settings::default();
        if let Some(value) = value {
            settings.set(key, value.clone());
        }
        let Some(number) = settings.names().into_values().next() else {
            let value = dimension.word(value.as_ref());
            return Err(Error::input(format!("`{condition}` needs whole numbers, and {key} goes through `{value}`")));
        };
        numbers.push(number);
    }
    Ok(numbers)
}
