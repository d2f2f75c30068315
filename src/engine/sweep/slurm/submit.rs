//! Making a job's folder, and handing the job to Slurm.

use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::SystemTime;

use super::{Job, ORDER, Order, RECORD, SNAPSHOT, VERSION, commands};
use crate::engine::Workspace;
use crate::engine::sweep::record::Sweep;
use crate::engine::sweep::scope::Scope;
use crate::engine::sweep::scoresheet::axes_complete_the_base;
use crate::engine::sweep::shard::Division;
use crate::engine::sweep::tuner::empty_sweep;
use crate::engine::sweep::{Tuner, probe};
use crate::options::{Key, Settings};
use crate::project::BASE;
use crate::support::diagnostic::{Diagnostic, Error, Result};
use crate::support::process::Cancel;
use crate::support::{files, own_program, text};

/// This hidden command does one task of the job in the folder that follows it.
pub const TASK_COMMAND: &str = "slurm-task";
/// These would make another job than the two that belong together.
/// sbatch takes any start of a name that is no other's.
const OWN_OPTIONS: [(&str, &str); 3] = [("--ar", "--array"), ("-a", "--array"), ("--wr", "--wrap")];

pub struct Submission<'a> {
    /// The sweep is divided into at most so many.
    pub shards: u32,
    pub sbatch_options: &'a [String],
    pub is_timed: bool,
    /// This is the user's whole command line.
    pub arguments: Vec<OsString>,
}

impl Submission<'_> {
    /// What can go wrong without a GPU does so here, and not after the wait in the queue.
    pub fn submit(self, tuner: &Tuner, cancel: &Cancel) -> Result<(Job, Vec<Diagnostic>)> {
        let (workspace, scope) = (tuner.workspace, tuner.scope.as_ref().expect("shards have axes"));
        let mut remarks = self.check_options()?;
        let outline = empty_sweep(workspace, scope, SystemTime::now());
        self.check_base(workspace, scope, &outline, cancel)?;

        let runs = Division::new(workspace, &scope.space).front_end_runs();
        let shards = self.shards.min(runs.try_into().unwrap_or(u32::MAX));
        if shards < self.shards {
            let (runs, shards) = (text::count(runs, "run"), text::count(shards as usize, "shard"));
            remarks.push(Diagnostic::note(format!(
                "the variants need only {runs} of the front end, so they make {shards}"
            )));
        }
        let mut job = Job { version: VERSION, folder: outline.job_folder(), shards, ids: None, cluster: None, outline };
        match self.prepare(&job, workspace, scope).and_then(|()| self.hand_to_slurm(&mut job)) {
            Ok(said) => Ok((job, [remarks, said].concat())),
            Err(error) => {
                let _ = std::fs::remove_dir_all(&job.folder);
                Err(error)
            }
        }
    }

    fn check_options(&self) -> Result<Vec<Diagnostic>> {
        let has = |start: &str| self.sbatch_options.iter().any(|option| option.starts_with(start));
        if let Some((_, own)) = OWN_OPTIONS.into_iter().find(|(start, _)| has(start)) {
            return Err(Error::input(format!("warpdial makes the array and its script, so leave sbatch's {own} out")));
        }
        if self.sbatch_options.first().is_some_and(|first| !first.starts_with('-')) {
            return Err(Error::input("only sbatch's options follow `--`, such as `-- --gpus=1 -c 16`"));
        }
        let asks_for_gpu = ["--gpus", "--gres", "-G", "--exclusive"].into_iter().any(has)
            || ["SBATCH_GPUS", "SBATCH_GRES"].into_iter().any(|name| std::env::var_os(name).is_some());
        let warning = "no option asks Slurm for a GPU; most clusters need one after `--`, such as --gpus=1";
        Ok(Vec::from_iter((self.is_timed && !asks_for_gpu).then(|| Diagnostic::warning(warning))))
    }

    /// This also brings all the base's headers into the snapshot, and its code into a cache that the nodes share.
    fn check_base(&self, workspace: &Workspace, scope: &Scope, outline: &Sweep, cancel: &Cancel) -> Result<()> {
        if self.is_timed {
            workspace.require_launch()?;
        }
        let base = workspace.compile_one_of_many(&Settings::default(), cancel);
        if let Some(error) = probe::fault_of(&base) {
            return probe::refuse_unless_one_compiles(workspace, scope, error, cancel);
        }
        if self.is_timed && !axes_complete_the_base(workspace, outline) {
            workspace.candidate(BASE, &base?)?;
        }
        Ok(())
    }

    fn prepare(&self, job: &Job, workspace: &Workspace, scope: &Scope) -> Result<()> {
        let snapshot = job.folder.join(SNAPSHOT);
        let mut variants = vec![Settings::default()];
        for axis in &scope.space.axes {
            for value in axis.values.iter().flatten() {
                let may_name_header = axis.key.define_name().is_some() && value.as_int().is_none();
                if may_name_header || axis.key == Key::SOURCE || axis.key == Key::REVISION {
                    variants.push(Settings::default().with(&axis.key, value.clone()));
                }
            }
        }
        let order = Order {
            arguments: self.arguments.clone(),
            working_folder: files::absolute("."),
            workspace: workspace.freeze(&variants, &snapshot)?,
        };
        files::write_record(&snapshot.join(ORDER), &order)?;

        let program = snapshot.join("warpdial");
        let own = own_program::map().map_err(|error| files::unreadable(own_program::PATH.as_ref(), &error))?;
        files::write_atomically(&program, own.bytes())?;
        std::fs::set_permissions(&program, PermissionsExt::from_mode(0o755)).map_err(|error| {
            Error::failed(format!("cannot make {} executable: {}", files::short(&program), files::reason(&error)))
        })?;
        files::write_atomically(&job.folder.join("task.sh"), script(&program, &job.folder).as_bytes())?;
        files::write_record(&job.folder.join(RECORD), job)
    }

    fn hand_to_slurm(&self, job: &mut Job) -> Result<Vec<Diagnostic>> {
        let folder = job.folder.to_string_lossy().into_owned();
        // Of two equal options the last counts, so the user's come after the defaults and before what must hold.
        let sbatch = |name: &str, log: &str, own: String, role: &str| {
            let output = format!("--output={}/{log}.log", folder.replace('%', "%%"));
            let defaults = [format!("--job-name={name}"), output, "--open-mode=append".into(), "--requeue".into()];
            let last = ["--parsable".into(), own, format!("{folder}/task.sh"), role.into()];
            commands::sbatch(&[&defaults, self.sbatch_options, &last].concat())
        };
        let array = sbatch("warpdial", "shard-%a", format!("--array=1-{}", job.shards), "shard")?;
        // After any end, so that a shard that was cancelled or ran out of time is named and the rest is kept.
        let last = sbatch("warpdial-final", "final", format!("--dependency=afterany:{}", array.id), "final");
        let last = last.inspect_err(|_| commands::scancel(&array))?;
        (job.ids, job.cluster) = (Some([array.id.clone(), last.id.clone()]), array.cluster.clone());
        files::write_record(&job.folder.join(RECORD), job).inspect_err(|_| {
            commands::scancel(&last);
            commands::scancel(&array);
        })?;
        Ok(array.remarks)
    }
}

/// It carries warpdial's own variables, since sbatch may be told to pass none on.
fn script(program: &Path, folder: &Path) -> String {
    let mut lines = vec!["#!/bin/sh".to_owned()];
    for (name, value) in std::env::vars_os() {
        let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
        if name.starts_with("WARPDIAL_") {
            lines.push(text::shell_line(["export", &format!("{name}={value}")]));
        }
    }
    let [program, folder] = [program, folder].map(Path::to_string_lossy);
    let unshared = format!("this node cannot see {folder}; set WARPDIAL_DATA_DIR to a folder that all nodes share");
    lines.push(format!(
        "{} || {{ {} >&2; exit 3; }}",
        text::shell_line(["test", "-x", &program]),
        text::shell_line(["echo", &unshared])
    ));
    let task = text::shell_line(["exec", &program, TASK_COMMAND, &folder]);
    lines.push(format!("[ \"$1\" = final ] && {task}"));
    lines.push(format!("{task} \"$SLURM_ARRAY_TASK_ID\"\n"));
    lines.join("\n")
}
