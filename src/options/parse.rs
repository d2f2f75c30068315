//! From a key and a value as people write them to a checked setting.

use super::{DEFINE, KERNEL, Kind, PARAM, RAW, SOURCE, Spec, TABLE, Value};
use crate::support::arch::Arch;
use crate::support::diagnostic::{Error, Result};
use crate::support::text;

pub type Setting = (String, Value);

/// Reads `KEY=VALUE`, a switch's bare key, or a compiler's own flag such as `-maxrregcount=64` or `-DN=4`.
pub fn assignment(typed: &str) -> Result<Setting> {
    let typed = typed.trim();
    if let Some(rest) = typed.strip_prefix("-D") {
        return definition(rest);
    }
    let for_ptxas = ["-Xptxas", "--ptxas-options"].into_iter().find_map(|prefix| typed.strip_prefix(prefix));
    let flag = for_ptxas.map_or(typed, |rest| rest.trim_start_matches([' ', '=']));
    let (key, value) = match (flag.split_once('='), flag.strip_prefix("-O").filter(|level| level.len() == 1)) {
        (Some(pair), _) => pair,
        (None, Some(level)) => ("ptxas.opt_level", level),
        (None, None) if flag == "-G" => ("debug", "true"),
        (None, None) => flag.split_once(' ').unwrap_or((flag, "")),
    };
    let assembler_s = for_ptxas.and_then(|_| known_as(&format!("ptxas.{}", normal(key))));
    let key = assembler_s.map_or_else(|| canonical_key(key), |spec| Ok(spec.key.into()))?;
    match super::spec(&key) {
        Some(Spec { kind: Kind::Switch, .. }) if !flag.contains('=') && value.is_empty() => Ok((key, true.into())),
        None if !flag.contains('=') => Err(Error::input(format!("`{typed}` has no value; write {key}=VALUE"))),
        _ => setting(&key, &value.trim().into()),
    }
}

/// Reads what follows `-D`: `NAME=VALUE`, or `NAME` for 1.
pub fn definition(typed: &str) -> Result<Setting> {
    let (name, value) = typed.split_once('=').unwrap_or((typed, "1"));
    setting(&format!("{DEFINE}{}", name.trim()), &value.into())
}

/// Checks a value against its key, and gives both their one spelling.
pub fn setting(key: &str, value: &Value) -> Result<Setting> {
    let key = canonical_key(key)?;
    let checked = match (super::spec(&key), value) {
        _ if value.to_string().contains(['\0', '\n', '\r']) => Err("a value is one line of text".into()),
        (None, Value::List(_)) if RAW.contains(&key.as_str()) => Ok(value.clone()),
        (None, _) if RAW.contains(&key.as_str()) => raw_flags(&value.to_string()),
        (_, Value::List(_)) => Err("this takes one value, not a list; lists of values belong in [tune.vary]".into()),
        _ if key == KERNEL => kernel_name(value.to_string().trim()),
        _ if key == SOURCE => source_path(&value.to_string()),
        (Some(spec), _) => typed_value(spec, value.to_string().trim()),
        (None, Value::Text(text)) => Ok(free_value(text)),
        (None, _) => Ok(value.clone()),
    };
    checked.map_err(|why| Error::input(format!("{key} = {value}: {why}"))).map(|value| (key, value))
}

/// The table's spelling of a key, or an error that names the nearest one.
pub fn canonical_key(typed: &str) -> Result<String> {
    let typed = typed.trim();
    let (family, name) = typed.split_once('.').unwrap_or_default();
    if let Some(prefix) = [DEFINE, PARAM].into_iter().find(|prefix| prefix[..prefix.len() - 1] == normal(family)) {
        // A macro may take arguments: `define.SQUARE(x)`.
        let bare = name.split_once('(').filter(|_| prefix == DEFINE && name.ends_with(')')).map_or(name, |pair| pair.0);
        let is_name = bare.starts_with(|c: char| !c.is_ascii_digit())
            && bare.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        return match is_name {
            true => Ok(format!("{prefix}{name}")),
            false => Err(Error::input(format!("`{typed}`: a name has letters, digits and `_`, and no digit first"))),
        };
    }
    let key = normal(typed);
    // With a dash it is some compiler's flag, which never chooses a kernel or a file here.
    let chooses_code = [KERNEL, SOURCE].contains(&key.as_str()) && !typed.starts_with('-');
    if chooses_code || RAW.contains(&key.as_str()) {
        return Ok(key);
    }
    let found = known_as(&key).or_else(|| known_as(&format!("ptxas.{key}")));
    found.map(|spec| spec.key.into()).ok_or_else(|| {
        let hint = text::did_you_mean(&key, TABLE.iter().map(|spec| spec.key).chain(RAW).chain([KERNEL, SOURCE]));
        let way_out = match typed {
            _ if !hint.is_empty() => hint,
            _ if typed.starts_with('-') => {
                "; a flag with no typed option goes in raw.nvrtc, raw.nvcc or raw.ptxas".into()
            }
            _ => format!("; `warpdial options` lists them, and a macro is written define.{typed}"),
        };
        Error::input(format!("there is no option `{typed}`{way_out}"))
    })
}

fn normal(key: &str) -> String {
    key.trim().trim_start_matches('-').to_ascii_lowercase().replace(['-', ' '], "_")
}

fn known_as(name: &str) -> Option<&'static Spec> {
    let by_flag = |spec: &&Spec| {
        let own = [spec.nvrtc, spec.nvcc].into_iter().flatten().map(|flags| ("", flags));
        let assembler_s = spec.ptxas.filter(|_| spec.is_assembler_only()).map(|flags| ("ptxas.", flags));
        let mut all = own.chain(assembler_s).filter(|(_, flags)| !flags.is_empty());
        all.any(|(prefix, flags)| format!("{prefix}{}", normal(flags.split('=').next().unwrap_or(flags))) == name)
    };
    let by_name = TABLE.iter().find(|spec| spec.key == name || spec.aliases.contains(&name));
    by_name.or_else(|| TABLE.iter().find(by_flag))
}

fn typed_value(spec: &Spec, text: &str) -> Result<Value, String> {
    let lower = text.to_ascii_lowercase();
    let tool = if spec.ptxas.is_some() { "ptxas" } else { "it" };
    let expected = format!("{tool} takes {}", spec.range());
    match spec.kind {
        Kind::Switch => match lower.as_str() {
            "true" | "on" | "yes" | "1" => Ok(true.into()),
            "false" | "off" | "no" | "0" => Ok(false.into()),
            _ => Err(format!("it takes true or false{}", text::did_you_mean(text, ["true", "false"]))),
        },
        Kind::Number { min, max, .. } => match text.parse::<i64>() {
            Ok(number) if (min..=max).contains(&number) => Ok(number.into()),
            Ok(number) => Err(format!("{expected}; the nearest is {}", number.clamp(min, max))),
            Err(_) => Err(format!("{expected}, as a whole number")),
        },
        Kind::Choice(choices) => {
            let digits = lower.trim_start_matches(['c', 'p', 'x', '+', 'g', 'n', 'u']);
            let meant = |choice: &&&str| **choice == lower || choice.strip_prefix("c++") == Some(digits);
            let found = choices.iter().find(meant).map(|&choice| choice.into());
            found.ok_or_else(|| format!("{expected}{}", text::did_you_mean(text, choices.iter().copied())))
        }
        Kind::Arch => text.parse::<Arch>().map(|arch| Value::Text(arch.to_string())),
        Kind::Toolchain if text.is_empty() => Err(expected),
        Kind::Toolchain => Ok(text.into()),
    }
}

fn kernel_name(name: &str) -> Result<Value, String> {
    if name.is_empty() {
        return Err("it takes the name of a kernel".into());
    }
    Ok(name.into())
}

/// The path is held as an absolute one, so that it means the same from any folder.
fn source_path(typed: &str) -> Result<Value, String> {
    let path = std::path::absolute(typed).map_err(|_| "it takes the path of a source file")?;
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

    fn read(typed: &str) -> String {
        assignment(typed).map_or_else(|e| e.to_string(), |(key, value)| format!("{key}={value}"))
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
            ("raw.nvcc=-a 'b c'", &["raw.nvcc=-a 'b c'", r#"raw.nvcc=["-a", "b c"]"#]),
        ] {
            spellings.iter().for_each(|typed| assert_eq!(read(typed), expected, "{typed}"));
        }
    }

    #[test]
    fn a_wrong_key_or_value_is_answered_with_the_nearest() {
        assert_eq!(read("max_registers=999"), "max_registers = 999: ptxas takes 24 to 255; the nearest is 255");
        assert_eq!(read("ptxas.opt_level=9"), "ptxas.opt_level = 9: ptxas takes 0 to 3; the nearest is 3");
        assert_eq!(read("fats_math=1"), "there is no option `fats_math`; did you mean `fast_math`?");
        assert!(read("front_end=nvrct").ends_with("did you mean `nvrtc`?"));
        assert!(read("TILE=4").ends_with("define.TILE"));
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
                assert_eq!(assignment(&format!("{}={value}", spec.key)), Ok((spec.key.into(), value)));
            }
            let others = spec.conflicts.iter().chain(spec.needs).chain(spec.implies.iter().map(|(key, _)| key));
            others.for_each(|key| assert!(crate::options::spec(key).is_some(), "{key}"));
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn whatever_is_accepted_reads_back_the_same(typed in "(define\\.|raw\\.nvcc|-D|-O|ftz|arch|std|-Xptxas)?\\PC{0,4}=?\\PC{0,8}") {
            if let Ok((key, value)) = assignment(&typed) {
                prop_assert_eq!(setting(&key, &value), Ok((key, value)));
            }
        }
    }
}
