//! Slurm's own commands.

use std::collections::HashMap;
use std::process::Command;

use super::Job;
use crate::support::diagnostic::{Cause, Diagnostic, Error, Result};
use crate::support::files;
use crate::support::process::{self, Cancel, Limits, Output};

/// A busy controller makes its clients wait, and `sbatch --wait` waits for the job itself.
const SUBMITTING: Limits = Limits::seconds(7 * 24 * 3600);
const ASKING: Limits = Limits::seconds(20);

pub struct Submitted {
    pub id: String,
    pub cluster: Option<String>,
    /// This is what else sbatch has said.
    pub remarks: Vec<Diagnostic>,
}

fn run(command: &mut Command, limits: Limits) -> Result<Output> {
    let name = command.get_program().to_string_lossy().into_owned();
    process::run(command, limits, &Cancel::default()).map_err(|stop| match stop {
        process::Stop::TimedOut(time) => Error::missing(format!("{name} gave no answer in {} s", time.as_secs())),
        process::Stop::Unstartable(error) => {
            Error::missing(format!("cannot run {name}: {}; it is on a cluster's login node", files::reason(&error)))
        }
        other => other.into_error(&name, limits),
    })
}

/// `arguments` must ask for `--parsable`.
pub fn sbatch(arguments: &[String]) -> Result<Submitted> {
    let output = run(Command::new("sbatch").args(arguments), SUBMITTING)?;
    let (answer, said) = (files::decode(&output.stdout), files::decode(&output.stderr));
    let answer = answer.lines().last().unwrap_or_default().trim();
    let (id, cluster) = answer.split_once(';').map_or((answer, None), |(id, cluster)| (id, Some(cluster.into())));
    if id.parse::<u64>().is_err() {
        let context = said.lines().map(|line| format!("  {line}")).collect();
        return Err(Error::new(
            Cause::Input,
            Diagnostic { context, ..Diagnostic::error("sbatch has submitted no job") },
        ));
    }
    Ok(Submitted { id: id.into(), cluster, remarks: said.lines().map(Diagnostic::note).collect() })
}

pub fn scancel(job: &Submitted) {
    let cluster = job.cluster.iter().map(|cluster| format!("--clusters={cluster}"));
    let _ = run(Command::new("scancel").args(cluster).arg(&job.id), ASKING);
}

/// The state of each of the job's tasks that is still in the queue, by names such as `12_3` and `13`.
pub fn queue(job: &Job) -> Result<HashMap<String, String>> {
    let Some(ids) = &job.ids else { return Ok(HashMap::new()) };
    let mut squeue = Command::new("squeue");
    squeue.args(["--noheader", "--array", "--format=%i %T %r"]).arg(format!("--jobs={}", ids.join(",")));
    let output = run(squeue.args(job.cluster.iter().map(|cluster| format!("--clusters={cluster}"))), ASKING)?;
    if !output.success {
        return Err(Error::missing(output.log().trim().to_owned()));
    }
    let mut tasks = HashMap::new();
    for line in files::decode(&output.stdout).lines() {
        if let [task, state, reason] = line.splitn(3, ' ').collect::<Vec<_>>()[..] {
            let state = state.to_lowercase();
            let has_reason = state == "pending" && reason != "None";
            tasks.insert(task.into(), if has_reason { format!("{state} ({reason})") } else { state });
        }
    }
    Ok(tasks)
}
