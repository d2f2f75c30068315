//! Asking the compiler what the text cannot tell: which definitions it comes to, and which values are constants.
//!
//! The probe is the source with marks in it, and ends in a failed assertion that lists the marks that were passed. So
//! it stops before any code is made. It has the same text for most variants, and a sweep finds it in the cache.

use std::collections::BTreeSet;

use super::candidate::Candidate;
use super::{Edits, Overrides};
use crate::options::{Key, Settings, Value};
use crate::source::cxx::{self, Form};
use crate::source::tree::Tree;
use crate::support::diagnostic::Diagnostic;
use crate::support::files;

const LIVE: &str = "warpdial_live";
const CONSTANT: &str = "warpdial_constant";
/// The starts of the macros by which a source can see a switch such as `debug` or `relocatable`.
const SWITCH_MACROS: [&str; 5] = ["__CUDACC_", "__USE_FAST_MATH", "__CUDA_FTZ", "__CUDA_PREC_", "__SIZEOF_INT128"];

/// How close a probe keeps to its variant.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fidelity {
    /// It leaves out the values that decide nothing about the definitions, so that variants share it.
    Shared,
    Exact,
    /// It leaves out each `-D` that no file asks about. One such as `-DT=4` breaks the compiler's own headers.
    WithoutFlags,
}

impl Overrides {
    pub fn needs_probe(&self) -> bool {
        self.candidates.iter().any(|one| one.is_live.is_none() || one.is_constant.is_none())
    }

    /// The files and the settings to compile.
    pub fn probe(&self, tree: &Tree, fidelity: Fidelity) -> (Tree, Settings) {
        let deciding = Deciding::of(tree, self);
        let sees_switches =
            SWITCH_MACROS.iter().any(|start| deciding.tested.iter().any(|name| name.starts_with(start)));
        let mut settings = self.settings.clone();
        if fidelity == Fidelity::Shared && !sees_switches {
            let is_switch =
                |key: &Key, value: &Value| key.spec().is_some() && matches!(value, Value::Bool(_) | Value::Int(_));
            settings = settings.filtered(|key, value| !is_switch(key, value));
        }
        let mut edits = Edits::default();
        for wanted in &self.wanted {
            let own: Vec<_> = self.candidates.iter().filter(|one| one.name == wanted.name).collect();
            let is_number = matches!(wanted.value, Value::Int(_));
            let value_matters = fidelity != Fidelity::Shared || !is_number || deciding.by_value.contains(&wanted.name);
            let is_unasked = !own.is_empty() && own.iter().all(|one| !one.is_asked_about);
            let is_left_out = fidelity == Fidelity::WithoutFlags && is_unasked;
            if wanted.place.is_some() || !may_need_flag(&own) || is_left_out {
                settings.remove(&wanted.key);
            } else if !value_matters {
                settings.set(&wanted.key, 1);
            }
            let is_meant = |one: &Candidate| wanted.place.as_ref().is_none_or(|place| one.is_at(place, tree));
            for one in own.into_iter().filter(|one| value_matters && one.is_macro() && is_meant(one)) {
                edits.add(one.file, one.value.clone(), wanted.replacement(one, tree));
            }
        }
        let mut verdict = format!("\nstatic_assert(false, \"{LIVE}\"\n");
        for (index, one) in self.candidates.iter().enumerate() {
            if one.is_live.is_none() {
                verdict += &format!("#ifdef {LIVE}_{index}\n\" {index} \"\n#endif\n");
                let mark = format!("#define {LIVE}_{index}");
                edits.insert_lines(tree, one.file, one.guard.unwrap_or(one.start), &mark);
            }
            if one.is_constant.is_none()
                && let Some(end) = end_of_statement(tree, one)
            {
                let value = String::from_utf8_lossy(&tree.files[one.file].text[one.value.clone()]);
                let test = format!("#line 1 \"{CONSTANT}_{index}\"\nconstexpr auto {CONSTANT}_{index} = ({value}\n);");
                edits.insert_lines(tree, one.file, end, &test);
            }
        }
        let end = tree.source().text.len();
        edits.add(0, end..end, format!("\n{verdict});\n"));
        let mut probe = tree.clone();
        edits.apply(&mut probe);
        (probe, settings)
    }

    /// Reads what the compiler said of a probe. Gives `false` if it gave up before the end.
    pub fn take_answer(&mut self, diagnostics: &[Diagnostic]) -> bool {
        let Some(verdict) = diagnostics.iter().find(|d| d.is_error() && d.message.contains(LIVE)) else { return false };
        for (index, one) in self.candidates.iter_mut().enumerate() {
            one.is_live.get_or_insert(verdict.message.contains(&format!(" {index} ")));
            let is_in_test =
                |d: &Diagnostic| d.path().is_some_and(|file| file.ends_with(format!("{CONSTANT}_{index}")));
            one.is_constant.get_or_insert(!diagnostics.iter().any(|d| d.is_error() && is_in_test(d)));
        }
        true
    }
}

/// Whether the `-D` may be passed in the end, and so take part in conditions.
fn may_need_flag(candidates: &[&Candidate]) -> bool {
    if candidates.iter().any(|one| one.is_asked_about) {
        return true;
    }
    candidates.iter().all(|one| one.is_macro() && one.is_live.is_none())
}

fn end_of_statement(tree: &Tree, candidate: &Candidate) -> Option<usize> {
    let mut depth = 0;
    for token in cxx::tokens(&tree.files[candidate.file].text[candidate.start..]) {
        depth += token.nesting();
        if depth == 0 && token.is(";") {
            return Some(candidate.start + token.end());
        }
    }
    None
}

impl Edits {
    /// Puts `lines` on lines of their own at `offset`, and keeps the numbers of those that follow.
    fn insert_lines(&mut self, tree: &Tree, file: usize, offset: usize, lines: &str) {
        let (path, text) = (tree.files[file].path.to_string_lossy(), &tree.files[file].text);
        let line = files::line_of(text, offset);
        let name = path.replace('\\', r"\\").replace('"', "\\\"").replace(['\n', '\r'], " ");
        self.add(file, offset..offset, format!("\n{lines}\n#line {line} \"{name}\"\n"));
    }
}

/// The macros that may decide which definitions the preprocessor comes to.
struct Deciding {
    tested: BTreeSet<String>,
    /// Those whose value counts, and not just whether they are defined.
    by_value: BTreeSet<String>,
}

impl Deciding {
    fn of(tree: &Tree, overrides: &Overrides) -> Self {
        let names: Vec<_> = overrides.candidates.iter().map(|one| one.name.as_str()).collect();
        let (mut tested, mut by_value) = (BTreeSet::new(), BTreeSet::new());
        let mut macros = vec![];
        for (index, file) in tree.files.iter().enumerate() {
            if index >= tree.own_files().count() && overrides.candidates.iter().all(|one| one.file != index) {
                continue;
            }
            for name in cxx::deciding_names(&file.text, &names) {
                tested.insert(name.name.to_owned());
                if name.by_value {
                    by_value.insert(name.name.to_owned());
                }
            }
            for definition in cxx::definitions(&file.text).into_iter().filter(|one| one.form == Form::Macro) {
                macros.push((definition.name.to_owned(), file.text[definition.value].to_vec()));
            }
        }
        macros.extend(overrides.wanted.iter().map(|wanted| (wanted.name.clone(), wanted.value.to_string().into())));
        // A macro's value depends on those that it is written in.
        let mut pending: Vec<_> = by_value.iter().cloned().collect();
        while let Some(name) = pending.pop() {
            for (_, body) in macros.iter().filter(|(defined, _)| *defined == name) {
                for word in cxx::tokens(body).filter_map(|token| token.word()) {
                    tested.insert(word.to_owned());
                    if by_value.insert(word.to_owned()) {
                        pending.push(word.to_owned());
                    }
                }
            }
        }
        Self { tested, by_value }
    }
}
