//! Stands between NVRTC and the headers that it reads.
//!
//! NVRTC cannot list its headers, rejects a byte-order mark, and blocks on a FIFO. It tries every place of every
//! `#include` and `__has_include` with `fopen`, though, and a program's own `fopen` comes before the C library's. So
//! this one records each try, the failed ones too, and hands over exactly the bytes that it recorded.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CStr, OsStr, c_char, c_int};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{Seek, Write};
use std::os::fd::IntoRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use serde_bytes::ByteBuf;

use crate::source;
use crate::source::dependency::Dependency;
use crate::source::stand_ins;
use crate::support::diagnostic::{Error, Result};
use crate::support::files::{self, Stamp};
use crate::support::process;
use crate::support::sync::lock;

/// Ends the path of a [`Late`] file.
pub const LATE_SUFFIX: &str = ".warpdial-rest";

/// What NVRTC is to find at these resolved paths, whatever the disk has: a text, or no file.
pub type Replaced = BTreeMap<PathBuf, Option<ByteBuf>>;

/// A file whose text is asked for only when NVRTC gets to it, given what NVRTC has seen until then.
pub struct Late {
    pub path: PathBuf,
    pub text: Box<dyn FnOnce(Vec<Dependency>) -> Vec<u8> + Send>,
}

#[derive(Default)]
struct Record {
    replaced: Replaced,
    late: Option<Late>,
    seen: BTreeMap<PathBuf, Dependency>,
    opened: BTreeSet<PathBuf>,
    refused: Option<Error>,
}

/// `None` in every process but a compiling worker.
static RECORD: Mutex<Option<Record>> = Mutex::new(None);

fn record() -> MutexGuard<'static, Option<Record>> {
    lock(&RECORD)
}

pub fn start(replaced: Replaced, late: Option<Late>) {
    // Nothing in this program calls the hooks, so the linker must be told to keep them.
    std::hint::black_box((fopen as *const (), __xstat as *const ()));
    *record() = Some(Record { replaced, late, ..Record::default() });
}

/// What was read or looked for and what was handed over, or why a header was withheld.
pub fn finish() -> Result<(Vec<Dependency>, Vec<PathBuf>)> {
    let Record { seen, opened, refused, .. } = record().take().unwrap_or_default();
    match refused {
        Some(error) => Err(error),
        None => Ok((seen.into_values().collect(), opened.into_iter().collect())),
    }
}

impl Record {
    fn header(&mut self, path: &Path) -> Option<Vec<u8>> {
        if let Some(late) = self.late.take_if(|late| late.path == path) {
            return Some((late.text)(self.seen.values().cloned().collect()));
        }
        let text = if path.starts_with(stand_ins::FOLDER) { stand_ins::text(path)?.into() } else { self.file(path)? };
        self.opened.insert(path.into());
        Some(text)
    }

    fn file(&mut self, path: &Path) -> Option<Vec<u8>> {
        let stamp = match self.replacement(path) {
            Some(Some(text)) => return Some(text.to_vec()),
            Some(None) => None,
            None => Stamp::of(path),
        };
        let Some(stamp) = stamp else {
            self.seen.entry(path.into()).or_insert_with(|| Dependency::absent(path));
            return None;
        };
        // `#include <cuda>` may pass a folder of that name on its way.
        if path.is_dir() {
            return None;
        }
        match self.read(path, stamp) {
            Ok(text) => Some(text),
            Err(error) => {
                self.refused.get_or_insert(error);
                None
            }
        }
    }

    fn replacement(&self, path: &Path) -> Option<&Option<ByteBuf>> {
        if self.replaced.is_empty() { None } else { self.replaced.get(&files::resolved(path)) }
    }

    /// Records what the disk holds at `path`, and gives it as NVRTC must get it.
    fn read(&mut self, path: &Path, stamp: Stamp) -> Result<Vec<u8>> {
        let bytes = files::read(path)?;
        self.seen.entry(path.into()).or_insert_with(|| Dependency::content(path, stamp, &bytes));
        Ok(source::for_compiler(path, bytes.into())?.to_vec())
    }
}

// SAFETY: replaces the C library's function of this name and type, and passes on every call that is not NVRTC's.
#[unsafe(no_mangle)]
unsafe extern "C" fn fopen(path: *const c_char, mode: *const c_char) -> *mut libc::FILE {
    // SAFETY: callers of `fopen` pass two C strings; `fopen64` is the same function under a name that is not replaced;
    // and `fdopen` takes over a descriptor that nothing else owns.
    unsafe {
        let mut record = record();
        let wanted = (!path.is_null()).then(|| Path::new(OsStr::from_bytes(CStr::from_ptr(path).to_bytes())));
        let is_header = |path: &&Path| *mode as u8 == b'r' && !path.starts_with("/proc") && !path.starts_with("/sys");
        let (Some(active), Some(header)) = (record.as_mut(), wanted.filter(is_header)) else {
            drop(record);
            return libc::fopen64(path, mode);
        };
        let stream = active.header(header).and_then(|text| {
            let mut file = process::memory_file().ok()?;
            file.write_all(&text).and_then(|()| file.rewind()).ok()?;
            Some(libc::fdopen(file.into_raw_fd(), mode))
        });
        stream.unwrap_or_else(|| {
            *libc::__errno_location() = libc::ENOENT;
            std::ptr::null_mut()
        })
    }
}

/// NVRTC also wants each header to be a regular file, and tells headers apart by their inodes.
// SAFETY: replaces the C library's function of this name and type, which is `stat` with the version of its struct.
#[unsafe(no_mangle)]
unsafe extern "C" fn __xstat(_version: c_int, path: *const c_char, status: *mut libc::stat) -> c_int {
    // SAFETY: callers pass a C string and room for a `stat`, for which zeroes are valid.
    unsafe {
        let name = if path.is_null() { &[] } else { CStr::from_ptr(path).to_bytes() };
        let wanted = Path::new(OsStr::from_bytes(name));
        let is_replaced = record().as_ref().is_some_and(|active| matches!(active.replacement(wanted), Some(Some(_))));
        if !name.ends_with(LATE_SUFFIX.as_bytes()) && stand_ins::text(wanted).is_none() && !is_replaced {
            return libc::fstatat(libc::AT_FDCWD, path, status, 0);
        }
        status.write(std::mem::zeroed());
        (*status).st_mode = libc::S_IFREG | 0o444;
        (*status).st_ino = BuildHasherDefault::<DefaultHasher>::new().hash_one(files::resolved(wanted));
        0
    }
}
