//! Says how the sources of two sides are related.

use super::Side;
use crate::asm::listing::Place;
use crate::source;
use crate::source::cxx::{self, Kind, Token};

/// Each of these may be the second half of an operator.
const OPERATOR_MARKS: &[u8] = b"+-&|<>=:*.";

/// Whether the sides are known to be made of different source text.
pub(super) fn is_edit(sides @ [a, b]: [&Side; 2]) -> bool {
    let hashes = |side: &Side| side.snapshot.hashes(&side.build.dependencies);
    has_sources(sides) && (a.macros != b.macros || hashes(a) != hashes(b))
}

/// Whether the sides are known to be one program, apart from comments and any `#pragma unroll`. Another target may make
/// another program of one text, through `__CUDA_ARCH__`.
pub(super) fn is_same_program(sides @ [a, b]: [&Side; 2]) -> bool {
    // Of a binary or a PTX file, the PTX is all that is known.
    if sides.iter().any(|side| side.build.front_end.is_none()) {
        return has_sources(sides) && a.arch == b.arch && a.build.ptx_of(&a.kernel) == b.build.ptx_of(&b.kernel);
    }
    let [of_a, of_b] = sides.map(|side| &side.build.dependencies);
    if !has_sources(sides) || a.macros != b.macros || a.arch != b.arch || of_a.len() != of_b.len() {
        return false;
    }
    of_a.iter().zip(of_b).all(|(in_a, in_b)| match (a.snapshot.file(in_a), b.snapshot.file(in_b)) {
        (Ok(one), Ok(other)) if one.hash == other.hash => true,
        (Ok(one), Ok(other)) => match (one.text(), other.text()) {
            (Ok(one), Ok(other)) => program(&one).eq(program(&other)),
            _ => false,
        },
        (one, other) => one.is_err() && other.is_err() && in_a == in_b,
    })
}

/// A cubin by itself does not tell what it was made of.
fn has_sources(sides: [&Side; 2]) -> bool {
    sides.iter().all(|side| side.build.ptx_of(&side.kernel).is_some())
}

/// Each token comes with whether it may be the first half of an operator, which tells `--t` from `- -t`.
fn program(text: &[u8]) -> impl Iterator<Item = (&[u8], bool)> {
    let is_joined = |token: &Token| {
        token.kind == Kind::Mark && text.get(token.start + 1).is_some_and(|next| OPERATOR_MARKS.contains(next))
    };
    cxx::tokens(text).filter(|token| !is_unroll_pragma(token)).map(move |token| (token.text, is_joined(&token)))
}

fn is_unroll_pragma(token: &Token) -> bool {
    token.directive_name() == Some("pragma") && token.parts().get(1).is_some_and(|name| name.is("unroll"))
}

/// Where the lines of A's source file are in B's, if the sides are two files.
pub(super) struct MovedLines<'a> {
    a: &'a Side,
    lines: Vec<u32>,
}

impl<'a> MovedLines<'a> {
    pub fn new(sides @ [a, b]: [&'a Side; 2]) -> Self {
        let mut lines = Vec::new();
        if a.source != b.source
            && has_sources(sides)
            && sides.iter().all(|side| side.snapshot.has_seen(&side.source))
            && let (Ok(of_a), Ok(of_b)) = (a.snapshot.text(&a.source), b.snapshot.text(&b.source))
        {
            lines = source::moved_lines(&of_a, &of_b);
        }
        Self { a, lines }
    }

    pub fn line_in_b(&self, place: &Place) -> u32 {
        match self.lines.get((place.line as usize).wrapping_sub(1)) {
            Some(&moved) if self.a.path_of(&place.file) == self.a.source => moved,
            _ => place.line,
        }
    }
}
