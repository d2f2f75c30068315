//! A source with the user's own headers, as far as its text shows them, and what is changed in them in memory.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Entry, Snapshot};
use crate::options::{Key, Settings};
use crate::source::cxx::{self, Form, Include};
use crate::support::diagnostic::{Cause, Diagnostic, Error, Result};
use crate::support::files::{self, tidy};
use crate::support::hash::ContentHash;
use crate::support::process::Limits;

/// The code of the error for a macro that expands without measure.
pub const BLOW_UP: &str = "blow-up";
/// A hundred times the largest kernels, which compile for minutes.
const DEFAULT_MAX_MACRO_TOKENS: u64 = 20_000_000;
/// How much of a tree counts as written for it. What lies beyond is a library.
const OWN_BYTES: usize = 256 << 10;
/// Several times what a source without a template library needs.
const SMALL_MEMORY_LIMIT_MB: u64 = 1536;

#[derive(Clone)]
pub struct File {
    /// As a compiler would come to it, through any links.
    pub path: PathBuf,
    pub text: Arc<[u8]>,
    pub hash: ContentHash,
    /// `text` is not what the disk holds, so a compiler must be handed it.
    pub in_memory: bool,
}

#[derive(Clone, Default)]
pub struct Tree {
    /// The source, then its headers, the nearest first.
    pub files: Vec<File>,
    /// The places where a header was looked for in vain.
    pub vacant: Vec<PathBuf>,
    /// The places where the disk has a file that a compiler must not find.
    pub hidden: Vec<PathBuf>,
    /// The headers that are not the user's: the toolchain's, the system's, or missing.
    pub elsewhere: BTreeSet<String>,
    /// Why a header cannot be given to a compiler. It may lie in a branch that is not taken.
    pub refused: Option<Error>,
}

impl File {
    pub fn set_text(&mut self, text: Vec<u8>) {
        self.hash = ContentHash::of_bytes(&text);
        self.text = text.into();
        self.in_memory = true;
    }
}

/// Where a compiler looks for headers, and the macros that may name one.
pub struct Search<'a> {
    /// The headers that the command line includes before the source.
    pub first: &'a [PathBuf],
    pub folders: &'a [PathBuf],
    pub settings: &'a Settings,
}

impl Tree {
    pub fn gather(snapshot: &Snapshot, source: &Path, search: &Search) -> Result<Self> {
        snapshot.main_text(source)?;
        let mut tree = Self::default();
        let mut exists = HashMap::new();
        exists.insert(tidy(source), tree.add(snapshot, source));
        for header in search.first {
            exists.insert(tidy(header), tree.add(snapshot, header));
        }
        // The list of files grows while it is walked.
        let mut index = 0;
        while index < tree.files.len() {
            let includer = tree.files[index].path.clone();
            for written in snapshot.file(&includer)?.headers() {
                for include in tree.spellings(written, search.settings) {
                    let beside = if include.is_quoted() { includer.parent() } else { None };
                    let mut is_found = false;
                    for folder in beside.into_iter().chain(search.folders.iter().map(PathBuf::as_path)) {
                        let path = folder.join(&include.name);
                        is_found = *exists.entry(tidy(&path)).or_insert_with(|| tree.add(snapshot, &path));
                        if is_found {
                            break;
                        }
                    }
                    if !is_found {
                        tree.elsewhere.insert(include.name);
                    }
                }
            }
            index += 1;
        }
        Ok(tree)
    }

    /// For `#include MACRO`, each header that the macro is defined as. For any other, itself.
    fn spellings(&self, include: &Include, settings: &Settings) -> Vec<Include> {
        if include.delimiter.is_some() {
            return vec![include.clone()];
        }
        let mut values = vec![];
        if let Some(value) = settings.get(&Key::define(&include.name)) {
            values.push(value.to_string().into_bytes());
        }
        for file in self.own_files() {
            for definition in cxx::definitions(&file.text) {
                if definition.form == Form::Macro && definition.name == include.name {
                    values.push(file.text[definition.value].trim_ascii().to_vec());
                }
            }
        }
        let headers = values.iter().map(|value| Include::read(value, 0..value.len()));
        headers.filter(|header| header.delimiter.is_some()).collect()
    }

    /// Adds the file at `path`, and says whether there is one.
    pub fn add(&mut self, snapshot: &Snapshot, path: &Path) -> bool {
        let saved = match snapshot.entry(path) {
            Entry::File(saved) => saved,
            Entry::Nothing(_) | Entry::Folder(_) => {
                self.vacant.push(path.into());
                return false;
            }
            Entry::Unreadable(error) => {
                self.refused.get_or_insert(error);
                return true;
            }
        };
        match saved.text() {
            Ok(text) => {
                let in_memory = !Arc::ptr_eq(&text, &saved.bytes);
                self.files.push(File { path: path.into(), text, hash: saved.hash, in_memory });
            }
            Err(error) => {
                self.refused.get_or_insert(error);
            }
        }
        true
    }

    /// Whether a macro names one of its headers, which the text may then not show.
    pub fn may_lack_headers(&self, snapshot: &Snapshot) -> bool {
        let mut saved = self.files.iter().flat_map(|file| snapshot.file(&file.path));
        saved.any(|file| file.headers().iter().any(|include| include.delimiter.is_none()))
    }

    /// Stands for the place and the text of every file.
    pub fn hash(&self) -> ContentHash {
        ContentHash::of(&self.files.iter().map(|file| (file.path.as_os_str(), file.hash)).collect::<Vec<_>>())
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
        let Some(cxx::Expansion { text, line, tokens }) = cxx::largest_expansion(&texts) else { return Ok(()) };
        if tokens <= limit as f64 {
            return Ok(());
        }
        let message = format!(
            "the macros on this line expand to about {tokens:.0e} tokens, past the limit of {limit}; \
             WARPDIAL_MAX_MACRO_TOKENS raises it"
        );
        Err(Error::new(
            Cause::Failed,
            Diagnostic::error(message).with_code(BLOW_UP).at(&self.files[text].path, Some(line)),
        ))
    }

    /// Runaway templates differ from a slow library only in how little text they start from, so a small tree gets
    /// less memory, and ends in seconds.
    pub fn limits(&self, usual: Limits) -> Result<Limits> {
        let uses_library =
            self.own_files().count() < self.files.len() || self.elsewhere.iter().any(|name| name.contains('/'));
        if uses_library {
            return Ok(usual);
        }
        Ok(Limits { memory_mb: Some(files::limit("WARPDIAL_MAX_MEMORY_MB", SMALL_MEMORY_LIMIT_MB)?), ..usual })
    }
}
