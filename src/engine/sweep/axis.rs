//! One axis of a sweep, and reading it as people type it after `--vary`.

use serde::{Deserialize, Serialize};

use super::value_list;
use crate::options::{Assignment, Key, KeyKind, Settings, Value, unroll};
use crate::project::Axis;
use crate::support::diagnostic::{Error, Result};

/// The words for an option that is left to the tools.
const UNSET: [&str; 3] = ["default", "none", "unset"];
const QUOTES: [char; 2] = ['"', '\''];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SweepAxis {
    pub key: Key,
    /// `None` leaves the key unset.
    pub values: Vec<Option<Value>>,
}

impl From<Axis> for SweepAxis {
    fn from(axis: Axis) -> Self {
        Self { key: axis.key, values: axis.values.into_iter().map(Some).collect() }
    }
}

impl SweepAxis {
    /// Reads `KEY=V1,V2`, or the bare key of an option or a loop for all its values. `base` tells what a bare `NAME` is.
    pub fn parse(typed: &str, base: &Settings) -> Result<Self> {
        let (key, list) = typed.split_once('=').unwrap_or((typed, ""));
        let key = key_of(key.trim(), base)?;
        let mut values = Vec::new();
        if let Some(spec) = key.spec()
            && !typed.contains('=')
        {
            values.extend(spec.values().into_iter().map(Some));
        }
        if key.unroll_line().is_some() && !typed.contains('=') {
            values.push(None);
            values.extend(unroll::steps().into_iter().map(Some));
        }
        // Square brackets belong to a value where that is itself a list of flags.
        let unwraps_brackets = key.raw_tool().is_none();
        for item in value_list::items(list, unwraps_brackets) {
            values.extend(values_of(&key, &item)?);
        }
        if values.is_empty() {
            return Err(Error::input(format!("`--vary {typed}` has no values; write {key}=V1,V2")));
        }
        Ok(Self { key, values })
    }

    pub fn is_always_set(&self) -> bool {
        !self.values.contains(&None)
    }

    /// One of its values for a name, a cell or a chart. Two of them never get the same word.
    pub fn word(&self, value: Option<&Value>) -> String {
        let Some(value) = value else { return UNSET[0].into() };
        let label = self.key.label_of(value);
        let mut others = self.values.iter().flatten().filter(|other| *other != value);
        // Only a source's label is cut short.
        if self.key == Key::SOURCE && others.any(|other| self.key.label_of(other) == label) {
            return value.to_string();
        }
        label
    }
}

/// What each of `axes` is called in names and headings: a macro or parameter by its name, unless two share it.
pub fn labels(axes: &[SweepAxis]) -> Vec<&str> {
    let mut labels = Vec::new();
    for SweepAxis { key, .. } in axes {
        let is_shared = axes.iter().any(|other| other.key != *key && other.key.short() == key.short());
        labels.push(if is_shared { key.as_str() } else { key.short() });
    }
    labels
}

/// Reads a key, `-DNAME`, or the bare name of one of the base's parameters and macros.
fn key_of(typed: &str, base: &Settings) -> Result<Key> {
    if let Some(name) = typed.strip_prefix("-D") {
        return Key::parse(Key::define(name).as_str());
    }
    let parsed = Key::parse(typed);
    if parsed.is_err() {
        for key in [Key::param(typed), Key::define(typed)] {
            if base.get(&key).is_some() {
                return Ok(key);
            }
        }
    }
    parsed
}

/// The values that one item of a list stands for, which for a range are many.
fn values_of(key: &Key, item: &str) -> Result<Vec<Option<Value>>> {
    let item = match key.kind() {
        // Quotes around a macro's value make it a string literal.
        KeyKind::Define | KeyKind::Param | KeyKind::Raw => item,
        _ => item.trim_matches(QUOTES),
    };
    let is_left_to_tools = key.spec().is_some() || key.unroll_line().is_some();
    if is_left_to_tools && UNSET.contains(&item.to_lowercase().as_str()) {
        return Ok(vec![key.spec().and_then(|spec| spec.default())]);
    }
    // `default` is a keyword of C++, and no file of that name could be compiled.
    if key.chooses_code() && item == UNSET[0] {
        return Ok(vec![None]);
    }
    let unchecked: Vec<Value> = match value_list::range(item)? {
        Some(numbers) => numbers.into_iter().map(Value::from).collect(),
        None => vec![item.into()],
    };
    unchecked.iter().map(|value| Ok(Some(Assignment::checked(key.clone(), value)?.value))).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read(typed: &str) -> String {
        match SweepAxis::parse(typed, &Settings::of("-DBM=64")) {
            Ok(axis) => {
                axis.values.iter().fold(axis.key.to_string(), |all, value| all + " | " + &axis.word(value.as_ref()))
            }
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn values_are_taken_as_people_type_them() {
        for typed in ["define.BM=32,64", "BM = 32, 64,", "-DBM=[32, 64]", "BM=32 64", "BM=32..64+32", "BM=32..=99*2"] {
            assert_eq!(read(typed), "define.BM | 32 | 64", "{typed}");
        }
        for (typed, expected) in [
            ("fast-math", "fast_math | false | true"),
            ("max_registers=default,64", "max_registers | default | 64"),
            ("ptxas.load_cache=['ca', \"CG\"]", "ptxas.load_cache | ca | cg"),
            ("param.T=Pair<int, Vec<4, 2>>,float", "param.T | Pair<int, Vec<4, 2>> | float"),
            ("define.X=f(1,2),{3,4},\"a,b\",c\\,d", "define.X | f(1,2) | {3,4} | \"a,b\" | c,d"),
            ("define.X=1<<4,64>>1,1'000,2'000,none", "define.X | 1<<4 | 64>>1 | 1'000 | 2'000 | none"),
            ("kernel=f<1,2>,f<3, g<4,5>>,'ops::h'", "kernel | f<1,2> | f<3, g<4,5>> | ops::h"),
            ("kernel=f(float*, int),f(int)", "kernel | f(float*, int) | f(int)"),
            ("source=v1.cu, \"old, slow.cu\"", "source | v1.cu | old, slow.cu"),
            ("raw.ptxas=-a -b,-c", "raw.ptxas | -a -b | -c"),
        ] {
            assert_eq!(read(typed), expected);
        }
    }

    #[test]
    fn a_wrong_axis_is_refused_with_the_way_out() {
        for (typed, expected) in [
            ("max_registers=64,999", "ptxas takes 24 to 255"),
            ("TILE=1,2", "define.TILE"),
            ("kernel", "write kernel=V1,V2"),
            ("define.A=", "has no values"),
            ("define.A=4..1", "does not rise"),
            ("define.A=0..8*2", "does not rise"),
            ("define.A=0..9999999999", "give it a step"),
        ] {
            assert!(read(typed).contains(expected), "{}", read(typed));
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn any_text_is_read_or_refused(list in "[-0-9a漢,.<>()\\[\\]'\"\\\\ *+=]{0,14}") {
            if let Ok(axis) = SweepAxis::parse(&format!("define.X={list}"), &Settings::default()) {
                prop_assert!(!axis.values.is_empty());
            }
        }
    }
}
