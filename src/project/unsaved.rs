//! Edits that are not in the project file yet, kept in the data folder across a quit or a crash.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Edits, Project};
use crate::support::diagnostic::{Error, Result};
use crate::support::files;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    /// For whoever looks into the folder.
    project: PathBuf,
    edits: Edits,
}

impl Project {
    fn unsaved_file(&self) -> PathBuf {
        let real = |path: &PathBuf| path.canonicalize().unwrap_or(path.clone());
        let home = self.file.parent().map(PathBuf::from).unwrap_or_default();
        let identity = format!("{:?}", (real(&self.source), real(&home), self.file.file_name()));
        files::data_folder().join("unsaved").join(format!("{}.json", &blake3::hash(identity.as_bytes()).to_hex()[..32]))
    }

    /// What cannot be read is set aside, so that the next edit does not replace it.
    pub fn unsaved(&self) -> Result<Edits> {
        let file = self.unsaved_file();
        if !file.exists() {
            return Ok(Edits::default());
        }
        let stored =
            serde_json::from_slice::<Stored>(&files::read(&file)?).ok().filter(|stored| stored.version <= VERSION);
        stored.map(|stored| stored.edits).ok_or_else(|| {
            let aside = file.with_extension("unread");
            let _ = std::fs::rename(&file, &aside);
            Error::input(format!(
                "the unsaved variants are damaged or from a newer warpdial; they are in {}",
                aside.display()
            ))
        })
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
        assert_eq!((base_set.to_string(), base_unset, removed), ("n=8".into(), vec!["ftz".into()], vec!["old".into()]));
        assert_eq!(variants[0].variant.settings.to_string(), "fmad=false raw.ptxas=-x");
        assert_eq!(variants[0].saved_as.as_deref(), Some("a"));
    }
}
