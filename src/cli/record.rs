//! `warpdial record`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::ValueHint;

use super::outcome::Outcome;
use super::progress::ProgressLine;
use super::shared::{Global, seconds};
use crate::engine::record::{self, Request};
use crate::engine::{BuildFlags, Opening};
use crate::options::Assignment;
use crate::report::record as report;
use crate::support::diagnostic::Result;
use crate::support::process::foreground::Program;

/// Run a program, rank its kernels by GPU time, and keep one launch of each with its data, to tune
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  warpdial record -o rec -- ./train && warpdial rec\n  \
                        warpdial record --list -- python bench.py\n  \
                        warpdial record -k softmax --skip 10 -- python bench.py\n\n\
                        Recordings hold the program's data. The exit status is the program's, unless that is 0.")]
pub struct Args {
    /// Only rank the kernels, and write nothing
    #[arg(long, conflicts_with_all = ["skip", "output", "budget", "wait", "define", "include", "build_flags"])]
    list: bool,
    /// Only the kernels with this in their names, or that match it as a regular expression; may be repeated
    #[arg(short, long, value_name = "PATTERN")]
    kernel: Vec<String>,
    /// Skip the first N launches of each kernel
    #[arg(long, value_name = "N", default_value_t = 0)]
    skip: u64,
    /// A new or empty folder for the recordings [default: rec, or else rec-2 and so on]
    #[arg(short, long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    output: Option<PathBuf>,
    /// The size of all the recordings; the kernels with the most GPU time come first
    #[arg(long, value_name = "MB", default_value_t = 2048, value_parser = clap::value_parser!(u32).range(1..))]
    budget: u32,
    /// How long to wait for the program's other kernels to finish, before and after a recorded launch
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = seconds)]
    wait: Duration,
    /// A macro that the program was built with
    #[arg(short = 'D', long, value_name = "NAME=VALUE", help_heading = SOURCES)]
    define: Vec<String>,
    /// A folder to search for headers
    #[arg(short = 'I', long, value_name = "DIR", value_hint = ValueHint::DirPath, help_heading = SOURCES)]
    include: Vec<PathBuf>,
    /// Take flags from the nvcc command that built it, pasted as one argument
    #[arg(long, value_name = "COMMAND", allow_hyphen_values = true, group = "build_flags", help_heading = SOURCES)]
    nvcc_line: Option<String>,
    /// Take flags from this file or its folder [default: one near the source, the program or the working folder]
    #[arg(long, value_name = "PATH", value_hint = ValueHint::AnyPath, group = "build_flags", help_heading = SOURCES)]
    compile_commands: Option<PathBuf>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM", value_hint = ValueHint::CommandWithArguments)]
    program: Vec<OsString>,
}

const SOURCES: &str = "Compiling its sources";

impl Args {
    pub fn run(self, global: &Global) -> Result<Outcome> {
        let build_flags = match (self.nvcc_line, self.compile_commands) {
            (Some(line), _) => BuildFlags::Line(line),
            (_, Some(path)) => BuildFlags::Database(path),
            _ => BuildFlags::Found,
        };
        let settings = self.define.iter().map(|typed| Assignment::define(typed)).collect::<Result<_>>()?;
        let request = Request {
            program: Program::find(&self.program, global.json)?,
            is_list: self.list,
            patterns: self.kernel,
            skip: self.skip,
            folder: self.output,
            budget_bytes: u64::from(self.budget) << 20,
            patience: self.wait,
            opening: Opening { settings, include: self.include, build_flags, ..Opening::default() },
            trusts: global.trust,
        };
        // The terminal is the program's until it has ended.
        let mut line = None;
        let new_line = || if global.json { ProgressLine::hidden() } else { ProgressLine::bar() };
        let found = record::run(&global.local_machine("record")?, &request, &mut |step| {
            line.get_or_insert_with(new_line).show(&step)
        })?;
        let outcome = Outcome::new(report::text(&found, &request), report::json(&found, &request));
        Ok(outcome.with(report::diagnostics(&found)).after_program(found.exit_status, found.failure))
    }
}
