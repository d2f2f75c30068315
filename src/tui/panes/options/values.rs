//! The value that a key has for the selected variant, and the values that it steps through.

use crate::asm::names;
use crate::engine::effects;
use crate::options::{Group, Key, KeyKind, Kind, Value, unroll};
use crate::tui::app::State;
use crate::tui::widgets::list::Direction;

/// Gives what `key` is for the selected variant, also where only the source, the GPU or the search decided it.
pub fn value_of(state: &State, key: &Key) -> Option<Value> {
    if let Some(value) = state.variants.settings(state.variants.b).value(key) {
        return Some(value);
    }
    if *key == Key::SOURCE {
        return Some(Value::Text(state.selected_source().to_string_lossy().into()));
    }
    if key.define_name().is_some() {
        return state.outline()?.defines.get(key).cloned();
    }
    let built = state.nearest_built()?;
    let build = &built.compiled.build;
    if *key == Key::ARCH {
        Some(Value::Text(build.arch.to_string()))
    } else if *key == Key::VIRTUAL_ARCH {
        Some(Value::Text(built.compiled.spec.virtual_arch.virtual_name()))
    } else if *key == Key::TOOLCHAIN {
        Some(Value::Text(build.toolchain.release.to_string()))
    } else if *key == Key::KERNEL {
        Some(names::unique_name(build.kernel_names(), state.kernel_of(built)?).into())
    } else {
        None
    }
}

/// Gives the values worth trying for `key`, in order.
pub fn values_for(state: &State, key: &Key) -> Vec<Value> {
    let build = state.nearest_built().map(|built| &built.compiled.build);
    match key.kind() {
        KeyKind::Option(spec) => match (spec.kind, build) {
            (Kind::Arch, Some(build)) if *key == Key::VIRTUAL_ARCH => {
                let targets = build.toolchain.targets.iter().filter(|arch| arch.assembles_for(build.arch));
                targets.map(|arch| Value::Text(arch.virtual_name())).collect()
            }
            (Kind::Arch, Some(build)) => {
                build.toolchain.targets.iter().map(|arch| Value::Text(arch.to_string())).collect()
            }
            (Kind::Toolchain, _) => state.options.toolchains.clone(),
            _ => spec.values(),
        },
        KeyKind::Unroll => unroll::steps(),
        KeyKind::Kernel => {
            let all = build.map_or(&[][..], |build| build.kernel_names());
            all.iter().map(|kernel| names::unique_name(all, kernel).into()).collect()
        }
        _ => match (value_of(state, key), state.workspace.project.tune.vary.iter().find(|axis| axis.key == *key)) {
            (Some(Value::Bool(_)), _) => vec![false.into(), true.into()],
            (_, Some(axis)) => axis.values.clone(),
            (Some(Value::Int(number)), None) => neighbours(number).map(Value::Int).into(),
            _ => vec![],
        },
    }
}

/// Sizes go in powers of two, and anything else one by one. A zero is a padding or a switch, so it only goes up.
fn neighbours(number: i64) -> [i64; 3] {
    if number == 0 {
        [0, 1, 2]
    } else if number >= 2 && (number.count_ones() == 1 || number % 16 == 0) {
        [number / 2, number, number.saturating_mul(2)]
    } else {
        [number.saturating_sub(1), number, number.saturating_add(1)]
    }
}

/// Gives the values that `key` is tuned over, or would be, as they are typed.
pub fn axis_text(state: &State, key: &Key) -> String {
    let values = match state.options.axes.get(key) {
        Some(axis) => axis.values.clone(),
        None => values_for(state, key).into_iter().map(Some).collect(),
    };
    let words: Vec<_> = values.iter().map(|value| value.as_ref().map_or("unset".into(), Value::to_string)).collect();
    words.join(",")
}

/// The values of a key in order, with `None` where it can be unset, and the one that it has.
pub struct Steps {
    values: Vec<Option<Value>>,
    current: usize,
}

impl Steps {
    pub fn of(state: &State, key: &Key) -> Self {
        let current = value_of(state, key);
        let mut values: Vec<_> = values_for(state, key).into_iter().map(Some).collect();
        if current.is_some() && !values.contains(&current) {
            let place = values.iter().position(|value| *value > current).unwrap_or(values.len());
            values.insert(place, current.clone());
        }
        let has_no_default = match key.kind() {
            KeyKind::Option(spec) => spec.default().is_none() && spec.group != Group::Tools,
            KeyKind::Unroll => true,
            _ => false,
        };
        if current.is_none() || (has_no_default && state.variants.base.get(key).is_none()) {
            values.insert(0, None);
        }
        Self { current: values.iter().position(|value| *value == current).unwrap_or(0), values }
    }

    /// Gives the next value, and the first after the last. There is none if the key has no other.
    pub fn toggled(&self) -> Option<&Option<Value>> {
        if self.values.len() < 2 { None } else { self.values.get((self.current + 1) % self.values.len()) }
    }

    /// Gives the neighbouring value. The ends stop it, but from an unset key it goes back to the highest value.
    pub fn stepped(&self, direction: Direction) -> Option<&Option<Value>> {
        match direction {
            Direction::Forward => self.values.get(self.current + 1),
            Direction::Backward if self.values[self.current].is_none() => self.values[1..].last(),
            Direction::Backward => self.values[..self.current].last(),
        }
    }
}

/// Says why no value of `key` can be set for the selected variant, if the table of options alone can tell.
pub fn why_inapplicable(state: &State, key: &Key) -> Option<String> {
    let like = &state.status(state.variants.b).current()?.compiled;
    let current = like.settings.value(key);
    let other = key.spec()?.values().into_iter().find(|value| current.as_ref() != Some(value))?;
    Some(effects::refusal(like, &like.settings.clone().with(key, other))?.why)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_is_halved_and_doubled_and_a_zero_never_goes_negative() {
        assert_eq!([32, 48, 5, 1, 0].map(neighbours), [[16, 32, 64], [24, 48, 96], [4, 5, 6], [0, 1, 2], [0, 1, 2]]);
    }
}
