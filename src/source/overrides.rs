//! `define.X` where the file defines X itself: a `-D` would lose to a `#define`, and break a `constexpr`.

use std::collections::BTreeMap;

use super::tree::{File, Tree};
use crate::options::{Key, Settings, Value};
use crate::source::cxx::{self, Definition, Form};
use crate::support::diagnostic::Diagnostic;
use crate::support::text;

/// The code of the note that a definition was changed in memory.
pub const OVERRIDE: &str = "override";
const MAX_NOTES_A_NAME: usize = 3;

/// One `define.NAME`, and what the files say of that name.
struct Wanted<'a> {
    /// The name, with the parameters of a macro that takes some.
    head: &'a str,
    value: &'a Value,
    /// The index of the first file that defines it.
    nearest: Option<usize>,
    has_constant: bool,
    has_certain_macro: bool,
    has_guard: bool,
    notes: Vec<Diagnostic>,
}

/// Rewrites the definitions in `tree`, line numbers kept. Gives the settings that are left for the command line, and
/// a note on each definition that changed. A macro of the user's own build, `as_built`, overrides nothing.
pub fn apply(tree: &mut Tree, settings: &Settings, as_built: &Settings) -> (Settings, Vec<Diagnostic>) {
    let mut wanted = BTreeMap::new();
    for (head, value) in settings.defines() {
        if as_built.get(&Key::define(head)) != Some(value) {
            wanted.insert(head.split('(').next().unwrap_or(head), Wanted::new(head, value));
        }
    }
    for (index, file) in tree.files.iter_mut().enumerate() {
        // Few of a library's headers hold one of the names, and only those are worth reading closely.
        if !wanted.keys().any(|name| cxx::mentions(&file.text, name)) {
            continue;
        }
        let mut edits = vec![];
        for found in overridable(&file.text) {
            if let Some(wanted) = wanted.get_mut(found.name)
                && let Some(new_value) = wanted.meet(&found, file, index)
            {
                edits.push((found.value, new_value));
            }
        }
        if !edits.is_empty() {
            file.set_text(cxx::splice(&file.text, edits));
        }
    }
    let (mut left, mut notes) = (settings.clone(), vec![]);
    for own in wanted.into_values() {
        // A macro that came sooner than the file's own would also reach into the headers before it.
        if own.has_constant || (own.has_certain_macro && !own.has_guard) {
            left.remove(&Key::define(own.head));
        }
        notes.extend(own.notes.into_iter().take(MAX_NOTES_A_NAME));
    }
    (left, notes)
}

/// The definitions of `text`, in order. A member or local with the name of a file-level definition is another thing.
fn overridable(text: &[u8]) -> Vec<Definition<'_>> {
    let mut definitions = cxx::definitions(text);
    let file_level: Vec<&str> = definitions.iter().filter(|found| !found.scoped).map(|found| found.name).collect();
    definitions.retain(|found| !found.scoped || !file_level.contains(&found.name));
    definitions.sort_by_key(|found| found.value.start);
    definitions
}

impl<'a> Wanted<'a> {
    fn new(head: &'a str, value: &'a Value) -> Self {
        Self {
            head,
            value,
            nearest: None,
            has_constant: false,
            has_certain_macro: false,
            has_guard: false,
            notes: vec![],
        }
    }

    /// Takes note of a definition of this name, and gives its new value if it needs one.
    fn meet(&mut self, found: &Definition, file: &File, index: usize) -> Option<String> {
        let Self { head, value, .. } = *self;
        let parameters = &head[found.name.len()..];
        self.has_guard |= found.guarded;
        // A constant has a scope, so one in a further header is another thing of the same name.
        let is_another = found.form != Form::Macro
            && (self.nearest.is_some_and(|nearest| nearest != index) || !parameters.is_empty());
        if found.guarded || is_another {
            return None;
        }
        self.nearest.get_or_insert(index);
        self.has_constant |= found.form != Form::Macro;
        self.has_certain_macro |= found.form == Form::Macro && !found.conditional;

        let old = &file.text[found.value.clone()];
        let new = match found.form {
            Form::Macro => format!("{parameters} {value}{}", " \\\n".repeat(cxx::line_breaks(old))),
            _ => format!("{value}{}", "\n".repeat(cxx::line_breaks(old))),
        };
        let was = String::from_utf8_lossy(old).split_whitespace().collect::<Vec<_>>().join(" ");
        if was == new.trim() {
            return None;
        }
        let message = format!(
            "define.{head} = {value}: the file's own definition (`{}`) was overridden in memory; the file is untouched",
            text::clip(&was, 40)
        );
        self.notes.push(Diagnostic::note(message).with_code(OVERRIDE).at(&file.path, Some(found.line)));
        Some(new)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The text with N set to 8, and whether a `-D` is still sent.
    fn overridden(text: &str) -> (String, bool) {
        let settings = Settings::default().with(&Key::define("N"), 8);
        let file =
            File { path: "/k.cu".into(), text: text.as_bytes().into(), hash: Default::default(), in_memory: false };
        let mut tree = Tree { files: vec![file], ..Tree::default() };
        let (left, _) = apply(&mut tree, &settings, &Settings::default());
        (String::from_utf8(tree.source().text.to_vec()).unwrap(), left == settings)
    }

    #[test]
    fn a_definition_is_rewritten_unless_it_makes_way() {
        for (text, expected, flag) in [
            ("#define N 1 + \\\r\n 2 // three\r\nN", "#define N 8 \\\n // three\r\nN", false),
            ("static const int M = 1, N =\n 1\n + 2;", "static const int M = 1, N =\n 8\n;", false),
            ("#ifdef BIG\n#define N 64\n#endif", "#ifdef BIG\n#define N 8\n#endif", true),
            ("#ifndef N\n#define N 4\n#endif", "#ifndef N\n#define N 4\n#endif", true),
            ("#ifndef N\nconstexpr int N = 4;\n#endif", "#ifndef N\nconstexpr int N = 4;\n#endif", true),
            (
                "namespace a { const int N = 4; struct S { const int N = 2; }; }",
                "namespace a { const int N = 8; struct S { const int N = 2; }; }",
                false,
            ),
            ("void k() { constexpr int N = 4; }", "void k() { constexpr int N = 8; }", false),
            ("// #define N 4\nconstexpr int M = N;", "// #define N 4\nconstexpr int M = N;", true),
        ] {
            assert_eq!(overridden(text), (expected.into(), flag));
        }
    }
}
