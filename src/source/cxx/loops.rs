//! The loops of a source, each with the unrolling that is written before it.

use std::ops::Range;

use super::conditions::Conditions;
use super::token::{Kind, Token, closing_bracket, spell, tokens};

/// Statements that nest deeper than this are not followed to their ends.
const MAX_DEPTH: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLoop {
    /// The line of its `for`, `while` or `do`.
    pub line: u32,
    /// The line on which its body ends, or for a `do` its condition.
    pub last_line: u32,
    /// The offset of its keyword.
    pub start: usize,
    /// Its keyword and what is in parentheses after that, on one line.
    pub header: String,
    /// The pragma right before it, if that is about unrolling.
    pub pragma: Option<UnrollPragma>,
    /// It lies inside an `#if`.
    pub is_conditional: bool,
}

/// A `#pragma unroll`, a `_Pragma("unroll")`, or a macro such as `CUTLASS_PRAGMA_UNROLL`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnrollPragma {
    pub span: Range<usize>,
    pub count: WrittenCount,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WrittenCount {
    Times(i64),
    /// The pragma has no count.
    Full,
    /// The count is an expression, or lies in a macro.
    Unknown,
}

impl SourceLoop {
    /// The count that the source asks for, if it has a pragma.
    pub fn written_count(&self) -> Option<WrittenCount> {
        Some(self.pragma.as_ref()?.count)
    }
}

/// The innermost loop that has `line` in it. Of several that start on one line, `unroll.LINE` means the first.
pub fn loop_around(text: &[u8], line: u32) -> Option<SourceLoop> {
    let around = loops(text).into_iter().filter(|found| (found.line..=found.last_line).contains(&line));
    around.min_by_key(|found| std::cmp::Reverse(found.line))
}

/// The `for`, `while` and `do` loops in the order of their keywords, so an outer one comes before those inside it.
/// Those in the definition of a macro are left out.
pub fn loops(text: &[u8]) -> Vec<SourceLoop> {
    let all: Vec<_> = tokens(text).collect();
    let mut conditions = Conditions::new(&all);
    let mut ends_of_do = vec![];
    let mut found = vec![];
    for (index, token) in all.iter().enumerate() {
        if token.kind == Kind::Directive {
            conditions.read(token);
        }
        if !token.is_any(&["for", "while", "do"]) || ends_of_do.contains(&index) {
            continue;
        }
        let header_end = if token.is("do") { Some(index) } else { parentheses_end(&all, index + 1) };
        let Some(header_end) = header_end else { continue };
        if token.is("do") {
            ends_of_do.extend(statement_end(&all, index + 1, 0).map(|body_end| skip_directives(&all, body_end + 1)));
        }
        let end = statement_end(&all, index, 0).unwrap_or(header_end);
        found.push(SourceLoop {
            line: token.line,
            last_line: all[end].line,
            start: token.start,
            header: spell(&all[index..=header_end]),
            pragma: pragma_at_end(&all[..index]),
            is_conditional: conditions.is_conditional(),
        });
    }
    found
}

fn skip_directives(all: &[Token], from: usize) -> usize {
    from + all.iter().skip(from).take_while(|token| token.kind == Kind::Directive).count()
}

/// The index of the `)` that closes a `(` at `open`.
fn parentheses_end(all: &[Token], open: usize) -> Option<usize> {
    if !all.get(open)?.is("(") {
        return None;
    }
    Some(open + closing_bracket(&all[open..])?)
}

/// The index of the last token of the statement that starts at `start`.
fn statement_end(all: &[Token], start: usize, depth: usize) -> Option<usize> {
    if depth > MAX_DEPTH {
        return None;
    }
    let start = skip_directives(all, start);
    let first = all.get(start)?;
    let statement_after = |index: usize| statement_end(all, index + 1, depth + 1);
    if first.is("{") {
        return block_end(all, start);
    }
    if first.is("do") {
        return statement_after(statement_after(start)?);
    }
    if first.is("if") {
        let open = start + 1 + usize::from(all.get(start + 1)?.is("constexpr"));
        let end = statement_after(parentheses_end(all, open)?)?;
        let has_else = all.get(end + 1).is_some_and(|next| next.is("else"));
        return if has_else { statement_after(end + 1) } else { Some(end) };
    }
    // A keyword with its condition, or a macro, comes before a further statement.
    let head_end = parentheses_end(all, start + 1).unwrap_or(start);
    let leads_on = all.get(head_end + 1).is_some_and(|next| next.is_any(&["for", "while", "do", "if", "{"]));
    if first.is_any(&["for", "while", "switch"]) || (first.kind == Kind::Word && leads_on) {
        return statement_after(head_end);
    }
    let mut nesting = 0;
    for (index, token) in all.iter().enumerate().skip(start) {
        nesting += token.nesting();
        if nesting < 0 {
            return None;
        }
        if nesting == 0 && token.is(";") {
            return Some(index);
        }
    }
    None
}

/// The index of the `}` for the `{` at `open`. Each branch of an `#if` may open the same block.
fn block_end(all: &[Token], open: usize) -> Option<usize> {
    let mut depth = 0;
    let mut at_conditions = vec![];
    for (index, token) in all.iter().enumerate().skip(open) {
        match token.directive_name() {
            Some("if" | "ifdef" | "ifndef") => at_conditions.push(depth),
            // An `#if` that began before the block has another head for it in this branch.
            Some("else" | "elif") => depth = at_conditions.last().copied().unwrap_or(0),
            Some("endif") => _ = at_conditions.pop(),
            _ => {}
        }
        depth += token.nesting();
        if depth <= 0 && token.is("}") {
            return Some(index);
        }
    }
    None
}

/// The pragma about unrolling with which `before` ends.
fn pragma_at_end(before: &[Token]) -> Option<UnrollPragma> {
    let (length, count) = last_pragma(before)?;
    Some(UnrollPragma { span: before[before.len() - length].start..pragma_end(before.last()?), count })
}

/// A directive ends before the comment on its line.
fn pragma_end(last: &Token) -> usize {
    if last.kind == Kind::Directive { last.parts().last().map_or(last.end(), Token::end) } else { last.end() }
}

/// If `before` ends with a pragma about unrolling, this gives the number of its tokens and its count.
fn last_pragma(before: &[Token]) -> Option<(usize, WrittenCount)> {
    match before {
        [.., directive] if directive.directive_name() == Some("pragma") => {
            Some((1, count_in(&directive.parts()[1..])?))
        }
        [.., operator, _, quoted, close] if operator.is("_Pragma") && close.is(")") => {
            let words = quoted.text.strip_prefix(b"\"")?.strip_suffix(b"\"")?;
            Some((4, count_in(&tokens(words).collect::<Vec<_>>())?))
        }
        [.., name] if is_unroll_macro(name) => Some((1, WrittenCount::Unknown)),
        [.., close] if close.is(")") => {
            let open = before.iter().rposition(|token| token.is("("))?;
            let is_flat = !before[open..before.len() - 1].iter().any(|token| token.is(")"));
            let name = open.checked_sub(1)?;
            (is_flat && is_unroll_macro(&before[name])).then_some((before.len() - name, WrittenCount::Unknown))
        }
        _ => None,
    }
}

/// Only a macro can stand right before a loop. One that is not known by its name stays, and a later pragma beats it.
fn is_unroll_macro(token: &Token) -> bool {
    let Some(name) = token.word().map(str::to_ascii_uppercase) else { return false };
    name.ends_with("UNROLL") || (name.contains("PRAGMA") && name.contains("UNROLL"))
}

/// `words` follow a `#pragma`.
fn count_in(words: &[Token]) -> Option<WrittenCount> {
    let (name, rest) = words.split_first()?;
    if name.is("nounroll") {
        return Some(WrittenCount::Times(1));
    }
    if !name.is("unroll") {
        return None;
    }
    let bare: Vec<_> = rest.iter().filter(|token| !token.is_any(&["(", ")"])).collect();
    Some(match bare[..] {
        [] => WrittenCount::Full,
        [count] => super::integer(count.text).map_or(WrittenCount::Unknown, WrittenCount::Times),
        _ => WrittenCount::Unknown,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(text: &str) -> Vec<(u32, u32)> {
        loops(text.as_bytes()).iter().map(|found| (found.line, found.last_line)).collect()
    }

    #[test]
    fn each_kind_of_loop_is_found_with_its_last_line() {
        let text = "for (int i = 0;\n i < n; i++) {\n while (x)\n if (a) b();\n else { c(); }\n}\n\
                    do\n do x++; while (y);\nwhile (z);\nwhile (w);\n\
                    for (;;)\n UNROLL\n for (;;) {\n }\nf();";
        assert_eq!(lines(text), [(1, 6), (3, 5), (7, 9), (8, 8), (10, 10), (11, 14), (13, 14)]);
        assert_eq!(loops(text.as_bytes())[0].header, "for (int i = 0; i < n; i++)");
    }

    #[test]
    fn comments_strings_and_macros_hold_no_loop() {
        assert_eq!(lines("// for (;;) {}\nputs(\"while (1);\");\n#define F for (;;) \\\n do {} while (0)\n"), []);
    }

    #[test]
    fn both_branches_of_a_condition_may_open_one_body() {
        let text = "for (;;) {\n#if A\nfor (;;) {\n#else\nwhile (b) {\n#endif\n}\n}\n{}";
        assert_eq!(lines(text), [(1, 8), (3, 7), (5, 7)]);
        let conditional: Vec<_> = loops(text.as_bytes()).iter().map(|found| found.is_conditional).collect();
        assert_eq!(conditional, [false, true, true]);
    }

    #[test]
    fn the_written_count_is_read_in_each_spelling() {
        use WrittenCount::*;
        for (before, pragma, count) in [
            ("x;\n#pragma unroll 4 // why\r\n", "#pragma unroll 4", Times(4)),
            ("# pragma unroll(2)\n", "# pragma unroll(2)", Times(2)),
            ("#pragma unroll\n", "#pragma unroll", Full),
            ("#pragma unroll N / 2\n", "#pragma unroll N / 2", Unknown),
            ("if (a) _Pragma(\"unroll 1\") ", "_Pragma(\"unroll 1\")", Times(1)),
            ("{ CUTLASS_PRAGMA_UNROLL\n", "CUTLASS_PRAGMA_UNROLL", Unknown),
            ("; _CCCL_PRAGMA_UNROLL_FULL()\n", "_CCCL_PRAGMA_UNROLL_FULL()", Unknown),
        ] {
            let text = format!("{before}for (;;) {{}}");
            let found = &loops(text.as_bytes())[0];
            assert_eq!((&text[found.pragma.clone().unwrap().span], found.written_count()), (pragma, Some(count)));
        }
        for before in ["if (UNROLL) ", "if (a && UNROLL(2)) ", "#pragma omp simd\n", "else "] {
            assert_eq!(loops(format!("{before}for (;;) {{}}").as_bytes())[0].written_count(), None, "{before}");
        }
    }
}
