//! The headers of a kernel as a C++ table of strings.

use super::Subject;
use crate::diagnostic::{Diagnostic, Result};
use crate::process::Cancel;

impl Subject<'_> {
    pub(super) fn headers(&self, notes: &mut Vec<Diagnostic>, cancel: &Cancel) -> Result<String> {
        let headers: Vec<(String, Vec<u8>)> = {
            let _ = cancel;
            vec![]
        }; // HEADERS
        if headers.is_empty() {
            notes.push(Diagnostic::note("this source includes no headers, so the table is empty"));
        }
        let names: String = headers.iter().map(|(name, _)| format!("    {},\n", literal(name.as_bytes()))).collect();
        let text = |(_, text): &(String, Vec<u8>)| {
            let lines: Vec<_> = text.split_inclusive(|&byte| byte == b'\n').map(literal).collect();
            format!("    {},\n", if lines.is_empty() { literal(b"") } else { lines.join("\n    ") })
        };
        let (space, count, texts) = (self.identifier(), headers.len(), headers.iter().map(text).collect::<String>());
        Ok(format!(
            "// nvrtcCreateProgram(&program, source, name, {space}_headers::count, {space}_headers::texts, {space}_headers::names)\n\
             namespace {space}_headers {{\n\
             const int count = {count};\n\
             const char* const names[] = {{\n{names}    nullptr,\n}};\n\
             const char* const texts[] = {{\n{texts}    nullptr,\n}};\n\
             }}"
        ))
    }
}

/// A string literal of printable ASCII. An octal escape, unlike a hexadecimal one, ends after three digits.
fn literal(bytes: &[u8]) -> String {
    let mut text = String::from('"');
    for (index, &byte) in bytes.iter().enumerate() {
        match byte {
            b'\n' => text += r"\n",
            b'"' | b'\\' => text.extend(['\\', byte as char]),
            // `??/` is a trigraph.
            b'?' if bytes[..index].ends_with(b"?") => text += r"\?",
            b' '..=b'~' => text.push(byte as char),
            _ => text += &format!("\\{byte:03o}"),
        }
    }
    text + "\""
}
