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
