//! The command line: one file a command.

mod worker;

use std::process::ExitCode;

pub fn main() -> ExitCode {
    worker::serve_if_asked();
    ExitCode::SUCCESS
}
