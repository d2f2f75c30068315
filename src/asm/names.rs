//! Kernel names: demangling, shortening, and finding the kernel that a user means.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use unicode_width::UnicodeWidthStr;

use super::Kernel;
use crate::support::diagnostic::{Cause, Diagnostic, Error, Result};
use crate::support::text;

/// The code of the error that a file has no kernel at all.
pub const NO_KERNEL: &str = "no-kernel";

pub fn demangle(symbol: &str) -> String {
    let symbol = without_file_prefix(symbol).unwrap_or(symbol);
    // CUTLASS nests templates deeper than the default limits allow.
    let parse = cpp_demangle::ParseOptions::default().recursion_limit(512);
    let print = cpp_demangle::DemangleOptions::default().recursion_limit(512);
    // A bare `f` or `i` is a valid mangled type, but here it is an extern "C" name.
    if symbol.starts_with("_Z")
        && let Ok(parsed) = cpp_demangle::Symbol::new_with_options(symbol, &parse)
        && let Ok(name) = parsed.demangle_with_options(&print)
    {
        return name;
    }
    symbol.to_owned()
}

/// In relocatable code, what is private to a file is called `__nv_static_N_FILE_NAME`, where `FILE` has `N` characters.
fn without_file_prefix(symbol: &str) -> Option<&str> {
    let (length, rest) = symbol.strip_prefix("__nv_static_")?.split_once('_')?;
    rest.get(length.parse::<usize>().ok()?..)?.strip_prefix('_')
}

/// A demangled name without the namespaces that tell only how it was built: the one that nvcc makes of the file's name
/// and hash, and those in which CUB, Thrust and libcu++ record their version and the targets.
pub fn stable(name: &str) -> String {
    // The last two are for a symbol that could not be demangled.
    const PATTERNS: [&str; 3] = [
        r"(?-u:\b)(?:_INTERNAL_[[:word:]]+|(?:CUB|THRUST|_V)_[0-9]{5,}[[:word:]]*|__[0-9]+)::",
        r"[0-9]+(?:CUB|THRUST|_V)_[0-9]{5,}[0-9_SMN]*",
        r"[0-9]+(?:_INTERNAL_|_GLOBAL__N__)[0-9a-f]{8}",
    ];
    static OF_THE_BUILD: LazyLock<Regex> = LazyLock::new(|| Regex::new(&PATTERNS.join("|")).expect("it is valid"));
    if name.contains("::") || name.starts_with("_Z") { OF_THE_BUILD.replace_all(name, "").into() } else { name.into() }
}

/// The name that a variable has in every build.
pub fn of_variable(symbol: &str) -> String {
    stable(&demangle(symbol))
}

/// `ops::fill<float, 4>` of `void ops::fill<float, 4>(float*)`.
pub fn without_signature(name: &str) -> &str {
    let name = name.strip_prefix("void ").unwrap_or(name);
    let mut depth = 0;
    for (index, c) in name.char_indices().rev() {
        depth += i32::from(c == ')') - i32::from(c == '(');
        if depth == 0 {
            return if c == '(' { &name[..index] } else { name };
        }
    }
    name
}

/// `ops::fill` of `ops::fill<float, 4>`.
pub fn template_name(name: &str) -> &str {
    name.split('<').next().unwrap_or(name).trim()
}

/// `name` without any namespaces, those of its template arguments included.
pub fn unqualified(name: &str) -> String {
    let mut out = String::new();
    for (index, part) in name.replace("(anonymous namespace)::", "").split("::").enumerate() {
        if index > 0 {
            let kept = out.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_').len();
            if kept == out.len() && kept > 0 {
                out.push_str("::");
            }
            out.truncate(if out.ends_with("::") { out.len() } else { kept });
        }
        out.push_str(part);
    }
    out
}

/// `name` in at most `width` columns. The instances of a template differ in their arguments, so those are cut last:
/// after the namespaces, the spaces and a long name of the template itself.
pub fn abbreviated(name: &str, width: usize) -> String {
    if name.width() <= width {
        return name.into();
    }
    let mut name = unqualified(name);
    if name.width() > width
        && let Some(start) = name.find('<')
    {
        let arguments = name[start..].replace(", ", ",");
        let room = width.saturating_sub(arguments.width()).max(width / 3);
        name = format!("{}{arguments}", text::clip(&name[..start], room));
    }
    text::clip_middle(&name, width).into()
}

/// The kernels that `wanted` names: by symbol, else by whole name, else by name without template arguments.
pub fn matching<'a>(kernels: &'a [Kernel], wanted: &str) -> Vec<&'a Kernel> {
    matching_indices(kernels, wanted).into_iter().map(|index| &kernels[index]).collect()
}

pub fn matching_indices(kernels: &[Kernel], wanted: &str) -> Vec<usize> {
    let squeeze = |name: &str| name.split_whitespace().collect::<String>();
    let wanted = squeeze(wanted);
    let spellings: [&dyn Fn(&Kernel) -> String; 6] = [
        &|k| k.symbol.clone(),
        &|k| k.name.clone(),
        &|k| k.short_name().into(),
        &|k| unqualified(k.short_name()),
        &|k| template_name(k.short_name()).into(),
        &|k| unqualified(template_name(k.short_name())),
    ];
    for spell in spellings {
        let found: Vec<_> = (0..kernels.len()).filter(|&index| squeeze(&spell(&kernels[index])) == wanted).collect();
        if !found.is_empty() {
            return found;
        }
    }
    // A symbol that holds the hash of its file has changed with an edit, or with the file's folder.
    if wanted.starts_with("_Z") && stable(&wanted) != wanted {
        let name = stable(&demangle(&wanted));
        return (0..kernels.len()).filter(|&index| stable(&kernels[index].name) == name).collect();
    }
    Vec::new()
}

/// Whether `wanted` is any of the names of `kernel`.
pub fn is_called(kernel: &Kernel, wanted: &str) -> bool {
    !matching(std::slice::from_ref(kernel), wanted).is_empty()
}

/// The name that asks for `kernel` alone among `all`. Where C++ has no such name, that is its symbol.
pub fn unique_name<'a>(all: &[Kernel], kernel: &'a Kernel) -> &'a str {
    let name = kernel.short_name();
    if matching(all, name).len() == 1 && !name.contains(['(', '{']) { name } else { &kernel.symbol }
}

/// Gives each of these kernels the shortest name that tells a reader which of them it is.
pub struct DistinctNames<'a> {
    by_bare_name: HashMap<String, Vec<&'a Kernel>>,
}

impl<'a> DistinctNames<'a> {
    pub fn among(kernels: impl IntoIterator<Item = &'a Kernel>) -> Self {
        let mut by_bare_name = HashMap::<_, Vec<_>>::new();
        for kernel in kernels {
            by_bare_name.entry(unqualified(kernel.short_name())).or_default().push(kernel);
        }
        Self { by_bare_name }
    }

    pub fn of(&self, kernel: &Kernel) -> String {
        let bare = unqualified(kernel.short_name());
        let mut alike = self.by_bare_name.get(&bare).cloned().unwrap_or_default();
        alike.retain(|other| other.name != kernel.name);
        if alike.is_empty() {
            bare
        } else if alike.iter().any(|other| other.short_name() == kernel.short_name()) {
            kernel.name.trim_start_matches("void ").into()
        } else {
            kernel.short_name().into()
        }
    }
}

/// The kernels that `wanted` names, which without a name is all of them.
pub fn asked_for<'a>(kernels: &'a [Kernel], wanted: Option<&str>) -> Vec<&'a Kernel> {
    match wanted {
        Some(wanted) => matching(kernels, wanted),
        None => kernels.iter().collect(),
    }
}

/// The one kernel that `wanted` names, or the only one there is.
pub fn select<'a>(kernels: &'a [Kernel], wanted: Option<&str>) -> Result<&'a Kernel> {
    let found = asked_for(kernels, wanted);
    match (&found[..], wanted) {
        ([only], _) => Ok(only),
        ([], Some(wanted)) => Err(unknown(kernels, wanted)),
        ([], None) => {
            Err(Error::new(Cause::Input, Diagnostic::error("there is no kernel in this file").with_code(NO_KERNEL)))
        }
        (several, _) => {
            Err(Error::input(format!("{} kernels could be meant; pick one with -k: {}", several.len(), list(several))))
        }
    }
}

pub fn unknown(kernels: &[Kernel], wanted: &str) -> Error {
    let hint = text::did_you_mean(wanted, kernels.iter().map(Kernel::short_name));
    let all: Vec<_> = kernels.iter().collect();
    let way_out = if hint.is_empty() { format!("; this file has {}", list(&all)) } else { hint };
    Error::input(format!("no kernel is named `{wanted}`{way_out}"))
}

fn list(kernels: &[&Kernel]) -> String {
    const SHOWN: usize = 6;
    let overloaded = |k: &Kernel| kernels.iter().filter(|other| other.short_name() == k.short_name()).count() > 1;
    let spell = |k: &&Kernel| format!("`{}`", abbreviated(if overloaded(k) { &k.name } else { k.short_name() }, 100));
    let names = kernels.iter().take(SHOWN).map(spell).collect::<Vec<_>>().join(", ");
    match kernels.len() {
        0 => "none".into(),
        1..=SHOWN => names,
        n => format!("{names} and {} more, which `warpdial build` lists", n - SHOWN),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kernel(symbol: &str) -> Kernel {
        Kernel { name: demangle(symbol), symbol: symbol.into(), ..Kernel::default() }
    }

    #[test]
    fn names_shorten() {
        assert_eq!(kernel("_ZN3ops4fillIfLi4EEEvPT_").short_name(), "ops::fill<float, 4>");
        assert_eq!(kernel("f").short_name(), "f");
        assert_eq!(unqualified("a::b::k<c::T<d::U>::V, (anonymous namespace)::W>"), "k<T<U>::V, W>");
    }

    #[test]
    fn a_long_instance_keeps_the_arguments_that_tell_it_from_the_others() {
        let name = "ops::multiply_rows<detail::half, 1, 128, true>";
        assert_eq!(
            [50, 40, 30, 24, 18].map(|width| abbreviated(name, width)),
            [
                name,
                "multiply_rows<half, 1, 128, true>",
                "multiply_rows<half,1,128,true>",
                "multipl…<half,1…28,true>",
                "multi…<half…,true>"
            ]
        );
        assert_eq!(abbreviated("kernels/multiply.cu", 12), "kernels…y.cu");
    }

    #[test]
    fn only_namesakes_keep_their_namespace_or_signature() {
        let all = ["_ZN1a1fEv", "_ZN1b1fEv", "_Z1gPf", "_Z1gPi", "_ZN1a1hEv"].map(kernel);
        let shown = all.each_ref().map(|kernel| DistinctNames::among(&all).of(kernel));
        assert_eq!(shown, ["a::f", "b::f", "g(float*)", "g(int*)", "h"]);
    }

    #[test]
    fn a_kernel_is_found_by_any_of_its_names() {
        let kernels = [kernel("_ZN3ops4fillIfLi4EEEvPT_"), kernel("_ZN3ops4fillIfLi8EEEvPT_"), kernel("plain")];
        for wanted in ["_ZN3ops4fillIfLi4EEEvPT_", "ops::fill<float,4>", "fill<float, 4>"] {
            assert_eq!(select(&kernels, Some(wanted)), Ok(&kernels[0]), "{wanted}");
        }
        assert!(select(&kernels, Some("fill")).unwrap_err().message().contains("2 kernels"));
        assert!(select(&kernels, Some("plian")).unwrap_err().message().contains("did you mean `plain`"));
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn any_name_finds_its_own_kernel(symbol in "(_Z[N0-9a-fIEPT_Liv]{1,24})|(::|[<>(), aé]){1,16}") {
            let kernels = [kernel(&symbol)];
            proptest::prop_assert!(unqualified(kernels[0].short_name()).len() <= kernels[0].name.len());
            for name in [&symbol, &kernels[0].name, kernels[0].short_name()] {
                proptest::prop_assert_eq!(matching(&kernels, name).len(), 1);
            }
        }
    }
}
