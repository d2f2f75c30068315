//! The flags for ptxas that a binary has recorded.

use super::command::{flags_with_values, lists};
use crate::options::{self, Assignment, Key, RawTool, Settings, Value};

/// These name the target or files, or steer messages. Line info is on anyway, and changes no code.
const UNRELATED: &str = "\
    arch gpu-name m machine o output-file v verbose w disable-warnings Werror warning-as-error lineinfo generate-line-info \
    suppress-debug-info";

/// Gives the settings that stand for the flags, and the flags that are not followed. A binary may come from anywhere,
/// so those are all that could name a file.
pub fn ptxas_settings(line: &str) -> (Settings, Vec<String>) {
    let (mut settings, mut raw, mut dropped) = (Settings::default(), vec![], vec![]);
    let words: Vec<_> = line.split_whitespace().collect();
    for words in flags_with_values(&words) {
        let flag = words.join("=");
        let name = flag.trim_start_matches('-').split('=').next().unwrap_or_default();
        let typed = match name {
            _ if lists(UNRELATED, name) => continue,
            "c" | "compile-only" => Key::RELOCATABLE.to_string(),
            // As the options that a user would set in their place, these two give way to them.
            "maxrregcount" | "fmad" => flag.clone(),
            _ => format!("-Xptxas={flag}"),
        };
        match Assignment::parse(&typed) {
            Ok(Assignment { key, value }) if key.spec().is_some_and(|spec| spec.ptxas.is_some()) => {
                settings.set(&key, value)
            }
            _ if options::is_harmless(std::slice::from_ref(&flag)) => raw.push(flag),
            _ => dropped.push(flag),
        }
    }
    if !raw.is_empty() {
        settings.set(&Key::raw(RawTool::Ptxas), Value::List(raw));
    }
    (settings, dropped)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn recorded_flags_become_settings_unless_they_could_name_a_file() {
        let noted =
            "-maxrregcount 40 -lineinfo  -arch sm_90a -dlcm cg -m 64 -fmad false -O 2 -warn-spills -optf /etc/f ";
        let (settings, dropped) = ptxas_settings(noted);
        let expected = "fmad=false max_registers=40 ptxas.load_cache=cg ptxas.opt_level=2 raw.ptxas=-warn-spills";
        assert_eq!((settings.to_string().as_str(), &dropped[..]), (expected, &["-optf=/etc/f".to_owned()][..]));
    }
}
