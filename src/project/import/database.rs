//! `compile_commands.json`: finding it, and a source's command in it.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{Imported, words};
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

/// The databases above `source` and in the build folders there, the nearest first, up to its repository's root.
pub fn find(source: &Path) -> impl Iterator<Item = PathBuf> {
    let top = source.ancestors().find(|folder| folder.join(".git").exists());
    let above = source.ancestors().skip(1).take_while(move |folder| top.is_none_or(|top| folder.starts_with(top)));
    let places = above.flat_map(|folder| {
        let is_build = |name: &str| name.contains("build") || name == "out";
        let builds = subfolders(folder, is_build);
        // CMake's presets go one or two levels further down.
        let presets: Vec<_> = builds
            .iter()
            .flat_map(|build| [subfolders(build, |_| true), subfolders(&build.join("build"), |_| true)].concat())
            .collect();
        [vec![folder.into()], builds, presets].concat()
    });
    places.map(|folder| folder.join(FILE_NAME)).filter(|path| path.is_file())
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
    let text = files::read_text(database)?;
    let commands: Vec<Command> = serde_json::from_str(&text).map_err(|e| {
        let why = e.to_string();
        Error::input(format!("this is no list of compile commands: {}", why.split(" at line ").next().unwrap_or(&why)))
            .at(database, Some(e.line() as u32))
    })?;
    let home = database.parent().unwrap_or(database);
    let real = |command: &Command| home.join(&command.directory).join(&command.file).canonicalize().ok();
    let Ok(wanted) = source.canonicalize() else { return Ok(None) };
    let same_name =
        |command: &&Command| [source, &wanted].iter().any(|path| path.file_name() == command.file.file_name());
    let own = commands.iter().filter(same_name).find(|command| real(command).as_ref() == Some(&wanted));
    let is_cuda = |path: &Path| path.extension().is_some_and(|suffix| suffix.eq_ignore_ascii_case("cu"));
    let nearest = || {
        let shared = |path: PathBuf| path.components().zip(wanted.components()).take_while(|(a, b)| a == b).count();
        let sources = commands.iter().rev().filter(|command| is_cuda(&command.file) && !is_cuda(source));
        sources.max_by_key(|command| real(command).map(shared))
    };
    let Some(command) = own.or_else(nearest) else { return Ok(None) };
    let words = command.arguments.clone().map_or_else(|| words(command.command.as_deref().unwrap_or_default()), Ok);
    let folder = home.join(&command.directory);
    let flags = words.and_then(|words| Imported::from_words(&words, &folder)).map_err(|e| e.at(database, None))?;
    if own.is_some() {
        return Ok(Some(Entry { file: source.into(), flags }));
    }
    let file = real(command).unwrap_or_default();
    let searched = file.parent().into_iter().chain(flags.include.iter().map(PathBuf::as_path));
    let could_include =
        searched.filter_map(|folder| folder.canonicalize().ok()).any(|folder| wanted.starts_with(folder));
    Ok(could_include.then_some(Entry { file, flags }))
}
