//! Makes the listing of one kernel, with the functions and variables that it uses.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::scopes::{FILE_SCOPE, Scope, Scopes};
use super::source_map::{self, Loc, Position};
use super::statements::{self, LineCounter, Piece};
use super::{operands, outline};
use crate::asm::listing::{self, Kind, Language, Line, Listing, Place, PlaceId, Places, SideEffect};

/// Gives a listing for each symbol, or `None` for one that `text` does not define.
pub fn parse(text: &str, symbols: &[&str]) -> Vec<Option<Listing>> {
    let text = statements::without_comments(text);
    let module = Module::read(&text);
    symbols.iter().map(|symbol| module.listing(symbol)).collect()
}

/// A variable or a function, with the numbers of the lines on which its head and its body start.
struct Symbol<'a> {
    name: &'a str,
    line: u32,
    head: &'a str,
    body: Option<(u32, &'a str)>,
}

#[derive(Default)]
struct Module<'a> {
    symbols: HashMap<&'a str, Symbol<'a>>,
    /// The target and whatever else holds for the whole file, each with its line.
    directives: Vec<(u32, &'a str)>,
    files: HashMap<u32, Arc<str>>,
}

impl<'a> Module<'a> {
    fn read(text: &'a str) -> Self {
        let mut module = Self::default();
        let mut lines = LineCounter::new(text, 1);
        for item in outline::items(text) {
            let (head, line) = (item.head, lines.line_at(item.span.start));
            match (statements::keyword(head), item.name()) {
                (".file", _) => module.files.extend(source_map::file(head)),
                (".section" | ".version" | ".loc", _) => {}
                // An alias comes after its prototype, and leads on to the function that it stands for.
                (".alias", _) => {
                    if let Some(name) = statements::tokens(head).nth(1) {
                        module.symbols.insert(name, Symbol { name, line, head, body: None });
                    }
                }
                (_, None) => module.directives.push((line, head)),
                // A prototype may stand before or after the definition.
                (_, Some(name)) if module.symbols.get(name).is_some_and(|known| known.body.is_some()) => {}
                (_, Some(name)) => {
                    let body = item.body.map(|body| (lines.line_at(item.span.end - body.len()), body));
                    module.symbols.insert(name, Symbol { name, line, head, body });
                    for name in statements::further_declared_names(head) {
                        module.symbols.insert(name, Symbol { name, line, head, body });
                    }
                }
            }
        }
        module
    }

    fn listing(&self, name: &str) -> Option<Listing> {
        let kernel = self.symbols.get(name).filter(|symbol| symbol.body.is_some())?;
        let (functions, variables): (Vec<_>, Vec<_>) =
            self.used_by(kernel).into_iter().partition(|symbol| symbol.body.is_some());
        let mut builder = Builder::new(&self.files);
        for &(line, text) in &self.directives {
            builder.push(directive(text), line, FILE_SCOPE);
        }
        let mut declarations = HashSet::new();
        for variable in variables {
            if statements::tokens(variable.head).take(2).any(|token| token == ".shared") {
                builder.scopes.declare_variable(FILE_SCOPE, variable.name);
            } else {
                builder.scopes.declare_global(variable.name, name);
            }
            if declarations.insert(variable.head) {
                builder.push(directive(variable.head), variable.line, FILE_SCOPE);
            }
        }
        for function in functions {
            let scope = builder.push_head(function);
            builder.push_body(function, scope);
        }
        Some(builder.finish())
    }

    /// The kernel, then all that it names, in the order of first mention.
    fn used_by<'m>(&'m self, kernel: &'m Symbol<'a>) -> Vec<&'m Symbol<'a>> {
        let mut used = vec![kernel];
        let mut seen = HashSet::from([kernel.name]);
        let mut next = 0;
        while let Some(&Symbol { head, body, .. }) = used.get(next).copied() {
            let body = body.map_or("", |(_, text)| text);
            for statement in statements::statements(body).chain([head]) {
                for symbol in self.named_in(statement) {
                    if seen.insert(symbol.name) {
                        used.push(symbol);
                    }
                }
            }
            next += 1;
        }
        used
    }

    fn named_in(&self, statement: &str) -> impl Iterator<Item = &Symbol<'a>> {
        let is_loc = statements::keyword(statement) == ".loc";
        let start = if is_loc { statement.len() } else { statement.find(char::is_whitespace).unwrap_or(0) };
        let words = listing::words(statement, start..statement.len()).map(|word| &statement[word]);
        words.filter(|word| !word.starts_with('%')).filter_map(|word| self.symbols.get(word))
    }
}

fn directive(text: &str) -> Line {
    Line::split(Kind::Directive, listing::single_spaced(text))
}

struct Builder<'a> {
    files: &'a HashMap<u32, Arc<str>>,
    /// Each line comes with its scope. Names are looked up afterwards, since a label may follow its use.
    lines: Vec<(Line, Scope)>,
    places: Places,
    scopes: Scopes,
}

impl<'a> Builder<'a> {
    fn new(files: &'a HashMap<u32, Arc<str>>) -> Self {
        Self { files, lines: Vec::new(), places: Places::default(), scopes: Scopes::new() }
    }

    fn push(&mut self, line: Line, number: u32, scope: Scope) {
        self.lines.push((Line { ptx_line: Some(number), ..line }, scope));
    }

    /// Adds a line for each line of a function's head, and gives the scope of its parameters.
    fn push_head(&mut self, function: &Symbol) -> Scope {
        let scope = self.scopes.open(FILE_SCOPE);
        self.scopes.declare_heading(FILE_SCOPE, function.name, self.lines.len());
        for (row, number) in function.head.lines().zip(function.line..) {
            let row = listing::single_spaced(row.trim_end().trim_end_matches([',', '(']).trim_start_matches(')'));
            for word in listing::words(&row, 0..row.len()) {
                if row[word.clone()] != *function.name {
                    self.scopes.declare_variable(scope, &row[word]);
                }
            }
            if !row.is_empty() {
                let kind = if number == function.line { Kind::Function } else { Kind::Directive };
                self.push(Line::split(kind, row), number, scope);
            }
        }
        scope
    }

    fn push_body(&mut self, function: &Symbol, mut scope: Scope) {
        let Some((first_line, body)) = function.body else { return };
        let mut numbers = LineCounter::new(body, first_line);
        let mut place = None;
        let mut known_places = HashMap::new();
        for (span, piece) in statements::pieces(body) {
            let number = numbers.line_at(span.start);
            match piece {
                Piece::Open => scope = self.scopes.open(scope),
                Piece::Close => scope = self.scopes.parent(scope),
                Piece::Label(label) => {
                    self.scopes.declare_heading(scope, label, self.lines.len());
                    self.push(Line::heading(Kind::Label, format!("{label}:")), number, scope);
                }
                Piece::Statement(text) if statements::keyword(text) == ".loc" => {
                    place = self.add_place(text, &mut known_places);
                }
                Piece::Statement(text) if text.starts_with('.') => {
                    let line = directive(text);
                    self.scopes.declare_from(scope, &line);
                    self.push(line, number, scope);
                }
                Piece::Statement(text) => {
                    let text = listing::single_spaced(text).replace("( ", "(").replace(" )", ")");
                    self.push(Line { place, ..Line::split(Kind::Instruction, text) }, number, scope);
                }
            }
        }
    }

    /// Adds the place of a `.loc`. Its caller is among the `known` places of the same function.
    fn add_place(&mut self, directive: &str, known: &mut HashMap<Position, PlaceId>) -> Option<PlaceId> {
        let Loc { position, inlined_at } = Loc::read(directive)?;
        let caller = inlined_at.and_then(|call| known.get(&call).copied());
        let file = self.files.get(&position.file)?.clone();
        let place = self.places.add(Place { file, line: position.line }, caller);
        known.insert(position, place);
        Some(place)
    }

    fn finish(mut self) -> Listing {
        let mut lines = Vec::with_capacity(self.lines.len());
        for (mut line, scope) in self.lines {
            if line.kind != Kind::Label {
                line.names = self.scopes.names_in(&line, scope);
            }
            match line.kind {
                Kind::Instruction => operands::interpret(&mut line),
                // The order of declarations decides where variables lie.
                Kind::Directive if line.opcode() != ".reg" => line.effect = SideEffect::Fence,
                _ => {}
            }
            lines.push(line);
        }
        operands::link_jump_tables(&mut lines);
        Listing::new(Language::Ptx, lines, self.places)
    }
}
