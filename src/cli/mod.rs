//! The command line: one file a command.

mod bench;
mod build;
mod cache;
mod check;
mod completions;
mod consent;
mod diff;
mod doctor;
mod effects;
mod export;
mod init;
mod launch;
mod options;
mod outcome;
mod profile;
mod progress;
mod record;
mod results;
mod run;
mod scan;
mod shared;
mod slurm_task;
mod toolchain;
mod tui;
mod tune;
mod via;
pub mod worker;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::engine::sweep::slurm::TASK_COMMAND;
use crate::support::diagnostic::{Error, Result};
use crate::support::process::shutdown;
use crate::support::text;
use outcome::Outcome;
use shared::Global;

const EXAMPLES: &str = "\
Examples:
  warpdial                                   open the TUI on a bundled example
  warpdial kernel.cu -I include              open the TUI on your own file
  warpdial build kernel.cu -s fast_math      registers, spills and occupancy
  warpdial diff kernel.cu -b max_registers=64
  warpdial scan . --rev HEAD                 what your changes did to every kernel
  warpdial record -o rec -- ./train          take real launches from a program; then `warpdial rec`
  warpdial init kernel.cu && warpdial bench kernel.cu
  warpdial profile kernel.cu                 why: stalls, memory traffic and findings
  warpdial tune kernel.cu --vary define.TILE=16,32,64
  warpdial bench kernel.cu --via 'ssh host'  the GPU is elsewhere

Exit status: 0 done, 1 the work failed, 2 bad usage or input, 3 this machine lacks something.";

#[derive(Parser)]
#[command(name = "warpdial", version, about, after_help = EXAMPLES, max_term_width = 120)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    tui: tui::Args,
    #[command(flatten)]
    global: Global,
}

#[derive(Subcommand)]
enum Command {
    Build(build::Args),
    Diff(diff::Args),
    Scan(scan::Args),
    Effects(effects::Args),
    Init(init::Args),
    Record(record::Args),
    Bench(bench::Args),
    Profile(profile::Args),
    Tune(tune::Args),
    Results(results::Args),
    Check(check::Args),
    Launch(launch::Args),
    Run(run::Args),
    Export(export::Args),
    Options(options::Args),
    Doctor(doctor::Args),
    Toolchain(toolchain::Args),
    Cache(cache::Args),
    Completions(completions::Args),
    /// Print the manual page, in roff
    Man,
    #[command(name = TASK_COMMAND, hide = true)]
    SlurmTask(slurm_task::Args),
}

impl Cli {
    fn run(self) -> Result<Outcome> {
        let global = &self.global;
        global.set_up(self.command.is_none())?;
        via::refuse_dropped(&global.via)?;
        via::report_links_on_standard_error();
        match self.command {
            None => self.tui.run(global),
            Some(_) if !self.tui.is_empty() => Err(Error::input("the file and its flags go after the command")),
            Some(Command::Build(args)) => args.run(global),
            Some(Command::Diff(args)) => args.run(global),
            Some(Command::Scan(args)) => args.run(global),
            Some(Command::Effects(args)) => args.run(global),
            Some(Command::Tune(args)) => args.run(global),
            Some(Command::Results(args)) => args.run(global),
            Some(Command::Check(args)) => args.run(global),
            Some(Command::Init(args)) => args.run(global),
            Some(Command::Bench(args)) => args.run(global),
            Some(Command::Profile(args)) => args.run(global),
            Some(Command::Launch(args)) => args.run(global),
            Some(Command::Record(args)) => args.run(global),
            Some(Command::Run(args)) => args.run(global),
            Some(Command::Export(args)) => args.run(global),
            Some(Command::Options(args)) => args.run(),
            Some(Command::Doctor(args)) => args.run(global),
            Some(Command::Toolchain(args)) => args.run(global),
            Some(Command::Cache(args)) => args.run(global),
            Some(Command::Completions(args)) => Ok(args.run()),
            Some(Command::SlurmTask(args)) => args.run(),
            Some(Command::Man) => completions::manual(),
        }
    }
}

/// To clap, a first word that is no command is the TUI's file.
fn mistyped_command() -> Option<Error> {
    let word = std::env::args_os().nth(1)?.into_string().ok()?;
    let is_bare = !word.starts_with('-') && !word.contains(['.', '/']) && word != "help";
    if !is_bare || Command::has_subcommand(&word) || std::path::Path::new(&word).exists() {
        return None;
    }
    let hint = text::did_you_mean(&word, Cli::command().get_subcommands().map(clap::Command::get_name));
    Some(Error::input(format!("`{word}` is neither a file nor a command{hint}")))
}

pub fn main() -> ExitCode {
    worker::serve_if_asked();
    shutdown::handle_signals();
    let status = std::panic::catch_unwind(|| match (mistyped_command(), Cli::try_parse()) {
        (Some(typo), _) => Outcome::from(typo).print(&Global::guessed()),
        (None, Ok(cli)) => {
            let global = cli.global.clone();
            cli.run().unwrap_or_else(Outcome::from).print(&global)
        }
        (None, Err(usage)) => outcome::print_usage(&usage),
    });
    shutdown::clean_up();
    ExitCode::from(status.unwrap_or(101))
}
