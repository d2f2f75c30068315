//! A sweep as text, JSON, CSV, Markdown and HTML.

mod charts;
mod column;
mod diff;
mod html;
mod list;
pub mod summary;
mod tables;

use std::path::Path;

pub use charts::{Scale, format_measure, measure_name};
pub use column::Column;
pub use diff::diff;
pub use list::List;
pub use tables::{date_line, text};

use crate::engine::sweep::Sweep;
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
    pub fn of(path: &Path) -> Result<Self> {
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

    pub fn render(self, sweep: &Sweep) -> String {
        match self {
            Self::Json => serde_json::to_string_pretty(sweep).expect("a sweep is plain data") + "\n",
            Self::Csv => tables::csv(sweep),
            Self::Markdown => tables::markdown(sweep),
            Self::Html => html::page(sweep),
        }
    }
}
