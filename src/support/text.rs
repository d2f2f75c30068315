//! Making text fit for a terminal, and finding what a mistyped word meant.

use std::borrow::Cow;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

const TAB_STOP: usize = 4;

/// One line that a terminal can only print: tabs become spaces, and control characters their visible symbols.
pub fn printable(line: &str) -> Cow<'_, str> {
    let steers = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !line.contains(steers) {
        return line.into();
    }
    let mut out = String::with_capacity(line.len());
    let mut column = 0;
    for c in line.chars() {
        let (shown, count) = match c {
            '\t' => (' ', TAB_STOP - column % TAB_STOP),
            '\0'..' ' => (char::from_u32(0x2400 + c as u32).unwrap_or(char::REPLACEMENT_CHARACTER), 1),
            _ if steers(c) => (char::REPLACEMENT_CHARACTER, 1),
            _ => (c, 1),
        };
        out.extend(std::iter::repeat_n(shown, count));
        column += count * shown.width().unwrap_or(0);
    }
    out.into()
}

/// [`printable`] for text of many lines. Each of them ends in a line feed.
pub fn printable_lines(text: &str) -> String {
    text.lines().map(|line| printable(line).into_owned() + "\n").collect()
}

/// `text` cut to `width` columns, ending in an ellipsis where something was cut.
pub fn clip(text: &str, width: usize) -> Cow<'_, str> {
    if text.width() <= width {
        return text.into();
    }
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used < width
    };
    text.chars().take_while(fits).chain((width > 0).then_some('…')).collect::<String>().into()
}

/// Like [`clip`], but it keeps the end too, where the instances of a template differ.
pub fn clip_middle(text: &str, width: usize) -> Cow<'_, str> {
    if text.width() <= width {
        return text.into();
    }
    let ends = text.char_indices().rev().map(|(start, _)| &text[start..]);
    let end = ends.take_while(|end| end.width() <= width / 3).last().unwrap_or_default();
    format!("{}{end}", clip(text, width - end.width())).into()
}

/// `text` broken at spaces into lines of at most `width` columns. A longer word is broken where it must be.
pub fn wrap(text: &str, width: usize) -> Vec<String> {
    let (mut lines, mut line, mut used) = (Vec::new(), String::new(), 0);
    for word in text.split_inclusive(' ') {
        let overflows = used + word.trim_end().width() > width && word.width() <= width;
        for (index, c) in word.chars().enumerate() {
            let columns = c.width().unwrap_or(0);
            if used > 0 && ((index == 0 && overflows) || (c != ' ' && used + columns > width)) {
                lines.push(std::mem::take(&mut line));
                used = 0;
            }
            line.push(c);
            used += columns;
        }
    }
    lines.push(line);
    lines
}

/// The candidate that `typed` most likely meant, if any is close.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let score = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let contained = typed.len() >= 3 && candidate.contains(&typed);
        strsim::normalized_damerau_levenshtein(&typed, &candidate) + if contained { 0.4 } else { 0.0 }
    };
    let scored = candidates.into_iter().map(|candidate| (score(candidate), candidate));
    scored.filter(|(score, _)| *score >= 0.5).min_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, candidate)| candidate)
}

/// `; did you mean `x`?` for the nearest candidate, or nothing.
pub fn did_you_mean<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    nearest(typed, candidates).map(|word| format!("; did you mean `{word}`?")).unwrap_or_default()
}

/// `1 kernel`, `2 kernels`.
pub fn count(n: usize, noun: &str) -> String {
    if n == 1 { format!("1 {noun}") } else { format!("{n} {}", plural(noun)) }
}

pub fn plural(noun: &str) -> String {
    if noun.ends_with("ss") { format!("{noun}es") } else { format!("{noun}s") }
}

/// `16,777,216`.
pub fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// `42%` for a share of 0.42, and `4.2%` for a small one.
pub fn percent(share: f64) -> String {
    let decimals = if share < 0.0995 { 1 } else { 0 };
    format!("{:.decimals$}%", share * 100.0)
}

/// `a, b, c and 4 more`.
pub fn some_of(names: impl IntoIterator<Item = String>, most: usize) -> String {
    let mut names = names.into_iter();
    let shown = Vec::from_iter(names.by_ref().take(most)).join(", ");
    match names.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// One command line that a POSIX shell splits back into `words`.
pub fn shell_line<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    let quote = |word: S| {
        let word = word.as_ref();
        // shlex also quotes `=` and `,`, which makes every compiler flag hard to read.
        let plain = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_=+,./:@%".contains(c));
        if plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
    };
    words.into_iter().map(quote).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_become_visible() {
        assert_eq!(printable("a\x1b[2Jb\u{9b}c\u{202e}\n"), "a␛[2Jb\u{fffd}c\u{fffd}␊");
        assert_eq!(printable("ab\tc\t漢\td"), "ab  c   漢  d");
    }

    #[test]
    fn clipping_counts_columns() {
        assert_eq!(clip("漢字漢字", 5), "漢字…");
        assert_eq!(clip("abc", 3), "abc");
        assert_eq!(clip("abc", 0), "");
        assert_eq!(
            [9, 20, 0].map(|width| clip_middle("scan<漢字, 16, 8>", width)),
            ["scan<… 8>", "scan<漢字, 16, 8>", ""]
        );
    }

    #[test]
    fn wrapping_keeps_words_whole_where_it_can() {
        assert_eq!(wrap("one two three 漢字漢字漢字", 7), ["one two ", "three ", "漢字漢", "字漢字"]);
    }

    #[test]
    fn a_shell_gets_the_words_back() {
        let words = ["nvcc", "-DA=f(1, 2)", "it's $HOME", "", "-arch=sm_90", "~/*"];
        assert_eq!(shlex::split(&shell_line(words)).unwrap(), words);
    }
}
