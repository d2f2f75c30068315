//! The one reader of PTX.
//!
//! `statements` cuts the text up. `outline` answers questions about a whole file without reading its instructions, and
//! `calls` follows them from function to function. `kernel` makes the listing of one kernel.

mod calls;
mod kernel;
mod operands;
mod outline;
mod restore;
mod scopes;
mod source_map;
mod statements;
mod subset;
#[cfg(test)]
mod tests;

pub use calls::CallGraph;
pub use kernel::parse;
pub use operands::address;
pub use outline::{
    Item, Parameter, find, has_debug_info, items, kernel_symbols, rename, target, target_directive, version,
    with_target,
};
pub use restore::with_lines_of;
pub use source_map::{SourceMap, unescaped_path};
pub use subset::{Entries, has_same_functions};
