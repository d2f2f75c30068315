//! From `KEY=VALUE` as people write it to a checked setting.

use std::path::Path;

use super::{Key, KeyKind, Kind, OptionSpec, Value, spelling, unroll};
use crate::support::arch::Arch;
use crate::support::diagnostic::{Error, Result};
use crate::support::{files, text};

/// One setting: a key, and a value that suits it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Assignment {
    pub key: Key,
    pub value: Value,
}

impl Assignment {
    /// Reads `KEY=VALUE`, a switch's bare key, or a compiler's own flag such as `-maxrregcount=64` or `-DN=4`.
    pub fn parse(typed: &str) -> Result<Self> {
        let typed = typed.trim();
        if let Some(rest) = typed.strip_prefix("-D") {
            return Self::define(rest);
        }
        let for_ptxas = typed.strip_prefix("-Xptxas").or(typed.strip_prefix("--ptxas-options"));
        let flag = for_ptxas.map_or(typed, |rest| rest.trim_start_matches([' ', '=']));
        let (name, value) = name_and_value(flag);
        let key = match spelling::assembler_option(name) {
            Some(spec) if for_ptxas.is_some() => spec.key(),
            _ => Key::parse(name)?,
        };
        if key == Key::ORIGINAL && value.is_empty() {
            return Ok(Self { key, value: true.into() });
        }
        if !flag.contains('=') {
            let Some(spec) = key.spec() else {
                return Err(Error::input(format!("`{typed}` has no value; write {key}=VALUE")));
            };
            if matches!(spec.kind, Kind::Switch) && value.is_empty() {
                return Ok(Self { key, value: true.into() });
            }
        }
        Self::checked(key, &value.trim().into())
    }

    /// Reads what follows `-D`: `NAME=VALUE`, or `NAME` for 1.
    pub fn define(typed: &str) -> Result<Self> {
        let (name, value) = typed.split_once('=').unwrap_or((typed, "1"));
        Self::checked(Key::parse(Key::define(name.trim()).as_str())?, &value.into())
    }

    /// Checks a value against its key, and gives it its one spelling.
    pub fn checked(key: Key, value: &Value) -> Result<Self> {
        match value_for(&key, value) {
            Ok(value) => Ok(Self { key, value }),
            Err(why) => Err(Error::input(format!("{key} = {value}: {why}"))),
        }
    }
}

impl Key {
    /// One of its values for a label or a table's cell, where a source's path is cut short.
    pub fn label_of(&self, value: &Value) -> String {
        match value {
            Value::Text(path) if *self == Self::SOURCE => short_source(Path::new(path)),
            _ => value.to_string(),
        }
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

fn name_and_value(flag: &str) -> (&str, &str) {
    if let Some(pair) = flag.split_once('=') {
        return pair;
    }
    match flag.strip_prefix("-O") {
        Some(level) if level.len() == 1 => (const { &Key::PTXAS_OPT_LEVEL }.as_str(), level),
        _ if flag == "-G" => (const { &Key::DEBUG }.as_str(), "true"),
        _ => flag.split_once(' ').unwrap_or((flag, "")),
    }
}

/// The error says why `key` does not take `value`.
fn value_for(key: &Key, value: &Value) -> Result<Value, String> {
    let text = value.to_string();
    if text.contains(['\0', '\n', '\r']) {
        return Err("a value is one line of text".into());
    }
    match (key.kind(), value) {
        (KeyKind::Raw, Value::List(_)) => Ok(value.clone()),
        (KeyKind::Raw, _) => raw_flags(&text),
        (_, Value::List(_)) => Err("this takes one value, not a list; lists of values belong in [tune.vary]".into()),
        (KeyKind::Option(spec), _) => option_value(spec, text.trim()),
        (KeyKind::Kernel, _) => name(text.trim(), "the name of a kernel"),
        (KeyKind::Revision, _) if text.trim().starts_with('-') => Err("no revision starts with a dash".into()),
        (KeyKind::Revision, _) => name(text.trim(), "a commit, a branch or a tag, such as HEAD~1"),
        (KeyKind::Module, _) => name(text.trim(), "a part of the name of a module"),
        (KeyKind::Original, _) => switch(text.trim()),
        (KeyKind::Source, _) => source_path(&text),
        (KeyKind::Unroll, _) => unroll::count(text.trim()),
        (KeyKind::Define | KeyKind::Param, _) => Ok(free_value(&text)),
    }
}

fn option_value(spec: &OptionSpec, text: &str) -> Result<Value, String> {
    let lower = text.to_ascii_lowercase();
    let tool = if spec.ptxas.is_some() { "ptxas" } else { "it" };
    let expected = format!("{tool} takes {}", spec.range());
    match spec.kind {
        Kind::Switch => switch(text),
        Kind::Number { min, max, .. } => match text.parse::<i64>() {
            Ok(number) if (min..=max).contains(&number) => Ok(number.into()),
            Ok(number) => Err(format!("{expected}; the nearest is {}", number.clamp(min, max))),
            Err(_) => Err(format!("{expected}, as a whole number")),
        },
        Kind::Choice(choices) => {
            // `20`, `cpp20`, `cxx20` and `gnu++20` all mean `c++20`.
            let year = lower.trim_start_matches(['c', 'p', 'x', '+', 'g', 'n', 'u']);
            match choices.iter().find(|choice| **choice == lower || choice.strip_prefix("c++") == Some(year)) {
                Some(&choice) => Ok(choice.into()),
                None => Err(format!("{expected}{}", text::did_you_mean(text, choices.iter().copied()))),
            }
        }
        Kind::Arch if spec.key() == Key::VIRTUAL_ARCH => {
            text.parse::<Arch>().map(|arch| Value::Text(arch.virtual_name()))
        }
        Kind::Arch => text.parse::<Arch>().map(|arch| Value::Text(arch.to_string())),
        Kind::Toolchain if text.is_empty() => Err(expected),
        Kind::Toolchain => Ok(text.into()),
    }
}

fn switch(text: &str) -> Result<Value, String> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "on" | "yes" | "1" => Ok(true.into()),
        "false" | "off" | "no" | "0" => Ok(false.into()),
        _ => Err(format!("it takes true or false{}", text::did_you_mean(text, ["true", "false"]))),
    }
}

fn name(text: &str, expected: &str) -> Result<Value, String> {
    if text.is_empty() {
        return Err(format!("it takes {expected}"));
    }
    Ok(text.into())
}

/// The path is held as an absolute one, so that it means the same from any folder.
fn source_path(typed: &str) -> Result<Value, String> {
    let path = std::path::absolute(typed).map_err(|_| "it takes the path of a source file")?;
    if files::has_extension(&path, &["toml"]) {
        return Err("it takes a source file, not a project file".into());
    }
    let text = path.to_str().ok_or("the working folder's path is not UTF-8")?;
    Ok(text.into())
}

/// A macro's or parameter's text, as a number or a switch where it would be written back the same.
fn free_value(text: &str) -> Value {
    match (text.parse::<i64>(), text.parse::<bool>()) {
        (Ok(number), _) if number.to_string() == text => number.into(),
        (_, Ok(on)) => on.into(),
        _ => text.into(),
    }
}

/// Flags as in a shell, or as a JSON list.
fn raw_flags(text: &str) -> Result<Value, String> {
    let items = if text.trim_start().starts_with('[') { serde_json::from_str(text).ok() } else { shlex::split(text) };
    items.map(Value::List).ok_or_else(|| r#"write flags as in a shell, or as a list like ["-a", "-b"]"#.into())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::options::TABLE;

    fn read(typed: &str) -> String {
        Assignment::parse(typed).map_or_else(|e| e.to_string(), |Assignment { key, value }| format!("{key}={value}"))
    }

    #[test]
    fn settings_are_taken_as_people_type_them() {
        for (expected, spellings) in [
            ("fast_math=true", &["fast_math", "fast-math=on", "Fast_Math = True", "--use_fast_math", "fastmath=1"][..]),
            ("arch=sm_90", &["arch=90", "arch=SM_90", "-arch=sm_90", "--gpu-architecture compute_90"]),
            ("max_registers=64", &["-maxrregcount=64", "--maxrregcount 64", "max-registers=64"]),
            ("ptxas.max_registers=64", &["-Xptxas -maxrregcount=64", "ptxas.maxrregcount=64"]),
            ("ptxas.opt_level=2", &["-O2", "-Xptxas=-O2", "opt_level=2", "--ptxas-options=--opt-level=2"]),
            ("ptxas.load_cache=cg", &["-Xptxas -dlcm=cg", "ptxas.load_cache=CG"]),
            ("std=c++20", &["std=20", "-std=c++20", "std=C++20"]),
            ("debug=true", &["-G", "--device-debug"]),
            ("define.Tile=32", &["-DTile=32", "define.Tile=32", "Define.Tile = 32"]),
            ("unroll.7=4", &["unroll.7=4", "Unroll.07 = 4"]),
            ("unroll.7=full", &["unroll.7=Full"]),
            ("raw.nvcc=-a 'b c'", &["raw.nvcc=-a 'b c'", r#"raw.nvcc=["-a", "b c"]"#]),
        ] {
            for typed in spellings {
                assert_eq!(read(typed), expected, "{typed}");
            }
        }
    }

    #[test]
    fn a_wrong_key_or_value_is_answered_with_the_nearest() {
        assert_eq!(read("max_registers=999"), "max_registers = 999: ptxas takes 24 to 255; the nearest is 255");
        assert_eq!(read("ptxas.opt_level=9"), "ptxas.opt_level = 9: ptxas takes 0 to 3; the nearest is 3");
        assert_eq!(read("fats_math=1"), "there is no option `fats_math`; did you mean `fast_math`?");
        assert!(read("front_end=nvrct").ends_with("did you mean `nvrtc`?"));
        assert!(read("TILE=4").ends_with("define.TILE"));
        assert!(read("unroll.7=0").starts_with("unroll.7 = 0: it takes 1 for no unrolling"));
        assert!(read("unroll.k=2").ends_with("as in unroll.42") && read("unroll=2").contains("as in unroll.42"));
        assert!(read("define.1x=4").contains("no digit first"));
    }

    #[test]
    fn kernel_and_source_are_keys_and_no_flags() {
        let here = std::env::current_dir().unwrap();
        assert_eq!(read("Kernel = gemm<4, {N}>"), "kernel=gemm<4, {N}>");
        assert_eq!(read("source=./v2.cu"), format!("source={}/v2.cu", here.display()));
        assert_eq!(read("source=/a/v2.cu"), "source=/a/v2.cu");
        assert_eq!(read("kernel="), "kernel = : it takes the name of a kernel");
        assert_eq!(read("source="), "source = : it takes the path of a source file");
        assert!(read("kernal=a").ends_with("did you mean `kernel`?"));
        assert!(read("--source=a.cu").starts_with("there is no option `--source`"));
    }

    #[test]
    fn every_row_s_own_values_are_valid() {
        for spec in TABLE {
            assert!(spec.help.ends_with('.'), "{}", spec.key);
            for value in spec.values().into_iter().chain(spec.default()) {
                assert_eq!(
                    Assignment::parse(&format!("{}={value}", spec.key)),
                    Ok(Assignment { key: spec.key(), value })
                );
            }
            let others = spec.conflicts.iter().chain(spec.needs).chain(spec.implies.iter().map(|(key, _)| key));
            for key in others {
                assert!(TABLE.iter().any(|spec| spec.key == *key), "{key}");
            }
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn whatever_is_accepted_reads_back_the_same(typed in "(define\\.|raw\\.nvcc|-D|-O|ftz|arch|std|-Xptxas)?\\PC{0,4}=?\\PC{0,8}") {
            if let Ok(read) = Assignment::parse(&typed) {
                let key = Key::parse(read.key.as_str()).unwrap();
                prop_assert_eq!(Assignment::checked(key, &read.value), Ok(read));
            }
        }
    }
}
