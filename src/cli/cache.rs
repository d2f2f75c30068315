//! `warpdial cache`.

use std::collections::BTreeMap;

use serde_json::json;

use super::outcome::Outcome;
use super::shared::Global;
use crate::report::table::Table;
use crate::support::diagnostic::{Error, Result};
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
            let stuck = cache
                .entries()
                .into_iter()
                .find_map(|entry| std::fs::remove_file(&entry.path).err().filter(|_| entry.path.exists()));
            stuck.map_or(Ok(()), |e| Err(Error::failed(format!("cannot empty the cache: {}", files::reason(&e)))))?;
        }
        let mut stages = BTreeMap::<String, (u64, u64)>::new();
        for entry in cache.entries() {
            let (entries, bytes) = stages.entry(entry.stage).or_default();
            (*entries, *bytes) = (*entries + 1, *bytes + entry.bytes);
        }
        let megabytes = |bytes: u64| format!("{:.1}", bytes as f64 / f64::from(1 << 20));
        let mut table = Table::new(["stage", ">entries", ">MB"]);
        table.rows =
            stages.iter().map(|(stage, (n, bytes))| vec![stage.clone(), n.to_string(), megabytes(*bytes)]).collect();
        let (entries, bytes) = stages.values().fold((0, 0), |(n, all), (entries, bytes)| (n + entries, all + bytes));
        let path = files::cache_folder().display().to_string();
        let head = format!("{}: {} of {} MB", text::printable(&path), megabytes(bytes), cache.limit() >> 20);
        let json = json!({ "path": path, "entries": entries, "bytes": bytes, "limit_bytes": cache.limit() });
        Ok(Outcome::new(format!("{head}\n{}", if stages.is_empty() { String::new() } else { table.text() }), json))
    }
}
