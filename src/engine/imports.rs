//! Which of its own build's flags a file is opened with.

use std::path::{Path, PathBuf};

use crate::compile::{Input, SourceLanguage};
use crate::options::{self, Key, RawTool, Settings, Value};
use crate::project::Consent;
use crate::project::import::{self, Compiler, Entry, Imported, Target, Targets};
use crate::support::arch::Arch;
use crate::support::diagnostic::{Diagnostic, Error, Result};
use crate::support::files::{self, Stamp};
use crate::support::text;

pub const CODE: &str = "imported";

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
    /// From what was read of such a place earlier, with the words for that place.
    Read(Box<(Imported, String)>),
}

impl BuildFlags {
    /// Fails if they could not be read for any source.
    pub fn check(&self) -> Result<()> {
        match self {
            Self::Line(line) => Imported::from_line(line, &absolute(Path::new("."))?).map(drop),
            Self::Database(path) => import::sources(&database_at(path)?).map(drop),
            Self::Found | Self::Ignored | Self::Read(_) => Ok(()),
        }
    }
}

/// `path` is the file, or its folder.
pub(super) fn database_at(path: &Path) -> Result<PathBuf> {
    absolute(&if path.is_dir() { path.join(import::FILE_NAME) } else { path.into() })
}

/// What a file takes from its own build.
#[derive(Default)]
pub struct BuildSettings {
    pub settings: Settings,
    pub include: Vec<PathBuf>,
    /// It is `None` where no flags were taken.
    pub compiler: Option<Compiler>,
    pub targets: Targets,
    /// The one of them that was chosen for the GPU in use, or why none was. It is `None` if the user names a target.
    pub loaded: Option<Result<Target, Diagnostic>>,
    /// The file that the command for this very source writes.
    pub output: Option<PathBuf>,
    /// These say where the flags come from and which were dropped. Every build repeats them.
    pub notes: Vec<Diagnostic>,
    /// The files that were read or looked for. With any change to one, the flags may be others.
    pub consulted: Vec<(PathBuf, Option<Stamp>)>,
    /// This is all of it before a target was chosen, for a [`BuildFlags::Read`].
    pub as_read: Option<Box<(Imported, String)>>,
}

impl BuildSettings {
    pub fn is_by_nvcc(&self) -> bool {
        matches!(self.compiler, Some(Compiler::Nvcc(_)))
    }

    /// The target of the PTX from which the build makes its code for `arch`. If it makes none, that is `arch` itself.
    pub fn virtual_arch(&self, input: &Input, arch: Arch) -> Arch {
        match self.loaded {
            _ if input.language != SourceLanguage::Cuda => arch,
            Some(Ok(loaded)) if loaded.arch == arch => loaded.virtual_arch,
            _ => self.targets.virtual_arch_for(arch).unwrap_or(arch),
        }
    }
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
        BuildFlags::Read(read) => Ok(take(read.0.clone(), &read.1, "", gpu)),
        BuildFlags::Database(path) => {
            let database = database_at(path)?;
            let stamp = Stamp::of(&database);
            let Some(entry) = import::read(&database, source)? else {
                let message = format!("there is no command for {} in this file", files::short(source));
                return Err(Error::input(message).at(&database, None));
            };
            let mut taken = take_entry(entry, &database, source, "", gpu)?;
            taken.consulted.push((database, stamp));
            Ok(taken)
        }
        BuildFlags::Found if language == SourceLanguage::Cuda => search(source, gpu),
        BuildFlags::Found | BuildFlags::Ignored => Ok(BuildSettings::default()),
    }
}

/// The flags from the nearest database that has a command for `source`.
fn search(source: &Path, gpu: &dyn Fn() -> Option<Arch>) -> Result<BuildSettings> {
    let mut untaken = BuildSettings::default();
    for database in import::places(source) {
        // A stamp from before the look shows a file that is written meanwhile as changed.
        untaken.consulted.push((database.clone(), Stamp::of(&database)));
        if !database.is_file() {
            continue;
        }
        match import::read(&database, source) {
            Ok(Some(entry)) => {
                let mut taken = take_entry(entry, &database, source, "; --no-compile-commands ignores it", gpu)?;
                taken.consulted.extend(untaken.consulted);
                taken.notes.extend(untaken.notes);
                return Ok(taken);
            }
            Ok(None) => {}
            // Nobody asked for this file, so it must not keep the source from opening.
            Err(error) => {
                let message = format!("no flags were taken from {}: {error}", files::short(&database));
                untaken.notes.push(Diagnostic::warning(message).with_code(CODE));
            }
        }
    }
    Ok(untaken)
}

fn take_entry(
    mut entry: Entry,
    database: &Path,
    source: &Path,
    way_out: &str,
    gpu: &dyn Fn() -> Option<Arch>,
) -> Result<BuildSettings> {
    Consent::for_settings(database, &without_harmless_flags(&entry.flags.settings)).check()?;
    let mut origin = files::short(database);
    if entry.file != source {
        origin += &format!(", as for {}", files::short(&entry.file));
        entry.flags.output = None;
    }
    if let Some(listed) = &entry.listed_as {
        origin += &format!(", where it is {}", listed.display());
    }
    Ok(take(entry.flags, &origin, way_out, gpu))
}

/// A consent to `-ccbin` still holds when the build changes its `-O3`. Each imported flag is one word.
fn without_harmless_flags(settings: &Settings) -> Settings {
    let mut left = settings.clone();
    for tool in RawTool::ALL {
        let mut flags = settings.raw_flags(tool).to_vec();
        flags.retain(|flag| !options::is_harmless(std::slice::from_ref(flag)));
        if !options::is_harmless(&flags) {
            left.set(&Key::raw(tool), Value::List(flags));
        }
    }
    left
}

fn take(imported: Imported, origin: &str, way_out: &str, gpu: &dyn Fn() -> Option<Arch>) -> BuildSettings {
    let (warnings, as_read) = (imported.warnings(), Some((imported.clone(), origin.to_owned()).into()));
    let Imported { mut settings, include, compiler, targets, options_files, output, .. } = imported;
    let loaded = targets.choose(gpu);
    if let Some(Ok(target)) = loaded {
        settings.set(&Key::ARCH, target.arch.to_string().as_str());
    }
    let summary = format!("{settings} and {}", text::count(include.len(), "include folder"));
    let message = format!("flags from {origin}: {}{way_out}", text::clip(summary.trim_start_matches(" and "), 300));
    let notes = [vec![Diagnostic::note(message).with_code(CODE)], warnings].concat();
    BuildSettings {
        settings,
        include,
        compiler: Some(compiler),
        targets,
        loaded,
        output,
        notes,
        consulted: options_files,
        as_read,
    }
}

fn absolute(path: &Path) -> Result<PathBuf> {
    std::path::absolute(path)
        .map_err(|e| Error::input(format!("cannot use `{}`: {}", path.display(), files::reason(&e))))
}
