//! The terminal UI.

pub mod code;
pub mod highlight;
pub mod sweep;
pub mod theme;
