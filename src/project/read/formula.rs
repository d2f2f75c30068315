//! Reads the numbers of a launch, each of which may be an expression in quotes.

use toml_edit::Value;

use super::node::Node;
use crate::launch::Formula;
use crate::support::diagnostic::Result;
use crate::support::expr::{Expr, Names};

pub fn formula(node: Node) -> Result<Formula> {
    let expr = match node.value() {
        Some(Value::Integer(number)) => Expr::from(*number.value()),
        Some(Value::Float(number)) => Expr::from(*number.value()),
        Some(Value::Boolean(flag)) => Expr::from(i64::from(*flag.value())),
        Some(Value::String(text)) => Expr::parse(text.value()).map_err(|error| node.error(error.message()))?,
        _ => return Err(node.expected("a number, or an expression in quotes")),
    };
    Ok(Formula { expr, line: node.line })
}

pub fn formulas(node: Node) -> Result<Vec<Formula>> {
    if node.items().is_empty() {
        return Err(node.expected("at least one number"));
    }
    node.items().into_iter().map(formula).collect()
}

/// A number that depends on no name, 0 or more.
pub fn amount(node: Node) -> Result<f64> {
    match formula(node).and_then(|formula| formula.expr.eval_real(&Names::new())) {
        Ok(number) if number >= 0.0 => Ok(number),
        _ => Err(node.expected("a number, 0 or more")),
    }
}

/// A whole number that depends on no name, 0 or more.
pub fn whole(node: Node) -> Result<u64> {
    match formula(node).and_then(|formula| formula.expr.eval(&Names::new())) {
        Ok(number @ 0..) => Ok(number as u64),
        _ => Err(node.expected("a whole number, 0 or more")),
    }
}
