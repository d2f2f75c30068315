//! Sweeps on disk. A saved sweep is the object that `tune --json` prints, so either can be reopened.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::Sweep;
use crate::project::Project;
use crate::support::diagnostic::{Diagnostic, Error, Result};
use crate::support::files;

/// The newest format that this program reads, and the one that it writes.
pub const FORMAT: u32 = 1;
const KEPT_FOR_EACH_SOURCE: usize = 20;

impl Sweep {
    pub fn read(path: &Path) -> Result<Self> {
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

    /// Saves it beside the latest others of its source, and gives its file. Trouble goes into its diagnostics.
    pub fn keep(&mut self) -> Option<PathBuf> {
        match self.save() {
            Ok(path) => Some(path),
            Err(why) => {
                self.diagnostics.push(Diagnostic::warning(format!("the results were not saved: {why}")));
                None
            }
        }
    }

    fn save(&self) -> Result<PathBuf> {
        let folder = folder_of(Path::new(&self.source));
        std::fs::create_dir_all(&folder)
            .map_err(|e| Error::failed(format!("cannot make {}: {}", folder.display(), files::reason(&e))))?;
        let path = folder.join(format!("{}.json", self.started.replace(':', "")));
        files::write_atomically(&path, &serde_json::to_vec(self).expect("a sweep is plain data"))?;
        for old in newest_first(&[folder]).iter().skip(KEPT_FOR_EACH_SOURCE) {
            let _ = std::fs::remove_file(old);
        }
        Ok(path)
    }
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
    if file.extension().is_some_and(|suffix| suffix.eq_ignore_ascii_case("json")) {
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
    let source = source.canonicalize().unwrap_or_else(|_| source.into());
    let name: String =
        files::name(&source).chars().filter(|c| c.is_alphanumeric() || "._-".contains(*c)).take(40).collect();
    home().join(format!("{name}-{}", &blake3::hash(source.as_os_str().as_encoded_bytes()).to_hex()[..8]))
}

fn newest_first(folders: &[PathBuf]) -> Vec<PathBuf> {
    let all = folders.iter().flat_map(|folder| files::children(folder));
    let mut paths: Vec<_> = all.filter(|path| path.extension().is_some_and(|suffix| suffix == "json")).collect();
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
