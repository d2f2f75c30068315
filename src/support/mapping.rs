//! A file that is mapped into memory, to be read.

use std::fs::File;
use std::io;
use std::ops::Range;

use memmap2::{Mmap, UncheckedAdvice};

pub struct Mapping(Mmap);

impl Mapping {
    pub fn of(file: &File) -> io::Result<Self> {
        // SAFETY: the bytes must not change while they are read. Linkers and installers replace a file and leave the
        // mapped one alone. Against a write in place, the reader checks the file's stamp before each use.
        unsafe { Mmap::map(file) }.map(Self)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// Takes these bytes out of this process's memory until they are read again.
    pub fn release(&self, range: Range<usize>) {
        // SAFETY: nothing was written to the mapping, so a page that is dropped comes back with the same bytes.
        let _ = unsafe { self.0.unchecked_advise_range(UncheckedAdvice::DontNeed, range.start, range.len()) };
    }
}
