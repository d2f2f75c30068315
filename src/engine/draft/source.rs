//! Reads declarations out of C++ text, as far as a draft needs them. What it cannot read, the PTX fills in.

use regex::Regex;

use crate::launch::Type;

const QUALIFIERS: [&str; 9] =
    ["const", "volatile", "struct", "typename", "enum", "restrict", "__restrict", "__restrict__", "__grid_constant__"];
const TYPE_WORDS: [&str; 6] = ["int", "long", "short", "char", "unsigned", "double"];

/// One parameter or field.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Declaration {
    pub name: Option<String>,
    /// Without qualifiers, stars or namespaces.
    pub of: String,
    pub stars: usize,
    /// Whether what it points to is `const`.
    pub read_only: bool,
    /// What stands between its square brackets.
    pub extent: Option<String>,
}

/// The user's files, joined, without their comments.
pub struct Source(String);

/// The parts of `text` between the `separator`s that lie outside all brackets, up to the bracket that closes it.
fn split(text: &str, separator: char) -> Vec<&str> {
    let (mut parts, mut depth, mut start, mut end) = (Vec::new(), 0, 0, text.len());
    for (at, c) in text.char_indices() {
        match c {
            '(' | '<' | '[' | '{' => depth += 1,
            ')' | '}' if depth == 0 => {
                end = at;
                break;
            }
            ')' | '>' | ']' | '}' => depth = 0.max(depth - 1),
            _ if c == separator && depth == 0 => parts.push(&text[std::mem::replace(&mut start, at + 1)..at]),
            _ => {}
        }
    }
    parts
        .into_iter()
        .chain([&text[start..end]])
        .map(str::trim)
        .filter(|part| !part.is_empty() && *part != "void")
        .collect()
}

impl Declaration {
    pub fn parse(text: &str) -> Self {
        let text = text.split('=').next().unwrap_or_default();
        let (text, extent) = text.split_once('[').map_or((text, None), |(text, rest)| (text, rest.split(']').next()));
        let bare = text.split_once('<').zip(text.rsplit_once('>')).map(|((head, _), (_, tail))| [head, tail].join(" "));
        let bare = bare.as_deref().unwrap_or(text);
        let words = |text: &str| -> Vec<String> {
            let words = text.split(|c: char| c.is_whitespace() || c == '*' || c == '&').filter(|word| !word.is_empty());
            words.map(|word| word.rsplit("::").next().unwrap_or(word).into()).collect()
        };
        let mut rest: Vec<_> = words(bare).into_iter().filter(|word| !QUALIFIERS.contains(&word.as_str())).collect();
        let named = rest.len() > 1 && rest.last().is_some_and(|last| !TYPE_WORDS.contains(&last.as_str()));
        Self {
            name: rest.pop_if(|_| named),
            of: rest.join(" "),
            stars: bare.matches(['*', '&']).count(),
            read_only: words(bare.split('*').next().unwrap_or_default()).iter().any(|word| word == "const"),
            extent: extent.map(|extent| extent.trim().into()),
        }
    }

    /// Those of the list that opens `text`, just after its parenthesis.
    pub fn list(text: &str) -> Vec<Self> {
        split(text, ',').into_iter().map(Self::parse).collect()
    }
}

impl Source {
    pub fn new(text: &str) -> Self {
        let comments = Regex::new(r"(?s)//[^\n]*|/\*.*?\*/");
        Self(comments.map_or(text.into(), |comments| comments.replace_all(text, " ").into()))
    }

    /// What follows each match of `pattern`, in which `NAME` stands for `name`, and its first group.
    fn after(&self, pattern: &str, name: &str) -> Vec<(&str, &str)> {
        let Ok(regex) = Regex::new(&pattern.replace("NAME", &regex::escape(name))) else { return vec![] };
        let found = regex.captures_iter(&self.0).filter_map(|groups| {
            Some((&self.0[groups.get(0)?.end()..], groups.iter().skip(1).flatten().next().map_or("", |g| g.as_str())))
        });
        found.collect()
    }

    /// Of the kernel called `name` that takes `count` of them. A definition, with its names, goes before a prototype.
    pub fn parameters(&self, name: &str, count: usize) -> Option<Vec<Declaration>> {
        let lists =
            self.after(r"__global__[^;{}]*?\bNAME\s*\(", name).into_iter().map(|(rest, _)| Declaration::list(rest));
        lists.filter(|list| list.len() == count).max_by_key(|list| list.iter().filter(|d| d.name.is_some()).count())
    }

    /// The data members of a plain struct.
    pub fn fields(&self, name: &str) -> Option<Vec<Declaration>> {
        let tagged =
            self.after(r"\bstruct\s+(?:\w+\s*\(\s*\d+\s*\)\s*)?NAME\s*\{", name).first().map(|(body, _)| *body);
        let body = tagged
            .or_else(|| Some(self.after(r"typedef\s+struct\s*\w*\s*\{([^{}]*)\}\s*NAME\s*;", name).first()?.1))?;
        let mut fields = Vec::new();
        for member in split(body, ';') {
            // A method's body runs into the member after it.
            let member =
                member.rsplit_once('}').filter(|_| member.contains('(')).map_or(member, |(_, rest)| rest).trim();
            let skipped = ["static ", "using ", "typedef ", "enum "].iter().any(|word| member.starts_with(word));
            let declarators = split(member, ',');
            let Some(first) = declarators.first().filter(|_| !skipped && !member.contains('(')) else { continue };
            let first = Declaration::parse(first);
            let shared = format!("{} {}", if first.read_only { "const" } else { "" }, first.of);
            fields.push(first);
            fields.extend(declarators[1..].iter().map(|more| Declaration::parse(&format!("{shared} {more}"))));
        }
        Some(fields)
    }

    /// The number type that `name` is, or is an alias of.
    pub fn number_type(&self, name: &str) -> Option<Type> {
        let alias = |name: &String| {
            let pattern =
                r"typedef\s+([\w: ]+)\s+NAME\s*;|using\s+NAME\s*=\s*([\w: ]+);|#\s*define\s+NAME[ \t]+([\w: ]+)";
            Some(Declaration::parse(self.after(pattern, name).first()?.1).of)
        };
        std::iter::successors(Some(name.to_owned()), alias).take(4).find_map(|name| name.parse().ok())
    }

    /// The value of an integer macro or constant.
    pub fn constant(&self, name: &str) -> Option<u64> {
        let pattern = r"(?m)#\s*define\s+NAME[ \t]+\(?(\d+)\)?\s*$|const\w*\s[\w: ]*\bNAME\s*=\s*(\d+)[uU]?\s*;";
        name.parse().ok().or_else(|| self.after(pattern, name).first()?.1.parse().ok())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn brief(list: Vec<Declaration>) -> Vec<String> {
        let one = |d: Declaration| {
            format!(
                "{}{}{} {}",
                if d.read_only { "const " } else { "" },
                d.of,
                "*".repeat(d.stars),
                d.name.unwrap_or_default()
            )
        };
        list.into_iter().map(one).collect()
    }

    #[test]
    fn parameters_are_read_as_people_write_them() {
        let source = Source::new(
            "__global__ void k(float*, long long, int, float*);\n\
             __global__ void __launch_bounds__(256, 2)\nk(float const* __restrict__ a /* in, read */, unsigned long long n,\n\
             ns::Pair<int, 2> p = {}, float *const out) { }",
        );
        assert_eq!(
            brief(source.parameters("k", 4).unwrap()),
            ["const float* a", "unsigned long long n", "Pair p", "float* out"]
        );
        assert_eq!(brief(Declaration::list("float const*, unsigned int)")), ["const float* ", "unsigned int "]);
    }

    #[test]
    fn fields_aliases_and_constants_are_found() {
        let source = Source::new(
            "#define TILE 16\nusing real = double;\ntypedef real wide;\n\
             struct alignas(8) P { const float *a, *b; static const int k = 3; __device__ int f() { return 1; } int n[TILE]; };",
        );
        assert_eq!(brief(source.fields("P").unwrap()), ["const float* a", "const float* b", "int n"]);
        assert_eq!((source.constant("TILE"), source.constant("k")), (Some(16), Some(3)));
        assert_eq!(source.number_type("wide"), "f64".parse().ok());
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, ..crate::seeded() })]
        #[test]
        fn no_text_panics(text in r"(const|int|é|[ *&<>(){}\[\],;=:]){0,24}") {
            let source = Source::new(&format!("struct P {{{text}\n__global__ void k({text}"));
            prop_assert!(source.fields("P").is_some());
            source.parameters("k", 2);
        }
    }
}
