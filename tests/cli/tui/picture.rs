//! A screen as text that can be reviewed: its characters, then a map of their styles, then the map's legend.
//!
//! The map has a letter for each cell. An empty cell on the commonest background is left blank there.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;
use vt100::{Cell, Color};

const LETTERS: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789αβγδεζηθικλμξπρστφχψω";

pub fn picture(screen: &vt100::Screen) -> String {
    let (height, width) = screen.size();
    let mut text = Vec::new();
    let mut styles = Vec::new();
    for row in 0..height.get() {
        let cells: Vec<_> = (0..width.get()).map(|column| screen.cell(row, column).unwrap()).collect();
        text.push(cells.iter().map(|cell| character(cell)).collect::<String>());
        styles.push(cells.into_iter().map(style).collect::<Vec<_>>());
    }
    let legend = legend(&styles);
    let mut lines: Vec<_> = text.iter().map(|line| mask(line)).collect();
    lines.push("=".repeat(width.get().into()));
    lines.extend(styles.iter().map(|row| row.iter().map(|style| legend[style]).collect()));
    lines.push("=".repeat(width.get().into()));
    lines.extend(legend.iter().map(|(style, letter)| format!("{letter}  {style}")));
    lines.iter().map(|line| format!("{}\n", line.trim_end())).collect()
}

fn character(cell: &Cell) -> &str {
    if cell.has_contents() || cell.is_wide_continuation() { cell.contents() } else { " " }
}

/// Hides the random part of the sandbox's name.
fn mask(line: &str) -> String {
    static SANDBOX: std::sync::LazyLock<Regex> = std::sync::LazyLock::new(|| Regex::new(r"\.tmp\w{6}").unwrap());
    SANDBOX.replace_all(line, ".tmpXXXXXX").into()
}

/// Describes what can be seen of a cell's style, which for most empty cells is the background alone.
fn style(cell: &Cell) -> String {
    let background = format!("on {}", colour(cell.bgcolor()));
    if cell.contents().trim().is_empty() && !cell.underline() && !cell.inverse() {
        return background;
    }
    let mut style = format!("{} {background}", colour(cell.fgcolor()));
    for (is_set, attribute) in [
        (cell.bold(), " bold"),
        (cell.dim(), " faint"),
        (cell.italic(), " italic"),
        (cell.underline(), " underlined"),
        (cell.inverse(), " reversed"),
    ] {
        if is_set {
            style += attribute;
        }
    }
    style
}

fn colour(colour: Color) -> String {
    match colour {
        Color::Default => "default".into(),
        Color::Idx(index) => format!("colour {index}"),
        Color::Rgb(red, green, blue) => format!("#{red:02x}{green:02x}{blue:02x}"),
    }
}

fn legend(styles: &[Vec<String>]) -> BTreeMap<&String, char> {
    let mut distinct: BTreeSet<_> = styles.iter().flatten().collect();
    let count = |style: &String| styles.iter().flatten().filter(|other| *other == style).count();
    let commonest = *distinct.iter().max_by_key(|style| count(style)).unwrap();
    distinct.remove(commonest);
    assert!(distinct.len() <= LETTERS.chars().count(), "the screen has more styles than there are letters");
    distinct.into_iter().zip(LETTERS.chars()).chain([(commonest, ' ')]).collect()
}
