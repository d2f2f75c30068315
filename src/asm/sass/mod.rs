//! Reads one kernel, and the functions that it calls, from the output of `nvdisasm -c -hex -gi -gp`.

mod control;
mod operands;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;

pub use control::Control;
pub use operands::{GENERAL_REGISTERS, STACK_POINTER};

use super::cubin::PTX_SECTION;
use super::listing::{self, Kind, Language, Line, Listing, Meaning, Name, Place, PlaceId, Places, Span, Transfer};
use super::ptx::unescaped_path;

const SECTION: &str = ".section\t.text.";
const INSTRUCTION_BYTES: u32 = 16;
/// Directives that only say where a function lies in the file.
const LAYOUT: [&str; 10] =
    [".section", ".sectionflags", ".sectioninfo", ".align", ".global", ".weak", ".local", ".type", ".size", ".other"];

/// A listing for each symbol, or `None` for one that `text` has no code for.
pub fn parse(text: &str, symbols: &[&str]) -> Vec<Option<Listing>> {
    let sections: HashMap<_, _> = text.split(SECTION).skip(1).filter_map(|rest| rest.split_once(',')).collect();
    symbols.iter().map(|symbol| kernel(&sections, symbol)).collect()
}

fn kernel(sections: &HashMap<&str, &str>, symbol: &str) -> Option<Listing> {
    let mut reader = Reader::default();
    let mut wanted = vec![*sections.get_key_value(symbol)?.0];
    let mut next = 0;
    while let Some(name) = wanted.get(next) {
        let start = reader.lines.len();
        reader.section(sections[name]);
        for line in &reader.lines[start..] {
            let named = symbols(line).filter_map(|span| sections.get_key_value(&line.text[span]));
            for (callee, _) in named {
                if !wanted.contains(callee) {
                    wanted.push(callee);
                }
            }
        }
        next += 1;
    }
    let Reader { mut lines, places, .. } = reader;
    link(&mut lines);
    Some(Listing::new(Language::Sass, lines, places))
}

#[derive(Default)]
struct Reader<'a> {
    lines: Vec<Line>,
    places: Places,
    /// The inline chain that is being read, innermost first.
    chain: Vec<(&'a str, u32)>,
    files: HashMap<&'a str, Arc<str>>,
    place: Option<PlaceId>,
    ptx_line: Option<u32>,
}

impl<'a> Reader<'a> {
    fn section(&mut self, text: &'a str) {
        // The next banner opens another section, or the table of symbols.
        let rows = text.lines().skip(1).map(str::trim_ascii).take_while(|row| !row.starts_with("//---"));
        for row in rows {
            self.row(row);
        }
        let is_padding = |line: &mut Line| line.kind == Kind::Label || line.text == "NOP";
        while self.lines.pop_if(is_padding).is_some() {}
    }

    fn row(&mut self, row: &'a str) {
        if let Some((file, line)) = row.strip_prefix("//## File \"").and_then(file_and_line) {
            // nvdisasm gives lines of the PTX under the name of its section, to which linking adds a number.
            if file.starts_with(PTX_SECTION) {
                self.ptx_line = Some(line);
            } else {
                self.chain.push((file, line));
            }
        } else if let Some(high) = encoding(row) {
            if let Some(word) = self.lines.last_mut().and_then(|line| line.encoding.as_mut()) {
                *word |= u128::from(high) << 64;
            }
        } else if let Some((address, rest)) = row.strip_prefix("/*").and_then(|rest| rest.split_once("*/")) {
            self.instruction(u32::from_str_radix(address, 16).ok(), rest);
        } else if row.ends_with(':') && !row.starts_with(".text.") {
            let kind = if row.starts_with(".L") { Kind::Label } else { Kind::Function };
            if kind == Kind::Function {
                (self.place, self.ptx_line) = (None, None);
            }
            self.lines.push(Line::heading(kind, row.into()));
        } else if let Some(first) = row.split_ascii_whitespace().next()
            && !(LAYOUT.contains(&first) || first.starts_with("//") || first.starts_with(".text."))
        {
            self.lines.push(Line { opaque: true, ..Line::split(Kind::Directive, listing::single_spaced(row)) });
        }
    }

    fn instruction(&mut self, address: Option<u32>, rest: &str) {
        if !self.chain.is_empty() {
            self.place = None;
            for (file, line) in self.chain.drain(..).rev() {
                let file = self.files.entry(file).or_insert_with(|| unescaped_path(file)).clone();
                self.place = Some(self.places.add(Place { file, line }, self.place));
            }
        }
        let (text, tail) = rest.split_once(';').unwrap_or((rest, ""));
        // Only newer releases write this note, and it would make the same spill differ between two of them.
        let text = text.trim_ascii_end().trim_end_matches("(*\"SpillRefill\"*)");
        let mut line = Line::split(Kind::Instruction, listing::single_spaced(text));
        (line.address, line.place, line.ptx_line) = (address, self.place, self.ptx_line);
        line.encoding = encoding(tail.trim_ascii_start()).map(u128::from);
        operands::interpret(&mut line);
        self.lines.push(line);
    }
}

fn file_and_line(text: &str) -> Option<(&str, u32)> {
    let (file, rest) = text.split_once("\", line ")?;
    Some((file, rest.split(' ').next()?.parse().ok()?))
}

fn encoding(text: &str) -> Option<u64> {
    u64::from_str_radix(text.strip_prefix("/* 0x")?.strip_suffix(" */")?, 16).ok()
}

/// The labels and symbols that an instruction names. They all stand in parentheses.
fn symbols(line: &Line) -> impl Iterator<Item = Span> {
    let text = &line.text;
    let mut at = if line.is_instruction() { text.find('(').unwrap_or(text.len()) } else { text.len() };
    let ends = |c: char| "()\", @".contains(c);
    std::iter::from_fn(move || {
        let start = at + text[at..].find(|c| !ends(c))?;
        at = text[start..].find(ends).map_or(text.len(), |length| start + length);
        Some(start..at)
    })
}

/// Points each mention of a label or function at its line, and masks the numbers that are only code addresses.
fn link(lines: &mut [Line]) {
    let headings = lines.iter().enumerate().filter(|(_, line)| matches!(line.kind, Kind::Label | Kind::Function));
    let headings: HashMap<_, _> = headings.map(|(at, line)| (line.text.trim_end_matches(':').to_owned(), at)).collect();
    let mut return_address = None;
    for line in lines.iter_mut().rev().filter(|line| line.is_instruction()) {
        let mut names = Vec::new();
        for span in symbols(line) {
            if let Some(&target) = headings.get(line.text[span.clone()].trim_start_matches(".text.")) {
                names.push(Name { span, mask: "label".into(), meaning: Meaning::Target(target) });
            }
        }
        line.opaque |= matches!(line.transfer, Transfer::Call | Transfer::Jump) && names.is_empty();
        if let Some(span) = code_address(line, return_address) {
            names.push(Name { span, mask: "address".into(), meaning: Meaning::Other });
            return_address = None;
        }
        match line.transfer {
            Transfer::Next => {}
            Transfer::Call if line.has("REL") => return_address = next_address(line),
            _ => return_address = None,
        }
        line.names.extend(names);
        line.names.sort_by_key(|name| name.span.start);
        line.names.dedup_by(|later, earlier| later.span.start < earlier.span.end);
    }
}

fn next_address(line: &Line) -> Option<u32> {
    Some(line.address?.saturating_add(INSTRUCTION_BYTES))
}

/// Where a line has a code address as a plain number: that to which the next call returns, or the one that BRX subtracts.
fn code_address(line: &Line, return_address: Option<u32>) -> Option<Span> {
    match line.opcode() {
        "MOV" | "IMAD" => {
            let before = line.text.strip_suffix(&format!(", {:#x}", return_address?))?;
            Some(before.len() + ", ".len()..line.text.len())
        }
        "BRX" | "BRXU" => {
            let number = format!(" -{:#x} ", next_address(line)?);
            let at = line.text.rfind(&number)?;
            Some(at + 1..at + number.len())
        }
        _ => None,
    }
}
