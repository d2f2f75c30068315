//! The rows of the options pane, and the values that each one steps through.

use std::collections::{BTreeMap, BTreeSet};

use super::cursor::Cursor;
use super::state::State;
use crate::engine::effects::Effect;
use crate::engine::sweep::Dimension;
use crate::options::{self, DEFINE, Group, Kind, PARAM, RAW, Settings, TABLE, Value};
use crate::source::cxx::KernelTemplate;

pub struct OptionsPane {
    /// The cursor is kept by key, since rows come and go.
    pub key: String,
    pub cursor: Cursor,
    pub hide_inert: bool,
    /// The options that are marked for tuning, with their values.
    pub axes: BTreeMap<String, Dimension>,
    /// The integer macros and constants that the source defines itself.
    pub own_defines: Settings,
    pub templates: Vec<KernelTemplate>,
    /// The installed releases.
    pub toolchains: Vec<Value>,
}

impl Default for OptionsPane {
    fn default() -> Self {
        Self {
            key: TABLE[0].key.into(),
            cursor: Cursor::default(),
            hide_inert: false,
            axes: BTreeMap::new(),
            own_defines: Settings::default(),
            templates: vec![],
            toolchains: vec![],
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Row {
    Heading(String),
    Option(String),
}

impl Row {
    pub fn key(&self) -> Option<&str> {
        match self {
            Self::Option(key) => Some(key),
            Self::Heading(_) => None,
        }
    }
}

impl State {
    pub fn option_rows(&self) -> Vec<Row> {
        let settings = self.variants.settings(self.variants.b);
        let is_inert = |key: &str| match self.effect_map.summary(key) {
            Some(change) => change.effect != Effect::Code,
            None => self.inapplicable(key).is_some(),
        };
        let is_shown = |key: &&str| {
            !self.options.hide_inert || *key == self.options.key || settings.get(key).is_some() || !is_inert(key)
        };
        let mut rows = Vec::new();
        let mut section = |title: String, keys: Vec<&str>| {
            rows.extend((!keys.is_empty()).then_some(Row::Heading(title)));
            rows.extend(keys.into_iter().map(|key| Row::Option(key.into())));
        };
        for specs in TABLE.chunk_by(|a, b| a.group == b.group) {
            section(format!("{:?}", specs[0].group), specs.iter().map(|spec| spec.key).filter(is_shown).collect());
            if specs[0].group == Group::Math {
                let sets = self
                    .variants
                    .rows
                    .iter()
                    .map(|row| &row.variant.settings)
                    .chain([&self.variants.base, &self.options.own_defines]);
                let keys: BTreeSet<_> = sets.flat_map(Settings::iter).map(|(key, _)| key).collect();
                for (title, prefix) in [("Macros", DEFINE), ("Parameters", PARAM)] {
                    section(title.into(), keys.iter().copied().filter(|key| key.starts_with(prefix)).collect());
                }
            }
        }
        section("Raw flags".into(), RAW.into());
        rows
    }

    /// What `key` is for the selected variant, also where only the source, the GPU or the search decided it.
    pub fn option_value(&self, key: &str) -> Option<Value> {
        let build = self.nearest_good().map(|good| &good.compiled.build);
        self.variants.settings(self.variants.b).value(key).or_else(|| match key {
            "arch" => Some(Value::Text(build?.arch.to_string())),
            "toolchain" => Some(Value::Text(build?.toolchain.release.to_string())),
            _ => self.options.own_defines.get(key).cloned(),
        })
    }

    /// The values worth trying for `key`, in order.
    pub fn option_values(&self, key: &str) -> Vec<Value> {
        let toolchain = || self.nearest_good().map(|good| &good.compiled.build.toolchain);
        let axis = self.workspace.project.tune.vary.iter().find(|axis| axis.key.as_str() == key);
        match (options::spec(key), self.option_value(key)) {
            (Some(spec), _) => match spec.kind {
                Kind::Arch => {
                    toolchain().into_iter().flat_map(|t| &t.targets).map(|arch| Value::Text(arch.to_string())).collect()
                }
                Kind::Toolchain => self.options.toolchains.clone(),
                _ => spec.values(),
            },
            (None, current) => {
                let mut values = match current {
                    Some(Value::Bool(_)) => vec![false.into(), true.into()],
                    _ if axis.is_some() => vec![],
                    // Sizes go in powers of two, and anything else one by one.
                    Some(Value::Int(n @ 2..)) if n.count_ones() == 1 || n % 16 == 0 => {
                        [n / 2, n, n.saturating_mul(2)].map(Value::Int).into()
                    }
                    Some(Value::Int(n)) => [n.saturating_sub(1), n, n.saturating_add(1)].map(Value::Int).into(),
                    _ => vec![],
                };
                values.extend(axis.iter().flat_map(|axis| axis.values.clone()));
                values
            }
        }
    }

    /// The values that `key` is tuned over, or would be, as they are typed.
    pub fn axis_text(&self, key: &str) -> String {
        let word = |value: &Option<Value>| value.as_ref().map_or("unset".into(), Value::to_string);
        let offered = || self.option_values(key).into_iter().map(Some).collect();
        let values: Vec<_> = self.options.axes.get(key).map_or_else(offered, |axis| axis.values.clone());
        values.iter().map(word).collect::<Vec<_>>().join(",")
    }

    /// The value one step away. `Some(None)` unsets an option that has no default; with `wrap` the end leads to the start.
    pub fn stepped(&self, key: &str, step: i8, wrap: bool) -> Option<Option<Value>> {
        let current = self.option_value(key);
        let mut values: Vec<_> = self.option_values(key).into_iter().map(Some).collect();
        if !values.contains(&current) && current.is_some() {
            let place = values.iter().position(|value| *value > current).unwrap_or(values.len());
            values.insert(place, current.clone());
        }
        let may_be_unset =
            options::spec(key).is_some_and(|spec| spec.default().is_none() && spec.group != Group::Tools);
        if current.is_none() || (may_be_unset && self.variants.base.get(key).is_none()) {
            values.insert(0, None);
        }
        let at = values.iter().position(|value| *value == current)?;
        let to = match at.checked_add_signed(step.into()).filter(|&to| to < values.len()) {
            Some(to) => to,
            None if wrap || current.is_none() => {
                if step > 0 {
                    0
                } else {
                    values.len() - 1
                }
            }
            None => return None,
        };
        (to != at).then(|| values.swap_remove(to))
    }

    /// Why no value of `key` can be set for the selected variant, if the table alone can tell.
    pub fn inapplicable(&self, key: &str) -> Option<String> {
        let like = &self.status(self.variants.b).current()?.compiled;
        let other =
            options::spec(key)?.values().into_iter().find(|value| like.settings.value(key).as_ref() != Some(value))?;
        let refusal = crate::engine::effects::refusal(like, &like.settings.clone().with(key, other))?;
        Some(refusal.split_once(": ").map_or(refusal.clone(), |(_, why)| why.into()))
    }
}
