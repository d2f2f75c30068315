//! Results as text, JSON, CSV, Markdown and HTML.

pub mod benchmark;
pub mod check;
pub mod diff;
pub mod effects;
mod format;
pub mod kernels;
mod page;
pub mod profile;
pub mod record;
pub mod recordings;
pub mod scan;
pub mod stack;
pub mod swap;
pub mod sweep;
pub mod table;
pub mod timing;
pub mod toolchain;

pub use format::Format;
