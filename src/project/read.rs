//! Reads a project file. Every error points at its line.

use std::ops::Range;
use std::path::{Path, PathBuf};

use toml_edit::{Document, Item, TableLike};

use super::{Axis, BASE, Budget, Condition, Project, SUFFIX, Tune, VERSION, Variant};
use crate::options::{self, Settings, Value};
use crate::support::diagnostic::{Error, Result};
use crate::support::{files, text};

const TOP_LEVEL: [&str; 11] =
    ["version", "source", "through", "kernel", "include", "base", "variants", "launch", "tune", "budget", "toolchain"];

/// A key, with the tables above it joined on by dots, and its value.
pub(super) struct Entry<'a> {
    pub key: String,
    pub item: &'a Item,
    line: Option<u32>,
}

pub(super) struct Reader<'a> {
    file: &'a Path,
    text: &'a str,
}

impl Project {
    /// The project that `text` would be as the content of `file`.
    pub fn parse(file: &Path, text: String) -> Result<Self> {
        let reader = Reader { file, text: &text };
        let document = Document::parse(text.as_str()).map_err(|e| {
            Error::input(format!("this is not valid TOML: {}", e.message().trim())).at(file, reader.line(e.span()))
        })?;
        let project = reader.project(document.as_table())?;
        Ok(Self { launch: super::launch::parse(&text, file)?, text: Some(text), ..project })
    }
}

impl Reader<'_> {
    fn project(&self, top: &dyn TableLike) -> Result<Project> {
        let entries = self.entries(top);
        // A newer file may have keys that are unknown here, so its version is judged first.
        if let Some(entry) = entries.iter().find(|entry| entry.key == "version") {
            match entry.item.as_integer() {
                Some(1..=VERSION) => {}
                Some(n @ 1..) => return Err(self.error(entry, &format!("is {n}, which needs a newer warpdial"))),
                _ => return Err(self.error(entry, &format!("must be {VERSION}"))),
            }
        }
        let stem = files::name(self.file).trim_end_matches(SUFFIX).to_owned();
        let source = self.path(&if Path::new(&stem).extension().is_some() { stem } else { format!("{stem}.cu") });
        let mut project = Project { file: self.file.into(), source, ..Project::default() };
        for entry in &entries {
            match entry.key.as_str() {
                "version" | "launch" => {}
                "toolchain" => project.toolchain = self.toolchain(entry)?,
                "source" => {
                    let mut sources = self.strings(entry)?.into_iter().map(|name| self.path(&name));
                    project.source = sources.next().ok_or_else(|| self.error(entry, "names no file"))?;
                    project.link = sources.collect();
                }
                "through" => {
                    let name = entry.item.as_str().ok_or_else(|| self.error(entry, "must be a path in quotes"))?;
                    project.through = Some(self.path(name));
                }
                "kernel" => {
                    let name = entry.item.as_str().ok_or_else(|| self.error(entry, "must be a name in quotes"))?;
                    project.kernel = Some(name.trim().into());
                }
                "include" => project.include = self.strings(entry)?.iter().map(|name| self.path(name)).collect(),
                "base" => project.base = self.settings(entry)?,
                "variants" => {
                    project.variants = self.table(entry)?.iter().map(|v| self.variant(v)).collect::<Result<_>>()?
                }
                "tune" => project.tune = self.tune(entry)?,
                "budget" => project.budget = self.budget(entry)?,
                _ if options::canonical_key(&entry.key).is_ok()
                    || ["define", "param", "ptxas"].contains(&&*entry.key) =>
                {
                    return Err(self.error(entry, "is a setting; move it under [base]"));
                }
                _ => return Err(self.unknown(entry, &TOP_LEVEL)),
            }
        }
        Ok(project)
    }

    fn variant(&self, entry: &Entry) -> Result<Variant> {
        match entry.key.trim() {
            BASE => Err(self.error(entry, "is the variant with no settings of its own; use [base], or another name")),
            "" => Err(self.error(entry, "is no name for a variant")),
            _ => Ok(Variant { name: entry.key.clone(), settings: self.settings(entry)? }),
        }
    }

    fn settings(&self, table: &Entry) -> Result<Settings> {
        let mut settings = Settings::default();
        for entry in self.leaves(table)? {
            let value = entry.item.as_value().ok_or_else(|| self.error(&entry, "must be a value"))?;
            let (key, value) = self.setting(&entry, value)?;
            if settings.get(&key).is_some() {
                return Err(self.error(&entry, &format!("sets {key} a second time; remove one")));
            }
            settings.set(&key, value);
        }
        Ok(settings)
    }

    fn setting(&self, entry: &Entry, value: &toml_edit::Value) -> Result<options::Setting> {
        // `13.0` and `1e-3` are meant as they are written.
        let written = |value: &toml_edit::Value| match value.as_str() {
            Some(text) => text.to_owned(),
            None => value.span().and_then(|span| self.text.get(span)).unwrap_or_default().to_owned(),
        };
        let value = match value {
            toml_edit::Value::Integer(number) => Value::Int(*number.value()),
            toml_edit::Value::Array(items) => Value::List(items.iter().map(written).collect()),
            other => Value::Text(written(other)),
        };
        let is_source = options::canonical_key(&entry.key).is_ok_and(|key| key == options::SOURCE);
        let value = match value {
            Value::Text(name) if is_source && !name.is_empty() => {
                Value::Text(self.path(&name).to_string_lossy().into())
            }
            _ if is_source => return Err(self.error(entry, "must be one path in quotes")),
            other => other,
        };
        match options::setting(&entry.key, &value).map_err(|e| e.at(self.file, entry.line))? {
            (key, Value::Text(name)) if key == "toolchain" && crate::toolchain::release_in(&name).is_none() => {
                Ok((key, Value::Text(self.path(&name).to_string_lossy().into())))
            }
            setting => Ok(setting),
        }
    }

    fn tune(&self, table: &Entry) -> Result<Tune> {
        let mut tune = Tune::default();
        for entry in self.table(table)? {
            match entry.key.as_str() {
                "vary" => tune.vary = self.leaves(&entry)?.iter().map(|axis| self.axis(axis)).collect::<Result<_>>()?,
                "require" => {
                    let conditions = self.strings(&entry)?.into_iter();
                    tune.require = conditions.map(|text| Condition { text, line: entry.line }).collect();
                }
                _ => return Err(self.unknown(&entry, &["vary", "require"])),
            }
        }
        Ok(tune)
    }

    fn axis(&self, entry: &Entry) -> Result<Axis> {
        let items = entry.item.as_array().filter(|items| !items.is_empty());
        let items = items.ok_or_else(|| self.error(entry, "must be a list of values, such as [64, 128]"))?;
        let settings: Vec<_> = items.iter().map(|value| self.setting(entry, value)).collect::<Result<_>>()?;
        Ok(Axis { key: settings[0].0.clone(), values: settings.into_iter().map(|(_, value)| value).collect() })
    }

    fn budget(&self, table: &Entry) -> Result<Budget> {
        let mut budget = Budget::default();
        for entry in self.table(table)? {
            let whole = || {
                let number = entry.item.as_integer().and_then(|number| u32::try_from(number).ok());
                number.map(Some).ok_or_else(|| self.error(&entry, "must be a whole number, 0 or more"))
            };
            match entry.key.as_str() {
                "registers" => budget.registers = whole()?,
                "spill_bytes" => budget.spill_bytes = whole()?,
                "stack_bytes" => budget.stack_bytes = whole()?,
                "shared_bytes" => budget.shared_bytes = whole()?,
                "time_us" => {
                    let time = entry.item.as_float().or(entry.item.as_integer().map(|number| number as f64));
                    let time = time.filter(|time| *time > 0.0);
                    budget.time_us = Some(time.ok_or_else(|| self.error(&entry, "must be a number above 0"))?);
                }
                _ => {
                    let known = ["registers", "spill_bytes", "stack_bytes", "shared_bytes", "time_us"];
                    return Err(self.unknown(&entry, &known));
                }
            }
        }
        Ok(budget)
    }

    pub(super) fn entries<'a>(&self, table: &'a dyn TableLike) -> Vec<Entry<'a>> {
        let line = |key| self.line(table.key(key).and_then(toml_edit::Key::span));
        table.iter().map(|(key, item)| Entry { key: key.into(), item, line: line(key) }).collect()
    }

    pub(super) fn table<'a>(&self, entry: &Entry<'a>) -> Result<Vec<Entry<'a>>> {
        entry.item.as_table_like().map(|table| self.entries(table)).ok_or_else(|| self.error(entry, "must be a table"))
    }

    /// The values under a table, at any depth.
    fn leaves<'a>(&self, table: &Entry<'a>) -> Result<Vec<Entry<'a>>> {
        let mut leaves = Vec::new();
        for entry in self.table(table)? {
            if entry.item.is_table_like() {
                let joined = |leaf: Entry<'a>| Entry { key: format!("{}.{}", entry.key, leaf.key), ..leaf };
                leaves.extend(self.leaves(&entry)?.into_iter().map(joined));
            } else {
                leaves.push(entry);
            }
        }
        Ok(leaves)
    }

    /// One string, or a list of them.
    pub(super) fn strings(&self, entry: &Entry) -> Result<Vec<String>> {
        let strings = match entry.item.as_array() {
            Some(items) => items.iter().map(|item| item.as_str().map(str::to_owned)).collect(),
            None => entry.item.as_str().map(|text| vec![text.to_owned()]),
        };
        strings.ok_or_else(|| self.error(entry, "must be text in quotes, or a list of such"))
    }

    pub(super) fn path(&self, relative: &str) -> PathBuf {
        self.file.parent().unwrap_or(self.file).join(relative).components().collect()
    }

    fn line(&self, span: Option<Range<usize>>) -> Option<u32> {
        span.map(|span| files::line_of(self.text, span.start))
    }

    pub(super) fn error(&self, entry: &Entry, what: &str) -> Error {
        Error::input(format!("`{}` {what}", entry.key)).at(self.file, entry.line)
    }

    pub(super) fn unknown(&self, entry: &Entry, known: &[&str]) -> Error {
        let hint = text::did_you_mean(&entry.key, known.iter().copied());
        let way_out = if hint.is_empty() { format!("; there are {}", known.join(", ")) } else { hint };
        self.error(entry, &format!("is not a key here{way_out}"))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const SGEMM: &str = include_str!("../../assets/examples/sgemm.warpdial.toml");

    fn parse(text: &str) -> Result<Project> {
        Project::parse(Path::new("/p/k.warpdial.toml"), text.into())
    }

    #[test]
    fn nested_dotted_and_quoted_keys_are_one_kind_of_key() {
        let project =
            parse("[base]\ndefine = { A = 1 }\n'define.B' = 0.50\nptxas.opt_level = 2\ntoolchain = 13.0").unwrap();
        assert_eq!(project.base.to_string(), "A=1 B=0.50 ptxas.opt_level=2 toolchain=13.0");
        assert_eq!(project.source, Path::new("/p/k.cu"));
        let sgemm = parse(SGEMM).unwrap();
        assert_eq!(sgemm.tune.vary.iter().map(|axis| axis.values.len()).product::<usize>(), 360);
        assert_eq!(sgemm.variant("wide-capped").unwrap().settings.get("max_registers"), Some(&Value::Int(80)));
    }

    #[test]
    fn an_error_points_at_its_line() {
        for (text, expected) in [
            ("\nsorce = 'a.cu'", "2: `sorce` is not a key here; did you mean `source`?"),
            ("fast_math = true", "1: `fast_math` is a setting; move it under [base]"),
            ("[base]\n\nmax_registers = 999", "3: max_registers = 999: ptxas takes 24 to 255"),
            ("[base]\nftz = true\nFTZ = false", "3: `FTZ` sets ftz a second time"),
            ("[variants.base]\nftz = true", "1: `base` is the variant with no settings"),
            ("[tune.vary]\ndefine.A = []", "2: `define.A` must be a list"),
            ("future = 1\nversion = 2", "2: `version` is 2, which needs a newer warpdial"),
            ("[base]\nftz = True", "2: this is not valid TOML"),
        ] {
            let error = parse(text).unwrap_err().to_string();
            assert!(error.starts_with(&format!("/p/k.warpdial.toml:{expected}")), "{error}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn a_mangled_file_is_read_or_refused_with_its_place(at in 0..SGEMM.len(), cut in 0..12usize, put in "[\\[\\]{}=.,\"a-c0-9\n]{0,3}") {
            let text = format!("{}{put}{}", &SGEMM[..at], &SGEMM[(at + cut).min(SGEMM.len())..]);
            if let Err(error) = parse(&text) {
                prop_assert!(error.first().unwrap().file.is_some(), "{error}");
            }
        }
    }
}
