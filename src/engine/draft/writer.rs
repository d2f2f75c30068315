//! Writes a draft's `[launch]`. Each key says whether it is a guess, or which line it is from.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::call::{Found, Parameter, Passed, SourceLaunch};
use super::sizes::{self, Sizes};
use crate::asm::Kernel;
use crate::asm::kernel::{DynamicShared, UnknownStack};
use crate::engine::signature::arguments::{Argument, Buffer, Shape};
use crate::launch::{Element, Role};
use crate::source::cxx::host::SourceLine;
use crate::support::expr::Expr;
use crate::support::{files, text};

const TENSOR_MAP: &str =
    r#"type = "tensor_map", element = "f16", shape = [1024, 1024], box = [64, 64], role = "inout""#;

pub struct Writer<'a> {
    sizes: &'a Sizes,
    launch: Option<&'a SourceLaunch>,
    other_launches: &'a [SourceLine],
    /// These are the files that lines are counted in.
    paths: &'a [PathBuf],
    source: &'a Path,
    /// How many have been written so far.
    buffers: usize,
    /// These are the names in the formulas so far.
    used: BTreeSet<String>,
}

impl<'a> Writer<'a> {
    pub fn new(sizes: &'a Sizes, found: &'a Found, paths: &'a [PathBuf], source: &'a Path) -> Self {
        let (launch, other_launches) = (found.launch.as_ref(), &found.others[..]);
        Self { sizes, launch, other_launches, paths, source, buffers: 0, used: BTreeSet::new() }
    }

    /// The `param`s that the launch has turned out to need, each with its value and its note.
    pub fn parameters(&self) -> Vec<(String, i64, String)> {
        let mut parameters = Vec::new();
        for (name, value) in self.sizes.dimensions.iter().filter(|(name, _)| self.used.contains(name)) {
            let note = match self.launch.and_then(|launch| launch.parameters.get(name)) {
                Some(Parameter::Known(_, line)) => format!("from {}", self.place(*line)),
                _ => "guess".into(),
            };
            parameters.push((name.clone(), *value, note));
        }
        parameters
    }

    pub fn launch(&mut self, arguments: &[Argument], kernel: &Kernel, dynamic_shared: Option<u32>) -> String {
        let (sizes, launch) = (self.sizes, self.launch);
        let grid: Vec<_> = sizes.grid.iter().map(|size| self.formula(size)).collect();
        let block: Vec<_> = sizes.block.iter().map(|size| self.formula(&size.formula)).collect();
        let grid_note = self.origin(launch.is_some_and(|launch| launch.grid.is_some()));
        let block_note = match kernel.required_block {
            Some(_) => "as the code requires".into(),
            None => self.origin(launch.is_some_and(|launch| launch.block.is_some())),
        };
        let mut text = self.heading();
        text += &format!("[launch]\ngrid = [{}]  # {grid_note}\n", grid.join(", "));
        text += &format!("block = [{}]  # {block_note}\n", block.join(", "));
        let uses_shared = kernel.dynamic_shared != DynamicShared::Unused;
        match (dynamic_shared, launch.and_then(|launch| launch.shared_bytes.as_ref())) {
            (Some(bytes), _) => text += &format!("shared_bytes = {bytes}\n"),
            (None, Some(bytes)) if uses_shared || *bytes != 0.into() => {
                text += &format!("shared_bytes = {}  # {}\n", self.formula(&bytes.to_string()), self.origin(true));
            }
            _ if uses_shared => text += "shared_bytes = 16384  # guess\n",
            _ => {}
        }
        if let Some(why) = kernel.unknown_stack.filter(|why| *why != UnknownStack::Unlinked) {
            text += &format!("stack_bytes = 8192  # guess: the kernel {why}\n");
        }
        if self.sizes.cooperative {
            text += "cooperative = true  # guess\n";
        }
        text += "# To see GB/s and FLOP/s, give `bytes` and `flops` for one launch.\n";
        if arguments.is_empty() {
            return text;
        }
        format!("{text}args = [\n{}]\n", self.lines(arguments, "", "  "))
    }

    fn heading(&self) -> String {
        let mut text = match self.launch {
            None => "# Drafted from the kernel's signature. Check each guess.\n".to_owned(),
            Some(SourceLaunch { line, called_from, .. }) => {
                let through = called_from.map_or(String::new(), |call| format!(", as called on {}", self.place(call)));
                format!("# Drafted from the launch on {}{through}. Check each guess.\n", self.place(*line))
            }
        };
        if !self.other_launches.is_empty() {
            let lines = text::some_of(self.other_launches.iter().map(|line| self.place(*line)), 4);
            text += &match self.launch {
                Some(_) => format!("# Other launches differ from it, or could not be read: {lines}.\n"),
                None => format!("# These launches may be of this kernel, but were not taken: {lines}.\n"),
            };
        }
        text + "# `warpdial record -- PROGRAM` takes the real launch and data from a run of your program.\n"
    }

    /// `line 31`, or `line 31 of launch.cuh`.
    fn place(&self, line: SourceLine) -> String {
        match &self.paths[line.file] {
            path if files::resolved(path) == files::resolved(self.source) => format!("line {}", line.number),
            path => format!("line {} of {}", line.number, text::printable(&files::name(path))),
        }
    }

    /// The note of a key that the launch in the source gives, or does not.
    fn origin(&self, is_given: bool) -> String {
        match self.launch {
            Some(launch) if is_given => format!("from {}", self.place(launch.line)),
            _ => "guess".into(),
        }
    }

    /// A number as it is, and an expression in quotes.
    fn formula(&mut self, text: &str) -> String {
        if let Ok(expr) = Expr::parse(text) {
            self.used.extend(expr.names().into_iter().map(String::from));
        }
        let is_number = text.parse::<toml_edit::Value>().is_ok_and(|value| value.is_integer() || value.is_float());
        if is_number && text.contains(|c: char| c.is_ascii_digit()) { text.into() } else { format!("\"{text}\"") }
    }

    /// `owner` is empty, or the name of the struct that has these fields and a dot.
    fn lines(&mut self, arguments: &[Argument], owner: &str, indent: &str) -> String {
        arguments.iter().map(|argument| self.line(argument, owner, indent)).collect()
    }

    fn line(&mut self, argument: &Argument, owner: &str, indent: &str) -> String {
        let key = format!("{owner}{}", argument.name);
        let passed = self.launch.and_then(|launch| launch.passed.get(&key));
        let (keys, note) = match (&argument.shape, passed) {
            (Shape::Struct(fields), _) => {
                let fields = self.lines(fields, &format!("{key}."), &format!("{indent}  "));
                (format!("type = \"struct\", fields = [\n{fields}{indent}]"), String::new())
            }
            (_, Some(Passed::Null)) => ("type = \"null\"".into(), self.origin(true)),
            (Shape::Buffer(buffer), _) => self.buffer(buffer, passed),
            (Shape::Null(why), _) => ("type = \"null\"".into(), (*why).into()),
            (Shape::Texture(_), _) => ("type = \"null\"".into(), "a texture cannot be passed".into()),
            (Shape::TensorMap, _) => (TENSOR_MAP.into(), "guess: element, shape, box, role".into()),
            (Shape::Value { of, declared, .. }, Some(Passed::Value(value))) => {
                let value = match of.element {
                    Element::Bool => (*value != 0.into()).to_string(),
                    _ => self.formula(&value.to_string()),
                };
                let note = joined(format!("value {}", self.origin(true)), guesses([("type", !declared)]));
                (format!("type = \"{of}\", value = {value}"), note)
            }
            (Shape::Value { of, count, declared }, _) => {
                let name = &argument.name;
                let is_size = self.sizes.dimensions.iter().any(|(dimension, _)| dimension == name);
                let mut value = if is_size { self.formula(name) } else { self.value(name, of.element) };
                if *count > 1 {
                    value = format!("[{}]", vec![value; count * of.lanes].join(", "));
                }
                let is_guess = !is_size || self.launch.is_some();
                (format!("type = \"{of}\", value = {value}"), guesses([("type", !declared), ("value", is_guess)]))
            }
        };
        let at = argument.at.map_or(String::new(), |at| format!("at = {at}, "));
        let note = if note.is_empty() { note } else { format!("  # {note}") };
        format!("{indent}{{ name = {}, {at}{keys} }},{note}\n", toml_edit::Value::from(&argument.name))
    }

    fn value(&mut self, name: &str, element: Element) -> String {
        let sizes = self.sizes;
        let named = |parts: &[&str]| parts.iter().any(|part| name.to_lowercase().contains(part));
        match element {
            Element::Bool => "false".into(),
            _ if element.is_float() && named(&["eps"]) => "1e-5".into(),
            _ if element.is_float() => "1.0".into(),
            _ if sizes::is_stride(name) && element.size() >= 4 => self.formula(sizes.row()),
            _ if sizes::is_block_size(name) && element.size() >= 2 => self.formula(&sizes.block[0].formula),
            _ if named(&["offset", "start", "begin", "idx", "index", "pad"]) => "0".into(),
            _ => "1".into(),
        }
    }

    fn buffer(&mut self, buffer: &Buffer, passed: Option<&Passed>) -> (String, String) {
        let Buffer { of, each, declared, role, accumulates } = *buffer;
        let (len, origin) = match passed {
            Some(Passed::Elements(len, line)) => (len.to_string(), format!("len from {}", self.place(*line))),
            _ if each > 1 => (format!("{each} * {}", self.sizes.len(self.buffers)), String::new()),
            _ => (self.sizes.len(self.buffers), String::new()),
        };
        self.buffers += 1;
        // Zero is valid as an index and as a count. Positive floats are valid under a root or a logarithm.
        let fill = match role {
            Role::Out => "",
            _ if accumulates || !of.element.is_float() => ", fill = 0",
            _ => ", fill = { uniform = [0, 1] }",
        };
        let role_key = match role {
            Role::In => "",
            Role::Out => ", role = \"out\"",
            _ => ", role = \"inout\"",
        };
        let keys = format!("type = \"{of}\", len = {}{fill}{role_key}", self.formula(&len));
        let guessed = [
            ("type", !declared),
            ("len", origin.is_empty()),
            ("fill", role != Role::Out),
            ("role", role == Role::InOut),
        ];
        (keys, joined(origin, guesses(guessed)))
    }
}

/// Whether this line of a project file has a key whose comment marks it as a guess.
pub fn is_guess(line: &str) -> bool {
    let Some((key, comment)) = line.split_once('#') else { return false };
    !key.trim().is_empty() && comment.split(';').any(|note| note.trim_start().starts_with("guess"))
}

/// `guess: len, fill`, or nothing.
fn guesses<const N: usize>(keys: [(&str, bool); N]) -> String {
    let guessed: Vec<_> = keys.into_iter().filter_map(|(key, guessed)| guessed.then_some(key)).collect();
    if guessed.is_empty() { String::new() } else { format!("guess: {}", guessed.join(", ")) }
}

fn joined(first: String, second: String) -> String {
    if first.is_empty() || second.is_empty() { first + &second } else { format!("{first}; {second}") }
}
