//! The arrays that functions declare as local variables, and the lines that name each.

use super::token::{Kind, Token, tokens};

/// An array that is declared with one of these is not on a thread's stack.
const NOT_LOCAL: [&str; 6] = ["__shared__", "__constant__", "__device__", "static", "extern", "typedef"];
const NOT_TYPES: [&str; 5] = ["return", "else", "do", "delete", "case"];
/// These keep something of their own on the stack, at the line of their call.
const STACK_USERS: [&str; 9] = ["printf", "sin", "sinf", "cos", "cosf", "tan", "tanf", "sincos", "sincosf"];
const ELEMENT_BYTES: [(&str, u32); 5] = [("char", 1), ("short", 2), ("int", 4), ("float", 4), ("double", 8)];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LocalArray {
    pub name: String,
    pub line: u32,
    /// The text tells this only for a plain type and plain numbers.
    pub bytes: Option<u32>,
    /// The lines that have its name, from its declaration to the end of its block. An element that is picked by a
    /// number does not count, since that needs no stack, and nor does a line that has another use for the stack.
    pub named_at: Vec<u32>,
}

pub fn local_arrays(text: &[u8]) -> Vec<LocalArray> {
    let all: Vec<_> = tokens(text).filter(|token| token.kind != Kind::Directive).collect();
    let mut arrays = Vec::new();
    // Each open block has the indices of its arrays.
    let mut blocks: Vec<Vec<usize>> = Vec::new();
    let mut statement = 0;
    for (at, token) in all.iter().enumerate() {
        let is_initialiser = |brace: usize| brace > 0 && all[brace - 1].is("=");
        if token.is("{") {
            blocks.push(Vec::new());
            if !is_initialiser(at) {
                statement = at + 1;
            }
        } else if token.is("}") {
            blocks.pop();
            if !all.get(at + 1).is_some_and(|next| next.is(",")) {
                statement = at + 1;
            }
        } else if token.is(";") {
            statement = at + 1;
        } else if let Some(name) = token.word() {
            if let Some(block) = blocks.last_mut()
                && all.get(at + 1).is_some_and(|next| next.is("["))
                && leads_to_declarator(&all[statement..at])
            {
                block.push(arrays.len());
                arrays.push(LocalArray {
                    name: name.into(),
                    line: token.line,
                    bytes: size(&all[statement..at], &all[at + 1..]),
                    named_at: vec![token.line],
                });
                continue;
            }
            let is_member = at > 0 && all[at - 1].is(".");
            let is_fixed = matches!(&all[at + 1..], [open, index, close, ..] if open.is("[") && index.kind == Kind::Number && close.is("]"));
            if !is_member
                && !is_fixed
                && let Some(&index) = blocks.iter().flatten().rfind(|&&index| arrays[index].name == name)
            {
                arrays[index].named_at.push(token.line);
            }
        }
    }
    let other_uses: Vec<_> = all.iter().filter(|token| token.is_any(&STACK_USERS)).map(|token| token.line).collect();
    for array in &mut arrays {
        array.named_at.retain(|line| !other_uses.contains(line));
    }
    arrays
}

/// `before` is the array's statement up to its name, and `after` all that follows that.
fn size(before: &[Token], mut after: &[Token]) -> Option<u32> {
    if before.iter().any(|token| token.is_any(&["*", "<", "long"])) {
        return None;
    }
    let (_, mut bytes) = ELEMENT_BYTES.into_iter().find(|(name, _)| before.iter().any(|token| token.is(name)))?;
    while let [open, length, close, rest @ ..] = after
        && open.is("[")
    {
        if !close.is("]") {
            return None;
        }
        let length: u32 = str::from_utf8(length.text).ok()?.parse().ok()?;
        bytes = bytes.checked_mul(length)?;
        after = rest;
    }
    Some(bytes)
}

/// Whether the name that follows the start of a statement is declared by it: after `float`, or after `float a[4],`.
fn leads_to_declarator(start: &[Token]) -> bool {
    let Some(last) = start.last() else { return false };
    if start[0].kind != Kind::Word || start.iter().map(Token::nesting).sum::<i32>() != 0 {
        return false;
    }
    let is_in_type =
        |token: &&Token| matches!(token.kind, Kind::Word | Kind::Number) || token.is_any(&[":", "<", ">", "*", ","]);
    let type_length = start.iter().take_while(is_in_type).count();
    if start[..type_length].iter().any(|token| token.is_any(&NOT_LOCAL) || token.is_any(&NOT_TYPES)) {
        return false;
    }
    if last.is(",") { type_length >= 2 } else { type_length == start.len() && !last.is(":") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_local_arrays_are_found_and_each_within_its_block() {
        let source = "int table[4];\nvoid k(float p[4]) {\n float a[4] = {}, b[2];\n __shared__ float tile[8];\n\
                      a[i] = x * b[i];\n { Pair<int, 2> a[3];\n a[i] = s.b[i] + b[0]; }\n if (x) p[0] = 1; else p[1] = 2;\n\
                      return a[i];\n}\nvoid other() { a[i] = 1; }";
        let found = local_arrays(source.as_bytes());
        let found: Vec<_> = found.iter().map(|array| (array.name.as_str(), &array.named_at[..])).collect();
        assert_eq!(found, [("a", &[3, 5, 9][..]), ("b", &[3, 5]), ("a", &[6, 7])]);
    }
}
