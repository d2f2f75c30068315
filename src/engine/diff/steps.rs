//! Looks up in the source what each loop adds to its counter. The code alone
//! cannot tell `++i`, unrolled 4×, from `i += 4`.

use std::collections::HashMap;
use std::sync::Arc;

use super::Side;
use crate::analysis::Code;
use crate::source::cxx::{self, Token};

/// The source files of one build, each read once.
#[derive(Default)]
pub(super) struct SourceLoops(HashMap<Arc<str>, HashMap<u32, usize>>);

impl SourceLoops {
    /// The steps of the loops of `code`, by their index. Its lines must be numbered as the side's snapshot has them.
    pub fn steps(&mut self, code: &Code, side: &Side) -> HashMap<usize, usize> {
        let mut steps = HashMap::new();
        for index in 0..code.graph.loops.len() {
            let Some(place) = code.written_loop_place(index) else { continue };
            let in_file = self.0.entry(place.file.clone()).or_insert_with(|| steps_in(&place.file, side));
            if let Some(&step) = in_file.get(&place.line) {
                steps.insert(index, step);
            }
        }
        steps
    }
}

/// A file that the build did not read may have changed since its code was compiled.
fn steps_in(file: &str, side: &Side) -> HashMap<u32, usize> {
    let path = side.path_of(file);
    if !side.snapshot.has_seen(&path) {
        return HashMap::new();
    }
    side.snapshot.text(&path).map_or(HashMap::new(), |text| steps_by_line(text.as_bytes()))
}

/// A line with several loops is left out.
fn steps_by_line(text: &[u8]) -> HashMap<u32, usize> {
    let tokens: Vec<_> = cxx::tokens(text).collect();
    let mut steps = HashMap::new();
    for on_line in cxx::loops(text).chunk_by(|one, next| one.line == next.line) {
        let [only] = on_line else { continue };
        let start = tokens.partition_point(|token| token.start <= only.start);
        let end = tokens.partition_point(|token| token.line <= only.last_line);
        let Some(header_end) = cxx::closing_bracket(&tokens[start..]) else { continue };
        let body = tokens.get(start + header_end..end).unwrap_or_default();
        if let Some(step) = step(&only.header, body) {
            steps.insert(only.line, step);
        }
    }
    steps
}

/// Whether the tokens assign to the variable, or increment or decrement it.
fn changes(body: &[Token], name: &str) -> bool {
    body.windows(3).any(|three| match [three[0].text, three[1].text, three[2].text] {
        [b"+", b"+", last] | [b"-", b"-", last] if last == name.as_bytes() => true,
        [first, ..] if first != name.as_bytes() => false,
        [_, b"+", b"+"] | [_, b"-", b"-"] | [_, b"+" | b"-" | b"*" | b"/", b"="] => true,
        [_, sign, next] => sign == b"=" && next != b"=",
    })
}

/// The number that a loop's header adds to the variable that it tests, or takes off it, if nothing else changes that.
fn step(header: &str, body: &[Token]) -> Option<usize> {
    let [_, test, advance] = header.split(';').collect::<Vec<_>>()[..] else { return None };
    let advance = advance.replace([' ', ')'], "").replace('-', "+");
    let (name, step) = match advance.split_once("+=") {
        Some((name, step)) => (name, step.parse().ok()?),
        None => (advance.strip_prefix("++").or(advance.strip_suffix("++"))?, 1),
    };
    let tested: Vec<_> = cxx::tokens(test.as_bytes()).take(2).collect();
    let is_tested = matches!(tested[..], [left, sign] if left.is(name) && sign.is_any(&["<", ">", "!"]));
    (is_tested && step > 0 && !changes(body, name)).then_some(step)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn step(source: &str) -> Option<usize> {
        steps_by_line(source.as_bytes()).get(&1).copied()
    }

    #[test]
    fn a_body_that_changes_the_counter_has_no_step() {
        let of_body = |body: &str| step(&format!("for (int i = 0; i < n; ++i) {{\n{body}\n}}\ni = 0;"));
        assert_eq!(["++i;", "x[i--] = 0;", "i += 2;", "i = next[i];"].map(of_body), [None; 4]);
        assert_eq!(["x[i] = i + 1;", "if (i == 2 || i <= 0) j++;"].map(of_body), [Some(1); 2]);
    }

    #[test]
    fn only_a_number_added_to_the_tested_variable_is_a_step() {
        let plain = ["for (int i = 0; i < n; ++i)", "for (k = n; k >= 0; k--)", "for (; i != 64; i += 16)"];
        assert_eq!(plain.map(|header| step(&format!("{header} {{}}"))), [Some(1), Some(1), Some(16)]);
        let others = ["(; i < n; i += N)", "(; j < n; j += 2, ++i)", "(; j < n; ++i)", "(; i * 4 < n; ++i)", "(i++)"];
        assert_eq!(others.map(|header| step(&format!("for {header} {{}}"))), [None; 5]);
    }
}
