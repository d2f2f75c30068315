//! Sweeps on disk. A saved sweep is the object that `tune --json` prints, so either can be reopened.

use std::io::Read;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::Sweep;
use super::shard::Shard;
use super::slurm::Job;
use crate::project::Project;
use crate::support::diagnostic::{Diagnostic, Error, Result};
use crate::support::files;
use crate::support::hash::ContentHash;

/// The newest format that this program reads, and the one that it writes.
pub const FORMAT: u32 = 1;
/// The code of the warning that a source was saved during the sweep.
pub const EDITED: &str = "edited";
const KEPT_FOR_EACH_SOURCE: usize = 20;
/// The folder of a Slurm job has this in place of `json`.
const JOB_SUFFIX: &str = "slurm";

impl Sweep {
    /// The folder of a Slurm job gives what its shards have done so far.
    pub fn read(path: &Path) -> Result<Self> {
        if is_job(path) {
            return Job::read(path)?.progress();
        }
        Self::parse(&files::read_text(path)?).map_err(|why| Error::input(why).at(path, None))
    }

    pub(super) fn parse(text: &str) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Versioned {
            sweep_format: Option<u32>,
        }
        let refuse = |why: &dyn std::fmt::Display| {
            format!("this is not a saved sweep ({why}); `warpdial tune FILE -o NAME.json` writes one")
        };
        // A newer file may be laid out otherwise, so its version is judged first.
        match serde_json::from_str::<Versioned>(text).map_err(|e| refuse(&e))?.sweep_format {
            Some(1..=FORMAT) => serde_json::from_str(text).map_err(|e| refuse(&e)),
            Some(newer @ 1..) => Err(format!("this sweep is in format {newer}, which needs a newer warpdial")),
            _ => Err(refuse(&"it has no sweep_format")),
        }
    }

    /// Saves it in `file`, or else beside the latest others of its source, and gives the path. Trouble goes into its
    /// diagnostics.
    pub fn keep(&mut self, file: Option<PathBuf>) -> Option<PathBuf> {
        let path = file.unwrap_or_else(|| self.own_path("json"));
        if let Err(why) = self.write_to(&path) {
            self.diagnostics.push(Diagnostic::warning(format!("the results were not saved: {why}")));
            return None;
        }
        remove_oldest(&folder_of(Path::new(&self.source)));
        Some(path)
    }

    pub(super) fn write_to(&self, path: &Path) -> Result<()> {
        files::make_folder(path.parent().unwrap_or(path))?;
        files::write_atomically(path, &serde_json::to_vec(self).expect("a sweep is plain data"))
    }

    pub(super) fn job_folder(&self) -> PathBuf {
        self.own_path(JOB_SUFFIX)
    }

    fn own_path(&self, suffix: &str) -> PathBuf {
        // The date may come from a stranger's file.
        let date: String = self.started.chars().filter(|c| c.is_ascii_alphanumeric() || "-.".contains(*c)).collect();
        folder_of(Path::new(&self.source)).join(format!("{date}.{suffix}"))
    }
}

/// Shards that are started by hand keep their rows here.
pub(super) fn folder_of_shards(shard: &Sweep) -> PathBuf {
    let gpu = shard.timing.as_ref().map(|timing| (&timing.gpu.name, timing.mode));
    let sweep =
        ContentHash::of(&(shard.fingerprint.as_ref().map(|it| it.hashes), &shard.axes, &shard.base, gpu)).to_string();
    folder_of(Path::new(&shard.source)).join(format!("shards-{}", &sweep[..12]))
}

pub(super) fn shard_file(folder: &Path, Shard { index, count }: Shard) -> PathBuf {
    folder.join(format!("shard-{index}-of-{count}.json"))
}

/// The files that any run of this source has left for this shard, the newest first.
pub(super) fn all_files_of_shard(sweep: &Sweep, shard: Shard) -> Vec<PathBuf> {
    let folders = subfolders_newest_first(&folder_of(Path::new(&sweep.source)));
    folders.iter().map(|folder| shard_file(folder, shard)).filter(|file| file.is_file()).collect()
}

fn subfolders_newest_first(folder: &Path) -> Vec<PathBuf> {
    let mut folders = files::children(folder);
    folders.retain(|child| child.is_dir());
    folders.sort_by_cached_key(|folder| std::cmp::Reverse(folder.metadata().and_then(|it| it.modified()).ok()));
    folders
}

fn remove_oldest(folder: &Path) {
    let sweeps = newest_first(&[folder.into()]).into_iter().filter(|path| !is_job(path));
    for old in sweeps.skip(KEPT_FOR_EACH_SOURCE) {
        let _ = std::fs::remove_file(old);
    }
    for old in subfolders_newest_first(folder).into_iter().skip(KEPT_FOR_EACH_SOURCE) {
        // A job that waits in the queue has not written for long.
        if !Job::is_unfinished(&old) {
            let _ = std::fs::remove_dir_all(old);
        }
    }
}

fn is_job(path: &Path) -> bool {
    path.extension().is_some_and(|suffix| suffix == JOB_SUFFIX)
}

/// Whether `path` is a saved sweep or a job's folder, and not other JSON such as a `compile_commands.json`.
pub fn is_sweep(path: &Path) -> bool {
    let mut start = Vec::new();
    if is_json(path)
        && let Ok(file) = files::open(path)
    {
        let _ = file.take(256).read_to_end(&mut start);
    }
    is_job(path) || files::decode(&start).trim_start().starts_with('{')
}

fn is_json(path: &Path) -> bool {
    files::has_extension(path, &["json"])
}

/// The saved sweeps of one source or of all, the newest first.
pub fn list(source: Option<&Path>) -> Vec<PathBuf> {
    match source {
        Some(source) => newest_first(&[folder_of(source)]),
        None => newest_first(&files::children(&home())),
    }
}

/// The sweeps that a user means by `file`, which is a sweep itself, a source or a project file. The newest is first.
fn meant_by(file: Option<&Path>) -> Result<Vec<PathBuf>> {
    let Some(file) = file else { return Ok(list(None)) };
    if is_json(file) || is_job(file) {
        return Ok(vec![file.into()]);
    }
    Ok(list(Some(&Project::open(file, false)?.source)))
}

/// The latest sweep that `file` stands for, or without one the latest of all.
pub fn latest(file: Option<&Path>) -> Result<Sweep> {
    if let Some(path) = meant_by(file)?.first() {
        return Sweep::read(path);
    }
    let of = file.map(|file| format!(" of {}", files::short(file))).unwrap_or_default();
    Err(Error::input(format!("no sweep{of} is saved; run `warpdial tune`, or name a sweep's .json file")))
}

/// Each sweep that `file` stands for, with its path. They are read one at a time, as each can be large.
pub fn each(file: Option<&Path>) -> Result<impl Iterator<Item = Result<(PathBuf, Sweep)>> + use<>> {
    Ok(meant_by(file)?.into_iter().map(|path| Sweep::read(&path).map(|sweep| (path, sweep))))
}

fn home() -> PathBuf {
    files::data_folder().join("sweeps")
}

fn folder_of(source: &Path) -> PathBuf {
    let source = files::canonical(source);
    let name: String =
        files::name(&source).chars().filter(|c| c.is_alphanumeric() || "._-".contains(*c)).take(40).collect();
    home().join(format!("{name}-{}", &blake3::hash(source.as_os_str().as_encoded_bytes()).to_hex()[..8]))
}

fn newest_first(folders: &[PathBuf]) -> Vec<PathBuf> {
    let all = folders.iter().flat_map(|folder| files::children(folder));
    // A job that has come to its end has saved a sweep of its name.
    let is_listed = |path: &PathBuf| is_json(path) || (is_job(path) && !path.with_extension("json").exists());
    let mut paths: Vec<_> = all.filter(is_listed).collect();
    paths.sort_by(|a, b| b.file_name().cmp(&a.file_name()));
    paths
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST_FORMAT: &str = include_str!("../../../tests/cases/sweep_format_1.json");

    #[test]
    fn the_first_format_stays_readable() {
        let sweep = Sweep::parse(FIRST_FORMAT).unwrap();
        assert_eq!(
            (sweep.winner().unwrap().time().unwrap().round(), sweep.timing.unwrap().gpu.short_name()),
            (540.0, "H200")
        );
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn a_mangled_sweep_is_refused_or_reads_back_the_same(at in 0..FIRST_FORMAT.len(), put in b'"'..b'{') {
            let mut bytes = FIRST_FORMAT.as_bytes().to_vec();
            bytes[at] = put;
            if let Ok(sweep) = Sweep::parse(&String::from_utf8_lossy(&bytes)) {
                let again = Sweep::parse(&serde_json::to_string(&sweep).unwrap()).unwrap();
                proptest::prop_assert_eq!((again.best, again.axes, again.variants.len()), (sweep.best, sweep.axes, sweep.variants.len()));
            }
        }
    }

    #[test]
    fn a_newer_format_and_other_json_are_refused_by_name() {
        assert!(Sweep::parse(r#"{"sweep_format": 2, "variants": 7}"#).unwrap_err().contains("needs a newer warpdial"));
        assert!(Sweep::parse(r#"{"schema": 1, "kernels": []}"#).unwrap_err().contains("not a saved sweep"));
    }
}
