//! Edits that are not in the project file yet, kept in the data folder across a quit or a crash.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Edits, Project};
use crate::diagnostic::{Error, Result};
use crate::files;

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
        let _ = std::fs::create_dir_all(files::data_folder().join("unsaved"));
        let stored = Stored { version: VERSION, project: self.file.clone(), edits };
        files::write_atomically(&file, &serde_json::to_vec_pretty(&stored).map_err(|e| Error::failed(e.to_string()))?)
    }
}
