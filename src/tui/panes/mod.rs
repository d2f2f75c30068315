//! The parts of the screen. A pane with a state of its own is a folder that holds that `state`, the `update` that
//! changes it and the `view` that draws it. The header, the footer and the tab bar only draw.

pub mod code;
pub mod footer;
pub mod header;
pub mod log;
pub mod options;
pub mod overlay;
pub mod profile;
pub mod sweep;
pub mod tabs;
pub mod timing;
pub mod unassembled;
pub mod variants;
