//! Which of a name's definitions the kernels mean by it.

use std::ops::Range;

use super::candidate::Candidate;
use crate::asm::names;
use crate::source::cxx::{self, Token};
use crate::source::tree::Tree;

/// A kernel's definition, from which names are looked up.
pub struct Kernel<'a> {
    pub name: &'a str,
    file: usize,
    span: Range<usize>,
    /// What lies between its braces.
    body: Range<usize>,
    /// Where the source includes the kernel's header, if it does so itself.
    included_at: Option<usize>,
    namespaces: Vec<String>,
    tokens: Vec<Token<'a>>,
    /// The namespaces that a `using` before its end draws on, each by its last name.
    used_namespaces: Vec<&'a str>,
}

/// The kernels of `tree` that `wanted` names. All of them count if it names none.
pub fn kernels<'a>(tree: &'a Tree, wanted: Option<&str>) -> Vec<Kernel<'a>> {
    let includes = cxx::includes(&tree.source().text);
    let mut all = vec![];
    for (index, file) in tree.own_files().enumerate() {
        let declarations = cxx::declarations(&file.text);
        let include = includes.iter().find(|include| file.path.ends_with(&include.name));
        let mut outer_usings = vec![];
        for declaration in &declarations {
            let tokens = declaration.tokens();
            if declaration.body().is_none() {
                outer_usings.extend(used_namespaces(tokens));
            }
            let Some(name) = declaration.kernel().and_then(|name| name.word()) else { continue };
            all.push(Kernel {
                name,
                file: index,
                span: declaration.span(),
                body: declaration.body().unwrap_or_default(),
                included_at: include.map(|include| include.span.start),
                namespaces: declaration.namespaces(),
                tokens: tokens.to_vec(),
                used_namespaces: [outer_usings.clone(), used_namespaces(tokens)].concat(),
            });
        }
    }
    if let Some(wanted) = wanted
        && all.iter().any(|kernel| kernel.is_named(wanted))
    {
        all.retain(|kernel| kernel.is_named(wanted));
    }
    all
}

/// The bodies of the kernels with these symbols, in order and each with the index of its file. It gives `None` if the
/// text does not show one of them.
pub fn kernel_bodies(tree: &Tree, symbols: &[&str]) -> Option<Vec<(usize, Range<usize>)>> {
    let mut found = kernels(tree, None);
    found.retain(|kernel| symbols.iter().any(|symbol| kernel.is_named(symbol)));
    let has_all = symbols.iter().all(|symbol| found.iter().any(|kernel| kernel.is_named(symbol)));
    has_all.then(|| found.into_iter().map(|kernel| (kernel.file, kernel.body)).collect())
}

fn used_namespaces<'a>(tokens: &[Token<'a>]) -> Vec<&'a str> {
    let mut used = vec![];
    for statement in tokens.split(|token| token.is_any(&[";", "{", "}"])) {
        if let [using, namespace, .., last] = statement
            && using.is("using")
            && namespace.is("namespace")
        {
            used.extend(last.word());
        }
    }
    used
}

impl Kernel<'_> {
    /// `wanted` is a name, with or without template arguments and parameters, or a symbol.
    fn is_named(&self, wanted: &str) -> bool {
        let demangled = names::demangle(wanted);
        let plain = demangled.replace("(anonymous namespace)::", "");
        let head = plain.split(['<', '(']).next().unwrap_or_default();
        let path: Vec<_> = head.split_whitespace().last().unwrap_or_default().split("::").collect();
        let own: Vec<_> = self.namespaces.iter().map(String::as_str).chain([self.name]).collect();
        own.ends_with(&path)
    }

    pub fn holds(&self, candidate: &Candidate) -> bool {
        candidate.file == self.file && self.span.contains(&candidate.start)
    }

    /// The definitions that the name has for this kernel. Several that differ leave it unclear.
    ///
    /// One that the whole file sees comes before the kernel's own, which is a detail of that kernel.
    fn meaning<'c>(&self, candidates: &[&'c Candidate]) -> Vec<&'c Candidate> {
        let lookups = [
            Self::macros,
            Self::imported_constants,
            Self::outer_constants,
            Self::own_constants,
            Self::qualified_constants,
        ];
        for lookup in lookups {
            let found = lookup(self, candidates);
            if !found.is_empty() {
                return found;
            }
        }
        vec![]
    }

    fn macros<'c>(&self, candidates: &[&'c Candidate]) -> Vec<&'c Candidate> {
        let mut macros: Vec<_> = candidates.iter().copied().filter(|one| one.is_macro() && self.sees(one)).collect();
        if macros.iter().any(|one| one.guard.is_none()) {
            macros.retain(|one| one.guard.is_none());
        }
        // The last one before the kernel has replaced all others.
        let last = macros.iter().rev().find(|one| one.file == self.file && !self.holds(one)).copied();
        if let Some(last) = last {
            // A copy that was left with the old value would clash with it.
            macros.retain(|one| self.holds(one) || one.written == last.written);
        }
        macros
    }

    /// Whether it is defined by the end of the kernel, and not undefined before it.
    fn sees(&self, candidate: &Candidate) -> bool {
        if candidate.file != self.file {
            return match self.included_at {
                Some(include) if candidate.file == 0 => {
                    candidate.start < include && candidate.undefined_at.is_none_or(|end| end > include)
                }
                _ => candidate.undefined_at.is_none(),
            };
        }
        candidate.start < self.span.end && candidate.undefined_at.is_none_or(|end| end > self.span.start)
    }

    fn outer_constants<'c>(&self, candidates: &[&'c Candidate]) -> Vec<&'c Candidate> {
        let outer = || candidates.iter().copied().filter(|one| !one.is_macro() && !one.is_inner() && self.sees(one));
        for depth in (0..=self.namespaces.len()).rev() {
            let found: Vec<_> = outer().filter(|one| one.scope.names == self.namespaces[..depth]).collect();
            if !found.is_empty() {
                return found;
            }
        }
        let is_used = |name: &String| self.used_namespaces.contains(&name.as_str());
        outer().filter(|one| one.scope.names.last().is_some_and(is_used)).collect()
    }

    fn own_constants<'c>(&self, candidates: &[&'c Candidate]) -> Vec<&'c Candidate> {
        candidates.iter().copied().filter(|one| self.holds(one)).collect()
    }

    /// Those that the kernel names with their scope, as in `Tile::N`.
    fn qualified_constants<'c>(&self, candidates: &[&'c Candidate]) -> Vec<&'c Candidate> {
        candidates.iter().copied().filter(|one| one.is_qualified_in(&self.tokens)).collect()
    }

    /// Those that the kernel takes in, as with `using tiles::N;`.
    fn imported_constants<'c>(&self, candidates: &[&'c Candidate]) -> Vec<&'c Candidate> {
        let is_import = |statement: &&[Token]| {
            statement.first().is_some_and(|first| first.is("using")) && !statement.iter().any(|token| token.is("="))
        };
        let imports: Vec<_> = self.tokens.split(|token| token.is_any(&[";", "{", "}"])).filter(is_import).collect();
        candidates.iter().copied().filter(|one| imports.iter().any(|import| one.is_qualified_in(import))).collect()
    }
}

/// The definitions to change, or `None` if that is unclear.
pub fn choose<'c>(candidates: &[&'c Candidate], kernels: &[Kernel]) -> Option<Vec<&'c Candidate>> {
    let mut chosen = vec![];
    for kernel in kernels {
        let meaning = kernel.meaning(candidates);
        if !are_one_thing(&meaning) {
            return None;
        }
        chosen.extend(meaning);
    }
    if !chosen.is_empty() {
        let is_chosen = |one: &&Candidate| chosen.iter().any(|other| std::ptr::eq(*one, *other));
        return Some(candidates.iter().copied().filter(is_chosen).collect());
    }
    // A kernel that the text does not show, such as one that a macro makes, sees what the whole file does.
    let global: Vec<_> =
        candidates.iter().copied().filter(|one| !one.is_inner() && one.scope.names.is_empty()).collect();
    if kernels.is_empty() && !global.is_empty() {
        return are_one_thing(&global).then_some(global);
    }
    // No kernel names it, so it reaches them through a function or a template's arguments, if at all.
    are_one_thing(candidates).then(|| candidates.to_vec())
}

/// Whether they are copies of one definition: the same value in the same scope.
fn are_one_thing(candidates: &[&Candidate]) -> bool {
    let is_copy = |a: &Candidate, b: &Candidate| {
        let are_defaults = a.guard.is_some() && b.guard.is_some();
        are_defaults || (a.written == b.written && a.scope == b.scope && a.is_macro() == b.is_macro())
    };
    candidates.windows(2).all(|pair| is_copy(pair[0], pair[1]))
}
