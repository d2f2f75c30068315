//! What each name in a function stands for. Every pair of braces is a scope, in which a name may be declared anew.

use std::collections::HashMap;

use super::{operands, statements};
use crate::asm::listing::{self, Access, Kind, Line, Meaning, Name, Register, Role, Span};
use crate::asm::names;

pub type Scope = usize;
pub const FILE_SCOPE: Scope = 0;

/// A part of a register's type, and the mask of such registers. Any other register is `%rs`.
const REGISTER_MASKS: [(&str, &str); 5] = [("pred", "%p"), ("16x2", "%r"), ("128", "%rq"), ("64", "%rd"), ("32", "%r")];

/// The names of strings and other literals start so, and go on with a number. What they hold is in their declarations.
const LITERALS: [&str; 2] = ["$str", "__unnamed_"];

#[derive(Clone)]
enum Declared {
    /// One register, or with `%r<9>` a numbered family of them. The mask gives their size.
    Registers { mask: &'static str, numbered: bool },
    /// The line of a label or function.
    Heading(usize),
    /// A variable, with the part of its name that does not depend on the kernel's or the file's.
    Variable(String),
}

#[derive(Default)]
struct Names {
    parent: Scope,
    declared: HashMap<String, Declared>,
    /// The declared registers that some instruction has named so far.
    registers: HashMap<String, Register>,
}

pub struct Scopes {
    scopes: Vec<Names>,
    next_register: u32,
    /// How many variables have each mask, counted apart for the file's scope and for all others.
    mask_counts: HashMap<(bool, String), usize>,
}

impl Scopes {
    pub fn new() -> Self {
        Self { scopes: vec![Names::default()], next_register: operands::CARRY.0 + 1, mask_counts: HashMap::new() }
    }

    pub fn open(&mut self, parent: Scope) -> Scope {
        self.scopes.push(Names { parent, ..Names::default() });
        self.scopes.len() - 1
    }

    pub fn parent(&self, scope: Scope) -> Scope {
        self.scopes[scope].parent
    }

    fn declare(&mut self, scope: Scope, name: &str, what: Declared) {
        self.scopes[scope].declared.insert(name.into(), what);
    }

    /// Declares the label or function that is at `line` of the listing.
    pub fn declare_heading(&mut self, scope: Scope, name: &str, line: usize) {
        self.declare(scope, name, Declared::Heading(line));
    }

    /// Declares a variable, or a function without a body, that all kernels of the file share. It is known by its whole
    /// name, since the host or another kernel decides what it holds. Only the `kernel`'s own name is left out of that.
    pub fn declare_global(&mut self, name: &str, kernel: &str) {
        if let Some(literal) = LITERALS.iter().find(|prefix| name.starts_with(**prefix)) {
            return self.declare_masked(FILE_SCOPE, name, literal.to_string());
        }
        let [whole, kernel] = [name, kernel].map(|symbol| names::stable(&names::demangle(symbol)));
        let mask = match whole.rsplit_once("::") {
            Some((home, own)) if names::without_signature(home) == names::without_signature(&kernel) => {
                format!("kernel::{own}")
            }
            _ => whole,
        };
        self.declare_masked(FILE_SCOPE, name, mask);
    }

    /// Declares a parameter, or a variable that lives no longer than a block. Only a name that the compiler made up
    /// needs a mask, so any other is left as it is.
    pub fn declare_variable(&mut self, scope: Scope, name: &str) {
        let mask = match name.rfind("_param_") {
            Some(at) => name[at..].to_owned(),
            None if name.starts_with("__local_depot") => "__local_depot".into(),
            None if name.starts_with("_Z") || name.starts_with("__nv_static_") => {
                names::demangle(name).rsplit("::").next().unwrap_or(name).into()
            }
            None => return,
        };
        self.declare_masked(scope, name, mask);
    }

    /// Variables with the same mask are told apart by their order.
    fn declare_masked(&mut self, scope: Scope, name: &str, mut mask: String) {
        let count = self.mask_counts.entry((scope == FILE_SCOPE, mask.clone())).or_default();
        if *count > 0 {
            mask = format!("{mask}#{count}");
        }
        *count += 1;
        self.declare(scope, name, Declared::Variable(mask));
    }

    /// Declares the registers or the variable of a directive, if it has any.
    pub fn declare_from(&mut self, scope: Scope, directive: &Line) {
        let text = &directive.text;
        if directive.opcode() == ".reg" {
            self.declare_registers(scope, text);
        } else if let Some(name) = statements::declared_name(text) {
            self.declare_variable(scope, name);
        }
    }

    fn declare_registers(&mut self, scope: Scope, text: &str) {
        let names: Vec<_> = listing::words(text, 0..text.len()).collect();
        let Some(first) = names.first() else { return };
        let types = &text[..first.start];
        let mask = REGISTER_MASKS.iter().find(|(part, _)| types.contains(part)).map_or("%rs", |(_, mask)| mask);
        for name in names {
            let numbered = text[name.end..].starts_with('<');
            self.declare(scope, &text[name], Declared::Registers { mask, numbered });
        }
    }

    /// The declared names among a line's guard and operands. Every register is taken as read.
    pub fn names_in(&mut self, line: &Line, scope: Scope) -> Vec<Name> {
        let mut names = Vec::new();
        for part in [line.guard(), line.mnemonic.end..line.text.len()] {
            for word in listing::words(&line.text, part) {
                names.extend(self.name(scope, line, word));
            }
        }
        names.dedup_by(|later, earlier| later.span.start < earlier.span.end);
        names
    }

    fn name(&mut self, scope: Scope, line: &Line, mut span: Span) -> Option<Name> {
        let word = &line.text[span.clone()];
        let (home, declared) = self.look_up(scope, word)?;
        let (mask, meaning) = match declared.clone() {
            Declared::Variable(mask) => (mask.into(), Meaning::Other),
            Declared::Heading(at) => ("label".into(), Meaning::Target(at)),
            Declared::Registers { mask, .. } if line.kind == Kind::Directive => {
                // The mask also covers the count of `%r<9>`.
                let after = &line.text[span.end..];
                if after.starts_with('<') {
                    span.end += after.find('>').map_or(after.len(), |close| close + 1);
                }
                (mask.into(), Meaning::Other)
            }
            Declared::Registers { mask, .. } => {
                let access = Access { first: self.register(home, word), width: 1, role: Role::Read };
                (mask.into(), Meaning::Register(access))
            }
        };
        Some(Name { span, mask, meaning })
    }

    /// The innermost declaration of `word`, and the scope that has it.
    fn look_up(&self, mut scope: Scope, word: &str) -> Option<(Scope, &Declared)> {
        let family = word.trim_end_matches(|c: char| c.is_ascii_digit());
        loop {
            let declared = &self.scopes[scope].declared;
            if let Some(found @ Declared::Registers { numbered: true, .. }) = declared.get(family) {
                return Some((scope, found));
            }
            if let Some(found) = declared.get(word) {
                return Some((scope, found));
            }
            if scope == FILE_SCOPE {
                return None;
            }
            scope = self.parent(scope);
        }
    }

    /// Numbers the registers in the order in which they are first named.
    fn register(&mut self, home: Scope, name: &str) -> Register {
        let registers = &mut self.scopes[home].registers;
        if let Some(&known) = registers.get(name) {
            return known;
        }
        let register = Register(self.next_register);
        self.next_register += 1;
        registers.insert(name.into(), register);
        register
    }
}
