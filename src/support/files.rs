//! Reading users' files, writing files whole or not at all, and where warpdial keeps its own.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use etcetera::BaseStrategy;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::support::diagnostic::{Error, Result};

const DEFAULT_MAX_FILE_MB: u64 = 256;

/// A source, a project file or other data that is needed whole.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let mut file = open(path)?;
    let size = file.metadata().map_err(|e| unreadable(path, &e))?.len();
    if let Some(why) = excess(size)? {
        return Err(cannot_read(path, &format!("it is {why}")));
    }
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).map_err(|e| unreadable(path, &e))?;
    Ok(bytes)
}

/// Only a regular file is opened: a FIFO would block.
pub fn open(path: &Path) -> Result<File> {
    let metadata = fs::metadata(path).map_err(|e| unreadable(path, &e))?;
    if !metadata.is_file() {
        let kind = if metadata.is_dir() { "a folder" } else { "a pipe or a device" };
        return Err(cannot_read(path, &format!("it is {kind}; name a regular file")));
    }
    File::open(path).map_err(|e| unreadable(path, &e))
}

/// Why so many bytes may not be held in memory, in words that follow "it is".
pub fn excess(size: u64) -> Result<Option<String>> {
    let limit = limit("WARPDIAL_MAX_FILE_MB", DEFAULT_MAX_FILE_MB)?;
    Ok((size >> 20 >= limit).then(|| format!("over the limit of {limit} MB; WARPDIAL_MAX_FILE_MB raises that")))
}

pub fn unreadable(path: &Path, error: &io::Error) -> Error {
    cannot_read(path, &reason(error))
}

fn cannot_read(path: &Path, why: &str) -> Error {
    Error::input(format!("cannot read {}: {why}", short(path)))
}

/// A text file, as UTF-8 unless a byte-order mark says otherwise.
pub fn read_text(path: &Path) -> Result<String> {
    let text = decode(&read(path)?);
    refuse_nul(path, text.as_bytes())?;
    Ok(text)
}

pub fn refuse_nul(path: &Path, text: &[u8]) -> Result<()> {
    let Some(offset) = text.iter().position(|&byte| byte == 0) else { return Ok(()) };
    let why = "this file has a NUL byte, where a compiler would silently stop reading; remove it, or save it as UTF-8";
    Err(Error::input(why).at(path, Some(line_of(text, offset))))
}

pub fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

/// The line, counted from 1, that holds byte `offset` of `text`.
pub fn line_of(text: impl AsRef<[u8]>, offset: usize) -> u32 {
    1 + text.as_ref().iter().take(offset).filter(|&&b| b == b'\n').count() as u32
}

/// Parses `text`, which is the content of the TOML file at `path`.
pub fn parse_toml<T: DeserializeOwned>(text: &str, path: &Path) -> Result<T> {
    toml::from_str(text).map_err(|error| {
        let line = error.span().map(|span| line_of(text, span.start));
        Error::input(error.message()).at(path, line)
    })
}

/// `path` from the working folder. An empty one stays as it is, as any does if the working folder is gone.
pub fn absolute(path: impl AsRef<Path>) -> PathBuf {
    std::path::absolute(&path).unwrap_or_else(|_| path.as_ref().into())
}

/// Replaces `path` in one step, keeping its permissions and any symbolic link to it.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> io::Result<()> {
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let old = fs::metadata(&target).ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            // /dev/stdout and its like must not be replaced.
            return File::options().write(true).open(path)?.write_all(bytes);
        }
        let folder = target.parent().unwrap_or(Path::new("/"));
        let mut file = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(folder)?;
        file.as_file_mut().write_all(bytes)?;
        if let Some(old) = old {
            file.as_file().set_permissions(old.permissions())?;
        }
        file.as_file().sync_data()?;
        file.persist(&target)?;
        Ok(())
    };
    write().map_err(|e| {
        let is_bad_path = matches!(e.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::IsADirectory);
        (if is_bad_path { Error::input } else { Error::failed })(format!(
            "cannot write {}: {}",
            short(path),
            reason(&e)
        ))
    })
}

pub fn make_folder(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)
        .map_err(|error| Error::failed(format!("cannot make {}: {}", short(folder), reason(&error))))
}

/// Copies `file` into `folder` under its own name, which may say what it holds, and gives the copy.
pub fn copy_into(folder: &Path, file: &Path) -> Result<PathBuf> {
    open(file)?;
    make_folder(folder)?;
    let copy = folder.join(name(file));
    let failed = |error| Error::failed(format!("cannot copy {} to {}: {}", short(file), short(folder), reason(&error)));
    fs::copy(file, &copy).map_err(failed)?;
    Ok(copy)
}

/// Writes one of warpdial's own records as JSON, making its folder if need be.
pub fn write_record(path: &Path, record: &impl Serialize) -> Result<()> {
    // If this fails, the write says why.
    let _ = path.parent().map(fs::create_dir_all);
    write_atomically(path, &serde_json::to_vec_pretty(record).map_err(|e| Error::failed(e.to_string()))?)
}

/// What an I/O error says, without its number or the name of a temporary file.
pub fn reason(error: &io::Error) -> String {
    error.to_string().split(" (os error").next().unwrap_or_default().to_lowercase()
}

/// `path` for a message: relative to the working folder where it lies inside it.
pub fn short(path: &Path) -> String {
    static WORKING_FOLDER: LazyLock<PathBuf> = LazyLock::new(|| std::env::current_dir().unwrap_or_default());
    // `rec/../k.cu` is `k.cu`, unless `rec` is a link.
    let tidied = tidy(path);
    let is_detour = tidied != path && tidied.starts_with(&*WORKING_FOLDER) && resolved(&tidied) == resolved(path);
    let path = if is_detour { &tidied } else { path };
    match path.strip_prefix(&*WORKING_FOLDER) {
        Ok(rest) if !rest.as_os_str().is_empty() => rest.to_string_lossy().into_owned(),
        _ => path.to_string_lossy().into_owned(),
    }
}

/// What lies directly in `folder`, by name. There is nothing in one that cannot be read.
pub fn children(folder: &Path) -> Vec<PathBuf> {
    let mut children: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|e| e.path()).collect();
    children.sort();
    children
}

/// The last part of `path`.
pub fn name(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}

/// Whether `path` ends in one of these extensions, in either case.
pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|extension| own.eq_ignore_ascii_case(extension)))
}

/// An absolute `path` without `.` and `..`, by its text alone.
pub fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            tidy.pop();
        } else {
            tidy.push(part);
        }
    }
    tidy
}

/// The way from `folder` to `file`, which are both absolute.
pub fn relative_to(folder: &Path, file: &Path) -> PathBuf {
    if let Ok(inside) = file.strip_prefix(folder) {
        return inside.into();
    }
    // `..` leaves the real folder, not a link to it.
    let from = canonical(folder);
    let to = canonical(file.parent().unwrap_or(file)).join(file.file_name().unwrap_or_default());
    let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
    let mut way: PathBuf = from.iter().skip(shared).map(|_| "..").collect();
    way.extend(to.iter().skip(shared));
    way
}

/// The canonical form of `path`, or `path` itself if it does not exist.
pub fn canonical(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

/// An absolute `path` with its links followed. Unlike a canonical path, it need not exist.
pub fn resolved(path: &Path) -> PathBuf {
    follow_links(path, |step| step.read_link().ok())
}

/// Goes along an absolute `path` as the system does, and asks `read_link` about each name that it looks up.
pub fn follow_links(path: &Path, mut read_link: impl FnMut(&Path) -> Option<PathBuf>) -> PathBuf {
    // The kernel gives up on a path after as many.
    const MAX_LINKS: usize = 40;
    let mut rest: VecDeque<OsString> = path.iter().map(Into::into).collect();
    let (mut reached, mut links) = (PathBuf::from("/"), 0);
    while let Some(name) = rest.pop_front() {
        if name == ".." {
            reached.pop();
        } else if name == "/" {
            reached = "/".into();
        } else if name != "." {
            let step = reached.join(name);
            match read_link(&step) {
                Some(target) if links < MAX_LINKS => {
                    links += 1;
                    rest = target.iter().map(Into::into).chain(rest).collect();
                }
                _ => reached = step,
            }
        }
    }
    reached
}

/// The name of `path`, with that of its folder if `other` is another file of the same name.
pub fn name_beside(path: &Path, other: &Path) -> String {
    match path.parent() {
        Some(folder) if path != other && path.file_name() == other.file_name() => {
            format!("{}/{}", name(folder), name(path))
        }
        _ => name(path),
    }
}

/// A limit that an environment variable can change.
pub fn limit(variable: &str, default: u64) -> Result<u64> {
    let Some(text) = std::env::var_os(variable).filter(|text| !text.is_empty()) else { return Ok(default) };
    let text = text.to_string_lossy();
    let number = text.trim().parse().ok().filter(|n| (1..1 << 40).contains(n));
    number.ok_or_else(|| Error::input(format!("{variable}={text}: expected a whole number above 0")))
}

/// Tells whether a file has changed, without reading it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp {
    size: u64,
    inode: u64,
    /// The inode's change time, which unlike the modification time cannot be set back.
    changed: (i64, i64),
}

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        let m = fs::metadata(path).ok()?;
        Some(Self { size: m.len(), inode: m.ino(), changed: (m.ctime(), m.ctime_nsec()) })
    }

    /// The change time in seconds since 1970.
    pub fn seconds(self) -> f64 {
        self.changed.0 as f64 + self.changed.1 as f64 * 1e-9
    }

    /// Whether any further change to the file would move its time. Some file systems count in steps of two seconds.
    pub fn is_settled(self) -> bool {
        now() - self.seconds() > 2.5
    }
}

/// Whether `path` may have come to hold something else after `output` was written, or either is missing.
///
/// Unlike `make`, this notices an old file or folder that was moved into place, and a link that was pointed elsewhere.
pub fn is_newer(path: &Path, output: &Path) -> bool {
    let Ok(written) = fs::metadata(output).map(|m| (m.mtime(), m.mtime_nsec())) else { return true };
    let mut is_newer = false;
    follow_links(path, |step| {
        is_newer |= fs::symlink_metadata(step).map_or(true, |m| {
            let changed = (m.ctime(), m.ctime_nsec());
            // A new entry moves both of a folder's times, and a renaming only this one.
            changed > written && !(m.is_dir() && changed == (m.mtime(), m.mtime_nsec()))
        });
        step.read_link().ok()
    });
    is_newer
}

/// Seconds since 1970, as in a [`Stamp`].
pub fn now() -> f64 {
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}

fn folder(variable: &str, base: impl Fn(&etcetera::base_strategy::Xdg) -> PathBuf) -> PathBuf {
    let named = std::env::var_os(variable).filter(|value| !value.is_empty());
    named.and_then(|value| std::path::absolute(value).ok()).unwrap_or_else(|| {
        etcetera::base_strategy::Xdg::new().map_or_else(|_| std::env::temp_dir(), |xdg| base(&xdg)).join("warpdial")
    })
}

/// What can be made again.
pub fn cache_folder() -> PathBuf {
    folder("WARPDIAL_CACHE_DIR", BaseStrategy::cache_dir)
}

/// Toolchains, examples, consents, unsaved variants and results.
pub fn data_folder() -> PathBuf {
    folder("WARPDIAL_DATA_DIR", BaseStrategy::data_dir)
}

pub fn config_file() -> PathBuf {
    config_folder().join("config.toml")
}

/// The user's configuration and themes.
pub fn config_folder() -> PathBuf {
    folder("WARPDIAL_CONFIG_DIR", BaseStrategy::config_dir)
}
