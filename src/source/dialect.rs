//! Where a program would mean something else to NVRTC than to nvcc.
//!
//! nvcc preprocesses with the host's compiler and reads the host's headers. NVRTC has neither, so it defines other
//! macros, finds other headers, and makes `int64_t` a `long long` where the host makes it a `long`.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::cxx::{self, Kind, Token};
use super::tree::Tree;
use super::{Snapshot, stand_ins};
use crate::support::diagnostic::Diagnostic;
use crate::support::files;

/// The macros that only one of the two defines, by their whole names or, with a `*`, their starts.
const ONE_SIDED_MACROS: &str = "\
    __CUDACC_RTC* __NVCC__ __CUDANVVM__ __EDG* __USE_FAST_MATH__ __CUDA_FTZ __CUDA_PREC_* __CUDA_MINIMUM_ARCH__ \
    __GNUC* __GNUG__ __GXX_* __GCC_* __VERSION__ __OPTIMIZE__ __NO_INLINE__ __FAST_MATH__ __FINITE_MATH_ONLY__ \
    __PIC__ __pic__ __PIE__ __ELF__ __linux __linux__ linux __gnu_linux__ __unix __unix__ unix \
    __x86_64 __x86_64__ __amd64 __amd64__ __aarch64__ __ARM_* __powerpc* __SSE* __MMX__ _LP64 __WORDSIZE \
    __SIZEOF_* __CHAR_BIT__ __CHAR_UNSIGNED__ __FLT* __DBL_* __LDBL_* __ATOMIC_* __BIGGEST_ALIGNMENT__ \
    __SCHAR_* __SHRT_* __INT_* __LONG_* __SIZE_* __PTRDIFF_* __WCHAR_* __WINT_* __INTPTR_* __INTMAX_* __UINT* \
    __INT8_* __INT16_* __INT32_* __INT64_* __CUDACC_RELAXED_CONSTEXPR__ __CUDACC_EXTENDED_LAMBDA__ \
    __cpp_digit_separators __cpp_template_auto __cpp_runtime_arrays __cpp_rvalue_reference \
    _STDINT_H _STDIO_H _STDLIB_H _STRING_H _MATH_H _LIMITS_H___ \
    __BYTE_ORDER* __ORDER_* __LITTLE_ENDIAN __BIG_ENDIAN BYTE_ORDER LITTLE_ENDIAN BIG_ENDIAN \
    __GLIBC* _GLIBCXX* _GNU_SOURCE _POSIX_* _XOPEN_* __USE_GNU __STDC_IEC_* __cpp_lib_* \
    __has_builtin __has_attribute __has_cpp_attribute __has_feature __has_extension";
/// These are 64 bits wide on the host.
const NARROWER_TYPES: [&str; 4] = ["int_fast16_t", "uint_fast16_t", "int_fast32_t", "uint_fast32_t"];
/// libcu++ lays these out otherwise than the host's library does.
const OTHER_LAYOUTS: [&str; 3] = ["complex", "tuple", "variant"];
/// libcu++ gives these other special members than the host's library does, and an empty `array` another size.
const OTHER_MEMBERS: [&str; 3] = ["pair", "array", "optional"];
/// The starts of the names that look at how a class is made.
const CLASS_TRAITS: [&str; 5] = ["is_trivial", "is_pod", "is_empty", "is_standard_layout", "has_unique_object"];
/// libcu++ has `numeric_limits` for the types of these headers, where the host's library gives zeros.
const NARROW_FLOAT_HEADERS: [&str; 5] = ["cuda_fp16.h", "cuda_bf16.h", "cuda_fp8.h", "cuda_fp6.h", "cuda_fp4.h"];
const NARROW_FLOATS: [&str; 3] = ["__half", "nv_bfloat16", "__nv_bfloat16"];
const BUILT_IN_TYPES: [&str; 9] = ["bool", "char", "short", "int", "long", "signed", "unsigned", "float", "double"];
const LONG_ALIASES: [&str; 10] = [
    "int64_t",
    "uint64_t",
    "intptr_t",
    "uintptr_t",
    "intmax_t",
    "uintmax_t",
    "int_least64_t",
    "uint_least64_t",
    "int_fast64_t",
    "uint_fast64_t",
];
/// These are the same type under both.
const LONG_TYPES: [&str; 4] = ["long", "size_t", "ptrdiff_t", "ulong"];

/// In a typedef, NVRTC does so without a warning.
const LOST_ALIGNMENT: &str = "NVRTC ignores an alignment that follows the brace of a struct";
/// The numbers of the warnings that an attribute is unknown, or stands where NVRTC does not take it.
const IGNORED_ATTRIBUTE: [&str; 3] = ["1097", "1835", "1866"];

/// A line that means something else to NVRTC.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    pub file: PathBuf,
    pub line: u32,
    /// It is a clause, such as "only one of NVRTC and nvcc defines `__GNUC__`".
    pub what: String,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}:{})", self.what, files::short(&self.file), self.line)
    }
}

impl Difference {
    /// The one that a warning of NVRTC's shows, be that its own or one that [`stand_ins::MIXED_MATH`] drew from it.
    pub fn of_warning(warning: &Diagnostic) -> Option<Self> {
        let what = if stand_ins::is_mixed_math(warning) {
            let function = warning.message.split(['"', '(']).nth(1)?;
            format!("`{function}` of a float and an integer is in double under nvcc, and in float under NVRTC")
        } else if IGNORED_ATTRIBUTE.contains(&warning.code.as_deref()?) {
            "NVRTC ignores an attribute that nvcc may follow".into()
        } else {
            return None;
        };
        Some(Self { file: warning.path()?, line: warning.line?, what })
    }
}

/// What one file relies on.
#[derive(Default)]
pub struct Reliance {
    /// The first line that differs whatever the other files hold, and how.
    differing: Option<(u32, String)>,
    /// The headers that `__has_include` is asked about, by line.
    probed: Vec<(u32, cxx::Include)>,
    /// The first use of `int64_t` or its like.
    long_alias: Option<(u32, String)>,
    /// The line of its first `numeric_limits` of what may be no built-in type.
    limits_of_any_type: Option<u32>,
    has_narrow_floats: bool,
    /// The first use of `std::pair` or its like.
    library_class: Option<(u32, String)>,
    inspects_classes: bool,
    names_long: bool,
    /// It specialises a template or compares types.
    compares_types: bool,
    /// The name of each function that it declares, and whether that takes a 64-bit integer.
    functions: Vec<(String, bool)>,
}

/// The first difference that the text of `tree` shows. `toolchain` has the folders of CUDA's own headers.
pub fn first_difference(tree: &Tree, snapshot: &Snapshot, toolchain: &[PathBuf]) -> Option<Difference> {
    let saved: Vec<_> =
        tree.files.iter().filter_map(|file| Some((&file.path, snapshot.file(&file.path).ok()?))).collect();
    let at = |file: &Path, line, what| Some(Difference { file: file.into(), line, what });
    for (path, file) in &saved {
        let reliance = file.reliance();
        if let Some((line, what)) = &reliance.differing {
            return at(path, *line, what.clone());
        }
        for (line, header) in &reliance.probed {
            if may_be_the_host_s(header, tree, toolchain) {
                return at(path, *line, format!("only nvcc can tell whether the host has {}", header.name));
            }
        }
    }
    let all: Vec<_> = saved.iter().map(|(_, file)| file.reliance()).collect();
    for (path, file) in &saved {
        let reliance = file.reliance();
        if let Some(line) = reliance.limits_of_any_type
            && all.iter().any(|one| one.has_narrow_floats)
        {
            let what = "`std::numeric_limits` of `half` and similar types is all zeros under nvcc, and not under NVRTC";
            return at(path, line, what.into());
        }
        if let Some((line, class)) = &reliance.library_class
            && all.iter().any(|one| one.inspects_classes)
        {
            return at(path, *line, format!("`std::{class}` has other traits under NVRTC than under nvcc"));
        }
    }
    if !all.iter().any(|one| one.names_long) || !tells_types_apart(&all) {
        return None;
    }
    let (path, (line, alias)) =
        saved.iter().find_map(|(path, file)| Some((path, file.reliance().long_alias.clone()?)))?;
    let what =
        format!("`{alias}` is a `long` under nvcc and a `long long` under NVRTC, and this program may tell them apart");
    at(path, line, what)
}

fn may_be_the_host_s(header: &cxx::Include, tree: &Tree, toolchain: &[PathBuf]) -> bool {
    let name = &header.name;
    if !tree.elsewhere.contains(name) || stand_ins::has(name) {
        return false;
    }
    let is_cuda_s = toolchain.iter().any(|folder| folder.join(name).is_file());
    // A quoted name is likely a header of the user's that is absent for both.
    !is_cuda_s && (!header.is_quoted() || Path::new("/usr/include").join(name).exists())
}

fn tells_types_apart(files: &[&Reliance]) -> bool {
    let mut overloads = HashMap::<&str, (usize, bool)>::new();
    for (name, takes_long) in files.iter().flat_map(|file| &file.functions) {
        let (count, any_takes_long) = overloads.entry(name).or_default();
        *count += 1;
        *any_takes_long |= takes_long;
    }
    files.iter().any(|file| file.compares_types)
        || overloads.values().any(|&(count, takes_long)| count > 1 && takes_long)
}

impl Reliance {
    pub fn of(text: &[u8]) -> Self {
        let tokens: Vec<_> = cxx::tokens(text).collect();
        let mut reliance = Self::default();
        for (index, token) in tokens.iter().enumerate() {
            if token.kind == Kind::Directive {
                reliance.read_directive(token, &tokens[index + 1..]);
            } else {
                reliance.read_code(&tokens, index);
            }
        }
        reliance
    }

    fn read_directive(&mut self, directive: &Token, after: &[Token]) {
        let parts = directive.parts();
        if directive.directive_name() == Some("include") {
            let is_narrow = |header: &cxx::Include| NARROW_FLOAT_HEADERS.contains(&header.name.as_str());
            self.has_narrow_floats |= cxx::includes(directive.text).iter().any(is_narrow);
        }
        if directive.restored_macro().is_some() {
            self.differs(directive.line, "NVRTC ignores `#pragma pop_macro`".into());
        }
        if matches!(&parts[..], [verb, name, ..] if verb.is_any(&["define", "undef"]) && name.is("NDEBUG")) {
            self.differs(directive.line, "under NVRTC, `assert` does not follow a file's own `NDEBUG`".into());
        }
        let is_condition = match directive.directive_name() {
            Some("if" | "ifdef" | "ifndef" | "elif") if !only_includes_libraries(after) => true,
            Some("define") => false,
            _ => return,
        };
        self.probed.extend(cxx::probed_headers(directive.text).into_iter().map(|header| (directive.line, header)));
        // A macro's own name is no use of it.
        for index in if is_condition { 1 } else { 2 }..parts.len() {
            self.read_code(&parts, index);
            let Some(name) = parts[index].word() else { continue };
            if is_alignment(&parts[index..]) {
                self.differs(directive.line, LOST_ALIGNMENT.into());
            }
            if is_one_sided(name) || (is_condition && is_from_the_host_s_headers(name)) {
                self.differs(directive.line, format!("`{name}` is not the same macro under NVRTC and nvcc"));
            }
        }
    }

    fn read_code(&mut self, tokens: &[Token], index: usize) {
        let (before, token, after) = (&tokens[..index], &tokens[index], &tokens[index + 1..]);
        if token.kind == Kind::Number {
            self.names_long |= token.text.iter().any(|byte| byte.eq_ignore_ascii_case(&b'l'));
        }
        let Some(word) = token.word() else { return };
        self.names_long |= LONG_TYPES.contains(&word);
        if LONG_ALIASES.contains(&word) {
            self.long_alias.get_or_insert_with(|| (token.line, word.into()));
        }
        if word == "__COUNTER__" {
            self.differs(token.line, "NVRTC does not expand `__COUNTER__`".into());
        }
        if NARROWER_TYPES.contains(&word) {
            self.differs(token.line, format!("`{word}` is narrower under NVRTC than under nvcc"));
        }
        if ends_with(before, &["}"]) && is_alignment(&tokens[index..]) {
            self.differs(token.line, LOST_ALIGNMENT.into());
        }
        self.read_library_name(word, token.line, before, after);
        let follows = |text: &str| after.first().is_some_and(|next| next.is(text));
        let is_after = |words: &[&str]| before.last().is_some_and(|last| last.is_any(words));
        let is_specialisation = (word == "template" && follows("<") && after.get(1).is_some_and(|next| next.is(">")))
            || (follows("<") && is_after(&["struct", "class"]));
        self.compares_types |= is_specialisation || word.starts_with("is_same") || word == "same_as";

        let follows_type = before.last().is_some_and(|last| last.kind == Kind::Word) && !is_after(&["return", "else"]);
        if follows("(") && follows_type {
            let mut parameters = after.iter().take_while(|token| !token.is(")"));
            let takes_long = parameters.any(|token| token.is_any(&LONG_ALIASES) || token.is_any(&LONG_TYPES));
            self.functions.push((word.into(), takes_long));
        }
    }

    /// Notes the parts of the standard library for which libcu++ is no exact stand-in.
    fn read_library_name(&mut self, word: &str, line: u32, before: &[Token], after: &[Token]) {
        self.has_narrow_floats |= NARROW_FLOATS.contains(&word);
        self.inspects_classes |= CLASS_TRAITS.iter().any(|start| word.starts_with(start));
        if word == "numeric_limits" && !ends_with(before, &["cuda", ":", ":", "std", ":", ":"]) {
            let mut argument = after.iter().take_while(|token| !token.is_any(&[">", ";"])).filter_map(Token::word);
            let is_integer = |word: &str| word.ends_with("_t") && (word.contains("int") || LONG_TYPES.contains(&word));
            let is_plain = argument.all(|word| word == "std" || BUILT_IN_TYPES.contains(&word) || is_integer(word));
            if !is_plain || !after.first().is_some_and(|next| next.is("<")) {
                self.limits_of_any_type.get_or_insert(line);
            }
        }
        if OTHER_LAYOUTS.contains(&word) && is_in_std(before) {
            self.differs(line, format!("`std::{word}` has another layout under NVRTC than under nvcc"));
        }
        if OTHER_MEMBERS.contains(&word) && is_in_std(before) {
            self.library_class.get_or_insert_with(|| (line, word.into()));
            let arguments: Vec<_> = after.iter().take_while(|token| !token.is_any(&[">", ";"])).collect();
            if word == "array" && matches!(arguments[..], [.., comma, size] if comma.is(",") && size.is("0")) {
                self.differs(line, "an empty `std::array` has another size under NVRTC than under nvcc".into());
            }
        }
    }

    fn differs(&mut self, line: u32, what: String) {
        self.differing.get_or_insert((line, what));
    }
}

/// Whether `tokens` start with GNU's attribute for alignment, or with CUDA's macro for it.
fn is_alignment(tokens: &[Token]) -> bool {
    let Some((first, rest)) = tokens.split_first() else { return false };
    let mut inside = rest.iter().take_while(|token| !token.is(")"));
    first.is("__align__")
        || (first.is("__attribute__") && inside.any(|token| token.is_any(&["aligned", "__aligned__"])))
}

/// The stand-ins have only some of these macros, and only after an `#include` that nvcc does not need.
fn is_from_the_host_s_headers(name: &str) -> bool {
    static NAMES: LazyLock<HashSet<&str>> = LazyLock::new(|| {
        let lines = include_str!("../../assets/headers/host_macros.txt").lines().filter(|line| !line.starts_with('#'));
        lines.flat_map(str::split_whitespace).collect()
    });
    NAMES.contains(name) || stand_ins::defines(name)
}

fn is_one_sided(name: &str) -> bool {
    let is_include_guard = ["_H", "_HPP", "_CUH"].iter().any(|end| name.trim_end_matches('_').ends_with(end));
    ONE_SIDED_MACROS.split(' ').any(|known| match known.strip_suffix('*') {
        Some(start) => name.starts_with(start) && !is_include_guard,
        None => name == known,
    })
}

/// Whether `before` ends in `std::`, and not in `cuda::std::`.
fn is_in_std(before: &[Token]) -> bool {
    ends_with(before, &["std", ":", ":"]) && !ends_with(before, &["cuda", ":", ":", "std", ":", ":"])
}

fn ends_with(tokens: &[Token], words: &[&str]) -> bool {
    tokens.len() >= words.len() && tokens.iter().rev().zip(words.iter().rev()).all(|(token, word)| token.is(word))
}

/// Whether the branches that start with `tokens` hold nothing but `#include`s of the standard's and CUDA's headers.
/// That is how a file for both compilers leaves out what NVRTC lacks, and NVRTC fails if it needed one.
fn only_includes_libraries(tokens: &[Token]) -> bool {
    let is_library = |header: &cxx::Include| {
        let name = &header.name;
        header.delimiter == Some('<') && (stand_ins::has(name) || name.starts_with("cuda") || !name.contains('.'))
    };
    for token in tokens {
        match token.directive_name() {
            Some("endif") => return true,
            Some("else") => {}
            Some("include") if cxx::includes(token.text).iter().all(is_library) => {}
            _ => return false,
        }
    }
    false
}
