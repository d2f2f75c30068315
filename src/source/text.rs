//! A source or header as a compiler must get it, and its lines from one save to the next.

use std::path::Path;
use std::sync::Arc;

use crate::support::diagnostic::Result;
use crate::support::files;

/// Decodes by a byte-order mark, which NVRTC rejects. Without one the bytes stay: a string literal may hold any.
pub fn for_compiler(path: &Path, bytes: Arc<[u8]>) -> Result<Arc<[u8]>> {
    let mut text = bytes;
    if encoding_rs::Encoding::for_bom(&text).is_some() {
        text = files::decode(&text).into_bytes().into();
    }
    // With only CR for line ends, a compiler would take the whole file for its first comment.
    if !text.contains(&b'\n') && text.contains(&b'\r') {
        text = text.iter().map(|&byte| if byte == b'\r' { b'\n' } else { byte }).collect();
    }
    files::refuse_nul(path, &text)?;
    Ok(text)
}

/// `text` with the rest of Unicode as PTX writes it in a string: in octal, byte by byte. ptxas takes ASCII only, even
/// in a comment.
pub fn ascii(text: &str) -> String {
    if text.is_ascii() {
        return text.into();
    }
    text.bytes()
        .map(|byte| if byte.is_ascii() { char::from(byte).to_string() } else { format!("\\{byte:o}") })
        .collect()
}

/// For each line of `earlier`, the number of the line of `now` that stands in its place, counted from 1.
pub fn moved_lines(earlier: &str, now: &str) -> Vec<u32> {
    let (earlier, now): (Vec<_>, Vec<_>) = (earlier.lines().collect(), now.lines().collect());
    let mut moved = vec![];
    for step in similar::capture_diff_slices(similar::Algorithm::Patience, &earlier, &now) {
        let new = step.new_range();
        for offset in 0..step.old_range().len() {
            // Lines that were removed fall on the last line that replaced them.
            let index = new.start + offset.min(new.len().saturating_sub(1));
            moved.push(index as u32 + 1);
        }
    }
    moved
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_follow_an_insertion_and_a_removal() {
        assert_eq!(moved_lines("a\nb\nc\nd\n", "new\na\nb\nd\n"), [2, 3, 4, 4]);
    }
}
