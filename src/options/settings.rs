//! A set of settings: what makes a variant.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{AssemblerChoice, Assignment, FrontEndChoice, Key, MacroHead, RawTool, TABLE, Value};
use crate::support::arch::Arch;

/// It holds only what was set. A value from a user has been through [`Assignment::checked`].
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Settings(BTreeMap<Key, Value>);

impl Settings {
    pub fn get(&self, key: &Key) -> Option<&Value> {
        self.0.get(key)
    }

    pub fn set(&mut self, key: &Key, value: impl Into<Value>) {
        self.0.insert(key.clone(), value.into());
    }

    pub fn with(mut self, key: &Key, value: impl Into<Value>) -> Self {
        self.set(key, value);
        self
    }

    pub fn remove(&mut self, key: &Key) -> Option<Value> {
        self.0.remove(key)
    }

    /// The value in effect: as set, else as another option implies, else the default.
    pub fn value(&self, key: &Key) -> Option<Value> {
        self.get(key).cloned().or_else(|| self.unset_value(key))
    }

    /// What `key` would be if it were not set.
    pub fn unset_value(&self, key: &Key) -> Option<Value> {
        match self.implied(key) {
            Some((_, value)) => Some(value),
            None => key.spec()?.default(),
        }
    }

    /// The option that implies a value for `key`, and that value.
    pub fn implied(&self, key: &Key) -> Option<(Key, Value)> {
        for spec in TABLE {
            for &(implied, on) in spec.implies {
                if implied == key.as_str() && self.get(&spec.key()).is_some_and(Value::is_true) {
                    return Some((spec.key(), on.into()));
                }
            }
        }
        None
    }

    pub fn is_on(&self, key: &Key) -> bool {
        self.value(key).is_some_and(|value| value.is_true())
    }

    pub fn entries(&self) -> impl Iterator<Item = (&Key, &Value)> {
        self.0.iter()
    }

    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.0.keys()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Those of these settings that `keep` says yes to.
    pub fn filtered(&self, keep: impl Fn(&Key, &Value) -> bool) -> Self {
        let mut kept = self.clone();
        kept.0.retain(|key, value| keep(key, value));
        kept
    }

    /// These settings laid over `lower`.
    pub fn over(&self, lower: &Self) -> Self {
        let mut both = lower.clone();
        both.0.extend(self.0.clone());
        both
    }

    /// `theirs`, after the changes that turned `was` into these.
    pub fn merged(&self, was: &Self, theirs: &Self) -> Self {
        let changed = self.filtered(|key, value| was.get(key) != Some(value));
        let not_unset = theirs.filtered(|key, _| self.get(key).is_some() || was.get(key).is_none());
        changed.over(&not_unset)
    }

    /// Those of these settings that make a difference when they are laid over `other`.
    pub fn differing_from(&self, other: &Self) -> Self {
        // An option of either may imply a value, as `fast_math` does for `ftz`.
        let both = self.over(other);
        self.filtered(|key, value| match other.get(key) {
            Some(theirs) => theirs != value,
            None => both.unset_value(key).as_ref() != Some(value),
        })
    }
}

/// The settings that code branches on, each as its own type.
impl Settings {
    pub fn arch(&self) -> Option<Arch> {
        self.text_of(&Key::ARCH)?.parse().ok()
    }

    /// The key of the register cap that ptxas obeys, if one is set.
    pub fn register_cap_key(&self) -> Option<Key> {
        [Key::PTXAS_MAX_REGISTERS, Key::MAX_REGISTERS].into_iter().find(|key| self.get(key).is_some())
    }

    pub fn virtual_arch(&self) -> Option<Arch> {
        self.text_of(&Key::VIRTUAL_ARCH)?.parse().ok()
    }

    pub fn front_end(&self) -> FrontEndChoice {
        let name = self.text_of(&Key::FRONT_END);
        FrontEndChoice::ALL.into_iter().find(|choice| Some(choice.name()) == name).unwrap_or(FrontEndChoice::Auto)
    }

    pub fn assembler(&self) -> AssemblerChoice {
        let name = self.text_of(&Key::ASSEMBLER);
        AssemblerChoice::ALL.into_iter().find(|choice| Some(choice.name()) == name).unwrap_or(AssemblerChoice::Ptxas)
    }

    /// The release or the folder of the toolchain that these settings choose.
    pub fn toolchain(&self) -> Option<&str> {
        self.text_of(&Key::TOOLCHAIN)
    }

    /// The kernel that these settings choose. Its name may hold `{NAME}` for a parameter.
    pub fn kernel(&self) -> Option<&str> {
        self.text_of(&Key::KERNEL)
    }

    /// The source file that these settings choose, as an absolute path.
    pub fn source(&self) -> Option<&Path> {
        self.text_of(&Key::SOURCE).map(Path::new)
    }

    /// The revision of git, or the pin, that these settings choose.
    pub fn revision(&self) -> Option<&str> {
        self.text_of(&Key::REVISION)
    }

    /// The module of a binary that these settings choose.
    pub fn module(&self) -> Option<&str> {
        self.text_of(&Key::MODULE)
    }

    pub fn raw_flags(&self, tool: RawTool) -> &[String] {
        match self.get(&Key::raw(tool)) {
            Some(Value::List(flags)) => flags,
            _ => &[],
        }
    }

    /// The macros, by their names.
    pub fn defines(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.entries().filter_map(|(key, value)| Some((key.define_name()?, value)))
    }

    /// The parameters, by their names.
    pub fn params(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.entries().filter_map(|(key, value)| Some((key.param_name()?, value)))
    }

    /// The unroll counts, by the lines of their loops.
    pub fn unroll_counts(&self) -> impl Iterator<Item = (u32, &Value)> {
        self.entries().filter_map(|(key, value)| Some((key.unroll_line()?, value)))
    }

    /// The integer macros and parameters, for expressions. A parameter hides a macro of its name.
    pub fn names(&self) -> BTreeMap<String, i64> {
        let mut names = BTreeMap::new();
        for (name, value) in self.defines().chain(self.params()) {
            let number = match value {
                Value::Bool(on) => i64::from(*on),
                Value::Int(number) => *number,
                Value::Text(_) | Value::List(_) => continue,
            };
            names.insert(MacroHead::read(name).name.to_owned(), number);
        }
        names
    }

    fn text_of(&self, key: &Key) -> Option<&str> {
        self.get(key)?.as_text()
    }

    /// The settings that are typed in `words`, with spaces between them.
    #[cfg(test)]
    pub fn of(words: &str) -> Self {
        words.split_whitespace().map(|word| Assignment::parse(word).unwrap()).collect()
    }
}

impl FromIterator<Assignment> for Settings {
    fn from_iter<I: IntoIterator<Item = Assignment>>(assignments: I) -> Self {
        Self(assignments.into_iter().map(|Assignment { key, value }| (key, value)).collect())
    }
}

/// It prints as a short label: `fast_math BM=128`.
impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut words = Vec::new();
        for (key, value) in self.entries() {
            if value.is_true() && (key.spec().is_some() || *key == Key::ORIGINAL) {
                words.push(key.to_string());
            } else {
                words.push(format!("{}={}", key.short(), key.label_of(value)));
            }
        }
        f.pad(&words.join(" "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FTZ: Key = Key::option("ftz");
    const PREC_DIV: Key = Key::option("prec_div");
    const FAST_MATH: Key = Key::option("fast_math");

    #[test]
    fn a_set_value_beats_an_implied_one_which_beats_the_default() {
        assert!(!Settings::default().is_on(&FTZ));
        assert!(Settings::of("fast_math").is_on(&FTZ));
        assert!(!Settings::of("fast_math ftz=off").is_on(&FTZ));
        assert_eq!(Settings::of("fast_math").implied(&PREC_DIV), Some((FAST_MATH, false.into())));
    }

    #[test]
    fn a_label_shows_a_source_short() {
        assert_eq!(Settings::of("source=old/k.cu").to_string(), "source=old/k.cu");
        assert_eq!(Settings::of("source=/far/away/old/k.cu").to_string(), "source=…/old/k.cu");
    }

    #[test]
    fn only_real_differences_are_listed() {
        let base = Settings::of("-DN=4 fmad=off");
        let variant = Settings::of("-DN=8 ftz=off fmad=on").over(&base);
        assert_eq!(variant.differing_from(&base).to_string(), "N=8 fmad");
        assert_eq!(
            Settings::of("ftz=off prec_div=off").differing_from(&Settings::of("fast_math")).to_string(),
            "ftz=false"
        );
    }

    #[test]
    fn a_merge_takes_each_key_from_the_side_that_changed_it() {
        let was = Settings::of("-DA=1 -DB=1 -DC=1 -DD=1 -DE=1");
        let ours = Settings::of("-DA=2 -DB=1 -DD=1 -DE=2 -DF=2");
        let theirs = Settings::of("-DA=1 -DB=3 -DC=1 -DE=3 -DG=3");
        assert_eq!(ours.merged(&was, &theirs).to_string(), "A=2 B=3 E=2 F=2 G=3");
    }
}
