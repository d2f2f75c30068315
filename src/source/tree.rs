//! A source with the user's own headers, as far as its text shows them, and what is changed in them in memory.

use std::collections::{BTreeSet, HashMap};
use std::path::{Component, Path, PathBuf};

use super::dependency::Dependency;
use crate::options::{DEFINE, Settings};
use crate::source;
use crate::source::cxx::{self, Form, Include};
use crate::support::diagnostic::{Cause, Diagnostic, Error, Result};
use crate::support::files::{self, Stamp};
use crate::support::process::Limits;

/// The code of the error for a macro that expands without measure.
pub const BLOW_UP: &str = "blow-up";
/// A hundred times the largest kernels, which compile for minutes.
const DEFAULT_MAX_MACRO_TOKENS: u64 = 20_000_000;
/// How much of a tree counts as written for it. What lies beyond is a library.
const OWN_BYTES: usize = 256 << 10;
/// Several times what a source without a template library needs.
const SMALL_MEMORY_LIMIT_MB: u64 = 1536;

pub struct File {
    /// As a compiler would come to it, through any links.
    pub path: PathBuf,
    pub text: Vec<u8>,
    /// `text` is not what the disk holds.
    pub changed: bool,
}

#[derive(Default)]
pub struct Tree {
    /// The source, then its headers, the nearest first.
    pub files: Vec<File>,
    /// The headers that are not the user's: the toolchain's, the system's, or missing.
    pub elsewhere: BTreeSet<String>,
    /// Why a header cannot be given to a compiler. It may lie in a branch that is not taken.
    pub refused: Option<Error>,
    pub dependencies: Vec<Dependency>,
}

impl Tree {
    /// `text` is that of `source`. `first` are headers that the command line includes.
    pub fn gather(source: &Path, text: Vec<u8>, first: &[PathBuf], folders: &[PathBuf], settings: &Settings) -> Self {
        let changed = files::read(source).is_ok_and(|saved| saved != text);
        let mut tree = Self { files: vec![File { path: source.into(), text, changed }], ..Self::default() };
        let mut exists = HashMap::from([(tidy(source), true)]);
        for header in first {
            exists.insert(tidy(header), tree.read(header));
        }
        let mut index = 0;
        while let Some(file) = tree.files.get(index) {
            let home = file.path.parent().map(PathBuf::from);
            for include in
                cxx::includes(&file.text).into_iter().flat_map(|i| tree.spellings(i, settings)).collect::<Vec<_>>()
            {
                let mut places =
                    home.iter().filter(|_| include.is_quoted()).chain(folders).map(|f| f.join(&include.name));
                if !places.any(|path| *exists.entry(tidy(&path)).or_insert_with(|| tree.read(&path))) {
                    tree.elsewhere.insert(include.name);
                }
            }
            index += 1;
        }
        tree
    }

    /// For `#include MACRO`, each header that the macro is defined as.
    fn spellings(&self, include: Include, settings: &Settings) -> Vec<Include> {
        if include.delimiter.is_some() {
            return vec![include];
        }
        let set = settings.get(&format!("{DEFINE}{}", include.name)).map(|value| value.to_string().into_bytes());
        let defined = self.own_files().flat_map(|file| {
            let named =
                cxx::definitions(&file.text).into_iter().filter(|d| d.form == Form::Macro && d.name == include.name);
            named.map(|definition| file.text[definition.value].trim_ascii().to_vec())
        });
        let all = set.into_iter().chain(defined).map(|value| Include::read(&value, 0..value.len()));
        all.filter(|include| include.delimiter.is_some()).collect()
    }

    /// Says whether there is a header at `path`.
    fn read(&mut self, path: &Path) -> bool {
        let Some(stamp) = Stamp::of(path) else {
            self.dependencies.push(Dependency::absent(path));
            return false;
        };
        if path.is_dir() {
            return false;
        }
        let file = files::read(path).and_then(|saved| {
            self.dependencies.push(Dependency::content(path, stamp, &saved));
            let text = source::prepare(path, saved.clone())?;
            Ok(File { path: path.into(), changed: text != saved, text })
        });
        match file {
            Ok(file) => self.files.push(file),
            Err(error) => drop(self.refused.get_or_insert(error)),
        }
        true
    }

    pub fn source(&self) -> &File {
        &self.files[0]
    }

    /// The source and its nearest headers.
    pub fn own_files(&self) -> impl Iterator<Item = &File> {
        let mut bytes = 0;
        self.files.iter().take_while(move |file| {
            let before = bytes;
            bytes += file.text.len();
            before < OWN_BYTES
        })
    }

    pub fn refuse_macro_blow_up(&self) -> Result<()> {
        let limit = files::limit("WARPDIAL_MAX_MACRO_TOKENS", DEFAULT_MAX_MACRO_TOKENS)?;
        let texts: Vec<_> = self.own_files().map(|file| &file.text[..]).collect();
        let Some((file, line, size)) = cxx::largest_expansion(&texts).filter(|found| found.2 > limit as f64) else {
            return Ok(());
        };
        let message = format!(
            "the macros on this line expand to about {size:.0e} tokens, past the limit of {limit}; \
             WARPDIAL_MAX_MACRO_TOKENS raises it"
        );
        Err(Error::new(
            Cause::Failed,
            Diagnostic::error(message).with_code(BLOW_UP).at(&self.files[file].path, Some(line)),
        ))
    }

    /// Runaway templates differ from a slow library only in how little text they start from, so a small tree gets
    /// less memory, and ends in seconds.
    pub fn limits(&self, usual: Limits) -> Result<Limits> {
        let uses_library =
            self.own_files().count() < self.files.len() || self.elsewhere.iter().any(|name| name.contains('/'));
        match uses_library {
            true => Ok(usual),
            false => {
                Ok(Limits { memory_mb: Some(files::limit("WARPDIAL_MAX_MEMORY_MB", SMALL_MEMORY_LIMIT_MB)?), ..usual })
            }
        }
    }
}

/// An absolute `path` without `.` and `..`, by its text alone.
pub fn tidy(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut tidy, part| {
        match part {
            Component::ParentDir => drop(tidy.pop()),
            _ => tidy.push(part),
        }
        tidy
    })
}
