//! Which of its own build's flags a file is opened with.

use std::path::{Path, PathBuf};

use super::workspace::{Opening, attached_arch};
use crate::compile::Language;
use crate::options::Settings;
use crate::project::Consent;
use crate::project::import::{self, Entry, Imported};
use crate::support::diagnostic::{Diagnostic, Error, Result};
use crate::support::{files, text};

const CODE: &str = "imported";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum BuildFlags {
    /// From a `compile_commands.json` near the source, if one has it.
    #[default]
    Found,
    Ignored,
    /// From this file, or the one in this folder.
    Database(PathBuf),
    /// From an nvcc command.
    Line(String),
}

#[derive(Default)]
pub struct Taken {
    pub settings: Settings,
    pub include: Vec<PathBuf>,
    pub note: Option<Diagnostic>,
    pub database: Option<PathBuf>,
}

pub fn of(source: &Path, language: Language, opening: &Opening) -> Result<Taken> {
    let absolute = |path: &Path| {
        std::path::absolute(path)
            .map_err(|e| Error::input(format!("cannot use `{}`: {}", path.display(), files::reason(&e))))
    };
    match &opening.build_flags {
        BuildFlags::Line(line) => {
            Ok(taken(Imported::from_line(line, &absolute(Path::new("."))?)?, "the nvcc line", ""))
        }
        BuildFlags::Database(path) => {
            let database = absolute(&if path.is_dir() { path.join(import::FILE_NAME) } else { path.clone() })?;
            let lacks = || {
                Error::input(format!("there is no command for {} in this file", files::short(source)))
                    .at(&database, None)
            };
            from_entry(import::read(&database, source)?.ok_or_else(lacks)?, &database, source, "")
        }
        BuildFlags::Found if language == Language::Cuda => {
            let mut note = None;
            for database in import::find(source) {
                match import::read(&database, source) {
                    Ok(Some(entry)) => {
                        return from_entry(entry, &database, source, "; --no-compile-commands ignores it");
                    }
                    Ok(None) => {}
                    // Nobody asked for this file, so it must not keep the source from opening.
                    Err(error) => {
                        let message = format!("no flags were taken from {}: {error}", files::short(&database));
                        note.get_or_insert(Diagnostic::warning(message).with_code(CODE));
                    }
                }
            }
            Ok(Taken { note, ..Taken::default() })
        }
        BuildFlags::Found | BuildFlags::Ignored => Ok(Taken::default()),
    }
}

fn from_entry(entry: Entry, database: &Path, source: &Path, way_out: &str) -> Result<Taken> {
    Consent::to_settings(database, entry.flags.settings.iter()).check()?;
    let whose = if entry.file == source { String::new() } else { format!(", as for {}", files::short(&entry.file)) };
    Ok(Taken {
        database: Some(database.into()),
        ..taken(entry.flags, &format!("{}{whose}", files::short(database)), way_out)
    })
}

fn taken(imported: Imported, origin: &str, way_out: &str) -> Taken {
    let target = (!imported.targets.is_empty()).then(|| imported.target(attached_arch())).flatten();
    let Imported { mut settings, include, .. } = imported;
    if let Some(target) = target {
        settings.set("arch", target.to_string().as_str());
    }
    let summary = format!("{settings} and {}", text::count(include.len(), "include folder"));
    let message = format!("flags from {origin}: {}{way_out}", text::clip(summary.trim_start_matches(" and "), 300));
    Taken { settings, include, note: Some(Diagnostic::note(message).with_code(CODE)), database: None }
}
