//! `define.X` where the files define X themselves: a `-D` would lose to a `#define`, and break a `constexpr`.
//!
//! An override changes what the name means to the kernel, and nothing else. Where that is unclear, it is refused.

mod candidate;
mod lookup;
mod probe;

use std::collections::BTreeMap;
use std::ops::Range;

use super::tree::Tree;
use crate::options::{Key, MacroHead, Settings, Value};
use crate::source::cxx;
use crate::support::diagnostic::{Cause, Diagnostic, Error, Result};
use crate::support::text;
use candidate::Candidate;
use lookup::Kernel;
pub use lookup::kernel_bodies;
pub use probe::Fidelity;

/// The code of the note that a definition was changed in memory.
pub const OVERRIDE: &str = "override";
/// The code of the error that an override cannot be made.
const REFUSED: &str = "override-refused";
/// The code of the warning that a kernel has a constant of its own, in place of the one that was changed.
pub const OVERRIDE_HIDDEN: &str = "override-hidden";
const MAX_LISTED: usize = 20;

/// One `define.NAME`.
struct Wanted {
    key: Key,
    name: String,
    /// Those of a macro that takes some, with their parentheses.
    parameters: String,
    /// What follows the `@` that picks a definition.
    place: Option<String>,
    value: Value,
}

/// A variant's macros, and the definitions that its files have of them.
pub struct Overrides {
    settings: Settings,
    wanted: Vec<Wanted>,
    candidates: Vec<Candidate>,
}

/// What becomes of a definition that makes way for a `-D`, such as one inside `#ifndef`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Defaults {
    LeaveToFlags,
    Rewrite,
}

/// What is left to do once the files are changed.
pub struct Applied {
    /// The settings for the command line.
    pub settings: Settings,
    pub notes: Vec<Diagnostic>,
}

impl Overrides {
    /// A macro of the user's own build, `as_built`, overrides nothing.
    pub fn find(tree: &Tree, settings: &Settings, as_built: &Settings) -> Self {
        let mut wanted = vec![];
        for (head, value) in settings.defines() {
            let key = Key::define(head);
            if as_built.get(&key) != Some(value) {
                let MacroHead { name, parameters, place } = MacroHead::read(head);
                let (name, parameters, place) = (name.into(), parameters.into(), place.map(String::from));
                wanted.push(Wanted { key, name, parameters, place, value: value.clone() });
            }
        }
        // One that picks its definition goes first, and so wins it.
        wanted.sort_by_key(|one| one.place.is_none());
        let names: Vec<_> = wanted.iter().map(|one| one.name.as_str()).collect();
        let mut candidates = candidate::find(tree, &names);
        for name in names {
            let is_picked = wanted.iter().any(|one| one.name == name && one.place.is_some());
            if !is_picked {
                spare_needless_doubts(&mut candidates, name);
            }
        }
        Self { settings: settings.clone(), wanted, candidates }
    }

    /// The macros for which the files have a definition that would not make way for a `-D`.
    pub fn keys_with_definitions(&self) -> Vec<Key> {
        let is_defined =
            |wanted: &&Wanted| self.candidates.iter().any(|one| one.name == wanted.name && one.guard.is_none());
        self.wanted.iter().filter(is_defined).map(|wanted| wanted.key.clone()).collect()
    }

    /// Rewrites the definitions in `tree` that `kernel` means, line numbers kept. Without one, all kernels count.
    pub fn apply(&self, tree: &mut Tree, kernel: Option<&str>, defaults: Defaults) -> Result<Applied> {
        let mut applied = Applied { settings: self.settings.clone(), notes: vec![] };
        let mut edits = Edits::default();
        let has_choice = self.candidates.iter().any(|one| one.guard.is_none());
        let kernels = if has_choice { lookup::kernels(tree, kernel) } else { vec![] };
        for wanted in &self.wanted {
            let is_live = |one: &&Candidate| one.name == wanted.name && one.is_live != Some(false);
            let live: Vec<_> = self.candidates.iter().filter(is_live).collect();
            let mut chosen = wanted.choose(&live, &kernels, tree)?;
            applied.notes.extend(wanted.hidden_by(&live, &chosen, &kernels, tree));
            let is_rewritten = defaults == Defaults::Rewrite && !chosen.is_empty();
            if !is_rewritten && wanted.needs_flag(&live, &chosen) {
                chosen.retain(|one| one.guard.is_none());
            } else {
                applied.settings.remove(&wanted.key);
            }
            for one in chosen {
                let replacement = wanted.replacement(one, tree);
                if one.written != replacement.trim() && edits.add(one.file, one.value.clone(), replacement) {
                    applied.notes.push(wanted.note(one, tree));
                }
            }
        }
        edits.apply(tree);
        Ok(applied)
    }
}

/// Settles the doubts about `name` that cannot change the outcome, since a probe takes a run of the compiler.
fn spare_needless_doubts(candidates: &mut [Candidate], name: &str) {
    let mut own: Vec<_> = candidates.iter_mut().filter(|one| one.name == name).collect();
    if own.iter().all(|one| one.guard.is_some()) {
        for one in own {
            (one.is_live, one.is_constant) = (Some(true), Some(true));
        }
        return;
    }
    let is_seen_by_all = |one: &Candidate| {
        let lasts = one.guard.is_none() && one.undefined_at.is_none();
        one.is_live == Some(true) && lasts && !one.is_inner() && one.scope.names.is_empty()
    };
    if own.iter().any(|one| is_seen_by_all(one)) {
        for one in own.iter_mut().filter(|one| one.is_inner()) {
            one.is_live.get_or_insert(false);
            one.is_constant.get_or_insert(false);
        }
    }
}

impl Wanted {
    /// The definitions to change. With none, the macro is a plain `-D`.
    fn choose<'c>(&self, live: &[&'c Candidate], kernels: &[Kernel], tree: &Tree) -> Result<Vec<&'c Candidate>> {
        if let Some(place) = &self.place {
            let picked: Vec<_> = live.iter().copied().filter(|one| one.is_at(place, tree)).collect();
            if picked.is_empty() {
                let why = format!("no definition of {} is compiled at `{place}`", self.name);
                return Err(self.refusal(&why, live, tree));
            }
            return Ok(picked);
        }
        let mut fitting: Vec<_> = live.iter().copied().filter(|one| one.is_constant != Some(false)).collect();
        if fitting.is_empty() && !live.is_empty() {
            let why = format!("{} is no constant, but a variable whose value is known only at run time", self.name);
            return Err(self.refusal(&why, live, tree));
        }
        let has_same_shape = |one: &&Candidate| one.takes_arguments != self.parameters.is_empty();
        if fitting.iter().any(has_same_shape) {
            fitting.retain(has_same_shape);
        } else if !self.parameters.is_empty() {
            fitting.retain(|one| one.is_macro());
        } else if !fitting.is_empty() && matches!(self.value, Value::Int(_)) {
            let why = format!("{0} takes arguments, so its parameters must be given, as in -D '{0}(x)=...'", self.name);
            return Err(self.refusal(&why, &[], tree).at(fitting[0].path(tree), Some(fitting[0].line)));
        }
        if fitting.len() > 1 && self.is_restored_in(tree) {
            let why = format!("`#pragma pop_macro` makes it unclear which {} is meant", self.name);
            return Err(self.refusal(&why, &fitting, tree));
        }
        match lookup::choose(&fitting, kernels) {
            Some(chosen) => Ok(chosen),
            None => Err(self.refusal(&format!("it is unclear which {} is meant", self.name), &fitting, tree)),
        }
    }

    fn is_restored_in(&self, tree: &Tree) -> bool {
        let mut tokens = tree.files.iter().flat_map(|file| cxx::tokens(&file.text));
        tokens.any(|token| token.restored_macro() == Some(self.name.as_bytes()))
    }

    /// Whether the compiler gets the `-D` too. One that came sooner than the file's own definition would also reach
    /// into the headers before it, so it is passed only to files that ask for it.
    fn needs_flag(&self, live: &[&Candidate], chosen: &[&Candidate]) -> bool {
        if chosen.is_empty() {
            return true;
        }
        let is_chosen = |one: &Candidate| chosen.iter().any(|other| std::ptr::eq(one, *other));
        let bears_flag = |one: &&Candidate| one.guard.is_some() || (one.is_macro() && is_chosen(one));
        self.place.is_none() && live.iter().any(|one| one.is_asked_about) && live.iter().all(bears_flag)
    }

    fn replacement(&self, candidate: &Candidate, tree: &Tree) -> String {
        candidate.replacement(&self.parameters, &self.value.to_string(), tree)
    }

    fn note(&self, changed: &Candidate, tree: &Tree) -> Diagnostic {
        let was = match changed.written.as_str() {
            "" => String::new(),
            written => format!(" (`{}`)", text::clip(written, 40)),
        };
        let message = format!(
            "{} = {}: the file's own definition{was} was overridden in memory; the file is untouched",
            self.key, self.value
        );
        Diagnostic::note(message)
            .with_code(OVERRIDE)
            .on_setting(self.key.as_str())
            .at(changed.path(tree), Some(changed.line))
    }

    /// A warning for each kernel that has a constant of this name, if only one outside it was chosen.
    fn hidden_by(
        &self,
        live: &[&Candidate],
        chosen: &[&Candidate],
        kernels: &[Kernel],
        tree: &Tree,
    ) -> Vec<Diagnostic> {
        if self.place.is_some() || chosen.iter().all(|one| one.is_inner() || one.is_macro()) {
            return vec![];
        }
        let mut warnings = vec![];
        for kernel in kernels.iter().filter(|kernel| !chosen.iter().any(|one| kernel.holds(one))) {
            for own in live.iter().filter(|one| kernel.holds(one) && one.is_constant == Some(true)) {
                let message = format!(
                    "{} = {}: {} has its own {}, which is unaffected; {} changes that one",
                    self.key,
                    self.value,
                    kernel.name,
                    self.name,
                    self.flag_for(own, live, tree)
                );
                let warning = Diagnostic::warning(message).with_code(OVERRIDE_HIDDEN).on_setting(self.key.as_str());
                warnings.push(warning.at(own.path(tree), Some(own.line)));
            }
        }
        warnings
    }

    /// The flag that changes `candidate` alone.
    fn flag_for(&self, candidate: &Candidate, all: &[&Candidate], tree: &Tree) -> String {
        let setting = format!("{}{}@{}={}", self.name, self.parameters, candidate.place(all, tree), self.value);
        if setting.contains([' ', '(', '"', '\'', '<']) {
            text::shell_line(["-D", &setting])
        } else {
            format!("-D {setting}")
        }
    }

    fn refusal(&self, why: &str, candidates: &[&Candidate], tree: &Tree) -> Error {
        let mut context = vec![];
        for one in candidates.iter().take(MAX_LISTED) {
            context.push(format!("  {} changes {}", self.flag_for(one, candidates, tree), one.describe(tree)));
        }
        if candidates.len() > MAX_LISTED {
            context.push(format!("  and there are {} more", candidates.len() - MAX_LISTED));
        }
        let way_out = if candidates.is_empty() { "" } else { "; pick a definition" };
        let error = Diagnostic::error(format!("{} = {}: {why}{way_out}", self.key, self.value)).with_code(REFUSED);
        Error::new(Cause::Input, Diagnostic { context, ..error })
    }
}

/// New text for ranges of a tree's files, by the file's index and the range.
#[derive(Default)]
struct Edits(BTreeMap<usize, BTreeMap<(usize, usize), String>>);

impl Edits {
    /// Gives `false` if the range has been replaced already. Insertions at one place add up.
    fn add(&mut self, file: usize, range: Range<usize>, new: String) -> bool {
        let text = self.0.entry(file).or_default().entry((range.start, range.end)).or_default();
        let is_free = text.is_empty() || new.starts_with('\n');
        if is_free {
            *text += &new;
        }
        is_free
    }

    fn apply(self, tree: &mut Tree) {
        for (index, edits) in self.0 {
            let file = &mut tree.files[index];
            let edits = edits.into_iter().map(|((start, end), new)| (start..end, new));
            file.set_text(cxx::splice(&file.text, edits));
        }
    }
}

/// Explains an error on a line where the `-D` has replaced the name of a type, a variable or a parameter.
pub fn on_declared_name(errors: &[Diagnostic], tree: &Tree, settings: &Settings) -> Option<Diagnostic> {
    for error in errors.iter().filter(|d| d.is_error()) {
        let Some(file) = tree.files.iter().find(|file| Some(&file.path) == error.path().as_ref()) else { continue };
        let tokens: Vec<_> = cxx::tokens(&file.text).filter(|token| Some(token.line) == error.line).collect();
        if let Some(name) = cxx::alias_names(&tokens).find(|name| settings.get(&Key::define(name)).is_some()) {
            let message = format!(
                "{name} is a type's name here, which define.{name} cannot change; let a macro give the type, as in \
                 `typedef ELEMENT {name};`, and set that"
            );
            return Some(Diagnostic::note(message).with_code(REFUSED).at(&file.path, error.line));
        }
        if !error.message.starts_with("expected") {
            continue;
        }
        for pair in tokens.windows(2) {
            if let (Some(before), Some(name)) = (pair[0].word(), pair[1].word())
                && !matches!(before, "return" | "case" | "else" | "sizeof")
                && settings.get(&Key::define(name)).is_some()
            {
                let message = format!(
                    "{name} is a parameter or a variable here, which define.{name} cannot change; for a template's \
                     argument use -k 'KERNEL<{{{name}}}>' with param.{name}"
                );
                return Some(Diagnostic::note(message).with_code(REFUSED).at(&file.path, error.line));
            }
        }
    }
    None
}
