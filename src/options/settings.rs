//! A set of settings: what makes a variant.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{DEFINE, KERNEL, PARAM, SOURCE, Setting, TABLE, Value, spec};
use crate::support::arch::Arch;
use crate::support::files;

/// Only what was set. Keys and values have been through [`super::setting`].
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Settings(BTreeMap<String, Value>);

impl Settings {
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.0.get(key)
    }

    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.0.insert(key.into(), value.into());
    }

    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.set(key, value);
        self
    }

    pub fn remove(&mut self, key: &str) -> Option<Value> {
        self.0.remove(key)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// These settings laid over `lower`.
    pub fn over(&self, lower: &Self) -> Self {
        Self(lower.0.iter().chain(&self.0).map(|(key, value)| (key.clone(), value.clone())).collect())
    }

    /// `theirs`, after the changes that turned `was` into these.
    pub fn merged(&self, was: &Self, theirs: &Self) -> Self {
        let keys = self.0.keys().chain(theirs.0.keys());
        let value = |key| if self.get(key) == was.get(key) { theirs.get(key) } else { self.get(key) };
        keys.filter_map(|key| Some((key.clone(), value(key)?.clone()))).collect()
    }

    /// The settings whose value in effect is another in `other`.
    pub fn differing_from(&self, other: &Self) -> Self {
        let differs = |(key, value): &(&str, &Value)| match other.get(key) {
            Some(theirs) => theirs != *value,
            None => self.unset_value(key).as_ref() != Some(value),
        };
        self.iter().filter(differs).map(|(key, value)| (key.to_owned(), value.clone())).collect()
    }

    /// The value in effect: as set, else as another option implies, else the default.
    pub fn value(&self, key: &str) -> Option<Value> {
        self.get(key).cloned().or_else(|| self.unset_value(key))
    }

    /// What `key` would be if it were not set.
    pub fn unset_value(&self, key: &str) -> Option<Value> {
        self.implied(key).map(|(_, value)| value).or_else(|| spec(key)?.default())
    }

    /// The option that implies a value for `key`, and that value.
    pub fn implied(&self, key: &str) -> Option<(&'static str, Value)> {
        TABLE.iter().filter(|spec| !spec.implies.is_empty() && self.get(spec.key).is_some_and(Value::is_true)).find_map(
            |spec| spec.implies.iter().find(|(implied, _)| *implied == key).map(|&(_, on)| (spec.key, on.into())),
        )
    }

    pub fn is_on(&self, key: &str) -> bool {
        self.value(key).is_some_and(|value| value.is_true())
    }

    pub fn text(&self, key: &str) -> Option<String> {
        self.value(key).map(|value| value.to_string())
    }

    pub fn list(&self, key: &str) -> &[String] {
        match self.get(key) {
            Some(Value::List(items)) => items,
            _ => &[],
        }
    }

    pub fn arch(&self) -> Option<Arch> {
        self.get("arch")?.to_string().parse().ok()
    }

    /// The kernel that these settings choose. Its name may hold `{NAME}` for a parameter.
    pub fn kernel(&self) -> Option<&str> {
        self.get(KERNEL)?.as_text()
    }

    /// The source file that these settings choose, as an absolute path.
    pub fn source(&self) -> Option<&Path> {
        self.get(SOURCE)?.as_text().map(Path::new)
    }

    /// The members of a family, by their name within it.
    pub fn family<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a Value)> {
        self.iter().filter_map(move |(key, value)| Some((key.strip_prefix(prefix)?, value)))
    }

    /// The integer macros and parameters, for expressions. A parameter hides a macro of its name.
    pub fn names(&self) -> BTreeMap<String, i64> {
        let number = |value: &Value| match value {
            Value::Bool(on) => Some(i64::from(*on)),
            other => other.as_int(),
        };
        let all = self.family(DEFINE).chain(self.family(PARAM));
        all.filter_map(|(name, value)| Some((name.to_owned(), number(value)?))).collect()
    }
}

impl FromIterator<Setting> for Settings {
    fn from_iter<I: IntoIterator<Item = Setting>>(settings: I) -> Self {
        Self(settings.into_iter().collect())
    }
}

/// A short label: `fast_math BM=128`.
impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word = |(key, value): (&str, &Value)| match key.strip_prefix(DEFINE).or(key.strip_prefix(PARAM)) {
            Some(name) => format!("{name}={value}"),
            None if key == SOURCE => format!("{key}={}", short_source(Path::new(&value.to_string()))),
            None if value.is_true() => key.to_owned(),
            None => format!("{key}={value}"),
        };
        f.pad(&self.iter().map(word).collect::<Vec<_>>().join(" "))
    }
}

/// A source's path from the working folder. For one that lies elsewhere, its folder and name tell it from others.
fn short_source(path: &Path) -> String {
    let short = files::short(path);
    match path.parent() {
        Some(folder) if short.starts_with('/') && path.iter().count() > 3 => {
            format!("…/{}/{}", files::name(folder), files::name(path))
        }
        _ => short,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_set_value_beats_an_implied_one_which_beats_the_default() {
        let fast = Settings::default().with("fast_math", true);
        assert!(
            !Settings::default().is_on("ftz") && fast.is_on("ftz") && !fast.clone().with("ftz", false).is_on("ftz")
        );
        assert_eq!(fast.implied("prec_div"), Some(("fast_math", false.into())));
    }

    #[test]
    fn a_label_shows_a_source_short() {
        let label = |typed| Settings::from_iter([crate::options::assignment(typed).unwrap()]).to_string();
        assert_eq!(label("source=old/k.cu"), "source=old/k.cu");
        assert_eq!(label("source=/far/away/old/k.cu"), "source=…/old/k.cu");
    }

    #[test]
    fn only_real_differences_are_listed() {
        let base = Settings::default().with("define.N", 4).with("fmad", false);
        let variant = Settings::default().with("define.N", 8).with("ftz", false).with("fmad", true).over(&base);
        assert_eq!(variant.differing_from(&base).to_string(), "N=8 fmad");
    }
}
