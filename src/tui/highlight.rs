//! Syntax colours for CUDA, PTX and SASS. Each line is highlighted alone, so only those in view ever are.

use std::ops::Range;
use std::sync::OnceLock;

use syntect::easy::ScopeRangeIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxDefinition, SyntaxSet, SyntaxSetBuilder};

use super::theme::Role;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grammar {
    Cuda,
    Ptx,
    Sass,
}

/// These are in the order of [`Grammar`].
const GRAMMARS: [&str; 3] = [
    include_str!("../../assets/grammars/cuda.sublime-syntax"),
    include_str!("../../assets/grammars/ptx.sublime-syntax"),
    include_str!("../../assets/grammars/sass.sublime-syntax"),
];

const ROLES: [(&str, Role); 12] = [
    ("comment", Role::Comment),
    ("constant.numeric", Role::Number),
    ("entity.name.function", Role::Function),
    ("entity.name.label", Role::Label),
    ("keyword", Role::Keyword),
    ("meta.preprocessor", Role::Directive),
    ("storage.modifier", Role::Modifier),
    ("storage.type", Role::Type),
    ("string", Role::String),
    ("support.opcode", Role::Opcode),
    ("variable.predicate", Role::Predicate),
    ("variable.register", Role::Register),
];

struct Highlighter {
    set: SyntaxSet,
    roles: Vec<(Scope, Role)>,
}

static LOADED: OnceLock<Highlighter> = OnceLock::new();

/// This takes some milliseconds, so it belongs on a background thread. Until it is done, text has no colours.
pub fn load() {
    LOADED.get_or_init(|| {
        let mut builder = SyntaxSetBuilder::new();
        for grammar in GRAMMARS.iter().flat_map(|text| SyntaxDefinition::load_from_str(text, false, None)) {
            builder.add(grammar);
        }
        let roles = ROLES.iter().filter_map(|&(name, role)| Some((Scope::new(name).ok()?, role))).collect();
        let highlighter = Highlighter { set: builder.build(), roles };
        // syntect compiles each pattern when it is first tried.
        for grammar in [Grammar::Cuda, Grammar::Ptx, Grammar::Sass] {
            highlighter.spans(grammar, " ?");
        }
        highlighter
    });
}

/// Gives the bytes of `line` that have a role. `in_comment` says that it starts inside a block comment.
pub fn spans(grammar: Grammar, line: &str, in_comment: bool) -> Vec<(Range<usize>, Role)> {
    let opening = if in_comment { "/*" } else { "" };
    let spans = LOADED.get().and_then(|loaded| loaded.spans(grammar, &format!("{opening}{line}"))).unwrap_or_default();
    let back = |at: usize| at.saturating_sub(opening.len());
    spans.into_iter().map(|(span, role)| (back(span.start)..back(span.end), role)).collect()
}

impl Highlighter {
    fn spans(&self, grammar: Grammar, line: &str) -> Option<Vec<(Range<usize>, Role)>> {
        let changes = ParseState::new(self.set.syntaxes().get(grammar as usize)?).parse_line(line, &self.set).ok()?;
        let mut stack = ScopeStack::new();
        let spans = ScopeRangeIterator::new(&changes, line).filter_map(|(span, change)| {
            stack.apply(change).ok()?;
            let (_, role) = self.roles.iter().find(|(scope, _)| stack.as_slice().last() == Some(scope))?;
            (!span.is_empty()).then_some((span, *role))
        });
        Some(spans.collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn roles(grammar: Grammar, line: &str, in_comment: bool) -> String {
        load();
        let named =
            spans(grammar, line, in_comment).into_iter().map(|(span, role)| format!("{role:?}<{}>", &line[span]));
        named.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn each_grammar_tells_its_parts_apart() {
        assert_eq!(
            roles(Grammar::Sass, "@!P0 LDG.E R2, [R4.64+0x10]", false),
            "Predicate<@!P0 > Opcode<LDG> Modifier<.E> Register<R2> Register<R4> Modifier<.64> Number<0x10>"
        );
        assert_eq!(
            roles(Grammar::Ptx, "setp.lt.s32 %p1, %r2, -4", false),
            "Opcode<setp> Modifier<.lt.s32> Predicate<%p1> Register<%r2> Number<-4>"
        );
        assert_eq!(
            roles(Grammar::Cuda, "é */ __global__ void print2(float4 x = 1e-3f); // if", true),
            "Comment<é */> Keyword<__global__> Type<void> Function<print2> Type<float4> Number<1e-3f> Comment<// if>"
        );
    }
}
