//! `define.X` where the file defines X itself: a `-D` would lose to a `#define`, and break a `constexpr`.

use std::collections::BTreeMap;

use regex::bytes::Regex;

use super::tree::{File, Tree};
use crate::options::{DEFINE, Settings, Value};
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

/// Rewrites the definitions in `tree`, line numbers kept. Gives the settings that are left for the command line.
pub fn apply(tree: &mut Tree, settings: &Settings, as_built: &Settings) -> (Settings, Vec<Diagnostic>) {
    let asked = settings.family(DEFINE).filter(|(head, value)| as_built.get(&format!("{DEFINE}{head}")) != Some(value));
    let wanted = asked.map(|(head, value)| (head.split('(').next().unwrap_or(head), Wanted::new(head, value)));
    let mut wanted: BTreeMap<_, _> = wanted.collect();
    if wanted.is_empty() {
        return (settings.clone(), vec![]);
    }
    // Few of a library's headers hold one of the names, and only those are worth reading closely.
    let names = || format!(r"(?-u)\b(?:{})\b", wanted.keys().copied().collect::<Vec<_>>().join("|"));
    let mention = (tree.files.len() > 1).then(|| Regex::new(&names()).ok()).flatten();
    for (index, file) in tree.files.iter_mut().enumerate() {
        if mention.as_ref().is_some_and(|names| !names.is_match(&file.text)) {
            continue;
        }
        let edit =
            |found: Definition| Some((found.value.clone(), wanted.get_mut(found.name)?.meet(&found, file, index)?));
        // A member or local of the same name as a file-level definition is another thing.
        let (inner, outer): (Vec<_>, Vec<_>) = cxx::definitions(&file.text).into_iter().partition(|found| found.scoped);
        let mut meant: Vec<_> =
            inner.into_iter().filter(|found| outer.iter().all(|other| other.name != found.name)).collect();
        meant.extend(outer);
        meant.sort_by_key(|found| found.value.start);
        let edits: Vec<_> = meant.into_iter().filter_map(edit).collect();
        if !edits.is_empty() {
            (file.text, file.changed) = (cxx::splice(&file.text, edits), true);
        }
    }
    let mut left = settings.clone();
    // A macro that came sooner than the file's own would also reach into the headers before it.
    for own in wanted.values().filter(|own| own.has_constant || (own.has_certain_macro && !own.has_guard)) {
        left.remove(&format!("{DEFINE}{}", own.head));
    }
    (left, wanted.into_values().flat_map(|own| own.notes.into_iter().take(MAX_NOTES_A_NAME)).collect())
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
            "{DEFINE}{head} = {value}: the file's own definition (`{}`) was overridden in memory; the file is untouched",
            text::clip(&was, 40)
        );
        self.notes.push(Diagnostic::note(message).with_code(OVERRIDE).at(&file.path, Some(found.line)));
        Some(new)
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    /// The text with N set to 8, and whether a `-D` is still sent.
    fn overridden(text: &str) -> (String, bool) {
        let settings = Settings::default().with("define.N", 8);
        let mut tree = Tree::gather(Path::new("/none/k.cu"), text.into(), &[], &[], &settings);
        let (left, _) = apply(&mut tree, &settings, &Settings::default());
        (String::from_utf8(tree.files.remove(0).text).unwrap(), left == settings)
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
