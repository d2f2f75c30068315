//! A diff as words, as text and as JSON. The command and the TUI share the words.

mod figures;
pub mod json;
mod main_loop;
pub mod summary;
pub mod text;
mod unrolling;
pub mod variants;

use unicode_width::UnicodeWidthStr;

use crate::analysis::diff::Change;
use crate::support::text::{clip, plural};

/// What a piece of text stands for. Its colour only repeats what its words or signs say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Dim,
    Title,
    Good,
    Bad,
    Side(usize),
    Change(Change),
    /// The operand that changed.
    Marked(Change),
}

/// Printable text that is not broken across lines.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Piece {
    pub tone: Tone,
    pub text: String,
}

impl Tone {
    pub fn on(self, text: impl AsRef<str>) -> Piece {
        Piece { tone: self, text: crate::support::text::printable(text.as_ref()).into() }
    }
}

/// `3`, or `3 → 4`.
fn change<T: PartialEq + ToString>([a, b]: [T; 2]) -> String {
    if a == b { b.to_string() } else { format!("{} → {}", a.to_string(), b.to_string()) }
}

/// `1 instruction`, or `1 → 2 instructions`.
fn count_of_both(counts: [usize; 2], noun: &str) -> String {
    format!("{} {}", change(counts), noun_for(counts, noun))
}

fn noun_for(counts: [usize; 2], noun: &str) -> String {
    if counts == [1, 1] { noun.into() } else { plural(noun) }
}

/// Pieces that go on one line if they fit, and else continue further in.
#[derive(Clone, Debug, Default)]
pub struct Paragraph {
    pub indent: usize,
    pub pieces: Vec<Piece>,
    /// This ends the last line, and is cut off to fit there.
    pub quote: Option<Piece>,
}

impl Paragraph {
    pub fn new(indent: usize, pieces: impl IntoIterator<Item = Piece>) -> Self {
        Self { indent, pieces: pieces.into_iter().collect(), quote: None }
    }

    /// Adds text that may be broken at any space.
    pub fn words(mut self, tone: Tone, text: &str) -> Self {
        self.pieces.extend(text.split_inclusive(' ').map(|word| tone.on(word)));
        self
    }

    pub fn wrap(&self, width: usize) -> Vec<Vec<Piece>> {
        let mut lines = Vec::new();
        let (mut line, mut used) = (vec![Tone::Plain.on(" ".repeat(self.indent))], self.indent);
        for piece in &self.pieces {
            if line.len() > 1 && used + piece.text.trim_end().width() > width {
                used = self.indent + 2;
                lines.push(std::mem::replace(&mut line, vec![Tone::Plain.on(" ".repeat(used))]));
            }
            used += piece.text.width();
            line.push(piece.clone());
        }
        if let Some(quote) = &self.quote {
            line.push(quote.tone.on(clip(&quote.text, width.saturating_sub(used))));
        }
        lines.push(line);
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_wrap_and_a_quote_is_cut_off() {
        let row = Paragraph::new(0, []).words(Tone::Plain, "65% of the time k.cu:3 ");
        let row = Paragraph { quote: Some(Tone::Dim.on("sum += a[i] * b[i];")), ..row };
        let text = |line: &Vec<Piece>| line.iter().map(|piece| piece.text.as_str()).collect::<String>();
        assert_eq!(Vec::from_iter(row.wrap(18).iter().map(text)), ["65% of the time ", "  k.cu:3 sum += a…"]);
    }
}
