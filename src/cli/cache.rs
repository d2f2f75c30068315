//! `warpdial cache`.

use serde_json::json;

use super::outcome::Outcome;
use super::shared::Global;
use crate::report::table::Table;
use crate::support::cache::Entry;
use crate::support::diagnostic::Result;
use crate::support::{files, text};

/// Show where the cache is and how large, or empty it
#[derive(clap::Args)]
pub struct Args {
    action: Option<Action>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Action {
    #[value(alias = "clean")]
    Clear,
}

impl Args {
    pub fn run(self, global: &Global) -> Result<Outcome> {
        let cache = global.machine()?.cache;
        if self.action == Some(Action::Clear) {
            cache.clear()?;
        }
        let mut entries = cache.entries();
        entries.sort_by(|a, b| a.stage.cmp(&b.stage));
        let mut table = Table::new(["stage", ">entries", ">MB"]);
        for of_stage in entries.chunk_by(|a, b| a.stage == b.stage) {
            table.push([of_stage[0].stage.clone(), of_stage.len().to_string(), megabytes(of_stage)]);
        }
        let path = files::cache_folder().display().to_string();
        let mut shown = format!("{}: {} of {} MB\n", text::printable(&path), megabytes(&entries), cache.limit() >> 20);
        if !entries.is_empty() {
            shown += &table.text();
        }
        let json =
            json!({ "path": path, "entries": entries.len(), "bytes": bytes(&entries), "limit_bytes": cache.limit() });
        Ok(Outcome::new(shown, json))
    }
}

fn bytes(entries: &[Entry]) -> u64 {
    entries.iter().map(|entry| entry.bytes).sum()
}

fn megabytes(entries: &[Entry]) -> String {
    format!("{:.1}", bytes(entries) as f64 / f64::from(1 << 20))
}
