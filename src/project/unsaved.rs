//! Edits that are not in the project file yet, kept in the data folder across a quit or a crash.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Edits, Project};
use crate::support::diagnostic::{Error, Result};
use crate::support::files;
use crate::support::hash::ContentHash;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    /// It is stored only for whoever looks into the folder.
    project: PathBuf,
    edits: Edits,
}

impl Project {
    fn unsaved_file(&self) -> PathBuf {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
        let folder = self.file.parent().unwrap_or(Path::new(""));
        let name = record_name(&real(&self.source), &real(folder), &files::name(&self.file));
        files::data_folder().join("unsaved").join(format!("{name}.json"))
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

    /// Replaces `before` with `edits`. Variants that another instance has put by meanwhile stay.
    pub fn keep_unsaved(&self, before: &Edits, mut edits: Edits) -> Result<()> {
        let file = self.unsaved_file();
        let mut theirs = self.unsaved().unwrap_or_default().variants;
        theirs.retain(|variant| !before.variants.contains(variant) && !edits.variants.contains(variant));
        edits.variants.extend(theirs);
        if edits.is_empty() {
            let _ = std::fs::remove_file(file);
            return Ok(());
        }
        files::write_record(&file, &Stored { version: VERSION, project: self.file.clone(), edits })
    }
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
