//! A source file, read for showing.

use std::path::{Path, PathBuf};

use crate::support::{files, text};
use crate::tui::highlight::Grammar;

pub struct SourceFile {
    pub path: PathBuf,
    /// Printable. Empty if the file cannot be read.
    pub lines: Vec<String>,
    /// For each line, whether it starts inside a block comment.
    pub in_comment: Vec<bool>,
    pub grammar: Grammar,
    /// Why it cannot be read.
    pub fault: Option<String>,
}

impl SourceFile {
    pub fn read(path: &Path) -> Self {
        let has_suffix = |suffix: &str| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(suffix));
        let (text, fault) = match files::read(path) {
            Ok(_) if has_suffix("cubin") => (String::new(), Some("this cubin does not say what its source is".into())),
            Ok(bytes) => (files::decode(&bytes), None),
            Err(error) => (String::new(), Some(error.message().into())),
        };
        let lines: Vec<String> = text.lines().map(|line| text::printable(line).into()).collect();
        let in_comment =
            lines.iter().scan(false, |open, line| Some(std::mem::replace(open, ends_in_comment(line, *open))));
        let grammar = if has_suffix("ptx") { Grammar::Ptx } else { Grammar::Cuda };
        Self { path: path.into(), in_comment: in_comment.collect(), lines, grammar, fault }
    }

    /// Counted from 1.
    pub fn line(&self, number: u32) -> Option<&str> {
        self.lines.get((number as usize).checked_sub(1)?).map(String::as_str)
    }

    /// For each line of `earlier`, counted from 0, the number of the line that now stands in its place.
    pub fn lines_since(&self, earlier: &str) -> Vec<u32> {
        let earlier: Vec<String> = earlier.lines().map(|line| text::printable(line).into()).collect();
        let steps = similar::capture_diff_slices(similar::Algorithm::Patience, &earlier, &self.lines);
        let moved = steps.iter().flat_map(|step| {
            let new = step.new_range();
            (0..step.old_range().len())
                .map(move |offset| (new.start + offset.min(new.len().saturating_sub(1))) as u32 + 1)
        });
        moved.collect()
    }
}

fn ends_in_comment(mut rest: &str, mut open: bool) -> bool {
    let mut quoted = false;
    while let Some(first) = rest.chars().next() {
        let mut length = first.len_utf8();
        match (open, quoted, rest.as_bytes()) {
            (true, _, [b'*', b'/', ..]) | (false, false, [b'/', b'*', ..]) => (open, length) = (!open, 2),
            (false, false, [b'/', b'/', ..]) => break,
            (false, _, [b'\\', b'"' | b'\\', ..]) => length = 2,
            (false, _, [b'"', ..]) => quoted = !quoted,
            _ => {}
        }
        rest = &rest[length..];
    }
    open
}
