//! The parameters of kernels, the fields of structs, and the aliases and constants that those are written with.

use std::collections::HashMap;

use super::definitions::{Form, definitions};
use super::token::{Kind, Token, closing_bracket, spell, tokens};
use super::tunables::integer;

const QUALIFIERS: [&str; 9] =
    ["const", "volatile", "struct", "typename", "enum", "restrict", "__restrict", "__restrict__", "__grid_constant__"];
/// These can end a type of several words, and so are never a variable's name.
const TYPE_WORDS: [&str; 6] = ["int", "long", "short", "char", "unsigned", "double"];

/// One parameter or field.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Variable {
    pub name: Option<String>,
    /// Its type without qualifiers, stars, namespaces or template arguments.
    pub type_name: String,
    /// How many `*` and `&` it has.
    pub pointer_depth: usize,
    /// Whether what it points to is `const`.
    pub read_only: bool,
    /// What stands between its square brackets.
    pub extent: Option<String>,
}

impl Variable {
    /// The parameters of the list that `text` starts with, such as `(float const*, int)`.
    pub fn list(text: &str) -> Option<Vec<Self>> {
        let tokens: Vec<_> = tokens(text.as_bytes()).collect();
        tokens.first()?.is("(").then(|| parameters(&tokens))
    }

    pub fn read(tokens: &[Token]) -> Self {
        let tokens = up_to(tokens, "=");
        let head = up_to(tokens, "[");
        // In `float (*rows)[16]` the brackets belong to what is pointed at.
        let is_pointer_to_array = head.windows(2).any(|pair| pair[0].is("(") && pair[1].is("*"));
        let brackets = if is_pointer_to_array { None } else { tokens.get(head.len() + 1..) };
        let extent = brackets.map(|rest| spell(up_to(rest, "]")));
        let first_angle = head.iter().position(|token| token.is("<")).unwrap_or(head.len());
        let last_angle = head.iter().rposition(|token| token.is(">")).unwrap_or(0);

        let mut variable = Self { extent, ..Self::default() };
        let mut words = Vec::new();
        for (index, token) in head.iter().enumerate() {
            let is_template_argument = (first_angle..last_angle).contains(&index);
            let is_namespace = head.get(index + 1).is_some_and(|next| next.is(":"));
            if is_template_argument || is_namespace {
                continue;
            }
            if token.is_any(&["*", "&"]) {
                variable.pointer_depth += 1;
            } else if token.is_any(&QUALIFIERS) {
                variable.read_only |= token.is("const") && variable.pointer_depth == 0;
            } else {
                words.extend(token.word());
            }
        }
        if let [_, .., last] = words[..]
            && !TYPE_WORDS.contains(&last)
        {
            variable.name = Some(last.into());
            words.pop();
        }
        Self { type_name: words.join(" "), ..variable }
    }
}

/// What some files declare. Where a name has several meanings, the first counts.
#[derive(Default)]
pub struct Signatures<'a> {
    /// The code of each file without its directives, and then the text of each macro.
    runs: Vec<Vec<Token<'a>>>,
    /// Each name of a `typedef`, a `using` or a macro, with the type that it stands for.
    aliases: HashMap<&'a str, String>,
    constants: HashMap<&'a str, i64>,
}

impl<'a> Signatures<'a> {
    pub fn new(files: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let mut found = Self::default();
        let mut macros = Vec::new();
        for text in files {
            let code: Vec<_> = tokens(text).filter(|token| token.kind != Kind::Directive).collect();
            for index in 0..code.len() {
                if let Some((name, of)) = type_alias(&code[index..]) {
                    found.add_alias(name, of);
                }
            }
            found.runs.push(code);
            for definition in definitions(text) {
                let value = &text[definition.value];
                if let Some(number) = integer(value) {
                    found.constants.entry(definition.name).or_insert(number);
                } else if definition.form == Form::Macro {
                    let body: Vec<_> = tokens(value).collect();
                    found.add_alias(definition.name, &body);
                    macros.push(body);
                }
            }
        }
        found.runs.extend(macros);
        found
    }

    /// Only a plain name of a type counts, with its namespaces and qualifiers.
    fn add_alias(&mut self, name: &'a str, of: &[Token]) {
        if !of.is_empty() && of.iter().all(|token| token.kind == Kind::Word || token.is(":")) {
            self.aliases.entry(name).or_insert_with(|| Variable::read(of).type_name);
        }
    }

    /// The type that `name` is another name for.
    pub fn alias(&self, name: &str) -> Option<&str> {
        self.aliases.get(name).map(String::as_str)
    }

    /// The value of a number, or of an integer macro or constant.
    pub fn constant(&self, text: &str) -> Option<u64> {
        let value = integer(text.as_bytes()).or(self.constants.get(text).copied())?;
        value.try_into().ok()
    }

    /// The parameters of the kernel called `name` that takes `count` of them. A list with more names goes first.
    pub fn kernel_parameters(&self, name: &str, count: usize) -> Option<Vec<Variable>> {
        let mut lists = self.kernel_declarations(name);
        lists.retain(|list| list.len() == count);
        lists.into_iter().max_by_key(|list| list.iter().filter(|parameter| parameter.name.is_some()).count())
    }

    /// The data members of a plain struct.
    pub fn fields(&self, name: &str) -> Option<Vec<Variable>> {
        self.struct_definitions(name).into_iter().next()
    }

    /// Whether kernels or structs of this name are declared with unlike types, as overloads or under `#if`.
    pub fn has_several_meanings(&self, name: &str) -> bool {
        let types = |list: &Vec<Variable>| list.iter().map(|own| Variable { name: None, ..own.clone() }).collect();
        let lists = [self.kernel_declarations(name), self.struct_definitions(name)].concat();
        let meanings: Vec<Vec<_>> = lists.iter().map(types).collect();
        meanings.iter().any(|meaning| *meaning != meanings[0])
    }

    fn kernel_declarations(&self, name: &str) -> Vec<Vec<Variable>> {
        let mut lists = Vec::new();
        for rest in self.after(Token::is_kernel_mark) {
            let head_length = rest.iter().position(|token| token.is_any(&[";", "{", "}"])).unwrap_or(rest.len());
            if let Some(at) = rest[..head_length].windows(2).position(|pair| pair[0].is(name) && pair[1].is("(")) {
                lists.push(parameters(&rest[at + 1..]));
            }
        }
        lists
    }

    fn struct_definitions(&self, name: &str) -> Vec<Vec<Variable>> {
        let tagged = self.after(|token| token.is("struct")).filter_map(|rest| body_of_tagged_struct(rest, name));
        let named = self.after(|token| token.is("typedef")).filter_map(|rest| body_of_typedef_struct(rest, name));
        tagged.chain(named).map(|body| split(body, ";").into_iter().flat_map(fields_of_member).collect()).collect()
    }

    /// The tokens that follow each one that `is_mark` picks.
    fn after(&self, is_mark: impl Fn(&Token<'a>) -> bool + Copy) -> impl Iterator<Item = &[Token<'a>]> {
        self.runs
            .iter()
            .flat_map(move |run| (0..run.len()).filter(move |&at| is_mark(&run[at])).map(|at| &run[at + 1..]))
    }
}

/// The names that `typedef` and `using` give to types among `tokens`.
pub fn alias_names<'a>(tokens: &[Token<'a>]) -> impl Iterator<Item = &'a str> {
    (0..tokens.len()).filter_map(|index| Some(type_alias(&tokens[index..])?.0))
}

/// The name and the type of `typedef TYPE NAME;` or `using NAME = TYPE;`, if `tokens` start with one.
fn type_alias<'a, 't>(tokens: &'t [Token<'a>]) -> Option<(&'a str, &'t [Token<'a>])> {
    if !tokens.first()?.is_any(&["typedef", "using"]) {
        return None;
    }
    match up_to(tokens, ";") {
        [keyword, of @ .., name] if keyword.is("typedef") => Some((name.word()?, of)),
        [_, name, equals, of @ ..] if equals.is("=") => Some((name.word()?, of)),
        _ => None,
    }
}

/// Reads `NAME {...}` after `struct`, where an attribute such as `alignas(8)` may stand before the name.
fn body_of_tagged_struct<'a, 't>(tokens: &'t [Token<'a>], name: &str) -> Option<&'t [Token<'a>]> {
    let rest = match tokens {
        [_, open, _, close, rest @ ..] if open.is("(") && close.is(")") => rest,
        _ => tokens,
    };
    match rest {
        [tag, open, ..] if tag.is(name) && open.is("{") => Some(inside(&rest[1..])),
        _ => None,
    }
}

/// Reads `struct {...} NAME` after `typedef`, where a tag may stand before the brace.
fn body_of_typedef_struct<'a, 't>(tokens: &'t [Token<'a>], name: &str) -> Option<&'t [Token<'a>]> {
    if !tokens.first()?.is("struct") {
        return None;
    }
    let open = tokens.iter().take(3).position(|token| token.is("{"))?;
    let body = inside(&tokens[open..]);
    tokens.get(open + body.len() + 2)?.is(name).then_some(body)
}

/// The fields of one declaration in a struct, such as `const float *a, *b`.
fn fields_of_member(mut member: &[Token]) -> Vec<Variable> {
    let has_parenthesis = |tokens: &[Token]| tokens.iter().any(|token| token.is("("));
    // No semicolon parts a method's body from the member after it.
    if has_parenthesis(member)
        && let Some(close) = member.iter().rposition(|token| token.is("}"))
    {
        member = &member[close + 1..];
    }
    let is_no_field = member.first().is_none_or(|first| first.is_any(&["static", "using", "typedef", "enum"]));
    if is_no_field || has_parenthesis(member) {
        return vec![];
    }
    let mut fields: Vec<Variable> = Vec::new();
    for declarator in split(member, ",") {
        let mut field = Variable::read(declarator);
        if let Some(first) = fields.first() {
            field.name = up_to(up_to(declarator, "="), "[").iter().rev().find_map(Token::word).map(String::from);
            field.type_name = first.type_name.clone();
            field.read_only = first.read_only;
        }
        fields.push(field);
    }
    fields
}

/// The parameters of the list whose parenthesis `tokens` start with.
fn parameters(tokens: &[Token]) -> Vec<Variable> {
    match inside(tokens) {
        [only] if only.is("void") => vec![],
        list => split(list, ",").into_iter().map(Variable::read).collect(),
    }
}

/// What lies between the bracket that `tokens` start with and the one that closes it, or else the end.
fn inside<'a, 't>(tokens: &'t [Token<'a>]) -> &'t [Token<'a>] {
    &tokens[1..closing_bracket(tokens).unwrap_or(tokens.len())]
}

fn up_to<'a, 't>(tokens: &'t [Token<'a>], mark: &str) -> &'t [Token<'a>] {
    &tokens[..tokens.iter().position(|token| token.is(mark)).unwrap_or(tokens.len())]
}

/// The parts between the `separator`s that lie outside all brackets and template arguments. None is empty.
fn split<'a, 't>(tokens: &'t [Token<'a>], separator: &str) -> Vec<&'t [Token<'a>]> {
    let mut parts = Vec::new();
    let (mut brackets, mut angles, mut start) = (0, 0_u32, 0);
    for (index, token) in tokens.iter().enumerate() {
        brackets += token.nesting();
        if brackets > 0 {
            continue;
        }
        match token.text {
            b"<" => angles += 1,
            b">" => angles = angles.saturating_sub(1),
            // An angle that is still open here was an operator.
            b";" => angles = 0,
            _ => {}
        }
        if angles == 0 && token.is(separator) {
            parts.push(&tokens[start..index]);
            start = index + 1;
        }
    }
    parts.push(&tokens[start..]);
    parts.retain(|part| !part.is_empty());
    parts
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn brief(list: Option<Vec<Variable>>) -> Vec<String> {
        let one = |v: Variable| {
            let (qualifier, stars) = (if v.read_only { "const " } else { "" }, "*".repeat(v.pointer_depth));
            format!("{qualifier}{}{stars} {}", v.type_name, v.name.unwrap_or_default())
        };
        list.unwrap().into_iter().map(one).collect()
    }

    fn read(text: &str) -> Signatures<'_> {
        Signatures::new([text.as_bytes()])
    }

    #[test]
    fn parameters_are_read_as_people_write_them() {
        let source = read(
            "__global__ void k(float*, long long, int, float*);\n\
             __global__ void __launch_bounds__(256, 2)\nk(float const* __restrict__ a /* in, read */, unsigned long long n,\n\
             ns::Pair<int, 2> p = {}, float *const out) { }\n\
             #define KERNEL(T) \\\n __global__ void made(T* x, \\\n int n) {}\n__global__ void none(void) { puts(\"//\"); }",
        );
        assert_eq!(
            brief(source.kernel_parameters("k", 4)),
            ["const float* a", "unsigned long long n", "Pair p", "float* out"]
        );
        assert_eq!(brief(source.kernel_parameters("made", 2)), ["T* x", "int n"]);
        assert_eq!(source.kernel_parameters("none", 0), Some(vec![]));
        assert_eq!(brief(Variable::list("(float const*, unsigned int)")), ["const float* ", "unsigned int "]);
    }

    #[test]
    fn fields_aliases_and_constants_are_found() {
        let source = read(
            "#define TILE 16\nusing real = double;\ntypedef real wide;\n#define INDEX std::size_t\n\
             struct alignas(8) P { const float *a, *b; static const int k = 3; __device__ int f() { return k < 1; } int n[TILE]; };\n\
             typedef struct { int x, y[2]; } Q;",
        );
        assert_eq!(brief(source.fields("P")), ["const float* a", "const float* b", "int n"]);
        assert_eq!(brief(source.fields("Q")), ["int x", "int y"]);
        assert_eq!(source.fields("P").unwrap()[2].extent.as_deref(), Some("TILE"));
        assert_eq!(["TILE", "k", "4", "n"].map(|name| source.constant(name)), [Some(16), Some(3), Some(4), None]);
        assert_eq!(["wide", "real", "INDEX"].map(|name| source.alias(name).unwrap()), ["real", "double", "size_t"]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn no_text_panics(text in r"(const|int|typedef |struct |é|[ *&<>(){}\[\],;=:]){0,24}") {
            let text = format!("struct P {{{text}\n__global__ void k({text}");
            let source = read(&text);
            prop_assert!(source.fields("P").is_some());
            let _ = (source.kernel_parameters("k", 2), source.fields("Q"));
        }
    }
}
