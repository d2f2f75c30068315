//! The kinds of file that a report is written as.

use std::path::Path;

use crate::support::diagnostic::{Error, Result};
use crate::support::files;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Json,
    Csv,
    Markdown,
    Html,
}

impl Format {
    /// Ask before the work, so that a mistyped path is not found out after it.
    pub fn of(path: &Path) -> Result<Self> {
        if let Some(folder) = path.parent()
            && folder != Path::new("")
            && !folder.is_dir()
        {
            return Err(Error::input(format!("cannot write {}: {} is no folder", path.display(), folder.display())));
        }
        match path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase().as_str() {
            "json" => Ok(Self::Json),
            "csv" => Ok(Self::Csv),
            "md" | "markdown" => Ok(Self::Markdown),
            "html" | "htm" => Ok(Self::Html),
            _ => {
                Err(Error::input(format!("{}: a report's name ends in .json, .csv, .md or .html", files::short(path))))
            }
        }
    }
}
