//! The list of saved sweeps.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::summary;
use crate::engine::sweep::Sweep;
use crate::report::table::{Table, figure};
use crate::support::diagnostic::{Diagnostic, Result};
use crate::support::files;

pub struct List {
    pub text: String,
    pub json: Value,
    /// There is one for each file that could not be read.
    pub warnings: Vec<Diagnostic>,
}

impl List {
    pub fn of(sweeps: impl Iterator<Item = Result<(PathBuf, Sweep)>>) -> Self {
        let mut table = Table::new(["started", "kernel", ">variants", "best", "file"]);
        let mut entries = Vec::new();
        let mut warnings = Vec::new();
        for read in sweeps {
            let (path, sweep) = match read {
                Ok(read) => read,
                Err(error) => {
                    warnings.push(Diagnostic::warning(error.to_string()));
                    continue;
                }
            };
            table.push([
                sweep.started.clone(),
                summary::title(&sweep),
                sweep.variants.len().to_string(),
                figure(sweep.as_reported().best.as_ref()),
                files::short(&path),
            ]);
            entries.push(json!({
                "file": path.to_string_lossy(),
                "started": sweep.started,
                "source": sweep.source,
                "best": sweep.best,
                "variants": sweep.variants.len(),
            }));
        }
        Self { text: table.text(), json: json!({ "sweeps": entries }), warnings }
    }
}
