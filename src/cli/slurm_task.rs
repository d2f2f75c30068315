//! The hidden command that each task of `tune --slurm` runs on its node.

use std::path::PathBuf;

use clap::Parser;

use super::outcome::Outcome;
use super::{Cli, Command};
use crate::engine::sweep::slurm::Job;
use crate::support::diagnostic::{Error, Result};
use crate::support::files;

#[derive(clap::Args)]
pub struct Args {
    job: PathBuf,
    /// Without one, the task is the final.
    shard: Option<u32>,
}

impl Args {
    /// It reads the user's own command line again, where that was typed.
    pub fn run(self) -> Result<Outcome> {
        let job = Job::read(&self.job)?;
        let order = job.order()?;
        std::env::set_current_dir(&order.working_folder).map_err(|error| {
            let (folder, why) = (order.working_folder.display(), files::reason(&error));
            Error::missing(format!("this node cannot enter {folder}: {why}; submit from a folder that all nodes share"))
        })?;
        let Ok(Cli { command: Some(Command::Tune(tune)), mut global, .. }) = Cli::try_parse_from(&order.arguments)
        else {
            return Err(Error::input("this job's command is no `tune`").at(&self.job, None));
        };
        // The log is for a person to read.
        global.json = false;
        global.set_up(false)?;
        tune.run_task(&job, &order.workspace, self.shard, &global)
    }
}
