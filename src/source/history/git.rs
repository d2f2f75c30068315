//! Asking the user's own git. No command here writes to the work tree or the index.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::diagnostic::{Error, Result};
use crate::support::files;
use crate::support::process::{self, Cancel, Limits, Stop};

/// A partial clone may have to fetch a file first.
const LIMITS: Limits = Limits::seconds(120);

#[derive(Clone, Debug)]
pub struct Repository {
    /// The top of its work tree, with no link on the way.
    pub top: PathBuf,
    /// The files that change when HEAD moves.
    pub head_files: Vec<PathBuf>,
}

/// A commit that changed a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogEntry {
    /// It is shortened as far as it stays unique.
    pub hash: String,
    pub date: String,
    pub subject: String,
}

impl Repository {
    /// The one whose work tree holds `path`, which need not exist.
    pub fn of(path: &Path) -> Result<Self> {
        let resolved = files::resolved(path);
        let folder = resolved.ancestors().find(|folder| folder.is_dir()).unwrap_or(&resolved);
        let asked =
            run(folder, &["rev-parse", "--show-toplevel", "--git-path", "HEAD", "--git-path", "logs/HEAD"], &[])?;
        let output =
            asked.map_err(|said| Error::input(format!("git has no history of {}: {said}", files::short(path))))?;
        let mut paths = split(&output, b'\n').map(|line| files::tidy(&folder.join(line)));
        Ok(Self { top: paths.next().unwrap_or_default(), head_files: paths.collect() })
    }

    /// The standard output of a command that must succeed.
    pub(super) fn ask(&self, args: &[&str], paths: &[&Path]) -> Result<Vec<u8>> {
        run(&self.top, args, paths)?.map_err(|said| Error::failed(format!("git {} failed: {said}", args[0])))
    }

    /// The whole hash of the commit that `revision` names.
    pub(super) fn commit_named(&self, revision: &str) -> Result<Option<String>> {
        let wanted = format!("{revision}^{{commit}}");
        let output = run(&self.top, &["rev-parse", "--verify", "--quiet", "--end-of-options", &wanted], &[])?.ok();
        let hash = output.map(|hash| files::decode(&hash).trim().to_owned());
        Ok(hash.filter(|hash| hash.bytes().all(|byte| byte.is_ascii_hexdigit())))
    }

    pub(super) fn ignores(&self, path: &Path) -> bool {
        let args = ["ls-files", "--others", "--ignored", "--exclude-standard"];
        self.ask(&args, &[&files::resolved(path)]).is_ok_and(|listed| !listed.is_empty())
    }

    /// The newest commits that changed `source`, under any of its names, or one of its `headers`.
    pub fn log(&self, source: &Path, headers: &[PathBuf], most: usize) -> Result<Vec<LogEntry>> {
        let limit = format!("--max-count={most}");
        let args = ["log", "--no-show-signature", "--format=%ct %h %cs %s", &limit];
        let mut text = files::decode(&self.ask(&[&args[..], &["--follow"]].concat(), &[&files::resolved(source)])?);
        let own: Vec<_> =
            headers.iter().map(|path| files::resolved(path)).filter(|path| path.starts_with(&self.top)).collect();
        if !own.is_empty() {
            text += &files::decode(&self.ask(&args, &Vec::from_iter(own.iter().map(PathBuf::as_path)))?);
        }
        let mut entries = vec![];
        for line in text.lines() {
            if let [time, hash, date, subject] = line.splitn(4, ' ').collect::<Vec<_>>()[..] {
                let entry = (
                    time.parse::<i64>().ok(),
                    LogEntry { hash: hash.into(), date: date.into(), subject: subject.into() },
                );
                if !entries.contains(&entry) {
                    entries.push(entry);
                }
            }
        }
        entries.sort_by_key(|(time, _)| std::cmp::Reverse(*time));
        Ok(entries.into_iter().take(most).map(|(_, entry)| entry).collect())
    }
}

/// The parts of git's output between `separator`s.
pub(super) fn split(output: &[u8], separator: u8) -> impl Iterator<Item = &Path> {
    output
        .split(move |&byte| byte == separator)
        .filter(|part| !part.is_empty())
        .map(|part| OsStr::from_bytes(part).as_ref())
}

/// The inner error is what git said when it failed.
fn run(folder: &Path, args: &[&str], paths: &[&Path]) -> Result<Result<Vec<u8>, String>> {
    let mut git = Command::new("git");
    git.args(["--no-optional-locks", "--literal-pathspecs", "-c", "core.fsmonitor=false", "-C"]).arg(folder).args(args);
    if !paths.is_empty() {
        git.arg("--").args(paths);
    }
    // A hook of git sets these for its own repository and folder, and the file may lie in a submodule.
    for variable in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
        git.env_remove(variable);
    }
    let output = process::run(&mut git, LIMITS, &Cancel::default()).map_err(|stop| match stop {
        Stop::Unstartable(error) => {
            Error::missing(format!("a revision needs git: {}; install it", files::reason(&error)))
        }
        other => other.into_error("git", LIMITS),
    })?;
    let said =
        files::decode(&output.stderr).lines().next().unwrap_or_default().trim_start_matches("fatal: ").to_owned();
    Ok(if output.success { Ok(output.stdout) } else { Err(said) })
}
