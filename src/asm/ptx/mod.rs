//! Reads one kernel from a PTX file, with the functions and variables that it uses.

mod operands;
mod statements;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};

use super::listing::{self, Access, Effect, Kind, Language, Line, Listing, Meaning, Name, Place, PlaceId, Places};
use super::listing::{Register, Role, Span};
use super::names;
use statements::{Item, Module, Piece};

/// A listing for each symbol, or `None` for one that `text` does not define.
pub fn parse(text: &str, symbols: &[&str]) -> Vec<Option<Listing>> {
    let text = statements::without_comments(text);
    let module = Module::read(&text);
    symbols.iter().map(|symbol| kernel(&module, symbol)).collect()
}

fn kernel(module: &Module, symbol: &str) -> Option<Listing> {
    let mut reader = Reader { module, lines: Vec::new(), places: Places::default(), scopes: Scopes::new() };
    for &(line, directive) in &module.directives {
        reader.push(Line::split(Kind::Directive, listing::single_spaced(directive)), line, FILE_SCOPE);
    }
    let (functions, variables): (Vec<_>, Vec<_>) = used(module, symbol)?.partition(|(_, item)| !item.body.is_empty());
    for (name, item) in variables {
        reader.scopes.variable(FILE_SCOPE, name);
        reader.push(Line::split(Kind::Directive, listing::single_spaced(item.head)), item.line, FILE_SCOPE);
    }
    for (name, item) in functions {
        reader.function(name, item);
    }
    let Reader { lines, places, mut scopes, .. } = reader;
    let mut lines: Vec<_> = lines.into_iter().map(|(line, scope)| scopes.resolve(line, scope)).collect();
    operands::link_jump_tables(&mut lines);
    Some(Listing::new(Language::Ptx, lines, places))
}

/// The kernel, then all that it names, in the order of first mention.
fn used<'a>(module: &'a Module, symbol: &str) -> Option<impl Iterator<Item = (&'a str, &'a Item<'a>)>> {
    let mut found = vec![module.items.get_key_value(symbol).filter(|(_, item)| !item.body.is_empty())?];
    let mut seen = HashSet::from([*found[0].0]);
    let mut next = 0;
    while let Some(&(_, item)) = found.get(next) {
        let body =
            item.body.iter().filter_map(|(_, piece)| if let Piece::Statement(s) = piece { Some(*s) } else { None });
        for text in body.chain([item.head]).filter(|text| !text.starts_with(".loc\t")) {
            let words = listing::words(text, text.find(char::is_whitespace).unwrap_or(0)..text.len());
            let named = words.map(|word| &text[word]).filter(|word| !word.starts_with('%'));
            found.extend(
                named.filter_map(|word| module.items.get_key_value(word)).filter(|(name, _)| seen.insert(name)),
            );
        }
        next += 1;
    }
    Some(found.into_iter().map(|(name, item)| (*name, item)))
}

struct Reader<'a> {
    module: &'a Module<'a>,
    /// Each with its scope. Names are looked up afterwards, since a label may follow its use.
    lines: Vec<(Line, Scope)>,
    places: Places,
    scopes: Scopes,
}

impl Reader<'_> {
    fn push(&mut self, line: Line, number: u32, scope: Scope) {
        self.lines.push((Line { ptx_line: Some(number), ..line }, scope));
    }

    fn function(&mut self, name: &str, item: &Item) {
        let mut scope = self.scopes.open(FILE_SCOPE);
        self.scopes.declare(FILE_SCOPE, name, Declared::Heading(self.lines.len()));
        for (row, number) in item.head.lines().zip(item.line..) {
            let row = listing::single_spaced(row.trim_end().trim_end_matches([',', '(']).trim_start_matches(')'));
            let parameters = listing::words(&row, 0..row.len()).map(|word| &row[word]).filter(|&word| word != name);
            parameters.for_each(|parameter| self.scopes.variable(scope, parameter));
            if !row.is_empty() {
                let kind = if number == item.line { Kind::Function } else { Kind::Directive };
                self.push(Line::split(kind, row), number, scope);
            }
        }
        let (mut place, mut calls) = (None, HashMap::new());
        for &(number, piece) in &item.body {
            match piece {
                Piece::Open => scope = self.scopes.open(scope),
                Piece::Close => scope = self.scopes.parents[scope],
                Piece::Label(label) => {
                    self.scopes.declare(scope, label, Declared::Heading(self.lines.len()));
                    self.push(Line::heading(Kind::Label, format!("{label}:")), number, scope);
                }
                Piece::Statement(text) if text.split_ascii_whitespace().next() == Some(".loc") => {
                    place = self.locate(text, &mut calls);
                }
                Piece::Statement(text) if text.starts_with('.') => {
                    let line = Line::split(Kind::Directive, listing::single_spaced(text));
                    self.scopes.directive(scope, &line);
                    self.push(line, number, scope);
                }
                Piece::Statement(text) => {
                    let text = listing::single_spaced(text).replace("( ", "(").replace(" )", ")");
                    self.push(Line { place, ..Line::split(Kind::Instruction, text) }, number, scope);
                }
            }
        }
    }

    /// Follows `.loc FILE LINE COLUMN, ..., inlined_at FILE LINE COLUMN`, whose caller is an earlier `.loc`.
    fn locate(&mut self, directive: &str, calls: &mut HashMap<[u32; 3], PlaceId>) -> Option<PlaceId> {
        let position = |text: &str| {
            let mut numbers = text.split([' ', '\t', ',']).filter_map(|word| word.parse().ok());
            Some([numbers.next()?, numbers.next()?, numbers.next()?])
        };
        let own @ [file, line, _] = position(directive).filter(|[_, line, _]| *line > 0)?;
        let caller = directive.split_once("inlined_at").and_then(|(_, at)| calls.get(&position(at)?).copied());
        let place = self.places.add(Place { file: self.module.files.get(&file)?.clone(), line }, caller);
        calls.insert(own, place);
        Some(place)
    }
}

type Scope = usize;
const FILE_SCOPE: Scope = 0;

#[derive(Clone)]
enum Declared {
    /// One register, or with `%r<9>` a numbered family of them. The mask gives their size.
    Registers { mask: &'static str, numbered: bool },
    /// The line of a label or function.
    Heading(usize),
    /// With the part of its name that does not depend on the kernel's or the file's.
    Variable(String),
}

struct Scopes {
    parents: Vec<Scope>,
    declared: Vec<HashMap<String, Declared>>,
    registers: Vec<HashMap<String, Register>>,
    register_count: u32,
    /// How many variables of each scope have been given each mask.
    masks: HashMap<(bool, String), usize>,
}

impl Scopes {
    fn new() -> Self {
        let (declared, registers) = (vec![HashMap::new()], vec![HashMap::new()]);
        let register_count = operands::CARRY.0 + 1;
        Self { parents: vec![FILE_SCOPE], declared, registers, register_count, masks: HashMap::new() }
    }

    fn open(&mut self, parent: Scope) -> Scope {
        self.parents.push(parent);
        self.declared.push(HashMap::new());
        self.registers.push(HashMap::new());
        self.parents.len() - 1
    }

    fn declare(&mut self, scope: Scope, name: &str, what: Declared) {
        self.declared[scope].insert(name.into(), what);
    }

    fn variable(&mut self, scope: Scope, name: &str) {
        let mask = match name.rfind("_param_") {
            Some(at) => name[at..].to_owned(),
            None if name.starts_with("__local_depot") => "__local_depot".into(),
            None if name.starts_with("_Z") => names::demangle(name).rsplit("::").next().unwrap_or(name).into(),
            None => return,
        };
        let earlier = self.masks.entry((scope == FILE_SCOPE, mask.clone())).and_modify(|n| *n += 1).or_default();
        let mask = if *earlier == 0 { mask } else { format!("{mask}#{earlier}") };
        self.declare(scope, name, Declared::Variable(mask));
    }

    fn directive(&mut self, scope: Scope, line: &Line) {
        if line.opcode() != ".reg" {
            return statements::declared(&line.text).into_iter().for_each(|name| self.variable(scope, name));
        }
        let sizes = [("pred", "%p"), ("16x2", "%r"), ("128", "%rq"), ("64", "%rd"), ("32", "%r")];
        let types = &line.text[..listing::words(&line.text, 0..line.text.len()).next().map_or(0, |word| word.start)];
        let mask = sizes.iter().find(|(size, _)| types.contains(size)).map_or("%rs", |(_, mask)| mask);
        for word in listing::words(&line.text, 0..line.text.len()) {
            let numbered = line.text[word.end..].starts_with('<');
            self.declare(scope, &line.text[word], Declared::Registers { mask, numbered });
        }
    }

    fn find(&self, scope: Scope, word: &str) -> Option<(Scope, &Declared)> {
        let family = word.trim_end_matches(|c: char| c.is_ascii_digit());
        let mut outwards =
            std::iter::successors(Some(scope), |&scope| (scope != FILE_SCOPE).then(|| self.parents[scope]));
        outwards.find_map(|scope| {
            let numbered =
                self.declared[scope].get(family).filter(|d| matches!(d, Declared::Registers { numbered: true, .. }));
            Some((scope, numbered.or_else(|| self.declared[scope].get(word))?))
        })
    }

    fn name(&mut self, scope: Scope, line: &Line, span: Span) -> Option<Name> {
        let word = &line.text[span.clone()];
        let (home, declared) = self.find(scope, word)?;
        Some(match declared.clone() {
            Declared::Variable(mask) => Name { span, mask: mask.into(), meaning: Meaning::Other },
            Declared::Heading(at) => Name { span, mask: "label".into(), meaning: Meaning::Target(at) },
            Declared::Registers { mask, .. } if line.kind == Kind::Directive => {
                let count = line.text[span.end..].split_inclusive('>').next().filter(|count| count.starts_with('<'));
                Name {
                    span: span.start..span.end + count.map_or(0, str::len),
                    mask: mask.into(),
                    meaning: Meaning::Other,
                }
            }
            Declared::Registers { mask, .. } => {
                let first = self.registers[home].get(word).copied().unwrap_or_else(|| {
                    self.registers[home].insert(word.into(), Register(self.register_count));
                    self.register_count += 1;
                    Register(self.register_count - 1)
                });
                Name {
                    span,
                    mask: mask.into(),
                    meaning: Meaning::Register(Access { first, width: 1, role: Role::Read }),
                }
            }
        })
    }

    fn resolve(&mut self, mut line: Line, scope: Scope) -> Line {
        if line.kind != Kind::Label {
            let words = [line.guard(), line.mnemonic.end..line.text.len()].map(|part| listing::words(&line.text, part));
            let mut names: Vec<_> =
                words.into_iter().flatten().filter_map(|word| self.name(scope, &line, word)).collect();
            names.dedup_by(|later, earlier| later.span.start < earlier.span.end);
            line.names = names;
        }
        match line.kind {
            Kind::Instruction => operands::interpret(&mut line),
            // The order of declarations decides where variables lie.
            Kind::Directive if line.opcode() != ".reg" => line.effect = Effect::Fence,
            _ => {}
        }
        line
    }
}
