//! From a key as people spell it to the key that it means.

use super::{Key, MacroHead, OptionSpec, TABLE};
use crate::support::diagnostic::{Error, Result};
use crate::support::text;

impl Key {
    /// Reads a key, an alias or the name of a compiler's flag. The error names the nearest key.
    pub fn parse(typed: &str) -> Result<Self> {
        let typed = typed.trim();
        if let Some((family, name)) = typed.split_once('.') {
            match normal(family).as_str() {
                "define" => {
                    check_name(typed, MacroHead::read(name).name)?;
                    return Ok(Self::define(name));
                }
                "param" => {
                    check_name(typed, name)?;
                    return Ok(Self::param(name));
                }
                "unroll" => return unroll_key(typed, name),
                _ => {}
            }
        }
        let name = normal(typed);
        if let Some(key) = Self::fixed().find(|key| key.as_str() == name) {
            // With a dash it is some compiler's flag, which never chooses a kernel or a file here.
            let is_flag = typed.starts_with('-') && key.chooses_code();
            if !is_flag {
                return Ok(key);
            }
        }
        match known_as(&name).or_else(|| assembler_option(&name)) {
            Some(spec) => Ok(spec.key()),
            None => Err(unknown(typed)),
        }
    }
}

/// The `ptxas.` option that `name` means when it is said to ptxas.
pub(super) fn assembler_option(name: &str) -> Option<&'static OptionSpec> {
    known_as(&format!("ptxas.{}", normal(name)))
}

fn normal(key: &str) -> String {
    key.trim().trim_start_matches('-').to_ascii_lowercase().replace(['-', ' '], "_")
}

fn check_name(typed: &str, name: &str) -> Result<()> {
    let starts_well = name.starts_with(|c: char| !c.is_ascii_digit());
    if starts_well && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        return Ok(());
    }
    Err(Error::input(format!("`{typed}`: a name has letters, digits and `_`, and no digit first")))
}

fn unroll_key(typed: &str, line: &str) -> Result<Key> {
    match line.trim().parse() {
        Ok(line) if line > 0 => Ok(Key::unroll(line)),
        _ => Err(Error::input(format!("`{typed}`: a loop is named by its line in the source, as in unroll.42"))),
    }
}

fn known_as(name: &str) -> Option<&'static OptionSpec> {
    let by_name = TABLE.iter().find(|spec| spec.key == name || spec.aliases.contains(&name));
    by_name.or_else(|| TABLE.iter().find(|spec| has_flag_named(spec, name)))
}

fn has_flag_named(spec: &OptionSpec, name: &str) -> bool {
    match name.strip_prefix("ptxas.") {
        Some(name) => spec.is_assembler_only() && is_flag_named(spec.ptxas, name),
        None => is_flag_named(spec.nvrtc, name) || is_flag_named(spec.nvcc, name),
    }
}

fn is_flag_named(flags: Option<&str>, name: &str) -> bool {
    let flags = flags.unwrap_or_default();
    let flag = flags.split_once('=').map_or(flags, |(flag, _)| flag);
    !flag.is_empty() && normal(flag) == name
}

fn unknown(typed: &str) -> Error {
    let mut keys: Vec<_> = Key::fixed().collect();
    if typed.starts_with('-') {
        keys.retain(|key| !key.chooses_code());
    }
    let hint = text::did_you_mean(&normal(typed), keys.iter().map(Key::as_str));
    let way_out = if typed.starts_with("launch.") || ["grid", "block"].contains(&typed) {
        "; launch keys are set in [launch] or [variants.NAME.launch], and can use a `param.NAME` that you vary".into()
    } else if normal(typed) == "unroll" {
        "; a loop is named by its line in the source, as in unroll.42, and a macro is written define.NAME".into()
    } else if !hint.is_empty() {
        hint
    } else if typed.starts_with('-') {
        "; a flag with no typed option goes in raw.nvrtc, raw.nvcc or raw.ptxas".into()
    } else {
        format!("; `warpdial options` lists them, and a macro is written define.{typed}")
    };
    Error::input(format!("there is no option `{typed}`{way_out}"))
}
