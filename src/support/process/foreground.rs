//! The user's own program, which gets the terminal, its signals and its streams as if warpdial were not there.

use std::ffi::OsString;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use super::child::terminate_with_this_thread;
use super::shutdown;
use crate::support::diagnostic::{Error, Result};
use crate::support::files;

#[derive(Clone, Debug)]
pub struct Program {
    /// This is the file that its first word names.
    pub path: PathBuf,
    words: Vec<OsString>,
    stdout_to_stderr: bool,
}

impl Program {
    /// Finds the file as a shell would.
    pub fn find(words: &[OsString], stdout_to_stderr: bool) -> Result<Self> {
        let name = Path::new(words.first().ok_or_else(|| Error::input("name the program after `--`"))?);
        let can_run =
            |path: &Path| path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0);
        let is_path = name.to_string_lossy().contains('/');
        let on_path = std::env::var_os("PATH").unwrap_or_default();
        let folders = if is_path { vec![PathBuf::new()] } else { std::env::split_paths(&on_path).collect() };
        if let Some(path) = folders.iter().map(|folder| folder.join(name)).find(|path| can_run(path)) {
            return Ok(Self { path: files::tidy(&files::absolute(path)), words: words.into(), stdout_to_stderr });
        }
        let why = match is_path {
            false if can_run(name) => format!("it is not on PATH; write ./{}", name.display()),
            _ if name.exists() => "it is not an executable file; for a script, name its interpreter first".into(),
            _ => "there is no such program".into(),
        };
        Err(Error::input(format!("cannot run {}: {why}", name.display())))
    }

    /// Waits for its end. It is told to end if warpdial is killed first.
    pub fn run(&self, variables: &[(&str, OsString)]) -> Result<ExitStatus> {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]).envs(variables.iter().map(|(name, value)| (name, value)));
        if self.stdout_to_stderr {
            command.stdout(io::stderr());
        }
        terminate_with_this_thread(&mut command);
        let status = shutdown::ignoring_interrupts(|| command.status());
        status.map_err(|error| {
            Error::input(format!("cannot run {}: {}", files::short(&self.path), files::reason(&error)))
        })
    }
}

/// The status as a shell gives it.
pub fn status_number(status: ExitStatus) -> u8 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
}
