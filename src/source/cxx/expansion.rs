//! How far macros would expand, worked out without expanding them. A compiler takes minutes to find that out.

use std::collections::HashMap;

use super::token::{Kind, Token, tokens};

/// It is beyond any real nesting, and well within the stack.
const MAX_DEPTH: usize = 200;

pub struct Macro<'a> {
    pub parameters: Option<Vec<&'a [u8]>>,
    pub body: Vec<Token<'a>>,
}

/// A number of tokens, then how many copies of each parameter.
type Size = Vec<f64>;

struct Estimate<'a> {
    macros: &'a HashMap<&'a [u8], Macro<'a>>,
    sizes: HashMap<&'a [u8], Size>,
}

/// One use of a macro.
pub struct Expansion {
    /// This is the index of the text that has it.
    pub text: usize,
    pub line: u32,
    /// This is an estimate.
    pub tokens: f64,
}

/// The use of a macro that makes the most tokens.
pub fn largest_expansion(texts: &[&[u8]]) -> Option<Expansion> {
    let mut macros = HashMap::new();
    let mut code_of_texts = Vec::new();
    for text in texts {
        let (directives, code): (Vec<_>, Vec<_>) = tokens(text).partition(|token| token.kind == Kind::Directive);
        macros.extend(directives.iter().filter_map(|directive| definition(&directive.parts())));
        code_of_texts.push(code);
    }
    let mut estimate = Estimate { macros: &macros, sizes: HashMap::new() };
    let mut uses = Vec::new();
    for (index, code) in code_of_texts.iter().enumerate() {
        let mut rest = &code[..];
        while let Some(first) = rest.first() {
            let mut size = vec![0.0];
            rest = estimate.add_first(rest, &[], 1.0, &mut size, 0);
            if size[0] > 1.0 {
                uses.push(Expansion { text: index, line: first.line, tokens: size[0] });
            }
        }
    }
    uses.into_iter().max_by(|a, b| a.tokens.total_cmp(&b.tokens))
}

pub(super) fn definition<'a>(parts: &[Token<'a>]) -> Option<(&'a [u8], Macro<'a>)> {
    let [keyword, name, rest @ ..] = parts else { return None };
    if !keyword.is("define") {
        return None;
    }
    let takes_arguments = rest.first().is_some_and(|open| open.is("(") && open.start == name.end());
    let defined = match rest.iter().position(|token| token.is(")")) {
        Some(close) if takes_arguments => {
            let parameters = rest[1..close].split(|token| token.is(",")).map(parameter_name).collect();
            Macro { parameters: Some(parameters), body: rest[close + 1..].into() }
        }
        _ => Macro { parameters: None, body: rest.into() },
    };
    Some((name.text, defined))
}

fn parameter_name<'a>(tokens: &[Token<'a>]) -> &'a [u8] {
    match tokens.first() {
        Some(first) if !first.is(".") => first.text,
        _ => b"__VA_ARGS__",
    }
}

impl<'a> Estimate<'a> {
    fn add(&mut self, mut tokens: &[Token<'a>], parameters: &[&[u8]], copies: f64, size: &mut Size, depth: usize) {
        while !tokens.is_empty() && copies > 0.0 {
            tokens = self.add_first(tokens, parameters, copies, size, depth);
        }
    }

    /// Adds `copies` of the first token with any arguments of it to `size`, and gives the tokens after them.
    fn add_first<'t>(
        &mut self,
        tokens: &'t [Token<'a>],
        parameters: &[&[u8]],
        copies: f64,
        size: &mut Size,
        depth: usize,
    ) -> &'t [Token<'a>] {
        let [first, rest @ ..] = tokens else { return tokens };
        if let Some(index) = parameters.iter().position(|&name| name == first.text) {
            size[index + 1] += copies;
            return rest;
        }
        size[0] += copies;
        let Some(called) = self.macros.get(first.text) else { return rest };
        let lacks_arguments = called.parameters.is_some() && !rest.first().is_some_and(|open| open.is("("));
        if lacks_arguments || depth >= MAX_DEPTH {
            return rest;
        }
        let expansion = self.size_of(first.text, called, depth);
        size[0] += copies * expansion[0];
        if called.parameters.is_none() {
            return rest;
        }
        let (mut nesting, mut start, mut argument) = (0, 1, 1);
        for (index, token) in rest.iter().enumerate() {
            nesting += i32::from(token.is("(")) - i32::from(token.is(")"));
            if nesting == 0 || (nesting == 1 && token.is(",")) {
                let each = expansion[argument.min(expansion.len() - 1)];
                self.add(&rest[start..index], parameters, copies * each, size, depth + 1);
                (start, argument) = (index + 1, argument + 1);
            }
            if nesting == 0 {
                return &rest[index + 1..];
            }
        }
        &[]
    }

    fn size_of(&mut self, name: &'a [u8], called: &'a Macro<'a>, depth: usize) -> Size {
        if let Some(size) = self.sizes.get(name) {
            return size.clone();
        }
        let parameters = called.parameters.as_deref().unwrap_or_default();
        // Within itself a macro stays as it is.
        self.sizes.insert(name, vec![1.0; parameters.len() + 1]);
        let mut size = vec![0.0; parameters.len() + 1];
        self.add(&called.body, parameters, 1.0, &mut size, depth + 1);
        self.sizes.insert(name, size.clone());
        size
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn size(text: &str) -> f64 {
        largest_expansion(&[text.as_bytes()]).map_or(0.0, |largest| largest.tokens)
    }

    #[test]
    fn doubling_is_seen_through_names_and_arguments_but_only_where_it_is_used() {
        let chain: String = (1..=40).map(|n| format!("#define A{n} A{0} A{0}\n", n - 1)).collect();
        let nested = format!("{}x{}", "TWICE(".repeat(40), ")".repeat(40));
        assert!(size(&format!("{chain}A40")) > 1e12 && size(&format!("#define TWICE(x) x x\n{nested}")) > 1e12);
        assert!(size(&format!("{chain}A3")) < 100.0);
        assert!(size(&format!("{chain}#define FIRST(a, ...) a\n#define SELF SELF SELF\nFIRST(SELF, A40)")) < 100.0);
    }
}
