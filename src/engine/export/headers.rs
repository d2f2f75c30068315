//! The headers of a kernel as a C++ table of strings.

use std::path::Path;

use super::Exporter;
use crate::source::stand_ins;
use crate::support::diagnostic::{Diagnostic, Result};
use crate::support::process::Cancel;
use crate::support::text;

impl Exporter<'_> {
    /// A note on the headers that warpdial gave NVRTC, which has none of the standard ones.
    pub(super) fn stand_ins(&self, cancel: &Cancel) -> Option<Diagnostic> {
        let headers = self.workspace.machine.compiler.headers(self.spec, cancel).ok()?;
        let is_own =
            |(name, text): &&(String, Vec<u8>)| stand_ins::text(&Path::new(stand_ins::FOLDER).join(name)) == Some(text);
        let names: Vec<_> = headers.iter().filter(is_own).map(|(name, _)| name.as_str()).collect();
        let message =
            format!("NVRTC lacks {}; `--as headers` writes warpdial's stand-ins", text::clip(&names.join(", "), 80));
        (!names.is_empty()).then(|| super::notes::missing(message))
    }

    pub(super) fn headers(&self, notes: &mut Vec<Diagnostic>, cancel: &Cancel) -> Result<String> {
        let headers = self.workspace.machine.compiler.headers(self.spec, cancel)?;
        if headers.is_empty() {
            notes.push(Diagnostic::note("this source includes no headers, so the table is empty"));
        }
        if headers.iter().any(|(name, _)| name == stand_ins::PRELUDE) {
            notes.push(Diagnostic::note(format!("compile with --pre-include={}", stand_ins::PRELUDE)));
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
