//! Messages for the user, and the error that carries them up to an exit status.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::release::Release;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
    Note,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Note => "note",
        })
    }
}

/// One message. Its text may come from a user's file: pass it through [`crate::support::text::printable`] for a terminal.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Diagnostic {
    pub severity: Severity,
    pub message: String,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub code: Option<String>,
    pub kernel: Option<String>,
    /// The compiler's further lines: the source excerpt, the chain of instantiations.
    pub context: Vec<String>,
    /// The key of the setting that it is about.
    #[serde(skip)]
    pub setting: Option<String>,
    /// What the user must agree to for this error to go away.
    #[serde(skip)]
    pub consent: Option<Box<Consent>>,
    /// The CUDA whose installation makes this error go away.
    #[serde(skip)]
    pub install: Option<Release>,
    /// The PTX that an assembler refused with this error.
    #[serde(skip)]
    pub ptx: Option<Arc<str>>,
}

/// What a file wants that could run a program of its choosing.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Consent {
    pub file: PathBuf,
    /// Each is in words that follow "it wants to", and in full, since these are also what is remembered.
    pub wishes: BTreeSet<String>,
}

impl Diagnostic {
    pub fn new(severity: Severity, message: impl Into<String>) -> Self {
        Self {
            severity,
            message: message.into(),
            file: None,
            line: None,
            code: None,
            kernel: None,
            context: vec![],
            setting: None,
            consent: None,
            install: None,
            ptx: None,
        }
    }

    pub fn error(message: impl Into<String>) -> Self {
        Self::new(Severity::Error, message)
    }

    pub fn warning(message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, message)
    }

    pub fn note(message: impl Into<String>) -> Self {
        Self::new(Severity::Note, message)
    }

    pub fn at(self, file: &Path, line: Option<u32>) -> Self {
        Self { file: Some(file.to_string_lossy().into_owned()), line, ..self }
    }

    pub fn with_code(self, code: &str) -> Self {
        Self { code: Some(code.into()), ..self }
    }

    pub fn on_kernel(self, kernel: &str) -> Self {
        Self { kernel: Some(kernel.into()), ..self }
    }

    pub fn on_setting(self, key: &str) -> Self {
        Self { setting: Some(key.into()), ..self }
    }

    pub fn has_code(&self, code: &str) -> bool {
        self.code.as_deref() == Some(code)
    }

    /// Whether it has this code, and is about the setting with this key.
    pub fn says(&self, code: &str, key: &str) -> bool {
        self.has_code(code) && self.setting.as_deref() == Some(key)
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    pub fn path(&self) -> Option<PathBuf> {
        self.file.as_ref().map(PathBuf::from)
    }

    /// `file:line`, relative to the working folder where that is shorter.
    pub fn place(&self) -> Option<String> {
        let file = crate::support::files::short(&self.path()?);
        Some(self.line.map_or(file.clone(), |line| format!("{file}:{line}")))
    }

    /// `file:line: message`, or the message alone if it has no place.
    pub fn message_with_place(&self) -> String {
        match self.place() {
            Some(place) => format!("{place}: {}", self.message),
            None => self.message.clone(),
        }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(place) = self.place() {
            write!(f, "{place}: ")?;
        }
        write!(f, "{}", self.severity)?;
        if let Some(code) = &self.code {
            write!(f, "[{code}]")?;
        }
        write!(f, ": {}", self.message)
    }
}

/// For reading: where many kernels draw one kind of warning, the first few stand for the rest.
pub fn folded(diagnostics: &[Diagnostic]) -> Vec<Diagnostic> {
    const SHOWN: usize = 3;
    let mut counts = BTreeMap::<&str, usize>::new();
    let mut shown = Vec::new();
    for diagnostic in diagnostics {
        if let Some(code) = &diagnostic.code
            && diagnostic.kernel.is_some()
            && !diagnostic.is_error()
        {
            let count = counts.entry(code).or_default();
            *count += 1;
            if *count > SHOWN {
                continue;
            }
        }
        shown.push(diagnostic.clone());
    }
    for (code, count) in counts {
        if count > SHOWN {
            let message = format!("{} more of this kind; -k shows one kernel's, and --json all", count - SHOWN);
            shown.push(Diagnostic::note(message).with_code(code));
        }
    }
    shown
}

/// Whose problem an [`Error`] is. It decides the exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    /// The work failed: a compile error, a time limit, a wrong result.
    Failed,
    /// Bad usage or bad input.
    Input,
    /// This machine lacks something.
    Missing,
    /// Nobody wants the result any more.
    Cancelled,
}

impl Cause {
    pub fn exit_status(self) -> u8 {
        match self {
            Self::Failed => 1,
            Self::Input => 2,
            Self::Missing => 3,
            Self::Cancelled => 130,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Error {
    pub cause: Cause,
    /// At least one of them is an error.
    pub diagnostics: Vec<Diagnostic>,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub fn new(cause: Cause, diagnostic: Diagnostic) -> Self {
        Self { cause, diagnostics: vec![diagnostic] }
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(Cause::Failed, Diagnostic::error(message))
    }

    pub fn input(message: impl Into<String>) -> Self {
        Self::new(Cause::Input, Diagnostic::error(message))
    }

    pub fn missing(message: impl Into<String>) -> Self {
        Self::new(Cause::Missing, Diagnostic::error(message))
    }

    pub fn cancelled() -> Self {
        Self::new(Cause::Cancelled, Diagnostic::error("interrupted"))
    }

    /// Whether the first of its errors has this code.
    pub fn has_code(&self, code: &str) -> bool {
        self.first().is_some_and(|first| first.has_code(code))
    }

    /// The PTX, if it was made and only its assembly failed.
    pub fn ptx(&self) -> Option<&str> {
        self.diagnostics.iter().find_map(|diagnostic| diagnostic.ptx.as_deref())
    }

    pub fn is_cancelled(&self) -> bool {
        self.cause == Cause::Cancelled
    }

    /// Points the messages that have no place yet at `file`.
    pub fn at(mut self, file: &Path, line: Option<u32>) -> Self {
        for diagnostic in self.diagnostics.iter_mut().filter(|d| d.file.is_none()) {
            *diagnostic = diagnostic.clone().at(file, line);
        }
        self
    }

    pub fn with(mut self, diagnostic: Diagnostic) -> Self {
        self.diagnostics.push(diagnostic);
        self
    }

    pub fn first(&self) -> Option<&Diagnostic> {
        self.diagnostics.iter().find(|d| d.is_error())
    }

    /// The first error's text, without its place.
    pub fn message(&self) -> &str {
        self.first().map_or("failed", |d| &d.message)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.first() {
            Some(first) => f.write_str(&first.message_with_place()),
            None => f.write_str(self.message()),
        }
    }
}

impl std::error::Error for Error {}
