//! `unroll.LINE`: a pragma before the loop at that line, in place of the one that is written there.

use std::ops::Range;
use std::path::Path;

use super::cxx::{self, SourceLoop};
use super::lines::{self, Layout};
use super::tree::Tree;
use crate::options::{Key, Settings, Value};
use crate::support::diagnostic::{Cause, Diagnostic, Error, Result};
use crate::support::files::{self, tidy};
use crate::support::text;

/// The code of the error that a line has no loop.
const NO_LOOP: &str = "no-loop";
/// The code of the note that a line has several loops.
pub const SEVERAL_LOOPS: &str = "several-loops";
const HEADER_WIDTH: usize = 60;
/// An error lists this many loops near the line.
const MAX_LISTED: usize = 4;

/// Gives the loops of the file at `path` the counts of `settings`, and returns the notes on that.
pub fn apply(tree: &mut Tree, path: &Path, settings: &Settings, layout: Layout) -> Result<Vec<Diagnostic>> {
    let mut counts: Vec<_> = settings.unroll_counts().collect();
    counts.sort();
    let Some(&(first_line, first_count)) = counts.first() else { return Ok(vec![]) };
    let Some(file) = tree.files.iter_mut().find(|file| tidy(&file.path) == tidy(path)) else {
        let (key, name) = (Key::unroll(first_line), files::short(path));
        return Err(Error::input(format!("{key} = {first_count}: no #include is seen to lead to {name}")));
    };
    let loops = cxx::loops(&file.text);
    let (mut edits, mut notes) = (vec![], vec![]);
    for (line, count) in counts {
        let key = Key::unroll(line);
        let on_line: Vec<_> = loops.iter().filter(|found| found.line == line).collect();
        let Some(first) = on_line.first() else { return Err(no_loop(line, count, &file.text).at(path, Some(line))) };
        if on_line.len() > 1 {
            let message = format!(
                "{key} = {count}: this means `{}`, the first of the line's {} loops; give another a line of its own",
                text::clip(&first.header, HEADER_WIDTH),
                on_line.len()
            );
            let note = Diagnostic::note(message).with_code(SEVERAL_LOOPS).on_setting(key.as_str());
            notes.push(note.at(path, Some(line)));
        }
        edits.push(edit(&file.text, first, count, layout));
    }
    file.set_text(cxx::splice(&file.text, edits));
    Ok(notes)
}

/// Of several pragmas the compiler obeys the last, so any that the text does not show as one does no harm.
fn edit(text: &[u8], found: &SourceLoop, count: &Value, layout: Layout) -> (Range<usize>, String) {
    let words = match count {
        Value::Int(times) => format!("unroll {times}"),
        _ => "unroll".into(),
    };
    let (directive, operator) = (format!("#pragma {words}"), format!("_Pragma(\"{words}\")"));
    if let Some(written) = &found.pragma {
        let span = written.span.clone();
        let has_own_line = lines::indent_before(text, span.start).is_some() && lines::ends_line(text, span.end);
        let new = if has_own_line { directive } else { operator };
        let line_breaks = lines::line_end(text).repeat(cxx::line_breaks(&text[span.clone()]));
        return (span, new + &line_breaks);
    }
    let new = match lines::indent_before(text, found.start) {
        Some(indent) if layout == Layout::NewLines => format!("{directive}{}{indent}", lines::line_end(text)),
        _ => operator + " ",
    };
    (found.start..found.start, new)
}

fn no_loop(line: u32, count: &Value, text: &[u8]) -> Error {
    let loops = cxx::loops(text);
    let mut nearest: Vec<_> = loops.iter().collect();
    nearest.dedup_by_key(|found| found.line);
    // The innermost loop around the line is the likeliest, however far away it starts.
    let around = cxx::loop_around(text, line).map(|found| found.line);
    nearest.sort_by_key(|found| (Some(found.line) != around, found.line.abs_diff(line)));
    nearest.truncate(MAX_LISTED);
    nearest.sort_by_key(|found| found.line);
    let lines: Vec<_> = nearest.iter().map(|found| found.line.to_string()).collect();
    let way_out = match &lines[..] {
        [] => "this file has none outside its macros and headers".into(),
        [only] => format!("the only one is at line {only}"),
        _ => format!("the nearest are at lines {}", lines.join(", ")),
    };
    let describe =
        |found: &&SourceLoop| format!("  {} is `{}`", Key::unroll(found.line), text::clip(&found.header, HEADER_WIDTH));
    let key = Key::unroll(line);
    let error = Diagnostic::error(format!("{key} = {count}: no loop starts at line {line}; {way_out}"));
    let error = error.with_code(NO_LOOP).on_setting(key.as_str());
    Error::new(Cause::Input, Diagnostic { context: nearest.iter().map(describe).collect(), ..error })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edited(text: &str, count: Value, layout: Layout) -> String {
        let text = text.as_bytes();
        String::from_utf8(cxx::splice(text, [edit(text, &cxx::loops(text)[0], &count, layout)])).unwrap()
    }

    #[test]
    fn a_written_pragma_is_replaced_and_the_lines_stay() {
        for (before, after) in [
            ("  #pragma unroll 2 // why\r\n  do", "  #pragma unroll 4 // why\r\n  do"),
            ("#pragma unroll \\\n N\ndo", "#pragma unroll 4\n\ndo"),
            ("  CUTE_UNROLL\n  do", "  #pragma unroll 4\n  do"),
            ("  CUTE_UNROLL do", "  _Pragma(\"unroll 4\") do"),
            ("if (a) _Pragma(\"unroll\")\ndo", "if (a) _Pragma(\"unroll 4\")\ndo"),
            ("again: do", "again: _Pragma(\"unroll 4\") do"),
        ] {
            for layout in [Layout::SameLines, Layout::NewLines] {
                assert_eq!(edited(before, 4.into(), layout), after);
            }
        }
    }

    #[test]
    fn a_new_pragma_gets_a_line_only_where_lines_may_move() {
        assert_eq!(edited("{\r\n\tdo", "full".into(), Layout::NewLines), "{\r\n\t#pragma unroll\r\n\tdo");
        assert_eq!(edited("{\n\tdo", "full".into(), Layout::SameLines), "{\n\t_Pragma(\"unroll\") do");
    }
}
