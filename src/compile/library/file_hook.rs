//! Stands between NVRTC and the headers that it reads.
//!
//! NVRTC cannot list its headers, rejects a byte-order mark, and blocks on a FIFO. It tries every place of every
//! `#include` and `__has_include` with `fopen`, though, and a program's own `fopen` comes before the C library's. So
//! this one records each try, the failed ones too, and hands over exactly the bytes that it recorded.

use std::collections::BTreeMap;
use std::ffi::{CStr, OsStr, c_char};
use std::io::{Seek, Write};
use std::os::fd::IntoRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::compile::dependency::Dependency;
use crate::compile::source;
use crate::diagnostic::{Error, Result};
use crate::files::{self, Stamp};
use crate::process;

type Open = unsafe extern "C" fn(*const c_char, *const c_char) -> *mut libc::FILE;

#[derive(Default)]
struct Record {
    seen: BTreeMap<PathBuf, Dependency>,
    refused: Option<Error>,
}

/// `None` in every process but a compiling worker.
static RECORD: Mutex<Option<Record>> = Mutex::new(None);

fn record() -> MutexGuard<'static, Option<Record>> {
    RECORD.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn start() {
    // Nothing in this program calls the hook, so the linker must be told to keep it.
    std::hint::black_box(fopen as Open);
    *record() = Some(Record::default());
}

/// What was read or looked for, or why a header was withheld.
pub fn finish() -> Result<Vec<Dependency>> {
    let Record { seen, refused } = record().take().unwrap_or_default();
    refused.map_or_else(|| Ok(seen.into_values().collect()), Err)
}

impl Record {
    fn header(&mut self, path: &Path) -> Option<Vec<u8>> {
        let Some(stamp) = Stamp::of(path) else {
            self.seen.entry(path.into()).or_insert_with(|| Dependency::absent(path));
            return None;
        };
        // `#include <cuda>` may pass a folder of that name on its way.
        if path.is_dir() {
            return None;
        }
        let text = files::read(path).and_then(|bytes| {
            self.seen.entry(path.into()).or_insert_with(|| Dependency::content(path, stamp, &bytes));
            source::prepare(path, bytes)
        });
        text.map_err(|error| self.refused.get_or_insert(error)).ok()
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
