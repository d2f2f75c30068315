//! Sweeps on disk. A saved sweep is the object that `tune --json` prints, so either can be reopened.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::Sweep;
use crate::support::diagnostic::{Error, Result};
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

    /// Keeps it in the data folder, beside the latest others of its source.
    pub fn save(&self) -> Result<PathBuf> {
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
    newest_first(&source.map_or_else(|| entries(&home()).collect(), |source| vec![folder_of(source)]))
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

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn newest_first(folders: &[PathBuf]) -> Vec<PathBuf> {
    let all = folders.iter().flat_map(|folder| entries(folder));
    let mut paths: Vec<_> = all.filter(|path| path.extension().is_some_and(|suffix| suffix == "json")).collect();
    paths.sort_by(|a, b| b.file_name().cmp(&a.file_name()));
    paths
}

/// `2026-03-01T09:30:00.250Z`, for a time since 1970.
pub fn timestamp(time: std::time::Duration) -> String {
    let (mut days, second) = (time.as_secs() / 86_400, time.as_secs() % 86_400);
    let is_leap =
        |year: u64| u64::from(year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400)));
    let (mut year, mut month) = (1970, 0);
    loop {
        let length = [31, 28 + is_leap(year), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31][month];
        let Some(rest) = days.checked_sub(length) else { break };
        (days, year, month) = (rest, year + month as u64 / 11, (month + 1) % 12);
    }
    let (hour, minute, second, milli) = (second / 3600, second / 60 % 60, second % 60, time.subsec_millis());
    format!("{year}-{:02}-{:02}T{hour:02}:{minute:02}:{second:02}.{milli:03}Z", month + 1, days + 1)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn times_are_written_in_utc() {
        assert_eq!(timestamp(Duration::from_millis(1_709_251_199_250)), "2024-02-29T23:59:59.250Z");
        assert_eq!(timestamp(Duration::from_secs(1_798_761_600)), "2027-01-01T00:00:00.000Z");
    }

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
