//! One axis of a sweep, and reading it as people type it after `--vary`.

use serde::{Deserialize, Serialize};

use crate::options::{self, DEFINE, PARAM, RAW, Settings, Value};
use crate::project::Axis;
use crate::support::diagnostic::{Error, Result};

const LONGEST_RANGE: usize = 100_000;
/// The words for an option that is left to the tools.
const UNSET: [&str; 3] = ["default", "none", "unset"];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dimension {
    pub key: String,
    /// `None` leaves the key unset.
    pub values: Vec<Option<Value>>,
}

impl From<Axis> for Dimension {
    fn from(axis: Axis) -> Self {
        Self { key: axis.key.to_string(), values: axis.values.into_iter().map(Some).collect() }
    }
}

impl Dimension {
    /// Reads `KEY=V1,V2`, or an option's bare key for all its values. `base` tells what a bare `NAME` is.
    pub fn parse(typed: &str, base: &Settings) -> Result<Self> {
        let (key, list) = typed.split_once('=').unwrap_or((typed, ""));
        let key = key_of(key.trim(), base)?;
        let spec = options::spec(&key);
        let mut values = Vec::new();
        if let Some(spec) = spec.filter(|_| !typed.contains('=')) {
            values.extend(spec.values().into_iter().map(Some));
        }
        for item in items(list, RAW.contains(&key.as_str())) {
            // Quotes around a macro's value make it a string literal.
            let item = if spec.is_some() { item.trim_matches(['"', '\'']) } else { &item };
            match (spec, range(item)?) {
                (Some(spec), _) if UNSET.contains(&item.to_lowercase().as_str()) => values.push(spec.default()),
                (_, Some(numbers)) => {
                    for number in numbers {
                        values.push(Some(options::setting(&key, &number.into())?.1));
                    }
                }
                _ => values.push(Some(options::setting(&key, &item.into())?.1)),
            }
        }
        match values.is_empty() {
            true => Err(Error::input(format!("`--vary {typed}` has no values; write {key}=V1,V2"))),
            false => Ok(Self { key, values }),
        }
    }
}

/// What each of `dimensions` is called in names and headings: a macro or parameter by its name, unless two share it.
pub fn labels(dimensions: &[Dimension]) -> Vec<&str> {
    let is_shared = |name| dimensions.iter().filter(|other| short(&other.key) == name).count() > 1;
    dimensions.iter().map(|Dimension { key, .. }| if is_shared(short(key)) { key } else { short(key) }).collect()
}

fn short(key: &str) -> &str {
    key.strip_prefix(DEFINE).or(key.strip_prefix(PARAM)).unwrap_or(key)
}

/// A value as `--vary` takes it.
pub fn word(value: Option<&Value>) -> String {
    value.map_or(UNSET[0].into(), Value::to_string)
}

fn key_of(typed: &str, base: &Settings) -> Result<String> {
    let known = [PARAM, DEFINE].map(|family| format!("{family}{typed}")).into_iter().find(|k| base.get(k).is_some());
    match typed.strip_prefix("-D") {
        Some(name) => options::canonical_key(&format!("{DEFINE}{name}")),
        None => options::canonical_key(typed).or_else(|error| known.ok_or(error)),
    }
}

/// The values in a list. With `are_flags`, square brackets belong to a value.
fn items(list: &str, are_flags: bool) -> Vec<String> {
    let items = split(list);
    let [only] = &items[..] else { return items };
    match only.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(inner) if !are_flags => split(inner),
        _ if only.split_whitespace().all(|word| word.parse::<u64>().is_ok()) => {
            only.split_whitespace().map(str::to_owned).collect()
        }
        _ => items,
    }
}

/// Splits at the commas that no bracket, quote or backslash protects.
fn split(list: &str) -> Vec<String> {
    let (mut items, mut item, mut closers) = (Vec::new(), String::new(), Vec::new());
    let mut rest = list;
    while let Some(c) = rest.chars().next() {
        rest = &rest[c.len_utf8()..];
        let is_quoted = matches!(closers.last(), Some('"' | '\''));
        match c {
            '\\' if rest.starts_with(',') => {
                rest = &rest[1..];
                item.push(',');
                continue;
            }
            ',' if closers.is_empty() => {
                items.push(std::mem::take(&mut item));
                continue;
            }
            _ if closers.last() == Some(&c) => drop(closers.pop()),
            _ if is_quoted => {}
            // `1<<4` and `a<=b` open nothing, and nor does the separator in `1'000`.
            '<' if rest.starts_with(['<', '=']) || item.ends_with('<') => {}
            '\'' if item.ends_with(|c: char| c.is_ascii_digit()) => {}
            _ => {
                let closer = "([{<\"'".find(c).and_then(|index| ")]}>\"'".chars().nth(index));
                closers.extend(closer.filter(|&closer| rest.contains(closer)));
            }
        }
        item.push(c);
    }
    items.push(item);
    items.iter().map(|item| item.trim().to_owned()).filter(|item| !item.is_empty()).collect()
}

/// `1..4`, `32..128+32` or `16..256*2`, each with both ends.
fn range(item: &str) -> Result<Option<Vec<i64>>> {
    let Some((first, rest)) = item.split_once("..") else { return Ok(None) };
    let (last, step) = rest.trim_start_matches('=').split_once(['+', ':', '*']).unwrap_or((rest, "1"));
    let numbers = [first, last.trim_start_matches('='), step].map(|number| number.trim().parse::<i64>().ok());
    let [Some(first), Some(last), Some(step)] = numbers else { return Ok(None) };
    let next = |n: &i64| if rest.contains('*') { n.checked_mul(step) } else { n.checked_add(step) };
    let numbers: Vec<_> =
        std::iter::successors(Some(first), next).take_while(|&n| n <= last).take(LONGEST_RANGE + 1).collect();
    if numbers.is_empty() || next(&first).is_some_and(|second| second <= first) {
        Err(Error::input(format!("the range `{item}` does not rise; write one like 1..4, 32..128+32 or 16..256*2")))
    } else if numbers.len() > LONGEST_RANGE {
        Err(Error::input(format!("the range `{item}` has over {LONGEST_RANGE} values; give it a step, like +32 or *2")))
    } else {
        Ok(Some(numbers))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read(typed: &str) -> String {
        match Dimension::parse(typed, &Settings::default().with("define.BM", 64)) {
            Ok(axis) => axis.values.iter().fold(axis.key, |all, value| all + " | " + &word(value.as_ref())),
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
            if let Ok(axis) = Dimension::parse(&format!("define.X={list}"), &Settings::default()) {
                prop_assert!(!axis.values.is_empty());
            }
        }

        #[test]
        fn a_list_splits_back_into_its_values(values in prop::collection::vec("[a-z]{1,3}(<[a-z], ?[0-9]>|\\([0-9],[0-9]\\))?", 1..5)) {
            prop_assert_eq!(split(&values.join(",")), values);
        }
    }
}
