//! What a command has to say, and printing it as text or as JSON.

use std::io::{self, BufWriter, Write};

use crossterm::style::Stylize;
use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

use super::shared::Global;
use crate::engine::scan::Row;
use crate::engine::sweep;
use crate::support::diagnostic::{self, Cause, Diagnostic, Error, Severity};
use crate::support::{files, text};

const SCHEMA: u32 = 1;

#[derive(Default)]
pub struct Outcome {
    /// For standard output without `--json`. Users' text in it has been made printable.
    pub text: Vec<u8>,
    /// The fields beside `schema`, `ok` and `diagnostics`.
    pub json: Map<String, Value>,
    /// The field `kernels` of a scan, which is made a kernel at a time as it is printed.
    pub kernels: Option<Kernels>,
    /// The field `variants` of a sweep, which as a [`Value`] would take many times the memory.
    pub variants: Option<Vec<sweep::Row>>,
    pub diagnostics: Vec<Diagnostic>,
    /// Set when there is something to print although the command failed.
    pub failure: Option<Cause>,
    /// The user's program has run, and ended with this status. Standard output is its own, so `text` does not go there.
    pub program_status: Option<u8>,
}

pub struct Kernels {
    pub rows: Vec<Row>,
    pub json_of: Box<dyn Fn(&Row) -> Value>,
}

impl Serialize for Kernels {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.rows.iter().map(&self.json_of))
    }
}

/// The object that `--json` prints.
#[derive(Serialize)]
struct Object<'a> {
    schema: u32,
    ok: bool,
    #[serde(flatten)]
    fields: &'a Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    kernels: &'a Option<Kernels>,
    #[serde(skip_serializing_if = "Option::is_none")]
    variants: &'a Option<Vec<sweep::Row>>,
    diagnostics: &'a [Diagnostic],
}

impl From<Error> for Outcome {
    fn from(error: Error) -> Self {
        Self { diagnostics: error.diagnostics, failure: Some(error.cause), ..Self::default() }
    }
}

impl Outcome {
    /// `json` is an object.
    pub fn new(text: impl Into<Vec<u8>>, json: Value) -> Self {
        let Value::Object(json) = json else { return Self { text: text.into(), ..Self::default() } };
        Self { text: text.into(), json, ..Self::default() }
    }

    pub fn with(mut self, diagnostics: impl IntoIterator<Item = Diagnostic>) -> Self {
        self.diagnostics.extend(diagnostics);
        self
    }

    /// The outcome of a command that has run the user's program. Its failure comes before warpdial's `own`.
    pub fn after_program(mut self, status: u8, own: Option<Error>) -> Self {
        self.program_status = Some(status);
        if let Some(error) = own {
            self.failure = Some(error.cause);
            self.diagnostics.extend(error.diagnostics);
        }
        if status != 0 {
            self.failure = Some(Cause::Failed);
            self.diagnostics
                .push(Diagnostic::error(format!("the program ended with status {status}")).with_code("program"));
        }
        self
    }

    pub fn write_json(&self, out: impl Write) -> io::Result<()> {
        let Self { json: fields, kernels, variants, diagnostics, failure, .. } = self;
        let mut out = BufWriter::with_capacity(1 << 16, WithoutControls(out));
        serde_json::to_writer_pretty(
            &mut out,
            &Object { schema: SCHEMA, ok: failure.is_none(), fields, kernels, variants, diagnostics },
        )?;
        writeln!(out).and_then(|()| out.flush())
    }

    /// Gives the exit status.
    pub fn print(mut self, global: &Global) -> u8 {
        let Some(status) = self.program_status else { return self.print_in_full(global) };
        if !global.json {
            let _ = io::stderr().write_all(&std::mem::take(&mut self.text));
        }
        let own = self.print_in_full(global);
        if status == 0 { own } else { status }
    }

    fn print_in_full(self, global: &Global) -> u8 {
        if global.json {
            return exit_status(self.write_json(io::stdout()), self.failure);
        }
        let colour = global.colours(&io::stderr());
        for diagnostic in diagnostic::folded(&self.diagnostics) {
            say(&describe(&diagnostic, colour));
        }
        exit_status(io::stdout().write_all(&self.text).and_then(|()| io::stdout().flush()), self.failure)
    }
}

/// Lost output is a failure too, unless its reader has left, like `head`, with all that it wants.
fn exit_status(written: io::Result<()>, failure: Option<Cause>) -> u8 {
    if let Err(error) = written
        && error.kind() != io::ErrorKind::BrokenPipe
    {
        say(&format!("error: cannot write the output: {}", files::reason(&error)));
        return Cause::Failed.exit_status();
    }
    failure.map_or(0, Cause::exit_status)
}

/// JSON escapes the first 32 control characters only, and terminals obey the others too.
struct WithoutControls<W>(W);

impl<W: Write> Write for WithoutControls<W> {
    /// Each write has whole characters, since serde_json's have and a buffer splits none.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.is_ascii() && !bytes.contains(&0x7f) {
            return self.0.write(bytes);
        }
        let escape =
            |c: char| if ('\u{7f}'..='\u{9f}').contains(&c) { format!("\\u{:04x}", c as u32) } else { c.into() };
        self.0.write_all(String::from_iter(String::from_utf8_lossy(bytes).chars().map(escape)).as_bytes())?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// A line on standard error, which may have been closed.
pub fn say(line: &str) {
    let _ = writeln!(io::stderr(), "{line}");
}

fn describe(diagnostic: &Diagnostic, colour: bool) -> String {
    let mut line = text::printable(&diagnostic.to_string()).into_owned();
    if colour {
        let word = diagnostic.severity.to_string();
        let painted = match diagnostic.severity {
            Severity::Error => word.as_str().red(),
            Severity::Warning => word.as_str().yellow(),
            Severity::Note => word.as_str().cyan(),
        };
        let start = diagnostic.place().map_or(0, |place| text::printable(&place).len());
        line = format!("{}{}", &line[..start], line[start..].replacen(&word, &painted.bold().to_string(), 1));
    }
    for context in &diagnostic.context {
        line += "\n";
        line += &text::printable(context);
    }
    line
}

/// Prints clap's help, version or complaint, and gives the exit status.
pub fn print_usage(usage: &clap::Error) -> u8 {
    if !usage.use_stderr() {
        return exit_status(usage.print(), None);
    }
    let rendered = usage.render().to_string();
    let (message, rest) = rendered.trim_start_matches("error: ").split_once("\n\n").unwrap_or((&rendered, ""));
    let mut error = Error::input(message.split_whitespace().collect::<Vec<_>>().join(" "));
    error.diagnostics[0].context = rest.lines().filter(|line| !line.is_empty()).map(str::to_owned).collect();
    Outcome::from(error).print(&Global::guessed())
}
