//! Choosing rows by words such as `gemm`, `regs<128` and `!wrong`. Each table says what its words and columns mean.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use super::diagnostic::{Error, Result};

const OPERATORS: [(&str, &[Ordering]); 7] = [
    ("<=", &[Less, Equal]),
    (">=", &[Greater, Equal]),
    ("!=", &[Less, Greater]),
    ("==", &[Equal]),
    ("<", &[Less]),
    (">", &[Greater]),
    ("=", &[Equal]),
];

#[derive(Clone, Default)]
pub struct Filter {
    typed: String,
    words: Vec<String>,
}

/// A word such as `regs<128`.
pub struct Comparison<'a> {
    pub name: &'a str,
    pub wanted: &'a str,
    pub orders: &'static [Ordering],
}

impl Filter {
    pub fn new(typed: &str) -> Self {
        // `regs < 128` is one word.
        let mut words: Vec<String> = Vec::new();
        for word in typed.to_lowercase().split_whitespace() {
            let is_operator = word.starts_with(['<', '>', '=']) || word.starts_with("!=");
            match words.last_mut().filter(|last| is_operator || last.ends_with(['<', '>', '='])) {
                Some(last) => last.push_str(word),
                None => words.push(word.into()),
            }
        }
        Self { typed: typed.trim().into(), words }
    }

    pub fn text(&self) -> &str {
        &self.typed
    }

    /// Each word is in lower case, and comes without its `!`.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.words.iter().map(|word| word.strip_prefix('!').unwrap_or(word))
    }

    /// Whether every word `holds` for a row, or does not hold if it starts with `!`. Where that cannot be told, the row
    /// stays.
    pub fn passes(&self, holds: impl Fn(&str) -> Option<bool>) -> bool {
        self.words.iter().zip(self.words()).all(|(typed, word)| holds(word) != Some(typed.starts_with('!')))
    }

    /// A mistyped comparison would quietly match no name, and so hide every row.
    pub fn check(
        &self,
        figures: &[&str],
        is_understood: impl Fn(&Comparison) -> bool,
        is_in_a_name: impl Fn(&str) -> bool,
    ) -> Result<()> {
        for word in self.words() {
            if Comparison::of(word).is_some_and(|comparison| !is_understood(&comparison)) && !is_in_a_name(word) {
                let names = figures.join(", ");
                return Err(Error::input(format!(
                    "`{word}` compares no figure with a number; the figures are {names}"
                )));
            }
        }
        Ok(())
    }
}

impl<'a> Comparison<'a> {
    pub fn of(word: &'a str) -> Option<Self> {
        let ((name, wanted), orders) =
            OPERATORS.iter().find_map(|(sign, orders)| Some((word.split_once(sign)?, *orders)))?;
        Some(Self { name, wanted, orders })
    }

    /// Whether its name is one of `names`, which have spaces between them, or three letters or more of one.
    pub fn is_about(&self, names: &str) -> bool {
        self.name.len() >= 3 && names.split(' ').any(|full| full.starts_with(self.name))
    }

    /// The figure that it compares with, in µs, in bytes or as a share of 1.
    pub fn quantity(&self, is_share: bool) -> Option<f64> {
        let units = [("us", 1.0), ("µs", 1.0), ("ms", 1e3), ("s", 1e6), ("%", 1.0), ("k", 1024.0), ("", 1.0)];
        let number = units
            .iter()
            .find_map(|(unit, factor)| Some(self.wanted.strip_suffix(unit)?.parse::<f64>().ok()? * factor))?;
        let is_percent = self.wanted.ends_with('%') || number > 1.0;
        Some(if is_share && is_percent { number / 100.0 } else { number })
    }

    pub fn holds(&self, figure: f64, wanted: f64) -> bool {
        figure.partial_cmp(&wanted).is_some_and(|order| self.orders.contains(&order))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_is_in_percent_if_it_says_so_or_is_over_one() {
        let share = |word| Comparison::of(word).unwrap().quantity(true).unwrap();
        assert_eq!(["occ>1%", "occ>0.5%", "occ>50", "occ>0.5", "occ>1"].map(share), [0.01, 0.005, 0.5, 0.5, 1.0]);
    }
}
