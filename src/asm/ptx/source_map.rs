//! The directives `.file` and `.loc`, which tie PTX to its source.

use std::collections::HashMap;
use std::sync::Arc;

use super::statements::{self, LineCounter, Piece, tokens};
use crate::asm::listing::Place;

/// A place in the source, as a `.loc` gives it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Position {
    /// The number that a `.file` gives a path.
    pub file: u32,
    pub line: u32,
    column: u32,
}

/// `.loc FILE LINE COLUMN, ..., inlined_at FILE LINE COLUMN`
pub struct Loc {
    pub position: Position,
    /// The call that it was inlined at, which an earlier `.loc` has as its own position.
    pub inlined_at: Option<Position>,
}

impl Loc {
    /// There is none for line 0, which stands for code of no line.
    pub fn read(directive: &str) -> Option<Self> {
        let mut tokens = tokens(directive).skip(1);
        let own = position(&mut tokens)?;
        if own.line == 0 {
            return None;
        }
        let mut call = tokens.skip_while(|token| *token != "inlined_at").skip(1);
        Some(Self { position: own, inlined_at: position(&mut call) })
    }
}

fn position<'a>(tokens: &mut impl Iterator<Item = &'a str>) -> Option<Position> {
    let mut number = || tokens.next()?.parse().ok();
    Some(Position { file: number()?, line: number()?, column: number()? })
}

/// The number and the path of `.file 1 "path"`.
pub fn file(directive: &str) -> Option<(u32, Arc<str>)> {
    let mut tokens = tokens(directive).skip(1);
    let number = tokens.next()?.parse().ok()?;
    Some((number, unescaped_path(tokens.next()?.strip_prefix('"')?.trim_end_matches('"'))))
}

/// A path as `.file` spells it. ptxas copies that spelling into the cubin, so nvdisasm prints it too.
pub fn unescaped_path(spelt: &str) -> Arc<str> {
    let (mut rest, mut path) = (spelt.as_bytes(), Vec::new());
    loop {
        let (byte, length) = match *rest {
            // Bytes outside ASCII are written as octal escapes.
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => ((a & 7) << 6 | (b & 7) << 3 | c & 7, 4),
            // ptxas takes the last backslash of a file's name for the end of its folder, even within a character.
            [b'/', b'2', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] if str::from_utf8(&path).is_err() => {
                (0x80 | (b & 7) << 3 | c & 7, 4)
            }
            [b'\\', byte, ..] => (byte, 2),
            [byte, ..] => (byte, 1),
            [] => return String::from_utf8_lossy(&path).into(),
        };
        path.push(byte);
        rest = &rest[length..];
    }
}

/// The source line that each line of a PTX file was made from.
pub struct SourceMap {
    files: HashMap<u32, Arc<str>>,
    /// Each `.loc` with its own line in the PTX, in order.
    locs: Vec<(u32, Option<Loc>)>,
}

impl SourceMap {
    pub fn new(ptx: &str) -> Self {
        let mut map = Self { files: HashMap::new(), locs: Vec::new() };
        let mut lines = LineCounter::new(ptx, 1);
        for (span, piece) in statements::pieces(ptx) {
            let Piece::Statement(statement) = piece else { continue };
            match statements::keyword(statement) {
                ".file" => map.files.extend(file(statement)),
                ".loc" => map.locs.push((lines.line_at(span.start), Loc::read(statement))),
                _ => {}
            }
        }
        map
    }

    pub fn place(&self, ptx_line: u32) -> Option<Place> {
        let before = self.locs.partition_point(|(line, _)| *line <= ptx_line);
        let (_, loc) = self.locs[..before].last()?;
        let Position { file, line, .. } = loc.as_ref()?.position;
        Some(Place { file: self.files.get(&file)?.clone(), line })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_has_the_place_of_the_last_loc_before_it() {
        let ptx = ".entry k() {\n.loc 1 7 3\nadd;\n.loc 1 0 0\nmul;\n.loc 2 9 1, function_name f, inlined_at 1 7 3\nret;\n}\n\
                   .file 1 \"/a//k.cu\"\n.file 2 \"/\\303\\251.h\"";
        let places = [1, 3, 5, 7].map(|line| SourceMap::new(ptx).place(line).map(|place| place.to_string()));
        assert_eq!(places, [None, Some("k.cu:7".into()), None, Some("é.h:9".into())]);
    }
}
