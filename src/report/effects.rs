//! The effect map as text and as JSON.

use serde_json::{Value, json};

use super::kernels;
use super::table::{Table, figure};
use crate::engine::effects::{Effect, EffectMap};
use crate::options::Assignment;
use crate::support::text;

pub fn json(map: &EffectMap) -> Value {
    let mut effects = vec![];
    for (Assignment { key, value }, change) in map.changes() {
        effects.push(json!({
            "key": key,
            "value": value,
            "effect": change.effect,
            "registers": change.registers,
            "spill_bytes": change.spill_bytes,
            "instructions": change.instructions,
            "error": change.error,
        }));
    }
    let build = &map.start.build;
    json!({ "front_end": build.front_end, "arch": build.arch, "effects": effects, "untried": map.untried().count() })
}

pub fn text(map: &EffectMap) -> String {
    let mut table = Table::new(["setting", "effect", ">registers", ">spill bytes", ">instructions", ""]);
    for (Assignment { key, value }, change) in map.changes() {
        let effect = match change.effect {
            Effect::Code => "code",
            Effect::Error => "error",
            Effect::Ptx | Effect::None => continue,
        };
        let signed = |growth: Option<i64>| match growth {
            None if change.effect == Effect::Code => figure(growth),
            None | Some(0) => String::new(),
            Some(growth) => format!("{growth:+}"),
        };
        table.push([
            format!("{key}={value}"),
            effect.into(),
            signed(change.registers),
            signed(change.spill_bytes),
            signed(change.instructions),
            text::clip(change.error.as_deref().unwrap_or_default(), 100).into(),
        ]);
    }
    let mut shown = format!("{} · {}\n{}", kernels::target(&map.start), kernels::tools(&map.start.build), table.text());
    shown += &list(map, Effect::Ptx, "Only the PTX changes");
    shown += &list(map, Effect::None, "Nothing changes");
    shown
}

/// The settings that have `effect`, a line for each option.
fn list(map: &EffectMap, effect: Effect, title: &str) -> String {
    let mut changes = map.changes();
    changes.retain(|(_, change)| change.effect == effect);
    if changes.is_empty() {
        return String::new();
    }
    let mut shown = format!("\n{title}:\n");
    for of_one_option in changes.chunk_by(|(a, _), (b, _)| a.key == b.key) {
        let values: Vec<_> = of_one_option.iter().map(|(assignment, _)| assignment.value.to_string()).collect();
        shown += &format!("  {}={}\n", of_one_option[0].0.key, values.join(","));
    }
    shown
}
