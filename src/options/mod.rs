//! The one table of options, and the settings that are checked against it.

mod flags;
mod harmless;
mod nvcc_flag;
mod parse;
mod settings;
mod spec;
mod table;
mod value;

pub use flags::{Consumer, assembler_flags, check, flags};
pub use harmless::is_harmless;
pub use nvcc_flag::NvccFlag;
pub use parse::{Setting, assignment, canonical_key, definition, setting};
pub use settings::Settings;
pub use spec::{Group, Kind, Spec, spec};
pub use table::TABLE;
pub use value::Value;

/// The keys that stand for a whole family: `define.NAME`, `param.NAME`, `raw.TOOL`.
pub const DEFINE: &str = "define.";
pub const PARAM: &str = "param.";
pub const RAW: [&str; 3] = ["raw.nvrtc", "raw.nvcc", "raw.ptxas"];

/// The keys that choose what is compiled, not how. No tool gets a flag for them.
pub const KERNEL: &str = "kernel";
pub const SOURCE: &str = "source";

/// The keys that are not in the table, each with its help.
pub const FAMILIES: [(&str, &str); 5] = [
    (KERNEL, "Another kernel of the file, named as after -k."),
    (SOURCE, "Another source file, with the base's flags and includes. In a project file it is relative to that file."),
    ("define.NAME", "A macro. It also overrides the source's own #define or constexpr of that name."),
    ("param.NAME", "A name for the launch's expressions, and for {NAME} in the kernel's template arguments."),
    ("raw.nvrtc, raw.nvcc, raw.ptxas", "Flags that have no typed option. Each item is one argument."),
];

/// The line of help for any key.
pub fn help(key: &str) -> &'static str {
    let of_family = FAMILIES.iter().find(|(name, _)| name.split('.').next() == key.split('.').next());
    spec(key).map(|spec| spec.help).or(of_family.map(|(_, help)| *help)).unwrap_or_default()
}
