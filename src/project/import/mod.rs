//! A file's flags from its own build: known ones become typed settings, and the rest stay raw or are named as dropped.

mod clang;
mod command;
mod database;
mod nvcc;
mod place;
mod reader;
mod recorded;
mod targets;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::options::Settings;
use crate::support::diagnostic::{Diagnostic, Result};
use crate::support::files::Stamp;
use crate::support::text;
use command::Command;
pub use command::Compiler;
pub use database::{Entry, FILE_NAME, is_cuda, places, read, sources};
use place::Place;
use reader::Reader;
pub use recorded::ptxas_settings;
pub use targets::{Target, Targets};

/// The code of the warnings on flags that are not followed.
pub const DROPPED: &str = "dropped-flag";

/// Paths are absolute.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Imported {
    pub compiler: Compiler,
    /// They leave out `arch`, since a build may have several targets.
    pub settings: Settings,
    pub include: Vec<PathBuf>,
    pub targets: Targets,
    pub options_files: Vec<(PathBuf, Option<Stamp>)>,
    /// The file that the command writes.
    pub output: Option<PathBuf>,
    dropped: Vec<Dropped>,
}

/// A flag that may bear on the device code, and is not followed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Dropped {
    flag: String,
    why: String,
}

impl Imported {
    fn empty(compiler: Compiler) -> Self {
        let (settings, targets) = (Settings::default(), Targets::default());
        Self { compiler, settings, include: vec![], targets, options_files: vec![], output: None, dropped: vec![] }
    }

    /// Reads a command as it was pasted, or its flags alone. Its paths are relative to `folder`.
    pub fn from_line(line: &str, folder: &Path) -> Result<Self> {
        Self::from_words(&command::words_of_commands(line)?, Place { folder: folder.into(), moved: None })
    }

    fn from_words(words: &[String], mut place: Place) -> Result<Self> {
        let command = Command::find(words)?;
        place.folder.extend(&command.folder);
        let mut reader = Reader::new(command.compiler.clone(), place);
        match command.compiler {
            Compiler::Nvcc(_) => reader.read_nvcc(&command)?,
            Compiler::Other(_) => reader.read_clang(&command.arguments)?,
        }
        reader.take_late_macros()?;
        Ok(reader.finish())
    }

    /// Says in what warpdial's compile departs from the build's.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        let mut warnings = vec![];
        if let Compiler::Other(name) = &self.compiler {
            let message = format!(
                "the build compiles this file with {name}; NVIDIA's compiler gets the nearest flags here, and makes other code"
            );
            warnings.push(Diagnostic::warning(message).with_code("other-compiler"));
        }
        let mut reasons: Vec<&str> = vec![];
        for dropped in &self.dropped {
            if !reasons.contains(&&*dropped.why) {
                reasons.push(&dropped.why);
            }
        }
        for why in reasons {
            let flags = self.dropped.iter().filter(|dropped| dropped.why == why);
            let flags: Vec<_> = flags.map(|dropped| text::clip(&dropped.flag, 200)).collect();
            let message = format!("dropped from the build's command: {} ({why})", flags.join(", "));
            warnings.push(Diagnostic::warning(message).with_code(DROPPED));
        }
        warnings
    }
}
