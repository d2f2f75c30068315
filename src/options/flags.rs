//! From settings to each tool's flags, refusing what a tool would ignore.

use super::spec::Flags;
use super::{DEFINE, Group, Settings, Spec, TABLE, Value};
use crate::support::arch::Arch;
use crate::support::diagnostic::{Error, Result};
use crate::support::release::Release;

/// A tool that takes flags from the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Consumer {
    Nvrtc,
    Nvcc,
    Nvvm,
    Ptxas,
}

impl Consumer {
    fn flags_for(self, spec: &Spec) -> Flags {
        match self {
            Self::Nvrtc => spec.nvrtc,
            Self::Nvcc => spec.nvcc,
            Self::Nvvm => spec.nvvm,
            Self::Ptxas => spec.ptxas,
        }
    }

    /// Whether a compile that starts with this tool acts on the option.
    pub fn honours(self, spec: &Spec) -> bool {
        spec.group == Group::Tools || spec.is_assembler_only() || self.flags_for(spec).is_some()
    }

    fn raw_key(self) -> &'static str {
        match self {
            Self::Nvrtc => "raw.nvrtc",
            Self::Nvcc => "raw.nvcc",
            Self::Nvvm => "",
            Self::Ptxas => "raw.ptxas",
        }
    }
}

/// The options that are set to something else than they would be anyway.
fn changed(settings: &Settings) -> impl Iterator<Item = (&'static Spec, &Value)> {
    let set = TABLE.iter().filter_map(|spec| Some((spec, settings.get(spec.key)?)));
    set.filter(|(spec, value)| settings.unset_value(spec.key).as_ref() != Some(value))
}

/// The tool's flags for the options, macros and raw flags, without the target. Settings of equal effect give equal flags.
pub fn flags(settings: &Settings, tool: Consumer) -> Vec<String> {
    let (debug, optimised) = (settings.is_on("debug"), settings.is_on("debug_optimize"));
    // As nvcc does it: debug data includes the lines, and an optimised debug build is assembled with lines only.
    let only_lines = debug && optimised && tool == Consumer::Ptxas;
    let lines = only_lines || (settings.is_on("line_info") && !debug);
    let line_info = super::spec("line_info").filter(|_| lines).map(|spec| (spec, &Value::Bool(true)));
    let sent = changed(settings).filter(|(spec, _)| spec.key != "line_info" && !(only_lines && spec.key == "debug"));
    let mut flags: Vec<String> = Vec::new();
    for (spec, value) in sent.chain(line_info) {
        let template = tool.flags_for(spec).unwrap_or_default();
        if *value == Value::Bool(false) && !template.contains('{') {
            continue;
        }
        for word in template.split_whitespace() {
            let flag = word.replace("{}", &value.to_string()).replace("{01}", if value.is_true() { "1" } else { "0" });
            // A later row overrules an earlier one, and the tools warn of a flag given twice.
            flags.retain(|earlier| earlier.split('=').next() != flag.split('=').next());
            flags.push(flag);
        }
    }
    // nvcc splits a flag's value at its commas, and puts a macro between double quotes for a shell.
    let for_shell = |text: &str| text.replace('$', r"\$").replace('`', r"\`");
    let escaped = |text: String| if tool == Consumer::Nvcc { super::NvccFlag::escape(&for_shell(&text)) } else { text };
    if matches!(tool, Consumer::Nvrtc | Consumer::Nvcc) {
        flags.extend(settings.family(DEFINE).map(|(name, value)| escaped(format!("-D{name}={value}"))));
    }
    flags.extend_from_slice(settings.list(tool.raw_key()));
    flags
}

/// The flags for ptxas that NVRTC or nvcc would not derive from their own.
pub fn assembler_flags(settings: &Settings) -> Vec<String> {
    let is_own = |key: &str| key == Consumer::Ptxas.raw_key() || super::spec(key).is_some_and(Spec::is_assembler_only);
    let own = settings.iter().filter(|(key, _)| is_own(key)).map(|(key, value)| (key.to_owned(), value.clone()));
    flags(&own.collect::<Settings>().with("line_info", false), Consumer::Ptxas)
}

/// Refuses options that clash, or that this release, target or first tool does not have.
///
/// `first` is the front end, or ptxas for PTX, or nothing for a cubin.
pub fn check(settings: &Settings, first: Option<Consumer>, release: Release, arch: Arch) -> Result<()> {
    let cannot = match first {
        Some(Consumer::Nvrtc) => "NVRTC has no such option; set front_end=nvcc",
        Some(Consumer::Nvcc) => "nvcc has no such option; set front_end=nvrtc",
        Some(Consumer::Nvvm) => "libNVVM has no such option for NVVM IR",
        Some(Consumer::Ptxas) => {
            "this is an option of the front end, which PTX has been through; use the ptxas.* options"
        }
        None => "a cubin is compiled already; open its source or PTX to change options",
    };
    let is_changed = |key: &str| changed(settings).any(|(spec, _)| spec.key == key);
    for (spec, value) in changed(settings) {
        let why = if spec.group != Group::Tools && !first.is_some_and(|tool| tool.honours(spec)) {
            cannot.into()
        } else if let Some(since) = spec.since.filter(|&since| since > release) {
            format!("this needs CUDA {since} or later, and the toolchain is {release}; see `warpdial toolchain list`")
        } else if let Some(number) = spec.from_target.filter(|&number| number > arch.number) {
            format!("this exists for sm_{number} and later, and the target is {arch}")
        } else if let Some(other) = spec.conflicts.iter().find(|key| is_changed(key)) {
            format!("this conflicts with {other}; unset one of them")
        } else if let Some(other) = spec.needs.iter().find(|key| !is_changed(key)) {
            format!("this has no effect without {other}; set that too")
        } else {
            continue;
        };
        return Err(Error::input(format!("{} = {value}: {why}", spec.key)));
    }
    let takes_macros = matches!(first, Some(Consumer::Nvrtc | Consumer::Nvcc));
    match settings.family(DEFINE).next().filter(|_| !takes_macros) {
        Some((name, value)) => Err(Error::input(format!(
            "{DEFINE}{name} = {value}: only CUDA source has macros; for a name in the launch, write param.{name}"
        ))),
        None if first.is_none() && !settings.list("raw.ptxas").is_empty() => {
            Err(Error::input(format!("raw.ptxas: {cannot}")))
        }
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(typed: &str) -> Settings {
        typed.split_whitespace().map(|word| crate::options::assignment(word).unwrap()).collect()
    }

    #[test]
    fn an_option_goes_to_every_stage_that_needs_it() {
        for (typed, nvrtc, ptxas) in [
            ("ftz=false", "--generate-line-info", "--generate-line-info"),
            ("line_info=off fast_math ftz=off", "--use_fast_math --ftz=false", ""),
            ("line_info=off max_registers=64 ptxas.max_registers=80", "--maxrregcount=64", "--maxrregcount=80"),
            ("debug", "--device-debug", "--device-debug --dont-merge-basicblocks --return-at-end"),
            ("debug debug_optimize", "--device-debug --dopt=on", "--generate-line-info"),
            ("line_info=off relocatable -DN=2", "--relocatable-device-code=true -DN=2", "--compile-only"),
        ] {
            assert_eq!(flags(&settings(typed), Consumer::Nvrtc).join(" "), nvrtc, "{typed}");
            assert_eq!(flags(&settings(typed), Consumer::Ptxas).join(" "), ptxas, "{typed}");
        }
    }

    #[test]
    fn what_would_be_ignored_is_refused_by_name() {
        for (typed, first, why) in [
            ("fast_math", Some(Consumer::Ptxas), "fast_math = true: this is an option of the front end"),
            ("minimal", Some(Consumer::Nvcc), "minimal = true: nvcc has no such option"),
            ("max_registers=32", None, "max_registers = 32: a cubin"),
            ("max_registers=32 ptxas.min_blocks=2", Some(Consumer::Nvrtc), "conflicts with max_registers"),
            ("relocatable ptxas.clone_functions", Some(Consumer::Nvrtc), "needs CUDA 13.3"),
            ("float128", Some(Consumer::Nvrtc), "sm_100 and later"),
            ("debug_optimize", Some(Consumer::Nvrtc), "without debug"),
        ] {
            let error = check(&settings(typed), first, Release::new(13, 0), Arch::DEFAULT).unwrap_err();
            assert!(error.message().contains(why), "{error}");
        }
    }
}
