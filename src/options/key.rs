//! The key of a setting.

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Deserializer, Serialize};

use super::{OptionSpec, TABLE};

const DEFINE_PREFIX: &str = "define.";
const PARAM_PREFIX: &str = "param.";
const UNROLL_PREFIX: &str = "unroll.";

/// A key that exists, in its one spelling. It orders, prints and serialises as that text.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Key(Cow<'static, str>);

/// What a key stands for.
#[derive(Clone, Copy, Debug)]
pub enum KeyKind {
    /// A row of the table.
    Option(&'static OptionSpec),
    /// A macro, whose name may have parameters: `SQUARE(x)`.
    Define,
    /// A name for the launch's expressions and the kernel's template arguments.
    Param,
    /// The unroll count of the loop at a line of the source.
    Unroll,
    /// The flags of one tool that have no typed option.
    Raw,
    Kernel,
    Source,
    Revision,
    Module,
    Original,
}

/// A tool that can be given raw flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RawTool {
    Nvrtc,
    Nvcc,
    Ptxas,
}

impl RawTool {
    pub const ALL: [Self; 3] = [Self::Nvrtc, Self::Nvcc, Self::Ptxas];

    pub fn name(self) -> &'static str {
        match self {
            Self::Nvrtc => "nvrtc",
            Self::Nvcc => "nvcc",
            Self::Ptxas => "ptxas",
        }
    }
}

/// The keys that code branches on.
impl Key {
    pub const KERNEL: Self = Self(Cow::Borrowed("kernel"));
    pub const SOURCE: Self = Self(Cow::Borrowed("source"));
    pub const REVISION: Self = Self(Cow::Borrowed("revision"));
    pub const MODULE: Self = Self(Cow::Borrowed("module"));
    pub const ORIGINAL: Self = Self(Cow::Borrowed("original"));
    /// These choose the code that is compiled, and not how.
    pub const CHOOSING_CODE: [Self; 5] = [Self::KERNEL, Self::SOURCE, Self::REVISION, Self::MODULE, Self::ORIGINAL];

    pub const ARCH: Self = Self::option("arch");
    pub const ASSEMBLER: Self = Self::option("assembler");
    pub const DEBUG: Self = Self::option("debug");
    pub const DEBUG_OPTIMIZE: Self = Self::option("debug_optimize");
    pub const EXTENSIBLE_WHOLE_PROGRAM: Self = Self::option("extensible_whole_program");
    pub const FAST_COMPILE: Self = Self::option("fast_compile");
    pub const FAST_MATH: Self = Self::option("fast_math");
    pub const FMAD: Self = Self::option("fmad");
    pub const FRONT_END: Self = Self::option("front_end");
    pub const LINE_INFO: Self = Self::option("line_info");
    pub const LINK_LIBDEVICE: Self = Self::option("link_libdevice");
    pub const MAX_REGISTERS: Self = Self::option("max_registers");
    pub const PTXAS_MAX_REGISTERS: Self = Self::option("ptxas.max_registers");
    pub const PTXAS_MAX_THREADS: Self = Self::option("ptxas.max_threads");
    pub const PTXAS_MIN_BLOCKS: Self = Self::option("ptxas.min_blocks");
    pub const PTXAS_OPT_LEVEL: Self = Self::option("ptxas.opt_level");
    pub const PTXAS_OVERRIDE_DIRECTIVES: Self = Self::option("ptxas.override_directives");
    pub const PTXAS_PRESERVE_RELOCATIONS: Self = Self::option("ptxas.preserve_relocations");
    pub const RELOCATABLE: Self = Self::option("relocatable");
    pub const SHARED_SPILLS: Self = Self::option("shared_spills");
    pub const STD: Self = Self::option("std");
    pub const TOOLCHAIN: Self = Self::option("toolchain");
    pub const VIRTUAL_ARCH: Self = Self::option("virtual_arch");
}

impl Key {
    /// The key of a row of the table. Use it in a constant, where a name that the table lacks does not compile:
    /// `const FTZ: Key = Key::option("ftz");`.
    pub const fn option(name: &'static str) -> Self {
        let mut row = 0;
        while row < TABLE.len() {
            if is_same_text(TABLE[row].key, name) {
                return TABLE[row].key();
            }
            row += 1;
        }
        panic!("the table of options has no such key");
    }

    pub fn define(name: &str) -> Self {
        Self(format!("{DEFINE_PREFIX}{name}").into())
    }

    pub fn param(name: &str) -> Self {
        Self(format!("{PARAM_PREFIX}{name}").into())
    }

    pub fn unroll(line: u32) -> Self {
        Self(format!("{UNROLL_PREFIX}{line}").into())
    }

    pub const fn raw(tool: RawTool) -> Self {
        Self(Cow::Borrowed(match tool {
            RawTool::Nvrtc => "raw.nvrtc",
            RawTool::Nvcc => "raw.nvcc",
            RawTool::Ptxas => "raw.ptxas",
        }))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn kind(&self) -> KeyKind {
        if let Some(spec) = self.spec() {
            KeyKind::Option(spec)
        } else if self.define_name().is_some() {
            KeyKind::Define
        } else if self.param_name().is_some() {
            KeyKind::Param
        } else if self.unroll_line().is_some() {
            KeyKind::Unroll
        } else if self.raw_tool().is_some() {
            KeyKind::Raw
        } else if *self == Self::KERNEL {
            KeyKind::Kernel
        } else if *self == Self::REVISION {
            KeyKind::Revision
        } else if *self == Self::MODULE {
            KeyKind::Module
        } else if *self == Self::ORIGINAL {
            KeyKind::Original
        } else {
            KeyKind::Source
        }
    }

    /// Whether it changes what a compiler or an assembler is told, or which one runs.
    pub fn is_for_tools(&self) -> bool {
        *self != Self::ARCH && self.param_name().is_none() && !self.chooses_code()
    }

    pub fn chooses_code(&self) -> bool {
        Self::CHOOSING_CODE.contains(self)
    }

    /// Its row, if it is an option of the table.
    pub fn spec(&self) -> Option<&'static OptionSpec> {
        TABLE.iter().find(|spec| spec.key == self.0)
    }

    pub fn define_name(&self) -> Option<&str> {
        self.0.strip_prefix(DEFINE_PREFIX)
    }

    pub fn param_name(&self) -> Option<&str> {
        self.0.strip_prefix(PARAM_PREFIX)
    }

    pub fn unroll_line(&self) -> Option<u32> {
        self.0.strip_prefix(UNROLL_PREFIX)?.parse().ok()
    }

    pub fn raw_tool(&self) -> Option<RawTool> {
        RawTool::ALL.into_iter().find(|&tool| *self == Self::raw(tool))
    }

    /// Whether only the assembler sees it, so that changing it reuses the PTX.
    pub fn is_assembler_only(&self) -> bool {
        self.raw_tool() == Some(RawTool::Ptxas) || self.spec().is_some_and(OptionSpec::is_assembler_only)
    }

    /// A macro or a parameter by its name alone, and any other key whole.
    pub fn short(&self) -> &str {
        self.define_name().or(self.param_name()).unwrap_or(&self.0)
    }

    /// Its line of help.
    pub fn help(&self) -> &'static str {
        match self.kind() {
            KeyKind::Option(spec) => spec.help,
            KeyKind::Define => DEFINE_HELP,
            KeyKind::Param => PARAM_HELP,
            KeyKind::Unroll => UNROLL_HELP,
            KeyKind::Raw => RAW_HELP,
            KeyKind::Kernel => KERNEL_HELP,
            KeyKind::Source => SOURCE_HELP,
            KeyKind::Revision => REVISION_HELP,
            KeyKind::Module => MODULE_HELP,
            KeyKind::Original => ORIGINAL_HELP,
        }
    }

    /// Every key but those of macros, parameters and loops, which have no end.
    pub fn fixed() -> impl Iterator<Item = Self> {
        let options = TABLE.iter().map(OptionSpec::key);
        options.chain(RawTool::ALL.map(Self::raw)).chain(Self::CHOOSING_CODE)
    }
}

impl OptionSpec {
    pub const fn key(&self) -> Key {
        Key(Cow::Borrowed(self.key))
    }
}

/// `==` cannot be used in a constant.
const fn is_same_text(a: &str, b: &str) -> bool {
    let (a, b) = (a.as_bytes(), b.as_bytes());
    let mut at = 0;
    while at < a.len() && at < b.len() && a[at] == b[at] {
        at += 1;
    }
    at == a.len() && at == b.len()
}

const KERNEL_HELP: &str =
    "Compiles and launches another kernel. It takes a name, a symbol or a template with its arguments, as -k does.";
const SOURCE_HELP: &str = "Compiles another file, with the base's flags and include folders. In a project file the path is relative to that file.";
const REVISION_HELP: &str =
    "Compiles the source and its headers as git has them at this revision, or as the TUI pinned them under pin:ID.";
const MODULE_HELP: &str =
    "Picks a module of a binary or of Triton's cache, by any part of the name that `warpdial scan` shows.";
const ORIGINAL_HELP: &str = "Uses a binary's own machine code, instead of assembling its PTX again.";
const DEFINE_HELP: &str = "A macro. It also overrides the source's own #define or constexpr of that name.";
const PARAM_HELP: &str =
    "A value that the launch's expressions can use, and that replaces {NAME} in the kernel's template arguments.";
const UNROLL_HELP: &str =
    "The unroll count of the loop at this line of the source: 1 for no unrolling, a larger number, or full.";
const RAW_HELP: &str = "Flags that have no typed option. Each item is one argument.";

/// The keys that are no rows of the table, as a reference lists them, each with its help.
pub const OTHER_KEYS: [(&str, &str); 9] = [
    ("kernel", KERNEL_HELP),
    ("source", SOURCE_HELP),
    ("revision", REVISION_HELP),
    ("module", MODULE_HELP),
    ("original", ORIGINAL_HELP),
    ("define.NAME", DEFINE_HELP),
    ("param.NAME", PARAM_HELP),
    ("unroll.LINE", UNROLL_HELP),
    ("raw.nvrtc, raw.nvcc, raw.ptxas", RAW_HELP),
];

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl<'de> Deserialize<'de> for Key {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_key_knows_what_it_stands_for() {
        assert!(matches!(Key::DEBUG.kind(), KeyKind::Option(spec) if spec.key == "debug"));
        assert!(matches!(Key::define("F(x)").kind(), KeyKind::Define));
        assert!(matches!(Key::param("source").kind(), KeyKind::Param));
        assert!(matches!(Key::raw(RawTool::Nvcc).kind(), KeyKind::Raw));
        assert!(matches!(Key::unroll(7).kind(), KeyKind::Unroll));
        assert!(matches!(Key::KERNEL.kind(), KeyKind::Kernel));
        assert!(matches!(Key::SOURCE.kind(), KeyKind::Source));
    }

    #[test]
    fn keys_are_ordered_and_stored_as_their_text() {
        let mut keys: Vec<_> =
            Key::fixed().chain([Key::define("N"), Key::define("F(a, b)"), Key::param("n")]).collect();
        let mut texts: Vec<_> = keys.iter().map(Key::to_string).collect();
        keys.sort();
        texts.sort();
        let stored = serde_json::to_string(&keys).unwrap();
        assert_eq!(stored, serde_json::to_string(&texts).unwrap());
        assert_eq!(serde_json::from_str::<Vec<Key>>(&stored).unwrap(), keys);
    }

    #[test]
    fn a_stored_key_that_does_not_exist_is_refused() {
        let error = serde_json::from_str::<Key>("\"warp_speed\"").unwrap_err();
        assert!(error.to_string().starts_with("there is no option `warp_speed`"), "{error}");
    }
}
