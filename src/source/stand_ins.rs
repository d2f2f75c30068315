//! The standard headers that NVRTC lacks, served from a folder that exists only inside this program.

use std::path::Path;

use include_dir::{Dir, include_dir};

use crate::source::cxx;
use crate::support::diagnostic::Diagnostic;

static HEADERS: Dir = include_dir!("$CARGO_MANIFEST_DIR/assets/headers/std");

/// Last on NVRTC's include path.
pub const FOLDER: &str = "/warpdial/stand-ins";
/// What nvcc gives without an `#include`.
pub const PRELUDE: &str = "nvcc_prelude.h";

pub fn text(path: &Path) -> Option<&'static [u8]> {
    Some(HEADERS.get_file(path.strip_prefix(FOLDER).ok()?)?.contents())
}

/// Whether the error is about a name that the prelude declares.
pub fn prelude_answers(error: &Diagnostic) -> bool {
    let quoted: Vec<_> = error.message.split('"').skip(1).step_by(2).collect();
    let name = match quoted[..] {
        [name] if error.message.ends_with("is undefined") => name,
        ["std", name] if error.message.contains("has no member") => name,
        _ => return false,
    };
    let prelude = HEADERS.get_file(PRELUDE).map_or(&[][..], |file| file.contents());
    // The math functions for float are made by pasting.
    let is_it = |token: &cxx::Token| {
        token.is(name) || (quoted.len() == 2 && name.strip_suffix('f').is_some_and(|stem| token.is(stem)))
    };
    let is_width = name.starts_with(['i', 'u']) && name.contains("int") && name.ends_with("_t");
    is_width
        || cxx::definitions(prelude).iter().any(|d| d.name == name)
        || cxx::tokens(prelude).any(|token| is_it(&token))
}

/// A macro that both a stand-in and libcu++ or the user define is no fault of the user's.
pub fn is_clash(warning: &Diagnostic) -> bool {
    warning.message.contains(FOLDER) || warning.file.as_ref().is_some_and(|file| file.starts_with(FOLDER))
}
