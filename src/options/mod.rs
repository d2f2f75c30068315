//! The one table of options, and the settings that are checked against it.

mod assignment;
mod choices;
mod flags;
mod harmless;
mod key;
mod macro_head;
mod nvcc_flag;
mod settings;
mod spec;
mod spelling;
mod table;
pub mod unroll;
mod value;

pub use assignment::Assignment;
pub use choices::{AssemblerChoice, FrontEndChoice};
pub use flags::{Consumer, Refusal, assembler_flags, check, clashing_assembler_option, flags, refusal};
pub use harmless::{is_harmless, sets_host_macro};
pub use key::{Key, KeyKind, OTHER_KEYS, RawTool};
pub use macro_head::MacroHead;
pub use nvcc_flag::NvccFlag;
pub use settings::Settings;
pub use spec::{Group, Kind, OptionSpec};
pub use table::TABLE;
pub use value::Value;
