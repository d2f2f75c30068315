//! The standard headers that NVRTC lacks, served from a folder that exists only inside this program.

use std::collections::HashSet;
use std::path::Path;
use std::sync::LazyLock;

use include_dir::{Dir, include_dir};

use crate::source::cxx;
use crate::support::diagnostic::Diagnostic;

static HEADERS: Dir = include_dir!("$CARGO_MANIFEST_DIR/assets/headers/std");

/// It comes after the user's folders on NVRTC's include path, and before the toolchain's.
pub const FOLDER: &str = "/warpdial/stand-ins";
/// What nvcc gives without an `#include`.
pub const PRELUDE: &str = "nvcc_prelude.h";

/// Makes NVRTC warn of each call that nvcc would compute in another precision.
pub const MIXED_MATH: &str = "mixed_math.h";
const MIXED_MATH_FUNCTIONS: [&str; 10] =
    ["pow", "fmin", "fmax", "fmod", "atan2", "hypot", "fdim", "remainder", "nextafter", "fma"];

pub fn has(name: &str) -> bool {
    HEADERS.contains(name)
}

fn prelude() -> &'static [u8] {
    HEADERS.get_file(PRELUDE).map_or(&[], |file| file.contents())
}

/// Whether the prelude defines this macro. nvcc has some of them without an `#include`, and NVRTC none.
pub fn defines(name: &str) -> bool {
    static MACROS: LazyLock<HashSet<&str>> =
        LazyLock::new(|| cxx::definitions(prelude()).into_iter().map(|definition| definition.name).collect());
    MACROS.contains(name)
}

/// Whether `text` may call one of the functions that [`MIXED_MATH`] watches.
pub fn may_mix_math(text: &[u8]) -> bool {
    MIXED_MATH_FUNCTIONS.iter().any(|name| cxx::mentions(text, name))
}

pub fn is_mixed_math(warning: &Diagnostic) -> bool {
    warning.message.contains("warpdial: mixed math")
}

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
    // The math functions for float are made by pasting.
    let is_it = |token: &cxx::Token| {
        token.is(name) || (quoted.len() == 2 && name.strip_suffix('f').is_some_and(|stem| token.is(stem)))
    };
    let is_width = name.starts_with(['i', 'u']) && name.contains("int") && name.ends_with("_t");
    is_width || defines(name) || cxx::tokens(prelude()).any(|token| is_it(&token))
}

/// A macro that both a stand-in and libcu++ or the user define is no fault of the user's.
pub fn is_clash(warning: &Diagnostic) -> bool {
    warning.message.contains(FOLDER) || warning.file.as_ref().is_some_and(|file| file.starts_with(FOLDER))
}
