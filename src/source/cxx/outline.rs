//! The declarations at namespace scope: kernels, their templates, and host code.

use std::fmt;
use std::ops::Range;

use super::token::{Kind, Token, closing_angle, has_launch, mentions, span, spell, tokens};

const CLASS_KEYS: [&str; 4] = ["struct", "class", "union", "enum"];

#[derive(Clone, Debug, Default)]
pub struct Declaration<'a> {
    /// It is empty, or a prefix such as `ops::`.
    scope: String,
    /// There is at least one, and none is a directive.
    tokens: Vec<Token<'a>>,
    /// The index of the `{` of a function's body.
    body: Option<usize>,
    conditional: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KernelTemplate {
    /// It includes its namespace, as in `ops::fill`.
    pub name: String,
    /// They are as written, such as `class T, int N`.
    pub parameters: String,
    pub line: u32,
}

impl fmt::Display for KernelTemplate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}<{}>", self.name, self.parameters)
    }
}

impl<'a> Declaration<'a> {
    pub fn tokens(&self) -> &[Token<'a>] {
        &self.tokens
    }

    /// The namespaces that it stands in, the outermost first.
    pub fn namespaces(&self) -> Vec<String> {
        self.scope.split("::").map(str::trim).filter(|name| !name.is_empty()).map(String::from).collect()
    }

    pub fn span(&self) -> Range<usize> {
        span(&self.tokens).unwrap_or_default()
    }

    pub fn spans_line(&self, line: u32) -> bool {
        self.tokens.first().is_some_and(|first| first.line <= line)
            && self.tokens.last().is_some_and(|last| line <= last.line)
    }

    /// What lies between a function's braces.
    pub fn body(&self) -> Option<Range<usize>> {
        Some(self.tokens.get(self.body?)?.end()..self.tokens.last()?.start)
    }

    pub fn line(&self) -> u32 {
        self.tokens.first().map_or(1, |first| first.line)
    }

    /// Whether it is marked for the device, directly or by a macro that says so.
    pub fn is_for_device(&self) -> bool {
        let is_mark = |token: &Token| {
            token.is_kernel_mark()
                || token.is_any(&["__device__", "__constant__"])
                || token.word().is_some_and(|word| word.ends_with("_DEVICE"))
        };
        self.head().iter().any(is_mark)
    }

    /// Whether it is a function with nothing in its head that could stand for `__device__`.
    pub fn is_plain_host_function(&self) -> bool {
        let words: Vec<_> = self.head().iter().take_while(|token| !token.is("(")).filter_map(Token::word).collect();
        // A name without a type before it may be a macro that writes the whole head.
        let has_type = words.iter().filter(|word| !["static", "extern", "inline"].contains(word)).count() > 1;
        let may_be_mark = |word: &str| word == "constexpr" || (word.len() > 1 && !word.contains(char::is_lowercase));
        self.body.is_some() && has_type && !self.is_for_device() && !words.into_iter().any(may_be_mark)
    }

    fn head(&self) -> &[Token<'a>] {
        &self.tokens[..self.body.unwrap_or(self.tokens.len())]
    }

    /// The name of the kernel that it defines: the word before its last list in parentheses.
    pub fn kernel(&self) -> Option<Token<'a>> {
        let head = self.head();
        if self.body.is_none() || !head.iter().any(Token::is_kernel_mark) {
            return None;
        }
        let is_attribute = |word: &str| (word.starts_with("__") && word.ends_with("__")) || word == "noexcept";
        let (mut depth, mut name, mut has_return_type) = (0, None, false);
        for (token, next) in head.iter().zip(&head[1..]) {
            // A clause after the parameters may call functions of its own.
            if token.is("requires") && has_return_type {
                break;
            }
            has_return_type |= token.is("void");
            if depth == 0 && next.is("(") && token.word().is_some_and(|word| !is_attribute(word)) {
                name = Some(*token);
            }
            depth += next.nesting();
        }
        name
    }

    pub(super) fn template_parameters(&self) -> Option<&[Token<'a>]> {
        let rest = &self.head()[self.head().iter().position(|token| token.is("template"))? + 1..];
        rest.get(1..closing_angle(rest)?).filter(|parameters| !parameters.is_empty())
    }

    /// The scope that a `{` would open after these tokens, if they name a namespace or a linkage.
    fn opens_scope(&self) -> Option<String> {
        match &self.tokens[..] {
            [.., keyword, language] if keyword.is("extern") && language.kind == Kind::Quoted => {
                Some(self.scope.clone())
            }
            tokens => {
                let name = &tokens[tokens.iter().position(|token| token.is("namespace"))? + 1..];
                Some(if name.is_empty() { self.scope.clone() } else { format!("{}{}::", self.scope, spell(name)) })
            }
        }
    }

    /// Whether a `{` after these tokens starts a function's body, and not a class or a value.
    fn awaits_body(&self) -> bool {
        let after_parameters = self.template_parameters().and_then(span).map_or(0, |parameters| parameters.end);
        let mut depth = 0;
        let mut marks = Vec::new();
        for token in self.tokens.iter().filter(|token| token.start >= after_parameters) {
            depth += token.nesting();
            if depth == 0 && (token.is_any(&[")", "=", "operator"]) || token.is_any(&CLASS_KEYS)) {
                marks.push(token);
            }
        }
        let has = |texts: &[&str]| marks.iter().any(|mark| mark.is_any(texts));
        let is_class = has(&CLASS_KEYS) && !self.tokens.last().is_some_and(|last| last.is(")"));
        let is_value = has(&["="]) && !has(&["operator"]);
        marks.last().is_some_and(|last| last.is(")")) && !is_class && !is_value
    }

    fn in_scope(scope: String) -> Self {
        Self { scope, ..Self::default() }
    }
}

pub fn declarations(text: &[u8]) -> Vec<Declaration<'_>> {
    let mut reader = Reader::default();
    for token in tokens(text) {
        if token.kind == Kind::Directive {
            reader.read_directive(token);
        } else {
            reader.read_code(token);
        }
    }
    reader.found
}

#[derive(Default)]
struct Reader<'a> {
    found: Vec<Declaration<'a>>,
    current: Declaration<'a>,
    /// The scopes around that of the current declaration.
    outer_scopes: Vec<String>,
    /// How many brackets of the current declaration are open.
    depth: i32,
    /// The depth at each open `#if`, from which each of its branches starts.
    conditions: Vec<i32>,
}

impl<'a> Reader<'a> {
    fn read_directive(&mut self, directive: Token) {
        match directive.directive_name() {
            Some("if" | "ifdef" | "ifndef") => self.conditions.push(self.depth),
            Some("else" | "elif") => self.depth = self.conditions.last().copied().unwrap_or(self.depth),
            Some("endif") => _ = self.conditions.pop(),
            _ => {}
        }
    }

    fn read_code(&mut self, token: Token<'a>) {
        if self.depth == 0 && token.is("{") {
            if let Some(scope) = self.current.opens_scope() {
                let opening = std::mem::replace(&mut self.current, Declaration::in_scope(scope));
                self.outer_scopes.push(opening.scope);
                return;
            }
            if self.current.body.is_none() && self.current.awaits_body() {
                self.current.body = Some(self.current.tokens.len());
            }
        } else if self.depth == 0 && token.is("}") {
            self.current = Declaration::in_scope(self.outer_scopes.pop().unwrap_or_default());
            return;
        }
        self.depth = (self.depth + token.nesting()).max(0);
        self.current.conditional |= !self.conditions.is_empty();
        self.current.tokens.push(token);
        let ends_function = token.is("}") && self.current.body.is_some();
        if self.depth == 0 && (token.is(";") || ends_function) {
            let next = Declaration::in_scope(self.current.scope.clone());
            self.found.push(std::mem::replace(&mut self.current, next));
        }
    }
}

/// The kernels that a source defines, in the namespaces that it opens itself and without template arguments.
pub fn kernel_names(text: &[u8]) -> Vec<String> {
    let name = |declaration: &Declaration| Some(format!("{}{}", declaration.scope, declaration.kernel()?.word()?));
    declarations(text).iter().filter_map(name).collect()
}

pub fn kernel_templates(source: &str) -> Vec<KernelTemplate> {
    if !mentions(source.as_bytes(), "template") {
        return vec![];
    }
    let template = |declaration: &Declaration| {
        let name = declaration.kernel()?;
        let parameters = spell(declaration.template_parameters()?);
        Some(KernelTemplate { name: format!("{}{}", declaration.scope, name.word()?), parameters, line: name.line })
    };
    declarations(source.as_bytes()).iter().filter_map(template).collect()
}

/// The line of a host function that launches a kernel, or of `main`, outside of every `#if`.
pub fn host_code(text: &[u8]) -> Option<u32> {
    let is_host = |declaration: &&Declaration| {
        let launches = has_launch(&declaration.tokens);
        let is_main = matches!(declaration.head(), [int, main, ..] if int.is("int") && main.is("main"));
        declaration.body.is_some() && !declaration.conditional && !declaration.is_for_device() && (launches || is_main)
    };
    declarations(text).iter().find(is_host).map(Declaration::line)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCE: &str = "namespace a::b { namespace { struct __align__(8) S { int f() { return 1; } };\n\
        template <class T, int N = (2 > 1),\n  class U = V<T>>\nstatic __global__ void __launch_bounds__(N)\nfill(T* out) {\n\
        #if X\n if (1) {\n#else\n if (2) {\n#endif\n } } } }\n\
        extern \"C\" { __global__ BOUNDS(1) void plain(int (*p)[2]) {} }\n\
        template <> __global__ void fill<int>(int*) {}\n\
        template <int N> __global__ void declared();\n\
        void run() { plain<<<1, 1>>>(0); }";

    #[test]
    fn kernels_and_their_templates_are_found_in_their_namespaces() {
        let templates: Vec<_> = kernel_templates(SOURCE).iter().map(|t| format!("{t}@{}", t.line)).collect();
        assert_eq!(templates, ["a::b::fill<class T, int N = (2 > 1), class U = V<T>>@5"]);
        assert_eq!(kernel_names(SOURCE.as_bytes()), ["a::b::fill", "plain"]);
    }

    #[test]
    fn only_certain_host_code_counts() {
        assert_eq!(host_code(SOURCE.as_bytes()), Some(15));
        assert_eq!(
            host_code(b"#ifndef __CUDACC_RTC__\nint main() {}\n#endif\n__global__ void k() { k<<<1, 1>>>(); }"),
            None
        );
    }
}
