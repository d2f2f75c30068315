//! Parsers for what NVIDIA's tools produce: cubins, logs, PTX and SASS.

pub mod cubin;
pub mod kernel;
pub mod listing;
pub mod log;
pub mod names;
pub mod opcodes;
mod places;
pub mod ptx;
pub mod sass;
pub mod work;

pub use kernel::Kernel;
use listing::{Language, Listing};

/// The listing of each kernel in `symbols`, from a PTX file or from nvdisasm's text.
pub fn listings(language: Language, text: &str, symbols: &[&str]) -> Vec<Option<Listing>> {
    match language {
        Language::Sass => sass::parse(text, symbols),
        Language::Ptx => ptx::parse(text, symbols),
    }
}
