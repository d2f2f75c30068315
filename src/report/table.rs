//! The one table under every text format.

use unicode_width::UnicodeWidthStr;

use crate::support::text;

/// Stands for a figure that is not known.
pub const UNKNOWN: &str = "-";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Align {
    Left,
    Right,
}

#[derive(Clone, Debug, Default)]
pub struct Table {
    pub columns: Vec<(String, Align)>,
    /// Raw text, which each format makes safe in its own way.
    pub rows: Vec<Vec<String>>,
}

impl Table {
    /// A heading that starts with `>` is that of a right-aligned column.
    pub fn new<S: AsRef<str>>(headings: impl IntoIterator<Item = S>) -> Self {
        let column = |heading: S| match heading.as_ref().strip_prefix('>') {
            Some(rest) => (rest.to_owned(), Align::Right),
            None => (heading.as_ref().to_owned(), Align::Left),
        };
        Self::with_columns(headings.into_iter().map(column))
    }

    pub fn with_columns(columns: impl IntoIterator<Item = (impl Into<String>, Align)>) -> Self {
        Self { columns: columns.into_iter().map(|(heading, align)| (heading.into(), align)).collect(), rows: vec![] }
    }

    pub fn push(&mut self, row: impl IntoIterator<Item = String>) {
        self.rows.push(row.into_iter().collect());
    }

    /// Aligned columns for a terminal.
    pub fn text(&self) -> String {
        let rows = self.aligned(|cell| text::printable(cell).into_owned());
        rows.iter().map(|cells| cells.join("  ").trim_end().to_owned() + "\n").collect()
    }

    pub fn markdown(&self) -> String {
        self.markdown_with(markdown_text)
    }

    /// `safe` makes Markdown of each cell.
    pub fn markdown_with(&self, safe: impl Fn(&str) -> String) -> String {
        let mut rows = self.aligned(safe);
        let rule = |(heading, (_, align)): (&String, &(String, Align))| {
            "-".repeat(heading.width().max(2) - 1) + if *align == Align::Right { ":" } else { "-" }
        };
        rows.insert(1, rows[0].iter().zip(&self.columns).map(rule).collect());
        rows.iter().map(|cells| format!("| {} |\n", cells.join(" | "))).collect()
    }

    /// Text that a spreadsheet would run as a formula gets an apostrophe in front.
    pub fn csv(&self) -> String {
        let safe = |cell: &str| {
            let cell = text::printable(cell);
            let is_formula =
                cell.trim_start().starts_with(['=', '+', '-', '@']) && !cell.parse::<f64>().is_ok_and(f64::is_finite);
            if is_formula { format!("'{cell}") } else { cell.into_owned() }
        };
        let mut writer = csv::Writer::from_writer(Vec::new());
        for row in self.cells(safe) {
            writer.write_record(row).expect("each row has a cell for each column, and memory takes any write");
        }
        String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into_owned()
    }

    /// The headings, then the rows.
    fn cells(&self, safe: impl Fn(&str) -> String) -> Vec<Vec<String>> {
        let headings = self.columns.iter().map(|(heading, _)| safe(heading)).collect();
        let cells = |row: &Vec<String>| {
            (0..self.columns.len()).map(|column| safe(row.get(column).map_or("", String::as_str))).collect()
        };
        std::iter::once(headings).chain(self.rows.iter().map(cells)).collect()
    }

    fn aligned(&self, safe: impl Fn(&str) -> String) -> Vec<Vec<String>> {
        let mut rows = self.cells(safe);
        for (column, (_, align)) in self.columns.iter().enumerate() {
            let width = rows.iter().map(|row| row[column].width()).max().unwrap_or(0);
            for cell in rows.iter_mut().map(|row| &mut row[column]) {
                let padding = " ".repeat(width - cell.width());
                cell.insert_str(if *align == Align::Left { cell.len() } else { 0 }, &padding);
            }
        }
        rows
    }
}

/// One line that Markdown shows as it is.
pub fn markdown_text(raw: &str) -> String {
    let chars: Vec<_> = text::printable(raw).chars().collect();
    let is_in_word =
        |at: usize| at > 0 && [at - 1, at + 1].iter().all(|&i| chars.get(i).is_some_and(|c| c.is_alphanumeric()));
    let escape = |(at, &c): (usize, &char)| match c {
        '<' => "&lt;".into(),
        '>' => "&gt;".into(),
        '&' => "&amp;".into(),
        '_' if is_in_word(at) => c.into(),
        '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' | '#' => format!("\\{c}"),
        _ => c.to_string(),
    };
    chars.iter().enumerate().map(escape).collect()
}

pub fn figure(value: Option<impl ToString>) -> String {
    value.map_or(UNKNOWN.into(), |value| value.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hostile() -> Table {
        let mut table = Table::new(["name", ">n"]);
        table.push(["=cmd|' /C calc'!A0", "-4"].map(String::from));
        table.push(["<b>a_b</b>, *\"c\"\n", "-x"].map(String::from));
        table
    }

    #[test]
    fn a_spreadsheet_finds_no_formula() {
        assert_eq!(hostile().csv(), "name,n\n'=cmd|' /C calc'!A0,-4\n\"<b>a_b</b>, *\"\"c\"\"␊\",'-x\n");
    }

    #[test]
    fn markdown_finds_no_markup() {
        let page = hostile().markdown();
        assert!(page.contains(r"| =cmd\|' /C calc'!A0 ") && page.contains(r"&lt;b&gt;a_b&lt;/b&gt;, \*"), "{page}");
        assert!(page.lines().nth(1).unwrap().ends_with("- | -: |"));
    }
}
