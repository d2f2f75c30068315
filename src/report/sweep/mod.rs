//! A sweep as text, JSON, CSV, Markdown and HTML.

mod charts;
mod column;
mod diff;
mod html;
mod list;
mod shards;
pub mod summary;
mod tables;

pub use charts::{Scale, format_measure, measure_name};
pub use column::{Column, has_spills};
pub use diff::diff;
pub use list::List;
pub use shards::{submitted_json, submitted_text};
pub use tables::{date_line, text};

use super::Format;
use crate::engine::sweep::Sweep;

pub fn render(format: Format, sweep: &Sweep) -> String {
    match format {
        Format::Json => serde_json::to_string_pretty(sweep).expect("a sweep is plain data") + "\n",
        Format::Csv => tables::csv(&sweep.as_reported()),
        Format::Markdown => tables::markdown(&sweep.as_reported()),
        Format::Html => html::page(&sweep.as_reported()),
    }
}
