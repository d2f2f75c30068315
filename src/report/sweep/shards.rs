//! A divided sweep: its submission, and how far its shards have got.

use std::path::Path;

use serde_json::{Value, json};

use crate::engine::sweep::Sweep;
use crate::engine::sweep::slurm::Job;
use crate::report::table::{Table, figure};
use crate::support::{files, text};

const MOST_LISTED: usize = 20;

/// `file` is the source as the user has named it.
pub fn submitted_text(job: &Job, file: &Path) -> String {
    let Some([array, last]) = &job.ids else { return String::new() };
    let results = text::shell_line(["warpdial", "results", &file.to_string_lossy()]);
    let lines = [
        format!(
            "submitted {} as Slurm job {array}, and the final as job {last}",
            text::count(job.shards as usize, "shard")
        ),
        format!("`{results}` shows the progress, and `scancel {array}` stops it and keeps what is done"),
        format!("its rows, and its logs unless you have named others, go to {}", files::short(&job.folder)),
    ];
    lines.iter().map(|line| text::printable(line).into_owned() + "\n").collect()
}

pub fn submitted_json(job: &Job) -> Value {
    let [array, last] = job.ids.clone().unwrap_or_default();
    json!({ "job": array, "final_job": last, "shards": job.shards, "folder": job.folder.to_string_lossy() })
}

/// A line for each shard that is not done.
pub fn progress_lines(sweep: &Sweep) -> Vec<String> {
    let open: Vec<_> = sweep.shards.iter().filter(|shard| !shard.complete).collect();
    if open.is_empty() {
        return vec![];
    }
    let mut table = Table::new([">shard", ">tried", ">of", "state"]);
    for shard in open.iter().take(MOST_LISTED) {
        let without_slurm = if shard.combinations.is_some() { "unfinished" } else { "missing" };
        let state = shard.state.as_deref().unwrap_or(without_slurm);
        table.push([shard.index.to_string(), shard.done.to_string(), figure(shard.combinations), state.into()]);
    }
    let mut lines: Vec<_> = table.text().lines().map(|line| format!("  {line}")).collect();
    if open.len() > MOST_LISTED {
        lines.push(format!("  … {} more; --json has them", open.len() - MOST_LISTED));
    }
    lines
}
