//! The functions of a PTX text and who calls whom, found without parsing their instructions.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

pub struct Function<'a> {
    pub name: &'a str,
    /// `None` for a declaration.
    pub body: Option<&'a str>,
    pub span: Range<usize>,
}

pub fn functions(ptx: &str) -> Vec<Function<'_>> {
    let mut found = Vec::new();
    let mut at = 0;
    while let Some(line) = ptx[at..].split_inclusive('\n').next() {
        let mut directives = line.split([' ', '\t', '\n', '\r', '(']).filter(|word| !word.is_empty());
        let opens = directives.find(|word| ![".visible", ".weak", ".extern"].contains(word));
        let function = matches!(opens, Some(".entry" | ".func")).then(|| function(ptx, at)).flatten();
        at = function.as_ref().map_or(at + line.len(), |function| function.span.end);
        found.extend(function);
    }
    found
}

fn function(ptx: &str, start: usize) -> Option<Function<'_>> {
    let open = start + ptx[start..].find(['{', ';'])?;
    // Parentheses hold the result, attributes and parameters.
    let outside = ptx[start..open].split(')').flat_map(|part| part.split('(').next());
    let name = outside.flat_map(str::split_whitespace).find(|word| !word.starts_with('.'))?;
    if ptx[open..].starts_with(';') {
        return Some(Function { name, body: None, span: start..open + 1 });
    }
    let (mut depth, mut at) = (0usize, open);
    for line in ptx[open..].split_inclusive('\n') {
        for (offset, byte) in code(line).bytes().enumerate() {
            depth = depth + usize::from(byte == b'{') - usize::from(byte == b'}');
            if depth == 0 {
                return Some(Function { name, body: Some(&ptx[open + 1..at + offset]), span: start..at + offset + 1 });
            }
        }
        at += line.len();
    }
    None
}

fn code(line: &str) -> &str {
    line.split_once("//").map_or(line, |(code, _)| code)
}

/// The words of each statement of a body, without labels and line directives.
fn statements(body: &str) -> impl Iterator<Item = Vec<&str>> {
    body.split(';').map(|statement| {
        let lines = statement.lines().map(code).filter(|line| !line.trim_start().starts_with(".loc"));
        let words = lines.flat_map(|line| line.split([' ', '\t', '{', '}', '(', ')', ',']));
        words.filter(|word| !word.is_empty() && !word.ends_with(':')).collect()
    })
}

/// All functions of a program by name, with the bodies of those that it defines.
pub struct Program<'a>(HashMap<&'a str, Option<&'a str>>);

impl<'a> Program<'a> {
    pub fn new(texts: impl IntoIterator<Item = &'a str>) -> Self {
        let mut bodies = HashMap::new();
        for function in texts.into_iter().flat_map(functions) {
            let body: &mut Option<_> = bodies.entry(function.name).or_default();
            *body = body.or(function.body);
        }
        Self(bodies)
    }

    /// Those that are declared but not defined.
    pub fn externs(&self) -> BTreeSet<&'a str> {
        self.0.iter().filter(|(_, body)| body.is_none()).map(|(name, _)| *name).collect()
    }

    fn body(&self, name: &str) -> &'a str {
        self.0.get(name).copied().flatten().unwrap_or_default()
    }

    /// `name` and the functions that it calls or takes the address of, at any depth.
    pub fn reachable(&self, name: &'a str) -> BTreeSet<&'a str> {
        let (mut seen, mut open) = (BTreeSet::from([name]), vec![name]);
        while let Some(next) = open.pop() {
            let named = statements(self.body(next)).flatten().filter(|word| self.0.contains_key(word));
            open.extend(named.filter(|word| seen.insert(word)));
        }
        seen
    }

    /// Whether `name`, or a function that it calls, has an instruction that starts with `opcode`.
    pub fn uses(&self, name: &'a str, opcode: &str) -> bool {
        let mut words = self.reachable(name).into_iter().flat_map(|function| statements(self.body(function))).flatten();
        words.any(|word| word.starts_with(opcode))
    }

    /// Whether `name` runs straight into a trap, with no choice on the way and nothing written.
    pub fn only_traps(&self, name: &str) -> bool {
        self.first_effect(name, 8) == Effect::Trap
    }

    /// `depth` bounds recursion.
    fn first_effect(&self, name: &str, depth: u32) -> Effect {
        for words in statements(self.body(name)) {
            let guarded = words.first().is_some_and(|word| word.starts_with('@'));
            let Some(opcode) = words.get(usize::from(guarded)) else { continue };
            let effect = match opcode.split('.').next().unwrap_or_default() {
                "trap" | "brkpt" => Effect::Trap,
                "call" => match words.iter().find(|word| self.0.contains_key(*word)) {
                    Some(&"__assertfail") => Effect::Trap,
                    Some(&"vprintf") => Effect::None,
                    Some(callee) if depth > 0 && !self.body(callee).is_empty() => self.first_effect(callee, depth - 1),
                    _ => Effect::Work,
                },
                "ret" if !guarded => return Effect::None,
                "st" if opcode.contains(".param") || opcode.contains(".local") => Effect::None,
                "ret" | "exit" | "bra" | "brx" | "st" | "atom" | "red" | "cp" | "sust" => Effect::Work,
                _ => Effect::None,
            };
            if effect != Effect::None {
                return if guarded { Effect::Work } else { effect };
            }
        }
        Effect::None
    }
}

#[derive(PartialEq, Eq)]
enum Effect {
    None,
    Trap,
    Work,
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const PTX: &str = "
        .extern .func (.param .b32 r) far(.param .b32 x);
        .func near();
        .visible .entry stub(.param .u64 p) { // }
            .loc 1 2 3
            { call.uni
              near, (); }
            ret;
        }
        .func near() { trap; }
        .entry checked() { @%p1 trap; call (r), far, (x); trap; }";

    #[test]
    fn calls_and_traps_are_followed() {
        let program = Program::new([PTX]);
        assert_eq!(program.externs(), ["far"].into());
        assert_eq!(program.reachable("stub"), ["near", "stub"].into());
        assert!(program.only_traps("stub") && !program.only_traps("checked"));
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn mangled_text_has_an_outline(at in 0..PTX.len(), cut in 0..20usize, put in "[{}();/@é\n]{0,4}") {
            let text = format!("{}{put}{}", &PTX[..at], &PTX[(at + cut).min(PTX.len())..]);
            let program = Program::new([text.as_str()]);
            for function in functions(&text) {
                prop_assert!(text[function.span].contains(function.name));
                prop_assert!(program.reachable(function.name).contains(function.name));
                program.only_traps(function.name);
            }
        }
    }
}
