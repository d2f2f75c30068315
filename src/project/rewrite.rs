//! Changes a TOML table of settings in place, so that its spelling and comments stay.

use similar::{Algorithm, DiffTag};
use toml_edit::{InlineTable, Item, Table, TableLike};

use super::LAUNCH;
use crate::options::{Key, Settings, Value};

/// The table called `key`, made if it is not there.
pub fn table_in<'a>(parent: &'a mut dyn TableLike, key: &str) -> &'a mut dyn TableLike {
    if !parent.get(key).is_some_and(Item::is_table_like) {
        parent.insert(key, Item::Table(Table::new()));
    }
    parent.get_mut(key).and_then(Item::as_table_like_mut).expect("it was a table, or has just become one")
}

/// Turns a table that holds `old` into one that holds `new`, touching only what differs.
pub fn rewrite(table: &mut dyn TableLike, old: &Settings, new: &Settings) {
    let mut missing = new.clone();
    update(table, "", old, &mut missing);
    for (key, value) in missing.entries() {
        add(table, key, value);
    }
    tidy(table);
}

/// Updates or removes each setting that the table has, however it is spelled, and takes it out of `wanted`.
fn update(table: &mut dyn TableLike, prefix: &str, old: &Settings, wanted: &mut Settings) {
    let mut unwanted = Vec::new();
    for (name, item) in table.iter_mut() {
        let path = format!("{prefix}{}", name.get());
        if path == LAUNCH {
            continue;
        }
        let stays = match item.as_table_like_mut() {
            Some(inner) => {
                update(inner, &format!("{path}."), old, wanted);
                !inner.is_empty()
            }
            None => update_value(item, &path, old, wanted),
        };
        if !stays {
            unwanted.push(name.get().to_owned());
        }
    }
    for name in unwanted {
        table.remove(&name);
    }
}

/// Tells whether the setting at `path` is still wanted.
fn update_value(item: &mut Item, path: &str, old: &Settings, wanted: &mut Settings) -> bool {
    let Ok(key) = Key::parse(path) else { return false };
    let Some(value) = wanted.remove(&key) else { return false };
    if old.get(&key) != Some(&value)
        && let Some(slot) = item.as_value_mut()
    {
        let decor = slot.decor().clone();
        *slot = to_toml(&value);
        *slot.decor_mut() = decor;
    }
    true
}

fn add(table: &mut dyn TableLike, key: &Key, value: &Value) {
    let value = Item::Value(to_toml(value));
    let Some((family, name)) = key.as_str().split_once('.') else {
        table.insert(key.as_str(), value);
        return;
    };
    if !table.contains_key(family) {
        let mut dotted = InlineTable::new();
        dotted.set_dotted(true);
        table.insert(family, Item::Value(dotted.into()));
    }
    table_in(table, family).insert(name, value);
}

/// Evens out the spaces in inline tables of settings, whose last value carries the one before the brace.
fn tidy(table: &mut dyn TableLike) {
    for (name, item) in table.iter_mut() {
        let Some(inner) = item.as_inline_table_mut() else { continue };
        let has_comment = inner.to_string().contains('#');
        if name.get() != LAUNCH && !inner.is_dotted() && !has_comment {
            inner.fmt();
        }
    }
}

fn to_toml(value: &Value) -> toml_edit::Value {
    match value {
        Value::Bool(on) => (*on).into(),
        Value::Int(number) => (*number).into(),
        Value::Text(text) => text.into(),
        Value::List(items) => items.iter().collect(),
    }
}

/// `new`, with the comment lines of `old` that it lacks: toml_edit removes an item with all that stands above it.
pub fn with_comments_of(old: &str, new: &str) -> String {
    let old: Vec<_> = old.lines().collect();
    let new: Vec<_> = new.lines().collect();
    let is_lost = |line: &str| line.trim_start().starts_with('#') && !new.contains(&line);
    let mut lines = Vec::new();
    for step in similar::capture_diff_slices(Algorithm::Myers, &old, &new) {
        if step.tag() != DiffTag::Equal {
            for at in step.old_range() {
                let is_gap_after_lost = old[at].is_empty() && at > 0 && is_lost(old[at - 1]);
                if is_lost(old[at]) || is_gap_after_lost {
                    lines.push(old[at]);
                }
            }
        }
        lines.extend(&new[step.new_range()]);
    }
    lines.iter().flat_map(|line| [line, "\n"]).collect()
}
