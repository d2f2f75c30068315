// SHIM: use Key and Assignment. The whole file goes.
#![allow(dead_code)]

use super::{Assignment, Key, Settings, Spec, TABLE, Value};
use crate::support::diagnostic::Result;

pub const DEFINE: &str = "define.";
pub const PARAM: &str = "param.";
pub const RAW: [&str; 3] = ["raw.nvrtc", "raw.nvcc", "raw.ptxas"];
pub const KERNEL: &str = "kernel";
pub const SOURCE: &str = "source";

pub type Setting = (String, Value);

fn pair(assignment: Assignment) -> Setting {
    (assignment.key.to_string(), assignment.value)
}

pub fn assignment(typed: &str) -> Result<Setting> {
    Assignment::parse(typed).map(pair)
}

pub fn definition(typed: &str) -> Result<Setting> {
    Assignment::define(typed).map(pair)
}

pub fn setting(key: &str, value: &Value) -> Result<Setting> {
    Assignment::checked(Key::parse(key)?, value).map(pair)
}

pub fn canonical_key(typed: &str) -> Result<String> {
    Ok(Key::parse(typed)?.to_string())
}

pub fn spec(key: &str) -> Option<&'static Spec> {
    TABLE.iter().find(|spec| spec.key == key)
}

pub fn help(key: &str) -> &'static str {
    Key::parse(key).map_or("", |key| key.help())
}

impl Settings {
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.entries().map(|(key, value)| (key.as_str(), value))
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

    pub fn family<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a Value)> {
        self.iter().filter_map(move |(key, value)| Some((key.strip_prefix(prefix)?, value)))
    }
}

impl FromIterator<Setting> for Settings {
    fn from_iter<I: IntoIterator<Item = Setting>>(settings: I) -> Self {
        settings.into_iter().map(|(key, value)| Assignment { key: Key::unchecked(&key), value }).collect()
    }
}
