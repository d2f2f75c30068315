//! Reading CUDA C++ as text, without compiling it. Every branch of an `#if` is read, and any bytes are accepted.

mod arrays;
mod conditions;
mod definitions;
mod expansion;
pub mod host;
mod includes;
mod loops;
mod outline;
mod scopes;
mod signatures;
mod token;
mod tunables;

pub use arrays::{LocalArray, local_arrays};
pub use conditions::{certain_includes, deciding_names};
pub use definitions::{Definition, Form, definitions};
pub use expansion::{Expansion, largest_expansion};
pub use includes::{Include, end_of_headers, includes, probed_headers};
pub use loops::{SourceLoop, WrittenCount, loop_around, loops};
pub use outline::{Declaration, KernelTemplate, declarations, host_code, kernel_names, kernel_templates};
pub use scopes::Scope;
pub use signatures::{Signatures, Variable, alias_names};
pub use token::{Kind, Token, closing_bracket, has_launch, lines_in_comments, may_use, mentions, spell, tokens};
pub use tunables::{integer, tunables};

/// `text` with each range replaced. The ranges are in order and apart.
pub fn splice(text: &[u8], edits: impl IntoIterator<Item = (std::ops::Range<usize>, String)>) -> Vec<u8> {
    let (mut out, mut done) = (Vec::with_capacity(text.len()), 0);
    for (range, new) in edits {
        out.extend([&text[done..range.start], new.as_bytes()].concat());
        done = range.end;
    }
    out.extend(&text[done..]);
    out
}

pub fn line_breaks(text: &[u8]) -> usize {
    text.iter().filter(|&&byte| byte == b'\n').count()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const PIECES: &[&str] = &[
        "#define ",
        "#if ",
        "#ifndef ",
        "#else",
        "#endif",
        "#include ",
        "\n",
        "\r\n",
        "\\\n",
        " ",
        "A",
        "B",
        "1",
        "(",
        ")",
        "{",
        "}",
        "<",
        ">",
        ",",
        ";",
        "=",
        "\"",
        "'",
        "R\"",
        "/*",
        "*/",
        "//",
        "template ",
        "namespace ",
        "__global__ ",
        "constexpr ",
        "enum ",
        "struct ",
        "const ",
        ":",
        "extern ",
        "void ",
        "for ",
        "do ",
        "while ",
        "if ",
        "#pragma unroll",
        "_Pragma",
        "é",
    ];

    proptest! {
        #![proptest_config(proptest::test_runner::Config { cases: 3000, ..crate::seeded() })]
        #[test]
        fn any_text_is_read_and_its_ranges_can_be_edited(pieces in prop::collection::vec(prop::sample::select(PIECES), 0..40)) {
            let source = pieces.concat();
            let text = source.as_bytes();
            let _ = (tunables(&source), kernel_templates(&source), kernel_names(text), host_code(text));
            let _ = (largest_expansion(&[text]), end_of_headers(text).map(|end| &text[..end]));
            let same = |range: std::ops::Range<usize>| (range.clone(), source[range].to_owned());
            prop_assert_eq!(splice(text, definitions(text).into_iter().map(|d| same(d.value))), text);
            prop_assert_eq!(splice(text, declarations(text).into_iter().map(|d| same(d.span()))), text);
            prop_assert_eq!(splice(text, includes(text).into_iter().map(|i| same(i.span))), text);
            let pragmas = loops(text).into_iter().flat_map(|found| found.pragma);
            prop_assert_eq!(splice(text, pragmas.map(|pragma| same(pragma.span))), text);
            let code = host::HostCode::new([text]);
            for (item, call) in code.calls("A") {
                prop_assert!(item.tokens()[call.end - 1].nesting() < 0);
                prop_assert!(item.conditions(call.at).iter().all(|(condition, _)| condition.at < call.at));
            }
            for item in &code.items {
                if let Some(local) = item.local("A", item.tokens().len() - 1) {
                    prop_assert!(code.writes(item, local, None).iter().all(|(item, at, _)| item.tokens()[*at].is("A")));
                }
            }
        }
    }
}
