//! The other warpdials that the TUI lends its terminal to: one for a row of a list, and one that records. They end
//! with this one, and take their compilers with them.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::cli::outcome::say;
use crate::engine::scan::Selection;
use crate::record::Folder;
use crate::support::diagnostic::{Error, Result};
use crate::support::process::terminate_with_this_thread;
use crate::support::sync::lock;
use crate::support::{files, own_program, text};
use crate::tui::RecordRequest;
use crate::tui::scan::Recorded;

/// This much of the end of a recording's standard error is kept, to find its error in.
const KEPT_BYTES: usize = 1 << 16;
/// A process that the user's program has left running may hold its standard error open.
const PATIENCE_AFTER_EXIT: Duration = Duration::from_millis(500);

/// Runs this program again with the same arguments, for one row of a scan.
pub fn open_row(selection: &Selection) -> Result<()> {
    let row = serde_json::to_string(selection).map_err(|error| cannot_open(&error.to_string()))?;
    open(Command::new(own_program::PATH).arg("--row").arg(row).args(std::env::args_os().skip(1)))
}

/// Runs this program again with the same arguments, for one project file of a folder of recordings.
pub fn open_recorded(project: &Path) -> Result<()> {
    open(Command::new(own_program::PATH).arg(flag("--recorded", project)).args(std::env::args_os().skip(1)))
}

/// The child's complaint would vanish under the next frame, so it becomes the error.
fn open(command: &mut Command) -> Result<()> {
    terminate_with_this_thread(command);
    let output = command.stdin(Stdio::inherit()).stdout(Stdio::inherit()).output();
    let output = output.map_err(|error| cannot_open(&files::reason(&error)))?;
    if output.status.success() {
        return Ok(());
    }
    let said = files::decode(&output.stderr);
    Err(cannot_open(said.lines().find(|line| line.contains("error")).unwrap_or(&output.status.to_string())))
}

fn cannot_open(why: &str) -> Error {
    Error::failed(format!("cannot open it: {why}"))
}

/// One argument, so that a value may start with a dash.
fn flag(name: &str, value: impl AsRef<OsStr>) -> OsString {
    [name.as_ref(), value.as_ref()].join(OsStr::new("="))
}

pub struct Recorder {
    pub warpdial: PathBuf,
    /// New folders of recordings are made in this one.
    pub home: PathBuf,
    /// These are the flags that hold for every command.
    pub global: Vec<String>,
    /// These two are for the warpdial that shows the recording.
    pub gpu: Option<String>,
    pub via: Option<String>,
}

impl Recorder {
    /// Records into a new folder, and shows what is there until the user quits that. It gives the path that was shown.
    pub fn record_and_open(&self, request: &RecordRequest) -> Result<PathBuf> {
        let folder = Folder::first_free_in(&self.home);
        let mut arguments: Vec<OsString> = vec!["record".into()];
        arguments.extend(self.global.iter().map(OsString::from));
        arguments.extend(["-k".into(), (&request.kernel).into(), "-o".into(), (&folder).into()]);
        arguments.extend(request.include.iter().flat_map(|folder| ["-I".into(), folder.into()]));
        arguments.push("--".into());
        arguments.extend(request.command.iter().map(OsString::from));
        let shown = text::shell_line(arguments.iter().map(|argument| argument.to_string_lossy()));
        say(&text::printable(&format!("$ warpdial {shown}")));

        let failed = |why: &str| Error::failed(format!("cannot record: {why}"));
        let ran = run_in_view(Command::new(&self.warpdial).args(arguments));
        let (status, said) = ran.map_err(|error| failed(&files::reason(&error)))?;
        if !status.success() {
            // The program's own lines come before warpdial's.
            let error = said.lines().rfind(|line| line.contains("error: "));
            return Err(failed(&error.map_or(status.to_string(), |line| line.replacen("error: ", "", 1))));
        }
        let path = Recorded::read(&folder)?.path_to_open()?;
        let gpu = self.gpu.iter().map(|gpu| flag("--gpu", gpu)).chain(self.via.iter().map(|via| flag("--via", via)));
        open(Command::new(&self.warpdial).args(&self.global).args(gpu).arg(&path))?;
        Ok(path)
    }
}

/// Runs `command` on the terminal, and gives the end of its standard error too.
fn run_in_view(command: &mut Command) -> io::Result<(ExitStatus, String)> {
    terminate_with_this_thread(command);
    let mut child = command.stderr(Stdio::piped()).spawn()?;
    let mut pipe = child.stderr.take().ok_or(io::ErrorKind::BrokenPipe)?;
    let kept = Arc::new(Mutex::new(Vec::new()));
    // The thread writes for as long as this function has the other reference.
    let (weak, (is_open, closed)) = (Arc::downgrade(&kept), crossbeam_channel::bounded::<()>(0));
    std::thread::spawn(move || {
        let mut chunk = [0; 4096];
        while let Ok(length @ 1..) = pipe.read(&mut chunk)
            && let Some(kept) = weak.upgrade()
        {
            let mut kept = lock(&kept);
            kept.extend(&chunk[..length]);
            let excess = kept.len().saturating_sub(KEPT_BYTES);
            kept.drain(..excess);
            let _ = io::stderr().write_all(&chunk[..length]);
        }
        drop(is_open);
    });
    let status = child.wait()?;
    let _ = closed.recv_timeout(PATIENCE_AFTER_EXIT);
    let said = String::from_utf8_lossy(&lock(&kept)).into_owned();
    Ok((status, said))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::record::{Index, RankedKernel};

    /// Stands in for warpdial: it logs its arguments, and records by running what follows `--` with the folder.
    const STAND_IN: &str = r#"echo "$*" >> "$(dirname "$0")/log"
        [ "$1" = record ] || exit 0
        while [ "$1" != -- ]; do [ "$1" = -o ] && folder=$2; shift; done
        shift; exec "$@" "$folder""#;

    fn record(home: &Path, command: &[&str]) -> Result<PathBuf> {
        let warpdial = home.join("warpdial");
        if !warpdial.exists() {
            // A file that this process had open for writing could be busy in another test's child.
            let write = r#"printf '#!/bin/sh\n%s\n' "$1" > "$0"; chmod +x "$0""#;
            assert!(Command::new("sh").args(["-c", write]).arg(&warpdial).arg(STAND_IN).status().unwrap().success());
        }
        let recorder =
            Recorder { warpdial, home: home.into(), global: vec!["--jobs=2".into()], gpu: Some("1".into()), via: None };
        let command = command.iter().map(|word| word.to_string()).collect();
        recorder.record_and_open(&RecordRequest { kernel: "k".into(), include: vec!["inc".into()], command })
    }

    fn copy_of_index(home: &Path, projects: &[Option<&str>]) -> Result<PathBuf> {
        let kernel = |project: &Option<&str>| RankedKernel {
            project: project.map(PathBuf::from),
            reason: Some("it takes a texture".into()),
            ..RankedKernel::default()
        };
        let made = home.join("made");
        Index { program: "app".into(), kernels: projects.iter().map(kernel).collect() }.write(&made).unwrap();
        record(home, &["cp", "-r", made.to_str().unwrap()])
    }

    #[test]
    fn one_kernel_opens_on_its_project_and_several_on_their_folder() {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path();
        assert_eq!(copy_of_index(home, &[None, Some("k.toml")]), Ok(home.join("rec/k.toml")));
        assert_eq!(copy_of_index(home, &[Some("a.toml"), Some("b.toml")]), Ok(home.join("rec-2")));
        let expected = "record --jobs=2 -k k -o rec -I inc -- cp -r made\n--jobs=2 --gpu=1 rec/k.toml\n\
                        record --jobs=2 -k k -o rec-2 -I inc -- cp -r made\n--jobs=2 --gpu=1 rec-2\n";
        let log = fs::read_to_string(home.join("log")).unwrap();
        assert_eq!(log.replace(&format!("{}/", home.display()), ""), expected);
        assert_eq!(copy_of_index(home, &[None]).unwrap_err().message(), "it was not recorded: it takes a texture");
    }

    #[test]
    fn the_last_error_is_told_although_a_process_is_left_behind() {
        let folder = tempfile::tempdir().unwrap();
        let script = "sleep 3 >&2 & echo 'error: its own' >&2; echo 'error: no launch of k' >&2; exit 1";
        let error = record(folder.path(), &["sh", "-c", script]).unwrap_err();
        assert_eq!(error.message(), "cannot record: no launch of k");
    }
}
