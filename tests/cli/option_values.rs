//! The values in the table of options, and their packing into few compiles.

use serde_json::Value;

use crate::harness::Sandbox;

/// One value of one option, other than its default.
#[derive(Clone)]
pub struct Setting {
    /// This is the option's row of `options --json`.
    pub option: Value,
    pub value: String,
    /// This is the first release that has it, unless all do.
    pub since: Option<String>,
}

fn word(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn numbers(release: &str) -> Vec<u32> {
    release.split('.').map(|number| number.parse().unwrap()).collect()
}

impl Setting {
    /// Every value of every option that a compiler gets.
    pub fn all(sandbox: &Sandbox) -> Vec<Self> {
        let mut all = Vec::new();
        for option in sandbox.json("options")["options"].as_array().unwrap() {
            let (mut values, special) = (option["values"].as_array().unwrap().clone(), &option["value_since"]);
            if !special.is_null() && !values.contains(&special["value"]) {
                values.push(special["value"].clone());
            }
            for value in values.iter().filter(|value| **value != option["default"] && option["group"] != "tools") {
                let since = if *value == special["value"] { &special["since"] } else { &option["since"] };
                all.push(Self { option: option.clone(), value: word(value), since: since.as_str().map(str::to_owned) });
            }
        }
        all
    }

    pub fn is_in(&self, release: &str) -> bool {
        self.since.as_ref().is_none_or(|since| numbers(since) <= numbers(release))
    }

    pub fn key(&self) -> String {
        word(&self.option["key"])
    }

    /// The keys and values that it needs beside it, and then its own.
    fn assignments(&self) -> Vec<(String, String)> {
        let needs = self.option["needs"].as_array().unwrap().iter().map(|key| (word(key), "true".into()));
        needs.chain([(self.key(), self.value.clone())]).collect()
    }
}

/// The arguments of compiles that between them have all of `settings`. nvcc takes a second for each, so as many go
/// into one as do not conflict.
pub fn packed(settings: &[Setting]) -> Vec<String> {
    let lists = |a: &str, b: &str| {
        settings.iter().any(|s| s.key() == a && s.option["conflicts"].as_array().unwrap().contains(&b.into()))
    };
    let agree =
        |a: &(String, String), b: &(String, String)| a == b || (a.0 != b.0 && !lists(&a.0, &b.0) && !lists(&b.0, &a.0));
    let mut compiles: Vec<Vec<(String, String)>> = Vec::new();
    for wanted in settings.iter().map(Setting::assignments) {
        match compiles.iter_mut().find(|set| set.iter().all(|a| wanted.iter().all(|b| agree(a, b)))) {
            Some(set) => set.extend(wanted),
            None => compiles.push(wanted),
        }
    }
    compiles.iter().map(|set| set.iter().map(|(key, value)| format!(" -s {key}={value}")).collect()).collect()
}
