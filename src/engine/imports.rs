//! Which of its own build's flags a file is opened with.

use std::path::{Path, PathBuf};

use crate::compile::SourceLanguage;
use crate::options::{Key, Settings};
use crate::project::Consent;
use crate::project::import::{self, Entry, Imported};
use crate::support::arch::Arch;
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

/// What a file takes from its own build.
#[derive(Default)]
pub struct BuildSettings {
    pub settings: Settings,
    pub include: Vec<PathBuf>,
    pub note: Option<Diagnostic>,
    /// The files that were read or looked for. With any change to one, the flags may be others.
    pub consulted: Vec<PathBuf>,
}

/// `gpu` finds the target of the GPU in use, which decides among a build's several targets.
pub fn of(
    source: &Path,
    language: SourceLanguage,
    flags: &BuildFlags,
    gpu: &dyn Fn() -> Option<Arch>,
) -> Result<BuildSettings> {
    match flags {
        BuildFlags::Line(line) => {
            let imported = Imported::from_line(line, &absolute(Path::new("."))?)?;
            Ok(take(imported, "the nvcc line", "", gpu))
        }
        BuildFlags::Database(path) => {
            let database = absolute(&if path.is_dir() { path.join(import::FILE_NAME) } else { path.clone() })?;
            let Some(entry) = import::read(&database, source)? else {
                let message = format!("there is no command for {} in this file", files::short(source));
                return Err(Error::input(message).at(&database, None));
            };
            take_entry(entry, &database, source, "", gpu)
        }
        BuildFlags::Found if language == SourceLanguage::Cuda => search(source, gpu),
        BuildFlags::Found | BuildFlags::Ignored => Ok(BuildSettings::default()),
    }
}

/// The flags from the nearest database that has a command for `source`.
fn search(source: &Path, gpu: &dyn Fn() -> Option<Arch>) -> Result<BuildSettings> {
    let mut untaken = BuildSettings::default();
    for database in import::places(source) {
        untaken.consulted.push(database.clone());
        if !database.is_file() {
            continue;
        }
        match import::read(&database, source) {
            Ok(Some(entry)) => {
                let mut taken = take_entry(entry, &database, source, "; --no-compile-commands ignores it", gpu)?;
                taken.consulted.extend(untaken.consulted);
                return Ok(taken);
            }
            Ok(None) => {}
            // Nobody asked for this file, so it must not keep the source from opening.
            Err(error) => {
                let message = format!("no flags were taken from {}: {error}", files::short(&database));
                untaken.note.get_or_insert(Diagnostic::warning(message).with_code(CODE));
            }
        }
    }
    Ok(untaken)
}

fn take_entry(
    entry: Entry,
    database: &Path,
    source: &Path,
    way_out: &str,
    gpu: &dyn Fn() -> Option<Arch>,
) -> Result<BuildSettings> {
    Consent::for_settings(database, &entry.flags.settings).check()?;
    let mut origin = files::short(database);
    if entry.file != source {
        origin += &format!(", as for {}", files::short(&entry.file));
    }
    let mut taken = take(entry.flags, &origin, way_out, gpu);
    taken.consulted.push(database.into());
    Ok(taken)
}

fn take(imported: Imported, origin: &str, way_out: &str, gpu: &dyn Fn() -> Option<Arch>) -> BuildSettings {
    let mut settings = imported.settings.clone();
    // Asking for the attached GPU takes time, so that is left out where the build names no target.
    if !imported.targets.is_empty()
        && let Some(target) = imported.target(gpu())
    {
        settings.set(&Key::ARCH, target.to_string().as_str());
    }
    let summary = format!("{settings} and {}", text::count(imported.include.len(), "include folder"));
    let message = format!("flags from {origin}: {}{way_out}", text::clip(summary.trim_start_matches(" and "), 300));
    BuildSettings {
        settings,
        include: imported.include,
        note: Some(Diagnostic::note(message).with_code(CODE)),
        consulted: imported.options_files,
    }
}

fn absolute(path: &Path) -> Result<PathBuf> {
    std::path::absolute(path)
        .map_err(|e| Error::input(format!("cannot use `{}`: {}", path.display(), files::reason(&e))))
}
