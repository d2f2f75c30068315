//! `compile_commands.json`: finding it, and a source's command in it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde::Deserialize;

use super::place::{Move, Place};
use super::{Dropped, Imported, command};
use crate::support::diagnostic::{Error, Result};
use crate::support::files::{self, Stamp};
use crate::support::sync::lock;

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
    /// This is the file's path in the database, if that is of another machine or checkout.
    pub listed_as: Option<PathBuf>,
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
    let mut builds = subfolders(folder, |name| name.contains("build") || name == "out");
    // This is where a first build is likely to put it, which a watcher must know.
    if !builds.contains(&folder.join("build")) {
        builds.push(folder.join("build"));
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
    // Comparing the names first spares resolving every path.
    let has_name =
        |command: &&Command| [source, &wanted].iter().any(|path| path.file_name() == command.file.file_name());
    let named: Vec<_> = commands.iter().filter(has_name).collect();
    let on_windows = format!("\\{}", files::name(source));
    if named.is_empty() && commands.iter().any(|command| command.file.to_string_lossy().ends_with(&on_windows)) {
        return Err(Error::input("its commands are for Windows; give the flags with --nvcc-line").at(database, None));
    }
    let found = match own_entry(&named, database, source, &wanted) {
        Ok(None) if !is_cuda(source) => entry_of_neighbour(&commands, database, &wanted),
        found => found,
    };
    found.map_err(|error| error.at(database, None))
}

/// A database from another machine or checkout has other paths, which are matched by their tails.
fn own_entry(named: &[&Command], database: &Path, source: &Path, wanted: &Path) -> Result<Option<Entry>> {
    let mut matches = vec![];
    for &command in named {
        if command.real_file(None).as_deref() == Some(wanted) {
            matches.push((command, None));
        }
    }
    if matches.is_empty() {
        matches = best_matches_by_tail(named, database, wanted);
    }
    let Some((first, moved)) = matches.first() else { return Ok(None) };
    if let Some((other, _)) = matches.iter().find(|(other, _)| moved.is_some() && other.listed() != first.listed()) {
        return Err(Error::input(format!(
            "{} could be its {} or its {}; give the right command with --nvcc-line",
            files::short(source),
            first.listed().display(),
            other.listed().display()
        )));
    }
    let mut entry = first.entry(source.into(), moved.clone())?;
    for (other, moved) in &matches[1..] {
        let (own, other) = (&entry.flags, other.entry(source.into(), moved.clone())?.flags);
        if (&other.settings, &other.include, &other.targets) != (&own.settings, &own.include, &own.targets) {
            let why = "they have other flags than the first, which is followed; --nvcc-line takes any of them";
            let flag = format!("the further commands for {}", files::short(&entry.file));
            entry.flags.dropped.push(Dropped { flag, why: why.into() });
            break;
        }
    }
    Ok(Some(entry))
}

/// The commands whose files have the longest tail in common with `wanted`, and are no other file of this checkout.
fn best_matches_by_tail<'a>(named: &[&'a Command], database: &Path, wanted: &Path) -> Vec<(&'a Command, Option<Move>)> {
    let mut matches = vec![];
    for &command in named {
        let moved = command.moved(database, wanted);
        if command.real_file(moved.as_ref()).as_deref() == Some(wanted) {
            matches.push((command, moved));
        }
    }
    let shared =
        |command: &Command| command.listed().iter().rev().zip(wanted.iter().rev()).take_while(|(a, b)| a == b).count();
    let longest = matches.iter().map(|(command, _)| shared(command)).max();
    matches.retain(|(command, _)| Some(shared(command)) == longest);
    matches
}

fn entry_of_neighbour(commands: &[Command], database: &Path, header: &Path) -> Result<Option<Entry>> {
    let sources: Vec<_> = commands.iter().filter(|command| is_cuda(&command.file)).collect();
    let is_from_elsewhere = !sources.iter().any(|command| command.listed().exists());
    let moved =
        if is_from_elsewhere { sources.iter().find_map(|command| command.moved(database, header)) } else { None };
    let shared_folders = |path: PathBuf| path.components().zip(header.components()).take_while(|(a, b)| a == b).count();
    let nearest = sources.iter().rev().max_by_key(|command| command.real_file(moved.as_ref()).map(shared_folders));
    let Some(nearest) = nearest else { return Ok(None) };
    let entry = nearest.entry(nearest.real_file(moved.as_ref()).unwrap_or_default(), moved)?;
    let mut searched = entry.file.parent().into_iter().chain(entry.flags.include.iter().map(PathBuf::as_path));
    let could_include = searched.any(|folder| folder.canonicalize().is_ok_and(|folder| header.starts_with(folder)));
    Ok(could_include.then_some(entry))
}

/// The CUDA sources that it lists, each once and by its path on this machine, whether it is there or not.
pub fn sources(database: &Path) -> Result<Vec<PathBuf>> {
    let mut sources = BTreeSet::new();
    for command in commands(database)?.iter().filter(|command| command.compiles_cuda()) {
        let listed = command.listed();
        // If the command's folder is here and its source is not, that was deleted, and no namesake is meant.
        let is_from_here = listed.exists() || command.directory.is_dir();
        let moved = if is_from_here { None } else { command.moved(database, database) };
        sources.insert(command.place(moved).resolve(listed));
    }
    Ok(Vec::from_iter(sources))
}

/// A scan opens each of a database's sources, so the last database is kept for as long as it is unchanged.
fn commands(database: &Path) -> Result<Arc<[Command]>> {
    type Parsed = (PathBuf, Stamp, Arc<[Command]>);
    static LAST: Mutex<Option<Parsed>> = Mutex::new(None);
    let stamp = Stamp::of(database).filter(|stamp| stamp.is_settled());
    let mut last = lock(&LAST);
    if let Some((path, then, commands)) = &*last
        && (path.as_path(), Some(*then)) == (database, stamp)
    {
        return Ok(commands.clone());
    }
    let commands: Arc<[Command]> = parse(database)?.into();
    *last = stamp.map(|stamp| (database.into(), stamp, commands.clone()));
    Ok(commands)
}

/// Gives each command with its folder made absolute.
fn parse(database: &Path) -> Result<Vec<Command>> {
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
    /// CMake compiles a file of any name as CUDA with `-x cu`.
    fn compiles_cuda(&self) -> bool {
        let line = self.arguments.as_ref().map(|arguments| arguments.join(" ")).or(self.command.clone());
        is_cuda(&self.file) || line.is_some_and(|line| [" -x cu ", " -x cuda "].iter().any(|flag| line.contains(flag)))
    }

    /// The path of its file, as the database has it.
    fn listed(&self) -> PathBuf {
        files::tidy(&self.directory.join(&self.file))
    }

    /// Its file is looked for around the database. One that this machine lacks is also looked for around `source`.
    fn moved(&self, database: &Path, source: &Path) -> Option<Move> {
        let listed = self.listed();
        let mut roots: Vec<_> = database.ancestors().skip(1).collect();
        if !listed.exists() {
            roots.extend(source.ancestors().skip(1));
        }
        Move::of(&listed, roots)
    }

    fn place(&self, moved: Option<Move>) -> Place {
        Place { folder: self.directory.clone(), moved }
    }

    fn real_file(&self, moved: Option<&Move>) -> Option<PathBuf> {
        self.place(moved.cloned()).resolve(&self.file).canonicalize().ok()
    }

    fn entry(&self, file: PathBuf, moved: Option<Move>) -> Result<Entry> {
        let words = match &self.arguments {
            Some(arguments) => arguments.clone(),
            None => command::words_of_commands(self.command.as_deref().unwrap_or_default())?,
        };
        let listed_as = moved.is_some().then(|| self.listed());
        Ok(Entry { file, listed_as, flags: Imported::from_words(&words, self.place(moved))? })
    }
}

pub fn is_cuda(path: &Path) -> bool {
    files::has_extension(path, &["cu"])
}
