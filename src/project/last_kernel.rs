//! The kernel that the user chose last in a source, kept in the data folder so that the TUI opens on it again.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Project;
use crate::support::diagnostic::Result;
use crate::support::files;
use crate::support::hash::ContentHash;

#[derive(Serialize, Deserialize)]
struct Stored {
    /// It is stored only for whoever looks into the folder.
    source: PathBuf,
    symbol: String,
}

impl Project {
    fn last_kernel_file(&self) -> PathBuf {
        let source = files::canonical(&self.source);
        let name = ContentHash::of_bytes(source.as_os_str().as_encoded_bytes());
        files::data_folder().join("last-kernel").join(format!("{name}.json"))
    }

    /// Gives the kernel's symbol. A record that cannot be read counts as none, since one key makes it again.
    pub fn last_kernel(&self) -> Option<String> {
        let stored: Stored = serde_json::from_slice(&files::read(&self.last_kernel_file()).ok()?).ok()?;
        Some(stored.symbol)
    }

    pub fn keep_last_kernel(&self, symbol: String) -> Result<()> {
        files::write_record(&self.last_kernel_file(), &Stored { source: self.source.clone(), symbol })
    }
}
