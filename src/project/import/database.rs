//! `compile_commands.json`: finding it, and a source's command in it.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::Imported;
use crate::support::diagnostic::{Error, Result};
use crate::support::files;

pub const FILE_NAME: &str = "compile_commands.json";

#[derive(Deserialize)]
struct Command {
    #[serde(default)]
    directory: PathBuf,
    file: PathBuf,
    command: Option<String>,
    arguments: Option<Vec<String>>,
}

pub struct Entry {
    /// The file that the command compiles. For a header it is a neighbour.
    pub file: PathBuf,
    pub flags: Imported,
}

/// Where a database may be: above `source` and in the build folders there, the nearest first, up to its repository's
/// root.
pub fn places(source: &Path) -> impl Iterator<Item = PathBuf> {
    let top = source.ancestors().find(|folder| folder.join(".git").exists());
    let above = source.ancestors().skip(1).take_while(move |folder| top.is_none_or(|top| folder.starts_with(top)));
    above.flat_map(places_in).map(|folder| folder.join(FILE_NAME))
}

/// `folder`, its build folders, and those of CMake's presets, which go one or two levels further down.
fn places_in(folder: &Path) -> Vec<PathBuf> {
    let builds = subfolders(folder, |name| name.contains("build") || name == "out");
    if builds.is_empty() {
        // This is where a first build is likely to put it, which a watcher must know.
        return vec![folder.to_owned(), folder.join("build")];
    }
    let mut places = vec![folder.to_owned()];
    places.extend_from_slice(&builds);
    for build in builds {
        places.extend(subfolders(&build, |_| true));
        places.extend(subfolders(&build.join("build"), |_| true));
    }
    places
}

fn subfolders(folder: &Path, wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let named = entries.filter(|entry| {
        wanted(&entry.file_name().to_string_lossy()) && entry.file_type().is_ok_and(|kind| !kind.is_file())
    });
    let mut found: Vec<_> = named.map(|entry| entry.path()).collect();
    found.sort();
    found
}

/// The command for `source`. A header has none of its own, and gets that of the nearest source that could include it.
pub fn read(database: &Path, source: &Path) -> Result<Option<Entry>> {
    let commands = commands(database)?;
    let Ok(wanted) = source.canonicalize() else { return Ok(None) };
    let flags_of = |command: &Command| command.flags().map_err(|error| error.at(database, None));

    // Comparing the names first spares resolving every path.
    let has_name =
        |command: &Command| [source, &wanted].iter().any(|path| path.file_name() == command.file.file_name());
    if let Some(own) =
        commands.iter().find(|command| has_name(command) && command.real_file().as_ref() == Some(&wanted))
    {
        return Ok(Some(Entry { file: source.into(), flags: flags_of(own)? }));
    }
    if is_cuda(source) {
        return Ok(None);
    }
    let shared_folders = |path: PathBuf| path.components().zip(wanted.components()).take_while(|(a, b)| a == b).count();
    let sources = commands.iter().rev().filter(|command| is_cuda(&command.file));
    let Some(nearest) = sources.max_by_key(|command| command.real_file().map(shared_folders)) else { return Ok(None) };
    let (file, flags) = (nearest.real_file().unwrap_or_default(), flags_of(nearest)?);
    let mut searched = file.parent().into_iter().chain(flags.include.iter().map(PathBuf::as_path));
    let could_include = searched.any(|folder| folder.canonicalize().is_ok_and(|folder| wanted.starts_with(folder)));
    Ok(could_include.then_some(Entry { file, flags }))
}

/// Gives each command with its folder made absolute.
fn commands(database: &Path) -> Result<Vec<Command>> {
    let mut commands: Vec<Command> = serde_json::from_str(&files::read_text(database)?).map_err(|error| {
        let why = error.to_string().replace(&format!(" at line {} column {}", error.line(), error.column()), "");
        Error::input(format!("this is no list of compile commands: {why}")).at(database, Some(error.line() as u32))
    })?;
    for command in &mut commands {
        command.directory = database.parent().unwrap_or(database).join(&command.directory);
    }
    Ok(commands)
}

impl Command {
    fn real_file(&self) -> Option<PathBuf> {
        self.directory.join(&self.file).canonicalize().ok()
    }

    fn flags(&self) -> Result<Imported> {
        match &self.arguments {
            Some(arguments) => Imported::from_words(arguments, &self.directory),
            None => Imported::from_line(self.command.as_deref().unwrap_or_default(), &self.directory),
        }
    }
}

fn is_cuda(path: &Path) -> bool {
    path.extension().is_some_and(|suffix| suffix.eq_ignore_ascii_case("cu"))
}
