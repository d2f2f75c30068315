//! Edits that are not in the project file yet, kept in the data folder across a quit or a crash.

use std::fs::File;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Edited, Edits, Project, Variant};
use crate::options::Settings;
use crate::support::diagnostic::{Error, Result};
use crate::support::files;
use crate::support::hash::ContentHash;

const VERSION: u32 = 1;
/// The name of the variant that keeps settings of the base which another instance has contradicted.
const OTHER_BASE: &str = "other-base";

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    /// It is stored only for whoever looks into the folder.
    project: PathBuf,
    edits: Edits,
}

impl Project {
    fn unsaved_file(&self) -> PathBuf {
        let folder = self.file.parent().unwrap_or(Path::new(""));
        let name = record_name(&files::canonical(&self.source), &files::canonical(folder), &files::name(&self.file));
        folder_of_records().join(format!("{name}.json"))
    }

    /// What cannot be read is set aside, so that the next edit does not replace it.
    pub fn unsaved(&self) -> Result<Edits> {
        let file = self.unsaved_file();
        if !file.exists() {
            return Ok(Edits::default());
        }
        if let Ok(stored) = serde_json::from_slice::<Stored>(&files::read(&file)?)
            && stored.version <= VERSION
        {
            return Ok(stored.edits);
        }
        let aside = file.with_extension("unread");
        let _ = std::fs::rename(&file, &aside);
        let why = "the unsaved variants are damaged or from a newer warpdial";
        Err(Error::input(format!("{why}; they are in {}", aside.display())))
    }

    /// Replaces `before` with `edits`. What another instance has put by meanwhile stays.
    pub fn keep_unsaved(&self, before: &Edits, edits: Edits) -> Result<()> {
        let _turn = wait_for_turn();
        let file = self.unsaved_file();
        let edits = edits.over(self.unsaved().unwrap_or_default().without(before));
        if edits.is_empty() {
            let _ = std::fs::remove_file(file);
            return Ok(());
        }
        files::write_record(&file, &Stored { version: VERSION, project: self.file.clone(), edits })
    }
}

impl Edits {
    fn without(mut self, known: &Self) -> Self {
        self.base_set = self.base_set.filtered(|key, value| known.base_set.get(key) != Some(value));
        self.base_unset.retain(|key| !known.base_unset.contains(key));
        self.variants.retain(|edit| !known.variants.contains(edit));
        self.removed.retain(|name| !known.removed.contains(name));
        self
    }

    /// These edits and `theirs`. The base has one value for a key, so a value of theirs that loses becomes a variant.
    fn over(mut self, theirs: Self) -> Self {
        let Self { base_set, base_unset, mut variants, removed } = theirs.without(&self);
        let lost = base_set.filtered(|key, _| self.base_set.get(key).is_some() || self.base_unset.contains(key));
        self.base_set = self.applied_to_base(&base_set);
        self.base_unset.extend(base_unset.into_iter().filter(|key| self.base_set.get(key).is_none()));
        if !lost.is_empty() {
            variants.push(Edited { variant: Variant::new(OTHER_BASE, lost), saved_as: None, was: Settings::default() });
        }
        self.variants.extend(variants);
        self.removed.extend(removed);
        self
    }
}

fn folder_of_records() -> PathBuf {
    files::data_folder().join("unsaved")
}

/// Waits until no other instance is between reading edits and writing them, and holds them off while the file is open.
/// Where the data folder cannot be locked, it is better to write unguarded than not at all.
pub fn wait_for_turn() -> Option<File> {
    std::fs::create_dir_all(folder_of_records()).ok()?;
    let folder = File::open(folder_of_records()).ok()?;
    folder.lock().ok()?;
    Some(folder)
}

/// The text that is hashed is part of the stored format: with another, records that exist would not be found.
fn record_name(source: &Path, project_folder: &Path, project_name: &str) -> ContentHash {
    let source = escaped(&source.to_string_lossy());
    let folder = escaped(&project_folder.to_string_lossy());
    ContentHash::of_bytes(format!(r#"("{source}", "{folder}", Some("{}"))"#, escaped(project_name)).as_bytes())
}

/// `text` as it would stand in a string literal of Rust.
fn escaped(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        if c == '\'' {
            escaped.push(c);
        } else {
            escaped.extend(c.escape_debug());
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_format_stays_readable() {
        let text = r#"{"version": 1, "project": "/k.warpdial.toml", "edits": {
            "base_set": {"param.n": 8}, "base_unset": ["ftz"], "removed": ["old"],
            "variants": [{"variant": {"name": "b", "settings": {"fmad": false, "raw.ptxas": ["-x"]}}, "saved_as": "a",
                "was": {"fmad": true}}]}}"#;
        let Edits { base_set, base_unset, variants, removed } = serde_json::from_str::<Stored>(text).unwrap().edits;
        assert_eq!(
            (base_set.to_string(), base_unset, removed),
            ("n=8".into(), vec![const { crate::options::Key::option("ftz") }], vec!["old".into()])
        );
        assert_eq!(variants[0].variant.settings.to_string(), "fmad=false raw.ptxas=-x");
        assert_eq!(variants[0].saved_as.as_deref(), Some("a"));
        assert!(variants[0].variant.launch.is_empty());
    }

    #[test]
    fn a_record_is_named_as_the_first_format_named_it() {
        for folder in ["/p", "/it's \"q\"\\\t", "/漢字/e\u{301}"] {
            let (folder, name) = (Path::new(folder), "k.warpdial.toml");
            let first = format!("{:?}", (folder.join("k.cu"), folder, Path::new(name).file_name()));
            assert_eq!(
                record_name(&folder.join("k.cu"), folder, name),
                ContentHash::of_bytes(first.as_bytes()),
                "{first}"
            );
        }
    }
}
