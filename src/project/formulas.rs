//! The names that a project file's formulas use.

use toml::Value;

use super::{LAUNCH, Project};
use crate::support::expr::Expr;

/// In a launch, these keys hold text that is no formula.
const PLAIN_KEYS: [&str; 6] = ["recording", "name", "type", "role", "file", "tensor"];

impl Project {
    /// Whether one of its launches, or a condition of its sweep, uses `name`.
    pub fn has_formula_with(&self, name: &str) -> bool {
        let Some(text) = self.text.as_ref().filter(|text| text.contains(name)) else { return false };
        let Ok(file) = text.parse::<toml::Table>() else { return false };
        let variants = file.get("variants").and_then(Value::as_table).into_iter().flat_map(|all| all.values());
        let mut launches = variants.filter_map(|variant| variant.get(LAUNCH)).chain(file.get(LAUNCH));
        launches.any(|launch| holds_formula_with(launch, name))
            || self.tune.require.iter().any(|condition| is_formula_with(&condition.text, name))
    }
}

fn holds_formula_with(value: &Value, name: &str) -> bool {
    match value {
        Value::String(text) => is_formula_with(text, name),
        Value::Array(items) => items.iter().any(|item| holds_formula_with(item, name)),
        Value::Table(table) => {
            table.iter().any(|(key, value)| !PLAIN_KEYS.contains(&key.as_str()) && holds_formula_with(value, name))
        }
        _ => false,
    }
}

/// A fill such as `uniform(0, n)` is no one expression, so text that does not parse counts by its words.
fn is_formula_with(text: &str, name: &str) -> bool {
    match Expr::parse(text) {
        Ok(formula) => formula.names().contains(&name),
        Err(_) => text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name),
    }
}
