//! Reads the tables that hold settings: `[base]`, `[variants.NAME]` and `[tune]`.

use super::launch::{self, LAUNCH_KEYS};
use super::node::Node;
use crate::options::{Assignment, Key, Settings, Value};
use crate::project::{Axis, BASE, Condition, LAUNCH, Tune, Variant};
use crate::support::diagnostic::Result;
use crate::support::text;
use crate::toolchain;

pub fn base(table: Node) -> Result<Settings> {
    if let Some(launch) = table.get(LAUNCH) {
        return Err(launch.error("the base's launch is the table [launch]"));
    }
    settings(table.table()?, "[launch]")
}

/// The variant without its launch keys, which are read once `[launch]` has been.
pub fn variant(table: Node) -> Result<Variant> {
    match table.key.trim() {
        BASE => return Err(table.invalid("is the variant with no settings of its own; use [base], or another name")),
        "" => return Err(table.invalid("is no name for a variant")),
        _ => {}
    }
    let mut own = table.table()?;
    own.retain(|node| node.key != LAUNCH);
    if let Some(misspelt) = own.iter().find(|node| node.is_table() && text::nearest(node.key, [LAUNCH]).is_some()) {
        return Err(misspelt.unknown(&[LAUNCH]));
    }
    Ok(Variant::new(table.key, settings(own, &launch::header(table.key))?))
}

pub fn tune(table: Node) -> Result<Tune> {
    let mut tune = Tune::default();
    for node in table.table()? {
        match node.key {
            "vary" => {
                for (path, list) in leaves(node.table()?) {
                    tune.vary.push(axis(list.named(&path))?);
                }
            }
            "require" => {
                for text in node.strings()? {
                    tune.require.push(Condition { text: text.into(), line: Some(node.line) });
                }
            }
            _ => return Err(node.unknown(&["vary", "require"])),
        }
    }
    Ok(tune)
}

/// `launch_header` names the table in which a launch key among `nodes` belongs.
fn settings(nodes: Vec<Node>, launch_header: &str) -> Result<Settings> {
    let mut settings = Settings::default();
    for (path, node) in leaves(nodes) {
        let node = node.named(&path);
        if LAUNCH_KEYS.contains(&node.key) {
            return Err(node.invalid(&format!("is a key of the launch; move it under {launch_header}")));
        }
        if node.key == "include" {
            return Err(node.invalid("applies to every variant; move it to the top of the file"));
        }
        if node.value().is_none() || node.is_table() {
            return Err(node.invalid("must be a value"));
        }
        let key = key(node)?;
        let value = value(node, &key, node)?;
        if settings.get(&key).is_some() {
            return Err(node.invalid(&format!("sets {key} a second time; remove one")));
        }
        settings.set(&key, value);
    }
    Ok(settings)
}

fn axis(list: Node) -> Result<Axis> {
    if !list.is_array() || list.has_array_headers() || list.items().is_empty() {
        return Err(list.invalid("must be a list of values, such as [64, 128]"));
    }
    let key = key(list)?;
    let values = list.items().into_iter().map(|item| value(list, &key, item)).collect::<Result<_>>()?;
    Ok(Axis { key, values })
}

/// The values among `nodes` and under them at any depth, each with its keys joined by dots.
fn leaves(nodes: Vec<Node>) -> Vec<(String, Node)> {
    let mut found = Vec::new();
    for node in nodes {
        // An empty table may stand for a family such as `define`, but it is no value for `kernel` or `source`.
        let lacks_value = node.children().is_empty() && Key::CHOOSING_CODE.iter().any(|key| key.as_str() == node.key);
        if !node.is_table() || lacks_value {
            found.push((node.key.to_owned(), node));
        }
        for (path, leaf) in leaves(node.children()) {
            found.push((format!("{}.{path}", node.key), leaf));
        }
    }
    found
}

fn key(node: Node) -> Result<Key> {
    Key::parse(node.key).map_err(|error| node.locate(error))
}

/// What `item` sets `key` to. An error points at `place`, where the key is.
fn value(place: Node, key: &Key, item: Node) -> Result<Value> {
    let in_folder = |name: &str| Value::Text(place.path_to(name).to_string_lossy().into());
    let written = if *key == Key::SOURCE {
        match item.as_str() {
            Some(name) if !name.is_empty() => in_folder(name),
            _ => return Err(place.invalid("must be one path in quotes")),
        }
    } else if *key == Key::KERNEL && item.as_str().is_none() && !item.is_array() {
        return Err(place.invalid("must be a name in quotes"));
    } else if let Some(number) = item.as_integer() {
        Value::Int(number)
    } else if item.is_array() {
        Value::List(item.items().into_iter().map(|word| word.as_written().into()).collect())
    } else {
        // `13.0` and `1e-3` are meant as they are written.
        item.as_written().into()
    };
    match Assignment::checked(key.clone(), &written).map_err(|error| place.locate(error))?.value {
        Value::Text(name) if *key == Key::TOOLCHAIN && toolchain::release_in(&name).is_none() => Ok(in_folder(&name)),
        value => Ok(value),
    }
}
