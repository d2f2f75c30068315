//! Gives back its source lines to the PTX that was inside a cubin.
//!
//! There, each `.loc` has become an empty line, so the instructions between two empty lines share their place. The
//! cubin's tables give each machine instruction a line of that PTX and a place in the source, which joins the two.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;

use crate::asm::listing::{Listing, Place};

/// An inlined `.loc` must name its function, by a label in `.debug_str`. Nothing here shows that name.
const FUNCTION_NAME: &str = "$L__warpdial_inlined";

/// A place, and then each call that it was inlined at.
type Chain<'a> = Vec<&'a Place>;

/// `listings` are the SASS that the cubin has of `ptx`.
pub fn with_lines_of(ptx: &str, listings: &[Listing]) -> String {
    let mut chains_by_line = HashMap::<u32, Vec<Chain>>::new();
    for listing in listings {
        for line in &listing.lines {
            if let (Some(ptx_line), Some(place)) = (line.ptx_line, line.place) {
                chains_by_line.entry(ptx_line).or_default().push(listing.places.chain(Some(place)).collect());
            }
        }
    }
    let lines: Vec<_> = (1..).zip(without_debug_sections(ptx).lines()).collect();
    let mut writer = Writer::default();
    for run in lines.chunk_by(|(_, line), _| !line.is_empty()) {
        let chains = run.iter().filter_map(|(number, _)| chains_by_line.get(number)).flatten();
        let mut place = Some(most_common(chains));
        for (_, line) in run {
            if is_instruction(line)
                && let Some(chain) = place.take()
            {
                writer.locate(chain);
            }
            writer.line(line);
        }
    }
    writer.finish()
}

/// They come last, and have lost their data.
fn without_debug_sections(ptx: &str) -> &str {
    ptx.find("\n.section").map_or(ptx, |start| &ptx[..=start])
}

fn is_instruction(line: &str) -> bool {
    line.starts_with(|c: char| c == '@' || c.is_ascii_lowercase()) && (line.contains(';') || line.contains("call"))
}

/// The assembler moves some instructions, and gives those the place of their new neighbours.
fn most_common<'a>(chains: impl Iterator<Item = &'a Chain<'a>>) -> &'a [&'a Place] {
    let mut counts = BTreeMap::<_, usize>::new();
    for chain in chains {
        *counts.entry(chain).or_default() += 1;
    }
    counts.into_iter().max_by_key(|(_, count)| *count).map_or(&[], |(chain, _)| chain)
}

#[derive(Default)]
struct Writer<'a> {
    text: String,
    files: Vec<&'a str>,
    /// A column tells apart the inlined copies of one line, since `inlined_at` knows a call by its position alone.
    columns: HashMap<&'a [&'a Place], usize>,
}

impl<'a> Writer<'a> {
    fn line(&mut self, line: &str) {
        let _ = writeln!(self.text, "{line}");
    }

    /// An empty chain stands for code whose line is not known.
    fn locate(&mut self, chain: &'a [&'a Place]) {
        if chain.is_empty() {
            return self.line(".loc\t1 0 0");
        }
        let mut caller = String::new();
        for depth in (0..chain.len()).rev() {
            let position = self.position(&chain[depth..]);
            self.line(&format!(".loc\t{position}{caller}"));
            caller = format!(", function_name {FUNCTION_NAME}, inlined_at {position}");
        }
    }

    fn position(&mut self, chain: &'a [&'a Place]) -> String {
        let place = chain[0];
        let file = self.files.iter().position(|file| **file == *place.file).unwrap_or_else(|| {
            self.files.push(&place.file);
            self.files.len() - 1
        });
        let next = self.columns.len() + 1;
        format!("{} {} {}", file + 1, place.line, self.columns.entry(chain).or_insert(next))
    }

    fn finish(mut self) -> String {
        if self.files.is_empty() {
            self.files.push("");
        }
        for (number, file) in (1..).zip(std::mem::take(&mut self.files)) {
            self.line(&format!(".file\t{number} \"{}\"", file.replace('\\', r"\\").replace('"', r"\042")));
        }
        self.line(&format!(".section\t.debug_str\n{{\n{FUNCTION_NAME}:\n.b8 63,0\n}}"));
        self.text
    }
}
