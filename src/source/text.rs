//! A source or header as a compiler must get it.

use std::path::Path;

use crate::support::diagnostic::{Error, Result};
use crate::support::files;

/// The main source. NVRTC would take an empty one, or stop at a NUL byte, and succeed with kernels missing.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let text = prepare(path, files::read(path)?)?;
    match text.trim_ascii().is_empty() {
        true => Err(Error::input("this file is empty; it needs a kernel").at(path, None)),
        false => Ok(text),
    }
}

/// Decodes by a byte-order mark, which NVRTC rejects. Without one the bytes stay: a string literal may hold any.
pub fn prepare(path: &Path, bytes: Vec<u8>) -> Result<Vec<u8>> {
    let mut text =
        if encoding_rs::Encoding::for_bom(&bytes).is_some() { files::decode(&bytes).into_bytes() } else { bytes };
    // With only CR for line ends, a compiler would take the whole file for its first comment.
    if !text.contains(&b'\n') {
        text.iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
    }
    files::refuse_nul(path, &text)?;
    Ok(text)
}

/// A PTX file. ptxas takes ASCII only, even in a comment.
pub fn read_ptx(path: &Path) -> Result<String> {
    Ok(ascii(&files::decode(&read(path)?)))
}

/// `text` with the rest of Unicode as PTX writes it in a string: in octal, byte by byte.
pub fn ascii(text: &str) -> String {
    if text.is_ascii() {
        return text.into();
    }
    text.bytes()
        .map(|byte| if byte.is_ascii() { char::from(byte).to_string() } else { format!("\\{byte:o}") })
        .collect()
}
