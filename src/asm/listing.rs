//! One kernel with its callees, as parsed lines. SASS and PTX share this model, and so everything built on it.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use super::names;
use super::opcodes::Class;
pub use super::places::{Place, PlaceId, Places};

/// A span is a range of bytes in a text.
pub type Span = Range<usize>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Sass,
    Ptx,
}

impl fmt::Display for Language {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::Sass { "SASS" } else { "PTX" })
    }
}

/// In SASS this is one of the machine's registers, the general ones first. In PTX it is one declared name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Register(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Read,
    Write,
    Update,
}

/// An instruction's use of `width` neighbouring registers, of which it names the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub first: Register,
    pub width: u32,
    pub role: Role,
}

impl Access {
    pub fn registers(self) -> impl Iterator<Item = Register> {
        (self.first.0..self.first.0 + self.width).map(Register)
    }
}

/// A part of a line that the compiler was free to spell otherwise: a register, a label, a hint.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name {
    pub span: Span,
    /// What stands for it when lines are compared.
    pub mask: Cow<'static, str>,
    pub meaning: Meaning,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    Register(Access),
    /// The index of a label or function in the listing.
    Target(usize),
    Other,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Kind {
    #[default]
    Instruction,
    Function,
    Label,
    Directive,
}

/// Where a thread goes after an instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Transfer {
    #[default]
    Next,
    /// It goes to one of the instruction's targets.
    Jump,
    /// It goes to a function, which shares the caller's registers and comes back to the next line.
    Call,
    Return,
    Exit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    Global,
    Shared,
    Local,
    /// A generic address, which may be any of them.
    Any,
}

/// What an instruction does beyond its registers, and so what it may not be moved past.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SideEffect {
    #[default]
    None,
    Reads(Memory),
    Writes(Memory),
    /// Nothing may pass it.
    Fence,
}

/// A result that is known without knowing the operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plain {
    Zero,
    /// The result is a copy of the one register that the instruction reads.
    Copy,
}

#[derive(Clone, Debug, Default)]
pub struct Line {
    pub kind: Kind,
    /// It has single spaces, and no closing semicolon.
    pub text: String,
    /// The opcode with its modifiers. What comes before it is the guard: `@!P0`.
    pub mnemonic: Span,
    pub operands: Vec<Span>,
    /// The operands whose order does not matter.
    pub commutes: Range<usize>,
    /// They are in the order of the text.
    pub names: Vec<Name>,
    pub class: Class,
    pub transfer: Transfer,
    /// Its transfer depends on a predicate, so the next line may run too.
    pub conditional: bool,
    pub effect: SideEffect,
    pub plain: Option<Plain>,
    /// It may use registers beyond those in `names`.
    pub opaque: bool,
    /// A load or store at a fixed place of the stack, as a spill is.
    pub on_stack: bool,
    /// Only SASS has addresses and encodings.
    pub address: Option<u32>,
    pub encoding: Option<u128>,
    pub place: Option<PlaceId>,
    /// The line of the PTX file that it is, or was made from.
    pub ptx_line: Option<u32>,
}

impl Line {
    /// Finds the guard, mnemonic and operands of an instruction or a directive.
    pub fn split(kind: Kind, text: String) -> Self {
        let start = if text.starts_with('@') { text.find(' ').map_or(0, |at| at + 1) } else { 0 };
        let end = text[start..].find([' ', '(', '[', '{']).map_or(text.len(), |at| start + at);
        let mut operands = Vec::new();
        let (mut depth, mut from) = (0, end);
        for (at, byte) in text.bytes().enumerate().skip(end).chain([(text.len(), b',')]) {
            match byte {
                b'(' | b'[' | b'{' => depth += 1,
                b')' | b']' | b'}' => depth -= 1,
                b',' if depth == 0 || at == text.len() => {
                    let first = at - text[from..at].trim_start().len();
                    if first < at {
                        operands.push(first..first + text[first..at].trim_end().len());
                    }
                    from = at + 1;
                }
                _ => {}
            }
        }
        Self { kind, text, mnemonic: start..end, operands, conditional: start > 0, ..Self::default() }
    }

    /// A label or a function's name, which may be spelt in any way.
    pub fn heading(kind: Kind, text: String) -> Self {
        let mask = if kind == Kind::Label { "label" } else { "function" };
        let name = Name { span: 0..text.len(), mask: mask.into(), meaning: Meaning::Other };
        Self { kind, mnemonic: 0..text.len(), text, names: vec![name], ..Self::default() }
    }

    pub fn is_instruction(&self) -> bool {
        self.kind == Kind::Instruction
    }

    /// Whether its guard is always false.
    pub fn never_runs(&self) -> bool {
        self.text.starts_with("@!PT ")
    }

    /// Whether it is a load or store on the stack, at any place.
    pub fn accesses_stack(&self) -> bool {
        self.class == Class::Local && matches!(self.opcode(), "LDL" | "STL" | "ld" | "st")
    }

    pub fn mnemonic(&self) -> &str {
        &self.text[self.mnemonic.clone()]
    }

    /// `FFMA` of `FFMA.FTZ.RZ`, and `.reg` of `.reg`.
    pub fn opcode(&self) -> &str {
        let mnemonic = self.mnemonic();
        &mnemonic[..mnemonic.bytes().skip(1).position(|byte| byte == b'.').map_or(mnemonic.len(), |at| at + 1)]
    }

    pub fn modifiers(&self) -> impl Iterator<Item = &str> {
        self.mnemonic()[self.opcode().len()..].split('.').skip(1)
    }

    pub fn has(&self, modifier: &str) -> bool {
        self.modifiers().any(|own| own == modifier)
    }

    pub fn operand(&self, index: usize) -> &str {
        self.operands.get(index).map_or("", |span| &self.text[span.clone()])
    }

    /// The registers and symbols in those of these operands that it has.
    pub fn operand_names(&self, operands: Range<usize>) -> impl Iterator<Item = &str> {
        let spans = operands.filter_map(|index| self.operands.get(index));
        spans.flat_map(|span| words(&self.text, span.clone())).map(|word| &self.text[word])
    }

    /// The guard is empty for an instruction that always runs.
    pub fn guard(&self) -> Span {
        0..self.mnemonic.start.saturating_sub(1)
    }

    pub fn accesses(&self) -> impl Iterator<Item = (&Span, Access)> {
        self.names.iter().filter_map(|name| match name.meaning {
            Meaning::Register(access) => Some((&name.span, access)),
            _ => None,
        })
    }

    /// Each register read, with where its name starts.
    pub fn reads(&self) -> impl Iterator<Item = (usize, Register)> {
        let read = self.accesses().filter(|(_, access)| access.role != Role::Write);
        read.flat_map(|(span, access)| access.registers().map(|register| (span.start, register)))
    }

    pub fn writes(&self) -> impl Iterator<Item = Register> {
        self.accesses().filter(|(_, access)| access.role != Role::Read).flat_map(|(_, access)| access.registers())
    }

    pub fn targets(&self) -> impl Iterator<Item = usize> {
        self.names.iter().filter_map(|name| if let Meaning::Target(line) = name.meaning { Some(line) } else { None })
    }

    /// The pieces of `span`, with each name replaced by its mask.
    pub fn masked(&self, span: Span) -> impl Iterator<Item = &str> {
        let inside = self.names.iter().filter(move |name| span.start <= name.span.start && name.span.end <= span.end);
        let mut from = span.start;
        let cuts = inside.map(|name| (name.span.clone(), &*name.mask)).chain([(span.end..span.end, "")]);
        cuts.flat_map(move |(cut, mask)| [&self.text[std::mem::replace(&mut from, cut.end)..cut.start], mask])
    }
}

#[derive(Clone, Debug)]
pub struct Listing {
    pub language: Language,
    pub lines: Vec<Line>,
    pub places: Places,
}

impl Listing {
    /// Leaves out the labels that nothing names: they are there for debuggers, and would only split blocks.
    pub fn new(language: Language, mut lines: Vec<Line>, places: Places) -> Self {
        let mut is_kept: Vec<_> = lines.iter().map(|line| line.kind != Kind::Label).collect();
        for target in lines.iter().flat_map(Line::targets) {
            is_kept[target] = true;
        }
        let mut new_index = Vec::with_capacity(lines.len());
        let mut count = 0;
        for &is_kept in &is_kept {
            new_index.push(count);
            count += usize::from(is_kept);
        }
        let mut is_kept = is_kept.into_iter();
        lines.retain(|_| is_kept.next() == Some(true));
        for name in lines.iter_mut().flat_map(|line| &mut line.names) {
            if let Meaning::Target(target) = &mut name.meaning {
                *target = new_index[*target];
            }
        }
        Self { language, lines, places }
    }

    /// The line of the kernel's own file that a line of the listing comes from.
    pub fn place(&self, line: usize) -> Option<&Place> {
        self.places.own(self.lines[line].place)
    }

    /// The name, fit for reading, of the function whose heading is at `line`.
    pub fn function_name(&self, line: usize) -> String {
        let line = &self.lines[line];
        let own = line.names.iter().find(|name| matches!(name.meaning, Meaning::Target(_)));
        let symbol = own.map_or(line.text.trim_end_matches(':'), |name| &line.text[name.span.clone()]);
        // ptxas names a callee `$caller$callee`, and its private copy of one `callee$7`.
        let symbol = symbol.rsplit('$').find(|part| part.parse::<u32>().is_err()).unwrap_or(symbol);
        names::without_signature(&names::demangle(symbol)).into()
    }
}

/// The identifiers of `text[within]`, leaving out numbers and the modifiers that follow a dot.
pub fn words(text: &str, within: Span) -> impl Iterator<Item = Span> {
    let bytes = &text.as_bytes()[..within.end];
    let in_word = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'%');
    let mut at = within.start;
    let all = std::iter::from_fn(move || {
        let start = at + bytes[at..].iter().position(|&byte| in_word(byte))?;
        at = bytes[start..].iter().position(|&byte| !in_word(byte)).map_or(bytes.len(), |length| start + length);
        Some(start..at)
    });
    all.filter(|word| !bytes[word.start].is_ascii_digit() && !bytes[..word.start].ends_with(b"."))
}

/// `text` with one space wherever it had any.
pub fn single_spaced(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for word in text.split_ascii_whitespace() {
        out.push_str(if out.is_empty() || word == "," { "" } else { " " });
        out.push_str(word);
    }
    out
}
