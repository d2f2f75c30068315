//! From settings to each tool's flags, refusing what a tool would ignore.

use super::spec::Flags;
use super::{Group, Key, NvccFlag, OptionSpec, RawTool, Settings, TABLE, Value};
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
    fn flags_for(self, spec: &OptionSpec) -> Flags {
        match self {
            Self::Nvrtc => spec.nvrtc,
            Self::Nvcc => spec.nvcc,
            Self::Nvvm => spec.nvvm,
            Self::Ptxas => spec.ptxas,
        }
    }

    /// Whether a compile that starts with this tool acts on the option.
    pub fn honours(self, spec: &OptionSpec) -> bool {
        spec.group == Group::Tools || spec.is_assembler_only() || self.flags_for(spec).is_some()
    }

    fn raw_tool(self) -> Option<RawTool> {
        match self {
            Self::Nvrtc => Some(RawTool::Nvrtc),
            Self::Nvcc => Some(RawTool::Nvcc),
            Self::Nvvm => None,
            Self::Ptxas => Some(RawTool::Ptxas),
        }
    }

    fn takes_macros(self) -> bool {
        matches!(self, Self::Nvrtc | Self::Nvcc)
    }
}

/// The options that are set to something else than they would be anyway, in the table's order.
fn changed(settings: &Settings) -> Vec<(&'static OptionSpec, &Value)> {
    let mut changed = Vec::new();
    for spec in TABLE {
        if let Some(value) = settings.get(&spec.key())
            && settings.unset_value(&spec.key()).as_ref() != Some(value)
        {
            changed.push((spec, value));
        }
    }
    changed
}

/// The tool's flags for the options, macros and raw flags, without the target. Settings of equal effect give equal flags.
pub fn flags(settings: &Settings, tool: Consumer) -> Vec<String> {
    let mut flags: Vec<String> = Vec::new();
    for (spec, value) in sent_options(settings, tool) {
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
    if tool.takes_macros() {
        flags.extend(settings.defines().map(|(name, value)| macro_flag(tool, name, value)));
    }
    if let Some(tool) = tool.raw_tool() {
        flags.extend_from_slice(settings.raw_flags(tool));
    }
    flags
}

/// The options that `tool` is told of. As with nvcc, debug data includes the lines, and an optimised debug build is
/// assembled with lines only.
fn sent_options(settings: &Settings, tool: Consumer) -> Vec<(&'static OptionSpec, &Value)> {
    let mut sent = changed(settings);
    sent.retain(|(spec, _)| spec.key() != Key::LINE_INFO);
    let debug = settings.is_on(&Key::DEBUG);
    let only_lines = debug && settings.is_on(&Key::DEBUG_OPTIMIZE) && tool == Consumer::Ptxas;
    if only_lines {
        sent.retain(|(spec, _)| spec.key() != Key::DEBUG);
    }
    if only_lines || (settings.is_on(&Key::LINE_INFO) && !debug) {
        sent.extend(Key::LINE_INFO.spec().map(|spec| (spec, &Value::Bool(true))));
    }
    sent
}

fn macro_flag(tool: Consumer, name: &str, value: &Value) -> String {
    let flag = format!("-D{name}={value}");
    if tool == Consumer::Nvcc { NvccFlag::escape_macro(&flag) } else { flag }
}

/// An option for ptxas alone that would be refused for what else is set.
pub fn clashing_assembler_option(settings: &Settings) -> Option<Key> {
    let changed = changed(settings);
    let is_changed = |key: &&str| changed.iter().any(|(spec, _)| spec.key == *key);
    let clashes = |spec: &OptionSpec| {
        spec.conflicts.iter().any(is_changed)
            || !spec.needs.iter().all(is_changed)
            || changed.iter().any(|(other, _)| other.conflicts.contains(&spec.key))
    };
    changed.iter().find(|(spec, _)| spec.is_assembler_only() && clashes(spec)).map(|(spec, _)| spec.key())
}

/// The flags for ptxas that NVRTC or nvcc would not derive from their own.
pub fn assembler_flags(settings: &Settings) -> Vec<String> {
    let own = settings.filtered(|key, _| key.is_assembler_only());
    flags(&own.with(&Key::LINE_INFO, false), Consumer::Ptxas)
}

/// Refuses options that clash, or that this release, target or first tool does not have.
///
/// `first` is the front end, or ptxas for PTX, or nothing for a cubin.
pub fn check(settings: &Settings, first: Option<Consumer>, release: Release, arch: Arch) -> Result<()> {
    match refusal(settings, first, release, arch) {
        Some(refusal) => Err(refusal.into()),
        None => Ok(()),
    }
}

/// A setting that cannot be compiled, and why.
pub struct Refusal {
    setting: String,
    pub why: String,
}

impl From<Refusal> for Error {
    fn from(Refusal { setting, why }: Refusal) -> Self {
        Self::input(format!("{setting}: {why}"))
    }
}

/// Gives the first setting that [`check`] fails on.
pub fn refusal(settings: &Settings, first: Option<Consumer>, release: Release, arch: Arch) -> Option<Refusal> {
    let changed = changed(settings);
    let is_changed = |key: &str| changed.iter().any(|(spec, _)| spec.key == key);
    for (spec, value) in &changed {
        let why = if spec.group != Group::Tools && !first.is_some_and(|tool| tool.honours(spec)) {
            why_not_honoured(first).into()
        } else if let Some(since) = spec.first_release_with(value)
            && since > release
        {
            format!("this needs CUDA {since} or later, and the toolchain is {release}; see `warpdial toolchain list`")
        } else if let Some(end) = spec.nvvm_before
            && first == Some(Consumer::Nvvm)
            && release >= end
        {
            format!("libNVVM reads IR as text with this only before CUDA {end}, and the toolchain is {release}")
        } else if let Some(number) = spec.from_target
            && number > arch.number
        {
            format!("this exists for sm_{number} and later, and the target is {arch}")
        } else if let Some(other) = spec.conflicts.iter().find(|key| is_changed(key)) {
            format!("this conflicts with {other}; unset one of them")
        } else if let Some(other) = spec.needs.iter().find(|key| !is_changed(key)) {
            format!("this has no effect without {other}; set that too")
        } else {
            continue;
        };
        return Some(Refusal { setting: format!("{} = {value}", spec.key), why });
    }
    if let Some(virtual_arch) = settings.virtual_arch() {
        let setting = format!("{} = {}", Key::VIRTUAL_ARCH, virtual_arch.virtual_name());
        if matches!(first, None | Some(Consumer::Ptxas)) {
            return Some(Refusal { setting, why: why_not_honoured(first).into() });
        }
        if !virtual_arch.assembles_for(arch) {
            return Some(Refusal {
                setting,
                why: format!("its PTX cannot be assembled for {arch}; change one of them"),
            });
        }
    }
    if !first.is_some_and(Consumer::takes_macros)
        && let Some((name, value)) = settings.defines().next()
    {
        let (define, param) = (Key::define(name), Key::param(name));
        let why = format!("only CUDA source has macros; for a name in the launch, write {param}");
        return Some(Refusal { setting: format!("{define} = {value}"), why });
    }
    if !first.is_some_and(Consumer::takes_macros)
        && let Some((line, count)) = settings.unroll_counts().next()
    {
        let why = "only the loops of CUDA source can be unrolled; open the source that this was compiled from".into();
        return Some(Refusal { setting: format!("{} = {count}", Key::unroll(line)), why });
    }
    if first.is_none() && !settings.raw_flags(RawTool::Ptxas).is_empty() {
        return Some(Refusal { setting: Key::raw(RawTool::Ptxas).to_string(), why: why_not_honoured(first).into() });
    }
    None
}

fn why_not_honoured(first: Option<Consumer>) -> &'static str {
    match first {
        Some(Consumer::Nvrtc) => "NVRTC has no such option; set front_end=nvcc",
        Some(Consumer::Nvcc) => "nvcc has no such option; set front_end=nvrtc",
        Some(Consumer::Nvvm) => "libNVVM has no such option for NVVM IR",
        Some(Consumer::Ptxas) => "this is a front-end option, and the input is PTX already; use the ptxas.* options",
        None => {
            "this cubin is compiled already and has no PTX with it; open its source, or build it with -lineinfo or for a \
             compute_ target"
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
            assert_eq!(flags(&Settings::of(typed), Consumer::Nvrtc).join(" "), nvrtc, "{typed}");
            assert_eq!(flags(&Settings::of(typed), Consumer::Ptxas).join(" "), ptxas, "{typed}");
        }
    }

    #[test]
    fn kernel_and_source_become_no_flag() {
        let chosen = Settings::of("kernel=k source=a.cu line_info=off");
        for tool in [Consumer::Nvrtc, Consumer::Nvcc, Consumer::Nvvm, Consumer::Ptxas] {
            assert_eq!(flags(&chosen, tool), [""; 0]);
        }
        assert_eq!(
            check(&chosen.filtered(|key, _| key.spec().is_none()), None, Release::new(13, 0), Arch::DEFAULT),
            Ok(())
        );
    }

    #[test]
    fn what_would_be_ignored_is_refused_by_name() {
        for (typed, first, why) in [
            ("fast_math", Some(Consumer::Ptxas), "fast_math = true: this is a front-end option"),
            ("minimal", Some(Consumer::Nvcc), "minimal = true: nvcc has no such option"),
            ("max_registers=32", None, "max_registers = 32: this cubin is compiled already"),
            ("max_registers=32 ptxas.min_blocks=2", Some(Consumer::Nvrtc), "conflicts with max_registers"),
            ("relocatable ptxas.clone_functions", Some(Consumer::Nvrtc), "needs CUDA 13.2"),
            ("float128", Some(Consumer::Nvrtc), "sm_100 and later"),
            ("debug_optimize", Some(Consumer::Nvrtc), "without debug"),
        ] {
            let error = check(&Settings::of(typed), first, Release::new(13, 0), Arch::DEFAULT).unwrap_err();
            assert!(error.message().contains(why), "{error}");
        }
    }
}
